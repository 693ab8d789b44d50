"""However a table was saved, it reads as the clean file does, or the message says why not."""

import csv
import datetime
import gzip
import io
import random
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from packfed.errors import InputError
from packfed.tables import limits
from packfed.tables.sheet import Wanted
from packfed.tables.sources import read_sheet
from tables.helpers import read, refusal, values

ROWS = [
    ["id", "city", "income", "ratio", "y"],
    ["007", "Zürich", 1234567, 0.25, "yes"],
    ["7", 'Smith, "Jo"', 1200, -1.5, "no"],
    ["1234567890123456789", "two\nlines", None, 1.234, "no"],
    ["b", None, 5, None, "yes"],
]


def text(rows=ROWS, number=str, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(
        [number(cell) if isinstance(cell, int | float) else cell for cell in row] for row in rows
    )
    return out.getvalue()


def grouped(thousands, mark):
    return lambda number: f"{number:,}".translate({ord(","): thousands, ord("."): mark})


def workbook(*sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "yyyy-mm-dd"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return out.getvalue()


def parquet(frame):
    frame.write_parquet(out := io.BytesIO())
    return out.getvalue()


FRAME = pl.DataFrame(ROWS[1:], schema=ROWS[0], orient="row")
PANDAS = pd.DataFrame(ROWS[1:], columns=ROWS[0])
SAVED = {
    "clean": text(),
    "byte-order mark": "\ufeff" + text(),
    "all quoted": "\ufeff" + text(quoting=csv.QUOTE_ALL),
    "CRLF": text(lineterminator="\r\n"),
    "CR": text().replace("\n", "\r"),
    "CR CR LF": text(lineterminator="\r\r\n"),
    "no last line end": text().rstrip(),
    "Ctrl-Z": text() + "\x1a",
    "tabs": text(delimiter="\t"),
    "bars": text(delimiter="|"),
    "declared separator": "sep=^\n" + text(delimiter="^"),
    "decimal comma": text(delimiter=";", number=grouped("", ",")),
    "quoted decimal comma": text(number=grouped("", ",")),
    "thousands commas": text(number=grouped(",", ".")),
    "thousands points": text(delimiter=";", number=grouped(".", ",")),
    "thousands spaces": text(delimiter=";", number=grouped("\u202f", ",")),
    "thousands apostrophes": text(number=grouped("'", ".")),
    "exponents": text(number="{:e}".format),
    "UTF-16": text(delimiter="\t").encode("utf-16"),
    "UTF-16 unmarked": text().encode("utf-16-be"),
    "UTF-32": text().encode("utf-32"),
    "Windows-1252": text().encode("cp1252"),
    "decomposed accents": text().replace("ü", "u\u0308"),
    "title": 'Loans; 2024, "draft\nonly"\n\n' + text(),
    "details above": "id,55\nby,risk\n,,,,\n,who,,what,\n" + text(),
    "blank rows": text([*ROWS[:2], [], ["  "], [""] * 5, *ROWS[2:], [""] * 5, [], []]),
    "blank first row": text([ROWS[0], [], *ROWS[1:]]),
    "spaces": text().replace(",1", ", 1").replace(',"', ', "').replace("\n7,", "\n 7\xa0,"),
    "header in another style": text([[" ID", "city ", "income", "ratio", "Y"], *ROWS[1:]]),
    "all rows end in a separator": text([[*row, ""] for row in ROWS]),
    "the header ends in one": text([[*ROWS[0], ""], *ROWS[1:]]),
    "the others end in one": text([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "pandas' index": PANDAS.to_csv(),
    "NA": PANDAS.to_csv(index=False, na_rep="NA"),
    "NULL": PANDAS.to_csv(index=False, na_rep="NULL"),
    "gzip": gzip.compress(text().encode()),
    "Parquet": parquet(FRAME),
    "Excel": workbook(ROWS),
    "Excel with notes": workbook([["Read me"]], [], [[], ["Loans"], *ROWS[:3], [], *ROWS[3:]]),
    "Polars": FRAME,
    "Polars, lazy and categorical": FRAME.lazy().cast({"city": pl.Categorical}),
    "pandas": PANDAS,
    "pandas, nullable": PANDAS.convert_dtypes(),
    "pandas, objects": PANDAS.astype(object),
    "pandas, indexed": PANDAS.astype({"city": "category"}).set_index("id"),
}


@pytest.mark.parametrize("form", SAVED)
def test_reads_as_the_clean_file(save, form):
    source = SAVED[form]
    table = read(save(source) if isinstance(source, str | bytes) else source, label="y")
    assert table.ids.keys.to_list() == ["007", "7", "1234567890123456789", "b"]
    assert values(table) == {
        "city": ["Zürich", 'Smith, "Jo"', "two lines", "(missing)"],
        "income": [1234567, 1200, None, 5],
        "ratio": [0.25, -1.5, 1.234, None],
    }
    assert table.labels.tolist() == [1, 0, 0, 1]
    assert table.digest() == read(FRAME, label="y").digest()


def test_digest_sees_every_role():
    frame = FRAME.with_columns(w=1.0)
    changes = [{}, {"id": pl.col("id") + "x"}, {"ratio": 0.0}, {"city": pl.lit("a")}, {"w": 2.0}]
    changes.append({"y": pl.col("y").shift(1, fill_value="no")})
    tables = [read(frame.with_columns(**change), label="y", weight="w") for change in changes]
    assert len({table.digest() for table in tables}) == len(changes)


def test_cells_equal_the_csv_modules(save):
    """Random bodies, sound or not: the same cells, or both refuse."""
    rng, outcomes = random.Random(0), set()
    pieces = ["a", "b", "", "", " ", '"a,b"', '"a\nb"', '"a""b"', '""', '5" x', ' "q"', '"', '"a"b']
    for _ in range(300):
        widths = rng.choices([3, 2, 4, 0], [24, 1, 1, 1], k=rng.randint(1, 4))
        lines = [",".join(rng.choices(pieces, [9] * 9 + [2] * 4, k=width)) for width in widths]
        body = "id,a,b\nx,x,x\n" + rng.choice(["\n", "\r\n"]).join(lines) + rng.choice(["", "\n"])
        try:
            rows = csv.reader(io.StringIO(body, newline=""), strict=True, skipinitialspace=True)
            expected = [[c.strip() for c in row] for row in rows if "".join(row).strip()][1:]
        except csv.Error:
            expected = [[]]
        try:
            cells = read_sheet(save(body), Wanted(["id"])).cells
            found = [[(c or "").strip() for c in row] for row in cells.rows()]
        except InputError:
            found = None
        assert found == (expected if set(map(len, expected)) == {3} else None), body
        outcomes.add(found is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,a,b\n1,2,3\n2,3\n3,4\n", "row 3: 2 cells, but the header (row 1) has 3"),
        ("id,a,b\n1,2\n2,3,4\n", "row 2: 2 cells"),
        ("id,a,b\n1,2,3\n2,3,4,\n", "row 3: 4 cells"),
        ("id,a,b\n1,2,3\n2,3\n3,4,5,", "row 3: 2 cells"),
        ("id,a,b\n1,2,3\n2,3\n3,4,5,6\n", "row 3: 2 cells"),
        ('title\n\nid,a,b\n1,"x\ny",3\n\n2,"a,b"\n', "row 6: 2 cells, but the header (row 3)"),
        ('id,a\n1,"x\n2,"y\n3,z""\n', "row 2: a quote is not closed"),
        ('id,a\n1,x\n2,"y\n3,z\n', "row 3: a quote is not closed"),
        ("id,a\n\n1,5\n\n2,6\n3,x\n", 'row 6, column "a": "x" is not a number'),
        ("id,a\n,EUR\n1,5\n2,6\n", 'row 2, column "a": "EUR" is not a number'),
        ("id,a\n1,5\n2,6\nTotal,11\n", "row 4: a row of totals"),
        ("id,a,a\n1,2,3\n", 'columns 2 and 3 are both named "a"'),
        ("ident,a\n1,2\n", 'no column "id", which the job names\nhint: its columns are "ident"'),
        ("ids;a\n1;2\n", 'did you mean "ids"?'),
        ("id,a\n", "a header but no rows"),
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("id,a\n1,Москва\n".encode("cp1251"), "line 2: the text is not UTF-8"),
        ("id,a\n1,é\n".encode() + b"2,\xe9\n", "line 3: the text is not UTF-8"),
        (text().encode("utf-16")[:-1], "damaged UTF-16"),
        (np.random.default_rng(0).bytes(5000), "not a table"),
        (SAVED["gzip"][:-9], "damaged gzip"),
        (SAVED["Parquet"][:-9], "damaged Parquet"),
        (SAVED["Excel"][:-99], "not a workbook"),
        (workbook([]), "is empty"),
        (workbook([[], ["id", "a"], [1, 2], [], [2, 3], [3, "x"]]), 'row 6, column "a": "x"'),
        (workbook([["id"], [1234567890123456789]]), "an id held as a float"),
        (parquet(pl.DataFrame({"id": [1], "a": [[1]]})), 'column "a" holds List values'),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_refusals_name_the_place(save, content, expected):
    message = refusal(read, save(content))
    assert "data.csv" in message
    assert expected in message


def test_what_is_no_file(tmp_path):
    assert "No such file" in refusal(read, tmp_path / "absent.csv")
    assert "cannot read" in refusal(read, tmp_path)
    assert "not list" in refusal(read, [1, 2])


def test_a_path_is_no_pattern(save):
    assert read(save(SAVED["Parquet"], "loans [1]*.csv"), label="y").height == 4


def test_a_customer_named_total_is_a_row(save):
    assert read(save("id,a\nShell,5\nBP,6\nTotal,4\n")).height == 3


def test_excel_keeps_every_digit_and_spells_dates_plainly(save):
    day = datetime.date(2024, 1, 2)
    rows = [["id", "a", "b", "c"], [1, 1 / 3, 1e-12, day], [2, 1.234, "NA", day]]
    table = read(save(workbook(rows)))
    assert table.ids.keys.to_list() == ["1", "2"]
    assert values(table) == {"a": [1 / 3, 1.234], "b": [1e-12, None], "c": ["2024-01-02"] * 2}


def test_excel_text_cells_need_their_own_decimal_mark(save):
    rows = [["id", "a", "b"], [1, "1,234", 0.5], [2, "0,5", 1.234]]
    assert values(read(save(workbook(rows)))) == {"a": [1.234, 0.5], "b": [0.5, 1.234]}
    assert "could have" in refusal(read, save(workbook(rows[:2])))
    assert "could have" in refusal(read, save(workbook([*rows, [3, 1.234, 0]])))
    rows = [["id", "a", "b"], [1, "0,5", 1.234]]
    assert values(read(save(workbook(rows))))["b"] == [1.234]
    assert "could have" in refusal(read, save(workbook([rows[0], [1, "0,5", "1.234"]])))


def test_a_users_frame_is_left_as_it_was():
    frame = pl.concat([FRAME[:2], FRAME[2:]], rechunk=False)
    read(frame, label="y")
    assert frame.equals(FRAME)
    assert frame.n_chunks() == 2


def test_size_limits(save, monkeypatch):
    wide = ",".join(["id", *map(str, range(limits.COLUMNS))])
    assert "20,001 columns; the limit is 20,000" in refusal(read, save(wide))
    for tail in (1, 100_000):
        long = "id,a\n1,x\n2," + "x" * (limits.CELL_LENGTH + tail) + "\n"
        message = refusal(read, save(long))
        assert "row 3" in message
        assert "limit of 100,000 characters" in message
        assert len(message) < 500

    with xlsxwriter.Workbook(path := save(b"")) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", "stray")
    assert "cells in a sheet" in refusal(read, path)

    monkeypatch.setattr(limits, "EXPANSION_FREE_BYTES", 1 << 20)
    assert "unpacks to over 1 MiB" in refusal(read, save(gzip.compress(b"0" * (2 << 20))))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b"0" * (2 << 20))
    assert "bytes unpacked" in refusal(read, path)
    monkeypatch.setattr(limits, "CELLS", 19)
    assert "20 cells" in refusal(read, save(SAVED["Parquet"]))
