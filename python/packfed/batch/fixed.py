"""Fixed-point integers: from the user's numbers, to and from the core's words, and back to floats.

An array is int64 when its public limit allows, and holds Python's integers otherwise.
"""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from packfed._core import paillier
from packfed.errors import InputError

Fixed = NDArray[Any]
Indices = NDArray[np.int64]


def dtype(limit: int) -> np.dtype[Any]:
    return np.dtype(np.int64 if limit < 1 << 63 else object)


def exactly(number: Any) -> Fraction:
    if isinstance(number, str):
        raise TypeError("text is not a number")
    if isinstance(number, np.floating):
        return Fraction(*number.as_integer_ratio())
    return Fraction(number.item() if isinstance(number, np.generic) else number)


def scaled(number: Any, fraction_bits: int) -> int:
    """The nearest integer to number * 2^fraction_bits, ties to even as in NumPy."""
    return round(exactly(number) * Fraction(2) ** fraction_bits)


def numbers(what: str, values: ArrayLike) -> NDArray[Any]:
    """Finite real numbers, as float64, as integers, or as fractions."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.getmaskarray(values).any():
        raise InputError(f"{what} has masked values", "fill them in")
    try:
        array = np.asarray(values)
        if array.dtype == object:
            return _fractions(array)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} is not an array of finite real numbers") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} holds {array.dtype} values, not real numbers")
    if array.dtype.kind != "f":
        return array.astype(np.int64) if array.dtype == bool else array
    if not np.isfinite(array).all():
        raise InputError(f"{what}{_place(~np.isfinite(array))} is NaN or infinite")
    # NumPy reads [2**63 + 1, -1] as doubles, which round past 2^53; and a long double is wider.
    mixed = not isinstance(values, np.ndarray) and float(np.abs(array).max(initial=0)) >= 2**53
    if mixed or array.itemsize > 8:
        return _fractions(np.asarray(values, object))
    return array.astype(np.float64, copy=False)


def _fractions(array: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.frompyfunc(exactly, 1, 1)(array), object)


def largest(values: NDArray[Any]) -> Fraction:
    return max(exactly(values.max()), -exactly(values.min()))


def _place(where: NDArray[np.bool_]) -> str:
    return str(np.argwhere(where)[0].tolist()) if np.ndim(where) else ""


def quantise(what: str, values: NDArray[Any], bound: Fraction, fraction_bits: int) -> Fixed:
    """Round `numbers` to fixed point, refusing any past the bound."""
    if largest(values) > bound:
        place = _place(np.abs(values.astype(object)) > bound)
        raise InputError(
            f"{what}{place} is past its bound of {show(bound)}",
            "clip the values, or declare a larger bound",
        )
    kind = dtype(scaled(bound, fraction_bits))
    if kind == np.int64 and values.dtype.kind == "f":
        return np.asarray(np.rint(np.ldexp(values, fraction_bits)), np.int64)
    if kind == np.int64 and values.dtype.kind in "iu" and fraction_bits >= 0:
        return np.asarray(values.astype(np.int64) << fraction_bits)
    return np.asarray(np.frompyfunc(scaled, 2, 1)(values, fraction_bits), kind)


def exact_fraction_bits(what: str, values: NDArray[Any]) -> int:
    """The fewest fraction bits that hold every one of `numbers` with no rounding."""
    if values.dtype.kind == "f":
        mantissas, exponents = np.frexp(values[values != 0])
        whole = np.ldexp(mantissas, 53).astype(np.int64)
        return int((53 - exponents - np.bitwise_count((whole & -whole) - 1)).max(initial=0))
    if values.dtype != object:
        return 0
    denominators = np.asarray(np.frompyfunc(lambda value: value.denominator, 1, 1)(values), object)
    if np.any(denominators & (denominators - 1)):
        raise InputError(f"{what} has no exact binary form", "give it as a float")
    return int(denominators.max()).bit_length() - 1


def show(number: Fraction) -> str:
    """For messages; a bound may be past a float's range."""
    exponent = number.numerator.bit_length() - number.denominator.bit_length()
    return f"{float(number):.10g}" if abs(exponent) < 1000 else f"about 2^{exponent}"


def to_words(values: Fixed, limit: int) -> NDArray[np.uint64]:
    """A row of two's complement words for each value, least significant first."""
    bits, flat = limit.bit_length(), values.reshape(-1, 1)
    if bits < 64 or values.dtype != object:
        return flat.astype(np.int64, copy=False).view(np.uint64)
    shifts = np.arange(0, bits + 1, 64).astype(object)
    words: NDArray[np.uint64] = ((flat >> shifts) % (1 << 64)).astype(np.uint64)
    return words


def to_core(values: Fixed, limit: int) -> paillier.Integers:
    return paillier.Integers(to_words(values, limit), limit.bit_length())


def from_words(words: NDArray[np.uint64]) -> Fixed:
    values: Fixed = words[:, -1].view(np.int64)
    for lower in words.T[-2::-1]:
        values = (values.astype(object) << 64) + lower.astype(object)
    return values


def to_floats(values: Fixed, fraction_bits: int) -> NDArray[np.float64]:
    """The nearest floats."""
    if values.dtype != object and fraction_bits >= 0:
        return np.asarray(np.ldexp(values.astype(np.float64), -fraction_bits))
    try:
        return np.asarray(values.astype(object) / Fraction(2) ** fraction_bits, np.float64)
    except OverflowError:
        raise InputError("a result is too large for a float", "decrypt with exact=True") from None
