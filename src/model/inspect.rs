//! The address graph as users see it, and its DOT text.

use std::collections::BTreeSet;
use std::panic::Location;

use rustc_hash::{FxHashMap, FxHashSet};

use super::declaration::{Distribution, Kind, Part};
use super::graph::SiteId;
use super::Program;
use crate::{address, Result};

/// The sites of a model and what depends on what, from [`CompiledModel::graph`](crate::CompiledModel::graph).
#[derive(Clone, Debug)]
pub struct AddressGraph {
    name: String,
    sites: Vec<SiteInfo>,
}

/// One address of a model.
#[derive(Clone, Debug)]
pub struct SiteInfo {
    address: String,
    kind: SiteKind,
    shape: Vec<usize>,
    distribution: Option<String>,
    support: Option<String>,
    parents: Vec<String>,
    is_centered: bool,
    scale_parents: Vec<String>,
    always_present: bool,
    location: &'static Location<'static>,
}

/// The statement that made a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SiteKind {
    /// `sample!` of a distribution.
    Choice,
    /// `record!`.
    Record,
    /// `factor!`.
    Factor,
}

impl AddressGraph {
    pub(crate) fn of(program: &Program) -> AddressGraph {
        let scale_parents = program.scale_parents();
        let sites = program.graph.sites.iter().enumerate().filter_map(|(id, site)| {
            let kind = match site.kind {
                Kind::Choice => SiteKind::Choice,
                Kind::Record => SiteKind::Record,
                Kind::Factor => SiteKind::Factor,
                Kind::Call | Kind::Untraced(_) => return None,
            };
            let alternatives = |text: fn(&Distribution) -> &str| {
                let mut seen = FxHashSet::default();
                let texts = program.graph.statements_of(id).filter_map(|it| it.distribution.as_ref()).map(text);
                let texts: Vec<&str> = texts.filter(|&text| seen.insert(text)).collect();
                (!texts.is_empty()).then(|| texts.join(" or "))
            };
            Some(SiteInfo {
                address: site.path.clone(),
                kind,
                shape: site.ty.shape.clone(),
                distribution: alternatives(|it| &it.name),
                support: alternatives(|it| &it.support),
                parents: program.parents(id).map(|parent| parent.path.clone()).collect(),
                is_centered: program.graph.statements_of(id).any(|statement| statement.is_centered()),
                scale_parents: scale_parents[id]
                    .iter()
                    .map(|&parent| program.graph.sites[parent].path.clone())
                    .collect(),
                always_present: site.always_present,
                location: site.location,
            })
        });
        AddressGraph { name: program.function.name.clone(), sites: sites.collect() }
    }

    /// The choices, records and factors, in order of first appearance.
    pub fn sites(&self) -> &[SiteInfo] {
        &self.sites
    }

    /// The site at an address without indices.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub fn get(&self, address: &str) -> Result<&SiteInfo> {
        let found = self.sites.iter().find(|site| site.address == address);
        found.ok_or_else(|| address::unknown(address, self.sites.iter().map(SiteInfo::address)))
    }

    /// The graph in Graphviz's DOT language. Choices are ellipses, records boxes and factors diamonds, and a site that
    /// may be absent is dashed.
    pub fn to_dot(&self) -> String {
        let mut dot = format!("digraph \"{}\" {{\n", escaped(&self.name));
        for (k, site) in self.sites.iter().enumerate() {
            let mut label = escaped(&site.address);
            if !site.shape.is_empty() {
                label += &format!(" {:?}", site.shape);
            }
            if let Some(distribution) = &site.distribution {
                label += &format!("\\n{}", escaped(distribution));
            }
            let shape = match site.kind {
                SiteKind::Choice => "ellipse",
                SiteKind::Record => "box",
                SiteKind::Factor => "diamond",
            };
            let style = if site.always_present { "solid" } else { "dashed" };
            dot += &format!("  n{k} [label=\"{label}\", shape={shape}, style={style}];\n");
        }
        let numbers: FxHashMap<&str, usize> = self.sites.iter().map(SiteInfo::address).zip(0..).collect();
        for (k, site) in self.sites.iter().enumerate() {
            dot.extend(site.parents().map(|parent| format!("  n{} -> n{k};\n", numbers[parent])));
        }
        dot + "}\n"
    }
}

impl Program {
    /// For each site, those of its parents that its scale depends on, if it is of a location-scale family.
    pub(crate) fn scale_parents(&self) -> Vec<Vec<SiteId>> {
        let choices = self.graph.statements.iter().filter(|it| self.graph.sites[it.site].kind == Kind::Choice);
        let by_value: FxHashMap<_, SiteId> = choices.map(|choice| (choice.inst.results[0], choice.site)).collect();
        let of_site = |site| {
            let scaled = self.graph.statements_of(site).filter(|statement| statement.has(Part::Scale));
            let sources = self.flow.sources(scaled.map(|statement| statement.part(Part::Scale).results[0]).collect());
            let parents: BTreeSet<SiteId> = sources.iter().filter_map(|value| by_value.get(value).copied()).collect();
            parents.into_iter().collect()
        };
        (0..self.graph.sites.len()).map(of_site).collect()
    }
}

/// In a quoted label, Graphviz gives a meaning to `"`, to `\` and to HTML entities.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

impl SiteInfo {
    /// The full address, such as `"prior/mu"`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Whether it is a choice, a record or a factor.
    pub fn kind(&self) -> SiteKind {
        self.kind
    }

    /// The axes of the loops around it, then those of one value.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The name of a choice's distribution. Where the arms of an `if` differ, their names are joined by " or ".
    pub fn distribution(&self) -> Option<&str> {
        self.distribution.as_deref()
    }

    /// A choice's support in words, joined in the same way.
    pub fn support(&self) -> Option<&str> {
        self.support.as_deref()
    }

    /// The choices that it depends on directly, for its parameters, its value or its presence. A site in a recurrence is
    /// its own parent.
    pub fn parents(&self) -> impl Iterator<Item = &str> {
        self.parents.iter().map(String::as_str)
    }

    /// Whether it is a choice from a location-scale family, in some arm at least, that is not yet
    /// [`non_centered`](crate::dist::Normal::non_centered).
    pub fn is_centered(&self) -> bool {
        self.is_centered
    }

    /// Those of its parents that the scale of a location-scale choice depends on, whether or not it is centred.
    pub fn scale_parents(&self) -> impl Iterator<Item = &str> {
        self.scale_parents.iter().map(String::as_str)
    }

    /// Whether the loops and branches around it let every run reach all of it, whatever their conditions are.
    pub fn is_always_present(&self) -> bool {
        self.always_present
    }

    /// Where it first appears in the source.
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }
}
