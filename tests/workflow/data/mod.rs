//! Data in, draws out, and draws back in.

mod cmdstan;
mod draws;
mod json;
mod regression;
mod tables;
#[cfg(feature = "zarr")]
mod zarr;

use std::fmt::Debug;
use std::path::{Path, PathBuf};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

#[track_caller]
fn assert_says(result: genjit::Result<impl Debug>, words: &str) {
    let error = result.expect_err(words).to_string();
    assert!(error.contains(words), "{error:?} lacks {words:?}");
}
