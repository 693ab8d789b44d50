//! Ciphertexts: fresh ones, which may be sent, and computed ones, which may not.

use crate::wire::{Reader, Wire};
use crate::{Parameters, Result};
use packfed_ring::{Generator, Inputs, Modulus, Panel, Poly, Ring, Seed, parallel};
use std::ops::AddAssign;

/// A secret-key encryption, with a seed in place of its uniform half.
#[derive(Clone)]
pub struct Fresh {
    pub(crate) seed: Seed,
    pub(crate) b: Poly,
}

impl Fresh {
    pub(crate) fn uniform_half(ring: &Ring, seed: &Seed) -> Poly {
        Poly::uniform(ring, &mut Generator::new(seed))
    }

    /// The ciphertext to compute on.
    pub fn expand(self) -> Ciphertext {
        Ciphertext {
            a: Self::uniform_half(self.b.ring(), &self.seed),
            b: self.b,
        }
    }

    /// Reads one.
    pub fn read(reader: &mut Reader, parameters: &Parameters) -> Result<Self> {
        Self::read_in(reader, parameters.base())
    }

    pub(crate) fn read_in(reader: &mut Reader, ring: &Ring) -> Result<Self> {
        Ok(Self {
            seed: reader.array()?.into(),
            b: reader.poly(ring)?,
        })
    }
}

impl Wire for Fresh {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.seed.as_bytes());
        self.b.pack(out);
    }
}

/// A ciphertext that may have been computed from private data. Both halves and the noise betray that
/// data, so nothing outside this crate can read them; it leaves through an exit or not at all.
#[derive(Clone)]
pub struct Ciphertext {
    pub(crate) b: Poly,
    pub(crate) a: Poly,
}

impl Ciphertext {
    /// The empty sum.
    pub fn zero(ring: &Ring) -> Self {
        Self {
            b: Poly::zero(ring),
            a: Poly::zero(ring),
        }
    }

    /// Its ring.
    pub fn ring(&self) -> &Ring {
        self.b.ring()
    }

    /// Adds each ciphertext times its cleartext factor.
    pub fn add_products(&mut self, terms: &[(&Self, &Poly)]) {
        self.b.add_products(
            &terms
                .iter()
                .map(|&(x, factor)| [&x.b, factor])
                .collect::<Vec<_>>(),
        );
        self.a.add_products(
            &terms
                .iter()
                .map(|&(x, factor)| [&x.a, factor])
                .collect::<Vec<_>>(),
        );
    }

    /// Both halves' residues modulo prime number `index`.
    pub(crate) fn rows(&self, index: usize) -> [&[u64]; 2] {
        [self.b.row(index), self.a.row(index)]
    }

    /// For each prime of their `ring`, the rows of each of the `ciphertexts`.
    pub(crate) fn rows_by_prime<'a>(
        ciphertexts: impl IntoIterator<Item = &'a mut Self>,
        ring: &Ring,
    ) -> Vec<Vec<[&'a mut [u64]; 2]>> {
        let mut rows: Vec<Vec<_>> = ring.moduli().map(|_| Vec::new()).collect();
        for ciphertext in ciphertexts {
            assert!(ciphertext.ring() == ring);
            for (rows, ((_, b), (_, a))) in rows
                .iter_mut()
                .zip(ciphertext.b.rows_mut().zip(ciphertext.a.rows_mut()))
            {
                rows.push([b, a]);
            }
        }
        rows
    }

    /// Adds to `outputs` the product of a matrix, given as one panel a prime, with `inputs`. Both hold
    /// one run of ciphertexts for each vector.
    pub fn add_panel_products(outputs: Vec<&mut Self>, panels: &[Panel], inputs: &[&Self]) {
        let primes = Self::rows_by_prime(outputs, inputs[0].ring())
            .into_iter()
            .zip(panels);
        parallel::map(primes.enumerate(), |(index, (mut rows, panel))| {
            let pairs: Vec<_> = inputs.iter().map(|input| input.rows(index)).collect();
            let vectors: Vec<_> = pairs.chunks(panel.columns()).map(Inputs::Stored).collect();
            panel.add_product(&mut rows, &vectors);
        });
    }

    /// Multiplies by the integer whose residues `factor` gives.
    pub fn scale(&mut self, factor: impl Fn(Modulus) -> u64) {
        self.b.scale(&factor);
        self.a.scale(&factor);
    }

    /// Divides modulo `q`, which is of use only before a step that multiplies by `divisor` again.
    pub fn divide(&mut self, divisor: usize) {
        if divisor > 1 {
            self.scale(|prime| prime.inverse(divisor as u64));
        }
    }

    /// The same fraction of the modulus, in `full`: this ring, or this ring with the special prime.
    pub fn raised(self, full: &Ring) -> Self {
        if self.ring() == full {
            return self;
        }
        Self {
            b: self.b.times_last_prime(full),
            a: self.a.times_last_prime(full),
        }
    }
}

impl AddAssign<&Self> for Ciphertext {
    fn add_assign(&mut self, other: &Self) {
        assert!(self.ring() == other.ring());
        self.b += &other.b;
        self.a += &other.a;
    }
}
