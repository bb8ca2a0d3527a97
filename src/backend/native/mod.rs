//! Compiles a function to machine code with Cranelift. All of the library's `unsafe` is here.
//!
//! 1. [`schedule`] orders each block so that array operations over one shape stand together as a group.
//! 2. [`emit`] walks the function. Scalars live in registers and arrays in the buffers of [`memory`].
//! 3. [`group`] turns each group into one [`kernel`], which [`tiling`] cuts into phases and [`loops`] emits: fused loops,
//!    [`wide`] or of two [`lanes`], between calls to the kernels in [`runtime`].
//! 4. The body of a [`parallel`] loop is a program of its own, which threads run.
//! 5. [`machine`] compiles what was emitted, unless the [`cache`] has its code. A sampler is kept whole, as a [`template`].
//!
//! The code is memory-safe because every shape is static, and every index is clamped unless its range proves it. Tests
//! can put each array against a guard page, by the module `fences`.

#![allow(unsafe_code)]

mod arithmetic;
mod cache;
mod code;
mod control;
mod dump;
mod emit;
#[cfg(test)]
pub(super) mod fences;
mod group;
mod inline;
mod kernel;
mod lanes;
mod logarithms;
mod loops;
mod machine;
mod matrices;
mod memory;
mod parallel;
mod recurrence;
mod runtime;
mod scalars;
mod schedule;
mod single;
mod template;
mod tiling;
mod unit;
mod wide;
mod workspace;

use std::sync::{Arc, Mutex, PoisonError};

use genjit_kernels::Kernels;
pub(crate) use workspace::Workspace;

use self::unit::{CheckSite, Interface, Unit};
use crate::ir::{Function, Tensor};
use crate::Result;

/// A function as machine code. Any number of threads may run it at once, each in a [`Workspace`] of its own.
pub(crate) struct Compiled {
    program: Arc<Program>,
    idle: Mutex<Vec<Workspace>>,
}

struct Program {
    interface: Interface,
    memory: memory::Memory,
    checks: Vec<CheckSite>,
    kernels: Kernels,
}

fn best_kernels() -> Kernels {
    #[cfg(test)]
    if let Some(kernels) = fences::chosen_kernels() {
        return kernels;
    }
    Kernels::best()
}

impl Program {
    fn new(function: &Function, kernels: Kernels) -> Result<Program> {
        let mut unit = Unit::new(kernels);
        let interface = unit.compile(function)?;
        Program::of(unit, interface)
    }

    /// Every function that `unit` declares must be implemented.
    fn of(unit: Unit, interface: Interface) -> Result<Program> {
        let kernels = unit.kernels;
        let (memory, checks) = unit.finish()?;
        Ok(Program { interface, memory, checks, kernels })
    }
}

impl Compiled {
    /// Compiles `function` as it stands, for the widest kernels that this processor has.
    pub(crate) fn new(function: &Function) -> Result<Compiled> {
        Compiled::with_kernels(function, best_kernels())
    }

    /// Optimises and compiles a function that later fits will trace alike, around callees of their own.
    pub(crate) fn optimized(function: &Function) -> Result<Compiled> {
        Ok(Compiled { program: Arc::new(template::optimized_program(function)?), idle: Mutex::default() })
    }

    pub(in crate::backend) fn with_kernels(function: &Function, kernels: Kernels) -> Result<Compiled> {
        Ok(Compiled { program: Arc::new(Program::new(function, kernels)?), idle: Mutex::default() })
    }

    pub(crate) fn workspace(&self) -> Result<Workspace> {
        Workspace::new(self.program.clone())
    }

    /// Runs the function in a workspace that is kept for later calls.
    pub(crate) fn call(&self, args: &[Tensor]) -> Result<Vec<Tensor>> {
        self.with_workspace(|workspace| workspace.call(args))
    }

    pub(crate) fn with_workspace<T>(&self, job: impl FnOnce(&mut Workspace) -> Result<T>) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().pop();
        let mut workspace = kept.map_or_else(|| self.workspace(), Ok)?;
        let outcome = job(&mut workspace);
        idle().push(workspace);
        outcome
    }
}
