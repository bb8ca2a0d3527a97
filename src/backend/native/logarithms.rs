//! Rewrites a kernel so that its sums take few logarithms, and a wide loop computes softplus and sigmoid itself.
//!
//! With e = exp(−|x|), Σ softplus x = Σ max(x, 0) + Σ ln(1 + e), and sigmoid x is 1/(1 + e) or, for negative x, e/(1 + e).

use rustc_hash::FxHashMap;

use super::code::Operand;
use super::kernel::{Kernel, Sink, Target, Term, TermId};
use super::wide::WORTHWHILE;
use crate::ir::{Binary, Compare, Dtype, Op, Unary};

pub(super) fn spare_logarithms(kernel: &mut Kernel) {
    let (terms, dtypes) = (std::mem::take(&mut kernel.terms), std::mem::take(&mut kernel.dtypes));
    let sinks: Vec<Sink> = std::mem::take(&mut kernel.sinks).into_iter().flat_map(|it| split(&terms, it)).collect();
    // A term is needed unless it is only ever added up.
    let (mut is_used, mut is_needed) = (vec![false; terms.len()], vec![kernel.len() < WORTHWHILE; terms.len()]);
    for sink in &sinks {
        for id in sink.inputs() {
            (is_used[id], is_needed[id]) = (true, is_needed[id] || !is_total(sink));
        }
    }
    for (id, term) in terms.iter().enumerate().rev() {
        if is_used[id] {
            term.inputs().into_iter().for_each(|input| (is_used[input], is_needed[input]) = (true, true));
        }
    }
    let is_wide = kernel.is_wide;
    let summed_logarithm = |id: TermId| match &terms[id] {
        Term::Apply(Op::Unary(op @ (Unary::Ln | Unary::Ln1p)), args) if !is_needed[id] => Some((*op, args[0])),
        term => term.under(Unary::Softplus).filter(|_| !is_needed[id] && is_wide).map(|x| (Unary::Softplus, x)),
    };
    // A softplus that stays a call gives the sigmoid too.
    let is_called_on = |x| (0..terms.len()).any(|id| terms[id].under(Unary::Softplus) == Some(x) && is_needed[id]);

    let mut builder = Builder { kernel, known: FxHashMap::default() };
    let mut new: Vec<TermId> = vec![];
    for (id, term) in terms.iter().enumerate() {
        new.push(match (summed_logarithm(id), term.under(Unary::Sigmoid)) {
            _ if !is_used[id] => TermId::MAX,
            (Some((Unary::Softplus, x)), _) => builder.odds(new[x]),
            (Some((_, x)), _) => new[x],
            (_, Some(x)) if is_wide && !is_called_on(x) => builder.sigmoid(new[x]),
            _ => builder.kernel.term(dtypes[id], term.renumbered(&new)),
        });
    }
    for sink in sinks {
        let target = match (summed_logarithm(sink.term), &sink.target) {
            (Some((Unary::Softplus, x)), &Target::Total(variable, _)) => {
                if !builder.is_never_positive(new[x]) {
                    let zero = builder.number(0.0);
                    let term = builder.apply(Op::Binary(Binary::Max), &[new[x], zero]);
                    builder.kernel.sinks.push(Sink { term, target: sink.target.clone() });
                }
                Target::OddsTotal(variable)
            }
            (Some((op, _)), &Target::Total(variable, _)) => Target::LogTotal(variable, op),
            _ => sink.target.renumbered(&new),
        };
        builder.kernel.sinks.push(Sink { term: new[sink.term], target });
    }
}

fn is_total(sink: &Sink) -> bool {
    matches!(sink.target, Target::Total(_, Binary::Add))
}

/// Σ (a + ln b) as two sums. It loses no accuracy, since each logarithm is rounded anyway.
fn split(terms: &[Term], sink: Sink) -> Vec<Sink> {
    let is_logarithm =
        |&id: &TermId| [Unary::Ln, Unary::Ln1p, Unary::Softplus].iter().any(|&op| terms[id].under(op).is_some());
    match &terms[sink.term] {
        Term::Apply(Op::Binary(Binary::Add), args) if is_total(&sink) && args.iter().any(is_logarithm) => {
            args.iter().flat_map(|&term| split(terms, Sink { term, ..sink.clone() })).collect()
        }
        _ => vec![sink],
    }
}

/// Adds terms, each only once.
struct Builder<'k> {
    kernel: &'k mut Kernel,
    known: FxHashMap<(Op, Vec<TermId>), TermId>,
}

impl Builder<'_> {
    fn apply(&mut self, op: Op, args: &[TermId]) -> TermId {
        let (dtype, term) = match op {
            Op::Const(value) => (value.dtype, Term::Uniform(Operand::Const(value))),
            Op::Compare(_) => (Dtype::Bool, Term::Apply(op.clone(), args.to_vec())),
            _ => (Dtype::F64, Term::Apply(op.clone(), args.to_vec())),
        };
        *self.known.entry((op, args.to_vec())).or_insert_with(|| self.kernel.term(dtype, term))
    }

    fn number(&mut self, x: f64) -> TermId {
        self.apply(Op::Const(x.into()), &[])
    }

    /// Whether x is −|y|, or a choice between that and 0, as is the gap within a log-sum-exp.
    fn is_never_positive(&self, x: TermId) -> bool {
        let terms = &self.kernel.terms;
        let is_plainly = |&x: &TermId| match &terms[x] {
            Term::Uniform(Operand::Const(value)) => value.bits == 0,
            term => term.under(Unary::Neg).is_some_and(|size| terms[size].under(Unary::Abs).is_some()),
        };
        is_plainly(&x) || matches!(&terms[x], Term::Apply(Op::Select, args) if args[1..].iter().all(is_plainly))
    }

    /// exp(−|x|), which x and −x share.
    fn odds(&mut self, x: TermId) -> TermId {
        if self.is_never_positive(x) {
            return self.apply(Op::Unary(Unary::Exp), &[x]);
        }
        let x = self.kernel.terms[x].under(Unary::Neg).unwrap_or(x);
        [Unary::Abs, Unary::Neg, Unary::Exp].into_iter().fold(x, |x, op| self.apply(Op::Unary(op), &[x]))
    }

    fn sigmoid(&mut self, x: TermId) -> TermId {
        let (odds, zero, one) = (self.odds(x), self.number(0.0), self.number(1.0));
        let is_negative = self.apply(Op::Compare(Compare::Lt), &[x, zero]);
        let above = if self.is_never_positive(x) { odds } else { self.apply(Op::Select, &[is_negative, odds, one]) };
        let below = self.apply(Op::Binary(Binary::Add), &[odds, one]);
        self.apply(Op::Binary(Binary::Div), &[above, below])
    }
}
