//! The signatures that `#[gen]` accepts, in a crate that is not genjit, without a warning.
#![deny(warnings)]

use genjit::prelude::*;
use rand::rngs::StdRng;
use rand::SeedableRng;

fn simulate<R>(model: Model<impl Fn() -> R>) -> Trace {
    model.compile().unwrap().simulate(&mut StdRng::seed_from_u64(1)).unwrap()
}

fn recorded<R>(model: Model<impl Fn() -> R>) -> Vec<f64> {
    simulate(model).get("out").unwrap().into_iter().collect()
}

#[r#gen]
fn schools(sigma: &[f64]) -> Real {
    let mu = sample!("mu", Normal::new(0.0, 5.0));
    let tau = sample!("tau", HalfCauchy::new(5.0));
    let z = sample!("z", Normal::new(0.0, 1.0).iid(sigma.len()));
    let theta = record!("theta", mu + tau * z);
    sample!("y", Normal::new(theta, sigma));
    theta
}

#[generative]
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
fn a_site_takes_the_shape_of_its_parameters() {
    assert_eq!(simulate(schools(&[1.0, 2.0, 3.0])).get("y").unwrap().shape(), [3]);
}

#[test]
fn a_recurrence_has_the_density_of_its_formula() {
    let ln_normal = |x: f64, variance: f64| -0.5 * (x * x / variance + (std::f64::consts::TAU * variance).ln());
    let (mu, a, b, y) = (0.3, 0.2, 0.5, [1.0, -1.0]);
    let v1 = 0.1 + a * (y[0] - mu) * (y[0] - mu) + b * 2.0;
    let expected = ln_normal(mu, 1.0) - (1.0 - a).ln() + ln_normal(y[0] - mu, 2.0) + ln_normal(y[1] - mu, v1);
    let choices = choices! { "mu": mu, "a": a, "b": b, "y": &y[..] };
    assert!((volatility(2, 2.0).compile().unwrap().assess(&choices).unwrap() - expected).abs() < 1e-12);
}

#[test]
fn arguments_by_value_by_pattern_and_mutable() {
    fn first(items: Vec<f64>) -> f64 {
        items[0]
    }
    #[generative]
    fn model(data: Vec<f64>, (scale, _): (f64, String), mut total: f64, mut extra: Vec<f64>) {
        extra.push(1.0);
        for i in 0..data.len() {
            total += scale * data[i];
        }
        record!("out", total + first(data) + extra.len());
    }
    let model = || model(vec![1.0, 2.0], (10.0, String::new()), 0.5, vec![]);
    assert_eq!(recorded(model()), [32.5]);
}

#[test]
fn generics_lifetimes_and_methods() {
    struct Table<'a> {
        rows: &'a [f64],
    }
    impl Table<'_> {
        #[generative]
        fn model<'b, T: Into<Real> + Copy, const N: usize>(
            &self,
            at: &'b [usize; N],
            (shift, _label): (T, &'b str),
            link: impl Fn(Real) -> Real + Sync,
        ) {
            let shift: Real = shift.into();
            for i in 0..N {
                record!("out", link(self.rows[at[i]] + shift));
            }
        }
    }
    let table = Table { rows: &[1.0, 2.0, 3.0] };
    assert_eq!(recorded(table.model(&[2, 0], (1, ""), |x| x * x)), [16.0, 4.0]);
}

#[test]
fn results_are_converted_and_nested_calls_take_traced_arguments() {
    #[generative]
    fn constant(early: bool) -> Real {
        if early {
            return 1.0;
        }
        2.0
    }
    #[generative]
    fn pair(x: Real, case: u8) -> (Real, Int) {
        match case {
            0 => (0.5, 3),
            _ => (x * 10.0, 4.into()),
        }
    }
    #[generative]
    fn outer() {
        let x = sample!("a", constant(true)) + sample!("b", constant(false));
        let ((p, m), (q, n)) = (sample!("c", pair(x, 0)), sample!("d", pair(x, 1)));
        let half: Real = 0.5;
        record!("out", Real::from(vec![p + m, q + n, if p < q { half } else { -half }]));
    }
    assert_eq!(recorded(outer()), [3.5, 34.0, 0.5]);
}

#[test]
fn the_condition_of_a_while_may_hold_a_site() {
    #[generative]
    fn geometric() {
        let mut heads = 0;
        #[max(3)]
        while sample!("flip", Bernoulli::new(0.25)) {
            heads += 1;
        }
        factor!("heads", heads);
    }
    let choices = choices! { "flip[0]": true, "flip[1]": true, "flip[2]": true, "flip[3]": false };
    let score = geometric().compile().unwrap().assess(&choices).unwrap();
    assert!((score - (3.0 * 0.25f64.ln() + 0.75f64.ln() + 3.0)).abs() < 1e-12);
}

#[test]
fn a_loop_that_is_traced_again_has_its_sites_once() {
    #[generative]
    fn walk() {
        let mut position = 0.0;
        for _ in 0..3 {
            position += sample!("step", Normal::new(0.0, 1.0).iid(2));
            record!("out", position);
        }
    }
    assert_eq!(simulate(walk()).get("out").unwrap().shape(), [3, 2]);
}
