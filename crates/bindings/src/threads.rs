//! The thread pool, capped by `PACKFED_THREADS`, and the kernel, capped by `PACKFED_SIMD`.

use crate::errors::{Fault, raise};
use packfed_ring::Kernel;
use pyo3::prelude::*;
use std::num::NonZero;
use std::sync::OnceLock;

fn start_pool() -> Result<usize, String> {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let count = match std::env::var("PACKFED_THREADS") {
        Ok(text) if !text.trim().is_empty() => match text.trim().parse::<NonZero<usize>>() {
            Ok(cap) => cap.get().min(cores),
            Err(_) => return Err(format!("PACKFED_THREADS is {text:?}; set it to 1 or more")),
        },
        _ => cores,
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count);
    pool.build_global().map_err(|error| error.to_string())?;
    Ok(count)
}

/// The number of threads that arithmetic runs on.
#[pyfunction]
fn count() -> PyResult<usize> {
    static POOL: OnceLock<Result<usize, String>> = OnceLock::new();
    let started = POOL.get_or_init(start_pool).clone();
    started.map_err(|error| raise(Fault::Caller, error))
}

/// The name of the kernel that arithmetic runs on.
#[pyfunction]
fn kernel() -> PyResult<&'static str> {
    Kernel::chosen()
        .map(Kernel::name)
        .map_err(|error| raise(Fault::Caller, error))
}

/// Runs `work` with the GIL released and the pool started. All arithmetic goes through here.
pub fn compute<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    count()?;
    kernel()?;
    Ok(py.detach(work))
}

/// [`compute`], for work that the engine may refuse.
pub fn try_compute<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> packfed_rlwe::Result<T> + Send,
) -> PyResult<T> {
    compute(py, work)?.map_err(|error| match error {
        packfed_rlwe::Error::Malformed(_) => raise(Fault::Bytes, error),
        _ => raise(Fault::Caller, error),
    })
}

pub fn fill(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(kernel, module)?)?;
    module.add_function(wrap_pyfunction!(count, module)?)
}
