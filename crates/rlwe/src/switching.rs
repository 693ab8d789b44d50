//! Automorphisms of ciphertexts, by key switching with one digit a prime and one special prime `P`.
//!
//! An automorphism only permutes the digits of `a`, so one set of digits serves any number of them
//! (hoisting). The work goes prime by prime, which keeps the digits in cache while the keys stream by.

use crate::keys::encrypt_under;
use crate::wire::{Reader, Wire};
use crate::{Ciphertext, Fresh, Parameters, PublicKey, Result, SecretKey};
use packfed_ring::{Automorphism, Evaluations, Generator, Panel, Poly, Ring, Seed, parallel};
use zeroize::Zeroizing;

/// For each prime `q_i`, an encryption of `P` times the image of `s` modulo `q_i` alone.
pub(crate) struct GaloisKey {
    power: usize,
    automorphism: Automorphism,
    ring: Ring,
    seeds: Vec<Seed>,
    /// For each prime of the full ring, the encryptions' `b` and `a`.
    panels: Vec<Panel>,
}

impl GaloisKey {
    fn new(ring: &Ring, power: usize, samples: Vec<Fresh>) -> Self {
        let (degree, seeds) = (
            ring.degree(),
            samples.iter().map(|fresh| fresh.seed.clone()).collect(),
        );
        let mut panels: Vec<_> = ring
            .moduli()
            .map(|prime| Panel::new(prime, degree, samples.len(), 2))
            .collect();
        for (digit, sample) in samples.into_iter().map(Fresh::expand).enumerate() {
            for (index, panel) in panels.iter_mut().enumerate() {
                sample
                    .rows(index)
                    .into_iter()
                    .enumerate()
                    .for_each(|(half, row)| panel.set(digit, half, row));
            }
        }
        Self {
            power,
            automorphism: Automorphism::new(degree, power),
            ring: ring.clone(),
            seeds,
            panels,
        }
    }

    pub fn generate(secret: &SecretKey, power: usize, generator: &mut Generator) -> Self {
        let (base, full) = (secret.parameters.base(), secret.parameters.full());
        assert!(base != full, "these parameters have no special prime");
        let image = Zeroizing::new(
            secret
                .negated
                .mapped(&Automorphism::new(full.degree(), power)),
        );
        let sample = |digit: usize| {
            let mut fresh = encrypt_under(&secret.negated, Poly::zero(full), generator);
            let (prime, row) = fresh.b.rows_mut().nth(digit).expect("one digit a prime");
            prime.combine(
                row,
                1,
                0,
                &[(image.row(digit), prime.neg(full.last_prime().value()))],
            );
            fresh
        };
        Self::new(full, power, (0..base.moduli().len()).map(sample).collect())
    }

    pub fn read(reader: &mut Reader, parameters: &Parameters, power: usize) -> Result<Self> {
        let samples = parameters
            .base()
            .moduli()
            .map(|_| Fresh::read_in(reader, parameters.full()));
        Ok(Self::new(
            parameters.full(),
            power,
            samples.collect::<Result<_>>()?,
        ))
    }
}

impl Wire for GaloisKey {
    fn write(&self, out: &mut Vec<u8>) {
        for (digit, seed) in self.seeds.iter().cloned().enumerate() {
            let b = Poly::from_rows(&self.ring, |index, _, row| {
                self.panels[index].get(digit, 0, row)
            });
            Fresh { seed, b }.write(out);
        }
    }
}

impl PublicKey {
    /// Adds to each of `sums` the image of `ciphertext` under `X -> X^power`, for that sum's power.
    /// The sums are in the full ring; the ciphertext may be in the base ring.
    pub fn add_images(&self, sums: &mut [Ciphertext], ciphertext: Ciphertext, powers: &[usize]) {
        #[cfg(feature = "instruments")]
        crate::instruments::count(self, powers.len());
        let (base, full) = (self.parameters.base(), self.parameters.full());
        let find = |power: &usize| self.galois.iter().find(|key| key.power == *power);
        let keys: Vec<_> = powers
            .iter()
            .map(|power| find(power).expect("the plan lists its powers"))
            .collect();
        assert_eq!(sums.len(), keys.len());

        // In the base ring, a digit's evaluations under its own prime are already at hand.
        let Ciphertext { b, a } = ciphertext;
        let (own, a) = if a.ring() == full {
            (None, a.inverse().divide_by_last_prime())
        } else {
            (Some(a.clone()), a.inverse())
        };
        let primes = Ciphertext::rows_by_prime(sums, full)
            .into_iter()
            .zip(full.transforms());
        parallel::map(primes.enumerate(), |(index, (rows, ntt))| {
            let digits = Poly::<Evaluations>::from_rows(base, |digit, _, row| match &own {
                Some(own) if digit == index => row.copy_from_slice(own.row(index)),
                _ => a.digit(digit, ntt, row),
            });
            // From the base ring, `b` is multiplied by `P`, which is zero modulo `P`.
            let prime = ntt.modulus();
            let first = match own {
                Some(_) => (
                    b.row(index % base.moduli().len()),
                    full.last_prime().value() % prime.value(),
                ),
                None => (b.row(index), 1),
            };
            let digits: Vec<_> = (0..base.moduli().len())
                .map(|digit| digits.row(digit))
                .collect();
            for (rows, key) in rows.into_iter().zip(&keys) {
                key.panels[index].add_mapped_product(rows, &key.automorphism, first, &digits);
            }
        });
    }

    /// [`Self::add_images`], for one automorphism.
    pub fn add_image(&self, sum: &mut Ciphertext, ciphertext: Ciphertext, power: usize) {
        self.add_images(std::slice::from_mut(sum), ciphertext, &[power]);
    }
}
