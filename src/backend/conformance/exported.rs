//! What is particular to StableHLO: the operations that it lacks, XLA's rewrites, `f32`, checks and fragments.

use super::*;
use crate::autodiff::jvp;
use crate::backend::stablehlo::Precision;
use crate::dist::{Density, Dirichlet, Site};
use crate::ir::{branch, repeat, Binary, Combine, Compare, Op, PrecisionScope, Severity, Shared, Step, Unary, Window};
use crate::lang::special::mills;
use crate::lang::{CustomOp, Real};
use crate::{Error, ErrorKind};

/// Magnitudes from 10⁻³⁰ to 10³⁰, and a fine grid to 30, with both signs.
fn sweep() -> Tensor {
    let sizes = (-300..300).map(|k| 10f64.powf(f64::from(k) / 10.0)).chain((1..1500).map(|k| f64::from(k) * 0.019_97));
    vector(&sizes.flat_map(|x| [x, -x]).collect::<Vec<_>>())
}

#[test]
#[ignore = "needs XLA"]
fn functions_keep_their_digits_over_the_whole_line() {
    use Unary::*;
    let args = [sweep()];
    let each =
        |ops: &[Unary], of: fn(Node) -> Node| traced(&args, |x| ops.iter().map(|&op| of(x[0]).unary(op)).collect());
    let everywhere = each(&[Exp, ExpM1, Ln, Ln1p, Tanh, Softplus, Sigmoid, Erfc, Sin, Cos, Atan], |x| x);
    xla::assert_agrees(&everywhere, &args, OPERATION, f64::MIN_POSITIVE);
    xla::assert_agrees(&each(&[LnGamma, Digamma], |x| x.unary(Abs)), &args, OPERATION, 0.0);
    // Reflection subtracts, so beside the zeros below 0 only the absolute error is small.
    xla::assert_agrees(&each(&[LnGamma, Digamma], |x| x), &args, 1e-14, 1.0);
    let args = [vector(&[0.0, -0.0, -1.0, -7.0, -f64::MAX, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN])];
    xla::assert_agrees(&traced(&args, |x| vec![x[0].unary(LnGamma), x[0].unary(Digamma)]), &args, OPERATION, 0.0);
}

#[test]
#[ignore = "needs XLA"]
fn floats_are_not_rewritten_as_real_numbers() {
    let args = [1e300, 1e200, 800.0, -700.0, 49.0, 1e-20].map(|x| Tensor::full(&[9], x));
    let function = traced(&args, |args| {
        let [huge, large, up, down, whole, tiny] = std::array::from_fn(|k| Real(args[k]));
        let results = [
            huge / large / large,
            large / (huge / large),
            up.exp() * down.exp(),
            huge / up.exp(),
            (large * large).sqrt(),
            (whole / 49.0).floor(),
            (whole / whole.min_element()).floor(),
            (tiny + 1.0) - 1.0,
            (huge * 1e10) * 1e-10,
            (-whole).powf(4.0).powf(0.25),
        ];
        results.map(|result| result.0).to_vec()
    });
    xla::assert_agrees(&function, &args, OPERATION, 0.0);
}

#[test]
#[ignore = "needs XLA"]
fn constants_keep_every_bit() {
    let bits = [0x7FF8_0000_0000_0ABC, 0xFFF0 << 48, 1 << 63, 1, 0x3FB9_9999_9999_999B, 0x7FEF_FFFF_FFFF_FFFF];
    let constants: Vec<Scalar> =
        bits.map(|bits| f64::from_bits(bits).into()).into_iter().chain([i64::MIN.into()]).collect();
    let function = traced(&[], |_| constants.iter().map(|&constant| constant.into()).collect());
    let found = xla::run(&function, &[], Precision::F64);
    assert_eq!(found.unwrap(), constants.into_iter().map(Tensor::scalar).collect::<Vec<_>>());
}

#[test]
fn indices_clamp_from_any_distance_and_the_last_write_stays() {
    let far = [i64::MIN, -(1 << 32), 3, (1 << 32) + 1, i64::MAX, 3];
    for len in [5, 50] {
        let args = [reals(&[len, 2], 1), vector(&far), reals(&[6, 2], 2)];
        let function = traced(&args, |a| {
            let looped = repeat(6i64.into(), 6, &a[..1], |k, x| {
                let (index, row) = (a[1].gather(&[k]), a[2].gather(&[k]));
                Step::next(vec![x[0].scatter(&[index], Combine::Set, row)], vec![x[0].gather(&[index, index])])
            });
            let strided = Window { axis: 0, start: 4, step: -2, len: 3 };
            let three = a[2].slice(Window::range(0, 0..3));
            let whole = [Combine::Set, Combine::Mul].map(|combine| a[0].scatter(&[a[1]], combine, a[2]));
            let rest = vec![a[0].gather(&[a[1], a[1]]), a[0].update_slice(strided, Combine::Add, three)];
            [looped.state, looped.stacks, whole.to_vec(), rest].concat()
        });
        agrees(&function, &args);
    }
}

/// Repeated eigenvalues leave the vectors open, so the matrix is put together again.
#[test]
fn eigenvectors_of_awkward_matrices_rebuild_them() {
    let n = 12;
    let entries: [fn(f64, f64) -> f64; 5] = [
        |_, _| 0.0,
        |_, _| 1.0,
        |i, j| 1.0 / (i + j + 1.0),
        |i, j| f64::from((i - j).abs() == 1.0),
        |i, j| if i == j { 2.0 } else { 1e-9 * (i * j).sin() },
    ];
    for (entry, scale) in entries.into_iter().zip([1.0, 1e300, 1e-200, 1.0, 1.0]) {
        let matrix = Tensor::of(&[n, n], (0..n * n).map(|k| entry((k / n) as f64, (k % n) as f64)));
        let identity = Tensor::of(&[n, n], (0..n * n).map(|k| f64::from(k / n == k % n)));
        let body = |a: &[Node]| {
            let packed = Node::apply(Op::Eigen, &[a[0] * a[1]]);
            let (v, values) = (packed.slice(Window::range(0, 0..n)), packed.slice(Window::range(0, n..n + 1)));
            vec![(v * values).dot(v.transpose(&[1, 0])) / a[1], v.dot(v.transpose(&[1, 0]))]
        };
        conforms(&[matrix.clone(), Tensor::scalar(scale)], body, &[matrix, identity]);
    }
}

fn require_below(x: Node, bound: f64, more: &[Node]) {
    x.compare(Compare::Lt, bound).check(Severity::Fatal, &[&[x], more].concat(), move |found| {
        let values: Vec<String> = found.values.iter().map(Scalar::to_string).collect();
        Error::new(ErrorKind::Data, format!("{values:?} at {:?} is not below {bound}", found.element))
            .for_address("{y}")
    });
}

#[test]
#[ignore = "needs XLA"]
fn the_first_failure_is_reported_and_ends_an_endless_loop() {
    for (x, start) in [(1.0, 0.0), (7.5, 0.0), (1.0, f64::NAN), (3.0, -9.0)] {
        let args = [Tensor::of(&[2, 2], [0.0, 1.0, x, 2.0 * x]), Tensor::scalar(start)];
        let function = traced(&args, |a| {
            require_below(a[0], 7.0, &[]);
            repeat(i64::MAX.into(), i64::MAX as usize, &a[1..], |index, sum| {
                branch(Node::from(2i64).compare(Compare::Lt, index), |side| {
                    side.then(|| require_below(sum[0] + a[0], 20.0, &[index, sum[0]]));
                    vec![]
                });
                Step::next(vec![sum[0] + 1.0], vec![])
            });
            require_below(a[0], 0.0, &[]);
            vec![]
        });
        assert!(interpret(&function, args.to_vec()).is_err());
        xla::assert_agrees(&function, &args, 0.0, 0.0);
    }
}

#[test]
fn data_reach_callees_inside_loops() {
    let (shared, args) = (reals(&[7], 1), [reals(&[7], 2)]);
    let inner = Shared::new(traced(&args, |x| vec![x[0] * Node::data(shared.clone()) + Node::data(reals(&[7], 3))]));
    let call = |callee: &Shared<Function>, x: &[Node]| trace::emit(Op::Call(callee.clone()), x, vec![]).unwrap();
    let mut outer = traced(&args, |x| repeat(3i64.into(), 3, x, |_, x| Step::next(call(&inner, x), vec![])).state);
    outer.name = "\"} \\ \n} // μ".to_owned();
    let outer = Shared::new(outer);
    agrees(&traced(&args, |x| vec![call(&outer, &call(&inner, x))[0] - Node::data(shared.clone())]), &args);
}

/// y·√x, for an array x and a scalar y.
fn scaled_root(x: Node, y: Node) -> Node {
    let op = CustomOp::new("scaled_root", |shapes| Ok(shapes[0].clone()), |x| Ok(x[0].sqrt() * x[1].sum()))
        .vjp(|x, out, dy| Ok(vec![&dy * &out / &x[0] * 0.5, ndarray::arr0((x[0].sqrt() * dy).sum()).into_dyn()]))
        .stablehlo(
            "%root = stablehlo.sqrt %arg0 : !arg0
             %y = stablehlo.broadcast_in_dim %arg1, dims = [] : (!arg1) -> !arg0
             %out = stablehlo.multiply %root, %y : !arg0
             return %out : !arg0",
        )
        .stablehlo_vjp(
            "%twice = stablehlo.add %arg0, %arg0 : !arg0
             %slope = stablehlo.divide %arg2, %twice : !arg0
             %dx = stablehlo.multiply %slope, %arg3 : !arg0
             %root = stablehlo.sqrt %arg0 : !arg0
             %dy = stablehlo.dot_general %root, %arg3, contracting_dims = [0, 1] x [0, 1] : (!arg0, !arg3) -> tensor<!float>
             return %dx, %dy : !arg0, !arg1",
        );
    op.call([Real(x), Real(y)]).0
}

#[test]
#[ignore = "needs XLA"]
fn a_custom_operation_runs_as_its_fragments() {
    let args = [Tensor::of(&[2, 2], [1.0, 4.0, 9.0, 0.25]), Tensor::scalar(3.0)];
    let function = traced(&args, |a| vec![scaled_root(a[0], a[1]).unary(Unary::Sin).sum()]);
    let gradient = value_and_gradient(&function, Options::default()).unwrap();
    let expected = agrees(&gradient, &args);
    let forward = jvp(&function, &[true, true], Options::default()).unwrap();
    agrees(&forward, &[&args[..], &[reals(&[2, 2], 1), Tensor::scalar(0.5)]].concat());

    let narrow = xla::run(&gradient, &args, Precision::F32);
    assert_eq!(difference(&narrow.unwrap(), &expected, 1e-5, 1.0), None);
    let rejected = xla::run(&function, &[Tensor::full(&[2, 2], -1.0), args[1].clone()], Precision::F64);
    let message = rejected.unwrap_err().to_string();
    assert!(message.starts_with("`scaled_root` rejected its inputs: no reason was kept (at src/"), "{message}");
}

#[test]
#[ignore = "needs XLA"]
fn single_precision_is_near_double_precision() {
    use Unary::*;
    let args = [reals(&[6, 6], 1), integers(&[9], 0..6, 2)];
    let function = traced(&args, |a| {
        let square = a[0].dot(a[0].transpose(&[1, 0])) + crate::lang::linalg::matrix::identity(6);
        let x = a[0].gather(&[a[1]]) * 5.0 + 5.1;
        let functions = [Exp, Ln, Tanh, Softplus, Sigmoid, LnGamma, Digamma, Erfc, Atan, Trunc].map(|op| x.unary(op));
        let factors = [Op::Cholesky, Op::Lu, Op::Eigen].map(|op| Node::apply(op, &[square]));
        let guarded = (x * f64::INFINITY).binary(Binary::Min, f64::MAX) * 0.0;
        let uniform = Node::draw(crate::ir::Law::Uniform, 5i64.into(), 6i64.into(), &[], &[99]);
        [&functions[..], &factors, &[factors[0].solve(true, a[0]), x.convert(Dtype::I64), guarded, uniform]].concat()
    });
    let found = xla::run(&function, &args, Precision::F32);
    let (found, expected) = (found.unwrap(), interpret(&function, args.to_vec()).unwrap());
    assert_eq!(difference(&found, &expected, 2e-5, 1.0), None);
    assert!(difference(&found, &expected, 1e-9, 1.0).is_some());
}

#[test]
#[ignore = "needs XLA"]
fn tolerances_and_formulas_suit_single_precision() {
    let args = [reals(&[40, 5], 1), vector(&[-9.0, -11.0, -15.0, -19.0]), vector(&[1e-25, 1e20])];
    let body = |a: &[Node]| {
        let (simplexes, tail, extreme) = (Real(a[0]).softmax(), Real(a[1]), Real(a[2]));
        Dirichlet::new(Real::ones([40, 5])).batch().support().check_contains(simplexes.0);
        vec![tail.ln_normal_cdf().0, mills(-tail).0, extreme.asinh().0, extreme.hypot(extreme).0]
    };
    let double = traced(&args, body);
    assert!(xla::run(&double, &args, Precision::F32).is_err(), "some sum is rounded away from 1");
    let _single = PrecisionScope::new(true);
    let found = xla::run(&traced(&args, body), &args, Precision::F32).unwrap();
    assert_eq!(difference(&found, &interpret(&double, args.to_vec()).unwrap(), 2e-5, 0.0), None);
}

/// The copies of an array of 9,973 floats that XLA makes in the bodies of loops and branches.
fn copies_inside(compiled: &str) -> usize {
    let (inside, _entry) = compiled.split_once("\nENTRY").unwrap();
    inside.lines().filter(|line| line.contains("= f64[9973") && line.contains(" copy(")).count()
}

#[test]
#[ignore = "needs XLA"]
fn loops_update_their_arrays_in_place() {
    type Body = fn(Node, Node, Node) -> (Node, Node);
    let bodies: [(&str, Body); 6] = [
        ("recurrence", |t, x, sum| (x.scatter(&[t], Combine::Add, x.gather(&[t - 1i64])), sum)),
        ("read before", |t, x, sum| (x.scatter(&[t], Combine::Set, 1.0.into()), sum + x.gather(&[t - 1i64]))),
        ("read after", |t, x, sum| {
            let x = x.scatter(&[t], Combine::Set, sum);
            (x, sum * x.gather(&[t - 1i64]))
        }),
        ("exchange", |t, x, sum| {
            let (a, b) = (x.gather(&[t]), x.gather(&[t * 2i64]));
            (x.scatter(&[t], Combine::Set, b).scatter(&[t * 2i64], Combine::Set, a), sum + a)
        }),
        ("several", |t, x, sum| (x.scatter(&[Node::iota(3) * t], Combine::Set, sum), sum + x.gather(&[t]))),
        ("branch", |t, x, sum| {
            let arm = |side| vec![if side { x.scatter(&[t], Combine::Add, sum) } else { x }];
            (branch(x.gather(&[t]).compare(Compare::Lt, 0.0), arm)[0], sum + 1.0)
        }),
    ];
    let args = [reals(&[9973], 1), Tensor::scalar(0.5)];
    let copying = bodies.into_iter().filter(|(_, body)| {
        let function = traced(&args, |args| {
            let looped = repeat(9973i64.into(), 9973, args, |t, state| {
                let (x, sum) = body(t, state[0], state[1]);
                Step::next(vec![x, sum], vec![sum])
            });
            [looped.state, looped.stacks].concat()
        });
        xla::assert_agrees(&function, &args, PROGRAM, 1.0);
        copies_inside(&xla::compiled(&function, &args)) > 0
    });
    assert_eq!(copying.map(|(name, _)| name).collect::<Vec<_>>(), [""; 0]);
}
