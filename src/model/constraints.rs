//! [`Choices`] matched to the sites of one model.

use std::ops::Range;

use super::choices::Entry;
use super::declaration::Kind;
use super::graph::{Site, SiteId};
use super::missing::Fate;
use super::{Choices, Program};
use crate::address::Address;
use crate::ir::{element_count, Binary, Dtype, Node, Scalar, Severity, Tensor, Window};
use crate::{Error, ErrorKind, Result};

/// What is given for each site.
pub(crate) struct Constraints<'p> {
    program: &'p Program,
    by_site: Vec<Option<Constraint>>,
}

pub(crate) struct Constraint {
    /// With the site's type. What is not given is arbitrary.
    pub values: Tensor,
    /// Flags with the site's shape, unless all of it was given at once.
    pub given: Option<Tensor>,
    /// The offset and the value, as it was given, of each element that the site's type cannot hold.
    unfit: Vec<(usize, Scalar)>,
    /// The parts that were named one by one, and so must be reached.
    named: Vec<(Address, Range<usize>)>,
    /// The offsets of the elements that are marked to be dropped.
    gaps: Vec<usize>,
}

impl<'p> Constraints<'p> {
    /// Checks the addresses and the shapes, and the values of sites that are always present.
    pub(crate) fn new(program: &'p Program, choices: &Choices) -> Result<Constraints<'p>> {
        let mut constraints = Constraints { program, by_site: program.graph.sites.iter().map(|_| None).collect() };
        choices.entries.iter().try_for_each(|entry| constraints.add(entry))?;
        for &id in program.kept.keys() {
            constraints.by_site[id].iter_mut().for_each(|it| it.fill_gaps(event_len(&program.graph.sites[id])));
        }
        for (id, _) in program.sites(&[Kind::Choice]).filter(|(_, site)| site.always_present) {
            constraints.check_reached(id, |_| true)?;
        }
        Ok(constraints)
    }

    pub(crate) fn get(&self, site: SiteId) -> Option<&Constraint> {
        self.by_site[site].as_ref()
    }

    /// Checks what is given for a site, now that it is known which of its elements the model reaches.
    pub(crate) fn check_reached(&self, id: SiteId, reached: impl Fn(usize) -> bool) -> Result<()> {
        let (site, Some(constraint)) = (&self.program.graph.sites[id], self.get(id)) else { return Ok(()) };
        if let Some(&(flat, value)) = constraint.unfit.iter().find(|&&(flat, _)| reached(flat)) {
            let wanted = match site.ty.dtype {
                _ if value.to_f64().is_nan() => {
                    "a number; if it is missing, wrap the array in `Missing::dropped` or `Missing::imputed`"
                }
                Dtype::F64 | Dtype::I64 => "an integer, as this discrete site needs",
                Dtype::Bool => "a bool, 0 or 1, as this site needs",
            };
            return Err(site.error_at(flat, ErrorKind::Data, format!("the given value {value} is not {wanted}")));
        }
        match constraint.named.iter().find(|(_, range)| !range.is_empty() && !range.clone().any(&reached)) {
            Some((address, _)) => Err(unreached(site, address)),
            None => Ok(()),
        }
    }

    /// Emits the same checks, for flags that only a run can give.
    pub(crate) fn require_reached(&self, id: SiteId, reached: Node) {
        let (site, Some(constraint)) = (&self.program.graph.sites[id], self.get(id)) else { return };
        let (mut is_unfit, path, location) = (vec![false; site.ty.len()], site.path.clone(), site.location);
        constraint.unfit.iter().for_each(|&(flat, _)| is_unfit[flat] = true);
        (!(reached & Node::data(Tensor::of(&site.ty.shape, is_unfit)))).check(Severity::Fatal, &[], move |evidence| {
            let element = if evidence.element.is_empty() { String::new() } else { format!("{:?}", evidence.element) };
            let error = Error::new(ErrorKind::Data, "the given value is NaN, or not of the kind that this site needs");
            error.for_address(format!("{path}{element}")).at(location)
        });
        for (address, range) in constraint.named.iter().filter(|(_, range)| !range.is_empty()) {
            let (own, error) = (reached.flatten().slice(Window::range(0, range.clone())), unreached(site, address));
            own.reduce_all(Binary::Or).check(Severity::Fatal, &[], move |_| error.clone());
        }
    }

    fn add(&mut self, entry: &Entry) -> Result<()> {
        let address = Address::parse(&entry.address)?;
        let id = self.program.lookup(&address.path, &[Kind::Choice])?;
        let site = &self.program.graph.sites[id];
        let (range, values) = place(site, &address, entry)?;
        let is_given = |k: usize| entry.given.as_ref().is_none_or(|given| given.words()[k] != 0);
        let gaps = || (0..range.len()).filter(|&k| entry.missing.is_some() && !is_given(k));
        let size = event_len(site);
        let splits_event = |k: usize| {
            (!k.is_multiple_of(size) && is_given(k - 1)) || (!(k + 1).is_multiple_of(size) && is_given(k + 1))
        };
        if let Some(k) = gaps().find(|&k| splits_event(k)) {
            let event = &site.ty.shape[site.batch_shape().len()..];
            let message = format!(
                "this missing entry is part of one draw of shape {event:?}, which must be missing whole or not at all"
            );
            return Err(site.error_at(range.start + k, ErrorKind::Unsupported, message));
        }
        let unfit = values.elements().enumerate().filter(|&(k, value)| !fits(value, site.ty.dtype) && is_given(k));
        let unfit: Vec<_> = unfit.map(|(k, value)| (range.start + k, value)).collect();
        let values = if values.ty().dtype == site.ty.dtype { values.clone() } else { values.converted(site.ty.dtype) };

        let twice = || refuse(site, &address, ErrorKind::Address, "a value is given twice".into());
        let constraint = match (&mut self.by_site[id], address.indices.is_empty()) {
            (Some(_), true) if entry.given.is_none() => return Err(twice()),
            (empty @ None, true) => empty.insert(Constraint {
                values,
                given: entry.given.clone(),
                unfit: vec![],
                named: vec![],
                gaps: vec![],
            }),
            (constraint, _) => {
                let constraint = constraint.get_or_insert_with(|| Constraint::nothing(site));
                let flags = constraint.given.as_mut().ok_or_else(twice)?.words_mut();
                let words = constraint.values.words_mut();
                for (k, flat) in range.clone().enumerate().filter(|&(k, _)| is_given(k)) {
                    if std::mem::replace(&mut flags[flat], Scalar::from(true).bits) != 0 {
                        return Err(twice());
                    }
                    words[flat] = values.words()[k];
                }
                constraint
            }
        };
        constraint.unfit.extend(unfit);
        if entry.missing == Some(Fate::Dropped) {
            constraint.gaps.extend(gaps().map(|k| range.start + k));
        }
        let in_loop = self.program.graph.statements[site.statements[0]].depth > 0;
        if !address.indices.is_empty() || !in_loop {
            constraint.named.push((address, range));
        }
        Ok(())
    }
}

impl Constraint {
    fn nothing(site: &Site) -> Constraint {
        let given = Some(Tensor::full(&site.ty.shape, false));
        Constraint { values: Tensor::zeros(&site.ty), given, unfit: vec![], named: vec![], gaps: vec![] }
    }

    /// The offsets of the elements that are marked to be dropped, and are not given elsewhere.
    pub(super) fn dropped(&self) -> impl Iterator<Item = usize> + '_ {
        self.gaps.iter().copied().filter(|&flat| !self.gives(flat))
    }

    /// Gives each dropped event the value of the first given one, which its density is likely to take without failing.
    fn fill_gaps(&mut self, event_len: usize) {
        let first = (0..self.values.ty().len()).find(|&flat| self.gives(flat)).unwrap_or(0);
        let dropped: Vec<usize> = self.dropped().collect();
        let Some(flags) = &mut self.given else { return };
        let (flags, words) = (flags.words_mut(), self.values.words_mut());
        for flat in dropped {
            (flags[flat], words[flat]) = (Scalar::from(true).bits, words[first + flat % event_len]);
        }
    }

    pub(crate) fn gives(&self, flat: usize) -> bool {
        self.given.as_ref().is_none_or(|given| given.words()[flat] != 0)
    }
}

fn event_len(site: &Site) -> usize {
    element_count(&site.ty.shape[site.batch_shape().len()..])
}

fn unreached(site: &Site, address: &Address) -> Error {
    refuse(site, address, ErrorKind::Address, "a value is given, but the model does not reach it".into())
}

fn refuse(site: &Site, address: &Address, kind: ErrorKind, message: String) -> Error {
    Error::new(kind, message).for_address(address.to_string()).at(site.location)
}

/// The elements of the site that an address names, and their shape, unless they split one of its events.
pub(super) fn whole_events(site: &Site, address: &Address, verb: &str) -> Result<(Range<usize>, Vec<usize>)> {
    let (range, shape) = address.locate(&site.ty.shape).map_err(|error| error.at(site.location))?;
    if shape.len() < site.event_rank {
        let event = &site.ty.shape[site.batch_shape().len()..];
        let message = format!("this is part of one draw of shape {event:?}, which must be {verb} whole or not at all");
        return Err(refuse(site, address, ErrorKind::Unsupported, message));
    }
    Ok((range, shape))
}

/// The elements of the site that an entry fills, and its values.
fn place<'e>(site: &Site, address: &Address, entry: &'e Entry) -> Result<(Range<usize>, &'e Tensor)> {
    let (range, shape) = whole_events(site, address, "given")?;
    let refuse = |kind, message| Err(refuse(site, address, kind, message));
    match &entry.values {
        Err((kind, fault)) => refuse(*kind, format!("the given value cannot be used: {fault}")),
        Ok(values) if values.shape() != shape => {
            let message = format!("the given value has shape {:?}, but the model has shape {shape:?}", values.shape());
            refuse(ErrorKind::Shape, message)
        }
        Ok(values) => Ok((range, values)),
    }
}

/// Whether a site of this type can hold the value exactly.
pub(crate) fn fits(value: Scalar, dtype: Dtype) -> bool {
    let number = value.to_f64();
    match dtype {
        Dtype::F64 => !number.is_nan(),
        Dtype::I64 => value.dtype != Dtype::F64 || (number.fract() == 0.0 && number.abs() < i64::MAX as f64),
        Dtype::Bool => number == 0.0 || number == 1.0,
    }
}
