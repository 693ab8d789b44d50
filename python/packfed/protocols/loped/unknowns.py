"""The system's unknowns: two totals, the intercept if there is one, and the encoded columns.

All here is cleartext, and the aggregator's: which columns stay, how many digits the answer can
have, and the model that it gives.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from packfed._core import ridge
from packfed.errors import JointError
from packfed.job import Job, Settings
from packfed.protocols.loped.messages import Encoded, Model
from packfed.tables.sheet import counted, quote, quote_some

_PRIME_BITS = 49.99  # each prime has at least these


def first_column(settings: Settings) -> int:
    return ridge.TOTALS + settings.intercept


def most_columns(settings: Settings) -> int:
    return ridge.MOST_COLUMNS - first_column(settings)


def name_of(column: Encoded) -> str:
    return column[0] if column[1] is None else "=".join(map(str, column))


def solution_bits(size: int, extents: Collection[tuple[int, int]]) -> int:
    """Bits that hold the solution's denominator and each numerator, from each part's extent.

    Scaled to integers, every entry of the system is below some B. By Cramer's rule the numbers are
    minors of a Gram matrix, times some of those entries. By Cauchy and Schwarz such a minor is at
    most a principal one, and by Hadamard that is at most its diagonal's product: B^size in all.
    """
    entry = sum(1 << bits for _, bits in extents) * 10 ** max(decimals for decimals, _ in extents)
    return int(entry**size).bit_length()


def primes_for(bits: int) -> int:
    """So many primes have a product above 2^bits."""
    return math.ceil(bits / _PRIME_BITS)


@dataclass(frozen=True)
class Unknowns:
    """The columns that the model has, by their places in the uploads."""

    settings: Settings
    columns: dict[int, Encoded]
    references: dict[str, str]

    @classmethod
    def chosen(
        cls, job: Job, places: Mapping[Encoded, int], rows: int, tallies: Sequence[Sequence[int]]
    ) -> "Unknowns":
        """Without each category's commonest level, and whatever sets under `min_cell` rows apart.

        `tallies` has, by place, the rows in which a column is not 0, and those in which it is 1.
        """
        (filled, ones), min_cell = tallies, max(job.privacy.min_cell, 1)
        references: dict[str, str] = {}
        for name, level in sorted(places, key=lambda c: (-filled[places[c]], c[1] or "")):
            if level is not None:
                references.setdefault(name, level)

        def stays(column: Encoded, place: int) -> bool:
            own_intercept = ones[place] == rows and not job.settings.intercept
            return (
                (column[1] is None or column[1] != references[column[0]])
                and filled[place] >= min_cell
                and (rows - ones[place] >= min_cell or own_intercept)
            )

        columns = {place: column for column, place in places.items() if stays(column, place)}
        for name, count in Counter(map(name_of, columns.values())).most_common(1):
            if count > 1:
                raise JointError(
                    f"two columns would be named {quote(name)} after encoding",
                    'rename the column that has "=" in its name',
                )
        refuse_few_rows(job, rows, len(columns))
        return cls(job.settings, dict(sorted(columns.items())), references)

    @property
    def kept(self) -> list[int]:
        return [*range(first_column(self.settings)), *self.columns]

    def without_constants(self, dependent: Sequence[Sequence[int]]) -> "Unknowns":
        """Raises unless the intercept alone determines each dependent column."""
        kept, ties = self.kept, []
        for *others, column in ([kept[at] for at in tie] for tie in dependent):
            names = [name_of(self.columns[place]) for place in others if place in self.columns]
            if names and column in self.columns:
                ties.append(
                    f"{quote(name_of(self.columns[column]))} is determined by {quote_some(names)}"
                    + " and the intercept" * (len(names) < len(others))
                )
        constant = {kept[tie[-1]] for tie in dependent}
        if ties or not constant or not constant <= self.columns.keys():
            shown = "; ".join(ties[:3]) + f"; and {len(ties) - 3:,} more" * (len(ties) > 3)
            raise JointError(
                f"the columns are collinear, so l2 = 0 has no single solution: {shown}",
                "every owner lists one column of each such set under exclude; or set l2 above 0",
            )
        columns = {place: c for place, c in self.columns.items() if place not in constant}
        return Unknowns(self.settings, columns, self.references)

    def model(self, solution: Sequence[Fraction], rows: int) -> Model:
        """The first unknown, `y^T y - b^T w`, is the sum of squared residuals plus the penalty."""
        objective, weight, *_ = solution
        exact = solution[first_column(self.settings) :]
        penalty = Fraction(repr(self.settings.l2)) * sum(w * w for w in exact)
        numbers, levels = {}, dict[str, dict[str, float]]()
        try:
            for (name, level), value in zip(self.columns.values(), exact, strict=True):
                if level is None:
                    numbers[name] = float(value)
                else:
                    levels.setdefault(name, {})[level] = float(value)
            return Model(
                intercept=float(solution[ridge.TOTALS]) if self.settings.intercept else 0.0,
                numbers=numbers,
                levels={name: dict(sorted(own.items())) for name, own in levels.items()},
                references={name: self.references[name] for name in levels},
                loss=float((objective - penalty) / weight / 2),
                rows=rows,
            )
        except OverflowError:
            raise JointError(
                "a coefficient is too large for a double", "rescale the columns, or set l2 above 0"
            ) from None


def refuse_few_rows(job: Job, rows: int, columns: int) -> None:
    limits = {"min_rows_per_column": job.privacy.min_rows_per_column * columns}
    for limit, needed in (limits | {"min_cell": job.privacy.min_cell}).items():
        if rows < needed:
            raise JointError(
                f"the owners' {counted(rows, 'training row')} are too few for "
                f"{counted(columns, 'column')}: privacy.{limit} needs {needed:,}",
                "bring more rows, use fewer columns, or agree on a lower limit",
            )
