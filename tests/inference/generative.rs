//! Scores and weights of `simulate`, `generate` and `assess`, against values derived by hand.

use genjit::prelude::*;
use ndarray::array;

use crate::common::{assert_close, labelled, ln_normal, rng, switch};

fn vector(trace: &Trace, address: &str) -> Vec<f64> {
    trace.get(address).unwrap().into_iter().collect()
}

#[gen]
fn schools(sigma: &[f64]) -> Real {
    let mu = sample!("mu", Normal::new(0.0, 5.0));
    let tau = sample!("tau", HalfCauchy::new(5.0));
    let z = sample!("z", Normal::new(0.0, 1.0).iid(sigma.len()));
    let theta = record!("theta", mu + tau * z);
    sample!("y", Normal::new(theta, sigma));
    theta
}

#[test]
fn a_flat_model() {
    let (sigma, y) = ([15.0, 10.0, 16.0], vec![28.0, 8.0, -3.0]);
    let model = schools(&sigma).compile().unwrap();
    let prior_and_likelihood = |trace: &Trace| {
        let (mu, tau) = (trace.scalar("mu").unwrap(), trace.scalar("tau").unwrap());
        let (z, theta, y) = (vector(trace, "z"), vector(trace, "theta"), vector(trace, "y"));
        (0..3).for_each(|j| assert_close(theta[j], mu + tau * z[j]));
        let half_cauchy = (2.0 / (std::f64::consts::PI * 5.0 * (1.0 + tau * tau / 25.0))).ln();
        let prior = ln_normal(mu, 0.0, 5.0) + half_cauchy + z.iter().map(|&z| ln_normal(z, 0.0, 1.0)).sum::<f64>();
        (prior, (0..3).map(|j| ln_normal(y[j], theta[j], sigma[j])).sum::<f64>())
    };

    let simulated = model.simulate(&mut rng()).unwrap();
    let (prior, likelihood) = prior_and_likelihood(&simulated);
    assert_close(simulated.score(), prior + likelihood);
    assert_close(model.assess(&simulated.choices()).unwrap(), prior + likelihood);

    let (trace, weight) = model.generate(&choices! { "y": y }, &mut rng()).unwrap();
    let (prior, likelihood) = prior_and_likelihood(&trace);
    assert_eq!(vector(&trace, "y"), y);
    assert_close(weight, likelihood);
    assert_close(trace.score(), prior + likelihood);

    let (trace, weight) = model.generate(&choices! { "mu": 1, "z[2]": 0.5 }, &mut rng()).unwrap();
    assert_close(weight, ln_normal(1.0, 0.0, 5.0) + ln_normal(0.5, 0.0, 1.0));
    assert_eq!(vector(&trace, "z"), [vector(&simulated, "z")[0], vector(&simulated, "z")[1], 0.5]);
    assert_eq!(model.generate(&choices! {}, &mut rng()).unwrap().1, 0.0);
}

#[test]
fn the_address_graph_prints() {
    let text = format!("{:?}", schools(&[1.0, 2.0]).compile().unwrap());
    assert!(
        text.contains(r#"tau: f64 ~ HalfCauchy (positive), parents [] (at tests/inference/generative.rs:"#),
        "{text}"
    );
    assert!(text.contains(r#"y: f64[2] ~ Normal (real), parents ["mu", "tau", "z"]"#), "{text}");
}

#[gen]
fn step(mean: Real) -> Real {
    sample!("x", Normal::new(mean, 1.0))
}

#[gen]
fn two_steps() -> Real {
    let a = sample!("a", step(Real::from(0.0)));
    sample!("b", step(a))
}

#[gen]
fn nested() {
    let end = sample!("walk", two_steps());
    factor!("tilt", 0.25 * end);
    sample!("y", Normal::new(end, 2.0));
}

#[test]
fn a_nested_model_with_a_factor() {
    let model = nested().compile().unwrap();
    let (trace, weight) = model.generate(&choices! { "walk/b/x": 1.5, "y": 3.0 }, &mut rng()).unwrap();
    let a = trace.scalar("walk/a/x").unwrap();
    assert_close(weight, ln_normal(1.5, a, 1.0) + 0.375 + ln_normal(3.0, 1.5, 2.0));
    assert_close(trace.score(), weight + ln_normal(a, 0.0, 1.0));
    let all = choices! { "y": 3.0, "walk/b/x": 1.5, "walk/a/x": a };
    assert_close(model.assess(&all).unwrap(), trace.score());
    let prior = model.simulate(&mut rng()).unwrap();
    let [a, b, y] = ["walk/a/x", "walk/b/x", "y"].map(|address| prior.scalar(address).unwrap());
    assert_close(prior.score(), ln_normal(a, 0.0, 1.0) + ln_normal(b, a, 1.0) + 0.25 * b + ln_normal(y, b, 2.0));
}

#[gen]
fn volatility(n: usize, v0: f64) {
    let mu = sample!("mu", Normal::new(0.0, 1.0));
    let a = sample!("a", Uniform::new(0.0, 1.0));
    let b = sample!("b", Uniform::new(0.0, 1.0 - a));
    let mut v = v0;
    for _ in 0..n {
        let y = sample!("y", Normal::new(mu, v.sqrt()));
        v = 0.1 + a * (y - mu).powi(2) + b * v;
    }
}

#[test]
fn a_recurrence() {
    let model = volatility(4, 2.0).compile().unwrap();
    let terms = |trace: &Trace| {
        let [mu, a, b] = ["mu", "a", "b"].map(|address| trace.scalar(address).unwrap());
        let mut v: f64 = 2.0;
        let term = |y: f64| {
            let term = ln_normal(y, mu, v.sqrt());
            v = 0.1 + a * (y - mu).powi(2) + b * v;
            term
        };
        (ln_normal(mu, 0.0, 1.0) - (1.0 - a).ln(), vector(trace, "y").into_iter().map(term).collect::<Vec<_>>())
    };
    let (trace, weight) = model.generate(&choices! { "y": [0.3, -1.2, 2.0, 0.1] }, &mut rng()).unwrap();
    let (prior, y) = terms(&trace);
    assert_close(weight, y.iter().sum());
    assert_close(trace.score(), prior + weight);

    let (trace, weight) = model.generate(&choices! { "y[1]": -1.2, "y[3]": 0.1 }, &mut rng()).unwrap();
    let (prior, y) = terms(&trace);
    assert_close(weight, y[1] + y[3]);
    assert_close(model.assess(&trace.choices()).unwrap(), prior + y.iter().sum::<f64>());
}

#[gen]
fn cell(i: Int, j: Int) {
    sample!("x", Normal::new(10.0 * (i as f64) + (j as f64), 1.0));
}

#[gen]
fn grid(rolled_rows: bool, rolled_columns: bool) {
    if rolled_rows {
        for i in 0..2 {
            sample!("row", columns(i, rolled_columns));
        }
    } else {
        for i in unroll(0..2) {
            sample!("row", columns(Int::from(i), rolled_columns));
        }
    }
}

#[gen]
fn columns(i: Int, rolled: bool) {
    if rolled {
        for j in (0..3).rev() {
            sample!("cell", cell(i, j));
        }
    } else {
        for j in [2, 1, 0] {
            sample!("cell", cell(i, Int::from(j)));
        }
    }
}

#[test]
fn rolled_and_unrolled_loops_give_the_same_axes_and_draws() {
    let x = array![[2.5, 1.0, 0.0], [12.0, 10.0, 10.0]];
    let expected = 6.0 * ln_normal(0.0, 0.0, 1.0) - 0.125 - 0.5;
    let draws = [(true, true), (true, false), (false, true), (false, false)].map(|(rows, columns)| {
        let model = grid(rows, columns).compile().unwrap();
        assert_close(model.assess(&choices! { "row/cell/x": x }).unwrap(), expected);
        let (trace, weight) = model.generate(&choices! { "row/cell/x[1]": x.row(1) }, &mut rng()).unwrap();
        assert_close(weight, 3.0 * ln_normal(0.0, 0.0, 1.0) - 0.5);
        trace.get("row/cell/x").unwrap()
    });
    assert_eq!(draws[0].shape(), [2, 3]);
    assert!(draws.iter().all(|draw| draw == draws[0]));
}

#[gen]
fn ragged(lengths: &[usize]) {
    for &length in lengths.iter() {
        for _ in 0..length {
            sample!("x", Normal::new(0.0, 1.0));
        }
    }
}

#[test]
fn ragged_loops_leave_entries_absent() {
    let model = ragged(&[1, 3, 2]).compile().unwrap();
    let trace = model.simulate(&mut rng()).unwrap();
    let absent: Vec<bool> = vector(&trace, "x").into_iter().map(f64::is_nan).collect();
    assert_eq!(absent, [false, true, true, false, false, false, false, false, true]);
    assert!(trace.scalar("x[0, 1]").unwrap_err().to_string().contains("did not reach"));
    let padded = [[1.0, f64::NAN, 9.0], [0.0, 0.0, 0.0], [0.0, 2.0, f64::NAN]];
    assert_close(model.assess(&choices! { "x": padded }).unwrap(), 6.0 * ln_normal(0.0, 0.0, 1.0) - 2.5);
    assert_close(model.assess(&trace.choices()).unwrap(), trace.score());
}

#[test]
fn a_choice_that_comes_and_goes() {
    let model = switch().compile().unwrap();
    let on = 0.3f64.ln() + ln_normal(1.0, 2.0, 1.0) + ln_normal(1.5, 1.0, 1.0);
    assert_close(model.assess(&choices! { "b": true, "m": 1.0, "y": 1.5 }).unwrap(), on);
    assert_close(model.assess(&choices! { "b": 0, "y": 1.5 }).unwrap(), 0.7f64.ln() + ln_normal(1.5, 0.0, 1.0));
    let (off, _) = model.generate(&choices! { "b": false }, &mut rng()).unwrap();
    assert_eq!(off.get("m").unwrap_err().address(), Some("m"));
    assert_close(model.assess(&off.choices()).unwrap(), off.score());
}

/// The estimate is self-normalised, and its standard error comes from the delta method.
#[test]
fn importance_sampling_finds_the_posterior() {
    let (model, observed, mut rng) = (switch().compile().unwrap(), choices! { "y": 1.5 }, rng());
    let particles = (0..4000).map(|_| model.generate(&observed, &mut rng).unwrap());
    let particles: Vec<(f64, f64)> = particles.map(|(trace, ln_w)| (trace.scalar("b").unwrap(), ln_w.exp())).collect();
    let total: f64 = particles.iter().map(|(_, w)| w).sum();
    let estimate = particles.iter().map(|(b, w)| b * w).sum::<f64>() / total;
    let error = particles.iter().map(|(b, w)| (w * (b - estimate)).powi(2)).sum::<f64>().sqrt() / total;
    assert!((estimate - 0.46720429071937).abs() < 4.0 * error, "{estimate} ± {error}");
}

#[test]
fn both_arms_share_an_address() {
    let model = labelled(3).compile().unwrap();
    let given = choices! { "z": [true, false, true], "y": [2.0, 0.5, -1.0] };
    let normals = ln_normal(2.0, 3.0, 0.5) + ln_normal(-1.0, 3.0, 0.5);
    let expected = (0.25 * 0.75 * 0.25f64).ln() + normals + (2f64.ln() - 1.0) + 0.25;
    assert_close(model.assess(&given).unwrap(), expected);
    assert_close(model.generate(&given, &mut rng()).unwrap().1, expected);
    let impossible = choices! { "z": [1.0, 0.0, 0.0], "y": [2.0, 0.5, -1.0] };
    assert_eq!(model.assess(&impossible).unwrap(), f64::NEG_INFINITY);
}

#[gen]
fn many_draws(n: usize) {
    for _ in 0..n {
        sample!("u", Normal::new(0.0, 1.0));
        for _ in 0..2 {
            sample!("v", Normal::new(0.0, 1.0).iid(2));
        }
    }
}

#[test]
fn instances_draw_independently() {
    const N: usize = 2000;
    let trace = many_draws(N).compile().unwrap().simulate(&mut rng()).unwrap();
    let (u, v) = (vector(&trace, "u"), vector(&trace, "v"));
    assert_eq!(trace.get("v").unwrap().shape(), [N, 2, 2]);
    let mut columns = vec![u.clone(), u.iter().cycle().skip(1).take(N).copied().collect()];
    columns.extend((0..4).map(|k| v.iter().skip(k).step_by(4).copied().collect::<Vec<_>>()));
    for (i, a) in columns.iter().enumerate() {
        for (j, b) in columns.iter().enumerate().take(i + 1) {
            let moment = a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() / N as f64;
            let (mean, variance) = if i == j { (1.0, 2.0) } else { (0.0, 1.0) };
            assert!((moment - mean).abs() < 4.0 * (variance / N as f64).sqrt(), "columns {i} and {j}: {moment}");
        }
    }
}

#[gen]
fn improper_if_chosen() {
    if sample!("b", Bernoulli::new(0.5)) {
        sample!("x", Flat::new().iid(2));
    }
}

#[test]
fn a_site_that_cannot_be_drawn_matters_only_when_it_must_be() {
    let model = improper_if_chosen().compile().unwrap();
    let generate = |choices: Choices| model.generate(&choices, &mut rng()).map(|(_, weight)| weight);
    assert_close(generate(choices! { "b": false }).unwrap(), 0.5f64.ln());
    assert_close(generate(choices! { "b": true, "x": [1.0, 2.0] }).unwrap(), 0.5f64.ln());
    let error = generate(choices! { "b": true, "x[0]": 1.0 }).unwrap_err();
    assert_eq!(error.address(), Some("x[1]"));
    assert!(error.to_string().contains("cannot be drawn"), "{error}");
    let mut rng = rng();
    let runs: Vec<_> = (0..20).map(|_| model.simulate(&mut rng).map(|trace| trace.scalar("b").unwrap())).collect();
    assert!(runs.contains(&Ok(0.0)) && !runs.contains(&Ok(1.0)));
    assert!(runs.iter().any(|run| run.as_ref().is_err_and(|error| error.address() == Some("x"))));
}

#[gen]
fn shares_and_counts() {
    sample!("p", Dirichlet::new([2.0, 1.0, 1.0]).iid(2));
    sample!("k", Poisson::new(3.0).iid(2));
}

#[test]
fn whole_events_and_integers_are_given() {
    let model = shares_and_counts().compile().unwrap();
    let given = choices! { "p[1]": [0.5, 0.25, 0.25], "k[0]": 2usize, "k[1]": 0.0 };
    let (trace, weight) = model.generate(&given, &mut rng()).unwrap();
    assert_close(weight, 3f64.ln() + (4.5f64.ln() - 3.0) - 3.0);
    assert_close(trace.score() - weight, (6.0 * trace.scalar("p[0, 0]").unwrap()).ln());
}

#[test]
fn threads_share_a_model() {
    let model = switch().compile().unwrap();
    let score = || model.simulate(&mut rng()).unwrap().score();
    let elsewhere = std::thread::scope(|scope| scope.spawn(score).join().unwrap());
    assert_eq!(elsewhere, score());
}
