"""Mutations that keep JSON well formed. Few changes of bytes get past its parser."""

import json
import random
from collections.abc import Iterator
from typing import Any

import atheris

_NUMBERS = [0, 1, -1, 2, 0.5, 5e-324, 1e308, -1e308, 2**63, 10**400, float("nan"), float("inf")]
_TEXTS = ["", "a\nb", "\x1b[2J", "\0", "\ud800", "1", "01", "1.0", "(other)", "(missing)", "^.*$"]
_AWKWARD = [*_NUMBERS, *_TEXTS, None, True, False, [], [[]], {}, {"\n": {}}]


def _places(node: Any) -> Iterator[tuple[Any, Any]]:
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from _places(node[key])


def mutate(data: bytes, limit: int, seed: int) -> bytes:
    """Keep the first byte, which picks the decoder, and change one place in the rest."""
    rng = random.Random(seed)
    try:
        document = json.loads(data[1:])
        places = list(_places(document))
    except (ValueError, RecursionError):
        places = []
    if not places or rng.random() < 0.3:
        return atheris.Mutate(data, limit)
    (node, key), (other_node, other_key) = rng.choice(places), rng.choice(places)
    other = json.loads(json.dumps(other_node[other_key]))
    match rng.randrange(5):
        case 0:
            del node[key]
        case 1:
            node[key] = other
        case 2 if isinstance(node, list):
            node.insert(key, node[key])
        case 2:
            node[rng.choice([*_TEXTS, str(other_key)])] = other
        case _:
            node[key] = rng.choice(_AWKWARD)
    return (data[:1] + json.dumps(document).encode())[:limit]
