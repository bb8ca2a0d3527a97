//! Values and first derivatives against mpmath, from tests/fixtures/special.py, and second derivatives against the first.

use crate::ad;
use crate::backend::Compiled;
use crate::ir::{interpret, trace, Function, Node, Options, Tensor, Type};
use crate::lang::Real;
use crate::optimize::log_density_with_gradient;

const VALUE_TOLERANCE: f64 = 1e-10;
const GRADIENT_TOLERANCE: f64 = 1e-8;

type Special = fn(&[Real]) -> Real;

macro_rules! functions {
    (@call $name:ident [$($k:literal)*]) => {
        |x| x[0].$name($(x[$k]),*)
    };
    ($($($name:ident)+, $further:tt;)*) => {
        &[$($((stringify!($name), functions!(@call $name $further))),+),*]
    };
}

/// Each line ends in the positions of the further arguments.
const FUNCTIONS: &[(&str, Special)] = functions! {
    ln_1p exp_m1 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh, [];
    ln_gamma digamma erf erfc normal_cdf ln_normal_cdf normal_quantile normal_quantile_from_ln, [];
    ln_beta gamma_cdf gamma_ccdf ln_gamma_cdf ln_gamma_ccdf, [1];
    beta_cdf beta_ccdf ln_beta_cdf ln_beta_ccdf, [1 2];
    bessel_i ln_bessel_i ln_bessel_i_scaled bessel_k ln_bessel_k ln_bessel_k_scaled, [1];
};

/// The arguments, and the value followed by its derivative for each.
fn cases(name: &str) -> Vec<[Vec<f64>; 2]> {
    let numbers = |group: &str| group.split_whitespace().map(|number| number.parse().unwrap()).collect();
    let lines = include_str!("../../../tests/fixtures/special.txt").lines();
    let rows = lines.filter_map(|line| line.strip_prefix(name)?.strip_prefix(" | ")?.split_once('|'));
    rows.map(|(arguments, results)| [numbers(arguments), numbers(results)]).collect()
}

fn traced(inputs: &[Tensor], body: impl FnOnce(&[Real]) -> Vec<Node>) -> Function {
    let types: Vec<Type> = inputs.iter().map(|input| input.ty().clone()).collect();
    let body = |nodes: &[Node]| body(&nodes.iter().copied().map(Real).collect::<Vec<_>>());
    trace::function("special", &types, Options::default(), body).unwrap()
}

/// A derivative may also be off by what rounding moves the value, over a small relative change of the argument.
fn faults(name: &str, [arguments, expected]: &[Vec<f64>; 2], found: &[f64]) -> Vec<String> {
    let is_right = |&k: &usize| {
        let allowed = match k {
            0 => VALUE_TOLERANCE * expected[0].abs(),
            _ => GRADIENT_TOLERANCE * expected[k].abs() + 1e-13 * (expected[0] / arguments[k - 1].max(1.0)).abs(),
        };
        found[k] == expected[k] || (found[k] - expected[k]).abs() <= allowed + 1e-300 || expected[k].is_nan()
    };
    let describe = |k| format!("{name}{arguments:?}: result {k} is {:e}, not {:e}", found[k], expected[k]);
    (0..expected.len()).filter(|k| !is_right(k)).map(describe).collect()
}

/// All the cases of a function go through one array as native code, and one at a time through the interpreter.
#[test]
fn values_and_derivatives_match() {
    let mut all = vec![];
    for &(name, function) in FUNCTIONS {
        let cases = cases(name);
        let column = |k: usize| Tensor::of(&[cases.len()], cases.iter().map(|case| case[0][k]));
        let columns: Vec<Tensor> = (0..cases[0][0].len()).map(column).collect();
        let summed = traced(&columns, |x| {
            let values = function(x);
            vec![values.sum().0, values.0]
        });
        let native = Compiled::new(&log_density_with_gradient(&summed).unwrap()).unwrap().call(&columns).unwrap();
        let scalars = |case: &[Vec<f64>; 2]| case[0].iter().map(|&x| Tensor::scalar(x)).collect::<Vec<_>>();
        let single = traced(&scalars(&cases[0]), |x| vec![function(x).0]);
        let single = log_density_with_gradient(&single).unwrap();
        for (row, case) in cases.iter().enumerate() {
            let interpreted: Vec<f64> =
                interpret(&single, scalars(case)).unwrap().iter().flat_map(Tensor::to_f64s).collect();
            let native: Vec<f64> = native[1..].iter().map(|column| column.get(row).to_f64()).collect();
            all.extend([native, interpreted].iter().flat_map(|found| faults(name, case, found)));
        }
    }
    assert!(all.is_empty(), "{}", all.join("\n"));
}

/// A loop's own slopes are traced code, so they have slopes in turn.
#[test]
fn second_derivatives_match_differences_of_the_first() {
    let names = ["erf", "ln_normal_cdf", "normal_quantile", "ln_beta", "ln_gamma_cdf", "ln_beta_cdf"];
    let is_chosen = |name: &str| names.contains(&name) || name.starts_with("ln_bessel") && !name.ends_with("scaled");
    for &(name, function) in FUNCTIONS.iter().filter(|function| is_chosen(function.0)) {
        let (cases, step) = (cases(name), 1e-6);
        let count = cases[0][0].len();
        let point = |x: &[f64]| vec![Tensor::of(&[count], x.iter().copied())];
        let direction = &[1.0, -0.7, 0.4][..count];
        let derivatives = traced(&point(&cases[0][0]), |x| {
            let value =
                |x: Real| function(&(0..count).map(|k| Real(x.0.gather(&[(k as i64).into()]))).collect::<Vec<_>>());
            let (gradient, curvature) = ad::jvp(|x| ad::gradient(value, x), x[0], direction.into());
            vec![gradient.0, curvature.0]
        });
        for [x, _] in cases[..3].iter().filter(|[x, _]| x.iter().all(|&x| x == 0.0 || x.abs() > 1e-3)) {
            let at = |shift: f64| {
                let moved: Vec<f64> = x.iter().zip(direction).map(|(x, direction)| x + shift * direction).collect();
                interpret(&derivatives, point(&moved)).unwrap().iter().map(Tensor::to_f64s).collect::<Vec<_>>()
            };
            let (before, here, after) = (at(-step), at(0.0), at(step));
            for (k, found) in here[1].iter().enumerate() {
                let expected = (after[0][k] - before[0][k]) / (2.0 * step);
                assert!(
                    (found - expected).abs() < 1e-6 * (1.0 + expected.abs()),
                    "{name}{x:?}: {found} is not {expected}"
                );
            }
        }
    }
}

#[test]
fn edges_give_limits_and_what_is_undefined_gives_nan() {
    const INF: f64 = f64::INFINITY;
    const NAN: f64 = f64::NAN;
    let edges: &[(&str, &[f64], f64)] = &[
        ("erf", &[-INF], -1.0),
        ("ln_normal_cdf", &[-INF], -INF),
        ("ln_normal_cdf", &[INF], 0.0),
        ("normal_quantile", &[0.0], -INF),
        ("normal_quantile", &[1.0], INF),
        ("normal_quantile", &[1.5], NAN),
        ("normal_quantile_from_ln", &[0.0], INF),
        ("normal_quantile_from_ln", &[-INF], -INF),
        ("normal_quantile_from_ln", &[0.1], NAN),
        ("ln_beta", &[-0.5, 2.0], NAN),
        ("ln_beta", &[0.0, 2.0], INF),
        ("gamma_cdf", &[0.0, 2.0], 0.0),
        ("gamma_cdf", &[-1.0, 2.0], 0.0),
        ("gamma_cdf", &[INF, 2.0], 1.0),
        ("gamma_cdf", &[1.0, -0.5], NAN),
        ("beta_cdf", &[0.0, 2.0, 3.0], 0.0),
        ("beta_cdf", &[1.0, 2.0, 3.0], 1.0),
        ("beta_ccdf", &[1.5, 2.0, 3.0], 0.0),
        ("beta_cdf", &[0.5, 2.0, 0.0], NAN),
        ("bessel_i", &[0.0, 0.0], 1.0),
        ("bessel_i", &[0.0, 200.0], 0.0),
        ("bessel_i", &[INF, 1.0], INF),
        ("bessel_i", &[-1.0, 1.0], NAN),
        ("ln_bessel_i", &[200.0, -1.5], NAN),
        ("bessel_k", &[0.0, 0.0], INF),
        ("bessel_k", &[INF, 1.0], 0.0),
        ("bessel_k", &[-1.0, 1.0], NAN),
    ];
    let value = |name: &str, arguments: &[f64]| {
        let function = FUNCTIONS.iter().find(|function| function.0 == name).unwrap().1;
        let inputs: Vec<Tensor> = arguments.iter().map(|&x| Tensor::scalar(x)).collect();
        interpret(&traced(&inputs, |x| vec![function(x).0]), inputs).unwrap()[0].get(0).to_f64()
    };
    for &(name, arguments, expected) in edges {
        let found = value(name, arguments);
        assert!(found == expected || (found.is_nan() && expected.is_nan()), "{name}{arguments:?} is {found}");
    }
    for &(name, _) in FUNCTIONS {
        let [ordinary, _] = cases(name).remove(0);
        for k in 0..ordinary.len() {
            let arguments = [&ordinary[..k], &[NAN], &ordinary[k + 1..]].concat();
            assert!(value(name, &arguments).is_nan(), "{name}{arguments:?}");
        }
    }
}
