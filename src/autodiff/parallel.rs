//! The reverse of a parallel loop, which is parallel too.
//!
//! Each iteration gives its own share of the adjoint of what it captures, and the shares are added afterwards, in order.
//! Where an iteration gives one number, it computes that number's gradient at once, so the data is read only once.

use super::activity::{among, marked, varying};
use super::adjoint::Adjoint;
use super::prepare::open;
use super::reverse::{Reverse, Sweep};
use crate::ir::{trace, Binary, Env, Function, Inst, Lifted, Node, Op, Options, Replay, Step, Strategy, Type, Value};
use crate::Result;

/// Emits the parallel loop of `alone`. If only one number of each iteration varies, its stack gets Jacobians.
pub(super) fn with_gradient(alone: &Function, args: &[Node], active: &[bool]) -> Result<Vec<Node>> {
    let (inst, env) = open(alone, args);
    let varying = varying(alone, active);
    let (rows, moves) = (&inst.regions[0].results, among(&varying, &inst.regions[0].results));
    if !matches!(marked(rows, &moves)[..], [row] if alone.ty(row).is_scalar()) {
        return Ok(alone.inline(args));
    }
    let iteration = Iteration::of(alone, inst, &varying)?;
    let captures = env.all(&iteration.captures);
    let mut results = iteration.repeat(&captures, |_, args| {
        let seeds: Vec<_> = moves.iter().map(|moves| moves.then(Adjoint::of_result)).collect();
        let (results, sums) = Sweep::new(&iteration.function, &iteration.active).run(args, &seeds);
        [&results[1..], &iteration.shares(args, sums)].concat()
    });
    let gradients = results.split_off(results.len().min(rows.len() - 1));
    let jacobians: Vec<_> = marked(&captures, &iteration.active[1..]).into_iter().zip(gradients).collect();
    let stacks = results.into_iter().zip(&moves[1..]);
    let stacks = stacks.map(|(stack, &moves)| if moves { stack.with_jacobians(&jacobians) } else { stack });
    Ok([Node::from(iteration.trips as i64)].into_iter().chain(stacks).collect())
}

impl Reverse<'_> {
    /// Runs each iteration again, with its reverse.
    pub(super) fn reverse_parallel(&mut self, inst: &Inst, dys: &[Option<Adjoint>]) -> Result<()> {
        let iteration = Iteration::of(self.source, inst, &self.varying)?;
        let captures: Vec<Node> = iteration.captures.iter().map(|&value| self.primals.get(value)).collect();
        let shares = iteration.repeat(&captures, |index, args| {
            let seeds: Vec<_> = dys.iter().map(|dy| dy.map(|dy| dy.map(|dy| dy.gather(&[index])))).collect();
            let (_, sums) = Sweep::new(&iteration.function, &iteration.active).again().run(args, &seeds);
            iteration.shares(args, sums)
        });
        for (value, shares) in marked(&iteration.captures, &iteration.active[1..]).into_iter().zip(shares) {
            let is_by_rows = shares.rank() == self.source.ty(value).shape.len();
            let sum = if is_by_rows { shares } else { shares.reduce(Binary::Add, &[0]) };
            self.adjoints.add(value, Adjoint::masked(sum));
        }
        Ok(())
    }
}

/// The body of a parallel loop, as a function of its index and its captures.
struct Iteration {
    function: Function,
    trips: usize,
    captures: Vec<Value>,
    /// Which parameters vary.
    active: Vec<bool>,
    /// Which parameters take only the iteration's own row of their capture, and so have an adjoint of that size.
    by_rows: Vec<bool>,
}

impl Iteration {
    fn of(source: &Function, inst: &Inst, varying: &[bool]) -> Result<Iteration> {
        let trips = source.static_trips(inst).expect("a parallel loop has a known length");
        let Lifted { function, captures } = source.lift(&inst.regions[0]);
        let (params, active) = (&function.body.params, [vec![false], among(varying, &captures)].concat());
        let by_rows: Vec<bool> = (params.iter().zip(&active))
            .map(|(&param, &active)| active && is_read_by_rows(&function, param, trips))
            .collect();
        let row = |ty: &Type, by_rows: bool| Type::new(ty.dtype, &ty.shape[usize::from(by_rows)..]);
        let types: Vec<Type> =
            params.iter().zip(&by_rows).map(|(&param, &by_rows)| row(function.ty(param), by_rows)).collect();
        let function = trace::function(&function.name, &types, Options::default(), |args| {
            OwnRows { env: Env::new(&function), arrays: marked(params, &by_rows) }.inline(&function.body, args)
        })?;
        Ok(Iteration { function, trips, captures, active, by_rows })
    }

    /// Emits a parallel loop, and gives its stacks. `rows` takes the index and the arguments of the function.
    fn repeat(&self, captures: &[Node], rows: impl FnOnce(Node, &[Node]) -> Vec<Node>) -> Vec<Node> {
        let location = trace::location();
        let looped = Strategy::Parallel.repeat((self.trips as i64).into(), self.trips, &[], |index, _| {
            let own = |(&capture, &by_rows): (&Node, &bool)| if by_rows { capture.gather(&[index]) } else { capture };
            let args: Vec<Node> = [index].iter().chain(captures).zip(&self.by_rows).map(own).collect();
            let rows = rows(index, &args);
            trace::locate(location);
            Step::next(vec![], rows)
        });
        looped.stacks
    }

    /// The adjoint of each argument that varies.
    fn shares(&self, args: &[Node], sums: Vec<Option<Adjoint>>) -> Vec<Node> {
        let share = |(sum, arg): (Option<Adjoint>, Node)| sum.map_or_else(|| Node::zeros(&arg.ty()), Adjoint::value);
        marked(&sums, &self.active).into_iter().zip(marked(args, &self.active)).map(share).collect()
    }
}

/// Whether `array` has a row for each iteration, and is only ever indexed by the loop's index.
fn is_read_by_rows(body: &Function, array: Value, trips: usize) -> bool {
    let index = body.body.params[0];
    let repeats_index =
        |value| body.definition(value).is_some_and(|it| matches!(it.op, Op::Broadcast(_)) && it.args == [index]);
    let mut holds = body.ty(array).shape.first() == Some(&trips) && !body.body.results.contains(&array);
    body.walk(&body.body, &mut |inst| {
        let is_row =
            inst.op == Op::Gather && (inst.args[1] == index || (inst.args.len() > 2 && repeats_index(inst.args[1])));
        holds &= (is_row || !inst.args.contains(&array)) && inst.regions.iter().all(|it| !it.results.contains(&array));
    });
    holds
}

/// Drops the first index of each gather from `arrays`, which now stand for one row.
struct OwnRows<'f> {
    env: Env<'f>,
    arrays: Vec<Value>,
}

impl<'f> Replay<'f> for OwnRows<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        if inst.op != Op::Gather || !self.arrays.contains(&inst.args[0]) {
            return self.copy(inst);
        }
        let (row, indices) = (self.env.get(inst.args[0]), self.env.all(&inst.args[2..]));
        self.env.set(inst.results[0], if indices.is_empty() { row } else { row.gather(&indices) });
    }
}
