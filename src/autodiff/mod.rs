//! Differentiation, from IR to IR. A derivative is an ordinary function, so it can be differentiated again.
//!
//! [`forward`] carries a tangent beside each value. For reverse mode, [`prepare`] first cuts long loops into blocks. Then
//! [`tape`] makes every loop stack, and every branch yield, all the values that it computes. [`reverse`] sweeps backwards
//! and reads the ones that it needs; dropping dead code removes the rest. The modes share their elementwise [`slopes`].
//!
//! A value that does not reach the result adds exactly 0 to a derivative, even where its own slope is NaN or infinite, and
//! so does a tangent of 0: see [`adjoint::Adjoint::masked`].
//!
//! Each function here differentiates for the `f64` parameters that `active` marks, and traces with `options`.

mod activity;
mod adjoint;
mod checkpoint;
mod collectives;
mod decompositions;
mod forward;
mod origins;
mod parallel;
mod prepare;
mod primal;
mod pullback;
mod pushforward;
mod reverse;
mod scatter;
mod slopes;
mod tape;
mod triangular;
mod trigamma;

use self::activity::marked;
use self::adjoint::Adjoint;
use self::reverse::Sweep;
use crate::ir::{drop_dead_code, sink_broadcasts, trace, Dtype, Function, Node, Options, Type, Value};
use crate::{Error, ErrorKind, Result};

/// The [`gradient`] for all the `f64` parameters.
pub(crate) fn value_and_gradient(function: &Function, options: Options) -> Result<Function> {
    gradient(function, &floats(function, &function.body.params), options)
}

/// Gives the results of `function`, then the gradient of the first one, a scalar, for each active parameter.
pub(crate) fn gradient(function: &Function, active: &[bool], options: Options) -> Result<Function> {
    if function.body.results.first().map(|&result| function.ty(result)) != Some(&Type::scalar(Dtype::F64)) {
        return Err(Error::new(
            ErrorKind::Shape,
            format!("`{}` must give one number to have a gradient", function.name),
        ));
    }
    reversed(function, active, &[], options, |_| vec![Some(Adjoint::of_result())])
}

/// Also takes an adjoint for each `f64` result. Gives the results, then the adjoint of each active parameter.
pub(crate) fn vjp(function: &Function, active: &[bool], options: Options) -> Result<Function> {
    let (results, seeded) = (&function.body.results, floats(function, &function.body.results));
    reversed(function, active, &marked(results, &seeded), options, |seeds| {
        spread(seeds, &seeded).into_iter().map(|seed| seed.map(Adjoint::masked)).collect()
    })
}

/// Also takes a tangent for each active parameter. Gives the results, then the tangent of each `f64` one.
pub(crate) fn jvp(function: &Function, active: &[bool], options: Options) -> Result<Function> {
    let (params, results) = (&function.body.params, &function.body.results);
    with_further(function, &marked(params, active), options, |args, tangents| {
        let (values, tangents) = forward::sweep(function, args, &spread(tangents, active));
        [values, or_zeros(function, results, &floats(function, results), tangents)].concat()
    })
}

fn reversed(
    function: &Function,
    active: &[bool],
    seeded: &[Value],
    options: Options,
    seeds: impl FnOnce(&[Node]) -> Vec<Option<Adjoint>>,
) -> Result<Function> {
    let sunk = sink_broadcasts(function)?;
    let prepared = prepare::prepare(&sunk, active)?;
    with_further(function, seeded, options, |args, further| {
        let (results, sums) = Sweep::new(prepared.as_ref().unwrap_or(&sunk), active).run(args, &seeds(further));
        let sums = sums.into_iter().map(|sum| sum.map(Adjoint::value)).collect();
        [results, or_zeros(function, &function.body.params, active, sums)].concat()
    })
}

/// Traces a function with the parameters of `function`, and further ones with the types of `like`. It has no dead code.
fn with_further(
    function: &Function,
    like: &[Value],
    options: Options,
    body: impl FnOnce(&[Node], &[Node]) -> Vec<Node>,
) -> Result<Function> {
    let params = &function.body.params;
    drop_dead_code(&trace::function(&function.name, &function.types(&[params, like].concat()), options, |args| {
        body(&args[..params.len()], &args[params.len()..])
    })?)
}

fn floats(function: &Function, values: &[Value]) -> Vec<bool> {
    values.iter().map(|&value| function.ty(value).dtype == Dtype::F64).collect()
}

/// The next of `nodes` for each mark that is true.
fn spread(nodes: &[Node], marks: &[bool]) -> Vec<Option<Node>> {
    let mut nodes = nodes.iter().copied();
    marks.iter().map(|&mark| mark.then(|| nodes.next()).flatten()).collect()
}

/// The derivative of each of `values` that is `wanted`.
fn or_zeros(function: &Function, values: &[Value], wanted: &[bool], derivatives: Vec<Option<Node>>) -> Vec<Node> {
    let pairs = marked(values, wanted).into_iter().zip(marked(&derivatives, wanted));
    pairs.map(|(value, derivative)| derivative.unwrap_or_else(|| Node::zeros(function.ty(value)))).collect()
}
