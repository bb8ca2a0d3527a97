//! Matrices that do not suit, and shapes that do not fit.

use genjit::prelude::*;
use genjit::{Error, ErrorKind};

use crate::common::assert_error;

type Matrix = [[f64; 2]; 2];

const ASYMMETRIC: Matrix = [[1.0, 0.5], [0.25, 1.0]];
const INDEFINITE: Matrix = [[1.0, 2.0], [2.0, 1.0]];

fn failure<R>(model: Model<impl Fn() -> R>, given: Choices) -> Error {
    infer!(model, given = given, chains = 1, warmup = 10, draws = 10, seed = 1, progress = false).unwrap_err()
}

#[gen]
fn shifted(matrix: Matrix, function: fn(Real) -> Real) {
    let x = sample!("x", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(x + function(matrix.into()).sum(), 1.0));
}

#[test]
fn data_that_cannot_be_factorised_names_the_site_the_line_and_the_cause() {
    let fails = |matrix, function, code, says| {
        assert_error(
            failure(shifted(matrix, function), choices! { "y": 0.0 }),
            ErrorKind::Parameter,
            "y",
            code,
            &[says],
        );
    };
    let cholesky: fn(Real) -> Real = |a| a.cholesky();
    fails(
        ASYMMETRIC,
        cholesky,
        "a.cholesky()",
        "`cholesky` must be symmetric, but has 0.5 at [0, 1] and 0.25 at [1, 0]",
    );
    fails(INDEFINITE, cholesky, "a.cholesky()", "must be positive definite, but has an eigenvalue that is negative");
    fails([[1.0, 0.0], [0.0, -3.0]], cholesky, "a.cholesky()", "but has -3.0 on its diagonal");
    fails([[1.0, f64::INFINITY], [0.0, 1.0]], cholesky, "a.cholesky()", "must be finite, but has inf at [0, 1]");
    fails(ASYMMETRIC, |a| a.symmetric_eigen().0, "a.symmetric_eigen()", "must be symmetric");
    let (negative, says) = ([[1.0, 0.5], [0.5, -1.0]], "must be finite, but has NaN at [1, 1]");
    fails(negative, |a| a.sqrt().cholesky(), "a.sqrt().cholesky()", says);
    fails(negative, |a| a.sqrt().symmetric_eigen().0, "a.sqrt().symmetric_eigen()", says);
    fails([[1.0, 2.0], [2.0, 4.0]], |a| a.solve([1.0, 1.0]), "a.solve([1.0, 1.0])", "`solve` must have an inverse");
    fails([[0.1, 0.3], [0.7, 2.1]], |a| a.inverse(), "a.inverse()", "singular to rounding error");
    // 49 · (1 / 49) is not 1, so these equal rows do not cancel.
    fails([[49.0; 2]; 2], |a| 2.0 * a.ln_determinant(), "2.0 * a.ln_determinant()", "singular to rounding error");
    fails([[0.0; 2]; 2], |a| a.ln_determinant(), "|a| a.ln_determinant()", "`ln_determinant` must have an inverse");
    fails([[1.0, 0.0], [1.0, 0.0]], |a| a.solve_lower(a), "a.solve_lower(a)", "but has 0.0 on its diagonal");
    let kernel: fn(Real) -> Real = |a| GpKernel::matern32(1.0, -a[[0, 1]]).covariance(a);
    fails(INDEFINITE, kernel, "matern32", "length scale of GpKernel must be positive and finite, but is -2.0");
}

#[test]
fn shapes_that_do_not_fit_are_both_named() {
    let fails = |function, code, says| {
        let error = failure(shifted(INDEFINITE, function), choices! { "y": 0.0 });
        assert_error(error, ErrorKind::Shape, "y", code, &[says]);
    };
    fails(|a| a.row(0).cholesky(), "a.row(0).cholesky()", "needs a square matrix, not an array of shape [2]");
    fails(|a| a.slice(..1).inverse(), "a.slice(..1).inverse()", "shape [1, 2]");
    fails(|a| a.solve([1.0; 3]), "a.solve([1.0; 3])", "shapes [2, 2] and [3]");
    fails(|a| a.solve_upper(1.0), "a.solve_upper(1.0)", "shapes [2, 2] and []");
    fails(|a| a.solve_lower([[1.0; 2]; 3]), "a.solve_lower([[1.0; 2]; 3])", "shapes [2, 2] and [3, 2]");
    fails(|a| a.quad_form([1.0; 3]), "a.quad_form([1.0; 3])", "shapes [2, 2] and [3]");
    fails(|a| a.quad_form_diag([1.0]), "a.quad_form_diag([1.0])", "shapes [2, 2] and [1]");
    fails(|a| a.diag(), "a.diag()", "`diag` needs a vector, not an array of shape [2, 2]");
    fails(|a| GpKernel::matern12(1.0, 1.0).cross_covariance(a, [1.0; 2]), "matern12", "shapes [2, 2] and [2]");
    fails(
        |a| GpKernel::matern52(1.0, [1.0; 3]).covariance(a),
        "matern52",
        "shape [2], as a point has, but has shape [3]",
    );
}

#[gen]
fn scaled(matrix: Matrix) {
    let scale = sample!("scale", HalfNormal::new(1.0));
    sample!("y", MultiNormal::new(0.0, scale * matrix).iid(2));
}

#[test]
fn a_covariance_that_fails_at_every_start_is_an_error() {
    for (matrix, says) in [(INDEFINITE, "must be positive definite"), (ASYMMETRIC, "must be symmetric")] {
        let error = failure(scaled(matrix), choices! { "y": [[0.0; 2]; 2] });
        assert_error(error, ErrorKind::Start, "y", "scale * matrix", &["the covariance of MultiNormal", says]);
    }
}

#[gen]
fn observed() {
    let eta = sample!("eta", Gamma::new(2.0, 1.0));
    sample!("r", Lkj::new(2, eta).iid(2));
    sample!("counts", DirichletMultinomial::new([3, 4], eta * [[1.0, 2.0]]));
}

#[test]
fn an_observation_outside_its_support_names_its_event() {
    let (unit, counts) = ([[1.0, 0.0], [0.0, 1.0]], [[1, 2], [2, 2]]);
    let error = failure(observed(), choices! { "r": [unit, INDEFINITE], "counts": counts });
    assert_error(error, ErrorKind::Data, "r[1]", "Lkj::new", &["a correlation matrix must be positive definite"]);
    let error = failure(observed(), choices! { "r": [unit, unit], "counts": [[1, 2], [1, 2]] });
    assert_error(error, ErrorKind::Data, "counts[1]", "DirichletMultinomial::new", &["must sum to 4, but sums to 3"]);
}

#[gen]
fn factor_of(matrix: Matrix) {
    sample!("x", MultiNormal::cholesky(0.0, matrix));
}

#[test]
fn a_covariance_given_as_its_own_factor_is_refused() {
    let says = ["Cholesky factor of MultiNormal must be lower triangular, but has 0.5 at [0, 1]"];
    let error = failure(factor_of([[1.0, 0.5], [0.5, 1.0]]), choices! {});
    assert_error(error, ErrorKind::Parameter, "x", "MultiNormal::cholesky", &says);
}
