//! Secret-key encryption over the paper's primes, and keys for PackLWEs.

use packfed_ring::{Automorphism, Coefficients, Evaluations, Generator, Poly, Ring};
use packfed_rlwe::Packer;

/// The two primes of a result, and the special prime (the paper's Equation 10).
pub const PRIMES: [u64; 3] = [
    (1 << 34) + (1 << 27) + 1,
    (1 << 34) + (1 << 19) + 1,
    (1 << 38) + (1 << 23) + 1,
];

/// Results are signed integers of this many bits.
///
/// That leaves 2^21 for noise in the 68 bits of a result. A key switch adds a deviation of about 16,
/// mostly by rounding, and twelve levels raise it to 16 * 2^12 / sqrt(3), under 2^15.3. The rounding
/// of the scale adds at most 2^45 / 2^38, and the fresh noise is smaller still.
pub const RESULT_BITS: u32 = 46;

/// `[b, a]`, whose phase is `b + a s`.
pub type Ciphertext<Form = Evaluations> = [Poly<Form>; 2];

/// The ring of all three primes.
pub fn full_ring(degree: usize) -> Ring {
    Ring::new(degree, &PRIMES)
}

/// A ternary secret.
pub struct SecretKey(Poly);

impl SecretKey {
    /// A new key in the full `ring`.
    pub fn new(ring: &Ring, generator: &mut Generator) -> Self {
        Self(Poly::from_small(ring, &generator.ternary(ring.degree())).forward())
    }

    /// The ring of its ciphertexts.
    pub fn ring(&self) -> &Ring {
        self.0.ring()
    }

    fn hide(&self, mut phase: Poly<Coefficients>, generator: &mut Generator) -> Ciphertext {
        phase.add_small(&generator.errors(self.ring().degree()));
        let a = Poly::uniform(self.ring(), generator);
        let (mut b, mut mask) = (phase.forward(), Poly::zero(self.ring()));
        mask.add_products(&[[&a, &self.0]]);
        b -= &mask;
        [b, a]
    }

    /// One ciphertext for each `N` values, which lie at the powers `0, -1, -2, ...`.
    pub fn encrypt(&self, vector: &[i32], generator: &mut Generator) -> Vec<Ciphertext> {
        let degree = self.ring().degree();
        let scale = PRIMES.map(i128::from).iter().product::<i128>() >> RESULT_BITS;
        let encrypt = |values: &[i32]| {
            let message = Poly::from_rows(self.ring(), |_, modulus, row| {
                for (index, &value) in values.iter().enumerate() {
                    let sign = if index == 0 { 1 } else { -1 };
                    row[(degree - index) % degree] =
                        modulus.residue(sign * scale * i128::from(value));
                }
            });
            self.hide(message, generator)
        };
        vector.chunks(degree).map(encrypt).collect()
    }

    /// For each level of PackLWEs and then each of two digits, the secret's image times the special
    /// prime, modulo the digit's prime alone.
    pub fn switching_keys(&self, generator: &mut Generator) -> Vec<Ciphertext> {
        let degree = self.ring().degree();
        let mut keys = Vec::new();
        for level in 0..degree.ilog2() {
            let automorphism = Automorphism::new(degree, Packer::power(degree, degree, level));
            for prime in &PRIMES[..2] {
                let mut image = self.0.mapped(&automorphism);
                image.scale(|modulus| u64::from(modulus.value() == *prime) * (PRIMES[2] % prime));
                keys.push(self.hide(image.inverse(), generator));
            }
        }
        keys
    }

    /// The values at `places` of a ciphertext in the base ring.
    pub fn decrypt(&self, ciphertext: &Ciphertext<Coefficients>, places: &[usize]) -> Vec<i64> {
        let [mut phase, a] = ciphertext.clone().map(Poly::forward);
        phase.add_products(&[[&a, &self.0]]);
        let unit = 128 - RESULT_BITS;
        let round =
            |fraction: u128| (fraction.wrapping_add(1 << (unit - 1)) as i128 >> unit) as i64;
        let fractions = phase.inverse().fractions(places.iter().copied());
        fractions.into_iter().map(round).collect()
    }
}
