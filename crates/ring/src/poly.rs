//! Polynomials in residue form. Whether one holds coefficients or evaluations is part of its type.

use crate::words::Words;
use crate::{Automorphism, Generator, Modulus, Ntt, Ring, bits};
use std::marker::PhantomData;
use std::ops::{AddAssign, SubAssign};
use zeroize::Zeroize;

/// The form in which a polynomial is rounded and read.
#[derive(Clone)]
pub struct Coefficients;
/// The form in which polynomials multiply: after the NTT.
#[derive(Clone)]
pub struct Evaluations;

/// An element of a [`Ring`]: one row of residues for each prime.
///
/// The second operand of any operation may belong to a ring with more primes at the end.
#[derive(Clone)]
pub struct Poly<Form = Evaluations> {
    ring: Ring,
    words: Words,
    form: PhantomData<Form>,
}

impl<Form> Poly<Form> {
    /// Zero.
    pub fn zero(ring: &Ring) -> Self {
        let words = Words::zeros(ring.degree() * ring.moduli().len());
        Self {
            ring: ring.clone(),
            words,
            form: PhantomData,
        }
    }

    /// A polynomial whose rows `fill` writes, given each one's index and prime.
    pub fn from_rows(ring: &Ring, mut fill: impl FnMut(usize, Modulus, &mut [u64])) -> Self {
        let mut poly = Self::zero(ring);
        for (index, (modulus, row)) in poly.rows_mut().enumerate() {
            fill(index, modulus, row);
        }
        poly
    }

    /// A uniform polynomial.
    pub fn uniform(ring: &Ring, generator: &mut Generator) -> Self {
        Self::from_rows(ring, |_, modulus, row| generator.uniform(modulus, row))
    }

    /// Its ring.
    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    /// The residues modulo prime number `index`.
    pub fn row(&self, index: usize) -> &[u64] {
        &self.words[index * self.ring.degree()..][..self.ring.degree()]
    }

    /// Each prime with its residues.
    pub fn rows_mut(&mut self) -> impl Iterator<Item = (Modulus, &mut [u64])> {
        self.ring
            .moduli()
            .zip(self.words.chunks_exact_mut(self.ring.degree()))
    }

    /// Multiplies by the integer whose residue modulo each prime `factor` gives.
    pub fn scale(&mut self, factor: impl Fn(Modulus) -> u64) {
        self.rows_mut()
            .for_each(|(modulus, row)| modulus.combine(row, factor(modulus), 0, &[]));
    }

    /// The product with the last prime of `ring`, which has that one prime more.
    pub fn times_last_prime(&self, ring: &Ring) -> Self {
        let count = self.ring.moduli().len();
        assert!(ring.moduli().len() == count + 1 && self.ring == ring.prefix(count));
        let last = ring.last_prime().value();
        Self::from_rows(ring, |index, modulus, row| {
            if index < count {
                modulus.combine(row, 0, 0, &[(self.row(index), last % modulus.value())]);
            }
        })
    }

    /// Appends the residues, each at its prime's width.
    pub fn pack(&self, out: &mut Vec<u8>) {
        out.reserve(size_of_val(&*self.words));
        for (index, modulus) in self.ring.moduli().enumerate() {
            bits::pack(out, self.row(index), modulus.bits());
        }
    }

    /// What [`Self::pack`] wrote; `None` for another length or a residue out of range.
    pub fn unpack(ring: &Ring, mut bytes: &[u8]) -> Option<Self> {
        let mut poly = Self::zero(ring);
        for (modulus, row) in poly.rows_mut() {
            let packed = bytes.split_off(..bits::packed_len(row.len(), modulus.bits()))?;
            (bits::unpack(row, packed, modulus.bits()) < modulus.value()).then_some(())?;
        }
        bytes.is_empty().then_some(poly)
    }

    fn check_operand(&self, other: &Self) {
        let moduli = other.ring.moduli().take(self.ring.moduli().len());
        assert!(self.ring.degree() == other.ring.degree() && self.ring.moduli().eq(moduli));
    }

    fn into_form<Other>(self) -> Poly<Other> {
        Poly {
            ring: self.ring,
            words: self.words,
            form: PhantomData,
        }
    }
}

impl Poly<Coefficients> {
    /// The polynomial with these `N` coefficients, each smaller than every prime.
    pub fn from_small(ring: &Ring, coefficients: &[i64]) -> Self {
        Self::from_rows(ring, |_, modulus, row| {
            modulus.lift_small(row, coefficients)
        })
    }

    /// Adds `N` coefficients, each smaller than every prime.
    pub fn add_small(&mut self, coefficients: &[i64]) {
        self.rows_mut()
            .for_each(|(modulus, row)| modulus.add_small(row, coefficients));
    }

    /// Its evaluations.
    pub fn forward(mut self) -> Poly<Evaluations> {
        let rows = self.words.chunks_exact_mut(self.ring.degree());
        rows.zip(self.ring.transforms())
            .for_each(|(row, ntt)| ntt.forward(row));
        self.into_form()
    }

    /// The nearest polynomial to the quotient by the last prime, in the ring without that prime.
    pub fn divide_by_last_prime(mut self) -> Self {
        let (degree, count) = (self.ring.degree(), self.ring.moduli().len() - 1);
        let last = self.ring.last_prime();
        let mut raised = Words::zeros(degree);
        last.raise_centred(&mut raised, self.row(count));
        self.ring = self.ring.prefix(count);
        self.words.truncate(count * degree);
        for (modulus, row) in self.rows_mut() {
            let inverse = modulus.inverse(last.value());
            let offset = modulus.mul(last.value() / 2, inverse);
            modulus.combine(row, inverse, offset, &[(&raised, modulus.neg(inverse))]);
        }
        self
    }

    /// Writes the evaluations, under `ntt`, of the centred residues modulo prime number `index`.
    pub fn digit(&self, index: usize, ntt: &Ntt, out: &mut [u64]) {
        let (source, modulus) = (self.ring.transforms()[index].modulus(), ntt.modulus());
        if source.value() / 2 < modulus.value() {
            modulus.lift_centred(out, self.row(index), source);
        } else {
            source.raise_centred(out, self.row(index));
            modulus.combine(out, 1, modulus.neg(source.value() / 2), &[]);
        }
        ntt.forward(out);
    }

    /// The coefficients at `indices` over `q`, modulo 1, in units of 2^-128. Each falls short by
    /// less than two units a prime.
    pub fn fractions(&self, indices: impl ExactSizeIterator<Item = usize> + Clone) -> Vec<u128> {
        let mut fractions = vec![0u128; indices.len()];
        for (prime, weight) in self.ring.fraction_weights().enumerate() {
            let row = self.row(prime);
            for (fraction, index) in fractions.iter_mut().zip(indices.clone()) {
                *fraction = fraction.wrapping_add(weight.times(row[index]));
            }
        }
        fractions
    }
}

impl Poly<Evaluations> {
    /// `X^power`, for any power.
    pub fn monomial(ring: &Ring, power: usize) -> Self {
        let mut coefficients = vec![0; ring.degree()];
        coefficients[power % ring.degree()] = 1 - 2 * (power / ring.degree() % 2) as i64;
        Poly::from_small(ring, &coefficients).forward()
    }

    /// Its coefficients.
    pub fn inverse(mut self) -> Poly<Coefficients> {
        let rows = self.words.chunks_exact_mut(self.ring.degree());
        rows.zip(self.ring.transforms())
            .for_each(|(row, ntt)| ntt.inverse(row));
        self.into_form()
    }

    /// Adds the sum of the pairs' products.
    pub fn add_products(&mut self, terms: &[[&Self; 2]]) {
        terms
            .as_flattened()
            .iter()
            .for_each(|factor| self.check_operand(factor));
        for (index, (modulus, row)) in self.rows_mut().enumerate() {
            let rows: Vec<_> = terms
                .iter()
                .map(|[x, y]| [x.row(index), y.row(index)])
                .collect();
            modulus.add_products(row, &rows);
        }
    }

    /// `(self, other) = (self + factor other, self - factor other)`.
    pub fn butterfly(&mut self, other: &mut Self, factor: &Self) {
        assert!(self.ring == other.ring && self.ring == factor.ring);
        for (index, ((modulus, x), (_, y))) in self.rows_mut().zip(other.rows_mut()).enumerate() {
            modulus.butterfly(x, y, factor.row(index));
        }
    }

    /// Its image under `automorphism`.
    pub fn mapped(&self, automorphism: &Automorphism) -> Self {
        Self::from_rows(&self.ring, |index, _, row| {
            automorphism.apply(row, self.row(index))
        })
    }
}

impl<Form> AddAssign<&Self> for Poly<Form> {
    fn add_assign(&mut self, other: &Self) {
        self.check_operand(other);
        for (index, (modulus, row)) in self.rows_mut().enumerate() {
            modulus.add_slice(row, other.row(index));
        }
    }
}

impl<Form> SubAssign<&Self> for Poly<Form> {
    fn sub_assign(&mut self, other: &Self) {
        self.check_operand(other);
        for (index, (modulus, row)) in self.rows_mut().enumerate() {
            modulus.sub_slice(row, other.row(index));
        }
    }
}

impl<Form> Zeroize for Poly<Form> {
    fn zeroize(&mut self) {
        self.words.zeroize();
    }
}
