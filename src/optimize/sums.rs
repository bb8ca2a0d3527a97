//! Pushes the sums of a log density inwards: Σ (a·xᵢ + b) becomes a·Σ xᵢ + n·b.
//!
//! That takes n·ln σ and 1/σ² out of a Gaussian's loop, and leaves terms in the data alone to be folded. It suits only
//! a log density, whose error counts in absolute terms: splitting Σ (xᵢ − yᵢ) loses relative accuracy. It also assumes
//! that a product does not overflow or underflow when its factors are regrouped.

use rustc_hash::FxHashMap;

use super::{core, fold, operands, SIMPLIFYING};
use crate::ir::{trace, Binary, Function, Node, Op, Unary};
use crate::Result;

/// How far into an expression a sum goes, and how many products deep it looks for common factors.
const MAX_DEPTH: usize = 24;
const FACTOR_DEPTH: usize = 3;

pub(super) fn distribute(function: &Function) -> Result<Function> {
    trace::function(&function.name, &function.types(&function.body.params), SIMPLIFYING, |args| {
        let mut results = function.inline(args);
        let mut sums = Sums::default();
        // A model adds its sites one after another, so this chain is walked without recursion.
        let (mut terms, mut rest) = (vec![], results[0]);
        while let Some((Op::Binary(op @ (Binary::Add | Binary::Sub)), args)) = rest.definition() {
            terms.push((op, sums.of(args[1], MAX_DEPTH)));
            rest = args[0];
        }
        terms.push((Binary::Add, sums.of(rest, MAX_DEPTH)));
        terms.sort_by_key(|&(_, term)| !fold::is_known(term));
        results[0] = terms.into_iter().fold(0.0.into(), |total: Node, (op, term)| total.binary(op, term));
        results
    })
}

#[derive(Default)]
struct Sums(FxHashMap<Node, Node>);

impl Sums {
    /// The sum of all the elements of `x`.
    fn of(&mut self, x: Node, depth: usize) -> Node {
        if let Some(&sum) = self.0.get(&x) {
            return sum;
        }
        let sum = depth
            .checked_sub(1)
            .filter(|_| x.len() > 0)
            .and_then(|depth| self.split(x, depth))
            .unwrap_or_else(|| x.sum());
        self.0.insert(x, sum);
        sum
    }

    fn split(&mut self, x: Node, depth: usize) -> Option<Node> {
        let (op, args) = x.definition()?;
        Some(match op {
            Op::Binary(op @ (Binary::Add | Binary::Sub)) => self.of(args[0], depth).binary(op, self.of(args[1], depth)),
            Op::Unary(Unary::Neg) => -self.of(args[0], depth),
            Op::Reshape(_) | Op::Transpose(_) | Op::Reduce(Binary::Add, _) => self.of(args[0], depth),
            Op::Broadcast(_) => self.of(args[0], depth) * (x.len() / args[0].len()) as f64,
            // Tracing again has already taken one factor out of some sums.
            Op::Binary(Binary::Mul) if x.rank() == 0 => self.of(args[0], depth) * self.of(args[1], depth),
            Op::Binary(Binary::Mul) => {
                let (common, varying): (Vec<Node>, Vec<Node>) =
                    factors(x, FACTOR_DEPTH).into_iter().partition(|&f| core(f).rank() == 0);
                let product = varying.into_iter().reduce(|a, b| a * b).filter(|_| !common.is_empty())?;
                common.into_iter().fold(self.of(product, depth), |sum, factor| sum * core(factor))
            }
            _ => return None,
        })
    }
}

/// The factors of `x`. A product that holds no scalar stays whole, since other code may share it.
fn factors(x: Node, depth: usize) -> Vec<Node> {
    let parts = operands(x, Op::Binary(Binary::Mul)).filter(|_| depth > 0).unwrap_or_default();
    let found: Vec<Node> = parts.into_iter().flat_map(|part| factors(part, depth - 1)).collect();
    if found.iter().any(|&factor| core(factor).rank() == 0) {
        found
    } else {
        vec![x]
    }
}
