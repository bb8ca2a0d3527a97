//! Restructures the loops that the reverse sweep should not simply tape.

use super::activity::{among, varying};
use super::{checkpoint, parallel};
use crate::ir::{trace, Env, Function, Inst, Lifted, Node, Op, Options, Replay};
use crate::Result;

/// `function` with long loops cut into blocks, and with parallel sums giving their own gradients; `None` if it has neither.
pub(super) fn prepare(function: &Function, active: &[bool]) -> Result<Option<Function>> {
    let mut has_work = false;
    function.walk(&function.body, &mut |inst| {
        has_work |= function.runs_in_parallel(inst) || checkpoint::is_candidate(function, inst);
    });
    has_work.then(|| Prepare::new(function, active).run(Options::default())).transpose()
}

struct Prepare<'f> {
    env: Env<'f>,
    varying: Vec<bool>,
}

impl<'f> Prepare<'f> {
    fn new(source: &'f Function, active: &[bool]) -> Prepare<'f> {
        Prepare { env: Env::new(source), varying: varying(source, active) }
    }

    /// Prepares the loops inside `inst` first, since what they keep counts towards its own tape.
    fn restructure(&mut self, inst: &Inst) -> Result<Vec<Node>> {
        let Lifted { function, captures } = self.env.source.lift_inst(inst);
        let (args, active) = (self.env.all(&captures), among(&self.varying, &captures));
        let is_parallel = self.env.source.runs_in_parallel(inst);
        let alone =
            trace::function(&function.name, &function.types(&function.body.params), Options::default(), |args| {
                let mut inner = Prepare::new(&function, &active);
                inner.env.set_all(&function.body.params, args);
                function.insts(&function.body).for_each(|inst| inner.copy(inst));
                inner.env.all(&function.body.results)
            })?;
        if is_parallel {
            return parallel::with_gradient(&alone, &args, &active);
        }
        checkpoint::if_it_pays(&alone, &args, &active)
    }
}

impl<'f> Replay<'f> for Prepare<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        let source = self.env.source;
        let varies = matches!(inst.op, Op::Loop { .. }) && among(&self.varying, &inst.results).contains(&true);
        if !varies || !(source.runs_in_parallel(inst) || checkpoint::is_candidate(source, inst)) {
            return self.copy(inst);
        }
        let results = self.restructure(inst).unwrap_or_else(|error| vec![trace::fail(error)]);
        self.env.set_all(&inst.results, &results);
    }
}

/// The one loop of a function that [`Function::lift_inst`] made, and an environment in which all that it reads is set.
pub(super) fn open<'f>(alone: &'f Function, args: &[Node]) -> (&'f Inst, Env<'f>) {
    let (inst, mut env) = (alone.definition(alone.body.results[0]).expect("a loop gives the results"), Env::new(alone));
    env.set_all(&alone.body.params, args);
    alone.insts(&alone.body).filter(|literal| literal.regions.is_empty()).for_each(|literal| env.copy(literal));
    trace::locate(inst.location);
    (inst, env)
}
