//! That each optimisation fires, and stays away where it must. The conformance suite checks what the results mean.

use super::{log_density_with_gradient, optimize};
use crate::ir::{interpret, trace, Combine, Dtype, Function, Inst, Node, Op, Options, Tensor, Type, Unary};
use crate::{traced, ErrorKind, Int, Real};

fn function(shape: &[usize], body: impl FnOnce(Real) -> Real) -> Function {
    trace::function("f", &[Type::new(Dtype::F64, shape)], Options::default(), |args| vec![body(Real(args[0])).0])
        .unwrap()
}

fn names<'f>(insts: impl IntoIterator<Item = &'f Inst>) -> String {
    let computed =
        insts.into_iter().filter(|inst| !matches!(inst.op, Op::Const(_) | Op::Data(_)) && !inst.op.is_view());
    computed.map(|inst| inst.op.to_string()).collect::<Vec<_>>().join(" ")
}

/// The operations that are left, regions included, without constants and views.
fn operations(shape: &[usize], body: impl FnOnce(Real) -> Real) -> String {
    let (optimized, mut insts) = (optimize(&function(shape, body)).unwrap(), vec![]);
    optimized.walk(&optimized.body, &mut |inst| insts.push(inst));
    names(insts)
}

#[test]
fn duplicates_are_shared_and_dead_code_is_dropped() {
    let optimized = optimize(&function(&[], |x| (x.ln(), x.exp() + x.exp() * (3.0 - Real::from(2.0))).1)).unwrap();
    assert_eq!(optimized.to_string(), "fn f (v0: f64) {\n  v1: f64 = exp v0\n  v2: f64 = add v1 v1\n  yield v2\n}");
}

#[test]
fn what_depends_on_data_alone_is_computed_once() {
    #[traced]
    fn smoothed(data: &[f64], x: Real) -> Real {
        let mut level = 0.0;
        for t in 0..data.len() {
            level = (0.5 * level + data[t]).tanh();
        }
        x * (level + Real::from(data).ln())
    }
    assert_eq!(operations(&[5], |x| smoothed(&[1.0, 2.0, 3.0, 4.0, 5.0], x)), "mul");
}

#[test]
fn filling_a_table_element_by_element_keeps_few_copies_of_it() {
    const LEN: usize = 10_000;
    let filled = function(&[], |x| {
        let fill = |table: Node, k: i64| table.scatter(&[k.into()], Combine::Set, (k as f64).into());
        (Real((0..LEN as i64).fold(Real::zeros(LEN).0, fill)) * x).sum()
    });
    let (unpruned, _) = super::simplify::simplify(&filled, super::FINISHING, false).unwrap();
    let copies = unpruned.insts(&unpruned.body).filter(|inst| matches!(inst.op, Op::Data(_))).count();
    assert!(copies < LEN / 4, "{copies}");
    let total = Tensor::scalar((LEN * (LEN - 1)) as f64);
    assert_eq!(interpret(&unpruned, vec![Tensor::scalar(2.0)]).unwrap(), [total]);
}

#[test]
fn an_operation_runs_before_its_operand_is_repeated() {
    let optimized = optimize(&function(&[], |x| x.broadcast_to(100).exp())).unwrap();
    let exp = optimized.insts(&optimized.body).find(|inst| inst.op == Op::Unary(Unary::Exp)).unwrap();
    assert!(optimized.ty(exp.results[0]).is_scalar());
}

#[test]
fn algebra_keeps_nan_and_infinity() {
    assert_eq!(operations(&[], |x| (x + 0.0) * 1.0), "");
    assert_eq!(operations(&[], |x| x * 0.0), "mul");
    assert_eq!(operations(&[], |x| x.exp() - x.exp()), "exp sub");
    assert_eq!(operations(&[], |x| x / 4.0), "mul");
    assert_eq!(operations(&[], |x| x / 3.0), "div");
    assert_eq!(operations(&[], |x| x.exp().ln()), "");
    assert_eq!(operations(&[], |x| x.ln().exp()), "ln exp");
    assert_eq!(operations(&[], |x| x.sqrt().powi(2)), "sqrt mul");
    assert_eq!(operations(&[], |x| x.weigh(2.0)), "mul");
    assert_eq!(operations(&[], |x| x.weigh(f64::INFINITY)), "weigh");
}

#[test]
fn a_gaussian_takes_its_constants_out_of_the_sum() {
    // So few rows are not collapsed.
    let y: Vec<f64> = (0..30).map(f64::from).collect();
    let density = function(&[2], |p| {
        let z = (&y - p[0]) * p[1].recip();
        (-0.5 * (z * z) - p[1].ln()).sum()
    });
    let gradient = log_density_with_gradient(&density).unwrap();
    let on_rows =
        gradient.insts(&gradient.body).filter(|inst| inst.args.iter().any(|&arg| gradient.ty(arg).len() == 30));
    assert_eq!(names(on_rows), "sub mul mul reduce.add[0] mul reduce.add[0] reduce.add[0]");
}

#[test]
fn independent_iterations_become_array_code() {
    #[traced]
    fn grid(x: Real) -> Real {
        let mut table = Real::zeros([6, 5]);
        for i in 0..6 {
            for j in (0..5).rev() {
                table[[i, j]] = (x[i] - x[j + 1]).exp();
            }
        }
        table
    }
    let left = operations(&[6], grid);
    assert!(!left.contains("loop") && !left.contains("check"), "{left}");
}

#[test]
fn a_recurrence_keeps_only_its_chain() {
    #[traced]
    fn filtered(x: Real) -> Real {
        let mut level = 1.0;
        let mut total = 0.0;
        for t in 0..x.len() {
            level = x[t].exp() + 0.9 * level;
            total += level.ln();
        }
        total
    }
    let gradient = log_density_with_gradient(&function(&[100], filtered)).unwrap();
    let loops = gradient.insts(&gradient.body).filter(|inst| inst.op == Op::Loop { limit: 100 });
    let bodies: Vec<String> = loops.map(|inst| names(gradient.insts(&inst.regions[0]))).collect();
    assert_eq!(bodies, ["gather mul add", "sub gather add mul"]);
}

#[test]
fn a_loop_that_updates_an_array_does_not_tape_it() {
    #[traced]
    fn walk(mut x: Real) -> Real {
        for t in 1..x.len() {
            x[t] = (x[t] * x[t - 1]).tanh();
        }
        x.sum()
    }
    let gradient = log_density_with_gradient(&function(&[1000], walk)).unwrap();
    gradient.walk(&gradient.body, &mut |inst| {
        assert!(inst.results.iter().all(|&it| gradient.ty(it).len() <= 1000), "{gradient}")
    });
}

#[test]
fn an_index_check_is_proved_settled_or_kept() {
    #[traced]
    fn lagged(x: Real, lag: i64, guard: i64) -> Real {
        let mut total = 0.0;
        for t in 0..x.len() {
            if t >= guard {
                total += x[t - lag];
            }
        }
        total
    }
    assert!(!operations(&[9], |x| lagged(x, 0, 3)).contains("check"));
    let run = |guard| interpret(&optimize(&function(&[9], |x| lagged(x, 1, guard)))?, vec![Tensor::full(&[9], 1.0)]);
    assert_eq!(run(0).unwrap_err().kind(), ErrorKind::Index);
    assert_eq!(run(1).unwrap(), [Tensor::scalar(8.0)]);
    assert_eq!(optimize(&function(&[9], |x| x[&[0, 9, 1][..]])).unwrap_err().kind(), ErrorKind::Index);
    assert!(operations(&[9], |x| x[Int(x.sum().0.convert(Dtype::I64))]).contains("check"));
}
