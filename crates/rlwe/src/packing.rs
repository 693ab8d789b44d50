//! PackLWEs: merges ciphertexts whose results lie at every `stride`-th coefficient into one.
//!
//! This is Algorithms 1 and 2 of "SAFE: A Scalable Homomorphic Encryption Accelerator for Vertical
//! Federated Learning", with the shift halving at each level, where the paper prints it as constant.

use crate::{Ciphertext, PublicKey, Sizes};
use packfed_ring::{Poly, Ring};

/// The tree that merges up to `2^levels` ciphertexts. Leaves `2i` and `2i + 1` meet at level 0.
/// Each level doubles the results, so the caller divides by `2^levels` first.
pub struct Packer {
    pub(crate) stride: usize,
    /// `X^(stride / 2^(level + 1))`.
    pub(crate) shifts: Vec<Poly>,
}

impl Packer {
    /// A tree in the full `ring`; `2^levels` divides `stride`.
    pub fn new(ring: &Ring, stride: usize, levels: u32) -> Self {
        assert!(stride.is_power_of_two() && levels <= stride.ilog2());
        Self {
            stride,
            shifts: (1..=levels)
                .map(|level| Poly::monomial(ring, stride >> level))
                .collect(),
        }
    }

    /// The automorphism of `level`: it fixes both inputs' results, and negates what lies midway.
    pub fn power(degree: usize, stride: usize, level: u32) -> usize {
        1 + ((2 * degree / stride) << level)
    }

    /// The noise that a tree adds. A result passes one node a level, and each later level doubles it.
    pub fn noise(sizes: &Sizes, levels: u32) -> f64 {
        sizes.switch_noise() * (4f64.powi(levels as i32) - 1.0) / 3.0
    }

    /// How far the tree moves the results of leaf number `index`.
    pub fn offset(&self, index: usize) -> usize {
        (0..self.shifts.len())
            .map(|level| (index >> level & 1) * (self.stride >> (level + 1)))
            .sum()
    }

    /// One node. Places that hold no result are left with partial products, which the exit drops.
    pub fn merge(
        &self,
        public: &PublicKey,
        level: u32,
        mut left: Ciphertext,
        right: Option<Ciphertext>,
    ) -> Ciphertext {
        let Some(mut right) = right else {
            left.scale(|_| 2);
            return left;
        };
        let shift = &self.shifts[level as usize];
        left.b.butterfly(&mut right.b, shift);
        left.a.butterfly(&mut right.a, shift);
        let power = Self::power(left.ring().degree(), self.stride, level);
        public.add_image(&mut left, right, power);
        left
    }
}
