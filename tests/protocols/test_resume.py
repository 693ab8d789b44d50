import numpy as np
import pytest

from packfed.errors import InputError
from packfed.protocols.direct import Checkpoint
from regressions import attempt_jointly, fit_jointly, run_jointly, synthetic


def run_saving(table, **settings):
    saved = {"holder": [], "partner": []}
    hooks = {party: {"on_pass": kept.append} for party, kept in saved.items()}
    return fit_jointly(table, **hooks, **settings), saved


def reloaded(progress):
    return {"resume": Checkpoint.model_validate_json(progress.checkpoint.model_dump_json())}


@pytest.mark.parametrize("model", ["linear", "logistic", "poisson"])
@pytest.mark.parametrize(("at_holder", "at_partner"), [(0, 0), (3, 2), (2, 3), (-1, -2), (-1, -1)])
def test_a_resumed_run_gives_the_same_model(model, at_holder, at_partner):
    table = synthetic(model)
    whole, saved = run_saving(table)
    holder, partner = saved["holder"][at_holder], saved["partner"][at_partner]
    run = run_jointly(table, holder=reloaded(holder), partner=reloaded(partner))
    for expected, fit in zip(whole, (run.results["holder"], run.results["partner"]), strict=True):
        np.testing.assert_array_equal(fit.coefficients, expected.coefficients)
        assert (fit.intercept, fit.history, fit.loss) == (
            expected.intercept,
            expected.history,
            expected.loss,
        )
    repeated = sum(record["disclosure"] == "gradient" for record in run.audits["holder"])
    assert repeated == whole[0].passes - min(holder.passes, partner.passes)


def test_a_party_with_no_checkpoint_makes_both_start_again():
    table = synthetic("linear")
    whole, saved = run_saving(table)
    holder, _ = fit_jointly(table, partner=reloaded(saved["partner"][0]))
    assert holder.history == whole[0].history


def test_passes_whose_scores_were_out_of_range_are_replayed_too():
    table = synthetic("logistic", rows=400, signal=1e6)
    whole, saved = run_saving(table, l2=0.0)
    assert not all(each.gradient for each in saved["holder"][-2].checkpoint.passes)
    holder, _ = fit_jointly(table, l2=0.0, **{party: reloaded(saved[party][-2]) for party in saved})
    np.testing.assert_array_equal(holder.coefficients, whole[0].coefficients)


def test_another_tables_checkpoint_is_refused():
    _, saved = run_saving(synthetic("linear", columns=4))
    run = attempt_jointly(
        synthetic("linear"), **{party: reloaded(saved[party][2]) for party in saved}
    )
    assert any(isinstance(error, InputError) for error in run.errors.values())
    assert ["checkpoint" in error.message for error in run.errors.values()] == [True, True]


def test_progress_rises_to_one():
    (holder, _), saved = run_saving(synthetic("logistic"))
    assert tuple(progress.gradient_norm for progress in saved["holder"]) == holder.history
    done = [progress.done for progress in saved["holder"]]
    assert done == sorted(done)
    assert (done[0], done[-1]) == (0, 1)


@pytest.mark.parametrize(("place", "value"), [(2, 1e308), (3, -1e308), (5, 5e-324), (6, 5e-324)])
def test_a_checkpoint_whose_numbers_overflow_is_refused(place, value):
    table = synthetic("linear")
    _, saved = run_saving(table)
    damaged = {}
    for party, progress in saved.items():
        document = progress[1].checkpoint.model_dump(mode="json")
        document["passes"][1]["totals"][place] = value
        damaged[party] = {"resume": Checkpoint.model_validate(document)}
    run = attempt_jointly(table, **damaged)
    assert ["checkpoint is damaged" in error.message for error in run.errors.values()] == [True] * 2
