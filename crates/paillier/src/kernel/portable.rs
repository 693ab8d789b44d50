//! One lane of 60-bit limbs with 128-bit column sums: no carries until a column is done.

use super::montgomery::{self, Lanes};
use super::{Kernel, Modulus};

/// With `HALVES`, a model of one IFMA lane, which tests that kernel's logic on any processor.
#[derive(Clone, Copy)]
struct Scalar<const RADIX: usize, const HALVES: bool>;

impl<const RADIX: usize, const HALVES: bool> Lanes for Scalar<RADIX, HALVES> {
    const SPAN: usize = 1;
    type Limb = u64;
    type Sum = u128;

    #[inline(always)]
    fn view(words: &[u64]) -> &[u64] {
        words
    }
    #[inline(always)]
    fn view_mut(words: &mut [u64]) -> &mut [u64] {
        words
    }
    #[inline(always)]
    fn splat(self, word: u64) -> u64 {
        word
    }
    #[inline(always)]
    fn widen(self, limb: u64) -> u128 {
        limb.into()
    }
    #[inline(always)]
    fn add(self, a: u128, b: u128) -> u128 {
        a + b
    }
    #[inline(always)]
    fn mul_low(self, sum: u128, a: u64, b: u64) -> u128 {
        let product = u128::from(a) * u128::from(b);
        sum + if HALVES {
            product % (1 << RADIX)
        } else {
            product
        }
    }
    #[inline(always)]
    fn mul_high(self, sum: u128, a: u64, b: u64) -> u128 {
        let product = u128::from(a) * u128::from(b);
        sum + if HALVES { product >> RADIX } else { 0 }
    }
    #[inline(always)]
    fn quotient(self, sum: u128, factor: u64) -> u64 {
        (sum as u64).wrapping_mul(factor) % (1 << RADIX)
    }
    #[inline(always)]
    fn split(self, sum: u128) -> (u64, u128) {
        (sum as u64 % (1 << RADIX), sum >> RADIX)
    }
    #[inline(always)]
    fn xor(self, a: u64, b: u64) -> u64 {
        a ^ b
    }
    #[inline(always)]
    fn and(self, a: u64, b: u64) -> u64 {
        a & b
    }
    #[inline(always)]
    fn equal(self, a: u64, b: u64) -> u64 {
        // Opaque, so that the optimiser cannot turn the masked scan back into an indexed load.
        std::hint::black_box(u64::from(a == b).wrapping_neg())
    }
    #[inline(always)]
    fn permute(self, entries: &[u64], _: u64) -> u64 {
        entries[0]
    }
}

const fn kernel<const RADIX: usize, const HALVES: bool, const T: usize>() -> Kernel {
    fn multiply<const RADIX: usize, const HALVES: bool, const T: usize, const SQUARE: bool>(
        modulus: &Modulus,
        x: &[u64],
        y: &[u64],
        out: &mut [u64],
    ) {
        montgomery::multiply::<_, T, SQUARE>(Scalar::<RADIX, HALVES>, modulus, x, y, out);
    }
    Kernel {
        lanes: 1,
        span: 1,
        tile: T,
        radices: RADIX..=RADIX,
        sum_bits: 128,
        multiply: multiply::<RADIX, HALVES, T, false>,
        square: multiply::<RADIX, HALVES, T, true>,
        choose_own: |table, digits, out| {
            montgomery::choose_own(Scalar::<RADIX, HALVES>, table, digits, out);
        },
        choose_shared: |table, digits, out| {
            montgomery::choose_shared(Scalar::<RADIX, HALVES>, table, digits, out);
        },
    }
}

pub(super) static PORTABLE: Kernel = kernel::<60, false, 3>();
#[cfg(test)]
pub(crate) static IFMA_MODEL: Kernel = kernel::<52, true, 5>();
