"""Uniting the owners' category levels, without spelling a rare one or saying who has which.

Levels travel as keyed hashes, and their rows are counted under encryption. Only a level with
enough rows in all is then spelled, also by a sum: each owner adds its bytes times its own rows.

Every owner can test guesses against a hash. A level with enough rows in all has an even share of
them at some owner, so an owner offers no level of which it has fewer.
"""

import json
from collections.abc import Mapping

import numpy as np
from pydantic import TypeAdapter, ValidationError

from packfed.errors import JointError, PeerError
from packfed.protocols.declarations.fedavg import LEVELS
from packfed.protocols.horizontal.circle import Circle

Level = tuple[int, str]  # a column's position, and a cell

_LEVEL = TypeAdapter(Level)
_SPELLING_BITS = 61  # a count of rows, times a byte or a length
_LONGEST = 16 << 20  # of all the common levels' names together


def unite_levels(
    circle: Circle,
    own: Mapping[Level, int],
    min_cell: int,
    *,
    spelled: bool = True,
    withheld: Mapping[Level, int] | None = None,
) -> dict[Level, int]:
    """From this owner's rows of each level, all owners' rows of each that has `min_cell` of them.

    Unless they are `spelled`, it gives only the levels that this owner has. Those `withheld` are
    counted if another owner offers them.
    """
    rows = {**own, **(withheld or {})}
    levels = {circle.tag(json.dumps(level)): level for level in rows}
    share = min_cell / len(circle.job.data_parties)
    union = circle.unite([tag for tag, level in levels.items() if own.get(level, 0) >= share])
    known = [levels.get(tag) for tag in union]
    totals = circle.count(LEVELS, [rows[level] if level else 0 for level in known])
    common = [(level, int(n)) for level, n in zip(known, totals, strict=True) if n >= min_cell]
    if not spelled:
        return {level: total for level, total in common if level}

    counts = np.array([total for _, total in common], np.int64)
    shares = np.array([rows[level] if level else 0 for level, _ in common], np.int64)
    names = [json.dumps(level).encode() if level else b"" for level, _ in common]
    lengths = circle.count(LEVELS, shares * [*map(len, names)], _SPELLING_BITS) // counts
    if (lengths <= 0).any():
        raise _misspelled(circle)
    if lengths.sum(dtype=float) > _LONGEST:
        raise JointError(
            f"the names of the owners' levels take over {_LONGEST:,} bytes",
            "list columns of free text under exclude",
        )
    own_text = b"".join(name.ljust(n, b"\0") for name, n in zip(names, lengths, strict=True))
    weighted = np.frombuffer(own_text, np.uint8) * np.repeat(shares, lengths)
    text = circle.count(LEVELS, weighted, _SPELLING_BITS) // np.repeat(counts, lengths)
    pieces = np.split(text.astype(np.uint8), np.cumsum(lengths))
    try:
        return {
            _LEVEL.validate_json(piece.tobytes()): total
            for piece, (_, total) in zip(pieces, common, strict=False)
        }
    except ValidationError:
        raise _misspelled(circle) from None


def _misspelled(circle: Circle) -> PeerError:
    hub = circle.job.helper("aggregator")
    return PeerError(f"the sum from {hub} spells no level: an owner's part is wrong")
