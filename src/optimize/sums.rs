//! Pushes the sums of a log density inwards: Σ (a·xᵢ + b) becomes a·Σ xᵢ + n·b.
//!
//! That takes n·ln σ out of a Gaussian's loop, and leaves terms in the data alone to be folded. It suits only a log
//! density, whose error counts in absolute terms: splitting Σ (xᵢ − yᵢ) loses relative accuracy. A scale stays inside a
//! square, since Σ rᵢ² can overflow or underflow where Σ (rᵢ/σ)² does not. What is left of a sum goes to [`collapse`].

use rustc_hash::FxHashMap;

use super::journal::{is_on, note, Topic};
use super::{collapse, fold, SIMPLIFYING};
use crate::ir::rules::Rewritten;
use crate::ir::{trace, Binary, Function, Node, Op, Unary};
use crate::model::Rewrite;
use crate::Result;

/// How far into an expression a sum goes.
const MAX_DEPTH: usize = 24;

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
            .or_else(|| collapse::sum(x))
            .unwrap_or_else(|| x.sum());
        self.0.insert(x, sum);
        sum
    }

    fn split(&mut self, x: Node, depth: usize) -> Option<Node> {
        let (op, args) = x.definition()?;
        Some(match op {
            Op::Reduce(Binary::Add, _) => self.of(args[0], depth),
            _ if x.rank() > 0 && (!is_on(Rewrite::Sums) || collapse::is_residual(x)) => return None,
            Op::Binary(op @ (Binary::Add | Binary::Sub)) => {
                self.of(args[0], depth).binary(op, self.of(args[1], depth)).by("sum of sums")
            }
            Op::Unary(Unary::Neg) => -self.of(args[0], depth).by("sum of negation"),
            Op::Reshape(_) | Op::Transpose(_) => self.of(args[0], depth).by("sum of view"),
            Op::Broadcast(_) => self.of(args[0], depth).by("sum of repeats") * (x.len() / args[0].len()) as f64,
            // Tracing again has already taken one factor out of some sums.
            Op::Binary(Binary::Mul) if x.rank() == 0 => {
                (self.of(args[0], depth) * self.of(args[1], depth)).by("product of sums")
            }
            Op::Binary(Binary::Div) if x.rank() == 0 => (self.of(args[0], depth) / args[1]).by("quotient of a sum"),
            Op::Binary(Binary::Mul) => {
                let (k, factor) = (0..2).find_map(|k| Some((k, args[k].repeated_scalar()?)))?;
                if x.len() >= collapse::MIN_ROWS && fold::is_known(args[1 - k]) {
                    let text = format!("{} multiples of the data are a multiple of its sum", x.len());
                    note(Topic::Rewritten(Rewrite::Sums), x.location(), text);
                }
                (self.of(args[1 - k], depth) * factor).by("sum of multiples")
            }
            _ => return None,
        })
    }
}
