//! LoPED's steps, in the compact layout. A prime is named by its position in one public list.

use crate::threads::{compute, try_compute};
use numpy::{PyArray1, PyReadonlyArray1};
use packfed_exact::{MOST_DIGITS, System};
use packfed_ridge::compact::{self, Plan, Shape};
use packfed_ridge::{Extent, MOST_COLUMNS, Mask, Rows};
use packfed_ring::{Modulus, parallel};
use packfed_rlwe::wire::Wire;
use packfed_rlwe::{Error, PublicKey, SecretKey};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use std::sync::LazyLock;

static PLAN: LazyLock<Plan> = LazyLock::new(Plan::default);

fn primes_at(first: usize, count: usize) -> Vec<Modulus> {
    packfed_exact::primes().skip(first).take(count).collect()
}

#[pyfunction]
fn primes(py: Python<'_>, first: usize, count: usize) -> PyResult<Vec<u64>> {
    let found = compute(py, || primes_at(first, count))?;
    Ok(found.into_iter().map(Modulus::value).collect())
}

#[pyfunction]
fn key_bytes(py: Python<'_>, expands: bool) -> PyResult<usize> {
    compute(py, || PLAN.key_bytes(expands))
}

#[pyfunction]
fn upload_bytes(py: Python<'_>, decimals: u32, bits: u32) -> PyResult<usize> {
    try_compute(py, || PLAN.upload_bytes(Extent { decimals, bits }))
}

#[pyfunction]
fn reply_bytes(py: Python<'_>, size: usize, kept: Vec<usize>, columns: usize) -> PyResult<usize> {
    try_compute(py, || {
        Ok(PLAN.reply_bytes(Shape::new(size, &kept)?, columns))
    })
}

/// An owner's exact sums.
#[pyclass(module = "packfed._core.ridge")]
struct Sums(packfed_ridge::Sums);

#[pymethods]
impl Sums {
    #[new]
    fn new(size: usize) -> Self {
        Self(packfed_ridge::Sums::new(size))
    }

    #[staticmethod]
    fn penalty(py: Python<'_>, size: usize, l2: &str, first: usize) -> PyResult<Self> {
        try_compute(py, || packfed_ridge::Sums::penalty(size, l2, first)).map(Self)
    }

    #[pyo3(signature = (columns, label, offset=None, weight=None, decimals=None))]
    fn add(
        &mut self,
        py: Python<'_>,
        columns: Vec<PyBackedStr>,
        label: &str,
        offset: Option<&str>,
        weight: Option<&str>,
        decimals: Option<u32>,
    ) -> PyResult<()> {
        let rows = Rows {
            columns: columns.iter().map(|column| &**column).collect(),
            label,
            offset,
            weight,
            decimals,
        };
        try_compute(py, || self.0.add(&rows))
    }

    fn extent(&self) -> (u32, u32) {
        let Extent { decimals, bits } = self.0.extent();
        (decimals, bits)
    }

    fn encrypt(&self, py: Python<'_>, key: &[u8], places: Vec<usize>) -> PyResult<Vec<u8>> {
        try_compute(py, || {
            PLAN.encrypt(&PLAN.load_key(key, false)?, &self.0, &places)
        })
    }
}

/// The aggregator's side: uploads are merged, then expanded once, then masked any number of times.
#[pyclass(module = "packfed._core.ridge")]
struct Evaluator {
    public: PublicKey,
    merged: compact::Merged,
    columns: Option<compact::Columns>,
}

impl Evaluator {
    fn columns(&self) -> packfed_rlwe::Result<&compact::Columns> {
        let early = || Error::Mismatch("the uploads have yet to be expanded".into());
        self.columns.as_ref().ok_or_else(early)
    }
}

#[pymethods]
impl Evaluator {
    #[new]
    fn new(py: Python<'_>, key: &[u8]) -> PyResult<Self> {
        Ok(Self {
            public: try_compute(py, || PLAN.load_key(key, true))?,
            merged: compact::Merged::default(),
            columns: None,
        })
    }

    fn merge(&mut self, py: Python<'_>, upload: &[u8], decimals: u32, bits: u32) -> PyResult<()> {
        let extent = Extent { decimals, bits };
        try_compute(py, || {
            PLAN.merge(&self.public, &mut self.merged, upload, extent)
        })
    }

    fn expand(&mut self, py: Python<'_>, penalty: &Sums) -> PyResult<()> {
        let merged = std::mem::take(&mut self.merged);
        self.columns = Some(try_compute(py, || {
            PLAN.expand(&self.public, merged, &penalty.0)
        })?);
        Ok(())
    }

    fn mask_tallies<'py>(&self, py: Python<'py>) -> PyResult<(Vec<u8>, Bound<'py, PyArray1<u64>>)> {
        let (reply, mask) = try_compute(py, || {
            let columns = self.columns()?;
            let all: Vec<_> = (0..columns.size()).collect();
            Ok(PLAN.mask_tallies(&self.public, columns, Shape::new(all.len(), &all)?))
        })?;
        Ok((reply, PyArray1::from_vec(py, mask)))
    }

    fn mask(
        &self,
        py: Python<'_>,
        kept: Vec<usize>,
        first: usize,
        count: usize,
    ) -> PyResult<(Vec<u8>, Masks)> {
        try_compute(py, || {
            let columns = self.columns()?;
            let shape = Shape::new(columns.size(), &kept)?;
            let masks = parallel::map(primes_at(first, count), |p| Mask::draw(p, kept.len()));
            Ok((
                PLAN.mask(&self.public, columns, shape, &masks),
                Masks(masks),
            ))
        })
    }
}

/// The masks of some primes.
#[pyclass(frozen, module = "packfed._core.ridge")]
struct Masks(Vec<Mask>);

/// The model's residues so far.
#[pyclass(module = "packfed._core.ridge")]
#[derive(Default)]
struct Solutions(Vec<(Modulus, Vec<u64>)>);

#[pymethods]
impl Solutions {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Unmasks the solutions, end to end, of those systems that are `solved`.
    fn add(
        &mut self,
        py: Python<'_>,
        masks: &Masks,
        solved: Vec<bool>,
        masked: PyReadonlyArray1<'_, u64>,
    ) -> PyResult<()> {
        let masked = masked.as_array().to_vec();
        try_compute(py, || {
            let size = masks.0.first().map_or(1, Mask::size);
            Error::check_count("flags", solved.len(), masks.0.len())?;
            Error::check_count("residues", masked.len(), size * solved.len())?;
            let all = masks.0.iter().zip(masked.chunks(size)).zip(solved);
            for ((mask, solution), _) in all.filter(|(_, solved)| *solved) {
                if solution.iter().any(|&x| x >= mask.prime().value()) {
                    return Err(Error::Malformed("a residue is past its modulus".into()));
                }
                self.0.push((mask.prime(), mask.remove(solution)));
            }
            Ok(())
        })
    }

    /// The numerators and their denominator, in hexadecimal.
    fn reconstruct(&self, py: Python<'_>, bits: u64) -> PyResult<Option<(Vec<String>, String)>> {
        compute(py, || {
            let found = packfed_exact::reconstruct(&self.0, bits)?;
            let numerators = found.numerators.iter().map(|x| x.to_str_radix(16));
            Some((numerators.collect(), found.denominator.to_str_radix(16)))
        })
    }
}

/// The arbiter's secret key.
#[pyclass(frozen, module = "packfed._core.ridge")]
struct Secret(SecretKey);

#[pyfunction]
fn keygen(py: Python<'_>) -> PyResult<(Secret, Vec<u8>)> {
    compute(py, || {
        let ((secret, public), mut bytes) = (PLAN.keygen(), Vec::new());
        public.write(&mut bytes);
        (Secret(secret), bytes)
    })
}

#[pymethods]
impl Secret {
    fn decrypt_tallies<'py>(
        &self,
        py: Python<'py>,
        reply: &[u8],
        size: usize,
    ) -> PyResult<Bound<'py, PyArray1<u64>>> {
        let all: Vec<_> = (0..size.min(MOST_COLUMNS)).collect();
        let open = || PLAN.decrypt_tallies(&self.0, reply, Shape::new(size, &all)?);
        Ok(PyArray1::from_vec(py, try_compute(py, open)?))
    }

    fn decrypt(
        &self,
        py: Python<'_>,
        reply: &[u8],
        size: usize,
        kept: Vec<usize>,
        first: usize,
        count: usize,
    ) -> PyResult<Systems> {
        let primes = || primes_at(first, count);
        try_compute(py, || {
            PLAN.decrypt(&self.0, reply, Shape::new(size, &kept)?, &primes())
        })
        .map(Systems)
    }
}

/// Masked systems, one for each of some primes.
#[pyclass(frozen, module = "packfed._core.ridge")]
struct Systems(Vec<System>);

#[pymethods]
impl Systems {
    /// Which are solved, and the solutions end to end, with zeros for the rest.
    fn solve<'py>(&self, py: Python<'py>) -> PyResult<(Vec<bool>, Bound<'py, PyArray1<u64>>)> {
        let found = compute(py, || parallel::map(&self.0, System::solve))?;
        let solved = found.iter().map(Option::is_some).collect();
        let each = found.into_iter().zip(&self.0);
        let values = each.flat_map(|(found, system)| found.unwrap_or_else(|| vec![0; system.size]));
        Ok((solved, PyArray1::from_iter(py, values)))
    }

    /// The dependent rows, by the prime that finds the fewest.
    fn dependent_rows(&self, py: Python<'_>) -> PyResult<Vec<Vec<usize>>> {
        let found = compute(py, || parallel::map(&self.0, System::dependent_rows))?;
        Ok(found.into_iter().min_by_key(Vec::len).unwrap_or_default())
    }

    /// All that was decrypted: each system's columns, end to end.
    fn entries<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<u64>> {
        let entries = self.0.iter().flat_map(|system| &system.columns);
        PyArray1::from_iter(py, entries.copied())
    }
}

pub fn fill(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MOST_COLUMNS", MOST_COLUMNS)?;
    module.add("TOTALS", packfed_ridge::TOTALS)?;
    module.add("MOST_DIGITS", MOST_DIGITS)?;
    module.add_function(wrap_pyfunction!(primes, module)?)?;
    module.add_function(wrap_pyfunction!(keygen, module)?)?;
    module.add_function(wrap_pyfunction!(key_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(upload_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(reply_bytes, module)?)?;
    module.add_class::<Sums>()?;
    module.add_class::<Evaluator>()?;
    module.add_class::<Masks>()?;
    module.add_class::<Solutions>()?;
    module.add_class::<Secret>()?;
    module.add_class::<Systems>()
}
