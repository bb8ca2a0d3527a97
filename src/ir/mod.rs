//! The intermediate representation: typed tensor operations in SSA form, with nested regions.
//!
//! ```text
//! function := block
//! block    := (params) { instruction* yield results }
//! instruction := results = op args region*
//! ```
//!
//! Invariants, which [`Function::verify`] checks:
//!
//! - A value is defined once, before its uses. A region may use the values of the blocks around it.
//! - Every shape is known, and types follow [`Op::result_types`].
//!
//! Every operation is total: indices clamp and integer division by zero gives zero. Only [`Op::Check`] can fail, so
//! everything else but a [`Collective`] may be moved, shared or dropped freely. [`interpret`] defines what a function means.

mod builder;
mod collective;
mod control;
mod custom;
mod dead_code;
pub(crate) mod decompositions;
mod elementwise;
mod evaluate;
mod interpreter;
mod layout;
mod lift;
mod liveness;
#[cfg(test)]
mod lockstep;
mod node;
mod op;
mod parallel;
mod precision;
mod print;
pub(crate) mod random;
mod range;
mod replay;
pub(crate) mod rules;
mod slopes;
mod sort;
mod tensor;
pub(crate) mod trace;
pub(crate) mod triangular;
mod types;
mod typing;
pub(crate) mod user_code;
mod verify;
mod work;

pub(crate) use builder::{Options, Region};
pub(crate) use collective::{Collective, Exchange, Groups};
pub(crate) use control::{branch, branch_on, loop_over, repeat, Looped, Step, Strategy};
pub(crate) use custom::{Custom, CustomRules, Fragment, RunFragment};
pub(crate) use dead_code::drop_dead_code;
pub(crate) use elementwise::{Binary, Compare, Unary};
pub(crate) use evaluate::evaluate;
pub(crate) use interpreter::interpret;
pub(crate) use layout::Layout;
pub(crate) use lift::{lift, Lifted};
pub(crate) use liveness::LastUses;
#[cfg(test)]
pub(crate) use lockstep::interpret_replicas;
pub(crate) use node::Node;
pub(crate) use op::{Check, Combine, Evidence, Op, Severity, Shared, Window};
pub(crate) use parallel::{sink_broadcasts, LONG_ROW};
pub(crate) use precision::{by_precision, epsilon, PrecisionScope};
pub(crate) use random::Law;
pub(crate) use range::Range;
pub(crate) use replay::{Env, Replay};
pub(crate) use sort::argsort;
pub(crate) use tensor::Tensor;
pub(crate) use types::{element_count, unravel, Dtype, Scalar, Type};

/// A place in the user's source.
pub(crate) type Location = &'static std::panic::Location<'static>;

/// An SSA value, numbered within its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(u32);

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct InstId(u32);

#[derive(Clone, Debug)]
struct ValueInfo {
    ty: Type,
    range: Range,
    /// `None` for a parameter of a block.
    definition: Option<InstId>,
}

/// A straight sequence of instructions: a function's body, or a region of one of its instructions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub params: Vec<Value>,
    insts: Vec<InstId>,
    pub results: Vec<Value>,
    /// The values of enclosing blocks that this one uses, in its own regions too.
    pub captures: Vec<Value>,
    /// For the body of a loop, how to run it.
    pub strategy: Strategy,
}

#[derive(Clone, Debug)]
pub(crate) struct Inst {
    pub op: Op,
    pub args: Vec<Value>,
    pub regions: Vec<Block>,
    pub results: Vec<Value>,
    pub location: Location,
    /// Whether it is, or holds, a check, a collective or an effect, and so must stay even when its results are unused.
    pub has_effects: bool,
}

impl Inst {
    /// Everything that the instruction reads: its arguments, and what its regions capture.
    pub(crate) fn uses(&self) -> impl Iterator<Item = Value> + '_ {
        self.args.iter().chain(self.regions.iter().flat_map(|region| &region.captures)).copied()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub name: String,
    pub body: Block,
    values: Vec<ValueInfo>,
    insts: Vec<Inst>,
}

impl Function {
    /// The size of a side table indexed by [`Value::index`].
    pub(crate) fn value_count(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn ty(&self, value: Value) -> &Type {
        &self.values[value.index()].ty
    }

    pub(crate) fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value).clone()).collect()
    }

    /// Bounds on every element of an integer or boolean value.
    pub(crate) fn range(&self, value: Value) -> Range {
        self.values[value.index()].range
    }

    /// The instruction that gives `value`, unless it is a parameter of a block.
    pub(crate) fn definition(&self, value: Value) -> Option<&Inst> {
        self.values[value.index()].definition.map(|id| &self.insts[id.0 as usize])
    }

    pub(crate) fn insts<'f>(&'f self, block: &'f Block) -> impl DoubleEndedIterator<Item = &'f Inst> + Clone {
        block.insts.iter().map(|id| &self.insts[id.0 as usize])
    }

    /// Visits the instructions of `block` and of its regions, in program order.
    pub(crate) fn walk<'f>(&'f self, block: &'f Block, visit: &mut impl FnMut(&'f Inst)) {
        for inst in self.insts(block) {
            visit(inst);
            inst.regions.iter().for_each(|region| self.walk(region, visit));
        }
    }

    pub(crate) fn constant(&self, value: Value) -> Option<Scalar> {
        match self.definition(value)?.op {
            Op::Const(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// The number of iterations of an [`Op::Loop`] that always runs to its limit.
    pub(crate) fn static_trips(&self, inst: &Inst) -> Option<usize> {
        let Op::Loop { limit } = inst.op else { return None };
        let never_exits = self.range(inst.regions[0].results[0]).lo == 1;
        (never_exits && self.range(inst.args[0]).lo >= limit as i64).then_some(limit)
    }
}
