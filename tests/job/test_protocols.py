"""Which protocol a job gets, and what each refuses."""

import re

import pytest

from packfed.api.calls import Call
from packfed.errors import InputError
from packfed.job import load_job

HELPERS = {"arbiter": ["arbiter"], "loped": ["aggregator", "arbiter"], "fedavg": ["aggregator"]}


def job(expected, parties=None, **settings):
    second = {"label": "y"} if settings.get("partition") == "horizontal" else {"id": "id"}
    helpers = {role: {"role": role} for role in HELPERS.get(expected, [])}
    usual = {"a": {"id": "id", "label": "y"}, "b": second, **helpers}
    return load_job({"job": settings, "parties": usual | (parties or {})})


@pytest.mark.parametrize(
    ("partition", "model", "protocol", "l2"),
    [
        ("vertical", "poisson", "direct", 1),
        ("vertical", "boost", "secureboost", 1),
        ("vertical", "network", "split", 1),
        ("horizontal", "linear", "loped", 0),
        ("horizontal", "logistic", "fedavg", 1),
        ("horizontal", "network", "fedavg", 1),
    ],
)
def test_a_job_gets_the_first_protocol_that_fits(partition, model, protocol, l2):
    settings = job(protocol, partition=partition, model=model).settings
    assert (settings.protocol, settings.l2) == (protocol, l2)


def test_a_protocols_own_keys_are_agreed_with_their_defaults():
    plain, spelt, other = (job("", model="boost", **k) for k in ({}, {"depth": 4}, {"depth": 5}))
    assert plain.terms()["job.depth"] == 4
    assert plain.digest() == spelt.digest() != other.digest()


@pytest.mark.parametrize(
    ("protocol", "settings", "parties", "cause"),
    [
        (
            "direct",
            {"score_bound": 16},
            {},
            'protocol "direct"\nhint: remove it: it is for "caesar"',
        ),
        ("caesar", {"score_bound": "16"}, {}, "job.score_bound should be a"),
        ("caesar", {"score_bond": 16}, {}, 'did you mean "score_bound"?'),
        ("caesar", {}, {"c": {}}, "takes exactly 2 parties with data, and the job has 3"),
        ("arbiter", {}, {"c": {}}, "takes exactly 2 parties with data, and the job has 3"),
        ("split", {"model": "network"}, {"c": {}}, "takes exactly 2 parties with data"),
        ("fedavg", {"partition": "horizontal"}, {"c": {}}, "parties.c has no label"),
    ],
)
def test_refusals(protocol, settings, parties, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        job(protocol, parties, **{"model": "logistic", "protocol": protocol} | settings)


def test_a_limit_that_the_protocol_cannot_keep_may_not_be_raised():
    parties = {"a": {"label": "y"}, "b": {}}
    stricter = {"parties": parties, "privacy": {"min_events_per_column": 3}}
    assert load_job({"job": {"model": "linear"}} | stricter).privacy.min_events_per_column == 3
    with pytest.raises(InputError, match='"secureboost" cannot keep that limit'):
        load_job({"job": {"model": "boost"}} | stricter)


def test_a_helper_takes_no_table_and_no_column_key():
    helper = {"arbiter": {"role": "arbiter", "id": "id"}}
    made = job("arbiter", helper, model="linear", protocol="arbiter")
    with pytest.raises(InputError, match="id is for a party with data, not the arbiter"):
        made.party("arbiter")
    with pytest.raises(InputError, match="the arbiter, which has no table"):
        Call(made, "table.csv").source("arbiter")
    with pytest.raises(InputError, match="there is no table for a"):
        Call(made, None).source("a")


@pytest.mark.parametrize(
    ("size", "count"),
    [("2GB", 2 * 10**9), ("1.5 GiB", 3 << 29), ("500m", 5 * 10**8), (10**9, 10**9)],
)
def test_sizes_of_memory(size, count):
    assert Call(job("", model="linear"), None, memory=size).resources("a").memory == count


@pytest.mark.parametrize(
    ("model", "given", "cause"),
    [
        ("linear", {"memory": "plenty"}, "--memory is 'plenty'"),
        ("linear", {"network": object()}, "`network` is not supported by protocol direct"),
        ("linear", {"scheduler": {"c": "tcp://c:1"}}, "names 'c', which is no party"),
        ("boost", {"memory": "2GB"}, "`memory` is not supported by protocol secureboost"),
        ("boost", {"device": "cuda"}, "`device` is not supported by protocol secureboost"),
    ],
)
def test_a_resource_that_would_be_ignored_is_refused(model, given, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        Call(job("", model=model), None, **given).resources("a")
