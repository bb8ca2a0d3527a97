//! One call of a custom operation in the IR, with the calls that differentiate it.
//!
//! Each is an [`Op::Custom`] on flattened arrays. Its result ends in a status, which is 0 if all went well, and which a
//! check then reads.

use std::sync::Arc;

use ndarray::{ArrayD, ArrayViewD};

use super::failure::{guarded, Failures};
use super::{CustomError, CustomOp, Outcome, View};
use crate::ir::{
    branch, element_count, trace, Compare, Custom, CustomRules, Node, Op, RunFragment, Severity, Shared, Window,
};
use crate::{Error, ErrorKind, Result};

/// An operation, and the shapes at which it is called.
pub(super) struct Call {
    pub op: CustomOp,
    pub inputs: Vec<Vec<usize>>,
    pub output: Vec<usize>,
    failures: Failures,
}

pub(super) enum Role {
    /// `(inputs…) -> output`.
    Value,
    /// `(inputs…, value's result, its adjoint) ->` the adjoints of the inputs at these positions, end to end.
    Adjoints(Vec<usize>),
    /// `(inputs…, value's result, tangents of the inputs at these positions…) ->` the tangent of the output.
    Tangent(Vec<usize>),
}

pub(super) struct Rules {
    pub call: Arc<Call>,
    pub role: Role,
}

pub(super) fn emit(op: &CustomOp, inputs: &[Node]) -> Result<Node> {
    let shapes: Vec<Vec<usize>> = inputs.iter().map(|input| input.shape()).collect();
    let output = guarded(|| (op.shape)(&shapes)).map_err(|failure| {
        failure
            .of(&format!("for shapes {shapes:?}, the shape rule of `{}`", op.name))
            .reworded(ErrorKind::Shape, str::to_owned)
    })?;
    let (len, args) = (element_count(&output), inputs.iter().map(|input| input.flatten()).collect::<Vec<_>>());
    let call = Arc::new(Call { op: op.clone(), inputs: shapes, output, failures: Failures::default() });
    let result = Rules { call: call.clone(), role: Role::Value }.emit(&args, len);
    Ok(result.slice(Window::range(0, 0..len)).reshape(&call.output))
}

impl Rules {
    /// Gives `len` numbers and the status, which is checked.
    fn emit(self, args: &[Node], len: usize) -> Node {
        let (call, can_reject) = (self.call.clone(), matches!(self.role, Role::Value));
        let name =
            if can_reject { format!("`{}`", call.op.name) } else { format!("the derivative of `{}`", call.op.name) };
        let params = args.iter().map(|arg| arg.len()).collect();
        let custom = Custom { name: name.clone(), params, len: len.saturating_add(1), rules: Box::new(self) };
        let result = Node::apply(Op::Custom(Shared::new(custom)), args);
        let status = result.gather(&[(len as i64).into()]);
        let check = |holds: Node, severity| {
            let (call, name) = (call.clone(), name.clone());
            holds.check(severity, &[status], move |evidence| {
                call.failures.get(evidence.values[0].to_f64(), severity).of(&name)
            });
        };
        // The branch keeps the check from being moved after a loop, which would go on calling a function that has panicked.
        let is_sound = status.compare(Compare::Le, 0.0);
        branch(is_sound, |side| {
            if !side {
                check(is_sound, Severity::Fatal);
            }
            vec![]
        });
        if can_reject {
            check(status.compare(Compare::Eq, 0.0), Severity::Rejects);
        }
        result
    }

    /// Emits a derivative of this call, or ends the trace if there is none.
    fn derivative(&self, role: Role, args: &[Node], len: usize) -> Node {
        let CustomOp { name, vjp, jvp, .. } = &self.call.op;
        let message = match self.role {
            Role::Value if vjp.is_some() || jvp.is_some() => {
                return Rules { call: self.call.clone(), role }.emit(args, len)
            }
            Role::Value => {
                format!("`{name}` is differentiated, but has no derivative; give it one with `CustomOp::vjp`")
            }
            _ => format!("`{name}` is differentiated twice, but a custom operation has only a first derivative"),
        };
        trace::fail(Error::new(ErrorKind::Unsupported, message))
    }

    fn compute(&self, args: &[&[f64]], result: &mut [f64]) -> Outcome<()> {
        let call = &*self.call;
        let (inputs, rest) = args.split_at(call.inputs.len());
        let inputs: Vec<View> = inputs.iter().zip(&call.inputs).map(|(input, shape)| view(shape, input)).collect();
        let Some((value, seeds)) = rest.split_first() else { return call.value(&inputs, result) };
        let (output, has_failed) = (view(&call.output, value), value[value.len() - 1] != 0.0);
        result.fill(0.0);
        match &self.role {
            // What does not reach the result adds exactly 0, whatever its derivative.
            _ if seeds.iter().all(|seed| seed.iter().all(|&x| x == 0.0)) => Ok(()),
            _ if has_failed => Err(CustomError::reject("it has no value")),
            Role::Adjoints(wanted) => call.adjoints(&inputs, output, view(&call.output, seeds[0]), wanted, result),
            Role::Tangent(given) => {
                let mut tangents = call.zero_tangents();
                given.iter().zip(seeds).for_each(|(&k, seed)| tangents[k].assign(&view(&call.inputs[k], seed)));
                call.tangent(&inputs, output, &tangents, result)
            }
            Role::Value => unreachable!("a value takes the inputs alone"),
        }
    }
}

impl CustomRules for Rules {
    fn run(&self, args: &[&[f64]], result: &mut [f64]) {
        let (status, numbers) = result.split_last_mut().expect("a result ends in its status");
        *status = 0.0;
        if let Err(failure) = guarded(|| self.compute(args, numbers)) {
            numbers.fill(f64::NAN);
            if matches!(self.role, Role::Value) || !failure.is_rejection() {
                *status = self.call.failures.status(failure);
            }
        }
    }

    fn pull_back(&self, args: &[Node], y: Node, dy: Node, wanted: &[bool]) -> Vec<Option<Node>> {
        let positions: Vec<usize> = (0..args.len()).filter(|&k| wanted[k]).collect();
        let len = positions.iter().map(|&k| args[k].len()).sum();
        let (joined, mut end) = (self.derivative(Role::Adjoints(positions), &[args, &[y, dy]].concat(), len), 0);
        let mut next = |len: usize| {
            end += len;
            joined.slice(Window::range(0, end - len..end))
        };
        args.iter().zip(wanted).map(|(arg, wanted)| wanted.then(|| next(arg.len()))).collect()
    }

    fn push_forward(&self, args: &[Node], y: Node, tangents: &[Option<Node>]) -> Node {
        let given = (0..args.len()).filter(|&k| tangents[k].is_some()).collect();
        let args: Vec<Node> = args.iter().chain([&y]).chain(tangents.iter().flatten()).copied().collect();
        // Past its check the status is 0, which is also the tangent of a status.
        self.derivative(Role::Tangent(given), &args, element_count(&self.call.output))
    }

    fn export(&self, args: &[Node], run: &mut RunFragment) -> Node {
        self.exported(args, run)
    }
}

/// The first elements of `numbers`, in a shape.
fn view<'a>(shape: &[usize], numbers: &'a [f64]) -> View<'a> {
    ArrayViewD::from_shape(shape, &numbers[..element_count(shape)]).expect("the numbers fill the shape")
}

fn with_shape(array: ArrayD<f64>, shape: &[usize], what: impl FnOnce() -> String) -> Outcome<ArrayD<f64>> {
    if array.shape() == shape {
        return Ok(array);
    }
    Err(CustomError::misshapen(format!("gave shape {:?} for {}, whose shape is {shape:?}", array.shape(), what())))
}

fn write<'a>(result: &mut [f64], numbers: impl IntoIterator<Item = &'a f64>) {
    result.iter_mut().zip(numbers).for_each(|(slot, &x)| *slot = x);
}

/// Σ weight·slope, in which a weight of 0 counts for nothing even against NaN or ∞.
fn weighted_sum<'a>(weights: impl IntoIterator<Item = &'a f64>, slopes: impl IntoIterator<Item = &'a f64>) -> f64 {
    weights.into_iter().zip(slopes).filter(|(&weight, _)| weight != 0.0).map(|(weight, slope)| weight * slope).sum()
}

fn set_flat(array: &mut ArrayD<f64>, position: usize, value: f64) {
    array.as_slice_mut().expect("it was made in row-major order")[position] = value;
}

impl Call {
    fn value(&self, inputs: &[View], result: &mut [f64]) -> Outcome<()> {
        if let Some(k) = inputs.iter().position(|input| input.iter().any(|x| x.is_nan())) {
            return Err(CustomError::reject(format_args!("input {k} holds a NaN")));
        }
        write(result, &with_shape((self.op.function)(inputs)?, &self.output, || "its output".to_owned())?);
        Ok(())
    }

    fn zero_tangents(&self) -> Vec<ArrayD<f64>> {
        self.inputs.iter().map(|shape| ArrayD::zeros(&shape[..])).collect()
    }

    /// The user's vector-Jacobian product, if there is one.
    fn vjp(&self, inputs: &[View], output: &View, cotangent: View) -> Outcome<Option<Vec<ArrayD<f64>>>> {
        let Some(vjp) = &self.op.vjp else { return Ok(None) };
        let (gradients, count) = (vjp(inputs, output.view(), cotangent)?, inputs.len());
        if gradients.len() != count {
            return Err(CustomError::misshapen(format!("gave {} arrays for {count} inputs", gradients.len())));
        }
        let checked = |(k, gradient): (usize, _)| with_shape(gradient, &self.inputs[k], || format!("input {k}"));
        gradients.into_iter().enumerate().map(checked).collect::<Outcome<_>>().map(Some)
    }

    /// The user's Jacobian-vector product, if there is one.
    fn jvp(&self, inputs: &[View], output: &View, tangents: &[ArrayD<f64>]) -> Outcome<Option<ArrayD<f64>>> {
        let Some(jvp) = &self.op.jvp else { return Ok(None) };
        let tangent = jvp(inputs, output.view(), &tangents.iter().map(|tangent| tangent.view()).collect::<Vec<_>>())?;
        with_shape(tangent, &self.output, || "the output".to_owned()).map(Some)
    }

    /// Without a vector-Jacobian product, goes column by column through the Jacobian.
    fn adjoints(&self, inputs: &[View], output: View, dy: View, wanted: &[usize], result: &mut [f64]) -> Outcome<()> {
        if let Some(gradients) = self.vjp(inputs, &output, dy.view())? {
            write(result, wanted.iter().flat_map(|&k| &gradients[k]));
            return Ok(());
        }
        let elements = wanted.iter().flat_map(|&k| (0..inputs[k].len()).map(move |position| (k, position)));
        let mut basis = self.zero_tangents();
        for ((k, position), slot) in elements.zip(result) {
            set_flat(&mut basis[k], position, 1.0);
            *slot = weighted_sum(&dy, self.jvp(inputs, &output, &basis)?.iter().flatten());
            set_flat(&mut basis[k], position, 0.0);
        }
        Ok(())
    }

    /// Without a Jacobian-vector product, goes row by row through the Jacobian.
    fn tangent(&self, inputs: &[View], output: View, tangents: &[ArrayD<f64>], result: &mut [f64]) -> Outcome<()> {
        if let Some(tangent) = self.jvp(inputs, &output, tangents)? {
            write(result, &tangent);
            return Ok(());
        }
        let mut basis = ArrayD::zeros(&self.output[..]);
        for (position, slot) in result.iter_mut().enumerate() {
            set_flat(&mut basis, position, 1.0);
            let row = self.vjp(inputs, &output, basis.view())?;
            *slot = weighted_sum(tangents.iter().flatten(), row.iter().flatten().flatten());
            set_flat(&mut basis, position, 0.0);
        }
        Ok(())
    }
}
