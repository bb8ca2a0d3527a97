//! Identities of arithmetic. For floats they keep NaN and the infinities: x·0 and x − x stay as they are.

use super::{core, fold, operands};
use crate::ir::rules::{fired, Rewritten};
use crate::ir::{Binary, Compare, Dtype, Node, Op, Scalar, Unary, Window};

/// The most factors that leave one sum. Following a longer chain would repeat it for each sum along it.
const MAX_FACTORS: usize = 8;

pub(super) fn rewrite(op: &Op, args: &[Node]) -> Option<Node> {
    if let Some(constant) = settled_by_range(op, args) {
        return Some(constant);
    }
    match *op {
        Op::Unary(op) => unary(op, args[0]),
        Op::Binary(op) => binary(op, args[0], args[1]),
        Op::Compare(op) => compare(op, args[0], args[1]),
        Op::Select => select(args[0], args[1], args[2]),
        Op::Reduce(Binary::Add, ref axes) => sum(args[0], axes),
        _ => None,
    }
}

/// An operation on integers or booleans whose operands' ranges leave it one value.
fn settled_by_range(op: &Op, args: &[Node]) -> Option<Node> {
    if !op.is_elementwise() || args.last()?.dtype() == Dtype::F64 {
        return None;
    }
    let ty = Node::result_type(op, args)?;
    let value = Node::result_range(op, args, &ty).only()?;
    Some(Node::from(Scalar::from(value).convert(ty.dtype)).broadcast(&ty.shape).by("settled by ranges"))
}

fn under(node: Node, op: Unary) -> Option<Node> {
    Some(operands(node, Op::Unary(op))?[0])
}

fn number(node: Node) -> Option<f64> {
    node.constant().map(Scalar::to_f64)
}

/// The logarithms here stay finite where the inner function would have overflowed or rounded to 0 or 1.
fn unary(op: Unary, x: Node) -> Option<Node> {
    let (Op::Unary(inner), args) = x.definition()? else { return None };
    let u = args[0];
    Some(match (op, inner) {
        (Unary::Neg, Unary::Neg) | (Unary::Not, Unary::Not) => u.by("double negation"),
        (Unary::Ln, Unary::Exp) => u.by("ln of exp"),
        (Unary::Ln, Unary::Sqrt) => (u.unary(Unary::Ln) * 0.5).by("ln of sqrt"),
        (Unary::Ln, Unary::Sigmoid) => -(-u).unary(Unary::Softplus).by("ln of sigmoid"),
        (Unary::Ln1p, Unary::Neg) => -under(u, Unary::Sigmoid)?.unary(Unary::Softplus).by("ln of 1 - sigmoid"),
        (Unary::Ln1p, Unary::Exp) => u.unary(Unary::Softplus).by("ln of 1 + exp"),
        _ => return None,
    })
}

fn binary(op: Binary, x: Node, y: Node) -> Option<Node> {
    use Binary::*;
    let (left, right, is_float) = (number(x), number(y), x.dtype() == Dtype::F64);
    let is_flag = x.dtype() == Dtype::Bool;
    let never_zero =
        || fold::known(core(x)).is_some_and(|weights| weights.elements().all(|weight| weight.to_f64() != 0.0));
    Some(match op {
        // With constants on the right, the rules below and the sharing of duplicates see one form.
        Add | Mul | And | Or if left.is_some() && right.is_none() => y.binary(op, x).by("constant to the right"),
        Add | Sub | Or if right == Some(0.0) => x.by("zero operand"),
        Mul | Div | Pow if right == Some(1.0) => x.by("unit operand"),
        And if is_flag && right == Some(1.0) => x.by("and true"),
        And | Or if x == y => x.by("flag with itself"),
        Sub if left == Some(0.0) => -y.by("difference from zero"),
        Mul if right == Some(-1.0) => -x.by("product with -1"),
        Pow if right == Some(2.0) => (x * x).by("power of 2"),
        Pow if right == Some(-1.0) => x.recip().by("power of -1"),
        Div if is_float && right.is_some_and(is_power_of_two) => (x * y.recip()).by("exact reciprocal"),
        Weigh if left == Some(0.0) => x.by("weight of zero"),
        Weigh if y.is_finite_data() || never_zero() => (x * y).by("weight as product"),
        Min | Max if !is_float && x.range().hi <= y.range().lo => {
            fired("ranges ascend");
            if op == Min {
                x
            } else {
                y
            }
        }
        Min | Max if !is_float && y.range().hi <= x.range().lo => {
            fired("ranges descend");
            if op == Min {
                y
            } else {
                x
            }
        }
        Add | Sub | Mul | Weigh => return signs(op, x, y),
        _ => return None,
    })
}

/// Whether the reciprocal is exact.
fn is_power_of_two(x: f64) -> bool {
    x.is_normal() && x.recip().is_normal() && x.to_bits() << 12 == 0
}

/// Moves a negation outwards, until a sum or a repeated factor absorbs it.
fn signs(op: Binary, x: Node, y: Node) -> Option<Node> {
    let absorbs = |factor: Node| core(factor) != factor || fold::is_known(factor);
    Some(match (op, under(x, Unary::Neg), under(y, Unary::Neg)) {
        (_, None, None) => return None,
        (Binary::Add, _, Some(y)) => (x - y).by("negated addend"),
        (Binary::Add, Some(x), _) => (y - x).by("negated augend"),
        (Binary::Sub, _, Some(y)) => (x + y).by("negated subtrahend"),
        (Binary::Sub, Some(x), _) => -(x + y).by("negated minuend"),
        (_, Some(x), Some(y)) => x.binary(op, y).by("two negated factors"),
        (_, Some(x), _) if absorbs(y) => x.binary(op, -y).by("sign into right factor"),
        (_, _, Some(y)) if absorbs(x) => (-x).binary(op, y).by("sign into left factor"),
        (_, Some(x), _) => -x.binary(op, y).by("sign out of left factor"),
        (_, _, Some(y)) => -x.binary(op, y).by("sign out of right factor"),
    })
}

/// A square root is positive, or not negative, exactly where its operand is.
fn compare(op: Compare, x: Node, y: Node) -> Option<Node> {
    let is_lower_bound = matches!(op, Compare::Lt | Compare::Le) && number(x) == Some(0.0);
    Some(x.compare(op, under(y, Unary::Sqrt).filter(|_| is_lower_bound)?).by("sign of a root"))
}

fn select(condition: Node, yes: Node, no: Node) -> Option<Node> {
    if let Some(holds) = condition.range().only().or((yes == no).then_some(1)) {
        return Some(if holds == 1 { yes } else { no }.by("settled select"));
    }
    under(condition, Unary::Not).map(|opposite| opposite.select(no, yes).by("negated condition"))
}

/// Takes a sign, or a factor that is the same for every term, out of a sum. An infinite factor may then give ∞ for NaN.
fn sum(terms: Node, axes: &[usize]) -> Option<Node> {
    if let Some(negated) = under(terms, Unary::Neg) {
        return Some(-negated.reduce(Binary::Add, axes).by("sign out of sum"));
    }
    let split = |terms: Node| {
        let factors = operands(terms, Op::Binary(Binary::Mul))?;
        let is_common =
            |factor: Node| core(factor).rank() == 0 || axes.iter().all(|&axis| core(factor).shape()[axis] == 1);
        (0..2).find(|&k| is_common(factors[k])).map(|k| (factors[k], factors[1 - k]))
    };
    let is_short = (0..=MAX_FACTORS).try_fold(terms, |terms, _| Some(split(terms)?.1)).is_none();
    let (common, rest) = split(terms).filter(|_| is_short)?;
    let common = axes.iter().fold(common, |factor, &axis| factor.slice(Window::range(axis, 0..1)));
    let sum = rest.reduce(Binary::Add, axes);
    Some(sum * common.reshape(&sum.shape())).by("factor out of sum")
}
