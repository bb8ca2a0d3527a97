//! Proves that a function treats rows independently and only sums them, by finding what [`Share`] of each value a
//! device holds. An operation for which no rule gives a share is refused.

use super::axes::{needs, Need};
use super::known::Known;
use super::loops::{accumulates, row_axis};
use super::Source;
use crate::ir::{Binary, Block, Dtype, Function, Inst, Op, Unary, Value};
use crate::{Error, Result};

/// How a value of the unsplit function follows from what the devices hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Share {
    /// Each holds all of it.
    Whole,
    /// Each holds its own positions along this axis.
    Rows(usize),
    /// It is the sum of what they hold, or for flags the conjunction.
    Term,
}

const MIXED: &str = "this operation combines or reorders them, where a split may only add up their terms";
const USED: &str = "a sum over them is used here for more than adding to the log density";
const RECURRENCE: &str = "this loop carries a value from one row to the next";
const DECIDES: &str = "they decide together which way this branch or loop goes";

pub(super) struct Analysis<'f> {
    pub function: &'f Function,
    pub known: Known<'f>,
    shares: Vec<Share>,
    /// The array that each value takes its rows from, if it has rows or terms.
    sources: Vec<Option<&'f Source>>,
}

impl<'f> Analysis<'f> {
    /// The last parameters of `function` stand for `sources`.
    pub(super) fn of(function: &'f Function, sources: &'f [Source]) -> Result<Analysis<'f>> {
        let (count, known) = (function.value_count(), Known::new(function));
        let mut analysis = Analysis { function, known, shares: vec![Share::Whole; count], sources: vec![None; count] };
        for (&param, source) in function.body.params.iter().rev().zip(sources.iter().rev()) {
            analysis.known.set(param, source.array.clone());
            analysis.set(param, Share::Rows(0), Some(source));
        }
        for inst in function.insts(&function.body) {
            match analysis.known.settles(inst) {
                true => analysis.data(inst)?,
                false => analysis.inst(inst)?,
            }
        }
        Ok(analysis)
    }

    pub(super) fn share(&self, value: Value) -> Share {
        self.shares[value.index()]
    }

    pub(super) fn source(&self, value: Value) -> Option<&'f Source> {
        self.sources[value.index()]
    }

    pub(super) fn is_whole(&self, inst: &Inst) -> bool {
        inst.uses().all(|value| self.share(value) == Share::Whole)
    }

    fn set(&mut self, value: Value, share: Share, source: Option<&'f Source>) {
        (self.shares[value.index()], self.sources[value.index()]) = (share, source);
    }

    fn source_of(&self, inst: &Inst) -> Option<&'f Source> {
        let split = inst.uses().filter(|&value| self.share(value) != Share::Whole);
        split.chain(inst.uses()).find_map(|value| self.source(value))
    }

    fn refusal(&self, inst: &Inst, reason: &str) -> Error {
        self.source_of(inst).expect("it reads what is split").refusal(reason).at(inst.location)
    }

    /// Data may be mixed at will. It keeps its source unless it is a summary, so that no copy of the rows goes unnoticed.
    fn data(&mut self, inst: &Inst) -> Result<()> {
        self.known.run(inst)?;
        let (axis, source) = (self.along(inst).filter(|_| !self.is_whole(inst)), self.source_of(inst));
        for &result in &inst.results {
            let is_summary = |source: &&Source| {
                matches!(inst.op, Op::Reduce(..) | Op::Dot)
                    || self.function.ty(result).len() <= source.rows().div_ceil(2)
            };
            let source = source.filter(|source| axis.is_some() || !is_summary(source));
            self.set(result, axis.map_or(Share::Whole, Share::Rows), source);
        }
        Ok(())
    }

    fn block(&mut self, block: &Block) -> Result<()> {
        self.function.insts(block).try_for_each(|inst| self.inst(inst))
    }

    fn inst(&mut self, inst: &Inst) -> Result<()> {
        let has_terms = inst.args.iter().any(|&arg| self.share(arg) == Share::Term);
        let shares = match inst.op {
            _ if self.is_whole(inst) => return Ok(()),
            Op::If => self.branch(inst)?,
            Op::Loop { .. } if self.goes_by_row(inst) => self.loop_by_row(inst)?,
            Op::Loop { .. } => self.repeat(inst)?,
            _ if has_terms => vec![self.linear(inst).map(|_| Share::Term).ok_or_else(|| self.refusal(inst, USED))?],
            _ => {
                let share = self.along(inst).map(Share::Rows).or_else(|| self.summed(inst).map(|_| Share::Term));
                vec![share.ok_or_else(|| self.refusal(inst, MIXED))?]
            }
        };
        let source = self.source_of(inst);
        inst.results.iter().zip(shares).for_each(|(&result, share)| self.set(result, share, source));
        Ok(())
    }

    /// The axis of the result, or of a check, along which its operands' rows lie.
    pub(super) fn along(&self, inst: &Inst) -> Option<usize> {
        let rank = self.function.ty(*inst.results.first().or(inst.args.first())?).shape.len();
        let is_met = |(&arg, need): (&Value, Need)| match self.share(arg) {
            Share::Rows(axis) => need == Need::Along(axis),
            share => share == Share::Whole,
        };
        (0..rank).find(|&axis| needs(self.function, inst, axis).is_some_and(|it| inst.args.iter().zip(it).all(is_met)))
    }

    /// For a sum or a conjunction over the rows, their axis in each operand.
    pub(super) fn summed(&self, inst: &Inst) -> Option<Vec<usize>> {
        let ty = self.function.ty(*inst.args.first()?);
        let axes = match (&inst.op, ty.dtype, self.share(inst.args[0])) {
            (Op::Reduce(Binary::Add, axes), Dtype::F64, Share::Rows(axis))
            | (Op::Reduce(Binary::And, axes), Dtype::Bool, Share::Rows(axis))
                if axes.contains(&axis) =>
            {
                vec![axis]
            }
            (Op::Dot, ..) => vec![ty.shape.len() - 1, 0],
            _ => return None,
        };
        let is_met = |(&arg, &axis): (&Value, &usize)| [Share::Whole, Share::Rows(axis)].contains(&self.share(arg));
        inst.args.iter().zip(&axes).all(is_met).then_some(axes)
    }

    /// The operands in which `inst` distributes over the devices' terms, if the others are whole.
    pub(super) fn linear(&self, inst: &Inst) -> Option<std::ops::Range<usize>> {
        let first = inst.args.iter().position(|&arg| self.share(arg) == Share::Term)?;
        let terms = match (&inst.op, self.function.ty(inst.args[first]).dtype) {
            (Op::Binary(Binary::Add | Binary::Sub | Binary::And) | Op::Concat { .. }, _) => 0..inst.args.len(),
            (Op::Binary(Binary::Mul | Binary::Or) | Op::Dot, _) => first..first + 1,
            (Op::Binary(Binary::Weigh), _) => 1..2,
            (Op::Select, _) => 1..3,
            (Op::Unary(Unary::Neg) | Op::Binary(Binary::Div) | Op::Reduce(Binary::Add | Binary::And, _), _) => 0..1,
            (Op::Gather, _) | (Op::Check(_), Dtype::Bool) => 0..1,
            (op, _) if op.is_view() => 0..1,
            _ => return None,
        };
        let is_met = |(k, &arg): (usize, &Value)| match self.share(arg) {
            Share::Term => terms.contains(&k),
            share => share == Share::Whole,
        };
        inst.args.iter().enumerate().all(is_met).then_some(terms)
    }

    /// A share into which both can be turned.
    fn joined(&self, inst: &Inst, one: Share, other: Share) -> Result<Share> {
        match (one, other) {
            (Share::Whole, share) | (share, Share::Whole) => Ok(share),
            _ if one == other => Ok(one),
            _ => Err(self.refusal(inst, MIXED)),
        }
    }

    fn require_whole(&self, inst: &Inst, condition: Value) -> Result<()> {
        (self.share(condition) == Share::Whole).then_some(()).ok_or_else(|| self.refusal(inst, DECIDES))
    }

    fn branch(&mut self, inst: &Inst) -> Result<Vec<Share>> {
        self.require_whole(inst, inst.args[0])?;
        inst.regions.iter().try_for_each(|arm| self.block(arm))?;
        let yielded = |side: usize, k: usize| self.share(inst.regions[side].results[k]);
        (0..inst.results.len()).map(|k| self.joined(inst, yielded(0, k), yielded(1, k))).collect()
    }

    /// A loop that every device runs in full. Its state starts out whole, and is analysed again until it stays as it is.
    fn repeat(&mut self, inst: &Inst) -> Result<Vec<Share>> {
        let (body, carried, source) = (&inst.regions[0], inst.args.len(), self.source_of(inst));
        self.require_whole(inst, inst.args[0])?;
        let mut state: Vec<Share> = inst.args.iter().map(|&arg| self.share(arg)).collect();
        loop {
            body.params.iter().zip(&state).for_each(|(&param, &share)| self.set(param, share, source));
            self.block(body)?;
            self.require_whole(inst, body.results[0])?;
            let next = state.iter().zip(&body.results).map(|(&own, &next)| self.joined(inst, own, self.share(next)));
            let next = next.collect::<Result<Vec<_>>>()?;
            if std::mem::replace(&mut state, next) == state {
                break;
            }
        }
        state.extend(body.results[carried..].iter().map(|&row| match self.share(row) {
            Share::Rows(axis) => Share::Rows(axis + 1),
            share => share,
        }));
        Ok(state)
    }

    fn is_read_by_row(&self, the_loop: &Inst, array: Value) -> bool {
        matches!(self.share(array), Share::Rows(axis) if row_axis(self.function, the_loop, array) == Some(axis))
    }

    pub(super) fn goes_by_row(&self, the_loop: &Inst) -> bool {
        the_loop.regions[0].captures.iter().any(|&array| self.is_read_by_row(the_loop, array))
    }

    /// A loop of which each device runs the iterations of its own rows.
    fn loop_by_row(&mut self, inst: &Inst) -> Result<Vec<Share>> {
        let (body, carried) = (&inst.regions[0], inst.args.len());
        let is_total = |k: usize| {
            !matches!(self.share(inst.args[k]), Share::Rows(_))
                && self.function.ty(inst.args[k]).dtype != Dtype::I64
                && accumulates(self.function, body, body.params[k], k)
        };
        if !(1..carried).all(is_total) {
            return Err(self.refusal(inst, RECURRENCE));
        }
        let is_apart = |&value: &Value| self.share(value) == Share::Whole || self.is_read_by_row(inst, value);
        if let Some(&value) = body.captures.iter().find(|value| !is_apart(value)) {
            return Err(self.refusal(inst, if self.share(value) == Share::Term { USED } else { MIXED }));
        }
        self.require_whole(inst, inst.args[0])?;
        let stacks = inst.results.len() - carried;
        Ok([vec![Share::Whole], vec![Share::Term; carried - 1], vec![Share::Rows(0); stacks]].concat())
    }
}
