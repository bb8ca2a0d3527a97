//! Operations that the user writes in plain Rust.

mod call;
mod failure;
mod fragments;

use std::fmt;
use std::sync::Arc;

pub use failure::CustomError;
use ndarray::{ArrayD, ArrayViewD};

use super::{at_caller, Real};
use crate::ir::{trace, Node};

type Outcome<T> = Result<T, CustomError>;
type View<'a> = ArrayViewD<'a, f64>;
type ShapeRule = dyn Fn(&[Vec<usize>]) -> Outcome<Vec<usize>> + Send + Sync;
type Function = dyn Fn(&[View]) -> Outcome<ArrayD<f64>> + Send + Sync;
type Vjp = dyn Fn(&[View], View, View) -> Outcome<Vec<ArrayD<f64>>> + Send + Sync;
type Jvp = dyn Fn(&[View], View, &[View]) -> Outcome<ArrayD<f64>> + Send + Sync;

/// A plain Rust function of arrays, which a model or a `#[traced]` function can [`call`](CustomOp::call).
///
/// The functions must be pure. They run on any thread, when the compiled code reaches the call, or while compiling if the
/// inputs are all data. An `Err`, a panic or a result of the wrong shape ends the run with an [`Error`](crate::Error) that
/// names the line of the call. An input that holds a NaN [rejects](CustomError::reject) the point, and is not passed on.
///
/// ```
/// use genjit::{CustomOp, Real};
///
/// fn cubed(x: Real) -> Real {
///     CustomOp::new("cube", |shapes| Ok(shapes[0].clone()), |inputs| Ok(inputs[0].powi(3)))
///         .vjp(|inputs, _output, cotangent| Ok(vec![3.0 * inputs[0].powi(2) * cotangent]))
///         .call([x])
/// }
/// ```
#[derive(Clone)]
pub struct CustomOp {
    name: String,
    shape: Arc<ShapeRule>,
    function: Arc<Function>,
    vjp: Option<Arc<Vjp>>,
    jvp: Option<Arc<Jvp>>,
    stablehlo: Option<String>,
    stablehlo_vjp: Option<String>,
}

impl CustomOp {
    /// An operation without a derivative. `shape` gives the shape of the output from those of the inputs, and runs while
    /// tracing. `function` gives the output.
    pub fn new(
        name: impl Into<String>,
        shape: impl Fn(&[Vec<usize>]) -> Result<Vec<usize>, CustomError> + Send + Sync + 'static,
        function: impl Fn(&[ArrayViewD<f64>]) -> Result<ArrayD<f64>, CustomError> + Send + Sync + 'static,
    ) -> CustomOp {
        let (name, shape, function) = (name.into(), Arc::new(shape), Arc::new(function));
        CustomOp { name, shape, function, vjp: None, jvp: None, stablehlo: None, stablehlo_vjp: None }
    }

    /// Gives the derivative as a vector-Jacobian product. `vjp` takes the inputs, the output and a cotangent of the
    /// output's shape. For each input it gives the gradient of Σ cotangent·output, in that input's shape.
    ///
    /// Without a [`jvp`](CustomOp::jvp), forward mode calls it once for each element of the output.
    #[must_use]
    pub fn vjp(
        self,
        vjp: impl Fn(&[ArrayViewD<f64>], ArrayViewD<f64>, ArrayViewD<f64>) -> Result<Vec<ArrayD<f64>>, CustomError>
            + Send
            + Sync
            + 'static,
    ) -> CustomOp {
        CustomOp { vjp: Some(Arc::new(vjp)), ..self }
    }

    /// Gives the derivative as a Jacobian-vector product. `jvp` takes the inputs, the output and a tangent for each input,
    /// and gives the tangent of the output.
    ///
    /// Without a [`vjp`](CustomOp::vjp), a gradient calls it once for each element of the inputs that are not data.
    #[must_use]
    pub fn jvp(
        self,
        jvp: impl Fn(&[ArrayViewD<f64>], ArrayViewD<f64>, &[ArrayViewD<f64>]) -> Result<ArrayD<f64>, CustomError>
            + Send
            + Sync
            + 'static,
    ) -> CustomOp {
        CustomOp { jvp: Some(Arc::new(jvp)), ..self }
    }

    /// Gives the function as StableHLO, which an [export](crate::xla) runs in place of the Rust.
    ///
    /// `body` is the body of a `func.func` that takes the inputs as `%arg0`, `%arg1`, … and returns the output. In it,
    /// `!arg0`, `!arg1`, … stand for the types of those arguments, and `!float` for `f64` or `f32`. It rejects its inputs
    /// by returning a NaN. The text is not checked until XLA compiles it.
    #[must_use]
    pub fn stablehlo(self, body: impl Into<String>) -> CustomOp {
        CustomOp { stablehlo: Some(body.into()), ..self }
    }

    /// Gives the [`vjp`](CustomOp::vjp) as [StableHLO](CustomOp::stablehlo). Its arguments are the inputs, the output and
    /// the cotangent, and it returns a gradient for each input. It serves both modes of differentiation.
    #[must_use]
    pub fn stablehlo_vjp(self, body: impl Into<String>) -> CustomOp {
        CustomOp { stablehlo_vjp: Some(body.into()), ..self }
    }

    /// The output for these inputs, which may differ in shape.
    #[track_caller]
    pub fn call(&self, inputs: impl IntoIterator<Item: Into<Real>>) -> Real {
        // The iterator may run the user's closures, whose lines must not be overridden by this one.
        let inputs: Vec<_> = inputs.into_iter().collect();
        at_caller(|| {
            let inputs: Vec<Node> = inputs.into_iter().map(|input| Into::<Real>::into(input).0).collect();
            if trace::failed() {
                return Real(Node::POISON);
            }
            Real(call::emit(self, &inputs).unwrap_or_else(trace::fail))
        })
    }
}

impl fmt::Debug for CustomOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CustomOp").field("name", &self.name).finish_non_exhaustive()
    }
}
