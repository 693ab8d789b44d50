"""A `Table` whose features stay at their source."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from packfed.models.arrays import Matrix, Vector
from packfed.models.spans import Span, Spans
from packfed.runs.outsize import features
from packfed.runs.outsize.features import Feature
from packfed.runs.outsize.places import Place
from packfed.tables import Encoding, Rows, Table

T = TypeVar("T")


class Features(Mapping[str, pl.Series]):
    """Each is read again whenever it is wanted."""

    def __init__(self, place: Place, sources: dict[str, tuple[Feature, Any]]) -> None:
        self.place, self.sources = place, sources

    @property
    def read_whole(self) -> bool:
        """Whether the source could not give a column alone, so that they are all in memory."""
        return any(isinstance(cells, pl.Series) for _, cells in self.sources.values())

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[str]:
        return iter(self.sources)

    def __getitem__(self, name: str) -> pl.Series:
        [values] = self.run(Feature.values, [name])
        return values

    def job(self, name: str, *arguments: Any) -> tuple[Any, ...]:
        feature, cells = self.sources[name]
        return feature, self.place.argument(cells), *arguments

    def run(self, task: Callable[..., T], names: Iterable[str], *arguments: Any) -> list[T]:
        return list(self.place.workers.run(task, (self.job(name, *arguments) for name in names)))

    def shared(self, value: Any) -> Any:
        """For many tasks, to which it is sent once."""
        return self.place.workers.resident(_same, value)


@dataclass
class Outsize(Table):
    features: Features
    in_memory = False

    def digest(self) -> str:
        """On a cluster no one process sees every column, so it is a digest of their digests."""
        if not self.features.place.workers.remote:
            return super().digest()
        parts = {name: feature.digest for name, (feature, _) in self.features.sources.items()}
        rest = Table.digest(replace(self, features=Features(self.features.place, {})))
        return hashlib.sha256(json.dumps([rest, parts], sort_keys=True).encode()).hexdigest()

    def of_features(self, function: Callable[[pl.Series], T], rows: Rows = None) -> dict[str, T]:
        own = self.features
        return dict(
            zip(own, own.run(features.of_rows, own, function, own.shared(rows)), strict=True)
        )

    def moments(self, encoding: Encoding, rows: Any, shift: Vector) -> tuple[Matrix, Vector]:
        total = np.asarray(sum(self.encoded(encoding, rows).map(partial(_moments, shift))))
        return total[:-1], total[-1]

    def encoded(self, encoding: Encoding, rows: Any) -> Spans:
        """As `encoding.apply`, for these positions."""
        own, columns = self.features, encoding.columns
        positions = own.shared(rows)
        jobs = (own.job(column.name, column, positions) for column in columns)
        shape = len(rows), len(encoding.names)
        return own.place.transpose(features.pieces, jobs, partial(features.encoded, columns), shape)


def _same(value: T) -> T:
    return value


def _moments(shift: Vector, span: Span) -> Matrix:
    centred = span - shift[:, None]
    return np.vstack([centred @ centred.T, centred.sum(axis=1)])
