//! Automorphisms of ciphertexts, by key switching with one digit a prime and one special prime `P`.
//!
//! An automorphism only permutes the digits of `a`, so one set of digits serves any number of them
//! (hoisting). The work goes prime by prime, which keeps the digits in cache while the keys stream by.

use crate::keys::encrypt_under;
use crate::wire::{Reader, Wire};
use crate::{Ciphertext, Fresh, Parameters, PublicKey, Result, SecretKey};
use packfed_device::{Buffer, Device, Kept};
use packfed_ring::{
    Automorphism, Coefficients, Digits, Generator, Inputs, Panel, Poly, Ring, Seed, SwitchKey,
    parallel,
};
use std::sync::Arc;
use zeroize::Zeroizing;

/// For each prime `q_i`, an encryption of `P` times the image of `s` modulo `q_i` alone.
pub(crate) struct GaloisKey {
    power: usize,
    automorphism: Automorphism,
    ring: Ring,
    seeds: Vec<Seed>,
    /// For each prime of the full ring, the encryptions' `b` and `a`.
    panels: Vec<Panel>,
    resident: Kept<Buffer>,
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
            resident: Kept::default(),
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

    /// On a device: the automorphism's sources, then each digit's `b` and `a`.
    pub fn on(&self, device: &Device) -> Arc<Buffer> {
        self.resident.on(device, || {
            let mut words: Vec<u64> = self
                .automorphism
                .sources()
                .iter()
                .map(|&i| i.into())
                .collect();
            let mut row = vec![0; self.ring.degree()];
            for half in 0..2 * self.seeds.len() {
                for panel in &self.panels {
                    panel.get(half / 2, half % 2, &mut row);
                    words.extend(&row);
                }
            }
            device.upload(words)
        })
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

/// A ciphertext, with the coefficients of `a` in the base ring: what its digits are made from.
struct Decomposed {
    b: Poly,
    /// The evaluations of `a`, if it came from the base ring.
    own: Option<Poly>,
    a: Poly<Coefficients>,
}

impl Decomposed {
    fn new(Ciphertext { b, a }: Ciphertext, full: &Ring) -> Self {
        if a.ring() == full {
            return Self {
                b,
                own: None,
                a: a.inverse().divide_by_last_prime(),
            };
        }
        Self {
            b,
            own: Some(a.clone()),
            a: a.inverse(),
        }
    }

    /// One row for each digit: its evaluations modulo prime number `index` of the `full` ring.
    fn evaluate(&self, full: &Ring, index: usize) -> Poly {
        Poly::from_rows(self.a.ring(), |digit, _, row| match &self.own {
            Some(own) if digit == index => row.copy_from_slice(own.row(index)),
            _ => self.a.digit(digit, &full.transforms()[index], row),
        })
    }

    fn digits<'a>(&'a self, full: &Ring, index: usize, evaluated: &'a Poly) -> Digits<'a> {
        let digits: Vec<_> = (0..self.a.ring().moduli().len())
            .map(|digit| evaluated.row(digit))
            .collect();
        let Some(own) = &self.own else {
            return Digits {
                b: self.b.row(index),
                a: &[],
                factor: 1,
                digits,
            };
        };
        // From the base ring both halves are multiplied by `P`. Modulo `P` that is zero, so any row serves.
        let (row, prime) = (index % digits.len(), full.transforms()[index].modulus());
        Digits {
            b: self.b.row(row),
            a: own.row(row),
            factor: full.last_prime().value() % prime.value(),
            digits,
        }
    }
}

impl PublicKey {
    /// The key for `power`, or none for the identity.
    pub(crate) fn galois_key(&self, power: usize) -> Option<&GaloisKey> {
        let key = self.galois.iter().find(|key| key.power == power);
        assert!(
            key.is_some() || power == 1,
            "the plan does not list the power {power}"
        );
        key
    }

    /// Each power's key modulo prime number `index`.
    fn switch_keys(&self, powers: &[usize], index: usize) -> Vec<SwitchKey<'_>> {
        let key = |&power: &usize| match self.galois_key(power) {
            Some(key) => SwitchKey::Galois(&key.automorphism, &key.panels[index]),
            None => SwitchKey::Identity,
        };
        powers.iter().map(key).collect()
    }

    /// Adds to each of `sums` the image of `ciphertext` under `X -> X^power`, for that sum's power.
    /// The sums are in the full ring. The ciphertext may be in the base ring, and a power may then be 1.
    pub fn add_images(&self, sums: &mut [Ciphertext], ciphertext: Ciphertext, powers: &[usize]) {
        #[cfg(feature = "instruments")]
        crate::instruments::count(self, powers);
        assert_eq!(sums.len(), powers.len());
        let full = self.parameters.full();
        let input = Decomposed::new(ciphertext, full);
        let primes = Ciphertext::rows_by_prime(sums, full)
            .into_iter()
            .zip(full.moduli());
        parallel::map(primes.enumerate(), |(index, (rows, prime))| {
            let evaluated = input.evaluate(full, index);
            let digits = input.digits(full, index, &evaluated);
            rows.into_iter()
                .zip(self.switch_keys(powers, index))
                .for_each(|(rows, key)| digits.add_image(prime, key, rows));
        });
    }

    /// [`Self::add_images`], for one automorphism.
    pub fn add_image(&self, sum: &mut Ciphertext, ciphertext: Ciphertext, power: usize) {
        self.add_images(std::slice::from_mut(sum), ciphertext, &[power]);
    }

    /// Adds to `sums` the product of a matrix, given as one panel a prime, with each input's images
    /// under `powers`. The inputs are in the base ring, and each has its own run of sums.
    pub fn add_hoisted_products(
        &self,
        sums: Vec<&mut Ciphertext>,
        panels: &[Panel],
        inputs: &[&Ciphertext],
        powers: &[usize],
    ) {
        #[cfg(feature = "instruments")]
        inputs
            .iter()
            .for_each(|_| crate::instruments::count(self, powers));
        let full = self.parameters.full();
        let inputs = parallel::map(inputs, |&input| Decomposed::new(input.clone(), full));
        let primes = Ciphertext::rows_by_prime(sums, full)
            .into_iter()
            .zip(panels);
        parallel::map(primes.enumerate(), |(index, (mut rows, panel))| {
            let evaluated: Vec<_> = inputs
                .iter()
                .map(|input| input.evaluate(full, index))
                .collect();
            let digits: Vec<_> = inputs
                .iter()
                .zip(&evaluated)
                .map(|(input, rows)| input.digits(full, index, rows))
                .collect();
            let keys = self.switch_keys(powers, index);
            panel.add_product(
                &mut rows,
                &digits
                    .iter()
                    .map(|digits| Inputs::Switched(digits, &keys))
                    .collect::<Vec<_>>(),
            );
        });
    }
}
