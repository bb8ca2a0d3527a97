//! Categorical and discrete uniform sites, and distributions that users define.

use genjit::dist::{require, Custom, Randomness, Values};
use genjit::ndarray::array;
use genjit::prelude::*;
use genjit::ErrorKind;
use rand::rngs::StdRng;
use rand::SeedableRng;

/// The frequency of each value from `first` on is its probability, within 4.5 standard errors.
#[track_caller]
fn assert_frequencies<'a>(draws: impl Iterator<Item = &'a f64> + Clone, first: f64, probabilities: &[f64]) {
    let n = draws.clone().count() as f64;
    for (k, p) in probabilities.iter().enumerate() {
        let frequency = draws.clone().filter(|&&x| x == first + k as f64).count() as f64 / n;
        assert!((frequency - p).abs() <= 4.5 * (p * (1.0 - p) / n).sqrt(), "{k}: {frequency}, not {p}");
    }
}

#[gen]
fn choices_among(n: usize) {
    sample!("plain", Categorical::new([0.2, 0.0, 0.5, 0.3, 0.0]).iid(n));
    let logits = array![[1000.0, 1000.0 + 3f64.ln(), f64::NEG_INFINITY], [0.0, 0.0, 2f64.ln()]];
    sample!("rows", Categorical::logit(&logits).iid(n));
    sample!("die", DiscreteUniform::new(-1, 2).iid(n));
}

#[test]
fn discrete_sites_are_drawn_and_scored() {
    let trace = choices_among(20_000).compile().unwrap().simulate(&mut StdRng::seed_from_u64(1)).unwrap();
    assert_frequencies(trace.get("plain").unwrap().iter(), 0.0, &[0.2, 0.0, 0.5, 0.3, 0.0]);
    let rows = trace.get("rows").unwrap();
    assert_frequencies(rows.iter().step_by(2), 0.0, &[0.25, 0.75, 0.0]);
    assert_frequencies(rows.iter().skip(1).step_by(2), 0.0, &[0.25, 0.25, 0.5]);
    assert_frequencies(trace.get("die").unwrap().iter(), -2.0, &[0.0, 0.25, 0.25, 0.25, 0.25, 0.0]);

    let model = choices_among(2).compile().unwrap();
    let given = |plain: [i64; 2]| choices! { "plain": plain, "rows": array![[1, 2], [0, 0]], "die": [-1, 2] };
    let expected = (0.2 * 0.3 * 0.75 * 0.5 * 0.25 * 0.25 / 16.0f64).ln();
    assert!((model.assess(&given([0, 3])).unwrap() - expected).abs() < 1e-10);
    let error = infer!(choices_among(2), given = given([0, 5])).unwrap_err();
    assert_eq!((error.kind(), error.address()), (ErrorKind::Data, Some("plain[1]")), "{error}");
}

#[test]
fn categorical_counts_give_a_dirichlet_posterior() {
    #[gen]
    fn shares(n: usize, as_logits: bool) {
        let p = sample!("p", Dirichlet::new([1.0; 3]));
        let choice = if as_logits { Categorical::logit(p.ln() + 7.0) } else { Categorical::new(p) };
        sample!("y", choice.iid(n));
    }
    for as_logits in [false, true] {
        let summary = infer!(shares(7, as_logits), given = { "y": [0, 2, 2, 0, 2, 2, 2] }, seed = 1).unwrap().summary();
        for (address, mean) in [("p[0]", 0.3), ("p[1]", 0.1), ("p[2]", 0.6)] {
            let row = summary.get(address).unwrap();
            assert!((row.mean() - mean).abs() < 4.5 * row.mcse_mean(), "{summary}");
        }
    }
}

#[test]
fn impossible_discrete_parameters_are_named() {
    #[gen]
    fn site(case: usize) {
        match case {
            0 => sample!("k", Categorical::new([0.5, 0.25])),
            1 => sample!("k", Categorical::new([1.5, -0.5])),
            2 => sample!("k", Categorical::logit([f64::NEG_INFINITY; 2])),
            _ => sample!("k", DiscreteUniform::new(3, 2)),
        };
    }
    for (case, value) in ["0.75", "-0.5", "-inf", "3 and 2"].into_iter().enumerate() {
        let error = site(case).compile().and_then(|model| model.simulate(&mut StdRng::seed_from_u64(1))).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Parameter && error.address() == Some("k") && error.to_string().contains(value),
            "{error}"
        );
    }
}

/// A lower bound plus the sum of two exponential draws.
#[derive(Clone)]
struct Delay {
    least: Real,
    rate: Real,
}

impl Custom for Delay {
    type Value = Real;

    fn shape(&self) -> Vec<usize> {
        self.least.shape()
    }

    fn support(&self) -> Values {
        Values::Above(self.least)
    }

    fn check(&self) {
        require(self.rate.gt(0.0), self.rate, "the rate of Delay must be positive");
    }

    fn log_density(&self, x: Real) -> Real {
        2.0 * self.rate.ln() + (x - self.least).ln() - self.rate * (x - self.least)
    }

    fn draw(&self, randomness: Randomness) -> Option<Real> {
        let wait = |n: i64| randomness.split(n).draw(Exponential::new(self.rate).iid(&self.shape()[..]));
        Some(self.least + wait(0) + wait(1))
    }
}

#[gen]
fn delays(rate: f64, n: usize) {
    sample!("x", Delay { least: [1.0, -3.0].into(), rate: rate.into() }.iid(n));
}

#[test]
fn a_custom_distribution_is_scored_drawn_and_sampled() {
    let score = delays(2.0, 2).compile().unwrap().assess(&choices! { "x": array![[2.0, -2.0], [3.0, 0.0]] }).unwrap();
    assert!((score - (8.0 * 2f64.ln() + 6f64.ln() - 14.0)).abs() < 1e-10);

    // The excess is Gamma(2, 2), whose mean is 1 and which is below 1 with probability 1 − 3/e².
    let draws =
        delays(2.0, 20_000).compile().unwrap().simulate(&mut StdRng::seed_from_u64(1)).unwrap().get("x").unwrap();
    let whole_part = (draws - array![1.0, -3.0]).floor();
    assert_frequencies(whole_part.iter(), -1.0, &[0.0, 1.0 - 3.0 * (-2f64).exp()]);

    let summary = infer!(delays(2.0, 5), seed = 1).unwrap().summary();
    for (address, mean) in [("x[0,0]", 2.0), ("x[4,1]", -2.0)] {
        let row = summary.get(address).unwrap();
        assert!((row.mean() - mean).abs() < 4.5 * row.mcse_mean(), "{summary}");
    }
}

#[test]
fn a_custom_distribution_gives_clear_errors() {
    let error = infer!(delays(-2.0, 1)).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Parameter
            && error.to_string().contains("the rate of Delay must be positive, but is -2.0"),
        "{error}"
    );
    let error = infer!(delays(2.0, 1), given = { "x": array![[2.0, -4.0]] }).unwrap_err();
    assert_eq!((error.kind(), error.address()), (ErrorKind::Data, Some("x[0,1]")), "{error}");

    #[derive(Clone)]
    struct Odd(Values, usize);
    impl Custom for Odd {
        type Value = Real;

        fn support(&self) -> Values {
            self.0
        }

        fn log_density(&self, x: Real) -> Real {
            (-x * x).broadcast_to(&vec![2; self.1][..])
        }
    }
    #[gen]
    fn odd(support: Values, rank: usize) {
        sample!("x", Odd(support, rank));
    }
    let cases = [
        (Values::Real, 0, "drawn"),
        (Values::Real, 1, "must give shape []"),
        (Values::Counts, 0, "does not suit"),
        (Values::Simplex, 0, "does not suit"),
    ];
    for (support, rank, words) in cases {
        let error =
            odd(support, rank).compile().and_then(|model| model.simulate(&mut StdRng::seed_from_u64(1))).unwrap_err();
        assert!(
            error.address() == Some("x") && error.to_string().contains("Odd") && error.to_string().contains(words),
            "{error}"
        );
    }
}
