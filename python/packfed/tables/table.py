"""A party's table with each column in its role: ids, label, weight, offset and features."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from packfed.errors import InputError
from packfed.job import Job, Party
from packfed.tables.decimals import as_written
from packfed.tables.encoding import Category, CsvStyle, Encoding, Rows, take
from packfed.tables.ids import Ids, read_ids
from packfed.tables.labels import NO_LABEL, read_classes, settles_itself
from packfed.tables.numbers import candidate, settle
from packfed.tables.sheet import Sheet, Wanted, counted, quote, quote_some, unreadable
from packfed.tables.sources import Source, read_sheet
from packfed.tables.suspects import column_warnings
from packfed.tables.text import MISSING, as_levels, level_values, trimmed

T = TypeVar("T")
Vector = NDArray[np.float64]

_BLOCK_CELLS = 1 << 23
_WIDEST_OFFSETS = 20  # exposures that differ 500 million times
_TOTAL = re.compile(r"(grand |sub)?total[es]?|sum(me|a)?|gesamt(summe)?|totaal|合计|合計|итого")


@dataclass
class Table:
    in_memory: ClassVar[bool] = True  # or its features are read when they are wanted

    source: str  # the file, as messages name it
    ids: Ids
    features: Mapping[str, pl.Series]  # Float64 with nulls for numbers, String for categories
    labels: Vector | None = None  # 0 and 1 for a logistic model
    positive: str | None = None  # the label's value that is 1
    classes: tuple[str, ...] | None = None  # of a network's label with more than two, by number
    weights: Vector | None = None
    offsets: Vector | None = None
    roles: dict[str, str] = field(default_factory=dict)  # in training, of every named column
    csv: CsvStyle | None = None
    written: dict[str, pl.Series] = field(default_factory=dict)  # numbers as text, if exact
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def height(self) -> int:
        return self.ids.keys.len()

    def digest(self) -> str:
        """SHA-256, in hex, of the values that were read; saving them another way keeps it."""
        vectors = {"labels": self.labels, "weights": self.weights, "offsets": self.offsets}
        roles = {role: pl.Series(v) for role, v in vectors.items() if v is not None}
        named = [({"ids": self.ids.keys}, ["ids"]), (self.features, sorted(self.features))]
        named += [(roles, list(roles)), (self.written, sorted(self.written))]
        header = [self.height, *(name for _, names in named for name in names)]
        digest = hashlib.sha256(json.dumps(header).encode())
        for cells in (columns[name] for columns, names in named for name in names):
            if cells.dtype == pl.String:
                digest.update(cells.str.len_bytes().fill_null(0).to_numpy().astype("<u4").data)
                digest.update(cells.str.join("").item().encode())
            else:  # no cell is infinite, so that marks the missing; adding zero turns -0.0 into 0.0
                digest.update((cells.fill_null(np.inf).to_numpy() + 0.0).astype("<f8").data)
        return digest.hexdigest()

    def of_features(self, function: Callable[[pl.Series], T], rows: Rows = None) -> dict[str, T]:
        """`function` of each feature's cells in these rows."""
        return {name: function(take(x, rows).alias(name)) for name, x in self.features.items()}

    def moments(
        self, encoding: Encoding, rows: NDArray[np.intp], shift: Vector
    ) -> tuple[NDArray[np.float64], Vector]:
        """The sums of the products of the encoded columns less `shift`, and their own sums."""
        gram, sums = np.zeros((len(shift), len(shift))), np.zeros(len(shift))
        height = max(_BLOCK_CELLS // len(shift), 4096)
        for start in range(0, rows.size, height):
            block = encoding.apply(self, rows[start : start + height])
            block -= shift
            gram += block.T @ block
            sums += block.sum(axis=0)
        return gram, sums


def read_training(source: Source, job: Job, party_name: str) -> Table:
    """Read the columns that the job gives this party, and refuse what cannot be trained on."""
    party = job.party(party_name)
    model, horizontal = job.settings.model, job.settings.horizontal
    classes = [party.label] if party.label and model not in ("linear", "poisson") else []
    named = [*(column for column, _ in party.roles()), *party.categorical, *party.exclude]
    exact = job.settings.support.exact
    wanted = Wanted(named, as_text=[*party.id, *party.categorical, *classes], exact=exact)
    sheet = read_sheet(source, wanted)
    found = sheet.find(named, "the job names", public=True)
    if sheet.cells.is_empty():
        raise unreadable(f"{sheet.source} has a header but no rows", "export it again")

    roles = dict.fromkeys(sheet.header, "feature" if party.features is None else "unused")
    roles.pop("", None)
    roles |= {found[column]: "excluded" for column in party.exclude}
    roles |= {found[column]: key.removesuffix("s") for column, key in party.roles()}
    if len(set(found.values())) < len(found):
        raise InputError(
            f"{sheet.source}: the job spells one column in two ways, which gives it two roles",
            "spell each column as the header does",
            public_cause="its job gives one column two roles",
        )
    role_of = {role: name for name, role in roles.items()}
    categorical = {found[column] for column in party.categorical}
    label = role_of.get("label")
    kind = _label_kind(sheet.column(label), job, party, label in categorical) if label else None
    quantities = {"weight", "offset", "label"} if kind == "number" else {"weight", "offset"}

    candidates, columns = [], {}
    for name, role in roles.items():
        if role in quantities:
            candidates.append(candidate(sheet.column(name)))
        elif role == "feature":
            cells = sheet.column(name)
            if name in categorical or (numbers := candidate(cells)).mostly_words():
                columns[name] = as_levels(cells)
            else:
                candidates.append(numbers)
    values, mark = settle(sheet, candidates)
    columns |= {column.name: column for column in values}
    _refuse_totals(sheet, values)

    ids = read_ids(sheet, [found[column] for column in party.id], unique=not horizontal)
    features = {name: columns[name] for name, role in roles.items() if role == "feature"}
    table = Table(sheet.source, ids, features, roles=roles, notes=sheet.notes)
    if sheet.separator and mark:
        table.csv = CsvStyle.model_validate({"separator": sheet.separator, "decimal_mark": mark})
    if label:
        if kind == "two":
            columns[label], table.positive = read_classes(
                sheet, label, party.positive, both=not horizontal
            )
        elif kind == "many":
            columns[label], table.classes = _number_classes(sheet, label)
        table.labels = _labels(sheet, label, columns[label], varying=not horizontal)
    if weight := role_of.get("weight"):
        table.weights = _weights(sheet, columns[weight])
    if offset := role_of.get("offset"):
        table.offsets = _offsets(sheet, columns[offset])
    if exact:
        table.written = {column.name: as_written(sheet, column) for column in values}
    if label and model == "poisson":
        hint = 'a Poisson label is a count; for any other number set model = "linear"'
        sheet.refuse(sheet.column(label), columns[label] < 0, "is a negative count", hint)
        if offset and table.offsets is not None and np.ptp(table.offsets) > _WIDEST_OFFSETS:
            table.warnings.append(
                f"the offset {quote(offset)} spans {np.ptp(table.offsets):.3g}: it should be "
                "log(exposure), not the exposure"
            )

    if party.features is None:
        table.notes += [
            f"column {position + 1} has no name, and was left out"
            for position, name in enumerate(sheet.header)
            if not name and not sheet.cells.to_series(position).is_null().all()
        ]
    if table.weights is not None and (idle := int(np.count_nonzero(table.weights == 0))):
        table.warnings.append(
            f"weight 0 ({counted(idle, 'row')}) hides no other row in a sum, and the partner's "
            "min_cell cannot allow for it; remove such rows"
        )
    if ids.blank and not horizontal:
        table.warnings.append(f"a blank id never matches ({counted(ids.blank, 'row')})")
    table.warnings += column_warnings(features, table.labels)
    return table


def read_scoring(source: Source, job: Job, party_name: str, encodings: Sequence[Encoding]) -> Table:
    """Read the columns that one party's encodings need, each as its kind in training."""
    party = job.party(party_name)
    model = [column for encoding in encodings for column in encoding.columns]
    categories = list(dict.fromkeys(c.name for c in model if isinstance(c, Category)))
    offsets = [encoding.offset for encoding in encodings if encoding.offset][:1]
    numbers = list(dict.fromkeys([c.name for c in model if not isinstance(c, Category)] + offsets))
    if both := set(numbers).intersection(categories):
        raise InputError(
            f"the model has {quote_some(sorted(both))} both as a number and as a category",
            "use model.json as training wrote it",
            public_cause="its model file is damaged",
        )
    sheet = read_sheet(source, Wanted(numbers, as_text=[*party.id, *categories]))
    id_names = sheet.find(party.id, "the job names", public=True)
    found = sheet.find(numbers + categories, "the model needs", public=False)

    styles = [e.csv for e in encodings if e.csv and e.csv.separator == sheet.separator]
    expected = styles[0].decimal_mark if styles else None
    candidates = [candidate(sheet.column(found[name])) for name in numbers]
    values, _ = settle(sheet, candidates, expected, scoring=True)
    features = dict(zip(numbers, values, strict=True))
    features |= {name: as_levels(sheet.column(found[name])) for name in categories}

    ids = read_ids(sheet, list(id_names.values()), unique=False)
    table = Table(sheet.source, ids, features, notes=sheet.notes)
    for offset in offsets:
        table.offsets = _offsets(sheet, features[offset])
    for name in categories:
        unseen = features[name]
        for column in model:
            if isinstance(column, Category) and column.name == name:
                unseen = unseen.filter(column.places(unseen).is_null())
        if not unseen.is_empty():
            table.warnings.append(
                f"column {quote(name)} has levels that training did not see, which score as the "
                f"reference: {quote_some(unseen.unique().sort())} ({counted(unseen.len(), 'row')})"
            )
    instead = "counts as missing" if job.settings.model == "boost" else "takes the training mean"
    table.warnings += [
        f"column {quote(name)} is empty, so every row {instead}"
        for name in numbers
        if features[name].count() == 0 and table.height > 1
    ]
    return table


def _label_kind(cells: pl.Series, job: Job, party: Party, categorical: bool) -> str:
    """ "number", or "two" or "many" for classes. Trees and networks go by the label's values."""
    if (model := job.settings.model) in ("linear", "poisson"):
        return "number"
    if model == "logistic" or party.positive is not None:
        return "two"
    levels = as_levels(cells).unique()
    levels = levels.filter(levels != MISSING)
    if job.settings.horizontal:  # One site may have only two of many values.
        if settles_itself(levels) and not categorical:
            return "two"
    elif level_values(levels).cast(pl.String).fill_null(levels.str.to_lowercase()).n_unique() <= 2:
        return "two"
    return (
        "many"
        if model == "network" and (categorical or candidate(cells).mostly_words())
        else "number"
    )


def _number_classes(sheet: Sheet, name: str) -> tuple[pl.Series, tuple[str, ...]]:
    levels = as_levels(sheet.column(name))
    sheet.refuse(sheet.column(name), levels == MISSING, *NO_LABEL)
    return (levels.rank("dense") - 1).cast(pl.Float64), tuple(levels.unique().sort())


def _labels(sheet: Sheet, name: str, values: pl.Series, *, varying: bool) -> Vector:
    sheet.refuse(sheet.column(name), values.is_null(), *NO_LABEL)
    if varying and values.min() == values.max():
        raise InputError(
            f"{sheet.source}: the label {quote(name)} is {values[0]:g} in every row",
            "check that the job names the right column",
            public_cause="its label has one value only",
        )
    return values.to_numpy()


def _weights(sheet: Sheet, values: pl.Series) -> Vector:
    cells, hint = sheet.column(values.name), "give every row a weight of 0 or more"
    sheet.refuse(cells, values.is_null(), "is a missing weight", hint)
    sheet.refuse(cells, values < 0, "is a negative weight", hint)
    if values.max() == 0:
        raise InputError(
            f"{sheet.source}: the weight {quote(values.name)} is 0 in every row",
            "check that the job names the right column",
            public_cause="its weights are all zero",
        )
    return values.to_numpy()


def _offsets(sheet: Sheet, values: pl.Series) -> Vector:
    hint = "give every row an offset; 0 adds nothing"
    sheet.refuse(sheet.column(values.name), values.is_null(), "is a missing offset", hint)
    return values.to_numpy()


def _refuse_totals(sheet: Sheet, numbers: Iterable[pl.Series]) -> None:
    """A last row that says "Total" and sums a column would train as one huge outlier."""
    last = pl.Series(
        [cell for cell in sheet.cells.row(-1) if isinstance(cell, str)], dtype=pl.String
    )
    if any(_TOTAL.fullmatch(cell.casefold().rstrip(":")) for cell in trimmed(last)) and any(
        column[-1] and np.isclose(column[-1], float(column[:-1].sum()), rtol=1e-3)
        for column in numbers
    ):
        raise unreadable(
            f"{sheet.source}, row {sheet.row_number(sheet.cells.height - 1)}: a row of totals",
            "remove it",
        )
