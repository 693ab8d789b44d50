//! The public sizes of a matching, and a party's ids in their shards.

use super::bins::{CHOICES, Hashes};
use super::extension::{ROW_BYTES, WIDTH};
use crate::tags::{rank, tag_bytes};
use crate::{Error, Ids, MAX_IDS, POINT_BYTES};
use packfed_ring::Seed;
use rayon::prelude::*;

/// The larger party's mean number of ids in a shard, at most.
const SHARD: usize = 1 << 16;
/// Small cuckoo tables fail too often.
const FEWEST_PLACES: usize = 1 << 12;

/// Every size that follows from the two counts.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// The number of shards, each of which takes one message either way.
    pub shards: usize,
    /// A shard's bins: a multiple of 64 for each choice.
    pub(super) bins: usize,
    /// The most ids of the receiver's in a shard.
    pub(super) places: usize,
    /// The sender's ids in a shard, with its padding: a multiple of 8.
    pub(super) entries: usize,
    pub(super) tag_bytes: usize,
}

impl Plan {
    /// The size of the receiver's first message.
    pub const OFFER_BYTES: usize = POINT_BYTES + Seed::BYTES;
    /// The size of the sender's first message.
    pub const CHOICES_BYTES: usize = WIDTH * POINT_BYTES;

    /// For a receiver and a sender with these numbers of ids.
    pub fn new(receiver: usize, sender: usize) -> Result<Self, Error> {
        let most = receiver.max(sender);
        if most > MAX_IDS {
            return Err(Error::TooMany(most));
        }
        let shards = most.div_ceil(SHARD).max(1);
        let places = capacity(receiver, shards).max(FEWEST_PLACES);
        let entries = capacity(sender, shards).next_multiple_of(8);
        Ok(Self {
            shards,
            // Three choices can fill 91.8% of a large table. This fills 77%.
            bins: (places * 13).div_ceil(10).next_multiple_of(64 * CHOICES),
            places,
            entries,
            tag_bytes: tag_bytes(CHOICES * shards * entries, places),
        })
    }

    /// The size of the receiver's message for a shard.
    pub fn corrections_bytes(&self) -> usize {
        self.bins * ROW_BYTES
    }

    /// The size of the sender's message for a shard.
    pub fn tags_bytes(&self) -> usize {
        self.entries * CHOICES * self.tag_bytes
    }

    /// The size of the receiver's last message.
    pub fn verdicts_bytes(&self) -> usize {
        self.shards * self.entries / 8
    }
}

/// By Bernstein's inequality, a shard holds more with probability below e^-39, which is 2^-56.
/// There are at most 2^14 shards a party. The arithmetic is exact, so that all machines agree.
fn capacity(count: usize, shards: usize) -> usize {
    let mean = count.div_ceil(shards);
    count.min(mean + (2 * 39 * mean).isqrt() + 1 + 26)
}

/// A party's ids by rank, and which of them are known to be shared.
pub struct Ranked {
    ranks: Vec<u128>,
    rows: Vec<u32>,
    /// For each shard, the places of its ids in that order.
    members: Vec<Vec<u32>>,
    pub shared: Vec<bool>,
}

impl Ranked {
    /// The shards come from a fresh hash, so that no table fills one in every run.
    pub fn new(ids: &Ids, hashes: &Hashes, shards: usize) -> Self {
        let rows = (0..ids.len() as u32).into_par_iter();
        let mut pairs: Vec<_> = rows.map(|row| (rank(ids.get(row)), row)).collect();
        pairs.par_sort_unstable();
        let (ranks, rows): (Vec<_>, _) = pairs.into_iter().unzip();
        let mut members = vec![Vec::new(); shards];
        let dealt = ranks
            .chunks(SHARD)
            .flat_map(|ranks| hashes.shards(ranks, shards));
        for (place, shard) in (0..).zip(dealt) {
            members[shard].push(place);
        }
        let shared = vec![false; ids.len()];
        Self {
            ranks,
            rows,
            members,
            shared,
        }
    }

    /// The places of a shard's ids, and their ranks.
    pub fn shard(&self, index: usize, most: usize) -> Result<(&[u32], Vec<u128>), Error> {
        let places = &self.members[index];
        if places.len() > most {
            return Err(Error::Unlucky);
        }
        Ok((
            places,
            places
                .iter()
                .map(|&place| self.ranks[place as usize])
                .collect(),
        ))
    }

    pub fn shared_rows(&self) -> Vec<u32> {
        let rows = self.rows.iter().zip(&self.shared);
        rows.filter_map(|(&row, &shared)| shared.then_some(row))
            .collect()
    }
}
