"""`Sum`: encrypted summation of lists of arrays, for any framework's training loop."""

import hashlib
import io
import numbers
import secrets
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from packfed._core.summation import MAX_OWNERS
from packfed.errors import InputError, MalformedError
from packfed.he.sums.keys import Key
from packfed.he.sums.layout import Entry, Layout
from packfed.he.sums.parts import Values, cut, empty_totals, packing_for

_MAGIC = b"PFS\x01"
# The magic, the plan's digest, the key's label, a random id, and the uploads in a sum or else 0.
_HEADER = struct.Struct("<4s8s8s16sI")
_PACKINGS = {"rlwe": ("auto",), "paillier": ("auto", "genibatch", "paillier")}
_LARGEST = 1e100  # of a bound or a weight; the smallest is its inverse


class Sum:
    """Owners encrypt their arrays, an aggregator adds them blind, and the owners read the sum.

    Every party makes the same plan. `like` gives the arrays' shapes and types. Floats lie within
    `bound`, one number or one for each array, and are rounded to `bits`; integers and booleans are
    exact. A sum has at most `owners` uploads, each with a weight of at most `max_weight`.
    See docs/sum.md.
    """

    def __init__(
        self,
        like: Sequence[ArrayLike],
        owners: int,
        *,
        bound: float | Sequence[float] = 1.0,
        bits: int = 24,
        max_weight: float = 1.0,
        scheme: str = "rlwe",
        packing: str = "auto",
    ) -> None:
        arrays = _arrays(like)
        bounds = list(bound) if isinstance(bound, Iterable) else [bound] * len(arrays)
        if len(bounds) != len(arrays):
            raise InputError(f"there are {len(arrays)} arrays, and {len(bounds)} bounds")
        entries = [
            Entry(f"arrays[{i}]", array.shape, array.dtype, _positive("bound", bounds[i]))
            for i, array in enumerate(arrays)
        ]
        self._owners, bits = _whole("owners", owners, 1, MAX_OWNERS), _whole("bits", bits, 2, 64)
        if scheme not in list(_PACKINGS):
            raise InputError(f"scheme is {scheme!r}", 'choose "rlwe" or "paillier"')
        if packing not in _PACKINGS[scheme]:
            choices = " or ".join(map(repr, _PACKINGS[scheme]))
            raise InputError(f"packing is {packing!r}", f"with {scheme}, choose {choices}")
        self._scheme, packing = scheme, packing_for(scheme, packing)
        self._layout = Layout(entries, bits, _positive("max_weight", max_weight))
        self._spare: list[io.BytesIO] = []
        self._parts = cut(self._layout.runs, self._owners, packing)
        terms = [(e.shape, e.exact or e.bound) for e in entries], self._layout.max_weight
        self._digest = hashlib.sha256(repr((terms, bits, self._owners, packing)).encode()).digest()

    def keygen(self) -> Key:
        """A fresh secret. `bytes(key)` goes to every owner, and never to the aggregator."""
        return Key.generate(self._scheme)

    def load_key(self, data: bytes) -> Key:
        return Key.from_bytes(self._scheme, data)

    def encrypt(self, key: Key, arrays: Sequence[ArrayLike], weight: float = 1.0) -> bytes:
        """One owner's upload: its weight, and its arrays times that weight."""
        out, checked = self._begin(self._label(key), 0), _arrays(arrays)
        if len(checked) != len(self._layout.entries):
            raise InputError(f"the plan has {len(self._layout.entries)} arrays, not {len(checked)}")
        for entry, array in zip(self._layout.entries, checked, strict=True):
            if array.shape != entry.shape:
                raise InputError(f"{entry.name} has shape {array.shape}, not {entry.shape}")
            if entry.exact and not np.can_cast(array.dtype, entry.dtype):
                raise InputError(f"{entry.name} holds {array.dtype}, not {entry.dtype}")
        if not (isinstance(weight, numbers.Real) and 0 <= weight <= self._layout.max_weight):
            raise InputError(
                f"weight is {weight!r}", f"give 0 to max_weight = {self._layout.max_weight:g}"
            )
        encoded = self._layout.encode(self._parts, checked, float(weight))
        for part, values in zip(chain(*self._parts), encoded, strict=True):
            out.write(part.encrypt(key, values))
        return self._finish(out)

    def add(self, uploads: Iterable[bytes] | Mapping[str, bytes]) -> bytes:
        """The encrypted sum. It needs no key, and reads one upload at a time.

        An error names the upload at fault, by its key in a mapping or else by its position.
        """
        if isinstance(uploads, bytes | bytearray | str) or not isinstance(uploads, Iterable):
            raise InputError(f"a list of uploads is needed, not {type(uploads).__name__}")
        totals, label = empty_totals([*chain(*self._parts)]), b""
        seen: dict[bytes, object] = {}
        names = iter(uploads) if isinstance(uploads, Mapping) else count()
        for upload in uploads.values() if isinstance(uploads, Mapping) else uploads:
            name = next(names)  # `zip` would keep each upload alive while the next is made
            if len(seen) == self._owners:
                raise InputError(f"there are more uploads than owners = {self._owners}")
            try:
                own_label, identity, _, pieces = self._open(upload, summed=False)
                if identity in seen:
                    raise MalformedError(f"it repeats upload {seen[identity]!r}")
                if own_label != (label := label or own_label):
                    first = next(iter(seen.values()))
                    raise MalformedError(f"it is under another key than upload {first!r}")
                for total, piece in zip(totals, pieces, strict=True):
                    total.add(piece)
            except MalformedError as error:
                raise MalformedError(f"upload {name!r}: {error.message}", error.hint) from None
            seen[identity] = name
            del upload, pieces, piece
        if not seen:
            raise InputError("there is no upload to add")
        out = self._begin(label, len(seen))
        out.writelines(map(bytes, totals))
        return self._finish(out)

    def decrypt(self, key: Key, total: bytes) -> list[NDArray[np.float64]]:
        """The weighted sums."""
        return self._layout.decode(self._parts, self._sums(key, total), average=False)

    def average(self, key: Key, total: bytes) -> list[NDArray[Any]]:
        """The weighted means, in the types of `like`. Integers are rounded to the nearest."""
        return self._layout.decode(self._parts, self._sums(key, total), average=True)

    def _sums(self, key: Key, total: bytes) -> Iterator[Values]:
        own_label = self._label(key)
        try:
            label, _, uploads, pieces = self._open(total, summed=True)
            if label != own_label:
                raise MalformedError("it is under another key")
            for part, piece in zip(chain(*self._parts), pieces, strict=True):
                yield part.decrypt(key, piece, uploads)
        except MalformedError as error:
            raise MalformedError(f"the sum: {error.message}", error.hint) from None

    def _label(self, key: Key) -> bytes:
        if not isinstance(key, Key) or key.scheme != self._scheme:
            raise InputError(
                f"a key for sums under {self._scheme} is needed",
                "make one with keygen(), or from bytes with load_key()",
            )
        return key.derive("label", size=8)

    def _begin(self, label: bytes, uploads: int) -> io.BytesIO:
        """A buffer that becomes `bytes` with no copy.

        Fresh pages cost as much as the encryption, so it is the last message's. `BytesIO` writes
        over that if the caller has dropped it, and else copies it first.
        """
        try:
            out = self._spare.pop()
        except IndexError:
            out = io.BytesIO()
        out.seek(0)
        out.write(_HEADER.pack(_MAGIC, self._digest, label, secrets.token_bytes(16), uploads))
        return out

    def _finish(self, out: io.BytesIO) -> bytes:
        out.truncate()
        data, self._spare = out.getvalue(), [out]
        return data

    def _open(self, data: bytes, *, summed: bool) -> tuple[bytes, bytes, int, list[memoryview]]:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise MalformedError(f"it is {type(data).__name__}, not bytes")
        view = memoryview(data).cast("B")
        if len(view) < _HEADER.size or view[: len(_MAGIC)] != _MAGIC:
            raise MalformedError("it was not made by packfed.he.Sum")
        _, digest, label, identity, uploads = _HEADER.unpack_from(view)
        if not self._digest.startswith(digest):
            raise MalformedError(
                "it belongs to another plan", "all parties give Sum the same shapes and settings"
            )
        if bool(uploads) != summed or uploads > self._owners:
            raise MalformedError("it is not from add()" if summed else "it is a sum already")
        sizes = [part.size(uploads or 1) for part in chain(*self._parts)]
        ends = np.cumsum([_HEADER.size, *sizes])
        if len(view) != ends[-1]:
            raise MalformedError(f"it has {len(view):,} bytes in place of {ends[-1]:,}")
        return label, identity, uploads, [view[a:b] for a, b in pairwise(ends)]


def _arrays(given: Sequence[ArrayLike]) -> list[NDArray[Any]]:
    if isinstance(given, np.ndarray | Mapping | str | bytes) or not isinstance(given, Iterable):
        raise InputError(
            f"a list of arrays is needed, not {type(given).__name__}",
            "give [array], or list(state.values())",
        )
    arrays = []
    for index, item in enumerate(given):
        try:
            array = np.asarray(item)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"arrays[{index}] is no array: {error}",
                "for a PyTorch tensor, give tensor.detach().cpu(), with .float() if it is bfloat16",
            ) from None
        if array.dtype.kind not in "biuf" or np.ma.is_masked(item):
            raise InputError(f"arrays[{index}] is not an array of real numbers")
        arrays.append(array)
    return arrays


def _positive(name: str, value: object) -> float:
    if not (isinstance(value, numbers.Real) and 1 / _LARGEST <= float(value) <= _LARGEST):
        raise InputError(f"{name} is {value!r}", "give a positive, finite number")
    return float(value)


def _whole(name: str, value: object, least: int, most: int) -> int:
    if not (isinstance(value, numbers.Integral) and least <= int(value) <= most):
        raise InputError(f"{name} is {value!r}", f"give a whole number from {least} to {most:,}")
    return int(value)
