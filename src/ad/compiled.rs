//! A traced function as machine code.

use std::fmt;
use std::panic::Location;

use ndarray::{ArrayD, ArrayViewD};

use super::arguments::{Arguments, Port, TracedFunction};
use crate::backend::{self, Workspace};
use crate::ir::{trace, user_code, Dtype, Function, Options, Type};
use crate::lang::hooks::Leaves;
use crate::lang::with_nodes;
use crate::optimize::optimize;
use crate::{Error, ErrorKind, Result, Traced};

/// Traces `function` for arguments of the given shapes, and compiles it.
///
/// There is one shape for each `Real`, `Int` and `Bool` among the arguments, in the order in which they are written,
/// through tuples, arrays and structs. `&[]` is the shape of a scalar. Data that the function captures is compiled in.
///
/// # Errors
///
/// If the shapes are too many or too few, or tracing fails, as when shapes do not fit together.
#[track_caller]
pub fn compile<A: Traced>(function: impl TracedFunction<A>, shapes: &[&[usize]]) -> Result<Compiled> {
    let (location, traced) = (Location::caller(), traced_at(function, shapes)?);
    let workspace = optimize(&traced).and_then(|optimized| backend::Compiled::new(&optimized)?.workspace());
    Ok(Compiled {
        workspace: workspace.map_err(|error| error.at(location))?,
        ports: traced.types(&traced.body.params).into_iter().map(Port::new).collect(),
        results: traced.types(&traced.body.results),
    })
}

/// `function` for arguments of the given shapes, not yet optimised.
#[track_caller]
pub(crate) fn traced_at<A: Traced>(function: impl TracedFunction<A>, shapes: &[&[usize]]) -> Result<Function> {
    let (location, args) = (Location::caller(), A::poisoned());
    let params = parameters(&Leaves::of(&args).dtypes, shapes).map_err(|error| error.at(location))?;
    let traced = trace::function("function", &params, Options { limited: true, ..Options::default() }, |params| {
        user_code::run("the function", || function.trace(with_nodes(&args, params)).0, |error| error)
    })?;
    traced.refuse_sites("a function that is not a model").map(|()| traced)
}

fn parameters(dtypes: &[Dtype], shapes: &[&[usize]]) -> Result<Vec<Type>> {
    if dtypes.len() != shapes.len() {
        let message = format!(
            "the function takes {} arrays or numbers, but {} shapes are given; a `Vec` cannot be an argument",
            dtypes.len(),
            shapes.len()
        );
        return Err(Error::new(ErrorKind::Shape, message));
    }
    let types: Vec<Type> = dtypes.iter().zip(shapes).map(|(&dtype, shape)| Type::new(dtype, shape)).collect();
    types.iter().try_for_each(Type::require_within_limits)?;
    Ok(types)
}

/// A function from [`compile`], with the memory that it runs in.
pub struct Compiled {
    workspace: Workspace,
    ports: Vec<Port>,
    results: Vec<Type>,
}

impl Compiled {
    /// Runs the function on one argument, or on a tuple with one for each shape that it was compiled for.
    ///
    /// An argument is an `f64`, an integer or a `bool`, or a slice, vector or ndarray array of them. Arrays of `f64` in
    /// row-major order are read where they lie. After the first call, none allocates.
    ///
    /// # Errors
    ///
    /// If an argument has another shape or type, or the function fails, as by an index out of range.
    #[track_caller]
    pub fn call(&mut self, arguments: impl Arguments) -> Result<Results<'_>> {
        let location = Location::caller();
        arguments.pass(&mut self.ports, &mut |words| self.workspace.run(words)).map_err(|error| error.at(location))?;
        Ok(Results(self))
    }

    /// The bytes that it has reserved for tapes, results and other arrays, without its data and its threads' own memory.
    pub fn memory(&self) -> usize {
        self.workspace.bytes()
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiled").field("memory", &self.memory()).finish_non_exhaustive()
    }
}

/// What a call gave: the arrays of the function's result, numbered from 0 in the order in which they are written.
///
/// # Errors
/// Each method fails if there is no such result, or if it is of another kind.
#[derive(Clone, Copy, Debug)]
pub struct Results<'a>(&'a Compiled);

impl<'a> Results<'a> {
    /// A `Real` that is one number.
    #[track_caller]
    pub fn scalar(self, position: usize) -> Result<f64> {
        let (_, words) = self.get(position, "one f64", |ty| *ty == Type::scalar(Dtype::F64))?;
        Ok(f64::from_bits(words[0]))
    }

    /// The elements of a `Real`, in row-major order.
    #[track_caller]
    pub fn slice(self, position: usize) -> Result<&'a [f64]> {
        Ok(bytemuck::cast_slice(self.get(position, "f64", |ty| ty.dtype == Dtype::F64)?.1))
    }

    /// A `Real`, in its shape.
    #[track_caller]
    pub fn array(self, position: usize) -> Result<ArrayViewD<'a, f64>> {
        self.get(position, "f64", |ty| ty.dtype == Dtype::F64).map(view)
    }

    /// An `Int`, in its shape.
    #[track_caller]
    pub fn integers(self, position: usize) -> Result<ArrayViewD<'a, i64>> {
        self.get(position, "i64", |ty| ty.dtype == Dtype::I64).map(view)
    }

    /// A copy of a `Bool`, in its shape.
    #[track_caller]
    pub fn booleans(self, position: usize) -> Result<ArrayD<bool>> {
        Ok(view::<u64>(self.get(position, "bool", |ty| ty.dtype == Dtype::Bool)?).mapv(|word| word != 0))
    }

    #[track_caller]
    fn get(self, position: usize, wanted: &str, fits: fn(&Type) -> bool) -> Result<(&'a [usize], &'a [u64])> {
        let Compiled { workspace, results, .. } = self.0;
        let error = match results.get(position) {
            Some(ty) if fits(ty) => return Ok((&ty.shape, workspace.result(position))),
            Some(ty) => Error::new(ErrorKind::Shape, format!("result {position} is {ty}, not {wanted}")),
            None => {
                let message = format!("there is no result {position}: the function gives {}", results.len());
                Error::new(ErrorKind::Index, message)
            }
        };
        Err(error.at(Location::caller()))
    }
}

fn view<'a, T: bytemuck::Pod>((shape, words): (&[usize], &'a [u64])) -> ArrayViewD<'a, T> {
    ArrayViewD::from_shape(shape, bytemuck::cast_slice(words)).expect("a result fills its shape")
}
