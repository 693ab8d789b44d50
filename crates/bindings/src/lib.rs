//! `packfed._core`: arrays in and out, one error map, and the GIL released around all arithmetic.

mod arrays;
mod delegated;
mod device;
mod diagonal;
mod engine;
mod errors;
mod keys;
mod matvec;
mod paillier;
mod psi;
mod residues;
mod ridge;
mod summation;
mod threads;
mod trees;

use pyo3::prelude::*;

/// The C library returns polynomial-sized blocks to the system when they are freed, so each new one
/// would fault its pages in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Adds `packfed._core.<name>`, importable by that path and typed by `_core/<name>.pyi`.
fn add_submodule(
    parent: &Bound<'_, PyModule>,
    name: &str,
    fill: fn(&Bound<'_, PyModule>) -> PyResult<()>,
) -> PyResult<()> {
    let path = format!("packfed._core.{name}");
    let module = PyModule::new(parent.py(), &path)?;
    fill(&module)?;
    parent.add(name, &module)?;
    let modules = parent.py().import("sys")?.getattr("modules")?;
    modules.set_item(path, module)
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    add_submodule(module, "diagonal", diagonal::fill)?;
    add_submodule(module, "device", device::fill)?;
    add_submodule(module, "engine", engine::fill)?;
    add_submodule(module, "matvec", matvec::fill)?;
    add_submodule(module, "psi", psi::fill)?;
    add_submodule(module, "paillier", paillier::fill)?;
    add_submodule(module, "summation", summation::fill)?;
    add_submodule(module, "ridge", ridge::fill)?;
    add_submodule(module, "threads", threads::fill)?;
    add_submodule(module, "trees", trees::fill)?;
    Ok(())
}
