"""Workbooks, through fastexcel."""

import io
import re
import zipfile
import zlib

import fastexcel
import polars as pl

from packfed.tables import limits
from packfed.tables.sheet import Sheet, Wanted, quote, unreadable
from packfed.tables.text import plain_times

_USED_RANGE = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')
_READINGS: tuple[fastexcel.DType, ...] = ("string", "float")


def read_workbook(source: str, data: bytes, wanted: Wanted) -> Sheet:
    """The first visible sheet among those that have most of the wanted columns."""
    try:
        if data.startswith(b"PK"):
            _check_size(source, data)
        book = fastexcel.read_excel(data)
        choices = []
        for name in book.sheet_names:
            top = book.load_sheet(
                name, header_row=None, skip_rows=0, n_rows=limits.TITLE_ROWS + 1, dtypes="string"
            )
            rows = pl.DataFrame(top).fill_null("").rows() if top.width else []
            fit, at = wanted.header_in(rows)
            if any(fit):
                choices.append(((fit[0], top.visible == "visible"), name, at, list(rows[at])))
        if not choices:
            raise unreadable(f"{source} is empty", "export it again")
        _, name, at, header = max(choices, key=lambda choice: choice[0])
        text, floats = (
            pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype))[
                at + 1 :
            ]
            for dtype in _READINGS
        )
        cells = []
        for i, (title, shown, exact) in enumerate(zip(header, text, floats, strict=True)):
            # Long codes that the workbook holds as numbers have lost digits: let that be seen.
            keep_text = wanted.as_text(title) and not (
                (exact.abs() >= 2.0**53).any() and _holds_numbers(book, name, at + 1, i)
            )
            cells.append(_column(shown, exact, keep_text=keep_text))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError):
        raise unreadable(
            f"{source} is not a workbook that can be read: it is damaged, locked or a zip archive",
            "unpack it, or save it again with no password",
        ) from None

    sheet = Sheet(source, header, pl.DataFrame(cells), at + 2, workbook=True)
    if len(choices) > 1:
        sheet.notes.append(f"{source} has {len(choices)} sheets; {quote(name)} was read")
    sheet.drop_blank_rows()
    return sheet


def _holds_numbers(book: fastexcel.ExcelReader, name: str, first_row: int, column: int) -> bool:
    sheet = book.load_sheet(name, header_row=None, skip_rows=first_row, schema_sample_rows=None)
    return sheet.available_columns()[column].dtype == "float"


def _column(text: pl.Series, floats: pl.Series, *, keep_text: bool) -> pl.Series:
    """Join two readings: as text, numbers have nine decimals; as floats, "007" is 7."""
    parsed = text.cast(pl.Float64, strict=False)
    if not keep_text and parsed.null_count() == floats.null_count() == text.null_count():
        return floats
    rounded = (parsed != floats).fill_null(False)
    return plain_times(floats.cast(pl.String).zip_with(rounded, text)).alias(text.name)


def _check_size(source: str, data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        hint = "delete the unused rows and columns, or save the table as CSV"
        limits.check(source, "bytes unpacked", size, limits.unpacked_bytes(len(data)), hint)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as member:
                    used = _USED_RANGE.search(member.read(4096))
                if used:
                    columns = sum((c - 64) * 26**i for i, c in enumerate(reversed(used[1])))
                    cells = columns * int(used[2])
                    limits.check(source, "cells in a sheet", cells, limits.SHEET_CELLS, hint)
