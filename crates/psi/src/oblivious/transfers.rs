//! The base transfers ("The Simplest Protocol for Oblivious Transfer", Chou and Orlandi).
//!
//! One side offers `A = aG`. For a secret bit `c` the other sends `B = bG + cA`, which is uniform.
//! The two keys are hashes of `aB` and `a(B - A)`, and the chooser knows `bA`: the one of its bit.

use super::extension::{Row, WIDTH};
use crate::group::decode;
use crate::{Error, POINT_BYTES};
use curve25519_dalek::traits::Identity;
use curve25519_dalek::{RistrettoPoint, Scalar};
use packfed_ring::{Generator, Seed};
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use subtle::{Choice, ConditionallySelectable};
use zeroize::Zeroizing;

const DOMAIN: &[u8] = b"packfed-V01-transfer";

fn scalar(generator: &mut Generator) -> Zeroizing<Scalar> {
    let mut wide = Zeroizing::new([0; 64]);
    for half in wide.chunks_mut(Seed::BYTES) {
        half.copy_from_slice(generator.seed().as_bytes());
    }
    Zeroizing::new(Scalar::from_bytes_mod_order_wide(&wide))
}

fn key(choice: &[u8; POINT_BYTES], shared: RistrettoPoint) -> Seed {
    let hash = Sha256::new_with_prefix(DOMAIN).chain_update(choice);
    Seed::from(<[u8; 32]>::from(
        hash.chain_update(shared.compress().0).finalize(),
    ))
}

/// The side that gets both keys of each transfer.
pub struct Offer {
    secret: Zeroizing<Scalar>,
    pub point: RistrettoPoint,
}

impl Offer {
    pub fn new(generator: &mut Generator) -> Self {
        let secret = scalar(generator);
        let point = RistrettoPoint::mul_base(&secret);
        Self { secret, point }
    }

    /// The keys for the bit 0, and those for 1.
    pub fn keys(&self, choices: &[u8]) -> Result<(Vec<Seed>, Vec<Seed>), Error> {
        let shift = *self.secret * self.point;
        let pairs = choices.as_chunks().0.par_iter().map(|choice| {
            let shared = *self.secret * decode(choice)?;
            Ok((key(choice, shared), key(choice, shared - shift)))
        });
        pairs.collect()
    }
}

/// The message that chooses by each of `bits`, and the keys chosen.
pub fn choose(
    offer: RistrettoPoint,
    bits: &Row,
    generator: &mut Generator,
) -> (Vec<u8>, Vec<Seed>) {
    let generators = generator.split(WIDTH).into_par_iter().enumerate();
    let (choices, keys): (Vec<_>, _) = generators
        .map(|(i, mut generator)| {
            let secret = scalar(&mut generator);
            let bit = Choice::from((bits[i / 64] >> (i % 64) & 1) as u8);
            let shift = RistrettoPoint::conditional_select(&Identity::identity(), &offer, bit);
            let choice = (RistrettoPoint::mul_base(&secret) + shift).compress().0;
            (choice, key(&choice, *secret * offer))
        })
        .unzip();
    (choices.concat(), keys)
}
