//! Polynomials as the beats of a 256-bit stream.

use crate::scheme::Ciphertext;
use packfed_ring::{Poly, Ring};

/// One transfer, lowest byte first.
pub type Beat = [u8; 32];

/// A ciphertext's beat has a lane of this many bytes for each residue: three of `b`, then three of `a`.
const LANE: usize = 5;

/// One beat for each coefficient or evaluation. A base-ring ciphertext leaves two lanes zero.
pub fn of_ciphertext<Form>(ciphertext: &Ciphertext<Form>) -> Vec<Beat> {
    let mut beats = vec![Beat::default(); ciphertext[0].ring().degree()];
    for (half, poly) in ciphertext.iter().enumerate() {
        for prime in 0..poly.ring().moduli().len() {
            for (beat, residue) in beats.iter_mut().zip(poly.row(prime)) {
                beat[LANE * (3 * half + prime)..][..LANE]
                    .copy_from_slice(&residue.to_le_bytes()[..LANE]);
            }
        }
    }
    beats
}

/// The ciphertexts one after another.
pub fn of_ciphertexts<Form>(ciphertexts: &[Ciphertext<Form>]) -> Vec<Beat> {
    ciphertexts.iter().flat_map(of_ciphertext).collect()
}

/// A product's packet: the vector, and then the plaintexts, eight coefficients a beat.
pub fn of_product(vector: &[Ciphertext], plaintexts: &[Vec<i32>]) -> Vec<Beat> {
    let eights = plaintexts.iter().flat_map(|plaintext| plaintext.chunks(8));
    let beats = eights.map(|eight| std::array::from_fn(|i| eight[i / 4].to_le_bytes()[i % 4]));
    of_ciphertexts(vector).into_iter().chain(beats).collect()
}

/// What [`of_ciphertext`] wrote; `None` for another length or a residue out of range.
pub fn to_ciphertext<Form>(ring: &Ring, beats: &[Beat]) -> Option<Ciphertext<Form>> {
    let mut valid = beats.len() == ring.degree();
    let ciphertext = [0, 1].map(|half| {
        Poly::from_rows(ring, |prime, modulus, row| {
            for (residue, beat) in row.iter_mut().zip(beats) {
                let lane = &beat[LANE * (3 * half + prime)..][..LANE];
                *residue = lane
                    .iter()
                    .rev()
                    .fold(0, |high, &byte| high << 8 | u64::from(byte));
                valid &= *residue < modulus.value();
            }
        })
    });
    valid.then_some(ciphertext)
}
