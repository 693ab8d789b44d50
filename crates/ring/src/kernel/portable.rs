//! The IFMA lanes in plain Rust: one lane is the portable kernel, and eight test IFMA's logic anywhere.

use super::integer::{Integers, LOW_BITS};
use super::lanes::Registers;
use std::array::from_fn;

#[derive(Clone, Copy)]
pub struct Portable<const W: usize>;

impl<const W: usize> Registers for Portable<W> {
    const WIDTH: usize = W;
    type Vector = [u64; W];

    #[inline(always)]
    fn load(self, words: &[u64]) -> [u64; W] {
        from_fn(|i| words[i])
    }

    #[inline(always)]
    fn store(self, x: [u64; W], words: &mut [u64]) {
        words[..W].copy_from_slice(&x);
    }

    #[inline(always)]
    fn splat(self, word: u64) -> [u64; W] {
        [word; W]
    }

    #[inline(always)]
    fn load_packed<const BYTES: usize>(self, bytes: &[u8]) -> [u64; W] {
        let word = |i| u64::from_le(bytemuck::pod_read_unaligned(&bytes[i * BYTES..][..8]));
        from_fn(|i| word(i) & ((1 << (8 * BYTES)) - 1))
    }

    #[inline(always)]
    fn shuffle(self, x: [u64; W], indices: &[u16]) -> [u64; W] {
        from_fn(|i| x[usize::from(indices[i]) % W])
    }

    #[inline(always)]
    fn transpose(self, rows: [[u64; W]; 8]) -> [[u64; W]; 8] {
        from_fn(|row| from_fn(|lane| rows[row / W * W + lane][row % W]))
    }
}

impl<const W: usize> Integers for Portable<W> {
    #[inline(always)]
    fn add(self, x: [u64; W], y: [u64; W]) -> [u64; W] {
        from_fn(|i| x[i].wrapping_add(y[i]))
    }

    #[inline(always)]
    fn sub(self, x: [u64; W], y: [u64; W]) -> [u64; W] {
        from_fn(|i| x[i].wrapping_sub(y[i]))
    }

    #[inline(always)]
    fn min(self, x: [u64; W], y: [u64; W]) -> [u64; W] {
        from_fn(|i| x[i].min(y[i]))
    }

    #[inline(always)]
    fn low(self, x: [u64; W]) -> [u64; W] {
        from_fn(|i| x[i] & LOW_BITS)
    }

    #[inline(always)]
    fn high(self, x: [u64; W]) -> [u64; W] {
        from_fn(|i| x[i] >> 52)
    }

    #[inline(always)]
    fn add_low_product(self, sum: [u64; W], x: [u64; W], y: [u64; W]) -> [u64; W] {
        from_fn(|i| sum[i] + (x[i].wrapping_mul(y[i]) & LOW_BITS))
    }

    #[inline(always)]
    fn add_high_product(self, sum: [u64; W], x: [u64; W], y: [u64; W]) -> [u64; W] {
        debug_assert!(x.iter().chain(&y).all(|&factor| factor <= LOW_BITS));
        from_fn(|i| sum[i] + ((u128::from(x[i]) * u128::from(y[i] << 12)) >> 64) as u64)
    }
}
