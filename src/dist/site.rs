//! What the model layer sees of a distribution, and what a distribution implements to give it that.

pub(super) mod location_scale;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use self::location_scale::LocationScale;
use super::mixture::Weight;
use super::{Density, Support};
use crate::ir::{trace, Node, Severity, Type};
use crate::lang::special::Tails;
use crate::lang::{Bool, Int, Key, Kind, Leaf, Real};
use crate::{Error, ErrorKind};

/// A distribution over a value of one type, on untyped nodes.
pub(crate) trait Site {
    fn name(&self) -> String;
    /// The type of the whole value.
    fn ty(&self) -> Type;
    /// How many trailing axes form one event.
    fn event_rank(&self) -> usize;
    fn support(&self) -> Support;
    /// Emits checks, each on a scalar or on an array whose indices are those of an element or event of the value.
    fn check_parameters(&self);
    /// One term for each event of `x`, which is in the support.
    fn log_density(&self, x: Node) -> Node;
    /// `None` if the distribution cannot be drawn from.
    fn draw(&self, key: Key) -> Option<Node>;
    /// The value at a point of unconstrained space, and ln |Jacobian| for each event.
    fn constrain(&self, free: Node) -> (Node, Node);
    fn unconstrain(&self, x: Node) -> Node;
    /// The scale, if this is a location-scale family.
    fn scale(&self) -> Option<Node>;
    fn is_non_centered(&self) -> bool;
    /// If this is non-centred, the log density of each event of a point of unconstrained space. Unlike that of the value
    /// plus ln |Jacobian|, it keeps its digits however small the scale is.
    fn standard_log_density(&self, free: Node) -> Option<Node>;
}

pub(crate) fn site<D: Density>(distribution: &D) -> impl Site + '_ {
    distribution.batch()
}

pub(crate) fn value<D: Density>(node: Node) -> D::Value {
    D::Value::from_leaf(Leaf(node))
}

/// A distribution that fills any `batch` of independent events whose trailing axes its parameters broadcast to. So
/// `.iid` and mixtures only pass a larger shape down.
pub(super) trait Family: Any + Send + Sync {
    fn name(&self) -> String;
    fn event_shape(&self) -> Vec<usize>;
    /// Whether all the events of a batch have one distribution.
    fn is_homogeneous(&self) -> bool;
    fn support(&self, batch: &[usize]) -> Support;
    /// `visible` is the severity for a fault that makes this family's own density NaN or −∞.
    fn check_parameters(&self, batch: &[usize], visible: Severity);
    /// The result broadcasts to `batch`.
    fn log_density(&self, batch: &[usize], x: Node) -> Node;
    fn draw(&self, batch: &[usize], key: Key) -> Option<Node>;

    fn location_scale(&self) -> Option<&dyn LocationScale> {
        None
    }

    /// The log CDF and its complement at any `x`, which broadcasts to `batch`, as the result does.
    fn tails(&self, _batch: &[usize], _x: Real) -> Tails {
        no_cdf(&self.name())
    }

    /// The point that has these tails, if there is a quicker way to it than searching.
    fn quantile(&self, _batch: &[usize], _tails: Tails) -> Option<Real> {
        None
    }

    /// If the density is a weighted sum, each weight with the log density that it weighs.
    fn terms(&self, _batch: &[usize], _x: Node) -> Vec<(Weight, Real)> {
        vec![]
    }
}

/// Fails the trace.
pub(super) fn no_cdf(family: &str) -> Tails {
    let message = format!("{family} has no CDF, which is also needed to truncate or censor it");
    let poison = Real(trace::fail(Error::new(ErrorKind::Unsupported, message)));
    Tails { lower: poison, upper: poison }
}

/// Independent events from one family.
#[derive(Clone)]
pub struct Batch {
    pub(super) family: Arc<dyn Family>,
    pub(super) shape: Vec<usize>,
    pub(super) is_non_centered: bool,
}

impl Batch {
    pub(super) fn new(family: impl Family + 'static, shape: Vec<usize>) -> Batch {
        Batch { family: Arc::new(family), shape, is_non_centered: false }
    }
}

impl Site for Batch {
    fn name(&self) -> String {
        self.family.name()
    }

    fn ty(&self) -> Type {
        Type::new(self.support().dtype(), &[self.shape.clone(), self.family.event_shape()].concat())
    }

    fn event_rank(&self) -> usize {
        self.family.event_shape().len()
    }

    fn support(&self) -> Support {
        self.family.support(&self.shape)
    }

    fn check_parameters(&self) {
        // The density of the standard variate does not show a fault in the location or the scale.
        let visible = if self.is_non_centered { Severity::Rejects } else { Severity::Explains };
        self.family.check_parameters(&self.shape, visible);
    }

    fn log_density(&self, x: Node) -> Node {
        self.family.log_density(&self.shape, x).broadcast(&self.shape)
    }

    fn draw(&self, key: Key) -> Option<Node> {
        if trace::failed() {
            return Some(Node::POISON);
        }
        self.family.draw(&self.shape, key)
    }

    fn constrain(&self, free: Node) -> (Node, Node) {
        let Some(form) = self.standard_form() else { return self.support().constrain(free, &self.ty().shape) };
        let value = form.value(&self.shape, free);
        // By the change of variables. Any rounding in the density of the value then cancels where the two are added.
        (value, form.standard_log_density(&self.shape, free) - self.log_density(value))
    }

    fn unconstrain(&self, x: Node) -> Node {
        self.standard_form().map_or_else(|| self.support().unconstrain(x), |form| form.standardized(&self.shape, x))
    }

    fn scale(&self) -> Option<Node> {
        Some(self.family.location_scale()?.scale())
    }

    fn is_non_centered(&self) -> bool {
        self.is_non_centered
    }

    fn standard_log_density(&self, free: Node) -> Option<Node> {
        Some(self.standard_form()?.standard_log_density(&self.shape, free).broadcast(&self.shape))
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.family.name(), self.shape)
    }
}

/// Gives an array leading axes of length 1, up to `rank`. A scalar broadcasts as it is.
pub(super) fn lifted(node: Node, rank: usize) -> Node {
    match node.shape() {
        shape if shape.is_empty() => node,
        shape => node.reshape(&[vec![1; rank.saturating_sub(shape.len())], shape].concat()),
    }
}

/// The types that a draw can have.
#[diagnostic::on_unimplemented(message = "a draw is a `Real`, an `Int` or a `Bool`, and not `{Self}`")]
pub trait Outcome: Kind {}

impl Outcome for Real {}
impl Outcome for Int {}
impl Outcome for Bool {}
