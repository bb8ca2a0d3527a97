//! Passes a long `Vec` of traced values through a region as one array.
//!
//! Were each item a variable of its own, assigning one at a traced index would rewrite them all. [`arrays::stack`]
//! recognises the rows of an array, so unpacking and packing again leaves only dead code.

use crate::ir::{Node, Type};
use crate::lang::arrays;

/// Fewer items than this stay apart, where they can live in registers.
const SHORTEST_PACKED: usize = 16;

/// How many consecutive arrays go into each packed one.
pub(super) struct Packing(Vec<usize>);

impl Packing {
    /// Takes the variable and the type of each array.
    pub(super) fn new<'a>(arrays: impl Iterator<Item = (&'a str, Type)>) -> Packing {
        let arrays: Vec<_> = arrays.collect();
        let runs = arrays.chunk_by(PartialEq::eq).map(<[_]>::len);
        Packing(runs.flat_map(|len| if len < SHORTEST_PACKED { vec![1; len] } else { vec![len] }).collect())
    }

    pub(super) fn pack(&self, mut nodes: &[Node]) -> Vec<Node> {
        let runs = self.0.iter().map_while(|&len| nodes.split_off(..len));
        runs.map(|run| if let &[node] = run { node } else { arrays::stack(run) }).collect()
    }

    pub(super) fn unpack(&self, packed: &[Node]) -> Vec<Node> {
        let runs = self.0.iter().zip(packed);
        runs.flat_map(|(&len, &node)| if len == 1 { vec![node] } else { arrays::rows(node, len) }).collect()
    }
}
