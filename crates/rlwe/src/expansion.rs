//! For many senders and one key holder: encryption under the public key, the expansion of one
//! ciphertext into many, and the decryption of a reply whose results have several moduli.

use crate::{Ciphertext, PlainModulus, PublicKey, Released, Residues, SecretKey, Sizes};
use packfed_ring::{Coefficients, Poly, Ring, parallel};

impl From<Poly<Coefficients>> for Ciphertext {
    /// An encoded message that nothing hides yet. [`PublicKey::forward`] encrypts it.
    fn from(message: Poly<Coefficients>) -> Self {
        Self {
            a: Poly::zero(message.ring()),
            b: message.forward(),
        }
    }
}

/// Splits a message by its coefficients' positions modulo `2^levels`: [`crate::Packer`] in reverse.
pub struct Expander {
    /// `X^-(2^level)`.
    shifts: Vec<Poly>,
}

impl Expander {
    /// A tree in the full `ring`.
    pub fn new(ring: &Ring, levels: u32) -> Self {
        let shift = |level: u32| Poly::monomial(ring, 2 * ring.degree() - (1 << level));
        Self {
            shifts: (0..levels).map(shift).collect(),
        }
    }

    /// Each level's automorphism, which negates the odd multiples of `2^level` and fixes the even.
    pub fn powers(degree: usize, levels: u32) -> Vec<usize> {
        (0..levels).map(|level| 1 + (degree >> level)).collect()
    }

    /// The noise of a result, from an input's. Each level at most doubles what came before it.
    pub fn noise(sizes: &Sizes, levels: u32, input: f64) -> f64 {
        4f64.powi(levels as i32) * (input + sizes.switch_noise() / 3.0)
    }

    /// Result `c` has `2^levels` times the coefficient of `X^(c + k 2^levels)` at `X^(k 2^levels)`.
    /// The classes from `count` on must hold zeros. It takes `count - 1` key switches.
    pub fn expand(&self, public: &PublicKey, input: Ciphertext, count: usize) -> Vec<Ciphertext> {
        let ring = input.ring().clone();
        let powers = Self::powers(ring.degree(), self.shifts.len() as u32);
        let mut classes = vec![input];
        for (level, (shift, power)) in self.shifts.iter().zip(powers).enumerate() {
            let odd = parallel::map(classes.iter_mut().enumerate(), |(class, even)| {
                if class + (1 << level) >= count {
                    even.scale(|_| 2);
                    return None;
                }
                let (mut image, mut odd) = (Ciphertext::zero(&ring), Ciphertext::zero(&ring));
                public.add_image(&mut image, even.clone(), power);
                let mut difference = image.clone();
                difference.scale(|prime| prime.neg(1));
                difference += even;
                odd.add_products(&[(&difference, shift)]);
                *even += &image;
                Some(odd)
            });
            classes.extend(odd.into_iter().flatten());
        }
        classes
    }
}

impl SecretKey {
    /// [`Self::decrypt_exact`], where each run of `run` results has its own modulus.
    pub fn decrypt_runs(
        &self,
        released: &Released,
        wanted: &[usize],
        run: usize,
        moduli: impl Iterator<Item = PlainModulus>,
    ) -> Vec<Residues> {
        let round = |(phases, modulus): (_, PlainModulus)| {
            assert!(modulus.bits() <= self.parameters.sizes().demand().precision);
            modulus.round(phases)
        };
        let phases = self.phases(released, wanted);
        phases.chunks(run).zip(moduli).map(round).collect()
    }
}
