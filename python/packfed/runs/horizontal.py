"""What the horizontal regressions share: each owner has the whole model, and scores alone."""

from pathlib import Path

import numpy as np
import polars as pl

from packfed.job import Job
from packfed.runs.method import Method
from packfed.runs.regression import finite_scores
from packfed.runs.requests import Resources
from packfed.runs.saved import WholeRegression
from packfed.runs.stored import decode
from packfed.tables import Source, Table, read_scoring, scores_frame


class HorizontalRegression(Method):
    def decode_model(self, data: bytes, path: Path) -> WholeRegression:
        return decode(WholeRegression, data, path)

    def read_for_scoring(self, data: Source, job: Job, party: str, model: WholeRegression) -> Table:
        return read_scoring(data, job, party, [model.encoding])

    def predict_locally(
        self, table: Table, model: WholeRegression, resources: Resources
    ) -> pl.DataFrame:
        means = model.mean(finite_scores(table, model, None))
        return scores_frame(table.ids, means, np.ones(table.height, np.bool_))
