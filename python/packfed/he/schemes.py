"""The schemes that a job can name. A new one is one entry of `SCHEMES`."""

from collections.abc import Callable

from packfed.he.rlwe import Rlwe
from packfed.he.scheme import Scheme

SCHEMES: dict[str, Callable[[str], Scheme]] = {"rlwe": Rlwe}  # each takes the job's packing
