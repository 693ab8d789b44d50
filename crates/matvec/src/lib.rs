//! A cleartext matrix times an encrypted vector.
//!
//! Every packing is the same circuit with other sizes: expand the request and map it by some
//! automorphisms, multiply by a grid of plaintexts, fold the sums by a tree, and release. A packing
//! says what goes where, the planner picks the cheapest, and one evaluator runs it.
//!
//! - [`MatVec`]: real numbers, opened to the key holder.
//! - [`Delegated`]: the same, where a third party holds the key and decrypts under a mask.
//! - [`Product`] and [`Rowwise`]: integers modulo `t`, block by block, left as additive shares.
//! - [`Diagonal`]: an encrypted matrix, or its transpose, times a cleartext one; also as shares.

mod circuit;
mod coefficients;
mod delegated;
mod device;
mod diagonal;
mod evaluate;
mod histogram;
mod matrix;
mod matvec;
mod message;
mod packings;
mod planner;
mod prepared;
mod product;
mod rowwise;
mod slots;
#[cfg(test)]
mod tests;

pub use circuit::Circuit;
pub use delegated::{Delegated, EncryptionKey};
pub use device::agrees_on;
pub use diagonal::{Diagonal, Diagonals};
pub use histogram::Histogram;
pub use matrix::Matrix;
pub use matvec::{Batch, MatVec, Message, Reply, Request};
pub use message::{Keys, Public, Secret};
pub use packfed_rlwe::{Error, Result};
pub use prepared::Prepared;
pub use product::{Block, Partial, Product};
pub use rowwise::{Rowwise, RowwiseSums};
