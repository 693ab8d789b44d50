//! The plaintext modulus, and cleartext vectors modulo it.

use crate::arrays::Integers;
use crate::threads::try_compute;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use packfed_rlwe::wire::{Reader, Wire};
use packfed_rlwe::{self as rlwe, Error, PlainModulus};
use pyo3::prelude::*;

#[pyclass(frozen, module = "packfed._core.engine")]
pub struct Modulus(pub PlainModulus);

#[pymethods]
impl Modulus {
    #[new]
    fn new(py: Python<'_>, bits: u32) -> PyResult<Self> {
        try_compute(py, || PlainModulus::new(bits).map(Self))
    }

    #[getter]
    fn value(&self) -> u128 {
        self.0.value()
    }

    fn encode(&self, py: Python<'_>, values: PyReadonlyArray1<'_, i64>) -> PyResult<Residues> {
        let values = values.as_array();
        try_compute(py, || {
            self.0
                .encode(values.iter().map(|&x| x.into()))
                .map(Residues)
        })
    }

    fn size(&self, count: usize) -> usize {
        self.0.bytes(count)
    }

    fn load(&self, py: Python<'_>, data: &[u8], count: usize) -> PyResult<Residues> {
        try_compute(py, || {
            Reader::whole(data, |reader| self.0.read(reader, count)).map(Residues)
        })
    }
}

#[pyclass(frozen, module = "packfed._core.engine")]
pub struct Residues(pub rlwe::Residues);

#[pymethods]
impl Residues {
    fn __len__(&self) -> usize {
        self.0.values().len()
    }

    fn __bytes__(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.0.write(&mut out);
        out
    }

    fn __add__(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        try_compute(py, || self.0.plus(&other.0).map(Self))
    }

    fn total(&self) -> Self {
        Self(self.0.total())
    }

    fn centred<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        py.detach(|| self.0.centred().map(|x| x as f64).collect::<Vec<_>>())
            .into_pyarray(py)
    }

    fn times(&self, py: Python<'_>, matrix: Integers<'_>) -> PyResult<Self> {
        let view = matrix.view();
        try_compute(py, || {
            let matrix = view.matrix()?;
            Error::check_count("columns", matrix.shape().1, self.__len__())?;
            Ok(Self(self.0.times(matrix.rows())))
        })
    }
}
