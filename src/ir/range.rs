//! Bounds on integers and booleans. They prove indices safe, settle comparisons and bound the length of loops.
//!
//! Native code omits the clamp of an index that is proved in range, so every rule here must be sound.

use super::{Binary, Compare, Dtype, Op, Scalar, Type, Unary};

/// Every element lies in `lo..=hi`. False is 0 and true is 1; a float has the full range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub lo: i64,
    pub hi: i64,
}

impl Range {
    const FULL: Range = Range { lo: i64::MIN, hi: i64::MAX };

    pub(crate) fn any(dtype: Dtype) -> Range {
        match dtype {
            Dtype::Bool => Range { lo: 0, hi: 1 },
            Dtype::F64 | Dtype::I64 => Range::FULL,
        }
    }

    /// The indices into an axis. No index exists for an empty axis, so any range is true of them.
    pub(crate) fn indices(len: usize) -> Range {
        Range { lo: 0, hi: i64::try_from(len.saturating_sub(1)).unwrap_or(i64::MAX) }
    }

    pub(crate) fn fits_axis(self, len: usize) -> bool {
        self.lo >= 0 && (self.hi as u64) < len as u64
    }

    pub(crate) fn only(self) -> Option<i64> {
        (self.lo == self.hi).then_some(self.lo)
    }

    pub(super) fn hull(self, other: Range) -> Range {
        Range { lo: self.lo.min(other.lo), hi: self.hi.max(other.hi) }
    }

    fn point(value: Scalar) -> Range {
        Range { lo: value.to_i64(), hi: value.to_i64() }
    }

    /// The range of a function that is monotone in each operand: its extremes lie at the corners.
    fn corners(self, other: Range, f: impl Fn(i64, i64) -> Option<i64>) -> Option<Range> {
        let values = [f(self.lo, other.lo)?, f(self.lo, other.hi)?, f(self.hi, other.lo)?, f(self.hi, other.hi)?];
        Some(Range { lo: *values.iter().min()?, hi: *values.iter().max()? })
    }

    /// The range of the one result of an operation without regions.
    pub(super) fn of(op: &Op, args: &[(&Type, Range)], result: &Type) -> Range {
        if result.dtype == Dtype::F64 {
            return Range::FULL;
        }
        let arg = |k: usize| args[k].1;
        let known = match op {
            Op::Const(value) => Some(Range::point(*value)),
            Op::Data(tensor) => tensor.elements().map(Range::point).reduce(Range::hull),
            Op::Iota(len) => Some(Range::indices(*len)),
            Op::ArgSort => result.shape.last().map(|&len| Range::indices(len)),
            Op::Unary(op) => unary(*op, arg(0), result.dtype),
            Op::Binary(op) => binary(*op, arg(0), arg(1), result.dtype),
            Op::Compare(op) if args[0].0.dtype != Dtype::F64 => compare(*op, arg(0), arg(1)),
            Op::Select => Some(arg(1).hull(arg(2))),
            Op::Convert(_) | Op::Gather => Some(arg(0)),
            op if op.is_view() => Some(arg(0)),
            Op::Concat { .. } => args.iter().map(|arg| arg.1).reduce(Range::hull),
            Op::Scatter(super::Combine::Set) | Op::UpdateSlice(_, super::Combine::Set) => Some(arg(0).hull(arg(1))),
            Op::Reduce(op, _) if *op != Binary::Add && args[0].0.len() > 0 => Some(arg(0)),
            _ => None,
        };
        known.unwrap_or(Range::any(result.dtype))
    }
}

fn unary(op: Unary, x: Range, dtype: Dtype) -> Option<Range> {
    match op {
        Unary::Neg => Some(Range { lo: x.hi.checked_neg()?, hi: x.lo.checked_neg()? }),
        Unary::Abs => Some(Range { lo: 0, hi: x.lo.checked_abs()?.max(x.hi) }),
        Unary::Not if dtype == Dtype::Bool => Some(Range { lo: 1 - x.hi, hi: 1 - x.lo }),
        Unary::CountOnes | Unary::TrailingZeros => Some(Range { lo: 0, hi: 64 }),
        _ => None,
    }
}

fn binary(op: Binary, x: Range, y: Range, dtype: Dtype) -> Option<Range> {
    match op {
        Binary::Add => x.corners(y, i64::checked_add),
        Binary::Sub => x.corners(y, i64::checked_sub),
        Binary::Mul => x.corners(y, i64::checked_mul),
        Binary::Div if y.lo > 0 => x.corners(y, i64::checked_div),
        Binary::Rem if y.lo > 0 => Some(Range { lo: x.lo.clamp(1 - y.hi, 0), hi: x.hi.clamp(0, y.hi - 1) }),
        Binary::Min => x.corners(y, |a, b| Some(a.min(b))),
        Binary::Max => x.corners(y, |a, b| Some(a.max(b))),
        Binary::And if dtype == Dtype::Bool => x.corners(y, |a, b| Some(a & b)),
        Binary::Or if dtype == Dtype::Bool => x.corners(y, |a, b| Some(a | b)),
        Binary::And => {
            [x, y].iter().filter(|mask| mask.lo >= 0).map(|mask| mask.hi).min().map(|hi| Range { lo: 0, hi })
        }
        Binary::Shr if y.fits_axis(64) => x.corners(y, |a, b| Some(a >> b)),
        Binary::Shl if y.fits_axis(63) => x.corners(y, |a, b| a.checked_mul(1 << b)),
        _ => None,
    }
}

fn compare(op: Compare, x: Range, y: Range) -> Option<Range> {
    let apart = x.hi < y.lo || y.hi < x.lo;
    let equal = x.only().is_some() && x == y;
    let (always, never) = match op {
        Compare::Eq => (equal, apart),
        Compare::Ne => (apart, equal),
        Compare::Lt => (x.hi < y.lo, x.lo >= y.hi),
        Compare::Le => (x.hi <= y.lo, x.lo > y.hi),
    };
    Some(Range { lo: always.into(), hi: (!never).into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_holds_for_the_values_in_its_operands_ranges() {
        use Binary::*;
        let edges = [i64::MIN, i64::MIN + 1, -7, -1, 0, 1, 2, 5, 62, 63, 64, 1 << 40, i64::MAX];
        let ranges =
            || edges.iter().flat_map(|&lo| edges.iter().filter(move |&&hi| lo <= hi).map(move |&hi| Range { lo, hi }));
        let inside = |range: Range| edges.into_iter().filter(move |x| (range.lo..=range.hi).contains(x));
        let holds = |range: Option<Range>, value: i64| range.is_none_or(|r| (r.lo..=r.hi).contains(&value));
        for x in ranges() {
            for (op, a) in
                [Unary::Neg, Unary::Abs, Unary::CountOnes].into_iter().flat_map(|op| inside(x).map(move |a| (op, a)))
            {
                assert!(holds(unary(op, x, Dtype::I64), op.eval(a.into()).to_i64()), "{op:?} {a} in {x:?}");
            }
            for y in ranges() {
                let pairs = || inside(x).flat_map(|a| inside(y).map(move |b| (Scalar::from(a), Scalar::from(b))));
                for op in [Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Shl, Shr] {
                    let range = binary(op, x, y, Dtype::I64);
                    assert!(pairs().all(|(a, b)| holds(range, op.eval(a, b).to_i64())), "{op:?} {x:?} {y:?}");
                }
                for op in [Compare::Eq, Compare::Ne, Compare::Lt, Compare::Le] {
                    let range = compare(op, x, y);
                    assert!(pairs().all(|(a, b)| holds(range, op.eval(a, b).into())), "{op:?} {x:?} {y:?}");
                }
            }
        }
    }
}
