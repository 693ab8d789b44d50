//! The modulus, derived from the values' width and the number of owners.

use packfed_ring::{ERROR_VARIANCE, MAX_BITS, Ring, bits::packed_len, ntt_primes};
use packfed_rlwe::{DEGREES, Error, Result};

/// The most uploads in a sum.
pub const MAX_OWNERS: usize = 10_000;

/// The first eight primes of this width or more fall short of a power of two by under 1%.
const MIN_BITS: u32 = 30;

/// The squared number of deviations that a sum of errors passes with probability below 2^-80, as
/// `2 exp(-113 / 2)` is. So 2^40 values are all right, but for a chance of 2^-40.
const SQUARED_TAIL: f64 = 113.0;

/// A ring in which `owners` integers of at most `2^(bits - 1)` in size add up exactly.
pub struct Parameters {
    pub(crate) ring: Ring,
    pub(crate) bits: u32,
    pub(crate) owners: usize,
    shift: u32,
}

/// The largest noise of a sum of `uploads`.
pub(crate) fn noise(uploads: usize) -> u64 {
    ((SQUARED_TAIL * ERROR_VARIANCE * uploads as f64) as u64).isqrt() + 1
}

impl Parameters {
    /// The narrowest secure ones.
    pub fn new(bits: u32, owners: usize) -> Result<Self> {
        if !(1..=MAX_OWNERS).contains(&owners) || bits == 0 {
            return Err(Error::Unsupported(format!(
                "a sum takes 1 to {MAX_OWNERS} owners, and values of a bit or more"
            )));
        }
        let shift = (2 * noise(owners)).ilog2() + 1;
        // The sum has `owners * 2^bits + 1` values, `Δ` apart. The spare eighth of the range covers
        // the one, and what the primes lack of a power of two.
        let width = bits.saturating_add(shift + (owners + owners / 8 + 1).ilog2() + 1);
        let count = width.div_ceil(MAX_BITS);
        let each = width.div_ceil(count).max(MIN_BITS);
        let secure = |&&(_, limit): &&(usize, u32)| each.saturating_mul(count) <= limit;
        let (degree, _) = DEGREES.iter().find(secure).ok_or_else(|| {
            Error::Unsupported(format!(
                "no secure modulus holds a sum of {owners} values of {bits} bits"
            ))
        })?;
        let primes: Vec<_> = ntt_primes(each).take(count as usize).collect();
        Ok(Self {
            ring: Ring::new(*degree, &primes),
            bits,
            owners,
            shift,
        })
    }

    /// The factors of the modulus.
    pub fn primes(&self) -> Vec<u64> {
        self.ring.moduli().map(|prime| prime.value()).collect()
    }

    /// The logarithm of `Δ`.
    pub fn shift(&self) -> u32 {
        self.shift
    }

    /// The bytes of an upload, or a sum, of `count` values.
    pub fn size(&self, count: usize) -> usize {
        self.ring.moduli().len() * packed_len(count, self.ring.last_prime().bits())
    }
}
