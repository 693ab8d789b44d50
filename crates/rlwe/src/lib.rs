//! Ring-LWE encryption for linear maps with a cleartext operand.
//!
//! A ciphertext is a pair `(b, a)` whose *phase* `b + a s` is its message plus noise. Only four
//! types of ciphertext have a wire form: [`Fresh`] and [`Encrypted`], straight from encryption, and the results of
//! the two exits, [`PublicKey::forward`] and [`PublicKey::release`]. A computed [`Ciphertext`] has none:
//!
//! ```compile_fail,E0599
//! use packfed_rlwe::{Ciphertext, wire::Wire};
//! fn send(computed: &Ciphertext, out: &mut Vec<u8>) { computed.write(out) }
//! ```
//!
//! ```
//! use packfed_rlwe::{Released, wire::Wire};
//! fn send(released: &Released, out: &mut Vec<u8>) { released.write(out) }
//! ```

mod approximate;
mod ciphertext;
pub mod device;
mod double;
mod encryption;
mod error;
mod exact;
mod exits;
mod expansion;
mod fused;
#[cfg(feature = "instruments")]
pub mod instruments;
mod keys;
mod limbs;
pub mod noise;
mod packing;
mod parameters;
mod residues;
mod switching;
pub mod wire;

pub use approximate::SlotEncoder;
pub use ciphertext::{Ciphertext, Fresh};
pub use encryption::Encrypted;
pub use error::{Error, Result};
pub use exact::ExactEncoder;
pub use exits::{Forwarded, Released};
pub use expansion::Expander;
pub use keys::{KeyId, PublicKey, SecretKey};
pub use packing::Packer;
pub use parameters::{DEGREES, Demand, FLOOD_BITS, Parameters, SECURITY_BITS, Sizes};
pub use residues::{PlainModulus, Residues};
