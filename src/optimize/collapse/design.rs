//! Replaces the many rows of a linear form by a few that have the same sum, or the same sum of squares.
//!
//! The columns are the local ones, the global ones, and last the offset: A = [L G c]. With A = Q·R, ‖A·x‖² = ‖R·x‖². Each
//! class has its own rows of R that begin with a local column. What is left of a class has only global columns, and merges
//! into one triangle for all. AᵀA is never formed, since it has the square of the condition of A.
//!
//! Where c is large and the fit is good, the terms of R·x cancel. So the coefficients are measured from a least-squares fit
//! x₀, and c is replaced by the residual of that fit, computed in twice the precision. Any x₀ gives the same function.

use genjit_dense::{absorb_rows, add_exactly};

use super::classes::Classes;
use super::linear::{is_moderate, Form, Signed};
use super::terms::Terms;
use crate::ir::rules::fired;
use crate::ir::{Node, Tensor};
use crate::optimize::fold;

/// Rows that are factored together.
const BLOCK: usize = 256;
/// A column that keeps less of its length than this, beside those before it, has no part in x₀.
const DEPENDENT: f64 = 1e-7;
/// Nor has one that keeps less than this, unless it explains more than so many standard errors. Its coefficient would be
/// large and mere noise.
const WEAK: f64 = 1e-2;
const SIGNIFICANT: f64 = 4.0;
/// With a dependent column, x may fit well far from x₀, and the terms cancel after all. Their rounding then adds up over
/// the rows, where that of the rows as written averages out. That matters if c is this many times its residual, and if the
/// rows are more than a few.
const TIGHT: f64 = 1e4;
const FEW: usize = 32;

pub(super) struct Design<'a> {
    form: &'a Form,
    classes: &'a Classes,
    /// The local columns, then the global ones.
    columns: Vec<&'a Signed>,
    /// x₀: the local coefficients, class after class, and the global ones.
    local_centre: Vec<f64>,
    global_centre: Vec<f64>,
}

/// Rows with an entry for each column and for the offset.
pub(super) struct Condensed {
    /// `per_class` rows for each class.
    local: Vec<f64>,
    per_class: usize,
    /// Their local entries are 0.
    global: Vec<f64>,
}

impl<'a> Design<'a> {
    /// `None` if an entry is out of range, or if digits would be lost.
    pub(super) fn new(form: &'a Form, classes: &'a Classes) -> Option<Design<'a>> {
        let columns: Vec<&Signed> = form.locals.iter().map(|(column, _)| column).chain(form.global_columns()).collect();
        let locals = form.locals.len();
        let (local_centre, global_centre) = (vec![0.0; locals * classes.count()], vec![0.0; columns.len() - locals]);
        let mut design = Design { form, classes, columns, local_centre, global_centre };
        if !form.offsets.is_empty() {
            fired("centred design");
            design.centre()?;
        }
        Some(design)
    }

    fn width(&self) -> usize {
        self.columns.len() + 1
    }

    /// Visits the rows of a class a block at a time: its columns end to end, and its weights.
    fn blocks(&self, class: usize, (rows, weights): (&[u32], &[f64]), mut visit: impl FnMut(&mut [f64], &[f64])) {
        let locals = self.form.locals.len();
        for (rows, weights) in rows.chunks(BLOCK).zip(weights.chunks(BLOCK)) {
            let read = |&(ref column, sign): &Signed| rows.iter().map(|&row| sign * column.at(row)).collect::<Vec<_>>();
            let (mut block, mut residuals) =
                (Vec::with_capacity(self.width() * rows.len()), vec![[0.0; 2]; rows.len()]);
            self.form.offsets.iter().for_each(|offset| add_exactly(&mut residuals, 1.0, &read(offset)));
            let centre = self.local_centre[class * locals..][..locals].iter().chain(&self.global_centre);
            for (column, &coefficient) in self.columns.iter().zip(centre) {
                let entries = read(column);
                if coefficient != 0.0 {
                    add_exactly(&mut residuals, coefficient, &entries);
                }
                block.extend(entries);
            }
            block.extend(residuals.iter().map(|[sum, error]| sum + error));
            visit(&mut block, weights);
        }
    }

    /// Rows with the same sum of squares, in which each old row counts by the size of its weight. With `apart`, that holds
    /// for each class by itself.
    pub(super) fn triangles(&self, apart: bool) -> Option<Condensed> {
        let width = self.width();
        let per_class = if apart { width } else { self.form.locals.len() };
        let (mut triangle, mut local, mut is_in_range) = (vec![0.0; width * width], vec![], true);
        for (class, members) in self.classes.iter().enumerate() {
            self.blocks(class, members, |block, weights| {
                let roots: Vec<f64> = weights.iter().map(|weight| weight.abs().sqrt()).collect();
                for (entry, root) in block.iter_mut().zip(roots.iter().cycle()) {
                    *entry *= root;
                    is_in_range &= *entry == 0.0 || is_moderate(*entry);
                }
                absorb_rows(width, &mut triangle, block);
            });
            local.extend_from_slice(&triangle[..per_class * width]);
            triangle[..per_class * width].fill(0.0);
        }
        is_in_range.then(|| Condensed { local, per_class, global: triangle.split_off(per_class * width) })
    }

    /// Rows with the same weighted sum. With `apart`, there is one for each class and no other.
    pub(super) fn totals(&self, apart: bool) -> Option<Condensed> {
        let own = if apart { self.width() } else { self.form.locals.len() };
        let (mut sums, mut local) = (vec![[0.0; 2]; self.width()], vec![]);
        let rounded = |[sum, error]: [f64; 2]| sum + error;
        for (class, members) in self.classes.iter().enumerate() {
            self.blocks(class, members, |block, weights| {
                for (row, &weight) in weights.iter().enumerate() {
                    let entries: Vec<f64> = block[row..].iter().step_by(weights.len()).copied().collect();
                    add_exactly(&mut sums, weight, &entries);
                }
            });
            local.extend(sums[..own].iter_mut().map(|sum| rounded(std::mem::take(sum))));
            local.resize((class + 1) * self.width(), 0.0);
        }
        let global = sums.into_iter().filter(|_| !apart).map(rounded).collect();
        let condensed = Condensed { local, per_class: own.min(1), global };
        condensed.local.iter().chain(&condensed.global).all(|sum| sum.is_finite()).then_some(condensed)
    }

    /// Finds x₀ by back substitution. `None` if the rows would be much less accurate than those written.
    fn centre(&mut self) -> Option<()> {
        let (width, locals) = (self.width(), self.form.locals.len());
        let Condensed { local, global, .. } = self.triangles(false)?;
        let length = |k: usize, parts: [&[f64]; 2]| {
            parts.iter().flat_map(|rows| rows.chunks(width)).map(|row| row[k] * row[k]).sum::<f64>().sqrt()
        };
        let (count, misfit) = (self.classes.iter().map(|(rows, _)| rows.len()).sum(), global[global.len() - 1].abs());
        let (standard_error, is_tight) =
            (misfit / (count as f64).sqrt(), length(width - 1, [&local, &global]) > TIGHT * misfit);
        // `own` begin at column `first`, and stand for `count` rows. `others` hold the rest of the same columns.
        let solve = |x: &mut [f64], first: usize, own: &[f64], others: &[f64], count: usize| {
            for (k, row) in (first..width - 1).zip(own.chunks(width)).rev() {
                let share = row[k].abs() / length(k, [own, others]);
                if share < DEPENDENT && is_tight && count > FEW {
                    return None;
                }
                let rest: f64 = row[k + 1..].iter().zip(&x[k + 1..]).map(|(entry, x)| entry * x).sum();
                let is_determined = share > WEAK || (share > DEPENDENT && rest.abs() > SIGNIFICANT * standard_error);
                if share < DEPENDENT {
                    fired("dependent column");
                }
                x[k] = if is_determined { -rest / row[k] } else { 0.0 };
            }
            Some(())
        };
        let mut x = [vec![0.0; width - 1], vec![1.0]].concat();
        solve(&mut x, locals, &global, &local, count)?;
        self.global_centre = x[locals..width - 1].to_vec();
        for (class, (rows, _)) in self.classes.iter().enumerate() {
            solve(&mut x, 0, &local[class * locals * width..][..locals * width], &[], rows.len())?;
            self.local_centre[class * locals..][..locals].copy_from_slice(&x[..locals]);
        }
        Some(())
    }

    /// The values of the new rows: vectors with an element for each class, then one of the global rows if there are any.
    pub(super) fn emit(&self, terms: &Terms, rows: &Condensed) -> Vec<Node> {
        let (width, locals, count) = (self.width(), self.form.locals.len(), self.classes.count());
        let vector = |values: &mut dyn Iterator<Item = &f64>| {
            let values: Vec<f64> = values.copied().collect();
            fold::literal(Tensor::of(&[values.len()], values))
        };
        let representatives = self.classes.representatives();
        let local_steps: Vec<Node> = (self.form.locals.iter().enumerate())
            .map(|(k, &(_, id))| {
                terms.emit(id, &representatives) - vector(&mut self.local_centre[k..].iter().step_by(locals))
            })
            .collect();
        let vectors: Vec<Node> = self.form.globals.iter().map(|(_, vector)| *vector).collect();
        let global_step =
            (!vectors.is_empty()).then(|| Node::concat(&vectors, 0) - vector(&mut self.global_centre.iter()));

        // Every `stride`th row. A coefficient that is not finite must show in some row, even if its column is all 0.
        let values = |entries: &[f64], stride: usize, local: std::ops::Range<usize>, shows_all: bool| {
            let column = |k: usize| entries[k..].iter().step_by(stride * width);
            let mut sum = vector(&mut column(width - 1));
            let matrix = (locals..width - 1).flat_map(column).copied();
            if let Some(step) = global_step.filter(|_| shows_all || matrix.clone().any(|entry| entry != 0.0)) {
                sum = step.dot(Node::data(Tensor::of(&[step.len(), sum.len()], matrix))) + sum;
            }
            local.fold(sum, |sum, k| sum + vector(&mut column(k)) * local_steps[k])
        };
        let by_class = (0..rows.per_class).map(|row| {
            let shows_all = row == 0 && rows.global.is_empty();
            values(&rows.local[row * width..], rows.local.len() / count / width, row..locals, shows_all)
        });
        by_class.chain((!rows.global.is_empty()).then(|| values(&rows.global, 1, 0..0, true))).collect()
    }
}
