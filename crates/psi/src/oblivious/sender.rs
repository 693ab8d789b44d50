//! The side that holds the pseudorandom function's key.

use super::bins::{CHOICES, EMPTY, Hashes};
use super::extension::{Row, and, from_bytes, rows, tag, xor};
use super::shards::{Plan, read_offer};
use super::transfers::choose;
use crate::Error;
use crate::group::decode;
use crate::tags::check_size;
use packfed_ring::{Generator, Seed};
use rayon::prelude::*;
use zeroize::Zeroizing;

/// After [`choices`](Self::choices), each shard takes [`tags`](Self::tags), and then [`marked`].
pub struct Sender {
    plan: Plan,
    hashes: Hashes,
    bits: Zeroizing<Row>,
    choices: Vec<u8>,
    keys: Vec<Seed>,
}

impl Sender {
    /// From a `secret` that serves one matching alone, and the receiver's offer.
    pub fn new(plan: Plan, secret: &Seed, offer: &[u8]) -> Result<Self, Error> {
        let (point, hashes) = read_offer(offer)?;
        let (mut generator, mut bits) = (Generator::new(secret), Zeroizing::new(Row::default()));
        generator.words(&mut *bits);
        let (choices, keys) = choose(decode(point)?, &bits, &mut generator);
        Ok(Self {
            plan,
            hashes,
            bits,
            choices,
            keys,
        })
    }

    /// The first message.
    pub fn choices(&self) -> &[u8] {
        &self.choices
    }

    /// The answer to a shard's corrections: three tags for each of `ranks`, shuffled afresh among
    /// random padding. With it comes each entry's place in `ranks`, which stays here.
    pub fn tags(
        &self,
        shard: usize,
        ranks: &[u128],
        corrections: &[u8],
    ) -> Result<(Vec<u8>, Vec<u32>), Error> {
        let (plan, width) = (self.plan, self.plan.tag_bytes);
        check_size(corrections, plan.corrections_bytes())?;
        let spare = plan.entries.checked_sub(ranks.len());
        let spare = spare.ok_or(Error::Unlucky)?;
        let rows = rows(&self.keys, shard, plan.bins);
        let corrections = corrections.as_chunks().0;
        let codewords = self.hashes.codewords(ranks);
        let choices = self.hashes.choices(ranks, plan.bins);

        let mut generator = Generator::fresh();
        let mut order: Vec<_> = (0..plan.entries).collect();
        // Fisher and Yates; each draw is uniform to within 2^-111.
        for (last, draw) in generator.wide_words(plan.entries).into_iter().enumerate() {
            order.swap(last, (draw % (last as u128 + 1)) as usize);
        }
        let padding = generator.wide_words(CHOICES * spare);
        let value = |id: usize, choice: usize| match id.checked_sub(ranks.len()) {
            Some(extra) => padding[CHOICES * extra + choice],
            None => {
                // This is the receiver's row, but for the secret bits where the codewords differ.
                let bin = choices[id][choice] as usize;
                let difference = xor(from_bytes(&corrections[bin]), codewords[id]);
                let row = xor(rows[bin], and(difference, *self.bits));
                tag(shard, bin, row, width)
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
        let real = |&id: &usize| if id < ranks.len() { id as u32 } else { EMPTY };
        Ok((tags, order.iter().map(real).collect()))
    }
}

/// Those of a shard's `entries` that the receiver's verdicts mark as shared.
pub fn marked(entries: &[u32], verdicts: &[u8]) -> Result<Vec<u32>, Error> {
    check_size(verdicts, entries.len().div_ceil(8))?;
    let entries = entries.iter().enumerate();
    let shared = entries.filter(|(at, _)| verdicts[at / 8] >> (at % 8) & 1 == 1);
    let real = |(_, &id)| (id != EMPTY).then_some(id).ok_or(Error::Verdict);
    shared.map(real).collect()
}
