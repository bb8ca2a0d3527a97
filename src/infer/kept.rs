//! The addresses whose draws a run keeps.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::scheme::Scheme;
use super::settings::Settings;
use crate::address::{self, Address};
use crate::model::{Kind, Program, SiteId, Variable};
use crate::posterior::{Structure, Tier, STATISTICS};
use crate::{Choices, Error, ErrorKind, Result};

pub(super) struct Kept {
    pub variables: Vec<Variable>,
    /// The length of a row that is kept.
    pub row_len: usize,
    /// Where those numbers lie in a row of the sampler.
    columns: Vec<Range<usize>>,
    dropped: Vec<String>,
}

/// An address, and each nested model that it lies in.
fn scopes(address: &str) -> impl Iterator<Item = &str> {
    address.match_indices('/').map(|(end, _)| &address[..end]).chain([address])
}

/// The most numbers that a fit keeps: 32 GiB.
const MAX_STORED: usize = 1 << 32;

/// Refuses a fit whose draws, of `row_len` numbers each, are too many to keep in memory.
pub(super) fn require_room(settings: &Settings, row_len: usize) -> Result<()> {
    let Settings { chains, warmup, draws, thin, keeps_warmup, .. } = *settings;
    let rows = draws.div_ceil(thin) + if keeps_warmup { warmup.div_ceil(thin) } else { 0 };
    if chains.saturating_mul(rows).saturating_mul(row_len) <= MAX_STORED {
        return Ok(());
    }
    let message = format!(
        "{chains} chains of {rows} draws of {row_len} numbers pass the limit of {MAX_STORED} stored numbers; \
         use `thin`, `keep` or `run_to_csv`"
    );
    Err(Error::new(ErrorKind::Limit, message))
}

/// [`Kept::row_len`] as far as it is known before compiling: sites that are observed in part are not counted.
pub(super) fn least_row_len(program: &Program, given: &Choices, addresses: Option<&[String]>) -> usize {
    let wanted: Option<FxHashSet<&str>> = addresses.map(|list| list.iter().map(String::as_str).collect());
    let sites = program.unobserved(&[Kind::Choice, Kind::Record], given);
    STATISTICS.len() + sites.filter(|site| is_wanted(&wanted, &site.path)).map(|site| site.ty.len()).sum::<usize>()
}

fn is_wanted(wanted: &Option<FxHashSet<&str>>, address: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| scopes(address).any(|scope| wanted.contains(scope)))
}

impl Kept {
    /// With no addresses given, all are kept.
    pub(super) fn new(scheme: &dyn Scheme, addresses: Option<&[String]>) -> Result<Kept> {
        let all = || scheme.variables().iter().map(|variable| &*variable.address);
        let known: FxHashSet<&str> = addresses.iter().flat_map(|_| all()).flat_map(scopes).collect();
        for text in addresses.unwrap_or_default() {
            let Address { path, indices } = Address::parse(text)?;
            if !known.contains(&*path) {
                let reword = |why: &str| format!("`keep` takes sampled and recorded values, and there is {why}");
                return Err(address::unknown(&path, all()).reworded(ErrorKind::Address, reword));
            } else if !indices.is_empty() {
                let message = format!("`keep` takes whole values, such as `{path}`; `record!` a part to keep it alone");
                return Err(Error::new(ErrorKind::Address, message).for_address(text));
            }
        }
        let wanted: Option<FxHashSet<&str>> = addresses.map(|list| list.iter().map(String::as_str).collect());

        let (mut variables, mut dropped, mut columns) = (vec![], vec![], Vec::from_iter(Some(0..STATISTICS.len())));
        let mut end = STATISTICS.len();
        for variable in scheme.variables() {
            let own = end..end + variable.size();
            end = own.end;
            if !is_wanted(&wanted, &variable.address) {
                dropped.push(variable.address.clone());
                continue;
            }
            variables.push(variable.clone());
            match columns.last_mut() {
                Some(last) if last.end == own.start => last.end = own.end,
                _ => columns.push(own),
            }
        }
        Ok(Kept { variables, row_len: columns.iter().map(Range::len).sum(), columns, dropped })
    }

    /// Appends what is kept of one row of the sampler.
    pub(super) fn append(&self, row: &[f64], rows: &mut Vec<f64>) {
        self.columns.iter().for_each(|columns| rows.extend_from_slice(&row[columns.clone()]));
    }

    pub(super) fn structure(&self, scheme: &dyn Scheme) -> Structure {
        Structure { dropped: self.dropped.clone(), ..structure_of(scheme.program(), scheme.variables()) }
    }
}

/// Of a model with these sampled and recorded values, all of which are kept.
pub(super) fn structure_of(program: &Program, variables: &[Variable]) -> Structure {
    let (graph, scale_parents) = (&program.graph, program.scale_parents());
    let sites = variables.iter().filter_map(|variable| graph.find(&variable.address));
    let (latents, records): (Vec<SiteId>, _) = sites.partition(|&id| graph.sites[id].kind == Kind::Choice);
    let (is_latent, path) = (FxHashSet::from_iter(&latents), |&id: &SiteId| graph.sites[id].path.clone());
    let tiers = latents.iter().filter_map(|&id| {
        let scales: Vec<String> = scale_parents[id].iter().filter(|id| is_latent.contains(id)).map(path).collect();
        let is_tier = !scales.is_empty() && graph.statements_of(id).any(|statement| statement.is_centered());
        is_tier.then(|| Tier { site: path(&id), scales, place: graph.sites[id].location.to_string() })
    });
    Structure { recorded: records.iter().map(path).collect(), tiers: tiers.collect(), ..Structure::default() }
}
