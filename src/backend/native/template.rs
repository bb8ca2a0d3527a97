//! Keeps a function that holds no data, such as a sampler, as it stands after the passes and emission.
//!
//! The [cache](super::cache) spares a later fit only Cranelift, and a sampler is many times the size of most models. So it is
//! optimised and emitted with stand-ins for its callees and checks, and each fit links in its own. The key spells out the
//! whole function with those stand-ins, which is all that the passes are shown.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use super::memory::Content;
use super::unit::{Interface, Unit};
use super::{best_kernels, Program};
use crate::ir::{
    drop_dead_code, trace, Block, Check, Env, Function, Inst, Node, Op, Options, Replay, Severity, Shared, Strategy,
    Type, Value,
};
use crate::optimize::journal::without;
use crate::optimize::optimize;
use crate::{Error, ErrorKind, Result};

const MAX_TEMPLATES: usize = 8;
/// The most tokens in a key, and the most elements of the arrays that the passes computed.
const MAX_SIZE: usize = 1 << 17;

static NEWEST_FIRST: Mutex<VecDeque<Arc<Template>>> = Mutex::new(VecDeque::new());

/// `function`, optimised and compiled. Its callees are compiled as they stand.
pub(super) fn optimized_program(function: &Function) -> Result<Program> {
    let function = drop_dead_code(function)?;
    let mut outline = Outline::default();
    // What fails with stand-ins gives its own error without them.
    match outline.block(&function, &function.body).and_then(|()| Template::of(&function, &outline)) {
        Some(template) => template.link(&outline),
        None => Program::new(&optimize(&function)?, best_kernels()),
    }
}

#[derive(Clone, PartialEq)]
enum Token {
    Op(Op),
    Call(usize),
    Check(usize, Severity, usize),
    Block(Strategy),
    Use(Value),
    Define(Value, Type),
    Yield,
    End,
}

/// A function as tokens, which number its callees and checks.
#[derive(Default)]
struct Outline {
    tokens: Vec<Token>,
    callees: Vec<Shared<Function>>,
    checks: Vec<Shared<Check>>,
}

fn number<T>(list: &mut Vec<Shared<T>>, item: &Shared<T>) -> usize {
    list.iter().position(|listed| listed == item).unwrap_or_else(|| {
        list.push(item.clone());
        list.len() - 1
    })
}

impl Outline {
    /// Gives `None` for what holds the user's data or code. So it does for a parallel loop, which is a program of its own.
    fn block(&mut self, function: &Function, block: &Block) -> Option<()> {
        let define = |&value: &Value| Token::Define(value, function.ty(value).clone());
        self.tokens.push(Token::Block(Some(block.strategy).filter(|&strategy| strategy != Strategy::Parallel)?));
        self.tokens.extend(block.params.iter().map(define));
        for Inst { op, args, regions, results, location: _, has_effects: _ } in function.insts(block) {
            self.tokens.push(match op {
                Op::Data(_) | Op::Custom(_) => return None,
                _ if self.tokens.len() > MAX_SIZE => return None,
                Op::Call(callee) => Token::Call(number(&mut self.callees, callee)),
                Op::Check(check) => Token::Check(number(&mut self.checks, check), check.severity, check.rank),
                op => Token::Op(op.clone()),
            });
            self.tokens.extend(args.iter().copied().map(Token::Use));
            regions.iter().try_for_each(|region| self.block(function, region))?;
            self.tokens.extend(results.iter().map(define));
        }
        self.tokens.push(Token::Yield);
        self.tokens.extend(block.results.iter().copied().map(Token::Use).chain([Token::End]));
        Some(())
    }
}

struct Template {
    key: Vec<Token>,
    unit: Unit,
    interface: Interface,
    /// These two follow the numbers of the key.
    callees: Vec<Interface>,
    checks: Vec<Shared<Check>>,
}

impl Template {
    fn of(function: &Function, outline: &Outline) -> Option<Arc<Template>> {
        let kept = || NEWEST_FIRST.lock().unwrap_or_else(PoisonError::into_inner);
        let found = kept().iter().find(|template| template.key == outline.tokens).cloned();
        let template = found.or_else(|| Template::new(function, outline).ok().map(Arc::new))?;
        let data_len = |content: &Content| match content {
            Content::Data { words, .. } => words.len(),
            Content::Tensor(tensor) => tensor.ty().len(),
            _ => 0,
        };
        if template.unit.memory.cells.iter().map(data_len).sum::<usize>() <= MAX_SIZE {
            let mut kept = kept();
            kept.retain(|other| !Arc::ptr_eq(other, &template));
            kept.push_front(template.clone());
            kept.truncate(MAX_TEMPLATES);
        }
        Some(template)
    }

    fn new(function: &Function, outline: &Outline) -> Result<Template> {
        let callees: Vec<_> = outline.callees.iter().map(|callee| stand_in(callee)).collect::<Result<_>>()?;
        let check = |check: &Shared<Check>| Shared::new(Check { describe: Box::new(|_| unlinked()), ..**check });
        let checks: Vec<_> = outline.checks.iter().map(check).collect();
        let detach = Detach { env: Env::new(function), outline, callees: &callees, checks: &checks };
        // All models share it, whichever rewrites they switch off.
        let optimized = without(Default::default(), || optimize(&detach.run(Options::default())?))?;

        let mut unit = Unit::new(best_kernels());
        let interfaces: Vec<Interface> = callees.iter().map(|callee| unit.declare(callee)).collect();
        unit.callees.extend(callees.into_iter().zip(interfaces.iter().cloned()));
        let interface = unit.compile(&optimized)?;
        if !unit.checks.iter().all(|site| checks.contains(&site.check)) {
            return Err(unlinked());
        }
        Ok(Template { key: outline.tokens.clone(), unit, interface, callees: interfaces, checks })
    }

    fn link(&self, outline: &Outline) -> Result<Program> {
        let mut unit = self.unit.clone();
        unit.checks.iter_mut().for_each(|site| site.check = swapped(&site.check, &self.checks, &outline.checks));
        for (callee, interface) in outline.callees.iter().zip(&self.callees) {
            unit.implement(callee, interface)?;
        }
        Program::of(unit, self.interface.clone())
    }
}

fn unlinked() -> Error {
    Error::new(ErrorKind::Internal, "a stand-in was not replaced")
}

/// A function with the signature of `callee`. It always fails, so no pass can take its results for the callee's.
fn stand_in(callee: &Function) -> Result<Shared<Function>> {
    let body = |_: &[Node]| {
        Node::from(false).check(Severity::Fatal, &[], |_| unlinked());
        callee.types(&callee.body.results).iter().map(Node::zeros).collect()
    };
    trace::function("stand_in", &callee.types(&callee.body.params), Options::default(), body).map(Shared::new)
}

/// What has the position in `to` that `item` has in `from`.
fn swapped<T>(item: &Shared<T>, from: &[Shared<T>], to: &[Shared<T>]) -> Shared<T> {
    to[from.iter().position(|listed| listed == item).expect("it is numbered")].clone()
}

struct Detach<'f> {
    env: Env<'f>,
    outline: &'f Outline,
    callees: &'f [Shared<Function>],
    checks: &'f [Shared<Check>],
}

impl<'f> Replay<'f> for Detach<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        let op = match &inst.op {
            Op::Call(callee) => Op::Call(swapped(callee, &self.outline.callees, self.callees)),
            Op::Check(check) => Op::Check(swapped(check, &self.outline.checks, self.checks)),
            _ => return self.copy(inst),
        };
        let results = trace::emit(op, &self.env.all(&inst.args), vec![]).unwrap_or_default();
        self.env.set_all(&inst.results, &results);
    }
}
