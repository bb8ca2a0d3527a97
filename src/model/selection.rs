//! Sets of addresses, and the masks that they make for one model.

use std::fmt;
use std::ops::{BitOr, Not};

use super::constraints::whole_events;
use super::declaration::Kind;
use super::graph::SiteId;
use super::Program;
use crate::address::Address;
use crate::ir::{Scalar, Tensor};
use crate::{ErrorKind, Result};

/// Builds a [`Selection`] of the listed addresses.
///
/// ```
/// use genjit::prelude::*;
///
/// let some = select!["mu", "prior", format!("z[{}]", 3)];
/// let the_rest = !(some | select!["y"]);
/// ```
#[macro_export]
macro_rules! select {
    ($($address:expr),* $(,)?) => {
        $crate::Selection::none()$(.with(&$address))*
    };
}

/// Some of a model's random choices. [`select!`] is the short way to write one; `|` is the union and `!` the complement.
///
/// Addresses are checked when the selection meets a model.
#[derive(Clone, Default)]
pub struct Selection {
    /// A program for a stack of sets, which starts with the empty set. Being flat, it never needs deep recursion.
    steps: Vec<Step>,
}

#[derive(Clone)]
enum Step {
    Add(String),
    Complement,
    /// Pushes the empty set.
    Open,
    /// Joins the top set to the one below.
    Close,
}

impl Selection {
    /// No choice.
    pub fn none() -> Selection {
        Selection::default()
    }

    /// Every choice, the observed ones included.
    pub fn all() -> Selection {
        Selection::none().complement()
    }

    /// Adds a site such as `"prior/mu"`, an element or a row such as `"z[3]"`, all the choices of a nested model such as
    /// `"prior"`, or those of one iteration of a loop around it, such as `"group[2]"`.
    #[must_use]
    pub fn with(mut self, address: impl AsRef<str>) -> Selection {
        self.steps.push(Step::Add(address.as_ref().to_owned()));
        self
    }

    /// The choices that are in either selection.
    #[must_use]
    pub fn union(mut self, other: Selection) -> Selection {
        if other.steps.iter().all(|step| matches!(step, Step::Add(_))) {
            self.steps.extend(other.steps);
        } else {
            self.steps.extend([Step::Open].into_iter().chain(other.steps).chain([Step::Close]));
        }
        self
    }

    /// The choices that are not in this selection, the observed ones included.
    #[must_use]
    pub fn complement(mut self) -> Selection {
        self.steps.push(Step::Complement);
        self
    }

    /// For each random choice of the model in order, flags with its shape.
    pub(crate) fn masks(&self, program: &Program) -> Result<Vec<Tensor>> {
        let choices: Vec<SiteId> = program.sites(&[Kind::Choice]).map(|(id, _)| id).collect();
        let empty = || choices.iter().map(|&id| Tensor::full(&program.graph.sites[id].ty.shape, false)).collect();
        let (mut top, mut below): (Vec<Tensor>, Vec<Vec<Tensor>>) = (empty(), vec![]);
        for step in &self.steps {
            match step {
                Step::Add(text) => {
                    let Address { path, indices } = Address::parse(text)?;
                    for id in named_by(program, &path, indices.len())? {
                        let site = &program.graph.sites[id];
                        let address = Address { path: site.path.clone(), indices: indices.clone() };
                        let (elements, _) = whole_events(site, &address, "selected")?;
                        let mask = &mut top[choices.partition_point(|&earlier| earlier < id)];
                        mask.words_mut()[elements].fill(Scalar::from(true).bits);
                    }
                }
                Step::Complement => top.iter_mut().flat_map(Tensor::words_mut).for_each(|flag| *flag = !*flag),
                Step::Open => below.push(std::mem::replace(&mut top, empty())),
                Step::Close => {
                    let other = below.pop().expect("a set was opened");
                    let flags = top.iter_mut().flat_map(Tensor::words_mut);
                    flags.zip(other.iter().flat_map(Tensor::words)).for_each(|(flag, other)| *flag |= other);
                }
            }
        }
        Ok(top)
    }
}

/// The random choice at a path, or those inside the nested model there.
fn named_by(program: &Program, path: &str, index_count: usize) -> Result<Vec<SiteId>> {
    let graph = &program.graph;
    let Some(call) = graph.find(path).map(|id| &graph.sites[id]).filter(|site| site.kind == Kind::Call) else {
        return Ok(vec![program.lookup(path, &[Kind::Choice])?]);
    };
    let prefix = format!("{path}/");
    let inside = program.sites(&[Kind::Choice]).filter(|(_, site)| site.path.starts_with(&prefix));
    inside
        .map(|(id, site)| {
            if graph.statements_of(id).all(|statement| statement.depth >= index_count) {
                return Ok(id);
            }
            let message = format!("an index of a nested model counts a loop, but too few are around `{}`", site.path);
            Err(call.error(ErrorKind::Index, message))
        })
        .collect()
}

impl BitOr for Selection {
    type Output = Selection;

    fn bitor(self, other: Selection) -> Selection {
        self.union(other)
    }
}

impl Not for Selection {
    type Output = Selection;

    fn not(self) -> Selection {
        self.complement()
    }
}

/// As an expression, such as `!("mu" | "z[3]") | "y"`.
impl fmt::Debug for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut top, mut below) = (vec![], vec![]);
        for step in &self.steps {
            match step {
                Step::Add(address) => top.push(format!("{address:?}")),
                Step::Complement if top.is_empty() => top.push("all".to_owned()),
                Step::Complement => top = vec![format!("!({})", top.join(" | "))],
                Step::Open => below.push(std::mem::take(&mut top)),
                Step::Close => top = [below.pop().expect("a set was opened"), top].concat(),
            }
        }
        f.write_str(&if top.is_empty() { "none".to_owned() } else { top.join(" | ") })
    }
}
