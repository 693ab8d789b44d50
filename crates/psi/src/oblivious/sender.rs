//! The side that holds the pseudorandom function's key.

use super::bins::{CHOICES, EMPTY, Hashes};
use super::extension::{Columns, Row, and, from_bytes, tag, xor};
use super::shards::{Plan, Ranked};
use super::transfers::choose;
use crate::group::decode;
use crate::tags::check_size;
use crate::{Error, Ids};
use packfed_ring::{Generator, Seed};
use rayon::prelude::*;
use zeroize::Zeroizing;

/// After [`choices`](Self::choices), each shard takes [`tags`](Self::tags).
pub struct Sender {
    plan: Plan,
    ids: Ranked,
    hashes: Hashes,
    bits: Zeroizing<Row>,
    choices: Vec<u8>,
    columns: Columns,
    answered: usize,
    /// The id of each entry sent, or `EMPTY` for padding.
    entries: Vec<u32>,
}

impl Sender {
    /// Starts a matching of distinct `ids` against `peer_count` others, on the receiver's offer.
    pub fn new(ids: &Ids, peer_count: usize, offer: &[u8]) -> Result<Self, Error> {
        let plan = Plan::new(peer_count, ids.len())?;
        check_size(offer, Plan::OFFER_BYTES)?;
        let halves = offer.as_chunks().0;
        let mut bits = Zeroizing::new(Row::default());
        Generator::fresh().words(&mut *bits);
        let (choices, keys) = choose(decode(&halves[0])?, &bits);
        let hashes = Hashes::new(&Seed::from(halves[1]));
        Ok(Self {
            plan,
            ids: Ranked::new(ids, &hashes, plan.shards),
            hashes,
            bits,
            choices,
            columns: Columns::new(&keys),
            answered: 0,
            entries: Vec::new(),
        })
    }

    /// The first message.
    pub fn choices(&self) -> &[u8] {
        &self.choices
    }

    /// The answer to the next shard's corrections: three tags an id, shuffled among random padding.
    pub fn tags(&mut self, corrections: &[u8]) -> Result<Vec<u8>, Error> {
        let (plan, shard, width) = (self.plan, self.answered, self.plan.tag_bytes);
        check_size(corrections, plan.corrections_bytes())?;
        if shard == plan.shards {
            return Err(Error::Incomplete);
        }
        let (places, ranks) = self.ids.shard(shard, plan.entries)?;
        let (rows, corrections) = (self.columns.rows(plan.bins), corrections.as_chunks().0);
        let (codewords, choices) = (
            self.hashes.codewords(&ranks),
            self.hashes.choices(&ranks, plan.bins),
        );

        let mut generator = Generator::fresh();
        let mut order: Vec<_> = (0..plan.entries).collect();
        // Fisher and Yates; each draw is uniform to within 2^-111.
        for (last, draw) in generator.wide_words(plan.entries).into_iter().enumerate() {
            order.swap(last, (draw % (last as u128 + 1)) as usize);
        }
        let padding = generator.wide_words(CHOICES * (plan.entries - ranks.len()));
        let value = |id: usize, choice: usize| match id.checked_sub(ranks.len()) {
            Some(extra) => padding[CHOICES * extra + choice],
            None => {
                // This is the receiver's row, but for the secret bits where the codewords differ.
                let bin = choices[id][choice] as usize;
                let difference = xor(from_bytes(&corrections[bin]), codewords[id]);
                tag(
                    shard,
                    bin,
                    xor(rows[bin], and(difference, *self.bits)),
                    width,
                )
            }
        };
        let mut tags = vec![0; plan.tags_bytes()];
        tags.par_chunks_mut(CHOICES * width)
            .zip(&order)
            .for_each(|(entry, &id)| {
                for (choice, out) in entry.chunks_mut(width).enumerate() {
                    out.copy_from_slice(&value(id, choice).to_be_bytes()[16 - width..]);
                }
            });
        let real = |&id: &usize| places.get(id).copied().unwrap_or(EMPTY);
        self.entries.extend(order.iter().map(real));
        self.answered += 1;
        Ok(tags)
    }

    /// From the receiver's last message, the rows of the shared ids in the order of their ranks.
    pub fn finish(&mut self, verdicts: &[u8]) -> Result<Vec<u32>, Error> {
        if self.answered < self.plan.shards {
            return Err(Error::Incomplete);
        }
        check_size(verdicts, self.plan.verdicts_bytes())?;
        for (place, &id) in self.entries.iter().enumerate() {
            if verdicts[place / 8] >> (place % 8) & 1 == 1 {
                *self.ids.shared.get_mut(id as usize).ok_or(Error::Verdict)? = true;
            }
        }
        Ok(self.ids.shared_rows())
    }
}
