//! The likelihood and its gradient against a sum over all paths, draws of whole paths, and errors.

use ndarray::{array, Array2, ArrayView2};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::prelude::*;
use crate::{ad, ErrorKind};

/// The log likelihood, then its derivative for each log density, and for the logarithm of each transition.
fn enumerated(initial: &[f64], transition: ArrayView2<f64>, densities: ArrayView2<f64>) -> Vec<f64> {
    let (steps, states) = densities.dim();
    let path = |code: usize| (0..steps as u32).map(|t| code / states.pow(t) % states).collect::<Vec<_>>();
    let paths: Vec<_> = (0..states.pow(steps as u32)).map(path).collect();
    let weight = |path: &Vec<usize>| {
        let moves = path.windows(2).map(|pair| transition[[pair[0], pair[1]]].ln());
        initial[path[0]].ln() + moves.chain(path.iter().enumerate().map(|(t, &k)| densities[[t, k]])).sum::<f64>()
    };
    let greatest = paths.iter().map(weight).fold(f64::MIN, f64::max);
    let total = greatest + paths.iter().map(|path| (weight(path) - greatest).exp()).sum::<f64>().ln();
    let (mut visits, mut moves) = (Array2::zeros((steps, states)), Array2::zeros((states, states)));
    for path in &paths {
        let share = (weight(path) - total).exp();
        path.iter().enumerate().for_each(|(t, &k)| visits[[t, k]] += share);
        path.windows(2).for_each(|pair| moves[[pair[0], pair[1]]] += share);
    }
    [total].into_iter().chain(visits).chain(moves).collect()
}

fn likelihood(steps: usize, states: usize) -> impl FnMut(&[f64], ArrayView2<f64>, ArrayView2<f64>) -> Vec<f64> {
    let function = |initial: Real, transition: Real, densities: Real| {
        let of = |(transition, densities)| HiddenMarkov::log_likelihood(initial, transition, densities);
        let (value, (by_transition, by_density)) = ad::value_and_gradient(of, (transition, densities));
        Real::concat([value, by_density, by_transition * transition].map(|part| part.reshape(part.len())))
    };
    let mut compiled = ad::compile(function, &[&[states], &[states, states], &[steps, states]]).unwrap();
    move |initial, transition, densities| {
        compiled.call((initial, transition, densities)).unwrap().slice(0).unwrap().to_vec()
    }
}

#[test]
fn it_equals_the_sum_over_paths_with_zero_probabilities_and_unlikely_observations() {
    let mut rng = StdRng::seed_from_u64(1);
    for (steps, states) in [(1, 2), (4, 1), (7, 2), (5, 3), (4, 5)] {
        let mut found = likelihood(steps, states);
        for (spread, zeros) in
            [1.0, 100.0, 600.0, 5000.0].into_iter().flat_map(|it| [0.0, 0.3, 0.6, 0.9].map(|z| (it, z)))
        {
            let mut rows = Array2::from_shape_fn((states + 1, states), |(i, j)| {
                rng.random_range(0.1..1.0) * f64::from(i % states == j || !rng.random_bool(zeros))
            });
            rows.rows_mut().into_iter().for_each(|mut row| row /= row.sum());
            let densities = Array2::from_shape_fn((steps, states), |_| -spread * rng.random::<f64>());
            let (initial, transition) = (rows.row(states).to_vec(), rows.slice(ndarray::s![..states, ..]));
            let [found, expected] =
                [found(&initial, transition, densities.view()), enumerated(&initial, transition, densities.view())];
            let is_close = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-10 * b.abs().max(1.0);
            assert!(found.iter().zip(&expected).all(is_close), "{rows}\n{densities}\n{found:?}\nis not {expected:?}");
        }
    }
}

#[test]
fn a_long_sequence_neither_underflows_nor_loses_a_state_that_comes_back() {
    let mut found = likelihood(3000, 2);
    // The first state is ahead by 2,000 and then behind by 4,000, in steps of 2.
    let densities = Array2::from_shape_fn((3000, 2), |(t, k)| if (t < 1000) == (k == 0) { 0.0 } else { -2.0 });
    let staying = found(&[0.5, 0.5], Array2::eye(2).view(), densities.view());
    assert!((staying[0] - (0.5f64.ln() - 2000.0)).abs() < 1e-9 && (staying[2] - 1.0).abs() < 1e-9, "{}", staying[0]);
    let mixing = found(&[0.5, 0.5], Array2::from_elem((2, 2), 0.5).view(), densities.view());
    assert!((mixing[0] - 3000.0 * (0.5 + 0.5 * (-2f64).exp()).ln()).abs() < 1e-9, "{}", mixing[0]);
    assert!((mixing[1] - 1.0 / (1.0 + (-2f64).exp())).abs() < 1e-12, "{}", mixing[1]);
}

#[test]
fn an_impossible_sequence_has_no_probability_and_a_nan_shows() {
    let (mut found, never) = (likelihood(2, 2), f64::NEG_INFINITY);
    let mut of = |densities: Array2<f64>| found(&[0.5, 0.5], Array2::eye(2).view(), densities.view())[0];
    assert_eq!(of(array![[0.0, never], [never, 0.0]]), never);
    assert_eq!(of(array![[never, never], [0.0, 0.0]]), never);
    assert_eq!(of(array![[0.0, never], [0.0, 0.0]]), 0.5f64.ln());
    assert!(of(array![[0.0, f64::NAN], [0.0, 0.0]]).is_nan());
}

#[gen]
fn coins(copies: usize) {
    let emissions = [Bernoulli::new(0.1), Bernoulli::new([0.8, 0.7, 0.6])];
    sample!("y", HiddenMarkov::new([0.25, 0.75], [[0.9, 0.1], [0.4, 0.6]], emissions, 3).iid(copies));
}

#[test]
fn whole_sequences_are_drawn_with_their_probabilities() {
    const COPIES: usize = 20_000;
    let trace = coins(COPIES).compile().unwrap().simulate(&mut StdRng::seed_from_u64(1)).unwrap();
    let drawn: Vec<f64> = trace.get("y").unwrap().iter().copied().collect();
    let (transition, mut score) = (array![[0.9, 0.1], [0.4, 0.6]], 0.0);
    for code in 0..8 {
        let y = [1, 2, 4].map(|bit| f64::from(code & bit != 0));
        let densities = Array2::from_shape_fn((3, 2), |(t, k)| (1.0 - y[t] - [0.1, [0.8, 0.7, 0.6][t]][k]).abs().ln());
        let p = enumerated(&[0.25, 0.75], transition.view(), densities.view())[0].exp();
        let count = drawn.chunks(3).filter(|&sequence| sequence == y).count() as f64;
        assert!((count - p * COPIES as f64).abs() < 4.5 * (p * (1.0 - p) * COPIES as f64).sqrt(), "{y:?}: {count}");
        score += count * p.ln();
    }
    assert!((trace.score() / score - 1.0).abs() < 1e-12);
}

#[gen]
fn latent_path() {
    let emissions = (Exponential::new(1.0), Uniform::new(0.0, 1e3));
    sample!("x", HiddenMarkov::new([1.0, 0.0], [[1.0, 0.0], [0.5, 0.5]], emissions, 3));
}

#[test]
fn a_latent_sequence_is_sampled_on_the_support_of_its_emissions() {
    // The chain never leaves its first state.
    let summary = infer!(latent_path(), seed = 1, progress = false).unwrap().summary();
    let row = summary.get("x[2]").unwrap();
    assert!(row.ess_bulk() > 200.0 && (row.mean() - 1.0).abs() < 5.0 * row.mcse_mean(), "{summary}");
}

#[test]
fn what_does_not_fit_is_an_error_at_the_line_of_the_call() {
    use ErrorKind::*;
    let (half, stay, normals) = ([0.5; 2], [[1.0, 0.0], [0.0, 1.0]], || [Normal::new([0.0; 3], 1.0); 2]);
    let unused = |_: HiddenMarkov<Real>| Real::from(0.0);
    #[rustfmt::skip]
    type Fault<'a> = (&'a dyn Fn(Real) -> Real, u32, ErrorKind, &'a str);
    let faults: [Fault; 6] = [
        (&|_| unused(HiddenMarkov::new([1.0], stay, normals(), 3)), line!(), Shape, "have shapes [1] and [2, 2]"),
        (&|_| unused(HiddenMarkov::new(half, stay, normals(), 4)), line!(), Shape, "length 3 for 4 steps"),
        (&|_| unused(HiddenMarkov::new(half, stay, Vec::<Normal>::new(), 4)), line!(), Shape, "needs at least one"),
        (&|x| HiddenMarkov::log_likelihood(half, stay, x[0]), line!(), Shape, "but have shape [2]"),
        (&|x| HiddenMarkov::log_likelihood([0.5, 0.25], stay, x), line!(), Parameter, "their sum is 0.75"),
        (&|x| HiddenMarkov::log_likelihood(half, x, x), line!(), Parameter, "row 1 of the transitions"),
    ];
    for (fault, line, kind, text) in faults {
        let x = array![[0.5, 0.5], [-0.5, 1.5]];
        let error = ad::compile(fault, &[&[2, 2]]).and_then(|mut it| it.call(x.view()).map(drop)).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(text), "{text}: {error}");
        assert_eq!(error.location().map(|at| (at.file(), at.line())), Some((file!(), line)), "{error}");
    }
}
