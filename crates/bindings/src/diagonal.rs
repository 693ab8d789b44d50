//! An encrypted matrix, or its transpose, times a cleartext one. Matrices are given row by row.

use crate::engine::to_seed;
use crate::keys::{self, PublicKey, SecretKey};
use crate::residues::{Modulus, Residues};
use crate::threads::try_compute;
use packfed_matvec as matvec;
use pyo3::prelude::*;

#[pyclass(frozen, module = "packfed._core.diagonal")]
struct Plan(matvec::Diagonal);

#[pyclass(frozen, module = "packfed._core.diagonal")]
struct Diagonals(matvec::Diagonals);

#[pymethods]
impl Plan {
    #[new]
    fn new(
        py: Python<'_>,
        modulus: &Modulus,
        shape: (usize, usize, usize),
        transposes: bool,
    ) -> PyResult<Self> {
        try_compute(py, || matvec::Diagonal::new(modulus.0, shape, transposes)).map(Self)
    }

    #[getter]
    fn public_size(&self) -> usize {
        self.0.keys().public_bytes()
    }

    #[getter]
    fn request_size(&self) -> usize {
        self.0.request_bytes()
    }

    #[getter]
    fn reply_size(&self) -> usize {
        self.0.reply_bytes()
    }

    fn keygen(&self, py: Python<'_>) -> PyResult<(SecretKey, PublicKey)> {
        keys::generate(py, self.0.keys())
    }

    fn load_public(&self, py: Python<'_>, data: &[u8]) -> PyResult<PublicKey> {
        keys::load(py, self.0.keys(), data)
    }

    fn encrypt(
        &self,
        py: Python<'_>,
        secret: &SecretKey,
        matrix: &Residues,
        seed: &[u8],
    ) -> PyResult<Vec<u8>> {
        let seed = to_seed(seed)?;
        try_compute(py, || self.0.encrypt(&secret.0, &matrix.0, &seed))
    }

    fn load(&self, py: Python<'_>, public: &PublicKey, request: &[u8]) -> PyResult<Diagonals> {
        try_compute(py, || self.0.load(&public.0, request)).map(Diagonals)
    }

    fn transpose(
        &self,
        py: Python<'_>,
        public: &PublicKey,
        matrix: &Diagonals,
    ) -> PyResult<Diagonals> {
        try_compute(py, || self.0.transpose(&public.0, &matrix.0)).map(Diagonals)
    }

    fn multiply(
        &self,
        py: Python<'_>,
        public: &PublicKey,
        matrix: &Diagonals,
        factor: &Residues,
        seed: &[u8],
    ) -> PyResult<(Vec<u8>, Residues)> {
        let seed = to_seed(seed)?;
        let product = || self.0.multiply(&public.0, &matrix.0, &factor.0, &seed);
        try_compute(py, product).map(|(reply, share)| (reply, Residues(share)))
    }

    fn decrypt(
        &self,
        py: Python<'_>,
        secret: &SecretKey,
        reply: &[u8],
        transposed: bool,
    ) -> PyResult<Residues> {
        try_compute(py, || self.0.decrypt(&secret.0, reply, transposed)).map(Residues)
    }

    fn multiply_in_clear(
        &self,
        py: Python<'_>,
        matrix: &Residues,
        factor: &Residues,
    ) -> PyResult<Residues> {
        try_compute(py, || self.0.multiply_in_clear(&matrix.0, &factor.0)).map(Residues)
    }
}

pub fn fill(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Plan>()?;
    module.add_class::<Diagonals>()
}
