"""model.json of a split network. It opens without PyTorch."""

from typing import Annotated, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from packfed.errors import InputError
from packfed.models.arrays import Matrix
from packfed.models.targets import Target
from packfed.models.tensors import StoredArray, StoredArrays
from packfed.protocols.split.layer import Weights, modulus
from packfed.runs.saved import ModelPart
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


class Layer(Stored):
    """A party's share of the interactive layer, which alone is uniformly random."""

    width: int = Field(ge=1, le=128)
    reach: float = Field(gt=0)
    share: StoredArray

    @classmethod
    def of(cls, weights: Weights) -> Self:
        return cls(width=weights.width, reach=weights.reach, share=StoredArray.of(weights.words()))

    def weights(self) -> Weights:
        return Weights(self.width, modulus().encode_wide(self.share.array()), self.reach)

    @model_validator(mode="after")
    def _readable(self) -> Self:
        if (self.share.dtype, self.share.shape) != ("uint64", [self.width**2, 2]):
            raise ValueError("the share does not fit the layer's width")
        try:
            self.weights()
        except InputError:
            raise ValueError("the share is past its modulus") from None
        return self


class SplitModel(ModelPart):
    module: Literal["perceptron", "own"]
    hidden: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field(max_length=8)  # a perceptron's
    layer: Layer
    network: Network

    # The label holder's only.
    target: Target | None = None
    positive: str | None = None
    joint_share: Annotated[float, Field(ge=0, le=1)] | None = None  # of its rows, in training
    alone: Network | None = None

    @model_validator(mode="after")
    def _whole_for_its_role(self) -> Self:
        given = {part is not None for part in (self.target, self.joint_share, self.alone)}
        if given != {self.party == self.label_holder}:
            raise ValueError("`target`, `joint_share` and `alone` belong to the label holder")
        return self

    @property
    def encodings(self) -> list[Encoding]:
        return [part.inputs.encoding for part in (self.network, self.alone) if part]
