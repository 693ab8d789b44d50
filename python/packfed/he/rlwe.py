"""The RLWE scheme: the compiled engine's plans, over one plaintext modulus."""

from packfed._core import engine

# The widest that serves both operations at ring degree 8192, up to ten million rows.
MODULUS_BITS = 71


class Rlwe:
    def __init__(self, packing: str) -> None:
        self.modulus = engine.Modulus(MODULUS_BITS)
        self._packing = packing

    def __reduce__(self) -> tuple[type["Rlwe"], tuple[str]]:
        return Rlwe, (self._packing,)

    def rowwise(self, terms: int) -> engine.Rowwise:
        return engine.Rowwise(self.modulus, terms)

    def product(self, outputs: int, inputs: int, row_norm: int) -> engine.Product:
        return engine.Product(self.modulus, outputs, inputs, row_norm, self._packing)
