mod errors;
mod functions;
mod host;
mod plain;
mod sites;
mod state;

use super::{nodes_of, Real, Traced};
use crate::autodiff::value_and_gradient;
use crate::ir::{interpret, trace, Dtype, Function, Op, Options, Tensor, Type};
use crate::Result;

/// Traces a function of one number.
fn traced<T: Traced>(body: impl FnOnce(Real) -> T) -> Result<Function> {
    let options = Options { limited: true, ..Options::default() };
    let function = trace::function("test", &[Type::scalar(Dtype::F64)], options, |x| nodes_of(&body(Real(x[0]))))?;
    function.verify("tracing").unwrap();
    Ok(function)
}

/// The elements of all the results, in order.
fn run(function: &Function, x: f64) -> Result<Vec<f64>> {
    Ok(interpret(function, vec![Tensor::scalar(x)])?.iter().flat_map(Tensor::to_f64s).collect())
}

#[track_caller]
fn eval<T: Traced>(x: f64, body: impl FnOnce(Real) -> T) -> Vec<f64> {
    run(&traced(body).unwrap(), x).unwrap()
}

/// The value and the derivative.
#[track_caller]
fn slope(x: f64, body: impl FnOnce(Real) -> Real) -> Vec<f64> {
    run(&value_and_gradient(&traced(body).unwrap(), Options::default()).unwrap(), x).unwrap()
}

fn count(function: &Function, is_counted: impl Fn(&Op) -> bool) -> usize {
    let mut count = 0;
    function.walk(&function.body, &mut |inst| count += usize::from(is_counted(&inst.op)));
    count
}
