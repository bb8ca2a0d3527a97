//! The transformations, against closed forms.

use genjit::prelude::*;
use genjit::CustomOp;

use super::*;

/// (x₀·x₁, x₁², exp x₀)
fn three_of_two(x: Real) -> Real {
    Real::from([x[0] * x[1], x[1] * x[1], x[0].exp()])
}

#[test]
fn products_and_jacobians() {
    let (x, e) = ([0.5, 3.0], 0.5f64.exp());
    assert_close(&at(&x, |x| ad::jvp(three_of_two, x, [1.0, -2.0].into()).1), &[2.0, -12.0, e]);
    assert_close(&at(&x, |x| ad::vjp(three_of_two, x, [1.0, -2.0, 2.0].into()).1), &[3.0 + 2.0 * e, -11.5]);
    assert_close(&at(&x, |x| ad::jacobian(three_of_two, x)), &[3.0, 0.5, 0.0, 6.0, e, 0.0]);
    let two_of_three = |x: Real| three_of_two(x[1..] + x[0])[..2];
    assert_close(&at(&[0.0, 0.5, 3.0], |x| ad::jacobian(two_of_three, x)), &[3.5, 3.0, 0.5, 6.0, 0.0, 6.0]);
}

#[test]
fn a_jacobian_has_the_axes_of_the_result_and_then_those_of_the_point() {
    for (shape, expected) in [(&[2, 3][..], &[3, 2, 3][..]), (&[4, 0], &[0, 4, 0]), (&[1, 2], &[2, 1, 2])] {
        let mut f = ad::compile(|x: Real| ad::jacobian(|x| x.sum_axis(0), x), &[shape]).unwrap();
        let jacobian = f.call(ndarray::ArrayD::<f64>::zeros(shape)).unwrap().array(0).unwrap();
        assert_eq!(jacobian.shape(), expected);
        assert!(jacobian.indexed_iter().all(|(at, &slope)| slope == f64::from(at[0] == at[2])));
    }
}

#[test]
fn the_hessian_of_rosenbrocks_function() {
    let banana = |x: Real| (1.0 - x[0]).powi(2) + 100.0 * (x[1] - x[0] * x[0]).powi(2);
    assert_close(&at(&[1.0, 1.0], |x| ad::hessian(banana, x)), &[802.0, -400.0, -400.0, 200.0]);
    assert_close(&at(&[1.0, 1.0], |x| ad::hessian_vector_product(banana, x, [1.0, 3.0].into())), &[-398.0, 200.0]);
}

#[derive(Clone, Traced)]
struct Polynomial {
    coefficients: Vec<Real>,
    power: Int,
}

#[test]
fn a_gradient_has_the_structure_of_its_point() {
    let f = |p: Polynomial| p.coefficients[0] * p.coefficients[1].powi(p.power);
    let gradient = |a: Real, b: Real| ad::gradient(f, Polynomial { coefficients: vec![a, b], power: 3.into() });
    let mut gradient = ad::compile(gradient, &[&[], &[]]).unwrap();
    let results = gradient.call((5.0, 2.0)).unwrap();
    assert_close(&[results.scalar(0).unwrap(), results.scalar(1).unwrap()], &[8.0, 60.0]);
    assert_eq!(results.integers(2).unwrap()[[]], 0);
}

#[test]
fn nested_derivatives_keep_their_perturbations_apart() {
    type Slope = fn(&dyn Fn(Real) -> Real, Real) -> Real;
    let modes: [Slope; 2] = [|f, x| ad::gradient(f, x), |f, x| ad::jvp(f, x, 1.0.into()).1];
    for slope in modes {
        assert_eq!(value_and_slope(|x| x * slope(&|y| x + y, 1.0.into()))(3.0), [3.0, 1.0]);
        // The inner slope is x² + 2·x·y at y = x.
        assert_eq!(value_and_slope(|x| slope(&|y| x * x * y + x * y * y, x))(2.0), [12.0, 12.0]);
        assert_eq!(value_and_slope(|x| slope(&|y| slope(&|z| x * y * y * z * z, y), x))(2.0), [48.0, 72.0]);
    }
}

#[test]
fn a_stopped_value_is_constant_to_every_order() {
    let f = |x: Real| x * x * ad::stop_gradient(x);
    assert_eq!(value_and_slope(f)(3.0), [27.0, 18.0]);
    assert_eq!(value_and_slope(|x| ad::gradient(f, x))(3.0), [18.0, 6.0]);
    assert_eq!(value_and_slope(|x| x + ad::stop_gradient(x.sqrt()))(0.0), [0.0, 1.0]);
}

#[test]
fn either_rule_of_a_custom_operation_serves_both_modes() {
    let product = || CustomOp::new("product", |shapes| Ok(shapes[0].clone()), |x| Ok(&x[0] * &x[1]));
    let by_vjp = product().vjp(|x, _, dy| Ok(vec![&x[1] * &dy, &x[0] * &dy]));
    let by_jvp = product().jvp(|x, _, dx| Ok(&x[1] * &dx[0] + &x[0] * &dx[1]));
    for op in [by_vjp, by_jvp] {
        let cubed = |x: Real| op.call([x, x * x]);
        assert_eq!(at(&[2.0, -3.0], |x| ad::jvp(cubed, x, [1.0, 2.0].into()).1), [12.0, 54.0]);
        assert_eq!(at(&[2.0, -3.0], |x| ad::vjp(cubed, x, [1.0, 2.0].into()).1), [12.0, 54.0]);
    }
}

#[test]
fn wrong_shapes_are_errors_at_their_line() {
    let error = |f: fn(Real) -> Real| ad::compile(f, &[&[2]]).unwrap_err();
    let found = error(|x| ad::gradient(three_of_two, x));
    assert_error(found, ErrorKind::Shape, "one number, but this one gives shape [3]", "ad::gradient");
    let found = error(|x| ad::hessian(three_of_two, x));
    assert_error(found, ErrorKind::Shape, "gives shape [3]", "ad::hessian");
    let found = error(|x| ad::jvp(three_of_two, x, x[0]).1);
    assert_error(found, ErrorKind::Shape, "the tangent has shape [], but the point has shape [2]", "ad::jvp");
    let found = error(|x| ad::vjp(three_of_two, x, x).1);
    assert_error(found, ErrorKind::Shape, "the cotangent has shape [2], but the result has shape [3]", "ad::vjp");
    let found = error(|x| ad::hessian_vector_product(|x| x.sum(), x, three_of_two(x)));
    assert_error(found, ErrorKind::Shape, "has shape [3], but", "ad::hessian_vector_product");
    let mismatched = |x: Real| x + three_of_two(x);
    let found = ad::compile(|x: Real| ad::jacobian(mismatched, x), &[&[2]]).unwrap_err();
    assert_error(found, ErrorKind::Shape, "[2] and [3]", "x + three_of_two(x)");
}

#[traced]
fn guarded(x: Real, i: Int) -> Real {
    if i < 2 {
        ad::gradient(|x| x[i] * x[i], x)
    } else if i > 2 {
        ad::gradient(|x| x[Int::from(7)], x)
    } else {
        x
    }
}

#[test]
fn a_check_inside_a_derivative_fails_only_where_it_runs() {
    let mut f = ad::compile(guarded, &[&[2], &[]]).unwrap();
    assert_eq!(f.call((&[1.0, 4.0], 1)).unwrap().slice(0).unwrap(), [0.0, 8.0]);
    assert_eq!(f.call((&[1.0, 4.0], 2)).unwrap().slice(0).unwrap(), [1.0, 4.0]);
    assert_error(f.call((&[1.0, 4.0], -1)).unwrap_err(), ErrorKind::Index, "index -1", "x[i] * x[i]");
    assert_error(f.call((&[1.0, 4.0], 3)).unwrap_err(), ErrorKind::Index, "index 7", "Int::from(7)");
}
