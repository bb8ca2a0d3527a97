//! Turns gathers and scatters whose indices step evenly into slices, and lays data out for matrix products.

use super::{core, fold, operands, rows};
use crate::ir::rules::Rewritten;
use crate::ir::{element_count, Binary, Combine, Node, Op, Window, LONG_ROW};

pub(super) fn rewrite(op: &Op, args: &[Node]) -> Option<Node> {
    match op {
        Op::Gather => gather(args[0], &args[1..]),
        Op::Scatter(combine) if combine.is_linear() => scatter(args[0], args[1], &args[2..], *combine),
        Op::Dot => product(args[0], args[1]),
        Op::Reduce(Binary::Add, axes) if args[0].rank() == 2 && axes.len() == 1 => summed_product(args[0], axes[0]),
        _ => None,
    }
}

/// An index that is constant, or that steps evenly along one of its own axes.
struct Progression {
    window: Window,
    along: Option<usize>,
}

/// Each of `indices` as a progression into its axis of `shape`, if they run along different axes.
fn progressions(shape: &[usize], indices: &[Node]) -> Option<Vec<Progression>> {
    let mut found: Vec<Progression> = vec![];
    for (axis, index) in indices.iter().enumerate() {
        let positions =
            fold::known(core(*index)).filter(|_| index.range().fits_axis(shape[axis]) && index.len() > 0)?;
        let (lens, positions) = (positions.shape(), positions.words());
        let along = lens.iter().position(|&len| len > 1);
        let step = positions.get(1).map_or(1, |second| second.wrapping_sub(positions[0]));
        let is_even = step != 0 && positions.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step);
        if !is_even
            || along.is_some_and(|k| lens[k] < positions.len() || found.iter().any(|other| other.along == along))
        {
            return None;
        }
        let window = Window { axis, start: positions[0] as usize, step: step as isize, len: positions.len() };
        found.push(Progression { window, along });
    }
    Some(found)
}

fn gather(x: Node, indices: &[Node]) -> Option<Node> {
    let (shape, sites) = (x.shape(), indices[0].shape());
    let rest = &shape[indices.len()..];
    let result = [&sites, rest].concat();
    if core(x).rank() == 0 {
        return Some(core(x).broadcast(&result).by("gather of one number"));
    }
    if let Some(steps) = progressions(&shape, indices) {
        let mut order: Vec<usize> = (0..shape.len()).collect();
        order[..steps.len()].sort_by_key(|&axis| steps[axis].along);
        let varies = |axis| steps.iter().any(|step| step.along == Some(axis));
        let lens = (0..sites.len()).map(|axis| if varies(axis) { sites[axis] } else { 1 }).chain(rest.iter().copied());
        let picked = steps.iter().fold(x, |x, step| x.slice(step.window)).transpose(&order);
        return Some(picked.reshape(&lens.collect::<Vec<_>>()).broadcast(&result).by("gather as slice"));
    }
    // One row, then evenly spaced elements of it, as in a block of a parallel loop.
    let is_in_one_row = !sites.is_empty() && indices.len() > 1 && core(indices[0]).rank() == 0;
    let row_len = x.len() / shape[0];
    let reads_little_else = row_len <= element_count(&result) || (fold::is_known(x) && row_len >= LONG_ROW);
    if is_in_one_row && reads_little_else && progressions(&shape[1..], &indices[1..]).is_some() {
        return Some(x.gather(&[core(indices[0])]).gather(&indices[1..]).by("row, then its elements"));
    }
    let cores: Vec<Node> = indices.iter().map(|&index| core(index)).collect();
    match Node::common_shape(cores.iter().map(|core| core.shape())).ok()? {
        common if common != sites && common.is_empty() => {
            Some(x.gather(&cores).spread(&sites, &[]).by("gather by repeated scalar"))
        }
        common if common != sites => Some(x.gather(&cores).broadcast(&result).by("gather by repeated indices")),
        // x[i][j] is x[i, j], which copies no row.
        _ => {
            let first = operands(x, Op::Gather).filter(|first| sites.is_empty() && first[1].rank() == 0)?;
            Some(first[0].gather(&[&first[1..], indices].concat()).by("gather of gather"))
        }
    }
}

fn scatter(base: Node, update: Node, indices: &[Node], combine: Combine) -> Option<Node> {
    let shape = base.shape();
    let steps = progressions(&shape, indices).filter(|_| indices[0].rank() > 0)?;
    let is_ordered = steps.iter().filter_map(|step| step.along).is_sorted();
    let is_injective = steps.iter().map(|step| step.window.len).product::<usize>() == indices[0].len();
    let mut partial = steps
        .iter()
        .map(|step| step.window)
        .filter(|window| *window != Window::range(window.axis, 0..shape[window.axis]));
    let window = partial.next().unwrap_or(steps[0].window);
    (is_ordered && is_injective && partial.next().is_none()).then(|| {
        let mut place = shape.clone();
        place[window.axis] = window.len;
        base.update_slice(window, combine, update.reshape(&place)).by("scatter as update")
    })
}

fn is_data(matrix: Node) -> bool {
    (fold::is_known(matrix) && core(matrix) == matrix) || rows::of_data(matrix).is_some()
}

/// The kernels sweep along rows, so a tall matrix of data is stored transposed.
fn product(a: Node, b: Node) -> Option<Node> {
    let matrix = match (a.rank(), b.rank()) {
        (2, 1) => a,
        (1, 2) => b,
        _ => return None,
    };
    let is_tall_data = is_data(matrix) && matrix.shape()[0] > matrix.shape()[1];
    let is_transposed = matches!(matrix.definition(), Some((Op::Transpose(_), _)));
    let flipped = (is_tall_data || is_transposed).then(|| matrix.transpose(&[1, 0]))?;
    Some(if matrix == a { b.dot(flipped) } else { flipped.dot(a) }).by("flipped product")
}

/// A matrix of data times a repeated vector, summed along `axis`. A vectorised loop over rows leaves this.
fn summed_product(terms: Node, axis: usize) -> Option<Node> {
    let factors = operands(terms, Op::Binary(Binary::Mul))?;
    let (matrix, other) = if is_data(factors[0]) { (factors[0], factors[1]) } else { (factors[1], factors[0]) };
    let (lens, vector) = (core(other).shape(), core(other));
    let fits = is_data(matrix) && lens.len() == 2 && lens[1 - axis] == 1 && lens[axis] == terms.shape()[axis];
    fits.then(|| if axis == 1 { matrix.dot(vector.flatten()) } else { vector.flatten().dot(matrix) })
        .by("sum as product")
}
