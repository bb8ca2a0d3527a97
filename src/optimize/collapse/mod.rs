//! Uses the data to shorten a sum over rows. Each rewrite applies only where it at least halves the work.
//!
//! | Summand | Becomes |
//! | --- | --- |
//! | the square of a form that is linear in its unknowns | the squares of a few rows of a triangular factor |
//! | such a form itself | the sums of its columns times the unknowns |
//! | anything that is the same in many rows | one row for each class, weighted |
//!
//! An unknown is any expression that is the same within each of a few classes of rows, such as `exp(a)` or `b[group]`.
//! Data that multiplies a summand becomes its weight, and data that selects one says which rows count.
//!
//! A sum that is not finite stays so, but NaN and the two infinities may change places.

mod classes;
mod design;
mod linear;
mod terms;

use self::classes::{Classes, Rows};
use self::design::Design;
use self::linear::{Factors, Form, MAX_LOCALS};
use self::terms::{Term, TermId, Terms};
use super::fold;
use super::journal::{is_on, note, Topic};
use crate::ir::rules::{fired, Rewritten};
use crate::ir::{Binary, Dtype, Location, Node, Op, Tensor, Unary};
use crate::model::Rewrite;

/// A shorter sum costs less than the loops that would replace it.
pub(super) const MIN_ROWS: usize = 32;
/// The most summands into which one sum is cut.
const MAX_PIECES: usize = 64;
/// What an indexed read and the scatter in its gradient cost, in multiplications.
const GATHER_COST: usize = 4;

/// The sum of all the elements of `x`, if the data make that cheaper.
pub(super) fn sum(x: Node) -> Option<Node> {
    let (terms, root) = (x.len() >= MIN_ROWS && x.dtype() == Dtype::F64 && !fold::is_known(x)).then(|| Terms::of(x))?;
    let rows = Rows { numbers: (0..terms.rows as u32).collect(), weights: vec![1.0; terms.rows] };
    let mut collapse = Collapse { terms, location: x.location(), pieces: vec![], cuts: 0 };
    collapse.cut(root, rows, vec![]);
    let pieces = std::mem::take(&mut collapse.pieces);
    let shortened: Vec<Option<Node>> = pieces.iter().map(|piece| collapse.shortened(piece)).collect();
    shortened.iter().any(Option::is_some).then(|| {
        let sums = pieces.iter().zip(shortened).map(|(piece, shortened)| {
            let sum = shortened.unwrap_or_else(|| collapse.in_full(piece));
            piece.factors.iter().rev().fold(sum, |sum, &(op, factor)| sum.binary(op, factor))
        });
        sums.fold(0.0.into(), |total: Node, sum| total + sum)
    })
}

/// Whether `x` is data less a prediction. Summing the two apart would lose the digits in which they agree.
pub(super) fn is_residual(x: Node) -> bool {
    let Some((Op::Binary(Binary::Add | Binary::Sub), args)) = x.definition() else { return false };
    args.iter().any(|&arg| fold::is_known(arg) && arg.constant().is_none()) && {
        let (mut terms, root) = Terms::of(x);
        has_cancelling_offset(&mut terms, root)
    }
}

fn has_cancelling_offset(terms: &mut Terms, id: TermId) -> bool {
    let Form { offsets, locals, .. } = Form::of(terms, id);
    !offsets.is_empty() && locals.iter().all(|&(_, coefficient)| !terms.has_data(coefficient))
}

/// The weighted sum of a term over some rows, times or over some scalars.
struct Piece {
    term: TermId,
    rows: Rows,
    factors: Vec<(Binary, Node)>,
}

struct Collapse {
    terms: Terms,
    location: Location,
    pieces: Vec<Piece>,
    cuts: usize,
}

impl Collapse {
    /// Cuts a sum into pieces, as far as its summand is linear.
    fn cut(&mut self, term: TermId, rows: Rows, factors: Vec<(Binary, Node)>) {
        if rows.numbers.is_empty() {
            return;
        }
        self.cuts += 1;
        match self.parts(term, &rows).filter(|_| self.cuts < MAX_PIECES) {
            Some(parts) => {
                parts.into_iter().for_each(|it| self.cut(it.term, it.rows, [&factors[..], &it.factors].concat()));
            }
            None => self.pieces.push(Piece { term, rows, factors }),
        }
    }

    fn parts(&mut self, id: TermId, rows: &Rows) -> Option<Vec<Piece>> {
        let Term::Apply(op, args) = self.terms[id].clone() else { return None };
        let over = |term, rows| Piece { term, rows, factors: vec![] };
        let times = |term, op, factor| Piece { factors: vec![(op, factor)], ..over(term, rows.clone()) };
        let negated = |term| times(term, Binary::Mul, (-1.0).into());
        let is_data = |id| matches!(self.terms[id], Term::Data(_));
        let adds_data = matches!(op, Op::Binary(Binary::Add | Binary::Sub)) && args.iter().copied().any(is_data);
        if adds_data && has_cancelling_offset(&mut self.terms, id) {
            return None;
        }
        let (first, last) = (self.terms[args[0]].clone(), self.terms[args[args.len() - 1]].clone());
        Some(match (op, first, last) {
            (Op::Unary(Unary::Neg), ..) => vec![negated(args[0])],
            (Op::Binary(Binary::Add), ..) => vec![over(args[0], rows.clone()), over(args[1], rows.clone())],
            (Op::Binary(Binary::Sub), ..) => vec![over(args[0], rows.clone()), negated(args[1])],
            (Op::Select, Term::Data(flags), _) => {
                fired("rows split by a mask");
                let side = |term, holds| over(term, rows.filtered(|row| (flags.bits(row) != 0) == holds));
                vec![side(args[1], true), side(args[2], false)]
            }
            (Op::Binary(op @ (Binary::Mul | Binary::Div)), _, Term::Scalar(factor)) => vec![times(args[0], op, factor)],
            (Op::Binary(Binary::Mul), Term::Scalar(factor), _) => vec![times(args[1], Binary::Mul, factor)],
            (Op::Binary(Binary::Mul), Term::Data(by), _) => vec![over(args[1], rows.reweighted(|k, w| w * by.at(k))?)],
            (Op::Binary(Binary::Mul), _, Term::Data(by)) => vec![over(args[0], rows.reweighted(|k, w| w * by.at(k))?)],
            (Op::Binary(Binary::Div), _, Term::Data(by)) => vec![over(args[0], rows.reweighted(|k, w| w / by.at(k))?)],
            (Op::Binary(Binary::Weigh), Term::Data(by), _) => {
                fired("rows of no weight dropped");
                vec![over(args[1], rows.filtered(|k| by.at(k) != 0.0).reweighted(|k, w| w * by.at(k))?)]
            }
            _ => return None,
        })
    }

    fn in_full(&self, Piece { term, rows, .. }: &Piece) -> Node {
        let weights = fold::literal(Tensor::of(&[rows.weights.len()], rows.weights.iter().copied()));
        match (&self.terms[*term], self.terms.arrays.get(term)) {
            (Term::Scalar(scalar), _) => *scalar * weights.sum().by("piece without rows"),
            (_, Some(array)) if rows.numbers.len() == array.len() => {
                (*array * weights.reshape(&array.shape())).sum().by("piece of all rows")
            }
            _ => (self.terms.emit(*term, &rows.numbers) * weights).sum().by("piece of some rows"),
        }
    }

    fn shortened(&mut self, Piece { term, rows, .. }: &Piece) -> Option<Node> {
        if rows.numbers.len() < MIN_ROWS || matches!(self.terms[*term], Term::Scalar(_) | Term::Data(_)) {
            return None;
        }
        self.condensed(*term, rows).or_else(|| self.separated(*term, rows)).or_else(|| self.merged(*term, rows))
    }

    fn report(&self, rewrite: Rewrite, text: String) {
        note(Topic::Rewritten(rewrite), self.location, text);
    }

    /// For a linear form or its square, times data and scales.
    fn condensed(&mut self, id: TermId, rows: &Rows) -> Option<Node> {
        let factors = Factors::of(&self.terms, id)?;
        let (residual, rewrite) = match factors.residuals[..] {
            [only] => (only, Rewrite::Sums),
            [first, second] if first == second => (first, Rewrite::Squares),
            _ => return None,
        };
        let form = is_on(rewrite).then(|| Form::of(&mut self.terms, residual))?;
        let (locals, width) = (form.locals.len(), form.locals.len() + form.global_columns().count() + 1);
        if form.locals.iter().any(|&(_, coefficient)| coefficient == residual) {
            return None;
        }
        // A scale that differs between classes keeps their rows apart.
        let apart = factors.scales.iter().any(|&scale| !matches!(self.terms[scale], Term::Scalar(_)));
        let (per_class, shared) = match (rewrite, apart) {
            (Rewrite::Squares, true) if width > MAX_LOCALS => return None,
            (Rewrite::Squares, true) => (width, 0),
            (Rewrite::Squares, false) => (locals, width - locals),
            _ => (1, 1),
        };
        let (count, gathers) = (rows.numbers.len(), GATHER_COST * (locals + usize::from(apart)));
        let allowed = (count * (width + gathers) / 2).checked_sub(shared * width)?;
        let most = (allowed / (per_class * width + gathers).max(1)).min(count / 2);

        let rows = rows.reweighted(|row, weight| weight * factors.weight(row))?;
        let sign = [1.0, -1.0].into_iter().find(|sign| rows.weights.iter().all(|weight| sign * weight >= 0.0));
        let sign = if rewrite == Rewrite::Squares { sign? } else { 1.0 };
        let alike: Vec<TermId> = form.locals.iter().map(|local| local.1).chain(factors.scales).collect();
        let classes = Classes::of(&self.terms, &alike, &rows, most)?;
        let design = Design::new(&form, &classes)?;
        let condensed = if rewrite == Rewrite::Squares { design.triangles(apart) } else { design.totals(apart) }?;

        let (values, representatives) = (design.emit(&self.terms, &condensed), classes.representatives());
        let groups = if classes.count() > 1 { format!(", in {} groups", classes.count()) } else { String::new() };
        let text = match rewrite {
            Rewrite::Squares => format!("{count} squared residuals are a triangular factor of order {width}{groups}"),
            _ => format!("{count} terms that are linear in the data are sums of it{groups}"),
        };
        self.report(rewrite, text);
        match (rewrite, apart, classes.count()) {
            (Rewrite::Squares, true, _) => fired("squares with a scale for each group"),
            (Rewrite::Squares, _, 1) => fired("squares"),
            (Rewrite::Squares, ..) => fired("squares in groups"),
            (_, true, _) => fired("linear sum with a scale for each group"),
            (.., 1) => fired("linear sum"),
            _ => fired("linear sum in groups"),
        }
        let sums = values.into_iter().map(|value| Factors::emit(&self.terms, id, &representatives, value).sum());
        Some(sums.reduce(|total, sum| total + sum)? * sign)
    }

    /// For a product of data and scales, or its logarithm, which is ln scales + ln data if the data are positive.
    fn separated(&self, id: TermId, rows: &Rows) -> Option<Node> {
        let product = match &self.terms[id] {
            Term::Apply(Op::Unary(Unary::Ln), args) => args[0],
            _ => id,
        };
        let factors = Factors::of(&self.terms, product)
            .filter(|it| is_on(Rewrite::Sums) && it.residuals.is_empty() && !it.data.is_empty())?;
        let (rows, constant) = match product == id {
            true => (rows.reweighted(|row, weight| weight * factors.weight(row))?, 0.0),
            false => (rows.clone(), total(&rows.reweighted(|row, weight| weight * factors.weight(row).ln())?.weights)),
        };
        let classes = Classes::of(&self.terms, &factors.scales, &rows, rows.numbers.len() / 2)?;
        let scales = Factors::emit(&self.terms, product, &classes.representatives(), Node::POISON);
        let values = if product == id {
            scales.by("data apart from scales")
        } else {
            scales.unary(Unary::Ln).by("ln data apart from ln scales")
        };
        self.report(
            Rewrite::Sums,
            format!("the data in {} terms are summed apart from their scales", rows.numbers.len()),
        );
        Some((values * total_weights(&classes)).sum() + constant)
    }

    fn merged(&self, id: TermId, rows: &Rows) -> Option<Node> {
        let count = rows.numbers.len();
        let classes = is_on(Rewrite::IdenticalRows).then(|| Classes::of(&self.terms, &[id], rows, count / 2))??;
        self.report(Rewrite::IdenticalRows, format!("{count} terms are {} distinct ones, weighted", classes.count()));
        Some((self.terms.emit(id, &classes.representatives()) * total_weights(&classes)).sum().by("identical rows"))
    }
}

/// The sum, as if in twice the precision.
fn total(values: &[f64]) -> f64 {
    let mut sum = [[0.0; 2]];
    values.iter().for_each(|&value| genjit_dense::add_exactly(&mut sum, 1.0, &[value]));
    sum[0][0] + sum[0][1]
}

fn total_weights(classes: &Classes) -> Node {
    fold::literal(Tensor::of(&[classes.count()], classes.iter().map(|(_, weights)| total(weights))))
}
