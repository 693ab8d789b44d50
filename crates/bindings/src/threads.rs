//! The thread pool, capped by `PACKFED_THREADS`, and the kernel, capped by `PACKFED_SIMD`.

use crate::errors::{Fault, raise};
use packfed_device::Failure;
use packfed_ring::Kernel;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError};

/// The number of threads that arithmetic runs on.
#[pyfunction]
fn count() -> PyResult<usize> {
    Ok(pool()?.map_or_else(rayon::current_num_threads, |pool| {
        pool.current_num_threads()
    }))
}

fn builder() -> Result<ThreadPoolBuilder, String> {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let count = match std::env::var("PACKFED_THREADS") {
        Ok(text) if !text.trim().is_empty() => match text.trim().parse::<NonZero<usize>>() {
            Ok(cap) => cap.get().min(cores),
            Err(_) => return Err(format!("PACKFED_THREADS is {text:?}; set it to 1 or more")),
        },
        _ => cores,
    };
    Ok(ThreadPoolBuilder::new().num_threads(count))
}

/// Starts this process's pool. That is rayon's global one, given as `None`, except in a forked child,
/// which inherits the global pool without its threads.
fn pool() -> PyResult<Option<Arc<ThreadPool>>> {
    // Held only under the GIL, and so never across a fork.
    static STARTED: Mutex<Option<(u32, Option<Arc<ThreadPool>>)>> = Mutex::new(None);
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    if let Some((_, pool)) = started.as_ref().filter(|(owner, _)| *owner == process) {
        return Ok(pool.clone());
    }
    let builder = builder().map_err(|error| raise(Fault::Caller, error))?;
    let pool = match *started {
        None => builder.build_global().map(|()| None),
        Some(_) => builder.build().map(|pool| Some(Arc::new(pool))),
    };
    let pool = pool.map_err(|error| raise(Fault::Caller, error))?;
    // A parent's pool cannot be shut down from here.
    std::mem::forget(started.replace((process, pool.clone())));
    Ok(pool)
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
    let pool = pool()?;
    kernel()?;
    let work = AssertUnwindSafe(|| match pool {
        Some(pool) => pool.install(work),
        None => work(),
    });
    py.detach(|| catch_unwind(work))
        .map_err(|panic| match panic.downcast::<Failure>() {
            Ok(failure) => raise(
                Fault::Caller,
                format!(
                    "the GPU failed: {}; the processor can do the same work",
                    failure.0
                ),
            ),
            // Ctrl-C, while the driver ran.
            Err(other) => *other
                .downcast::<PyErr>()
                .unwrap_or_else(|other| resume_unwind(other)),
        })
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
