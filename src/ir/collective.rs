//! Operations by which replicas, which run one function on their own arguments, exchange arrays.
//!
//! All replicas must reach each collective together. So it counts as an effect: no pass moves, shares, folds or drops it.

use std::sync::Arc;

use super::{Binary, Block, Dtype, Function, Inst, Node, Op, Type};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Collective {
    pub exchange: Exchange,
    pub groups: Groups,
}

/// What each member of a group gets. Parts are cut and joined in the order of the group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Exchange {
    /// The operands, merged element by element in any order, by `Add`, `Mul`, `Min` or `Max`.
    AllReduce(Binary),
    /// The operands, joined along an axis.
    AllGather { axis: usize },
    /// Its own part of the merged operands.
    ReduceScatter { by: Binary, axis: usize },
    /// Its own part of each operand, joined.
    AllToAll { split: usize, join: usize },
}

/// A partition of the replicas 0, 1, … into lists of one length.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Groups(Arc<Vec<Vec<usize>>>);

impl Groups {
    const MAX_REPLICAS: usize = 1 << 16;

    pub(crate) fn all(replicas: usize) -> Result<Groups> {
        Groups::require_count(replicas)?;
        Groups::new(vec![(0..replicas).collect()])
    }

    pub(crate) fn new(groups: Vec<Vec<usize>>) -> Result<Groups> {
        let mut members = groups.concat();
        Groups::require_count(members.len())?;
        members.sort_unstable();
        let rule = if groups.iter().any(|group| group.len() != groups[0].len()) {
            "be of one size".to_owned()
        } else if !members.iter().copied().eq(0..members.len()) {
            format!("hold each of 0 to {} once", members.len() - 1)
        } else {
            return Ok(Groups(Arc::new(groups)));
        };
        Err(Error::new(ErrorKind::Setting, format!("groups of replicas must {rule}, but are {groups:?}")))
    }

    fn require_count(replicas: usize) -> Result<()> {
        if (1..=Groups::MAX_REPLICAS).contains(&replicas) {
            return Ok(());
        }
        let message = format!("there must be from 1 to {} replicas, not {replicas}", Groups::MAX_REPLICAS);
        Err(Error::new(ErrorKind::Setting, message))
    }

    pub(crate) fn lists(&self) -> &[Vec<usize>] {
        &self.0
    }

    /// The members of each group.
    pub(crate) fn size(&self) -> usize {
        self.0[0].len()
    }

    pub(crate) fn replicas(&self) -> usize {
        self.0.len() * self.size()
    }
}

impl Exchange {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Exchange::AllReduce(_) => "all_reduce",
            Exchange::AllGather { .. } => "all_gather",
            Exchange::ReduceScatter { .. } => "reduce_scatter",
            Exchange::AllToAll { .. } => "all_to_all",
        }
    }

    pub(crate) fn reducer(self) -> Option<Binary> {
        match self {
            Exchange::AllReduce(by) | Exchange::ReduceScatter { by, .. } => Some(by),
            Exchange::AllGather { .. } | Exchange::AllToAll { .. } => None,
        }
    }

    /// The same movement of data, merged in another way.
    pub(crate) fn reducing_by(self, by: Binary) -> Exchange {
        match self {
            Exchange::AllReduce(_) => Exchange::AllReduce(by),
            Exchange::ReduceScatter { axis, .. } => Exchange::ReduceScatter { by, axis },
            other => other,
        }
    }

    /// The axis along which operands are cut, and that along which parts are joined.
    pub(super) fn axes(self) -> [Option<usize>; 2] {
        match self {
            Exchange::AllReduce(_) => [None, None],
            Exchange::AllGather { axis } => [None, Some(axis)],
            Exchange::ReduceScatter { axis, .. } => [Some(axis), None],
            Exchange::AllToAll { split, join } => [Some(split), Some(join)],
        }
    }
}

impl Collective {
    pub(super) fn result_type(&self, x: &Type) -> Result<Type, String> {
        let (name, size, [cut, joined]) = (self.exchange.name(), self.groups.size(), self.exchange.axes());
        let merges = |by| matches!(by, Binary::Add | Binary::Mul | Binary::Min | Binary::Max) && x.dtype != Dtype::Bool;
        if !self.exchange.reducer().is_none_or(merges) {
            return Err(format!("`{name}` cannot merge {x} in that way"));
        }
        if let Some(axis) = cut.into_iter().chain(joined).find(|&axis| axis >= x.shape.len()) {
            return Err(format!("an array of shape {:?} has no axis {axis}", x.shape));
        }
        let mut shape = x.shape.clone();
        if let Some(axis) = cut {
            if !shape[axis].is_multiple_of(size) {
                return Err(format!("`{name}` cannot cut axis {axis} of shape {shape:?} into {size} equal parts"));
            }
            shape[axis] /= size;
        }
        joined.into_iter().for_each(|axis| shape[axis] = shape[axis].saturating_mul(size));
        Ok(Type::new(x.dtype, &shape))
    }

    /// The error for running this where there is only one replica.
    pub(crate) fn needs_replicas(&self, inst: &Inst) -> Error {
        let (name, replicas) = (self.exchange.name(), self.groups.replicas());
        let message = format!(
            "this `{name}` is among {replicas} replicas, but native code and models have one; \
             export it with `xla::Export::function`"
        );
        Error::new(ErrorKind::Unsupported, message).at(inst.location)
    }
}

impl Node {
    /// A lone replica has nothing to exchange, and neither has an empty array.
    pub(crate) fn exchange(self, exchange: Exchange, groups: &Groups) -> Node {
        let op = Op::Collective(Collective { exchange, groups: groups.clone() });
        match Node::result_type(&op, &[self]) {
            Some(_) if groups.replicas() == 1 => self,
            Some(ty) if ty.len() == 0 => Node::zeros(&ty),
            _ => Node::apply(op, &[self]),
        }
    }
}

impl Function {
    /// The collectives in `block`, in its regions and in what it calls.
    pub(crate) fn collectives<'f>(&'f self, block: &'f Block) -> Vec<(&'f Collective, &'f Inst)> {
        self.insts(block).flat_map(|inst| self.collectives_of(inst)).collect()
    }

    pub(crate) fn collectives_of<'f>(&'f self, inst: &'f Inst) -> Vec<(&'f Collective, &'f Inst)> {
        match &inst.op {
            _ if !inst.has_effects => vec![],
            Op::Collective(collective) => vec![(collective, inst)],
            Op::Call(callee) => callee.collectives(&callee.body),
            _ => inst.regions.iter().flat_map(|region| self.collectives(region)).collect(),
        }
    }

    /// How many replicas its collectives are among, or 1 if it has none.
    pub(crate) fn replicas(&self) -> Result<usize> {
        let all = self.collectives(&self.body);
        let Some((first, at)) = all.first().map(|(it, inst)| (it.groups.replicas(), inst.location)) else {
            return Ok(1);
        };
        all.iter().find(|(other, _)| other.groups.replicas() != first).map_or(Ok(first), |(other, inst)| {
            let (name, own) = (other.exchange.name(), other.groups.replicas());
            let message = format!("this `{name}` is among {own} replicas, but the collective at {at} is among {first}");
            Err(Error::new(ErrorKind::Setting, message).at(inst.location))
        })
    }
}
