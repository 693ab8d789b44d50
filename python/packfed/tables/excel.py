"""Workbooks, through fastexcel."""

import io
import re
import zipfile
import zlib
from functools import cache

import fastexcel
import polars as pl

from packfed.tables import limits
from packfed.tables.numbers import AMBIGUOUS
from packfed.tables.sheet import Sheet, Wanted, quote, unreadable
from packfed.tables.text import plain_times

_USED_RANGE = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')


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
        cells = _columns(book, name, at + 1, [wanted.as_text(title) for title in header])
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


def _columns(
    book: fastexcel.ExcelReader, name: str, first_row: int, as_text: list[bool]
) -> list[pl.Series]:
    """Join two readings of a sheet: as text, numbers have nine decimals; as floats, "007" is 7."""

    def reading(dtype: fastexcel.DType) -> pl.DataFrame:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        return pl.DataFrame(sheet)[first_row:]

    @cache
    def number_cells() -> list[bool]:
        """By column. It costs a third reading, so it is asked only where it changes the result."""
        sheet = book.load_sheet(name, header_row=None, skip_rows=first_row, schema_sample_rows=None)
        return [column.dtype == "float" for column in sheet.available_columns()]

    columns = []
    for i, (text, floats) in enumerate(zip(reading("string"), reading("float"), strict=True)):
        parsed = text.cast(pl.Float64, strict=False)
        if parsed.null_count() != text.null_count() or floats.null_count() != text.null_count():
            typed = False
        elif as_text[i]:  # long codes in number cells have lost digits, which must not be hidden
            typed = (floats.abs() >= 2.0**53).any() and number_cells()[i]
        else:  # in a text cell, 1.234 may be thousands
            pointed = text.filter(text.str.contains(".", literal=True))
            doubtful = not pointed.is_empty() and pointed.str.contains(AMBIGUOUS).all()
            typed = not doubtful or number_cells()[i]
        rounded = (parsed != floats).fill_null(False)
        columns.append(
            floats if typed else plain_times(floats.cast(pl.String).zip_with(rounded, text))
        )
    return columns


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
