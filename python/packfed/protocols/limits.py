"""The `[privacy]` limits and the run's budget, from public counts. No peer is needed.

An opened sum is one linear equation on the rows, and enough of them give the rows away. So each
sum must run over many rows, and the sums that a party learns in a run must stay below a quarter of
the other party's cells. Columns are counted after encoding; the label is one of its holder's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from packfed.errors import JointError
from packfed.job import Privacy, Settings
from packfed.models.lbfgs import MAX_PASSES
from packfed.models.links import LINKS

CELLS_PER_SUM = 4
FEWEST_PASSES = 20  # a budget for fewer would seldom reach a model, and is refused


@dataclass(frozen=True)
class Limits:
    settings: Settings
    privacy: Privacy
    holder_columns: int
    partner_columns: int  # of the widest partner
    narrower: tuple[int, ...] = ()  # the other partners' columns

    @classmethod
    def among(
        cls, settings: Settings, privacy: Privacy, holder: int, partners: Sequence[int]
    ) -> "Limits":
        widest, *narrower = sorted(partners, reverse=True)
        return cls(settings, privacy, holder, widest, tuple(narrower))

    @property
    def rows_for_sums(self) -> int:
        """The rows that `min_rows_per_column` needs."""
        return self.privacy.min_rows_per_column * max(self.holder_columns, self.partner_columns)

    @property
    def rows_for_budget(self) -> int:
        """The rows whose budget covers `FEWEST_PASSES`, and the standard errors if asked for."""
        return max(
            CELLS_PER_SUM * (FEWEST_PASSES * each_pass + once) // others + 1
            for each_pass, once, others in self._ledgers()
        )

    @property
    def rows(self) -> int:
        """The training rows needed."""
        return max(self.rows_for_sums, self.rows_for_budget) if self.partner_columns else 1

    @property
    def events(self) -> int:
        """The training rows needed whose label is not the commonest."""
        return self.privacy.min_events_per_column * self.partner_columns

    def passes(self, rows: int) -> int:
        """The most passes that a run on this many rows may take."""
        return min(MAX_PASSES, self.budget(rows))

    def budget(self, rows: int) -> int:
        """The passes that the budget alone allows."""
        return min(
            ((rows * others - 1) // CELLS_PER_SUM - once) // each_pass
            for each_pass, once, others in self._ledgers()
        )

    def check_rows(self, rows: int) -> None:
        columns = f"{self.holder_columns} columns beside the partner's {self.partner_columns}"
        if self.narrower:
            widths = ", ".join(map(str, (self.partner_columns, *self.narrower)))
            columns = f"{self.holder_columns} columns beside the partners' {widths}"
        if rows >= self.rows:
            return
        if rows < self.rows_for_sums:
            raise JointError(
                f"{rows:,} training rows are too few for the label holder's {columns}: "
                f"privacy.min_rows_per_column = {self.privacy.min_rows_per_column} needs "
                f"{self.rows_for_sums:,}",
                "match more rows, hold fewer out, use fewer columns, or agree on a lower limit",
            )
        errors = " and standard errors" if self.settings.standard_errors else ""
        raise JointError(
            f"{rows:,} training rows are too few for the label holder's {columns}: the run's "
            f"privacy budget needs {self.rows:,} for {FEWEST_PASSES} passes{errors}",
            "the sums that a party learns must stay below a quarter of the other's cells: match "
            "more rows, or use fewer columns on the wider side",
        )

    def check_events(self, events: int) -> None:
        """`events` counts the labels that differ from the commonest, whatever the model.

        The partner reads this refusal, so it does not give the count.
        """
        if events < self.events:
            few = "the label differs from its commonest value in"
            few = "the rarer class has" if LINKS[self.settings.model].binary else few
            raise JointError(
                f"{few} too few training rows for the partner's "
                f"{self.partner_columns} columns: privacy.min_events_per_column = "
                f"{self.privacy.min_events_per_column} needs {self.events:,}",
                "match more rows, or use fewer partner columns; or all agree on a lower limit",
            )

    def _ledgers(self) -> list[tuple[int, int, int]]:
        """For each party: the sums it learns in a pass and once, and the other's columns."""
        holder, partner = self.holder_columns + 1, max(self.partner_columns, 1)
        if self.narrower:  # each party against each other; there are no standard errors
            sides = [(holder, 1), (partner, 0), *((max(width, 1), 0) for width in self.narrower)]
            return [(*learner, other) for learner, (other, _) in permutations(sides, 2)]
        matrices = {False: 0, True: 1, "robust": 2}[self.settings.standard_errors]
        size = holder + partner
        partners_triangle = partner * (partner + 1) // 2
        partners_rows = holder * partner + partners_triangle
        # The covariance is three matrices and a count. Beyond three scalars, they follow from the
        # partner's rows of the Hessian and the label holder's own block.
        holders_triangle = holder * (holder + 1) // 2
        covariance = min(3 * partners_triangle + 1, matrices * holders_triangle + 3)
        return [
            (holder, 1 + matrices * size * (size + 1) // 2, partner),
            (partner, matrices * partners_rows + bool(matrices) * covariance, holder),
        ]
