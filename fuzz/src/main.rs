//! Gives each of genjit's readers whatever libFuzzer makes up, and uses what it accepts. An error is a right answer.
//!
//! `TARGET` names the reader. If `SEEDS` names a folder, the target's first inputs are written there.

#![no_main]

mod addresses;
mod checkpoints;
mod data;
mod draws;
mod traces;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

struct Target {
    seeds: fn() -> Vec<Vec<u8>>,
    run: fn(&[u8]),
}

static TARGET: LazyLock<Target> = LazyLock::new(|| match env::var("TARGET").as_deref() {
    Ok("addresses") => Target { seeds: addresses::seeds, run: addresses::run },
    Ok("checkpoint") => Target { seeds: checkpoints::file_seeds, run: checkpoints::run_file },
    Ok("state") => Target { seeds: checkpoints::state_seeds, run: checkpoints::run_state },
    Ok("trace") => Target { seeds: traces::seeds, run: traces::run },
    Ok("draws") => Target { seeds: draws::seeds, run: draws::run },
    Ok("json") => Target { seeds: data::json_seeds, run: data::run_json },
    Ok("table") => Target { seeds: data::table_seeds, run: data::run_table },
    other => panic!("TARGET is {other:?}, and must be one of those in fuzz/run"),
});

fn write_seeds() {
    let Some(folder) = env::var_os("SEEDS") else { return };
    for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
        fs::write(Path::new(&folder).join(format!("seed-{number}")), seed).unwrap();
    }
}

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(path)
}

fn read_fixture(path: &str) -> Vec<u8> {
    fs::read(fixture(path)).unwrap()
}

/// Printing an error is a part of what is tested.
fn shown<T>(result: genjit::Result<T>) -> Option<T> {
    result.map_err(|error| assert!(!error.to_string().is_empty())).ok()
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| (TARGET.run)(input));
