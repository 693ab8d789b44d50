import numpy as np
import pytest

from packfed.errors import InputError, PeerError
from packfed.protocols.scoring import score_as_label_holder, score_as_partner
from simulator import attempt, simulate


def parties(scores, rows, audit):
    return {
        "holder": lambda link: score_as_label_holder(link.peer("partner"), rows, audit),
        "partner": lambda link: score_as_partner(link.peer("holder"), scores, audit),
    }


@pytest.mark.parametrize("rows", [0, 1, 100_000])
def test_the_label_holder_gets_the_scores_exactly_and_nothing_else_crosses(rows):
    scores, records = np.random.default_rng(0).normal(size=rows) * 1e3, []
    run = simulate(**parties(scores, rows, records.append))
    np.testing.assert_array_equal(run.results["holder"], scores)
    assert [(sent.sender, sent.name) for sent in run.transcript] == [("partner", "scores")]
    assert [(record["disclosure"], record["values"]) for record in records] == [
        ("scores", rows)
    ] * 2


def test_a_score_that_overflows_is_the_partners_own_error():
    run = attempt(**parties(np.array([np.inf]), 1, lambda record: None))
    assert isinstance(run.errors["partner"], InputError)
    assert isinstance(run.errors["holder"], PeerError)
