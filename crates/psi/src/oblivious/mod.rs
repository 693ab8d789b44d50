//! Matching by oblivious transfer, after "Efficient Batched Oblivious PRF with Applications to
//! Private Set Intersection" (Kolesnikov, Kumaresan, Rosulek and Trieu).
//!
//! The [`Receiver`] puts each id in one of its three bins, and learns one value of a pseudorandom
//! function for each bin: that of the id in it. The [`Sender`] can compute any value, and sends all
//! three for each of its ids, in random order. The receiver answers which of those it has too.
//!
//! Ids are dealt into shards by a fresh public hash, and each shard is padded to a public size. So a
//! shard's tables stay in cache, and messages stream with sizes that the two counts determine.
//! No step keeps state, so shards may be worked on in any order and on any machine.

mod bins;
mod extension;
mod receiver;
mod sender;
mod shards;
#[cfg(test)]
mod tests;
mod transfers;

pub use receiver::Receiver;
pub use sender::{Sender, marked};
pub use shards::{Plan, deal};
