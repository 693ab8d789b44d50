//! The one map from the crates' errors to `packfed.errors`.

use pyo3::PyErr;
use std::fmt::Display;

pyo3::import_exception!(packfed.errors, InputError);
pyo3::import_exception!(packfed.errors, MalformedError);

/// Whose fault an error is.
pub enum Fault {
    /// The caller's arguments or environment.
    Caller,
    /// Bytes that came from elsewhere.
    Bytes,
}

/// The Python exception for `error`.
pub fn raise(fault: Fault, error: impl Display) -> PyErr {
    match fault {
        Fault::Caller => InputError::new_err(error.to_string()),
        Fault::Bytes => MalformedError::new_err(error.to_string()),
    }
}
