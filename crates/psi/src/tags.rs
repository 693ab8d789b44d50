//! What both kinds of matching share: short hashes, and the order of the shared ids.

use crate::Error;
use rayon::prelude::*;
use sha2::{Digest, Sha512};

const ORDER_DOMAIN: &[u8] = b"packfed-V01-order";

/// Shared ids are ordered by this public hash. That order is the same for both parties and in every
/// run, follows from the shared ids alone, and mixes them well.
pub fn rank(id: &[u8]) -> u128 {
    u128::from_be_bytes(digest(ORDER_DOMAIN, id))
}

/// The rows of these pairs of a rank and a row, in the order of their ranks.
pub fn in_order(mut pairs: Vec<(u128, u32)>) -> Vec<u32> {
    pairs.par_sort_unstable();
    pairs.into_iter().map(|(_, row)| row).collect()
}

/// There are fewer than `2^(bits(n) + bits(m))` pairs of unequal ids, and the tags of each collide
/// with probability `2^(-8·bytes)`. So a false match has probability below 2^-40. At most 13 bytes.
pub fn tag_bytes(n: usize, m: usize) -> usize {
    let bits = |count: usize| (usize::BITS - count.leading_zeros()) as usize;
    (40 + bits(n) + bits(m)).div_ceil(8)
}

pub fn digest(domain: &[u8], message: &[u8]) -> [u8; 16] {
    let hash = Sha512::new_with_prefix(domain).chain_update(message);
    let hash = hash.finalize();
    std::array::from_fn(|i| hash[i])
}

pub fn numbers(tags: &[u8], width: usize) -> impl Iterator<Item = u128> {
    let number = |tag: &[u8]| tag.iter().fold(0, |n, &byte| n << 8 | u128::from(byte));
    tags.chunks_exact(width).map(number)
}

pub fn check_size(block: &[u8], expected: usize) -> Result<(), Error> {
    match block.len() {
        found if found == expected => Ok(()),
        found => Err(Error::BlockSize { found, expected }),
    }
}
