"""Runs a Python target under libFuzzer: `python TARGET.py CORPUS [libFuzzer's flags]`."""

import hashlib
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import atheris


def run(target: Callable[[bytes], None], seeds: Iterable[bytes], mutate=None) -> None:
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    options = {"custom_mutator": mutate} if mutate else {}
    atheris.Setup(sys.argv, target, **options)
    atheris.Fuzz()
