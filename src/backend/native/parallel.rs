//! Runs a parallel loop on rayon's threads. Its body is a program of its own, and each thread has a workspace for it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use cranelift_codegen::ir::types::I64;
use genjit_kernels::Kernels;
use rayon::iter::{IntoParallelRefMutIterator, ParallelIterator};
use rustc_hash::FxHashMap;

use super::emit::{Emitter, Place};
use super::memory::{Array, Cell, Content};
use super::runtime::Address;
use super::{Program, Workspace};
use crate::ir::rules::fired;
use crate::ir::{Block, Function, Inst, Lifted, Value};
use crate::{Error, Result};

/// The status of compiled code whose parallel loop has failed. The [`Team`] holds the error.
pub(super) const TEAM_FAILED: u64 = u64::MAX;

/// The compiled body of a parallel loop, which takes the index and then `captures`.
pub(super) struct Body {
    program: Arc<Program>,
    captures: Vec<Value>,
}

/// Compiles the outermost parallel loops of `block`, and lists them by their first result.
pub(super) fn compile_bodies(
    function: &Function,
    block: &Block,
    kernels: Kernels,
    bodies: &mut FxHashMap<Value, Body>,
) -> Result<()> {
    for inst in function.insts(block) {
        if function.runs_in_parallel(inst) {
            let Lifted { function, captures } = function.lift(&inst.regions[0]);
            bodies.insert(inst.results[0], Body { program: Arc::new(Program::new(&function, kernels)?), captures });
        } else {
            inst.regions.iter().try_for_each(|region| compile_bodies(function, region, kernels, bodies))?;
        }
    }
    Ok(())
}

impl Emitter<'_, '_> {
    /// Writes the captures and the addresses of the stacks to consecutive cells, for [`run`].
    pub(super) fn emit_parallel(&mut self, inst: &Inst, trips: usize, body: &Body) {
        fired("parallel loop");
        let (function, mut held) = (self.function, vec![]);
        let stacks: Vec<Array> = inst.results[1..].iter().map(|&stack| self.fresh(&function.ty(stack).shape)).collect();
        let team = self.unit.memory.add(Content::Team(body.program.clone()));
        let cells: Vec<Cell> =
            (0..body.captures.len() + stacks.len()).map(|_| self.unit.memory.add(Content::Word)).collect();
        for (k, cell) in cells.into_iter().enumerate() {
            let word = match body.captures.get(k) {
                Some(&value) if function.ty(value).is_scalar() => self.scalar(value),
                Some(&value) => self.addresses(&[value], &mut held)[0],
                None => self.address(&stacks[k - body.captures.len()]),
            };
            self.code.store(word, self.code.cell(cell));
        }
        let (team, trips) = (self.code.cell(team), self.code.size(trips));
        let args = [self.code.load_as(I64, team), trips, self.code.address(team.offset(1))];
        let status = self.code.call_for(I64, run as Address, &args);
        self.code.bail_if(status, |_| status);
        self.release_all(held);
        self.bind(inst.results[0], trips.into());
        inst.results[1..].iter().zip(stacks).for_each(|(&result, stack)| self.bind(result, Place::Array(stack)));
    }
}

/// The workspaces of one parallel loop, which are made as threads first need them.
pub(super) struct Team {
    /// Where compiled code finds it.
    pub cell: Cell,
    program: Arc<Program>,
    members: Vec<Workspace>,
    pub failure: Option<Error>,
}

impl Team {
    pub(super) fn new(cell: Cell, program: Arc<Program>) -> Team {
        Team { cell, program, members: vec![], failure: None }
    }

    /// Threads take iterations in ascending order and finish each that they take, so the first failure is always found.
    ///
    /// # Safety
    ///
    /// As for [`run`].
    unsafe fn run(&mut self, trips: usize, captures: &[u64], stacks: &[u64]) -> Result<()> {
        let threads = available_threads().min(trips);
        while self.members.len() < threads {
            self.members.push(Workspace::new(self.program.clone())?);
        }
        let (next, first_failure) = (AtomicUsize::new(0), Mutex::new(None::<(usize, Error)>));
        let work = |member: &mut Workspace| {
            for index in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&k| k < trips) {
                // SAFETY: the words are those of the program's parameters, and the arrays behind them stay unchanged.
                if let Err(error) = unsafe { member.run_on(|k, _| if k == 0 { index as u64 } else { captures[k - 1] }) }
                {
                    next.fetch_max(trips, Ordering::Relaxed);
                    let mut first = first_failure.lock().unwrap_or_else(PoisonError::into_inner);
                    *first = first.take().into_iter().chain([(index, error)]).min_by_key(|(index, _)| *index);
                    return;
                }
                for (k, &stack) in stacks.iter().enumerate() {
                    let (row, stack) =
                        (member.result(1 + k), std::ptr::with_exposed_provenance_mut::<u64>(stack as usize));
                    // SAFETY: the stack has `trips` such rows, and no other thread has this index.
                    unsafe { stack.add(index * row.len()).copy_from_nonoverlapping(row.as_ptr(), row.len()) }
                }
            }
        };
        match &mut self.members[..threads] {
            [] => {}
            [alone] => work(alone),
            members => members.par_iter_mut().for_each(work),
        }
        first_failure.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), |(_, error)| Err(error))
    }
}

/// Rayon panics if the system refuses its threads, and beneath compiled code a panic would end the process.
fn available_threads() -> usize {
    static HAS_POOL: LazyLock<bool> = LazyLock::new(|| std::panic::catch_unwind(rayon::current_num_threads).is_ok());
    if rayon::current_thread_index().is_some() || *HAS_POOL {
        rayon::current_num_threads()
    } else {
        1
    }
}

/// Runs all `trips` iterations, and gives 0 or [`TEAM_FAILED`].
///
/// # Safety
///
/// `words` holds each capture of the team's program, a scalar or the address of a row-major array, and then the address of
/// a buffer of its own for each stack.
unsafe extern "C" fn run(team: &mut Team, trips: usize, words: *const u64) -> u64 {
    let interface = &team.program.interface;
    let (captures, stacks) = (interface.params.len() - 1, interface.results.len() - 1);
    // SAFETY: the caller has written these words, and they are what `Team::run` asks for.
    team.failure = unsafe {
        let (captures, stacks) = std::slice::from_raw_parts(words, captures + stacks).split_at(captures);
        team.run(trips, captures, stacks).err()
    };
    if team.failure.is_some() {
        TEAM_FAILED
    } else {
        0
    }
}
