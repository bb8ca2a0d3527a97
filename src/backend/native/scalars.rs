//! Turns arrays of a few elements into scalars, which live in registers, and shares the exponential of scalar logistic
//! functions.
//!
//! Each small array is traced both whole and as its elements. Dropping dead code leaves the forms that are read.

use rustc_hash::FxHashMap;

use crate::ir::rules::{fired, Rewritten};
use crate::ir::{
    branch, drop_dead_code, unravel, Block, Compare, Env, Function, Inst, Layout, Node, Op, Options, Replay, Step,
    Strategy, Unary, Value, Window,
};
use crate::Result;

/// The most elements of an array that becomes scalars, and of a matrix that multiplies one.
const SMALL: usize = 5;
const SMALL_MATRIX: usize = SMALL * SMALL;
/// The most elements of small arrays that cross a loop or branch as scalars. Past it, they would be copied where buffers
/// are exchanged, so all that is inside stays arrays.
const MAX_CARRIED: usize = 24;

/// `None` if nothing would change.
pub(super) fn into_scalars(function: &Function) -> Result<Option<Function>> {
    let pass = Scalars { env: Env::new(function), elements: FxHashMap::default(), odds: vec![] };
    if !pass.gains(&function.body) {
        return Ok(None);
    }
    drop_dead_code(&pass.run(Options::default())?).map(Some)
}

struct Scalars<'f> {
    env: Env<'f>,
    /// Of the small arrays, in row-major order.
    elements: FxHashMap<Value, Vec<Node>>,
    /// exp(−|x|) and ln(1 + exp(−|x|)) for some x in scope.
    odds: Vec<(Value, [Node; 2])>,
}

fn positions(layout: &Layout) -> Vec<usize> {
    let mut positions = vec![];
    layout.for_each(|at| positions.push(at));
    positions
}

fn element(array: Node, flat: usize) -> Node {
    let indices = unravel(flat, &array.shape()).into_iter().enumerate();
    indices.fold(array, |part, (axis, at)| part.slice(Window::range(axis, at..at + 1))).reshape(&[])
}

fn packed(elements: &[Node], shape: &[usize]) -> Node {
    match elements {
        [only] => only.reshape(shape),
        _ => Node::concat(&elements.iter().map(|it| it.reshape(&[1])).collect::<Vec<_>>(), 0).reshape(shape),
    }
}

impl<'f> Scalars<'f> {
    fn shape(&self, value: Value) -> &'f [usize] {
        &self.env.source.ty(value).shape
    }

    fn len(&self, value: Value) -> usize {
        self.env.source.ty(value).len()
    }

    fn is_small_array(&self, value: Value) -> bool {
        !self.shape(value).is_empty() && (1..=SMALL).contains(&self.len(value))
    }

    fn is_logistic(&self, inst: &Inst) -> bool {
        matches!(inst.op, Op::Unary(Unary::Softplus | Unary::Sigmoid)) && self.shape(inst.args[0]).is_empty()
    }

    fn enters(&self, inst: &Inst) -> bool {
        let carried = if inst.op == Op::If { &inst.results[..] } else { &inst.args[..] };
        carried.iter().filter(|&&it| self.is_small_array(it)).map(|&it| self.len(it)).sum::<usize>() <= MAX_CARRIED
            && inst.regions.first().is_some_and(|region| region.strategy != Strategy::Parallel)
    }

    fn gains(&self, block: &Block) -> bool {
        self.env.source.insts(block).any(|inst| match inst.op {
            _ if self.enters(inst) => inst.regions.iter().any(|region| self.gains(region)),
            Op::Dot => inst.args.iter().all(|&arg| self.is_small_array(arg) || self.len(arg) <= SMALL_MATRIX),
            ref op => self.is_logistic(inst) || (op.is_elementwise() && self.is_small_array(inst.results[0])),
        })
    }

    fn elements_of(&self, value: Value) -> Vec<Node> {
        let load = || (0..self.len(value)).map(|flat| element(self.env.get(value), flat)).collect();
        self.elements.get(&value).cloned().unwrap_or_else(load)
    }

    /// Loads the elements of those `values` that are small arrays.
    fn load(&mut self, values: &[Value]) {
        for &value in values {
            if self.is_small_array(value) {
                let elements = self.elements_of(value);
                self.elements.insert(value, elements);
            }
        }
    }

    fn set_elements(&mut self, value: Value, elements: Vec<Node>) {
        self.env.set(value, packed(&elements, self.shape(value)));
        self.elements.insert(value, elements);
    }

    /// `values`, with elements in place of the small arrays.
    fn spread(&self, values: &[Value]) -> Vec<Node> {
        let parts = |&it: &Value| if self.is_small_array(it) { self.elements_of(it) } else { vec![self.env.get(it)] };
        values.iter().flat_map(parts).collect()
    }

    /// The inverse of [`Self::spread`].
    fn set_spread(&mut self, values: &[Value], nodes: &[Node]) {
        let mut nodes = nodes.iter().copied().chain(std::iter::repeat(Node::POISON));
        for &value in values {
            if self.is_small_array(value) {
                self.set_elements(value, nodes.by_ref().take(self.len(value)).collect());
            } else {
                self.env.set(value, nodes.next().unwrap_or(Node::POISON));
            }
        }
    }

    fn replay(&mut self, block: &'f Block) {
        let outside = self.odds.len();
        self.inline(block, &[]);
        self.odds.truncate(outside);
    }

    fn emit_loop(&mut self, inst: &'f Inst, limit: usize) {
        fired("loop over scalars");
        let (body, carried, initial) = (&inst.regions[0], inst.args.len(), self.spread(&inst.args));
        let looped = body.strategy.repeat(initial[0], limit, &initial[1..], |index, state| {
            self.set_spread(&body.params, &[&[index], state].concat());
            self.replay(body);
            let (state, rows) = (self.spread(&body.results[1..carried]), self.env.all(&body.results[carried..]));
            Step { again: self.env.get(body.results[0]), state, rows }
        });
        self.set_spread(&inst.results[..carried], &[vec![looped.trips], looped.state].concat());
        self.env.set_all(&inst.results[carried..], &looped.stacks);
    }

    fn logistic(&mut self, op: Unary, operand: Value) -> Node {
        let negated = self.env.source.definition(operand).filter(|inst| inst.op == Op::Unary(Unary::Neg));
        let (x, key) = (self.env.get(operand), negated.map_or(operand, |inst| inst.args[0]));
        let known = self.odds.iter().rev().take(64).find(|(of, _)| *of == key).map(|&(_, known)| known);
        let [odds, tail] = known.unwrap_or_else(|| {
            let odds = (-x.unary(Unary::Abs)).unary(Unary::Exp);
            let both = [odds, odds.unary(Unary::Ln1p)];
            self.odds.push((key, both));
            both
        });
        let is_negative = x.compare(Compare::Lt, 0.0);
        match op {
            Unary::Softplus => is_negative.select(0.0, x).by("scalar softplus") + tail,
            _ => is_negative.select(odds, 1.0).by("scalar sigmoid") / (odds + 1.0),
        }
    }

    /// The elements of the result of `inst`, if they are few and can be computed one by one.
    fn compute(&self, inst: &Inst) -> Option<Vec<Node>> {
        let (args, result) = (&inst.args, *inst.results.first()?);
        let (len, limit) = (self.len(result), if inst.op == Op::Dot { SMALL_MATRIX } else { SMALL });
        if !(1..=SMALL).contains(&len) || args.iter().all(|&arg| self.shape(arg).is_empty()) {
            return None;
        }
        if inst.op == Op::Gather && self.is_small_array(result) && self.shape(args[1]).is_empty() {
            return Some(
                (0..len).map(|k| self.env.get(args[0]).gather(&self.indices(&args[1..], result, k))).collect(),
            );
        }
        if !args.iter().all(|&arg| (1..=limit).contains(&self.len(arg))) {
            return None;
        }
        let (operands, shape): (Vec<Vec<Node>>, _) =
            (args.iter().map(|&arg| self.elements_of(arg)).collect(), self.shape(args[0]));
        Some(match &inst.op {
            op if op.is_elementwise() => (0..len)
                .map(|k| Node::apply(op.clone(), &operands.iter().map(|it| it[k]).collect::<Vec<_>>()))
                .collect(),
            op if op.is_view() => {
                positions(&Layout::row_major(shape).view(op)?).iter().map(|&at| operands[0][at]).collect()
            }
            Op::Concat { axis: 0 } => operands.concat(),
            Op::UpdateSlice(window, combine) => {
                fired("update of scalars");
                let mut updated = operands[0].clone();
                for (at, &update) in positions(&Layout::row_major(shape).window(window)).into_iter().zip(&operands[1]) {
                    updated[at] = combine.merge().map_or(update, |op| updated[at].binary(op, update));
                }
                updated
            }
            Op::Reduce(op, axes) => {
                fired("reduction of scalars");
                let mut totals: Vec<Option<Node>> = vec![None; len];
                for (at, &x) in positions(&Layout::reducing(shape, axes)).into_iter().zip(&operands[0]) {
                    totals[at] = Some(totals[at].map_or(x, |total| total.binary(*op, x)));
                }
                totals.into_iter().collect::<Option<_>>()?
            }
            Op::Dot => {
                fired("product of scalars");
                let inner = shape[shape.len() - 1];
                let columns = operands[1].len() / inner;
                let term = |at: usize, k: usize| {
                    operands[0][at / columns * inner + k] * operands[1][k * columns + at % columns]
                };
                (0..len).map(|at| (1..inner).fold(term(at, 0), |sum, k| sum + term(at, k))).collect()
            }
            _ => return None,
        })
    }

    /// The scalar indices of a `row`, then those of its element `flat`.
    fn indices(&self, leading: &[Value], row: Value, flat: usize) -> Vec<Node> {
        let own = unravel(flat, self.shape(row)).into_iter().map(|at| Node::from(at as i64));
        self.env.all(leading).into_iter().chain(own).collect()
    }
}

impl<'f> Replay<'f> for Scalars<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        let args = &inst.args[..];
        match inst.op {
            Op::Loop { limit } if self.enters(inst) => self.emit_loop(inst, limit),
            Op::If if self.enters(inst) => {
                let results = branch(self.env.get(args[0]), |side| {
                    let arm = &inst.regions[usize::from(!side)];
                    self.replay(arm);
                    self.spread(&arm.results)
                });
                self.set_spread(&inst.results, &results);
            }
            Op::Unary(op) if self.is_logistic(inst) => {
                let result = self.logistic(op, args[0]);
                self.env.set(inst.results[0], result);
            }
            Op::Scatter(combine) if self.is_small_array(args[1]) && self.shape(args[2]).is_empty() => {
                fired("scatter of scalars");
                let update = |base: Node, (k, x)| base.scatter(&self.indices(&args[2..], args[1], k), combine, x);
                let updated = self.elements_of(args[1]).into_iter().enumerate().fold(self.env.get(args[0]), update);
                self.env.set(inst.results[0], updated);
            }
            Op::Concat { .. } if self.shape(args[0]).len() == 1 && self.len(inst.results[0]) > SMALL => {
                let parts: Vec<Node> = self.spread(args).into_iter().map(Node::flatten).collect();
                self.env.set(inst.results[0], Node::concat(&parts, 0));
            }
            _ => match self.compute(inst) {
                Some(elements) => self.set_elements(inst.results[0], elements),
                None => self.env.copy(inst),
            },
        }
        self.load(&inst.results);
    }
}
