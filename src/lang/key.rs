//! Splittable random keys.

use super::traced::{Leaves, Traced};
use super::{at_caller, Int, Real};
use crate::ir::{Binary, Dtype, Law, Node};

/// One stream of random numbers. Equal keys give equal draws, so each draw needs a [`child`](Key::child) of its own.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Key {
    pub key: Node,
    pub stream: Node,
}

impl Key {
    pub(crate) fn new(key: Node, stream: Node) -> Key {
        Key { key, stream }
    }

    /// The `n`th of the independent keys below this one.
    #[track_caller]
    pub(crate) fn child(self, n: impl Into<Int>) -> Key {
        at_caller(|| Key { key: self.key.binary(Binary::ChildKey, self.stream), stream: n.into().0 })
    }

    #[track_caller]
    pub(crate) fn draw(self, law: Law, parameters: &[Node], shape: &[usize]) -> Node {
        at_caller(|| Node::draw(law, self.key, self.stream, parameters, shape))
    }

    #[track_caller]
    pub(crate) fn uniform(self, shape: &[usize]) -> Real {
        Real(self.draw(Law::Uniform, &[], shape))
    }

    #[track_caller]
    pub(crate) fn normal(self, shape: &[usize]) -> Real {
        Real(self.draw(Law::Normal, &[], shape))
    }
}

impl Traced for Key {
    fn map_leaves(&self, leaves: &mut Leaves) -> Key {
        Key { key: leaves.visit(self.key, Dtype::I64), stream: leaves.visit(self.stream, Dtype::I64) }
    }

    fn poisoned() -> Key {
        Key::new(Node::POISON, Node::POISON)
    }
}
