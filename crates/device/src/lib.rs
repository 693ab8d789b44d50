//! What the engine needs of a GPU: memory, and a way to launch a kernel by name.
//!
//! The kernels, and the driver that compiles them, are on the Python side. A device computes the same
//! values as the processor, so which one does a step changes nothing that is sent.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

/// Words on a device, freed when dropped.
pub struct Buffer {
    /// Where they are, on the device.
    pub address: u64,
    /// The driver's handle.
    pub handle: Box<dyn Any + Send + Sync>,
}

/// A kernel.
#[derive(Clone, Copy)]
pub struct Routine {
    /// Its file, without the ending.
    pub file: &'static str,
    /// The value of `LIMBS` in that file.
    pub limbs: usize,
    /// Its function.
    pub name: &'static str,
}

/// A device's driver. Calls take effect in order, and end in [`fail`] if they cannot.
pub trait Driver: Send + Sync {
    /// Words that are all zero.
    fn zeros(&self, words: usize) -> Buffer;
    /// A copy of `words`, which it wipes.
    fn upload(&self, words: Vec<u64>) -> Buffer;
    /// A buffer's words.
    fn download(&self, buffer: &Buffer) -> Vec<u64>;
    /// Runs `routine` on `threads` threads. That count is its first argument, before `arguments`.
    fn launch(&self, routine: Routine, threads: usize, arguments: &[u64]);
    /// The memory that is left.
    fn free_bytes(&self) -> usize;
}

/// A device.
pub type Device = Arc<dyn Driver>;

static CHOSEN: Mutex<Option<Device>> = Mutex::new(None);

/// Has all threads work on `device` from now on, or on the processor.
pub fn choose(device: Option<Device>) {
    *CHOSEN.lock().unwrap_or_else(PoisonError::into_inner) = device;
}

/// The device in use, if any.
pub fn chosen() -> Option<Device> {
    CHOSEN
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone()
}

/// Why a device could not go on.
pub struct Failure(pub String);

/// Unwinds with a [`Failure`], for the bindings to catch: arithmetic on the processor cannot fail,
/// and so the steps in between return no `Result`.
pub fn fail(cause: impl Into<String>) -> ! {
    std::panic::resume_unwind(Box::new(Failure(cause.into())))
}

/// What a host object keeps on the last device that it met.
pub struct Kept<T>(Mutex<Option<(Device, Arc<T>)>>);

impl<T> Default for Kept<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Kept<T> {
    /// The value, made outside the lock, since `make` may wait for threads that want it too.
    pub fn on(&self, device: &Device, make: impl FnOnce() -> T) -> Arc<T> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = lock().clone().filter(|(own, _)| Arc::ptr_eq(own, device));
        found.map(|(_, value)| value).unwrap_or_else(|| {
            let value = Arc::new(make());
            *lock() = Some((device.clone(), value.clone()));
            value
        })
    }
}
