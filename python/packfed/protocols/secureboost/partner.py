"""A partner's part in training: it sums encrypted gradients, and splits where it is asked to."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from packfed.he.histograms import Histograms
from packfed.models.bins import Binned, Integers, allowed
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
from packfed.protocols.secureboost.scoring import Batch, score_as_partner
from packfed.protocols.shares import receive_key


def train_as_partner(
    me: str,
    peer: Peer,
    own: Binned,
    held_out: Batch,
    terms: Terms,
    *,
    saved: Sequence[Tree] = (),
    on_tree: Callable[[list[Tree]], None] = lambda _: None,
) -> list[Tree]:
    """`on_tree` saves the trees. The label holder saves its own only afterwards, so it is never
    ahead, and its count says where to resume."""
    trees, options = list(saved), terms.options
    offer = Offer(columns=len(own.codes), candidates=len(own.candidates), saved=len(trees))
    SHAPE.report(terms.audit, 3)
    peer.send_record(SHAPE.name, offer)
    plan = terms.plan(own.codes.shape[1], offer) if offer.candidates else None
    public = plan and receive_key(peer, plan)
    while True:
        PROGRESS.report(terms.audit, 2)
        progress = peer.receive_record(PROGRESS.name, Progress)
        if progress.trees > min(len(trees), options.trees - (not progress.done)):
            refuse(peer, "it counts more trees than there are")
        del trees[progress.trees :]
        if progress.done:
            return trees
        scope, audit = peer.scope(len(trees)), terms.audit_of(len(trees))
        tree: Tree = (Node(),)
        if plan and len(trees) >= options.local_trees:
            tree = _grow(me, scope, own, plan, public, terms, audit)
            score_as_partner(scope, [tree], held_out, audit)
        trees.append(tree)
        on_tree(trees)
        scope.send("saved", b"")


def _grow(
    me: str, peer: Peer, own: Binned, plan: Histograms, public: Any, terms: Terms, audit: Audit
) -> Tree:
    """Algorithm 1 of the paper, for a whole level at a time."""
    # One order serves the whole tree, so that the label holder can subtract histograms.
    order = np.argsort(np.frombuffer(os.urandom(8 * len(own.candidates)), np.uint64))
    shuffled, min_cell = own.candidates[order], terms.min_cell
    level, request = Level.root(own.codes.shape[1]), b""
    nodes: list[Node] = []
    counts: dict[int, Integers] = {}
    while summed := level.summed(min_cell):
        HISTOGRAMS.report(audit, 2 * len(order) * len(summed))
        for rows in (level.rows[node] for node in summed):
            if level.depth == 0 or not plan.reuses_root:
                request = peer.receive("gradients", plan.request_size(len(rows)))
            with peer.blamed():
                peer.send(HISTOGRAMS.name, plan.apply(public, request, (own.codes, shuffled, rows)))
        counts = level.histograms(min_cell, counts, own.left_counts)
        usable = {k: allowed(counts[k], len(level.rows[k]), min_cell)[order] for k in counts}
        ALLOWED.report(audit, len(order) * len(usable))
        send_flags(peer, ALLOWED.name, list(usable.values()))

        CHOICES.report(audit, len(level.rows))
        verdicts = peer.receive_array(CHOICES.name, np.uint8, (len(level.rows),))
        branches = np.flatnonzero(verdicts).tolist()
        if verdicts.max() > max(Verdict) or not usable.keys() >= set(branches):
            refuse(peer, "it splits a node that cannot be split")
        mine = {k: len(order) for k in branches if verdicts[k] == Verdict.YOURS}
        ties = receive_flags(peer, CHOICES.name, mine)
        chosen = {k: _first(peer, order, ties[k] & usable[k]) for k in mine}
        lefts = {k: own.sends_left(chosen[k], level.rows[k]) for k in mine}
        send_members(peer, lefts, audit)

        children = {k: len(nodes) + len(level.rows) + 2 * i for i, k in enumerate(branches)}
        for k, rows in enumerate(level.rows):
            party, split = (me, own.splits[chosen[k]]) if k in mine else (None, None)
            nodes.append(Node(rows=len(rows), left=children.get(k), party=party, split=split))
        if level.depth + 1 == terms.options.depth:
            return (*nodes, *[Node()] * (2 * len(branches)))
        others = [k for k in branches if k not in mine]
        level = level.below(lefts | receive_members(peer, level, others, min_cell, audit))
    return (*nodes, *(Node(rows=len(rows)) for rows in level.rows))


def _first(peer: Peer, order: Integers, best: Flags) -> int:
    """Ties go to the first in this party's own order, so the trees do not depend on the shuffle."""
    if not best.any():
        refuse(peer, "it chose no split that min_cell allows")
    return int(order[best].min())
