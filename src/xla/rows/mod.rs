//! Splits the rows of a model's data across devices.
//!
//! The arrays that the user names become parameters, so that optimising the density turns its loops into array code
//! without folding them away. The [`analysis`] then proves that their rows are independent and only summed, and each
//! [`device`] gets a function for its own terms. The sum of those, and of their gradients, is one `all_reduce`.

mod analysis;
mod axes;
mod device;
mod known;
mod loops;
mod shard;
#[cfg(test)]
mod tests;

use std::panic::Location;

use self::analysis::{Analysis, Share};
pub(super) use self::shard::Sharded;
use crate::ir::{
    interpret, trace, Binary, Compare, Dtype, Env, Exchange, Function, Groups, Inst, Node, Op, Options, Replay, Tensor,
    Window,
};
use crate::model::{Kind, Target};
use crate::optimize::{derivative, optimize};
use crate::{autodiff, Error, ErrorKind, Real, Result};

/// The rows of data to split across devices, along the first axis of each array.
///
/// The posterior is that of the unsplit model. A model whose rows are not independent is refused.
#[derive(Clone, Debug)]
#[must_use]
pub struct Rows {
    shards: usize,
    sites: Vec<String>,
    inputs: Vec<(String, Result<Tensor>)>,
    location: crate::ir::Location,
}

impl Rows {
    /// So many shards of equal length, one for each device.
    #[track_caller]
    pub fn shards(count: usize) -> Rows {
        Rows { shards: count, sites: vec![], inputs: vec![], location: Location::caller() }
    }

    /// Splits an observed site.
    pub fn site(mut self, address: &str) -> Rows {
        self.sites.push(address.to_owned());
        self
    }

    /// Splits an array that the model is given, which is known by its elements. `name` is for errors.
    ///
    /// Other data is split too where it meets these rows, but is kept whole if the model needs it so.
    pub fn input(mut self, name: &str, array: impl Into<Real>) -> Rows {
        let traced = trace::function(name, &[], Options::default(), |_| vec![array.into().0]);
        let tensor = traced.and_then(|function| Ok(interpret(&function, vec![])?.remove(0)));
        self.inputs.push((name.to_owned(), tensor));
        self
    }
}

/// An array that is to be split.
#[derive(Clone)]
struct Source {
    name: String,
    /// The site that errors name.
    address: String,
    array: Tensor,
}

impl Source {
    fn rows(&self) -> usize {
        self.array.shape()[0]
    }

    fn refusal(&self, reason: &str) -> Error {
        let message = format!("the rows of `{}` cannot be split across devices: {reason}", self.name);
        Error::new(ErrorKind::Unsupported, message).for_address(&self.address)
    }
}

/// The arrays of one model that are to be split.
pub(super) struct Split {
    groups: Groups,
    sources: Vec<Source>,
}

impl Split {
    pub(super) fn new(rows: &Rows, target: &Target) -> Result<Split> {
        Split::of(rows, target).map_err(|error| error.at(rows.location))
    }

    fn of(rows: &Rows, target: &Target) -> Result<Split> {
        let setting = |message: String| Error::new(ErrorKind::Setting, message);
        let (groups, program, mut sources) = (Groups::all(rows.shards)?, target.program(), vec![]);
        for address in &rows.sites {
            let id = program.lookup(address, &[Kind::Choice])?;
            let (site, shards) = (&program.graph.sites[id], rows.shards);
            let array =
                target.observed(id).ok_or_else(|| site.error(ErrorKind::Setting, "only an observed site is split"))?;
            if array.shape().first().is_none_or(|&rows| rows < shards) {
                let message = format!("its shape is {:?}, which has too few rows for {shards} shards", array.shape());
                return Err(site.error(ErrorKind::Setting, message));
            }
            sources.push(Source { name: address.clone(), address: address.clone(), array: array.clone() });
        }
        let lens: Vec<usize> = sources.iter().map(Source::rows).collect();
        if lens.is_empty() {
            return Err(setting("name an observed site to split, by `Rows::site`".into()));
        }
        for (name, array) in &rows.inputs {
            let array = array.clone()?;
            let Some(site) = lens.iter().position(|len| array.shape().first() == Some(len)) else {
                return Err(setting(format!(
                    "`{name}` has shape {:?}, but the sites have {lens:?} rows",
                    array.shape()
                )));
            };
            // The model holds a copy for each kind of element as which it uses the array.
            let before = sources.len();
            target.log_density.walk(&target.log_density.body, &mut |inst| match &inst.op {
                Op::Data(data) if is_copy(data, &array) => {
                    sources.push(Source { name: name.clone(), address: rows.sites[site].clone(), array: data.clone() });
                }
                _ => {}
            });
            if sources.len() == before {
                return Err(setting(format!("the model uses no array with the shape and the elements of `{name}`")));
            }
        }
        Ok(Split { groups, sources })
    }

    pub(super) fn shards(&self) -> usize {
        self.groups.replicas()
    }

    /// `(position, parts…) -> (ln density, valid, gradient)`, which are the same on all devices, and the arrays whose
    /// parts it takes.
    pub(super) fn density(&self, target: &Target) -> Result<(Function, Vec<Sharded>)> {
        // This reports faults in the data as a native fit does.
        optimize(&target.log_density)?;
        let (terms, arrays) = self.on_device(&target.log_density, Share::Term)?;
        let active: Vec<bool> = (0..terms.body.params.len()).map(|k| k == 0).collect();
        let own = derivative(&terms, |terms, options| autodiff::gradient(terms, &active, options))?;
        let total = trace::function(&own.name, &own.types(&own.body.params), Options::default(), |args| {
            let own = own.inline(args);
            let packed = Node::concat(&[own[0].flatten(), (!own[1]).convert(Dtype::F64).flatten(), own[2]], 0);
            let sums = packed.exchange(Exchange::AllReduce(Binary::Add), &self.groups);
            let [density, invalid] = [0i64, 1].map(|k| sums.gather(&[k.into()]));
            vec![density, invalid.compare(Compare::Eq, 0.0), sums.slice(Window::range(0, 2..2 + target.dimension))]
        })?;
        Ok((optimize(&total)?, arrays))
    }

    /// The same split, and of all other data in `function` that has as many rows. So none of that can stay whole.
    pub(super) fn widened(&self, function: &Function) -> Split {
        let mut sources = self.sources.clone();
        function.walk(&function.body, &mut |inst| {
            let Op::Data(data) = &inst.op else { return };
            let alike = self.sources.iter().find(|source| data.shape().first() == Some(&source.rows()));
            if let Some(source) = alike.filter(|_| sources.iter().all(|source| source.array != *data)) {
                sources.push(Source { array: data.clone(), ..source.clone() });
            }
        });
        Split { groups: self.groups.clone(), sources }
    }

    /// The checks of `function` that fall to one device, and the arrays whose parts it then takes too.
    pub(super) fn checks(&self, function: &Function) -> Result<(Function, Vec<Sharded>)> {
        self.on_device(function, Share::Term)
    }

    /// `function`, if a device can run it without the rows. It may use summaries of them.
    pub(super) fn without_rows(&self, function: &Function) -> Result<Function> {
        let (own, arrays) = self.on_device(function, Share::Whole)?;
        if arrays.len() > 1 {
            return Err(self.sources[0].refusal(WHOLE));
        }
        trace::function(&own.name, &function.types(&function.body.params), Options::default(), |args| {
            own.inline(&[args, &[Node::data(arrays[0].part(0))]].concat())
        })
    }

    /// [`Target::outputs`], unless a variable depends on the rows.
    pub(super) fn outputs(&self, target: &Target) -> Result<Function> {
        let (outputs, graph) = (target.outputs()?, &target.program().graph);
        self.without_rows(&outputs).map_err(|error| {
            let joined = outputs.definition(outputs.body.results[0]).filter(|_| target.variables.len() > 1);
            let parts = joined.map_or(&outputs.body.results, |concat| &concat.args);
            let needs_rows = |&(_, &part): &(_, _)| {
                let mut alone = outputs.clone();
                alone.body.results = vec![part];
                self.without_rows(&alone).is_err()
            };
            let variable = target.variables.iter().zip(parts).find(needs_rows);
            let message = "it is kept with each draw, but depends on rows that are split; compute it from the draws";
            let site = variable.and_then(|(variable, _)| graph.find(&variable.address));
            site.map_or(error, |id| graph.sites[id].error(ErrorKind::Unsupported, message))
        })
    }

    fn on_device(&self, function: &Function, share: Share) -> Result<(Function, Vec<Sharded>)> {
        let general = derivative(&self.taking_rows(function)?, |simplified, _| Ok(simplified.clone()))?;
        let analysis = Analysis::of(&general, &self.sources)?;
        if let Some(&result) =
            general.body.results.iter().find(|&&it| ![Share::Whole, share].contains(&analysis.share(it)))
        {
            return Err(analysis.source(result).expect("it is split").refusal(WHOLE));
        }
        let params = &general.body.params[..function.body.params.len()];
        let (own, arrays) = device::function(&analysis, params, share, self.shards())?;
        refuse_whole_rows(&analysis, &own).map(|()| (own, arrays))
    }

    /// `function` with the sources as further parameters.
    fn taking_rows(&self, function: &Function) -> Result<Function> {
        let mut types = function.types(&function.body.params);
        types.extend(self.sources.iter().map(|source| source.array.ty().clone()));
        trace::function(&function.name, &types, Options::default(), |args| {
            let (args, arrays) = args.split_at(function.body.params.len());
            Parameterize { env: Env::new(function), sources: &self.sources, arrays }.inline(&function.body, args)
        })
    }
}

const WHOLE: &str = "every device would need all of them here, as when a row depends on others";

fn is_copy(data: &Tensor, array: &Tensor) -> bool {
    data.shape() == array.shape() && data.elements().map(|x| x.to_f64()).eq(array.elements().map(|x| x.to_f64()))
}

/// Fails at the first instruction of a device's function that reads all the rows, or data that is as good as that.
fn refuse_whole_rows(analysis: &Analysis, own: &Function) -> Result<()> {
    let general = analysis.function;
    let values = general.body.params.iter().chain(general.insts(&general.body).flat_map(|inst| &inst.results));
    let rows: Vec<_> = values.filter_map(|&it| Some((analysis.known.stored(it)?, analysis.source(it)?))).collect();
    let source = |value| match &own.definition(value)?.op {
        Op::Data(data) => rows.iter().find(|(tensor, _)| *tensor == data).map(|&(_, source)| source),
        _ => None,
    };
    let reader =
        own.insts(&own.body).find_map(|inst| Some(inst.uses().find_map(&source)?.refusal(WHOLE).at(inst.location)));
    reader.map_or(Ok(()), Err)
}

struct Parameterize<'f> {
    env: Env<'f>,
    sources: &'f [Source],
    arrays: &'f [Node],
}

impl<'f> Replay<'f> for Parameterize<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        let Op::Data(data) = &inst.op else { return self.copy(inst) };
        match self.sources.iter().position(|source| source.array == *data) {
            Some(k) => self.env.set(inst.results[0], self.arrays[k]),
            None => self.copy(inst),
        }
    }
}
