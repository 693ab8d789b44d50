//! Id matching.

use crate::errors::{Fault, raise};
use crate::threads::compute;
use numpy::{PyArray1, PyReadonlyArray1};
use packfed_psi::{Error, Ids, MAX_IDS, POINT_BYTES, oblivious};
use pyo3::prelude::*;

type Lengths<'py> = PyReadonlyArray1<'py, u32>;
type Rows<'py> = Bound<'py, PyArray1<u32>>;

fn to_python(error: Error) -> PyErr {
    match error {
        Error::BlockSize { .. } | Error::Point | Error::Verdict => raise(Fault::Bytes, error),
        _ => raise(Fault::Caller, error),
    }
}

fn with_ids<T: Send>(
    py: Python<'_>,
    text: &[u8],
    lengths: Lengths<'_>,
    start: impl FnOnce(Ids) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let lengths = lengths.as_array().to_vec();
    compute(py, || start(Ids::new(text.to_vec(), &lengths)?))?.map_err(to_python)
}

/// One party's side of a matching by blinding.
#[pyclass(module = "packfed._core.psi")]
struct Matcher(packfed_psi::Matcher);

#[pymethods]
impl Matcher {
    #[new]
    fn new(py: Python<'_>, text: &[u8], lengths: Lengths<'_>, peer_count: usize) -> PyResult<Self> {
        with_ids(py, text, lengths, |ids| {
            packfed_psi::Matcher::new(ids, peer_count)
        })
        .map(Self)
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

    fn shared<'py>(&mut self, py: Python<'py>) -> PyResult<Rows<'py>> {
        let rows = compute(py, || self.0.shared())?.map_err(to_python)?;
        Ok(PyArray1::from_vec(py, rows))
    }
}

/// The sizes of a matching by oblivious transfer.
#[pyclass(module = "packfed._core.psi", frozen, get_all)]
struct Plan {
    shards: usize,
    offer: usize,
    choices: usize,
    corrections: usize,
    tags: usize,
    verdicts: usize,
}

#[pymethods]
impl Plan {
    #[new]
    fn new(receiver: usize, sender: usize) -> PyResult<Self> {
        let plan = oblivious::Plan::new(receiver, sender).map_err(to_python)?;
        Ok(Self {
            shards: plan.shards,
            offer: oblivious::Plan::OFFER_BYTES,
            choices: oblivious::Plan::CHOICES_BYTES,
            corrections: plan.corrections_bytes(),
            tags: plan.tags_bytes(),
            verdicts: plan.verdicts_bytes(),
        })
    }
}

/// The side of a matching by oblivious transfer that has fewer ids.
#[pyclass(module = "packfed._core.psi")]
struct Receiver(oblivious::Receiver);

#[pymethods]
impl Receiver {
    #[new]
    fn new(py: Python<'_>, text: &[u8], lengths: Lengths<'_>, peer_count: usize) -> PyResult<Self> {
        with_ids(py, text, lengths, |ids| {
            oblivious::Receiver::new(&ids, peer_count)
        })
        .map(Self)
    }

    fn offer(&self) -> Vec<u8> {
        self.0.offer()
    }

    fn accept(&mut self, py: Python<'_>, choices: &[u8]) -> PyResult<()> {
        compute(py, || self.0.accept(choices))?.map_err(to_python)
    }

    fn corrections(&mut self, py: Python<'_>) -> PyResult<Vec<u8>> {
        compute(py, || self.0.corrections())?.map_err(to_python)
    }

    fn compare(&mut self, py: Python<'_>, tags: &[u8]) -> PyResult<()> {
        compute(py, || self.0.compare(tags))?.map_err(to_python)
    }

    fn finish<'py>(&self, py: Python<'py>) -> PyResult<(Vec<u8>, Rows<'py>)> {
        let (verdicts, rows) = compute(py, || self.0.finish())?.map_err(to_python)?;
        Ok((verdicts, PyArray1::from_vec(py, rows)))
    }
}

/// Its other side.
#[pyclass(module = "packfed._core.psi")]
struct Sender(oblivious::Sender);

#[pymethods]
impl Sender {
    #[new]
    fn new(
        py: Python<'_>,
        text: &[u8],
        lengths: Lengths<'_>,
        peer_count: usize,
        offer: &[u8],
    ) -> PyResult<Self> {
        with_ids(py, text, lengths, |ids| {
            oblivious::Sender::new(&ids, peer_count, offer)
        })
        .map(Self)
    }

    fn choices(&self) -> &[u8] {
        self.0.choices()
    }

    fn tags(&mut self, py: Python<'_>, corrections: &[u8]) -> PyResult<Vec<u8>> {
        compute(py, || self.0.tags(corrections))?.map_err(to_python)
    }

    fn finish<'py>(&mut self, py: Python<'py>, verdicts: &[u8]) -> PyResult<Rows<'py>> {
        let rows = compute(py, || self.0.finish(verdicts))?.map_err(to_python)?;
        Ok(PyArray1::from_vec(py, rows))
    }
}

pub fn fill(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_IDS", MAX_IDS)?;
    module.add("POINT_BYTES", POINT_BYTES)?;
    module.add_class::<Plan>()?;
    module.add_class::<Receiver>()?;
    module.add_class::<Sender>()?;
    module.add_class::<Matcher>()
}
