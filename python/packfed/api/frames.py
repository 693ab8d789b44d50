"""Gives scores back in the kind of frame that the table came in."""

import sys
from typing import Any

import polars as pl


def in_kind(scores: pl.DataFrame, source: Any) -> Any:
    """A pandas frame keeps its index and its id columns' types, so that it joins back."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(source, pandas.DataFrame):
        return scores
    ids = scores.columns[:-2]
    columns = {
        name: source[name].array if name in ids and name in source else scores[name].to_numpy()
        for name in scores.columns
    }
    # pandas cannot merge on a name that is both a column's and an index level's.
    names = [None if name in columns else name for name in source.index.names]
    return pandas.DataFrame(columns, index=source.index.set_names(names))
