//! Zarr stores in ArviZ's layout.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use genjit::data::NamedAxis;
use genjit::prelude::*;
use genjit::ErrorKind;
use serde_json::{json, Value};

use super::{assert_says, fixture};

/// Each file below `root`: metadata as JSON, and chunks in hexadecimal.
fn files(root: &Path) -> BTreeMap<String, Value> {
    let (mut files, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let (name, bytes) =
            (path.strip_prefix(root).unwrap().to_str().unwrap().replace('\\', "/"), fs::read(&path).unwrap());
        let contents = match name.ends_with(".json") {
            true => {
                let text = String::from_utf8(bytes).unwrap();
                serde_json::from_str(&text.replace(concat!('"', env!("CARGO_PKG_VERSION"), '"'), "\"0.1.0\"")).unwrap()
            }
            false => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
        };
        files.insert(name, contents);
    }
    files
}

fn stored() -> Fit {
    Fit::read_csv(fixture("draws-format-1")).unwrap()
}

#[test]
fn the_format_is_stable() {
    let dir = tempfile::tempdir().unwrap();
    stored().write_zarr(dir.path().join("new/fit.zarr")).unwrap();
    let found = files(&dir.path().join("new/fit.zarr"));
    let expected = fs::read_to_string(fixture("zarr-format-1.json")).unwrap();
    assert_eq!(found, serde_json::from_str(&expected).unwrap());
}

#[gen]
fn clashing() {
    sample!("county", Normal::new(0.0, 1.0).iid(2));
    sample!("draw", Normal::new(0.0, 1.0).iid([2, 2]));
    sample!("__x", Normal::new(0.0, 1.0).iid(2));
}

#[test]
fn names_that_clash_are_told_apart() {
    let mut fit = infer!(clashing(), chains = 1, warmup = 10, draws = 0, seed = 1).unwrap();
    let county = NamedAxis::new("county", ["a", "b"]).unwrap();
    [("county", 0), ("draw", 0), ("draw", 1)]
        .into_iter()
        .for_each(|(name, axis)| fit.label(name, axis, &county).unwrap());
    fit.label("__x", 0, &NamedAxis::new("../..", ["c", "d"]).unwrap()).unwrap();
    let dir = tempfile::tempdir().unwrap();
    fit.write_zarr(&dir).unwrap();
    let files = files(dir.path());
    let dimensions = |name: &str| files[&format!("posterior/{name}/zarr.json")]["dimension_names"].clone();
    assert_eq!(dimensions("county"), json!(["chain", "draw", "county_dim"]));
    assert_eq!(dimensions("draw_value"), json!(["chain", "draw", "county_dim", "county_dim_2"]));
    assert_eq!(dimensions("x__x"), json!(["chain", "draw", "x....."]));
}

#[test]
fn only_a_store_of_our_own_is_replaced() {
    let (dir, fit) = (tempfile::tempdir().unwrap(), stored());
    let path = dir.path().join("fit.zarr");
    fit.write_zarr(&path).unwrap();
    fit.chain(0).unwrap().write_zarr(&path).unwrap();
    assert!(path.join("posterior/theta/c/0").exists() && !path.join("posterior/theta/c/1").exists());
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);

    let notes = path.join("notes.txt");
    fs::write(&notes, "mine").unwrap();
    let before = files(&path);
    assert_says(fit.write_zarr(&path), "fit.zarr`: it holds something that genjit did not write");
    assert_says(fit.write_zarr(&notes), "did not write");
    assert_eq!(fit.write_zarr(notes.join("below")).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(files(&path), before);
}
