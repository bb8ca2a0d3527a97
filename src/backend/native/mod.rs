//! Compiles a function to machine code with Cranelift. All of the library's `unsafe` is here.
//!
//! 1. [`schedule`] orders each block so that array operations over one shape stand together as a group.
//! 2. [`emit`] walks the function. Scalars live in registers and arrays in the buffers of [`memory`].
//! 3. [`group`] turns each group into one [`kernel`], which [`tiling`] cuts into phases and [`loops`] emits: `f64x2`
//!    loops for arithmetic, between calls to the wide kernels in [`runtime`].
//! 4. The body of a [`parallel`] loop is a program of its own, which threads run.
//!
//! The code is memory-safe because every shape is static, and every index is clamped unless its range proves it.

#![allow(unsafe_code)]

mod arithmetic;
mod code;
mod control;
mod emit;
mod group;
mod inline;
mod kernel;
mod lanes;
mod loops;
mod matrices;
mod memory;
mod parallel;
mod runtime;
mod schedule;
mod single;
mod tiling;
mod unit;
mod workspace;

use std::sync::{Arc, Mutex, PoisonError};

use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use genjit_kernels::Kernels;
pub(crate) use workspace::Workspace;

use self::unit::{CheckSite, Interface, Unit};
use crate::ir::{Function, Tensor};
use crate::{Error, ErrorKind, Result};

/// Takes the cells of a workspace. Gives 0, or the number from 1 of the check that failed.
type Entry = unsafe extern "C" fn(*mut u64) -> u64;

/// A function as machine code. Any number of threads may run it at once, each in a [`Workspace`] of its own.
pub(crate) struct Compiled {
    program: Arc<Program>,
    idle: Mutex<Vec<Workspace>>,
}

struct Program {
    entry: Entry,
    interface: Interface,
    memory: memory::Memory,
    checks: Vec<CheckSite>,
    kernels: Kernels,
    _code: Mutex<OwnedCode>,
}

/// Frees the machine code when dropped, which a bare `JITModule` does not.
struct OwnedCode(Option<JITModule>);

impl Drop for OwnedCode {
    fn drop(&mut self) {
        if let Some(module) = self.0.take() {
            // SAFETY: the one pointer into the code is `Program::entry`, which goes with this, and a run holds its
            // `Program` alive.
            unsafe { module.free_memory() }
        }
    }
}

fn internal(error: impl std::fmt::Debug) -> Error {
    Error::new(ErrorKind::Internal, format!("Cranelift could not compile the model: {error:?}"))
}

fn host_module() -> Result<JITModule> {
    let unsupported = |reason| Error::new(ErrorKind::Unsupported, format!("no native code for this machine: {reason}"));
    let mut flags = settings::builder();
    // The IR arrives with duplicates shared and invariants hoisted. Cranelift's own optimiser would stretch live ranges
    // across the calls between loops. Probes keep a large frame from stepping over the guard page of the stack. The last
    // two flags are those that `JITModule` requires.
    let verify = if cfg!(debug_assertions) { "true" } else { "false" };
    for (name, value) in [
        ("opt_level", "none"),
        ("enable_verifier", verify),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("use_colocated_libcalls", "false"),
        ("is_pic", "false"),
    ] {
        flags.set(name, value).map_err(internal)?;
    }
    let isa =
        cranelift_native::builder().map_err(unsupported)?.finish(settings::Flags::new(flags)).map_err(internal)?;
    Ok(JITModule::new(JITBuilder::with_isa(isa, cranelift_module::default_libcall_names())))
}

impl Program {
    fn new(function: &Function, kernels: Kernels) -> Result<Program> {
        let mut code = OwnedCode(None);
        let module = code.0.insert(host_module()?);
        let mut unit = Unit::new(module, kernels);
        let interface = unit.compile(function)?;
        let (memory, checks) = unit.finish();
        module.finalize_definitions().map_err(internal)?;
        let address = module.get_finalized_function(interface.id);
        // SAFETY: `Unit::compile` declares each function as (i64) -> i64 in the platform's C calling convention.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(address) };
        Ok(Program { entry, interface, memory, checks, kernels, _code: Mutex::new(code) })
    }
}

impl Compiled {
    /// Compiles `function` as it stands, for the widest kernels that this processor has.
    pub(crate) fn new(function: &Function) -> Result<Compiled> {
        Compiled::with_kernels(function, Kernels::best())
    }

    pub(in crate::backend) fn with_kernels(function: &Function, kernels: Kernels) -> Result<Compiled> {
        Ok(Compiled { program: Arc::new(Program::new(function, kernels)?), idle: Mutex::default() })
    }

    pub(crate) fn workspace(&self) -> Result<Workspace> {
        Workspace::new(self.program.clone())
    }

    /// Runs the function in a workspace that is kept for later calls.
    pub(crate) fn call(&self, args: &[Tensor]) -> Result<Vec<Tensor>> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().pop();
        let mut workspace = kept.map_or_else(|| self.workspace(), Ok)?;
        let results = workspace.call(args);
        idle().push(workspace);
        results
    }
}
