//! Emits an instruction of a loop's body for all its iterations at once, along a new leading axis.

use rustc_hash::FxHashMap;

use super::operands;
use crate::ir::rules::{fired, Rewritten};
use crate::ir::{trace, Binary, Dtype, Inst, Node, Op, Value, Window};

#[derive(Clone, Copy)]
pub(super) enum Batched {
    /// The value of every iteration.
    Same(Node),
    Rows(Node),
}

impl Batched {
    pub(super) fn node(self) -> Node {
        let (Batched::Same(node) | Batched::Rows(node)) = self;
        node
    }

    pub(super) fn row(self, index: Node) -> Node {
        match self {
            Batched::Same(node) => node,
            Batched::Rows(rows) => rows.gather(&[index]),
        }
    }
}

pub(super) struct Batch {
    trips: usize,
    values: FxHashMap<Value, Batched>,
}

impl Batch {
    pub(super) fn new(trips: usize, invariants: impl Iterator<Item = (Value, Node)>) -> Batch {
        Batch { trips, values: invariants.map(|(value, node)| (value, Batched::Same(node))).collect() }
    }

    pub(super) fn get(&self, value: Value) -> Batched {
        // A value is missing only once the trace has failed.
        self.values.get(&value).copied().unwrap_or(Batched::Same(Node::POISON))
    }

    pub(super) fn set(&mut self, value: Value, batched: Batched) {
        self.values.insert(value, batched);
    }

    pub(super) fn rows(&self, value: Value) -> Node {
        match self.get(value) {
            Batched::Same(node) => node.spread(&[self.trips], &[]),
            Batched::Rows(rows) => rows,
        }
    }

    fn all_rows(&self, values: &[Value]) -> Vec<Node> {
        values.iter().map(|&value| self.rows(value)).collect()
    }

    pub(super) fn emit(&mut self, inst: &Inst) {
        if trace::failed() {
            return;
        }
        trace::locate(inst.location);
        let same = inst.args.iter().map(|&arg| if let Batched::Same(node) = self.get(arg) { Some(node) } else { None });
        let result = match (same.collect::<Option<Vec<Node>>>(), &inst.op) {
            (same, Op::Check(_)) => {
                fired("batched check");
                return drop(trace::emit(inst.op.clone(), &same.unwrap_or_else(|| self.all_rows(&inst.args)), vec![]));
            }
            (Some(args), op) => Batched::Same(Node::apply(op.clone(), &args)),
            (None, op) => Batched::Rows(self.batched(op, &inst.args)),
        };
        self.set(inst.results[0], result);
    }

    fn batched(&self, op: &Op, args: &[Value]) -> Node {
        let stacked = |shape: &[usize]| [&[self.trips], shape].concat();
        let later = |axes: &[usize]| axes.iter().map(|axis| axis + 1).collect::<Vec<_>>();
        let shifted = |window: &Window| Window { axis: window.axis + 1, ..*window };
        // The indices into an array that has a row for each iteration.
        let own_row = |indices: &[Value]| {
            let indices = self.all_rows(indices);
            [vec![Node::iota(self.trips).spread(&[], &indices[0].shape()[1..])], indices].concat()
        };
        let x = || self.rows(args[0]);
        match (op, self.get(args[0])) {
            (Op::Reshape(shape), _) => x().reshape(&stacked(shape)).by("batched reshape"),
            (Op::Broadcast(shape), _) if x().rank() == 1 => x().spread(&[], shape).by("batched broadcast of scalar"),
            (Op::Broadcast(shape), _) => x().broadcast(&stacked(shape)).by("batched broadcast"),
            (Op::Transpose(axes), _) => x().transpose(&[vec![0], later(axes)].concat()).by("batched transpose"),
            (Op::Slice(window), _) => x().slice(shifted(window)).by("batched slice"),
            (Op::UpdateSlice(window, combine), _) => {
                x().update_slice(shifted(window), *combine, self.rows(args[1])).by("batched update")
            }
            (Op::Concat { axis }, _) => Node::concat(&self.all_rows(args), axis + 1).by("batched concat"),
            (Op::Reduce(reducer, axes), _) => x().reduce(*reducer, &later(axes)).by("batched reduction"),
            (Op::Gather, Batched::Same(source)) => source.gather(&self.all_rows(&args[1..])).by("batched index"),
            (Op::Gather, Batched::Rows(sources)) => sources.gather(&own_row(&args[1..])).by("batched gather"),
            (Op::Scatter(combine), _) => {
                x().scatter(&own_row(&args[2..]), *combine, self.rows(args[1])).by("batched scatter")
            }
            (Op::Dot, Batched::Same(matrix)) => {
                self.rows(args[1]).dot(matrix.transpose(&[1, 0])).by("batched matrix by vector")
            }
            (Op::Dot, Batched::Rows(vectors)) => vectors.dot(self.get(args[1]).node()).by("batched vector by matrix"),
            (Op::Solve { .. }, Batched::Same(lower)) => {
                fired("batched solve");
                Node::apply(op.clone(), &[lower, self.rows(args[1]).transpose(&[1, 0])]).transpose(&[1, 0])
            }
            _ => {
                let args = self.all_rows(args);
                before_gather(op, &args).by("operation before gather").unwrap_or_else(|| Node::apply(op.clone(), &args))
            }
        }
    }

    /// Applies one step of an accumulator, which is argument `position`, for all iterations.
    pub(super) fn accumulate(&mut self, inst: &Inst, position: usize) {
        trace::locate(inst.location);
        let (so_far, terms) = (self.get(inst.args[position]).node(), self.rows(inst.args[1 - position]));
        let total = match inst.op {
            Op::Binary(op) => so_far
                .binary(op, terms.reduce(if op == Binary::Sub { Binary::Add } else { op }, &[0]))
                .by("accumulated reduction"),
            Op::UpdateSlice(window, combine) => {
                so_far.update_slice(window, combine, terms.reduce(Binary::Add, &[0])).by("accumulated update")
            }
            Op::Scatter(combine) => {
                so_far.scatter(&self.all_rows(&inst.args[2..]), combine, terms).by("accumulated scatter")
            }
            _ => unreachable!("`{}` does not accumulate", inst.op),
        };
        self.set(inst.results[0], Batched::Same(total));
    }
}

/// f(x[i], y[i], c) as f(x, y, c)[i], where the vectors are much shorter than the indices. That does the work of a group
/// once, and not for each of its rows.
fn before_gather(op: &Op, args: &[Node]) -> Option<Node> {
    let &[table, index] = &args.iter().find_map(|&arg| operands(arg, Op::Gather))?[..] else { return None };
    let is_short = table.rank() == 1 && table.dtype() == Dtype::F64 && 2 * table.len() <= index.len();
    if !is_short || !matches!(op, Op::Unary(_) | Op::Binary(_)) {
        return None;
    }
    let whole = |&arg: &Node| match operands(arg, Op::Gather) {
        Some(own) => (own[1..] == [index] && own[0].shape() == table.shape()).then_some(own[0]),
        None => Some(arg.repeated_scalar()?.broadcast(&table.shape())),
    };
    Some(Node::apply(op.clone(), &args.iter().map(whole).collect::<Option<Vec<_>>>()?).gather(&[index]))
}
