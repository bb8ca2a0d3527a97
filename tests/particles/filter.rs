//! Filters against the exact recursions, in standard errors over independent runs.

use genjit::prelude::*;
use genjit::ParticleFilterBuilder;
use rand::rngs::StdRng;

use crate::common::{assert_close, ln_normal, rng};

const RUNS: usize = 16;

/// Each run gives an estimate of each expected value.
#[track_caller]
fn assert_unbiased(expected: &[f64], largest_error: f64, mut run: impl FnMut(&mut StdRng) -> Vec<f64>) {
    let mut rng = rng();
    let runs: Vec<Vec<f64>> = (0..RUNS).map(|_| run(&mut rng)).collect();
    assert_eq!(runs[0].len(), expected.len());
    for (k, expected) in expected.iter().enumerate() {
        let mean = runs.iter().map(|run| run[k]).sum::<f64>() / RUNS as f64;
        let error = (runs.iter().map(|run| (run[k] - mean).powi(2)).sum::<f64>() / (RUNS * (RUNS - 1)) as f64).sqrt();
        assert!(
            error < largest_error && (mean - expected).abs() < 5.0 * error,
            "{k}: {mean} ± {error}, not {expected}"
        );
    }
}

const NOISE: f64 = 0.6;
const FIRST: f64 = 0.8;
/// Time gaps and observations, one of which is missing.
const SERIES: [(f64, Option<f64>); 7] = [
    (1.0, Some(1.4)),
    (0.2, Some(0.3)),
    (2.0, Some(-1.1)),
    (0.5, None),
    (0.1, Some(-0.2)),
    (1.5, Some(1.9)),
    (0.3, Some(2.4)),
];

#[gen]
fn level() -> Real {
    let x = sample!("x", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(x, NOISE));
    x
}

/// The second input is what the proposal aims at.
#[gen]
fn drift(previous: Real, (gap, _): (Real, Real)) -> Real {
    let x = sample!("x", Normal::new(0.9 * previous, gap.sqrt()));
    record!("square", x * x);
    sample!("y", Normal::new(x, NOISE));
    x
}

#[gen]
fn towards(previous: Real, (gap, aim): (Real, Real)) {
    sample!("x", Normal::new(0.6 * previous + 0.3 * aim, 1.1 * gap.sqrt()));
}

/// The log marginal likelihood, and the first two moments after each step.
fn kalman() -> (f64, Vec<f64>) {
    let (mut mean, mut variance, mut log_likelihood, mut moments) = (0.0, 0.0, 0.0, vec![]);
    for (gap, y) in [(1.0, Some(FIRST))].into_iter().chain(SERIES) {
        (mean, variance) = (0.9 * mean, 0.81 * variance + gap);
        if let Some(y) = y {
            let total: f64 = variance + NOISE * NOISE;
            log_likelihood += ln_normal(y, mean, total.sqrt());
            (mean, variance) = (mean + variance / total * (y - mean), variance * NOISE * NOISE / total);
        }
        moments.extend([mean, variance + mean * mean]);
    }
    (log_likelihood, moments.split_off(2))
}

type Builder = ParticleFilterBuilder<'static, Real, (Real, Real)>;

#[track_caller]
fn assert_agrees_with_kalman(particles: usize, settings: impl Fn(Builder) -> Builder) {
    let (log_likelihood, moments) = kalman();
    assert_unbiased(&[moments, vec![1.0]].concat(), 0.04, |rng| {
        let builder = settings(ParticleFilter::builder(level(), drift).particles(particles));
        let (mut filter, mut found) = (builder.start(&choices! { "y": FIRST }, rng).unwrap(), vec![]);
        for (gap, y) in SERIES {
            let given = y.map_or(choices! {}, |y| choices! { "y": y });
            filter.step((gap, y.unwrap_or(0.0)), &given, rng).unwrap();
            found.extend(["x", "square"].map(|address| filter.mean(address).unwrap()));
        }
        found.push((filter.log_marginal_likelihood() - log_likelihood).exp());
        found
    });
}

#[test]
fn a_bootstrap_filter_agrees_with_kalman() {
    assert_agrees_with_kalman(4000, |builder| builder);
}

#[test]
fn so_does_one_that_seldom_resamples() {
    assert_agrees_with_kalman(15_000, |builder| builder.resample_below(0.1));
}

#[test]
fn so_does_one_that_rejuvenates_all_that_is_not_observed() {
    assert_agrees_with_kalman(4000, |builder| builder.resample_below(1.0).rejuvenate(Selection::all(), 10));
}

#[test]
fn so_does_one_with_a_proposal() {
    assert_agrees_with_kalman(4000, |builder| builder.proposal(towards).rejuvenate(select!["x"], 2));
}

const TRANSITION: [[f64; 3]; 3] = [[0.7, 0.3, 0.0], [0.1, 0.6, 0.3], [0.25, 0.05, 0.7]];
const RATES: [f64; 3] = [0.5, 3.0, 7.0];

#[derive(Traced)]
struct Regime {
    current: Int,
    switches: Int,
}

#[gen]
fn first_regime() -> Regime {
    Regime { current: sample!("z", Categorical::new([0.5, 0.25, 0.25])), switches: Int::from(0) }
}

#[gen]
fn next_regime(regime: Regime) -> Regime {
    let rows = Real::from(ndarray::aview2(&TRANSITION));
    let current = sample!("z", Categorical::new(rows[regime.current]));
    sample!("count", Poisson::new(RATES[current]));
    Regime { current, switches: regime.switches + (current != regime.current) }
}

#[test]
fn a_hidden_markov_model_agrees_with_the_forward_algorithm() {
    let counts = [0, 4, 9, 6, 1, 2, 3];
    let mut forward = [0.5, 0.25, 0.25];
    for count in counts {
        let poisson = |rate: f64| (1..=count).fold((-rate).exp(), |mass, k| mass * rate / f64::from(k));
        forward = [0, 1, 2].map(|to| (0..3).map(|z| forward[z] * TRANSITION[z][to]).sum::<f64>() * poisson(RATES[to]));
    }
    let total: f64 = forward.iter().sum();
    assert_unbiased(&[forward[0] / total, forward[1] / total, 1.0], 0.02, |rng| {
        let builder = ParticleFilter::builder(first_regime(), |regime, ()| next_regime(regime));
        let mut filter = builder.particles(3000).rejuvenate(select!["z"], 3).start(&choices! {}, rng).unwrap();
        filter.run(counts.map(|count| ((), choices! { "count": count })), rng).unwrap();
        let states = filter.states();
        assert_eq!((filter.steps(), states.len(), &states[0]), (counts.len(), 2, &filter.get("z").unwrap()));
        let share = |z| states[0].iter().zip(filter.weights()).filter(|(&own, _)| own == z).map(|(_, w)| w).sum();
        vec![share(0.0), share(1.0), filter.log_marginal_likelihood().exp() / total]
    });
}

#[gen]
fn still(x: Real) -> Real {
    x
}

#[test]
fn systematic_resampling_gives_each_particle_its_share_to_within_one() {
    let rng = &mut rng();
    for count in [1, 7, 500] {
        let builder = ParticleFilter::builder(level(), |x, ()| still(x)).particles(count).resample_below(1.0);
        let mut filter = builder.start(&choices! { "y": 2.0 }, rng).unwrap();
        let (before, weights) = (filter.states().remove(0), filter.weights().to_vec());
        assert_close(filter.effective_size(), 1.0 / weights.iter().map(|w| w * w).sum::<f64>());
        let log_likelihood = filter.log_marginal_likelihood();
        filter.step((), &choices! {}, rng).unwrap();
        let after = filter.states().remove(0);
        for (x, weight) in before.iter().zip(weights) {
            let copies = after.iter().filter(|&copy| copy == x).count();
            assert!((copies as f64 - count as f64 * weight).abs() < 1.0, "{copies} copies for weight {weight}");
        }
        assert_close(filter.effective_size(), count as f64);
        assert_close(filter.log_marginal_likelihood(), log_likelihood);
    }
}

#[gen]
fn remembering(previous: Real) -> Real {
    record!("previous", previous);
    sample!("inner", drift(previous, (Real::from(1.0), Real::from(0.0))))
}

#[test]
fn rejuvenation_parts_the_copies_that_resampling_makes() {
    let distinct = |moves: Option<usize>| {
        let mut builder = ParticleFilter::builder(level(), |x, ()| remembering(x)).resample_below(1.0);
        if let Some(moves) = moves {
            builder = builder.rejuvenate(select!["inner"], moves);
        }
        let rng = &mut rng();
        let mut filter = builder.start(&choices! {}, rng).unwrap();
        filter.run([((), choices! { "inner/y": 2.0 }), ((), choices! {})], rng).unwrap();
        let values = filter.get("previous").unwrap();
        values.iter().map(|x| x.to_bits()).collect::<std::collections::HashSet<_>>().len()
    };
    assert!(distinct(None) < 500 && distinct(Some(50)) > 950, "{} and {}", distinct(None), distinct(Some(50)));
}

#[gen]
fn bound() -> Real {
    sample!("bound", Uniform::new(0.0, 1.0))
}

/// The scale is positive only for a particle that the earlier observations allow.
#[gen]
fn below(bound: Real, largest: Real) -> Real {
    sample!("y", Uniform::new(0.0, bound).iid(2));
    sample!("noise", HalfNormal::new(bound - largest));
    bound
}

/// With y = 0.5 and 0.25 seen, and one entry missing from each step, the density of the bound is b⁻² on (0.5, 1).
#[test]
fn impossible_particles_are_not_run_again() {
    assert_unbiased(&[1.0, 2f64.ln()], 0.01, |rng| {
        let mut filter = ParticleFilter::builder(bound(), below).resample_below(0.0).start(&choices! {}, rng).unwrap();
        filter.run([(0.0, choices! { "y[0]": 0.5 }), (0.5, choices! { "y[1]": 0.25 })], rng).unwrap();
        let mean = filter.states()[0].iter().zip(filter.weights()).map(|(bound, weight)| bound * weight).sum();
        vec![filter.log_marginal_likelihood().exp(), mean]
    });
}

#[gen]
fn jumping(previous: Real) -> Real {
    record!("previous", previous);
    let x = if sample!("jumps", Bernoulli::new(0.3)) { sample!("size", Normal::new(2.0, 1.0)) } else { 0.0 };
    sample!("y", Normal::new(x, 1.0));
    Real::from(x != 0.0)
}

#[test]
fn rejuvenation_changes_structure() {
    assert_unbiased(&[0.46720429071937], 0.01, |rng| {
        let builder = ParticleFilter::builder(bound(), |x, ()| jumping(x)).resample_below(1.0);
        let mut filter = builder.rejuvenate(select!["jumps"], 20).start(&choices! {}, rng).unwrap();
        filter.run([((), choices! { "y": 1.5 }), ((), choices! {})], rng).unwrap();
        let (jumps, sizes) = (filter.get("jumps").unwrap(), filter.get("size").unwrap());
        assert!(jumps.iter().zip(&sizes).all(|(&jumps, size)| (jumps == 0.0) == size.is_nan()));
        assert!(filter.mean("size").unwrap_err().to_string().contains("did not reach"));
        vec![filter.mean("previous").unwrap()]
    });
}

#[gen]
fn pair() -> Vec<Real> {
    vec![sample!("x", Normal::new(0.0, 1.0).iid(2)), sample!("scale", LogNormal::new(0.0, 0.1))]
}

#[gen]
fn looped(state: Vec<Real>, shifts: Real) -> Vec<Real> {
    let (mut x, scale) = (state[0], state[1]);
    for i in 0..2 {
        x[i] = sample!("x", Normal::new(x[i] + shifts[i], scale));
        sample!("y", Normal::new(x[i], 0.5));
    }
    factor!("tilt", -0.1 * scale);
    vec![x, scale]
}

#[gen]
fn only_the_second(shifts: Real) {
    for i in 0..2 {
        if i == 1 {
            sample!("x", Normal::new(shifts[i], 2.0));
        }
    }
}

#[test]
fn each_weight_is_the_one_derived_by_hand() {
    let (rng, shifts) = (&mut rng(), [0.5, -1.0]);
    let builder = ParticleFilter::builder(pair(), looped).proposal(|_, shifts| only_the_second(shifts));
    let mut filter = builder.particles(300).resample_below(0.0).start(&choices! {}, rng).unwrap();
    let mut expected = vec![1.0; 300];
    for y in [0.25, -0.75] {
        let old = filter.states();
        filter.step(shifts, &choices! { "y[0]": y }, rng).unwrap();
        let x = filter.get("x").unwrap();
        assert_eq!(filter.states(), [x.clone(), old[1].clone()]);
        for (k, weight) in expected.iter_mut().enumerate() {
            let (second, scale) = (x[[k, 1]], old[1][k]);
            let ratio = ln_normal(second, old[0][[k, 1]] + shifts[1], scale) - ln_normal(second, shifts[1], 2.0);
            *weight *= (ratio + ln_normal(y, x[[k, 0]], 0.5) - 0.1 * scale).exp();
        }
        let total: f64 = expected.iter().sum();
        assert_close(filter.log_marginal_likelihood(), (total / 300.0).ln());
        filter.weights().iter().zip(&expected).for_each(|(&found, weight)| assert_close(found, weight / total));
    }
}

#[test]
fn a_filter_keeps_no_memory_from_step_to_step() {
    let rng = &mut rng();
    let builder = ParticleFilter::builder(level(), drift).particles(20).rejuvenate(select!["x"], 1);
    let mut filter = builder.start(&choices! {}, rng).unwrap();
    let mut run = |steps| filter.run((0..steps).map(|t| ((1.0 + f64::from(t), 0.0), choices! { "y": 0.5 })), rng);
    run(3).unwrap();
    assert_eq!(allocation_counter::measure(|| run(300).unwrap()).bytes_current, 0);
}
