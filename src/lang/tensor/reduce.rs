//! Reductions over all elements or along axes, and the softmax.

use super::axes::{all_axes, Axes};
use super::{held_fixed, last_axis, misfit, operation, IntoAxes};
use crate::ir::{Binary, Compare, Dtype, Node, Scalar, Unary, Window};
use crate::lang::{Bool, Int, Real};
use crate::Result;

/// Booleans count as 0 and 1.
fn sum(x: Node, axes: &Axes) -> Result<Node> {
    Ok(axes.fold(if x.dtype() == Dtype::Bool { x.convert(Dtype::I64) } else { x }, Binary::Add))
}

/// Multiplies one half by the other until one factor is left. Unlike a quotient of the product, the derivative of that
/// is right at zeros.
fn product(x: Node, axes: &Axes) -> Result<Node> {
    let (mut factors, mut len, shape) = (axes.merged(x), axes.count(), axes.remaining());
    let mut product = Node::from(Scalar::from(1i64).convert(x.dtype())).broadcast(&shape);
    while len > 0 {
        let part = |range| factors.slice(Window::range(0, range));
        if len % 2 == 1 {
            product = product * part(len - 1..len).reshape(&shape);
        }
        len /= 2;
        factors = part(0..len) * part(len..2 * len);
    }
    Ok(product)
}

fn require_elements(axes: &Axes, least: usize, what: &str) -> Result<()> {
    let Axes { shape, chosen, .. } = axes;
    match axes.count() {
        count if count < least => {
            misfit(format!("axes {chosen:?} of shape {shape:?} hold {count} elements, which is too few for {what}"))
        }
        _ => Ok(()),
    }
}

fn extreme(op: Binary, x: Node, axes: &Axes) -> Result<Node> {
    // No integer stands for an infinity.
    require_elements(axes, usize::from(x.dtype() != Dtype::F64), "a least or a greatest")?;
    Ok(axes.fold(x, op))
}

fn position_of_extreme(op: Binary, x: Node, axes: &Axes) -> Result<Node> {
    require_elements(axes, 1, "a least or a greatest")?;
    let is_extreme = x.compare(Compare::Eq, axes.restored(axes.fold(x, op))) | x.compare(Compare::Ne, x);
    // The last position stands in for the others, so that the range of the result proves it a safe index.
    Ok(axes.fold(is_extreme.select(axes.positions(), axes.count() as i64 - 1), Binary::Min))
}

fn mean(x: Node, axes: &Axes) -> Node {
    axes.fold(x, Binary::Add) / axes.count() as f64
}

fn variance(x: Node, axes: &Axes, ddof: usize) -> Result<Node> {
    require_elements(axes, ddof.saturating_add(1), &format!("a variance with ddof = {ddof}"))?;
    let deviations = x - axes.restored(mean(x, axes));
    Ok(axes.fold(deviations * deviations, Binary::Add) / (axes.count() - ddof) as f64)
}

/// What to subtract before exponentiating numbers with this maximum. It is finite, so that an infinity stays one, and
/// it has no derivative, since the result does not depend on it.
pub(super) fn shift_for(maximum: Node) -> Node {
    held_fixed(Real(maximum).finite_part().0)
}

/// The logarithm of a sum of exponentials. Selecting it gives every term of −∞ a slope of exactly 0, even if all are.
pub(super) fn ln_total(total: Node) -> Node {
    total.compare(Compare::Eq, 0.0).select(f64::NEG_INFINITY, total.unary(Unary::Ln))
}

/// Numbers less their maximum, and the sum of the exponentials of that.
struct Shifted {
    shift: Node,
    logits: Node,
    weights: Node,
    total: Node,
}

impl Shifted {
    fn of(x: Node, axes: &Axes) -> Shifted {
        let shift = shift_for(axes.fold(x, Binary::Max));
        let logits = x - axes.restored(shift);
        let weights = logits.unary(Unary::Exp);
        Shifted { shift, logits, weights, total: axes.fold(weights, Binary::Add) }
    }
}

fn log_sum_exp(x: Node, axes: &Axes) -> Result<Node> {
    let Shifted { shift, total, .. } = Shifted::of(x, axes);
    Ok(shift + ln_total(total))
}

/// A method over all elements, and one along axes.
macro_rules! reductions {
    ($Kind:ident: $($(#[$doc:meta])* $all:ident $along:ident($($arg:ident: $Arg:ty)?) -> $Out:ident = $fold:expr;)*) => {
        impl $Kind {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $all(self $(, $arg: $Arg)?) -> $Out {
                self.$along(all_axes(self.0) $(, $arg)?)
            }

            #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), ") along one or several axes.")]
            #[track_caller]
            pub fn $along(self, axes: impl IntoAxes $(, $arg: $Arg)?) -> $Out {
                operation(|| {
                    let axes = Axes::of(self.0, axes)?;
                    let fold: &dyn Fn(Node, &Axes) -> Result<Node> = &$fold;
                    Ok(axes.result(fold(self.0, &axes)?))
                })
            }
        )*}
    };
}

macro_rules! numeric_reductions {
    ($($Kind:ident)*) => {$(
        reductions! { $Kind:
            /// The sum of all elements.
            sum sum_axis() -> $Kind = sum;
            /// The product of all elements, taken in pairs. Its derivative is right where some are 0.
            product product_axis() -> $Kind = product;
            /// The least element, or NaN if there is one. Elements that tie share the derivative equally.
            ///
            /// An empty array of floats gives +∞, and one of integers is an error.
            min_element min_axis() -> $Kind = |x, axes| extreme(Binary::Min, x, axes);
            /// The greatest element, or NaN if there is one. Elements that tie share the derivative equally.
            ///
            /// An empty array of floats gives −∞, and one of integers is an error.
            max_element max_axis() -> $Kind = |x, axes| extreme(Binary::Max, x, axes);
            /// The row-major position of the first least element, or of the first NaN.
            argmin argmin_axis() -> Int = |x, axes| position_of_extreme(Binary::Min, x, axes);
            /// The row-major position of the first greatest element, or of the first NaN.
            argmax argmax_axis() -> Int = |x, axes| position_of_extreme(Binary::Max, x, axes);
        }
    )*};
}

numeric_reductions!(Real Int);

reductions! { Real:
    /// The mean of all elements.
    mean mean_axis() -> Real = |x, axes| Ok(mean(x, axes));
    /// The sum of the squared deviations of the n elements from their mean, over n − `ddof`.
    var var_axis(ddof: usize) -> Real = |x, axes| variance(x, axes, ddof);
    /// The square root of [`var`](Real::var).
    std std_axis(ddof: usize) -> Real = |x, axes| Ok(variance(x, axes, ddof)?.unary(Unary::Sqrt));
    /// ln Σ eˣ over all elements, without overflow. An element of −∞ adds nothing, and has slope 0.
    log_sum_exp log_sum_exp_axis() -> Real = log_sum_exp;
}

reductions! { Bool:
    /// The number of elements that are true.
    sum sum_axis() -> Int = sum;
    /// Whether every element is true.
    all all_axis() -> Bool = |x, axes| Ok(axes.fold(x, Binary::And));
    /// Whether some element is true.
    any any_axis() -> Bool = |x, axes| Ok(axes.fold(x, Binary::Or));
    /// The row-major position of the first true element, or 0 if there is none.
    argmax argmax_axis() -> Int = |x, axes| position_of_extreme(Binary::Max, x.convert(Dtype::I64), axes);
}

impl Real {
    /// eˣ / Σ eˣ along the last axis, without overflow. An element of −∞ gives 0, unless all are −∞, which gives NaN.
    #[track_caller]
    pub fn softmax(self) -> Real {
        self.softmax_axis(last_axis(self.0))
    }

    /// [`softmax`](Real::softmax) along one or several axes.
    #[track_caller]
    pub fn softmax_axis(self, axes: impl IntoAxes) -> Real {
        operation(|| {
            let axes = Axes::of(self.0, axes)?;
            let Shifted { weights, total, .. } = Shifted::of(self.0, &axes);
            Ok(weights / axes.restored(total))
        })
    }

    /// The logarithm of [`softmax`](Real::softmax), which stays finite where that underflows.
    #[track_caller]
    pub fn log_softmax(self) -> Real {
        self.log_softmax_axis(last_axis(self.0))
    }

    /// [`log_softmax`](Real::log_softmax) along one or several axes.
    #[track_caller]
    pub fn log_softmax_axis(self, axes: impl IntoAxes) -> Real {
        operation(|| {
            let axes = Axes::of(self.0, axes)?;
            let Shifted { logits, total, .. } = Shifted::of(self.0, &axes);
            Ok(logits - axes.restored(ln_total(total)))
        })
    }
}
