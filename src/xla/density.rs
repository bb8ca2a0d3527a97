//! A model's density as a device computes it, and the modules that offer it.

use super::folder::{Entry, Folder};
use super::rows::{Sharded, Split};
use super::{manifest, Rows};
use crate::ir::{trace, Compare, Function, Node, Options, Unary, Window};
use crate::model::{Target, Variable};
use crate::optimize::{log_density_with_gradient, optimize};
use crate::Result;

pub(super) struct Density<'a> {
    target: &'a Target,
    split: Option<Split>,
    /// `(position, parts…) -> (ln density, valid, gradient)`.
    pub function: Function,
    parts: Vec<Sharded>,
    /// As [`Target::outputs`].
    pub outputs: Function,
}

impl<'a> Density<'a> {
    pub(super) fn new(target: &'a Target, rows: Option<&Rows>) -> Result<Density<'a>> {
        let split = rows.map(|rows| Split::new(rows, target)).transpose()?;
        let ((function, parts), outputs) = match &split {
            Some(split) => (split.density(target)?, split.outputs(target)?),
            None => ((log_density_with_gradient(&target.log_density)?, vec![]), target.outputs()?),
        };
        Ok(Density { target, split, function, parts, outputs: optimize(&outputs)? })
    }

    fn replicas(&self) -> usize {
        self.split.as_ref().map_or(1, Split::shards)
    }

    /// A module for every device, which takes the parts of the density first.
    pub(super) fn on_all_devices(&self, function: Function) -> Entry {
        Entry::new(function).on(self.replicas(), &self.parts)
    }

    /// A module for one device, which holds no rows that are split.
    pub(super) fn on_one_device(&self, function: Function) -> Result<Entry> {
        let own = self.split.as_ref().map(|split| split.without_rows(&function)).transpose()?;
        optimize(&own.unwrap_or(function)).map(Entry::new)
    }

    /// A module that draws a starting point from the prior.
    pub(super) fn prior(&self) -> Result<Entry> {
        let prior = self.target.prior_start()?;
        let own = self.split.as_ref().map(|split| split.widened(&prior).without_rows(&prior)).transpose()?;
        Ok(Entry::new(optimize(&own.unwrap_or(prior))?).named(["key", "stream"], ["position"]))
    }

    /// A module that takes a position, and fails a check that says why it has no density.
    pub(super) fn explanation(&self) -> Result<Entry> {
        let mut strict = self.target.strict()?;
        strict.body.results.clear();
        let (own, parts) = match &self.split {
            Some(split) => split.widened(&strict).checks(&strict)?,
            None => (strict, vec![]),
        };
        let checks = optimize(&with_position_last(&own, |results| results)?)?;
        Ok(Entry::new(checks).on(self.replicas(), &parts).named(["position"], [""; 0]))
    }

    /// Adds `log_density` and `variables`.
    pub(super) fn add_to(&self, folder: &mut Folder) -> Result<()> {
        let density = with_position_last(&self.function, |results| {
            let is_possible = results[1] & results[0].unary(Unary::Abs).compare(Compare::Lt, f64::INFINITY);
            vec![is_possible.select(results[0], f64::NEG_INFINITY), results[2]]
        })?;
        folder.add("log_density", self.on_all_devices(density).named(["position"], ["log_density", "gradient"]))?;

        let variables = &self.target.variables;
        let apart = with_position_last(&self.outputs, |joined| {
            let mut end = 0;
            let next = |variable: &Variable| {
                end += variable.size();
                joined[0].slice(Window::range(0, end - variable.size()..end)).reshape(&variable.shape)
            };
            variables.iter().map(next).collect()
        })?;
        folder.manifest.variables = variables.iter().map(|variable| self.described(variable)).collect();
        folder.add("variables", Entry::new(apart).named(["position"], variables.iter().map(|it| &it.address)))
    }

    fn described(&self, Variable { address, shape, .. }: &Variable) -> manifest::Variable {
        let graph = &self.target.program().graph;
        let id = graph.find(address).expect("a variable is a site");
        let coordinates = self.target.coordinates_of(id).map(|range| [range.start, range.end]);
        let line = graph.sites[id].location.to_string();
        manifest::Variable { address: address.clone(), shape: shape.clone(), line, coordinates }
    }
}

/// What `finish` makes of the results of `function`, whose first parameter becomes the last.
fn with_position_last(function: &Function, finish: impl FnOnce(Vec<Node>) -> Vec<Node>) -> Result<Function> {
    let mut params = function.types(&function.body.params);
    params.rotate_left(1);
    trace::function(&function.name, &params, Options::default(), |args| {
        let mut args = args.to_vec();
        args.rotate_right(1);
        finish(function.inline(&args))
    })
}
