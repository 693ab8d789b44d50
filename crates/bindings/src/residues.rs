//! The plaintext modulus, and cleartext vectors modulo it.

use crate::arrays::Integers;
use crate::threads::try_compute;
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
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

    /// As `encode`, from a low and a high word for each value.
    fn encode_wide(&self, py: Python<'_>, words: PyReadonlyArray2<'_, u64>) -> PyResult<Residues> {
        let words = words.as_array();
        try_compute(py, || {
            Error::check_count("words in a value", words.ncols(), 2)?;
            let values = words
                .rows()
                .into_iter()
                .map(|row| i128::from(row[1] as i64) << 64 | i128::from(row[0]));
            self.0.encode(values).map(Residues)
        })
    }

    fn join(&self, py: Python<'_>, parts: Vec<PyRef<'_, Residues>>) -> PyResult<Residues> {
        let parts: Vec<_> = parts.iter().map(|part| &part.0).collect();
        try_compute(py, || {
            rlwe::Residues::join(self.0, parts.into_iter().cloned()).map(Residues)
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

    /// A low and a high word for each value in `[0, t)`.
    fn words<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<u64>> {
        let values = self.0.values();
        Array2::from_shape_fn((values.len(), 2), |(i, j)| (values[i] >> (64 * j)) as u64)
            .into_pyarray(py)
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
