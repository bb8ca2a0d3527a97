//! A regression whose intercept and slope vary by group and are correlated, fitted to generated data.

use genjit::prelude::*;
use genjit::rand::rngs::StdRng;
use genjit::rand::{RngExt, SeedableRng};

#[gen]
fn varying_slopes(groups: usize, group: &[usize], x: &[f64]) {
    let mean = sample!("mean", Normal::new(0.0, 5.0).iid(2));
    let spread = sample!("spread", Exponential::new(1.0).iid(2));
    let factor = sample!("factor", Lkj::cholesky(2, 2.0));
    record!("correlation", factor.row(0).dot(factor.row(1)));

    // One row for each group: its intercept, then its slope. Each group has enough data to suit this centred form.
    let lines = sample!("lines", MultiNormal::cholesky(mean, spread.diag().dot(factor)).iid(groups));
    let noise = sample!("noise", Exponential::new(1.0));
    sample!("y", Normal::new(lines.column(0)[group] + lines.column(1)[group] * x, noise));
}

fn main() -> genjit::Result<()> {
    let (groups, rows, mut rng) = (60, 1200, StdRng::seed_from_u64(1));
    let group: Vec<usize> = (0..rows).map(|row| row % groups).collect();
    let x: Vec<f64> = (0..rows).map(|_| rng.random_range(-2.0..2.0)).collect();

    let truth =
        choices! { "mean": [1.0, -2.0], "spread": [1.5, 0.5], "factor": [[1.0, 0.0], [-0.6, 0.8]], "noise": 0.7 };
    let (world, _) = varying_slopes(groups, &group, &x).compile()?.generate(&truth, &mut rng)?;

    let fit = infer!(varying_slopes(groups, &group, &x), given = { "y": world.get("y")? }, seed = 1)?;
    let summary = fit.summary();
    for address in ["mean[0]", "mean[1]", "spread[0]", "spread[1]", "correlation", "noise"] {
        let (row, truth) = (summary.get(address)?, world.scalar(address)?);
        println!("{address:12} {:6.2} ± {:.2}, generated with {truth:5.2}", row.mean(), row.sd());
    }
    Ok(())
}
