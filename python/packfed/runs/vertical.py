"""Which rows a vertical job works on: the shared ids, and of those the held-out ones."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from packfed.errors import InputError, JointError
from packfed.models.arrays import Vector
from packfed.protocols.disclosure import ID_COUNT, SHARED_IDS
from packfed.protocols.matching import Match, match_ids, match_in_group
from packfed.runs.events import Stage
from packfed.runs.method import Session
from packfed.runs.outsize import Outsize
from packfed.tables import Table, holdout
from packfed.tables.sheet import counted, quote

Positions = NDArray[np.int64]

_MATCHING = "matching ids"
_ROWS_FOR_HINTS = 20  # In a smaller batch, few matches say little about how ids are spelt.
_LIKELY_CAUSES = (
    "ids are compared as text: check that all parties name the same kind of id, and look for "
    "lost leading zeros, a prefix, upper and lower case, or numbers saved as floats"
)


@dataclass(frozen=True)
class Split:
    """Positions in the table. The shared ones are in the same order at every party."""

    training: Positions
    held_out: Positions
    outside_holdout: Positions  # shared or not
    counts: dict[str, int]

    @property
    def few_matched(self) -> bool:
        own = self.counts["own"] - self.counts["blank"]
        return 2 * self.counts["matched"] < min(own, self.counts["peer"])


@dataclass(frozen=True)
class Shared:
    """In scoring, where an id may stand in several rows."""

    rows: Positions  # the first row with each shared id, in the agreed order
    joint: NDArray[np.bool_]  # whether each row's id is shared
    places: Positions  # for each joint row, its id's place in `rows`
    counts: dict[str, int]


def split_for_training(session: Session) -> Split:
    job, table = session.job, session.table
    keys = table.ids.keys
    match = _match(session, keys.is_not_null())
    held = holdout(keys, job.settings.holdout)
    shared, matched = match.rows, len(match.rows)
    counts = {"own": table.height, "blank": table.ids.blank, "peer": match.peer_count}
    counts |= {"matched": matched, "held_out": int(held[shared].sum())}
    split = Split(shared[~held[shared]], shared[held[shared]], np.flatnonzero(~held), counts)

    text = f"{matched:,} of {counted(keys.count(), 'id')} matched"
    if not match.pairs:
        text += f"; {session.peer.name} has {match.peer_count:,}"
    for name, pair in match.pairs.items():
        text += f"; {name} has {pair.peer_count:,}, {len(pair.rows):,} of them here too"
    if counts["held_out"]:
        text += f"; {counts['held_out']:,} are held out"
    session.journal.tell([text])
    if split.few_matched:
        session.journal.tell(warnings=["few ids matched", *table.ids.hints()])
    _wait_for_all(session)
    # Any fewer, and every column would be left out before the limits could count it.
    if len(split.training) < max(job.privacy.min_rows_per_column, job.privacy.min_cell + 1):
        raise too_few(session, split, "the [privacy] limits")
    if job.settings.holdout and not counts["held_out"]:
        session.journal.tell(warnings=["no shared id is in the holdout, so there are no metrics"])
    return split


def _wait_for_all(session: Session) -> None:
    """A refusal ends the link at once, so each party first gets to say how its own ids fared."""
    peers = [session.link.peer(name) for name in session.job.data_parties if name != session.party]
    for peer in peers:
        peer.send("matched", b"")
    for peer in peers:
        peer.receive("matched", 0)


def too_few(session: Session, split: Split, purpose: str) -> JointError:
    matched, parties = split.counts["matched"], " and ".join(session.job.data_parties)
    if matched == 0:
        return JointError(f"{parties} have no ids in common (0 matched)", _LIKELY_CAUSES)
    return JointError(
        f"{parties} have {counted(matched, 'id')} in common, and "
        f"{counted(len(split.training), 'training row')}: too few for {purpose}",
        _LIKELY_CAUSES if split.few_matched else "bring more rows, or hold fewer out",
    )


def match_for_scoring(session: Session) -> Shared:
    table = session.table
    keys = table.ids.keys
    match = _match(session, keys.is_first_distinct() & keys.is_not_null())
    order = pl.int_range(len(match.rows), eager=True)
    places = keys.replace_strict(
        keys.gather(match.rows), order, default=None, return_dtype=pl.Int64
    )
    joint = places.is_not_null().to_numpy()
    counts = {"rows": table.height, "joint": int(joint.sum())}
    if session.holds_label:
        counts["alone"] = table.height - counts["joint"]
    counts |= {"blank_ids": table.ids.blank, "peer_ids": match.peer_count}
    return Shared(match.rows, joint, places.drop_nulls().to_numpy(), counts)


def refuse_conflicting_repeats(table: Table, shared: Shared, scores: Vector) -> None:
    """A partner gives one score for an id, so all of its rows with that id must agree."""
    rows, firsts = np.flatnonzero(shared.joint), shared.rows[shared.places]
    if (differing := rows[scores[rows] != scores[firsts]]).size:
        parts = ", ".join(map(quote, table.ids.given.row(int(differing[0]))))
        raise InputError(
            f"{table.source}: id {parts} appears more than once, with different values",
            "keep one row per id, or add a second id column in the job",
            public_cause="its table has a repeated id",
        )


def report_scoring(session: Session, shared: Shared, share_in_training: float) -> None:
    rows, joint, blank = (shared.counts[key] for key in ("rows", "joint", "blank_ids"))
    text = f"scored {counted(rows, 'row')}: {joint:,} joint, {rows - joint:,} alone"
    session.journal.tell([text + f" ({blank:,} with a blank id)" * bool(blank)])
    if 2 * joint < share_in_training * rows:
        warning = (
            f"only {joint / rows:.0%} of the rows were scored jointly, against "
            f"{share_in_training:.0%} matched in training"
        )
        hints = session.table.ids.hints() if rows >= _ROWS_FOR_HINTS else []
        session.journal.tell(warnings=[warning, *hints])


def _match(session: Session, offered: pl.Series) -> Match:
    """Match the ids of the rows that are `offered`, and give positions in the whole table."""

    def progress(done: int, total: int) -> None:
        session.journal.watch(Stage(_MATCHING, f"{done / total:.0%}", done / total))

    with session.journal.step("match", _MATCHING, session.link):
        ids = session.table.ids.keys.filter(offered)
        met = len(session.job.partners) if session.holds_label else 1
        ID_COUNT.report(session.audit, met)
        SHARED_IDS.report(session.audit, met * len(ids))
        if group := session.group:
            match = match_in_group(group.scope("match"), ids, session.audit, progress)
        else:
            table = session.table
            workers = table.features.place.workers if isinstance(table, Outsize) else None
            match = match_ids(session.peer.scope("match"), ids, progress, workers)
    return replace(match, rows=np.flatnonzero(offered.to_numpy())[match.rows])
