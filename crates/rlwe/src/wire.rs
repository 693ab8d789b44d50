//! The wire form. No length is read from the bytes here: all follow from the parameters.

use crate::{Error, Result};
use packfed_ring::{Poly, Ring, bits::packed_len};

/// What may be sent.
pub trait Wire {
    /// Appends its wire form.
    fn write(&self, out: &mut Vec<u8>);
}

/// Bytes from elsewhere, consumed from the front.
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// Runs `parse`, which must consume all of `bytes`.
    pub fn whole<T>(bytes: &'a [u8], parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut reader = Self(bytes);
        let parsed = parse(&mut reader)?;
        match reader.0.len() {
            0 => Ok(parsed),
            extra => Err(Error::Malformed(format!(
                "the message has {extra} bytes too many"
            ))),
        }
    }

    /// The next `len` bytes.
    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0
            .split_off(..len)
            .ok_or_else(|| Error::Malformed("the message is cut short".into()))
    }

    /// The next `N` bytes.
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("N bytes were taken"))
    }

    pub(crate) fn poly(&mut self, ring: &Ring) -> Result<Poly> {
        let len = ring
            .moduli()
            .map(|modulus| packed_len(ring.degree(), modulus.bits()))
            .sum();
        Poly::unpack(ring, self.take(len)?).ok_or_else(out_of_range)
    }
}

pub(crate) fn out_of_range() -> Error {
    Error::Malformed("the message holds a residue past its modulus".into())
}
