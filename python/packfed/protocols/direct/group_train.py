"""Training among three or more parties. The passes are those of two, with another link step."""

from dataclasses import replace

import numpy as np

from packfed.errors import JointError
from packfed.he.blocks import PREPARED_BYTES, BlockMatrix
from packfed.he.scheme import Scheme
from packfed.he.schemes import SCHEMES
from packfed.job import Privacy, Settings
from packfed.models.arrays import Matrix
from packfed.models.design import whiten
from packfed.models.fit import Fit, finish, separates, with_outcome
from packfed.models.lbfgs import Search, Stop
from packfed.models.links import LINKS, Outcome
from packfed.models.spans import Spans
from packfed.protocols.direct.checkpoint import Checkpoint, OnPass, Pass, minimise
from packfed.protocols.direct.group_link import (
    WIDEST_REACH,
    Member,
    agree_scores,
    gather,
    open_loss,
    share_residual,
)
from packfed.protocols.direct.link import MOST_TERMS
from packfed.protocols.direct.opening import agree_shapes, publish_units, receive_units
from packfed.protocols.direct.side import receive_numbers
from packfed.protocols.disclosure import GRADIENT, PRODUCTS, SEPARABLE, SLOPE, Audit
from packfed.protocols.group import Group, GroupSession
from packfed.protocols.limits import Limits


def train_in_group(
    group: Group,
    columns: Matrix | Spans,
    outcome: Outcome | None,
    settings: Settings,
    privacy: Privacy,
    *,
    audit: Audit,
    on_pass: OnPass | None = None,
    resume: Checkpoint | None = None,
    scheme: Scheme | None = None,
) -> Fit:
    """Every party calls this, and the label holder alone has an `outcome`. See `train`."""
    link, peers = LINKS[settings.model], list(group.peers.values())
    widths, saved = agree_shapes(peers, columns, resume, audit)
    widths[group.me] = columns.shape[1]
    if idle := [name for name in group.partners if not widths[name]]:
        raise JointError(
            f"{' and '.join(idle)} would add no usable column to the model",
            "`packfed check` there says why; mend the table, or take that party out of the job",
        )
    partners = [widths[name] for name in group.partners]
    limits = Limits.among(settings, privacy, widths[group.holder], partners)
    scaled, cautions = None, tuple[str, ...]()
    if outcome is None:
        units = receive_units(group.peers[group.holder], len(columns), limits, audit)
    else:
        units, scaled, guarded = publish_units(peers, columns, outcome, limits, audit)
        columns, cautions = guarded.columns, guarded.warnings

    design = whiten(columns, link, settings.l2 / units.weight, intercept=outcome is not None)
    sizes = {name: width + (name == group.holder) for name, width in widths.items()}
    session = GroupSession(
        group,
        scheme or SCHEMES[settings.scheme](settings.packing),
        rows=design.rows,
        outputs=sizes,
        row_norm=design.norm_bound,
        terms=MOST_TERMS,
    )
    member = Member(session, link, design, scaled, units.weighted, audit)
    matrix = session.matrix(design.columns, design.spans.in_memory * PREPARED_BYTES)
    search = Search(design, sum(sizes.values()), link, limits.passes(units.counted_rows))

    def one_pass(number: int, audit: Audit) -> Pass:
        return _one_pass(group.scope(number), replace(member, audit=audit), matrix, search)

    minimise(search, saved, one_pass, audit, on_pass)
    loss, separable = _conclude(group.scope("final"), member, search)
    if search.stop is Stop.SCORES and not separable:
        raise _out_of_range()
    fit = finish(settings, design, search, units.score, separable, None)
    if scaled:
        fit = with_outcome(fit, scaled, loss)
    return replace(fit, cautions=cautions, doubt=search.doubt, score_unit=units.score)


def _one_pass(group: Group, member: Member, matrix: BlockMatrix, search: Search) -> Pass:
    design = member.design
    scores = agree_scores(group, member, search.point)
    if scores is None:
        return Pass()
    residual, worth, noise = share_residual(group.scope("link"), member, scores)

    GRADIENT.report(member.audit, design.size)
    sums = member.session.open_products(group, GRADIENT.name, matrix, residual)
    gradient = sums * (worth / (design.unit * design.rows)) + design.penalty_gradient(search.point)

    products = search.products(gradient)
    PRODUCTS.report(member.audit, len(products) * len(group.peers))
    first, *rest = gather(group, PRODUCTS.name, products)
    return Pass(gradient=tuple(gradient), totals=tuple(sum(rest, first)), noise=noise)


def _conclude(group: Group, member: Member, search: Search) -> tuple[float, bool]:
    """The mean loss, which is 0 at a partner, and whether the label seems separable."""
    scores = agree_scores(group, member, search.point)
    if scores is None:
        raise _out_of_range()
    loss = open_loss(group, member, scores)
    if loss is None or member.outcome is None:
        holder = group.peers[group.holder]
        SLOPE.report(member.audit, 1)
        holder.send_array(SLOPE.name, np.array([search.radial_slope]))
        SEPARABLE.report(member.audit, 1)
        return 0.0, bool(holder.receive_array(SEPARABLE.name, np.bool_, (1,))[0])

    SLOPE.report(member.audit, len(group.peers))
    slope = sum(float(receive_numbers(peer, SLOPE.name, (1,))[0]) for peer in group.peers.values())
    if not member.link.binary:
        loss += (search.radial_slope + slope) / 2
    separable = separates(member.link, member.outcome, search, loss, slope)
    SEPARABLE.report(member.audit, 1)
    for peer in group.peers.values():
        peer.send_array(SEPARABLE.name, np.array([separable]))
    return loss, separable


def _out_of_range() -> JointError:
    return JointError(
        f"the scores are out of range: for a logistic model, their bounds pass {WIDEST_REACH}",
        "look for extreme values in the tables, and correct or cap them; check an offset's units",
    )
