//! The RLWE packings of `packfed.he.MatVec`.

use crate::arrays::{Integers, to_rows};
use crate::keys::{self, PublicKey, SecretKey};
use crate::threads::{compute, try_compute};
use numpy::{PyArray2, PyReadonlyArray2, PyReadwriteArray2};
use packfed_matvec::{self as matvec, Message};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// Writes `values` into `out` as multiples of `bound / unit`; false if any is NaN or past the bound.
#[pyfunction]
fn quantise(
    py: Python<'_>,
    values: PyReadonlyArray2<'_, f64>,
    mut out: PyReadwriteArray2<'_, i32>,
    bound: f64,
    unit: i32,
) -> PyResult<bool> {
    // Adding this leaves the nearest integer in the low bits of the mantissa.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let (view, out, scale) = (
        values.as_array(),
        out.as_slice_mut()?,
        f64::from(unit) / bound,
    );
    compute(py, || {
        to_rows(
            view,
            out,
            |x| x.abs() <= bound,
            |x| (x * scale + ROUNDER).to_bits() as i32,
        )
    })
}

#[pyfunction]
fn packings() -> Vec<&'static str> {
    matvec::MatVec::packings()
}

#[pyclass(frozen, module = "packfed._core.matvec")]
struct Plan(matvec::MatVec);

#[pyclass(frozen, module = "packfed._core.matvec")]
pub struct Prepared(pub matvec::Prepared<'static>);

#[pymethods]
impl Prepared {
    #[getter]
    fn nbytes(&self) -> usize {
        self.0.bytes()
    }
}

#[pyclass(frozen, module = "packfed._core.matvec")]
struct Request(matvec::Request);

#[pymethods]
impl Request {
    fn __len__(&self) -> usize {
        self.0.vectors()
    }

    fn __bytes__(&self, py: Python<'_>) -> Vec<u8> {
        py.detach(|| self.0.to_bytes())
    }
}

#[pyclass(frozen, module = "packfed._core.matvec")]
struct Reply(matvec::Reply);

#[pymethods]
impl Reply {
    fn __bytes__(&self, py: Python<'_>) -> Vec<u8> {
        py.detach(|| self.0.to_bytes())
    }
}

#[pymethods]
impl Plan {
    #[new]
    fn new(
        py: Python<'_>,
        shape: (usize, usize),
        packing: &str,
        bounds: (f64, f64),
    ) -> PyResult<Self> {
        try_compute(py, || {
            matvec::MatVec::new(shape, packing, bounds.into()).map(Self)
        })
    }

    #[getter]
    fn unit(&self) -> i32 {
        self.0.unit()
    }

    #[getter]
    fn error_bound(&self) -> f64 {
        self.0.error_bound()
    }

    fn explain<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (facts, circuit, sizes) = (PyDict::new(py), self.0.circuit(), self.0.sizes());
        let [request_bytes, reply_bytes] = self.0.message_bytes();
        facts.set_item("packing", self.0.name())?;
        facts.set_item("exact", !sizes.demand().approximate)?;
        let counts = [
            ("security_bits", packfed_rlwe::SECURITY_BITS),
            ("degree", sizes.degree()),
            ("modulus_bits", sizes.total_bits() as usize),
            ("multiplications", circuit.multiplications()),
            ("rotations", circuit.switches),
            ("hoisted_rotations", circuit.hoisted_switches()),
            ("request_ciphertexts", circuit.inputs),
            ("reply_ciphertexts", circuit.replies()),
            ("public_key_bytes", self.0.keys().public_bytes()),
            ("request_bytes", request_bytes),
            ("reply_bytes", reply_bytes),
            ("prepared_bytes", self.0.prepared_bytes()),
        ];
        counts
            .into_iter()
            .try_for_each(|(name, count)| facts.set_item(name, count))?;
        Ok(facts)
    }

    fn keygen(&self, py: Python<'_>) -> PyResult<(SecretKey, PublicKey)> {
        keys::generate(py, self.0.keys())
    }

    fn encrypt(
        &self,
        py: Python<'_>,
        secret: &SecretKey,
        vectors: Integers<'_>,
        single: bool,
    ) -> PyResult<Request> {
        let view = vectors.view();
        try_compute(py, || {
            self.0
                .encrypt(&secret.0, &view.matrix()?, single)
                .map(Request)
        })
    }

    fn prepare(
        &self,
        py: Python<'_>,
        matrix: Integers<'_>,
        memory_limit: usize,
    ) -> PyResult<Prepared> {
        let view = matrix.view();
        try_compute(py, || {
            self.0.prepare(view.matrix()?, memory_limit).map(Prepared)
        })
    }

    fn apply(
        &self,
        py: Python<'_>,
        public: &PublicKey,
        matrix: &Prepared,
        request: &Request,
    ) -> PyResult<Reply> {
        try_compute(py, || {
            self.0.apply(&public.0, &matrix.0, &request.0).map(Reply)
        })
    }

    fn decrypt<'py>(
        &self,
        py: Python<'py>,
        secret: &SecretKey,
        reply: &Reply,
    ) -> PyResult<(Bound<'py, PyArray2<f64>>, bool)> {
        let results = try_compute(py, || self.0.decrypt(&secret.0, &reply.0))?;
        Ok((PyArray2::from_vec2(py, &results)?, reply.0.single()))
    }

    fn load(&self, py: Python<'_>, data: &[u8]) -> PyResult<Py<PyAny>> {
        match try_compute(py, || self.0.load(data))? {
            Message::Public(public) => PublicKey(*public).into_py_any(py),
            Message::Request(request) => Request(request).into_py_any(py),
            Message::Reply(reply) => Reply(reply).into_py_any(py),
        }
    }
}

pub fn fill(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(quantise, module)?)?;
    module.add_function(wrap_pyfunction!(packings, module)?)?;
    module.add_class::<Plan>()?;
    module.add_class::<crate::delegated::Delegated>()?;
    module.add_class::<crate::delegated::EncryptionKey>()?;
    module.add_class::<Prepared>()?;
    module.add_class::<Request>()?;
    module.add_class::<Reply>()
}
