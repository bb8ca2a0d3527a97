//! The particles after one step: the arrays of their traces, stacked.

use std::sync::Arc;

use ndarray::ArrayD;

use crate::address::Address;
use crate::generative::layout::Layout;
use crate::generative::trace::{shaped, STORED};
use crate::ir::{Scalar, Tensor, Type};
use crate::model::{SiteId, Slot};
use crate::Result;

pub(super) struct Cloud {
    pub layout: Arc<Layout>,
    pub count: usize,
    /// Some of the layout's arrays in its order, with a row for each particle.
    pub stacks: Vec<(Slot, Tensor)>,
    /// What the step was given: its input, then its constraints.
    pub given: Vec<Tensor>,
}

/// The listed rows of a stack.
pub(super) fn rows(stack: &Tensor, rows: &[usize]) -> Tensor {
    let (from, len) = (stack.words(), stack.words().len() / rows.len());
    let mut words = Vec::with_capacity(from.len());
    rows.iter().for_each(|row| words.extend_from_slice(&from[row * len..][..len]));
    Tensor::new(stack.ty().clone(), words)
}

impl Cloud {
    fn stack(&self, slot: Slot) -> Option<&Tensor> {
        self.stacks.iter().find(|(own, _)| *own == slot).map(|(_, stack)| stack)
    }

    fn returned(&self) -> impl Iterator<Item = &Tensor> {
        self.stacks.iter().filter(|(slot, _)| matches!(slot, Slot::Returned(_))).map(|(_, stack)| stack)
    }

    pub(super) fn state_types(&self) -> Vec<Type> {
        self.returned().map(|stack| Type::new(stack.ty().dtype, &stack.shape()[1..])).collect()
    }

    pub(super) fn state_of(&self, ancestors: &[usize]) -> Vec<Tensor> {
        self.returned().map(|stack| rows(stack, ancestors)).collect()
    }

    pub(super) fn states(&self) -> Vec<ArrayD<f64>> {
        self.returned().map(|stack| shaped(stack.shape(), stack.elements().map(Scalar::to_f64))).collect()
    }

    /// Whether a particle reached the element of a site at a row-major offset.
    pub(super) fn presence(&self, site: SiteId) -> impl Fn(usize, usize) -> bool + '_ {
        let (reached, len) = (self.stack(Slot::Reached(site)), self.layout.program.graph.sites[site].ty.len());
        move |particle, flat| reached.is_none_or(|reached| reached.words()[particle * len + flat] != 0)
    }

    pub(super) fn get(&self, address: &str) -> Result<ArrayD<Option<f64>>> {
        let address = Address::parse(address)?;
        let id = self.layout.program.lookup(&address.path, STORED)?;
        let site = &self.layout.program.graph.sites[id];
        let (elements, shape) = address.locate(&site.ty.shape).map_err(|error| error.at(site.location))?;
        let (values, has) = (self.stack(Slot::Values(id)).expect("values are kept"), self.presence(id));
        let entries = (0..self.count).flat_map(|particle| elements.clone().map(move |flat| (particle, flat)));
        let len = site.ty.len();
        let value = |(particle, flat)| has(particle, flat).then(|| values.get(particle * len + flat).to_f64());
        Ok(shaped(&[&[self.count], &shape[..]].concat(), entries.map(value)))
    }
}
