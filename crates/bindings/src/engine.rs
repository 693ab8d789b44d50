//! The two operations on integers modulo `t` that protocols use, block by block.

use crate::arrays::Integers;
use crate::errors::{Fault, raise};
use crate::keys::{self, PublicKey, SecretKey};
use crate::residues::{Modulus, Residues};
use crate::threads::{compute, try_compute};
use numpy::PyReadonlyArray2;
use numpy::ndarray::ArrayView2;
use packfed_matvec as matvec;
use packfed_ring::Seed;
use pyo3::prelude::*;

pub fn to_seed(bytes: &[u8]) -> PyResult<Seed> {
    let seed = <[u8; Seed::BYTES]>::try_from(bytes).map(Seed::from);
    seed.map_err(|_| {
        raise(
            Fault::Caller,
            format!("a seed has {} bytes, not {}", Seed::BYTES, bytes.len()),
        )
    })
}

/// Calls `f` with one slice for each row of `factors`.
fn with_terms<T>(factors: ArrayView2<i64>, f: impl FnOnce(&[&[i64]]) -> T) -> T {
    let factors = factors.as_standard_layout();
    f(&factors
        .rows()
        .into_iter()
        .map(|row| row.to_slice().expect("rows are contiguous"))
        .collect::<Vec<_>>())
}

#[pyclass(frozen, module = "packfed._core.engine")]
struct Rowwise(matvec::Rowwise);

#[pyclass(frozen, module = "packfed._core.engine")]
struct RowwiseSums(matvec::RowwiseSums);

#[pymethods]
impl Rowwise {
    #[new]
    fn new(py: Python<'_>, modulus: &Modulus, terms: usize) -> PyResult<Self> {
        try_compute(py, || matvec::Rowwise::new(modulus.0, terms).map(Self))
    }

    #[getter]
    fn block(&self) -> usize {
        self.0.block()
    }

    #[getter]
    fn public_size(&self) -> usize {
        self.0.keys().public_bytes()
    }

    fn request_size(&self, terms: usize, rows: usize) -> usize {
        self.0.request_bytes(terms, rows)
    }

    fn reply_size(&self, rows: usize) -> usize {
        self.0.reply_bytes(rows)
    }

    fn keygen(&self, py: Python<'_>) -> PyResult<(SecretKey, PublicKey)> {
        keys::generate(py, self.0.keys())
    }

    fn derive_keys(&self, py: Python<'_>, seed: &[u8]) -> PyResult<(SecretKey, PublicKey)> {
        let seed = to_seed(seed)?;
        let (secret, public) = compute(py, || self.0.keys().derive(&seed))?;
        Ok((SecretKey(secret), PublicKey(public)))
    }

    fn load_public(&self, py: Python<'_>, data: &[u8]) -> PyResult<PublicKey> {
        keys::load(py, self.0.keys(), data)
    }

    fn encrypt(
        &self,
        py: Python<'_>,
        secret: &SecretKey,
        factors: PyReadonlyArray2<'_, i64>,
        seed: &[u8],
    ) -> PyResult<Vec<u8>> {
        let (factors, seed) = (factors.as_array(), to_seed(seed)?);
        try_compute(py, || {
            with_terms(factors, |terms| self.0.encrypt(&secret.0, terms, &seed))
        })
    }

    fn multiply(
        &self,
        py: Python<'_>,
        request: &[u8],
        factors: PyReadonlyArray2<'_, i64>,
    ) -> PyResult<RowwiseSums> {
        let factors = factors.as_array();
        try_compute(py, || {
            with_terms(factors, |terms| self.0.multiply(request, terms)).map(RowwiseSums)
        })
    }

    fn share(
        &self,
        py: Python<'_>,
        public: &PublicKey,
        sums: &RowwiseSums,
        seed: &[u8],
    ) -> PyResult<(Vec<u8>, Residues)> {
        let seed = to_seed(seed)?;
        let (reply, share) = try_compute(py, || self.0.share(&public.0, sums.0.clone(), &seed))?;
        Ok((reply, Residues(share)))
    }

    fn decrypt(
        &self,
        py: Python<'_>,
        secret: &SecretKey,
        reply: &[u8],
        rows: usize,
    ) -> PyResult<Residues> {
        try_compute(py, || self.0.decrypt(&secret.0, reply, rows).map(Residues))
    }
}

#[pyclass(frozen, module = "packfed._core.engine")]
struct Product(matvec::Product);

#[pyclass(frozen, module = "packfed._core.engine")]
struct Block(matvec::Block<'static>);

#[pymethods]
impl Block {
    #[getter]
    fn nbytes(&self) -> usize {
        self.0.bytes()
    }
}

#[pyclass(module = "packfed._core.engine")]
struct Partial(matvec::Partial);

#[pymethods]
impl Partial {
    fn __iadd__(&mut self, py: Python<'_>, other: &Self) -> PyResult<()> {
        try_compute(py, || self.0.add(&other.0))
    }
}

#[pymethods]
impl Product {
    #[new]
    fn new(
        py: Python<'_>,
        modulus: &Modulus,
        outputs: usize,
        inputs: usize,
        row_norm: f64,
        packing: &str,
    ) -> PyResult<Self> {
        try_compute(py, || {
            matvec::Product::new(modulus.0, (outputs, inputs), row_norm, packing).map(Self)
        })
    }

    #[getter]
    fn block(&self) -> usize {
        self.0.block()
    }

    #[getter]
    fn public_size(&self) -> usize {
        self.0.keys().public_bytes()
    }

    #[getter]
    fn reply_size(&self) -> usize {
        self.0.reply_bytes()
    }

    fn request_size(&self, columns: usize) -> usize {
        self.0.request_bytes(columns)
    }

    fn keygen(&self, py: Python<'_>) -> PyResult<(SecretKey, PublicKey)> {
        keys::generate(py, self.0.keys())
    }

    fn load_public(&self, py: Python<'_>, data: &[u8]) -> PyResult<PublicKey> {
        keys::load(py, self.0.keys(), data)
    }

    fn prepare(&self, py: Python<'_>, block: Integers<'_>) -> PyResult<Block> {
        let view = block.view();
        try_compute(py, || {
            self.0
                .prepare(view.matrix()?.into_owned(), usize::MAX)
                .map(Block)
        })
    }

    fn encrypt(
        &self,
        py: Python<'_>,
        secret: &SecretKey,
        values: &Residues,
        seed: &[u8],
    ) -> PyResult<Vec<u8>> {
        let seed = to_seed(seed)?;
        try_compute(py, || self.0.encrypt(&secret.0, &values.0, &seed))
    }

    fn multiply(
        &self,
        py: Python<'_>,
        block: &Bound<'_, PyAny>,
        request: &[u8],
    ) -> PyResult<Partial> {
        if let Ok(block) = block.cast::<Block>() {
            let block = block.get();
            return try_compute(py, || self.0.multiply(&block.0, request).map(Partial));
        }
        let entries = block.extract::<Integers>()?;
        let view = entries.view();
        try_compute(py, || {
            self.0
                .multiply(&self.0.prepare(view.matrix()?, 0)?, request)
                .map(Partial)
        })
    }

    fn share(
        &self,
        py: Python<'_>,
        public: &PublicKey,
        product: &Partial,
        seed: &[u8],
    ) -> PyResult<(Vec<u8>, Residues)> {
        let seed = to_seed(seed)?;
        let (reply, share) = try_compute(py, || self.0.share(&public.0, product.0.clone(), &seed))?;
        Ok((reply, Residues(share)))
    }

    fn decrypt(&self, py: Python<'_>, secret: &SecretKey, reply: &[u8]) -> PyResult<Residues> {
        try_compute(py, || self.0.decrypt(&secret.0, reply).map(Residues))
    }
}

pub fn fill(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Modulus>()?;
    module.add_class::<Residues>()?;
    module.add_class::<SecretKey>()?;
    module.add_class::<PublicKey>()?;
    module.add_class::<Rowwise>()?;
    module.add_class::<RowwiseSums>()?;
    module.add_class::<Product>()?;
    module.add_class::<Block>()?;
    module.add_class::<Partial>()
}
