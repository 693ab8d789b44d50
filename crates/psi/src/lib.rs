//! Private set intersection: a party that follows the protocol learns the shared ids and the
//! other's count alone. [`Matcher`] sends fewer bytes, and [`oblivious`] is far faster.

mod group;
mod ids;
mod matcher;
pub mod oblivious;
mod tags;

pub use group::POINT_BYTES;
pub use ids::Ids;
pub use matcher::Matcher;
pub use tags::in_order;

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
    /// A hash spread the ids too unevenly. Each matching has a new one.
    #[error("the ids did not fit their hash table; run the command again")]
    Unlucky,
    /// The peer marked a padding entry as shared.
    #[error("an id that was never offered is marked as shared")]
    Verdict,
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
