//! What the compiler made of a model's density, in words.

use std::fmt;
use std::panic::Location;

use super::journal::{noting, Note, Topic};
use super::log_density_with_gradient;
use crate::model::Target;
use crate::{Choices, Model, Result, Rewrite};

/// What was hoisted, collapsed and vectorised, and why a loop stayed one. It prints a line for each, with your source line.
///
/// ```
/// use genjit::prelude::*;
/// use genjit::Rewrite;
///
/// #[gen]
/// fn line(x: &[f64]) {
///     let slope = sample!("slope", Normal::new(0.0, 10.0));
///     sample!("y", Normal::new(slope * x, 1.0));
/// }
///
/// let x: Vec<f64> = (0..100).map(f64::from).collect();
/// let explanation = line(&x).explain(&choices! { "y": &x })?;
/// println!("{explanation}");
/// assert!(explanation.applied(Rewrite::Squares));
/// # Ok::<(), genjit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Explanation {
    notes: Vec<Note>,
}

impl<F: Fn() -> R, R> Model<F> {
    /// Says how the density that NUTS samples is compiled, given these observations.
    ///
    /// # Errors
    ///
    /// As for [`log_density`](Self::log_density).
    #[track_caller]
    pub fn explain(&self, given: &Choices) -> Result<Explanation> {
        let location = Location::caller();
        let target = Target::new(self, given).map_err(|error| error.at(location))?;
        let (gradient, mut notes) =
            noting(target.program().switched_off, || log_density_with_gradient(&target.log_density));
        gradient.map_err(|error| error.at(location))?;
        notes.sort_by_key(|note| note.location);
        notes.dedup();
        Ok(Explanation { notes })
    }
}

impl Explanation {
    /// Whether the rewrite applied anywhere.
    pub fn applied(&self, rewrite: Rewrite) -> bool {
        self.notes.iter().any(|note| note.topic == Topic::Rewritten(rewrite))
    }

    /// The loops that stayed loops.
    pub fn loops(&self) -> impl Iterator<Item = &'static Location<'static>> + '_ {
        self.notes.iter().filter(|note| note.topic == Topic::ScalarLoop).map(|note| note.location)
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.notes.is_empty() {
            return writeln!(f, "The model has no loop, and nothing to hoist or collapse.");
        }
        self.notes.iter().try_for_each(|Note { topic, location, text }| {
            let place = format_args!("{}:{}", location.file(), location.line());
            match topic {
                Topic::Rewritten(rewrite) => writeln!(f, "{place}: {text} ({rewrite:?})"),
                Topic::Hoisted | Topic::ScalarLoop => writeln!(f, "{place}: {text}"),
            }
        })
    }
}
