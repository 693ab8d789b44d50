"""How a party's columns become the model's. It is saved in model.json, a format kept for ever."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Protocol, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from packfed.tables import limits
from packfed.tables.text import MISSING, OTHER, level_values

# Positions, in the order wanted; or a mask; or None for every row.
Rows = NDArray[np.integer[Any]] | NDArray[np.bool_] | None
Text = Annotated[str, Field(min_length=1)]


class Encodable(Protocol):
    """What an encoding needs of a `Table`."""

    @property
    def height(self) -> int: ...
    @property
    def features(self) -> Mapping[str, pl.Series]: ...


def take(cells: pl.Series, rows: Rows) -> pl.Series:
    if rows is None:
        return cells
    return cells.filter(pl.Series(rows)) if rows.dtype == np.bool_ else cells.gather(rows)


class _Saved(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Number(_Saved):
    kind: Literal["number"] = "number"
    name: Text
    mean: float = Field(ge=-2 * limits.MAGNITUDE, le=2 * limits.MAGNITUDE)  # for a missing value
    value: bool = True  # whether the model has the column `name`
    missing: bool = False  # whether it has `name=(missing)`

    @property
    def names(self) -> list[str]:
        return [self.name] * self.value + [f"{self.name}={MISSING}"] * self.missing

    def encode(self, cells: pl.Series) -> Iterator[NDArray[Any]]:
        if self.value:
            yield cells.fill_null(self.mean).to_numpy()
        if self.missing:
            yield cells.is_null().to_numpy()

    def without(self, names: set[str]) -> Self:
        value = self.value and self.name not in names
        missing = self.missing and f"{self.name}={MISSING}" not in names
        return self.model_copy(update={"value": value, "missing": missing})


class Category(_Saved):
    kind: Literal["category"] = "category"
    name: Text
    reference: Text
    levels: tuple[Text, ...] = Field(max_length=limits.INDICATORS)  # each is `name=level`
    other: tuple[Text, ...] = Field((), max_length=limits.LEVELS)  # together `name=(other)`
    as_reference: tuple[Text, ...] = Field((), max_length=limits.LEVELS)  # seen, with no indicator

    @model_validator(mode="after")
    def _each_level_once(self) -> Self:
        if len(set(self.known)) < len(self.known):
            raise ValueError("a level is listed twice")
        return self

    @property
    def known(self) -> list[str]:
        return [*self.levels, *self.other, *self.as_reference, self.reference]

    @property
    def names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels + (OTHER,) * bool(self.other)]

    def places(self, cells: pl.Series) -> pl.Series:
        """Each cell's position in `known`, or null.

        A level that is not known as spelled is the one known level of the same number, if there is
        one: a code saved as "01" in one file is 1 in the next.
        """
        if cells.is_empty():  # Polars would leave it as text, whatever type is asked for.
            return pl.Series(cells.name, dtype=pl.Int64)
        known, seen = pl.Series(self.known, dtype=pl.String), cells.unique()
        order = pl.int_range(known.len(), eager=True)
        places = seen.replace_strict(known, order, default=None)
        values = level_values(known)
        if (single := values.is_unique() & values.is_not_null()).any():
            places = places.fill_null(
                level_values(seen).replace_strict(
                    values.filter(single), order.filter(single), default=None
                )
            )
        return cells.replace_strict(seen, places, return_dtype=pl.Int64)

    def encode(self, cells: pl.Series) -> Iterator[NDArray[Any]]:
        return self.indicators(self.places(cells).fill_null(-1).to_numpy())

    def indicators(self, places: NDArray[Any]) -> Iterator[NDArray[Any]]:
        own = len(self.levels)
        for place in range(own):
            yield places == place
        if self.other:
            yield (own <= places) & (places < own + len(self.other))

    def without(self, names: set[str]) -> Self:
        levels = tuple(level for level in self.levels if f"{self.name}={level}" not in names)
        other = () if f"{self.name}={OTHER}" in names else self.other
        rest = tuple(sorted(set(self.known) - {self.reference, *levels, *other}))
        return self.model_copy(update={"levels": levels, "other": other, "as_reference": rest})


class CsvStyle(_Saved):
    """How the training file was written. It settles 1,234 in a file with the same separator."""

    separator: str = Field(min_length=1, max_length=1)
    decimal_mark: Literal[".", ","]


class Encoding(_Saved):
    columns: tuple[Annotated[Number | Category, Field(discriminator="kind")], ...] = Field(
        max_length=limits.COLUMNS
    )
    offset: Text | None = None  # the column that is added to the linear score
    csv: CsvStyle | None = None

    @model_validator(mode="after")
    def _each_name_once(self) -> Self:
        for names in (self.names, [column.name for column in self.columns]):
            if len(set(names)) < len(names):
                raise ValueError(f"two columns are named {Counter(names).most_common(1)[0][0]!r}")
        return self

    @property
    def names(self) -> list[str]:
        """Of the matrix's columns."""
        return [name for column in self.columns for name in column.names]

    def apply(self, table: Encodable, rows: Rows = None) -> NDArray[np.float64]:
        """These rows in original units, a column for each of `names`, stored column by column."""
        height = table.height if rows is None else np.arange(table.height)[rows].size
        limits.check_shape("the table", height, len(self.names), " after encoding")
        matrix = np.empty((height, len(self.names)), order="F")
        encoded = (
            values
            for column in self.columns
            for values in column.encode(take(table.features[column.name], rows))
        )
        for position, values in enumerate(encoded):
            matrix[:, position] = values
        return matrix
