//! `packfed._core.paillier`. Slots are given as (count, width); randomness is always fresh.

use crate::errors::{Fault, raise};
use crate::threads::compute;
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use packfed_paillier::{self as paillier, Error, Sendable, Slots};
use packfed_ring::{Generator, Kernel};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

fn translate(error: Error) -> PyErr {
    let fault = if matches!(error, Error::Malformed(_)) {
        Fault::Bytes
    } else {
        Fault::Caller
    };
    raise(fault, error)
}

fn run<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T, Error> + Send) -> PyResult<T> {
    compute(py, work)?.map_err(translate)
}

fn send(
    py: Python<'_>,
    work: impl FnOnce(&mut Generator) -> Result<Sendable, Error> + Send,
) -> PyResult<Bound<'_, PyBytes>> {
    let sendable = run(py, || work(&mut Generator::fresh()))?;
    Ok(PyBytes::new(py, &sendable.into_bytes()))
}

fn slots((count, width): (usize, usize)) -> Slots {
    Slots { count, width }
}

#[pyclass(frozen, module = "packfed._core.paillier")]
struct Integers(paillier::Integers);

#[pymethods]
impl Integers {
    #[new]
    fn new(words: PyReadonlyArray2<u64>, bits: usize) -> PyResult<Self> {
        let words = words.as_array();
        let integers =
            paillier::Integers::new(words.iter().copied().collect(), words.ncols(), bits);
        integers.map(Self).map_err(translate)
    }

    fn words<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<u64>>> {
        let (words, stride) = self.0.words();
        PyArray1::from_slice(py, words).reshape([words.len() / stride, stride])
    }
}

#[pyclass(frozen, module = "packfed._core.paillier")]
struct PublicKey(paillier::PublicKey);

#[pymethods]
impl PublicKey {
    #[new]
    fn new(py: Python<'_>, modulus: &[u8]) -> PyResult<Self> {
        run(py, || paillier::PublicKey::from_bytes(modulus)).map(Self)
    }

    fn modulus<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.to_bytes())
    }

    fn encrypt<'py>(
        &self,
        py: Python<'py>,
        layout: (usize, usize),
        values: &Integers,
    ) -> PyResult<Bound<'py, PyBytes>> {
        send(py, |generator| {
            self.0.encrypt(slots(layout), &values.0, generator)
        })
    }

    fn load(&self, py: Python<'_>, data: &[u8]) -> PyResult<Ciphertexts> {
        run(py, || self.0.load(data)).map(Ciphertexts)
    }
}

#[pyclass(frozen, module = "packfed._core.paillier")]
struct SecretKey(paillier::SecretKey);

#[pymethods]
impl SecretKey {
    #[new]
    fn new(py: Python<'_>, p: &[u8], q: &[u8]) -> PyResult<Self> {
        run(py, || paillier::SecretKey::from_primes(p, q)).map(Self)
    }

    #[staticmethod]
    fn generate(py: Python<'_>, bits: usize) -> PyResult<Self> {
        run(py, || {
            paillier::SecretKey::generate(bits, &mut Generator::fresh())
        })
        .map(Self)
    }

    fn primes<'py>(&self, py: Python<'py>) -> [Bound<'py, PyBytes>; 2] {
        self.0.primes().map(|prime| PyBytes::new(py, &prime))
    }

    fn public(&self) -> PublicKey {
        PublicKey(self.0.public().clone())
    }

    fn encrypt<'py>(
        &self,
        py: Python<'py>,
        layout: (usize, usize),
        values: &Integers,
    ) -> PyResult<Bound<'py, PyBytes>> {
        send(py, |generator| {
            self.0.encrypt(slots(layout), &values.0, generator)
        })
    }

    fn decrypt(
        &self,
        py: Python<'_>,
        layout: (usize, usize),
        ciphertexts: &Ciphertexts,
    ) -> PyResult<Integers> {
        run(py, || self.0.decrypt(slots(layout), &ciphertexts.0)).map(Integers)
    }
}

#[pyclass(frozen, module = "packfed._core.paillier")]
struct Ciphertexts(paillier::Ciphertexts);

#[pymethods]
impl Ciphertexts {
    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn concatenate(&self, py: Python<'_>, others: Vec<Py<Self>>) -> PyResult<Self> {
        let others: Vec<_> = others.iter().map(|other| &other.get().0).collect();
        run(py, || self.0.concatenate(&others)).map(Self)
    }

    fn sums(
        &self,
        py: Python<'_>,
        sources: PyReadonlyArray1<i64>,
        targets: PyReadonlyArray1<i64>,
        count: usize,
    ) -> PyResult<Self> {
        // A negative index becomes too large, and is refused.
        let pairs = sources.as_array().into_iter().zip(targets.as_array());
        let pairs = pairs
            .map(|(&source, &target)| (source as usize, target as usize))
            .collect();
        run(py, || self.0.sums(pairs, count)).map(Self)
    }

    fn shift_add(
        &self,
        py: Python<'_>,
        indices: PyReadonlyArray2<i64>,
        bits: usize,
    ) -> PyResult<Self> {
        let indices = indices.as_array();
        let terms = indices.ncols();
        let indices: Vec<_> = indices.iter().map(|&index| index.try_into().ok()).collect();
        run(py, || self.0.shift_add(&indices, terms, bits)).map(Self)
    }

    fn shift(&self, py: Python<'_>, bits: usize) -> PyResult<Self> {
        compute(py, || Self(self.0.shift(bits)))
    }

    fn negate(&self, py: Python<'_>) -> PyResult<Self> {
        compute(py, || Self(self.0.negate()))
    }

    fn multiply(&self, py: Python<'_>, factors: &Integers) -> PyResult<Self> {
        run(py, || self.0.multiply(&factors.0)).map(Self)
    }

    fn apply(&self, py: Python<'_>, matrix: &Integers, rows: usize) -> PyResult<Self> {
        run(py, || self.0.apply(&matrix.0, rows)).map(Self)
    }

    fn add_clear(
        &self,
        py: Python<'_>,
        layout: (usize, usize),
        values: &Integers,
    ) -> PyResult<Self> {
        run(py, || self.0.add_clear(slots(layout), &values.0)).map(Self)
    }

    fn for_evaluator<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        send(py, |generator| Ok(self.0.for_evaluator(generator)))
    }

    fn for_key_holder<'py>(
        &self,
        py: Python<'py>,
        layout: (usize, usize),
        is_result: PyReadonlyArray1<bool>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let is_result = is_result.as_array().to_vec();
        send(py, |generator| {
            self.0.for_key_holder(slots(layout), &is_result, generator)
        })
    }
}

/// The kernels that this processor runs, slowest first.
#[pyfunction]
fn kernels() -> Vec<&'static str> {
    Kernel::available().into_iter().map(Kernel::name).collect()
}

pub fn fill(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(kernels, module)?)?;
    module.add("KEY_BITS", paillier::KEY_BITS)?;
    module.add("MASK_MARGIN", paillier::MASK_MARGIN)?;
    module.add_class::<Integers>()?;
    module.add_class::<PublicKey>()?;
    module.add_class::<SecretKey>()?;
    module.add_class::<Ciphertexts>()
}
