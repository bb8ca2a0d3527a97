//! Factorises once, while compiling, a matrix that varies only through scalars. A gradient then costs O(n²), not O(n³).
//!
//! - For s·A, the Cholesky factor is √s times that of A, and the LU factors differ by s in U. The scale then leaves the
//!   solves, the products and the determinant, as it does for any scaled triangular matrix.
//! - For s·A + t·D with a diagonal D, a [`Spectrum`] stands in for the Cholesky factor, if its [`uses`] allow that.
//!
//! [`linear`] finds the terms, however they were written. This is for log densities only. It assumes that the scales are
//! not so extreme that a result overflows on one side of them and not on the other.

mod linear;
mod spectrum;
#[cfg(test)]
mod tests;
mod uses;

use rustc_hash::{FxHashMap, FxHashSet};

use self::linear::{entries, largest, merged, terms, Term};
use self::spectrum::Spectrum;
use super::journal::{self, Topic};
use super::{fold, SIMPLIFYING};
use crate::ir::rules::{fired, Rewritten};
use crate::ir::{decompositions, trace, triangular};
use crate::ir::{Binary, Compare, Env, Function, Inst, Node, Op, Replay, Tensor, Unary, Value};
use crate::lang::linalg::matrix::transposed;
use crate::model::Rewrite;
use crate::Result;

/// A smaller matrix is factorised about as fast as it is scaled.
const MIN_ORDER: usize = 4;
/// Mirrored entries that differ by more than this, relative to the largest, are left for the model's checks to judge.
const ASYMMETRY: f64 = 1e-12;

/// Rewrites a simplified `function`, unless nothing in it suits. The result has dead code.
pub(super) fn factorize_once(function: &Function) -> Result<Option<Function>> {
    let mut has_factors = false;
    function.walk(&function.body, &mut |inst| has_factors |= is_candidate(function, inst));
    if !has_factors || !journal::is_on(Rewrite::Factorizations) {
        return Ok(None);
    }
    let (env, rotatable) = (Env::new(function), uses::rotatable_factors(function));
    let mut pass =
        Pass { env, rotatable, spectra: FxHashMap::default(), split: FxHashSet::default(), has_applied: false };
    let params = function.types(&function.body.params);
    let rewritten = trace::function(&function.name, &params, SIMPLIFYING, |args| pass.inline(&function.body, args))?;
    Ok(pass.has_applied.then_some(rewritten))
}

fn is_candidate(function: &Function, inst: &Inst) -> bool {
    matches!(inst.op, Op::Cholesky | Op::Lu | Op::Solve { .. }) && function.ty(inst.args[0]).shape[0] >= MIN_ORDER
}

struct Pass<'f> {
    env: Env<'f>,
    rotatable: FxHashSet<Value>,
    /// What stands in for a Cholesky factor of the source, or for a view of one. The factor is left unused.
    spectra: FxHashMap<Value, Spectrum>,
    /// The operands and results of rewritten operations. Their parts come from their terms, so that nobody builds them.
    split: FxHashSet<Node>,
    has_applied: bool,
}

impl<'f> Replay<'f> for Pass<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        let args = self.env.all(&inst.args);
        let rewritten = self.by_spectrum(inst, &args).or_else(|| self.by_terms(inst, &args));
        match rewritten.or_else(|| self.factorize(inst, &args)) {
            Some(node) => self.env.set(inst.results[0], node),
            None => self.copy(inst),
        }
    }
}

impl Pass<'_> {
    fn factorize(&mut self, inst: &Inst, args: &[Node]) -> Option<Node> {
        let matrix = *args.first().filter(|&&matrix| is_candidate(self.env.source, inst) && !fold::is_known(matrix))?;
        let (result, note) = match (&inst.op, &terms(matrix)?[..]) {
            (Op::Cholesky, terms) if !terms.iter().all(is_symmetric) => return None,
            (Op::Cholesky, [term]) => {
                (scaled_cholesky(term).by("scaled Cholesky factor")?, "a scale moved out of a Cholesky factor")
            }
            (Op::Cholesky, [a, b]) if self.rotatable.contains(&inst.results[0]) => {
                self.spectra.insert(inst.results[0], Spectrum::of(a, b).or_else(|| Spectrum::of(b, a))?);
                (matrix.cholesky().by("spectrum"), "a fixed matrix plus a diagonal uses one eigendecomposition")
            }
            (Op::Lu, [term]) => (scaled_lu(term).by("scaled LU factors")?, "a scale moved out of LU factors"),
            (&Op::Solve { transposed }, terms) => {
                (scaled_solve(terms, transposed, args[1]).by("scaled solve")?, "a scale moved out of a solve")
            }
            _ => return None,
        };
        self.split.insert(viewed(matrix));
        if !matches!(inst.op, Op::Solve { .. }) {
            self.split.insert(result);
        }
        journal::note(Topic::Rewritten(Rewrite::Factorizations), inst.location, note.into());
        self.has_applied = true;
        Some(result)
    }

    /// The uses of a factor that [`uses`] has allowed.
    fn by_spectrum(&mut self, inst: &Inst, args: &[Node]) -> Option<Node> {
        let (k, spectrum) = (0..args.len()).find_map(|k| Some((k, *self.spectra.get(&inst.args[k])?)))?;
        Some(match inst.op {
            Op::Reshape(_) | Op::Transpose(_) => {
                self.spectra.insert(inst.results[0], spectrum);
                return None;
            }
            Op::Solve { transposed: false } => spectrum.solve(false, args[1]).by("solve by spectrum"),
            Op::Solve { transposed: true } => spectrum.solve(true, args[1]).by("transposed solve by spectrum"),
            Op::Dot if k == 0 => spectrum.transposed_times(args[1]).by("spectrum times vector"),
            Op::Dot => transposed(spectrum.transposed_times(transposed(args[0]))).by("vector times spectrum"),
            _ => spectrum.diagonal().reshape(&self.env.source.ty(inst.results[0]).shape).by("diagonal by spectrum"),
        })
    }

    /// A part of a split matrix such as its diagonal, its difference from its transpose, or its product with another.
    fn by_terms(&mut self, inst: &Inst, args: &[Node]) -> Option<Node> {
        let is_split = |k: usize| self.split.contains(&viewed(args[k]));
        match inst.op {
            Op::Dot => {
                let k = (0..2).find(|&k| is_split(k))?;
                let [Term { scale, fixed }] = <[Term; 1]>::try_from(terms(args[k])?).ok()?;
                let fixed = Node::data(fixed);
                return Some(if k == 0 { fixed.dot(args[1]) } else { args[0].dot(fixed) } * scale)
                    .by("scale out of product");
            }
            Op::Slice(_) if is_split(0) => fired("slice by terms"),
            Op::Binary(Binary::Sub) if is_split(0) && viewed(args[0]) == viewed(args[1]) => fired("asymmetry by terms"),
            _ => return None,
        }
        let whole = Node::apply(inst.op.clone(), args);
        let part = terms(whole)?.into_iter().map(|term| Node::data(term.fixed) * term.scale).reduce(|a, b| a + b);
        self.split.extend(part);
        Some(part.unwrap_or_else(|| Node::zeros(&whole.ty())))
    }
}

/// The array whose elements `x` rearranges, all of them once.
fn viewed(x: Node) -> Node {
    match x.definition() {
        Some((Op::Reshape(_) | Op::Transpose(_), args)) => viewed(args[0]),
        _ => x,
    }
}

fn is_symmetric(term: &Term) -> bool {
    let (n, a) = (term.fixed.shape()[0], entries(&term.fixed));
    let tolerance = ASYMMETRY * largest(a);
    (0..n).all(|i| (0..i).all(|j| (a[i * n + j] - a[j * n + i]).abs() <= tolerance))
}

/// The entries of a matrix with `n` columns whose row and column are kept, and zeros for the rest.
fn masked(n: usize, entries: &[f64], keep: impl Fn(usize, usize) -> bool) -> Tensor {
    let kept = entries.iter().enumerate().map(|(k, &entry)| if keep(k / n, k % n) { entry } else { 0.0 });
    Tensor::of(&[entries.len() / n, n], kept)
}

/// `scale`, or NaN unless its product with each of the `pivots` is positive and finite.
fn unless_degenerate(scale: Node, size: Node, pivots: impl Iterator<Item = f64>) -> Node {
    let (least, most) = pivots.fold((f64::INFINITY, 0.0), |(least, most), pivot| (pivot.min(least), pivot.max(most)));
    let is_positive = Node::from(0.0).compare(Compare::Lt, size * least);
    (is_positive & (size * most).compare(Compare::Lt, f64::INFINITY)).select(scale, f64::NAN)
}

fn scaled_cholesky(Term { scale, fixed }: &Term) -> Option<Node> {
    let (n, a) = (fixed.shape()[0], entries(fixed));
    let mut factor = vec![0.0; n * n];
    triangular::cholesky(n, a, &mut factor);
    // Whether a singular matrix has a factor is a matter of rounding, which differs with the scale.
    let is_definite = (0..n * n).step_by(n + 1).all(|k| factor[k].powi(2) > 4.0 * n as f64 * f64::EPSILON * a[k]);
    let root = unless_degenerate(*scale, *scale, a.iter().step_by(n + 1).copied()).unary(Unary::Sqrt);
    is_definite.then(|| Node::data(Tensor::of(&[n, n], factor)) * root)
}

fn scaled_lu(Term { scale, fixed }: &Term) -> Option<Node> {
    let n = fixed.shape()[0];
    let mut packed = vec![0.0; (n + 1) * n];
    decompositions::lu(n, entries(fixed), &mut packed);
    let pivots = packed[..n * n].iter().step_by(n + 1).map(|pivot| pivot.abs());
    let scale = unless_degenerate(*scale, scale.unary(Unary::Abs), pivots);
    let [upper, rest] = [true, false].map(|is_upper| Node::data(masked(n, &packed, |i, j| (i <= j) == is_upper)));
    packed[0].is_finite().then(|| upper * scale + rest)
}

fn scaled_solve(terms: &[Term], transposed: bool, b: Node) -> Option<Node> {
    let n = b.shape()[0];
    let lower = |term: &Term| Term { scale: term.scale, fixed: masked(n, entries(&term.fixed), |i, j| j <= i) };
    let [Term { scale, fixed }] = <[Term; 1]>::try_from(merged(terms.iter().map(lower))?).ok()?;
    let is_invertible = entries(&fixed).iter().step_by(n + 1).all(|&pivot| pivot != 0.0);
    is_invertible.then(|| Node::data(fixed).solve(transposed, b) / scale)
}
