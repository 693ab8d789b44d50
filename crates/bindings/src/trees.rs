//! Gradient-boosted trees: the loops over rows, and encrypted histograms on RLWE.

use crate::errors::{Fault, raise};
use crate::keys::{self, PublicKey, SecretKey};
use crate::threads::{compute, try_compute};
use numpy::{Element, PyUntypedArrayMethods};
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use packfed_matvec as matvec;
use packfed_trees::{self as trees, Candidate};
use pyo3::prelude::*;

fn require(holds: bool, what: &str) -> PyResult<()> {
    holds
        .then_some(())
        .ok_or_else(|| raise(Fault::Caller, what))
}

/// The rows of a C-ordered array.
fn lines<'a, T: Element>(array: &'a PyReadonlyArray2<'_, T>) -> PyResult<Vec<&'a [T]>> {
    require(array.is_c_contiguous(), "an array is not in C order")?;
    let (entries, width) = (array.as_slice()?, array.shape()[1]);
    let line = |index| &entries[index * width..][..width];
    Ok((0..array.shape()[0]).map(line).collect())
}

fn to_pairs<'a>(array: &'a PyReadonlyArray2<'_, i64>) -> PyResult<&'a [[i64; 2]]> {
    let fits = array.is_c_contiguous() && array.shape()[1] == 2;
    require(fits, "pairs are two columns in C order")?;
    Ok(array.as_slice()?.as_chunks().0)
}

fn from_pairs(py: Python<'_>, pairs: Vec<[i64; 2]>) -> PyResult<Bound<'_, PyArray2<i64>>> {
    let count = pairs.len();
    PyArray1::from_vec(py, pairs.into_flattened()).reshape([count, 2])
}

/// One party's codes, a line for each column; its candidates; and a node's rows.
#[derive(FromPyObject)]
struct Node<'py>(
    PyReadonlyArray2<'py, u8>,
    PyReadonlyArray2<'py, i64>,
    PyReadonlyArray1<'py, u32>,
);

type Checked<'a> = (Vec<&'a [u8]>, Vec<Candidate>, &'a [u32]);

impl Node<'_> {
    fn checked(&self) -> PyResult<Checked<'_>> {
        let (columns, rows) = (lines(&self.0)?, self.2.as_slice()?);
        let within = |&row: &u32| (row as usize) < self.0.shape()[1];
        require(rows.iter().all(within), "a row is past the last")?;
        let candidate = |line: &[i64]| match *line {
            [column, first, last] => Some(Candidate {
                column: usize::try_from(column)
                    .ok()
                    .filter(|&c| c < columns.len())?,
                first: first.try_into().ok()?,
                last: last.try_into().ok()?,
            }),
            _ => None,
        };
        let candidates: Option<_> = lines(&self.1)?.into_iter().map(candidate).collect();
        let fault = || raise(Fault::Caller, "a candidate is not a column and two codes");
        let candidates = candidates.ok_or_else(fault)?;
        Ok((columns, candidates, rows))
    }
}

#[pyfunction]
fn codes<'py>(
    py: Python<'py>,
    values: PyReadonlyArray1<'_, f64>,
    edges: PyReadonlyArray1<'_, f64>,
) -> PyResult<Bound<'py, PyArray1<u8>>> {
    let (values, edges) = (values.as_slice()?, edges.as_slice()?);
    require(edges.len() < trees::MISSING.into(), "too many edges")?;
    let codes = compute(py, || trees::codes(values, edges))?;
    Ok(PyArray1::from_vec(py, codes))
}

#[pyfunction]
fn left_sums<'py>(
    py: Python<'py>,
    node: Node<'_>,
    pairs: PyReadonlyArray2<'_, i64>,
) -> PyResult<Bound<'py, PyArray2<i64>>> {
    let ((columns, candidates, rows), pairs) = (node.checked()?, to_pairs(&pairs)?);
    require(pairs.len() == rows.len(), "each row needs one pair")?;
    let sums = compute(py, || trees::left_sums(&columns, &candidates, rows, pairs))?;
    from_pairs(py, sums)
}

#[pyfunction]
fn left_counts<'py>(py: Python<'py>, node: Node<'_>) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (columns, candidates, rows) = node.checked()?;
    let count = || trees::left_sums(&columns, &candidates, rows, &vec![[1]; rows.len()]);
    Ok(PyArray1::from_vec(py, compute(py, count)?.into_flattened()))
}

#[pyfunction]
fn leaves<'py>(
    py: Python<'py>,
    lefts: Vec<u32>,
    turns: PyReadonlyArray2<'_, u8>,
    rows: usize,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let fits = !lefts.is_empty() && turns.shape() == [lefts.len(), rows.div_ceil(8)];
    require(fits, "each node needs one bit for each row")?;
    let descends = |(node, &left): (usize, &u32)| {
        left == 0 || (node + 1..lefts.len() - 1).contains(&(left as usize))
    };
    require(lefts.iter().enumerate().all(descends), "that is no tree")?;
    let turns = lines(&turns)?;
    let leaves = compute(py, || trees::leaves(&lefts, &turns, rows))?;
    Ok(PyArray1::from_vec(py, leaves))
}

#[pyclass(frozen, module = "packfed._core.trees")]
struct Histogram(matvec::Histogram);

#[pymethods]
impl Histogram {
    #[new]
    fn new(py: Python<'_>, rows: usize, candidates: usize) -> PyResult<Self> {
        try_compute(py, || matvec::Histogram::new(rows, candidates).map(Self))
    }

    #[getter]
    fn public_size(&self) -> usize {
        self.0.keys().public_bytes()
    }

    #[getter]
    fn reply_size(&self) -> usize {
        self.0.reply_bytes()
    }

    #[getter]
    fn reuses_root(&self) -> bool {
        false
    }

    fn request_size(&self, rows: u32) -> usize {
        self.0.request_bytes(rows as usize)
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
        pairs: PyReadonlyArray2<'_, i64>,
    ) -> PyResult<Vec<u8>> {
        let pairs = to_pairs(&pairs)?;
        try_compute(py, || self.0.encrypt(&secret.0, pairs))
    }

    fn apply(
        &self,
        py: Python<'_>,
        public: &PublicKey,
        request: &[u8],
        node: Node<'_>,
    ) -> PyResult<Vec<u8>> {
        let (columns, candidates, rows) = node.checked()?;
        try_compute(py, || {
            let columns = trees::gather(&columns, rows);
            self.0.apply(&public.0, request, &columns, &candidates)
        })
    }

    fn decrypt<'py>(
        &self,
        py: Python<'py>,
        secret: &SecretKey,
        reply: &[u8],
        rows: usize,
    ) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let sums = try_compute(py, || self.0.decrypt(&secret.0, reply, rows))?;
        from_pairs(py, sums)
    }
}

pub fn fill(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MISSING", trees::MISSING)?;
    module.add("SUM_BITS", matvec::Histogram::SUM_BITS)?;
    module.add_function(wrap_pyfunction!(codes, module)?)?;
    module.add_function(wrap_pyfunction!(left_sums, module)?)?;
    module.add_function(wrap_pyfunction!(left_counts, module)?)?;
    module.add_function(wrap_pyfunction!(leaves, module)?)?;
    module.add_class::<Histogram>()
}
