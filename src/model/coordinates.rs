//! Splits a model's random choices into observations and latents, and lays the latents out in one flat vector.

use std::ops::Range;

use super::constraints::{Constraint, Constraints};
use super::declaration::Kind;
use super::graph::{Site, SiteId};
use super::presence::{presence, Presence};
use super::{Choices, Program};
use crate::address::element_name;
use crate::ir::{element_count, Combine, Dtype, Node, Tensor, Type, Window};
use crate::{ErrorKind, Result};

pub(super) struct Coordinates {
    /// One for each site.
    pub roles: Vec<Role>,
    pub dimension: usize,
}

#[derive(Default)]
pub(super) struct Role {
    /// The given values, with the site's type.
    pub observed: Option<Tensor>,
    pub latent: Option<Latent>,
    /// For a latent or a record, which elements are part of a draw, unless all are.
    pub drawn: Option<Vec<bool>>,
    /// For a record, whether latents decide which elements are reached.
    pub varies: bool,
}

pub(crate) struct Latent {
    /// Its part of the position.
    pub range: Range<usize>,
    /// The whole site on the unconstrained scale: the loop axes, then the free shape of one instance.
    pub free_shape: Vec<usize>,
    /// The offset in that array of each coordinate, unless they fill it.
    offsets: Option<Tensor>,
    /// Flags for the elements that are observed, if any is.
    pub given: Option<Tensor>,
}

impl Coordinates {
    pub(super) fn new(program: &Program, given: &Choices) -> Result<Coordinates> {
        let constraints = Constraints::new(program, given)?;
        let presence = presence(program, &constraints)?;
        let mut coordinates = Coordinates { roles: vec![], dimension: 0 };
        for (id, (site, presence)) in program.graph.sites.iter().zip(presence).enumerate() {
            let role = match (site.kind, presence) {
                (Kind::Choice, Presence::Varies { latent, element }) => {
                    let message = format!(
                        "whether this site is reached depends on the latent `{0}`, but NUTS and HMC need the same sites \
                         in every run; sample it on every path, or move `{0}` by `Resimulate`",
                        program.graph.sites[latent].path
                    );
                    return Err(match element.filter(|_| program.graph.statements_of(id).all(|it| it.depth > 0)) {
                        Some(flat) => site.error_at(flat, ErrorKind::Unsupported, message),
                        None => site.error(ErrorKind::Unsupported, message),
                    });
                }
                (Kind::Choice, presence) => {
                    constraints.check_reached(id, |flat| presence.has(flat))?;
                    coordinates.choice(program, id, constraints.get(id), &presence)?
                }
                (_, Presence::Only(flags)) => Role { drawn: Some(flags), ..Role::default() },
                (_, presence) => Role { varies: matches!(presence, Presence::Varies { .. }), ..Role::default() },
            };
            coordinates.roles.push(role);
        }
        Ok(coordinates)
    }

    fn choice(
        &mut self,
        program: &Program,
        id: SiteId,
        given: Option<&Constraint>,
        presence: &Presence,
    ) -> Result<Role> {
        let site = &program.graph.sites[id];
        let observed = given.map(|given| given.values.clone());
        let drawn: Option<Vec<bool>> = match (given, presence) {
            (Some(Constraint { given: None, .. }), _) => return Ok(Role { observed, ..Role::default() }),
            (None, Presence::Everywhere) => None,
            _ => Some((0..site.ty.len()).map(|k| presence.has(k) && !given.is_some_and(|it| it.gives(k))).collect()),
        };
        let first_drawn = drawn.as_ref().map_or((site.ty.len() > 0).then_some(0), |it| it.iter().position(|&is| is));
        let free_shape = match (free_shape(program, id)?, first_drawn) {
            (Some(shape), _) if first_drawn.is_some() || given.is_none() => shape,
            (None, Some(flat)) => {
                let message = match site.ty.dtype {
                    Dtype::F64 => {
                        "this choice is not observed, and NUTS and HMC cannot move it, since censoring or extra zeros \
                         give it point masses; give its value, or move it by `Resimulate`"
                    }
                    _ => {
                        "this discrete choice is not observed, and NUTS and HMC move only continuous ones; give its \
                         value, sum it out with `factor!`, or move it by `Gibbs` or `Resimulate`"
                    }
                };
                return Err(match given {
                    Some(_) => {
                        let message = format!("{message}; if it is missing, `Missing::dropped` leaves it out");
                        site.error_at(flat, ErrorKind::Unsupported, message)
                    }
                    None => site.error(ErrorKind::Unsupported, message),
                });
            }
            _ => return Ok(Role { observed: observed.or_else(|| Some(Tensor::zeros(&site.ty))), ..Role::default() }),
        };
        let given = given.and_then(|given| given.given.clone());
        let latent = Latent { given, ..Latent::new(site, free_shape, drawn.as_deref(), self.dimension) };
        self.dimension = latent.range.end;
        Ok(Role { observed, latent: Some(latent), drawn, varies: false })
    }

    pub(super) fn latents(&self) -> impl Iterator<Item = (SiteId, &Latent)> {
        self.roles.iter().enumerate().filter_map(|(id, role)| Some((id, role.latent.as_ref()?)))
    }
}

/// The shape of a whole site on the unconstrained scale; `None` if it is discrete or has point masses.
pub(crate) fn free_shape(program: &Program, id: SiteId) -> Result<Option<Vec<usize>>> {
    let site = &program.graph.sites[id];
    let mut shapes = program.graph.statements_of(id).map(|statement| {
        let own = statement.distribution.as_ref().and_then(|it| it.free_shape.as_ref());
        (own.map(|own| [&site.ty.shape[..statement.depth], own].concat()), statement.inst.location)
    });
    let first = shapes.next().and_then(|(shape, _)| shape);
    match shapes.find(|(shape, _)| *shape != first) {
        Some((_, other)) => {
            let message =
                format!("its supports here and at {other} differ in dimension, so it has no unconstrained form");
            Err(site.error(ErrorKind::Unsupported, message))
        }
        None => Ok(first),
    }
}

/// The offsets on the unconstrained scale of the events whose elements are flagged.
fn free_offsets(site: &Site, free_shape: &[usize], flags: &[bool]) -> Tensor {
    let events = element_count(site.batch_shape()).max(1);
    let (size, free_size) = (site.ty.len() / events, element_count(free_shape) / events);
    let flagged = (0..events).filter(|event| size > 0 && flags[event * size]);
    let offsets: Vec<i64> =
        flagged.flat_map(|event| event * free_size..(event + 1) * free_size).map(|k| k as i64).collect();
    Tensor::of(&[offsets.len()], offsets)
}

impl Latent {
    /// Coordinates from `start` on, for the flagged events of a site or for all of them.
    pub(crate) fn new(site: &Site, free_shape: Vec<usize>, flags: Option<&[bool]>, start: usize) -> Latent {
        let offsets = flags.map(|flags| free_offsets(site, &free_shape, flags));
        let len = offsets.as_ref().map_or(element_count(&free_shape), |it| it.ty().len());
        Latent { range: start..start + len, free_shape, offsets, given: None }
    }

    /// The whole site on the unconstrained scale, with zeros where it has no coordinate.
    pub(crate) fn unpack(&self, position: Node) -> Node {
        let own = position.slice(Window::range(0, self.range.clone()));
        let Some(offsets) = &self.offsets else { return own.reshape(&self.free_shape) };
        let zeros = Node::zeros(&Type::new(Dtype::F64, &[element_count(&self.free_shape)]));
        zeros.scatter(&[Node::data(offsets.clone())], Combine::Set, own).reshape(&self.free_shape)
    }

    /// The coordinates, from the whole site on the unconstrained scale.
    pub(crate) fn pack(&self, free: Node) -> Node {
        match &self.offsets {
            Some(offsets) => free.flatten().gather(&[Node::data(offsets.clone())]),
            None => free.flatten(),
        }
    }

    /// The element behind coordinate `k` of the position, or the event if it has fewer coordinates than elements.
    pub(super) fn name(&self, site: &Site, k: usize) -> String {
        let own = k - self.range.start;
        let flat = self.offsets.as_ref().map_or(own, |offsets| offsets.words()[own] as usize);
        if self.free_shape == site.ty.shape {
            return element_name(&site.path, &site.ty.shape, flat);
        }
        let free_size = element_count(&self.free_shape) / element_count(site.batch_shape());
        element_name(&site.path, site.batch_shape(), flat / free_size)
    }
}
