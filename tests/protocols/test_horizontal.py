"""Columns, levels and standardisation, agreed among owners, against the pooled table's own."""

import numpy as np
import pandas as pd
import pytest

from hospitals import Federation, federate, hospitals, job_for, pooled
from packfed.errors import InputError, JointError, PeerError
from packfed.job import load_job
from packfed.protocols import horizontal
from packfed.tables import fit_encoding, read_training
from packfed.tables.holdout import holdout_rows
from simulator import simulate


def agree(frames):
    job = load_job(job_for(frames))

    def owner(link):
        table = read_training(frames[link.me], job, link.me)
        circle = horizontal.Circle.gather(link, job, lambda _: None)
        agreed = horizontal.agree_columns(circle, table, np.arange(table.height))
        circle.leave()
        return agreed

    def hub(link):
        return list(horizontal.serve(link, job, lambda _: None))

    return job, simulate(hub=hub, **dict.fromkeys(frames, owner)).results


def starting(frame, *values, rest=0):
    return [*values, *[rest] * (len(frame) - len(values))]


def awkward():
    a, b, c = hospitals().values()
    columns = {
        # 12 rows of "x" in all and under 10 at each; "p" to "r" pool; "z" is one site's only
        "kind": [
            starting(a, *"xxxxpppp", rest="usual"),
            starting(b, *"xxxxqqqqrrr", *["zoë"] * 10, rest="usual"),
            starting(c, *"xxxx", rest="usual"),
        ],
        "too_rare": [starting(a, "p", rest="u"), starting(b, "q", rest="u"), "u"],
        "name": [[f"{site}{i}" for i in range(len(f))] for site, f in enumerate((a, b, c))],
        "flag": [starting(f, 1, 1, 1, 1) for f in (a, b, c)],
        "rare_flag": [starting(f, 1, 1, 1) for f in (a, b, c)],
        "beds": [300, 120, 300],  # constant at each site, but not over all
        "constant": [0.3, 0.1 + 0.2, 0.3],
        "few_seen": [0.0, 0.0, starting(c, *[1] * 9, *[0] * 4, rest=np.nan)],
        "gaps": [a["age"].where(a.index > 5), b["age"].where(b.index > 5), np.nan],
        "unasked": [a["ward"], np.nan, c["ward"]],
        "empty": [np.nan] * 3,
    }
    return {
        f"site{i:02}": frame.assign(**{name: values[i] for name, values in columns.items()})
        for i, frame in enumerate((a, b, c))
    }


def test_the_encoding_is_the_pooled_tables():
    frames = awkward()
    job, agreed = agree(frames)
    table = read_training(pooled(frames), job, "site00")
    encoding = fit_encoding(table, None, job).encoding
    assert {"kind=x", "kind=(other)", "kind=zoë", "flag", "beds"} < set(encoding.names)
    assert not {"rare_flag", "constant", "few_seen", "too_rare=(other)"} & set(encoding.names)
    matrix = encoding.apply(table)
    for owner in frames:
        assert agreed[owner].fitted.encoding.names == encoding.names
        np.testing.assert_allclose(agreed[owner].means, matrix.mean(axis=0), rtol=1e-12)
        np.testing.assert_allclose(agreed[owner].deviations, matrix.std(axis=0), rtol=1e-12)
    stacked = np.vstack([agreed[owner].matrix for owner in frames])
    standardised = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)
    np.testing.assert_allclose(stacked, standardised, atol=1e-10)


def test_an_owner_keeps_no_rare_level_of_anothers():
    _, agreed = agree(awkward())
    kinds = [
        {c.name: c for c in agreed[f"site0{i}"].fitted.encoding.columns}["kind"] for i in range(3)
    ]
    assert [kind.other for kind in kinds] == [("p",), ("q", "r"), ("(rare at other sites)",)]


def test_a_level_with_just_enough_rows_is_found_however_they_are_spread():
    spreads = {"even": (5, 5), "odd": (1, 9), "short": (4, 5)}
    frames = hospitals(sizes=(200, 200))
    for site, frame in enumerate(frames.values()):
        rare = [level for level, rows in spreads.items() for _ in range(rows[site])]
        frame["ward"] = starting(frame, *rare, rest="usual")
    _, agreed = agree(frames)
    for owner in frames:
        names = agreed[owner].fitted.encoding.names
        assert [name for name in names if "=" in name] == ["ward=even", "ward=odd"]


def test_a_negative_length_in_a_sum_is_refused(monkeypatch):
    count = horizontal.Circle.count

    def negated(circle, what, counts, bits=33):
        return count(circle, what, counts, bits) * (1 if bits == 33 else -1)

    monkeypatch.setattr(horizontal.Circle, "count", negated)
    with pytest.raises(PeerError, match="the sum from hub spells no level"):
        agree(hospitals())


def test_levels_spelled_two_ways_get_a_warning():
    frames = hospitals()
    frames["site01"]["ward"] = frames["site01"]["ward"].str.title()
    [warning] = agree(frames)[1]["site01"].fitted.warnings
    assert "different levels" in warning
    frames["site01"]["ward"] = frames["site01"]["ward"].str[0]
    [warning] = agree(frames)[1]["site01"].fitted.warnings
    assert warning == 'column "ward" shares no level with the others\' "east", "north", "west"'


def test_the_smaller_of_two_owners_and_the_larger_are_warned():
    _, agreed = agree(hospitals(sizes=(500, 40)))
    assert "sums over the other owners' 40 rows" in agreed["site00"].fitted.warnings[0]
    assert "sums over this site's 40 rows" in agreed["site01"].fitted.warnings[0]


@pytest.mark.parametrize(
    ("odd", "change", "keys", "message"),
    [
        ("site01", lambda f: f.drop(columns="dose"), {}, 'site01\'s .* lacks "dose"'),
        ("site00", lambda f: f.assign(bmi=f["age"]), {}, 'site00\'s .* has "bmi" besides'),
        ("site02", lambda f: f.rename(columns={"age": "Age"}), {}, 'rename "Age" to "age"'),
        ("site02", lambda f: f.assign(dose=f["ward"]), {}, '"dose" holds text at site02'),
        ("site01", lambda f: f, {"positive": "0"}, "positive value at site01 is not"),
        ("site01", lambda f: f.drop(columns="exposure"), {"offset": None}, "site01 has none"),
    ],
)
def test_a_site_that_differs_is_named_to_all(odd, change, keys, message):
    frames = hospitals()
    frames[odd], job = change(frames[odd]), job_for(frames)
    job["parties"][odd] = {k: v for k, v in (job["parties"][odd] | keys).items() if v}
    federation = Federation(frames, job)
    errors = federation.attempt().errors
    assert len(errors) == 4
    for error in errors.values():
        with pytest.raises(JointError, match=message):
            raise error
    assert not federation.saved


def test_one_outcome_may_be_spelled_several_ways():
    frames = hospitals()
    frames["site02"]["y"] = 0
    words = {n: f.copy() for n, f in frames.items()}
    words["site01"]["y"] = frames["site01"]["y"] == 1
    words["site02"]["y"] = "No"
    assert federate(words)[0] == federate(frames)[0]


def test_a_site_with_no_rows_is_named():
    frames = hospitals()
    frames["site01"] = frames["site01"][:0]
    errors = Federation(frames, job_for(frames)).attempt().errors
    assert isinstance(errors.pop("site01"), InputError)
    assert len(errors) == 3
    assert all(isinstance(e, PeerError) and "site01" in e.message for e in errors.values())


def test_the_holdout_follows_the_row_and_spreads_over_equal_rows():
    job = load_job(job_for("ab", keys={}))

    def held(frame):
        return holdout_rows(read_training(frame, job, "a"), 0.3)

    frame = hospitals()["site00"]
    np.testing.assert_array_equal(held(frame.iloc[::-1, ::-1])[::-1], held(frame))
    equal = pd.DataFrame({"flag": [0, 1] * 500, "sex": "f", "y": [0, 1] * 500})
    # These counts hold the hash fixed: a later release must hold out the same rows.
    assert [int(held(equal)[first::2].sum()) for first in (0, 1)] == [148, 174]
