//! Finite mixtures, with the choice of component summed out.

use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use ndarray::{ArrayBase, Data, Dimension};

use super::parameter::Domain;
use super::site::{lifted, Batch, Family, Outcome};
use super::univariate::common_shape;
use super::{last_axis, Density, Support};
use crate::ir::{trace, Node, Severity};
use crate::lang::special::Tails;
use crate::lang::{Bool, Key, Real};
use crate::{Error, ErrorKind};

/// A weighted sum of densities: Σ wₖ·pₖ(x). Each element or event of the value picks its component independently.
///
/// ```
/// use genjit::prelude::*;
///
/// fn with_outliers(rate: Real, mean: Real, n: usize) -> impl Density<Value = Real> {
///     Mixture::new([1.0 - rate, rate], (Normal::new(mean, 1.0), Cauchy::new(mean, 10.0))).iid(n)
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Mixture<Value> {
    batch: Batch,
    value: PhantomData<Value>,
}

impl<Value> Mixture<Value> {
    /// The weights sum to 1. The components may differ in family and support, and broadcast with the weights.
    #[track_caller]
    pub fn new(weights: impl Weights, components: impl Components<Value = Value>) -> Mixture<Value> {
        let batch = trace::pinned(Location::caller(), || mixed(weights.given(), components.batches()));
        Mixture { batch, value: PhantomData }
    }
}

impl<Value: Outcome> Density for Mixture<Value> {
    type Value = Value;

    fn batch(&self) -> Batch {
        self.batch.clone()
    }
}

/// The weights of a [`Mixture`]: an array with the components along its last axis, or a list with one [`Real`] for each
/// component, such as `[theta, 1.0 - theta]`. The entries of a list may be arrays.
pub trait Weights {
    #[doc(hidden)]
    fn given(self) -> GivenWeights;
}

pub enum GivenWeights {
    Array(Real),
    List(Vec<Real>),
}

macro_rules! weights {
    ($form:ident($convert:expr): $([$($generics:tt)*] $Type:ty),*) => {$(
        impl<$($generics)*> Weights for $Type {
            fn given(self) -> GivenWeights {
                GivenWeights::$form($convert(self))
            }
        }
    )*};
}

weights!(List(|list: Self| list.to_vec()):
    [const K: usize] [Real; K], [const K: usize] &[Real; K], [] Vec<Real>, [] &Vec<Real>, [] &[Real]);
weights!(Array(Real::from):
    [] Real, [const K: usize] [f64; K], [const K: usize] &[f64; K], [] Vec<f64>, [] &Vec<f64>, [] &[f64],
    [S: Data<Elem = f64>, D: Dimension] ArrayBase<S, D>, [S: Data<Elem = f64>, D: Dimension] &ArrayBase<S, D>);

/// The components of a [`Mixture`]: an array, slice or vector of distributions, or a tuple of up to 12 of them.
pub trait Components {
    /// What a draw from each component is.
    type Value;

    #[doc(hidden)]
    fn batches(&self) -> Vec<Batch>;
}

macro_rules! lists {
    ($([$($generics:tt)*] $List:ty),*) => {$(
        impl<D: Density, $($generics)*> Components for $List {
            type Value = D::Value;

            fn batches(&self) -> Vec<Batch> {
                self.iter().map(D::batch).collect()
            }
        }
    )*};
}

lists!([const K: usize] [D; K], [const K: usize] &[D; K], [] Vec<D>, [] &Vec<D>, [] &[D]);

macro_rules! tuples {
    () => {};
    ($First:ident $first:ident $($Rest:ident $rest:ident)*) => {
        impl<$First: Density, $($Rest: Density<Value = $First::Value>),*> Components for ($First, $($Rest),*) {
            type Value = $First::Value;

            fn batches(&self) -> Vec<Batch> {
                let ($first, $($rest),*) = self;
                vec![$first.batch(), $($rest.batch()),*]
            }
        }

        tuples!($($Rest $rest)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l);

fn mixed(weights: GivenWeights, components: Vec<Batch>) -> Batch {
    let components: Vec<Batch> = components.into_iter().map(|it| it.centered("a Mixture")).collect();
    let count = components.len();
    let weights = match weights {
        _ if count == 0 => return misfit("a Mixture needs at least one component".to_owned()),
        GivenWeights::List(list) if list.len() == count => list.iter().map(|weight| weight.0).collect::<Vec<_>>(),
        GivenWeights::List(list) => {
            return misfit(format!("a Mixture has {count} components but {} weights", list.len()))
        }
        GivenWeights::Array(array) if array.0.shape().last() == Some(&count) => {
            (0..count).map(|k| last_axis::entry(array.0, k)).collect()
        }
        GivenWeights::Array(array) => {
            let rule = format!("a Mixture of {count} components needs as many weights along the last axis");
            return misfit(format!("{rule}, but they have shape {:?}", array.0.shape()));
        }
    };
    let describe = |component: &Batch| (component.family.event_shape(), component.family.support(&component.shape));
    let (event, support) = describe(&components[0]);
    for (other_event, other_support) in components[1..].iter().map(describe) {
        if event != other_event || !support.is_same_kind(&other_support) {
            let (one, other) = (support.describe(), other_support.describe());
            let found = format!("one is {one} with shape {event:?}, and another {other} with shape {other_event:?}");
            return misfit(format!("the components of a Mixture must have events of one kind, but {found}"));
        }
    }
    let shapes = weights.iter().map(|weight| weight.shape()).chain(components.iter().map(|each| each.shape.clone()));
    let shape = common_shape("the weights and components of Mixture", shapes);
    Batch::new(Mixed { weights, components: components.into_iter().map(|each| each.family).collect() }, shape)
}

/// Fails the trace, and gives a stand-in.
fn misfit(message: String) -> Batch {
    trace::fail(Error::new(ErrorKind::Shape, message));
    super::Flat::new().batch()
}

/// The weight of a component, and its logarithm.
#[derive(Clone, Copy)]
pub(super) struct Weight {
    pub value: Real,
    pub ln: Real,
}

impl Weight {
    pub(super) fn new(value: Real) -> Weight {
        Weight { value, ln: value.ln() }
    }
}

/// ln Σ w·exp(term), over at least one term.
pub(super) fn ln_weighted_sum(terms: impl IntoIterator<Item = (Weight, Real)>) -> Real {
    terms.into_iter().map(|(weight, term)| term + weight.ln).reduce(Real::log_add_exp).expect("there is a component")
}

/// The tails of a mixture, from those of its components.
pub(super) fn mixed_tails(parts: &[(Weight, Tails)]) -> Tails {
    let sum = |side: fn(&Tails) -> Real| ln_weighted_sum(parts.iter().map(|(weight, tails)| (*weight, side(tails))));
    Tails::of_smaller(sum(|tails| tails.lower), sum(|tails| tails.upper))
}

/// There is at least one component, and a weight for each.
struct Mixed {
    weights: Vec<Node>,
    components: Vec<Arc<dyn Family>>,
}

impl Mixed {
    fn weights(&self, batch: &[usize]) -> Vec<Real> {
        self.weights.iter().map(|&weight| Real(lifted(weight, batch.len()))).collect()
    }

    fn total_weight(&self, batch: &[usize]) -> Real {
        self.weights(batch).into_iter().reduce(|total, weight| total + weight).expect("there is a component")
    }
}

impl Family for Mixed {
    fn name(&self) -> String {
        "Mixture".to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        self.components[0].event_shape()
    }

    fn is_homogeneous(&self) -> bool {
        self.weights.iter().all(|weight| weight.len() == 1) && self.components.iter().all(|each| each.is_homogeneous())
    }

    fn support(&self, batch: &[usize]) -> Support {
        Support::union(self.components.iter().map(|component| component.support(batch)))
    }

    fn check_parameters(&self, batch: &[usize], visible: Severity) {
        for weight in self.weights(batch) {
            Domain::NonNegative.check("weight", "a component of Mixture", weight.0, visible);
        }
        Support::check_sum(self.total_weight(batch).0, ErrorKind::Parameter, "the weights of Mixture");
        // The other components would hide one whose density is zero.
        self.components.iter().for_each(|component| component.check_parameters(batch, Severity::Rejects));
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        ln_weighted_sum(self.terms(batch, x)).0
    }

    fn terms(&self, batch: &[usize], x: Node) -> Vec<(Weight, Real)> {
        let whole = self.support(batch);
        let is_atom = whole.is_atom(x).filter(|_| self.event_shape().is_empty());
        let terms = self.weights(batch).into_iter().zip(&self.components).map(|(weight, component)| {
            let (term, support) = (Real(component.log_density(batch, x)), component.support(batch));
            if support == whole {
                return (Weight::new(weight), term);
            }
            // Beside a point mass, a density counts for nothing.
            let is_outweighed = is_atom.map(|any| support.is_atom(x).map_or(any, |own| any & !own));
            let is_inside = Bool(support.contains(x));
            let counts = is_outweighed.map_or(is_inside, |is_outweighed| is_inside & !is_outweighed);
            (Weight::new(weight), counts.select(term, f64::NEG_INFINITY))
        });
        terms.collect()
    }

    fn tails(&self, batch: &[usize], x: Real) -> Tails {
        let parts = self.weights(batch).into_iter().zip(&self.components);
        mixed_tails(&parts.map(|(weight, part)| (Weight::new(weight), part.tails(batch, x))).collect::<Vec<_>>())
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let level = key.child(0).uniform(batch) * self.total_weight(batch);
        let weights = self.weights(batch);
        let (mut chosen, mut below) = (self.components[0].draw(batch, key.child(1))?, weights[0]);
        for (k, component) in self.components.iter().enumerate().skip(1) {
            let is_reached = level.gt(below).0.spread(&[], &self.event_shape());
            chosen = is_reached.select(component.draw(batch, key.child(k + 1))?, chosen);
            below += weights[k];
        }
        Some(chosen)
    }
}
