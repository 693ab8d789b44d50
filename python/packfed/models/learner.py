"""One site's training of a whole network on its own rows."""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from packfed.job.protocols.fedavg import Averaging
from packfed.models import networks
from packfed.models.arrays import Matrix, Vector
from packfed.models.targets import Target
from packfed.models.tensors import Arrays

# isort: split
import torch

_MOMENTUM = 0.9
_LARGEST_GRADIENT = 10.0  # its norm; an outlier would otherwise throw the network far
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Learner:
    module: torch.nn.Module
    target: Target
    inputs: Matrix
    labels: Vector
    weights: Vector  # each row's share of all sites' weight
    penalty: float  # of the mean loss, on the weight matrices
    options: Averaging
    site: str

    @property
    def share(self) -> float:
        return min(float(self.weights.sum()), 1.0)

    def arrays(self) -> Arrays:
        with networks.users_code("giving its state"):
            return networks.arrays(self.module)

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        networks.load(self.module, arrays)

    def train(self, number: int, check: Callable[[], None] = lambda: None) -> float:
        """Round `number`, and the last epoch's mean loss. `check` may raise between batches.

        The order of the rows and any dropout follow from the site and the round, and the momentum
        starts at zero, so a resumed run needs the network alone.
        """
        if not self.share:
            return 0.0
        seed = int.from_bytes(hashlib.sha256(f"{self.site}/{number}".encode()).digest()[:7])
        shuffler, weights = np.random.default_rng(seed), self.weights / self.weights.mean()
        parameters = [each for each in self.module.parameters() if each.requires_grad]
        velocities = [torch.zeros_like(each) for each in parameters]
        # Batches of nearly one size: a last one of a single row would break a batch norm.
        batches, total = math.ceil(len(weights) / self.options.batch), 0.0
        with networks.seeded(seed), networks.users_code("training"):
            self.module.train()
            for _ in range(self.options.epochs):
                total = 0.0
                for rows in np.array_split(shuffler.permutation(len(weights)), batches):
                    check()
                    found = _forward(self.module, self.inputs[rows], self.target)
                    losses = networks.losses(self.target, found, self.labels[rows])
                    loss = (losses * found.new_tensor(weights[rows])).mean()
                    self.module.zero_grad()
                    torch.autograd.backward(loss)
                    self._step(parameters, velocities)
                    total += loss.item() * len(rows)
        return total / len(weights)

    def loss(self) -> float:
        """The weighted mean over this site's rows."""
        found = torch.tensor(outputs(self.module, self.inputs, self.target))
        losses = networks.losses(self.target, found, self.labels).numpy()
        return float(self.weights @ losses) / (self.share or 1.0)

    def _step(self, parameters: list[torch.nn.Parameter], velocities: list[torch.Tensor]) -> None:
        """`torch.optim.SGD`'s, whose first use takes seconds to load PyTorch's compiler."""
        torch.nn.utils.clip_grad_norm_(parameters, _LARGEST_GRADIENT)
        with torch.no_grad():
            for parameter, velocity in zip(parameters, velocities, strict=True):
                if parameter.grad is not None:
                    velocity.mul_(_MOMENTUM).add_(parameter.grad)
                    if parameter.ndim > 1:
                        velocity.add_(parameter, alpha=self.penalty)
                    parameter.sub_(velocity, alpha=self.options.learning_rate)


def outputs(module: torch.nn.Module, inputs: Matrix, target: Target) -> Matrix:
    """The network's outputs in evaluation mode, rows by `target.outputs`."""
    found = np.empty((len(inputs), target.outputs))
    with torch.no_grad(), networks.users_code("scoring"):
        module.eval()
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            found[rows] = networks.array(_forward(module, inputs[rows], target))
    return found


def _forward(module: torch.nn.Module, inputs: Matrix, target: Target) -> torch.Tensor:
    found = module(networks.tensor(module, inputs))
    return networks.refuse_shape(found, len(inputs), target.outputs)
