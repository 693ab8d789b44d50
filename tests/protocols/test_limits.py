import numpy as np
import pytest

from packfed.errors import JointError
from packfed.job import Privacy, Settings
from packfed.models.lbfgs import Stop
from packfed.protocols.limits import FEWEST_PASSES, Limits
from regressions import attempt_jointly, fit_jointly, run_jointly, synthetic

NO_LIMITS = Privacy(min_rows_per_column=0, min_events_per_column=0)


def limits(holder, partner, **settings):
    return Limits(
        Settings.model_validate({"model": "logistic", **settings}), Privacy(), holder, partner
    )


def refusal(table, **options):
    """Both parties' message, which must come before any key or sum."""
    run = attempt_jointly(table, **options)
    assert [type(error) for error in run.errors.values()] == [JointError, JointError]
    assert {message.name for message in run.transcript} == {"shape"}
    [message] = {error.message for error in run.errors.values()}
    return message


def test_too_few_rows_for_the_columns():
    assert "min_rows_per_column = 20 needs 300" in refusal(synthetic("linear", 299, 30))
    assert fit_jointly(synthetic("linear", 300, 30))[0].converged


@pytest.mark.parametrize("weight", [0.0, 1e-9])
def test_rows_of_no_weight_do_not_count(weight):
    table = synthetic("linear", 600, 30).but(weights=np.where(np.arange(600) < 299, 1, weight))
    assert "min_rows_per_column" in refusal(table)


@pytest.mark.parametrize("carrying", [1, 9, 10])
def test_nor_do_they_fill_a_cell(carrying):
    table, rows = synthetic("linear"), np.arange(600)
    table = table.but(
        holder=np.c_[table.holder, rows < 30], weights=1.0 * ((rows < carrying) | (rows >= 30))
    )
    run = run_jointly(table)
    holder, thin = run.results["holder"], carrying < Privacy().min_cell
    assert (holder.coefficients[-1] == 0) == thin
    assert ["min_cell = 10" in warning for warning in holder.warnings] == [True] * thin


def test_uneven_weights_are_warned_of():
    table = synthetic("linear").but(weights=np.where(np.arange(600) < 5, 1000.0, 1.0))
    holder, _ = fit_jointly(table)
    assert any("rest on about 6 rows" in warning for warning in holder.warnings)


@pytest.mark.parametrize("offset", [0.0, 1.0])
def test_a_linear_label_that_is_mostly_one_value_has_events_too(offset):
    table, rows = synthetic("linear", columns=8), np.arange(600)

    def with_claims(count):
        offsets = offset * rows
        return table.but(labels=np.where(rows < count, 100.0 + rows, 0) + offsets, offsets=offsets)

    assert "commonest value" in refusal(with_claims(7))
    assert fit_jointly(with_claims(8))[0].converged


@pytest.mark.parametrize("errors", [True, "robust"])
def test_the_budget_counts_all_that_the_covariance_tells(errors):
    """A partner with two columns gets three symmetric matrices of them, and one count."""
    holder, matrices = 6, 1 + (errors == "robust")
    needs = limits(holder - 1, 2, l2=0, standard_errors=errors)
    assert needs._ledgers()[1] == (2, matrices * (2 * holder + 3) + 3 * 3 + 1, holder)


@pytest.mark.parametrize("rare", [0, 1])
def test_too_few_events_are_refused_without_their_count(rare):
    table = synthetic("logistic", columns=8)

    def with_events(count):
        return table.but(labels=np.where(np.arange(600) < count, rare, 1.0 - rare))

    assert "min_events_per_column = 2 needs 8" in refusal(with_events(7))
    assert refusal(with_events(7)) == refusal(with_events(3))
    assert fit_jointly(with_events(8))[0].converged


@pytest.mark.parametrize("narrow", ["holder", "partner"])
def test_the_budget_protects_a_party_with_few_columns(narrow):
    table = synthetic("linear", 500, 40)
    table = table.but(**{narrow: getattr(table, narrow)[:, :1]})
    assert "privacy budget needs" in refusal(table, privacy=NO_LIMITS)


def test_standard_errors_count_against_the_budget():
    table = synthetic("linear", 100, 30)
    assert "and standard errors" in refusal(table, privacy=NO_LIMITS, l2=0, standard_errors=True)


@pytest.mark.parametrize("errors", [False, True, "robust"])
@pytest.mark.parametrize(("holder", "partner"), [(0, 1), (1, 1), (15, 15), (40, 1), (2, 90)])
def test_the_rows_needed_are_the_fewest_that_the_budget_allows(holder, partner, errors):
    needs = limits(holder, partner, l2=0, standard_errors=errors)
    assert needs.passes(needs.rows_for_budget) >= FEWEST_PASSES
    assert needs.passes(needs.rows_for_budget - 1) < FEWEST_PASSES
    needs.check_rows(needs.rows)
    with pytest.raises(JointError):
        needs.check_rows(needs.rows - 1)


def test_a_run_stops_when_its_budget_is_spent_and_says_so():
    rows = 130
    table = synthetic("logistic", rows, 10, signal=5)
    table = table.but(partner=table.partner[:, :4] + 3 * table.holder[:, :4])
    run = run_jointly(table, l2=1e-3)
    holder = run.results["holder"]
    assert holder.stop is run.results["partner"].stop is Stop.BUDGET
    assert "privacy budget" in holder.warnings[0]
    opened = sum(
        len(message.payload) // 9
        for message in run.transcript
        if message.receiver == "holder" and message.name.endswith(("/gradient", "/loss"))
    )
    assert opened < rows * 4 / 4 <= opened + 6
