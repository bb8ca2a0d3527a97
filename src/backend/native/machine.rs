//! Turns one function of Cranelift's IR into machine code, which it owns.

use std::sync::{LazyLock, Mutex};

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{ir, Context};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Linkage, Module};

use super::dump::{self, Dump};
use super::runtime::{self, Address};
use crate::{Error, ErrorKind, Result};

/// Takes the cells of a workspace. Gives 0, or the number from 1 of the check that failed.
pub(super) type Entry = unsafe extern "C" fn(*mut u64) -> u64;

/// The most bytes of stack for one function: half of what Rust gives a new thread.
const MAX_FRAME: u32 = 1 << 20;

pub(super) struct MachineCode {
    /// Valid for as long as this is.
    pub entry: Entry,
    _pages: Mutex<Pages>,
}

/// Frees the machine code when dropped, which a bare `JITModule` does not.
struct Pages(Option<JITModule>);

impl Drop for Pages {
    fn drop(&mut self) {
        if let Some(module) = self.0.take() {
            // SAFETY: the code is entered only through `MachineCode::entry`, or a cell that holds it. A run holds its
            // `Program` alive, and that holds the `MachineCode` of both.
            unsafe { module.free_memory() }
        }
    }
}

fn internal(error: impl std::fmt::Debug) -> Error {
    Error::new(ErrorKind::Internal, format!("Cranelift could not compile the model: {error:?}"))
}

/// This processor, and Cranelift's settings. They are the same for all code of a process.
pub(super) fn host() -> Result<&'static OwnedTargetIsa> {
    static HOST: LazyLock<Result<OwnedTargetIsa>> = LazyLock::new(detect_host);
    HOST.as_ref().map_err(Clone::clone)
}

fn detect_host() -> Result<OwnedTargetIsa> {
    let unsupported = |reason| Error::new(ErrorKind::Unsupported, format!("no native code for this machine: {reason}"));
    // Cranelift has other back ends, but they lack some of the vector instructions that are emitted, or are big-endian.
    if !cfg!(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_endian = "little")) {
        return Err(unsupported("genjit needs x86-64 or AArch64"));
    }
    let mut flags = settings::builder();
    // The IR arrives with duplicates shared and invariants hoisted. Cranelift's own optimiser would stretch live ranges
    // across the calls between loops. Probes keep a large frame from stepping over the guard page of the stack. The last
    // two flags are those that `JITModule` requires.
    let verify = if cfg!(debug_assertions) { "true" } else { "false" };
    for (name, value) in [
        ("opt_level", "none"),
        ("enable_verifier", verify),
        ("unwind_info", "false"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("use_colocated_libcalls", "false"),
        ("is_pic", "false"),
    ] {
        flags.set(name, value).map_err(internal)?;
    }
    cranelift_native::builder().map_err(unsupported)?.finish(settings::Flags::new(flags)).map_err(internal)
}

/// A function without a body, whose signature is that of an [`Entry`].
pub(super) fn blank_function() -> Result<ir::Function> {
    let mut signature = ir::Signature::new(host()?.default_call_conv());
    signature.params.push(ir::AbiParam::new(ir::types::I64));
    signature.returns.push(ir::AbiParam::new(ir::types::I64));
    Ok(ir::Function::with_name_signature(Default::default(), signature))
}

impl MachineCode {
    /// Compiles what began as a [`blank_function`]. Only profilers see the name.
    pub(super) fn new(function: ir::Function, name: &str, dump: Option<&Dump>) -> Result<MachineCode> {
        dump.map(|dump| dump.write("clif", function.to_string())).transpose()?;
        MachineCode::defined(name, |module, id| {
            let mut context = Context::for_function(function);
            context.set_disasm(dump.is_some());
            module.define_function(id, &mut context).map_err(internal)?;
            let frame = context.compiled_code().and_then(|code| code.buffer.frame_layout());
            if frame.is_some_and(|frame| frame.frame_to_fp_offset > MAX_FRAME) {
                let message = "the model keeps so many single numbers at once that they pass the limit of 1 MiB of \
                               stack; write `for i in 0..n` in place of an unrolled loop, or work on whole arrays";
                return Err(Error::new(ErrorKind::Limit, message));
            }
            if let Some((dump, code)) = dump.zip(context.compiled_code()) {
                dump.write("s", code.vcode.as_deref().unwrap_or_default())?;
                dump.write("bin", code.code_buffer())?;
            }
            Ok(())
        })
    }

    /// Makes these bytes executable. Their `entry` is only an address, from which compiled code finds each loop.
    pub(super) fn of_wide_loops(bytes: &[u8]) -> Result<MachineCode> {
        const NAME: &str = "wide_loops";
        Dump::of(NAME)?.map(|dump| dump.write("bin", bytes)).transpose()?;
        MachineCode::defined(NAME, |module, id| module.define_function_bytes(id, 64, bytes, &[]).map_err(internal))
    }

    fn defined(name: &str, define: impl FnOnce(&mut JITModule, FuncId) -> Result<()>) -> Result<MachineCode> {
        let mut builder = JITBuilder::with_isa(host()?.clone(), cranelift_module::default_libcall_names());
        // Without SSE4.1 these two are calls. Cranelift would ask the dynamic linker, and panic in a static program.
        for (name, op) in [("floor", runtime::floor as Address), ("trunc", runtime::trunc as Address)] {
            builder.symbol(name, op.cast());
        }
        let (mut pages, signature) = (Pages(None), blank_function()?.signature.clone());
        let module = pages.0.insert(JITModule::new(builder));
        let id = module.declare_function(&dump::symbol(name)?, Linkage::Local, &signature).map_err(internal)?;
        define(module, id)?;
        module.finalize_definitions().map_err(internal)?;
        // SAFETY: the address is not null. Unless it is that of wide loops, which is never called as an `Entry`, the
        // signature is that of `blank_function`, in the platform's C calling convention.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) };
        Ok(MachineCode { entry, _pages: Mutex::new(pages) })
    }
}
