//! Picks the layout with the least time plus bytes.
//!
//! The costs are constants, not measurements of this machine, since both parties must pick alike.

use crate::circuit::{Circuit, Layout, Problem, TILE_SUMS};
use crate::{Error, Result};
use packfed_rlwe::{DEGREES, Sizes};
use std::ops::Deref;

/// Seconds a byte at 1 Gbit/s.
const BYTE: f64 = 8e-9;
/// Seconds a residue with IFMA: in a transform, in a pass over cached rows, from the generator, and
/// streamed from memory.
const TRANSFORM: f64 = 1.2e-9;
const PASS: f64 = 0.25e-9;
const RANDOM: f64 = 1.0e-9;
const STREAM: f64 = 0.27e-9;

/// Beyond these, sizes in bytes would not fit a word, let alone a machine.
const MOST_ENTRIES: usize = 1 << 40;
const LONGEST_SIDE: usize = 1 << 32;

/// The modelled seconds to encrypt, apply a prepared matrix and decrypt, on one thread.
fn seconds(circuit: &Circuit, sizes: &Sizes) -> f64 {
    let (base, full) = (
        sizes.widths().len() as f64,
        sizes.full_widths().count() as f64,
    );
    let hoists = circuit.hoisted.len() > 1;
    let input = base * (TRANSFORM + 2.0 * RANDOM + 10.0 * PASS) + 2.0 * RANDOM + 10.0 * PASS;
    let digits = full * (1.0 + base) * (TRANSFORM + 2.0 * PASS);
    let map = full * (2.0 * base * STREAM + 2.0 * PASS);
    let product = if hoists { full } else { base } * STREAM;
    let reply =
        full * (3.0 * TRANSFORM + 10.0 * PASS) + 2.0 * RANDOM + 4.0 * TRANSFORM + 20.0 * PASS;
    let counts = [
        (circuit.inputs, input),
        (
            usize::from(hoists) * circuit.inputs * circuit.sums.div_ceil(TILE_SUMS),
            digits,
        ),
        (circuit.hoisted_switches(), map),
        (circuit.multiplications(), product),
        (
            circuit.sums * if hoists { 1 + circuit.inputs } else { 2 },
            4.0 * full * STREAM,
        ),
        (circuit.switches, digits + map + 10.0 * full * PASS),
        (circuit.replies(), reply),
    ];
    sizes.degree() as f64
        * counts
            .iter()
            .map(|&(count, each)| count as f64 * each)
            .sum::<f64>()
}

fn cost(layout: &(impl Layout + ?Sized), sizes: &Sizes) -> f64 {
    let circuit = layout.circuit();
    let bytes = circuit.inputs * sizes.fresh_bytes() + circuit.reply_bytes(sizes);
    seconds(&circuit, sizes) + BYTE * bytes as f64
}

/// The cheapest secure layout among those that `layouts` lists for each degree.
pub fn cheapest<L>(problem: Problem, layouts: impl Fn(usize) -> Vec<L>) -> Result<(L, Sizes)>
where
    L: Deref<Target: Layout>,
{
    let Problem {
        outputs, inputs, ..
    } = problem;
    if outputs.min(inputs) == 0
        || outputs.max(inputs) > LONGEST_SIDE
        || outputs.saturating_mul(inputs) > MOST_ENTRIES
    {
        let limits = "a matrix has 1 to 2^32 rows and columns, and at most 2^40 entries";
        return Err(Error::Unsupported(format!(
            "the shape is {outputs} by {inputs}, but {limits}"
        )));
    }
    let candidates = DEGREES.iter().flat_map(|&(degree, _)| layouts(degree));
    let costed = candidates.filter_map(|layout| {
        let sizes = Sizes::derive(layout.demand(), |sizes| layout.noise_bound(sizes))?;
        Some((cost(&*layout, &sizes), layout, sizes))
    });
    let best = costed
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, layout, sizes)| (layout, sizes));
    let advice = "use a smaller shape or bounds, or the packing \"auto\"";
    best.ok_or_else(|| {
        Error::Unsupported(format!(
            "no secure parameters hold this {outputs} by {inputs} product; {advice}"
        ))
    })
}
