//! Id matching.

use crate::errors::{Fault, raise};
use crate::threads::compute;
use numpy::{PyArray1, PyReadonlyArray1};
use packfed_psi::{Error, Ids, MAX_IDS, POINT_BYTES};
use pyo3::prelude::*;

fn to_python(error: Error) -> PyErr {
    match error {
        Error::BlockSize { .. } | Error::Point => raise(Fault::Bytes, error),
        _ => raise(Fault::Caller, error),
    }
}

/// One party's side of a matching.
#[pyclass(module = "packfed._core.psi")]
struct Matcher(packfed_psi::Matcher);

#[pymethods]
impl Matcher {
    #[new]
    fn new(
        py: Python<'_>,
        text: &[u8],
        lengths: PyReadonlyArray1<'_, u32>,
        peer_count: usize,
    ) -> PyResult<Self> {
        let lengths = lengths.as_array().to_vec();
        let start = || packfed_psi::Matcher::new(Ids::new(text.to_vec(), &lengths)?, peer_count);
        compute(py, start)?.map(Self).map_err(to_python)
    }

    fn blind(&mut self, py: Python<'_>) -> PyResult<Vec<u8>> {
        compute(py, || self.0.blind())
    }

    fn points_due(&self) -> usize {
        self.0.points_due()
    }

    fn answer(&mut self, py: Python<'_>, points: &[u8]) -> PyResult<Vec<u8>> {
        compute(py, || self.0.answer(points))?.map_err(to_python)
    }

    fn tags_due(&self) -> usize {
        self.0.tags_due()
    }

    fn accept(&mut self, py: Python<'_>, tags: &[u8]) -> PyResult<()> {
        compute(py, || self.0.accept(tags))?.map_err(to_python)
    }

    fn shared<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let rows = compute(py, || self.0.shared())?.map_err(to_python)?;
        Ok(PyArray1::from_vec(py, rows))
    }
}

pub fn fill(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_IDS", MAX_IDS)?;
    module.add("POINT_BYTES", POINT_BYTES)?;
    module.add_class::<Matcher>()
}
