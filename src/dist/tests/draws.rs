//! Draws, against SciPy's distribution functions.

use super::table::entries;
use super::*;
use crate::backend::Compiled;
use crate::dist::{Beta, Dirichlet, Gamma, InvGamma, LogNormal, Mixture, Normal, Uniform};
use crate::ir::Dtype;
use crate::ErrorKind;

const DRAWS: usize = 20_000;

/// Says so if the fraction of hits is too far from `probability`.
fn misfit(hits: impl Iterator<Item = bool>, probability: f64, context: impl std::fmt::Debug) -> Option<String> {
    let (hits, count) = hits.fold((0.0, 0.0), |(hits, count), hit| (hits + f64::from(hit), count + 1.0));
    let (fraction, error) = (hits / count, (probability * (1.0 - probability) / count).abs().sqrt());
    ((fraction - probability).abs() > STANDARD_ERRORS * error + 1e-12)
        .then(|| format!("{context:?}: {fraction} is not {probability}"))
}

#[test]
fn draws_follow_the_distribution_and_have_a_density() {
    let mut faults = vec![];
    for (entry, [parameters, cuts, probabilities]) in
        entries().flat_map(|entry| entry.quantiles().into_iter().map(move |row| (entry, row)))
    {
        let context = (entry.name, &parameters);
        let function = traced(&scalars(&parameters), |parameters| {
            let site = erased((entry.build)(parameters).iid(DRAWS));
            let x = site.draw(key()).unwrap();
            assert_eq!(x.ty(), site.ty());
            let is_inside =
                site.support().free_shape(&x.shape()).map(|_| Real(site.support().unconstrain(x)).is_finite().0);
            vec![x, observe(&site, Real(x.convert(Dtype::F64))), is_inside.unwrap_or(site.support().contains(x))]
        });
        let results = Compiled::new(&function.unwrap()).unwrap().call(&scalars(&parameters)).unwrap();
        let [x, scores, is_inside] = [0, 1, 2].map(|k| results[k].to_f64s());
        assert!(scores.iter().all(|&score| score < f64::INFINITY), "{context:?} scores NaN or inf");
        assert!(is_inside.iter().all(|&inside| inside == 1.0), "{context:?} reaches its boundary");
        for (cut, probability) in cuts.iter().zip(probabilities) {
            let hits = x.iter().step_by(x.len() / DRAWS).map(|x| x <= cut);
            faults.extend(misfit(hits, probability, (context, cut)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Each parameter in turn takes sizes over the whole range of floats.
#[test]
fn any_parameters_give_an_error_or_draws_that_have_a_density() {
    const COPIES: usize = 16;
    let mut faults = vec![];
    for entry in entries().filter(|entry| entry.cases()[0].x.len() == 1) {
        let ordinary = &entry.cases()[0].parameters;
        let function = traced(&scalars(ordinary), |parameters| {
            let site = erased((entry.build)(parameters).iid(COPIES));
            site.check_parameters();
            let x = site.draw(key()).unwrap();
            vec![x, site.support().contains(x), site.log_density(x)]
        });
        let native = Compiled::new(&function.unwrap()).unwrap();
        for (k, size) in (0..ordinary.len()).flat_map(|k| [-1e300, 1e-300, 1e-17, 1e17, 1e300].map(|size| (k, size))) {
            let parameters = [&ordinary[..k], &[size], &ordinary[k + 1..]].concat();
            let fault = match native.call(&scalars(&parameters)) {
                Ok(results) => {
                    let [x, is_inside, scores] = [0, 1, 2].map(|k| results[k].to_f64s());
                    let wrong = (0..COPIES).find(|&k| !(is_inside[k] == 1.0 && scores[k] < f64::INFINITY));
                    wrong.map(|k| format!("{:e} scores {}", x[k], scores[k]))
                }
                Err(error) => {
                    (![ErrorKind::Parameter, ErrorKind::Limit].contains(&error.kind())).then(|| error.to_string())
                }
            };
            faults.extend(fault.map(|fault| format!("{} {parameters:?}: {fault}", entry.name)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Each distribution is cut at the first and the last of its reference points, and judged at those between.
#[test]
fn draws_follow_any_truncated_distribution() {
    const COPIES: usize = 400;
    let mut faults = vec![];
    for entry in entries().filter(|entry| entry.cases()[0].x.len() == 1 && !entry.name.starts_with("Bernoulli")) {
        let [parameters, cuts, levels] = entry.quantiles().remove(0);
        let (from, to) = ((cuts.len() - 1) / 3, cuts.len() - 1);
        let function = traced(&scalars(&parameters), |parameters| {
            let site = erased((entry.build)(parameters).truncate(cuts[from].next_up(), cuts[to]).iid(COPIES));
            vec![site.draw(key()).unwrap()]
        });
        let x = Compiled::new(&function.unwrap()).unwrap().call(&scalars(&parameters)).unwrap()[0].to_f64s();
        for k in from..=to {
            let probability = (levels[k] - levels[from]) / (levels[to] - levels[from]);
            faults.extend(misfit(x.iter().map(|&x| x <= cuts[k]), probability, (entry.name, cuts[k])));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn draws(build: impl FnOnce() -> Batch) -> Vec<f64> {
    run(&[], |_| vec![erased(build().iid(DRAWS)).draw(key()).unwrap()]).unwrap().remove(0)
}

#[test]
fn dirichlet_draws_with_tiny_concentrations_sum_to_one_and_have_the_right_means() {
    let x = draws(|| erased(Dirichlet::new([1e-4, 2e-4, 1e-4])));
    assert!(x.chunks(3).all(|event| (event.iter().sum::<f64>() - 1.0).abs() < 1e-15));
    for (k, mean) in [0.25, 0.5, 0.25].into_iter().enumerate() {
        let found = x.iter().skip(k).step_by(3).sum::<f64>() / DRAWS as f64;
        assert!((found - mean).abs() < STANDARD_ERRORS * (mean * (1.0 - mean) / DRAWS as f64).sqrt(), "{found}");
    }
}

#[test]
fn draws_that_round_to_a_bound_or_overflow_have_a_finite_density() {
    let builds: [fn() -> Batch; 5] = [
        || erased(Beta::new(0.005, 0.005)),
        || erased(Gamma::new(1e-300, 1.0)),
        || erased(InvGamma::new(1e-3, 1e-3)),
        || erased(LogNormal::new(0.0, 1000.0)),
        || erased(Uniform::new(1.0, 1f64.next_up())),
    ];
    for build in builds {
        let x = draws(build);
        let scores = run(&[], |_| vec![observe(&erased(build().iid(DRAWS)), &x)]).unwrap();
        assert!(scores[0].iter().all(|score| score.is_finite()));
    }
}

#[test]
fn each_event_of_a_mixture_picks_its_own_component_with_its_own_weights() {
    let x = draws(|| {
        let weights = ndarray::array![[0.2, 0.8], [0.7, 0.3]];
        erased(Mixture::new(&weights, [Normal::new(-100.0, 1.0), Normal::new(100.0, 1.0)]))
    });
    assert_eq!(misfit(x.chunks(2).map(|x| x[0] < 0.0 && x[1] < 0.0), 0.2 * 0.7, "both"), None);
    assert_eq!(misfit(x.chunks(2).map(|x| x[1] < 0.0), 0.7, "second"), None);

    let x = draws(|| erased(Mixture::new([0.2, 0.8], [Dirichlet::new([1e4, 1.0]), Dirichlet::new([1.0, 1e4])])));
    assert!(x.chunks(2).all(|event| (event[0] + event[1] - 1.0).abs() < 1e-15));
    assert_eq!(misfit(x.chunks(2).map(|x| x[0] > 0.5), 0.2, "Dirichlet"), None);
}
