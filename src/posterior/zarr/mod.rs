//! A fit in ArviZ's InferenceData layout, as a Zarr store of version 3.

mod names;
mod store;

use std::path::Path;
use std::{fs, io};

use serde_json::{json, Value};

use self::names::Names;
use self::store::{Outcome, Store};
use super::{Chain, Fit, STATISTICS};
use crate::files::{failed, staging_in};
#[cfg(doc)]
use crate::ErrorKind;
use crate::Result;

/// The attribute of the root that holds the version.
const SIGNATURE: &str = "genjit_zarr_format";
/// Raise this when a reader of the old stores would misread the new ones.
const FORMAT_VERSION: u32 = 1;

/// ArviZ's names for the [`STATISTICS`].
const STATISTIC_NAMES: [&str; STATISTICS.len()] =
    ["lp", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging", "energy"];

/// The groups of the values and of the statistics, after warm-up and during it.
const GROUPS: [[&str; 2]; 2] = [["posterior", "sample_stats"], ["warmup_posterior", "warmup_sample_stats"]];

impl Fit {
    /// Writes a folder that `arviz.from_zarr` opens, with named dimensions and the [labels](Self::label) as coordinates.
    /// It needs the feature `zarr`.
    ///
    /// A store that genjit wrote at that path is replaced once the new one is complete.
    ///
    /// # Errors
    /// [`ErrorKind::Io`], naming the path, if writing fails or the path holds anything that genjit did not write.
    pub fn write_zarr(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        replace(path, |staged| self.fill(&Store::new(staged)?)).map_err(failed("write", path))
    }

    fn fill(&self, store: &Store) -> Outcome {
        store.group("", json!({ SIGNATURE: FORMAT_VERSION }))?;
        let names = Names::of(self);
        self.fill_phase(store, &names, GROUPS[0], |chain| &chain.rows)?;
        if self.run.keeps_warmup {
            self.fill_phase(store, &names, GROUPS[1], |chain| &chain.warmup_rows)?;
        }
        Ok(())
    }

    fn fill_phase(&self, store: &Store, names: &Names, groups: [&str; 2], phase: fn(&Chain) -> &[f64]) -> Outcome {
        let ([values, statistics], width) = (groups, self.layout.width);
        let draws = self.chains.first().map_or(0, |chain| phase(chain).len() / width);
        let leading = [("chain", self.chains()), ("draw", draws)];
        for group in groups {
            store.group(group, self.attributes())?;
            leading.iter().try_for_each(|&(name, len)| store.indices(group, name, len))?;
        }

        for (column, name) in STATISTIC_NAMES.into_iter().enumerate() {
            let numbers = self.in_columns(column..column + 1, phase);
            // A statistic that the sampler does not have is left out, so that a count can be an integer.
            let is_known = numbers.iter().all(|x| x.is_finite());
            match name {
                "diverging" | "tree_depth" | "n_steps" if !is_known => {}
                "diverging" => store.array(statistics, name, &leading, numbers.iter().map(|&x| x != 0.0).collect())?,
                "tree_depth" | "n_steps" => {
                    store.array(statistics, name, &leading, numbers.iter().map(|&x| x as i64).collect())?;
                }
                _ => store.array(statistics, name, &leading, numbers)?,
            }
        }
        for dimension in &names.dimensions {
            let (name, len) = (&*dimension.name, dimension.len);
            match &dimension.labels {
                Some(axis) => store.array(values, name, &[(name, len)], axis.labels().to_vec())?,
                None => store.indices(values, name, len)?,
            }
        }
        for ((variable, first), (name, own)) in self.layout.variables().zip(&names.variables) {
            let own = own.iter().map(|&number| &names.dimensions[number]).map(|it| (&*it.name, it.len));
            let dimensions: Vec<(&str, usize)> = leading.into_iter().chain(own).collect();
            store.array(values, name, &dimensions, self.in_columns(first..first + variable.size(), phase))?;
        }
        Ok(())
    }

    fn attributes(&self) -> Value {
        json!({
            "inference_library": "genjit",
            "inference_library_version": env!("CARGO_PKG_VERSION"),
            "is_complete": self.is_complete(),
            "model": self.run.model,
            // As text, since netCDF and JavaScript lack 64-bit unsigned integers.
            "seed": self.seed().to_string(),
            "thin": self.run.thin,
            "tuning_steps": self.run.warmup,
        })
    }
}

/// Fills a folder beside `path`, and moves it there.
fn replace(path: &Path, fill: impl FnOnce(&Path) -> Outcome) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let is_taken = path.try_exists()?;
    if is_taken && !is_replaceable(&path)? {
        return Err(io::Error::other("it holds something that genjit did not write; move it or choose another path"));
    }
    let parent = path.parent().unwrap_or(&path);
    fs::create_dir_all(parent)?;
    let staging = staging_in(parent)?;
    let (new, old) = (staging.path().join("new"), staging.path().join("old"));
    fill(&new).map_err(io::Error::other)?;
    if is_taken {
        fs::rename(&path, &old)?;
    }
    fs::rename(&new, &path).or_else(|error| if is_taken { fs::rename(&old, &path).and(Err(error)) } else { Err(error) })
}

/// Whether this is an empty folder, or a store of ours to which no group has been added.
fn is_replaceable(path: &Path) -> io::Result<bool> {
    if !fs::symlink_metadata(path)?.is_dir() {
        return Ok(false);
    }
    let entries: Vec<_> = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
    let is_ours =
        |entry: &std::ffi::OsString| GROUPS.as_flattened().iter().chain(&[store::METADATA]).any(|&name| entry == name);
    let root = fs::read(path.join(store::METADATA)).ok().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
    let is_signed = root.is_some_and(|root| root["attributes"][SIGNATURE].is_u64());
    Ok(entries.is_empty() || (is_signed && entries.iter().all(is_ours)))
}
