//! Id matching.

use crate::engine::to_seed;
use crate::errors::{Fault, raise};
use crate::threads::compute;
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use packfed_psi::{Error, Ids, MAX_IDS, POINT_BYTES, oblivious};
use pyo3::prelude::*;

type Lengths<'py> = PyReadonlyArray1<'py, u32>;
type Rows<'py> = Bound<'py, PyArray1<u32>>;
/// Ranks or tags, each as its high and its low word.
type Wide<'py> = Bound<'py, PyArray2<u64>>;
type WideInput<'py> = PyReadonlyArray2<'py, u64>;

fn from_words<'a>(array: &'a WideInput<'_>) -> PyResult<impl Iterator<Item = u128> + 'a> {
    let pairs = array.as_slice()?.as_chunks().0.iter();
    Ok(pairs.map(|&[high, low]| u128::from(high) << 64 | u128::from(low)))
}

fn to_words<'py>(py: Python<'py>, values: &[u128]) -> PyResult<Wide<'py>> {
    let words = values.iter().flat_map(|&x| [(x >> 64) as u64, x as u64]);
    PyArray1::from_iter(py, words).reshape([values.len(), 2])
}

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
#[pyclass(module = "packfed._core.psi", frozen)]
struct Plan(oblivious::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn new(receiver: usize, sender: usize) -> PyResult<Self> {
        let plan = oblivious::Plan::new(receiver, sender);
        plan.map(Self).map_err(to_python)
    }

    #[getter]
    fn shards(&self) -> usize {
        self.0.shards
    }

    #[getter]
    fn offer(&self) -> usize {
        oblivious::Plan::OFFER_BYTES
    }

    #[getter]
    fn choices(&self) -> usize {
        oblivious::Plan::CHOICES_BYTES
    }

    #[getter]
    fn corrections(&self) -> usize {
        self.0.corrections_bytes()
    }

    #[getter]
    fn tags(&self) -> usize {
        self.0.tags_bytes()
    }

    #[getter]
    fn verdicts(&self) -> usize {
        self.0.verdicts_bytes()
    }
}

#[pyfunction]
fn offer(secret: &[u8]) -> PyResult<Vec<u8>> {
    Ok(oblivious::Receiver::offer(&to_seed(secret)?))
}

#[pyfunction]
fn deal<'py>(
    py: Python<'py>,
    text: &[u8],
    lengths: Lengths<'_>,
    offer: &[u8],
    shards: u16,
) -> PyResult<(Wide<'py>, Bound<'py, PyArray1<u16>>)> {
    let deal = |ids| oblivious::deal(&ids, offer, shards);
    let (ranks, dealt) = with_ids(py, text, lengths, deal)?;
    Ok((to_words(py, &ranks)?, PyArray1::from_vec(py, dealt)))
}

#[pyfunction]
fn marked<'py>(
    py: Python<'py>,
    entries: PyReadonlyArray1<'_, u32>,
    verdicts: &[u8],
) -> PyResult<Rows<'py>> {
    let places = oblivious::marked(entries.as_slice()?, verdicts).map_err(to_python)?;
    Ok(PyArray1::from_vec(py, places))
}

/// The rows that are `shared`, in the order of their ranks.
#[pyfunction]
fn in_order<'py>(
    py: Python<'py>,
    ranks: WideInput<'_>,
    shared: PyReadonlyArray1<'_, bool>,
) -> PyResult<Rows<'py>> {
    let shared = shared.as_slice()?;
    let mut pairs = Vec::with_capacity(shared.iter().filter(|&&shared| shared).count());
    let all = from_words(&ranks)?.zip(0..).zip(shared);
    pairs.extend(all.filter_map(|(pair, &shared)| shared.then_some(pair)));
    let rows = compute(py, || packfed_psi::in_order(pairs))?;
    Ok(PyArray1::from_vec(py, rows))
}

/// The side of a matching by oblivious transfer that has fewer ids.
#[pyclass(module = "packfed._core.psi", frozen)]
struct Receiver(oblivious::Receiver);

#[pymethods]
impl Receiver {
    #[new]
    fn new(py: Python<'_>, plan: &Plan, secret: &[u8], choices: &[u8]) -> PyResult<Self> {
        let secret = to_seed(secret)?;
        let receiver = compute(py, || oblivious::Receiver::new(plan.0, &secret, choices))?;
        receiver.map(Self).map_err(to_python)
    }

    fn corrections<'py>(
        &self,
        py: Python<'py>,
        shard: usize,
        ranks: WideInput<'_>,
    ) -> PyResult<(Vec<u8>, Wide<'py>)> {
        let ranks: Vec<_> = from_words(&ranks)?.collect();
        let made = compute(py, || self.0.corrections(shard, &ranks))?;
        let (message, own) = made.map_err(to_python)?;
        Ok((message, to_words(py, &own)?))
    }

    fn compare<'py>(
        &self,
        py: Python<'py>,
        own: WideInput<'_>,
        tags: &[u8],
    ) -> PyResult<(Vec<u8>, Rows<'py>)> {
        let own: Vec<_> = from_words(&own)?.collect();
        let (verdicts, shared) = compute(py, || self.0.compare(&own, tags))?.map_err(to_python)?;
        Ok((verdicts, PyArray1::from_vec(py, shared)))
    }
}

/// Its other side.
#[pyclass(module = "packfed._core.psi", frozen)]
struct Sender(oblivious::Sender);

#[pymethods]
impl Sender {
    #[new]
    fn new(py: Python<'_>, plan: &Plan, secret: &[u8], offer: &[u8]) -> PyResult<Self> {
        let secret = to_seed(secret)?;
        let sender = compute(py, || oblivious::Sender::new(plan.0, &secret, offer))?;
        sender.map(Self).map_err(to_python)
    }

    fn choices(&self) -> &[u8] {
        self.0.choices()
    }

    fn tags<'py>(
        &self,
        py: Python<'py>,
        shard: usize,
        ranks: WideInput<'_>,
        corrections: &[u8],
    ) -> PyResult<(Vec<u8>, Rows<'py>)> {
        let ranks: Vec<_> = from_words(&ranks)?.collect();
        let made = compute(py, || self.0.tags(shard, &ranks, corrections))?;
        let (tags, entries) = made.map_err(to_python)?;
        Ok((tags, PyArray1::from_vec(py, entries)))
    }
}

pub fn fill(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_IDS", MAX_IDS)?;
    module.add("POINT_BYTES", POINT_BYTES)?;
    module.add_function(wrap_pyfunction!(offer, module)?)?;
    module.add_function(wrap_pyfunction!(deal, module)?)?;
    module.add_function(wrap_pyfunction!(marked, module)?)?;
    module.add_function(wrap_pyfunction!(in_order, module)?)?;
    module.add_class::<Plan>()?;
    module.add_class::<Receiver>()?;
    module.add_class::<Sender>()?;
    module.add_class::<Matcher>()
}
