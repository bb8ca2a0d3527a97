//! Events that share a matrix, and shapes that do not fit.

use super::super::errors::{assert_error, use_everything};
use super::super::*;
use super::{location, symmetric};
use crate::dist::*;
use crate::ir::Op;
use crate::optimize::optimize;
use crate::ErrorKind;

#[test]
fn means_and_matrices_broadcast_along_different_axes() {
    let (means, scales) = ([0.5, -1.0], [1.0, 2.0, 4.0]);
    let x: Vec<f64> = (0..36).map(|k| f64::from(k).sin()).collect();
    let found = run(&[], |_| {
        let normal = |m: Real, s: Real| erased(MultiNormal::new(location(m), symmetric(s, 0.25.into())));
        let whole = normal(Real::from(means).reshape([1, 2]), Real::from(scales).reshape([3, 1]));
        let one = |k: usize| observe(&normal(means[k % 2].into(), scales[k / 2 % 3].into()), &x[3 * k..3 * k + 3]);
        [observe(&erased(whole.iid(2)), &x)].into_iter().chain((0..12).map(one)).collect()
    });
    let found = found.unwrap();
    assert_close(&found[0], &found[1..].concat(), 1e-14, "one by one");
}

#[test]
fn a_shared_matrix_is_factorised_once() {
    let function = traced(&scalars(&[2.0]), |s| {
        let site = MultiNormal::new(Real::zeros([50, 3]), symmetric(s[0], 0.25.into())).iid(4);
        vec![observe(&erased(site), vec![1.0; 600])]
    });
    let function = optimize(&function.unwrap()).unwrap();
    let mut counts = [0; 3];
    function.walk(&function.body, &mut |inst| match inst.op {
        Op::Cholesky => counts[0] += 1,
        Op::Solve { .. } => counts[1] += 1,
        Op::Loop { .. } => counts[2] += 1,
        _ => {}
    });
    assert_eq!(counts, [1, 1, 0], "{function}");
}

#[test]
fn conditioned_normals_are_the_named_distributions() {
    let x = [0.6, -0.6, 0.0, 1.0, 1.0, -2.0];
    let found = run(&[], |_| {
        let scales = Real::from([[1.0], [2.0]]).broadcast_to([2, 1]);
        vec![
            observe(&erased(Normal::new(Real::zeros([2, 3]), scales).iid(()).sum_to_zero()), x),
            observe(&erased(ZeroSumNormal::new([1.0, 2.0], 3)), x),
            observe(&erased(Normal::new(0.0, 2.0).iid([2, 3]).sum_to_zero()), x),
            observe(&erased(ZeroSumNormal::new(2.0, 3).iid(2)), x),
            observe(&erased(Normal::new(0.0, 5.0).iid([1, 2]).unit_vector()), [0.6, 0.8]),
        ]
    });
    let found = found.unwrap();
    assert_eq!((&found[0], &found[2]), (&found[1], &found[3]));
    assert_close(&found[4], &[-std::f64::consts::TAU.ln()], 1e-15, "circle");
    let off_centre = run(&[], |_| use_everything(&erased(Normal::new(1.0, 1.0).iid(3).unit_vector())));
    assert_error(off_centre, ErrorKind::Parameter, "before `.unit_vector()` must be 0, but is 1.0");
}

#[test]
fn components_of_a_mixture_keep_their_own_totals() {
    let mixed = || erased(Mixture::new([0.25, 0.75], [1, 2].map(|n| Multinomial::new(n, [0.5, 0.5]))).iid(2));
    let found = run(&[], |_| vec![Real(observe(&mixed(), [1.0, 0.0, 1.0, 1.0])).exp().0]);
    assert_close(&found.unwrap()[0], &[0.125, 0.375], 1e-15, "mixture");
    let outside = run(&[], |_| vec![observe(&mixed(), [1.0, 0.0, 2.0, 1.0])]);
    assert_error(outside, ErrorKind::Data, "a vector of counts must sum to 1 or 2, but sums to 3");
}

#[test]
fn shapes_that_do_not_fit_fail_at_the_callers_line() {
    let (unit, zeros) = (Real::identity, |shape: &[usize]| Real::zeros(shape));
    let misfits: [(&dyn Fn() -> Batch, u32, &str); 12] = [
        (&|| erased(MultiNormal::new([0.0; 2], unit(3))), line!(), "[2], which does not suit a covariance"),
        (&|| erased(MultiNormal::precision(0.0, [1.0; 3])), line!(), "square matrix, but has shape [3]"),
        (&|| erased(MultiNormal::cholesky(0.0, unit(0))), line!(), "but has shape [0, 0]"),
        (&|| erased(MultiNormal::new(zeros(&[4, 2]), zeros(&[3, 2, 2]))), line!(), "shapes [4] and [3]"),
        (&|| erased(MultiStudentT::new([3.0; 2], zeros(&[4, 2]), unit(2))), line!(), "shapes [2] and [4]"),
        (&|| erased(Wishart::new(5.0, zeros(&[2, 3]))), line!(), "scale of Wishart must be a non-empty square"),
        (&|| erased(Lkj::cholesky(0, 2.0)), line!(), "size of Lkj must be at least 1, but is 0"),
        (&|| erased(Flat::unit_vector(1)), line!(), "size of Flat::unit_vector must be at least 2"),
        (&|| erased(Multinomial::new(3, 0.5)), line!(), "non-empty vector of categories, not shape []"),
        (&|| erased(DirichletMultinomial::new([3, 4], zeros(&[3, 2]))), line!(), "shapes [2] and [3]"),
        (&|| erased(GaussianRandomWalk::new([1.0; 2], 5).drift([0.0; 5])), line!(), "shapes [2] and [5]"),
        (&|| erased(Normal::new(0.0, [1.0, 2.0]).iid(3).sum_to_zero()), line!(), "[3, 2] and the scale [2]"),
    ];
    for (build, line, text) in misfits {
        let error = assert_error(run(&[], |_| use_everything(&build())), ErrorKind::Shape, text);
        assert_eq!(error.location().map(|at| (at.file(), at.line())), Some((file!(), line)), "{error}");
    }
    for size in [1 << 16, usize::MAX] {
        assert_error(run(&[], |_| use_everything(&erased(Lkj::new(size, 1.0)))), ErrorKind::Limit, "passes the limit");
    }
}
