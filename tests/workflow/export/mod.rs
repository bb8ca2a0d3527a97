//! Exports as a user makes and runs them. The ignored tests need a Python with XLA, in `GENJIT_XLA_PYTHON`.

mod folder;
mod runner;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use genjit::prelude::*;
use genjit::xla::{Export, Rows};
use serde_json::Value;

const X: [f64; 7] = [-1.5, -1.0, -0.25, 0.0, 0.5, 1.0, 2.0];
const Y: [f64; 7] = [-1.0, -1.25, 0.5, 0.25, 1.5, 1.0, 3.0];

#[gen]
fn line(x: &[f64]) {
    let beta = sample!("beta", Normal::new(0.0, 0.5).iid(2));
    sample!("y", Normal::new(beta[0] + beta[1] * x, 1.0));
}

/// What [`fixture`] holds.
fn export_line(dir: &Path) {
    let model = line(&X);
    let infer = Infer::new(&model).given(choices! { "y": Y }).sampler(Hmc::steps(3).metric(Metric::diagonal())).seed(1);
    Export::to(dir).rows(Rows::shards(2).site("y").input("x", X)).sampler(&infer).unwrap();
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn fixture() -> PathBuf {
    in_repository("tests/fixtures/export-1")
}

fn manifest(dir: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(dir.join("manifest.json")).unwrap()).unwrap()
}

/// The path to each kind of leaf, through any element of a list.
fn outline(json: &Value, path: &str) -> BTreeSet<String> {
    match json {
        Value::Array(items) => items.iter().flat_map(|item| outline(item, path)).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(key, it)| outline(it, &format!("{path}/{key}"))).collect(),
        leaf => [format!("{path}: {:?}", std::mem::discriminant(leaf))].into(),
    }
}
