//! The linearity analysis: writes a term as known columns times unknown coefficients.

use rustc_hash::FxHashMap;

use super::terms::{Column, Term, TermId, Terms};
use crate::ir::rules::{fired, Rewritten};
use crate::ir::{Binary, Node, Op, Unary};

/// The most columns of a form. Factoring k of them costs as much as k gradients.
const MAX_COLUMNS: usize = 1024;
/// The most whose coefficients differ between classes, since each class has a triangle of them in its code.
pub(super) const MAX_LOCALS: usize = 12;
/// The most factors of a product that are looked at.
const MAX_FACTORS: usize = 32;

/// Data whose rows agree in this share of their size have a level, as timestamps do.
const CLOSE: f64 = 1e-4;

/// Whether the square of `x` is far from overflow and underflow.
pub(super) fn is_moderate(x: f64) -> bool {
    (1e-100..1e100).contains(&x.abs())
}

/// Whether many rows are close to a distant one, and not equal to it. Masked rows may hold anything, so no one row decides.
fn has_level(column: &Column, rows: usize) -> bool {
    let half = rows as u32 / 2;
    let pairs = (0..half).map(|row| (column.at(row), column.at(row + half)));
    16 * pairs.filter(|(a, b)| a != b && (a - b).abs() < CLOSE * a.abs()).count() > half as usize
}

/// A column times a number, which is ±1 unless the column is all ones.
pub(super) type Signed = (Column, f64);

/// In row i, Σ offsetᵢ + Σ columnᵢ·coefficient. Any term has a form, if only with itself as the one coefficient.
#[derive(Clone, Default)]
pub(super) struct Form {
    pub offsets: Vec<Signed>,
    /// Columns with the vector of their coefficients, which all rows share.
    pub globals: Vec<(Vec<Signed>, Node)>,
    /// Columns whose coefficients differ between rows, and with luck not between many.
    pub locals: Vec<(Signed, TermId)>,
}

impl Form {
    pub(super) fn of(terms: &mut Terms, id: TermId) -> Form {
        Analysis { terms, forms: FxHashMap::default() }.form(id)
    }

    pub(super) fn global_columns(&self) -> impl Iterator<Item = &Signed> {
        self.globals.iter().flat_map(|(columns, _)| columns)
    }

    fn columns_mut(&mut self) -> impl Iterator<Item = &mut Signed> {
        let globals = self.globals.iter_mut().flat_map(|(columns, _)| columns);
        self.offsets.iter_mut().chain(globals).chain(self.locals.iter_mut().map(|(column, _)| column))
    }

    fn negated(mut self) -> Form {
        self.columns_mut().for_each(|(_, sign)| *sign = -*sign);
        self
    }

    fn plus(mut self, other: Form) -> Form {
        self.offsets.extend(other.offsets);
        self.globals.extend(other.globals);
        self.locals.extend(other.locals);
        self
    }
}

struct Analysis<'t> {
    terms: &'t mut Terms,
    forms: FxHashMap<TermId, Form>,
}

impl Analysis<'_> {
    fn form(&mut self, id: TermId) -> Form {
        if let Some(form) = self.forms.get(&id) {
            return form.clone();
        }
        let fits = |form: &Form| {
            form.locals.len() <= MAX_LOCALS && form.offsets.len() + form.global_columns().count() <= MAX_COLUMNS
        };
        let whole = Form { locals: vec![((self.terms.ones(), 1.0), id)], ..Form::default() };
        let form = self.taken_apart(id).filter(fits).unwrap_or(whole);
        self.forms.insert(id, form.clone());
        form
    }

    fn taken_apart(&mut self, id: TermId) -> Option<Form> {
        let global = |columns: &[Column], vector: Node| {
            let columns = columns.iter().map(|column| (column.clone(), 1.0)).collect();
            Form { globals: vec![(columns, vector.flatten())], ..Form::default() }
        };
        Some(match self.terms[id].clone() {
            Term::Data(column) => Form { offsets: vec![(column, 1.0)], ..Form::default() },
            Term::Scalar(scalar) => match scalar.constant() {
                Some(value) => Form { offsets: vec![(self.terms.ones(), value.to_f64())], ..Form::default() },
                None => global(&[self.terms.ones()], scalar),
            },
            Term::Product(columns, vector) => global(&columns, vector),
            _ if !self.terms.has_data(id) => return None,
            Term::Apply(Op::Unary(Unary::Neg), args) => self.form(args[0]).negated(),
            Term::Apply(Op::Binary(Binary::Add), args) => self.form(args[0]).plus(self.form(args[1])),
            Term::Apply(Op::Binary(Binary::Sub), args) => self.form(args[0]).plus(self.form(args[1]).negated()),
            Term::Apply(Op::Binary(Binary::Div), args) => {
                self.scaled(args[0], Binary::Div, args[1]).by("linear form over a factor")?
            }
            Term::Apply(Op::Binary(Binary::Mul), args) => {
                let is_data = |id| matches!(self.terms[id], Term::Data(_));
                let k = (0..2).find(|&k| is_data(args[k])).or((0..2).find(|&k| !self.terms.has_data(args[k])))?;
                self.scaled(args[1 - k], Binary::Mul, args[k]).by("linear form times a factor")?
            }
            _ => return None,
        })
    }

    /// The form of a term times, or over, one that is either data or free of data.
    fn scaled(&mut self, id: TermId, op: Binary, factor: TermId) -> Option<Form> {
        let mut form = self.form(id);
        // In b·(t − t₀) the level of t cancels exactly, and in b·t − b·t₀ only after it has been rounded.
        if form.offsets.iter().any(|(column, _)| has_level(column, self.terms.rows)) {
            return None;
        }
        match self.terms[factor].clone() {
            Term::Data(by) => form.columns_mut().for_each(|(column, _)| *column = self.terms.combined(op, column, &by)),
            _ if self.terms.has_data(factor) => return None,
            by => {
                let offsets = form.offsets.drain(..).map(|column| (vec![column], Node::from(1.0).flatten()));
                form.globals.extend(offsets);
                if let Term::Scalar(by) = by {
                    form.globals.iter_mut().for_each(|(_, vector)| *vector = vector.binary(op, by));
                } else {
                    fired("global columns made local");
                    for (columns, vector) in form.globals.drain(..) {
                        let entries = (0i64..).map(|k| self.terms.push(Term::Scalar(vector.gather(&[k.into()]))));
                        form.locals.extend(columns.into_iter().zip(entries).take(MAX_LOCALS + 1));
                    }
                }
                for (_, coefficient) in &mut form.locals {
                    *coefficient = self.terms.push(Term::Apply(Op::Binary(op), vec![*coefficient, factor]));
                }
            }
        }
        Some(form)
    }
}

/// A term as a product of three kinds of factor.
#[derive(Default)]
pub(super) struct Factors {
    /// Data, each with whether it divides.
    pub data: Vec<(Column, bool)>,
    /// Those that read no data.
    pub scales: Vec<TermId>,
    /// The others, none of which divides.
    pub residuals: Vec<TermId>,
}

impl Factors {
    pub(super) fn of(terms: &Terms, id: TermId) -> Option<Factors> {
        let (mut factors, mut pending) = (Factors::default(), vec![(id, false)]);
        for _ in 0..MAX_FACTORS {
            let Some((id, divides)) = pending.pop() else { return Some(factors) };
            match (&terms[id], Factors::operands(terms, id)) {
                (Term::Data(column), _) => factors.data.push((column.clone(), divides)),
                (_, Some((op, left, right))) => {
                    pending.extend([(left, divides), (right, divides != (op == Binary::Div))]);
                }
                _ if !terms.has_data(id) => factors.scales.push(id),
                _ if divides => return None,
                _ => factors.residuals.push(id),
            }
        }
        None
    }

    fn operands(terms: &Terms, id: TermId) -> Option<(Binary, TermId, TermId)> {
        let Term::Apply(Op::Binary(op @ (Binary::Mul | Binary::Div)), args) = &terms[id] else { return None };
        terms.has_data(id).then(|| (*op, args[0], args[1]))
    }

    /// The product of the data in a row, or NaN if it comes near to overflow or underflow.
    pub(super) fn weight(&self, row: u32) -> f64 {
        self.data.iter().fold(1.0, |weight: f64, (column, divides)| {
            let next = if *divides { weight / column.at(row) } else { weight * column.at(row) };
            let is_zero = next == 0.0 && (weight == 0.0 || column.at(row) == 0.0);
            if is_zero || is_moderate(next) {
                return next;
            }
            f64::NAN
        })
    }

    /// Emits the product without its data, with the scales of `rows` and with `residual` for each residual. It multiplies
    /// in the order written, since (r/σ)² can be finite where r² and 1/σ² are not.
    pub(super) fn emit(terms: &Terms, id: TermId, rows: &[u32], residual: Node) -> Node {
        match (&terms[id], Factors::operands(terms, id)) {
            (Term::Data(_), _) => 1.0.into(),
            (Term::Scalar(scalar), _) => *scalar,
            (_, Some((op, left, right))) => {
                let [left, right] = [left, right].map(|id| Factors::emit(terms, id, rows, residual));
                left.binary(op, right)
            }
            _ if terms.has_data(id) => residual,
            _ => terms.emit(id, rows),
        }
    }
}
