"""The jobs that `direct` runs."""

from packfed.job.support import Support

SUPPORT = Support(
    "vertical",
    ("linear", "logistic", "poisson"),
    {"rlwe": ("auto", "safe"), "paillier": ("auto", "genibatch", "paillier")},
    standard_errors=(False, True, "robust"),
    resources=("memory", "scheduler"),
    data_parties=(2, 8),
    models_among_many=("linear", "logistic"),
    standard_errors_among_many=(False,),
)
