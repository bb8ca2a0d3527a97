use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use genjit::dist::Custom;
use genjit::prelude::*;
use genjit::xla::{Export, Rows};
use genjit::{CustomOp, ErrorKind};
use ndarray::Array1;
use serde_json::Value;

use super::{export_line, fixture, line, manifest, outline, X, Y};

#[test]
fn the_manifest_keeps_the_format_of_its_fixture() {
    let dir = tempfile::tempdir().unwrap();
    export_line(dir.path());
    let [new, old] = [manifest(dir.path()), manifest(&fixture())];
    assert_eq!((outline(&new, ""), &new["genjit_export_format"]), (outline(&old, ""), &old["genjit_export_format"]));
}

#[test]
fn each_shard_has_files_of_its_own_rows() {
    let dir = tempfile::tempdir().unwrap();
    export_line(dir.path());
    let manifest = manifest(dir.path());
    let read = |file: &Value| ndarray_npy::read_npy(dir.path().join(file["path"].as_str().unwrap())).unwrap();
    let floats = manifest["arrays"].as_array().unwrap().iter().filter(|array| array["dtype"] == "float64");
    let arrays: Vec<Vec<Array1<f64>>> =
        floats.map(|it| it["files"].as_array().unwrap().iter().map(read).collect()).collect();
    assert!(arrays.iter().flatten().all(|part| part.len() <= 4));
    for [a, b, c, d, e, f, g] in [X, Y] {
        assert!(arrays.contains(&vec![vec![a, b, c, d].into(), vec![e, f, g, g].into()]), "{arrays:?}");
    }
    let density = fs::read_to_string(dir.path().join("modules/log_density.mlir")).unwrap();
    assert_eq!(density.matches("all_reduce").count(), 1);
}

#[test]
fn an_export_replaces_only_an_export() {
    let dir = tempfile::tempdir().unwrap();
    let (dir, export) = (dir.path(), Export::to(dir.path()));
    fs::create_dir(dir.join("arrays")).unwrap();
    let error = export.simulate(&line(&X)).unwrap_err();
    assert!(error.kind() == ErrorKind::Io && error.to_string().contains("arrays`: it is no part"), "{error}");

    fs::rename(dir.join("arrays"), dir.join("mine")).unwrap();
    export_line(dir);
    let before = manifest(dir);
    let error = export.clone().single_precision().simulate(&line(&[1.0, 1e300])).unwrap_err();
    assert!(error.to_string().contains("1e300, which is too large") && manifest(dir) == before, "{error}");

    export.simulate(&line(&X)).unwrap();
    let names = |dir: &Path| fs::read_dir(dir).unwrap().map(|it| it.unwrap().file_name()).collect::<BTreeSet<_>>();
    assert_eq!(names(dir), ["arrays", "manifest.json", "mine", "modules"].map(Into::into).into());
    assert_eq!(names(&dir.join("modules")), ["simulate.mlir".into()].into());
}

/// The error names the site, and the line that is so many `above` the call. Nothing is written.
#[track_caller]
fn assert_refused(write: impl FnOnce(Export) -> genjit::Result<()>, address: Option<&str>, above: u32, words: &str) {
    let (dir, call) = (tempfile::tempdir().unwrap(), std::panic::Location::caller());
    let error = write(Export::to(dir.path().join("new"))).unwrap_err();
    let place = error.location().map(|it| (it.file(), it.line()));
    assert_eq!((error.address(), place), (address, Some((call.file(), call.line() - above))), "{error}");
    assert!(error.to_string().contains(words) && !dir.path().join("new").exists(), "{error}");
}

#[test]
fn plain_rust_is_not_exported() {
    #[gen]
    fn foreign(twice: &CustomOp) {
        let mean = twice.call([sample!("x", Normal::new(0.0, 1.0))]);
        sample!("y", Normal::new(mean + 1.0, 1.0));
    }
    let op = CustomOp::new("twice", |it| Ok(it[0].clone()), |x| Ok(&x[0] * 2.0)).vjp(|_, _, dy| Ok(vec![&dy * 2.0]));
    let (model, given) = (foreign(&op), choices! { "y": 1.0 });
    assert_refused(|it| it.log_density(&model, &given), Some("y"), 5, "`twice` cannot be exported");
    assert_refused(|it| it.simulate(&model), Some("y"), 6, "`twice` cannot be exported");
}

#[test]
fn a_site_without_a_draw_must_be_given() {
    #[derive(Clone)]
    struct Bump;
    impl Custom for Bump {
        type Value = Real;

        fn support(&self) -> genjit::dist::Values {
            genjit::dist::Values::Real
        }

        fn log_density(&self, x: Real) -> Real {
            -x.powi(4)
        }
    }
    #[gen]
    fn rarely() {
        if sample!("coin", Bernoulli::new(0.01)) {
            sample!("x", Bump);
        }
    }
    assert_refused(|it| it.simulate(&rarely()), Some("x"), 3, "has no traced draw");
    Export::to(tempfile::tempdir().unwrap().path()).generate(&rarely(), &choices! { "x": 1.0 }).unwrap();
}

#[test]
fn a_recurrence_is_not_split() {
    #[gen]
    fn smoothed() {
        let (memory, mut level) = (sample!("memory", Uniform::new(0.0, 1.0)), Real::from(0.0));
        for _ in 0..7 {
            level = memory * level + sample!("y", Normal::new(level, 1.0));
        }
    }
    let (rows, given) = (Rows::shards(2).site("y"), choices! { "y": Y });
    assert_refused(|it| it.rows(rows).log_density(&smoothed(), &given), Some("y"), 5, "from one row to the next");
}

#[test]
fn settings_that_an_export_cannot_follow_are_refused() {
    let (model, dir) = (line(&X), tempfile::tempdir().unwrap());
    let (infer, export) = (Infer::new(&model).given(choices! { "y": Y }), Export::to(dir.path()));
    let cases = [
        (export.sampler(&infer.clone().sampler(RandomWalk::new(select!["beta"]))), "only `Nuts` or `Hmc`"),
        (export.sampler(&infer.chains(0)), "`chains` must be"),
        (export.rows(Rows::shards(2).site("y")).simulate(&model), "`rows` splits only"),
    ];
    for (result, words) in cases {
        assert!(result.as_ref().is_err_and(|error| error.to_string().contains(words)), "{result:?}");
    }
}
