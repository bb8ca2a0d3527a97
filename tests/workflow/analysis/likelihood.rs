//! Pointwise log-likelihoods against the densities written out by hand.

use super::*;

#[track_caller]
fn assert_terms(found: &[f64], expected: impl IntoIterator<Item = f64>) {
    let expected: Vec<f64> = expected.into_iter().collect();
    let agrees = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() < 1e-11 * (1.0 + b.abs());
    assert!(found.len() == expected.len() && found.iter().zip(&expected).all(agrees), "{found:?}, not {expected:?}");
}

#[test]
fn each_observation_has_its_term_even_where_the_sampler_sums_them_away() {
    let x: Vec<f64> = (0..300).map(|i| f64::from(i % 7)).collect();
    let y: Vec<f64> = x.iter().zip(0..).map(|(x, i)| 2.0 * x + f64::from(i % 3)).collect();
    let fit = fitted(line(&x), &choices! { "y": y });
    for (x, y) in [(&x[..], &y[..]), (&X, &Y)] {
        let terms = rows(line(x).log_likelihood(&fit, &choices! { "y": y }).unwrap().draws("y"));
        for (terms, [a, b, sigma]) in terms.iter().zip(scalars(&fit, ["a", "b", "sigma"])) {
            assert_terms(terms, x.iter().zip(y).map(|(x, &y)| ln_normal(y, a + b * x, sigma)));
        }
    }
}

#[test]
fn a_site_in_a_recurrence_is_scored_given_the_past() {
    let given = choices! { "y": Y };
    let fit = fitted(garch(6), &given);
    let terms = rows(garch(6).log_likelihood(&fit, &given).unwrap().draws("y"));
    for (terms, draw) in terms.iter().zip(scalars(&fit, ["mu", "a", "b"])) {
        assert_terms(terms, Y.iter().zip(volatilities(draw, &Y)).map(|(&y, sd)| ln_normal(y, draw[0], sd)));
    }
    let loo = garch(6).loo(&fit, &given).unwrap();
    assert!(loo.to_string().contains("Some terms depend on the observed `y`"), "{loo}");
}

#[test]
fn a_multivariate_draw_is_one_observation_and_unreached_entries_are_none() {
    #[gen]
    fn mixed(lengths: &[usize]) {
        let mu = sample!("mu", Normal::new(0.0, 3.0).iid(2));
        sample!("pairs", MultiNormal::new(mu, genjit::ndarray::array![[1.0, 0.6], [0.6, 1.0]].view()).iid(3));
        for g in 0..2 {
            #[max(2)]
            for _ in 0..lengths[g] {
                sample!("k", Poisson::log(mu[g]));
            }
        }
    }
    let pairs = [[0.1, 0.4], [1.5, 0.3], [-0.7, 0.2]];
    let given = choices! { "pairs": pairs, "k": [[2, -1], [0, 3]] };
    let fit = fitted(mixed(&[1, 2]), &given);
    let terms = mixed(&[1, 2]).log_likelihood(&fit, &given).unwrap();
    let (joint, counts) = (rows(terms.draws("pairs")), rows(terms.draws("k")));
    for (draw, [u, v]) in scalars(&fit, ["mu[0]", "mu[1]"]).into_iter().enumerate() {
        assert_terms(&joint[draw], pairs.map(|[x, y]| ln_normal(x, u, 1.0) + ln_normal(y, v + 0.6 * (x - u), 0.8)));
        assert_terms(&counts[draw], [2.0 * u - u.exp() - 2f64.ln(), f64::NAN, -v.exp(), 3.0 * v - v.exp() - 6f64.ln()]);
    }
    let loo = mixed(&[1, 2]).loo(&fit, &given).unwrap();
    let names: Vec<&str> = loo.pointwise().iter().map(|point| point.address()).collect();
    assert_eq!(names, ["k[0,0]", "k[1,0]", "k[1,1]", "pairs[0]", "pairs[1]", "pairs[2]"]);
}

#[test]
fn missing_entries_have_no_term_and_imputed_ones_enter_those_of_others() {
    let y = [-3.4, -0.6, 1.2, f64::NAN, 3.6, 4.7];
    let given = choices! { "x": Missing::imputed(GAPPY_X), "y": Missing::dropped(y) };
    let fit = fitted(gappy(6), &given);
    let terms = gappy(6).log_likelihood(&fit, &given).unwrap();
    let (of_x, of_y) = (rows(terms.draws("x")), rows(terms.draws("y")));
    for (draw, [centre, b, imputed]) in scalars(&fit, ["centre", "b", "x[1]"]).into_iter().enumerate() {
        assert_terms(&of_x[draw], GAPPY_X.map(|x| ln_normal(x, centre, 1.0)));
        let x = GAPPY_X.map(|x| if x.is_nan() { imputed } else { x });
        assert_terms(&of_y[draw], (0..6).map(|k| ln_normal(y[k], b * x[k], 1.0)));
    }
    assert_eq!(gappy(6).loo(&fit, &given).unwrap().pointwise().len(), 10);
    assert_eq!(gappy(6).loo_of(&fit, &given, &select!["y"]).unwrap().pointwise().len(), 5);
}

#[test]
fn a_censored_observation_scores_its_tail_and_one_past_a_latent_bound_is_impossible() {
    #[gen]
    fn limited() {
        let top = sample!("top", Uniform::new(1.0, 3.0));
        sample!("t", Exponential::new(top).iid(2).censor(f64::NEG_INFINITY, 1.0));
        sample!("u", Uniform::new(0.0, top));
    }
    let fit = fitted(limited(), &choices! { "t": [0.25, 1.0], "u": 0.5 });
    let new = choices! { "t": [0.25, 1.0], "u": 2.0 };
    let terms = limited().log_likelihood(&fit, &new).unwrap();
    let (times, bounded) = (rows(terms.draws("t")), rows(terms.draws("u")));
    for (draw, [top]) in scalars(&fit, ["top"]).into_iter().enumerate() {
        assert_terms(&times[draw], [top.ln() - 0.25 * top, -top]);
        assert_terms(&bounded[draw], [if top < 2.0 { f64::NEG_INFINITY } else { -top.ln() }]);
    }
    assert_refused(limited().loo(&fit, &new), ErrorKind::Data, "u", &["-inf"]);
    let negative = limited().log_likelihood(&fit, &choices! { "t": [0.25, -1.0] });
    assert_refused(negative, ErrorKind::Data, "t[1]", &["outside the support"]);
    assert_refused(limited().log_likelihood(&fit, &choices! {}), ErrorKind::Setting, None, &["no observation"]);
    assert_refused(line(&X).log_likelihood(&fit, &choices! { "y": Y }), ErrorKind::Address, "a", &["no draws"]);
}
