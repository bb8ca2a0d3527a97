//! Pictures and the report, read as a viewer reads them: by their axes and their words.

mod plots;
pub mod reading;
mod report;

use std::sync::LazyLock;

use genjit::prelude::*;

const SIGMA: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
const Y: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];

#[gen]
fn centred_schools(sigma: &[f64]) {
    let mu = sample!("mu", Normal::new(0.0, 5.0));
    let tau = sample!("tau", HalfCauchy::new(5.0));
    let theta = sample!("theta", Normal::new(mu, tau).iid(sigma.len()));
    sample!("y", Normal::new(theta, sigma));
}

static FUNNEL: LazyLock<Fit> = LazyLock::new(|| infer!(centred_schools(&SIGMA), given = { "y": Y }, seed = 1).unwrap());

/// Values at every scale, and of every kind that is hard to draw.
#[gen]
fn awkward() {
    let x = sample!("x", Normal::new(0.0, 1.0));
    record!("tiny", 1e-200 * x);
    record!("huge", 1e300 * x);
    record!("far", 1e9 + 1e-3 * x);
    record!("widest", f64::MAX * x.tanh());
    record!("subnormal", 1e-320 * x);
    record!("constant", 0.0 * x + 2.5);
    record!("coin", (0.5 * x.tanh() + 0.8).floor());
    record!("partly", x.ln());
    record!("overflow", (400.0 * x).exp());
    record!("never", (-1.0 - x * x).sqrt());
}

static AWKWARD: LazyLock<Fit> = LazyLock::new(|| infer!(awkward(), seed = 1).unwrap());

fn draws(fit: &Fit, address: &str) -> Vec<f64> {
    fit.draws(address).unwrap().into_iter().collect()
}

fn page(fit: &Fit) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    fit.report(&path).unwrap();
    std::fs::read_to_string(path).unwrap()
}
