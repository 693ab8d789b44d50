//! The number-theoretic transform modulo one prime, and the order of its evaluations.

use crate::Modulus;
use crate::kernel::transform::{TILE, Tabulate, Transform, Twiddles};

/// Evaluates polynomials modulo `X^N + 1` at the odd powers of a `2N`-th root of unity.
pub struct Ntt {
    modulus: Modulus,
    degree: usize,
    forward: Twiddles,
    inverse: Twiddles,
}

fn reverse_bits(index: usize, degree: usize) -> usize {
    index.reverse_bits() >> (usize::BITS - degree.ilog2())
}

impl Ntt {
    /// The transform of `degree` values: a power of two, at least 512.
    pub fn new(modulus: Modulus, degree: usize) -> Self {
        assert!(degree.is_power_of_two() && degree >= 8 * TILE);
        let tabulate = |root: u64, normaliser: u64| {
            let mut tree = Self::tree(modulus, degree, root, 1);
            (tree[0], tree[1]) = (normaliser, modulus.mul(tree[1], normaliser));
            modulus.kernel.run(Tabulate {
                modulus: modulus.value(),
                tree: &tree,
            })
        };
        let root = modulus.root_of_unity(2 * degree as u64);
        let inverse = tabulate(modulus.inverse(root), modulus.inverse(degree as u64));
        Self {
            modulus,
            degree,
            forward: tabulate(root, 1),
            inverse,
        }
    }

    /// `factor` times each power of `root` below `degree`, in bit-reversed order.
    pub fn tree(modulus: Modulus, degree: usize, root: u64, factor: u64) -> Vec<u64> {
        let mut tree = vec![0; degree];
        let powers = std::iter::successors(Some(factor), |&power| Some(modulus.mul(power, root)));
        for (exponent, power) in powers.take(degree).enumerate() {
            tree[reverse_bits(exponent, degree)] = power;
        }
        tree
    }

    /// The prime.
    pub fn modulus(&self) -> Modulus {
        self.modulus
    }

    /// From coefficients to evaluations.
    pub fn forward(&self, values: &mut [u64]) {
        assert_eq!(values.len(), self.degree);
        self.modulus.kernel.run(Transform::<true> {
            values,
            twiddles: &self.forward,
        });
    }

    /// From evaluations to coefficients.
    pub fn inverse(&self, values: &mut [u64]) {
        assert_eq!(values.len(), self.degree);
        self.modulus.kernel.run(Transform::<false> {
            values,
            twiddles: &self.inverse,
        });
    }

    /// The power of [`Modulus::root_of_unity`] at which evaluation `index` is taken.
    pub fn exponent(degree: usize, index: usize) -> usize {
        2 * reverse_bits(index, degree) + 1
    }
}

/// The map `X -> X^power`, which permutes evaluations. In bit-reversed order it maps each aligned
/// run of `2^k` onto another, so a register of the image is a shuffle of one register.
pub struct Automorphism {
    pub(crate) sources: Vec<u16>,
}

impl Automorphism {
    /// The map for an odd `power`.
    pub fn new(degree: usize, power: usize) -> Self {
        assert!(power % 2 == 1 && degree <= 1 << u16::BITS);
        let source = |index| {
            let exponent = Ntt::exponent(degree, index) * power % (2 * degree);
            reverse_bits(exponent / 2, degree) as u16
        };
        Self {
            sources: (0..degree).map(source).collect(),
        }
    }

    /// For each evaluation of an image, the one that it is taken from.
    pub fn sources(&self) -> &[u16] {
        &self.sources
    }

    /// Permutes one prime's evaluations.
    pub(crate) fn apply(&self, out: &mut [u64], evaluations: &[u64]) {
        assert!(
            out.len() == self.sources.len() && evaluations.len() == out.len() && !out.is_empty()
        );
        // The mask changes no index; it lets the compiler drop the bounds check.
        let mask = evaluations.len() - 1;
        for (out, &source) in out.iter_mut().zip(&self.sources) {
            *out = evaluations[usize::from(source) & mask];
        }
    }
}
