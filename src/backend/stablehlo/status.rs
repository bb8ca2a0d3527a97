//! The first failed check, as two arrays that are threaded through the function.
//!
//! The integers are the check's number, counted from 1, or 0 while all is well; the row-major position at which it
//! failed; and its values there. A value that is a float goes to the other array, at the same place.

use crate::ir::{Binary, Compare, Dtype, Node, Type};

#[derive(Clone, Copy)]
pub(super) struct Status {
    pub integers: Node,
    pub floats: Node,
}

impl Status {
    /// With room for `evidence` values.
    pub(super) fn types(evidence: usize) -> [Type; 2] {
        [Type::new(Dtype::I64, &[2 + evidence]), Type::new(Dtype::F64, &[evidence])]
    }

    pub(super) fn clear(evidence: usize) -> Status {
        let [integers, floats] = Status::types(evidence).each_ref().map(Node::zeros);
        Status { integers, floats }
    }

    pub(super) fn nodes(self) -> [Node; 2] {
        [self.integers, self.floats]
    }

    /// Takes a status from the end of `nodes`.
    pub(super) fn pop(nodes: &mut Vec<Node>) -> Status {
        let [floats, integers] = [(); 2].map(|()| nodes.pop().unwrap_or(Node::POISON));
        Status { integers, floats }
    }

    pub(super) fn is_clear(self) -> Node {
        self.integers.gather(&[0i64.into()]).compare(Compare::Eq, 0i64)
    }

    /// The status after check `number`. It takes no branch, which on an accelerator would wait for the host.
    pub(super) fn after(self, number: usize, holds: Node, values: &[Node]) -> Status {
        let len = holds.len() as i64;
        let position = holds.flatten().select(len, Node::iota(holds.len())).reduce_all(Binary::Min);
        let (mut integers, mut floats) = (vec![(number as i64).into(), position], vec![]);
        for slot in 0..self.floats.len() {
            let value = values.get(slot).map_or(0i64.into(), |value| value.flatten().gather(&[position]));
            let is_float = value.dtype() == Dtype::F64;
            integers.push(if is_float { 0i64.into() } else { value.convert(Dtype::I64) });
            floats.push(if is_float { value } else { 0.0.into() });
        }
        let is_first = self.is_clear() & position.compare(Compare::Lt, len);
        let vector = |scalars: &[Node]| Node::concat(&scalars.iter().map(|x| x.flatten()).collect::<Vec<_>>(), 0);
        Status {
            integers: is_first.select(vector(&integers), self.integers),
            floats: is_first.select(vector(&floats), self.floats),
        }
    }
}
