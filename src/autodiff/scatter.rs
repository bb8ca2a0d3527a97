//! The slopes of a scatter that multiplies, or keeps the least or the greatest.

use crate::ir::{Combine, Compare, Dtype, Node};

/// For `y`, the scatter of `args`: the slope of each element of `y` in its element of the base, and for each update the
/// slope of the element that it lands on.
pub(super) fn slopes(combine: Combine, args: &[Node], y: Node) -> [Node; 2] {
    let (base, update, indices) = (args[0], args[1], &args[2..]);
    match combine {
        Combine::Mul => product(base, update, indices),
        Combine::Min | Combine::Max => extreme(base, update, indices, y),
        Combine::Set | Combine::Add => unreachable!("this scatter is linear"),
    }
}

/// The operands that tie for the extreme share it equally.
fn extreme(base: Node, update: Node, indices: &[Node], y: Node) -> [Node; 2] {
    let (stays, wins) = (base.compare(Compare::Eq, y), update.compare(Compare::Eq, y.gather(indices)));
    let share = stays.convert(Dtype::F64).scatter(indices, Combine::Add, wins.convert(Dtype::F64)).recip();
    [stays.select(share, 0.0), wins.select(share.gather(indices), 0.0)]
}

/// The slope in an update is the product of the other factors. Zeros cannot be divided out, so they are counted apart.
fn product(base: Node, update: Node, indices: &[Node]) -> [Node; 2] {
    let merged =
        |start: f64, combine, terms| Node::from(start).broadcast(&base.shape()).scatter(indices, combine, terms);
    let others = |terms| merged(0.0, Combine::Add, terms).gather(indices) - terms;
    let is_zero = update.compare(Compare::Eq, 0.0);
    let (factor, zero_count) = (is_zero.select(1.0, update), others(is_zero.convert(Dtype::F64)));
    let rest = base.scatter(indices, Combine::Mul, factor).gather(indices) / factor;
    // A lone zero among the others stays a factor, so that the second derivative sees it.
    let with_zeros = zero_count.compare(Compare::Eq, 1.0).select(others(is_zero.select(update, 0.0)) * rest, 0.0);
    [merged(1.0, Combine::Mul, update), zero_count.compare(Compare::Eq, 0.0).select(rest, with_zeros)]
}
