//! Private signed integers of one public width.

use crate::natural::read_bits;
use crate::{Error, require};
use zeroize::Zeroizing;

/// Integers from −2^bits to 2^bits − 1, each in the same number of two's complement words.
pub struct Integers {
    words: Zeroizing<Vec<u64>>,
    stride: usize,
    bits: usize,
}

impl Integers {
    /// From `stride` words an integer, least significant first.
    pub fn new(words: Vec<u64>, stride: usize, bits: usize) -> Result<Self, Error> {
        let words = Zeroizing::new(words);
        require(
            stride > 0 && words.len().is_multiple_of(stride),
            "an integer is cut short",
        )?;
        let integers = Self {
            words,
            stride,
            bits,
        };
        let mut excess = 0;
        for i in 0..integers.len() {
            for start in (bits..64 * stride).step_by(64) {
                excess |= integers.field(i, start, 64) ^ integers.sign(i);
            }
        }
        (excess == 0)
            .then_some(integers)
            .ok_or(Error::TooWide(bits + 1))
    }

    /// `count` integers, where `field(index, first bit)` gives 64 bits of one. The bits past the
    /// sign are ignored.
    pub(crate) fn build(
        count: usize,
        bits: usize,
        mut field: impl FnMut(usize, usize) -> u64,
    ) -> Self {
        let stride = bits / 64 + 1;
        let unused = 63 - bits % 64;
        let mut words = Zeroizing::new(vec![0; count * stride]);
        for (i, integer) in words.chunks_exact_mut(stride).enumerate() {
            integer
                .iter_mut()
                .enumerate()
                .for_each(|(j, word)| *word = field(i, 64 * j));
            integer[stride - 1] = ((integer[stride - 1] << unused) as i64 >> unused) as u64;
        }
        Self {
            words,
            stride,
            bits,
        }
    }

    /// All the words, and how many an integer takes.
    pub fn words(&self) -> (&[u64], usize) {
        (&self.words, self.stride)
    }

    pub(crate) fn len(&self) -> usize {
        self.words.len() / self.stride
    }

    pub(crate) fn bits(&self) -> usize {
        self.bits
    }

    fn sign(&self, index: usize) -> u64 {
        (self.words[(index + 1) * self.stride - 1] as i64 >> 63) as u64
    }

    /// `count` ≤ 64 bits of an integer, from bit `start`.
    pub(crate) fn field(&self, index: usize, start: usize, count: usize) -> u64 {
        let words = &self.words[index * self.stride..][..self.stride];
        read_bits(words, self.sign(index), start, count)
    }
}
