//! Fits for tests, made without a sampler.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};

use super::{Averaging, Chain, Engine, Fit, Form, Plan, Run};
use crate::model::Variable;

pub(super) fn variable(address: &str, shape: &[usize]) -> Variable {
    Variable { address: address.to_owned(), shape: shape.to_vec(), present: None, varies: false }
}

/// A seeded source of standard normal draws.
pub(super) fn normals(seed: u64) -> impl FnMut() -> f64 {
    let mut rng = StdRng::seed_from_u64(seed);
    move || StandardNormal.sample(&mut rng)
}

/// A fit with fixed statistics, whose values are `value(chain, draw, position among the variables' entries)`.
pub(super) fn fit_of(
    variables: Vec<Variable>,
    chains: usize,
    draws: usize,
    mut value: impl FnMut(usize, usize, usize) -> f64,
) -> Fit {
    let size: usize = variables.iter().map(Variable::size).sum();
    let chains = (0..chains).map(|chain| {
        let mut rows = Vec::new();
        for draw in 0..draws {
            rows.extend([-7.5, 0.875, 0.25, 3.0, 7.0, 0.0, 9.125]);
            rows.extend((0..size).map(|position| value(chain, draw, position)));
        }
        Chain {
            rows,
            warmup_rows: vec![],
            step_size: 0.25,
            inverse_metric: vec![1.5, 2e-9],
            low_rank: None,
            leapfrogs: 500,
            divergences: 0,
            depth_hits: 0,
            steps_hits: 0,
            rejections: vec![],
            moves: vec![],
            warmup_time: Duration::from_millis(1250),
            sampling_time: Duration::from_millis(500),
        }
    });
    let run = Run {
        model: "example".to_owned(),
        seed: 42,
        warmup: 100,
        draws,
        thin: 1,
        keeps_warmup: false,
        plans: vec![plan(&[15, 90])],
        composition: None,
        compile_time: Duration::from_millis(20),
        structure: Default::default(),
        shortfall: None,
    };
    Fit::new(run, variables, chains.collect())
}

/// The default settings of NUTS, with these windows.
pub(crate) fn plan(windows: &[usize]) -> Plan {
    Plan {
        engine: Engine::Nuts { max_depth: 10 },
        form: Form::Diagonal,
        windows: windows.to_vec(),
        step_size: None,
        averaging: Averaging::default(),
        max_energy_error: 1000.0,
    }
}
