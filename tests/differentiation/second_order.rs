//! The second derivatives of functions whose slopes are written by hand, against central differences of their gradients.

use genjit::prelude::*;

use super::*;

type Case = (&'static str, fn(Real) -> Real, &'static [[f64; 3]]);

const AROUND_ZERO: &[[f64; 3]] = &[[0.0, 0.0, 0.0], [0.3, -0.7, 0.5], [0.5, 0.5, 0.5]];
const POSITIVE: &[[f64; 3]] = &[[1.0, 1.0, 1.0], [0.3, 2.0, 8.0], [10.0, 0.5, 2.0]];

fn matrix(x: Real) -> Real {
    Real::from([[x[0] + 3.0, x[1]], [x[1], x[2] + 2.0]])
}

const CASES: &[Case] = &[
    ("log_add_exp", |x| x[0].log_add_exp(x[1]) + (x[1] + 2.0).log_sub_exp(x[2]), AROUND_ZERO),
    ("log_sum_exp", |x| x.log_sum_exp() + x.softmax()[0] + x.log_softmax()[1], AROUND_ZERO),
    ("circular", |x| (x.tan() + x.asin() + 2.0 * x.acos() + x.atan()).exp().sum(), AROUND_ZERO),
    ("hyperbolic", |x| (x.sinh() + x.cosh() + x.asinh() + x.atanh() + (x + 2.0).acosh()).exp().sum(), AROUND_ZERO),
    ("polar", |x| x[0].atan2(x[1] + 1.0) + x[1].hypot(x[2] - 1.0), AROUND_ZERO),
    ("roots and logarithms", |x| (x.cbrt() + x.log2() + x.log10() + x.exp2() + x.ln_gamma()).sum(), POSITIVE),
    ("window", |x| x.window_mean(2, genjit::Sliding::new()).exp().sum(), AROUND_ZERO),
    ("product", |x| x.product(), AROUND_ZERO),
    ("determinant", |x| matrix(x).ln_determinant() + matrix(x).inverse().sum(), AROUND_ZERO),
    ("solves", |x| matrix(x).cholesky().solve_lower(x[1..]).powi(2).sum(), AROUND_ZERO),
    (
        "eigenvalues",
        |x| matrix(x).symmetric_eigen().0.exp().sum() + matrix(x).symmetric_eigen().1.powi(4).sum(),
        AROUND_ZERO,
    ),
    ("kernel", |x| GpKernel::matern52(x[0], x[1]).covariance(Real::from([x[2], 1.0.into()])).sum(), POSITIVE),
];

#[test]
fn hessians_match_differences() {
    const STEP: f64 = 1e-5;
    for (name, f, points) in CASES {
        let mut both = ad::compile(|x: Real| (ad::gradient(f, x), ad::hessian(f, x)), &[&[3]]).unwrap();
        let mut result = |k: usize, x: [f64; 3]| both.call(&x).unwrap().slice(k).unwrap().to_vec();
        for &point in *points {
            println!("{name} at {point:?}");
            let mut numeric = vec![];
            for k in 0..3 {
                let moved = |step: f64| std::array::from_fn(|j| point[j] + if j == k { step } else { 0.0 });
                let (above, below) = (result(0, moved(STEP)), result(0, moved(-STEP)));
                numeric.extend(above.iter().zip(below).map(|(above, below)| (above - below) / (2.0 * STEP)));
            }
            assert_within(1e-6, &result(1, point), &numeric);
        }
    }
}
