"""A program in words: its graph, its layout, its operators and their cost."""

from collections.abc import Iterator, Mapping, Sequence

from packfed.batch import fixed
from packfed.batch.graph import Node
from packfed.batch.messages import Port
from packfed.batch.reserve import Plan


def describe(node: Node, numbers: Mapping[Node, int]) -> str:
    if node.operation == "input":
        what = f"{'encrypted' if node.encrypted else 'clear'} {node.detail[0]}"
    elif node.operation == "constant" and not node.shape:
        value = fixed.exactly(node.detail.item()) / 2**node.fraction_bits
        what = f"constant {fixed.show(value)}"
    else:
        what = " ".join([node.operation, *(f"%{numbers[each]}" for each in node.operands)])
    return f"%{numbers[node]} = {what}"


def explain(nodes: Sequence[Node], plan: Plan, ports: Sequence[Port]) -> Iterator[str]:
    numbers = {node: number for number, node in enumerate(nodes)}
    yield "graph"
    for node in nodes:
        sizes = f"{node.bits} bits, {node.fraction_bits} after the point"
        yield f"  {describe(node, numbers):<28} {node.shape!s:<14} {sizes}"

    layout, key_bits = plan.lowered.layout, ports[0].key_bits
    values = layout.positions * layout.item_slots
    yield "layout"
    yield f"  {key_bits}-bit key, {plan.width}-bit slots, {values} values in an input ciphertext"
    for port in ports:
        count, size = port.count(port.is_output), port.size(port.is_output)
        masked = port.is_output and plan.replies[port.name].masked
        yield f"  {port.name}: {count:,} ciphertexts, {size:,} bytes{', masked' * masked}"

    yield f"{'operators':<40} ciphertexts   products"
    total = 0
    for number, step in enumerate(plan.lowered.steps):
        operands = [f"${operand}" for operand in step.operands]
        operands += [f"%{numbers[step.reads]}"] if step.reads else []
        products = step.products + step.shifts * plan.width
        text = " ".join([f"${number} = {step.operator}", *operands])
        yield f"  {text:<38} {step.count:>11,} {products:>10,}"
        total += products
    # r^n takes a square for each bit and a product for every five; joining, a square for each bit.
    exits = sum(
        reply.count * (key_bits * 6 // 5 + (reply.slots - reply.slots // reply.joined) * plan.width)
        for reply in plan.replies.values()
    )
    yield f"cost: about {total:,} modular products, and {exits:,} to make the replies"
