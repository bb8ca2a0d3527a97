//! Sweeps over elements that share terms in various ways.

use genjit::prelude::*;
use ndarray::{array, ArrayView2};

use super::{assert_mean, enumerate, fit};
use crate::common::{assert_moments, ln_normal};

const Y: [f64; 10] = [0.1, 1.4, 0.9, -0.3, 0.5, 1.1, 0.2, 0.7, 1.3, 0.4];

#[track_caller]
fn assert_sweeps_give<R>(model: Model<impl Fn() -> R>, given: Choices, means: &[f64]) {
    for sampler in [Sampler::from(Gibbs::new(select!["z"])), Resimulate::new(select!["z"]).sweep().into()] {
        let summary = fit(&model, given.clone(), sampler).summary();
        means.iter().enumerate().for_each(|(k, &mean)| assert_mean(&summary, &format!("z[{k}]"), mean));
    }
}

fn emissions(z: &[usize]) -> f64 {
    z.iter().zip(Y).map(|(&z, y)| ln_normal(y, z as f64, 0.8)).sum()
}

#[gen]
fn as_arrays(means: &[f64]) {
    let z = sample!("z", Categorical::new([0.7, 0.3]).iid(Y.len()));
    sample!("y", Normal::new(means[z], 0.8));
}

#[gen]
fn with_branches() {
    for _ in 0..Y.len() {
        if sample!("z", Bernoulli::new(0.3)) {
            sample!("y", Normal::new(1.0, 0.8));
        } else {
            sample!("y", Normal::new(0.0, 0.8));
        }
    }
}

#[test]
fn labels_of_a_mixture() {
    let means = enumerate(Y.len(), 2, |z| emissions(z) + z.iter().map(|&z| [0.7f64, 0.3][z].ln()).sum::<f64>());
    assert_sweeps_give(as_arrays(&[0.0, 1.0]), choices! { "y": Y }, &means);
    assert_sweeps_give(with_branches(), choices! { "y": Y }, &means);
}

#[gen]
fn markov(transition: ArrayView2<f64>, n: usize) {
    let mut state = 0;
    for _ in 0..n {
        state = sample!("z", Categorical::new(Real::from(transition).row(state)));
        sample!("y", Normal::new(state, 0.8));
    }
}

#[test]
fn states_of_a_markov_chain() {
    let transition = array![[0.7, 0.3, 0.0], [0.1, 0.6, 0.3], [0.3, 0.2, 0.5]];
    let means = enumerate(Y.len(), 3, |z| {
        emissions(z) + (0..z.len()).map(|t| f64::ln(transition[[if t == 0 { 0 } else { z[t - 1] }, z[t]]])).sum::<f64>()
    });
    assert_sweeps_give(markov(transition.view(), Y.len()), choices! { "y": Y }, &means);
}

#[gen]
fn coupled(from: &[usize], to: &[usize]) {
    let z = Real::from(sample!("z", Bernoulli::new(0.5).iid(14)));
    factor!("edges", 0.5 * (0.3 * z.sum() - 3.0 * (z[from] * z[to]).sum()));
}

#[test]
fn spins_on_a_graph_with_odd_cycles() {
    let (from, to): (Vec<usize>, Vec<usize>) =
        (0..14).map(|k| (k, (k + 1) % 14)).chain([(0, 2), (5, 9), (3, 3)]).unzip();
    let means = enumerate(14, 2, |z| {
        0.15 * z.iter().sum::<usize>() as f64
            - 1.5 * from.iter().zip(&to).map(|(&a, &b)| z[a] * z[b]).sum::<usize>() as f64
    });
    assert_sweeps_give(coupled(&from, &to), choices! {}, &means);
}

#[gen]
fn running_total() {
    let mut total = 0.0;
    for _ in 0..Y.len() {
        total = 0.6 * total + sample!("z", Bernoulli::new(0.5));
        sample!("y", Normal::new(total, 0.8));
    }
}

#[gen]
fn counted(group: &[usize]) {
    let z = sample!("z", Bernoulli::new(0.5).iid(group.len()));
    let mut counts = Real::zeros(5);
    for i in 0..group.len() {
        if z[i] {
            counts[group[i]] += 1.0;
        }
    }
    sample!("y", Normal::new(counts, 0.5));
}

#[test]
fn elements_that_meet_in_sums() {
    let means = enumerate(Y.len(), 2, |z| {
        let totals = z.iter().scan(0.0, |total, &z| {
            *total = 0.6 * *total + z as f64;
            Some(*total)
        });
        totals.zip(Y).map(|(total, y)| ln_normal(y, total, 0.8)).sum()
    });
    assert_sweeps_give(running_total(), choices! { "y": Y }, &means);

    let group = [0, 0, 1, 2, 2, 2, 3, 1, 4, 4, 0, 3];
    let means = enumerate(group.len(), 2, |z| {
        let count = |g| group.iter().zip(z).filter(|(&own, _)| own == g).map(|(_, &z)| z as f64).sum();
        (0..5).map(|g| ln_normal(Y[g], count(g), 0.5)).sum()
    });
    assert_sweeps_give(counted(&group), choices! { "y": Y[..5] }, &means);
}

#[gen]
fn descending(lookup: &[f64]) {
    let mut top = 3;
    for _ in 0..9 {
        let z = sample!("z", DiscreteUniform::new(0, top));
        // The index is negative where a neighbour's value is impossible.
        factor!("bonus", lookup[top - z]);
        top = if z == 0 { 3.into() } else { z };
    }
}

#[test]
fn supports_that_depend_on_a_neighbour() {
    let lookup = [0.5, 0.0, -0.3, -1.0];
    let means = enumerate(9, 4, |z| {
        let top = |t: usize| if t == 0 || z[t - 1] == 0 { 3 } else { z[t - 1] };
        (0..9)
            .map(|t| top(t).checked_sub(z[t]).map_or(f64::NEG_INFINITY, |gap| lookup[gap] - (top(t) as f64 + 1.0).ln()))
            .sum()
    });
    assert_sweeps_give(descending(&lookup), choices! {}, &means);
}

#[gen]
fn change_point(years: usize) {
    let first_late = sample!("first_late", DiscreteUniform::new(1, years - 1));
    let rates = sample!("rates", Gamma::new(2.0, 1.0).iid(2));
    for year in 0..years {
        sample!("events", Poisson::new(if year < first_late { rates[0] } else { rates[1] }));
    }
}

#[test]
fn nuts_with_gibbs_finds_a_change_point() {
    let events = [4, 5, 3, 6, 2, 4, 3, 1, 3, 0, 1, 2, 0, 1, 0, 1];
    // With its rate integrated out, a stretch of n years with s events weighs (s + 1)! / (n + 1)^(s + 2).
    let stretch = |part: &[u32]| (f64::from(part.iter().sum::<u32>()) + 2.0, part.len() as f64 + 1.0);
    let weight = |(shape, rate): (f64, f64)| (1..shape as u32).map(f64::from).product::<f64>() / rate.powf(shape);
    let cases: Vec<_> = (1..events.len()).map(|k| (k as f64, stretch(&events[..k]), stretch(&events[k..]))).collect();
    let expect = |f: &dyn Fn(f64, (f64, f64)) -> f64| {
        let total = |f: &dyn Fn(f64, (f64, f64)) -> f64| {
            cases.iter().map(|&(k, a, b)| weight(a) * weight(b) * f(k, a)).sum::<f64>()
        };
        total(f) / total(&|_, _| 1.0)
    };
    let (year, rate) = (expect(&|k, _| k), expect(&|_, (a, b)| a / b));
    let sampler = Nuts::new().then(Gibbs::new(select!["first_late"]));
    let summary = fit(&change_point(events.len()), choices! { "events": events }, sampler).summary();
    assert_moments(&summary, "first_late", (year, expect(&|k, _| k * k) - year * year));
    assert_moments(&summary, "rates[0]", (rate, expect(&|_, (a, b)| a * (a + 1.0) / (b * b)) - rate * rate));
}
