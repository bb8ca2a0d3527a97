//! The transformations. Each traces its closure into a function of its own, in which what the closure captures is a
//! parameter that stands still. Nested derivatives therefore cannot mistake one another's perturbations.

use std::panic::Location;

use crate::ir::{lift, repeat, trace, Compare, Dtype, Function, Lifted, Node, Options, Step, Type};
use crate::lang::{nodes_of, with_nodes};
use crate::{autodiff, optimize, Error, ErrorKind, Real, Result, Traced};

/// The gradient of `f` at `x`, in the structure and shapes of `x`. It is 0 for an `Int` and false for a `Bool`.
///
/// `f` must give one number.
#[track_caller]
pub fn gradient<X: Traced>(f: impl FnOnce(X) -> Real, x: X) -> X {
    value_and_gradient_at(Location::caller(), f, x).1
}

/// `f(x)` and its [`gradient`], for the price of the gradient alone.
#[track_caller]
pub fn value_and_gradient<X: Traced>(f: impl FnOnce(X) -> Real, x: X) -> (Real, X) {
    value_and_gradient_at(Location::caller(), f, x)
}

fn value_and_gradient_at<X: Traced>(location: crate::ir::Location, f: impl FnOnce(X) -> Real, x: X) -> (Real, X) {
    let Some((at, y)) = At::new(location, f, &x) else { return (Real::poisoned(), x) };
    let shape = at.result_types().remove(0).shape;
    if !shape.is_empty() {
        let message = format!(
            "a gradient needs a function that gives one number, but this one gives shape {shape:?}; \
             sum it, or take a `jacobian` or a `vjp`"
        );
        at.fail(Error::new(ErrorKind::Shape, message));
    }
    let (results, gradient) = at.apply(&at.derive(autodiff::gradient), &[]);
    (with_nodes(&y, &results), with_nodes(&x, &at.per_argument(gradient)))
}

/// Forward mode: `f(x)`, and its derivative along `tangent`, which has the structure and shapes of `x`.
///
/// It costs a few evaluations of `f`, and stores nothing.
#[track_caller]
pub fn jvp<X: Traced, Y: Traced>(f: impl FnOnce(X) -> Y, x: X, tangent: X) -> (Y, Y) {
    let Some((at, y)) = At::new(Location::caller(), f, &x) else { return (Y::poisoned(), Y::poisoned()) };
    let tangents = at.floats("tangent", &tangent, "point", &at.argument_types());
    let (results, pushed) = at.apply(&at.derive(autodiff::jvp), &tangents);
    (with_nodes(&y, &results), with_nodes(&y, &padded(&at.result_types(), pushed)))
}

/// Reverse mode: `f(x)`, and the gradient of Σ `cotangent`·`f(x)`. The cotangent has the structure and shapes of `f(x)`.
#[track_caller]
pub fn vjp<X: Traced, Y: Traced>(f: impl FnOnce(X) -> Y, x: X, cotangent: Y) -> (Y, X) {
    let Some((at, y)) = At::new(Location::caller(), f, &x) else { return (cotangent, x) };
    let cotangents = at.floats("cotangent", &cotangent, "result", &at.result_types());
    let (results, pulled) = at.apply(&at.derive(autodiff::vjp), &cotangents);
    (with_nodes(&y, &results), with_nodes(&x, &at.per_argument(pulled)))
}

/// All the first derivatives of `f` at `x`: an array with the axes of `f(x)`, then those of `x`.
///
/// It takes one [`jvp`] for each element of `x`, or one [`vjp`] for each element of `f(x)` if those are fewer.
#[track_caller]
pub fn jacobian(f: impl FnOnce(Real) -> Real, x: Real) -> Real {
    let Some((at, _)) = At::new(Location::caller(), f, &x) else { return Real::poisoned() };
    if let Some((_, inst)) = at.function.collectives(&at.function.body).first() {
        let message = "a Jacobian cannot pass between replicas; take a `jvp` or a `vjp` of this collective";
        at.fail(Error::new(ErrorKind::Unsupported, message).at(inst.location));
    }
    let (input, output) = (x.0.ty(), at.result_types().remove(0));
    let is_forward = input.len() <= output.len();
    let (product, basis) =
        if is_forward { (at.derive(autodiff::jvp), &input) } else { (at.derive(autodiff::vjp), &output) };
    let looped = repeat((basis.len() as i64).into(), basis.len(), &[], |k, _| {
        let unit = Node::iota(basis.len()).compare(Compare::Eq, k).convert(Dtype::F64).reshape(&basis.shape);
        Step::next(vec![], at.apply(&product, &[unit]).1.iter().map(|line| line.flatten()).collect())
    });
    let lines = looped.stacks.first().copied().unwrap_or(Node::POISON);
    Real(if is_forward { lines.transpose(&[1, 0]) } else { lines }.reshape(&[output.shape, input.shape].concat()))
}

/// The Hessian of `f` at `x` times `vector`, without forming the Hessian: the [`jvp`] of the [`gradient`].
#[track_caller]
pub fn hessian_vector_product<X: Traced>(f: impl FnOnce(X) -> Real, x: X, vector: X) -> X {
    let (location, like_x) = (Location::caller(), with_nodes(&x, &[]));
    let product = jvp(|x| value_and_gradient_at(location, f, x).1, x, vector).1;
    // Once the trace has failed, the caller's own code still needs each `Vec` to have its length.
    if trace::failed() {
        like_x
    } else {
        product
    }
}

/// All the second derivatives of `f`, which gives one number: an array with the axes of `x` twice.
#[track_caller]
pub fn hessian(f: impl FnOnce(Real) -> Real, x: Real) -> Real {
    let location = Location::caller();
    jacobian(|x| value_and_gradient_at(location, f, x).1, x)
}

/// The same value, which every derivative treats as a constant.
#[track_caller]
pub fn stop_gradient<X: Traced>(x: X) -> X {
    trace::locate(Location::caller());
    with_nodes(&x, &nodes_of(&x).into_iter().map(Node::without_derivative).collect::<Vec<_>>())
}

/// A traced closure, and the point at which it is differentiated.
struct At {
    location: crate::ir::Location,
    /// Takes the arrays of the point, then what the closure captures.
    function: Function,
    args: Vec<Node>,
    /// Which of `args` vary: the floats of the point. It stops where the captures begin.
    active: Vec<bool>,
}

impl At {
    /// Also gives a result of `f`, of which only the structure can be used. Gives `None` once the trace has failed.
    fn new<X: Traced, Y: Traced>(location: crate::ir::Location, f: impl FnOnce(X) -> Y, x: &X) -> Option<(At, Y)> {
        trace::locate(location);
        let (point, mut y) = (nodes_of(x), None);
        let types: Vec<Type> = point.iter().map(|node| node.ty()).collect();
        let Lifted { function, captures } = lift("a function that is differentiated", &types, |params| {
            let results = nodes_of(y.insert(f(with_nodes(x, params))));
            trace::locate(location);
            results
        })?;
        let active = types.iter().map(|ty| ty.dtype == Dtype::F64).collect();
        Some((At { location, function, args: [point, captures].concat(), active }, y?))
    }

    fn argument_types(&self) -> Vec<Type> {
        self.function.types(&self.function.body.params[..self.active.len()])
    }

    fn result_types(&self) -> Vec<Type> {
        self.function.types(&self.function.body.results)
    }

    fn fail(&self, error: Error) {
        trace::fail(error.at(self.location));
    }

    /// The floats of `given`, which must have the types of the `partner`.
    fn floats(&self, noun: &str, given: &impl Traced, partner: &str, types: &[Type]) -> Vec<Node> {
        let nodes = nodes_of(given);
        let found: Vec<Type> = nodes.iter().map(|node| node.ty()).collect();
        if found != types {
            let list = |types: &[Type]| types.iter().map(|ty| format!("{:?}", ty.shape)).collect::<Vec<_>>().join(", ");
            let message = format!("the {noun} has shape {}, but the {partner} has shape {}", list(&found), list(types));
            self.fail(Error::new(ErrorKind::Shape, message));
        }
        nodes.into_iter().filter(|node| node.dtype() == Dtype::F64).collect()
    }

    fn derive(&self, mode: fn(&Function, &[bool], Options) -> Result<Function>) -> Option<Function> {
        let mut active = self.active.clone();
        active.resize(self.args.len(), false);
        let derive = || optimize::derivative(&self.function, |function, options| mode(function, &active, options));
        (!trace::failed()).then(derive)?.map_err(|error| self.fail(error)).ok()
    }

    /// Emits a derivative, which takes `seeds` last. Gives the closure's own results, and the rest.
    fn apply(&self, derivative: &Option<Function>, seeds: &[Node]) -> (Vec<Node>, Vec<Node>) {
        let Some(derivative) = derivative else { return (vec![], vec![]) };
        let mut results = derivative.inline(&[&self.args, seeds].concat());
        trace::locate(self.location);
        let derivatives = results.split_off(self.function.body.results.len());
        (results, derivatives)
    }

    fn per_argument(&self, floats: Vec<Node>) -> Vec<Node> {
        padded(&self.argument_types(), floats)
    }
}

/// One array of each type: the next of `floats`, or zeros where it is not a float.
fn padded(types: &[Type], floats: Vec<Node>) -> Vec<Node> {
    let mut floats = floats.into_iter();
    let array =
        |ty: &Type| if ty.dtype == Dtype::F64 { floats.next().unwrap_or(Node::POISON) } else { Node::zeros(ty) };
    types.iter().map(array).collect()
}
