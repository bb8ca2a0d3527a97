//! Collectives: exchanges of arrays between the devices that run one exported function.

use super::values::{Kind, Leaf};
use super::{at_caller, Int};
use crate::ir::{trace, Binary, Exchange, Groups, Node};
use crate::Result;

/// The copies of a function that run together, one on each device, and the groups within which they exchange arrays.
///
/// Every replica must reach each collective, so a branch or loop around one must go the same way on all of them. Native
/// code is one replica: it runs the collectives of `Replicas::all(1)`, which change nothing, and refuses others.
///
/// Derivatives pass between replicas too. A [`gradient`](crate::ad::gradient) is that of the sum of all the replicas'
/// results, with respect to this replica's argument.
///
/// ```
/// use genjit::prelude::*;
/// use genjit::xla::{Reduction, Replicas};
///
/// /// The softmax of a vector of which each replica holds a part.
/// fn softmax(part: Real, replicas: &Replicas) -> Real {
///     let weights = (part - replicas.all_reduce(part.max_axis(0), Reduction::Max)).exp();
///     weights / replicas.all_reduce(weights.sum(), Reduction::Sum)
/// }
///
/// let mut alone = genjit::ad::compile(|x: Real| softmax(x, &Replicas::all(1)), &[&[2]])?;
/// assert_eq!(alone.call(&[3.0, 3.0])?.slice(0)?, [0.5, 0.5]);
/// # Ok::<(), genjit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Replicas(Result<Groups>);

/// How a collective merges the arrays of a group, element by element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum, in any order.
    Sum,
    /// The product, in any order. Its derivative divides each factor out again, so it is wrong where the product of the
    /// nonzero factors overflows, underflows or is infinite; add logarithms there.
    Product,
    /// The least, or NaN if any is. Replicas that tie share the derivative equally.
    Min,
    /// The greatest, likewise.
    Max,
}

impl Reduction {
    fn op(self) -> Binary {
        match self {
            Reduction::Sum => Binary::Add,
            Reduction::Product => Binary::Mul,
            Reduction::Min => Binary::Min,
            Reduction::Max => Binary::Max,
        }
    }
}

impl Replicas {
    /// One group of `count` replicas, from 1 to 65,536.
    pub fn all(count: usize) -> Replicas {
        Replicas(Groups::all(count))
    }

    /// Groups of one size, which hold each of the replicas 0, 1, … once. Other groups are an error where they are used.
    pub fn groups(groups: impl IntoIterator<Item = impl AsRef<[usize]>>) -> Replicas {
        Replicas(Groups::new(groups.into_iter().map(|group| group.as_ref().to_vec()).collect()))
    }

    /// The arrays of the group, merged.
    #[track_caller]
    pub fn all_reduce<K: Kind>(&self, x: K, reduction: Reduction) -> K::Number {
        self.exchange(x, Exchange::AllReduce(reduction.op()))
    }

    /// The arrays of the group, joined along an axis in the order of the group.
    #[track_caller]
    pub fn all_gather<K: Kind>(&self, x: K, axis: usize) -> K {
        self.exchange(x, Exchange::AllGather { axis })
    }

    /// Merges the arrays of the group, cuts the result into equal parts along an axis, and gives the kth member part k.
    #[track_caller]
    pub fn reduce_scatter<K: Kind>(&self, x: K, reduction: Reduction, axis: usize) -> K::Number {
        self.exchange(x, Exchange::ReduceScatter { by: reduction.op(), axis })
    }

    /// Cuts each array into equal parts along `split_axis`, and gives the kth member part k of each, joined along
    /// `join_axis`.
    #[track_caller]
    pub fn all_to_all<K: Kind>(&self, x: K, split_axis: usize, join_axis: usize) -> K {
        self.exchange(x, Exchange::AllToAll { split: split_axis, join: join_axis })
    }

    /// This replica's place in its group, from 0. It is a collective too.
    #[track_caller]
    pub fn position(&self) -> Int {
        let size = self.0.as_ref().map_or(1, Groups::size);
        at_caller(|| Int(self.reduce_scatter(Int(Node::iota(size)), Reduction::Min, 0).0.reshape(&[])))
    }

    #[track_caller]
    fn exchange<K: Kind>(&self, x: impl Kind, exchange: Exchange) -> K {
        at_caller(|| {
            K::from_leaf(Leaf(match &self.0 {
                Ok(groups) => K::from_leaf(x.leaf()).leaf().0.exchange(exchange, groups),
                Err(error) => trace::fail(error.clone()),
            }))
        })
    }
}
