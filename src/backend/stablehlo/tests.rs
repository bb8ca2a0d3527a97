//! What can be checked without XLA. The conformance suite runs the text.

use super::printer::narrowed;
use super::*;
use crate::ir::{
    interpret, repeat, trace, Binary, Combine, Compare, Dtype, Law, Node, Op, Severity, Step, Type, Unary,
};
use crate::lang::{CustomOp, Int, Real};
use crate::{Error, ErrorKind};

fn traced(name: &str, args: &[Tensor], body: impl FnOnce(&[Node]) -> Vec<Node>) -> Function {
    let params: Vec<Type> = args.iter().map(|arg| arg.ty().clone()).collect();
    trace::function(name, &params, Default::default(), body).unwrap()
}

/// What the interpreter makes of the lowered function: its results, or the message of its status.
fn lowered(function: &Function, args: &[Tensor]) -> Result<Vec<Tensor>, String> {
    let (module, lowered) = (emit(function, &Options::default()).unwrap(), lower::lower(function, &Options::default()));
    let mut results = interpret(&lowered.unwrap().main, [&module.data, args].concat()).unwrap();
    let status = results.split_off(results.len() - 2);
    module.failure(&status[0], &status[1]).map_or(Ok(results), Err)
}

#[test]
fn a_module_takes_its_data_first_and_gives_its_status_last() {
    let data = Tensor::of(&[2], [1.5, 2.5]);
    let function = traced("a \"b\"\nμ", &[Tensor::of(&[2], [true, false])], |x| {
        vec![x[0].select(Node::data(data.clone()), f64::NEG_INFINITY)]
    });
    let module = emit(&function, &Options::default()).unwrap();
    assert_eq!(module.data, [data]);
    let lines: Vec<&str> = module.text.lines().map(str::trim).collect();
    assert_eq!(
        lines[1..5],
        [
            "func.func public @main(%arg0: tensor<2xf64>, %arg1: tensor<2xi1>) -> \
             (tensor<2xf64>, tensor<3xi64>, tensor<1xf64>) attributes {genjit.name = \"a \\22b\\22\\0A\\CE\\BC\"} {",
            "%1 = \"stablehlo.constant\"() {value = dense<0xFFF0000000000000> : tensor<f64>} : () -> (tensor<f64>)",
            "%2 = \"stablehlo.broadcast_in_dim\"(%1) {broadcast_dimensions = array<i64>} : (tensor<f64>) -> (tensor<2xf64>)",
            "%3 = \"stablehlo.select\"(%arg1, %arg0, %2) : (tensor<2xi1>, tensor<2xf64>, tensor<2xf64>) -> (tensor<2xf64>)",
        ]
    );
}

#[test]
fn single_precision_keeps_guards_off_their_bounds() {
    let wide = [f64::MIN, 1e-300, 1f64.next_down(), 1f64.next_up(), -0.0, 1.0, 0.1, f64::INFINITY];
    let narrow = [f32::MIN, f32::MIN_POSITIVE, 1f32.next_down(), 1f32.next_up(), -0.0, 1.0, 0.1, f32::INFINITY];
    assert_eq!(wide.map(|x| narrowed(x).to_bits()), narrow.map(f32::to_bits));
}

#[test]
fn lowering_keeps_the_meaning() {
    let args = [Tensor::of(&[4, 4], (0..16).map(|k| 3.0 * f64::from(k * k).sin())), Tensor::of(&[4], [2i64, -1, 0, 2])];
    let function = traced("case", &args, |a| {
        let stacked = repeat(3i64.into(), 3, &[], |k, _| Step::next(vec![], vec![a[0].gather(&[k])])).stacks[0];
        let functions = [Unary::LnGamma, Unary::Digamma, Unary::Erfc, Unary::Trunc].map(|op| (a[0] + 0.1).unary(op));
        let factors = [Op::Lu, Op::Eigen].map(|op| Node::apply(op, &a[..1]));
        let integers = [Binary::Div, Binary::Rem, Binary::ChildKey].map(|op| Node::from(7i64).binary(op, a[1]));
        let uniform = Node::draw(Law::Uniform, 1i64.into(), 2i64.into(), &[], &[5]);
        [&functions[..], &factors, &integers, &[stacked, uniform, a[0].scatter(&a[1..], Combine::Set, -a[0])]].concat()
    });
    for (found, expected) in lowered(&function, &args).unwrap().iter().zip(interpret(&function, args.to_vec()).unwrap())
    {
        assert_eq!(found.ty(), expected.ty());
        let is_close = |(x, y): (f64, f64)| (x - y).abs() < 1e-12;
        let agree = found.to_f64s().into_iter().zip(expected.to_f64s()).all(is_close);
        assert!(if found.ty().dtype == Dtype::F64 { agree } else { *found == expected }, "{found:?}, not {expected:?}");
    }
}

#[test]
fn a_status_gives_the_native_message() {
    let args = [Tensor::of(&[3], [1.0, 2.0, 3.0]), Tensor::of(&[2, 2], [0i64, 1, -4, 9])];
    let function = traced("case", &args, |a| vec![Real(a[0]).index_axis(0, Int(a[1])).0]);
    let native = interpret(&function, args.to_vec()).unwrap_err().to_string();
    assert!(native.contains("-4") && native.contains("[1, 0]") && native.contains(file!()), "{native}");
    assert_eq!(lowered(&function, &args), Err(native));
}

#[test]
fn an_address_stays_text_in_a_message() {
    let (address, args) = ("true {0} %arg0 \"1.0\"", [Tensor::scalar(false)]);
    let function = traced("case", &args, |x| {
        x[0].check(Severity::Fatal, x, move |found| {
            Error::new(ErrorKind::Data, format!("it is {}", found.values[0])).for_address(address)
        });
        vec![]
    });
    assert!(lowered(&function, &args).unwrap_err().starts_with(&format!("`{address}`: it is false (at src/")));
    assert!(!emit(&function, &Options::default()).unwrap().text.contains("{0}"));
}

#[test]
fn a_wording_that_depends_on_the_values_is_offered_with_the_others() {
    let args = [Tensor::scalar(-2.0)];
    let function = traced("case", &args, |x| {
        x[0].compare(Compare::Eq, 0.0).check(Severity::Rejects, x, |found| {
            let side = if found.values[0].to_f64() < 0.0 { "low" } else { "high" };
            Error::new(ErrorKind::Parameter, format!("{} is too {side}", found.values[0]))
        });
        vec![]
    });
    assert!(lowered(&function, &args).unwrap_err().starts_with("-2.0 is too high; or -2.0 is too low (at src/"));
}

#[test]
fn a_custom_operation_without_a_fragment_is_refused_at_its_line() {
    let op = CustomOp::new("twice", |shapes| Ok(shapes[0].clone()), |x| Ok(&x[0] * 2.0));
    let op = op.vjp(|_, _, cotangent| Ok(vec![&cotangent * 2.0]));
    let with_value = op.clone().stablehlo("%0 = stablehlo.add %arg0, %arg0 : !arg0\nreturn %0 : !arg0");
    for (op, method) in [(op, "`CustomOp::stablehlo`"), (with_value, "`CustomOp::stablehlo_vjp`")] {
        let (function, line) = (traced("case", &[Tensor::scalar(1.0)], |x| vec![op.call([Real(x[0])]).0]), line!());
        let gradient = crate::autodiff::value_and_gradient(&function, Default::default()).unwrap();
        let error = emit(&gradient, &Options::default()).err().unwrap();
        assert_eq!((error.kind(), error.location().unwrap().line()), (ErrorKind::Unsupported, line));
        assert!(error.to_string().starts_with("`twice` cannot be exported") && error.to_string().contains(method));
    }
}
