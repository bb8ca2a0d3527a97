//! Traces printed, saved and checked against their model, and the address graph.

use genjit::prelude::*;
use genjit::{ErrorKind, SavedTrace, SiteKind};

use crate::common::{assert_close, line_of, ln_normal, rng};

const FIXTURE: &str = "tests/fixtures/trace-format-1.json";

#[gen]
fn archived(rate: f64) -> (Real, Int) {
    let x = sample!("x", Normal::new(0.0, 1.0));
    if sample!("b", Bernoulli::new(0.25)) {
        sample!("m", Exponential::new(1.0));
    }
    let k = sample!("k", Poisson::new(rate));
    record!("odd", x * [1.0, -1.0, 0.0, -0.0] / [0.0, 0.0, 0.0, 1.0]);
    factor!("tilt", x);
    (2.0 * x, k)
}

#[gen]
fn regression(x: &[f64]) {
    let slope = sample!("slope", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(slope * x, 1.0));
}

#[gen]
fn labelled() -> (&'static str, Real) {
    record!("count", "four".len());
    ("label", sample!("x", Normal::new(record!("half", 0.5), 1.0)))
}

fn json(trace: &Trace) -> String {
    serde_json::to_string(trace).unwrap()
}

#[test]
fn the_first_format_still_loads_bit_for_bit() {
    let trace = archived(2.0).compile().unwrap().load(FIXTURE).unwrap();
    let odd: Vec<u64> = trace.get("odd").unwrap().iter().map(|x| x.to_bits()).collect();
    assert_eq!(odd, [f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -0.0].map(f64::to_bits));
    // The file has no return value, whose arrays come last.
    let fixture = std::fs::read_to_string(FIXTURE).unwrap();
    assert!(json(&trace).starts_with(fixture.split_once(r#"],"checksum""#).unwrap().0));
}

#[test]
fn a_trace_prints_and_gives_its_return_value() {
    let model = archived(2.0).compile().unwrap();
    let trace = model.load(FIXTURE).unwrap();
    let lines = ["archived, score -2.5", "x = 0.5", "b = false", "k = 3", "odd := [inf, -inf, NaN, -0.0]"];
    assert_eq!(format!("{trace:.1}"), lines.join("\n  ") + "\n  returns 1.0\n  returns 3");
    let (moved, ..) = model.update(&trace, &choices! { "x": 4.0 }, &mut rng()).unwrap();
    assert_eq!(moved.return_value().unwrap().iter().map(|array| array.sum()).collect::<Vec<_>>(), [8.0, 3.0]);
    let on_host = labelled().compile().unwrap().simulate(&mut rng()).unwrap();
    assert!(on_host.return_value().unwrap_err().to_string().contains("returns no `Real`"));
    assert_eq!((on_host.scalar("half").unwrap(), on_host.scalar("count").unwrap()), (0.5, 4.0));

    let long = regression(&[1.0; 5000]).compile().unwrap().simulate(&mut rng()).unwrap();
    assert!(long.to_string().len() < 1000 && long.to_string().contains("..."));
}

#[test]
fn a_saved_trace_moves_as_the_original_does() {
    let (folder, compile) = (tempfile::tempdir().unwrap(), || archived(2.0).compile().unwrap());
    let (path, model, other) = (folder.path().join("trace.json"), compile(), compile());
    for trace in model.simulate_many(12, &mut rng()).unwrap() {
        trace.save(&path).unwrap();
        let loaded = other.load(&path).unwrap();
        assert_eq!(json(&loaded), json(&trace));
        let step = |model: &CompiledModel, trace| json(&model.mh(trace, &select!["b", "x"], &mut rng()).unwrap().0);
        assert_eq!(step(&other, &loaded), step(&model, &trace));
        assert_eq!(step(&other, &trace), step(&model, &trace));
    }
    let trace = model.simulate(&mut rng()).unwrap();
    assert_eq!(trace.save(folder.path().join("missing/trace.json")).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(model.load(folder.path().join("none.json")).unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn a_bad_file_says_what_is_wrong() {
    let (folder, model) = (tempfile::tempdir().unwrap(), archived(2.0).compile().unwrap());
    let (path, good) = (folder.path().join("trace.json"), std::fs::read_to_string(FIXTURE).unwrap());
    let assert_says = |text: &str, says: &str| {
        std::fs::write(&path, text).unwrap();
        let error = model.load(&path).unwrap_err().to_string();
        assert!(error.contains(says) && error.contains("trace.json"), "{error}");
    };
    (0..good.trim_end().len()).step_by(7).for_each(|len| assert_says(&good[..len], "cut short"));
    assert_says("x,y\n1,2\n", "corrupt: it is not plain JSON");
    assert_says(&format!("\u{feff}{good}"), "byte-order mark");
    assert_says(&good.replace("[3]", "[4]"), "corrupt: its checksum");
    assert_says(&good.replace("[3]", "[3,3]"), "corrupt: the array for the values of `k`");
    assert_says(&good.replace(r#""bool","shape":[],"bits":[0]"#, r#""bool","shape":[],"bits":[2]"#), "stated type");
    assert_says(r#"{"anything":[],"format":2,"parts":7}"#, "later version");
    let error = serde_json::from_str::<SavedTrace>(r#"{"format":2,"parts":7}"#).unwrap_err();
    assert!(error.to_string().contains("later version"), "{error}");

    let error = archived(2.5).compile().unwrap().load(FIXTURE).unwrap_err().to_string();
    assert!(error.contains("other data: in the log densities of `k`"), "{error}");
    let error = regression(&[1.0]).compile().unwrap().load(FIXTURE).unwrap_err().to_string();
    assert!(error.contains("another model: `archived`, not `regression`"), "{error}");
}

#[test]
fn every_move_refuses_a_trace_from_other_data() {
    let trace = regression(&[1.0, 2.0]).compile().unwrap().simulate(&mut rng()).unwrap();
    for (x, says) in [(&[1.0, 2.5][..], "log densities of `y`"), (&[1.0, 2.0, 3.0], "f64[3]")] {
        let model = regression(x).compile().unwrap();
        for error in [
            model.regenerate(&trace, &select!["slope"], &mut rng()).unwrap_err(),
            model.mh(&trace, &select!["slope"], &mut rng()).unwrap_err(),
            model.update(&trace, &choices! {}, &mut rng()).unwrap_err(),
            model.project(&trace, &select![]).unwrap_err(),
        ] {
            assert!(error.to_string().contains("other data") && error.to_string().contains(says), "{error}");
        }
    }
    let same = regression(&[1.0, 2.0]).compile().unwrap();
    assert_close(same.project(&trace, &select!["slope"]).unwrap(), ln_normal(trace.scalar("slope").unwrap(), 0.0, 1.0));
}

#[gen]
fn either(name: &str) {
    let heads = sample!(name, Bernoulli::new(0.5));
    for _ in 0..3 {
        if heads {
            sample!("w", Normal::new(0.0, 1.0));
        } else {
            factor!("cost", sample!("w", HalfNormal::new(1.0)));
        }
    }
}

#[test]
fn the_address_graph_can_be_inspected() {
    let graph = archived(2.0).compile().unwrap().graph();
    assert_eq!(
        graph.sites().iter().map(|site| site.address()).collect::<Vec<_>>(),
        ["x", "b", "m", "k", "odd", "tilt"]
    );
    let (m, odd) = (graph.get("m").unwrap(), graph.get("odd").unwrap());
    assert_eq!((m.kind(), m.distribution(), m.is_always_present()), (SiteKind::Choice, Some("Exponential"), false));
    assert_eq!((m.parents().collect::<Vec<_>>(), m.location().line()), (vec!["b"], line_of("Exponential::new")));
    assert_eq!((odd.kind(), odd.shape(), odd.support()), (SiteKind::Record, &[4][..], None));
    assert_eq!(graph.get("k").unwrap().support(), Some("a count"));
    assert_eq!(graph.get("tlit").unwrap_err().kind(), ErrorKind::Address);
}

#[test]
fn users_text_stays_text_in_dot() {
    let expected = r#"digraph "either" {
  n0 [label="\"; a -> b \\N &amp;lt; σ\\\nBernoulli", shape=ellipse, style=solid];
  n1 [label="w [3]\nNormal or HalfNormal", shape=ellipse, style=solid];
  n2 [label="cost [3]", shape=diamond, style=dashed];
  n0 -> n1;
  n0 -> n2;
  n1 -> n2;
}
"#;
    assert_eq!(either(r#""; a -> b \N &lt; σ\"#).compile().unwrap().graph().to_dot(), expected);
}
