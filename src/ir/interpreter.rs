//! Runs a function directly. This is the definition that every pass and back end must agree with.

use super::{evaluate, Block, Function, Inst, LastUses, Op, Tensor, Value};
use crate::{Error, ErrorKind, Result};

/// The results of `function`, or the error of the first check that fails.
pub(crate) fn interpret(function: &Function, args: Vec<Tensor>) -> Result<Vec<Tensor>> {
    if !args.iter().map(Tensor::ty).eq(function.body.params.iter().map(|&param| function.ty(param))) {
        return Err(Error::new(ErrorKind::Internal, format!("wrong arguments for `{}`", function.name)));
    }
    let last_uses = LastUses::of(function);
    Interpreter::new(function, &last_uses).block(&function.body, args)
}

/// Lets go of each value at its last use, so that updating a loop's array does not copy it.
pub(super) struct Interpreter<'a> {
    function: &'a Function,
    last_uses: &'a LastUses,
    values: Vec<Option<Tensor>>,
}

impl<'a> Interpreter<'a> {
    pub(super) fn new(function: &'a Function, last_uses: &'a LastUses) -> Interpreter<'a> {
        Interpreter { function, last_uses, values: vec![None; function.value_count()] }
    }

    pub(super) fn all(&self, values: &[Value]) -> Vec<Tensor> {
        values.iter().map(|value| self.values[value.index()].clone().expect("a live value")).collect()
    }

    pub(super) fn set_all(&mut self, values: &[Value], tensors: Vec<Tensor>) {
        values.iter().zip(tensors).for_each(|(value, tensor)| self.values[value.index()] = Some(tensor));
    }

    fn release<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) {
        values.into_iter().for_each(|value| self.values[value.index()] = None);
    }

    fn block(&mut self, block: &Block, args: Vec<Tensor>) -> Result<Vec<Tensor>> {
        self.set_all(&block.params, args);
        for (inst, dying) in self.last_uses.insts(self.function, block) {
            let args = self.all(&inst.args);
            self.release(
                dying.iter().filter(|value| inst.regions.iter().all(|region| !region.captures.contains(value))),
            );
            let results = self.inst(inst, args)?;
            self.release(dying);
            self.set_all(&inst.results, results);
        }
        let results = self.all(&block.results);
        self.release(block.results.iter().filter(|value| !block.captures.contains(value)));
        Ok(results)
    }

    pub(super) fn inst(&mut self, inst: &Inst, args: Vec<Tensor>) -> Result<Vec<Tensor>> {
        match &inst.op {
            Op::Check(check) => check.run(&args).map(|()| vec![]),
            Op::Loop { limit } => self.run_loop(inst, *limit, args),
            Op::If => self.block(&inst.regions[usize::from(args[0].words()[0] == 0)], vec![]),
            Op::Call(callee) => interpret(callee, args),
            Op::Collective(collective) => Err(collective.needs_replicas(inst)),
            Op::Effect { .. } => Err(Error::new(ErrorKind::Internal, "a site was not lowered").at(inst.location)),
            op => Ok(vec![evaluate(op, args, self.function.ty(inst.results[0]))]),
        }
    }

    /// `carried` is the index, then the state.
    fn run_loop(&mut self, inst: &Inst, limit: usize, mut carried: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let count = carried[0].get(0).to_i64().clamp(0, limit as i64) as usize;
        let mut stacks: Vec<Tensor> =
            inst.results[carried.len()..].iter().map(|&stack| Tensor::zeros(self.function.ty(stack))).collect();
        carried[0] = Tensor::scalar(0i64);
        for trip in 0..count {
            carried = self.block(&inst.regions[0], carried)?;
            for (stack, row) in stacks.iter_mut().zip(carried.split_off(inst.args.len())) {
                let row = row.words();
                stack.words_mut()[trip * row.len()..][..row.len()].copy_from_slice(row);
            }
            let again = std::mem::replace(&mut carried[0], Tensor::scalar(trip as i64 + 1));
            if again.words()[0] == 0 {
                break;
            }
        }
        carried.extend(stacks);
        Ok(carried)
    }
}
