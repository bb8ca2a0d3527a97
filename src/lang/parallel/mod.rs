//! Loops whose iterations run on threads.
//!
//! The indices are cut into blocks, by their number and the size of the body alone. Each block folds its items from left to
//! right, then the blocks' totals are folded likewise, then the items that were left over. Only the loop over the blocks is
//! parallel, and nothing passes from one of its iterations to another, so threads cannot change a result.

mod blocks;

use std::ops::Range;
use std::panic::Location;

use self::blocks::{Blocks, Item};
use super::{nodes_of, with_nodes, Int, Real, Traced};
use crate::ir::{element_count, lift, trace, Dtype, Node, Step, Type};
use crate::{Error, ErrorKind};

/// Begins a loop whose iterations may run on all cores: over one range, or over every combination of a tuple of ranges.
///
/// Its result and its derivatives are the same on any number of threads. It uses [rayon](https://docs.rs/rayon)'s current
/// pool. The body cannot hold a site, so give a log likelihood to [`factor!`](crate::factor).
///
/// ```
/// use genjit::prelude::*;
///
/// #[gen]
/// fn logistic(x: &[f64], y: &[f64]) {
///     let slope = sample!("slope", Normal::new(0.0, 1.0));
///     factor!("y", parallel(0..x.len()).sum(|i| y[i] * slope * x[i] - (slope * x[i]).softplus()));
/// }
///
/// assert!(logistic(&[0.5, -1.0], &[1.0, 0.0]).compile().is_ok());
/// ```
#[track_caller]
pub fn parallel<R: Ranges>(ranges: R) -> Parallel<R> {
    Parallel { ranges, location: Location::caller() }
}

/// A loop from [`parallel`], which has yet to get its body.
#[derive(Clone, Debug)]
#[must_use = "a parallel loop does nothing without `sum`, `reduce` or `map`"]
pub struct Parallel<R> {
    ranges: R,
    location: crate::ir::Location,
}

/// A range of host integers, or a tuple of them.
#[diagnostic::on_unimplemented(
    message = "a parallel loop cannot run over `{Self}`",
    note = "write `a..b` with host `usize` bounds, or a tuple of up to four such ranges"
)]
pub trait Ranges {
    /// An `Int`, or a tuple with one for each range.
    type Index;

    fn each(&self) -> Vec<Range<usize>>;
    fn index(indices: &[Int]) -> Self::Index;
}

impl Ranges for Range<usize> {
    type Index = Int;

    fn each(&self) -> Vec<Range<usize>> {
        vec![self.clone()]
    }

    fn index(indices: &[Int]) -> Int {
        indices[0]
    }
}

macro_rules! tuples_of_ranges {
    (@ $field:tt $Same:ty) => { $Same };
    ($(($($field:tt)*))*) => {$(
        impl Ranges for ($(tuples_of_ranges!(@ $field Range<usize>),)*) {
            type Index = ($(tuples_of_ranges!(@ $field Int),)*);

            fn each(&self) -> Vec<Range<usize>> {
                vec![$(self.$field.clone()),*]
            }

            fn index(indices: &[Int]) -> Self::Index {
                ($(indices[$field],)*)
            }
        }
    )*};
}

tuples_of_ranges!((0 1) (0 1 2) (0 1 2 3));

impl<R: Ranges> Parallel<R> {
    /// The sum of the terms, element by element.
    pub fn sum(self, term: impl Fn(R::Index) -> Real + Sync) -> Real {
        self.reduce(Real::from(0.0), term, |sum, term| sum + term)
    }

    /// Combines the items in index order, in which the last index runs fastest.
    ///
    /// `combine` must be associative, but need not be commutative. `identity` must leave an item as it is, since each
    /// block starts from it. A scalar in it is broadcast to the item's shape.
    pub fn reduce<T: Traced>(
        self,
        identity: T,
        item: impl Fn(R::Index) -> T + Sync,
        combine: impl Fn(T, T) -> T + Sync,
    ) -> T {
        let Some((item, like)) = self.item(item) else { return identity };
        let types = item.types();
        let start = self.fitted("its identity", nodes_of(&identity), &types);
        let combine = lift(USER, &[&types[..], &types].concat(), |both| {
            let (left, right) = both.split_at(types.len());
            let combined = nodes_of(&combine(with_nodes(&like, left), with_nodes(&like, right)));
            self.fitted("a combination of two", combined, &types)
        });
        let Some(combine) = combine else { return identity };
        let step = |total: &[Node], item: Vec<Node>| {
            Step::next(combine.function.inline(&[total, &item, &combine.captures].concat()), vec![])
        };
        with_nodes(&like, &Blocks::new(&item, self.location).fold(&start, &step))
    }

    /// All the items. Each array gains a leading axis for each range.
    pub fn map<T: Traced>(self, item: impl Fn(R::Index) -> T + Sync) -> T {
        let Some((item, like)) = self.item(item) else { return T::poisoned() };
        with_nodes(&like, &Blocks::new(&item, self.location).collect())
    }

    /// Traces the body, once. Also gives one of its results, of which only the structure can be used.
    fn item<T: Traced>(&self, item: impl Fn(R::Index) -> T) -> Option<(Item, T)> {
        trace::locate(self.location);
        let (ranges, mut like) = (self.ranges.each(), None);
        let lens: Vec<usize> = ranges.iter().map(Range::len).collect();
        let fits = |count: usize| count < i64::MAX as usize;
        if !fits(element_count(&lens)) || !ranges.iter().all(|range| fits(range.start.max(range.end))) {
            trace::fail(Error::new(ErrorKind::Limit, format!("the indices {ranges:?} are too many for an `Int`")));
        }
        let item = with_positions(&lens, vec![], |positions| {
            let body = lift(USER, &[], |_| {
                let index = |(&position, range): (&Node, &Range<usize>)| match range.start {
                    0 => Int(position),
                    start => Int(position + start as i64),
                };
                let indices: Vec<Int> = positions.iter().zip(&ranges).map(index).collect();
                nodes_of(like.insert(item(R::index(&indices))))
            })?;
            Some(Item { body, positions, lens: lens.clone() })
        });
        trace::locate(self.location);
        item.zip(like)
    }

    /// `nodes` with scalars broadcast to `types`. Any other difference fails the trace.
    fn fitted(&self, what: &str, nodes: Vec<Node>, types: &[Type]) -> Vec<Node> {
        trace::locate(self.location);
        let fits = |(node, ty): (&Node, &Type)| node.rank() == 0 || node.shape() == ty.shape;
        if nodes.len() != types.len() || !nodes.iter().zip(types).all(fits) {
            let items: Vec<_> = types.iter().map(|ty| &ty.shape).collect();
            let found: Vec<_> = nodes.iter().map(|node| node.shape()).collect();
            let message = format!("the items of this loop have the shapes {items:?}, but {what} has {found:?}");
            trace::fail(Error::new(ErrorKind::Shape, message));
        }
        nodes.iter().zip(types).map(|(node, ty)| node.broadcast(&ty.shape)).collect()
    }
}

const USER: &str = "a parallel loop";

/// Gives `body` a stand-in for the position along each axis, whose range spares the checks that it proves. Each is the
/// index of a loop that is never emitted.
fn with_positions<T>(lens: &[usize], taken: Vec<Node>, body: impl FnOnce(Vec<Node>) -> Option<T>) -> Option<T> {
    let Some((&len, rest)) = lens.split_first() else { return body(taken) };
    let mut result = None;
    trace::region(&[Type::scalar(Dtype::I64)], Some(len), |position| {
        result = with_positions(rest, [&taken, position].concat(), body);
        vec![]
    });
    result
}
