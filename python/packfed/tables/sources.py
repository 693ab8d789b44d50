"""From a path or a frame to a `Sheet`. A file's format is told by its content, not its name."""

import gzip
import io
import os
import sys
import zlib
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from packfed.tables import limits
from packfed.tables.delimited import read_delimited
from packfed.tables.excel import read_workbook
from packfed.tables.sheet import Sheet, Wanted, unreadable


class PandasFrame(Protocol):
    """pandas is not a dependency, so its frame is known by shape."""

    @property
    def iloc(self) -> Any: ...


Source = str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame | PandasFrame | Sheet


def read_sheet(source: Source, wanted: Wanted) -> Sheet:
    if isinstance(source, Sheet):
        return source
    if isinstance(source, str | os.PathLike):
        sheet = _read_file(Path(source), wanted)
    elif isinstance(source, pl.DataFrame | pl.LazyFrame):
        frame = source.lazy().collect()
        sheet = Sheet("the frame", frame.columns, frame)
    elif "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        sheet = _from_pandas(source, wanted)
    else:
        raise unreadable(
            f"data should be a path or a pandas or Polars frame, not {type(source).__name__}"
        )
    limits.check_shape(sheet.source, *sheet.cells.shape)
    return sheet


def _read_file(path: Path, wanted: Wanted) -> Sheet:
    name = str(path)
    try:
        limits.check(name, "bytes", path.stat().st_size, limits.FILE_BYTES, "save it as Parquet")
        data = path.read_bytes()
    except OSError as error:
        raise unreadable(f"cannot read {name}: {error.strerror}", "check the path") from None
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(name, data)
    if data.startswith(b"PAR1\x15") or data[:4] == data[-4:] == b"PAR1":
        return _read_parquet(name, data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(name, data, wanted)
    return read_delimited(name, data, wanted)


def _gunzip(name: str, packed: bytes) -> bytes:
    limit, unpacked = limits.unpacked_bytes(len(packed)), io.BytesIO()
    try:
        with gzip.open(io.BytesIO(packed)) as file:
            while unpacked.write(file.read(1 << 24)):
                if unpacked.tell() > limit:
                    raise unreadable(
                        f"{name} unpacks to over {limit >> 20:,} MiB, the limit for its size",
                        "if it really is a table, unpack it first",
                    )
    except (OSError, EOFError, zlib.error) as error:
        raise unreadable(f"{name} is a damaged gzip file: {error}", "copy it again") from None
    return unpacked.getvalue()


def _read_parquet(name: str, data: bytes) -> Sheet:
    try:
        scan = pl.scan_parquet(data)
        limits.check_shape(name, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise unreadable(f"{name} is a damaged Parquet file: {cause}", "copy it again") from None
    # pandas saves an unnamed index under such a name.
    header = ["" if c.startswith("__index_level_") else c for c in frame.columns]
    return Sheet(name, header, frame)


def _from_pandas(frame: Any, wanted: Wanted) -> Sheet:
    """Column by column through NumPy, since Polars' own conversion needs pyarrow."""
    columns = [(str(name), column) for name, column in frame.items()]
    columns += [
        (str(name), frame.index.get_level_values(name))
        for name in frame.index.names
        if name is not None and name not in frame.columns and wanted.as_text(str(name))
    ]
    cells = [_series(column).alias(str(i)) for i, (_, column) in enumerate(columns)]
    return Sheet("the frame", [name for name, _ in columns], pl.DataFrame(cells))


def _series(column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        return pl.Series(column.to_numpy().astype("datetime64[us]"))
    if column.dtype.kind in "biuf" and hasattr(column.dtype, "numpy_dtype"):
        # A nullable integer must not pass through a float.
        values = pl.Series(column.to_numpy(column.dtype.numpy_dtype, na_value=0))
        return values.set(pl.Series(np.asarray(column.isna())), None)
    objects = column.astype(object)
    listed = objects.where(column.notna(), None).tolist()
    if set(map(type, listed)) - {type(None)} in ({str}, {float}, {bool}):
        return pl.Series(listed)
    return pl.Series(objects.map(str).where(column.notna(), "").tolist(), dtype=pl.String)
