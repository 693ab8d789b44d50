//! Automorphisms of ciphertexts, by key switching with one digit a prime and one special prime `P`.
//!
//! A ciphertext is first switched from `s` to the preimage of `s`, and then mapped. So only the two
//! results are permuted, and the digits serve any number of automorphisms (hoisting).

use crate::keys::{Sample, encrypt_under};
use crate::wire::{Reader, Wire};
use crate::{Ciphertext, Fresh, Parameters, PublicKey, Result, SecretKey};
use packfed_ring::{Automorphism, Coefficients, Generator, Poly};
use zeroize::Zeroizing;

/// For each prime `q_i`, an encryption under the preimage of `s` of `P s` modulo `q_i` alone.
pub(crate) struct GaloisKey {
    power: usize,
    automorphism: Automorphism,
    samples: Vec<Sample>,
}

impl GaloisKey {
    pub fn generate(secret: &SecretKey, power: usize, generator: &mut Generator) -> Self {
        let (base, full) = (secret.parameters.base(), secret.parameters.full());
        assert!(base != full, "these parameters have no special prime");
        let special = full.moduli().last().expect("a ring has primes").value();
        let order = 2 * full.degree();
        let inverse = (1..order)
            .step_by(2)
            .find(|x| x * power % order == 1)
            .expect("the power is odd");
        let preimage = Zeroizing::new(
            secret
                .negated
                .mapped(&Automorphism::new(full.degree(), inverse)),
        );
        let sample = |digit: usize| {
            let mut fresh = encrypt_under(&preimage, Poly::zero(full), generator);
            let (prime, row) = fresh.b.rows_mut().nth(digit).expect("one digit a prime");
            prime.combine(
                row,
                1,
                0,
                &[(secret.negated.row(digit), prime.neg(special))],
            );
            fresh.into()
        };
        Self::new(
            full.degree(),
            power,
            (0..base.moduli().len()).map(sample).collect(),
        )
    }

    fn new(degree: usize, power: usize, samples: Vec<Sample>) -> Self {
        Self {
            power,
            automorphism: Automorphism::new(degree, power),
            samples,
        }
    }

    pub fn read(reader: &mut Reader, parameters: &Parameters, power: usize) -> Result<Self> {
        let samples = parameters
            .base()
            .moduli()
            .map(|_| Ok(Fresh::read_in(reader, parameters.full())?.into()));
        Ok(Self::new(
            parameters.full().degree(),
            power,
            samples.collect::<Result<_>>()?,
        ))
    }
}

impl Wire for GaloisKey {
    fn write(&self, out: &mut Vec<u8>) {
        self.samples.iter().for_each(|sample| sample.write(out));
    }
}

/// A ciphertext with `a` cut into digits: the costly half of key switching, done once.
pub struct Hoisted {
    /// In the full ring.
    b: Poly,
    digits: Vec<Poly>,
}

impl PublicKey {
    /// Readies a ciphertext of the base or the full ring for [`Self::map_hoisted`].
    pub fn hoist(&self, ciphertext: Ciphertext) -> Hoisted {
        #[cfg(feature = "instruments")]
        crate::instruments::count(self, 0);
        let (Ciphertext { b, a }, full) = (ciphertext, self.parameters.full());
        let (b, a): (_, Poly<Coefficients>) = if b.ring() == full {
            (b, a.inverse().divide_by_last_prime())
        } else {
            (b.times_last_prime(full), a.inverse())
        };
        let digits = (0..a.ring().moduli().len()).map(|index| a.digit(index, full).forward());
        Hoisted {
            b,
            digits: digits.collect(),
        }
    }

    /// An encryption, in the full ring, of the message's image under `X -> X^power`.
    pub fn map_hoisted(&self, hoisted: &Hoisted, power: usize) -> Ciphertext {
        #[cfg(feature = "instruments")]
        crate::instruments::count(self, 1);
        let key = self
            .galois
            .iter()
            .find(|key| key.power == power)
            .expect("the plan lists its powers");
        let mut switched = Ciphertext {
            b: hoisted.b.clone(),
            a: Poly::zero(hoisted.b.ring()),
        };
        let terms = key
            .samples
            .iter()
            .map(|sample| &sample.ciphertext)
            .zip(&hoisted.digits);
        switched.add_products(&terms.collect::<Vec<_>>());
        Ciphertext {
            b: switched.b.mapped(&key.automorphism),
            a: switched.a.mapped(&key.automorphism),
        }
    }

    /// [`Self::map_hoisted`], for one automorphism.
    pub fn map(&self, ciphertext: Ciphertext, power: usize) -> Ciphertext {
        self.map_hoisted(&self.hoist(ciphertext), power)
    }
}
