//! A matrix or a solve that fails: a counted rejection at a proposal, and an error in data or at every start.

use genjit::prelude::*;
use genjit::ErrorKind::{Parameter, Start};

use crate::common::*;

fn correlation(r: Real) -> Real {
    Real::stack([1.0.into(), r, r, 1.0.into()]).reshape([2, 2])
}

/// Uniform on (−1, 0.5): below that the matrix is not positive definite, and above it the triangle is singular.
#[gen]
fn walled() {
    let r = sample!("r", Uniform::new(-3.0, 3.0));
    factor!("factored", 0.0 * correlation(r.min(0.0)).cholesky());
    factor!("solved", 0.0 * (r.lt(0.5).select(1.0, 0.0) * correlation(r)).solve_lower([1.0, 1.0]));
}

#[test]
fn rejections_are_counted_by_cause_and_leave_the_posterior_right() {
    let samplers: [Sampler; 3] =
        [Nuts::new().into(), Hmc::steps(3).step_size(1.0).into(), Nuts::new().on(select!["r"]).into()];
    for sampler in samplers {
        let fit = infer!(walled(), sampler = sampler, draws = 2500, thin = 2, seed = 1, progress = false).unwrap();
        let (summary, rejections) = (fit.summary(), fit.rejections());
        assert_moments(&summary, "r", (-0.25, 1.5 * 1.5 / 12.0));
        assert_eq!(rejections.iter().map(|it| it.count()).sum::<usize>(), fit.divergences());
        assert!(rejections.is_sorted_by(|a, b| a.count() >= b.count()));
        for (address, rule, code) in
            [("factored", "positive definite", "\"factored\""), ("solved", "singular", "\"solved\"")]
        {
            let found: Vec<_> = rejections.iter().filter(|it| it.address() == Some(address)).collect();
            let [cause] = found[..] else { panic!("{summary}") };
            let (text, line) = (cause.to_string(), format!("rejections.rs:{}:", line_of(code)));
            assert!(cause.count() > 100 && text.contains(rule) && text.contains(&line), "{summary}");
            assert!(summary.to_string().contains(&format!("{} at a rejected proposal, such as {text}", cause.count())));
        }
    }
}

#[test]
fn a_block_is_explained_at_the_values_that_it_holds_fixed() {
    #[gen]
    fn switched() {
        let wide = sample!("wide", Bernoulli::new(0.5));
        let scale = sample!("scale", Normal::new(0.0, 1.0));
        sample!("y", Normal::new(0.0, wide.select(scale, 1.0)).iid(2));
    }
    let sampler = Nuts::new().then(Gibbs::new(select!["wide"]));
    let fit = infer!(switched(), given = { "y": [0.1, -0.2] }, sampler = sampler, seed = 1, progress = false).unwrap();
    let [cause] = &fit.rejections()[..] else { panic!("{}", fit.summary()) };
    assert!(cause.to_string().starts_with("`y`: the scale of Normal must be positive"), "{cause}");
}

/// y′ = y² has a pole at time 1/y₀, so the solve fails from 1 on, and the posterior is uniform below that.
#[gen]
fn exploding() {
    let start = sample!("start", Uniform::new(0.0, 2.0));
    let y = Rk45::new().solve(|_, y: Real| y * y, start, 0.0, [1.0]);
    sample!("seen", Normal::new(y.min(0.0), 1.0));
}

#[test]
fn a_solve_that_fails_is_counted_at_its_line() {
    let fit = infer!(exploding(), given = { "seen": [0.0] }, chains = 2, seed = 1, progress = false).unwrap();
    let (summary, line) = (fit.summary(), format!("rejections.rs:{}:", line_of("Rk45::new()")));
    assert_moments(&summary, "start", (0.5, 1.0 / 12.0));
    for cause in fit.rejections() {
        let text = cause.to_string();
        assert!(cause.address() == Some("seen") && text.contains("ODE") && text.contains(&line), "{summary}");
    }
    let counted: usize = fit.rejections().iter().map(|cause| cause.count()).sum();
    assert!(counted > 100 && counted == fit.divergences(), "{summary}");
}

#[test]
fn counts_survive_a_checkpoint() {
    let (model, dir) = (walled(), tempfile::tempdir().unwrap());
    let infer = Infer::new(&model).warmup(100).draws(200).chains(2).seed(1).progress(false);
    infer.clone().checkpoint(dir.path()).run_until(200).unwrap();
    let (resumed, unbroken) = (infer.clone().resume(dir.path()).run().unwrap(), infer.run().unwrap());
    assert!(resumed.rejections().len() == 2 && resumed.rejections() == unbroken.rejections());
}

#[gen]
fn pair(weight: f64, offset: f64) {
    let r = sample!("r", Uniform::new(-0.9, 0.9));
    let r = if weight == 0.0 { Real::from(offset) } else { weight * r + offset };
    sample!("y", MultiNormal::new(0.0, correlation(r)));
}

#[test]
fn in_data_or_at_every_start_it_is_an_error() {
    let fit = |weight, offset| infer!(pair(weight, offset), given = { "y": [0.5, 0.3] }, seed = 1, progress = false);
    assert_error(fit(0.0, 2.0).unwrap_err(), Parameter, "y", "MultiNormal::new", &["positive definite"]);
    assert_error(fit(1.0, 2.0).unwrap_err(), Start, "y", "MultiNormal::new", &["positive definite"]);
    let healthy = fit(1.0, 0.0).unwrap();
    assert!(healthy.rejections().is_empty() && !healthy.summary().to_string().contains("rejected"));
}
