//! Big integers outside the lanes: constant-time for their width, and wiped when dropped.

use crypto_bigint::{BoxedUint, ConcatenatingMul, CtAssign, Gcd, NonZero, Resize};
use packfed_ring::Generator;
use zeroize::Zeroizing;

/// A non-negative integer of a public width.
#[derive(Clone)]
pub(crate) struct Natural(Zeroizing<BoxedUint>);

impl From<BoxedUint> for Natural {
    fn from(value: BoxedUint) -> Self {
        Self(Zeroizing::new(value))
    }
}

/// `count` ≤ 64 bits of `words` from bit `start`; `beyond` stands for the words past the end.
pub(crate) fn read_bits(words: &[u64], beyond: u64, start: usize, count: usize) -> u64 {
    let word = |i| u128::from(*words.get(i).unwrap_or(&beyond));
    let pair = word(start / 64) | word(start / 64 + 1) << 64;
    (pair >> (start % 64) & ((1 << count) - 1)) as u64
}

/// Flips the bits of `words` that are set in `bits << start`, dropping those past the end.
pub(crate) fn flip_bits(words: &mut [u64], start: usize, bits: u64) {
    let pair = u128::from(bits) << (start % 64);
    for (word, half) in words.iter_mut().skip(start / 64).zip([pair, pair >> 64]) {
        *word ^= half as u64;
    }
}

impl Natural {
    /// Room for `bits`, filled from zero by `fill`.
    pub fn build(bits: usize, fill: impl FnOnce(&mut [u64])) -> Self {
        let mut value = BoxedUint::zero_with_precision(bits as u32);
        fill(value.as_mut_words());
        value.into()
    }

    pub fn power_of_two(exponent: usize) -> Self {
        Self::build(exponent + 1, |words| flip_bits(words, exponent, 1))
    }

    /// Uniform below 2^bits, for a multiple of 64.
    pub fn random(bits: usize, generator: &mut Generator) -> Self {
        Self::build(bits, |words| generator.words(words))
    }

    pub fn one() -> Self {
        Self::power_of_two(0)
    }

    /// From little-endian bytes.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        BoxedUint::from_le_slice_truncated(bytes, 8 * bytes.len().max(1) as u32).into()
    }

    /// Fills `bytes`, whose length is a multiple of 8, little-endian.
    pub fn write(&self, bytes: &mut [u8]) {
        for (i, chunk) in bytes.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            *chunk = self.field(64 * i, 64).to_le_bytes();
        }
    }

    pub fn inner(&self) -> &BoxedUint {
        &self.0
    }

    pub fn words(&self) -> &[u64] {
        self.0.as_words()
    }

    pub fn field(&self, start: usize, count: usize) -> u64 {
        read_bits(self.words(), 0, start, count)
    }

    pub fn bits(&self) -> usize {
        self.0.bit_width() as usize
    }

    pub fn width(&self) -> usize {
        self.0.bits_precision() as usize
    }

    pub fn resized(&self, bits: usize) -> Self {
        self.inner().resize_unchecked(bits as u32).into()
    }

    pub fn add(&self, other: &Self) -> Self {
        self.0.concatenating_add(other.inner()).into()
    }

    /// For `other` ≤ `self`.
    pub fn sub(&self, other: &Self) -> Self {
        self.0.wrapping_sub(other.inner()).into()
    }

    pub fn mul(&self, other: &Self) -> Self {
        self.0.concatenating_mul(other.inner()).into()
    }

    fn divisor(&self) -> Zeroizing<NonZero<BoxedUint>> {
        Zeroizing::new(self.inner().clone().into_nz().expect("moduli are positive"))
    }

    pub fn div_rem(&self, divisor: &Self) -> (Self, Self) {
        let (quotient, remainder) = self.0.div_rem(&*divisor.divisor());
        (quotient.into(), remainder.into())
    }

    pub fn rem(&self, modulus: &Self) -> Self {
        self.div_rem(modulus).1
    }

    pub fn mul_mod(&self, other: &Self, modulus: &Self) -> Self {
        self.mul(other).rem(modulus)
    }

    /// `rem` for a value below `multiple` times the modulus: far cheaper than dividing.
    pub fn reduce(mut self, modulus: &Self, multiple: usize) -> Self {
        for _ in 1..multiple {
            let (difference, negative) = self.0.underflowing_sub(modulus.inner());
            self.0.ct_assign(Self::from(difference).inner(), !negative);
        }
        self.resized(modulus.width())
    }

    /// For values below the modulus.
    pub fn sub_mod(&self, other: &Self, modulus: &Self) -> Self {
        self.add(modulus).sub(other).reduce(modulus, 2)
    }

    /// The inverse modulo an odd number, if there is one.
    pub fn inverse(&self, modulus: &Self) -> Option<Self> {
        let odd = Zeroizing::new(modulus.inner().clone().into_odd().into_option()?);
        let inverse = self.rem(modulus).0.invert_odd_mod(&odd);
        inverse.into_option().map(Self::from)
    }

    /// An odd number's inverse modulo 2^64. Newton's step doubles the correct bits, of which the
    /// number itself has three.
    pub fn inverse_word(&self) -> u64 {
        let low = self.words()[0];
        (0..5).fold(low, |x, _| {
            x.wrapping_mul(2u64.wrapping_sub(low.wrapping_mul(x)))
        })
    }

    pub fn gcd(&self, other: &Self) -> Self {
        self.0.gcd(other.inner()).into()
    }
}
