//! The evaluator that runs every packing's circuit.

use crate::Matrix;
use crate::circuit::{Packing, TILE_SUMS};
use crate::prepared::{Prepared, Terms, runs};
use packfed_ring::{Generator, parallel};
use packfed_rlwe::device::Engine;
use packfed_rlwe::{Ciphertext, Fresh, PublicKey, Released, Residues, SecretKey};
use std::ops::Range;

/// `2^BAND_LEVELS` sums are made and folded at a time, which bounds the memory.
const BAND_LEVELS: u32 = 8;
/// Plaintexts that the fused path transforms, and multiplies while they are in cache.
const FUSED_TERMS: usize = 4;

/// The first `inputs` ciphertexts of the request for `vector`.
pub fn encrypt(
    packing: &dyn Packing,
    secret: &SecretKey,
    vector: &Residues,
    inputs: usize,
    generator: &mut Generator,
) -> Vec<Fresh> {
    parallel::map(
        generator.split(inputs).into_iter().enumerate(),
        |(input, mut generator)| {
            secret.encrypt(
                packing.message(vector, input, &mut generator),
                &mut generator,
            )
        },
    )
}

/// The sums in `band`, which starts on a tile's edge, for each of the `requests`. `public` may be
/// absent if the circuit hoists nothing.
pub fn sums(
    packing: &dyn Packing,
    public: Option<&PublicKey>,
    matrix: &Prepared,
    requests: &[Vec<impl Clone + Into<Ciphertext> + Sync>],
    band: Range<usize>,
) -> Vec<Vec<Ciphertext>> {
    if let Some(resident) = &matrix.resident {
        return resident.sums(packing, public, matrix, requests, band, 0);
    }
    let circuit = packing.circuit();
    let zeros = |_| {
        parallel::map(band.clone(), |_| {
            Ciphertext::zero(circuit.ring(packing.parameters()))
        })
    };
    let mut sums: Vec<_> = requests.iter().map(zeros).collect();
    let hoisting = (circuit.hoisted.len() > 1)
        .then(|| public.expect("a circuit that hoists is given the key"));
    for (index, terms) in Terms::tiles(circuit, matrix.inputs).into_iter().enumerate() {
        let inputs = parallel::map(
            requests
                .iter()
                .flat_map(|request| &request[terms.inputs.clone()]),
            |input| expanded(packing, input),
        );
        let (inputs, powers): (Vec<_>, _) = (
            inputs.iter().collect(),
            &circuit.hoisted[terms.hoisted.clone()],
        );
        let (mut jobs, mut fused) = (Vec::new(), Vec::new());
        let mut rest: Vec<_> = sums.iter_mut().map(|sums| sums.iter_mut()).collect();
        for rows in runs(band.clone(), TILE_SUMS) {
            match matrix
                .tiles
                .get(index * circuit.sums.div_ceil(TILE_SUMS) + rows.start / TILE_SUMS)
            {
                Some(panels) => {
                    let outputs: Vec<_> = rest
                        .iter_mut()
                        .flat_map(|sums| sums.take(rows.len()))
                        .collect();
                    jobs.push((outputs, panels));
                }
                None => fused.extend(
                    rows.map(|sum| (sum, rest.iter_mut().filter_map(Iterator::next).collect())),
                ),
            }
        }
        parallel::map(jobs, |(outputs, panels)| match hoisting {
            Some(public) => public.add_hoisted_products(outputs, panels, &inputs, powers),
            None => Ciphertext::add_panel_products(outputs, panels, &inputs),
        });
        if let Some(entries) = matrix.matrix.as_ref().filter(|_| !fused.is_empty()) {
            let images = hoisting.map(|public| {
                parallel::map(&inputs, |&input| images(packing, public, input, powers))
            });
            let inputs = images
                .as_ref()
                .map_or(inputs, |images| images.iter().flatten().collect());
            parallel::map(fused, |(sum, outputs)| {
                add_fused(packing, entries, sum, &terms, &inputs, outputs)
            });
        }
    }
    sums
}

/// A request's ciphertext, ready to be multiplied.
pub fn expanded(packing: &dyn Packing, input: &(impl Clone + Into<Ciphertext>)) -> Ciphertext {
    let mut input: Ciphertext = input.clone().into();
    input.divide(packing.scaled_by());
    input
}

fn images(
    packing: &dyn Packing,
    public: &PublicKey,
    input: &Ciphertext,
    powers: &[usize],
) -> Vec<Ciphertext> {
    let mut images = vec![Ciphertext::zero(packing.parameters().full()); powers.len()];
    public.add_images(&mut images, input.clone(), powers);
    images
}

/// Adds `terms` to one sum of each vector, transforming the plaintexts as they are needed.
fn add_fused(
    packing: &dyn Packing,
    matrix: &Matrix,
    sum: usize,
    terms: &Terms,
    inputs: &[&Ciphertext],
    mut outputs: Vec<&mut Ciphertext>,
) {
    let mut done = 0;
    for part in terms.split(FUSED_TERMS) {
        let plaintexts = part.plaintexts(packing, matrix, sum);
        for (output, inputs) in outputs.iter_mut().zip(inputs.chunks(terms.len())) {
            output.add_products(
                &inputs[done..]
                    .iter()
                    .copied()
                    .zip(&plaintexts)
                    .collect::<Vec<_>>(),
            );
        }
        done += part.len();
    }
}

/// Folds `nodes` through `levels` of the tree, after passing each through `leaf`. Going depth first
/// uses each node while it is in cache.
fn climb(
    packing: &dyn Packing,
    public: &PublicKey,
    nodes: Vec<Ciphertext>,
    levels: Range<u32>,
    leaf: &(dyn Fn(Ciphertext) -> Ciphertext + Sync),
) -> Vec<Ciphertext> {
    if levels.is_empty() {
        return parallel::map(nodes, leaf);
    }
    let (top, mut nodes) = (levels.end - 1, nodes.into_iter().peekable());
    let subtrees = std::iter::from_fn(|| {
        nodes
            .peek()
            .is_some()
            .then(|| nodes.by_ref().take(1 << levels.len()).collect())
    });
    parallel::map(subtrees, |subtree| {
        let mut children = climb(packing, public, subtree, levels.start..top, leaf).into_iter();
        packing.merge(
            public,
            top,
            children.next().expect("a subtree has a node"),
            children.next(),
        )
    })
}

/// Folds sums by the first `levels` of the tree.
pub fn fold(
    packing: &dyn Packing,
    public: &PublicKey,
    sums: Vec<Ciphertext>,
    levels: u32,
) -> Vec<Ciphertext> {
    match (packfed_device::chosen(), packing.packer()) {
        (Some(device), Some(packer)) if levels > 0 => {
            let engine = Engine::new(device, packing.parameters());
            engine.fetch(&engine.fold(public, packer, engine.send(&sums), 0..levels))
        }
        _ => fold_here(packing, public, sums, levels),
    }
}

fn fold_here(
    packing: &dyn Packing,
    public: &PublicKey,
    sums: Vec<Ciphertext>,
    levels: u32,
) -> Vec<Ciphertext> {
    climb(packing, public, sums, 0..levels, &|sum| {
        packing.leaf(public, sum.raised(packing.parameters().full()))
    })
}

/// For each of the `requests`, the ciphertexts that hold its results.
pub fn evaluate(
    packing: &dyn Packing,
    public: &PublicKey,
    matrix: &Prepared,
    requests: &[Vec<impl Clone + Into<Ciphertext> + Sync>],
) -> Vec<Vec<Ciphertext>> {
    let circuit = packing.circuit();
    let in_band = circuit.levels.min(BAND_LEVELS);
    let mut nodes = vec![Vec::new(); requests.len()];
    for band in runs(0..circuit.sums, 1 << BAND_LEVELS) {
        let folded = match &matrix.resident {
            Some(resident) if in_band > 0 && packing.packer().is_some() => {
                resident.sums(packing, Some(public), matrix, requests, band, in_band)
            }
            _ => {
                let sums = sums(packing, Some(public), matrix, requests, band).into_iter();
                sums.map(|sums| fold_here(packing, public, sums, in_band))
                    .collect()
            }
        };
        for (nodes, folded) in nodes.iter_mut().zip(folded) {
            nodes.extend(folded);
        }
    }
    parallel::map(nodes, |nodes| {
        climb(packing, public, nodes, in_band..circuit.levels, &|node| {
            node
        })
    })
}

/// Takes one vector's results through the exit, each plus its part of `mask`.
pub fn release(
    packing: &dyn Packing,
    public: &PublicKey,
    results: Vec<Ciphertext>,
    mask: Option<&Residues>,
    generator: &mut Generator,
) -> Vec<Released> {
    let generators = generator.split(results.len());
    parallel::map(
        results.into_iter().zip(generators).enumerate(),
        |(reply, (result, mut generator))| {
            let (wanted, first) = (
                packing.wanted(reply),
                reply * packing.circuit().reply_results,
            );
            let mask = mask.map(|mask| mask.select(first..first + wanted.len()));
            public.release(result, &wanted, mask.as_ref(), &mut generator)
        },
    )
}
