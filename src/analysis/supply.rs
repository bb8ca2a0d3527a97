//! The values that a random choice takes when a model is run again: what is given, and what a fit holds.

use super::draws::Series;
use super::Posterior;
use crate::ir::unravel;
use crate::model::{fits, Constraints, Program, Site, SiteId};
use crate::{ErrorKind, Result};

/// The values of one site, draw by draw. NaN stands for an element that has none.
pub(super) struct Supply {
    /// The current draw.
    pub values: Vec<f64>,
    stored: Option<Series>,
    /// For each element that comes from the fit, its offset in the site and in the fit.
    copies: Vec<(usize, usize)>,
    /// Whether a fresh element takes the place of one that the fit holds.
    pub replaces: bool,
}

/// The elements of a site that may be drawn.
#[derive(Clone, Default)]
pub(super) struct Openings {
    /// Whatever the fit holds.
    pub fresh: Vec<bool>,
    /// If the fit holds nothing. It includes the fresh ones.
    pub any: Vec<bool>,
}

impl Openings {
    pub(super) fn none(site: &Site) -> Openings {
        Openings { fresh: vec![false; site.ty.len()], any: vec![false; site.ty.len()] }
    }
}

impl Supply {
    /// What is given, and no more.
    pub(super) fn given(program: &Program, id: SiteId, given: &Constraints) -> Supply {
        let value =
            |flat| given.get(id).filter(|it| it.gives(flat)).map_or(f64::NAN, |it| it.values.get(flat).to_f64());
        let values = (0..program.graph.sites[id].ty.len()).map(value).collect();
        Supply { values, stored: None, copies: vec![], replaces: false }
    }

    /// Takes from the fit each element that is neither given nor fresh. `advice` ends the error for one that it lacks.
    pub(super) fn with_fit(mut self, site: &Site, fit: Posterior, open: &Openings, advice: &str) -> Result<Supply> {
        let wanted: Vec<usize> =
            (0..self.values.len()).filter(|&k| self.values[k].is_nan() && !open.fresh[k]).collect();
        if wanted.is_empty() {
            self.replaces = open.fresh.contains(&true) && fit.has(&site.path);
            return Ok(self);
        }
        if fit.has_dropped(&site.path) {
            let message = "the fit did not keep its draws of this site, which are needed; fit again with it in `keep`";
            return Err(site.error(ErrorKind::Address, message));
        }
        let Some(stored) = fit.series(&site.path)? else {
            // A site that may be absent is missed only in a draw that reaches it.
            let Some(&flat) = wanted.iter().find(|&&k| site.always_present && !open.any[k]) else { return Ok(self) };
            let message = format!("the fit has no draws of this site; {advice}");
            return Err(match wanted.len() == self.values.len() {
                true => site.error(ErrorKind::Address, message),
                false => site.error_at(flat, ErrorKind::Address, message),
            });
        };
        let (own, held) = (&site.ty.shape, &stored.shape);
        let batch = site.batch_shape().len();
        let grows =
            own.len() == held.len() && own[batch..] == held[batch..] && own.iter().zip(held).all(|(a, b)| a >= b);
        let offset = |flat: usize| {
            let mut indices = unravel(flat, own).into_iter().zip(held);
            indices.try_fold(0, |offset, (index, &len)| (index < len).then_some(offset * len + index))
        };
        if !grows || wanted.iter().any(|&flat| !open.any[flat] && offset(flat).is_none()) {
            let message = format!("the fit has shape {held:?} for this site, but the model has {own:?}; {advice}");
            return Err(site.error(ErrorKind::Shape, message));
        }
        if let Some(k) = stored.values.iter().position(|&x| !x.is_nan() && !fits(x.into(), site.ty.dtype)) {
            let message = format!("the fit holds {}, which this discrete site cannot take", stored.values[k]);
            return Err(site.error(ErrorKind::Data, message));
        }
        self.replaces = (0..self.values.len()).any(|flat| open.fresh[flat] && offset(flat).is_some());
        self.copies = wanted.into_iter().filter_map(|flat| Some((flat, offset(flat)?))).collect();
        self.stored = Some(stored).filter(|_| !self.copies.is_empty());
        Ok(self)
    }

    /// Gives each event without a value that of the first with one, which its density is likely to take without failing.
    pub(super) fn with_stand_ins(mut self, event_len: usize) -> Supply {
        let first = self.values.iter().position(|x| !x.is_nan());
        for flat in 0..self.values.len() {
            if self.values[flat].is_nan() {
                self.values[flat] = first.map_or(0.0, |first| self.values[first + flat % event_len]);
            }
        }
        self
    }

    /// Whether it differs from draw to draw.
    pub(super) fn varies(&self) -> bool {
        self.stored.is_some()
    }

    /// Makes a draw the current one. They are counted through all the chains.
    pub(super) fn load(&mut self, draw: usize) {
        let Some(stored) = &self.stored else { return };
        let row = &stored.values[draw * stored.width()..];
        self.copies.iter().for_each(|&(own, held)| self.values[own] = row[held]);
    }
}
