//! The host's side of the accelerator in `hardware/rtl`: the software encrypts, the simulated
//! hardware multiplies and packs, and the software decrypts.
//!
//! **Not for real data.** The paper's primes are just too wide for 128-bit security at `N = 4096`, and
//! leave no room to flood a reply. [`packfed_rlwe::Parameters`] cannot be made from them, by design,
//! so [`scheme`] holds the little encryption that the hardware needs.

pub mod driver;
mod error;
pub mod layout;
pub mod packet;
pub mod scheme;
pub mod simulator;

pub use error::{Error, Fault, Result};
