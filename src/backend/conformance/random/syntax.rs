//! A program as plain data. Every such value is a valid program, so shrinking may delete or simplify any part of one.

use std::fmt;

use crate::ir::{Binary, Combine, Strategy};
use crate::Rewrite;

#[derive(Clone, Debug)]
pub(super) struct Program {
    /// A model's unknowns are sites. A function takes them as arguments, and has a density in place of an observation.
    pub is_model: bool,
    /// The length of each [`Axis`].
    pub lens: [usize; 3],
    /// For the data and the arguments.
    pub seed: u64,
    /// The instruction set, from the narrowest on, or else the widest that there is.
    pub kernels: usize,
    pub switched_off: Option<Rewrite>,
    /// The result is the sum of the values that no statement uses.
    pub statements: Vec<Statement>,
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", Program { statements: vec![], ..*self })?;
        self.statements.iter().try_for_each(|statement| writeln!(f, "    {statement:?}"))
    }
}

/// Counts back from the newest value in scope, or from the innermost loop's index, and wraps around.
pub(super) type Pick = usize;

#[derive(Clone, Copy, Debug)]
pub(super) enum Axis {
    Few,
    Short,
    Long,
}

/// Arrays of one shape, fill and salt are equal.
#[derive(Clone, Copy, Debug)]
pub(super) struct Data(pub Fill, pub u64);

#[derive(Clone, Copy, Debug)]
pub(super) enum Fill {
    Uniform,
    /// Three distinct numbers, so that rows repeat.
    Levels,
    ZeroOrOne,
    Positive,
    Constant,
    /// A matrix of rank 1.
    Collinear,
    /// Near 1,000.
    Distant,
}

/// An array of whatever shape is wanted.
#[derive(Clone, Copy, Debug)]
pub(super) enum Operand {
    Value(Pick),
    Constant(f64),
    Data(Data),
    Negated(Pick),
    /// A scalar, broadcast.
    Repeated(Pick),
    /// Broadcast along the first axis, or else the last.
    Spread(Pick, bool),
}

/// An array that has a shape of its own.
#[derive(Clone, Debug)]
pub(super) enum Source {
    Value(Pick),
    Shaped(Vec<Axis>, Operand),
    /// A row of data with this shape, picked by a loop's index.
    Row(&'static [usize], Data),
}

/// Unless it says otherwise, each moves its operand into its domain first.
#[derive(Clone, Copy, Debug)]
pub(super) enum Function {
    Neg,
    Tanh,
    Exp,
    Softplus,
    Sigmoid,
    Square,
    Abs,
    Floor,
    Sin,
    Cos,
    Atan,
    Erfc,
    ExpM1,
    Sqrt,
    Ln,
    Ln1p,
    LnGamma,
    LnOfExp,
    LnOfSqrt,
    LnOfSigmoid,
    LnOfComplement,
    Ln1pOfExp,
    LogAddExp,
    /// A logarithm whose NaN a select hides.
    GuardedLn,
    /// One whose NaN shows.
    BareLn,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum View {
    Reversed,
    Transposed,
    Flat,
    /// With two rows, if its length is even, or else with one.
    Halved,
    /// Along the last axis or else the first, without some elements at each end.
    Sliced {
        is_last: bool,
        skips: [usize; 2],
        step: usize,
    },
    /// Repeated along a new last axis, or else a first one.
    Spread(Axis, bool),
    Joined(Operand),
    JoinedToNothing,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Test {
    Positive(Operand),
    PositiveRoot(Operand),
    Mask(u64),
    CounterFrom(Pick, i64),
    Always,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Condition {
    Is(Test),
    Not(Test),
    Both(Test, Test),
    Either(Test, Test),
    Twice(Test),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Index {
    pub position: Position,
    pub counter: Pick,
    pub is_checked: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Position {
    Constant(usize),
    Counter,
    Reversed,
    Lagged,
    /// The counter plus this, which alone may be out of range.
    Offset(i64),
    /// Looked up by the counter.
    Table,
    Rounded(Pick),
    // The rest are arrays.
    Groups(Axis, u64),
    Even {
        skip: usize,
        step: i64,
    },
    Repeated(Axis),
    Grid(u64),
    Sorting(Pick),
}

/// The next value of a loop's state, or the result of an arm.
#[derive(Clone, Copy, Debug)]
pub(super) enum Update {
    Merge(Binary, Operand),
    Keep,
    Replace(Operand),
    Decay(Operand),
    Squash(Operand),
    Scatter(Index, Combine, Operand),
    /// Of all but so many leading rows.
    Slice(usize, Combine, Operand),
}

#[derive(Clone, Debug)]
pub(super) struct Loop {
    pub trips: Axis,
    pub end: End,
    pub strategy: Strategy,
    /// With the condition of the `if` around each update.
    pub state: Vec<(Source, Update, Option<Condition>)>,
    /// If not, the state is an accumulator.
    pub reads_state: bool,
    pub stacks: bool,
    pub body: Vec<Statement>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum End {
    Static,
    Count(Pick),
    While(Condition),
}

/// Each takes a location and a scale, in some sense.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Family {
    Normal,
    Bernoulli,
    Poisson,
    LogNormal,
    Exponential,
    StudentT,
    Logistic,
    Laplace,
    Gamma,
    NegativeBinomial,
    Mixture,
    NonCentered,
    NonCenteredLogNormal,
    // The rest are never observed.
    Standard,
    Uniform,
    Simplex,
    Ordered,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Observation {
    pub family: Family,
    pub values: Data,
    pub gaps: Gaps,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Gaps {
    None,
    Dropped,
    Imputed,
    /// One value is −1, which some supports lack.
    Negative,
}

#[derive(Clone, Debug)]
pub(super) struct Regression {
    pub rows: usize,
    pub is_loop: bool,
    pub effects: Vec<(Effect, Pick, Data)>,
    pub noise: (Noise, Pick),
    pub weights: Weights,
    pub observation: Observation,
}

/// Of unknowns a and b, data x, and a group g.
#[derive(Clone, Copy, Debug)]
pub(super) enum Effect {
    /// a·x
    Slope,
    /// a
    Intercept,
    /// x
    Offset,
    /// a\[g\]
    Level,
    /// −a\[g\]·x
    GroupSlope,
    /// X·a
    Product,
    /// a·Xᵀ
    TransposedProduct,
    /// Σⱼ Xⱼ·aⱼ
    SummedProduct,
    /// a·(x − b)
    Shifted,
    /// x/a
    Ratio,
    /// (x + b)·a\[g\]
    GroupScaled,
    /// tanh(a·x)
    Curve,
    /// Eighteen slopes, added one by one.
    Many,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Noise {
    Shared,
    Fixed,
    ByGroup,
    TimesData,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Weights {
    None,
    Times(Data),
    Weigh(Data),
    /// The rows that do not count hold NaN.
    Mask(u64),
}

/// A positive definite matrix, from fixed ones and the scales s and t.
#[derive(Clone, Copy, Debug)]
pub(super) enum Matrix {
    Scaled,
    Divided,
    /// s·A + t·2A
    Proportional,
    PlusIdentity,
    LowRankPlusDiagonal,
    Varying,
}

/// Of a matrix A = L·Lᵀ, and a vector b.
#[derive(Clone, Copy, Debug)]
pub(super) enum Use {
    Density,
    /// ‖L⁻¹·b‖²
    Whitened,
    /// L⁻ᵀ·L⁻¹·b
    Solved,
    /// ‖Lᵀ·b‖²
    Stretched,
    /// ‖Lᵀ·B‖², where the columns of B are b and b²
    StretchedColumns,
    /// ‖b·L‖²
    StretchedRow,
    /// L·b
    Colored,
    /// b solved by the lower triangle of A.
    Triangular,
    Determinant,
    Pivoted,
    Eigenvalues,
}

#[derive(Clone, Debug)]
pub(super) enum Statement {
    Apply(Source, Vec<Function>),
    Binary {
        op: Binary,
        x: Source,
        y: Operand,
        is_swapped: bool,
    },
    Select(Condition, Source, Operand),
    View(Source, Vec<View>),
    /// Along one axis, or all.
    Reduce(Binary, Source, Option<usize>),
    Gather(Source, Index, Option<Index>),
    Update(Source, Update),
    /// With a vector, or with a matrix that has this further axis.
    Product {
        x: Source,
        y: Operand,
        further: Option<Axis>,
        is_swapped: bool,
        is_summed: bool,
    },
    /// s ← factor·s + term.
    Recurrence {
        trips: Axis,
        factor: Operand,
        terms: Operand,
        adds_first: bool,
        is_reversed: bool,
        stacks: bool,
    },
    Sample {
        family: Family,
        shape: Vec<Axis>,
        location: Operand,
        scale: Operand,
    },
    Observe {
        location: Source,
        scale: Operand,
        observation: Observation,
    },
    Regression(Regression),
    Factorize {
        order: usize,
        matrix: Matrix,
        uses: Vec<Use>,
        picks: [Pick; 3],
    },
    Branch {
        condition: Condition,
        x: Source,
        arms: [(Vec<Statement>, Update); 2],
    },
    Loop(Loop),
    Call(Source, Vec<Statement>),
}
