"""Measures `split`, and rewrites the marked blocks of docs/split.md.

`layer` times the interactive layer beside fate-utils, which it installs once from PyPI. `images`
trains on halves of pictures, under encryption and in cleartext from the same start.
"""

import argparse
import json
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.page import against, ms, rewrite, table
from benchmarks.paillier import run as paillier
from benchmarks.paillier.workload import SHAPE
from benchmarks.processes import HERE, PEERS, installed, output, say
from packfed.he.measure import processor
from packfed.job.protocols.split import SplitOptions
from packfed.models.targets import Target
from packfed.protocols.split import layer

sys.path.append(str(HERE.parent / "tests"))  # for the in-memory link, and the cleartext network

PAGE = HERE.parent / "docs" / "split.md"
SHAPES = [(32, 32), (128, 32), (512, 32), (128, 128)]  # batch and width; the first is the paper's
STEPS = 8
DECODE = """
import sys, tarfile, numpy, PIL.Image
with tarfile.open(sys.argv[1]) as archive:
    files = [file for file in archive if file.name.endswith(".jpg")]
    pictures = [numpy.array(PIL.Image.open(archive.extractfile(file))) for file in files]
numpy.savez(sys.argv[2], pictures=pictures, paths=[file.name.split("/")[:2] for file in files])
"""


def side_by_side(**roles):
    """As the tests' `simulate`, but it keeps no transcript, which would take gigabytes."""
    from simulator import Run, memory_links

    links = memory_links(list(roles), deque(maxlen=0))

    def play(name):
        with links[name] as link:
            return roles[name](link)

    with ThreadPoolExecutor(len(roles)) as pool:
        return Run(dict(zip(roles, pool.map(play, roles), strict=True)))


def step_seconds(batch, width):
    """The median processor time of one batch, both parties together."""
    rng = np.random.default_rng(0)
    activations, gradient = rng.uniform(-1, 1, (2, batch, width))

    def holder(link):
        peer, ends = link.peer("partner"), []
        side = layer.LabelHolderLayer(peer, layer.start_as_label_holder(peer, width), batch, 1e-4)
        for _ in range(STEPS + 1):
            outputs = side.forward(batch)
            ends.append(time.process_time())
            side.backward(gradient)
        # The layer is all but orthogonal, so it keeps each row's length.
        if not np.allclose(*(np.linalg.norm(x, axis=1) for x in (outputs, activations)), rtol=0.2):
            raise SystemExit("the layer gave a wrong result")
        return float(np.median(np.diff(ends)))

    def partner(link):
        peer = link.peer("holder")
        side = layer.PartnerLayer(peer, layer.start_as_partner(peer, width), batch, 1e-4)
        for _ in range(STEPS + 1):
            side.step(activations)

    return side_by_side(holder=holder, partner=partner).results["holder"]


def layer_table(_):
    python = installed(PEERS / "fate", paillier.PEERS["fate"])
    fate = paillier.worker(python, "peers.py", "fate")["fate-utils"]
    multiplication = fate["product"][1] / (SHAPE[0] * SHAPE[1])
    code = "from benchmarks.split import *; print([step_seconds(*shape) for shape in SHAPES])"
    rows, timings = [], json.loads(output([sys.executable, "-c", code]))
    for (batch, width), ours in zip(SHAPES, timings, strict=True):
        values, weights = batch * width, width * width
        products = 3 * batch * weights * multiplication
        theirs = products + (values + weights) * fate["encrypt"]
        theirs += (2 * values + weights) * fate["decrypt"]
        figures = [ms(ours), f"{layer.step_bytes(batch, width) / 1e6:.1f}", ms(theirs)]
        rows.append([str(batch), str(width), *figures, against(theirs, ours, least=1000)])
    header = ["batch", "width", "packfed, ms", "MB", "fate-utils, ms", "faster by"]
    return f"{table(header, rows)}\n\nThe processor was {processor()}."


def mnist(folder):
    rows = np.loadtxt(folder / "mnist_5k.csv.gz", delimiter=",")
    return rows[:, :-1].reshape(-1, 28, 28), rows[:, -1], np.arange(len(rows)) % 5 == 0


def cifar(folder):
    python, decoded = installed(PEERS / "pillow", "pillow"), PEERS / "cifar.npz"
    output([python, "-c", DECODE, folder.resolve() / "cifar10_jpeg_2500.tar.gz", decoded])
    arrays = np.load(decoded)
    part, names = arrays["paths"].T
    labels = np.unique(names, return_inverse=True)[1].astype(float)
    return arrays["pictures"].astype(float), labels, part == "test"


def standardised(pictures, test):
    columns = pictures.reshape(len(pictures), -1)
    training = columns[~test]
    usable = (training != np.median(training, axis=0)).sum(axis=0) >= 10  # min_cell
    return usable * (columns - training.mean(axis=0)) / np.where(usable, training.std(axis=0), 1)


def compare(pictures, labels, test, seed):
    """Both accuracies, the label holder's alone, and the largest gap between the epochs' losses."""
    from packfed.models import halves, networks
    from packfed.protocols.split.train import Examples, Schedule, train_alone
    from split_pair import Encrypted, Pooled

    own, theirs = (standardised(half, test) for half in np.split(pictures, 2, axis=2))
    options, rows = SplitOptions(), int(np.sum(~test))
    target = Target(kind="classes", classes=tuple("0123456789"))
    examples = Examples(own[~test], target, labels[~test], np.ones(rows))
    with networks.seeded(seed), networks.one_thread():
        bottom = halves.partner_perceptron(theirs.shape[1], options.hidden, options.width)
        top = halves.LabelHolderPerceptron(own.shape[1], options.hidden, options.width, 10)
        task = theirs[~test], examples, Schedule(options, rows, str(seed)), 1 / rows
        encrypted = Encrypted(bottom, top, *task, side_by_side)
        pooled = Pooled(bottom, top, encrypted.start, *task)
        alone = halves.Half(top, 10)
        train_alone(halves.Learner(alone, options.learning_rate, 1 / rows), examples, task[2])
        outputs = [run.outputs(theirs[test], own[test]) for run in (encrypted, pooled)]
        outputs.append(alone.score(own[test], np.zeros((test.sum(), options.width))))
    gap = np.abs(np.subtract(encrypted.losses, pooled.losses)).max()
    return [100 * np.mean(each.argmax(axis=1) == labels[test]) for each in outputs], gap


def images_table(arguments):
    rows = []
    for name, load in {"MNIST": mnist, "CIFAR-10": cifar}.items():
        pictures, labels, test = load(arguments.data)
        for seed in range(arguments.starts):
            accuracies, gap = compare(pictures, labels, test, seed)
            sizes = f"{np.sum(~test):,} and {test.sum():,}"
            rows.append([name, sizes, *(f"{each:.1f}%" for each in accuracies), f"{gap:.1e}"])
            say(" ".join(rows[-1]))
    header = ["pictures", "training and test", "encrypted", "cleartext", "label holder alone"]
    return table([*header, "largest gap in an epoch's loss"], rows)


def main():
    sections = {"layer": layer_table, "images": images_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", choices=sections)
    files = "a folder with mnist_5k.csv.gz and cifar10_jpeg_2500.tar.gz"
    parser.add_argument("--data", type=Path, help=files)
    parser.add_argument("--starts", type=int, default=2, help="runs on each set of pictures")
    arguments = parser.parse_args()
    if arguments.section == "images" and arguments.data is None:
        parser.error(f"images needs --data: {files}")
    text = sections[arguments.section](arguments)
    print(text)
    rewrite(PAGE, {arguments.section: text})


if __name__ == "__main__":
    main()
