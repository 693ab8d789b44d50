import copy
import pickle
import re
import tomllib

import pytest

from packfed.errors import InputError
from packfed.job import TEMPLATE, load_job

JOB = {
    "job": {"model": "logistic"},
    "parties": {"telco": {"id": "subscriber"}, "bank": {"id": "customer", "label": "default"}},
}


def changed(**changes):
    """JOB with each `table__key` set to a value, or removed by None."""
    job = copy.deepcopy(JOB)
    for path, value in changes.items():
        *tables, key = path.split("__")
        table = job
        for name in tables:
            table = table.setdefault(name, {})
        if value is None:
            del table[key]
        else:
            table[key] = value
    return job


def test_terms_have_defaults_resolved():
    job = load_job(JOB)
    assert (job.label_holder, job.partners) == ("bank", ("telco",))
    assert job.terms() == {
        "job.model": "logistic",
        "job.partition": "vertical",
        "job.protocol": "direct",
        "job.scheme": "rlwe",
        "job.packing": "auto",
        "job.l2": 1.0,
        "job.holdout": 0.0,
        "job.standard_errors": False,
        "job.intercept": True,
        "privacy.min_rows_per_column": 20,
        "privacy.min_events_per_column": 2,
        "privacy.min_cell": 10,
        "parties": ["bank", "telco"],
        "parties.bank.role": "data",
        "parties.bank.label": True,
        "parties.telco.role": "data",
        "parties.telco.label": False,
    }


def test_digest_covers_the_terms_and_nothing_else():
    digest = load_job(JOB).digest()
    same = changed(
        job__l2=1,
        job__holdout=-0.0,
        job__protocol="direct",
        parties__bank__label="other",
        parties__bank__address="[::1]:7401",
        parties__telco__id=None,
        parties__telco__certificate="new.crt",
    )
    same["parties"] = dict(reversed(same["parties"].items()))
    assert load_job(same).digest() == digest
    for other in [
        changed(job__l2=2),
        changed(privacy__min_cell=9),
        changed(parties__bank__label=None, parties__telco__label="churn"),
    ]:
        assert load_job(other).digest() != digest


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_template_loads_with_paths_beside_it(tmp_path, encoding):
    (tmp_path / "job.toml").write_text(TEMPLATE, encoding=encoding, newline="\r\n")
    job = load_job(tmp_path / "job.toml")
    assert job.party("bank").certificate == tmp_path / "bank.crt"
    assert job.party("telco").id == ("subscriber",)
    assert job.privacy.below_defaults() == {}
    assert pickle.loads(pickle.dumps(job)) == job


def test_template_comments_are_real_keys():
    text = re.sub(r"(?m)^# (\w+ = )", r"\1", TEMPLATE).replace("l2 = 1.0", "l2 = 0")
    assert load_job(tomllib.loads(text)).parties["bank"].categorical == ("branch",)


def test_limits_below_defaults():
    job = load_job(changed(privacy__min_cell=3, privacy__min_rows_per_column=50))
    assert job.privacy.below_defaults() == {"min_cell": (3, 10)}


@pytest.mark.parametrize(("given", "text"), [(2, "2"), (True, "true"), ("bad", "bad")])
def test_positive_is_text(given, text):
    assert load_job(changed(parties__bank__positive=given)).party("bank").positive == text


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"job__holdot": 0.1}, 'unknown key "holdot" in [job]\nhint: did you mean "holdout"?'),
        ({"parties__bank__lable": "y"}, 'in [parties.bank]\nhint: did you mean "label"?'),
        ({"privacy__l2": 1}, "it belongs under [job]"),
        ({"party": {}}, 'did you mean "parties"?'),
        ({"job__zzz": 16}, "the keys here are model, partition"),
        ({"job__model": None}, "job.model is missing"),
        ({"job": 3}, "job should be a table, not 3"),
        ({"job__model": "forest"}, 'job.model = "forest" is not supported'),
        ({"job__partition": "diagonal"}, 'job.partition = "diagonal" is not supported'),
        ({"job__protocol": "brutus"}, 'hint: choose "direct"'),
        ({"job__protocol": ""}, 'hint: choose "direct"'),
        ({"job__scheme": "elgamal"}, 'job.scheme = "elgamal" is not supported by protocol'),
        ({"job__scheme": "paillier", "job__packing": "safe"}, '"genibatch" or "paillier"'),
        ({"job__scheme": "rlwe", "job__packing": "paillier"}, 'hint: choose "auto" or "safe"'),
        ({"job__packing": "gala"}, 'hint: choose "auto" or "safe" or "genibatch"'),
        ({"job__intercept": False}, "job.intercept = false is not supported"),
        ({"job__standard_errors": True}, "needs l2 = 0, and l2 is 1"),
        ({"job__standard_errors": 1}, 'should be true, false or "robust", not 1'),
        ({"job__l2": "1"}, 'job.l2 should be a number, not "1"'),
        ({"job__l2": True}, "job.l2 should be a number, not true"),
        ({"job__l2": -1}, "job.l2 should be greater than or equal to 0"),
        ({"job__l2": float("nan")}, "job.l2 should be a finite number"),
        ({"job__holdout": 20}, "job.holdout should be less than 1, not 20"),
        ({"privacy__min_cell": 2.5}, "privacy.min_cell should be a whole number"),
        (
            {f"parties__p{n}": {} for n in range(7)},
            "takes 2 to 8 parties with data, and the job has 9",
        ),
        (
            {"parties__shop": {}, "job__model": "poisson"},
            '"poisson" is not supported by protocol "direct" with 3 parties',
        ),
        (
            {"parties__shop": {}, "job__l2": 0, "job__standard_errors": True},
            'standard_errors = true is not supported by protocol "direct" with 3 parties',
        ),
        ({"parties__judge": {"role": "arbiter"}}, "takes no helper, and the job has arbiter"),
        ({"parties__bank__label": None}, "no party has a label"),
        ({"parties__telco__label": "y"}, '"bank" and "telco" each have a label'),
        ({"parties__bank__id": 3}, "parties.bank.id should be a column's name"),
        ({"parties__bank__id": ["a", "a"]}, "should list each column once"),
        ({"parties__bank__address": "https://bank.example"}, "should be a host and a port"),
        ({"parties__bank__address": "bank:70000"}, "should be a host and a port"),
        ({"parties__../up": {}}, '"../up" cannot name a party'),
        ({"parties__NUL": {}}, "Windows reserves it"),
        ({"parties__Bank": {}}, "differ only in case"),
    ],
)
def test_refusals(changes, expected):
    with pytest.raises(InputError, match=re.escape(expected)) as caught:
        load_job(changed(**changes))
    assert "\n" not in caught.value.message


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"parties__telco__id": None}, "parties.telco has no id"),
        ({"parties__telco__weight": "w"}, "weight is for the label holder only"),
        ({"parties__telco__features": ["subscriber"]}, "in both id and features"),
        ({"parties__telco__exclude": "subscriber"}, "in both id and exclude"),
        ({"parties__telco__features": "a", "parties__telco__categorical": "b"}, "not a feature"),
    ],
)
def test_column_keys_matter_only_at_their_own_site(changes, expected):
    job = load_job(changed(**changes))
    assert job.party("bank").id == ("customer",)
    with pytest.raises(InputError, match=expected):
        job.party("telco")


def test_positive_is_refused_for_a_linear_model():
    with pytest.raises(InputError, match="two-valued labels only"):
        load_job(changed(job__model="linear", parties__bank__positive=1)).party("bank")


def test_unknown_party():
    with pytest.raises(InputError, match='no party "shop"'):
        load_job(JOB).party("shop")


@pytest.mark.parametrize(
    ("content", "expected"),
    [(None, "cannot read"), (b"[job]\nmodel = linear", "line 2"), (b"# caf\xe9", "not UTF-8")],
)
def test_unreadable_files(tmp_path, content, expected):
    if content is not None:
        (tmp_path / "job.toml").write_bytes(content)
    with pytest.raises(InputError, match=expected):
        load_job(tmp_path / "job.toml")
