//! The side that places its ids in bins. It sends the most for each id, so it should have fewer.

use super::bins::{CHOICES, EMPTY, Hashes, place};
use super::extension::{Columns, Row, tag, to_bytes, xor};
use super::shards::{Plan, Ranked};
use super::transfers::Offer;
use crate::tags::{check_size, numbers};
use crate::{Error, Ids};
use packfed_ring::Seed;
use rayon::prelude::*;
use std::collections::{HashMap, VecDeque};

/// After [`offer`](Self::offer) and [`accept`](Self::accept), each shard takes
/// [`corrections`](Self::corrections) and, at any time after, [`compare`](Self::compare).
pub struct Receiver {
    plan: Plan,
    ids: Ranked,
    offer: Offer,
    seed: Seed,
    columns: Option<[Columns; 2]>,
    sent: usize,
    /// For each shard that awaits its answer, each tag's id.
    awaiting: VecDeque<HashMap<u128, usize>>,
    verdicts: Vec<u8>,
}

impl Receiver {
    /// Starts a matching of distinct `ids` against `peer_count` others.
    pub fn new(ids: &Ids, peer_count: usize) -> Result<Self, Error> {
        let (plan, seed) = (Plan::new(ids.len(), peer_count)?, Seed::fresh());
        Ok(Self {
            plan,
            ids: Ranked::new(ids, &Hashes::new(&seed), plan.shards),
            offer: Offer::fresh(),
            seed,
            columns: None,
            sent: 0,
            awaiting: VecDeque::new(),
            verdicts: Vec::new(),
        })
    }

    /// The first message: the transfers' point, and the public hashes' seed.
    pub fn offer(&self) -> Vec<u8> {
        [self.offer.point.compress().0, *self.seed.as_bytes()].concat()
    }

    /// Takes the sender's first message.
    pub fn accept(&mut self, choices: &[u8]) -> Result<(), Error> {
        // Starting the streams again would reuse the pads of earlier shards.
        if self.columns.is_some() {
            return Err(Error::Incomplete);
        }
        check_size(choices, Plan::CHOICES_BYTES)?;
        let (zeros, ones) = self.offer.keys(choices)?;
        self.columns = Some([Columns::new(&zeros), Columns::new(&ones)]);
        Ok(())
    }

    /// The next shard's codewords, each under both keys' rows, of which the sender has one a bit.
    pub fn corrections(&mut self) -> Result<Vec<u8>, Error> {
        let (plan, shard) = (self.plan, self.sent);
        let columns = self.columns.as_mut().filter(|_| shard < plan.shards);
        let [zeros, ones] = columns
            .ok_or(Error::Incomplete)?
            .each_mut()
            .map(|c| c.rows(plan.bins));
        let (places, ranks) = self.ids.shard(shard, plan.places)?;
        let hashes = Hashes::new(&self.seed);
        let table = place(&hashes.choices(&ranks, plan.bins), plan.bins)?;
        let codewords = hashes.codewords(&ranks);

        let bins = || table.par_iter().enumerate();
        let own = bins().filter(|(_, id)| **id != EMPTY).map(|(bin, &id)| {
            (
                tag(shard, bin, zeros[bin], plan.tag_bytes),
                places[id as usize] as usize,
            )
        });
        self.awaiting.push_back(own.collect());
        self.sent += 1;
        let rows = bins().map(|(bin, &id)| {
            let codeword: Row = codewords.get(id as usize).copied().unwrap_or_default();
            to_bytes(xor(xor(zeros[bin], ones[bin]), codeword))
        });
        Ok(rows.collect::<Vec<_>>().into_flattened())
    }

    /// Takes the sender's answer for the earliest shard that awaits one.
    pub fn compare(&mut self, tags: &[u8]) -> Result<(), Error> {
        check_size(tags, self.plan.tags_bytes())?;
        let own = self.awaiting.pop_front().ok_or(Error::Incomplete)?;
        let width = self.plan.tag_bytes;
        let entries = tags.par_chunks(CHOICES * width);
        let found: Vec<_> = entries
            .map(|entry| numbers(entry, width).find_map(|tag| own.get(&tag)))
            .collect();
        found
            .iter()
            .flatten()
            .for_each(|&&id| self.ids.shared[id] = true);
        // One bit an entry: which of its three tags matched would tell of this side's other ids.
        let byte = |eight: &[Option<_>]| eight.iter().rfold(0, |b, id| b << 1 | id.is_some() as u8);
        self.verdicts.extend(found.chunks(8).map(byte));
        Ok(())
    }

    /// The last message, and the rows of the shared ids in the order of their ranks.
    pub fn finish(&self) -> Result<(Vec<u8>, Vec<u32>), Error> {
        if self.sent < self.plan.shards || !self.awaiting.is_empty() {
            return Err(Error::Incomplete);
        }
        Ok((self.verdicts.clone(), self.ids.shared_rows()))
    }
}
