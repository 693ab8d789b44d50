//! Ciphertexts: fresh ones, which may be sent, and computed ones, which may not.

use crate::wire::{Reader, Wire};
use crate::{Parameters, Result};
use packfed_ring::{Generator, Modulus, Panel, Poly, Ring, Seed};
use std::ops::{AddAssign, SubAssign};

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

    /// One job for each prime's panel, which together add the panels' product with `inputs` to
    /// `outputs`. Both hold one run of ciphertexts for each vector.
    pub fn panel_jobs<'a>(
        outputs: impl IntoIterator<Item = &'a mut Self>,
        panels: &'a [Panel],
        inputs: &'a [&Self],
    ) -> Vec<impl FnOnce() + Send + 'a> {
        let mut rows: Vec<Vec<_>> = panels.iter().map(|_| Vec::new()).collect();
        for output in outputs {
            assert_eq!(output.ring().moduli().len(), panels.len());
            for (rows, ((_, b), (_, a))) in rows
                .iter_mut()
                .zip(output.b.rows_mut().zip(output.a.rows_mut()))
            {
                rows.push([b, a]);
            }
        }
        let jobs = rows
            .into_iter()
            .zip(panels)
            .enumerate()
            .map(|(prime, (mut rows, panel))| {
                move || {
                    let columns: Vec<_> = inputs
                        .iter()
                        .map(|x| [x.b.row(prime), x.a.row(prime)])
                        .collect();
                    panel.add_product(&mut rows, &columns);
                }
            });
        jobs.collect()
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

impl SubAssign<&Self> for Ciphertext {
    fn sub_assign(&mut self, other: &Self) {
        assert!(self.ring() == other.ring());
        self.b -= &other.b;
        self.a -= &other.a;
    }
}
