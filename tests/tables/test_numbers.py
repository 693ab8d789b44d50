import polars as pl
import pytest

from tables.helpers import fit, read, refusal, score, values


def column(cells, separator=";"):
    return f"id{separator}x\n" + "".join(f'{i}{separator}"{c}"\n' for i, c in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["29.85", " ", "108.15"], [29.85, None, 108.15]),
        (["20000", "5e+05", "+7"], [20000, 500000, 7]),
        (["1", "NA", "n/a", "NaN", "None", "?", ".", "-", "#DIV/0!", "\\N"], [1] + [None] * 9),
        (["1,234", "1,5"], [1.234, 1.5]),
        (["1,234", "0,234"], [1.234, 0.234]),
        (["1,234", "1.5"], [1234, 1.5]),
        (["1,234", "1,234,567", "12,34,567"], [1234, 1234567, 1234567]),
        (["1.234", "1.234,5", "1 234,567"], [1234, 1234.5, 1234.567]),
        (["$1,200.50", "-$3", "($4.00)", "$-2", "5"], [1200.5, -3, -4, -2, 5]),
        (["1,5 €", "12-", "\u22123", "\uff11\uff12"], [1.5, -12, -3, 12]),
        (["12.3%", "7 %", ""], [0.123, 0.07, None]),
        (["TRUE", "false", ""], [1, 0, None]),
    ],
)
def test_spellings(save, cells, expected):
    assert values(read(save(column(cells)))) == {"x": expected}


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["5", "1,234"], ",", "could have a decimal mark or a thousands mark"),
        (["5", "1,234"], ";", "could have a decimal mark or a thousands mark"),
        (["5", "1.234"], ";", "could have a decimal mark or a thousands mark"),
        (["1.5", "2,5", "3.5"], ";", 'rest of its column\nhint: write it like "1.5"'),
        (["5", "about 6", "7"], ",", "is not a number"),
        (["5", "1,23,4", "7"], ",", "is not a number"),
        (["5.5", "-inf"], ",", "is infinite"),
        (["5%", "0.06", "7%"], ",", "is in another unit"),
        (["$5", "€6", "$7"], ",", "is in another unit"),
    ],
)
def test_refusals(save, cells, separator, expected):
    message = refusal(read, save(column(cells, separator)), secret=cells[1])
    assert 'data.csv, row 3, column "x"' in message
    assert expected in message


def test_another_column_settles_the_mark(save):
    assert values(read(save("id;x;z\n1;1,234;0,5\n")))["x"] == [1.234]
    assert values(read(save("id;x;z\n1;1,234;0.5\n")))["x"] == [1234]
    assert values(read(save('id,x,z\n1,1.234,"0,5"\n')))["x"] == [1234]
    assert values(read(save("id,x\n1,1.234\n")))["x"] == [1.234]
    assert "could have" in refusal(read, save("id;x;z;w\n1;1,234;0,5;0.5\n"))


@pytest.mark.parametrize(
    ("usual", "late", "expected"),
    [("1", "0.5", 0.5), ("0.5", "n/a", None), ("0.5", "1,234", 1234), ("0,5", "1.234", 1234)],
)
def test_a_late_cell_unlike_the_first_rows(save, usual, late, expected):
    assert values(read(save(column([usual] * 999 + [late]))))["x"][-1] == expected


def test_a_late_ambiguous_cell_among_whole_numbers(save):
    assert "row 1001" in refusal(read, save(column(["1"] * 999 + ["1.234"])))


def test_the_model_settles_the_mark_in_a_one_row_file(save):
    def scored(trained, cells, separator):
        encoding = fit(trained, min_cell=1)[1].encoding
        return values(score(save(column(cells, separator)), encoding))["x"]

    german = save(column(["0,5", "1,5"]), "german.csv")
    english = save(column(["0.5", "1.5"], ","), "english.csv")
    frame = pl.DataFrame({"id": [1, 2], "x": [0.5, 1.5]})
    assert scored(german, ["1,234"], ";") == [1.234]
    assert scored(german, ["1.234"], ";") == [1234]
    assert scored(german, ["1.234"], ",") == [1.234]
    assert scored(english, ["1,234"], ",") == [1234]
    assert scored(english, ["1,234", "0,5"], ";") == [1.234, 0.5]
    assert scored(frame, ["1.234"], ",") == [1.234]
    # Each of these would otherwise give the first cell one value alone and another in company.
    assert "could have" in refusal(scored, english, ["1,234"], ";")
    assert "could have" in refusal(scored, english, ["1,234", "0,5"], ",")
    assert "could have" in refusal(scored, frame, ["1.234", "0,5"], ",")
