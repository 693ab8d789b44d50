//! The plaintext modulus `t`, and cleartext vectors modulo it: messages, masks and additive shares.

use crate::limbs::Limbs;
use crate::parameters::MAX_PRECISION;
use crate::wire::{Reader, Wire, out_of_range};
use crate::{Error, Result};
use packfed_ring::{Fraction, Generator, Kernel, MAX_BITS, Modulus, ntt_primes};

/// A product of one or two NTT primes, just under a power of two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlainModulus {
    value: u128,
    first_prime: u64,
}

/// Where a value is cut in two, so that each half fits a kernel's input.
pub(crate) const HALF: u32 = MAX_PRECISION / 2;

pub(crate) fn halves(value: u128) -> [u64; 2] {
    [value as u64 & ((1 << HALF) - 1), (value >> HALF) as u64]
}

impl From<Modulus> for PlainModulus {
    fn from(prime: Modulus) -> Self {
        Self {
            value: prime.value().into(),
            first_prime: prime.value(),
        }
    }
}

impl PlainModulus {
    /// The narrowest modulus.
    pub const MIN_BITS: u32 = 24;

    /// The modulus just under `2^bits`.
    pub fn new(bits: u32) -> Result<Self> {
        if !(Self::MIN_BITS..=MAX_PRECISION).contains(&bits) {
            let range = format!("{} to {MAX_PRECISION}", Self::MIN_BITS);
            return Err(Error::Unsupported(format!(
                "a plaintext modulus has {range} bits, not {bits}"
            )));
        }
        let first_bits = if bits <= MAX_BITS { bits } else { bits / 2 };
        let first_prime = ntt_primes(first_bits)
            .next()
            .expect("there are such primes");
        let second =
            (bits > first_bits).then(|| ntt_primes(bits - first_bits).find(|&p| p != first_prime));
        let value = u128::from(first_prime) * u128::from(second.flatten().unwrap_or(1));
        Ok(Self { value, first_prime })
    }

    /// `t`.
    pub fn value(self) -> u128 {
        self.value
    }

    /// Its width.
    pub fn bits(self) -> u32 {
        self.value.ilog2() + 1
    }

    /// Its prime factors.
    pub fn primes(self) -> Vec<u64> {
        let second = (self.value / u128::from(self.first_prime)) as u64;
        [self.first_prime, second]
            .into_iter()
            .filter(|&prime| prime > 1)
            .collect()
    }

    /// `x` brought from `[-t, t)` into `[0, t)`.
    fn wrap(self, x: i128) -> u128 {
        (x + (self.value as i128 & (x >> 127))) as u128
    }

    fn centre(self, value: u128) -> i128 {
        let half = self.value as i128 / 2;
        self.wrap(value as i128 + half - self.value as i128) as i128 - half
    }

    /// Signed integers, each within `t / 2`.
    pub fn encode(self, values: impl IntoIterator<Item = i128>) -> Result<Residues> {
        let mut largest = 0;
        let values = values.into_iter().map(|x| {
            largest = x.unsigned_abs().max(largest);
            self.wrap(x)
        });
        let values = values.collect();
        if largest > self.value / 2 {
            return Err(Error::PastBound {
                what: "a plaintext's magnitude".into(),
                found: largest as f64,
                limit: (self.value / 2) as f64,
            });
        }
        Ok(self.residues(values))
    }

    pub(crate) fn residues(self, values: Vec<u128>) -> Residues {
        debug_assert!(values.iter().all(|&value| value < self.value));
        Residues {
            modulus: self,
            values,
        }
    }

    /// Exactly uniform values, by rejection.
    pub fn uniform(self, count: usize, generator: &mut Generator) -> Residues {
        let mut values = Vec::with_capacity(count);
        while values.len() < count {
            let drawn = generator.wide_words(count - values.len()).into_iter();
            values.extend(
                drawn
                    .map(|word| word >> (128 - self.bits()))
                    .filter(|&value| value < self.value),
            );
        }
        self.residues(values)
    }

    /// The values whose fractions of `t` are nearest to `phases`.
    pub fn round(self, phases: &[u128]) -> Residues {
        // 90 bits of the phase, in two parts that `t` multiplies without overflow.
        let round = |phase: &u128| {
            let (high, low) = (phase >> 83, (phase >> 38) & ((1 << 45) - 1));
            let nearest = (high * self.value + ((low * self.value) >> 45) + (1 << 44)) >> 45;
            self.wrap(nearest as i128 - self.value as i128)
        };
        self.residues(phases.iter().map(round).collect())
    }

    /// The wire size of `count` values.
    pub fn bytes(self, count: usize) -> usize {
        Limbs::bytes(count, self.bits())
    }

    /// Reads `count` values.
    pub fn read(self, reader: &mut Reader, count: usize) -> Result<Residues> {
        let values = Limbs::read(reader, count, self.bits())?.values();
        let in_range = values.iter().all(|&value| value < self.value);
        in_range
            .then(|| self.residues(values))
            .ok_or_else(out_of_range)
    }
}

/// A vector modulo `t`.
#[derive(Clone, Debug, PartialEq)]
pub struct Residues {
    modulus: PlainModulus,
    values: Vec<u128>,
}

impl Residues {
    /// `t`.
    pub fn modulus(&self) -> PlainModulus {
        self.modulus
    }

    /// The values, in `[0, t)`.
    pub fn values(&self) -> &[u128] {
        &self.values
    }

    /// The values, within `t / 2` of zero.
    pub fn centred(&self) -> impl Iterator<Item = i128> {
        self.values.iter().map(|&value| self.modulus.centre(value))
    }

    /// The centred value at `index`, if there is one.
    pub fn centred_at(&self, index: usize) -> Option<i128> {
        self.values
            .get(index)
            .map(|&value| self.modulus.centre(value))
    }

    /// The values at `indices`.
    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        self.modulus.residues(
            indices
                .into_iter()
                .map(|index| self.values[index])
                .collect(),
        )
    }

    /// Refuses values of another modulus.
    pub fn check_modulus(&self, modulus: PlainModulus) -> Result<()> {
        Error::check_count(
            "bits of modulus",
            self.modulus.bits() as usize,
            modulus.bits() as usize,
        )
    }

    /// `parts`, end to end.
    pub fn join(modulus: PlainModulus, parts: impl IntoIterator<Item = Self>) -> Result<Self> {
        let mut values = Vec::new();
        for part in parts {
            part.check_modulus(modulus)?;
            values.extend(part.values);
        }
        Ok(modulus.residues(values))
    }

    /// `-self`.
    pub fn negated(&self) -> Self {
        self.modulus.residues(
            self.values
                .iter()
                .map(|&x| self.modulus.wrap(-(x as i128)))
                .collect(),
        )
    }

    /// `self - other`.
    pub fn minus(&self, other: &Self) -> Result<Self> {
        other.check_modulus(self.modulus)?;
        Error::check_count("values", other.values.len(), self.values.len())?;
        let pairs = self.values.iter().zip(&other.values);
        Ok(self.modulus.residues(
            pairs
                .map(|(&x, &y)| self.modulus.wrap(x as i128 - y as i128))
                .collect(),
        ))
    }

    /// `self + other`.
    pub fn plus(&self, other: &Self) -> Result<Self> {
        self.minus(&other.negated())
    }

    /// The sum, as a vector of one.
    pub fn total(&self) -> Self {
        self.modulus
            .residues(vec![self.values.iter().sum::<u128>() % self.modulus.value])
    }

    /// The dot product with each of `rows`, which have this vector's length.
    pub fn times<'a>(&self, rows: impl Iterator<Item = &'a [i32]>) -> Self {
        // A product is below 2^(31 + LIMB), so a run of them fits 63 bits.
        const LIMB: u32 = 24;
        const RUN: usize = 1 << (32 - LIMB);
        let limb = |shift: u32| {
            self.values
                .iter()
                .map(|value| (value >> shift) as i32 & ((1 << LIMB) - 1))
                .collect()
        };
        let limbs: Vec<Vec<i32>> = (0..self.modulus.bits())
            .step_by(LIMB as usize)
            .map(limb)
            .collect();
        let dot = |row: &[i32], limb: &[i32]| -> i128 {
            assert_eq!(row.len(), limb.len());
            Kernel::best().vectorised(
                #[inline(always)]
                || {
                    let mut total = 0;
                    for (row, limb) in row.chunks(RUN).zip(limb.chunks(RUN)) {
                        let products = row
                            .iter()
                            .zip(limb)
                            .map(|(&x, &y)| i64::from(x) * i64::from(y));
                        total += i128::from(products.sum::<i64>());
                    }
                    total
                },
            )
        };
        let t = self.modulus.value as i128;
        let horner = |row| {
            limbs.iter().rfold(0, |sum, limb| {
                ((sum << LIMB) + dot(row, limb)).rem_euclid(t)
            }) as u128
        };
        self.modulus.residues(rows.map(horner).collect())
    }

    /// Each value over `t`, in units of 2^-128; short by less than four.
    pub(crate) fn fractions(&self) -> impl Iterator<Item = u128> {
        let [low, high] = [1, 1 << HALF].map(|weight| Fraction::new(weight, self.modulus.value));
        self.values
            .iter()
            .map(|&value| halves(value))
            .map(move |[x, y]| low.times(x).wrapping_add(high.times(y)))
    }
}

impl Wire for Residues {
    fn write(&self, out: &mut Vec<u8>) {
        Limbs::new(&self.values, self.modulus.bits()).write(out);
    }
}
