//! The secure generator, and the distributions drawn from it.

use crate::{Kernel, Modulus};
use aes::Aes256;
use aes::cipher::{KeyIvInit, StreamCipher};
use zeroize::Zeroizing;

/// Coin flips on each side of the centred binomial error.
const FLIPS: u32 = 21;
/// The error's variance (a deviation of 3.24), which also bounds its tails as a Gaussian's would.
pub const ERROR_VARIANCE: f64 = FLIPS as f64 / 2.0;

/// The key of a [`Generator`].
#[derive(Clone)]
pub struct Seed(Zeroizing<[u8; Self::BYTES]>);

impl Seed {
    /// Its length.
    pub const BYTES: usize = 32;

    /// A seed from the operating system.
    pub fn fresh() -> Self {
        let mut seed = Self::from([0; Self::BYTES]);
        getrandom::fill(&mut *seed.0).expect("the operating system gives no randomness");
        seed
    }

    /// Its bytes.
    pub fn as_bytes(&self) -> &[u8; Self::BYTES] {
        &self.0
    }
}

impl From<[u8; Seed::BYTES]> for Seed {
    fn from(bytes: [u8; Seed::BYTES]) -> Self {
        Self(Zeroizing::new(bytes))
    }
}

/// AES-256 in counter mode. A seed gives the same values on every machine.
pub struct Generator(ctr::Ctr64LE<Aes256>);

impl Generator {
    /// The stream of `seed`.
    pub fn new(seed: &Seed) -> Self {
        Self(ctr::Ctr64LE::new(seed.as_bytes().into(), &[0; 16].into()))
    }

    /// A stream seeded by the operating system.
    pub fn fresh() -> Self {
        Self::new(&Seed::fresh())
    }

    /// A seed for an independent stream. Publishing it tells nothing of this one.
    pub fn seed(&mut self) -> Seed {
        let mut seed = Seed::from([0; Seed::BYTES]);
        self.0.write_keystream(&mut *seed.0);
        seed
    }

    /// `count` independent streams, so that threads can draw in any order.
    pub fn split(&mut self, count: usize) -> Vec<Self> {
        (0..count).map(|_| Self::new(&self.seed())).collect()
    }

    /// Uniform words.
    pub fn words(&mut self, out: &mut [u64]) {
        self.0.write_keystream(bytemuck::cast_slice_mut(out));
        out.iter_mut().for_each(|word| *word = u64::from_le(*word));
    }

    /// Uniform 128-bit words.
    pub fn wide_words(&mut self, count: usize) -> Vec<u128> {
        let mut words = vec![0; count];
        self.0.write_keystream(bytemuck::cast_slice_mut(&mut words));
        words.into_iter().map(u128::from_le).collect()
    }

    /// Exactly uniform residues, by rejection.
    pub fn uniform(&mut self, modulus: Modulus, out: &mut [u64]) {
        let (q, mask) = (modulus.value(), (1 << modulus.bits()) - 1);
        self.words(out);
        let rejected = modulus.kernel.vectorised(
            #[inline(always)]
            || {
                let mut any = false;
                for word in out.iter_mut() {
                    *word &= mask;
                    any |= *word >= q;
                }
                any
            },
        );
        if rejected {
            for word in out {
                while *word >= q {
                    self.words(std::slice::from_mut(word));
                    *word &= mask;
                }
            }
        }
    }

    /// One value from each of `count` words.
    #[inline(always)]
    fn draw(&mut self, count: usize, value: impl Fn(u64) -> i64) -> Zeroizing<Vec<i64>> {
        let mut values = Zeroizing::new(vec![0i64; count]);
        self.words(bytemuck::cast_slice_mut(&mut values));
        Kernel::best().vectorised(
            #[inline(always)]
            || values.iter_mut().for_each(|x| *x = value(*x as u64)),
        );
        values
    }

    /// Values uniform in {-1, 0, 1}, to within 2^-62.
    pub fn ternary(&mut self, count: usize) -> Zeroizing<Vec<i64>> {
        self.draw(count, |word| ((3 * (word >> 2)) >> 62) as i64 - 1)
    }

    /// Errors of variance [`ERROR_VARIANCE`].
    pub fn errors(&mut self, count: usize) -> Zeroizing<Vec<i64>> {
        // The heads of one side plus the tails of the other are binomial too.
        self.draw(count, |word| {
            i64::from((word >> (64 - 2 * FLIPS)).count_ones()) - i64::from(FLIPS)
        })
    }
}
