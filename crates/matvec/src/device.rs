//! The evaluator on a device: a matrix kept there as far as it fits, and streamed beyond that.

use crate::circuit::{Layout, Packing, Problem, TILE_SUMS};
use crate::coefficients::Blocks;
use crate::evaluate::{self, expanded};
use crate::message::Keys;
use crate::prepared::{Prepared, Terms, runs};
use crate::{Matrix, Result, planner};
use packfed_device::Device;
use packfed_ring::{Generator, Seed, parallel};
use packfed_rlwe::device::{Engine, Polys};
use packfed_rlwe::wire::Wire;
use packfed_rlwe::{Ciphertext, PlainModulus, PublicKey};
use std::collections::HashMap;
use std::ops::Range;

/// The most that a tile takes: enough to fill a device, and little beside a host's memory.
const TILE_BYTES: usize = 1 << 28;

pub struct Resident {
    engine: Engine,
    parts: Vec<Terms>,
    /// By the index of its terms in `parts`, and its first sum.
    tiles: HashMap<(usize, usize), Polys>,
    pub bytes: usize,
    pub whole: bool,
}

impl Resident {
    /// Keeps at most `cap` bytes, and leaves half of the device's free memory for working in.
    pub fn new(
        device: Device,
        packing: &dyn Packing,
        matrix: &Matrix,
        inputs: usize,
        cap: usize,
    ) -> Self {
        let (circuit, free) = (packing.circuit(), device.free_bytes());
        let ring = circuit.ring(packing.parameters());
        let each = ring.degree() * ring.moduli().len() * size_of::<u64>();
        // A term's images and digits take about as much room as eight plaintexts.
        let most = TILE_BYTES.min(free / 8) / each / circuit.sums.clamp(8, TILE_SUMS);
        let parts = Terms::all(circuit, inputs).split(most.max(1));
        let engine = Engine::new(device, packing.parameters());
        let (mut tiles, mut bytes, mut whole) = (HashMap::new(), 0, true);
        for (index, terms) in parts.iter().enumerate() {
            for sums in runs(0..circuit.sums, TILE_SUMS) {
                let size = sums.len() * terms.len() * each;
                whole &= bytes + size <= cap.min(free / 2);
                if whole {
                    bytes += size;
                    tiles.insert(
                        (index, sums.start),
                        tile(&engine, packing, matrix, sums, terms),
                    );
                }
            }
        }
        Self {
            engine,
            parts,
            tiles,
            bytes,
            whole,
        }
    }

    /// As [`evaluate::sums`], and then folded by `levels` of the packing's packer.
    pub fn sums(
        &self,
        packing: &dyn Packing,
        public: Option<&PublicKey>,
        matrix: &Prepared,
        requests: &[Vec<impl Clone + Into<Ciphertext> + Sync>],
        band: Range<usize>,
        levels: u32,
    ) -> Vec<Vec<Ciphertext>> {
        let (engine, circuit) = (&self.engine, packing.circuit());
        let key = || public.expect("a circuit that switches keys is given them");
        let zeros = |_| engine.zeros(circuit.ring(packing.parameters()), band.len());
        let mut sums: Vec<_> = requests.iter().map(zeros).collect();
        for (index, terms) in self.parts.iter().enumerate() {
            let inputs = |request: &Vec<_>| {
                let inputs = &request[terms.inputs.clone()];
                let inputs = engine.send(&parallel::map(inputs, |input| expanded(packing, input)));
                match circuit.hoisted.len() {
                    1 => inputs,
                    _ => engine.images(key(), &inputs, &circuit.hoisted[terms.hoisted.clone()]),
                }
            };
            let inputs: Vec<_> = requests.iter().map(inputs).collect();
            for rows in runs(band.clone(), TILE_SUMS) {
                let (first, streamed) = (rows.start - band.start, std::cell::OnceCell::new());
                let tile = self.tiles.get(&(index, rows.start)).unwrap_or_else(|| {
                    let entries = matrix
                        .matrix
                        .as_ref()
                        .expect("a matrix that is not whole is kept");
                    streamed.get_or_init(|| tile(engine, packing, entries, rows, terms))
                });
                for (sums, inputs) in sums.iter_mut().zip(&inputs) {
                    engine.add_products(sums, first, tile, inputs);
                }
            }
        }
        let finish = |sums| match packing.packer().filter(|_| levels > 0) {
            Some(packer) => engine.fetch(&engine.fold(key(), packer, sums, 0..levels)),
            None => engine.fetch(&sums),
        };
        sums.into_iter().map(finish).collect()
    }
}

fn tile(
    engine: &Engine,
    packing: &dyn Packing,
    matrix: &Matrix,
    sums: Range<usize>,
    terms: &Terms,
) -> Polys {
    let pairs = sums.flat_map(|sum| terms.inputs.clone().map(move |input| (sum, input)));
    let plaintexts = parallel::map(pairs, |(sum, input)| {
        packing.plaintexts(matrix, sum, input, terms.hoisted.clone())
    });
    engine.plaintexts(&plaintexts.iter().flatten().collect::<Vec<_>>())
}

/// Whether `device` and the processor give the same reply, byte for byte, to a product of random
/// operands that hoists `interleaved` automorphisms, folds `levels` and keeps `cap` bytes.
pub fn agrees_on(
    device: Device,
    (outputs, inputs): (usize, usize),
    interleaved: usize,
    levels: u32,
    modulus_bits: u32,
    cap: usize,
) -> Result<bool> {
    let modulus = PlainModulus::new(modulus_bits)?;
    let problem = Problem {
        outputs,
        inputs,
        modulus,
        row_norm: 128.0 * (inputs as f64).sqrt(),
    };
    let layout = |degree: usize| Blocks {
        name: "check",
        problem,
        degree,
        width: degree,
        interleaved,
        levels,
    };
    let (layout, sizes) = planner::cheapest(problem, |degree| vec![Box::new(layout(degree))])?;
    let packing = &*layout.build(sizes);
    let keys = Keys::new("check", packing.parameters(), packing.circuit().powers());
    let ((secret, public), mut generator) = (keys.generate(), Generator::fresh());
    let mut words = vec![0; outputs * inputs];
    generator.words(&mut words);
    let entries: Vec<_> = words
        .into_iter()
        .map(|word| i32::from(word as i8))
        .collect();
    let (vector, count) = (
        modulus.uniform(inputs, &mut generator),
        packing.circuit().inputs,
    );
    let request = [evaluate::encrypt(
        packing,
        &secret.key,
        &vector,
        count,
        &mut generator,
    )];

    let (seed, matrix) = (Seed::fresh(), Matrix::new(outputs, inputs, &entries));
    let reply = |device| {
        let prepared = Prepared::on(device, keys.plan, packing, matrix.clone(), count, cap);
        let results = evaluate::evaluate(packing, &public.key, &prepared, &request).remove(0);
        let (mut bytes, mut generator) = (Vec::new(), Generator::new(&seed));
        for released in evaluate::release(packing, &public.key, results, None, &mut generator) {
            released.write(&mut bytes);
        }
        bytes
    };
    Ok(reply(Some(device)) == reply(None))
}
