"""The cleartext parts of a split network, and their training. It needs PyTorch.

The partner's part maps its columns to activations. The label holder's maps its own columns and the
interactive layer's outputs to a `Target`'s outputs.
"""

from collections.abc import Sequence

from packfed.models import networks  # isort: skip - it says what to do if torch is absent

import numpy as np
import torch

from packfed.errors import InputError
from packfed.models.arrays import Matrix, Vector
from packfed.models.targets import Target
from packfed.models.tensors import Arrays

# Rows are scored in blocks of one size, since a product's rounding depends on its shape.
_SCORING_ROWS = 256
# At a ReLU's kink a rounding flips a gradient, and training soon parts from its cleartext course.
_SMOOTH = torch.nn.SiLU


def partner_perceptron(inputs: int, hidden: Sequence[int], width: int) -> torch.nn.Module:
    return networks.perceptron([inputs, *hidden, width], _SMOOTH).append(torch.nn.Tanh())


class LabelHolderPerceptron(torch.nn.Module):
    def __init__(self, inputs: int, hidden: Sequence[int], width: int, outputs: int) -> None:
        super().__init__()
        self.bottom = networks.perceptron([inputs, *hidden, width], _SMOOTH)
        self.between = _SMOOTH()
        self.top = networks.perceptron([width, width, outputs], _SMOOTH)

    def forward(self, columns: torch.Tensor, joined: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = self.top(self.between(self.bottom(columns) + joined))
        return outputs


class Half:
    """A module whose outputs have `width` columns, and are clamped to `bound`."""

    def __init__(self, module: torch.nn.Module, width: int, bound: float = np.inf) -> None:
        self.module, self._width, self._bound = module, width, bound

    def __call__(self, *inputs: torch.Tensor) -> torch.Tensor:
        with networks.users_code(f"a batch of {inputs[0].shape[1]:,} inputs a row"):
            outputs = networks.refuse_shape(self.module(*inputs), len(inputs[0]), self._width)
        _refuse_infinite(outputs)
        return outputs.clamp(-self._bound, self._bound)

    def tensor(self, matrix: Matrix) -> torch.Tensor:
        return networks.tensor(self.module, matrix)

    def score(self, *inputs: Matrix) -> Matrix:
        outputs = np.empty((len(inputs[0]), self._width))
        self.module.eval()
        with torch.no_grad():
            for start in range(0, len(outputs), _SCORING_ROWS):
                rows = np.arange(start, start + _SCORING_ROWS).clip(max=len(outputs) - 1)
                block = self(*(self.tensor(matrix[rows]) for matrix in inputs))
                outputs[start:][:_SCORING_ROWS] = networks.array(block)[: len(outputs) - start]
        return outputs


class Learner:
    """Adam on one half. `penalty` times half its parameters' squared norm joins the mean loss."""

    def __init__(self, half: Half, rate: float, penalty: float) -> None:
        self.half = half
        self._trained = [p for p in half.module.parameters() if p.requires_grad]
        self._adam = torch.optim.Adam([{"params": self._trained}], lr=rate, weight_decay=penalty)

    def activate(self, columns: Matrix) -> Matrix:
        """The partner's forward pass."""
        self.half.module.train()
        self._activations = self.half(self.half.tensor(columns))
        return networks.array(self._activations).astype(np.float64)

    def follow(self, gradient: Matrix) -> None:
        """The partner's step, from the gradient with respect to what `activate` gave."""
        if self._activations.requires_grad:
            self._descend((self._activations * self._activations.new_tensor(gradient)).sum())

    def learn(
        self, columns: Matrix, joined: Matrix, target: Target, labels: Vector, weights: Vector
    ) -> tuple[float, Matrix]:
        """The label holder's step: the batch's mean loss, and its gradient for `joined`."""
        self.half.module.train()
        inputs = self.half.tensor(joined).requires_grad_()
        # The copy lets a module change its input in place.
        outputs = self.half(self.half.tensor(columns), inputs.clone())
        loss = (networks.losses(target, outputs, labels) * outputs.new_tensor(weights)).mean()
        self._descend(loss)
        if inputs.grad is None:
            raise InputError(
                "the label holder's network does not use its second argument",
                "that holds the interactive layer's outputs, and so all of the partner's part",
                public_cause="its network ignores the interactive layer",
            )
        _refuse_infinite(inputs.grad)
        return float(loss.detach()), networks.array(inputs.grad).astype(np.float64)

    def _descend(self, loss: torch.Tensor) -> None:
        with networks.users_code("its backward pass"):
            self._adam.zero_grad()
            torch.autograd.backward(loss)
            self._adam.step()
        for parameter in self._trained:
            _refuse_infinite(parameter)

    def moments(self) -> Arrays:
        """The optimiser's state."""
        state = self._adam.state_dict()["state"]
        return {f"{i}.{key}": networks.array(v) for i in state for key, v in state[i].items()}

    def restore(self, parameters: Arrays, moments: Arrays) -> None:
        networks.load(self.half.module, parameters)
        with networks.users_code("taking up its optimiser's saved state"):
            state: dict[int, dict[str, torch.Tensor]] = {}
            for name, values in moments.items():
                index, key = name.split(".")
                state.setdefault(int(index), {})[key] = torch.tensor(values)
            self._adam.load_state_dict(self._adam.state_dict() | {"state": state})


def _refuse_infinite(values: torch.Tensor) -> None:
    if not values.isfinite().all():
        raise InputError(
            "the network gave a value that is infinite or not a number",
            "look for an absurdly large number in the table; in training, lower learning_rate",
            public_cause="its network overflows",
        )
