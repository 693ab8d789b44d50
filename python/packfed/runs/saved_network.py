"""A network in model.json, with the making of its inputs. It opens without PyTorch."""

from typing import Annotated, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from packfed.models.arrays import Matrix
from packfed.models.tensors import StoredArrays
from packfed.runs.stored import Stored
from packfed.tables import Encoding, Table
from packfed.tables.encoding import Rows


class Inputs(Stored):
    """A network's inputs: the encoded columns, standardised, in the table's order.

    A number that the encoding left out stays, as a zero, so that an image keeps its shape.
    """

    names: tuple[str, ...]
    means: tuple[float, ...]  # of the encoding's columns
    deviations: tuple[Annotated[float, Field(gt=0)], ...]
    encoding: Encoding

    @classmethod
    def fit(cls, encoding: Encoding, table: Table, rows: Rows) -> Self:
        encoded = {column.name: column.names for column in encoding.columns}
        names: list[str] = []
        for name, cells in table.features.items():
            own = encoded.get(name, [])
            names += [name] * (cells.dtype != pl.String and name not in own) + own
        matrix = encoding.apply(table, rows)
        return cls(
            names=tuple(dict.fromkeys(names)),
            means=tuple(matrix.mean(axis=0).tolist()),
            deviations=tuple(float(column.std()) or 1.0 for column in matrix.T),
            encoding=encoding,
        )

    @model_validator(mode="after")
    def _fit_the_encoding(self) -> Self:
        encoded = self.encoding.names
        counts = {len(encoded), len(self.means), len(self.deviations)}
        if len(counts) > 1 or not set(encoded) <= set(self.names):
            raise ValueError("the inputs differ from the encoding's columns")
        return self

    def apply(self, table: Table, rows: Rows = None) -> Matrix:
        matrix = self.encoding.apply(table, rows)
        with np.errstate(over="ignore"):
            matrix -= self.means
            matrix /= self.deviations
        places = {name: place for place, name in enumerate(self.names)}
        inputs = np.zeros((len(matrix), len(self.names)))
        inputs[:, [places[name] for name in self.encoding.names]] = matrix
        return inputs


class Network(Stored):
    inputs: Inputs
    parameters: StoredArrays  # the module's `state_dict`
