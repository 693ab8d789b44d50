"""An owner's part: its exact sums, one upload, and later the model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from packfed._core import ridge
from packfed.errors import InputError, MalformedError
from packfed.job import Settings
from packfed.job.protocols.loped import Rounding
from packfed.net import Peer
from packfed.protocols.declarations.loped import ABSENT, COLUMNS, MODEL, PLACES
from packfed.protocols.disclosure import Audit
from packfed.protocols.loped import messages
from packfed.protocols.loped.messages import (
    LIST_BYTES,
    SIGNATURE_BYTES,
    Absent,
    Columns,
    Kinds,
    Model,
    Patience,
    Placed,
)
from packfed.protocols.loped.unknowns import first_column, most_columns
from packfed.tables import Table
from packfed.tables.sheet import quote

Positions = NDArray[np.int64]

_BLOCK = 1 << 14  # rows whose text is held at once


@dataclass(frozen=True)
class Contribution:
    columns: Columns
    sums: ridge.Sums


def counted_rows(table: Table, rows: Positions, settings: Settings) -> Positions:
    """Those of `rows` that have weight, once it is rounded."""
    decimals = settings.options(Rounding).decimals
    least = 0 if decimals is None else float(f"5e-{decimals + 1}")
    rows = rows if table.weights is None else rows[table.weights[rows] > least]
    if not len(rows):
        raise InputError(
            f"{table.source}: every row is held out, or has no weight",
            "hold fewer out, or train without this owner",
            public_cause="it has no training rows",
        )
    return rows


def levels_of(table: Table, rows: Positions, settings: Settings) -> dict[str, list[str] | None]:
    """Each column's levels in these rows, or None if it holds numbers."""
    levels = {
        name: cells.gather(rows).unique().sort().to_list() if cells.dtype == pl.String else None
        for name, cells in sorted(table.features.items())
    }
    if (count := len(messages.encoded(levels))) > (most := most_columns(settings)):
        name, own = max(levels.items(), key=lambda item: len(item[1] or ()))
        raise InputError(
            f"{table.source} has {count:,} columns, counting one for every level, and loped takes "
            f"{most}" + (f"; {quote(name)} has {len(own):,} levels" if own else ""),
            'exclude some columns, group their levels, or set protocol = "fedavg"',
            public_cause=f"its table has more than {most} columns, counting one for every level",
        )
    return levels


def compare(aggregator: Peer, table: Table) -> None:
    """For `check`: the columns' names and kinds, which training would disclose too."""
    text = {name: cells.dtype == pl.String for name, cells in sorted(table.features.items())}
    aggregator.send_record("kinds", Kinds(text=text, offset="offset" in table.roles.values()))
    aggregator.receive("alike", 0)


def summarise(table: Table, rows: Positions, settings: Settings) -> Contribution:
    """Figure 2, step 1: `A = X^T X` and `b = X^T y`, from the digits as they were written."""
    levels = levels_of(table, rows, settings)
    encoded, role_of = messages.encoded(levels), {role: n for n, role in table.roles.items()}
    sums = ridge.Sums(first_column(settings) + len(encoded))

    def text(block: Positions, name: str, level: str | None = None) -> str:
        if level is None:
            cells = table.written[name].gather(block)
        else:
            cells = (table.features[name].gather(block) == level).cast(pl.UInt8).cast(pl.String)
        joined: str = cells.str.join(" ").item()
        return joined

    for block in np.split(rows, range(_BLOCK, len(rows), _BLOCK)):
        ones = [" ".join("1" * len(block))] * settings.intercept
        offset, weight = (role_of.get(role) for role in ("offset", "weight"))
        sums.add(
            ones + [text(block, *column) for column in encoded],
            text(block, role_of["label"]),
            offset and text(block, offset),
            weight and text(block, weight),
            settings.options(Rounding).decimals,
        )
    decimals, bits = sums.extent()
    columns = Columns(
        levels=levels, offset="offset" in role_of, rows=len(rows), decimals=decimals, bits=bits
    )
    return Contribution(columns, sums)


def upload(
    aggregator: Peer,
    own: Contribution,
    run_id: str,
    verify: Callable[[bytes, bytes], None],
    audit: Audit,
) -> None:
    """Figure 2, step 2. `verify` raises unless the arbiter made this signature of this message."""
    COLUMNS.report(audit, len(own.columns.encoded) + 4)
    aggregator.send_record(COLUMNS.name, own.columns)
    PLACES.report(audit, len(own.columns.encoded))
    places = aggregator.receive_record(PLACES.name, Placed).places
    key = aggregator.receive("key", ridge.key_bytes(expands=False))
    signature = aggregator.receive("signature", SIGNATURE_BYTES)
    verify(signature, messages.signed_part(run_id, key))
    with aggregator.blamed():
        try:
            ciphertexts = own.sums.encrypt(key, places)
        except InputError as error:  # It has accepted the sums, so the places are at fault.
            raise MalformedError(error.message) from None
    aggregator.send("upload", ciphertexts)
    aggregator.receive("merged", 0)


def await_others(aggregator: Peer, seconds: float, audit: Audit) -> list[str]:
    """The owners that have not uploaded after so long. If there are none, `fetch` follows."""
    aggregator.send_record("patience", Patience(seconds=max(0.0, seconds)))
    ABSENT.report(audit, 1)
    return aggregator.receive_record(ABSENT.name, Absent, LIST_BYTES).owners


def fetch(aggregator: Peer, table: Table, audit: Audit) -> Model:
    MODEL.report(audit, len(table.features) + 3)
    model = aggregator.receive_record(MODEL.name, Model, LIST_BYTES)
    text = {name for name, cells in table.features.items() if cells.dtype == pl.String}
    with aggregator.blamed():
        if not (
            model.numbers.keys() <= table.features.keys() - text
            and model.levels.keys() == model.references.keys() <= text
            and all(model.references[name] not in own for name, own in model.levels.items())
        ):
            raise MalformedError("the model's columns are not this table's")
    return model
