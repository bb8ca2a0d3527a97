//! Traces a function again, into the part of the IR that StableHLO has.
//!
//! Data become parameters, checks become a [`Status`], and the stacks of a loop become part of its state. Other
//! operations are [`expand`]ed where they mean more than StableHLO promises.

use rustc_hash::{FxHashMap, FxHashSet};

use super::status::Status;
use super::{expand, CheckEntry, Options, Precision};
use crate::ir::{
    branch, drop_dead_code, repeat, trace, Binary, Combine, Custom, Dtype, Env, Fragment, Function, Inst, Law,
    Location, Node, Op, Replay, Shared, Step, Tensor, Type,
};
use crate::{Error, ErrorKind, Result};

pub(super) struct Lowered {
    pub main: Function,
    pub data: Vec<Tensor>,
    pub checks: Vec<CheckEntry>,
    pub special: FxHashMap<Shared<Function>, Special>,
}

/// A callee that is not written down as the others are.
pub(super) enum Special {
    /// It computes in `f64` whatever the precision of the module.
    Wide,
    /// It gives only the types; this text is the body.
    Fragment(String),
}

pub(super) fn lower(function: &Function, options: &Options) -> Result<Lowered> {
    let Survey { data, evidence, .. } = Survey::of(function);
    let (checks, callees, special) = Default::default();
    let mut module = Lowering { options: *options, evidence, checks, callees, special };
    let main = module.function(function, &data, false)?;
    Ok(Lowered { main, data, checks: module.checks, special: module.special })
}

/// What a function and its callees need.
#[derive(Default)]
struct Survey {
    data: Vec<Tensor>,
    /// The most values in one check, and at least 1.
    evidence: usize,
    seen: FxHashSet<Op>,
}

impl Survey {
    fn of(function: &Function) -> Survey {
        let mut survey = Survey { evidence: 1, ..Survey::default() };
        survey.visit(function);
        survey
    }

    fn visit(&mut self, function: &Function) {
        function.walk(&function.body, &mut |inst| match &inst.op {
            Op::Data(tensor) if tensor.ty().len() > 0 && self.seen.insert(inst.op.clone()) => {
                self.data.push(tensor.clone());
            }
            Op::Call(callee) if self.seen.insert(inst.op.clone()) => self.visit(callee),
            Op::Check(_) => self.evidence = self.evidence.max(inst.args.len() - 1),
            _ => {}
        });
    }
}

struct Lowering {
    options: Options,
    evidence: usize,
    checks: Vec<CheckEntry>,
    /// What each callee has become, and the data that it takes.
    callees: FxHashMap<Shared<Function>, (Shared<Function>, Vec<Tensor>)>,
    special: FxHashMap<Shared<Function>, Special>,
}

impl Lowering {
    /// `(data…, params…) -> (results…, status)`. A callee also takes its caller's status, last.
    fn function(&mut self, source: &Function, data: &[Tensor], is_callee: bool) -> Result<Function> {
        let mut params: Vec<Type> = data.iter().map(|tensor| tensor.ty().clone()).collect();
        params.extend(source.types(&source.body.params));
        params.extend(Status::types(self.evidence).into_iter().filter(|_| is_callee));
        let lowered = trace::function(&source.name, &params, Default::default(), |params| {
            let mut args = params[data.len()..].to_vec();
            let status = if is_callee { Status::pop(&mut args) } else { Status::clear(self.evidence) };
            let data = data.iter().cloned().zip(params.iter().copied());
            let mut pass = Pass { env: Env::new(source), module: self, data: data.collect(), status };
            let results = pass.inline(&source.body, &args);
            [&results[..], &pass.status.nodes()].concat()
        })?;
        let lowered = drop_dead_code(&lowered)?;
        if cfg!(debug_assertions) {
            lowered.verify("lowering to StableHLO")?;
        }
        Ok(lowered)
    }

    fn call_special(&mut self, special: Special, args: &[Node], body: impl FnOnce(&[Node]) -> Vec<Node>) -> Vec<Node> {
        let params: Vec<Type> = args.iter().map(|arg| arg.ty()).collect();
        let callee = match trace::function("", &params, Default::default(), body) {
            Ok(callee) => Shared::new(callee),
            Err(error) => return vec![trace::fail(error)],
        };
        self.special.insert(callee.clone(), special);
        trace::emit(Op::Call(callee), args, vec![]).unwrap_or_default()
    }

    /// What `body` gives if it computes in `f64`.
    fn widely(&mut self, args: &[Node], body: impl FnOnce(&[Node]) -> Node) -> Node {
        match self.options.precision {
            Precision::F64 => body(args),
            Precision::F32 => {
                self.call_special(Special::Wide, args, |args| vec![body(args)]).pop().unwrap_or(Node::POISON)
            }
        }
    }

    /// The operation as a function that calls its fragments, and is yet to be lowered.
    fn custom(&mut self, custom: &Custom, params: &[Type], location: Location) -> Result<Function> {
        let mut run = |Fragment { body, results }, args: &[Node]| {
            let zeros = |_: &[Node]| results.iter().map(Node::zeros).collect();
            let mut nodes = self.call_special(Special::Fragment(body), args, zeros);
            nodes.resize(results.len(), Node::POISON);
            nodes
        };
        trace::function(&custom.name, params, Default::default(), |args| {
            trace::pinned(location, || vec![custom.rules.export(args, &mut run)])
        })
    }
}

struct Pass<'f, 'm> {
    env: Env<'f>,
    module: &'m mut Lowering,
    data: FxHashMap<Tensor, Node>,
    status: Status,
}

impl<'f> Replay<'f> for Pass<'f, '_> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        let (args, before) = (self.env.all(&inst.args), self.status);
        let mut results = match &inst.op {
            Op::Loop { limit } => self.run_loop(inst, *limit, &args),
            Op::If => branch(args[0], |side| {
                self.status = before;
                let results = self.inline(&inst.regions[usize::from(!side)], &[]);
                [&results[..], &self.status.nodes()].concat()
            }),
            Op::Call(callee) => self.call(callee, &args),
            Op::Custom(custom) => match self.module.custom(custom, &self.env.source.types(&inst.args), inst.location) {
                Ok(function) => self.call(&Shared::new(function), &args),
                Err(error) => vec![trace::fail(error)],
            },
            Op::Check(_) if args[0].len() == 0 => return,
            Op::Check(check) => {
                self.module.checks.push(CheckEntry::new(check, &self.env.source.types(&inst.args)));
                self.status = before.after(self.module.checks.len(), args[0], &args[1..]);
                return;
            }
            Op::Effect { .. } => vec![trace::fail(Error::new(ErrorKind::Internal, "a site was not lowered"))],
            _ => {
                let result = self.operation(inst, &args);
                return self.env.set(inst.results[0], result);
            }
        };
        // Where nothing can fail, the status that was threaded through is dead code.
        let after = Status::pop(&mut results);
        self.status = if inst.has_effects { after } else { before };
        self.env.set_all(&inst.results, &results);
    }
}

impl<'f> Pass<'f, '_> {
    fn operation(&mut self, inst: &Inst, args: &[Node]) -> Node {
        let ty = self.env.source.ty(inst.results[0]);
        match &inst.op {
            _ if ty.len() == 0 => Node::zeros(ty),
            Op::Data(tensor) => self.data[tensor],
            // Their tests and counts need more digits than an `f32` has.
            Op::Draw(law @ (Law::LnGamma | Law::Poisson | Law::Binomial), shape) => {
                self.module.widely(args, |args| expand::draw(*law, args, shape, Precision::F64))
            }
            Op::Convert(Dtype::I64) if let Some(args) = self.scaled_uniform(inst) => {
                self.module.widely(&args, |args| {
                    let uniform = expand::draw(Law::Uniform, &args[..2], &ty.shape, Precision::F64);
                    expand::expand(&inst.op, &[uniform * args[2]], Precision::F64)
                })
            }
            op => expand::expand(op, args, self.module.options.precision),
        }
    }

    /// The key, the stream and n, if `inst` takes the integer part of n times a uniform draw. That is how random bits
    /// are drawn, and in `f32` all but the first 24 of them would be 0.
    fn scaled_uniform(&self, inst: &Inst) -> Option<Vec<Node>> {
        let source = self.env.source;
        let product = source.definition(inst.args[0]).filter(|product| product.op == Op::Binary(Binary::Mul))?;
        [[0, 1], [1, 0]].into_iter().find_map(|[uniform, scale]| {
            let draw = source.definition(product.args[uniform])?;
            let args = [&draw.args[..], &[product.args[scale]]].concat();
            matches!(draw.op, Op::Draw(Law::Uniform, _)).then(|| self.env.all(&args))
        })
    }

    /// Gives the loop's results and the status.
    fn run_loop(&mut self, inst: &'f Inst, limit: usize, args: &[Node]) -> Vec<Node> {
        let stacks = inst.results[args.len()..].iter().map(|&stack| Node::zeros(self.env.source.ty(stack)));
        let start: Vec<Node> = args[1..].iter().copied().chain(stacks).chain(self.status.nodes()).collect();
        let looped = repeat(args[0], limit, &start, |index, carried| {
            let mut state = carried.to_vec();
            self.status = Status::pop(&mut state);
            let stacks = state.split_off(args.len() - 1);
            let mut state = self.inline(&inst.regions[0], &[&[index], &state[..]].concat());
            let (rows, mut again) = (state.split_off(args.len()), state.remove(0));
            let put = |(&stack, row): (&Node, Node)| match limit {
                0 => stack,
                _ => stack.scatter(&[index], Combine::Set, row),
            };
            state.extend(stacks.iter().zip(rows).map(put));
            state.extend(self.status.nodes());
            // A replica that left early would keep the others waiting in a collective.
            if inst.has_effects && self.module.options.replicas == 1 {
                again = again & self.status.is_clear();
            }
            Step { again, state, rows: vec![] }
        });
        [vec![looped.trips], looped.state].concat()
    }

    /// Gives the callee's results and the status.
    fn call(&mut self, callee: &Shared<Function>, args: &[Node]) -> Vec<Node> {
        if self.module.special.contains_key(callee) {
            let results = trace::emit(Op::Call(callee.clone()), args, vec![]).unwrap_or_default();
            return [&results[..], &self.status.nodes()].concat();
        }
        if !self.module.callees.contains_key(callee) {
            let data = Survey::of(callee).data;
            match self.module.function(callee, &data, true) {
                Ok(lowered) => self.module.callees.insert(callee.clone(), (Shared::new(lowered), data)),
                Err(error) => return vec![trace::fail(error)],
            };
        }
        let (lowered, data) = &self.module.callees[callee];
        let data: Vec<Node> = data.iter().map(|tensor| self.data[tensor]).collect();
        trace::emit(Op::Call(lowered.clone()), &[&data, args, &self.status.nodes()].concat(), vec![])
            .unwrap_or_default()
    }
}
