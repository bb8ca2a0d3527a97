//! The lowerings of `simulate`, `generate` and `assess`.
//!
//! ```text
//! (key, (values, given) for each choice) -> (score, weight, (values, reached?) for each choice and record)
//! ```
//!
//! `simulate` takes only the key. `given` and `reached` flag elements; a site that is always present has no `reached`.

use std::sync::Arc;

use super::trace::{Entry, Trace, STORED};
use crate::backend::Compiled;
use crate::ir::{branch, trace, Binary, Compare, Dtype, Node, Options, Tensor, Type};
use crate::lang::Key;
use crate::model::{
    lower, Checked, Constraints, Dependence, Kind, Operation, Part, Program, Slot, Statement, Treatment, Visit,
};
use crate::optimize::optimize;
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Simulate,
    Generate,
    Assess,
}

pub(super) struct Kernel {
    mode: Mode,
    code: Compiled,
}

impl Kernel {
    pub(super) fn new(program: &Program, mode: Mode) -> Result<Kernel> {
        let constrained = || program.sites(mode.constrained());
        let arrays = constrained().flat_map(|(_, site)| [site.ty.clone(), Type::new(Dtype::Bool, &site.ty.shape)]);
        let params: Vec<Type> = [Type::scalar(Dtype::I64)].into_iter().chain(arrays).collect();
        let function = trace::function(&program.function.name, &params, Options::default(), |args| {
            let mut inputs = vec![None; program.graph.sites.len()];
            for ((id, _), pair) in constrained().zip(args[1..].chunks(2)) {
                inputs[id] = Some(Input { values: pair[0], given: pair[1] });
            }
            let mut arrays = vec![];
            for (id, site) in program.sites(STORED) {
                arrays.push((Slot::Values(id), Node::zeros(&site.ty)));
                if !site.always_present {
                    arrays.push((Slot::Reached(id), Node::from(false).broadcast(&site.ty.shape)));
                }
            }
            let (key, choices) = (Key::new(args[0], 0i64.into()), program.dependence(|_| true));
            let scalars = [(Slot::Score, 0.0.into()), (Slot::Weight, 0.0.into()), (Slot::Valid, true.into())];
            let run = Run { program, mode, key, inputs, choices };
            let state = lower(program, &run, scalars.into_iter().chain(arrays.iter().copied()));
            let sums =
                [Slot::Score, Slot::Weight].map(|sum| state[&Slot::Valid].select(state[&sum], f64::NEG_INFINITY));
            sums.into_iter().chain(arrays.iter().map(|(slot, _)| state[slot])).collect()
        })?;
        Ok(Kernel { mode, code: Compiled::new(&optimize(&function)?)? })
    }

    /// Gives the trace and the weight.
    pub(super) fn run(&self, program: &Arc<Program>, constraints: &Constraints, key: u64) -> Result<(Trace, f64)> {
        let mut args = vec![Tensor::scalar(key as i64)];
        for (id, site) in program.sites(self.mode.constrained()) {
            let flags = |all| Tensor::full(&site.ty.shape, all);
            args.extend(match constraints.get(id) {
                Some(it) => [it.values.clone(), it.given.clone().unwrap_or_else(|| flags(true))],
                None => [Tensor::zeros(&site.ty), flags(false)],
            });
        }
        let mut results = self.code.call(&args)?.into_iter();
        let mut next = || results.next().expect("the kernel gives a result for each slot");
        let (score, weight) = (next().get(0).to_f64(), next().get(0).to_f64());
        let entries = program.graph.sites.iter().map(|site| {
            let entry = || Entry { values: next(), reached: (!site.always_present).then(&mut next) };
            STORED.contains(&site.kind).then(entry)
        });
        Ok((Trace::new(program.clone(), entries.collect(), score), weight))
    }
}

impl Mode {
    /// The kinds of site that take constraints.
    fn constrained(self) -> &'static [Kind] {
        match self {
            Mode::Simulate => &[],
            Mode::Generate | Mode::Assess => &[Kind::Choice],
        }
    }
}

#[derive(Clone, Copy)]
struct Input {
    values: Node,
    given: Node,
}

struct Run<'p> {
    program: &'p Program,
    mode: Mode,
    key: Key,
    inputs: Vec<Option<Input>>,
    choices: Dependence,
}

impl Run<'_> {
    fn store(&self, visit: &mut Visit, value: Node) {
        visit.write(Slot::Values(visit.statement.site), value);
        if !visit.site.always_present {
            visit.write(Slot::Reached(visit.statement.site), true.into());
        }
    }

    /// A draw that is needed only for the events that are not `given`.
    fn draw(&self, visit: &mut Visit, given: Node) -> Node {
        visit.draw(self.key).unwrap_or_else(|| {
            let name = visit.statement.distribution.as_ref().map(|it| it.name.clone()).unwrap_or_default();
            let message = format!("{name} is not normalised and cannot be drawn from; give this site a value");
            visit.require(given, &[], move |_| Error::new(ErrorKind::Unsupported, message.clone()));
            Node::zeros(&visit.statement.ty)
        })
    }

    /// The value under constraints, and which of its events they fix.
    fn constrained(&self, visit: &mut Visit, input: Input) -> (Node, Node) {
        let (fixed, events) = (visit.read(input.values), visit.read_events(input.given));
        if self.mode == Mode::Assess {
            let message = "no value is given, and `assess` needs one for each site that the model reaches";
            visit.require(events, &[], move |_| Error::new(ErrorKind::Address, message));
            visit.check_support(fixed, None);
            return (fixed, events);
        }
        visit.check_support(fixed, Some(events));
        let value = branch(events.reduce_all(Binary::And), |is_whole| {
            vec![if is_whole { fixed } else { visit.read(input.given).select(fixed, self.draw(visit, events)) }]
        });
        (value.first().copied().unwrap_or(Node::POISON), events)
    }
}

impl Operation for Run<'_> {
    fn writes(&self, statement: &Statement, kind: Kind) -> Vec<Slot> {
        let (id, is_scored) = (statement.site, matches!(kind, Kind::Choice | Kind::Factor));
        let slots = [
            (Slot::Score, is_scored),
            (Slot::Weight, is_scored && self.mode == Mode::Generate),
            (Slot::Values(id), STORED.contains(&kind)),
            (Slot::Reached(id), STORED.contains(&kind) && !self.program.graph.sites[id].always_present),
        ];
        slots.into_iter().filter_map(|(slot, is_written)| is_written.then_some(slot)).collect()
    }

    fn choice(&self, visit: &mut Visit) -> Node {
        visit.check_parameters();
        let (value, fixed) = match self.inputs[visit.statement.site] {
            Some(input) => self.constrained(visit, input),
            None => (self.draw(visit, false.into()), false.into()),
        };
        let terms = visit.log_density(value);
        visit.add(Slot::Score, terms);
        if self.mode == Mode::Generate {
            visit.add(Slot::Weight, fixed.select(terms, 0.0));
        }
        self.store(visit, value);
        value
    }

    fn term(&self, visit: &mut Visit, kind: Kind, value: Node) {
        if kind == Kind::Record {
            return self.store(visit, value);
        }
        let is_number = value.compare(Compare::Eq, value);
        visit.require(is_number, &[], |_| Error::new(ErrorKind::Parameter, "its log weight is NaN"));
        visit.add(Slot::Score, value);
        if self.mode == Mode::Generate {
            visit.add(Slot::Weight, value);
        }
    }

    fn treat(&self, check: &Checked) -> Treatment {
        match check.within {
            Some((_, Part::Support)) if self.mode == Mode::Simulate => Treatment::Drop,
            Some((statement, Part::Support)) if self.choices.moves_support(statement) => Treatment::Flag,
            _ => Treatment::Keep,
        }
    }
}
