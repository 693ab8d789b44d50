//! Matching by commutative blinding (Meadows; Huberman, Franklin and Hogg).
//!
//! With secrets `a` and `b`, one party sends `a·H(x)` for each of its ids, in random order, and the
//! other answers each with a short tag of `b·a·H(x)`. They do the same the other way round, and
//! equal tags mark equal ids. Under the decisional Diffie-Hellman assumption, with `H` a random
//! oracle, a party that follows the protocol learns the shared ids and the other's count alone.

use crate::group::{POINT_BYTES, Secret, decode, hash_to_group};
use crate::tags::{check_size, digest, numbers, rank, tag_bytes};
use crate::{Error, Ids, MAX_IDS};
use rayon::prelude::*;

const ID_DOMAIN: &[u8] = b"packfed-V01-CS01-with-ristretto255_XMD:SHA-512_R255MAP_RO_";
const TAG_DOMAIN: &[u8] = b"packfed-V01-tag";

/// Ids in one message.
const BLOCK: usize = 1 << 13;
/// Ids in one thread's task; their shared inversion is then about 0.1% of the work.
const BATCH: usize = 128;

/// Both parties run the same steps: [`blind`](Self::blind) each of their own blocks,
/// [`answer`](Self::answer) each of the peer's, [`accept`](Self::accept) each of the peer's
/// answers, and read the [`shared`](Self::shared) rows. Memory grows with the bytes that arrive,
/// never with the count that the peer claims.
pub struct Matcher {
    ids: Ids,
    secret: Secret,
    /// The rows in the order in which they are sent, so that a match's place tells nothing.
    shuffled: Vec<u32>,
    peer_count: usize,
    tag_bytes: usize,
    blinded: usize,
    own_tags: Vec<u128>,
    peer_tags: Vec<u128>,
}

impl Matcher {
    /// Starts a matching of distinct `ids` against `peer_count` others, under a fresh secret.
    pub fn new(ids: Ids, peer_count: usize) -> Result<Self, Error> {
        if peer_count > MAX_IDS {
            return Err(Error::TooMany(peer_count));
        }
        Ok(Self {
            secret: Secret::random()?,
            shuffled: shuffle(ids.len())?,
            tag_bytes: tag_bytes(ids.len(), peer_count),
            ids,
            peer_count,
            blinded: 0,
            own_tags: Vec::new(),
            peer_tags: Vec::new(),
        })
    }

    /// The next block of this party's blinded ids; empty once all are given.
    pub fn blind(&mut self) -> Vec<u8> {
        let rows = &self.shuffled[self.blinded..];
        let rows = &rows[..rows.len().min(BLOCK)];
        self.blinded += rows.len();
        let hash = |&row: &u32| hash_to_group(ID_DOMAIN, self.ids.get(row));
        let batches = rows.par_chunks(BATCH);
        let points = batches.flat_map_iter(|rows| self.secret.blind(rows.iter().map(hash)));
        points.map(|point| point.0).collect::<Vec<_>>().concat()
    }

    /// The size of the block that `answer` takes next; zero once all are answered.
    pub fn points_due(&self) -> usize {
        (self.peer_count - self.peer_tags.len()).min(BLOCK) * POINT_BYTES
    }

    /// The tags of the peer's next block of blinded ids, in its order.
    pub fn answer(&mut self, points: &[u8]) -> Result<Vec<u8>, Error> {
        check_size(points, self.points_due())?;
        let batches = points.as_chunks().0.par_chunks(BATCH).map(|batch| {
            let points = batch.iter().map(decode).collect::<Result<Vec<_>, _>>()?;
            let twice_blinded = self.secret.blind(points.into_iter());
            let digests = twice_blinded.iter().map(|p| digest(TAG_DOMAIN, &p.0));
            Ok(digests
                .flat_map(|d| d.into_iter().take(self.tag_bytes))
                .collect())
        });
        let tags = batches.collect::<Result<Vec<Vec<u8>>, Error>>()?.concat();
        self.peer_tags.extend(numbers(&tags, self.tag_bytes));
        Ok(tags)
    }

    /// The size of the block that `accept` takes next; zero once all are accepted.
    pub fn tags_due(&self) -> usize {
        (self.ids.len() - self.own_tags.len()).min(BLOCK) * self.tag_bytes
    }

    /// Takes the peer's answer to this party's next block.
    pub fn accept(&mut self, tags: &[u8]) -> Result<(), Error> {
        check_size(tags, self.tags_due())?;
        self.own_tags.extend(numbers(tags, self.tag_bytes));
        Ok(())
    }

    /// The rows of the shared ids, in the order of their ranks.
    pub fn shared(&mut self) -> Result<Vec<u32>, Error> {
        if self.points_due() + self.tags_due() > 0 {
            return Err(Error::Incomplete);
        }
        self.peer_tags.par_sort_unstable();
        let mut found: Vec<_> = (self.own_tags.par_iter().zip(&self.shuffled))
            .filter(|(tag, _)| self.peer_tags.binary_search(tag).is_ok())
            .map(|(_, &row)| (rank(self.ids.get(row)), row))
            .collect();
        found.par_sort_unstable_by(|(a, i), (b, j)| {
            let by_id = || self.ids.get(*i).cmp(self.ids.get(*j));
            a.cmp(b).then_with(by_id)
        });
        Ok(found.into_iter().map(|(_, row)| row).collect())
    }
}

/// A uniform order of `0..count`, by sorting on 128 random bits a row (a tie: below 2^-69).
fn shuffle(count: usize) -> Result<Vec<u32>, Error> {
    let mut keys = vec![[0; 16]; count];
    getrandom::fill(keys.as_flattened_mut())?;
    let mut rows: Vec<_> = keys.into_iter().zip(0u32..).collect();
    rows.par_sort_unstable_by_key(|&(key, _)| u128::from_le_bytes(key));
    Ok(rows.into_iter().map(|(_, row)| row).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matcher(count: u32, peer_count: usize) -> Result<Matcher, Error> {
        let text = (0..count).flat_map(u32::to_le_bytes).collect();
        Matcher::new(Ids::new(text, &vec![4; count as usize])?, peer_count)
    }

    #[test]
    fn tags_keep_false_matches_below_the_bound() {
        for n in [1, 2, 255, 256, 30_000, 1_000_000, MAX_IDS] {
            for m in [1, 255, 256, 1_000_000, MAX_IDS] {
                let bytes = tag_bytes(n, m);
                assert!(bytes <= 16 && (n as u128 * m as u128) << 40 < 1 << (8 * bytes));
            }
        }
    }

    #[test]
    fn misuse_and_bad_blocks_are_errors() {
        let too_many = Some(Error::TooMany(MAX_IDS + 1));
        assert_eq!(matcher(1, MAX_IDS + 1).err(), too_many);
        assert_eq!(Ids::new(vec![0; 3], &[2, 2]).err(), Some(Error::Lengths(3)));
        let mut party = matcher(2, 1).unwrap();
        let size = |found, expected| Some(Error::BlockSize { found, expected });
        assert_eq!(party.answer(&[0; 64]).err(), size(64, 32));
        assert_eq!(party.answer(&[0; 32]).err(), Some(Error::Point));
        assert_eq!(party.accept(&[0; 11]).err(), size(11, 12));
        assert_eq!(party.shared(), Err(Error::Incomplete));
    }
}
