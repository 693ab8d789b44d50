"""A table that is never whole in this process's memory: under a cap, or on a Dask cluster.

It is read a column at a time, since a column's encoding depends on that column alone. Each is put
in the agreed order and cut into spans of rows, and training takes a span at a time.
"""

from packfed.runs.outsize.reading import is_dask_frame, read_outsize
from packfed.runs.outsize.table import Outsize

__all__ = ["Outsize", "is_dask_frame", "read_outsize"]
