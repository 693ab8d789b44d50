//! The public sizes of a matching, and the shard of each id.

use super::bins::{CHOICES, Hashes};
use super::extension::{ROW_BYTES, WIDTH};
use crate::tags::{check_size, rank, tag_bytes};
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
    /// The number of shards, each of which takes three messages.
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

    /// The size of the receiver's last message for a shard.
    pub fn verdicts_bytes(&self) -> usize {
        self.entries / 8
    }
}

/// By Bernstein's inequality, a shard holds more with probability below e^-39, which is 2^-56.
/// There are at most 2^14 shards a party. The arithmetic is exact, so that all machines agree.
fn capacity(count: usize, shards: usize) -> usize {
    let mean = count.div_ceil(shards);
    count.min(mean + (2 * 39 * mean).isqrt() + 1 + 26)
}

/// The offer's point, and the public hashes that it seeds.
pub(super) fn read_offer(offer: &[u8]) -> Result<(&[u8; POINT_BYTES], Hashes), Error> {
    check_size(offer, Plan::OFFER_BYTES)?;
    let halves = offer.as_chunks().0;
    Ok((&halves[0], Hashes::new(&Seed::from(halves[1]))))
}

/// Each id's rank, and its shard. That comes from the offer's hash, so that no table fills one
/// shard in every run.
pub fn deal(ids: &Ids, offer: &[u8], shards: u16) -> Result<(Vec<u128>, Vec<u16>), Error> {
    let hashes = read_offer(offer)?.1;
    let rows = (0..ids.len() as u32).into_par_iter();
    let ranks: Vec<_> = rows.map(|row| rank(ids.get(row))).collect();
    let dealt = hashes.shards(&ranks, shards).collect();
    Ok((ranks, dealt))
}
