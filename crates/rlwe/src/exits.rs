//! The two ways in which a computed ciphertext becomes sendable, and decryption.

use crate::keys::error;
use crate::limbs::Limbs;
use crate::wire::{Reader, Wire};
use crate::{Ciphertext, Parameters, PlainModulus, PublicKey, Residues, Result, SecretKey};
use packfed_ring::{Coefficients, Generator, Poly};
use zeroize::Zeroizing;

/// A ciphertext that looks uniform to anyone without the key. Never send it to the key holder, who
/// would see its noise and every coefficient.
pub struct Forwarded(Ciphertext);

/// A reply to the key holder: `a`, and `b` at the requested coefficients alone, as fractions of the
/// modulus without their low bits.
pub struct Released {
    b: Limbs,
    a: Limbs,
}

/// Adds a value uniform within `2^-(precision + 2)` of zero to each fraction.
fn flood(fractions: &mut [u128], precision: u32, generator: &mut Generator) {
    let draws = generator.wide_words(fractions.len());
    for (fraction, draw) in fractions.iter_mut().zip(draws) {
        *fraction = fraction.wrapping_add_signed(draw as i128 >> (precision + 1));
    }
}

fn round(mut fractions: Vec<u128>, bits: u32) -> Limbs {
    fractions
        .iter_mut()
        .for_each(|x| *x = x.wrapping_add(1 << (127 - bits)) >> (128 - bits));
    Limbs::new(&fractions, bits)
}

impl PublicKey {
    /// Adds the public key times a new ternary polynomial: an encryption of zero, once each half
    /// has a new error too.
    pub(crate) fn shift(&self, ciphertext: Ciphertext, generator: &mut Generator) -> Ciphertext {
        let full = self.parameters.full();
        let factor =
            Zeroizing::new(Poly::from_small(full, &generator.ternary(full.degree())).forward());
        let mut shifted = ciphertext.raised(full);
        shifted.add_products(&[(&self.zero.ciphertext, &factor)]);
        shifted
    }

    /// The exit to a party without the key: adds a fresh encryption of zero.
    pub fn forward(&self, ciphertext: Ciphertext, generator: &mut Generator) -> Forwarded {
        let mut shifted = self.shift(ciphertext, generator);
        shifted.b += &error(self.parameters.full(), generator).forward();
        shifted.a += &error(self.parameters.full(), generator).forward();
        Forwarded(shifted)
    }

    /// The exit to the key holder: adds a fresh encryption of zero, drops every coefficient but the
    /// `wanted` ones, adds `mask` to those, and floods them. The flood is `b`'s error.
    ///
    /// The noise must be within the bound that the parameters were derived for.
    pub fn release(
        &self,
        ciphertext: Ciphertext,
        wanted: &[usize],
        mask: Option<&Residues>,
        generator: &mut Generator,
    ) -> Released {
        let sizes = self.parameters.sizes();
        let Ciphertext { b, a } = self.shift(ciphertext, generator);
        let mut a = a.inverse();
        a.add_small(&generator.errors(sizes.degree()));
        let mut b = b.inverse().fractions(wanted.iter().copied());
        if let Some(mask) = mask {
            assert_eq!(mask.values().len(), wanted.len());
            b.iter_mut()
                .zip(mask.fractions())
                .for_each(|(b, mask)| *b = b.wrapping_add(mask));
        }
        flood(&mut b, sizes.demand().precision, generator);
        let [b_bits, a_bits] = sizes.reply_bits();
        Released {
            b: round(b, b_bits),
            a: round(a.fractions(0..sizes.degree()), a_bits),
        }
    }
}

impl SecretKey {
    /// The phases at `wanted`. Their low bits expose the key, so they stay inside this crate.
    pub(crate) fn phases(&self, released: &Released, wanted: &[usize]) -> Zeroizing<Vec<u128>> {
        let ring = &self.parameters.decryption;
        let [b_bits, a_bits] = self.parameters.sizes().reply_bits();
        let mut phases = Zeroizing::new(released.b.values());
        assert_eq!(phases.len(), wanted.len());
        phases.iter_mut().for_each(|phase| *phase <<= 128 - b_bits);
        let prime = ring.last_prime().value() as i64;
        for plane in &released.a.0 {
            let limbs = Poly::<Coefficients>::from_rows(ring, |_, _, row| {
                row.copy_from_slice(&plane.limbs)
            });
            let mut product = Poly::zero(ring);
            product.add_products(&[[&limbs.forward(), &self.for_decryption]]);
            let product = Zeroizing::new(product.inverse());
            for (phase, &index) in phases.iter_mut().zip(wanted) {
                let residue = product.row(0)[index] as i64;
                let centred = residue - (prime & ((prime / 2 - residue) >> 63));
                *phase =
                    phase.wrapping_add_signed(i128::from(centred) << (128 - a_bits + plane.shift));
            }
        }
        phases
    }

    /// The results modulo `t`, rounded exactly, so that no noise is left in them.
    pub fn decrypt_exact(
        &self,
        released: &Released,
        wanted: &[usize],
        modulus: PlainModulus,
    ) -> Residues {
        assert!(modulus.bits() <= self.parameters.sizes().demand().precision);
        modulus.round(&self.phases(released, wanted))
    }

    /// The results as fractions of the modulus in `[-1/2, 1/2]`, flooded again: the evaluator knows
    /// its own flood, and could read the key from the noise under it.
    pub fn decrypt_approximate(&self, released: &Released, wanted: &[usize]) -> Vec<f64> {
        let demand = self.parameters.sizes().demand();
        assert!(
            demand.approximate,
            "the reply's rounding is too coarse to flood"
        );
        let mut phases = self.phases(released, wanted);
        flood(&mut phases, demand.precision, &mut Generator::fresh());
        phases
            .iter()
            .map(|&phase| phase as i128 as f64 * (-128f64).exp2())
            .collect()
    }
}

impl Forwarded {
    /// Reads one, as a ciphertext of the full ring to compute on.
    pub fn read(reader: &mut Reader, parameters: &Parameters) -> Result<Ciphertext> {
        Ok(Ciphertext {
            b: reader.poly(parameters.full())?,
            a: reader.poly(parameters.full())?,
        })
    }
}

impl Wire for Forwarded {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.b.pack(out);
        self.0.a.pack(out);
    }
}

impl Released {
    /// Reads one of `results` coefficients.
    pub fn read(reader: &mut Reader, parameters: &Parameters, results: usize) -> Result<Self> {
        let (sizes, [b_bits, a_bits]) = (parameters.sizes(), parameters.sizes().reply_bits());
        Ok(Self {
            b: Limbs::read(reader, results, b_bits)?,
            a: Limbs::read(reader, sizes.degree(), a_bits)?,
        })
    }
}

impl Wire for Released {
    fn write(&self, out: &mut Vec<u8>) {
        self.b.write(out);
        self.a.write(out);
    }
}
