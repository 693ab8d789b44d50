//! The RLWE packings of the product that a third party decrypts.

use crate::arrays::Integers;
use crate::keys::{self, PublicKey, SecretKey};
use crate::matvec::Prepared;
use crate::residues::Residues;
use crate::threads::try_compute;
use numpy::{IntoPyArray, PyArray1};
use packfed_matvec as matvec;
use pyo3::prelude::*;

#[pyclass(frozen, module = "packfed._core.matvec")]
pub struct EncryptionKey(matvec::EncryptionKey);

#[pyclass(frozen, module = "packfed._core.matvec")]
pub struct Delegated(matvec::Delegated);

#[pymethods]
impl Delegated {
    #[new]
    fn new(py: Python<'_>, shape: (usize, usize), packing: &str) -> PyResult<Self> {
        try_compute(py, || matvec::Delegated::new(shape, packing).map(Self))
    }

    #[getter]
    fn unit(&self) -> i32 {
        self.0.unit()
    }

    #[getter]
    fn error(&self) -> f64 {
        self.0.error()
    }

    /// Of the public key, the encryption key, a request, a reply and an opened reply.
    #[getter]
    fn sizes(&self) -> (usize, usize, usize, usize, usize) {
        let [request, reply, opened] = self.0.message_bytes();
        let keys = (self.0.keys().public_bytes(), self.0.encryption_key_bytes());
        (keys.0, keys.1, request, reply, opened)
    }

    fn keygen(&self, py: Python<'_>) -> PyResult<(SecretKey, PublicKey)> {
        keys::generate(py, self.0.keys())
    }

    fn load_public(&self, py: Python<'_>, data: &[u8]) -> PyResult<PublicKey> {
        try_compute(py, || self.0.keys().load_public(data).map(PublicKey))
    }

    fn load_encryption_key(&self, py: Python<'_>, data: &[u8]) -> PyResult<EncryptionKey> {
        try_compute(py, || self.0.load_encryption_key(data).map(EncryptionKey))
    }

    fn encrypt(
        &self,
        py: Python<'_>,
        key: &EncryptionKey,
        vector: Integers<'_>,
    ) -> PyResult<Vec<u8>> {
        let view = vector.view();
        try_compute(py, || self.0.encrypt(&key.0, &view.matrix()?))
    }

    fn prepare(&self, py: Python<'_>, matrix: Integers<'_>, cap: usize) -> PyResult<Prepared> {
        let view = matrix.view();
        try_compute(py, || self.0.prepare(view.matrix()?, cap).map(Prepared))
    }

    fn multiply(
        &self,
        py: Python<'_>,
        public: &PublicKey,
        matrix: &Prepared,
        request: &[u8],
    ) -> PyResult<(Vec<u8>, Residues)> {
        let (reply, mask) = try_compute(py, || self.0.multiply(&public.0, &matrix.0, request))?;
        Ok((reply, Residues(mask)))
    }

    fn open(&self, py: Python<'_>, secret: &SecretKey, reply: &[u8]) -> PyResult<Vec<u8>> {
        try_compute(py, || self.0.open(&secret.0, reply))
    }

    fn unmask<'py>(
        &self,
        py: Python<'py>,
        opened: &[u8],
        mask: &Residues,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(try_compute(py, || self.0.unmask(opened, &mask.0))?.into_pyarray(py))
    }
}
