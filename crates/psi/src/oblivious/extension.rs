//! From 512 transferred keys to a row of 512 bits for each bin, and from a row to a tag.

use packfed_ring::{Generator, Seed};
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use std::array::from_fn;

/// The bits of a codeword, and so the number of base transfers.
pub const WIDTH: usize = 512;
pub const ROW_BYTES: usize = WIDTH / 8;
pub type Row = [u64; WIDTH / 64];

pub fn xor(a: Row, b: Row) -> Row {
    from_fn(|i| a[i] ^ b[i])
}

pub fn and(a: Row, b: Row) -> Row {
    from_fn(|i| a[i] & b[i])
}

pub fn to_bytes(row: Row) -> [u8; ROW_BYTES] {
    let words = row.map(u64::to_le_bytes);
    words.as_flattened().try_into().expect("a row's size")
}

pub fn from_bytes(bytes: &[u8; ROW_BYTES]) -> Row {
    from_fn(|i| u64::from_le_bytes(bytes.as_chunks().0[i]))
}

/// A shard's `count` rows, a multiple of 64. Bit `i` of each comes from key `i`.
pub fn rows(keys: &[Seed], shard: usize, count: usize) -> Vec<Row> {
    let words = count / 64;
    let mut columns = vec![0; WIDTH * words];
    let streams = keys.par_iter().zip(columns.par_chunks_mut(words));
    streams.for_each(|(key, column)| stream(key, shard).words(column));
    let mut rows = vec![Row::default(); count];
    let squares = rows.as_chunks_mut::<64>().0.par_iter_mut().enumerate();
    squares.for_each(|(word, square)| {
        *square = from_fn(|bit| from_fn(|lane| columns[(64 * lane + bit) * words + word]));
        transpose(square);
    });
    rows
}

/// A key gives each shard a stream of its own, so that no shard waits for another.
pub fn stream(key: &Seed, shard: usize) -> Generator {
    let hash = Sha256::new_with_prefix(b"packfed-V01-shard").chain_update(key.as_bytes());
    let hash = hash.chain_update((shard as u64).to_le_bytes()).finalize();
    Generator::new(&Seed::from(<[u8; Seed::BYTES]>::from(hash)))
}

/// Transposes the 64 by 64 bits of each lane, by swapping ever smaller off-diagonal blocks.
fn transpose(square: &mut [Row; 64]) {
    for size in [32, 16, 8, 4, 2, 1] {
        let low = u64::MAX / ((1 << size) + 1);
        for block in square.chunks_exact_mut(2 * size) {
            let (upper, lower) = block.split_at_mut(size);
            for (a, b) in upper
                .as_flattened_mut()
                .iter_mut()
                .zip(lower.as_flattened_mut())
            {
                let differing = ((*a >> size) ^ *b) & low;
                *a ^= differing << size;
                *b ^= differing;
            }
        }
    }
}

/// The function's value at a bin, cut to `bytes`. The hash must be correlation robust.
pub fn tag(shard: usize, bin: usize, row: Row, bytes: usize) -> u128 {
    let place = ((shard as u64) << 32 | bin as u64).to_le_bytes();
    let hash = Sha256::new_with_prefix(to_bytes(row))
        .chain_update(place)
        .finalize();
    u128::from_be_bytes(from_fn(|i| hash[i])) >> (128 - 8 * bytes)
}
