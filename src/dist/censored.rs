//! Distributions whose values in some intervals are known only to lie there.
//!
//! Such an interval is reported as one of its ends, which has the probability of all of it. So the result is a proper
//! distribution with point masses, whose draws have the density that scores the data.

use std::sync::Arc;

use super::interval::{just_below, ln_mass, Interval};
use super::site::{lifted, Family};
use super::{Density, Modified, Support};
use crate::ir::{Dtype, Node, Severity};
use crate::lang::special::Tails;
use crate::lang::{Bool, Key, Real};

/// An interval that is censored for some elements.
#[derive(Clone, Copy)]
pub(super) struct Hidden {
    applies: Bool,
    interval: Interval,
    /// Whether any point of it may be observed to stand for it. If not, only its one bound may.
    takes_any_point: bool,
}

impl Hidden {
    pub(super) fn below(applies: Bool, bound: Real) -> Hidden {
        Hidden { applies, interval: Interval { lower: None, upper: Some(bound) }, takes_any_point: false }
    }

    pub(super) fn above(applies: Bool, bound: Real) -> Hidden {
        Hidden { applies, interval: Interval { lower: Some(bound), upper: None }, takes_any_point: false }
    }

    pub(super) fn between(applies: Bool, interval: Interval) -> Hidden {
        Hidden { applies, interval, takes_any_point: true }
    }

    #[track_caller]
    pub(super) fn censor<D: Density>(self, base: &D, method: &str) -> Modified<D::Value> {
        Modified::new(base, method, self.shapes(), |base, _| Censored { base, hidden: vec![self], visible: None })
    }

    fn shapes(self) -> impl Iterator<Item = Vec<usize>> {
        self.interval.shapes().chain([self.applies.0.shape()])
    }

    fn holds(self, x: Real) -> Bool {
        self.applies & self.interval.contains(x)
    }

    /// Its least and greatest number of this type.
    fn rounded_ends(self, dtype: Dtype) -> [Real; 2] {
        let [lower, upper] = self.interval.ends();
        if dtype == Dtype::F64 {
            [lower, upper]
        } else {
            [lower.ceil(), upper.floor()]
        }
    }

    /// Its upper end if that is finite, and otherwise its lower one. If it hides everything, 0 stands for it.
    fn reported(self, dtype: Dtype) -> Real {
        let [lower, upper] = self.rounded_ends(dtype);
        upper.is_finite().select(upper, lower.is_finite().select(lower, 0.0))
    }

    /// The least and the greatest observation that stands for it. Where it hides nothing they are +∞ and −∞.
    fn atom(self, dtype: Dtype) -> [Real; 2] {
        let [lower, upper] = self.rounded_ends(dtype);
        let [from, to] = match self.interval.lower {
            _ if self.takes_any_point => [lower, upper],
            Some(_) => [lower; 2],
            None => [upper; 2],
        };
        let hides = self.applies & lower.lt(f64::INFINITY) & upper.gt(f64::NEG_INFINITY);
        match hides.0.constant() == Some(true.into()) {
            true => [from, to],
            false => [hides.select(from, f64::INFINITY), hides.select(to, f64::NEG_INFINITY)],
        }
    }

    /// What is left of the support of the base, with the point mass.
    fn applied_to(self, support: Support) -> Support {
        let [from, to] = self.atom(support.dtype()).map(|end| end.0.convert(support.dtype()));
        let visible = match self.interval.lower {
            _ if self.takes_any_point => support,
            Some(_) => support.restricted(None, Some(from)),
            None => support.restricted(Some(to), None),
        };
        visible.with_atom(from, to)
    }
}

pub(super) struct Censored {
    base: Arc<dyn Family>,
    /// They do not overlap.
    hidden: Vec<Hidden>,
    /// The bounds of `censor`, which must ascend.
    visible: Option<Interval>,
}

impl Censored {
    pub(super) fn outside(base: Arc<dyn Family>, visible: Interval) -> Censored {
        let below = visible.lower.map(|bound| Hidden::below(true.into(), bound));
        let above = visible.upper.map(|bound| Hidden::above(true.into(), bound));
        Censored { base, hidden: below.into_iter().chain(above).collect(), visible: Some(visible) }
    }

    fn hidden<'a>(&'a self, batch: &'a [usize]) -> impl Iterator<Item = Hidden> + 'a {
        let applies = |hidden: &Hidden| Bool(lifted(hidden.applies.0, batch.len()));
        self.hidden.iter().map(move |it| Hidden { applies: applies(it), interval: it.interval.against(batch), ..*it })
    }
}

impl Family for Censored {
    fn name(&self) -> String {
        format!("censored {}", self.base.name())
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![]
    }

    fn is_homogeneous(&self) -> bool {
        self.base.is_homogeneous()
            && self.hidden.iter().flat_map(|hidden| hidden.shapes()).flatten().all(|len| len == 1)
    }

    fn support(&self, batch: &[usize]) -> Support {
        self.hidden(batch).fold(self.base.support(batch), |support, hidden| hidden.applied_to(support))
    }

    fn check_parameters(&self, batch: &[usize], _: Severity) {
        // A point mass can be 1 whatever the parameters.
        self.base.check_parameters(batch, Severity::Rejects);
        let is_discrete = self.base.support(batch).dtype() != Dtype::F64;
        match self.visible {
            Some(visible) => visible.against(batch).check(true.into(), false, self.name()),
            None => self
                .hidden(batch)
                .for_each(|it| it.interval.check(it.applies, is_discrete || !it.takes_any_point, self.name())),
        }
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let (exact, x) = (Real(self.base.log_density(batch, x)), Real(x.convert(Dtype::F64)));
        let mass = |hidden: Hidden| ln_mass(hidden.interval.tails(&*self.base, batch));
        self.hidden(batch).fold(exact, |others, hidden| hidden.holds(x).select(mass(hidden), others)).0
    }

    fn tails(&self, batch: &[usize], x: Real) -> Tails {
        let dtype = self.base.support(batch).dtype();
        let x = if dtype == Dtype::F64 { x } else { x.floor() };
        let moved = self.hidden(batch).fold(x, |others, hidden| {
            let [lower, upper] = hidden.interval.ends();
            let before = hidden.interval.lower.map_or(lower, |lower| just_below(&*self.base, batch, lower));
            hidden.holds(x).select(x.ge(hidden.reported(dtype)).select(upper, before), others)
        });
        self.base.tails(batch, moved)
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let exact = self.base.draw(batch, key)?;
        let (x, dtype) = (Real(exact.convert(Dtype::F64)), exact.dtype());
        let reported = |hidden: Hidden| hidden.reported(dtype).0.convert(dtype);
        Some(self.hidden(batch).fold(exact, |others, hidden| hidden.holds(x).0.select(reported(hidden), others)))
    }
}
