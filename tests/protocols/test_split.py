"""`split` against the same network in cleartext, and against its declaration."""

from collections import Counter

import numpy as np
import pytest
import torch
from scipy.stats import ortho_group

from packfed.errors import InputError, JointError
from packfed.job.protocols.split import SplitOptions
from packfed.models import halves, networks
from packfed.models.targets import Target
from packfed.protocols.declarations.split import DECLARATION, GRADIENTS, OUTPUTS
from packfed.protocols.disclosure import Stage
from packfed.protocols.split import layer, products
from packfed.protocols.split.checkpoint import last_common_epoch
from packfed.protocols.split.train import Examples, Schedule
from simulator import attempt, simulate
from split_pair import Encrypted, Pooled, joined

ROWS, WIDTH = 150, 6
PLAN = Schedule(SplitOptions(width=WIDTH, epochs=2, batch=40, learning_rate=0.02), ROWS, "seed")
TARGETS = {
    "binary": Target(kind="binary"),
    "classes": Target(kind="classes", classes=("a", "b", "c")),
    "quantity": Target(kind="quantity", mean=50, deviation=20),
}


class SmoothTop(torch.nn.Module):
    """It has no kink, at which a rounding could send two runs different ways."""

    def __init__(self, outputs):
        super().__init__()
        self.own, self.top = networks.perceptron([3, WIDTH]), networks.perceptron([WIDTH, outputs])

    def forward(self, columns, joined):
        return self.top(torch.tanh(self.own(columns) + joined))


def problem(kind, seed=0):
    rng, target = np.random.default_rng(seed), TARGETS[kind]
    theirs, own = rng.normal(size=(ROWS, 4)), rng.normal(size=(ROWS, 3))
    score = theirs[:, 0] + own[:, 0] / 2
    labels = {"binary": score > 0, "classes": np.digitize(score, [-0.5, 0.5])}
    labels = labels.get(kind, 50 + 20 * score).astype(float)
    with networks.seeded(seed):
        modules = halves.partner_perceptron(4, [], WIDTH), SmoothTop(target.outputs)
    return modules, (theirs, Examples(own, target, labels, rng.uniform(0, 2, ROWS)), PLAN, 1e-3)


@pytest.fixture(autouse=True)
def _one_thread():
    with networks.one_thread():
        yield


@pytest.mark.parametrize("kind", TARGETS)
def test_it_follows_the_same_network_trained_in_cleartext(kind, monkeypatch):
    monkeypatch.setattr(layer, "_orthogonal", lambda width: ortho_group.rvs(width, random_state=1))
    modules, rest = problem(kind)
    run = Encrypted(*modules, *rest)
    pooled = Pooled(*modules, run.start, *rest)
    assert run.losses == pytest.approx(pooled.losses, abs=1e-4)
    assert run.losses[1] < 0.9 * run.losses[0]
    assert np.abs(run.layer - run.start).max() > 0.02
    assert run.layer == pytest.approx(pooled.layer.detach().numpy(), abs=1e-4)
    for ours, theirs in (run.bottom, pooled.bottom), (run.top, pooled.top):
        for name, values in networks.arrays(theirs).items():
            assert networks.arrays(ours.module)[name] == pytest.approx(values, abs=5e-4)
    columns = rest[0], rest[1].columns
    assert run.outputs(*columns) == pytest.approx(pooled.outputs(*columns), abs=2e-3)


def looks_uniform(values):
    """A uniform residue is this small with a chance of 2^-14, and every true value is."""
    return np.mean(np.abs(values) < 2.0**63) < 0.2


def test_the_layer_is_shared_at_random_from_the_start():
    def start():
        return simulate(
            bank=lambda link: layer.start_as_label_holder(link.peer("telco"), 16),
            telco=lambda link: layer.start_as_partner(link.peer("bank"), 16),
        ).results.values()

    first, second = start(), start()
    weights = joined(*first)
    assert weights @ weights.T == pytest.approx(np.eye(16), abs=1e-4)
    assert np.abs(weights - joined(*second)).max() > 0.1
    for own in first:
        assert looks_uniform(own.share.centred())
        assert bytes(layer.modulus().encode_wide(own.words())) == bytes(own.share)


def test_the_transcript_holds_what_is_declared_and_no_more(monkeypatch):
    sealed, decrypted = [], []

    class Watched:
        def __init__(self, *arguments):
            self.plan = layer_plan(*arguments)

        def __getattr__(self, name):
            def call(*arguments):
                result = found(*arguments)
                if name == "decrypt":
                    decrypted.append(result.centred())
                elif name in ("keygen", "encrypt", "multiply"):
                    sent = result if name == "encrypt" else result[name == "keygen"]
                    sealed.append(bytes(sent))
                return result

            found = getattr(self.plan, name)
            return call if callable(found) else found

    layer_plan = layer.Plan
    monkeypatch.setattr(layer, "Plan", Watched)
    modules, rest = problem("binary")
    run = Encrypted(*modules, *rest)
    run.outputs(rest[0], rest[1].columns)
    transcript = run.transcript + run.scoring_transcript

    # Every message came from the engine's exits, or bears a disclosure's name and goes its way.
    declared = {each.name: each for each in DECLARATION.disclosures}
    roles, opened = {"bank": "label holder", "telco": "partner"}, Counter()

    assert len(set(sealed)) == len(sealed)
    for message in transcript:
        if message.payload not in sealed:
            assert declared[message.name].to == (roles[message.receiver],)
            rows = ROWS if declared[message.name].stage == Stage.SCORING else PLAN.batch
            assert looks_uniform(layer.modulus().load(message.payload, rows * WIDTH).centred())
            opened[message.name] += 1
    assert opened == {"row-outputs": 8, "row-gradients": 8, "scored-outputs": 1}
    assert len(decrypted) == 1 + 3 * 8 + 1
    assert all(map(looks_uniform, decrypted))
    assert all(looks_uniform(weights.share.centred()) for weights in run.weights.values())

    for audit in run.audits.values():
        lines = [(line["disclosure"], line["values"]) for line in audit]
        names = [OUTPUTS.name, GRADIENTS.name] * 2 + ["scored-outputs"]
        assert lines == [(name, ROWS * WIDTH) for name in names]

    # Sizes depend on public values alone, and are those that `check` foretells.
    def sizes(messages):
        return Counter((message.name, len(message.payload)) for message in messages)

    modules, rest = problem("classes", seed=1)
    assert sizes(Encrypted(*modules, *rest).transcript) == sizes(run.transcript)
    steps = [m for m in run.transcript if not m.name.startswith("start") and "key" not in m.name]
    assert sum(len(m.payload) for m in steps) == 8 * layer.step_bytes(PLAN.batch, WIDTH)


def test_the_gradients_sort_the_rows_by_label_as_the_declaration_warns(monkeypatch):
    monkeypatch.setattr(layer, "_orthogonal", lambda width: ortho_group.rvs(width, random_state=1))
    seen = []
    monkeypatch.setattr(halves.Learner, "follow", lambda _, gradient: seen.append(gradient))
    modules, rest = problem("binary")
    Encrypted(*modules, *rest)
    labels = rest[1].labels[next(PLAN.batches(0))]
    assert np.array_equal(seen[0] @ seen[0][0] > 0, labels == labels[0])


def test_either_party_can_follow_the_layer_up_to_its_start_as_the_declaration_warns(monkeypatch):
    monkeypatch.setattr(layer, "_orthogonal", lambda width: ortho_group.rvs(width, random_state=1))
    views = {"learn": [], "activate": [], "follow": []}

    def watch(name, method):
        def watched(learner, *arguments):
            views[name].append((arguments, result := method(learner, *arguments)))
            return result

        monkeypatch.setattr(halves.Learner, name, watched)

    for name in views:
        watch(name, getattr(halves.Learner, name))
    modules, rest = problem("binary")
    run = Encrypted(*modules, *rest)
    assert np.abs(run.layer - run.start).max() > 0.02

    holder, partner = np.eye(WIDTH), np.eye(WIDTH)  # start^T W, and W start^T
    for learnt, (_, activations), ((gradient,), _) in zip(*views.values(), strict=True):
        (_, outputs, *_), (_, own_gradient) = learnt
        rotated = outputs @ np.linalg.inv(holder)
        assert rotated == pytest.approx(activations @ run.start, abs=1e-3)
        holder -= PLAN.layer_rate * rotated.T @ own_gradient
        partner -= PLAN.layer_rate * activations.T @ gradient @ np.linalg.inv(partner.T)
    assert run.start @ holder == pytest.approx(run.layer, abs=1e-4)
    assert partner @ run.start == pytest.approx(run.layer, abs=1e-4)


def one_step(activations, gradient, spoil=lambda weights: None):
    """What each party learns from one batch, and the layer before it."""

    def holder(link):
        weights = layer.start_as_label_holder(link.peer("telco"), WIDTH)
        spoil(weights)
        before = layer.Weights(WIDTH, weights.share)
        side = layer.LabelHolderLayer(link.peer("telco"), weights, 8, 0.5)
        outputs = side.forward(len(gradient))
        side.backward(gradient)
        return before, outputs

    def partner(link):
        weights = layer.start_as_partner(link.peer("bank"), WIDTH)
        before = layer.Weights(WIDTH, weights.share)
        return before, layer.PartnerLayer(link.peer("bank"), weights, 8, 0.5).step(activations)

    return attempt(bank=holder, telco=partner)


def test_what_is_opened_is_each_rows_outputs_and_gradient():
    rng = np.random.default_rng(0)
    activations, gradient = rng.choice([-8.0, 8.0], (5, WIDTH)), rng.normal(size=(5, WIDTH))
    results = one_step(activations, gradient).results
    weights = joined(results["bank"][0], results["telco"][0])
    assert results["bank"][1] == pytest.approx(activations @ weights, abs=1e-12)
    assert results["telco"][1] == pytest.approx(gradient @ weights.T, abs=1e-7)


@pytest.mark.parametrize(("size", "reach"), [(1e3, 1.0), (1e-6, 2.0**20), (1e30, 1.0)])
def test_a_step_that_could_wrap_is_refused_before_it_is_sent(size, reach):
    ones = np.ones((5, WIDTH))
    run = one_step(ones, size * ones, lambda weights: setattr(weights, "reach", reach))
    assert isinstance(run.errors["bank"], JointError)
    assert "more than its range allows" in run.errors["bank"].message
    assert GRADIENTS.name not in {message.name for message in run.transcript}


def test_shares_that_do_not_belong_together_are_refused():
    def spoil(weights):
        weights.share += weights.share

    error = one_step(np.ones((5, WIDTH)), np.zeros((5, WIDTH)), spoil).errors["bank"]
    assert "do not belong together" in error.message


def test_a_reply_of_the_wrong_kind_names_its_sender():
    def holder(link):
        peer = link.peer("telco")
        peer.receive("key", 10**7)
        peer.send("reply", peer.receive("request", 10**7)[:1000])

    def partner(link):
        product = products.KeyHolder(link.peer("bank"), layer.plans(8, 2)[1])
        product.send(layer.modulus().encode(np.arange(4)))
        product.share()

    error = attempt(bank=holder, telco=partner).errors["telco"]
    assert error.exit_status == 3
    assert error.message.startswith("bank sent")


@pytest.mark.parametrize(
    ("first", "second", "common"), [([3, 4], [3, 4], 4), ([3, 4], [2, 3], 3), ([1], [], 0)]
)
def test_both_go_back_to_the_last_epoch_that_both_saved(first, second, common):
    run = simulate(
        bank=lambda link: last_common_epoch(link.peer("telco"), first, lambda _: None),
        telco=lambda link: last_common_epoch(link.peer("bank"), second, lambda _: None),
    )
    assert run.results == {"bank": common, "telco": common}


def test_an_epoch_takes_each_row_once_in_a_new_order():
    first, second = (list(PLAN.batches(epoch)) for epoch in (0, 1))
    assert [len(rows) for rows in first] == [38, 38, 37, 37]
    assert sorted(np.concatenate(first)) == list(range(ROWS))
    assert set(first[0]) != set(second[0])


def test_a_restored_learner_takes_the_same_next_step():
    (bottom, _), (columns, *_) = problem("binary")
    (fresh, _), _ = problem("binary", seed=1)
    first, second = (halves.Learner(halves.Half(m, WIDTH), 0.01, 0.1) for m in (bottom, fresh))
    first.follow(first.activate(columns))
    second.restore(networks.arrays(bottom), first.moments())
    for learner in first, second:
        learner.follow(learner.activate(columns) ** 2)
    assert np.array_equal(first.half.score(columns), second.half.score(columns))


class Deaf(SmoothTop):
    def forward(self, columns, joined):
        return self.top(self.own(columns))


class Steep(SmoothTop):
    """Its outputs are finite, and so is every gradient but one parameter's."""

    def forward(self, columns, joined):
        return super().forward(columns, joined) + (0 * self.top[0].bias).sqrt()


@pytest.mark.parametrize(
    ("module", "scale", "cause"),
    [
        (lambda: torch.nn.Linear(3, 1), 1, "failed in a batch of 3 inputs a row: TypeError"),
        (lambda: SmoothTop(2), 1, r"gave \(5, 2\) for 5 rows, not a tensor of shape \(5, 1\)"),
        (lambda: Deaf(1), 1, "does not use its second argument"),
        (lambda: SmoothTop(1), np.nan, "infinite or not a number"),
        (lambda: Steep(1), 1, "infinite or not a number"),
    ],
)
def test_a_module_that_does_not_fit_gets_a_clear_error(module, scale, cause):
    learner, ones = halves.Learner(halves.Half(module(), 1), 0.01, 0), np.ones(5)
    with pytest.raises(InputError, match=cause) as caught:
        learner.learn(np.full((5, 3), scale), np.ones((5, WIDTH)), TARGETS["binary"], ones, ones)
    assert caught.value.public_cause.startswith("its network")
