"""The schemes that a job can name. A new one is one entry of `SCHEMES`."""

from collections.abc import Callable

from packfed.he.paillier import Paillier
from packfed.he.rlwe import Rlwe
from packfed.he.scheme import Scheme

# Each takes the job's packing.
SCHEMES: dict[str, Callable[[str], Scheme]] = {"rlwe": Rlwe, "paillier": Paillier}
