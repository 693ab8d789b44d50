"""The label holder's part in training. With no partners, it is plain boosting on its columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from packfed.errors import JointError
from packfed.he.histograms import Histograms
from packfed.models.arrays import Vector
from packfed.models.bins import Binned, Integers, Rows, allowed
from packfed.models.boosting import Gradients, Targets
from packfed.models.trees import Node, Tree
from packfed.net import Peer
from packfed.protocols.declarations.secureboost import (
    ALLOWED,
    CHOICES,
    HISTOGRAMS,
    PROGRESS,
    SHAPE,
)
from packfed.protocols.disclosure import Audit
from packfed.protocols.secureboost.levels import (
    Flags,
    Level,
    Offer,
    Progress,
    Terms,
    Verdict,
    receive_flags,
    receive_members,
    refuse,
    send_flags,
    send_members,
)
from packfed.protocols.secureboost.scoring import Batch, score_as_label_holder
from packfed.protocols.shares import send_key


@dataclass(frozen=True)
class Sample:
    """The label holder's rows. `held_targets` is None if no held-out row carries weight."""

    binned: Binned
    targets: Targets
    held_out: Batch
    held_targets: Targets | None


@dataclass(frozen=True)
class Forest:
    """The trees so far, and all that is needed to go on."""

    trees: tuple[Tree, ...]
    scores: Vector  # of the training rows
    held_scores: Vector
    kept: int  # the first trees, which are the model
    kept_scores: Vector  # their scores of the held-out rows
    losses: tuple[float, ...] = ()  # after each tree
    held_losses: tuple[float, ...] = ()


@dataclass
class _Partner:
    peer: Peer
    candidates: int
    plan: Histograms
    secret: Any


def train_as_label_holder(
    me: str,
    peers: Sequence[Peer],
    sample: Sample,
    terms: Terms,
    *,
    saved: Forest | None = None,
    on_tree: Callable[[Forest], None] = lambda _: None,
) -> Forest:
    options, rows = terms.options, len(sample.targets.labels)
    scores, held = (np.full(n, sample.targets.intercept()) for n in (rows, sample.held_out.rows))
    forest = saved or Forest((), scores, held, 0, held)
    partners = [partner for peer in peers if (partner := _meet(peer, rows, forest, terms))]

    def announce(progress: Progress) -> None:
        for peer in peers:
            PROGRESS.report(terms.audit, 2)
            peer.send_record(PROGRESS.name, progress)

    while (count := len(forest.trees)) < options.trees:
        # The joint trees get their full patience, however the local ones fared.
        if 0 < options.early_stopping <= count - max(forest.kept, options.local_trees):
            break
        announce(Progress(trees=count, done=False))
        audit, joint = terms.audit_of(count), partners if count >= options.local_trees else []
        joint = [replace(partner, peer=partner.peer.scope(count)) for partner in joint]
        gradients = sample.targets.gradients(forest.scores, terms.l2)
        tree, steps = _grow(me, joint, sample.binned, gradients, terms, audit)
        scorers = [partner.peer for partner in joint]
        held_steps = score_as_label_holder(me, scorers, [tree], sample.held_out, audit)
        forest = _with_tree(forest, tree, steps, held_steps, sample, options.early_stopping > 0)
        for peer in peers:
            peer.scope(count).receive("saved", 0)
        on_tree(forest)
    announce(Progress(trees=forest.kept, done=True))
    return forest


def _meet(peer: Peer, rows: int, forest: Forest, terms: Terms) -> _Partner | None:
    """None for a partner with no split to offer."""
    SHAPE.report(terms.audit, 3)
    offer = peer.receive_record(SHAPE.name, Offer)
    if not offer.columns <= offer.candidates <= 2 * terms.options.bins * offer.columns:
        refuse(peer, "its candidate splits do not fit its columns")
    if offer.saved < len(forest.trees):
        raise JointError(
            f"cannot resume: {peer.name} has saved {offer.saved} trees of {len(forest.trees)}",
            "give each party the --out that it had, or train afresh without --resume",
        )
    if not offer.candidates:
        return None
    plan = terms.plan(rows, offer)
    return _Partner(peer, offer.candidates, plan, send_key(peer, plan))


def _with_tree(
    forest: Forest, tree: Tree, steps: Vector, held_steps: Vector, sample: Sample, stopping: bool
) -> Forest:
    scores, held = forest.scores + steps, forest.held_scores + held_steps
    losses, held_losses = (*forest.losses, sample.targets.loss(scores)), forest.held_losses
    if sample.held_targets:
        held_losses += (sample.held_targets.loss(held),)
    trees, kept = (*forest.trees, tree), (len(losses), held)
    if stopping and len(held_losses) > 1 and held_losses[-1] >= min(held_losses[:-1]):
        kept = forest.kept, forest.kept_scores
    return Forest(trees, scores, held, *kept, losses, held_losses)


def _grow(
    me: str,
    partners: Sequence[_Partner],
    own: Binned,
    gradients: Gradients,
    terms: Terms,
    audit: Audit,
) -> tuple[Tree, Vector]:
    """Algorithm 2 of the paper, for a whole level at a time. Gives each row's leaf value too."""
    pairs, options, min_cell = gradients.pairs, terms.options, terms.min_cell
    names = [me, *(partner.peer.name for partner in partners)]
    level, steps = Level.root(len(pairs)), np.empty(len(pairs))
    nodes: list[Node] = []
    counts: dict[int, Integers] = {}
    sums: list[dict[int, Integers]] = [{} for _ in names]

    def own_sums(rows: Rows) -> Integers:
        return own.left_sums(rows, pairs.take(rows, axis=0))

    while level.rows:
        totals = [np.einsum("ij->j", pairs.take(rows, axis=0)) for rows in level.rows]
        best: dict[int, _Choice] = {}
        lefts: dict[int, Flags] = {}
        if level.depth < options.depth and level.summed(min_cell):
            for partner in partners:
                _send_gradients(partner, level, pairs, min_cell)
            sums[0] = level.histograms(min_cell, sums[0], own_sums)
            counts = level.histograms(min_cell, counts, own.left_counts)
            usable = [{k: allowed(counts[k], len(level.rows[k]), min_cell) for k in counts}]
            for place, partner in enumerate(partners, 1):
                sums[place], flags = _open_histograms(partner, level, sums[place], min_cell, audit)
                usable.append(flags)
            for name, left_sums, flags in zip(names, sums, usable, strict=True):
                for k, left in left_sums.items():
                    gains = gradients.gains(left, totals[k], flags[k])
                    if (gain := gains.max(initial=0)) > (best[k].gain if k in best else 0):
                        best[k] = _Choice(name, gain, gains == gain)
            best = dict(sorted(best.items()))
            lefts = {
                k: own.sends_left(c.first, level.rows[k]) for k, c in best.items() if c.party == me
            }
            lefts = _split_jointly(partners, level, best, lefts, terms, audit)

        children = {k: len(nodes) + len(level.rows) + 2 * i for i, k in enumerate(best)}
        for k, rows in enumerate(level.rows):
            if choice := best.get(k):
                split = own.splits[choice.first] if choice.party == me else None
                party, gain = choice.party, gradients.fall_in_loss(choice.gain)
                nodes.append(
                    Node(rows=len(rows), left=children[k], party=party, split=split, gain=gain)
                )
            else:
                steps[rows] = value = options.learning_rate * gradients.leaf(totals[k])
                nodes.append(Node(rows=len(rows), value=value))
        level = level.below(lefts)
    return tuple(nodes), steps


@dataclass(frozen=True)
class _Choice:
    """A node's best split. Of equal ones, the label holder's wins, then each partner's by name."""

    party: str
    gain: float
    ties: Flags  # that party's candidates with this gain

    @property
    def first(self) -> int:
        return int(self.ties.argmax())


def _send_gradients(partner: _Partner, level: Level, pairs: Integers, min_cell: int) -> None:
    if level.depth == 0 or not partner.plan.reuses_root:
        for node in level.summed(min_cell):
            request = partner.plan.encrypt(partner.secret, pairs.take(level.rows[node], axis=0))
            partner.peer.send("gradients", request)


def _open_histograms(
    partner: _Partner, level: Level, above: dict[int, Integers], min_cell: int, audit: Audit
) -> tuple[dict[int, Integers], dict[int, Flags]]:
    """By node: each candidate's left sums, and whether `min_cell` allows it."""
    peer, plan = partner.peer, partner.plan

    def opened(rows: Rows) -> Integers:
        reply = peer.receive(HISTOGRAMS.name, plan.reply_size)
        with peer.blamed():
            return plan.decrypt(partner.secret, reply, len(rows))

    HISTOGRAMS.report(audit, 2 * partner.candidates * len(level.summed(min_cell)))
    sums = level.histograms(min_cell, above, opened)
    ALLOWED.report(audit, partner.candidates * len(sums))
    return sums, receive_flags(peer, ALLOWED.name, dict.fromkeys(sums, partner.candidates))


def _split_jointly(
    partners: Sequence[_Partner],
    level: Level,
    best: dict[int, _Choice],
    own_lefts: dict[int, Flags],
    terms: Terms,
    audit: Audit,
) -> dict[int, Flags]:
    """Have each partner split its nodes, and tell all of them the next level's rows."""
    peers, lefts = [partner.peer for partner in partners], dict(own_lefts)
    theirs = [[k for k, choice in best.items() if choice.party == peer.name] for peer in peers]
    for peer, nodes in zip(peers, theirs, strict=True):
        verdicts = np.full(len(level.rows), Verdict.LEAF, np.uint8)
        verdicts[list(best)], verdicts[nodes] = Verdict.ANOTHERS, Verdict.YOURS
        CHOICES.report(audit, len(verdicts))
        peer.send_array(CHOICES.name, verdicts)
        send_flags(peer, CHOICES.name, [best[k].ties for k in nodes])
    for peer, nodes in zip(peers, theirs, strict=True):
        lefts |= receive_members(peer, level, nodes, terms.min_cell, audit)
    if level.depth + 1 < terms.options.depth:
        for peer, nodes in zip(peers, theirs, strict=True):
            send_members(peer, {k: left for k, left in lefts.items() if k not in nodes}, audit)
    return lefts
