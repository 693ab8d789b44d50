//! The aggregator's secret for one prime.

use packfed_ring::{Generator, Modulus};
use zeroize::Zeroizing;

/// A uniform matrix `R` and vector `r`. For an invertible `A`, the system `(A R) w* = b + A r` is
/// then uniform (the paper's Lemma 4). `R` is singular with probability near `1 / p`, and its prime
/// is then dropped like one that divides the determinant.
pub struct Mask {
    prime: Modulus,
    size: usize,
    /// The rows of `[R r]`.
    entries: Zeroizing<Vec<u64>>,
}

impl Mask {
    /// A new one for `size` unknowns, from the operating system's randomness alone.
    pub fn draw(prime: Modulus, size: usize) -> Self {
        let mut entries = Zeroizing::new(vec![0; size * (size + 1)]);
        Generator::fresh().uniform(prime, &mut entries);
        Self {
            prime,
            size,
            entries,
        }
    }

    /// Its modulus.
    pub fn prime(&self) -> Modulus {
        self.prime
    }

    /// The number of unknowns.
    pub fn size(&self) -> usize {
        self.size
    }

    /// An entry of `[R r; 0 1]`, which `[A b]` is multiplied by.
    pub(crate) fn entry(&self, row: usize, column: usize) -> u64 {
        if row == self.size {
            return u64::from(column == self.size);
        }
        self.entries[row * (self.size + 1) + column]
    }

    /// `w = R w* - r`.
    pub fn remove(&self, masked: &[u64]) -> Vec<u64> {
        assert_eq!(masked.len(), self.size);
        let unknown = |row: &[u64]| {
            let terms = row.iter().zip(masked);
            let sum: i128 = terms.map(|(&r, &w)| i128::from(r) * i128::from(w)).sum();
            self.prime.residue(sum - i128::from(row[self.size]))
        };
        self.entries.chunks(self.size + 1).map(unknown).collect()
    }
}
