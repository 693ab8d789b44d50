//! The CKKS encoding of real numbers: `N/2` slots that multiply one by one and can be rotated.

use crate::double::{Cosines, Double};
use packfed_ring::{Coefficients, Generator, Kernel, Poly, Ring};

/// Coefficients are cut in two here, so that each part fits a kernel's input.
const HALF: u32 = 42;
const RADIX: f64 = (1u64 << HALF) as f64;

/// Slot `j` is the polynomial's value at `zeta^(5^j)`, for `zeta = exp(i pi / N)`.
pub struct SlotEncoder {
    degree: usize,
    cosines: Cosines,
    /// `5^j mod 2N`.
    powers: Vec<usize>,
}

impl SlotEncoder {
    /// The largest coefficient that can be encoded.
    pub const MAX_SCALE: f64 = RADIX * RADIX;
    /// The largest mean of a coefficient's rounding error, relative to the largest value encoded:
    /// an allowance of 80 roundings of a pair of doubles, which a test holds against big integers.
    pub const BIAS: f64 = 1e-30;

    /// The encoder for `degree`.
    pub fn new(degree: usize) -> Self {
        let powers = (0..degree / 2)
            .map(|slot| Self::rotation(degree, slot))
            .collect();
        Self {
            degree,
            cosines: Cosines::new(degree / 2),
            powers,
        }
    }

    /// The power of the automorphism that moves each slot `steps` to the left.
    pub fn rotation(degree: usize, steps: usize) -> usize {
        5usize.wrapping_pow(steps as u32) % (2 * degree)
    }

    /// The plaintext whose slot `j` is `scale * slot(j)`. Each coefficient is rounded up or down at
    /// random, so the errors are independent, centred, and have a variance of at most 1/4.
    pub fn encode(
        &self,
        ring: &Ring,
        slot: impl Fn(usize) -> i32,
        scale: f64,
        generator: &mut Generator,
    ) -> Poly<Coefficients> {
        let slots = self.degree / 2;
        let mut values = vec![0.0; slots];
        for (j, power) in self.powers.iter().enumerate() {
            values[power / 4] = slot(j).into();
        }
        // Real slots make coefficient `N - i` the negative of coefficient `i`.
        let mut coefficients = self.cosines.analyse(&values);
        coefficients.push(Double::default());
        coefficients.extend_from_within(1..slots);
        coefficients[slots + 1..].reverse();
        coefficients[slots + 1..].iter_mut().for_each(|x| *x = -*x);

        let (mut low, mut high) = (vec![0; self.degree], vec![0; self.degree]);
        generator.words(&mut low);
        let factor = Double::from(scale / slots as f64);
        Kernel::best().vectorised(
            #[inline(always)]
            || {
                // `x + 2^(HALF + 1)`, read from the mantissa.
                let raised =
                    |x: f64| (x + (2.0 * RADIX + (1u64 << 52) as f64)).to_bits() & ((1 << 52) - 1);
                for ((low, high), &coefficient) in low.iter_mut().zip(&mut high).zip(&coefficients)
                {
                    let Double(value, tail) = coefficient * factor;
                    let top = (value / RADIX).round_ties_even();
                    let rest = value - top * RADIX;
                    let dither = f64::from_bits(1f64.to_bits() | *low >> 12) - 1.0;
                    let whole = rest.floor();
                    (*low, *high) = (
                        raised(whole + (rest - whole + tail + dither).floor()),
                        raised(top),
                    );
                }
            },
        );
        debug_assert!(
            high.iter().all(|&top| top < 4 << HALF),
            "the premise of MAX_SCALE"
        );
        Poly::from_rows(ring, |_, prime, row| {
            let offset = prime.residue(-((2 << HALF) + (2 << (2 * HALF))));
            prime.combine(
                row,
                0,
                offset,
                &[(&low, 1), (&high, prime.residue(1 << HALF))],
            );
        })
    }

    /// The coefficients that fix the mean of each class of slots modulo `period`, and nothing else.
    ///
    /// Summing the rotations by multiples of `period` is a trace, which only zeroes coefficients. So
    /// dropping the others is rotate-and-sum, with no rotation, done before anyone decrypts.
    pub fn trace(&self, period: usize) -> Vec<usize> {
        (0..period)
            .map(|i| i * (self.degree / 2 / period))
            .collect()
    }

    /// The mean of each class of slots, from the coefficients that [`Self::trace`] lists.
    pub fn decode_means(&self, mut coefficients: Vec<f64>) -> Vec<f64> {
        let period = coefficients.len();
        coefficients[1..].iter_mut().for_each(|x| *x *= 2.0);
        let values = self.cosines.synthesise(&coefficients);
        self.powers[..period]
            .iter()
            .map(|power| values[power / 4 % period])
            .collect()
    }
}
