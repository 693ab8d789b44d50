"""Matching the owners' columns by name. The first owner compares them, and sets their order."""

from dataclasses import replace
from typing import Annotated, Literal

import polars as pl
from pydantic import Field

from packfed.errors import JointError, MalformedError
from packfed.net import Record
from packfed.protocols.declarations.fedavg import COLUMNS
from packfed.protocols.horizontal.circle import Circle
from packfed.tables import Table, limits
from packfed.tables.columns_differ import odd_one_out, refuse_other_columns
from packfed.tables.labels import outcome_named
from packfed.tables.sheet import quote
from packfed.tables.text import MISSING

_Kind = Literal["numbers", "text", "empty"]


class _Kinds(Record):
    columns: Annotated[dict[str, _Kind], Field(max_length=limits.COLUMNS)]


class _Schema(_Kinds):
    label: Literal["numbers", "two values", "classes"]
    positive: str | None
    offset: bool


def match_columns(circle: Circle, table: Table) -> Table:
    """The table with its features in the agreed order, and an empty column in the others' kind."""
    own = _Schema(
        columns={name: _kind(cells) for name, cells in table.features.items()},
        label="classes" if table.classes else "numbers" if table.positive is None else "two values",
        positive=table.positive,
        offset=table.offsets is not None,
    )
    schemas = circle.call_roll(COLUMNS, own)
    agreed = circle.follow("order", _unite(schemas) if schemas else None, _Kinds).columns
    if agreed.keys() != own.columns.keys():
        with circle.first.blamed():
            raise MalformedError("it has agreed on other columns")
    empty = pl.repeat(MISSING, table.height, eager=True)
    features = {
        name: empty if (kind, own.columns[name]) == ("text", "empty") else table.features[name]
        for name, kind in agreed.items()
    }
    return replace(table, features=features)


def _kind(cells: pl.Series) -> _Kind:
    return "text" if cells.dtype == pl.String else "numbers" if cells.count() else "empty"


def _unite(schemas: dict[str, _Schema]) -> _Kinds:
    refuse_other_columns({owner: schema.columns for owner, schema in schemas.items()})
    _refuse_other_outcomes(schemas)
    columns: dict[str, _Kind] = {}
    for name in next(iter(schemas.values())).columns:
        kinds = {o: s.columns[name] for o, s in schemas.items() if s.columns[name] != "empty"}
        if pair := odd_one_out(kinds):
            odd, usual = pair
            raise JointError(
                f"column {quote(name)} holds {kinds[odd]} at {odd}, and {kinds[usual]} at {usual}",
                "if it holds codes, every owner lists it under categorical; else mend its cells",
            )
        columns[name] = "text" if "text" in kinds.values() else "numbers"
    return _Kinds(columns=columns)


def _refuse_other_outcomes(schemas: dict[str, _Schema]) -> None:
    if pair := odd_one_out({owner: schema.label for owner, schema in schemas.items()}):
        odd, usual = pair
        raise JointError(
            f"the label holds {schemas[odd].label} at {odd}, and {schemas[usual].label} at {usual}",
            "for classes, every owner lists the label under categorical",
        )
    named = {o: outcome_named(s.positive) for o, s in schemas.items() if s.positive is not None}
    if pair := odd_one_out(named):
        raise JointError(
            "the label's positive value at {} is not the same as at {}".format(*pair),
            "every owner spells the outcome to predict alike, and sets the same positive",
        )
    if pair := odd_one_out({owner: schema.offset for owner, schema in schemas.items()}):
        having, lacking = pair if schemas[pair[0]].offset else pair[::-1]
        raise JointError(
            f"{having} has an offset, and {lacking} has none", "set offset for all owners, or none"
        )
