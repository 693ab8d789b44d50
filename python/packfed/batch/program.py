"""A compiled program: what each party calls."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike, NDArray

from packfed import devices
from packfed._core.paillier import Ciphertexts
from packfed.batch import fixed, reserve
from packfed.batch.cleartext import Cleartexts, encode
from packfed.batch.explain import describe, explain
from packfed.batch.graph import Array, Node, check_name, ordered
from packfed.batch.keys import (
    DEFAULT_BITS,
    PublicKey,
    SecretKey,
    as_bytes,
    check_size,
    little_endian,
    public_size,
)
from packfed.batch.lowering import REWRITES
from packfed.batch.messages import HEADER, MAGIC, Message, Port, Result
from packfed.batch.operators import Run
from packfed.errors import InputError, MalformedError

Packing = Literal["densest", "rows", "none"]


def compile(
    outputs: Array | Mapping[str, Array],
    *,
    key_bits: int = DEFAULT_BITS,
    packing: Packing = "densest",
    device: str = "cpu",
    rewrites: Collection[str] = REWRITES,
) -> "Program":
    """Lay out and lower an expression, or several by name. A lone one is named `result`.

    Parties that compile the same expressions get the same program, on any `device`.
    `rewrites` is for this package's own tests and benchmarks, and may change.
    """
    check_size(key_bits)
    if packing not in reserve.PACKINGS:
        raise InputError(f"packing is {packing!r}; choose from {', '.join(reserve.PACKINGS)}")
    if not isinstance(rewrites, Collection) or set(rewrites) - set(REWRITES):
        raise InputError(f"rewrites is {rewrites!r}; give a list from {', '.join(REWRITES)}")
    names = _named(outputs if isinstance(outputs, Mapping) else {"result": outputs})
    nodes = ordered(names)
    _check_graph(nodes, names, key_bits)
    secret = [node for node in nodes if node.encrypted]
    plan = reserve.choose(secret, names, key_bits - 1, packing, rewrites)
    return Program(nodes, names, plan, key_bits, devices.checked(device))


def _named(outputs: Mapping[str, Array]) -> dict[Node, str]:
    names: dict[Node, str] = {}
    for name in outputs:
        check_name("an output", name)
    for name, array in sorted(outputs.items()):
        if not isinstance(array, Array) or not array._node.encrypted:
            raise InputError(
                f"the output {name} is not an expression of an encrypted input",
                "give one such expression, or a dict of them by name",
            )
        if names.setdefault(array._node, name) != name:
            raise InputError(f"the outputs {names[array._node]} and {name} are the same array")
    if not names:
        raise InputError("a program needs an output")
    return names


def _check_graph(nodes: Sequence[Node], outputs: Mapping[Node, str], key_bits: int) -> None:
    numbers, seen = {node: number for number, node in enumerate(nodes)}, set(outputs.values())
    for node in nodes:
        if node.operation == "input":
            if node.detail[0] in seen:
                raise InputError(f"two arrays are named {node.detail[0]}")
            seen.add(node.detail[0])
        if node.encrypted and node.bits >= key_bits:
            operands = "".join(f"; {describe(operand, numbers)}" for operand in node.operands)
            raise InputError(
                f"the operation {describe(node, numbers)} needs {node.bits} bits, and a"
                f" {key_bits}-bit key holds {key_bits - 1}{operands}",
                "declare fewer fraction bits or smaller bounds, or multiply clear factors together"
                " first; a float64 constant takes up to 53 bits, and a float32 one 24",
            )


def _digest(nodes: Sequence[Node], outputs: Mapping[Node, str], plan: reserve.Plan) -> bytes:
    numbers = {node: number for number, node in enumerate(nodes)}
    steps = [(step.operator, step.operands, step.count) for step in plan.lowered.steps]
    lifts = [plan.lowered.lifts.get(node, 0) for node in nodes if node.encrypted]
    facts: list[Any] = [plan.lowered.layout, plan.width, plan.replies, steps, lifts]
    for node in nodes:
        facts += [describe(node, numbers), outputs.get(node), node.shape, node.fraction_bits]
        facts.append(hex(node.limit))
        if node.operation in ("constant", "take"):
            limit = node.limit if node.operation == "constant" else 1 << 62
            words = fixed.to_words(node.detail, limit).astype("<u8")
            facts.append(hashlib.sha256(words.tobytes()).digest())
        elif node.operation != "input":
            facts.append(node.detail)
    return hashlib.sha256(repr(facts).encode()).digest()[:8]


class Program:
    """Made by `compile`. `print(program)` shows its graph, layout and cost."""

    def __init__(
        self,
        nodes: Sequence[Node],
        outputs: Mapping[Node, str],
        plan: reserve.Plan,
        key_bits: int,
        device: str,
    ) -> None:
        self._nodes, self._plan, self._key_bits = nodes, plan, key_bits
        self._device = device
        self._digest = _digest(nodes, outputs, plan)
        inputs = {node.detail[0]: node for node in nodes if node.operation == "input"}
        self._clear = {name for name, node in inputs.items() if not node.encrypted}
        named = inputs | {name: node for node, name in outputs.items()}
        self._ports = {
            name: Port(name, index, named[name], plan, self._digest, key_bits)
            for index, name in enumerate(plan.lowered.placed)
        }

    def __str__(self) -> str:
        return "\n".join(explain(self._nodes, self._plan, list(self._ports.values())))

    @property
    def sizes(self) -> dict[str, int]:
        """Bytes on the wire: of each encrypted input, and of each output for the key holder."""
        return {name: port.size(port.is_output) for name, port in self._ports.items()}

    def _port(self, name: str, *, output: bool) -> Port:
        check_name("an output" if output else "an input", name)
        known = [each for each, port in self._ports.items() if port.is_output == output]
        if name not in known:
            kind = "output" if output else "encrypted input"
            raise InputError(f"the program has no {kind} {name!r}; it has {', '.join(known)}")
        return self._ports[name]

    def _check_key(self, key: PublicKey) -> None:
        if not isinstance(key, PublicKey):
            raise InputError(f"a Paillier public key is needed, not {type(key).__name__}")
        if key.bits != self._key_bits:
            raise InputError(f"the key has {key.bits} bits, and the program {self._key_bits}")

    @devices.on_its_device
    def encrypt(self, key: PublicKey | SecretKey, name: str, values: ArrayLike) -> Message:
        """Encrypt an input. The secret key does it faster, to the same effect."""
        public = key.public if isinstance(key, SecretKey) else key
        self._check_key(public)
        port, lowered = self._port(name, output=False), self._plan.lowered
        layout, lift = lowered.layout, lowered.lifts.get(port.node, 0)
        limit = port.node.limit << lift
        items = layout.to_items(encode(port.node, values)).astype(fixed.dtype(limit)) << lift
        slots = fixed.to_core(lowered.placed[name].spread(items, layout.positions), limit)
        payload = key._core.encrypt((layout.positions * layout.item_slots, self._plan.width), slots)
        return Message(port, public, payload, reply=False)

    @devices.on_its_device
    def run(self, key: PublicKey, output: str = "result", /, **inputs: Any) -> Result:
        """Compute an output from messages for its encrypted inputs and arrays for its clear ones.

        A message or result for another output stands in for everything behind it.
        """
        self._check_key(key)
        port, steps = self._port(output, output=True), self._plan.lowered.steps
        values = {
            self._step(name): self._accept(key, name, given)
            for name, given in inputs.items()
            if name not in self._clear
        }
        last_user = {self._step(output): len(steps)}
        for number in reversed(range(len(steps))):
            if number in last_user and number not in values:
                for operand in steps[number].operands:
                    last_user.setdefault(operand, number)
        needed = sorted(last_user.keys() - values.keys())
        self._check_given(output, needed, inputs)

        run = Run(Cleartexts(inputs), self._plan.width)
        for number in needed:
            first, *rest = (values[operand] for operand in steps[number].operands)
            values[number] = steps[number].compute(run, first.concatenate(rest) if rest else first)
            for operand in set(steps[number].operands):
                if last_user[operand] == number:
                    del values[operand]
        # What stands in for a sum over runs may have used all of its room.
        spent = port.node.operation == "runs" and output in inputs
        return Result(
            port, key, values[self._step(output)], port.node.detail if spent else 1, self._device
        )

    def _step(self, name: str) -> int:
        if name not in self._ports:
            known = ", ".join([*self._ports, *sorted(self._clear)])
            raise InputError(f"the program has no array {name!r}; it has {known}")
        return self._plan.lowered.placed[name].step

    def _check_given(self, output: str, needed: Sequence[int], inputs: Collection[str]) -> None:
        steps = self._plan.lowered.steps
        clear = ordered(filter(None, (steps[number].reads for number in needed)))
        names = [node.detail[0] for node in clear if node.operation == "input"]
        names += [n for n, p in self._ports.items() if not p.is_output and self._step(n) in needed]
        if missing := [name for name in names if name not in inputs]:
            raise InputError(f"{output} needs {', '.join(missing)}", "pass each by its name")

    def _accept(self, key: PublicKey, name: str, given: Any) -> Ciphertexts:
        if not isinstance(given, Message | Result):
            raise InputError(
                f"{name} is encrypted, but was given as {type(given).__name__}",
                "make a message with encrypt(), or from bytes with load()",
            )
        if given._port.digest != self._digest or given._port.name != name:
            raise MalformedError(f"what was given as {name} is another array, or another program's")
        if isinstance(given, Message) and given._reply:
            raise MalformedError(f"{name} was made for the key holder, not for an evaluator")
        if given._key != key:
            raise MalformedError(f"{name} is encrypted under another key")
        return given._ciphertexts

    @devices.on_its_device
    def decrypt(self, key: SecretKey, reply: Message, *, exact: bool = False) -> NDArray[Any]:
        """The nearest floats; or with `exact`, Python integers: each value * 2^fraction_bits."""
        if not isinstance(key, SecretKey):
            raise InputError(f"a Paillier secret key is needed, not {type(key).__name__}")
        if not isinstance(reply, Message):
            raise InputError(
                f"a reply is needed, not {type(reply).__name__}",
                "make one from a result with for_key_holder(), or from bytes with load()",
            )
        if not reply._reply or reply._port.digest != self._digest:
            raise MalformedError("the message is not this program's reply to the key holder")
        if reply.key != key.public:
            raise MalformedError("the reply is encrypted under another key")
        layout = self._plan.replies[reply.name].slots, self._plan.width
        values = reply._port.open(
            fixed.from_words(key._core.decrypt(layout, reply._ciphertexts).words())
        )
        if exact:
            return values.astype(object)
        return fixed.to_floats(values, reply._port.node.fraction_bits)

    def load(self, data: bytes) -> Message:
        """The message in these bytes, once every check has passed."""
        data, ports = as_bytes(data), list(self._ports.values())
        if len(data) < HEADER.size or not data.startswith(MAGIC):
            raise MalformedError("these bytes are not a batch of Paillier ciphertexts")
        _, digest, index, reply = HEADER.unpack_from(data)
        if digest != self._digest:
            raise MalformedError(
                "these ciphertexts belong to another program",
                "both parties must compile the same expressions with the same settings",
            )
        if index >= len(ports) or reply > ports[index].is_output:
            raise MalformedError("these bytes name no message of this program")
        port, start = ports[index], HEADER.size + public_size(self._key_bits)
        if len(data) != port.size(reply):
            raise MalformedError(f"{port.name} takes {port.size(reply)} bytes, not {len(data)}")
        key = PublicKey.from_bytes(data[HEADER.size : start])
        return _checked(Message(port, key, data[start:], reply=bool(reply)))

    def load_raw(self, key: PublicKey, name: str, ciphertexts: Iterable[int]) -> Message:
        """An input, or a reply, from another library's ciphertexts: integers modulo n^2."""
        self._check_key(key)
        check_name("an array", name)
        self._step(name)
        port = self._ports[name]
        port.check_raw()
        if not isinstance(ciphertexts, Iterable):
            raise InputError(f"a list of ciphertexts is needed, not {type(ciphertexts).__name__}")
        parts = [little_endian("a ciphertext", each, key.bits // 4) for each in ciphertexts]
        if len(parts) != (count := port.count(port.is_output)):
            raise InputError(f"{name} takes {count} ciphertexts, not {len(parts)}")
        return _checked(Message(port, key, b"".join(parts), reply=port.is_output))


def _checked(message: Message) -> Message:
    """Take the payload through the core's door now, while the caller knows who sent it."""
    _ = message._ciphertexts
    return message
