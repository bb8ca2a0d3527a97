//! Compiles a function and those that it calls, and says how to call each.

use std::sync::Arc;

use cranelift_codegen::ir::types::I64;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use genjit_kernels::Kernels;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cache::CACHE;
use super::code::Code;
use super::dump::Dump;
use super::emit::Emitter;
use super::machine::{blank_function, host, MachineCode};
use super::memory::{Buffers, Cell, Content, Memory, MAX_WORDS, WIDE_LOOPS};
use super::parallel::compile_bodies;
use super::schedule::{schedule, swept_shape, Schedule};
use crate::ir::{sink_broadcasts, Check, Function, LastUses, Op, Shared, Tensor, Type};
use crate::{Error, ErrorKind, Result};

/// A cell through which a value passes: a scalar itself, or a pointer to a row-major array.
#[derive(Clone)]
pub(super) struct Port {
    pub cell: Cell,
    pub ty: Type,
}

/// How to call a compiled function. It borrows its arguments, and leaves each array result in a buffer of its own.
#[derive(Clone)]
pub(super) struct Interface {
    /// Points to the code.
    pub code: Cell,
    pub params: Vec<Port>,
    pub results: Vec<Port>,
}

/// A check, and where its values are left when it fails.
#[derive(Clone)]
pub(super) struct CheckSite {
    pub check: Shared<Check>,
    pub shape: Vec<usize>,
    pub values: Vec<Port>,
}

/// A function and those that it calls, which share one workspace.
#[derive(Clone)]
pub(super) struct Unit {
    pub memory: Memory,
    pub checks: Vec<CheckSite>,
    pub callees: FxHashMap<Shared<Function>, Interface>,
    pub kernels: Kernels,
}

impl Unit {
    pub(super) fn new(kernels: Kernels) -> Unit {
        Unit { memory: Memory::new(kernels), checks: vec![], callees: FxHashMap::default(), kernels }
    }

    pub(super) fn finish(mut self) -> Result<(Memory, Vec<CheckSite>)> {
        let loops = std::mem::take(&mut self.memory.wide.bytes);
        if !loops.is_empty() {
            self.memory.cells[WIDE_LOOPS.0] = Content::Code(Arc::new(MachineCode::of_wide_loops(&loops)?));
        }
        Ok((self.memory, self.checks))
    }

    pub(super) fn compile(&mut self, function: &Function) -> Result<Interface> {
        let interface = self.declare(function);
        self.implement(function, &interface).map(|()| interface)
    }

    /// Sets aside the cells through which a function of this signature is called, so that its callers can be emitted.
    pub(super) fn declare(&mut self, function: &Function) -> Interface {
        let mut port = |ty: Type, owns_array: bool| {
            let content = if owns_array && !ty.is_scalar() { Content::Buffer(ty.len()) } else { Content::Word };
            Port { cell: self.memory.add(content), ty }
        };
        let params = function.types(&function.body.params).into_iter().map(|ty| port(ty, false)).collect();
        let results = function.types(&function.body.results).into_iter().map(|ty| port(ty, true)).collect();
        Interface { code: self.memory.add(Content::Word), params, results }
    }

    /// Compiles `function`, whose signature is the one that was declared.
    pub(super) fn implement(&mut self, function: &Function, interface: &Interface) -> Result<()> {
        let mut insts = vec![];
        function.walk(&function.body, &mut |inst| insts.push(inst));
        for inst in insts {
            match &inst.op {
                Op::Effect { .. } => {
                    return Err(Error::new(ErrorKind::Internal, "a site was not lowered").at(inst.location))
                }
                Op::Collective(collective) => return Err(collective.needs_replicas(inst)),
                Op::Call(callee) if !self.callees.contains_key(callee) => {
                    let interface = self.compile(callee)?;
                    self.callees.insert(callee.clone(), interface);
                }
                _ if inst.results.iter().any(|&result| function.ty(result).len() > MAX_WORDS) => {
                    return Err(too_large().at(inst.location))
                }
                // Emitting stores its elements, and has no way to fail.
                Op::Iota(len) => Tensor::reserve(&mut vec![], &[*len])?,
                _ => {}
            }
        }
        self.define(&schedule(&*sink_broadcasts(function)?)?, interface)?;
        if self.memory.buffer_lens().sum::<usize>() > MAX_WORDS {
            return Err(too_large());
        }
        Ok(())
    }

    fn define(&mut self, schedule: &Schedule, interface: &Interface) -> Result<()> {
        let function = &schedule.function;
        let dump = Dump::of(&function.name)?;
        dump.as_ref().map(|dump| dump.write("ir", function.to_string())).transpose()?;

        let mut multiplied = FxHashSet::default();
        function.walk(&function.body, &mut |inst| {
            if inst.op == Op::Dot && swept_shape(function, inst).is_some() {
                multiplied.extend(&inst.args);
            }
        });

        let mut parallel = FxHashMap::default();
        compile_bodies(function, &function.body, self.kernels, &mut parallel)?;

        let (mut emitted, mut builder_context) = (blank_function()?, FunctionBuilderContext::new());
        let mut b = FunctionBuilder::new(&mut emitted, &mut builder_context);
        let entry = b.create_block();
        let cells = b.append_block_param(entry, I64);
        let mut emitter = Emitter {
            code: Code { b, cells },
            unit: self,
            function,
            groups: &schedule.groups,
            last_uses: &LastUses::of(function),
            parallel: &parallel,
            multiplied,
            buffers: Buffers::default(),
            places: vec![None; function.value_count()],
        };
        emitter.code.enter(entry);
        emitter.body(interface);
        emitter.code.b.finalize(host()?.frontend_config());
        let code = CACHE.code(emitted, |emitted| MachineCode::new(emitted, &function.name, dump.as_ref()))?;
        self.memory.cells[interface.code.0] = Content::Code(code);
        Ok(())
    }
}

fn too_large() -> Error {
    let advice = "the gradient of a loop keeps values of every iteration, so state a smaller `#[max(n)]` for long ones";
    Error::new(ErrorKind::Limit, format!("the model needs more than {} GiB of memory; {advice}", MAX_WORDS >> 27))
}
