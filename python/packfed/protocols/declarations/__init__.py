"""Each protocol's declaration. Its module has `declared`, and `TABLES` for SECURITY.md."""

from dataclasses import replace
from importlib import import_module

from packfed.job import Settings
from packfed.protocols.disclosure import Declaration

_SCHEME_CAVEATS = {
    "paillier": (
        "Paillier's 2048-bit keys have 112-bit strength, and a quantum computer would break them. "
        "The default scheme, rlwe, has 128-bit strength and no known quantum break.",
        "Paillier is slow: expect minutes for hundreds of rows, and hours for a large table. "
        "Use rlwe unless a rule requires Paillier.",
    )
}


def declared(settings: Settings, parties: int = 2, *, predicting: bool = False) -> Declaration:
    """What training, or predicting, with these settings may disclose."""
    module = import_module(f"{__name__}.{settings.protocol}")
    own: Declaration = module.declared(settings, parties, predicting)
    of_scheme = () if predicting else _SCHEME_CAVEATS.get(settings.scheme, ())
    return replace(own, caveats=own.caveats + of_scheme)
