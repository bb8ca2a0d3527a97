//! Each prediction, standardised by the draw of the fit that it came from, is a standard normal variate.

use super::*;

#[test]
fn the_prior_predictive_has_the_moments_of_the_model() {
    #[gen]
    fn nested() {
        let mu = sample!("mu", Normal::new(1.0, 3.0));
        sample!("y", Normal::new(mu, 4.0));
        sample!("k", Poisson::new(9.0));
        sample!("flip", Bernoulli::new(0.2));
    }
    let prior = nested().prior_predictive(4000).seed(1).run().unwrap();
    assert_eq!((prior.addresses(), prior.draws("y").unwrap().shape()), (vec!["mu", "y", "k", "flip"], &[1, 4000][..]));
    for (address, mean, sd) in [("y", 1.0, 5.0), ("k", 9.0, 3.0), ("flip", 0.2, 0.4)] {
        assert_standard(prior.draws(address).unwrap().iter().map(|x| (x - mean) / sd));
    }
    let fixed = nested().prior_predictive(1000).given(choices! { "mu": 50.0 }).seed(1).run().unwrap();
    assert_standard(fixed.draws("y").unwrap().iter().map(|y| (y - 50.0) / 4.0));
    assert!(prior.to_string().lines().nth(3).unwrap().starts_with("k "), "{prior}");
}

#[test]
fn new_inputs_of_another_size_get_each_draw_of_the_fit_and_new_records() {
    let (fit, new) = (fitted(line(&X), &choices! { "y": Y }), [10.0, -7.0]);
    let predict = |seed| line(&new).posterior_predictive(&fit).fresh(select!["y"]).seed(seed).run().unwrap();
    let predicted = predict(1);
    assert_eq!((predicted.addresses(), predicted.draws("y").unwrap().shape()), (vec!["mean", "y"], &[2, 500, 2][..]));
    let (means, y, mut residuals) = (rows(predicted.draws("mean")), rows(predicted.draws("y")), vec![]);
    for (draw, [a, b, sigma]) in scalars(&fit, ["a", "b", "sigma"]).into_iter().enumerate() {
        (0..2).for_each(|k| assert_near(means[draw][k], a + b * new[k], 1e-13));
        residuals.extend((0..2).map(|k| (y[draw][k] - means[draw][k]) / sigma));
    }
    // The chains do not share their noise.
    assert_standard((0..1000).map(|k| (residuals[k] - residuals[k + 1000]) / 2f64.sqrt()));
    assert_standard(residuals);
    assert_eq!(rows(predict(1).draws("y")), y);
    assert_ne!(rows(predict(2).draws("y")), y);
    assert_eq!(line(&[]).posterior_predictive(&fit).fresh(select!["y"]).run().unwrap().draws("y").unwrap().len(), 0);
}

#[test]
fn new_groups_are_drawn_from_the_fitted_population_and_old_ones_kept() {
    let fit = fitted(groups(&GROUP, 3), &choices! { "y": Y });
    let (population, old, model) = (scalars(&fit, ["mu", "tau"]), rows(fit.draws("alpha")), groups(&[3, 0], 4));
    let start = || model.posterior_predictive(&fit).fresh(select!["y"]).seed(1);
    let ways = [start().extend(select!["alpha"]), start().fresh(select!["alpha[3]"]), start().fresh(select!["alpha"])];
    for (way, first_new) in ways.into_iter().zip([3, 3, 0]) {
        let predicted = way.run().unwrap();
        let (alpha, y) = (rows(predicted.draws("alpha")), rows(predicted.draws("y")));
        assert!(alpha.iter().zip(&old).all(|(new, old)| new[..first_new] == old[..first_new]));
        let effects = alpha.iter().zip(&population);
        assert_standard(effects.flat_map(|(alpha, &[mu, tau])| alpha[first_new..].iter().map(move |a| (a - mu) / tau)));
        assert_standard(y.iter().zip(&alpha).flat_map(|(y, alpha)| [y[0] - alpha[3], y[1] - alpha[0]]));
    }
}

#[test]
fn a_recurrence_follows_its_own_replicates_and_a_forecast_follows_the_history() {
    let fit = fitted(garch(6), &choices! { "y": Y });
    let (model, history) = (garch(9), [&Y[..], &[f64::NAN; 3]].concat());
    let replicated = model.posterior_predictive(&fit).fresh(select!["y"]);
    let forecast = model.posterior_predictive(&fit).given(choices! { "y": Missing::imputed(&history) });
    for (way, first_new) in [(replicated, 0), (forecast.extend(select!["y"]), 6)] {
        let series = rows(way.seed(1).run().unwrap().draws("y"));
        assert!(series.iter().all(|y| y[..first_new] == Y[..first_new]));
        assert_standard(series.iter().zip(scalars(&fit, ["mu", "a", "b"])).flat_map(|(y, draw)| {
            y.iter().zip(volatilities(draw, y)).map(move |(y, sd)| (y - draw[0]) / sd).skip(first_new)
        }));
    }
}

#[test]
fn an_imputed_covariate_joins_what_was_observed_of_it() {
    let given = choices! { "x": Missing::imputed(GAPPY_X), "y": Y };
    let (fit, model) = (fitted(gappy(6), &given), gappy(6));
    let start = || model.posterior_predictive(&fit).fresh(select!["y"]).seed(1);
    let y = rows(start().given(choices! { "x": Missing::imputed(GAPPY_X) }).run().unwrap().draws("y"));
    let draws = y.iter().zip(scalars(&fit, ["b", "x[1]"]));
    assert_standard(draws.flat_map(|(y, [b, imputed])| [y[0] + 2.0 * b, y[1] - b * imputed]));
    assert_refused(start().run(), ErrorKind::Address, "x[0]", &["the fit has no value", "`given`"]);
}

#[test]
fn a_censored_site_is_replicated_as_censored_or_in_full() {
    #[gen]
    fn lifetimes(limit: f64) {
        let rate = sample!("rate", Gamma::new(2.0, 1.0));
        sample!("t", Exponential::new(rate).iid(4).censor(f64::NEG_INFINITY, limit));
    }
    let fit = fitted(lifetimes(1.0), &choices! { "t": [0.2, 1.0, 0.7, 1.0] });
    for limit in [1.0, f64::INFINITY] {
        let times =
            rows(lifetimes(limit).posterior_predictive(&fit).fresh(select!["t"]).seed(1).run().unwrap().draws("t"));
        assert_eq!(times.concat().iter().any(|&t| t > 1.0), limit > 1.0);
        assert_standard(times.iter().zip(scalars(&fit, ["rate"])).flat_map(|(times, [rate])| {
            let p = (-rate).exp();
            times.iter().map(move |&t| (f64::from(t >= 1.0) - p) / (p * (1.0 - p)).sqrt())
        }));
    }
}

#[test]
fn a_site_that_some_draws_lack_is_used_where_it_is_reached() {
    #[gen]
    fn switch(always: bool) {
        let b = sample!("b", Bernoulli::new(0.3));
        let mean = if b | always { sample!("m", Normal::new(2.0, 1.0)) } else { 0.0 };
        sample!("y", Normal::new(mean, 1.0));
    }
    let sampler = Resimulate::new(select!["b", "m"]);
    let fit = infer!(switch(false), given = { "y": 1.5 }, sampler = sampler, seed = 1, progress = false).unwrap();
    let (draws, model) = (scalars(&fit, ["b", "m"]), switch(true));
    assert!(draws.iter().any(|[_, m]| m.is_nan()) && draws.iter().any(|[_, m]| !m.is_nan()));
    let y = switch(false).posterior_predictive(&fit).fresh(select!["y"]).seed(1).run().unwrap().draws("y").unwrap();
    assert_standard(y.iter().zip(&draws).map(|(y, &[b, m])| if b == 1.0 { y - m } else { *y }));

    let start = || model.posterior_predictive(&fit).fresh(select!["y"]).seed(1);
    assert_refused(start().run(), ErrorKind::Address, "m", &["of chain 0", "the fit has no value", "`extend`"]);
    let filled = start().extend(select!["m"]).run().unwrap().draws("m").unwrap();
    assert!(filled.iter().zip(&draws).all(|(new, [_, m])| m.is_nan() || new == m));
    assert_standard(filled.iter().zip(&draws).filter(|(_, [_, m])| m.is_nan()).map(|(new, _)| new - 2.0));
}

#[test]
fn untraced_choices_are_drawn_anew_and_sites_that_nothing_needs_may_be_lacking() {
    #[gen]
    fn noise() -> Real {
        sample!("e", Normal::new(0.0, 1.0))
    }
    #[gen]
    fn extended(table: &[f64]) {
        let a = sample!("a", Normal::new(0.0, 10.0));
        let pick = sample!("pick", DiscreteUniform::new(1, 2));
        sample!("other", Normal::new(table[pick - 1], 1.0));
        record!("noisy", a + untraced!(noise()));
    }
    let fit = fitted(line(&X), &choices! { "y": Y });
    let predicted = extended(&[1.0, 2.0]).posterior_predictive(&fit).seed(1).run().unwrap();
    assert_eq!(predicted.addresses(), ["noisy"]);
    assert_standard(predicted.draws("noisy").unwrap() - fit.draws("a").unwrap());
}
