//! Keeps machine code, so that a fit with new data need not wait for Cranelift.
//!
//! The key is all that Cranelift is given: a whole function of its IR, compared in full. A hit is therefore the very code
//! that compiling would give, whatever the passes did. Data, floats, checks, custom operations and callees are reached
//! through cells, so they neither cause a miss nor are kept alive here.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use cranelift_codegen::ir;

use super::machine::MachineCode;
use crate::Result;

/// A fit has a few functions, and a sampler a few thousand instructions.
pub(super) static CACHE: Cache = Cache::new(64, 1 << 18);

/// Holds the functions that were used last. Code that it drops is freed once no program uses it.
pub(super) struct Cache {
    max_functions: usize,
    max_instructions: usize,
    newest_first: Mutex<VecDeque<Arc<Slot>>>,
}

struct Slot {
    key: ir::Function,
    /// Locked while it is compiled, so that threads with one key compile once, and others do not wait.
    code: Mutex<Option<Arc<MachineCode>>>,
}

impl Cache {
    const fn new(max_functions: usize, max_instructions: usize) -> Cache {
        Cache { max_functions, max_instructions, newest_first: Mutex::new(VecDeque::new()) }
    }

    /// The code for `function`, from `compile` unless it is here. A failure is not kept.
    pub(super) fn code(
        &self,
        function: ir::Function,
        compile: impl FnOnce(ir::Function) -> Result<MachineCode>,
    ) -> Result<Arc<MachineCode>> {
        if function.dfg.num_insts() > self.max_instructions {
            return compile(function).map(Arc::new);
        }
        let slot = self.slot(function);
        let mut code = slot.code.lock().unwrap_or_else(PoisonError::into_inner);
        match &*code {
            Some(code) => Ok(code.clone()),
            None => Ok(code.insert(Arc::new(compile(slot.key.clone())?)).clone()),
        }
    }

    /// Unequal keys differ early, mostly in their lengths, so a search needs no hashes.
    fn slot(&self, key: ir::Function) -> Arc<Slot> {
        let mut slots = self.newest_first.lock().unwrap_or_else(PoisonError::into_inner);
        let found = slots.iter().position(|slot| slot.key == key).and_then(|position| slots.remove(position));
        let slot = found.unwrap_or_else(|| Arc::new(Slot { key, code: Mutex::new(None) }));
        slots.push_front(slot.clone());
        let mut instructions = 0;
        let fits = |slot: &&Arc<Slot>| {
            instructions += slot.key.dfg.num_insts();
            instructions <= self.max_instructions
        };
        let kept = slots.iter().take(self.max_functions).take_while(fits).count();
        slots.truncate(kept);
        slot
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use cranelift_codegen::cursor::{Cursor, FuncCursor};
    use cranelift_codegen::ir::types::I64;
    use cranelift_codegen::ir::InstBuilder;

    use super::super::machine::blank_function;
    use super::*;
    use crate::{Error, ErrorKind};

    /// A function of `len` instructions that gives `value`.
    fn giving(value: u64, len: usize) -> ir::Function {
        let mut function = blank_function().unwrap();
        let block = function.dfg.make_block();
        function.dfg.append_block_param(block, I64);
        let mut cursor = FuncCursor::new(&mut function);
        cursor.insert_block(block);
        let copies: Vec<_> = (1..len).map(|_| cursor.ins().iconst(I64, value as i64)).collect();
        cursor.ins().return_(&copies[..1]);
        function
    }

    struct Counted(Cache, AtomicUsize);

    impl Counted {
        fn new(max_functions: usize, max_instructions: usize) -> Counted {
            Counted(Cache::new(max_functions, max_instructions), 0.into())
        }

        fn get(&self, value: u64, len: usize) -> Arc<MachineCode> {
            let compile = |function| {
                self.1.fetch_add(1, Ordering::Relaxed);
                MachineCode::new(function, "test", None)
            };
            let code = self.0.code(giving(value, len), compile).unwrap();
            assert_eq!(run(&code), value);
            code
        }

        /// For each request in turn, whether it was compiled.
        fn misses<const N: usize>(&self, requests: [(u64, usize); N]) -> [u8; N] {
            requests.map(|(value, len)| {
                self.get(value, len);
                self.1.swap(0, Ordering::Relaxed) as u8
            })
        }
    }

    fn run(code: &MachineCode) -> u64 {
        // SAFETY: these functions read no cell.
        unsafe { (code.entry)(std::ptr::null_mut()) }
    }

    #[test]
    fn the_function_unused_for_longest_goes_first() {
        assert_eq!(Counted::new(2, 100).misses([1, 2, 1, 3, 1, 2].map(|value| (value, 2))), [1, 1, 0, 1, 0, 1]);
    }

    #[test]
    fn long_functions_take_more_room_and_one_too_long_displaces_nothing() {
        let requests = [(1, 4), (2, 6), (3, 11), (3, 11), (1, 4), (2, 6), (4, 2), (2, 6), (1, 4)];
        assert_eq!(Counted::new(8, 10).misses(requests), [1, 1, 1, 1, 0, 0, 1, 0, 1]);
    }

    #[test]
    fn evicted_code_lives_as_long_as_it_is_used() {
        let cache = Counted::new(1, 100);
        let code = cache.get(1, 2);
        let (weak, unused) = (Arc::downgrade(&code), Arc::downgrade(&cache.get(2, 2)));
        assert_eq!((run(&code), weak.strong_count(), unused.strong_count()), (1, 1, 1));
        cache.get(3, 2);
        assert_eq!(unused.strong_count(), 0);
    }

    #[test]
    fn a_failure_is_not_kept() {
        let cache = Counted::new(2, 100);
        assert!(cache.0.code(giving(1, 2), |_| Err(Error::new(ErrorKind::Io, "the disk is full"))).is_err());
        assert_eq!(cache.misses([(1, 2), (1, 2)]), [1, 0]);
    }

    #[test]
    fn threads_compile_each_function_once_and_survive_eviction() {
        let [roomy, tight] = [16, 3].map(|max_functions| {
            let cache = &Counted::new(max_functions, 100);
            std::thread::scope(|scope| {
                for thread in 0..8 {
                    scope.spawn(move || (0..40).for_each(|k| drop(cache.get((k + thread / 2) % 10, 2))));
                }
            });
            cache.1.load(Ordering::Relaxed)
        });
        assert!(roomy == 10 && tight > 10, "{roomy}, {tight}");
    }
}
