//! Sums of many owners' vectors, added by a party that cannot read them.
//!
//! An upload is `b = a s + e + Δ m`, a block of `N` values at a time. Each block has its own `a`,
//! which is the same in every upload, and each upload has a fresh ternary secret `s`. So `a` is
//! never sent, the aggregator adds the `b`s alone, and a sum is decrypted with the sum of the
//! secrets, at much the same cost for any number of owners.
//!
//! Uploads with one `a` and independent secrets are as hard to tell from uniform as one is: by a
//! hybrid argument, since whoever has `a` can make all the others. **A secret's seed must be used
//! once.** Two uploads under one secret differ by their messages and a little noise.
//!
//! `Δ m` is exact and the sum never wraps, so a sum's noise is the sum of the errors, whatever the
//! data. That is why it needs no flooding. Nothing is rounded off `b`, since what is lost by
//! rounding would depend on each owner's own values.

mod parameters;
mod scheme;
#[cfg(test)]
mod tests;
mod tiles;

pub use parameters::{MAX_OWNERS, Parameters};
pub use scheme::Common;
