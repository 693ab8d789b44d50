//! From a vector's residues back to its fractions.

use crate::residue;
use num_bigint::BigInt;
use packfed_ring::{Modulus, parallel};

/// Fractions over their least common denominator.
#[derive(Debug, PartialEq)]
pub struct Fractions {
    /// One for each entry.
    pub numerators: Vec<BigInt>,
    /// Positive.
    pub denominator: BigInt,
}

/// The vector with these residues whose numerators and common denominator are at most `2^bits`.
/// `None` if there is none, or if the primes' product is too small to tell: at most `2^(2 bits + 1)`.
pub fn reconstruct(residues: &[(Modulus, Vec<u64>)], bits: u64) -> Option<Fractions> {
    let (integers, modulus) = chinese_remainders(residues);
    if modulus.bits() <= 2 * bits + 1 {
        return None;
    }
    let bound = BigInt::from(1) << bits;
    let (mut numerators, mut denominator) = (Vec::<BigInt>::new(), BigInt::from(1));
    for integer in integers {
        // The first denominator is most of every other's, so the later entries take few steps.
        let (numerator, more) = fraction(integer * &denominator % &modulus, &modulus, &bound);
        numerators.iter_mut().for_each(|earlier| *earlier *= &more);
        numerators.push(numerator);
        denominator *= more;
        if denominator > bound {
            return None;
        }
    }
    let within = |x: &BigInt| x.magnitude() <= bound.magnitude();
    numerators.iter().all(within).then_some(Fractions {
        numerators,
        denominator,
    })
}

/// Garner's algorithm: each entry modulo the product of the primes, and that product.
fn chinese_remainders(residues: &[(Modulus, Vec<u64>)]) -> (Vec<BigInt>, BigInt) {
    let mut modulus = BigInt::from(1);
    let step = |(prime, _): &(Modulus, _)| {
        let before = modulus.clone();
        modulus *= prime.value();
        (prime.inverse(residue(&before, *prime)), before)
    };
    let steps: Vec<_> = residues.iter().map(step).collect();
    let entries = residues.first().map_or(0, |(_, vector)| vector.len());
    let integers = parallel::map(0..entries, |entry| {
        let mut x = BigInt::ZERO;
        for ((prime, vector), (inverse, before)) in residues.iter().zip(&steps) {
            let lacking = vector[entry] + prime.neg(residue(&x, *prime));
            x += before * prime.mul(lacking, *inverse);
        }
        x
    });
    (integers, modulus)
}

/// Euclid's algorithm, stopped at the first remainder within `bound`. If `x` is a fraction of two
/// numbers within the bound, and the modulus exceeds twice its square, this is that fraction (Wang).
fn fraction(x: BigInt, modulus: &BigInt, bound: &BigInt) -> (BigInt, BigInt) {
    let (mut before, mut now) = ((modulus.clone(), BigInt::ZERO), (x, BigInt::from(1)));
    while now.0 > *bound {
        let quotient = &before.0 / &now.0;
        let next = (before.0 - &quotient * &now.0, before.1 - quotient * &now.1);
        before = std::mem::replace(&mut now, next);
    }
    if now.1 < BigInt::ZERO {
        return (-now.0, -now.1);
    }
    now
}
