//! Reverse-mode differentiation, from IR to IR.
//!
//! [`tape`] first makes every loop stack, and every branch yield, all the values that it computes. [`reverse`] then
//! sweeps backwards and reads the ones that it needs; dropping dead code removes the rest.
//!
//! A value that does not reach the result adds exactly 0 to the gradient, even where its own derivative is NaN or
//! infinite: see [`adjoint::Adjoint::masked`].

mod adjoint;
mod decompositions;
mod primal;
mod pullback;
mod reverse;
mod scatter;
mod tape;
mod triangular;

use crate::ir::{trace, Dtype, Function, Options, Type};
use crate::{Error, ErrorKind, Result};

/// The function that gives the results of `function`, then the gradient of the first one, a scalar, with respect to each
/// `f64` parameter. It is traced with `options`.
pub(crate) fn value_and_gradient(function: &Function, options: Options) -> Result<Function> {
    if function.body.results.first().map(|&result| function.ty(result)) != Some(&Type::scalar(Dtype::F64)) {
        return Err(Error::new(
            ErrorKind::Shape,
            format!("`{}` must give one number to have a gradient", function.name),
        ));
    }
    let taped = tape::expose(function)?;
    let params = taped.types(&taped.body.params);
    let gradient = trace::function(&function.name, &params, options, |args| reverse::sweep(&taped, args))?;
    crate::ir::drop_dead_code(&gradient)
}
