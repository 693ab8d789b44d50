//! The RTL against a model of the paper's steps. `make` names the folder of the simulators to test in
//! `SAFE_MODELS`. The ignored tests need the full-size ones.

mod command_line;
mod control;
mod errata;
mod inputs;
mod model;
mod pipeline;
mod units;

use std::path::PathBuf;

/// The simulator of the accelerator (`top`) or of the bench of units (`units`).
fn simulator(name: &str) -> PathBuf {
    let folder = std::env::var_os("SAFE_MODELS").expect("run `make -C hardware quick`");
    PathBuf::from(folder).join(name).join("Vmodel")
}

/// Like `assert_eq`, without printing thousands of beats.
#[track_caller]
fn assert_same(found: &[[u8; 32]], expected: &[[u8; 32]], case: impl std::fmt::Debug) {
    assert_eq!(
        found.len(),
        expected.len(),
        "the number of beats, in {case:?}"
    );
    let wrong = found.iter().zip(expected).position(|(x, y)| x != y);
    assert_eq!(wrong, None, "the first wrong beat, in {case:?}");
}
