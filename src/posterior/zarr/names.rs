//! Names for the arrays of a group. Values and dimensions share one namespace, and each name is also that of a folder.

use rustc_hash::{FxHashMap, FxHashSet};

use super::store::METADATA;
use crate::data::NamedAxis;
use crate::Fit;

pub(super) struct Names {
    /// For each variable, its name and the numbers of its dimensions.
    pub variables: Vec<(String, Vec<usize>)>,
    pub dimensions: Vec<Dimension>,
}

pub(super) struct Dimension {
    pub name: String,
    pub len: usize,
    pub labels: Option<NamedAxis>,
}

impl Names {
    /// The values choose first. Axes with the same name and labels are one dimension, except within one value, where
    /// xarray needs them to differ.
    pub(super) fn of(fit: &Fit) -> Names {
        let mut taken: FxHashSet<String> = ["chain", "draw", METADATA].map(String::from).into_iter().collect();
        let mut claim = |wanted: &str, suffix: &str| {
            let wanted = as_folder(wanted);
            let numbered = (2..).map(|number| format!("{wanted}_{suffix}_{number}"));
            let mut candidates = [wanted.clone(), format!("{wanted}_{suffix}")].into_iter().chain(numbered);
            candidates.find(|name| taken.insert(name.clone())).unwrap_or_default()
        };
        let variables = fit.addresses().into_iter().map(|address| (claim(address, "value"), vec![])).collect();
        let mut names = Names { variables, dimensions: vec![] };
        let mut labelled: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for ((variable, _), (name, own)) in fit.layout.variables().zip(&mut names.variables) {
            for (position, &len) in variable.shape.iter().enumerate() {
                let labels = fit.labels(&variable.address, position);
                let mut namesakes = labels.and_then(|axis| labelled.get(axis.name())).into_iter().flatten().copied();
                let fits =
                    |number: &usize| names.dimensions[*number].labels.as_ref() == labels && !own.contains(number);
                let number = namesakes.find(fits).unwrap_or(names.dimensions.len());
                if number == names.dimensions.len() {
                    let wanted = labels.map_or_else(|| format!("{name}_dim_{position}"), |axis| axis.name().to_owned());
                    names.dimensions.push(Dimension { name: claim(&wanted, "dim"), len, labels: labels.cloned() });
                    labels.into_iter().for_each(|axis| labelled.entry(axis.name()).or_default().push(number));
                }
                own.push(number);
            }
        }
        names
    }
}

/// A `/` would open a group, so it becomes `.`, which no address holds. Zarr reserves names that start with `__` or are all
/// dots, and its Python reader takes `\` for `/`.
fn as_folder(name: &str) -> String {
    let name = name.replace('/', ".").replace(|c: char| c == '\\' || c.is_control(), "_");
    let is_reserved = name.starts_with("__") || name.chars().all(|c| c == '.');
    format!("{}{name}", if is_reserved { "x" } else { "" })
}
