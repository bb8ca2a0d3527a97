//! Writes an array as Σ sₖ·Aₖ, where each sₖ is a scalar and each Aₖ is finite and known while compiling.

use rustc_hash::FxHashMap;

use crate::ir::rules::Rewritten;
use crate::ir::{evaluate, Binary, Dtype, Node, Op, Tensor, Unary};
use crate::optimize::{core, fold};

/// How far into an expression the analysis looks.
const MAX_DEPTH: usize = 32;
/// It gives up on an array with more terms than this, no two of them proportional.
const MAX_TERMS: usize = 4;

#[derive(Clone)]
pub(super) struct Term {
    pub scale: Node,
    pub fixed: Tensor,
}

/// The terms of `x`. None is all zeros, so an infinite scale does not show where it meets only zeros.
pub(super) fn terms(x: Node) -> Option<Vec<Term>> {
    Analysis::default().terms(x, MAX_DEPTH)
}

pub(super) fn entries(tensor: &Tensor) -> &[f64] {
    bytemuck::cast_slice(tensor.words())
}

pub(super) fn largest(entries: &[f64]) -> f64 {
    entries.iter().fold(0.0, |largest, entry| entry.abs().max(largest))
}

/// The c with `a` = c·`b`, up to the rounding of that product.
fn ratio(a: &[f64], b: &[f64]) -> Option<f64> {
    let ratio = a.iter().zip(b).find(|(_, &b)| b != 0.0).map(|(a, b)| a / b)?;
    a.iter().zip(b).all(|(a, b)| (a - ratio * b).abs() <= f64::EPSILON * a.abs()).then_some(ratio)
}

/// The same sum, without zeros, and with terms joined if they share a scale or are proportional.
pub(super) fn merged(terms: impl IntoIterator<Item = Term>) -> Option<Vec<Term>> {
    let mut by_scale: Vec<Term> = vec![];
    for Term { scale, fixed } in terms {
        match by_scale.iter_mut().find(|term| term.scale == scale) {
            Some(term) => {
                term.fixed =
                    evaluate(&Op::Binary(Binary::Add), vec![term.fixed.clone(), fixed], &term.fixed.ty().clone())
            }
            None => by_scale.push(Term { scale, fixed }),
        }
    }
    let mut merged: Vec<Term> = vec![];
    for term in by_scale {
        let own = entries(&term.fixed);
        if !own.iter().all(|entry| entry.is_finite()) || merged.len() > MAX_TERMS {
            return None;
        }
        match merged.iter().enumerate().find_map(|(k, other)| Some((k, ratio(own, entries(&other.fixed))?))) {
            _ if largest(own) == 0.0 => {}
            Some((k, ratio)) => merged[k].scale = (merged[k].scale + term.scale * ratio).by("proportional terms"),
            None => merged.push(term),
        }
    }
    (merged.len() <= MAX_TERMS).then_some(merged)
}

/// The operands in which `op` is linear, all together, when the others are held fixed.
fn linear_operands(op: &Op, count: usize) -> Option<std::ops::Range<usize>> {
    Some(match op {
        Op::Binary(Binary::Add | Binary::Sub) | Op::Unary(Unary::Neg) | Op::Concat { .. } => 0..count,
        Op::Binary(Binary::Div) | Op::Reduce(Binary::Add, _) | Op::Gather => 0..1,
        Op::UpdateSlice(_, combine) | Op::Scatter(combine) if combine.is_linear() => 0..2,
        Op::Select => 1..3,
        _ if op.is_view() => 0..1,
        _ => return None,
    })
}

#[derive(Default)]
struct Analysis {
    is_fixed: FxHashMap<Node, bool>,
    terms: FxHashMap<Node, Option<Vec<Term>>>,
    values: FxHashMap<Node, Tensor>,
}

impl Analysis {
    /// Whether `x` depends on data alone. Folding leaves some such arrays, as it does a large identity matrix.
    fn is_fixed(&mut self, x: Node, depth: usize) -> bool {
        if let Some(&is_fixed) = self.is_fixed.get(&x) {
            return is_fixed;
        }
        let is_fixed = fold::is_known(x)
            || x.definition().is_some_and(|(op, args)| {
                depth > 0 && !matches!(op, Op::Custom(_)) && args.iter().all(|&arg| self.is_fixed(arg, depth - 1))
            });
        *self.is_fixed.entry(x).or_insert(is_fixed)
    }

    fn value(&mut self, x: Node) -> Option<Tensor> {
        if !self.values.contains_key(&x) {
            let (op, args) = x.definition().filter(|_| self.is_fixed(x, MAX_DEPTH))?;
            let args = args.into_iter().map(|arg| self.value(arg)).collect::<Option<_>>()?;
            self.values.insert(x, evaluate(&op, args, &x.ty()));
        }
        self.values.get(&x).cloned()
    }

    fn terms(&mut self, x: Node, depth: usize) -> Option<Vec<Term>> {
        if !self.terms.contains_key(&x) {
            let terms = depth.checked_sub(1).and_then(|depth| self.expand(x, depth)).and_then(merged);
            self.terms.insert(x, terms);
        }
        self.terms[&x].clone()
    }

    fn expand(&mut self, x: Node, depth: usize) -> Option<Vec<Term>> {
        let ty = Some(x.ty()).filter(|ty| ty.dtype == Dtype::F64)?;
        if let Some(fixed) = self.value(x) {
            return Some(vec![Term { scale: 1.0.into(), fixed }]);
        } else if core(x).len() == 1 {
            return Some(vec![Term { scale: core(x).reshape(&[]), fixed: Tensor::full(&ty.shape, 1.0) }]);
        }
        let (op, args) = x.definition()?;
        let mut terms = vec![];
        match op {
            Op::Binary(Binary::Mul) | Op::Dot => {
                let (left, right) = (self.terms(args[0], depth)?, self.terms(args[1], depth)?);
                for (a, b) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
                    let fixed = evaluate(&op, vec![a.fixed.clone(), b.fixed.clone()], &ty);
                    terms.push(Term { scale: a.scale * b.scale, fixed });
                }
            }
            Op::Binary(Binary::Div) if core(args[1]).len() == 1 => {
                terms = self.terms(args[0], depth)?;
                terms.iter_mut().for_each(|term| term.scale = term.scale / core(args[1]).reshape(&[]));
            }
            _ => {
                let linear = linear_operands(&op, args.len())?;
                let parts: Vec<_> = linear.clone().map(|k| self.terms(args[k], depth)).collect::<Option<_>>()?;
                let held = |k: usize| {
                    if linear.contains(&k) {
                        Some(Tensor::zeros(&args[k].ty()))
                    } else {
                        self.value(args[k])
                    }
                };
                let held: Vec<Tensor> = (0..args.len()).map(held).collect::<Option<_>>()?;
                for (k, part) in linear.zip(parts) {
                    for Term { scale, fixed } in part {
                        let mut operands = held.clone();
                        operands[k] = fixed;
                        terms.push(Term { scale, fixed: evaluate(&op, operands, &ty) });
                    }
                }
            }
        }
        Some(terms)
    }
}
