"""The protocols of this release.

Each name here has a module in this package, in `protocols.declarations` and in `runs.methods`.
"""

from packfed.job.protocols import arbiter, caesar, direct, fedavg, loped, secureboost, split

# A job that names no protocol gets the first that fits its partition and model.
PROTOCOLS = {
    "direct": direct.SUPPORT,
    "arbiter": arbiter.SUPPORT,
    "caesar": caesar.SUPPORT,
    "secureboost": secureboost.SUPPORT,
    "split": split.SUPPORT,
    "loped": loped.SUPPORT,
    "fedavg": fedavg.SUPPORT,
}
