//! The terms of a model's density that one site reaches, taken apart as far as they go.

use super::{Sample, Scope, Space};
use crate::ir::{trace, Binary, Dtype, Function, Node, Op, Options, Severity, Type, Unary};
use crate::model::{lower, Checked, Kind, Operation, Part, SiteId, Slot, Statement, Treatment, Visit};
use crate::optimize::optimize;
use crate::{Real, Result};

/// How far into a factor its summands are sought.
const MAX_DEPTH: usize = 12;

pub(super) fn latents(space: &Space) -> impl Iterator<Item = SiteId> + '_ {
    space.choices().filter(|&id| space.is_latent(id))
}

/// What a sweep scores. It is optimised before the factors are taken apart, since that turns their loops into sums.
pub(super) fn terms_reached(space: &Space, scope: &Scope, site: SiteId) -> Result<Function> {
    let params: Vec<Type> = latents(space).map(|id| space.site(id).ty.clone()).collect();
    let rescored = || (0..scope.rescored.len()).filter(|&id| scope.rescored[id]);
    let by_site = optimize(&trace::function("terms", &params, Options::default(), |args| {
        let sample: Sample = latents(space).map(Slot::Values).zip(args.iter().copied()).collect();
        let zeros =
            rescored().map(|id| (Slot::Terms(id), Node::zeros(&Type::new(Dtype::F64, &space.site(id).ty.shape))));
        let start = zeros.chain([Slot::Valid, Slot::Blameless].map(|slot| (slot, true.into())));
        let state = lower(space.program(), &Scoring { space, scope, sample }, start);
        rescored()
            .map(|id| state[&Slot::Terms(id)])
            .chain([state[&Slot::Blameless].select(0.0, f64::NEG_INFINITY)])
            .collect()
    })?)?;
    optimize(&trace::function("terms", &params, Options::default(), |args| {
        let mut arrays = by_site.inline(args);
        let (mut own, mut others) = (Node::POISON, arrays.pop().into_iter().collect::<Vec<_>>());
        for (id, terms) in rescored().zip(arrays) {
            match space.site(id) {
                it if id == site => {
                    own = terms.reduce(Binary::Add, &(it.batch_shape().len()..terms.rank()).collect::<Vec<_>>())
                }
                it if it.kind == Kind::Factor => {
                    others.extend(summands(terms, MAX_DEPTH).unwrap_or_else(|| vec![terms]))
                }
                _ => others.push(terms),
            }
        }
        vec![own.flatten(), Node::concat(&others.into_iter().map(Node::flatten).collect::<Vec<_>>(), 0)]
    })?)
}

/// Arrays whose elements add up to those of `x`, if `x` holds a sum over an axis.
fn summands(x: Node, depth: usize) -> Option<Vec<Node>> {
    let ((op, args), depth) = (x.definition()?, depth.checked_sub(1)?);
    let scaled = |terms: Vec<Node>, factor: Node| terms.into_iter().map(|term| term * factor).collect::<Vec<_>>();
    Some(match op {
        Op::Reduce(Binary::Add, _) => summands(args[0], depth).unwrap_or_else(|| vec![args[0]]),
        Op::Reshape(_) | Op::Transpose(_) => summands(args[0], depth)?,
        Op::Unary(Unary::Neg) => scaled(summands(args[0], depth)?, (-1.0).into()),
        Op::Binary(op @ (Binary::Add | Binary::Sub)) => {
            let [left, right] = match [0, 1].map(|k| summands(args[k], depth)) {
                [None, None] => return None,
                [left, right] => [left.unwrap_or_else(|| vec![args[0]]), right.unwrap_or_else(|| vec![args[1]])],
            };
            [left, if op == Binary::Sub { scaled(right, (-1.0).into()) } else { right }].concat()
        }
        Op::Binary(Binary::Mul) if x.rank() == 0 => {
            (0..2).find_map(|k| Some(scaled(summands(args[k], depth)?, args[1 - k])))?
        }
        Op::Binary(Binary::Div) if x.rank() == 0 => scaled(summands(args[0], depth)?, args[1].recip()),
        _ => return None,
    })
}

/// Gives the terms of the rescored sites. What makes one event impossible shows in its own term, and in no other.
struct Scoring<'a> {
    space: &'a Space,
    scope: &'a Scope,
    sample: Sample,
}

impl Operation for Scoring<'_> {
    fn writes(&self, statement: &Statement, _: Kind) -> Vec<Slot> {
        if self.scope.rescored[statement.site] {
            vec![Slot::Terms(statement.site), Slot::Valid]
        } else {
            vec![]
        }
    }

    fn choice(&self, visit: &mut Visit) -> Node {
        let id = visit.statement.site;
        let value = visit.read(self.space.values(&self.sample, id));
        if self.scope.rescored[id] {
            visit.check_parameters();
            visit.check_support(value, None);
            let terms = visit.log_density(value);
            self.term(visit, Kind::Choice, visit.shares(visit.passed().select(terms, f64::NEG_INFINITY)));
        }
        value
    }

    fn untraced(&self, visit: &mut Visit) -> Node {
        Node::zeros(&visit.statement.ty)
    }

    fn term(&self, visit: &mut Visit, _: Kind, terms: Node) {
        if self.scope.rescored[visit.statement.site] {
            visit.add_at(Slot::Terms(visit.statement.site), terms);
            visit.invalidate_unless(Real(terms).gt(f64::NEG_INFINITY).0);
        }
    }

    fn treat(&self, check: &Checked) -> Treatment {
        match (check.within, check.severity) {
            (Some((it, Part::Support)), _)
                if !self.scope.is_moved[it.site] && !self.scope.dependence.moves_support(it) =>
            {
                Treatment::Drop
            }
            (_, Severity::Explains) => Treatment::Drop,
            (_, Severity::Rejects) => Treatment::Blame,
            // An impossible value can go on to compute anything, such as an index out of range.
            (_, Severity::Fatal) => Treatment::KeepWhileValid,
        }
    }

    fn flattens_branches(&self) -> bool {
        true
    }
}
