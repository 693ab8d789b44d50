//! Paillier encryption with g = n + 1, as python-paillier has it, on several ciphertexts at a time.
//!
//! Plaintexts are signed integers in [`Slots`]. [`Ciphertexts`] can be computed with and have no
//! wire form: they become [`Sendable`] through one of their two exits, and bytes become
//! ciphertexts through [`PublicKey::load`] alone.

mod ciphertexts;
mod device;
mod group;
mod integers;
mod kernel;
mod natural;
mod powers;
mod products;
mod public;
mod secret;
mod slots;
#[cfg(test)]
mod tests;

pub use ciphertexts::{Ciphertexts, MASK_MARGIN, Sendable};
pub use integers::Integers;
pub use public::{KEY_BITS, PublicKey};
pub use secret::SecretKey;
pub use slots::Slots;

/// Why an operation was refused. No variant holds a private value.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The caller asked for another key size.
    #[error("a Paillier key has 2048 or 3072 bits, not {0}")]
    KeySize(usize),
    /// The caller's arguments do not go together.
    #[error("{0}")]
    Call(&'static str),
    /// A value is wider than its caller said.
    #[error("a value does not fit the {0} bits declared for it")]
    TooWide(usize),
    /// Bytes from elsewhere are not what they should be.
    #[error("{0}")]
    Malformed(&'static str),
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), Error> {
    holds.then_some(()).ok_or(Error::Call(otherwise))
}
