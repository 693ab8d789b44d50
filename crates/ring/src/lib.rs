//! Arithmetic in `Z_q[X] / (X^N + 1)`, where `q` is a product of primes below 2^50.
//!
//! Primes of that size suit both AVX-512 IFMA and double-precision FMA. Every function takes and
//! gives residues in `[0, q)`, so its output is the same whichever [`Kernel`] runs it.

pub mod bits;
mod fraction;
mod kernel;
mod modulus;
mod ntt;
mod panel;
pub mod parallel;
mod poly;
mod random;
mod rns;
mod slices;
mod words;

pub use fraction::Fraction;
pub use kernel::Kernel;
pub use kernel::products::MOST_TERMS;
pub use kernel::streams::Inputs;
pub use modulus::{MAX_BITS, Modulus, ntt_primes};
pub use ntt::{Automorphism, Ntt};
pub use panel::{Digits, Panel, SwitchKey};
pub use poly::{Coefficients, Evaluations, Poly};
pub use random::{ERROR_VARIANCE, Generator, Seed};
pub use rns::Ring;
