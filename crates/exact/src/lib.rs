//! Linear algebra with no rounding. Decimal text gives an integer system, which is solved prime by
//! prime in machine words; one Chinese remaindering and rational reconstruction give the fractions.

mod decimal;
mod modular;
mod rational;

pub use decimal::{Decimals, MOST_DIGITS, ten_to};
pub use modular::{System, primes, residue};
pub use rational::{Fractions, reconstruct};
