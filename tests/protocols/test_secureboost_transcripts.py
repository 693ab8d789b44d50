"""Holds a real run of SecureBoost, with two partners, to its declaration."""

from collections import Counter

import numpy as np
import pytest

from forests import ClearHistograms, left_sums, problem, train
from packfed._core.trees import Histogram
from packfed.errors import PeerError
from packfed.models.bins import binned
from packfed.models.trees import nodes_of
from packfed.net import Peer
from packfed.net.records import encode_record
from packfed.protocols.disclosure import Role, Stage
from packfed.protocols.secureboost.levels import Offer, Progress

CASE = problem(360, held=60, partners=("shop", "telco"))
SEALED = {"key", "gradients", "histograms"}


class Watched:
    """RLWE, noting what is sealed and what is opened, which no transcript shows."""

    def __init__(self, shape, sealed, opened):
        self.plan, self.shape = Histogram(shape.rows, shape.candidates), shape
        self.sealed, self.opened = sealed, opened

    def __getattr__(self, name):
        return getattr(self.plan, name)

    def note(self, data):
        self.sealed.append(bytes(data))
        return data

    def keygen(self):
        secret, public = self.plan.keygen()
        return secret, self.note(public)

    def encrypt(self, secret, pairs):
        return self.note(self.plan.encrypt(secret, pairs))

    def apply(self, *arguments):
        return self.note(self.plan.apply(*arguments))

    def decrypt(self, secret, reply, rows):
        sums = self.plan.decrypt(secret, reply, rows)
        self.opened.append((self.shape.candidates, rows, sums))
        return sums


@pytest.fixture(scope="module")
def run():
    sealed, opened, forests = [], [], []
    hooks = {"bank": {"on_tree": forests.append}}
    run = train(CASE, lambda shape: Watched(shape, sealed, opened), trees=2, hooks=hooks)
    run.sealed, run.opened, run.forests = sealed, opened, forests
    return run


def kind(message):
    return message.name.rpartition("/")[2]


def sent(run, name, **ends):
    wanted = [m for m in run.transcript if m.name == name]
    return [m.payload for m in wanted if all(getattr(m, k) == v for k, v in ends.items())]


def test_every_message_is_sealed_empty_or_declared_for_its_receiver(run):
    sealed = [m.payload for m in run.transcript if kind(m) in SEALED]
    assert Counter(sealed) == Counter(run.sealed)
    assert {m.payload for m in run.transcript if kind(m) == "saved"} == {b""}
    assert all("bank" in (m.sender, m.receiver) for m in run.transcript)
    for party in CASE.columns:
        role = Role.LABEL_HOLDER if party == "bank" else Role.PARTNER
        declared = {d.name for d in run.declaration.learnt_by(role) if d.stage != Stage.MATCHING}
        received = {kind(m) for m in run.transcript if m.receiver == party}
        assert received - {"key", "gradients", "saved"} == declared
        involved = {kind(m) for m in run.transcript if party in (m.sender, m.receiver)}
        logged = {line["disclosure"] for line in run.audits[party]}
        assert logged == involved - {"key", "gradients", "saved"}


def test_what_is_decrypted_is_the_candidates_sums_in_a_new_order_for_each_tree(run):
    own, rows = binned(CASE.part("telco", slice(300)), 300, 32, 10), np.arange(300)
    roots = [sums for count, size, sums in run.opened if (count, size) == (len(own.splits), 300)]
    targets, orders = CASE.targets(slice(300)), [list(range(len(own.splits)))]
    for opened, scores in zip(
        roots, [np.full(300, targets.intercept()), run.forests[0].scores], strict=True
    ):
        pairs = targets.gradients(scores, 1.0).pairs
        expected = left_sums(own.codes, own.candidates, rows, pairs).tolist()
        orders.append([expected.index(sums) for sums in opened.tolist()])
        assert sorted(orders[-1]) == orders[0]
    assert len(orders[0]) > 20  # so two shuffles agree with a chance below 1e-18
    assert len({tuple(order) for order in orders}) == 3
    logged = sum(a["values"] for a in run.audits["bank"] if a["disclosure"] == "histograms")
    assert logged == sum(sums.size for _, _, sums in run.opened)


def test_only_the_root_and_smaller_siblings_are_summed_and_replies_have_one_size(run):
    expected = []
    for tree in run.trees["bank"]:
        upper = [tree[0], *(tree[1:3] if tree[0].left else ())]
        pairs = [[tree[n.left].rows, tree[n.left + 1].rows] for n in upper if n.left]
        expected += [300, *(min(pair) for pair in pairs if max(pair) >= 20)]
    assert Counter(rows for _, rows, _ in run.opened) == Counter(2 * expected)
    replies = {(m.sender, len(m.payload)) for m in run.transcript if kind(m) == "histograms"}
    assert len(replies) == 2


def test_members_and_turns_hold_one_bit_a_row_and_no_more(run):
    for number, tree in enumerate(run.trees["bank"]):
        levels = [[tree[0]]]
        for _ in range(2):
            levels.append([tree[n.left + k] for n in levels[-1] if n.left for k in (0, 1)])
        for party in ("shop", "telco"):
            theirs = [sum(n.rows for n in level if n.party == party) for level in levels]
            others = [sum(n.rows for n in lv if n.party not in (party, None)) for lv in levels[:-1]]
            for end, counts in (("sender", theirs), ("receiver", others)):
                sizes = [len(bits) for bits in sent(run, f"{number}/members", **{end: party})]
                assert sizes == [-(-count // 8) for count in counts if count]
            turns = b"".join(sent(run, f"{number}/turns", sender=party))
            assert len(turns) == 8 * len(nodes_of(tree, party))


def test_turns_are_blank_where_the_partners_own_splits_turn_a_row_away(run):
    checked = 0
    for party in ("shop", "telco"):
        for number, tree in enumerate(run.trees[party]):
            data = np.frombuffer(b"".join(sent(run, f"{number}/turns", sender=party)), np.uint8)
            bits = dict(zip(nodes_of(tree, party), data.reshape(-1, 8), strict=True))
            for parent in bits:
                for child, away in enumerate([~bits[parent], bits[parent]], tree[parent].left):
                    if child in bits:
                        assert not (bits[child] & away).any()
                        checked += 1
    assert checked


def test_names_thresholds_and_leaves_stay_with_their_owner(run):
    clear = b"".join(m.payload for m in run.transcript if kind(m) not in SEALED)
    for party, trees in run.trees.items():
        names = {column.name for column in CASE.columns[party]}
        nodes = [node for tree in trees for node in tree]
        assert {node.split.column for node in nodes if node.split} <= names
        assert not any(name.encode() in clear for name in names)
        assert party == "bank" or {(node.value, node.gain) for node in nodes} == {(None, None)}


@pytest.mark.parametrize(
    ("sender", "name", "damage", "fault"),
    [
        ("bank", "members", 0, "fewer than min_cell"),
        ("telco", "members", 255, "fewer than min_cell"),
        ("bank", "choices", 7, "cannot be split"),
        ("bank", "progress", Progress(trees=1, done=True), "more trees than there are"),
        ("telco", "shape", Offer(columns=1, candidates=65, saved=0), "do not fit its columns"),
        ("bank", "gradients", 0, ""),
        ("telco", "histograms", 0, ""),
    ],
)
def test_a_damaged_message_is_blamed_on_its_sender(sender, name, damage, fault, monkeypatch):
    """`damage` is the record that is sent instead, or the value of every byte."""
    send = Peer.send

    def damaged(self, called, payload):
        if called == name and self.name != sender:
            fills = isinstance(damage, int)
            payload = bytes([damage]) * len(payload) if fills else encode_record(damage)
        send(self, called, payload)

    monkeypatch.setattr(Peer, "send", damaged)
    with pytest.raises(PeerError, match=f"^{sender} sent a malformed message: .*{fault}"):
        train(problem(100), None if name in SEALED else ClearHistograms, trees=1)
