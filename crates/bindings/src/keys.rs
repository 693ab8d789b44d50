//! The keys of every RLWE plan.

use crate::threads::{compute, try_compute};
use packfed_matvec::{Keys, Public, Secret};
use pyo3::prelude::*;

#[pyclass(frozen, module = "packfed._core.engine")]
pub struct SecretKey(pub Secret);

#[pyclass(frozen, module = "packfed._core.engine")]
pub struct PublicKey(pub Public);

#[pymethods]
impl PublicKey {
    fn __bytes__(&self, py: Python<'_>) -> Vec<u8> {
        py.detach(|| self.0.to_bytes())
    }
}

pub fn generate(py: Python<'_>, keys: &Keys) -> PyResult<(SecretKey, PublicKey)> {
    let (secret, public) = compute(py, || keys.generate())?;
    Ok((SecretKey(secret), PublicKey(public)))
}

pub fn load(py: Python<'_>, keys: &Keys, data: &[u8]) -> PyResult<PublicKey> {
    try_compute(py, || keys.load_public(data)).map(PublicKey)
}
