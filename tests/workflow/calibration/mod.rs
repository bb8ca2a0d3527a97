//! Simulation-based calibration: that it is sound, that it catches faults, and that every sampler and support passes it.

/// Makes tests of functions that take a [`Size`]: a long one that is ignored, and perhaps a quick one.
macro_rules! cases {
    ($($name:ident: $long:literal $(, $quick:literal)?;)*) => {
        mod quick {
            $($(
                #[test]
                fn $name() {
                    super::$name(super::Size::new($quick, stringify!($name)));
                }
            )?)*
        }

        mod long {
            $(
                #[test]
                #[ignore = "takes minutes; see docs/verification.md"]
                fn $name() {
                    super::$name(super::Size::new($long, stringify!($name)));
                }
            )*
        }
    };
}

mod faults;
mod method;
mod samplers;
mod supports;

use genjit::analysis::{Calibrate, Calibration, Simulation};
use genjit::prelude::*;
use genjit::Result;
use rand::rngs::StdRng;
use rand::SeedableRng;

/// The draws differ between kinds of processor, and there are some fifty calibrations.
const LEVEL: f64 = 1e-4;

#[derive(Clone, Copy)]
struct Size {
    simulations: usize,
    seed: u64,
}

impl Size {
    /// Each case has a seed of its own, so that their p-values are independent.
    fn new(simulations: usize, case: &str) -> Size {
        Size { simulations, seed: crc32fast::hash(case.as_bytes()).into() }
    }
}

#[track_caller]
fn study<F: Fn() -> R, R>(model: &Model<F>, data: Selection, size: Size) -> Calibrate<'_, F> {
    model.calibrate(data).simulations(size.simulations).level(LEVEL).seed(size.seed).threads(1).progress(false)
}

fn rng(simulation: &Simulation) -> StdRng {
    StdRng::seed_from_u64(simulation.seed())
}

#[track_caller]
fn assert_passes(calibration: Result<Calibration>) {
    let calibration = calibration.unwrap();
    println!("{calibration}");
    assert!(calibration.passed());
}

/// A chain of moves on traces, after a warm-up a fifth as long.
fn chain(
    model: &CompiledModel,
    simulation: &Simulation,
    step: impl Fn(&Trace, &mut StdRng) -> Result<Trace>,
) -> Result<Vec<Trace>> {
    let (mut rng, warmup) = (rng(simulation), simulation.draws() / 5);
    let mut traces = vec![model.generate(simulation.given(), &mut rng)?.0];
    for k in 1..warmup + simulation.draws() {
        traces.push(step(&traces[k - 1], &mut rng)?);
    }
    Ok(traces.split_off(warmup))
}

/// A sampler that is compiled once for all the data sets, and is not tuned.
#[track_caller]
fn assert_kernel_passes<R>(model: Model<impl Fn() -> R>, data: Selection, sampler: Sampler, size: Size) {
    let compiled = model.compile().unwrap();
    let kernel = compiled.kernel(sampler).unwrap();
    let run = |simulation: &Simulation| chain(&compiled, simulation, |trace, rng| Ok(kernel.apply(trace, rng)?.0));
    assert_passes(study(&model, data, size).draws(300).max_draws(5000).run_with(run));
}

/// Its posterior is N(y/2, 1/2).
#[gen]
fn noisy() {
    let x = sample!("x", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(x, 1.0));
}

/// The level comes and goes, and so does each of the terms.
#[gen]
fn changing() {
    let level = if sample!("present", Bernoulli::new(0.4)) { sample!("level", Gamma::new(4.0, 2.0)) } else { 0.0 };
    let count = sample!("count", DiscreteUniform::new(0, 2));
    let mut total = 0.0;
    #[max(2)]
    for _ in 0..count {
        total += sample!("term", Normal::new(1.0, 0.7));
    }
    sample!("y", Normal::new(Real::stack([level, total]), 1.0));
}
