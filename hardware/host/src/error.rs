//! What can go wrong, and whose fault it is.

/// Why an engine refused or stopped a job: the error field of its status register.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Fault {
    #[error("there is no such command")]
    BadCommand = 1,
    #[error("there is no such mode")]
    BadMode,
    #[error("the shape does not fit the mode")]
    BadShape,
    #[error("no keys are loaded")]
    NoKeys,
    #[error("a residue is out of range")]
    OutOfRange,
    #[error("the packet ended early")]
    TooShort,
    #[error("the packet did not end with the job")]
    TooLong,
}

impl Fault {
    /// The fault with this code, if there is one.
    pub fn from_code(code: u32) -> Option<Self> {
        use Fault::*;
        let all = [
            BadCommand, BadMode, BadShape, NoKeys, OutOfRange, TooShort, TooLong,
        ];
        all.into_iter().find(|&fault| fault as u32 == code)
    }
}

/// Any failure of the driver.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller's operands cannot be used.
    #[error("{0}")]
    Input(String),
    /// An engine reported a bad job.
    #[error("the engine stopped the job: {0}")]
    Job(#[from] Fault),
    /// A register access was answered with an error.
    #[error("the accelerator refused access to the register at {0:#x}")]
    Refused(u32),
    /// The model did not do as the register map says.
    #[error("the accelerator {0}")]
    Device(&'static str),
    /// The simulator could not be started, or has ended.
    #[error("the simulator is not running: {0}\nhint: build it with `make -C hardware model`")]
    Simulator(#[from] std::io::Error),
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;
