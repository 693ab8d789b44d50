//! An id's codeword and its three bins, and cuckoo hashing into them.

use super::extension::Row;
use crate::Error;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes::{Aes256, Block};
use packfed_ring::{Generator, Seed};
use std::array::from_fn;

/// The bins that an id may take, one in each third of the table.
pub const CHOICES: usize = 3;
/// What an empty bin holds.
pub const EMPTY: u32 = u32::MAX;

/// Public functions of an id's rank, keyed afresh for each matching.
pub struct Hashes([Aes256; 6]);

impl Hashes {
    pub fn new(seed: &Seed) -> Self {
        let mut generator = Generator::new(seed);
        Self(from_fn(|_| Aes256::new(generator.seed().as_bytes().into())))
    }

    fn apply(&self, key: usize, ranks: &[u128]) -> impl Iterator<Item = u128> {
        let mut blocks: Vec<Block> = ranks.iter().map(|r| r.to_le_bytes().into()).collect();
        self.0[key].encrypt_blocks(&mut blocks);
        blocks
            .into_iter()
            .map(|block| u128::from_le_bytes(block.into()))
    }

    /// Two random words of 512 bits differ in fewer than 128 places with probability below 2^-98.
    pub fn codewords(&self, ranks: &[u128]) -> Vec<Row> {
        let mut words = vec![Row::default(); ranks.len()];
        for key in 0..4 {
            for (word, value) in words.iter_mut().zip(self.apply(key, ranks)) {
                (word[2 * key], word[2 * key + 1]) = (value as u64, (value >> 64) as u64);
            }
        }
        words
    }

    pub fn shards(&self, ranks: &[u128], count: u16) -> impl Iterator<Item = u16> {
        self.apply(5, ranks)
            .map(move |value| (((value >> 64) * u128::from(count)) >> 64) as u16)
    }

    pub fn choices(&self, ranks: &[u128], bins: usize) -> Vec<[u32; CHOICES]> {
        let third = (bins / CHOICES) as u64;
        let bin = |value: u128, i: usize| {
            let fraction = (value >> (42 * i)) as u64 & ((1 << 42) - 1);
            (i as u64 * third + ((fraction * third) >> 42)) as u32
        };
        self.apply(4, ranks)
            .map(|value| from_fn(|i| bin(value, i)))
            .collect()
    }
}

/// The index of the id in each bin. A breadth-first search finds a placement whenever there is one.
pub fn place(choices: &[[u32; CHOICES]], bins: usize) -> Result<Vec<u32>, Error> {
    let mut table = vec![EMPTY; bins];
    let mut last_seen_by = vec![EMPTY; bins];
    // Each is a bin, and the place in this queue of the bin whose id would move into it.
    let mut queue: Vec<(usize, Option<usize>)> = Vec::new();
    for (id, own) in (0..).zip(choices) {
        queue.clear();
        queue.extend(own.iter().map(|&bin| (bin as usize, None)));
        let mut at = 0;
        while let Some(&(bin, _)) = queue.get(at).filter(|(bin, _)| table[*bin] != EMPTY) {
            if std::mem::replace(&mut last_seen_by[bin], id) != id {
                let next = choices[table[bin] as usize];
                queue.extend(next.iter().map(|&bin| (bin as usize, Some(at))));
            }
            at += 1;
        }
        let (mut free, mut from) = *queue.get(at).ok_or(Error::Unlucky)?;
        while let Some(step) = from {
            table[free] = table[queue[step].0];
            (free, from) = queue[step];
        }
        table[free] = id;
    }
    Ok(table)
}
