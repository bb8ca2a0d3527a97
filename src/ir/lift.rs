//! Makes a function of a region or of a closure. What it captures becomes further parameters, except literals.

use rustc_hash::FxHashMap;

use super::{trace, Block, Function, Inst, InstId, Node, Op, Type, Value, ValueInfo};
use crate::{Error, ErrorKind};

/// A function that takes the parameters of the region that it was, and then `captures`.
pub(crate) struct Lifted<T> {
    pub function: Function,
    pub captures: Vec<T>,
}

/// Traces `body`, which may use the values around it, into a function and not into the current block. `user` names what
/// cannot hold a site. Gives `None` once the trace has failed.
pub(crate) fn lift(user: &str, params: &[Type], body: impl FnOnce(&[Node]) -> Vec<Node>) -> Option<Lifted<Node>> {
    let block = trace::region(params, None, body).0;
    let lifted = trace::attempt(|tracer| {
        let Lifted { function, captures } = tracer.builder.function.lift(&block);
        function.refuse_sites(user)?;
        Ok(Lifted { function, captures: tracer.nodes(&captures) })
    });
    lifted.filter(|_| !trace::failed())
}

impl Function {
    pub(crate) fn lift(&self, block: &Block) -> Lifted<Value> {
        let function = Function { name: self.name.clone(), body: Block::default(), values: vec![], insts: vec![] };
        let mut copier = Copier { source: self, function, values: FxHashMap::default() };
        let (mut literals, mut captures) = (vec![], vec![]);
        for &value in &block.captures {
            match self.definition(value) {
                Some(inst @ Inst { op: Op::Const(_) | Op::Data(_) | Op::Iota(_), .. }) => {
                    literals.push(copier.inst(inst))
                }
                _ => captures.push(value),
            }
        }
        let captured = copier.define(&captures, None);
        let mut body = Block { captures: vec![], strategy: Default::default(), ..copier.block(block) };
        body.params.extend(captured);
        body.insts.splice(..0, literals);
        Lifted { function: Function { body, ..copier.function }, captures }
    }

    /// The function of one instruction, which has a result.
    pub(crate) fn lift_inst(&self, inst: &Inst) -> Lifted<Value> {
        let mut captures: Vec<Value> = inst.uses().collect();
        captures.sort_unstable();
        captures.dedup();
        let insts = self.values[inst.results[0].index()].definition.into_iter().collect();
        self.lift(&Block { insts, results: inst.results.clone(), captures, ..Block::default() })
    }

    /// Fails at the first `sample!`, `record!` or `factor!`, none of which `user` can hold.
    pub(crate) fn refuse_sites(&self, user: &str) -> crate::Result<()> {
        let mut first = None;
        self.walk(&self.body, &mut |inst| first = first.or(matches!(inst.op, Op::Effect { .. }).then_some(inst)));
        let message = format!("{user} cannot hold a `sample!`, `record!` or `factor!`; move it outside");
        first.map_or(Ok(()), |site| Err(Error::new(ErrorKind::Unsupported, message).at(site.location)))
    }
}

/// Copies under new numbers. Unlike a replay, it needs no trace of its own, so it can read the one in progress.
struct Copier<'f> {
    source: &'f Function,
    function: Function,
    values: FxHashMap<Value, Value>,
}

impl Copier<'_> {
    fn define(&mut self, values: &[Value], definition: Option<InstId>) -> Vec<Value> {
        for &value in values {
            self.values.insert(value, Value(self.function.values.len() as u32));
            self.function.values.push(ValueInfo { definition, ..self.source.values[value.index()].clone() });
        }
        self.all(values)
    }

    fn all(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|value| self.values[value]).collect()
    }

    fn inst(&mut self, inst: &Inst) -> InstId {
        let regions = inst.regions.iter().map(|region| self.block(region)).collect();
        let id = InstId(self.function.insts.len() as u32);
        let (args, results) = (self.all(&inst.args), self.define(&inst.results, Some(id)));
        self.function.insts.push(Inst { op: inst.op.clone(), args, regions, results, ..*inst });
        id
    }

    fn block(&mut self, block: &Block) -> Block {
        let (source, params) = (self.source, self.define(&block.params, None));
        let insts = source.insts(block).map(|inst| self.inst(inst)).collect();
        let mut captures = self.all(&block.captures);
        captures.sort_unstable();
        Block { params, insts, results: self.all(&block.results), captures, strategy: block.strategy }
    }
}
