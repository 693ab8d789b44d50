//! A buffer of residues that starts on a cache line, so that no register straddles two.

use std::ops::{Deref, DerefMut};

/// Words in a cache line.
pub const LINE: usize = 8;

pub struct Words {
    buffer: Vec<u64>,
    start: usize,
}

impl Words {
    fn filled(len: usize, fill: impl FnOnce(&mut Vec<u64>)) -> Self {
        let mut buffer = Vec::<u64>::with_capacity(len + LINE);
        let start = (buffer.as_ptr().addr() / size_of::<u64>()).wrapping_neg() % LINE;
        buffer.resize(start, 0);
        fill(&mut buffer);
        Self { buffer, start }
    }

    pub fn zeros(len: usize) -> Self {
        Self::filled(len, |buffer| buffer.resize(buffer.len() + len, 0))
    }

    pub fn truncate(&mut self, len: usize) {
        self.buffer.truncate(self.start + len);
    }
}

impl Clone for Words {
    fn clone(&self) -> Self {
        Self::filled(self.len(), |buffer| buffer.extend_from_slice(self))
    }
}

impl Deref for Words {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.buffer[self.start..]
    }
}

impl DerefMut for Words {
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.buffer[self.start..]
    }
}
