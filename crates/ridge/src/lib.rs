//! The cryptography of LoPED ("Linear-Regression on Packed Encrypted Data in the Two-Server Model").
//!
//! Each owner encrypts its [`Sums`], `A = X^T X` and `b = X^T y`. The aggregator adds them up, and
//! for each prime applies a [`Mask`]. The key holder then decrypts a system that is uniform, and
//! solves it. There are two layouts:
//!
//! - [`compact`]: one upload over the integers serves every prime. Jobs use this one.
//! - [`rotations`]: the paper's, with `d` rotations of `A` for each prime.

pub mod compact;
mod mask;
pub mod rotations;
mod sums;
#[cfg(test)]
mod tests;
mod tile;

pub use mask::Mask;
pub use sums::{Extent, Rows, Sums, TOTALS};
pub use tile::MOST_COLUMNS;
