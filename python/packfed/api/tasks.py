"""What one party does, in the caller's process or in a rehearsal's child.

The numerical libraries load on the first call, so a rehearsal's parent never waits for them.
"""

from typing import TYPE_CHECKING

from packfed.runs.events import Watcher
from packfed.runs.requests import PartyResult, Scoring, Training

if TYPE_CHECKING:
    import polars as pl


def train_party(request: Training, watch: Watcher) -> PartyResult:
    from packfed.report.page import render
    from packfed.runs.train import train

    return train(request, watch, render)


def predict_party(request: Scoring, wanted: bool, watch: Watcher) -> "pl.DataFrame | None":
    from packfed.runs.predict import predict

    scores = predict(request, watch)
    return scores if wanted else None
