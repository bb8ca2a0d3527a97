//! Each method of the generative function interface as an IR function, with Gen.jl's weights.
//!
//! ```text
//! simulate    (key)                      -> (trace…, 0)
//! generate    (key, constraints…)        -> (trace…, weight)
//! assess      (key, constraints…)        -> (trace…, score)
//! update      (key, trace…, constraints…) -> (trace…, weight)
//! regenerate  (key, trace…, masks…)      -> (trace…, weight)
//! mh          (key, trace…, masks…)      -> (trace…, accepted)
//! project     (key, trace…, masks…)      -> (weight)
//! ```
//!
//! A trace is the arrays of a [`Layout`]. For each random choice in order, the masks hold flags with its shape, and the
//! constraints hold its values and then such flags. Flags never split an event. The functions are not optimised, so that
//! a larger one can [inline](Function::inline) them first; masks that are constants there fold away.

use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::point_masses::require_point_masses_stay;
use super::run::{run, Fixed, Policy};
use crate::ir::{trace, Compare, Dtype, Function, Node, Options, Type, Unary};
use crate::lang::Key;
use crate::model::{reached, Kind, SiteId, Slot, State};
use crate::{ErrorKind, Result};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Method {
    Simulate,
    Generate,
    Assess,
    Update,
    Regenerate,
    Mh,
    Project,
}

impl Method {
    pub(super) const COUNT: usize = Method::Project as usize + 1;

    pub(crate) fn function(self, layout: &Layout) -> Result<Function> {
        self.check_applies(layout)?;
        let takes_trace = !matches!(self, Method::Simulate | Method::Generate | Method::Assess);
        let trace_len = if takes_trace { layout.arrays.len() } else { 0 };
        let mut params = vec![Type::scalar(Dtype::I64)];
        params.extend(layout.arrays[..trace_len].iter().map(|(_, ty)| ty.clone()));
        for (_, site) in layout.program.sites(&[Kind::Choice]) {
            let flags = Type::new(Dtype::Bool, &site.ty.shape);
            match self {
                Method::Simulate => {}
                Method::Generate | Method::Assess | Method::Update => params.extend([site.ty.clone(), flags]),
                Method::Regenerate | Method::Mh | Method::Project => params.push(flags),
            }
        }
        trace::function(&layout.program.function.name, &params, Options::default(), |args| {
            let (old, operands) = args[1..].split_at(trace_len);
            let call = Call { layout, key: args[0], old: layout.slots().zip(old.iter().copied()).collect(), operands };
            let (new, last) = match self {
                Method::Simulate => (run(layout, Policy::Given, call.key, &FxHashMap::default()), 0.0.into()),
                Method::Generate => call.generate(Policy::Given),
                Method::Assess => call.generate(Policy::Complete),
                Method::Update => call.update(),
                Method::Regenerate => call.regenerate(Policy::Kept),
                Method::Mh => call.mh(),
                Method::Project => return vec![call.project()],
            };
            layout.slots().map(|slot| new[&slot]).chain([last]).collect()
        })
    }

    pub(crate) fn check_applies(self, layout: &Layout) -> Result<()> {
        let program = &layout.program;
        if self == Method::Assess {
            return program.refuse_untraced(&[Kind::Choice, Kind::Factor], "`assess`");
        }
        let keeps_values = matches!(self, Method::Update | Method::Regenerate | Method::Mh);
        for (id, site) in program.sites(&[Kind::Choice]).filter(|(_, site)| keeps_values && !site.always_present) {
            if program.graph.statements_of(id).any(|statement| statement.depth > site.batch_shape().len()) {
                let message = "a loop may fill part of what the other arm draws at once, so a move cannot keep its \
                               values; give each arm its own name";
                return Err(site.error(ErrorKind::Unsupported, message));
            }
        }
        Ok(())
    }
}

/// The arguments of a method.
struct Call<'a> {
    layout: &'a Layout,
    key: Node,
    old: State,
    operands: &'a [Node],
}

impl Call<'_> {
    fn choices(&self) -> impl Iterator<Item = SiteId> + '_ {
        self.layout.program.sites(&[Kind::Choice]).map(|(id, _)| id)
    }

    fn masks(&self) -> impl Iterator<Item = (SiteId, Node)> + '_ {
        self.choices().zip(self.operands.iter().copied())
    }

    fn constraints(&self) -> impl Iterator<Item = (SiteId, Fixed)> + '_ {
        self.choices().zip(self.operands.chunks(2).map(|pair| Fixed { values: pair[0], flags: pair[1] }))
    }

    /// Runs the model, and sums `term(site, new trace, fixed)` over its choices and its factors, which count as fixed. An
    /// impossible run has weight −∞, even from a trace that was impossible too.
    fn weighed_run(
        &self,
        policy: Policy,
        fixed: FxHashMap<SiteId, Fixed>,
        term: impl Fn(SiteId, &State, Node) -> Node,
    ) -> (State, Node) {
        let new = run(self.layout, policy, self.key, &fixed);
        let weight = self.layout.program.sites(&[Kind::Choice, Kind::Factor]).fold(Node::from(0.0), |sum, (id, _)| {
            sum + term(id, &new, fixed.get(&id).map_or_else(|| true.into(), |it| it.flags)).sum()
        });
        let is_impossible = new[&Slot::Score].compare(Compare::Eq, f64::NEG_INFINITY);
        (new, is_impossible.select(f64::NEG_INFINITY, weight))
    }

    /// Σ lp over the given choices, and the factors.
    fn generate(&self, policy: Policy) -> (State, Node) {
        self.weighed_run(policy, self.constraints().collect(), |id, new, fixed| {
            fixed.select(new[&Slot::Terms(id)], 0.0)
        })
    }

    /// New score − old score − Σ lp over the fresh draws. It is summed element by element, so that what is unchanged
    /// cancels before it can swamp the rest.
    fn update(&self) -> (State, Node) {
        let fixed = self.constraints().map(|(id, given)| {
            let values = given.flags.select(given.values, self.old[&Slot::Values(id)]);
            (id, Fixed { values, flags: given.flags | reached(&self.old, id) })
        });
        let (new, weight) = self.weighed_run(Policy::Given, fixed.collect(), |id, new, fixed| {
            fixed.select(new[&Slot::Terms(id)], 0.0) - self.old[&Slot::Terms(id)]
        });
        self.check_kept(&new, self.constraints().map(|(id, given)| (id, given.flags)).collect());
        (new, weight)
    }

    /// Σ (new lp − old lp) over the unselected choices that both traces hold, and the factors. The densities of what is
    /// drawn and of what is dropped cancel against those of the move and of its reverse.
    fn regenerate(&self, policy: Policy) -> (State, Node) {
        let fixed = self.masks().map(|(id, selected)| {
            (id, Fixed { values: self.old[&Slot::Values(id)], flags: !selected & reached(&self.old, id) })
        });
        let (new, weight) = self.weighed_run(policy, fixed.collect(), |id, new, kept| {
            (kept & reached(new, id)).select(new[&Slot::Terms(id)] - self.old[&Slot::Terms(id)], 0.0)
        });
        self.check_kept(&new, self.masks().collect());
        (new, weight)
    }

    /// Checks the elements that both traces hold, and that are not flagged as `moved`.
    fn check_kept(&self, new: &State, moved: FxHashMap<SiteId, Node>) {
        let kept = |id: SiteId| !moved[&id] & reached(&self.old, id) & reached(new, id);
        require_point_masses_stay(self.layout, [&self.old, new], kept);
    }

    fn mh(&self) -> (State, Node) {
        let (proposed, weight) = self.regenerate(Policy::Proposal);
        // False for a weight of NaN.
        let accepted = Key::new(self.key, 1i64.into()).uniform(&[]).0.unary(Unary::Ln).compare(Compare::Lt, weight);
        (self.layout.slots().map(|slot| (slot, accepted.select(proposed[&slot], self.old[&slot]))).collect(), accepted)
    }

    fn project(&self) -> Node {
        self.masks().fold(0.0.into(), |sum: Node, (id, mask)| sum + mask.select(self.old[&Slot::Terms(id)], 0.0).sum())
    }
}
