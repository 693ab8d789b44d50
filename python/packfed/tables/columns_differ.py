"""Naming the owner whose table differs from the others', in a horizontal job."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping

from packfed.errors import JointError
from packfed.tables.sheet import loose_name, quote, quote_some


def odd_one_out(values: Mapping[str, Hashable]) -> tuple[str, str] | None:
    """An owner whose value is not the commonest, and one whose value is."""
    counts = Counter(values.values())
    if len(counts) < 2:
        return None
    [(usual, _)] = counts.most_common(1)
    return (
        next(owner for owner, value in values.items() if value != usual),
        next(owner for owner, value in values.items() if value == usual),
    )


def refuse_other_columns(names: Mapping[str, Collection[str]]) -> None:
    """From each owner's feature columns, in any order."""
    sets = {owner: frozenset(own) for owner, own in names.items()}
    if (pair := odd_one_out(sets)) is None:
        return
    odd, usual = pair
    lacking, extra = sorted(sets[usual] - sets[odd]), sorted(sets[odd] - sets[usual])
    faults = [f"lacks {quote_some(lacking)}"] * bool(lacking)
    faults += [f"has {quote_some(extra)} besides"] * bool(extra)
    wanted = {loose_name(name): name for name in lacking}
    hint = "every owner needs the same columns: rename them, or list the odd ones under exclude"
    for name in extra:
        if loose_name(name) in wanted:
            hint = f"{odd} should rename {quote(name)} to {quote(wanted[loose_name(name)])}"
    raise JointError(f"{odd}'s columns differ from {usual}'s: it {' and '.join(faults)}", hint)
