//! A party's ids, in one buffer.

use crate::{Error, MAX_IDS};

/// Byte strings, one a row.
pub struct Ids {
    text: Vec<u8>,
    /// Row `i` is `text[offsets[i]..offsets[i + 1]]`.
    offsets: Vec<usize>,
}

impl Ids {
    /// The ids that lie end to end in `text`, with these lengths in bytes.
    pub fn new(text: Vec<u8>, lengths: &[u32]) -> Result<Self, Error> {
        if lengths.len() > MAX_IDS {
            return Err(Error::TooMany(lengths.len()));
        }
        // At most 2^30 terms below 2^32: no overflow.
        if lengths.iter().map(|&n| u64::from(n)).sum::<u64>() != text.len() as u64 {
            return Err(Error::Lengths(text.len()));
        }
        let ends = lengths.iter().scan(0, |end, &length| {
            *end += length as usize;
            Some(*end)
        });
        let offsets = std::iter::once(0).chain(ends).collect();
        Ok(Self { text, offsets })
    }

    pub(crate) fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(crate) fn get(&self, row: u32) -> &[u8] {
        &self.text[self.offsets[row as usize]..self.offsets[row as usize + 1]]
    }
}
