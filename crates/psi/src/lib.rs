//! Private set intersection by commutative blinding (Meadows; Huberman, Franklin and Hogg).
//!
//! With secrets `a` and `b`, one party sends `a·H(x)` for each of its ids, in random order, and the
//! other answers each with a short tag of `b·a·H(x)`. They do the same the other way round, and
//! equal tags mark equal ids. Under the decisional Diffie-Hellman assumption, with `H` a random
//! oracle, a party that follows the protocol learns the shared ids and the other's count alone.

mod group;
mod ids;
mod matcher;

pub use group::POINT_BYTES;
pub use ids::Ids;
pub use matcher::Matcher;

/// The most ids that a party may hold.
pub const MAX_IDS: usize = 1 << 30;

/// Why matching cannot go on.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A set is larger than [`MAX_IDS`].
    #[error("{0} ids are too many to match; the limit is {MAX_IDS}")]
    TooMany(usize),
    /// The ids' lengths do not add up to their buffer's.
    #[error("the ids' lengths do not add up to {0} bytes")]
    Lengths(usize),
    /// The result was asked for before every block had been exchanged.
    #[error("matching is not complete")]
    Incomplete,
    /// The operating system gave no randomness.
    #[error("the system's random generator failed: {0}")]
    Random(#[from] getrandom::Error),
    /// A block from the peer has the wrong size.
    #[error("a block of ids has {found} bytes in place of {expected}")]
    BlockSize {
        /// Its size.
        found: usize,
        /// The size that the two counts imply.
        expected: usize,
    },
    /// A block from the peer holds the identity, or bytes that encode no point.
    #[error("a blinded id is not a valid ristretto255 element")]
    Point,
}
