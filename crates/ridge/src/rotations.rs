//! The paper's layout (its section 5.2), with the product of Jiang, Kim, Lauter and Song.
//!
//! Each prime has its own keys, and its own upload: `A` as `d` rotations (type L), serialised by
//! columns into slots. Times the `d` rotations of `R` (type R), slot by slot, they sum to `A R`.
//! Unlike the paper's, a reply leaves through the flooding exit.

use crate::Mask;
use packfed_exact::System;
use packfed_ring::{Coefficients, Generator, MAX_BITS, Modulus, Poly};
use packfed_rlwe::wire::{Reader, Wire};
use packfed_rlwe::{
    Ciphertext, DEGREES, Demand, Error, ExactEncoder, Forwarded, Parameters, PublicKey, Released,
    Result, SecretKey, Sizes, noise,
};

/// The plan for one prime.
pub struct Plan {
    prime: Modulus,
    size: usize,
    parameters: Parameters,
    encoder: ExactEncoder,
}

/// The sum of the uploads so far: each rotation's ciphertexts, then that of `b`.
#[derive(Default)]
pub struct Merged(Vec<Ciphertext>);

/// Rotation `k` of a matrix, by columns. `entry` gets the row, the inner index and the column, of
/// which a type-L encoding reads the first two, and a type-R encoding the last two.
pub(crate) fn rotation(
    size: usize,
    k: usize,
    entry: impl Fn(usize, usize, usize) -> u64,
) -> Vec<i64> {
    let places = (0..size * size).map(|at| (at % size, at / size));
    let values = places.map(|(row, column)| entry(row, (row + column + k) % size, column));
    values.map(|value| value as i64).collect()
}

impl Plan {
    /// For `size` unknowns, and the uploads of so many `owners`.
    pub fn new(prime: Modulus, size: usize, owners: usize) -> Result<Self> {
        let derive = |&(degree, _): &(usize, u32)| {
            let demand = Demand {
                degree,
                precision: MAX_BITS,
                switches_keys: false,
                approximate: false,
            };
            let merged = owners as f64 * (noise::encryption_of_zero(degree) + noise::FRESH);
            let deviation = (merged * (degree * (size + 1)) as f64).sqrt();
            Sizes::derive(demand, |_| {
                noise::TAIL * deviation * prime.value() as f64 / 2.0
            })
        };
        let sizes = (DEGREES.iter().filter(|(degree, _)| size <= *degree)).find_map(derive);
        let sizes = sizes.ok_or_else(|| Error::Unsupported("the system is too large".into()))?;
        let parameters = Parameters::new(sizes, &[prime.value()]);
        Ok(Self {
            prime,
            size,
            encoder: ExactEncoder::new(prime.into(), &parameters),
            parameters,
        })
    }

    fn slots(&self) -> usize {
        self.parameters.sizes().degree()
    }

    /// The ciphertexts of one rotation.
    fn parts(&self) -> usize {
        (self.size * self.size).div_ceil(self.slots())
    }

    fn plaintexts(&self, values: &[i64]) -> Vec<Poly<Coefficients>> {
        let parts = values.chunks(self.slots());
        parts.map(|part| self.encoder.slots(part)).collect()
    }

    /// A new key pair.
    pub fn keygen(&self) -> (SecretKey, PublicKey) {
        SecretKey::generate(&self.parameters, &[])
    }

    /// An owner's upload: `A` as type L, and `b` as type A.
    pub fn encrypt(&self, public: &PublicKey, system: &System) -> Vec<u8> {
        assert!(system.prime == self.prime && system.size == self.size);
        let (size, mut out, mut generator) = (self.size, Vec::new(), Generator::fresh());
        let left = |k| rotation(size, k, |row, inner, _| system.columns[inner * size + row]);
        let label = system.columns[size * size..].iter().map(|&x| x as i64);
        for values in (0..size).map(left).chain([label.collect()]) {
            for plaintext in self.plaintexts(&values) {
                let message = self.encoder.message(plaintext, &mut generator);
                public
                    .forward(message.into(), &mut generator)
                    .write(&mut out);
            }
        }
        out
    }

    /// Adds an upload.
    pub fn merge(&self, merged: &mut Merged, upload: &[u8]) -> Result<()> {
        let count = self.size * self.parts() + 1;
        let parts: Vec<_> = Reader::whole(upload, |reader| {
            (0..count)
                .map(|_| Forwarded::read(reader, &self.parameters))
                .collect()
        })?;
        (merged.0).resize_with(count, || Ciphertext::zero(self.parameters.full()));
        (merged.0.iter_mut().zip(&parts)).for_each(|(sum, part)| *sum += part);
        Ok(())
    }

    /// `A R`, and then `b + A r`. As type M, `r` is the first column of a matrix of zeros, so only
    /// each rotation's first ciphertext meets it.
    pub fn mask(&self, public: &PublicKey, merged: Merged, mask: &Mask) -> Vec<u8> {
        assert!(mask.prime() == self.prime && mask.size() == self.size);
        let (size, mut rotations) = (self.size, merged.0);
        let mut label = rotations.pop().expect("there is an upload");
        let mut sums = vec![Ciphertext::zero(self.parameters.full()); self.parts()];
        let add = |sum: &mut Ciphertext, left, right| {
            sum.add_products(&[(left, &self.encoder.multiplier(right))]);
        };
        for (k, left) in rotations.chunks(self.parts()).enumerate() {
            let right = rotation(size, k, |_, inner, column| mask.entry(inner, column));
            for ((sum, left), right) in sums.iter_mut().zip(left).zip(self.plaintexts(&right)) {
                add(sum, left, right);
            }
            let vector = rotation(size, k, |_, inner, _| mask.entry(inner, size));
            add(&mut label, &left[0], self.encoder.slots(&vector[..size]));
        }
        let (all, mut out): (Vec<_>, _) = ((0..self.slots()).collect(), Vec::new());
        for sum in sums.into_iter().chain([label]) {
            (public.release(sum, &all, None, &mut Generator::fresh())).write(&mut out);
        }
        out
    }

    /// The masked system. The slots that it leaves unused hold zeros.
    pub fn decrypt(&self, secret: &SecretKey, reply: &[u8]) -> Result<System> {
        let (size, all): (_, Vec<_>) = (self.size, (0..self.slots()).collect());
        let mut columns = Vec::new();
        Reader::whole(reply, |reader| {
            for part in 0..=self.parts() {
                if part == self.parts() {
                    columns.truncate(size * size);
                }
                let released = Released::read(reader, &self.parameters, all.len())?;
                let plaintext = secret.decrypt_exact(&released, &all, self.prime.into());
                let slots = self.encoder.read_slots(&plaintext);
                columns.extend(slots.values().iter().map(|&value| value as u64));
            }
            Ok(())
        })?;
        columns.truncate(size * (size + 1));
        Ok(System {
            prime: self.prime,
            size,
            columns,
        })
    }
}
