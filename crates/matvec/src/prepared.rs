//! A matrix cut into tiles of plaintexts, and transformed ahead of its use.

use crate::Matrix;
use crate::circuit::{Circuit, Packing, TILE_SUMS};
use crate::device::Resident;
use crate::message::PlanId;
use packfed_device::Device;
use packfed_ring::{Panel, Poly, parallel};
use std::ops::Range;

/// Terms in a tile. A strip of its inputs fits the first-level cache.
const TILE_TERMS: usize = 32;

/// Some of a sum's terms: these inputs, each under these hoisted automorphisms.
#[derive(Clone)]
pub struct Terms {
    pub inputs: Range<usize>,
    pub hoisted: Range<usize>,
}

/// `range` in consecutive parts of at most `len`.
pub fn runs(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    range
        .clone()
        .step_by(len)
        .map(move |start| start..range.end.min(start + len))
}

impl Terms {
    pub fn all(circuit: &Circuit, inputs: usize) -> Self {
        Self {
            inputs: 0..inputs,
            hoisted: 0..circuit.hoisted.len(),
        }
    }

    pub fn len(&self) -> usize {
        self.inputs.len() * self.hoisted.len()
    }

    /// Consecutive parts of at most `most` terms.
    pub fn split(&self, most: usize) -> Vec<Self> {
        let of = |inputs: Range<usize>| {
            runs(self.hoisted.clone(), most).map(move |hoisted| Self {
                inputs: inputs.clone(),
                hoisted,
            })
        };
        runs(self.inputs.clone(), (most / self.hoisted.len()).max(1))
            .flat_map(of)
            .collect()
    }

    /// The terms of each tile. One that maps its input has that input alone.
    pub fn tiles(circuit: &Circuit, inputs: usize) -> Vec<Self> {
        let hoisted = circuit.hoisted.len();
        Self::all(circuit, inputs).split(if hoisted > 1 {
            hoisted.min(TILE_TERMS)
        } else {
            TILE_TERMS
        })
    }

    pub fn plaintexts(&self, packing: &dyn Packing, matrix: &Matrix, sum: usize) -> Vec<Poly> {
        let of = |input| packing.plaintexts(matrix, sum, input, self.hoisted.clone());
        self.inputs
            .clone()
            .flat_map(of)
            .map(Poly::forward)
            .collect()
    }
}

/// A matrix, as much of it as a memory cap allows already transformed.
pub struct Prepared<'a> {
    pub(crate) plan: PlanId,
    /// Ciphertexts in the requests that it multiplies.
    pub(crate) inputs: usize,
    /// One panel a prime for each of the first tiles, which are ordered by terms and then by sums.
    pub(crate) tiles: Vec<Vec<Panel>>,
    /// The entries, if any tile is left to the fused path.
    pub(crate) matrix: Option<Matrix<'a>>,
    /// The tiles on a device, in place of those above.
    pub(crate) resident: Option<Resident>,
    bytes: usize,
}

impl<'a> Prepared<'a> {
    pub(crate) fn new(
        plan: PlanId,
        packing: &dyn Packing,
        matrix: Matrix<'a>,
        inputs: usize,
        cap: usize,
    ) -> Self {
        Self::on(packfed_device::chosen(), plan, packing, matrix, inputs, cap)
    }

    pub(crate) fn on(
        device: Option<Device>,
        plan: PlanId,
        packing: &dyn Packing,
        matrix: Matrix<'a>,
        inputs: usize,
        cap: usize,
    ) -> Self {
        let resident = device.map(|device| Resident::new(device, packing, &matrix, inputs, cap));
        let cap = if resident.is_some() { 0 } else { cap };
        let circuit = packing.circuit();
        let plaintext_bytes = plaintext_bytes(packing);
        let all = Terms::tiles(circuit, inputs).into_iter();
        let mut wanted = Vec::new();
        let mut bytes = 0;
        for (sums, terms) in all.flat_map(|terms| {
            runs(0..circuit.sums, TILE_SUMS).map(move |sums| (sums, terms.clone()))
        }) {
            let size = sums.len() * terms.len() * plaintext_bytes;
            if size > cap - bytes {
                break;
            }
            bytes += size;
            wanted.push((sums, terms));
        }
        let tiles = parallel::map(wanted, |(sums, terms)| tile(packing, &matrix, sums, &terms));
        let mut whole = bytes == circuit.sums * Terms::all(circuit, inputs).len() * plaintext_bytes;
        if let Some(resident) = &resident {
            (bytes, whole) = (resident.bytes, resident.whole);
        }
        bytes += if whole {
            0
        } else {
            matrix.shape().0 * matrix.shape().1 * size_of::<i32>()
        };
        Self {
            plan,
            inputs,
            tiles,
            matrix: (!whole).then_some(matrix),
            resident,
            bytes,
        }
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn into_owned(self) -> Prepared<'static> {
        let Self {
            plan,
            inputs,
            tiles,
            matrix,
            resident,
            bytes,
        } = self;
        Prepared {
            plan,
            inputs,
            tiles,
            matrix: matrix.map(Matrix::into_owned),
            resident,
            bytes,
        }
    }
}

/// The memory that one transformed plaintext takes.
pub fn plaintext_bytes(packing: &dyn Packing) -> usize {
    let ring = packing.circuit().ring(packing.parameters());
    ring.degree() * ring.moduli().map(Panel::residue_bytes).sum::<usize>()
}

fn tile(packing: &dyn Packing, matrix: &Matrix, sums: Range<usize>, terms: &Terms) -> Vec<Panel> {
    let ring = packing.circuit().ring(packing.parameters());
    let mut panels: Vec<_> = ring
        .moduli()
        .map(|prime| Panel::new(prime, ring.degree(), sums.len(), terms.len()))
        .collect();
    for (row, sum) in sums.enumerate() {
        let parts = parallel::map(terms.split(1), |term| term.plaintexts(packing, matrix, sum));
        for (column, plaintext) in parts.iter().flatten().enumerate() {
            panels
                .iter_mut()
                .enumerate()
                .for_each(|(prime, panel)| panel.set(row, column, plaintext.row(prime)));
        }
    }
    panels
}
