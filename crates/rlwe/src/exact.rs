//! The exact encodings of integers modulo `t`: as coefficients, and as slots that multiply one by one.

use crate::residues::{HALF, halves};
use crate::{Parameters, PlainModulus, Residues};
use packfed_ring::{Coefficients, Evaluations, Generator, Kernel, Modulus, Poly, Ring};

/// Moves plaintexts, which are polynomials modulo `t`, to and from the ciphertexts' ring.
pub struct ExactEncoder {
    modulus: PlainModulus,
    plain: Ring,
    base: Ring,
}

impl ExactEncoder {
    /// The encoder for `parameters` whose primes avoid those of `modulus`.
    pub fn new(modulus: PlainModulus, parameters: &Parameters) -> Self {
        let base = parameters.base().clone();
        Self {
            modulus,
            plain: Ring::new(base.degree(), &modulus.primes()),
            base,
        }
    }

    /// The plaintext with `values` at the given powers of `X`, which may be negative.
    pub fn coefficients(
        &self,
        values: &[u128],
        power: impl Fn(usize) -> isize,
    ) -> Poly<Coefficients> {
        let degree = self.plain.degree();
        let (mut low, mut high) = (vec![0; degree], vec![0; degree]);
        for (index, &value) in values.iter().enumerate() {
            let power = power(index);
            let at = power as usize & (degree - 1);
            [low[at], high[at]] = halves(if power < 0 {
                self.modulus.value() - value
            } else {
                value
            });
        }
        Poly::from_rows(&self.plain, |_, prime, row| {
            prime.combine(row, 0, 0, &[(&low, 1), (&high, prime.residue(1 << HALF))]);
        })
    }

    /// The plaintext with up to `N` `values` in its first slots, and zeros in the rest.
    pub fn slots(&self, values: &[i64]) -> Poly<Coefficients> {
        let lift =
            |_, prime: Modulus, row: &mut [u64]| prime.lift(&mut row[..values.len()], values);
        Poly::<Evaluations>::from_rows(&self.plain, lift).inverse()
    }

    /// The slots of the plaintext with these `N` coefficients.
    pub fn read_slots(&self, coefficients: &Residues) -> Residues {
        let slots = self
            .coefficients(coefficients.values(), |index| index as isize)
            .forward();
        let (low, high) = self.mixed_radix(slots, |_| 0);
        let radix = u128::from(self.modulus.primes()[0]);
        let values = low
            .iter()
            .zip(high)
            .map(|(&low, high)| u128::from(low) + radix * u128::from(high));
        self.modulus.residues(values.collect())
    }

    /// Garner's digits of `x + offset`, which is `low + t_0 high`.
    fn mixed_radix<Form>(
        &self,
        x: Poly<Form>,
        offset: impl Fn(Modulus) -> u64,
    ) -> (Vec<u64>, Vec<u64>) {
        let mut primes = self.plain.moduli();
        let first = primes.next().expect("t has a prime");
        let (mut low, mut high) = (vec![0; self.plain.degree()], vec![0; self.plain.degree()]);
        first.combine(&mut low, 0, offset(first), &[(x.row(0), 1)]);
        if let Some(second) = primes.next() {
            let inverse = second.inverse(first.value());
            let terms = [(x.row(1), inverse), (&low[..], second.neg(inverse))];
            second.combine(&mut high, 0, second.mul(offset(second), inverse), &terms);
        }
        (low, high)
    }

    /// `plaintext` as a factor for ciphertexts, with coefficients within `t / 2` of zero.
    pub fn multiplier(&self, plaintext: Poly<Coefficients>) -> Poly {
        self.multiplier_in(&self.base, plaintext)
    }

    /// The same, for ciphertexts of another `ring` than the base one.
    pub fn multiplier_in(&self, ring: &Ring, plaintext: Poly<Coefficients>) -> Poly {
        let half = (self.modulus.value() / 2) as i128;
        let (low, high) = self.mixed_radix(plaintext, |prime| prime.residue(half));
        let radix = self.modulus.primes()[0];
        let lifted = Poly::<Coefficients>::from_rows(ring, |_, prime, row| {
            prime.combine(
                row,
                0,
                prime.residue(-half),
                &[(&low, 1), (&high, radix % prime.value())],
            );
        });
        lifted.forward()
    }

    /// `q m / t` for the plaintext `m`, rounded up or down at random so that the error has mean zero
    /// whatever `m` is. Multiples of `t` vanish modulo `q`, so sums may wrap at no cost in noise.
    ///
    /// With `r_i = q m / (t / t_i) mod t_i`, the integer part is `-sum(r_i / t_i)` computed modulo
    /// `q`, and the fractional part is `sum(r_i / t_i)` computed in the reals.
    pub fn message(
        &self,
        mut plaintext: Poly<Coefficients>,
        generator: &mut Generator,
    ) -> Poly<Coefficients> {
        plaintext.scale(|prime| {
            prime.product(
                self.base
                    .moduli()
                    .map(Modulus::value)
                    .chain([self.plain.cofactor_inverse(prime)]),
            )
        });
        let primes = self.modulus.primes();
        let last = primes.len() - 1;
        let weights = [1.0 / primes[0] as f64, last as f64 / primes[last] as f64];
        let mut carries = vec![0; self.base.degree()];
        generator.words(&mut carries);
        Kernel::best().vectorised(
            #[inline(always)]
            || {
                for ((carry, &x), &y) in carries
                    .iter_mut()
                    .zip(plaintext.row(0))
                    .zip(plaintext.row(last))
                {
                    let dither = f64::from_bits(1f64.to_bits() | *carry >> 12) - 1.0;
                    let sum = dither + x as i64 as f64 * weights[0] + y as i64 as f64 * weights[1];
                    *carry = u64::from(sum >= 1.0) + u64::from(sum >= 2.0);
                }
            },
        );
        Poly::from_rows(&self.base, |_, prime, row| {
            let parts = primes
                .iter()
                .enumerate()
                .map(|(i, &t)| (plaintext.row(i), prime.neg(prime.inverse(t))));
            prime.combine(
                row,
                0,
                0,
                &parts.chain([(&carries[..], 1)]).collect::<Vec<_>>(),
            );
        })
    }
}
