//! The side that places its ids in bins. It sends the most for each id, so it should have fewer.

use super::bins::{CHOICES, EMPTY, Hashes, place};
use super::extension::{Row, rows, tag, to_bytes, xor};
use super::shards::Plan;
use super::transfers::Offer;
use crate::Error;
use crate::tags::{check_size, numbers};
use packfed_ring::{Generator, Seed};
use rayon::prelude::*;
use std::collections::HashMap;

/// After the [`offer`](Self::offer), each shard takes [`corrections`](Self::corrections) and then
/// [`compare`](Self::compare).
pub struct Receiver {
    plan: Plan,
    hashes: Hashes,
    zeros: Vec<Seed>,
    ones: Vec<Seed>,
}

/// The transfers' secret, and the public hashes' seed.
fn start(secret: &Seed) -> (Offer, Seed) {
    let mut generator = Generator::new(secret);
    (Offer::new(&mut generator), generator.seed())
}

impl Receiver {
    /// The first message, from a `secret` that serves one matching alone.
    pub fn offer(secret: &Seed) -> Vec<u8> {
        let (offer, seed) = start(secret);
        [offer.point.compress().0, *seed.as_bytes()].concat()
    }

    /// From the offer's `secret`, and the sender's first message.
    pub fn new(plan: Plan, secret: &Seed, choices: &[u8]) -> Result<Self, Error> {
        check_size(choices, Plan::CHOICES_BYTES)?;
        let (offer, seed) = start(secret);
        let (zeros, ones) = offer.keys(choices)?;
        Ok(Self {
            plan,
            hashes: Hashes::new(&seed),
            zeros,
            ones,
        })
    }

    /// The message for a shard, and the tag of each of its `ranks`, which stays here.
    ///
    /// The message is the codewords, each under both keys' rows, of which the sender has one a bit.
    /// Those pads belong to the shard, so it must never be sent for two lists of ranks.
    pub fn corrections(&self, shard: usize, ranks: &[u128]) -> Result<(Vec<u8>, Vec<u128>), Error> {
        let plan = self.plan;
        if ranks.len() > plan.places {
            return Err(Error::Unlucky);
        }
        let [zeros, ones] = [&self.zeros, &self.ones].map(|keys| rows(keys, shard, plan.bins));
        let table = place(&self.hashes.choices(ranks, plan.bins), plan.bins)?;
        let codewords = self.hashes.codewords(ranks);

        let mut bins = vec![0; ranks.len()];
        for (bin, &id) in table.iter().enumerate().filter(|(_, id)| **id != EMPTY) {
            bins[id as usize] = bin;
        }
        let own = bins.into_par_iter();
        let own = own.map(|bin| tag(shard, bin, zeros[bin], plan.tag_bytes));
        let message = table.par_iter().enumerate().map(|(bin, &id)| {
            let codeword: Row = codewords.get(id as usize).copied().unwrap_or_default();
            to_bytes(xor(xor(zeros[bin], ones[bin]), codeword))
        });
        Ok((message.collect::<Vec<_>>().into_flattened(), own.collect()))
    }

    /// From the sender's `tags` for a shard: the verdicts on them, and which of `own` are there.
    pub fn compare(&self, own: &[u128], tags: &[u8]) -> Result<(Vec<u8>, Vec<u32>), Error> {
        check_size(tags, self.plan.tags_bytes())?;
        let own: HashMap<u128, u32> = own.iter().copied().zip(0..).collect();
        let width = self.plan.tag_bytes;
        let entries = tags.par_chunks(CHOICES * width);
        let found: Vec<_> = entries
            .map(|entry| numbers(entry, width).find_map(|tag| own.get(&tag).copied()))
            .collect();
        // One bit an entry: which of its three tags matched would tell of this side's other ids.
        let byte = |eight: &[Option<_>]| eight.iter().rfold(0, |b, id| b << 1 | id.is_some() as u8);
        let verdicts = found.chunks(8).map(byte).collect();
        Ok((verdicts, found.into_iter().flatten().collect()))
    }
}
