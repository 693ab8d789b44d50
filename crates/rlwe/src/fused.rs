//! Products with plaintexts that are made, transformed and used up without leaving the cache.

use crate::Ciphertext;
use packfed_ring::{Coefficients, Poly};

/// Plaintexts that are multiplied in one pass over a sum.
const TERMS: usize = 4;

impl Ciphertext {
    /// Adds to each of `sums` every input times its own plaintext. `fill(sum, input, out)` writes all
    /// of that plaintext's coefficients, which are not negative and are below every prime.
    ///
    /// The work goes prime by prime, so that one transform's tables and a few sums fit the
    /// second-level cache, and each input is fetched once for all the sums.
    pub fn add_fused_products(
        sums: &mut [Self],
        inputs: &[Self],
        fill: impl Fn(usize, usize, &mut [u64]),
    ) {
        let ring = inputs[0].ring();
        // Polynomials start on cache lines, which the kernels need for their speed.
        let one_prime = ring.prefix(1);
        let mut scratch = vec![Poly::<Coefficients>::zero(&one_prime); TERMS];
        let mut plaintexts: Vec<_> = scratch
            .iter_mut()
            .flat_map(|poly| poly.rows_mut())
            .map(|(_, row)| row)
            .collect();
        let primes = Self::rows_by_prime(sums, ring).into_iter();
        for (prime, (mut sums, ntt)) in primes.zip(ring.transforms()).enumerate() {
            for (run, inputs) in inputs.chunks(TERMS).enumerate() {
                for (sum, halves) in sums.iter_mut().enumerate() {
                    for (term, plaintext) in plaintexts[..inputs.len()].iter_mut().enumerate() {
                        fill(sum, run * TERMS + term, plaintext);
                        ntt.forward(plaintext);
                    }
                    for (half, out) in halves.iter_mut().enumerate() {
                        let pairs = inputs.iter().zip(&plaintexts);
                        let pairs = pairs.map(|(input, factor)| [input.rows(prime)[half], factor]);
                        ntt.modulus().add_products(out, &pairs.collect::<Vec<_>>());
                    }
                }
            }
        }
    }
}
