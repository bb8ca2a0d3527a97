//! Appends instructions to a function, checking their types. It can also share duplicates and hoist out of loops.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::typing::Signature;
use super::{Block, Dtype, Function, Inst, InstId, Location, Node, Op, Range, Type, Value, ValueInfo};
use crate::{Error, ErrorKind, Result};

/// Rewrites an operation as it is emitted, giving the value to use in its place.
pub(crate) type Rewrite = fn(&Op, &[Node]) -> Option<Node>;

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    /// Reuse an equal instruction that is in scope, and place one that does not vary outside the loops around it.
    pub share_and_hoist: bool,
    pub rewrite: Option<Rewrite>,
    /// Apply [`MAX_INSTRUCTIONS`], [`MAX_ELEMENTS`], [`MAX_RANK`] and [`MAX_NESTING`], as for users' code.
    pub limited: bool,
}

pub(crate) const MAX_INSTRUCTIONS: usize = 200_000;
pub(crate) const MAX_ELEMENTS: usize = 1 << 30;
pub(crate) const MAX_RANK: usize = 16;
pub(crate) const MAX_NESTING: usize = 64;

/// A finished block that no instruction holds yet. Dropping it discards its instructions.
#[derive(Default)]
pub(crate) struct Region(pub(super) Block);

/// Which open block a value belongs to, if that block is still open.
#[derive(Clone, Copy, PartialEq)]
struct Scope {
    depth: usize,
    serial: usize,
}

struct Open {
    block: Block,
    serial: usize,
    is_loop: bool,
}

pub(super) struct Builder {
    pub function: Function,
    pub options: Options,
    pub data_len: usize,
    scopes: Vec<Scope>,
    open: Vec<Open>,
    blocks_opened: usize,
    /// The instructions that can be shared, by a hash of the operation and its arguments, or the next free number.
    known: FxHashMap<u64, InstId>,
}

impl Builder {
    pub(super) fn new(name: &str, options: Options) -> Builder {
        let function = Function { name: name.to_owned(), body: Block::default(), values: vec![], insts: vec![] };
        Builder {
            function,
            options,
            data_len: 0,
            scopes: vec![],
            open: vec![],
            blocks_opened: 0,
            known: FxHashMap::default(),
        }
    }

    /// Starts a block. The first parameter of a loop's body is its index, which stays below `loop_limit`.
    pub(super) fn open(&mut self, params: &[Type], loop_limit: Option<usize>) -> Result<Vec<Value>> {
        if self.options.limited && self.open.len() > MAX_NESTING {
            return Err(Error::new(ErrorKind::Limit, format!("loops and branches nest more than {MAX_NESTING} deep")));
        }
        self.blocks_opened += 1;
        self.open.push(Open { block: Block::default(), serial: self.blocks_opened, is_loop: loop_limit.is_some() });
        let depth = self.open.len() - 1;
        for (position, ty) in params.iter().enumerate() {
            let range = loop_limit.filter(|_| position == 0).map_or(Range::any(ty.dtype), Range::indices);
            let param = self.define(ty.clone(), range, None, depth);
            self.open[depth].block.params.push(param);
        }
        Ok(self.open[depth].block.params.clone())
    }

    /// How many blocks are open.
    pub(super) fn depth(&self) -> usize {
        self.open.len()
    }

    /// Makes a closed block without parameters the current one again.
    pub(super) fn reopen(&mut self, block: Block) -> Result<()> {
        self.open(&[], None)?;
        let scope = Scope { depth: self.open.len() - 1, serial: self.blocks_opened };
        for value in self.function.insts(&block).flat_map(|inst| &inst.results) {
            self.scopes[value.index()] = scope;
        }
        self.open[scope.depth].block = block;
        Ok(())
    }

    pub(super) fn close(&mut self, results: Vec<Value>) -> Result<Block> {
        self.require_in_scope(results.iter().copied())?;
        let Open { mut block, serial, .. } = self.open.pop().expect("a block is open");
        let used = self.function.insts(&block).flat_map(Inst::uses).chain(results.iter().copied());
        let mut captures: Vec<Value> = used.filter(|value| self.scopes[value.index()].serial != serial).collect();
        captures.sort_unstable();
        captures.dedup();
        (block.results, block.captures) = (results, captures);
        Ok(block)
    }

    pub(super) fn emit(&mut self, op: Op, args: Vec<Value>, regions: Vec<Block>, at: Location) -> Result<&[Value]> {
        let has_effects = self.has_effects(&op, &regions);
        let mut inst = Inst { op, args, regions, results: vec![], location: at, has_effects };
        self.require_in_scope(inst.uses())?;

        let is_literal = matches!(inst.op, Op::Const(_) | Op::Data(_));
        let movable = is_literal || (self.options.share_and_hoist && !has_effects && !matches!(inst.op, Op::Custom(_)));
        let shareable = movable && inst.regions.is_empty() && !matches!(inst.op, Op::Call(_));
        let key = shareable.then(|| self.key_of(&inst));
        let known = key.and_then(|key| self.known.get(&key)).map(|id| id.0 as usize);
        if let Some(known) = known.filter(|&known| self.in_scope(self.function.insts[known].results[0])) {
            return Ok(&self.function.insts[known].results);
        }

        let types = self.function.result_types(&inst).map_err(|message| Error::new(ErrorKind::Shape, message))?;
        self.require_within_limits(&types)?;
        let depth = match movable {
            _ if is_literal => 0,
            true => self.outside_loops(&inst),
            false => self.open.len() - 1,
        };
        let id = InstId(self.function.insts.len() as u32);
        inst.results = Vec::with_capacity(types.len());
        for (position, ty) in types.into_iter().enumerate() {
            let range = self.result_range(&inst, position, &ty);
            inst.results.push(self.define(ty, range, Some(id), depth));
        }
        if let Some(key) = key {
            self.known.insert(key, id);
        }
        if let Op::Data(tensor) = &inst.op {
            self.data_len += tensor.ty().len();
        }
        self.function.insts.push(inst);
        self.open[depth].block.insts.push(id);
        Ok(&self.function.insts[id.0 as usize].results)
    }

    fn key_of(&self, inst: &Inst) -> u64 {
        let is_other = |id: &InstId| {
            let other = &self.function.insts[id.0 as usize];
            other.op != inst.op || other.args.iter().ne(&inst.args)
        };
        let mut key = FxBuildHasher.hash_one((&inst.op, &inst.args));
        while self.known.get(&key).is_some_and(is_other) {
            key = key.wrapping_add(1);
        }
        key
    }

    fn define(&mut self, ty: Type, range: Range, definition: Option<InstId>, depth: usize) -> Value {
        self.function.values.push(ValueInfo { ty, range, definition });
        self.scopes.push(Scope { depth, serial: self.open[depth].serial });
        Value(self.scopes.len() as u32 - 1)
    }

    fn in_scope(&self, value: Value) -> bool {
        let Scope { depth, serial } = self.scopes[value.index()];
        self.open.get(depth).is_some_and(|open| open.serial == serial)
    }

    fn require_in_scope(&self, mut values: impl Iterator<Item = Value>) -> Result<()> {
        if values.all(|value| self.in_scope(value)) {
            return Ok(());
        }
        let message =
            "a value is used outside the loop or branch that made it; assign it to a `let mut` variable there";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    fn require_within_limits(&self, results: &[Type]) -> Result<()> {
        if !self.options.limited {
            return Ok(());
        }
        results.iter().try_for_each(Type::require_within_limits)?;
        if self.function.insts.len() < MAX_INSTRUCTIONS {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Limit, format!("the model traces to more than {MAX_INSTRUCTIONS} operations")))
    }

    fn has_effects(&self, op: &Op, regions: &[Block]) -> bool {
        match op {
            Op::Check(_) | Op::Collective(_) | Op::Effect { .. } => true,
            Op::Call(callee) => callee.insts(&callee.body).any(|inst| inst.has_effects),
            _ => regions.iter().any(|region| self.function.insts(region).any(|inst| inst.has_effects)),
        }
    }

    /// The depth just outside the outermost loop in which `inst` does not vary. It leaves a branch only to leave a loop.
    fn outside_loops(&self, inst: &Inst) -> usize {
        let deepest_use = inst.uses().map(|value| self.scopes[value.index()].depth).max().unwrap_or(0);
        let first_loop = (deepest_use + 1..self.open.len()).find(|&depth| self.open[depth].is_loop);
        first_loop.unwrap_or(self.open.len()) - 1
    }

    fn result_range(&self, inst: &Inst, position: usize, ty: &Type) -> Range {
        let function = &self.function;
        let yielded = |region: usize| function.range(inst.regions[region].results[position]);
        match inst.op {
            _ if ty.dtype == Dtype::F64 => Range::any(ty.dtype),
            Op::If => yielded(0).hull(yielded(1)),
            Op::Loop { limit } if position == 0 => Range::indices(limit.saturating_add(1)),
            Op::Loop { .. } if position < inst.args.len() => yielded(0).hull(function.range(inst.args[position])),
            // Unwritten rows of a stack can hold anything.
            Op::Loop { .. } if function.static_trips(inst).is_some() => yielded(0),
            Op::Loop { .. } | Op::Call(_) | Op::Effect { .. } => Range::any(ty.dtype),
            _ => {
                let args: Vec<_> = inst.args.iter().map(|&arg| (function.ty(arg), function.range(arg))).collect();
                Range::of(&inst.op, &args, ty)
            }
        }
    }
}

impl Type {
    /// An axis of length 0 counts as 1, since strides are products of the other lengths.
    pub(crate) fn require_within_limits(&self) -> Result<()> {
        let Type { shape, .. } = self;
        let span = shape.iter().fold(1, |span: usize, &len| span.saturating_mul(len.max(1)));
        if span <= MAX_ELEMENTS && shape.len() <= MAX_RANK {
            return Ok(());
        }
        let message = format!("shape {shape:?} passes the limit of {MAX_ELEMENTS} elements or {MAX_RANK} axes");
        Err(Error::new(ErrorKind::Limit, message))
    }
}

impl Function {
    pub(super) fn result_types(&self, inst: &Inst) -> Result<Vec<Type>, String> {
        let signature =
            |block: &Block| Signature { params: self.types(&block.params), results: self.types(&block.results) };
        let regions: Vec<Signature> = inst.regions.iter().map(signature).collect();
        match inst.args[..] {
            [x] => inst.op.result_types(&[self.ty(x)], &regions),
            [x, y] => inst.op.result_types(&[self.ty(x), self.ty(y)], &regions),
            _ => inst.op.result_types(&inst.args.iter().map(|&arg| self.ty(arg)).collect::<Vec<_>>(), &regions),
        }
    }
}
