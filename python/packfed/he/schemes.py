"""The schemes that a job can name. A new one is one entry of `SCHEMES`."""

from collections.abc import Callable

from packfed.he.scheme import Scheme

SCHEMES: dict[str, Callable[[str], Scheme]] = {}  # each takes the job's packing
