//! What `manifest.json` holds. `xla/manifest.py` reads it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::backend::stablehlo::CheckEntry;

/// Raise this when a runner of the old folders would misread the new ones.
pub(super) const FORMAT_VERSION: u32 = 1;

#[derive(Default, Serialize)]
pub(super) struct Manifest {
    pub genjit_export_format: u32,
    pub genjit_version: &'static str,
    pub name: String,
    pub modules: BTreeMap<&'static str, Module>,
    pub arrays: Vec<Array>,
    /// The latents and records of a density, in the order in which a row of draws holds them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<Variable>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampler: Option<Sampler>,
}

/// `@main(data…, parameters…) -> (results…, status, floats)`.
#[derive(Serialize)]
pub(super) struct Module {
    pub file: File,
    pub replicas: usize,
    /// Places in [`Manifest::arrays`].
    pub data: Vec<usize>,
    pub parameters: Vec<Port>,
    pub results: Vec<Port>,
    pub checks: Vec<CheckEntry>,
}

#[derive(Serialize)]
pub(super) struct File {
    pub path: String,
    /// Of a module's text, or of an array's elements in row-major order.
    pub crc32: u32,
}

#[derive(Serialize)]
pub(super) struct Port {
    pub name: String,
    /// As NumPy names it.
    pub dtype: &'static str,
    pub shape: Vec<usize>,
}

#[derive(Serialize)]
pub(super) struct Array {
    pub dtype: &'static str,
    /// That of each file.
    pub shape: Vec<usize>,
    /// One that all replicas share, or one for each.
    pub files: Vec<File>,
}

#[derive(Serialize)]
pub(super) struct Variable {
    pub address: String,
    pub shape: Vec<usize>,
    pub line: String,
    /// Where a latent's part of the position starts and ends.
    pub coordinates: Option<[usize; 2]>,
}

#[derive(Serialize)]
pub(super) struct Sampler {
    pub chains: usize,
    pub warmup: usize,
    pub draws: usize,
    pub seed: u64,
    pub thin: usize,
    pub keeps_warmup: bool,
    /// The least and the most warm-up that the modules serve.
    pub warmups: [usize; 2],
    /// The most iterations in a chunk.
    pub chunk: usize,
    /// Where candidates for a starting point come from, in order.
    pub starts: Vec<Start>,
    /// How the first chain's CSV file begins under these settings.
    pub heading: String,
    /// For each column of that file, its place in a row of draws, if it has one.
    pub columns: Vec<Option<usize>>,
}

#[derive(Serialize)]
pub(super) struct Start {
    /// That of a box around the origin, or none for the prior.
    pub radius: Option<f64>,
    pub tries: usize,
}
