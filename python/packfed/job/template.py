"""The job file that `packfed init` writes."""

TEMPLATE = """\
# A packfed job. Each party keeps a copy. The copies must agree on [job], [privacy], the parties'
# names and who has the label. Paths are relative to this file.

[job]
model = "logistic"         # "logistic" for two values, "linear" for a number, "poisson" for counts
                           # "boost" for trees, "network" for a neural network
l2 = 1.0                   # ridge penalty on standardised columns
holdout = 0.2              # share of rows kept out of training, to measure the model on
# standard_errors = true   # or "robust"; needs l2 = 0, and discloses the Hessian
# For the same columns on different people, set partition to "horizontal", give every owner the
# label, and add a party whose role is "aggregator". The manual's page on protocols has the choices.

# One table for each party. A party's column keys matter only in its own copy.
[parties.bank]
id = "customer"            # the column that rows are matched by, or a list of columns
label = "default"          # the outcome; it marks the label holder
# positive = "bad"         # needed unless the labels are 0/1, -1/1, true/false or yes/no
# weight = "weight"        # a column that counts each row that many times
# offset = "offset"        # a column added to the linear score; for poisson, log(exposure)
# features = ["income"]    # the columns to use; by default, all that have no other role
# exclude = ["name"]       # columns to leave out
# categorical = ["branch"] # columns of numbers that are really codes
address = "bank.example:7401"  # a party with an address listens; one without dials
certificate = "bank.crt"   # from `packfed keygen bank`

[parties.telco]
id = "subscriber"
certificate = "telco.crt"

# Columns are counted after encoding. Lower limits let an opened sum say more about single rows.
[privacy]
min_rows_per_column = 20   # rows in any opened sum, per column of the party that learns it
min_events_per_column = 2  # likewise for rows of the rarer class, per partner column
min_cell = 10              # no indicator or 0/1 column has fewer training rows
"""
