"""A party's table, from the file as it was saved to a float64 matrix.

    table = read_training(source, job, party)       # or read_scoring(source, job, party, encodings)
    held_out = holdout(table.ids.keys, share)
    fitted = fit_encoding(table, rows, job)         # rows: positions of the training rows
    matrix = fitted.encoding.apply(table, rows)

Messages, notes and warnings may quote cells, so they stay on this machine. Every error has a
`public_cause` that quotes none.
"""

from packfed.tables.encoding import Encoding, Rows
from packfed.tables.fit import ColumnReading, Fitted, fit_encoding
from packfed.tables.holdout import holdout
from packfed.tables.ids import Ids
from packfed.tables.scores import scores_frame, write_scores
from packfed.tables.sources import Source
from packfed.tables.table import Table, read_scoring, read_training

__all__ = [
    "ColumnReading",
    "Encoding",
    "Fitted",
    "Ids",
    "Rows",
    "Source",
    "Table",
    "fit_encoding",
    "holdout",
    "read_scoring",
    "read_training",
    "scores_frame",
    "write_scores",
]
