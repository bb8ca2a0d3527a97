//! A whole chain, run in chunks.

use super::{assert_close, gaussian, vector_type};
use crate::backend::Compiled;
use crate::infer::chain::TracedChain;
use crate::infer::tuner::{Tuner, POSITION, SCALE};
use crate::ir::{trace, Options, Tensor};
use crate::optimize::optimize;
use crate::posterior::{testing, STATISTICS};

const WARMUP: usize = 200;
const ITERATIONS: usize = 240;

/// The state after each chunk, and the rows of all.
fn run(chunks: &[usize]) -> (Vec<Vec<Tensor>>, Vec<u64>) {
    let outputs = trace::function("outputs", &[vector_type(3)], Options::default(), <[_]>::to_vec).unwrap();
    let (potential, location) = (gaussian(&[1.0, 0.01, 25.0]), std::panic::Location::caller());
    let (plan, factor) = (testing::plan(&[75, 100, 150]), Tensor::full(&[3], 1.0));
    let tuner = Tuner { plan, warmup: WARMUP, factor, low_rank: None, fisher: None, open_schedule: None };
    let sampler = TracedChain { potential, outputs, tuner, location };
    let compiled = Compiled::new(&optimize(&sampler.chunk(ITERATIONS, WARMUP).unwrap()).unwrap()).unwrap();
    let (mut state, mut rows) = (sampler.initial_state(5).unwrap(), vec![]);
    let advance = |&count: &usize| {
        // Nothing may be carried in the workspace.
        let args = [state.clone(), vec![Tensor::scalar(count as i64)]].concat();
        let mut results = compiled.workspace().unwrap().call(&args).unwrap();
        rows.extend(&results.split_off(state.len())[0].words()[..count * (STATISTICS.len() + 3)]);
        state = results;
        state.clone()
    };
    (chunks.iter().map(advance).collect(), rows)
}

#[test]
fn how_a_chain_is_cut_into_chunks_makes_no_difference() {
    let outcome = |chunks: &[usize]| {
        let (states, rows) = run(chunks);
        (states[chunks.len() - 1].iter().map(|part| part.words().to_vec()).collect::<Vec<_>>(), rows)
    };
    let whole = outcome(&[ITERATIONS]);
    assert!(whole.1[whole.1.len() - 3..] == whole.0[POSITION] && !whole.0[POSITION].contains(&0));
    for chunks in [&[1; ITERATIONS][..], &[0, 75, 25, 0, 50, 50, 40], &[99, 2, 98, 2, 39]] {
        assert!(outcome(chunks) == whole, "{chunks:?}");
    }
}

#[test]
fn each_metric_comes_from_the_draws_of_its_window_alone() {
    let (states, _) = run(&[1; ITERATIONS]);
    let variances = |window: std::ops::Range<usize>| {
        let n = window.len() as f64;
        [0, 1, 2].map(|k| {
            let draws =
                ndarray::Array1::from_iter(states[window.clone()].iter().map(|it| it[POSITION].get(k).to_f64()));
            (n * draws.var(1.0) + 5e-3) / (n + 5.0)
        })
    };
    for (iterations, expected) in [(0..100, [1.0; 3]), (100..150, variances(75..100)), (150..240, variances(100..150))]
    {
        for state in &states[iterations] {
            assert_close(&state[SCALE].to_f64s().iter().map(|scale| scale * scale).collect::<Vec<_>>(), &expected);
        }
    }
}
