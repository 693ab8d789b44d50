"""PyTorch networks, as any protocol uses them.

PyTorch is an extra, and slow to load. So import this module only once a job needs a network, and
before `torch` itself: where that is absent, this import raises the `InputError` that says so.
"""

import itertools
import secrets
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from packfed.errors import InputError, PackfedError
from packfed.models.targets import Target
from packfed.models.tensors import Arrays

try:
    import torch
except ImportError as error:
    raise InputError(
        f'model = "network" needs PyTorch, which cannot be imported: {error}',
        'install the extra, in your clone of packfed: pip install ".[torch]"',
        public_cause="it lacks PyTorch",
    ) from None


@contextmanager
def seeded(seed: int | None = None) -> Iterator[None]:
    """PyTorch's generator starts from `seed`, or from a secret one, and is put back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(secrets.randbits(63) if seed is None else seed)
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """For small layers. PyTorch's idle threads spin, on the cores that the encryption needs."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def perceptron(
    widths: Sequence[int], activation: type[torch.nn.Module] = torch.nn.ReLU
) -> torch.nn.Sequential:
    """Linear layers from each width to the next, with an activation between each two.

    It computes in doubles, so that a row's place in a batch changes its score by next to nothing.
    """
    layers: list[torch.nn.Module] = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Initializing zero-element")  # a party with no columns
        for inputs, outputs in itertools.pairwise(widths):
            layers += [torch.nn.Linear(inputs, outputs, dtype=torch.float64), activation()]
    return torch.nn.Sequential(*layers[:-1])


def checked(network: object) -> torch.nn.Module:
    """The user's `network=` argument."""
    if not isinstance(network, torch.nn.Module):
        raise InputError(
            f"network is of type {type(network).__name__}",
            "give an instance of torch.nn.Module",
            public_cause="its network is no PyTorch module",
        )
    return network


@contextmanager
def users_code(doing: str) -> Iterator[None]:
    """Whatever a module raises may quote cells, so it stays on this machine."""
    try:
        yield
    except PackfedError:
        raise
    except Exception as error:
        raise InputError(
            f"the network failed in {doing}: {type(error).__name__}: {error}",
            "check that its layers fit its inputs and each other",
            public_cause="its network failed",
        ) from error


def tensor(module: torch.nn.Module, values: NDArray[Any]) -> torch.Tensor:
    """A copy of `values` with the type and the device of the module's parameters."""
    floats = (parameter for parameter in module.parameters() if parameter.is_floating_point())
    like = next(floats, torch.empty(0))
    return torch.tensor(values, dtype=like.dtype, device=like.device)


def array(values: torch.Tensor) -> NDArray[Any]:
    """A copy, as float64 or float32; integers and booleans as int64."""
    narrow = torch.float32 if values.is_floating_point() else torch.int64
    dtype = torch.float64 if values.dtype == torch.float64 else narrow
    return values.detach().to("cpu", dtype, copy=True).numpy()


def arrays(module: torch.nn.Module) -> Arrays:
    """Its parameters and buffers."""
    state = module.state_dict()
    for name, values in state.items():
        if not isinstance(values, torch.Tensor) or values.is_complex() or values.is_sparse:
            raise InputError(
                f"the network's state {name!r} cannot be saved",
                "keep all state in dense tensors of real numbers",
                public_cause="its network cannot be saved",
            )
    return {name: array(values) for name, values in state.items()}


def load(module: torch.nn.Module, saved: Mapping[str, NDArray[Any]]) -> None:
    """Set its parameters and buffers to what `arrays` gave."""
    try:
        module.load_state_dict({name: torch.tensor(values) for name, values in saved.items()})
    except RuntimeError as error:
        raise InputError(
            "the saved weights do not fit the network: " + " ".join(str(error).split())[:300],
            "give a network of the same layers as in training",
            public_cause="its saved weights do not fit its network",
        ) from None


def refuse_shape(outputs: object, rows: int, width: int) -> torch.Tensor:
    """`outputs` as `rows` by `width`. A single output may come as a vector."""
    if isinstance(outputs, torch.Tensor) and width == 1 and outputs.shape == (rows,):
        return outputs[:, None]
    if not isinstance(outputs, torch.Tensor) or outputs.shape != (rows, width):
        found = (
            tuple(outputs.shape) if isinstance(outputs, torch.Tensor) else type(outputs).__name__
        )
        raise InputError(
            f"the network gave {found} for {rows} rows, not a tensor of shape {(rows, width)}",
            f"end it with a layer of width {width}",
            public_cause="its network's output has the wrong shape",
        )
    return outputs


def losses(target: Target, outputs: torch.Tensor, labels: NDArray[Any]) -> torch.Tensor:
    """Each row's log loss, or half its squared error in deviations of the label."""
    if target.kind == "classes":
        classes = torch.tensor(labels, device=outputs.device).long()
        return torch.nn.functional.cross_entropy(outputs, classes, reduction="none")
    scores, wanted = outputs[:, 0], outputs.new_tensor((labels - target.mean) / target.deviation)
    if target.kind == "quantity":
        return (scores - wanted) ** 2 / 2
    return torch.nn.functional.binary_cross_entropy_with_logits(scores, wanted, reduction="none")
