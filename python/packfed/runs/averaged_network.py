"""A network under `fedavg`: its training run, its model.json and its scores. It loads PyTorch."""

import copy
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from packfed import files
from packfed.errors import InputError
from packfed.job import Job
from packfed.job.protocols.fedavg import Averaging
from packfed.models import learner, networks
from packfed.models.arrays import Matrix
from packfed.models.targets import Target
from packfed.models.tensors import Arrays, StoredArrays, restored, stored
from packfed.protocols.fedavg import network
from packfed.protocols.fedavg.outcome import agree_target, weights_and_total
from packfed.protocols.horizontal import Circle, Pooled
from packfed.runs.events import Stage
from packfed.runs.method import Checkpoints, Session
from packfed.runs.owners import Rows, measurable
from packfed.runs.regression import TRAINING, outcome_of, refuse_reordered
from packfed.runs.requests import Resources
from packfed.runs.saved import ModelPart
from packfed.runs.saved_network import Inputs, Network
from packfed.tables import Encoding, Table, scores_frame


class AveragedNetwork(ModelPart):
    module: Literal["perceptron", "own"]
    hidden: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field(max_length=8)  # a perceptron's
    target: Target
    positive: str | None = None
    network: Network

    @property
    def encoding(self) -> Encoding:
        return self.network.inputs.encoding


class _State(BaseModel):
    columns: list[str]
    losses: list[float]
    parameters: StoredArrays | None  # the first owner's only, from which all go on


def refuse_misfits(job: Job, party: str, resources: Resources) -> None:
    if job.party(party).offset is not None:
        message = f'parties.{party}.offset is not supported by model = "network"'
        raise InputError(message, "remove it, or make it a feature", public_cause=message)
    if resources.network is not None:
        networks.checked(resources.network)
        if "hidden" in job.settings.options(Averaging).model_fields_set:
            message = "job.hidden shapes the built-in perceptron, and a network was given"
            raise InputError(message, "remove one of the two", public_cause=message)


def train(
    session: Session,
    circle: Circle,
    pooled: Pooled,
    rows: Rows,
    header: ModelPart,
    checkpoints: Checkpoints,
) -> tuple[ModelPart, dict[str, Any]]:
    table, journal, settings = session.table, session.journal, session.job.settings
    options, given = settings.options(Averaging), session.resources.network
    encoding, outcome = pooled.fitted.encoding, outcome_of(table, rows.training)
    target, labels = agree_target(circle, table, outcome, pooled.rows, len(encoding.names))
    weights, total = weights_and_total(circle, outcome)
    moments = {"means": pooled.means.tolist(), "deviations": pooled.deviations.tolist()}
    inputs = Inputs.fit(encoding, table, rows.training[:1])
    inputs = inputs.model_copy(update={key: tuple(values) for key, values in moments.items()})
    names, module = list(inputs.names), _module(given, inputs, options.hidden, target)
    site = learner.Learner(
        module,
        target,
        inputs.apply(table, rows.training),
        labels[rows.training],
        weights,
        settings.l2 / total,
        options,
        session.party,
    )
    if saved := checkpoints.load(_State):
        refuse_reordered(session, saved.columns, names)
        journal.tell([f"resuming, with {len(saved.losses)} rounds saved here"])
        if circle.leads:
            if saved.parameters is None:
                raise files.damaged(checkpoints.path, "it holds no network")
            site.load(restored(saved.parameters))

    def on_round(losses: list[float], common: Arrays) -> None:
        parameters = stored(common) if circle.leads else None
        checkpoints.save(_State(columns=names, losses=losses, parameters=parameters).model_dump())
        detail = f"round {len(losses)}, loss {losses[-1]:.4g}"
        journal.watch(Stage(TRAINING, detail, len(losses) / options.rounds))

    with _threads(given):
        losses, loss = network.train_as_owner(circle, site, saved.losses if saved else [], on_round)
    model = AveragedNetwork(
        **dict(header),
        module="perceptron" if given is None else "own",
        hidden=tuple(options.hidden) if given is None else (),
        target=target,
        positive=table.positive,
        network=Network(inputs=inputs, parameters=stored(site.arrays())),
    )
    metrics = {"training_loss": loss}
    held, counted = measurable(session, rows.held[~np.isnan(labels[rows.held])])
    if len(held):
        found = _outputs(module, model, table, inputs.apply(table, held))
        metrics |= target.measure(labels[held], found, counted)
    passes = options.rounds * options.epochs
    return model, {"passes": passes, "converged": None, "losses": losses, "metrics": metrics}


def predict(table: Table, model: AveragedNetwork, resources: Resources) -> pl.DataFrame:
    if (own := model.module == "own") == (resources.network is None):
        raise InputError(
            f"the model was trained with {'a module of yours' if own else 'the perceptron'}",
            "give predict the same network= as train had, or none if it had none",
        )
    target, inputs = model.target, model.network.inputs
    module = _module(resources.network, inputs, model.hidden, target)
    networks.load(module, restored(model.network.parameters))
    found = _outputs(module, model, table, inputs.apply(table))
    classes = target.likeliest(found) if target.classes else None
    joint = np.ones(table.height, np.bool_)
    return scores_frame(table.ids, target.predictions(found), joint, classes)


def _module(given: object, inputs: Inputs, hidden: Sequence[int], target: Target) -> Any:
    """A copy of the user's module, or a perceptron with the same start in every run."""
    if given is not None:
        with networks.users_code("being copied"):
            return copy.deepcopy(networks.checked(given))
    with networks.seeded(0):
        return networks.perceptron([len(inputs.names), *hidden, target.outputs])


def _outputs(module: Any, model: AveragedNetwork, table: Table, inputs: Matrix) -> Matrix:
    found = learner.outputs(module, inputs, model.target)
    if not np.isfinite(found).all():
        raise InputError(
            f"{table.source}: the network's output for a row is not finite",
            "look for an absurdly large number in the table",
            public_cause="a score overflows",
        )
    return found


def _threads(given: object) -> AbstractContextManager[None]:
    return networks.one_thread() if given is None else nullcontext()
