//! Encryption under the public key, for a party that holds no secret.

use crate::wire::{Reader, Wire};
use crate::{Ciphertext, Parameters, PublicKey, Result, Sizes, noise};
use packfed_ring::{Coefficients, Generator, Poly, bits::packed_len};

/// A message plus a fresh encryption of zero, in the base ring. Like a [`crate::Forwarded`], it is
/// for a party without the key.
pub struct Encrypted(Ciphertext);

impl PublicKey {
    /// Encrypts an encoded `message` of the base ring.
    ///
    /// The encryption of zero is made in the full ring. Dividing it by the special prime, if there
    /// is one, leaves only that division's rounding as noise, which is 4 bits less.
    pub fn encrypt(&self, message: &Poly<Coefficients>, generator: &mut Generator) -> Encrypted {
        let (base, full) = (self.parameters.base(), self.parameters.full());
        assert!(message.ring() == base);
        let Ciphertext { b, a } = self.shift(Ciphertext::zero(full), generator);
        let [mut b, a] = [b, a].map(|half| {
            let mut half = half.inverse();
            half.add_small(&generator.errors(full.degree()));
            if base == full {
                half
            } else {
                half.divide_by_last_prime()
            }
        });
        b += message;
        Encrypted(Ciphertext {
            b: b.forward(),
            a: a.forward(),
        })
    }
}

impl Encrypted {
    /// Reads one, as a ciphertext to compute on.
    pub fn read(reader: &mut Reader, parameters: &Parameters) -> Result<Ciphertext> {
        Ok(Ciphertext {
            b: reader.poly(parameters.base())?,
            a: reader.poly(parameters.base())?,
        })
    }
}

impl Wire for Encrypted {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.b.pack(out);
        self.0.a.pack(out);
    }
}

impl From<crate::Fresh> for Ciphertext {
    fn from(fresh: crate::Fresh) -> Self {
        fresh.expand()
    }
}

impl Sizes {
    /// The wire size of an [`Encrypted`].
    pub fn encrypted_bytes(&self) -> usize {
        2 * packed_len(self.degree(), self.widths().iter().sum())
    }

    /// The variance of its noise, with the rounding of its message: the counterpart of [`noise::FRESH`].
    pub fn encrypted_noise(&self) -> f64 {
        let zero = noise::encryption_of_zero(self.degree()) / self.special().powi(2);
        let division = if self.demand().switches_keys {
            noise::rounding(self.degree(), 1.0) + 1.0 / 12.0
        } else {
            0.0
        };
        zero + division + 0.25
    }
}
