//! Keys, and encryption under the secret one.

use crate::switching::GaloisKey;
use crate::wire::{Reader, Wire};
use crate::{Ciphertext, Fresh, Parameters, Result};
use packfed_ring::{Coefficients, Generator, Poly, Ring, Seed};
use zeroize::Zeroizing;

/// A random label, which tells messages under different keys apart.
pub type KeyId = [u8; 8];

/// A ternary secret `s`. It has no wire form, and is wiped when dropped.
pub struct SecretKey {
    pub(crate) parameters: Parameters,
    id: KeyId,
    /// `-s`, in the full ring: encryption subtracts `a s`.
    pub(crate) negated: Zeroizing<Poly>,
    /// `s`, in the decryption ring.
    pub(crate) for_decryption: Zeroizing<Poly>,
}

/// An encryption of zero, and the keys for some automorphisms.
pub struct PublicKey {
    pub(crate) parameters: Parameters,
    id: KeyId,
    pub(crate) zero: Sample,
    pub(crate) galois: Vec<GaloisKey>,
}

/// A fresh ciphertext, kept expanded.
pub(crate) struct Sample {
    seed: Seed,
    pub ciphertext: Ciphertext,
}

impl From<Fresh> for Sample {
    fn from(fresh: Fresh) -> Self {
        Self {
            seed: fresh.seed.clone(),
            ciphertext: fresh.expand(),
        }
    }
}

impl Wire for Sample {
    fn write(&self, out: &mut Vec<u8>) {
        Fresh {
            seed: self.seed.clone(),
            b: self.ciphertext.b.clone(),
        }
        .write(out);
    }
}

/// A new error polynomial.
pub(crate) fn error(ring: &Ring, generator: &mut Generator) -> Poly<Coefficients> {
    Poly::from_small(ring, &generator.errors(ring.degree()))
}

/// An encryption of `message` under the key whose negation is `negated`.
pub(crate) fn encrypt_under(
    negated: &Poly,
    mut message: Poly<Coefficients>,
    generator: &mut Generator,
) -> Fresh {
    let ring = message.ring().clone();
    message.add_small(&generator.errors(ring.degree()));
    let (seed, mut b) = (generator.seed(), message.forward());
    b.add_products(&[[&Fresh::uniform_half(&ring, &seed), negated]]);
    Fresh { seed, b }
}

impl SecretKey {
    /// A new key pair that can apply `X -> X^power` for each of `powers`. Its randomness comes from
    /// the operating system alone.
    pub fn generate(parameters: &Parameters, powers: &[usize]) -> (Self, PublicKey) {
        Self::from_seed(parameters, powers, &Seed::fresh())
    }

    /// The same pair wherever it is given the same `seed`, which is as secret as the key.
    pub fn from_seed(parameters: &Parameters, powers: &[usize], seed: &Seed) -> (Self, PublicKey) {
        let (mut generator, full) = (Generator::new(seed), parameters.full());
        let coefficients = generator.ternary(full.degree());
        let mut negated = Zeroizing::new(Poly::from_small(full, &coefficients).forward());
        negated.scale(|prime| prime.neg(1));
        let for_decryption =
            Zeroizing::new(Poly::from_small(&parameters.decryption, &coefficients).forward());
        let id = *generator
            .seed()
            .as_bytes()
            .first_chunk()
            .expect("a seed is longer");
        let zero = encrypt_under(&negated, Poly::zero(full), &mut generator).into();
        let secret = Self {
            parameters: parameters.clone(),
            id,
            negated,
            for_decryption,
        };
        let galois = powers
            .iter()
            .map(|&power| GaloisKey::generate(&secret, power, &mut generator))
            .collect();
        (
            secret,
            PublicKey {
                parameters: parameters.clone(),
                id,
                zero,
                galois,
            },
        )
    }

    /// The pair's label.
    pub fn id(&self) -> KeyId {
        self.id
    }

    /// Encrypts an encoded `message` of the base ring.
    pub fn encrypt(&self, message: Poly<Coefficients>, generator: &mut Generator) -> Fresh {
        assert!(message.ring() == self.parameters.base());
        encrypt_under(&self.negated, message, generator)
    }
}

impl PublicKey {
    /// The pair's label.
    pub fn id(&self) -> KeyId {
        self.id
    }

    /// Reads the key for the automorphisms of `powers`.
    pub fn read(reader: &mut Reader, parameters: &Parameters, powers: &[usize]) -> Result<Self> {
        let id = reader.array()?;
        let zero = Fresh::read_in(reader, parameters.full())?.into();
        let galois = powers
            .iter()
            .map(|&power| GaloisKey::read(reader, parameters, power));
        Ok(Self {
            galois: galois.collect::<Result<_>>()?,
            parameters: parameters.clone(),
            id,
            zero,
        })
    }
}

impl Wire for PublicKey {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.id);
        self.zero.write(out);
        self.galois.iter().for_each(|key| key.write(out));
    }
}
