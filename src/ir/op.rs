//! The set of operations.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use super::{Binary, Collective, Compare, Custom, Dtype, Function, Law, Scalar, Tensor, Type, Unary};
use crate::Error;

/// The operands of an elementwise operation have equal shapes: broadcasting is an operation of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Const(Scalar),
    /// An array that is known before the function runs. Compiled code reads it from memory.
    Data(Tensor),
    /// The vector 0, 1, …, n − 1.
    Iota(usize),
    Unary(Unary),
    Binary(Binary),
    Compare(Compare),
    /// `(condition, if_true, if_false)`.
    Select,
    /// `(value, operand, slope, operand, slope, …)`: gives `value`, but is differentiated by the slopes alone.
    WithSlopes,
    /// As Rust's `as`, to `F64` or `I64`.
    Convert(Dtype),
    Reshape(Vec<usize>),
    /// Repeats a scalar, or the axes of length 1 of an array of the same rank.
    Broadcast(Vec<usize>),
    /// Axis `k` of the result is axis `axes[k]` of the operand.
    Transpose(Vec<usize>),
    Slice(Window),
    /// `(base, update)`: `base` with `update` set in the window, or added to it.
    UpdateSlice(Window, Combine),
    Concat {
        axis: usize,
    },
    /// Folds away the given axes, which ascend. A sum may be taken in any order.
    Reduce(Binary, Vec<usize>),
    /// The product of a matrix and a vector, a vector and a matrix, or two matrices.
    Dot,
    /// The lower triangular L with L·Lᵀ equal to a symmetric matrix, of which only the lower triangle is read. All of L
    /// is NaN unless that matrix is finite and positive definite.
    Cholesky,
    /// `(L, b)`: L⁻¹·b, or L⁻ᵀ·b if `transposed`, for a vector or a matrix b. Only the lower triangle of L is read.
    Solve {
        transposed: bool,
    },
    /// The factors of a square matrix by partial pivoting, and a further row. They are U and, below the diagonal, the unit
    /// triangular L; entry i of the last row says which row of the matrix is row i of L·U. All of it is NaN unless the
    /// factors are finite and no pivot is 0.
    Lu,
    /// The unit eigenvectors of a symmetric matrix as columns, and a further row of their ascending eigenvalues. Only the
    /// lower triangle is read, and all is NaN unless that is finite. A vector's first entry above 10⁻⁸ in size is positive.
    Eigen,
    /// `(x, i, j, …)`: `x[i[s], j[s], …]` for each position `s` of the indices, which have equal shapes. The result has
    /// their shape, then the axes of `x` that are left. Indices clamp.
    Gather,
    /// `(base, update, i, j, …)`: `base` with `update[s]` written to `[i[s], j[s], …]`, in row-major order of `s`.
    Scatter(Combine),
    /// The positions that put each vector along the last axis in ascending order. Equal elements keep their order, −0
    /// equals +0, and NaN comes last.
    ArgSort,
    /// A function of the user's. It stays in the region where it was written.
    Custom(Shared<Custom>),
    /// `(key, stream, parameters…)`: an array of independent draws. The parameters have its shape.
    Draw(Law, Vec<usize>),
    /// An exchange between replicas.
    Collective(Collective),
    /// `(holds, values…)`, of equal shapes: ends the run with an error if `holds` is false anywhere.
    Check(Shared<Check>),
    /// `(count, state…) -> (trips, state…, stacks…)`, with the region `(index, state…) -> (again, state…, rows…)`.
    ///
    /// Runs min(`count`, `limit`) times, or until `again` is false. Each stack has `limit` rows, one for each
    /// iteration; those past `trips` are unspecified, so that a tape need not be cleared.
    Loop {
        limit: usize,
    },
    /// `(condition)`, with a region for true and one for false.
    If,
    Call(Shared<Function>),
    /// A site of a model, described in a side table by `id`. Lowering replaces it before anything runs.
    Effect {
        id: usize,
        results: Vec<Type>,
    },
}

impl Op {
    pub(crate) fn is_elementwise(&self) -> bool {
        matches!(self, Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select | Op::WithSlopes | Op::Convert(_))
    }

    /// Whether it is elementwise and costs a few machine instructions, not a call.
    pub(crate) fn is_arithmetic(&self) -> bool {
        match self {
            Op::Unary(op) => !op.is_transcendental(),
            Op::Binary(op) => !matches!(op, Binary::Pow | Binary::Rem | Binary::ChildKey),
            _ => self.is_elementwise(),
        }
    }

    /// Whether it only rearranges the elements of its one operand, in a way that strides can often express.
    pub(crate) fn is_view(&self) -> bool {
        matches!(self, Op::Reshape(_) | Op::Broadcast(_) | Op::Transpose(_) | Op::Slice(_))
    }
}

/// The positions `start`, `start + step`, … along one axis, `len` of them. A negative step reverses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Window {
    pub axis: usize,
    pub start: usize,
    pub step: isize,
    pub len: usize,
}

impl Window {
    pub(crate) fn range(axis: usize, range: std::ops::Range<usize>) -> Window {
        Window { axis, start: range.start, step: 1, len: range.len() }
    }

    pub(crate) fn reversed(axis: usize, len: usize) -> Window {
        Window { axis, start: len.saturating_sub(1), step: -1, len }
    }
}

/// What an update does to the element that it lands on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Combine {
    Set,
    Add,
    Mul,
    Min,
    Max,
}

impl Combine {
    /// The operation that merges the update into the element, unless it replaces it.
    pub(crate) fn merge(self) -> Option<Binary> {
        match self {
            Combine::Set => None,
            Combine::Add => Some(Binary::Add),
            Combine::Mul => Some(Binary::Mul),
            Combine::Min => Some(Binary::Min),
            Combine::Max => Some(Binary::Max),
        }
    }

    /// Whether the result is linear in the base and the update together.
    pub(crate) fn is_linear(self) -> bool {
        matches!(self, Combine::Set | Combine::Add)
    }
}

/// What to report when an [`Op::Check`] fails.
pub(crate) struct Check {
    pub severity: Severity,
    /// The rank of the condition as it was traced. Vectorising a loop puts further axes in front.
    pub rank: usize,
    pub describe: Box<dyn Fn(&Evidence) -> Error + Send + Sync>,
}

/// What a failed check means to a sampler. The IR itself ends the run whatever the severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Severity {
    /// The model is broken, as by an index out of range.
    Fatal,
    /// The density is zero here, as for a negative scale. A proposal that causes it is rejected.
    Rejects,
    /// The density comes out NaN or −∞ by itself. Where the check depends on the position, a sampler skips it, and runs
    /// it only to explain a failure.
    Explains,
}

/// The first element at which a check failed.
#[derive(Clone, Debug)]
pub(crate) struct Evidence {
    /// The check's values there.
    pub values: Vec<Scalar>,
    /// Its indices within the condition as traced; empty for a scalar.
    pub element: Vec<usize>,
}

impl Check {
    /// Checks `(holds, values…)`.
    pub(crate) fn run(&self, args: &[Tensor]) -> Result<(), Error> {
        let Some(at) = args[0].words().iter().position(|&holds| holds == 0) else { return Ok(()) };
        Err(self.failure(args[0].shape(), at, args[1..].iter().map(|value| value.get(at)).collect()))
    }

    /// The error for a failure at row-major position `flat` of a condition of the given shape.
    pub(crate) fn failure(&self, shape: &[usize], flat: usize, values: Vec<Scalar>) -> Error {
        let element = super::unravel(flat, shape).split_off(shape.len() - self.rank);
        (self.describe)(&Evidence { values, element })
    }
}

/// A reference that is equal only to its own clones.
pub(crate) struct Shared<T>(Arc<T>);

impl<T> Shared<T> {
    pub(crate) fn new(value: T) -> Shared<T> {
        Shared(Arc::new(value))
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Shared(self.0.clone())
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for Shared<T> {}

impl<T> Hash for Shared<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl<T> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
