"""A split network's two parties over in-memory links, and the same network in one piece."""

import copy

import numpy as np
import torch

from packfed.models.halves import Half, Learner
from packfed.protocols.split import layer
from packfed.protocols.split.train import train_as_label_holder, train_as_partner
from simulator import simulate

# An optimiser's first use imports much of PyTorch, which two threads should not race to do.
torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()


def joined(first, second):
    """The interactive layer, from both parties' `Weights`."""
    return (first.share + second.share).centred().reshape(first.width, -1) / layer.WEIGHT_UNIT


class Encrypted:
    """Trains copies of the two modules under the protocol."""

    def __init__(self, bottom, top, columns, examples, plan, penalty, simulate=simulate):
        width, rate = plan.options.width, plan.options.learning_rate
        self.bottom = Half(copy.deepcopy(bottom), width, layer.LARGEST_ACTIVATION)
        self.top = Half(copy.deepcopy(top), examples.target.outputs)
        self.audits, self.weights, starts = {"bank": [], "telco": []}, {}, {}

        def play(party, other, start, train, half, data):
            def role(link):
                peer, audit = link.peer(other), self.audits[party].append
                weights = self.weights[party] = start(peer.scope("start"), width)
                starts[party] = copy.copy(weights)
                return list(train(peer, Learner(half, rate, penalty), weights, data, plan, audit))

            return role

        holder = layer.start_as_label_holder, train_as_label_holder, self.top, examples
        partner = layer.start_as_partner, train_as_partner, self.bottom, columns
        run = simulate(bank=play("bank", "telco", *holder), telco=play("telco", "bank", *partner))
        self.losses, self.transcript, self.starts = run.results["bank"], run.transcript, starts
        self.start, self.layer = joined(*starts.values()), joined(*self.weights.values())

    def outputs(self, theirs, own):
        activations, weights = self.bottom.score(theirs), self.weights
        run = simulate(
            bank=lambda link: layer.score_as_label_holder(
                link.peer("telco"), weights["bank"], len(own), self.audits["bank"].append
            ),
            telco=lambda link: layer.score_as_partner(
                link.peer("bank"), weights["telco"], activations, self.audits["telco"].append
            ),
        )
        self.scoring_transcript = run.transcript
        return self.top.score(own, run.results["bank"])


class Pooled:
    """The whole network under PyTorch's own autograd and optimisers, with no rounding."""

    def __init__(self, bottom, top, start, columns, examples, plan, penalty):
        self.bottom, self.top = copy.deepcopy(bottom), copy.deepcopy(top)
        self.layer = torch.tensor(start, requires_grad=True)
        own = [*self.bottom.parameters(), *self.top.parameters()]
        optimisers = [
            torch.optim.Adam(own, plan.options.learning_rate, weight_decay=penalty),
            torch.optim.SGD([self.layer], 10 * plan.options.learning_rate),
        ]
        self.losses = []
        for epoch in plan.epochs:
            total = 0.0
            for rows in plan.batches(epoch):
                outputs = self._forward(columns[rows], examples.columns[rows])
                losses = _losses(examples.target, outputs, torch.tensor(examples.labels[rows]))
                loss = (losses * torch.tensor(examples.weights[rows])).mean()
                loss.backward()
                for optimiser in optimisers:
                    optimiser.step()
                    optimiser.zero_grad()
                total += loss.item() * len(rows) / plan.rows
            self.losses.append(total)

    def _forward(self, theirs, own):
        activations = self.bottom(torch.tensor(theirs)).clamp(-8, 8)
        return self.top(torch.tensor(own), activations @ self.layer)

    def outputs(self, theirs, own):
        self.bottom.eval()
        self.top.eval()
        return self._forward(theirs, own).detach().numpy()


def _losses(target, outputs, labels):
    if target.kind == "classes":
        return -outputs.log_softmax(1)[np.arange(len(labels)), labels.long()]
    if target.kind == "binary":
        return torch.nn.functional.softplus(outputs[:, 0]) - labels * outputs[:, 0]
    return (outputs[:, 0] - (labels - target.mean) / target.deviation) ** 2 / 2
