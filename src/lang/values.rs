//! The three kinds of traced array.

use std::fmt;

use crate::ir::{Dtype, Node, Op};

/// A traced array of `f64`, of any rank. A scalar has rank 0.
///
/// It is a handle to a value that the compiled model will compute, so it is `Copy`, and has a meaning only inside the
/// model that made it. Operators and methods work element by element, and take numbers, slices and ndarray views as
/// they are. Scalars broadcast, and so do axes of length 1 between arrays of equal rank.
///
/// ```
/// use genjit::Real;
///
/// fn predict(intercept: Real, slope: Real, x: &[f64]) -> Real {
///     (intercept + slope * x).sigmoid()
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Real(pub(crate) Node);

/// A traced array of `i64`, of any rank: a count, an index, or the variable of a loop.
///
/// Arithmetic with an integer gives an `Int` and wraps on overflow; arithmetic with a float gives a [`Real`].
///
/// ```
/// use genjit::{Int, Real};
///
/// fn previous(x: Real, i: Int) -> Real {
///     x[(i - 1).max(0)]
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Int(pub(crate) Node);

/// A traced array of `bool`, of any rank. In arithmetic it counts as 0 or 1.
///
/// ```
/// use genjit::Real;
///
/// fn positive_part(x: Real) -> Real {
///     x.gt(0.0).select(x, 0.0)
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Bool(pub(crate) Node);

/// A traced array of any kind, as it passes through the hidden methods of public traits.
#[derive(Clone, Copy)]
pub struct Leaf(pub(crate) Node);

/// [`Real`], [`Int`] or [`Bool`].
#[diagnostic::on_unimplemented(
    message = "an array of `{Self}` lives on the host, so it cannot be assigned at a traced index",
    note = "make a traced array with `let mut x = Real::zeros(shape)` or `let mut x = Real::from(data)`"
)]
pub trait Kind: Copy + Send + Sync + 'static {
    /// What it is in arithmetic.
    type Number: Kind;
    /// The narrowest kind that holds both it and `K`.
    type With<K: Kind>: Kind;

    /// Converts the elements, if they are of another kind.
    fn from_leaf(leaf: Leaf) -> Self;
    fn leaf(self) -> Leaf;
    fn pick(views: &(Real, Int, Bool)) -> &Self;
}

/// The kinds that convert to [`Int`] without loss.
#[diagnostic::on_unimplemented(
    message = "expected integers, found floats",
    note = "convert a `Real` with `as i64`, or start a variable that will hold floats from `0.0` and not `0`"
)]
pub trait Integral: Kind {}

impl Integral for Int {}
impl Integral for Bool {}

macro_rules! kinds {
    ($($Kind:ident: $dtype:ident, $Number:ty, $With:ty, $view:tt;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Kind for $Kind {
            type Number = $Number;
            type With<K: Kind> = $With;

            fn from_leaf(leaf: Leaf) -> Self {
                $Kind(convert(leaf.0, Dtype::$dtype))
            }

            fn leaf(self) -> Leaf {
                Leaf(self.0)
            }

            fn pick(views: &(Real, Int, Bool)) -> &Self {
                &views.$view
            }
        }

        // Without a lifetime, a bound that cannot hold is an error here and not where it is needed.
        #[doc(hidden)]
        impl fmt::Display for $Kind
        where
            for<'a> &'a $Kind: HasText,
        {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self, f)
            }
        }

        /// Shows the shape. The elements are not known until the compiled model runs.
        impl fmt::Debug for $Kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{:?}", stringify!($Kind), self.0.shape())
            }
        }
    )*};
}

kinds! {
    Real: F64, Real, Real, 0;
    Int: I64, Int, K::Number, 1;
    Bool: Bool, Int, K, 2;
}

/// Nothing implements it. It gives an attempt to print a traced value a useful error.
#[diagnostic::on_unimplemented(
    message = "a traced value has no text, because it is not known until the compiled model runs",
    label = "this is traced, as the index of a `for` over a range is",
    note = "a site in a loop needs no index in its name: `sample!(\"y\", ..)` gains an axis, and `\"y[3]\"` is one entry",
    note = "for a host index write `for i in unroll(0..n)`, and to keep a value with the draws use `record!`"
)]
pub trait HasText {}

/// Converts constants and data at once, so that they can still be recognised as such.
fn convert(node: Node, to: Dtype) -> Node {
    if node.dtype() == to {
        return node;
    }
    match node.definition() {
        Some((Op::Const(scalar), _)) => scalar.convert(to).into(),
        Some((Op::Data(tensor), _)) => Node::data(tensor.converted(to)),
        _ => node.convert(to),
    }
}
