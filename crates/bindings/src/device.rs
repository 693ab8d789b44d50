//! A driver written in Python, as the engine's device.

use crate::threads::try_compute;
use numpy::{PyArray1, PyArrayMethods};
use packfed_device::{Buffer, Routine, fail};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use std::sync::Arc;

struct Foreign(Py<PyAny>);

impl Foreign {
    fn with<T>(&self, call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> T {
        let (result, interrupted) = Python::attach(|py| {
            let result = call(self.0.bind(py));
            let is_signal = |error: &PyErr| !error.is_instance_of::<PyException>(py);
            let interrupted = result.as_ref().is_err_and(is_signal);
            (result, interrupted)
        });
        match result {
            Ok(value) => value,
            Err(error) if interrupted => std::panic::resume_unwind(Box::new(error)),
            Err(error) => fail(error.to_string()),
        }
    }
}

fn buffer(memory: Bound<'_, PyAny>) -> PyResult<Buffer> {
    let address = memory.getattr("address")?.extract()?;
    Ok(Buffer {
        address,
        handle: Box::new(memory.unbind()),
    })
}

impl packfed_device::Driver for Foreign {
    fn zeros(&self, words: usize) -> Buffer {
        self.with(|driver| buffer(driver.call_method1("zeros", (words,))?))
    }

    fn upload(&self, words: Vec<u64>) -> Buffer {
        self.with(|driver| {
            let words = PyArray1::from_vec(driver.py(), words);
            let memory = driver.call_method1("upload", (&words,));
            words.call_method1("fill", (0,))?;
            buffer(memory?)
        })
    }

    fn download(&self, buffer: &Buffer) -> Vec<u64> {
        let memory: &Py<PyAny> = buffer.handle.downcast_ref().expect("this driver made it");
        self.with(|driver| {
            let words = driver.call_method1("download", (memory,))?;
            let copy = words.cast::<PyArray1<u64>>()?.to_vec()?;
            words.call_method1("fill", (0,))?;
            Ok(copy)
        })
    }

    fn launch(&self, Routine { file, limbs, name }: Routine, threads: usize, arguments: &[u64]) {
        if threads > 0 {
            let arguments = (file, limbs, name, threads, arguments);
            self.with(|driver| driver.call_method1("launch", arguments).map(drop));
        }
    }

    fn free_bytes(&self) -> usize {
        self.with(|driver| driver.call_method0("free_bytes")?.extract())
    }
}

/// A device.
#[pyclass(module = "packfed._core.device", frozen)]
struct Device(packfed_device::Device);

#[pymethods]
impl Device {
    #[new]
    fn new(driver: Py<PyAny>) -> Self {
        Self(Arc::new(Foreign(driver)))
    }

    fn agrees(
        &self,
        py: Python<'_>,
        shape: (usize, usize),
        interleaved: usize,
        levels: u32,
        modulus_bits: u32,
        cap: usize,
    ) -> PyResult<bool> {
        try_compute(py, || {
            packfed_matvec::agrees_on(
                self.0.clone(),
                shape,
                interleaved,
                levels,
                modulus_bits,
                cap,
            )
        })
    }
}

#[pyfunction]
fn choose(device: Option<&Device>) {
    packfed_device::choose(device.map(|device| device.0.clone()));
}

pub fn fill(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(choose, module)?)?;
    module.add_class::<Device>()
}
