//! Compiled gradients against hand-written ones, and plain loops against arrays: `cargo bench --bench yardstick`.
//!
//! The models are those of `examples/suite`, on generated data of the real sizes. Further arguments pick the lines whose
//! names contain them. `--huge` adds a regression on 10 million rows, which takes about 4 GB.

#[path = "../../examples/suite"]
mod suite {
    pub mod data;
    pub mod diamonds;
    pub mod garch;
    pub mod horseshoe;
    pub mod irt;
    pub mod mixture;
    pub mod radon;
    pub mod wells;
}
mod timing;
mod with_loops;

use anyhow::{Context, Result};
use by_hand::{Garch, Horseshoe, Irt, Mixture, Prior};
use genjit::prelude::*;
use ndarray::{Array2, ArrayView2};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{json, Value};

use self::suite::data::Data;
use self::timing::{compiled, race};

/// What the suite's models are handed to. This one only compiles them.
struct Job<'a>(&'a mut Option<LogDensity>);

impl Job<'_> {
    fn run<R>(self, model: Model<impl Fn() -> R>, given: Choices) -> Result<()> {
        *self.0 = Some(model.log_density(&given)?);
        Ok(())
    }
}

fn from_suite(run: fn(&Data, Job) -> Result<()>, data: Value) -> Result<LogDensity> {
    let (file, mut density) = (tempfile::NamedTempFile::new()?, None);
    std::fs::write(&file, data.to_string())?;
    run(&Data::read(file.path())?, Job(&mut density))?;
    density.context("the model was not run")
}

struct Random(StdRng);

impl Random {
    fn new() -> Random {
        Random(StdRng::seed_from_u64(1))
    }

    fn normals(&mut self, len: usize, spread: f64) -> Vec<f64> {
        (0..len).map(|_| spread * self.0.sample::<f64, _>(rand_distr::StandardNormal)).collect()
    }

    fn centred(&mut self, len: usize, spread: f64) -> Vec<f64> {
        let values = self.normals(len, spread);
        let mean = values.iter().sum::<f64>() / len as f64;
        values.iter().map(|value| value - mean).collect()
    }

    fn flips(&mut self, len: usize) -> Vec<f64> {
        (0..len).map(|_| self.0.random_bool(0.6).into()).collect()
    }
}

/// Races the compiled gradient against the hand-written one, or else the one with loops against it.
fn wells(name: &str, random: &mut Random) -> Result<()> {
    let ([d, a, e], y) = ([40.0, 1.0, 4.0].map(|spread| random.centred(3020, spread)), random.flips(3020));
    let arrays =
        from_suite(suite::wells::run, json!({ "N": 3020, "dist": d, "arsenic": a, "educ": e, "switched": y }))?;
    let x = Array2::from_shape_fn((3020, 6), |(i, j)| {
        let (d, a, e) = (d[i] / 100.0, a[i], e[i] / 4.0);
        [d, a, e, d * a, d * e, a * e][j]
    });
    match name {
        "wells" => race(name, arrays, by_hand::logistic(6, &|i, j| x[[i, j]], &y)),
        _ => race(name, with_loops::wells(x.view()).log_density(&choices! { "switched": y })?, compiled(arrays)),
    }
}

fn irt(name: &str, random: &mut Random) -> Result<()> {
    let y: Vec<Vec<f64>> = (0..20).map(|_| random.flips(100)).collect();
    race(name, from_suite(suite::irt::run, json!({ "I": 20, "J": 100, "y": y }))?, Irt::gradient(&y))
}

fn mixture(name: &str, random: &mut Random) -> Result<()> {
    let sides = random.flips(1000);
    let y: Vec<f64> =
        random.normals(1000, 1.0).iter().zip(sides).map(|(noise, side)| noise + 2.8 - 5.6 * side).collect();
    race(name, from_suite(suite::mixture::run, json!({ "N": 1000, "y": y }))?, Mixture::gradient(&y))
}

fn garch(name: &str, random: &mut Random) -> Result<()> {
    let y = random.normals(200, 2.0);
    race(name, from_suite(suite::garch::run, json!({ "T": 200, "y": y, "sigma1": 0.5 }))?, Garch::gradient(&y, 0.5))
}

fn horseshoe(name: &str, random: &mut Random) -> Result<()> {
    let (x, y): (Vec<Vec<f64>>, _) = ((0..54).map(|_| random.normals(1536, 1.0)).collect(), random.flips(54));
    let prior =
        Prior { scale_icept: 5.0, scale_global: 4e-4, nu_global: 1.0, nu_local: 1.0, slab_scale: 2.5, slab_df: 1.0 };
    let data = json!({
        "n": 54, "d": 1536, "x": x, "y": y, "scale_icept": prior.scale_icept, "scale_global": prior.scale_global,
        "nu_global": prior.nu_global, "nu_local": prior.nu_local, "slab_scale": prior.slab_scale, "slab_df": prior.slab_df,
    });
    race(name, from_suite(suite::horseshoe::run, data)?, Horseshoe::gradient(&x, &y, prior))
}

#[gen]
fn regression(x: ArrayView2<f64>) {
    let alpha = sample!("alpha", Flat::new());
    let beta = sample!("beta", Flat::new().iid(x.ncols()));
    sample!("y", Bernoulli::logit(alpha + Real::from(x).dot(beta)));
}

fn logistic<const ROWS: usize>(name: &str, random: &mut Random) -> Result<()> {
    // Made twice from a formula, so that at most two copies of the matrix exist at once.
    let (entry, y) = (|i: usize, j: usize| ((i * (j + 1)) as f64).sin(), random.flips(ROWS));
    let x = Array2::from_shape_fn((ROWS, 20), |(i, j)| entry(i, j));
    let density = regression(x.view()).log_density(&choices! { "y": &y })?;
    drop(x);
    race(name, density, by_hand::logistic(20, &entry, &y))
}

fn diamonds(name: &str, random: &mut Random) -> Result<()> {
    let (columns, y): (Vec<Vec<f64>>, _) =
        ((0..25).map(|_| random.centred(5000, 1.0)).collect(), random.normals(5000, 1.0));
    let rows: Vec<Vec<f64>> = (0..5000).map(|i| columns.iter().map(|column| column[i]).collect()).collect();
    let arrays = from_suite(suite::diamonds::run, json!({ "N": 5000, "K": 25, "X": rows, "Y": y }))?;
    let x = Array2::from_shape_fn((5000, 24), |(i, j)| rows[i][j + 1]);
    let loops = with_loops::diamonds(x.view()).log_density(&choices! { "Y": y })?;
    race(name, loops, compiled(arrays))
}

fn radon(name: &str, random: &mut Random) -> Result<()> {
    let (floor, y) = (random.flips(12573), random.normals(12573, 1.0));
    let county: Vec<i64> = (0..12573).map(|_| random.0.random_range(0..386)).collect();
    let from_one: Vec<i64> = county.iter().map(|county| county + 1).collect();
    let data = json!({ "N": 12573, "J": 386, "county_idx": from_one, "floor_measure": floor, "log_radon": y });
    let loops = with_loops::radon(386, &county, &floor).log_density(&choices! { "log_radon": y })?;
    race(name, loops, compiled(from_suite(suite::radon::run, data)?))
}

type Line = (&'static str, fn(&str, &mut Random) -> Result<()>);

fn main() -> Result<()> {
    let (flags, picks): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    let mut against_hand: Vec<Line> = vec![
        ("wells", wells),
        ("irt", irt),
        ("mixture", mixture),
        ("garch", garch),
        ("horseshoe", horseshoe),
        ("logistic, 100,000 rows", logistic::<100_000>),
        ("logistic, 1 million", logistic::<1_000_000>),
    ];
    if flags.iter().any(|flag| flag == "--huge") {
        against_hand.push(("logistic, 10 million", logistic::<10_000_000>));
    }
    let against_arrays: Vec<Line> =
        vec![("wells, loops", wells), ("radon, loops", radon), ("diamonds, loops", diamonds)];
    for (first, second, lines) in [("compiled", "by hand", against_hand), ("loops", "arrays", against_arrays)] {
        println!("\n{:24} {first:>12} {second:>12} {:>7}", "µs a gradient", "ratio");
        for (name, run) in lines {
            if picks.is_empty() || picks.iter().any(|pick| name.contains(pick)) {
                run(name, &mut Random::new())?;
            }
        }
    }
    Ok(())
}
