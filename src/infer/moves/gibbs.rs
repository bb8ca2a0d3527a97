//! Exact Gibbs sampling of sites with finitely many values.

use super::passes::replay;
use super::sweep::Sweep;
use super::{Move, Now, Report, Sample, Scope, Space};
use crate::ir::{repeat, trace, Binary, Node, Severity, Step};
use crate::lang::Key;
use crate::model::{Part, Slot};
use crate::{Bool, Error, ErrorKind, Int, Real, Result, Selection};

/// The most values that one element may take. Each costs a run of the model.
const MAX_VALUES: usize = 1 << 20;

/// Draws each selected element in turn from its exact conditional distribution, by trying all its values.
///
/// The sites need finite supports, as [`Categorical`](crate::dist::Categorical) and
/// [`Bernoulli`](crate::dist::Bernoulli) have, and must not decide which sites exist.
///
/// ```
/// use genjit::prelude::*;
///
/// let sampler = Nuts::new().then(Gibbs::new(select!["label"]));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Gibbs {
    pub(in crate::infer) selection: Selection,
}

impl Gibbs {
    /// One sweep over the selection.
    pub fn new(selection: Selection) -> Gibbs {
        Gibbs { selection }
    }

    pub(super) fn moves(&self, space: &Space) -> Result<Vec<Box<dyn Move>>> {
        let sweep = |picked: super::space::Picked| {
            if space.program().graph.statements_of(picked.id).any(|it| it.part(Part::Bounds).results.is_empty()) {
                let message = "`Gibbs` needs a site whose elements each have finitely many values; use `Nuts` for a \
                               continuous one, and `RandomWalk` or `Resimulate` for any other";
                return Err(space.site(picked.id).error(ErrorKind::Unsupported, message));
            }
            Ok(Box::new(Enumeration(Sweep::new(space, picked, "`Gibbs`")?)) as _)
        };
        space.select(&self.selection, "`Gibbs`")?.into_iter().map(sweep).collect()
    }
}

struct Enumeration(Sweep);

impl Enumeration {
    /// The least value of each element, and the number of further ones. That is 0 unless the element is active.
    fn ranges(&self, space: &Space, current: &Sample, active: Bool) -> (Int, Int) {
        let (id, site) = (self.0.site, space.site(self.0.site));
        let slots = [0, 1].map(|end| Slot::Scratch(id, end));
        let bounds =
            replay(space.program(), slots.map(|slot| (slot, Int::zeros(&site.ty.shape[..]).0)).into(), |visit| {
                if visit.statement.site == id {
                    let (lower, upper) = visit.bounds();
                    visit.write(slots[0], lower.broadcast(&visit.statement.ty.shape));
                    visit.write(slots[1], upper.broadcast(&visit.statement.ty.shape));
                }
                visit.read(space.values(current, visit.statement.site))
            });
        let [lower, upper] = slots.map(|slot| Int(bounds[&slot]));
        let (span, error) = (active.select(upper - lower, 0), site.error(ErrorKind::Limit, ""));
        trace::locate(site.location);
        (span.ge(0) & span.lt(MAX_VALUES)).0.check(Severity::Fatal, &[lower.0, upper.0], move |evidence| -> Error {
            let [lower, upper] = [evidence.values[0], evidence.values[1]];
            error.clone().reworded(ErrorKind::Limit, |_| {
                format!("`Gibbs` tries at most {MAX_VALUES} values, not all from {lower} to {upper}; use `RandomWalk`")
            })
        });
        (lower, span)
    }

    /// The value whose log density plus a Gumbel variate is greatest has the right law, and needs no table of them all.
    fn draw(&self, space: &Space, current: &Sample, colour: Int, active: Bool, key: Key) -> Node {
        let (sweep, held) = (&self.0, current[&Slot::Values(self.0.site)]);
        let (lower, span) = self.ranges(space, current, active);
        let count = span.0.reduce_all(Binary::Max) + 1i64;
        let start = [Real::full(&sweep.events[..], f64::NEG_INFINITY).0, held];
        let best = repeat(count, MAX_VALUES, &start, |k, best| {
            let is_tried = active & Int(k).le(span);
            let value = is_tried.0.select((lower + Int(k)).0.convert(held.dtype()), held);
            let gumbel = -(-key.child(Int(k)).uniform(sweep.noise_shape()).ln()).ln();
            let score = sweep.log_densities(space, current, value, colour, true) + gumbel;
            let wins = (is_tried & score.gt(Real(best[0])) & score.lt(f64::INFINITY)).0;
            Step::next(vec![wins.select(score.0, best[0]), wins.select(value, best[1])], vec![])
        });
        best.state[1]
    }
}

impl Move for Enumeration {
    fn scope(&self) -> &Scope {
        &self.0.scope
    }

    fn apply(&self, space: &Space, sample: &mut Sample, _: &mut Vec<Node>, now: Now) -> Report {
        let certain =
            |current: &Sample, colour, active, key| (self.draw(space, current, colour, active, key), Real::from(1.0));
        self.0.run(space, sample, now.key, certain).report()
    }
}
