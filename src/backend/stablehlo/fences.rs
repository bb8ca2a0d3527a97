//! Keeps XLA from rewriting floats as if they were real numbers, and from copying arrays that loops update.
//!
//! Its simplifier turns `a/b/c` into `a/(b·c)`, `eᵃ·eᵇ` into `eᵃ⁺ᵇ`, `(x + 1) − 2⁻⁶⁰` into `x + 1` and `x/49` into
//! `x·(1/49)`, and its code generator fuses a product with the sum that takes it. Where that can cost more than a last
//! digit, the operand goes through something that changes no value and that the rewrite cannot see through.

use rustc_hash::FxHashSet;

use super::printer::{Frame, Printer, Val};
use super::Precision;
use crate::ir::{Binary, Compare, Dtype, Function, Inst, Op, Unary, Value};

/// Up to this many elements, a copy costs less than a barrier, which ends a fused loop.
const CHEAP_COPY: usize = 256;

/// The large arrays that `function` updates.
pub(super) fn updated_arrays(function: &Function) -> FxHashSet<Value> {
    let mut updated = FxHashSet::default();
    function.walk(&function.body, &mut |inst| {
        if matches!(inst.op, Op::Scatter(_)) && function.ty(inst.args[0]).len() > CHEAP_COPY {
            updated.insert(inst.args[0]);
        }
    });
    updated
}

impl Frame<'_> {
    /// XLA would put off such a read until its value is used, and keep a copy of the whole array for it.
    pub(super) fn reads_before_update(&self, inst: &Inst) -> bool {
        inst.op == Op::Gather && self.updated.contains(&inst.args[0])
    }
}

/// The instruction that gives `value`, past any views.
fn origin<'f>(frame: &Frame<'f>, value: Value) -> Option<&'f Inst> {
    let mut inst = frame.function.definition(value)?;
    while inst.op.is_view() {
        inst = frame.function.definition(inst.args[0])?;
    }
    Some(inst)
}

/// Whether XLA would merge `outer` with `inner`, which gives one of its operands.
fn would_merge(frame: &Frame, outer: &Inst, inner: &Inst) -> bool {
    use Binary::{Add, Div, Mul, Pow, Sub};
    let has_constant = |inst: &Inst| inst.args.iter().any(|&arg| frame.constant(arg).is_some());
    let is_exp = |&arg: &Value| origin(frame, arg).is_some_and(|inst| inst.op == Op::Unary(Unary::Exp));
    match (&outer.op, &inner.op) {
        (Op::Binary(Div | Pow) | Op::Unary(Unary::Ln), Op::Binary(Pow) | Op::Unary(Unary::Exp | Unary::Sqrt)) => true,
        (Op::Binary(Div), Op::Binary(Div)) | (Op::Unary(Unary::Sqrt), Op::Binary(Mul)) => true,
        (Op::Binary(Mul), Op::Unary(Unary::Exp)) => outer.args.iter().all(is_exp),
        (Op::Binary(Add | Sub), Op::Binary(Add | Sub)) => has_constant(outer) && has_constant(inner),
        (Op::Binary(Mul), Op::Binary(Mul)) => has_constant(inner),
        // It takes a product with a converted bool for a choice, so that 0·NaN is 0.
        (Op::Binary(Mul | Div), Op::Convert(_)) => frame.function.ty(inner.args[0]).dtype == Dtype::Bool,
        _ => false,
    }
}

/// Whether multiplying by the reciprocal is the same as dividing.
fn is_modest_power_of_two(x: f64) -> bool {
    x.to_bits() << 12 == 0 && (1e-30..1e30).contains(&x.abs())
}

impl Printer<'_> {
    /// The operands of `inst`, each behind the fence that it needs.
    pub(super) fn operands(&mut self, frame: &Frame, inst: &Inst) -> Vec<Val> {
        if !matches!(inst.op, Op::Unary(_) | Op::Binary(_)) || frame.function.ty(inst.args[0]).dtype != Dtype::F64 {
            return self.values(frame, &inst.args);
        }
        let operand = |(position, &arg): (usize, &Value)| {
            let divisor = frame.constant(arg).filter(|_| inst.op == Op::Binary(Binary::Div) && position == 1);
            if let Some(divisor) = divisor.filter(|divisor| !is_modest_power_of_two(divisor.to_f64())) {
                let divisor = self.constant(divisor, &[]);
                let hidden = self.barrier(&divisor);
                return self.broadcast(&hidden, &frame.function.ty(arg).shape);
            }
            let x = self.value(frame, arg);
            match origin(frame, arg) {
                Some(inner) if inst.op == Op::Binary(Binary::Sub) && inner.op == Op::Binary(Binary::Mul) => {
                    self.rounded(&x)
                }
                Some(inner) if would_merge(frame, inst, inner) => self.opaque(&x),
                _ => x,
            }
        };
        inst.args.iter().enumerate().map(operand).collect()
    }

    pub(super) fn barrier(&mut self, x: &Val) -> Val {
        self.op("optimization_barrier", &[x], "", &x.ty)
    }

    /// Rounds to the format that `x` already has. Unlike a barrier, this does not split a fused loop.
    fn opaque(&mut self, x: &Val) -> Val {
        let format = match self.options.precision {
            Precision::F64 => "exponent_bits = 11 : i32, mantissa_bits = 52 : i32",
            Precision::F32 => "exponent_bits = 8 : i32, mantissa_bits = 23 : i32",
        };
        self.op("reduce_precision", &[x], format, &x.ty)
    }

    /// Testing a product makes the machine round it, so that a difference of equal products is 0.
    fn rounded(&mut self, product: &Val) -> Val {
        let (is_nan, nan) = (self.compare(Compare::Ne, product, product), self.constant(f64::NAN, &product.ty.shape));
        self.op("select", &[&is_nan, &nan, product], "", &product.ty)
    }
}
