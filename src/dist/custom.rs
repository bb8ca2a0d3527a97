//! Distributions that users define.

use std::panic::Location;

use super::site::{lifted, no_cdf, Batch, Family, Outcome};
use super::univariate::tails_within;
use super::{last_axis, Density, Site, Support, Values};
use crate::ir::{element_count, repeat, trace, Node, Severity, Step};
use crate::lang::special::Tails;
use crate::lang::{Bool, Int, Key, Kind, Leaf, Real};
use crate::{Error, ErrorKind};

/// A distribution of your own. It then works wherever a built-in one does, with `.iid`, `.ordered` and in a `Mixture`.
///
/// ```
/// use genjit::dist::{require, Custom, Randomness, Values};
/// use genjit::prelude::*;
///
/// #[derive(Clone)]
/// struct PowerLaw {
///     least: Real,
///     shape: Real,
/// }
///
/// impl Custom for PowerLaw {
///     type Value = Real;
///
///     fn support(&self) -> Values {
///         Values::Above(self.least)
///     }
///
///     fn check(&self) {
///         require(self.shape.gt(0.0), self.shape, "the shape of PowerLaw must be positive");
///     }
///
///     fn log_density(&self, x: Real) -> Real {
///         self.shape.ln() + self.shape * self.least.ln() - (self.shape + 1.0) * x.ln()
///     }
///
///     fn draw(&self, randomness: Randomness) -> Option<Real> {
///         Some(self.least * randomness.draw(Exponential::new(self.shape)).exp())
///     }
/// }
///
/// #[gen]
/// fn incomes(n: usize) {
///     let shape = sample!("shape", Gamma::new(2.0, 1.0));
///     sample!("y", PowerLaw { least: 1.0.into(), shape }.iid(n));
/// }
///
/// let fit = infer!(incomes(3), given = { "y": [1.5, 2.0, 4.0] }, seed = 1)?;
/// let summary = fit.summary();
/// let shape = summary.get("shape")?;
/// assert!((shape.mean() - 5.0 / (1.0 + 12f64.ln())).abs() < 4.0 * shape.mcse_mean());
/// # Ok::<(), genjit::Error>(())
/// ```
pub trait Custom: Clone + Send + Sync + 'static {
    /// What a draw is: [`Real`], [`Int`] or [`Bool`].
    type Value: Outcome;

    /// The shape of a value; by default a scalar. With arrays for parameters, it is usually their shape.
    fn shape(&self) -> Vec<usize> {
        vec![]
    }

    /// The values that it can take. Observations are checked against this, and a sampler stays inside it.
    fn support(&self) -> Values;

    /// States with [`require`] what the parameters must satisfy.
    fn check(&self) {}

    /// The log density of `x`, which is in the support: one term for each element, or for each vector or matrix if the
    /// support is a set of those.
    fn log_density(&self, x: Self::Value) -> Real;

    /// A draw with the distribution's shape. By default there is none, and drawing is an error that names the site.
    fn draw(&self, randomness: Randomness) -> Option<Self::Value> {
        let _ = randomness;
        None
    }

    /// ln P(X ≤ `x`) and ln P(X > `x`) for each element of `x`, which is in the support. With them it has a CDF, and can be
    /// truncated and censored. By default it has none. Only the smaller of the two need be accurate.
    fn log_tails(&self, x: Real) -> Option<(Real, Real)> {
        let _ = x;
        None
    }
}

/// Requires `holds` of a parameter, in [`Custom::check`]. Where it is false, a sampler rejects the proposal; if it depends
/// on no latent choice, the error gives the `rule` and the `value`.
pub fn require(holds: Bool, value: impl Into<Real>, rule: impl Into<String>) {
    super::parameter::require(holds, value.into().0, Severity::Rejects, ErrorKind::Parameter, rule.into());
}

/// The source of one draw, in [`Custom::draw`]. Using it twice gives the same numbers twice, so [`split`](Self::split) it.
#[derive(Clone, Copy, Debug)]
pub struct Randomness(Key);

impl Randomness {
    /// The `n`th of any number of independent sources. `n` may be the index of a traced loop.
    pub fn split(self, n: impl Into<Int>) -> Randomness {
        Randomness(self.0.child(1).child(n))
    }

    /// A draw from another distribution.
    pub fn draw<D: Density>(self, distribution: D) -> D::Value {
        let site = distribution.batch();
        site.check_parameters();
        let undrawable =
            || trace::fail(Error::new(ErrorKind::Unsupported, format!("{} cannot be drawn from", site.name())));
        super::value::<D>(site.draw(self.0.child(0)).unwrap_or_else(undrawable))
    }
}

impl<C: Custom> Density for C {
    type Value = C::Value;

    #[track_caller]
    fn batch(&self) -> Batch {
        let (values, mut shape) = (self.support(), self.shape());
        let dtype = C::Value::from_leaf(Leaf(false.into())).leaf().0.dtype();
        if dtype != values.support(0).dtype() || !values.suits(&shape) {
            let found = format!("{dtype} values of shape {shape:?}");
            let message = format!(
                "the support of {} is {}, which does not suit {found}",
                name::<C>(),
                values.support(0).describe()
            );
            trace::fail(Error::new(ErrorKind::Shape, message).at(Location::caller()));
        }
        let event = shape.split_off(shape.len().saturating_sub(values.event_rank()));
        Batch::new(Adapter { custom: self.clone(), values, own: shape.clone(), event }, shape)
    }
}

/// The name of the type, without its module or its parameters.
fn name<C>() -> &'static str {
    let path = std::any::type_name::<C>().split('<').next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or(path)
}

/// The user's methods see only their own shape. Further copies go through a loop, which the optimiser vectorises.
struct Adapter<C> {
    custom: C,
    values: Values,
    own: Vec<usize>,
    event: Vec<usize>,
}

impl<C: Custom> Adapter<C> {
    /// How many copies of the distribution fill `batch`.
    fn copies(&self, batch: &[usize]) -> usize {
        let leading = batch.strip_suffix(&self.own[..]).unwrap_or_else(|| {
            trace::fail(Error::new(
                ErrorKind::Shape,
                format!("{} has shape {:?}, which cannot fill {batch:?}", name::<C>(), self.own),
            ));
            &[]
        });
        element_count(leading)
    }

    /// Stacks what `one` gives for each copy. That must have the shape `own` followed by `event`.
    fn for_each_copy(
        &self,
        batch: &[usize],
        event: &[usize],
        method: &str,
        one: impl FnOnce(Node) -> Option<Node>,
    ) -> Option<Node> {
        let (copies, expected, mut is_given) = (self.copies(batch), [&self.own, event].concat(), true);
        let looped = repeat((copies as i64).into(), copies, &[], |index, _| {
            let result = one(index);
            is_given = result.is_some();
            if let Some(shape) = result.map(Node::shape).filter(|shape| *shape != expected) {
                let message =
                    format!("`{method}` of {} must give shape {expected:?}, but gives {shape:?}", name::<C>());
                trace::fail(Error::new(ErrorKind::Shape, message));
            }
            Step::next(vec![], result.into_iter().collect())
        });
        is_given.then(|| looped.stacks.first().map_or(Node::POISON, |stack| stack.reshape(&[batch, event].concat())))
    }
}

impl<C: Custom> Family for Adapter<C> {
    fn name(&self) -> String {
        name::<C>().to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        self.event.clone()
    }

    fn is_homogeneous(&self) -> bool {
        element_count(&self.own) == 1
    }

    fn support(&self, batch: &[usize]) -> Support {
        self.values.support(batch.len())
    }

    fn check_parameters(&self, _: &[usize], _: Severity) {
        self.custom.check();
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let rows = x.reshape(&[&[self.copies(batch)], &self.own[..], &self.event].concat());
        let term = |index| Some(self.custom.log_density(C::Value::from_leaf(Leaf(rows.gather(&[index])))).0);
        self.for_each_copy(batch, &[], "log_density", term).unwrap_or(Node::POISON)
    }

    fn tails(&self, batch: &[usize], x: Real) -> Tails {
        if !self.event.is_empty() {
            return no_cdf(name::<C>());
        }
        // One point, such as a bound, is evaluated once and not for each copy.
        let points = if x.len() == 1 { &self.own } else { batch };
        let (support, x) = (self.support(batch), Real(lifted(x.0, batch.len())));
        tails_within(&support, x, |x| {
            let x = if x.len() == 1 { x.0.reshape(&[]) } else { x.0 };
            let rows = x.broadcast(points).reshape(&[&[self.copies(points)], &self.own[..]].concat());
            let pair = |index| {
                let (lower, upper) = self.custom.log_tails(Real(rows.gather(&[index])))?;
                Some(last_axis::joined(last_axis::restored(lower.0), last_axis::restored(upper.0)))
            };
            let Some(pairs) = self.for_each_copy(points, &[2], "log_tails", pair) else { return no_cdf(name::<C>()) };
            let [lower, upper] = [0, 1].map(|side| Real(lifted(last_axis::entry(pairs, side), batch.len())));
            Tails::of_smaller(lower, upper)
        })
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let one = |index| Some(self.custom.draw(Randomness(key.child(Int(index))))?.leaf().0);
        self.for_each_copy(batch, &self.event, "draw", one)
    }
}
