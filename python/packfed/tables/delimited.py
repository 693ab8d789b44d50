"""CSV and its relatives.

Polars parses the body. It pads short rows and knows strict quoting only, so a body that it cannot
vouch for goes through the csv module first, which names the faulty row or rewrites it strictly.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import polars as pl

from packfed.tables import limits
from packfed.tables.charset import to_utf8
from packfed.tables.numbers import AMBIGUOUS, NO_NUMBER
from packfed.tables.sheet import Sheet, Wanted, counted, unreadable
from packfed.tables.text import PADDING

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",;\t|"
_HEAD_BYTES = 1 << 20  # holds the title rows and the header
_SAMPLE_ROWS = 200
_WHOLE = re.compile(r"-?[0-9]{1,18}")
_FLOAT = {mark: re.compile(rf"-?[0-9]*[{mark}]?[0-9]+([eE][+-]?[0-9]+)?") for mark in ".,"}


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]
    header_row: int  # counted from 1
    header_lines: int  # lines down to the header's last, which quoted line breaks make more
    sample: list[list[str]]  # the first rows of full width


def read_delimited(source: str, data: bytes, wanted: Wanted) -> Sheet:
    notes: list[str] = []
    data = to_utf8(source, data, notes)
    layout = _find_layout(source, data, wanted)
    # Exactly one last line end: Polars takes more for rows, and with none overlooks an empty cell.
    if not data.endswith(b"\n") or data.endswith((b"\n\n", b"\n\r\n")):
        data = data.rstrip(b"\r\n") + b"\n"
    lines = data.count(b"\n") - layout.header_lines
    limits.check_shape(source, lines, len(layout.header))

    start = 0
    for _ in range(layout.header_lines):
        start = data.find(b"\n", start) + 1 or len(data)
    after_space = f'[\n{re.escape(layout.separator)}] +"'.encode()  # Polars would keep these quotes
    spaced_quotes = b'"' in data and b' "' in data and re.search(after_space, data)
    parsed = None if spaced_quotes else _parse(data, start, layout, wanted)
    # Fewer rows than lines means quoted line breaks, or stray quotes that have swallowed rows.
    if parsed is None or parsed[0].height != lines:
        parsed = _parse(_rewrite(source, data, start, layout), 0, layout, wanted)
    if parsed is None:
        raise unreadable(f"{source} cannot be read as CSV", 'save it again as "CSV UTF-8"')
    cells, mark = parsed
    sheet = Sheet(
        source, layout.header, cells, layout.header_row + 1, layout.separator, mark, notes
    )
    sheet.drop_blank_rows()
    return sheet


def _rows(data: bytes, separator: str, *, strict: bool, start: int = 0) -> "Reader":
    buffer = io.BytesIO(data)
    buffer.seek(start)
    lines = io.TextIOWrapper(buffer, encoding="utf-8", errors="replace", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_layout(source: str, data: bytes, wanted: Wanted) -> _Layout:
    head = data[: data.find(b"\n", _HEAD_BYTES) + 1 or len(data)]
    first_line = head[: head.find(b"\n")].strip(b'"\r')
    declared = first_line[4:].decode() if first_line[:-1].lower() == b"sep=" else ""
    choices = []
    for separator in declared or _SEPARATORS:
        rows, ends, reader = [], [], _rows(head, separator, strict=False)
        with suppress(csv.Error):  # an overlong cell: reported with its row, if in the body
            for row in islice(reader, limits.TITLE_ROWS + _SAMPLE_ROWS):
                limits.check_shape(source, 1, len(row))
                rows.append(row)
                ends.append(reader.line_num)
        choices.append((*wanted.header_in(rows), separator, rows, ends))
    fit, at, separator, rows, ends = max(choices, key=lambda choice: choice[0])
    if not any(fit):
        raise unreadable(f"{source} is empty, or has no header row", "export it again")

    # The header alone, or every row but the header, may end in a separator.
    header, body = rows[at], [row for row in rows[at + 1 :] if "".join(row).strip()]
    if body and len(widths := Counter(map(len, body))) == 1:
        (width,) = widths
        if not any(header[width:]) and not any(any(row[len(header) :]) for row in body):
            header = (header + [""] * width)[:width]
    sample = [row for row in body if len(row) == len(header)]
    return _Layout(separator, header, at + 1, ends[at], sample)


def _parse(
    data: bytes, start: int, layout: _Layout, wanted: Wanted
) -> tuple[pl.DataFrame, str | None] | None:
    """The rows from byte `start`, and the decimal mark of any floats; None unless all are whole."""
    as_text: dict[str, pl.DataType] = {str(i): pl.String() for i in range(len(layout.header))}
    if start == len(data):
        return pl.DataFrame(schema=as_text), None

    # Parsing numbers on the way in spares a text copy of the table. The sample suggests which
    # columns allow it; if a later cell does not, fewer columns are tried, and at last none.
    mark = "," if layout.separator != "," and data.find(b".", start) < 0 else "."
    types, nulls = ({}, {}) if wanted.exact else _sample_types(layout, wanted, mark)
    floats = {name: dtype for name, dtype in types.items() if dtype == pl.Float64}
    for typed in {len(choice): choice for choice in (types, floats, {})}.values():
        try:
            cells = pl.read_csv(
                data,
                has_header=False,
                separator=layout.separator,
                skip_lines=data.count(b"\n", 0, start),
                schema=as_text | typed,
                null_values={name: nulls[name] for name in nulls.keys() & typed} or None,
                decimal_comma=mark == ",",
            )
        except pl.exceptions.PolarsError:
            continue
        if cells.to_series(-1).has_nulls() and _has_short_rows(data, start, layout, cells):
            return None
        return cells, mark if typed and floats else None
    return None


def _sample_types(
    layout: _Layout, wanted: Wanted, mark: str
) -> tuple[dict[str, pl.DataType], dict[str, str]]:
    """The columns that are plainly numbers in the sample, and the way each spells "missing"."""
    types: dict[str, pl.DataType] = {}
    nulls = {}
    for position, column in enumerate(zip(*layout.sample, strict=True)):
        spellings = set(column) - {""}
        missing = {cell for cell in spellings if cell.lower() in NO_NUMBER}
        numbers = spellings - missing
        if not numbers or len(missing) > 1 or wanted.as_text(layout.header[position]):
            continue
        if all(map(_WHOLE.fullmatch, numbers)):
            types[str(position)] = pl.Int64()  # not a float, or a later 1.234 would go unquestioned
        elif all(map(_FLOAT[mark].fullmatch, numbers)) and any(
            mark in cell and not re.match(AMBIGUOUS, cell) for cell in numbers
        ):
            types[str(position)] = pl.Float64()
        if missing:
            nulls[str(position)] = missing.pop()
    return types, nulls


def _has_short_rows(data: bytes, start: int, layout: _Layout, cells: pl.DataFrame) -> bool:
    """Polars refuses long rows, so too few separators in all means that some row is short."""
    quoted = sum(
        int(column.str.count_matches(layout.separator, literal=True).sum())
        for column in cells.iter_columns()
        if column.dtype == pl.String
    )
    between = data.count(layout.separator.encode(), start) - quoted
    return between != cells.height * (cells.width - 1)


def _rewrite(source: str, data: bytes, start: int, layout: _Layout) -> bytes:
    rewritten = io.BytesIO()
    text = io.TextIOWrapper(rewritten, encoding="utf-8", newline="")
    csv.writer(text, delimiter=layout.separator).writerows(_whole_rows(source, data, start, layout))
    text.flush()
    return rewritten.getvalue()


def _whole_rows(source: str, data: bytes, start: int, layout: _Layout) -> Iterator[list[str]]:
    width, number = len(layout.header), layout.header_row
    try:
        for row in _rows(data, layout.separator, strict=True, start=start):
            number += 1
            if len(row) == width:
                yield row
            elif not "".join(row).strip(PADDING + "\x1a"):  # Ctrl-Z ends some Windows exports
                yield [""] * width  # kept, so that later rows keep their numbers
            else:
                raise unreadable(
                    f"{source}, row {number}: {counted(len(row), 'cell')}, "
                    f"but the header (row {layout.header_row}) has {width:,}",
                    "mend or remove the row; a cell that holds the separator goes in double quotes",
                )
    except csv.Error as error:
        fault = (
            f"a cell is over the limit of {limits.CELL_LENGTH:,} characters, or a quote"
            if "field limit" in str(error)
            else "a quote"
        )
        raise unreadable(
            f"{source}, row {number + 1}: {fault} is not closed at the end of its cell",
            'inside a quoted cell, write a quote twice: "Smith, ""Jo"""',
        ) from None
