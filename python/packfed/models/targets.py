"""What a network predicts, and how its outputs become predictions. It needs no PyTorch."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy.special import expit, log_softmax, softmax

from packfed.models import metrics
from packfed.models.arrays import Matrix, Vector


class Target(BaseModel):
    """A network's outputs are one logit, a logit for each class, or the standardised label."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    kind: Literal["binary", "classes", "quantity"]
    classes: tuple[str, ...] = ()  # a label is a position here
    mean: float = 0.0
    deviation: float = Field(default=1.0, gt=0)

    @model_validator(mode="after")
    def _classes_for_their_kind(self) -> Self:
        if (self.kind == "classes") != bool(self.classes):
            raise ValueError('a target lists classes if and only if its kind is "classes"')
        return self

    @property
    def outputs(self) -> int:
        return len(self.classes) or 1

    def predictions(self, outputs: Matrix) -> Vector:
        """The positive class's probability, the likeliest class's, or the mean."""
        if self.kind == "classes":
            return np.asarray(softmax(outputs, axis=1).max(axis=1))
        scores = outputs[:, 0]
        return expit(scores) if self.kind == "binary" else self.mean + self.deviation * scores

    def likeliest(self, outputs: Matrix) -> list[str]:
        return list(np.array(self.classes, object)[outputs.argmax(axis=1)])

    def measure(self, labels: Vector, outputs: Matrix, weights: Vector) -> dict[str, Any]:
        """The metrics of run.json."""
        if self.kind != "classes":
            measure = metrics.of_probabilities if self.kind == "binary" else metrics.of_means
            return measure(labels, self.predictions(outputs), weights)
        own = log_softmax(outputs, axis=1)[np.arange(len(labels)), labels.astype(int)]
        return {
            "accuracy": float(np.average(outputs.argmax(axis=1) == labels, weights=weights)),
            "log_loss": float(np.average(-own, weights=weights)),
        }
