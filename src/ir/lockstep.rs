//! Runs several replicas of a function in lockstep. This is the definition of the collectives.

use super::interpreter::Interpreter;
use super::{evaluate, Block, Collective, Function, Inst, LastUses, Op, Tensor, Type, Window};
use crate::{Error, ErrorKind, Result};

/// Some arrays for each replica.
type Each = Vec<Vec<Tensor>>;

/// The results of each replica, given the arguments of each.
pub(crate) fn interpret_replicas(function: &Function, args: Each) -> Result<Each> {
    assert!(function.collectives(&function.body).iter().all(|(it, _)| it.groups.replicas() == args.len()));
    let last_uses = LastUses::of(function);
    let replicas = args.iter().map(|_| Interpreter::new(function, &last_uses)).collect();
    Lockstep { function, replicas }.block(&function.body, args)
}

struct Lockstep<'a> {
    function: &'a Function,
    replicas: Vec<Interpreter<'a>>,
}

impl Lockstep<'_> {
    fn block(&mut self, block: &Block, args: Each) -> Result<Each> {
        self.replicas.iter_mut().zip(args).for_each(|(replica, args)| replica.set_all(&block.params, args));
        for inst in self.function.insts(block) {
            let results = self.inst(inst, self.replicas.iter().map(|replica| replica.all(&inst.args)).collect())?;
            self.replicas.iter_mut().zip(results).for_each(|(replica, own)| replica.set_all(&inst.results, own));
        }
        Ok(self.replicas.iter().map(|replica| replica.all(&block.results)).collect())
    }

    fn inst(&mut self, inst: &Inst, args: Each) -> Result<Each> {
        if self.function.collectives_of(inst).is_empty() {
            return self.replicas.iter_mut().zip(args).map(|(replica, args)| replica.inst(inst, args)).collect();
        }
        match &inst.op {
            Op::Collective(collective) => {
                let (operands, ty) = (args.concat(), self.function.ty(inst.results[0]));
                Ok((0..operands.len()).map(|replica| vec![received(collective, &operands, replica, ty)]).collect())
            }
            Op::Call(callee) => interpret_replicas(callee, args),
            Op::If => {
                let side = agreed(inst, args.iter().map(|own| own[0].words()[0] == 0))?;
                self.block(&inst.regions[usize::from(side)], vec![vec![]; args.len()])
            }
            Op::Loop { limit } => self.run_loop(inst, *limit, args),
            op => unreachable!("`{op}` holds no collective"),
        }
    }

    fn run_loop(&mut self, inst: &Inst, limit: usize, mut carried: Each) -> Result<Each> {
        let counts: Vec<i64> = carried.iter().map(|own| own[0].get(0).to_i64().min(limit as i64)).collect();
        let empty: Vec<Tensor> =
            inst.results[inst.args.len()..].iter().map(|&stack| Tensor::zeros(self.function.ty(stack))).collect();
        let (mut stacks, mut again) = (vec![empty; carried.len()], vec![true; carried.len()]);
        for trip in 0.. {
            carried.iter_mut().for_each(|own| own[0] = Tensor::scalar(trip));
            if !agreed(inst, counts.iter().zip(&again).map(|(&count, &again)| again && trip < count))? {
                break;
            }
            carried = self.block(&inst.regions[0], carried)?;
            for ((own, stacks), again) in carried.iter_mut().zip(&mut stacks).zip(&mut again) {
                for (stack, row) in stacks.iter_mut().zip(own.split_off(inst.args.len())) {
                    let row = row.words();
                    stack.words_mut()[trip as usize * row.len()..][..row.len()].copy_from_slice(row);
                }
                *again = own[0].words()[0] != 0;
            }
        }
        Ok(carried.into_iter().zip(stacks).map(|(state, stacks)| [state, stacks].concat()).collect())
    }
}

fn agreed(inst: &Inst, mut ways: impl Iterator<Item = bool>) -> Result<bool> {
    let first = ways.next().expect("there is a replica");
    let message = "replicas part ways at a branch or loop that holds a collective";
    ways.all(|way| way == first)
        .then_some(first)
        .ok_or_else(|| Error::new(ErrorKind::Unsupported, message).at(inst.location))
}

/// What `replica` gets, which has type `ty`, from the operands of all.
fn received(collective: &Collective, operands: &[Tensor], replica: usize, ty: &Type) -> Tensor {
    let Collective { exchange, groups } = collective;
    let found = groups.lists().iter().find_map(|group| Some((group, group.iter().position(|&it| it == replica)?)));
    let ((group, position), [cut, joined]) = (found.expect("the groups are a partition"), exchange.axes());
    let parts = group.iter().map(|&member| {
        let Some(axis) = cut else { return operands[member].clone() };
        let mut part = operands[member].ty().clone();
        part.shape[axis] /= group.len();
        let window = Window::range(axis, position * part.shape[axis]..(position + 1) * part.shape[axis]);
        evaluate(&Op::Slice(window), vec![operands[member].clone()], &part)
    });
    match (exchange.reducer(), joined) {
        (Some(by), _) => parts.reduce(|a, b| evaluate(&Op::Binary(by), vec![a, b], ty)).expect("a group has a member"),
        (None, axis) => evaluate(&Op::Concat { axis: axis.expect("it merges or joins") }, parts.collect(), ty),
    }
}
