//! Checks that a trace which this compiled model did not make is a trace of it.
//!
//! The test is by meaning: the model is run on the trace's choices, and must give the same trace. A fingerprint of the IR
//! would change whenever the library rewrote a formula, and take every saved trace with it.

use std::borrow::Cow;
use std::sync::Arc;

use super::layout::Layout;
use super::method::Method;
use super::{CompiledModel, Trace};
use crate::ir::{Dtype, Scalar, Tensor};
use crate::model::{Kind, Slot};
use crate::{Error, ErrorKind, Result};

/// Allows for the rounding of another processor or version, relative to 1 + |x|.
const TOLERANCE: f64 = 1e-9;

/// Begins the name of an array of the return value.
const RETURNED: &str = "returned array";

/// Saved traces hold these names, so they must not change.
pub(super) fn name_of(layout: &Layout, slot: Slot) -> String {
    let path = |id: usize| &layout.program.graph.sites[id].path;
    match slot {
        Slot::Score => "score".to_owned(),
        Slot::Key => "key".to_owned(),
        Slot::Valid | Slot::Blameless | Slot::Scratch(..) => unreachable!("no trace holds {slot:?}"),
        Slot::Values(id) => format!("values of `{}`", path(id)),
        Slot::Terms(id) => format!("log densities of `{}`", path(id)),
        Slot::Reached(id) => format!("presence of `{}`", path(id)),
        Slot::Returned(k) => format!("{RETURNED} {k}"),
    }
}

fn foreign(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Data, format!("the trace is from another model or other data: {why}"))
}

fn agree(a: Scalar, b: Scalar) -> bool {
    let (x, y) = (a.to_f64(), b.to_f64());
    let is_close = (x - y).abs() <= TOLERANCE * (1.0 + x.abs().min(y.abs())) || (x.is_nan() && y.is_nan());
    a == b || (a.dtype == Dtype::F64 && is_close)
}

impl CompiledModel {
    /// The same trace, as one of this model.
    pub(crate) fn own<'t>(&self, trace: &'t Trace) -> Result<Cow<'t, Trace>> {
        if Arc::ptr_eq(&trace.layout, &self.layout) {
            return Ok(Cow::Borrowed(trace));
        }
        let names = trace.layout.slots().map(|slot| name_of(&trace.layout, slot));
        self.adopt(&trace.layout.program.function.name, names.zip(trace.arrays_from(0)).collect()).map(Cow::Owned)
    }

    /// A trace from its named arrays. The return value may be missing, and is then computed.
    pub(super) fn adopt(&self, model: &str, named: Vec<(String, Tensor)>) -> Result<Trace> {
        let (layout, program) = (&self.layout, &self.layout.program);
        if model != program.function.name {
            let message = format!("the trace is from another model: `{model}`, not `{}`", program.function.name);
            return Err(Error::new(ErrorKind::Data, message));
        }
        let mut wanted = &layout.arrays[..];
        if !named.iter().any(|(name, _)| name.starts_with(RETURNED)) {
            wanted = &wanted[..wanted.len() - program.function.body.results.len()];
        }
        for k in 0..named.len().max(wanted.len()) {
            let found = named.get(k).map(|(name, array)| format!("the {name} as {}", array.ty()));
            let expected = wanted.get(k).map(|(slot, ty)| format!("the {} as {ty}", name_of(layout, *slot)));
            if found != expected {
                let [found, expected] = [found, expected].map(|it| it.unwrap_or_else(|| "nothing".to_owned()));
                return Err(foreign(format!("it has {found} where this model has {expected}")));
            }
        }

        let mut arrays: Vec<Tensor> = named.into_iter().map(|(_, array)| array).collect();
        let held = arrays.len();
        arrays.extend(layout.arrays[held..].iter().map(|(_, ty)| Tensor::zeros(ty)));
        let trace = Trace::of(layout, |k| arrays[k].words());
        let choices = program.sites(&[Kind::Choice]).flat_map(|(id, site)| {
            [trace.array(Slot::Values(id)), trace.reached(id).unwrap_or_else(|| Tensor::full(&site.ty.shape, true))]
        });
        let key = trace.words_of(Slot::Key)[0];
        let (again, _) =
            self.run(Method::Generate, key, None, choices.collect()).map_err(|error| match error.kind() {
                ErrorKind::Internal => error,
                _ => foreign(error),
            })?;
        let again: Vec<Tensor> = again.arrays_from(0).collect();
        // A site says more than the score, which comes first, and so is compared last.
        for k in (1..held).chain([0]) {
            if let Some((found, own)) = arrays[k].elements().zip(again[k].elements()).find(|&(a, b)| !agree(a, b)) {
                let name = name_of(layout, layout.arrays[k].0);
                return Err(foreign(format!("in the {name} it has {found} where this model gives {own}")));
            }
        }
        Ok(Trace::of(layout, |k| if k < held { arrays[k].words() } else { again[k].words() }))
    }
}
