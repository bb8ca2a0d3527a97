//! Samples a model with another crate's NUTS, through its log density, and checks the answer against the closed form.

use std::collections::HashMap;
use std::fmt;

use anyhow::ensure;
use genjit::prelude::*;
use nuts_rs::{Chain, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings};
use rand::rngs::StdRng;
use rand::SeedableRng;

const COUNTS: [u32; 6] = [3, 7, 4, 6, 2, 5];
const WARMUP: u64 = 500;
const BATCHES: usize = 40;
const BATCH_LEN: usize = 100;

#[gen]
fn arrivals(days: usize) {
    let rate = sample!("rate", Gamma::new(2.0, 1.0));
    sample!("counts", Poisson::new(rate).iid(days));
}

struct Posterior(LogDensity);

/// A fault of the model. A density of zero is no fault: it is −∞, which nuts-rs takes as a divergence.
#[derive(Debug)]
struct Fault(genjit::Error);

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Fault {}

impl LogpError for Fault {
    fn is_recoverable(&self) -> bool {
        false
    }
}

impl HasDims for Posterior {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        HashMap::from([("unconstrained_parameter".to_owned(), self.dim() as u64)])
    }
}

impl CpuLogpFunc for Posterior {
    type LogpError = Fault;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        self.0.dimension()
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64, Fault> {
        self.0.evaluate(position, gradient).map_err(Fault)
    }

    fn expand_vector<R: rand::Rng + ?Sized>(&mut self, _: &mut R, position: &[f64]) -> Result<Vec<f64>, CpuMathError> {
        Ok(position.to_vec())
    }
}

fn main() -> anyhow::Result<()> {
    let density = arrivals(COUNTS.len()).log_density(&choices! { "counts": COUNTS })?;
    let settings = DiagNutsSettings { num_tune: WARMUP, ..Default::default() };
    let mut chain = settings.new_chain(0, CpuMath::new(Posterior(density.clone())), &mut StdRng::seed_from_u64(1))?;
    chain.set_position(&density.unconstrain(&choices! { "rate": 1.0 })?)?;
    let mut rates = vec![];
    while rates.len() < BATCHES * BATCH_LEN {
        let (position, progress) = chain.draw()?;
        if !progress.tuning {
            rates.push(density.constrain(&position)?.get("rate")?.sum());
        }
    }

    // The posterior is Gamma(2 + Σ counts, 1 + days). The standard error comes from the means of batches.
    let exact = (2.0 + f64::from(COUNTS.iter().sum::<u32>())) / (1.0 + COUNTS.len() as f64);
    let means = ndarray::Array1::from_iter(rates.chunks(BATCH_LEN).map(|it| it.iter().sum::<f64>() / BATCH_LEN as f64));
    let (mean, error) = (means.sum() / BATCHES as f64, means.std(1.0) / (BATCHES as f64).sqrt());
    println!(
        "nuts-rs moved {:?}: the mean rate is {mean:.3} ± {error:.3}, and exactly {exact:.3}",
        density.coordinates()
    );
    ensure!((mean - exact).abs() < 5.0 * error, "the draws disagree with the closed form");
    Ok(())
}
