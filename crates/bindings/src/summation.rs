//! Sums of many owners' vectors. Results are written into the caller's contiguous arrays.

use crate::threads::{compute, try_compute};
use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use packfed_ring::Seed;
use pyo3::prelude::*;

type SeedBytes = [u8; Seed::BYTES];

fn seeds(bytes: Vec<SeedBytes>) -> Vec<Seed> {
    bytes.into_iter().map(Seed::from).collect()
}

#[pyclass(frozen, module = "packfed._core.summation")]
struct Parameters(packfed_summation::Parameters);

#[pyclass(frozen, module = "packfed._core.summation")]
struct Common(packfed_summation::Common);

#[pymethods]
impl Parameters {
    #[new]
    fn new(py: Python<'_>, bits: u32, owners: usize) -> PyResult<Self> {
        try_compute(py, || packfed_summation::Parameters::new(bits, owners)).map(Self)
    }

    #[getter]
    fn primes(&self) -> Vec<u64> {
        self.0.primes()
    }

    #[getter]
    fn shift(&self) -> u32 {
        self.0.shift()
    }

    fn size(&self, count: usize) -> usize {
        self.0.size(count)
    }

    fn common(&self, py: Python<'_>, seed: SeedBytes, count: usize) -> PyResult<Common> {
        compute(py, || self.0.common(&seed.into(), count)).map(Common)
    }

    fn encrypt(
        &self,
        common: &Common,
        secret: SeedBytes,
        values: PyReadonlyArray1<'_, f64>,
        mut out: PyReadwriteArray1<'_, u8>,
    ) -> PyResult<()> {
        let (py, values, out) = (values.py(), values.as_slice()?, out.as_slice_mut()?);
        try_compute(py, || {
            self.0.encrypt(&common.0, &secret.into(), values, out)
        })
    }

    fn encrypt_residues(
        &self,
        common: &Common,
        secret: SeedBytes,
        residues: PyReadonlyArray1<'_, u64>,
        mut out: PyReadwriteArray1<'_, u8>,
    ) -> PyResult<()> {
        let (py, residues, out) = (residues.py(), residues.as_slice()?, out.as_slice_mut()?);
        try_compute(py, || {
            self.0
                .encrypt_residues(&common.0, &secret.into(), residues, out)
        })
    }

    fn add(
        &self,
        mut total: PyReadwriteArray1<'_, u8>,
        upload: PyReadonlyArray1<'_, u8>,
        count: usize,
    ) -> PyResult<()> {
        let (py, total, upload) = (upload.py(), total.as_slice_mut()?, upload.as_slice()?);
        try_compute(py, || self.0.add(total, upload, count))
    }

    fn decrypt(
        &self,
        common: &Common,
        secrets: Vec<SeedBytes>,
        total: PyReadonlyArray1<'_, u8>,
        mut out: PyReadwriteArray1<'_, f64>,
    ) -> PyResult<()> {
        let (py, total, out) = (total.py(), total.as_slice()?, out.as_slice_mut()?);
        try_compute(py, || {
            self.0.decrypt(&common.0, &seeds(secrets), total, out)
        })
    }

    fn decrypt_residues(
        &self,
        common: &Common,
        secrets: Vec<SeedBytes>,
        total: PyReadonlyArray1<'_, u8>,
        mut out: PyReadwriteArray1<'_, u64>,
    ) -> PyResult<()> {
        let (py, total, out) = (total.py(), total.as_slice()?, out.as_slice_mut()?);
        try_compute(py, || {
            self.0
                .decrypt_residues(&common.0, &seeds(secrets), total, out)
        })
    }
}

pub fn fill(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_OWNERS", packfed_summation::MAX_OWNERS)?;
    module.add_class::<Common>()?;
    module.add_class::<Parameters>()
}
