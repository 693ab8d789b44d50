"""Reads the ids, label, weight and offset, and finds the features without keeping them."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import polars as pl

from packfed.job import Job
from packfed.runs.outsize import features
from packfed.runs.outsize.features import Feature
from packfed.runs.outsize.places import Disk, Place
from packfed.runs.outsize.table import Features, Outsize
from packfed.tables import Source, Table, read_training
from packfed.tables.sheet import Sheet, unreadable


@dataclass(frozen=True)
class _Columnar:
    """A source that can give one column without reading the others."""

    name: str
    header: list[str]
    texts: set[int]  # the columns that may hold numbers as text
    cells: Callable[[int], Any]
    on_workers: bool = False


def is_dask_frame(source: object) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(source, module.DataFrame)


def read_outsize(source: Source, job: Job, party: str, scheduler: str | None) -> Outsize:
    """As `read_training`, with the same refusals and warnings."""
    place: Place = Disk()
    if scheduler is not None or is_dask_frame(source):
        from packfed.runs.outsize.cluster import Cluster

        place = Cluster(scheduler)
    try:
        return _read(source, job, party, place)
    except BaseException:
        place.close()
        raise


def _read(source: Source, job: Job, party: str, place: Place) -> Outsize:
    if columnar := _columnar(source):
        table, found = _read_roles(columnar, job, party, place)
    else:  # text and workbooks can only be read whole
        table = read_training(source, job, party)
        whole = {name: (Feature(table.source, name), x) for name, x in table.features.items()}
        found = Features(place, whole)
    surveys = found.run(features.survey, found, found.shared(table.labels))
    for name, (digest, warnings) in zip(list(found), surveys, strict=True):
        feature, cells = found.sources[name]
        found.sources[name] = replace(feature, digest=digest), cells
        table.warnings += warnings if columnar else []
    parts: dict[str, Any] = {field.name: getattr(table, field.name) for field in fields(table)}
    parts["features"] = found
    return Outsize(**parts)


def _read_roles(source: _Columnar, job: Job, name: str, place: Place) -> tuple[Table, Features]:
    party, header = job.party(name), Sheet(source.name, source.header, pl.DataFrame())
    named = [*(column for column, _ in party.roles()), *party.categorical, *party.exclude]
    spelt = header.find(named, "the job names", public=True)
    special = {spelt[column] for column, role in party.roles() if role != "features"}
    wanted = set(header.header) if party.features is None else {spelt[x] for x in party.features}
    wanted -= {"", *special, *(spelt[column] for column in party.exclude)}
    categorical = {spelt[column] for column in party.categorical}

    def columns(names: set[str], marks: str = "") -> Features:
        sources = {
            column: (Feature(source.name, column, column in categorical, marks), source.cells(at))
            for at, column in enumerate(header.header)
            if column in names
        }
        return Features(place, sources)

    texts = columns({header.header[at] for at in source.texts} & wanted - categorical)
    marks = "".join(set[str]().union(*texts.run(features.marks_shown, texts)))
    roles = columns(special)
    if not source.on_workers:  # They are wanted here, and a long column of ids is costly to send.
        roles = Features(Disk(), roles.sources)
    read = dict(zip(roles, roles.run(Feature.sheet, roles), strict=True))
    # The features are there by name alone: a column of the null type takes no memory.
    blank = pl.repeat(None, read[min(special)].cells.height, eager=True)
    frame = pl.DataFrame(
        (read[column].cells.to_series() if column in read else blank).alias(str(at))
        for at, column in enumerate(header.header)
    )
    sheet = Sheet(source.name, source.header, frame, decimal_mark=marks)
    for column in sorted(name for name in wanted if header.header.count(name) > 1):
        sheet.column(column)  # which refuses it
    without = job.parties | {name: party.model_copy(update={"features": (), "categorical": ()})}
    table = read_training(sheet, job.model_copy(update={"parties": without}), name)
    table.roles |= dict.fromkeys(wanted, "feature")
    return table, columns(wanted, marks)


def _columnar(source: Any) -> _Columnar | None:
    if is_dask_frame(source):
        # A named index is a column, as pandas' is if the job names it.
        frame = source if source.index.name in (None, *source.columns) else source.reset_index()
        texts = {at for at, kind in enumerate(frame.dtypes) if kind.kind not in "biuf"}
        names = list(frame.columns)
        header = list(map(str, names))
        return _Columnar("the frame", header, texts, lambda at: frame[[names[at]]], on_workers=True)
    name = "the frame"
    if isinstance(source, str | os.PathLike) and _is_parquet(path := Path(source)):
        name, source = str(path), pl.scan_parquet(path.resolve(), glob=False)
    if not isinstance(source, pl.LazyFrame):
        return None
    try:
        schema = source.collect_schema()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise unreadable(f"{name} is a damaged Parquet file: {cause}", "copy it again") from None
    header = ["" if column.startswith("__index_level_") else column for column in schema]
    texts = {at for at, kind in enumerate(schema.values()) if not kind.is_numeric()}
    return _Columnar(name, header, texts, lambda at: source.select(pl.nth(at)))


def _is_parquet(path: Path) -> bool:
    try:
        if not path.is_file():  # a pipe can be read only once
            return False
        with path.open("rb") as file:
            return file.read(5) == b"PAR1\x15"
    except OSError:
        return False
