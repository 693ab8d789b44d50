"""`caesar` on the cleartext twin: its model, its bound, its arithmetic and its checkpoints."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss, roc_auc_score

from caesar_runs import PARTIES, Repeatable, attempt_caesar, first_passes, run_caesar, settings_of
from packfed.errors import InputError, JointError, PeerError
from packfed.job import Privacy
from packfed.models.lbfgs import Stop
from packfed.models.momentum import Schedule
from packfed.models.waves import Waves
from packfed.protocols.caesar import Checkpoint
from packfed.protocols.caesar.arithmetic import Arithmetic, centred
from regressions import Table, error, pooled_fit, pooled_statsmodels, standardised, synthetic
from simulator import RecordedChannel, is_echo, simulate
from twin import Twin

TABLE = synthetic("logistic", 300)
T = Twin().modulus.value


def scores_of(table, parameters):
    x = (table.pooled - table.pooled.mean(axis=0)) / table.pooled.std(axis=0)
    return parameters[0] + x @ parameters[1:]


def breast():
    x, y = load_breast_cancer(return_X_y=True)
    return Table("logistic", x[:, :10], x[:, 10:], 1.0 * y)


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (TABLE, {}),
        (TABLE, {"l2": 50.0, "level_reduction": True}),
        (synthetic("logistic", 1000, intercept=-5.0), {}),
        (TABLE.but(holder=TABLE.holder[:, :0]), {"level_reduction": True}),
        (TABLE.but(partner=np.c_[TABLE.partner, TABLE.holder]), {}),
        (breast(), {"score_bound": 64}),
    ],
    ids=["plain", "penalised", "rare", "only a label", "same columns", "breast cancer"],
)
def test_it_gives_the_pooled_probabilities(table, keys):
    fits = run_caesar(table, **keys).fits
    found = expit(scores_of(table, standardised(table, *fits)))
    pooled = expit(scores_of(table, pooled_fit(table, keys.get("l2", 1.0))))
    assert [fit.converged for fit in fits] == [True, True]
    assert np.abs(found - pooled).mean() < 1e-3
    auc = roc_auc_score(table.labels, found)
    assert auc == pytest.approx(roc_auc_score(table.labels, pooled), abs=1e-3)
    assert fits[0].loss == pytest.approx(log_loss(table.labels, found), abs=1e-4)


def test_weights_and_offsets():
    rng = np.random.default_rng(2)
    table = TABLE.but(weights=rng.choice([0, 30, 100, 400.0], 300), offsets=rng.normal(2, 1, 300))
    fits, pooled = run_caesar(table, l2=0.0).fits, pooled_statsmodels(table)
    assert standardised(table, *fits) == pytest.approx(pooled.params, abs=1e-2)
    assert fits[0].loss == pytest.approx(-pooled.llf / table.weights.sum(), abs=1e-4)


def test_a_table_of_several_bands_and_blocks(monkeypatch):
    monkeypatch.setattr("packfed.protocols.caesar.scores._ROWS_IN_A_REPLY", 3)
    table = synthetic("logistic", 100, columns=7)
    run = run_caesar(table, engine=lambda party: Repeatable(party, block=3), score_bound=8, l2=20.0)
    assert error(table, *run.fits, l2=20.0) < 2e-3


def test_a_partner_without_columns_leaves_the_label_holder_alone():
    table = TABLE.but(partner=TABLE.partner[:, :0])
    fits = run_caesar(table).fits
    assert error(table, *fits) < 1e-3
    assert all("no usable column" in fit.warnings[0] for fit in fits)


def test_the_privacy_limits_and_the_budget_hold():
    run = attempt_caesar(synthetic("logistic", 50))
    assert all("min_rows_per_column" in run.errors[party].message for party in PARTIES)
    assert not [message for message in run.transcript if message.name.endswith("key")]

    table = synthetic("logistic", 100, columns=2, signal=4)
    fits = run_caesar(table.but(weights=np.r_[1e3, np.ones(99)]), privacy=Privacy()).fits
    assert fits[0].stop is Stop.BUDGET
    assert fits[0].passes + 3 < 100 / 4  # the length in each pass, two weights and the loss


def test_a_score_past_its_bound_is_an_error_whose_hint_works():
    table = synthetic("logistic", 300, signal=3.0)
    past = (np.abs(scores_of(table, pooled_fit(table))) > 4).sum()
    run = attempt_caesar(table, score_bound=4)
    assert {type(each) for each in run.errors.values()} == {JointError}
    assert not run.results
    refusal = run.errors["holder"]
    assert "score past score_bound = 4" in refusal.message
    assert past / 2 < int(refusal.message.removeprefix("at least ").split()[0]) <= past
    wider = float(refusal.hint.split()[3])
    assert error(table, *run_caesar(table, score_bound=wider).fits) < 1e-2


@pytest.mark.parametrize("sign", [1, -1])
def test_the_bound_is_on_the_sum_of_the_scores_and_is_sharp(sign):
    """One row's two parts are far past the bound and cancel; another row decides."""
    table = TABLE if sign > 0 else TABLE.but(labels=1 - TABLE.labels)
    fit = run_caesar(table).fits[1]
    partner, offsets = table.partner.copy(), np.zeros(300)
    partner[0, 0] += 20 / fit.coefficients[0]
    offsets[0] = -20
    table = table.but(partner=partner, offsets=offsets)
    largest = np.abs(scores_of(table, pooled_statsmodels(table).params) + offsets).max()
    assert largest < 10
    assert run_caesar(table, l2=0.0, score_bound=largest + 0.2).fits[0].converged
    with pytest.raises(JointError, match="score_bound"):
        run_caesar(table, l2=0.0, score_bound=largest - 0.05)


@pytest.mark.parametrize("periods", [1, -1])
def test_a_score_a_whole_period_away_is_refused_though_the_fit_converges(periods):
    """The series takes it for an ordinary score, so only the closing count can tell."""
    offsets, lengths = np.r_[periods * 2 * Waves(16).half_period, np.zeros(299)], []
    hooks = {"holder": {"on_pass": lambda progress: lengths.append(progress.length)}}
    run = attempt_caesar(TABLE.but(offsets=offsets), hooks=hooks)
    assert min(lengths) < 1e-4
    assert not run.results
    for party in PARTIES:
        assert run.errors[party].message.startswith("1 training row has a score past score_bound")


def test_a_row_of_no_weight_may_pass_the_bound():
    table = TABLE.but(weights=np.r_[0, np.ones(299)], offsets=np.r_[100, np.zeros(299)])
    assert run_caesar(table).fits[0].converged


def test_a_fit_that_scores_past_the_period_wreck_is_refused_and_foreseen():
    run = attempt_caesar(breast())
    assert "past score_bound = 16" in run.errors["partner"].message
    assert "columns alone give a score of 25" in run.warnings["holder"][0]


def test_a_partner_is_warned_of_its_own_wild_row():
    partner = TABLE.partner.copy()
    assert first_passes(TABLE, 1).warnings == {"holder": [], "partner": []}
    partner[0, 0] += 1e3 * partner[:, 0].std()
    [warning] = first_passes(TABLE.but(partner=partner), 1, score_bound=2).warnings["partner"]
    assert "deviations from the mean" in warning


@pytest.mark.parametrize(
    "keys", [{"score_bound": 0}, {"score_bound": 1e4}, {"model": "linear"}, {"packing": "packvfl"}]
)
def test_unsupported_settings_are_refused(keys):
    with pytest.raises(ValueError, match=next(iter(keys))):
        settings_of(**keys)


def test_erratum_the_cubic_sigmoid_diverges_and_the_series_does_not():
    scores, waves = np.linspace(-16, 16, 1001), Waves(16)
    cubic = np.polynomial.Polynomial.fit(scores[250:751], expit(scores[250:751]), 3)
    assert np.abs(cubic(scores) - expit(scores)).max() > 3
    shares = np.random.default_rng(0).uniform(-28, 28, 1001)
    series = waves.of_sigmoid @ (waves.turns(shares) * waves.turns(scores - shares)).imag
    assert 0.5 + series == pytest.approx(expit(scores), abs=2e-5)


def together(work, values, first):
    """The sum of what the two parties make of their shares of `values`."""

    def party(own, other, partner):
        def play(link):
            peer = link.peer(other)
            return work(peer, Arithmetic(peer, Twin(), partner=partner), own)

        return play

    run = simulate(a=party(first, "b", True), b=party((values - first) % T, "a", False))
    return run.results["a"] + run.results["b"]


@pytest.mark.parametrize("factor", [Fraction(1), Fraction(-5, 7 << 20), Fraction(1, 1 << 60)])
def test_rescaling_is_right_wherever_the_shares_fall(factor):
    edges = [0, 1, T // 4, T // 2 - T // 4, T // 2, T - T // 4, T - 1]
    shares = [(edge + nudge) % T for edge in edges for nudge in (-1, 0, 1)]
    pairs = [(x, share) for x in (0, 1, -1, 12345 << 30, T // 4, -(T // 4)) for share in shares]
    values, first = np.array(pairs, object).T
    found = together(lambda peer, do, own: do.lift(peer, own)[0].times(factor), values, first)
    assert np.abs(centred(found, T) - values * factor).max() <= 1.5


def test_a_length_is_opened_exactly():
    values = np.array([3 << 30, -(4 << 30), 0, 7], object)
    first = np.array([T - 1, T // 3, 1 << 40, 0], object)
    twice = together(lambda peer, do, own: do.open_length(peer, "length", own), values, first)
    assert twice / 2 == math.sqrt(values @ values)


def test_a_schedule_restarts_when_the_gradient_grows_and_gives_up_when_it_stalls():
    schedule = Schedule(1e-4, 1e-6, 200)
    for length in [*np.geomspace(1, 0.1, 9), 0.2]:
        carry = schedule.carry
        schedule.advance(length)
    assert (carry, schedule.carry) == (Fraction(3, 4), Fraction(1, 4))
    while not schedule.stop:
        schedule.advance(0.2)
    assert (schedule.stop, len(schedule.history)) == (Stop.FLAT, 39)


def test_a_short_first_gradient_must_fall_too_unless_it_is_only_rounding():
    rare, flat = Schedule(1e-4, 1e-7, 200), Schedule(1e-4, 1e-7, 200)
    for length in (8e-5, 1e-6):
        rare.advance(length)
        assert rare.stop is None
    rare.advance(3e-7)
    flat.advance(5e-8)
    assert rare.stop is flat.stop is Stop.FLOOR


def checkpoints(engine=Repeatable, **resume):
    """A run, and each party's checkpoints by pass, as they come back from a file."""
    saved = {party: {} for party in PARTIES}

    def hooks(party):
        def keep(progress):
            stored = Checkpoint.model_validate_json(progress.checkpoint.model_dump_json())
            saved[party][stored.passes] = stored

        return {"on_pass": keep, "resume": resume.get(party)}

    return run_caesar(TABLE, engine=engine, hooks={p: hooks(p) for p in PARTIES}), saved


def test_resuming_goes_on_from_the_last_pass_of_one_attempt_that_both_have():
    whole, first = checkpoints()
    last = whole.fits[0].passes
    _, second = checkpoints(holder=first["holder"][5], partner=first["partner"][4])
    assert min(second["holder"]) == 5

    cases = [
        (first["holder"][5], second["partner"][5], 5),  # their fifth passes do not belong together
        (first["holder"][1], None, 1),
        (first["holder"][last], first["partner"][last], None),
    ]
    for holder, partner, expected in cases:
        run, saved = checkpoints(holder=holder, partner=partner)
        assert min(saved["partner"], default=None) == expected
        found = standardised(TABLE, *run.fits)
        assert found == pytest.approx(standardised(TABLE, *whole.fits), abs=2e-3)


def test_each_resumed_attempt_draws_its_masks_afresh():
    whole, saved = checkpoints()
    start = {party: saved[party][whole.fits[0].passes - 3] for party in PARTIES}
    one, two = (checkpoints(lambda _: Twin(), **start)[1] for _ in range(2))
    for party in PARTIES:
        old, new = (each[party][min(each[party])].states[-1] for each in (one, two))
        assert not {*old.weights, *old.momentum} & {*new.weights, *new.momentum}


def test_one_checkpoint_is_noise_and_two_are_the_weights():
    _, saved = checkpoints()
    holder, partner = (
        np.array([int(x, 16) for c in saved[party].values() for x in c.states[-1].weights], object)
        for party in PARTIES
    )
    assert np.abs(centred(holder + partner, T)).max() < T >> 20
    for shares in (holder, partner):
        assert np.median(np.abs(centred(shares, T))) > T >> 8


def test_a_checkpoint_of_other_columns_is_refused():
    hooks = {"partner": {"resume": checkpoints()[1]["partner"][2]}}
    run = attempt_caesar(TABLE.but(holder=TABLE.holder[:, :2]), hooks=hooks)
    assert isinstance(run.errors["partner"], InputError)
    assert "does not belong" in run.errors["partner"].message


def complaint(monkeypatch, name, change):
    """The partner's, when the label holder's messages of this name are changed on the way.

    It takes a count to accept this model. The label holder never finds a fault of its own.
    """
    send = RecordedChannel.send

    def changed(channel, sent, payload):
        send(channel, sent, change(payload) if (channel.me, sent) == ("holder", name) else payload)

    monkeypatch.setattr(RecordedChannel, "send", changed)
    table = synthetic("logistic", 300, columns=4, signal=1.0)
    failure = attempt_caesar(table, l2=30.0, score_bound=3.5).errors["partner"]
    assert isinstance(failure, PeerError)
    assert not is_echo(failure)
    assert failure.message.startswith("holder sent a malformed message")
    return failure.message


@pytest.mark.parametrize(
    "name",
    ["heaviest", "attempts", "1/scores/request", "1/scores/reply", "1/lift/reply", "weights"],
)
def test_a_cut_message_is_the_senders_fault(name, monkeypatch):
    complaint(monkeypatch, name, lambda payload: payload[:-1])


@pytest.mark.parametrize(
    ("name", "payload", "cause"),
    [
        ("heaviest", np.array([0.5]).tobytes(), "weight is out of range"),
        ("heaviest", np.array([64.0]).tobytes(), "weight is out of range"),
        ("final/reach", np.array([1, 0.5]).tobytes(), "scores is out of range"),
        ("final/reach", np.array([1, 2.0**26]).tobytes(), "scores is out of range"),
        ("final/32/past-bound", bytes(9), "impossible"),
    ],
    ids=["light", "heavy", "short reach", "long reach", "counts"],
)
def test_so_is_a_number_out_of_range(name, payload, cause, monkeypatch):
    assert cause in complaint(monkeypatch, name, lambda _: payload)
