//! What can go wrong, and whose fault it is.

/// Every variant but [`Error::Malformed`] is the caller's fault.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// A value is past the public bound that the parameters were derived from.
    #[error("{what} is {found}, past its bound of {limit}")]
    PastBound {
        /// Which value.
        what: String,
        /// The value.
        found: f64,
        /// Its bound.
        limit: f64,
    },
    /// Arguments do not fit each other or the plan.
    #[error("{0}")]
    Mismatch(String),
    /// No secure parameters do what was asked.
    #[error("{0}")]
    Unsupported(String),
    /// Bytes are not the wire form of what they were read as.
    #[error("{0}")]
    Malformed(String),
}

/// A result with this crate's error.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Refuses a count other than the `expected` one.
    pub fn check_count(what: &str, found: usize, expected: usize) -> Result<()> {
        if found == expected {
            return Ok(());
        }
        Err(Self::Mismatch(format!(
            "expected {expected} {what}, found {found}"
        )))
    }
}
