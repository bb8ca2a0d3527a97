//! Later fits reuse machine code, and still give their own answers and errors. Compilations are counted by their listings.

use std::sync::Arc;

use genjit::prelude::*;
use genjit::{CustomOp, ErrorKind};

use crate::child::{files, in_child};

/// Gives `test` a count of the functions that were compiled since it last asked.
fn counting(name: &str, test: impl FnOnce(&mut dyn FnMut() -> usize)) {
    in_child(&format!("reuse::{name}"), &["GENJIT_DUMP"], |folder| {
        let mut seen = 0;
        test(&mut || {
            let total = files(folder, "clif").len();
            total - std::mem::replace(&mut seen, total)
        })
    });
}

#[gen]
fn grouped(center: f64, spread: f64, group: &[i64], scales: &[f64]) {
    let mu = sample!("mu", Normal::new(center, spread).iid(3));
    sample!("y", Normal::new(mu[group], scales));
}

struct Case {
    center: f64,
    spread: f64,
    group: [i64; 5],
    scales: [f64; 5],
    y: [f64; 5],
}

impl Case {
    fn number(number: usize) -> Case {
        let k = number as f64;
        Case {
            center: 0.3 + 10.0 * k,
            spread: 1.7 + 0.11 * k,
            group: [2, 0, 0, 1, 2].map(|group| (group + number as i64) % 3),
            scales: [0.3, 0.7, 1.1, 1.9, 2.3].map(|scale| scale + 0.13 * k),
            y: [1.1, -0.4, 2.6, 0.9, -1.3].map(|y| y + 9.0 * k),
        }
    }

    fn fit(&self) -> genjit::Result<Fit> {
        let model = grouped(self.center, self.spread, &self.group, &self.scales);
        infer!(model, given = { "y": self.y }, chains = 2, threads = 1, seed = 1, progress = false)
    }

    /// The normal posterior has the summed precision, and the mean weighted by precisions.
    fn assert_posterior(&self) {
        let summary = self.fit().unwrap().summary();
        for group in 0..3 {
            let observed = (0..5).filter(|&i| self.group[i] == group).map(|i| (self.y[i], self.scales[i]));
            let terms = observed.chain([(self.center, self.spread)]).map(|(x, scale)| (x, scale.powi(-2)));
            let (sum, precision) =
                terms.fold((0.0, 0.0), |(sum, total), (x, weight)| (sum + x * weight, total + weight));
            let row = summary.get(&format!("mu[{group}]")).unwrap();
            assert!((row.mean() - sum / precision).abs() < 4.5 * row.mcse_mean(), "{summary}");
            assert!((row.sd() - f64::powf(precision, -0.5)).abs() < 4.5 * row.mcse_sd(), "{summary}");
        }
    }

    fn assert_density(&self) {
        let (model, mu) = (grouped(self.center, self.spread, &self.group, &self.scales), [0.4, -1.2, 2.5]);
        let found = model.log_density(&choices! { "y": self.y }).unwrap().evaluate(&mu, &mut [0.0; 3]).unwrap();
        let normal = |x: f64, mean: f64, scale: f64| {
            -0.5 * ((x - mean) / scale).powi(2) - scale.ln() - 0.5 * std::f64::consts::TAU.ln()
        };
        let prior: f64 = mu.iter().map(|&mu| normal(mu, self.center, self.spread)).sum();
        let likelihood: f64 = (0..5).map(|i| normal(self.y[i], mu[self.group[i] as usize], self.scales[i])).sum();
        assert!((found / (prior + likelihood) - 1.0).abs() < 1e-12, "{found}, not {}", prior + likelihood);
    }
}

#[test]
fn new_data_scalars_and_indices_compile_nothing() {
    counting("new_data_scalars_and_indices_compile_nothing", |compiled| {
        let first = Case::number(0).fit().unwrap();
        assert!(compiled() >= 2);
        (1..3).map(Case::number).for_each(|case| case.assert_posterior());
        assert_eq!(Case::number(0).fit().unwrap().draws("mu").unwrap(), first.draws("mu").unwrap());

        let error = Case { group: [2, 0, 3, 1, 2], ..Case::number(0) }.fit().unwrap_err();
        assert_eq!((error.kind(), error.address()), (ErrorKind::Index, Some("y")), "{error}");
        assert_eq!(compiled(), 0);
    });
}

#[test]
fn predictions_scores_and_modes_of_new_data_compile_nothing() {
    counting("predictions_scores_and_modes_of_new_data_compile_nothing", |compiled| {
        let counts = [0, 1].map(Case::number).map(|case| {
            let (fit, given) = (case.fit().unwrap(), choices! { "y": case.y });
            let model = grouped(case.center, case.spread, &case.group, &case.scales);
            compiled();
            model.posterior_predictive(&fit).fresh(select!["y"]).run().unwrap();
            model.log_likelihood(&fit, &given).unwrap();
            model.optimize(&given).run().unwrap();
            compiled()
        });
        assert!(counts[0] >= 2 && counts[1] == 0, "{counts:?}");
    });
}

#[test]
fn new_selections_and_constraints_compile_nothing() {
    counting("new_selections_and_constraints_compile_nothing", |compiled| {
        let (case, rng) = (Case::number(0), &mut rand::rng());
        let model = grouped(case.center, case.spread, &case.group, &case.scales).compile().unwrap();
        let cases = [
            (select!["mu"], choices! { "y": case.y }, [true; 3]),
            (select!["mu[1]"], choices! { "y[2]": 0.5 }, [false, true, false]),
            (!select!["mu[0]", "y"], choices! { "mu": [1.0, 2.0, 3.0] }, [false, true, true]),
            (Selection::none(), choices! {}, [false; 3]),
        ];
        let counts = cases.map(|(selection, given, moves)| {
            let (trace, _) = model.generate(&given, rng).unwrap();
            let (moved, _) = model.regenerate(&trace, &selection, rng).unwrap();
            let has_moved = |address| trace.scalar(address).unwrap() != moved.scalar(address).unwrap();
            assert_eq!(["mu[0]", "mu[1]", "mu[2]"].map(has_moved), moves);
            model.mh(&trace, &selection, rng).unwrap();
            model.update(&trace, &given, rng).unwrap();
            model.project(&trace, &selection).unwrap();
            compiled()
        });
        assert!(counts[0] >= 4 && counts[1..] == [0; 3], "{counts:?}");
    });
}

#[test]
fn one_sampler_serves_models_of_one_size_until_a_setting_changes() {
    #[gen]
    fn positive(rate: f64) {
        sample!("x", Exponential::new(rate).iid(3));
    }
    in_child("reuse::one_sampler_serves_models_of_one_size_until_a_setting_changes", &["GENJIT_DUMP"], |folder| {
        let emitted = || files(folder, "ir").iter().filter(|path| path.to_str().unwrap().ends_with("chunk.ir")).count();
        Case::number(0).assert_posterior();
        let summary = infer!(positive(0.3), seed = 1, progress = false).unwrap().summary();
        assert!(summary.rows().iter().all(|row| (row.mean() - 1.0 / 0.3).abs() < 4.5 * row.mcse_mean()), "{summary}");
        assert_eq!(emitted(), 1);

        // Steps this short never turn, so each trajectory is as long as it may be.
        let leapfrogs = [2, 3, 2].map(|depth| {
            let sampler = Nuts::new().step_size(1e-6).max_depth(depth);
            infer!(positive(0.3), sampler = sampler, chains = 1, warmup = 0, draws = 5, seed = 1).unwrap().leapfrogs()
        });
        assert_eq!((leapfrogs, emitted()), ([15, 35, 15], 3));
    });
}

#[test]
fn a_refit_reports_its_own_failures() {
    #[gen]
    fn picked(means: &[f64]) {
        let x = sample!("x", Uniform::new(0.0, 3.0));
        sample!("y", Normal::new(means[x as i64], 1.0));
    }
    let fit = |means: &[f64]| infer!(picked(means), given = { "y": 0.3 }, seed = 1, progress = false);
    crate::alone(|| {
        for _ in 0..2 {
            assert!(fit(&[0.1, 0.2, 0.4, 0.7]).is_ok());
            assert_eq!(fit(&[0.1, 0.2]).unwrap_err().kind(), ErrorKind::Index);
        }
    });
}

#[test]
fn values_that_simplify_the_model_get_code_of_their_own() {
    counting("values_that_simplify_the_model_get_code_of_their_own", |compiled| {
        let usual = || Case::number(0);
        let special = [Case { center: 0.0, spread: 1.0, ..usual() }, Case { scales: [2.0; 5], ..usual() }];
        for case in special.iter().chain([&usual()]) {
            case.assert_density();
            assert_eq!(compiled(), 1);
        }
    });
}

#[test]
fn fits_on_many_threads_share_one_compilation() {
    counting("fits_on_many_threads_share_one_compilation", |compiled| {
        std::thread::scope(|scope| {
            (0..8).for_each(|number| _ = scope.spawn(move || Case::number(number).assert_density()));
        });
        assert_eq!(compiled(), 1);
    });
}

#[gen]
fn weighing(weight: &(dyn Fn(Real) -> Real + Sync)) {
    factor!("weight", weight(sample!("x", Flat::new())));
}

fn density(weight: impl Fn(Real) -> Real + Sync) -> LogDensity {
    weighing(&weight).log_density(&choices! {}).unwrap()
}

#[test]
fn custom_operations_are_each_models_own_and_are_not_kept() {
    counting("custom_operations_are_each_models_own_and_are_not_kept", |compiled| {
        let factors = [3.0, -7.0].map(Arc::new);
        let densities = factors.each_ref().map(|factor| {
            let (own, slope) = (factor.clone(), **factor);
            let scale = CustomOp::new("scale", |shapes| Ok(shapes[0].clone()), move |x| Ok(&x[0] * *own))
                .vjp(move |_, _, dy| Ok(vec![&dy * slope]));
            density(|x| scale.call([x]))
        });
        assert_eq!(compiled(), 1);
        for (mut density, factor) in densities.into_iter().zip(factors) {
            let mut gradient = [0.0];
            assert_eq!((density.evaluate(&[2.0], &mut gradient), gradient), (Ok(2.0 * *factor), [*factor]));
            drop(density);
            assert_eq!(Arc::strong_count(&factor), 1);
        }
    });
}

#[test]
fn an_error_names_the_line_of_the_model_that_ran() {
    #[traced]
    fn first(x: Real) -> (Real, u32) {
        (Real::from([1.5, 2.5, 4.5])[x as i64] * x, line!())
    }
    #[traced]
    fn second(x: Real) -> (Real, u32) {
        (Real::from([7.0, 8.0, 9.0])[x as i64] * x, line!())
    }
    counting("an_error_names_the_line_of_the_model_that_ran", |compiled| {
        for (lookup, middle) in [first, second].into_iter().zip([2.5, 8.0]) {
            let line = std::sync::OnceLock::new();
            let mut density = density(|x| {
                let (weight, at) = lookup(x);
                line.get_or_init(|| at);
                weight
            });
            assert_eq!(density.evaluate(&[1.5], &mut [0.0]), Ok(1.5 * middle));
            let error = density.evaluate(&[3.5], &mut [0.0]).unwrap_err();
            assert_eq!((error.kind(), error.location().map(|at| at.line())), (ErrorKind::Index, line.get().copied()));
        }
        assert_eq!(compiled(), 1);
    });
}
