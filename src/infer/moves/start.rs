//! Finds a sample of positive density for a chain to start from.

use super::passes::replay;
use super::Space;
use crate::address::Address;
use crate::backend::Compiled;
use crate::generative::run::{run, Policy};
use crate::infer::start::{first_start, unusable, Source};
use crate::ir::{branch, trace, Compare, Dtype, Node, Options, Tensor, Type};
use crate::lang::Key;
use crate::model::{started, Constraints, Part, Slot, Visit};
use crate::optimize::optimize;
use crate::{Choices, Error, ErrorKind, Result};

pub(super) struct Starts {
    /// `(key, stream, radius) -> sample`. Continuous choices come from a box of that radius on the unconstrained scale,
    /// or from the prior if it is 0. Discrete ones always come from the prior.
    candidate: Compiled,
    has_given: bool,
}

impl Starts {
    pub(super) fn new(space: &Space, start: Option<&Choices>) -> Result<Starts> {
        let none = Choices::new();
        let constraints = Constraints::new(space.program(), start.unwrap_or(&none)).map_err(unusable)?;
        let given = (0..space.roles.len())
            .map(|id| started(space.program(), &constraints, id, |flat| space.roles[id].drawn[flat]));
        let given: Vec<_> = given.collect::<Result<_>>().map_err(unusable)?;
        let params = [Dtype::I64, Dtype::I64, Dtype::F64].map(Type::scalar);
        let function = trace::function("start", &params, Options::default(), |args| {
            let key = Key::new(args[0], args[1]);
            let latents = || space.choices().filter(|&id| space.is_latent(id));
            let empty = |id: usize| {
                space.roles[id].observed.clone().map_or_else(|| Node::zeros(&space.site(id).ty), Node::data)
            };
            let drawn = replay(space.program(), latents().map(|id| (Slot::Values(id), empty(id))).collect(), |visit| {
                let id = visit.statement.site;
                let Some(latent) = space.pick(id, space.roles[id].drawn.clone()) else { return visit.read(empty(id)) };
                let mut value =
                    visit.read(latent.node()).select(random_value(visit, key, args[2]), visit.read(empty(id)));
                if let Some((values, flags)) = given[id].clone() {
                    value = visit.start_at(value, Node::data(values), Node::data(flags));
                }
                visit.write(Slot::Values(id), value);
                value
            });
            space.pack(&run(&space.layout, Policy::Given, args[0], &space.held(&drawn)))
        })?;
        // A check that is certain to fail does so now, for an observation or for a starting value.
        let optimized = optimize(&function).map_err(|error| {
            let address = error.address().and_then(|address| Address::parse(address).ok());
            let site = address.and_then(|address| space.program().graph.find(&address.path));
            let is_given = site.is_some_and(|id| given[id].is_some() && space.roles[id].observed.is_none());
            if is_given && error.kind() == ErrorKind::Data {
                return unusable(error);
            }
            error
        })?;
        Ok(Starts { candidate: Compiled::new(&optimized)?, has_given: start.is_some() })
    }

    pub(super) fn find(&self, space: &Space, key: u64) -> Result<Vec<Tensor>> {
        first_start(
            self.has_given,
            |source, stream| {
                let radius = if let Source::Box(radius) = source { radius } else { 0.0 };
                let args = [Tensor::scalar(key as i64), Tensor::scalar(stream as i64), Tensor::scalar(radius)];
                Ok(Some(match self.candidate.call(&args) {
                    Ok(sample) => impossibility(space, &sample).map_or(Ok(sample), Err),
                    Err(error) => Err(error),
                }))
            },
            |cause| cause,
        )
    }
}

fn random_value(visit: &mut Visit, key: Key, radius: Node) -> Node {
    let free_shape = visit.statement.distribution.as_ref().and_then(|it| it.free_shape.clone());
    let in_box = |visit: &mut Visit, shape: &[usize], radius: Node| {
        visit.constrain((visit.key(key).uniform(shape).0 * 2.0 - 1.0) * radius).0
    };
    let from_prior = radius.compare(Compare::Eq, 0.0);
    match (free_shape, visit.statement.part(Part::Draw).results.is_empty()) {
        (Some(shape), true) => in_box(visit, &shape, from_prior.select(2.0, radius)),
        (Some(shape), false) => {
            let arm =
                |side| vec![if side { visit.draw(key).unwrap_or(Node::POISON) } else { in_box(visit, &shape, radius) }];
            branch(from_prior, arm).pop().unwrap_or(Node::POISON)
        }
        (None, _) => visit.draw(key).unwrap_or_else(|| Node::zeros(&visit.statement.ty)),
    }
}

/// The first term that is not finite.
fn impossibility(space: &Space, sample: &[Tensor]) -> Option<Error> {
    space.slots.iter().zip(sample).find_map(|((slot, _), array)| {
        let &Slot::Terms(id) = slot else { return None };
        let (flat, term) = array.elements().enumerate().find(|(_, term)| !term.to_f64().is_finite())?;
        Some(space.site(id).error_at(flat, ErrorKind::Start, format!("its log density is {term}")))
    })
}
