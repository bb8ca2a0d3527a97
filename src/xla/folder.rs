//! Gathers the modules of an export with their arrays, and writes them.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use bytemuck::NoUninit;
use ndarray::ArrayViewD;
use ndarray_npy::{WritableElement, WriteNpyExt};

use super::manifest::{Array, File, Manifest, Module, Port, FORMAT_VERSION};
use super::rows::Sharded;
use crate::backend::stablehlo::{emit, Options, Precision};
use crate::files::{failed, staging_in};
use crate::ir::{Dtype, Function, Tensor, Type};
use crate::{Error, ErrorKind, Result};

const MANIFEST: &str = "manifest.json";
const FOLDERS: [&str; 2] = ["modules", "arrays"];

/// An optimised function `(parts…, parameters…) -> results…`.
pub(super) struct Entry {
    function: Function,
    replicas: usize,
    /// The arrays of which it takes each replica's part.
    parts: Vec<Sharded>,
    parameters: Vec<String>,
    results: Vec<String>,
}

impl Entry {
    pub(super) fn new(function: Function) -> Entry {
        Entry { function, replicas: 1, parts: vec![], parameters: vec![], results: vec![] }
    }

    pub(super) fn on(self, replicas: usize, parts: &[Sharded]) -> Entry {
        Entry { replicas, parts: parts.to_vec(), ..self }
    }

    pub(super) fn named(
        self,
        parameters: impl IntoIterator<Item: Into<String>>,
        results: impl IntoIterator<Item: Into<String>>,
    ) -> Entry {
        let parameters = parameters.into_iter().map(Into::into).collect();
        Entry { parameters, results: results.into_iter().map(Into::into).collect(), ..self }
    }
}

#[derive(PartialEq)]
enum Data {
    Whole(Tensor),
    Split(Sharded),
}

pub(super) struct Folder {
    /// All but its arrays.
    pub manifest: Manifest,
    precision: Precision,
    /// The path and the text of each module.
    texts: Vec<(String, String)>,
    /// Each once, however many modules take it.
    data: Vec<Data>,
}

impl Folder {
    pub(super) fn new(name: &str, precision: Precision) -> Folder {
        let manifest = Manifest {
            genjit_export_format: FORMAT_VERSION,
            genjit_version: env!("CARGO_PKG_VERSION"),
            name: name.to_owned(),
            ..Manifest::default()
        };
        Folder { manifest, precision, texts: vec![], data: vec![] }
    }

    /// If this fails, the folder is as it was.
    pub(super) fn add(&mut self, name: &'static str, entry: Entry) -> Result<()> {
        let Entry { function, replicas, parts, parameters, results } = entry;
        let emitted = emit(&function, &Options { precision: self.precision, replicas })?;
        let parameters = self.ports(parameters, function.types(&function.body.params[parts.len()..]));
        let results = self.ports(results, function.types(&function.body.results));
        let data = emitted.data.into_iter().map(Data::Whole).chain(parts.into_iter().map(Data::Split));
        let data = data.map(|array| self.place_of(array)).collect();
        let file = File { path: format!("modules/{name}.mlir"), crc32: crc32fast::hash(emitted.text.as_bytes()) };
        self.texts.push((file.path.clone(), emitted.text));
        self.manifest
            .modules
            .insert(name, Module { file, replicas, data, parameters, results, checks: emitted.checks });
        Ok(())
    }

    fn place_of(&mut self, array: Data) -> usize {
        self.data.iter().position(|known| *known == array).unwrap_or_else(|| {
            self.data.push(array);
            self.data.len() - 1
        })
    }

    fn ports(&self, names: Vec<String>, types: Vec<Type>) -> Vec<Port> {
        assert_eq!(names.len(), types.len(), "each of {types:?} needs one of the names {names:?}");
        let port = |(name, ty): (String, Type)| Port { name, dtype: self.dtype(ty.dtype), shape: ty.shape };
        names.into_iter().zip(types).map(port).collect()
    }

    fn dtype(&self, dtype: Dtype) -> &'static str {
        match (dtype, self.precision) {
            (Dtype::F64, Precision::F64) => "float64",
            (Dtype::F64, Precision::F32) => "float32",
            (Dtype::I64, _) => "int64",
            (Dtype::Bool, _) => "bool",
        }
    }

    pub(super) fn write(mut self, dir: &Path) -> Result<()> {
        fs::create_dir_all(dir).map_err(failed("make the folder", dir))?;
        refuse_foreign_files(dir)?;
        let staging = staging_in(dir).map_err(failed("write in", dir))?;
        let staged = staging.path();
        FOLDERS.iter().try_for_each(|name| fs::create_dir(staged.join(name))).map_err(failed("write in", dir))?;
        let arrays = self.data.iter().enumerate().map(|(k, data)| self.write_array(staged, k, data));
        self.manifest.arrays = arrays.collect::<Result<_>>()?;
        let manifest = serde_json::to_string_pretty(&self.manifest).expect("its keys are strings") + "\n";
        for (path, text) in self.texts.iter().chain([&(MANIFEST.to_owned(), manifest)]) {
            fs::write(staged.join(path), text).map_err(failed("write", &dir.join(path)))?;
        }
        // If this is cut short, the checksums keep a runner from mixing two exports.
        for name in [MANIFEST].into_iter().chain(FOLDERS) {
            let path = dir.join(name);
            if path.is_dir() {
                fs::rename(&path, staged.join(format!("earlier-{name}"))).map_err(failed("replace", &path))?;
            }
            fs::rename(staged.join(name), &path).map_err(failed("write", &path))?;
        }
        Ok(())
    }

    fn write_array(&self, dir: &Path, number: usize, data: &Data) -> Result<Array> {
        let (ty, files) = match data {
            Data::Whole(whole) => (whole.ty().clone(), vec![self.write_file(dir, format!("{number}"), whole)?]),
            Data::Split(split) => {
                let part = |shard| self.write_file(dir, format!("{number}-shard-{shard}"), &split.part(shard));
                (split.part_type(), (0..split.shards).map(part).collect::<Result<_>>()?)
            }
        };
        Ok(Array { dtype: self.dtype(ty.dtype), shape: ty.shape, files })
    }

    fn write_file(&self, dir: &Path, stem: String, tensor: &Tensor) -> Result<File> {
        let (path, shape, words) = (format!("arrays/{stem}.npy"), tensor.shape(), tensor.words());
        let (file, floats): (_, &[f64]) = (dir.join(&path), bytemuck::cast_slice(words));
        let crc32 = match (tensor.ty().dtype, self.precision) {
            (Dtype::F64, Precision::F64) => write_npy(&file, shape, floats),
            (Dtype::F64, Precision::F32) => write_npy(&file, shape, &narrowed(floats)?),
            (Dtype::I64, _) => write_npy::<i64>(&file, shape, bytemuck::cast_slice(words)),
            (Dtype::Bool, _) => write_npy(&file, shape, &words.iter().map(|&word| word != 0).collect::<Vec<_>>()),
        };
        Ok(File { path, crc32: crc32.map_err(failed("write", &file))? })
    }
}

fn narrowed(floats: &[f64]) -> Result<Vec<f32>> {
    let narrow = |&x: &f64| match (x as f32).is_finite() == x.is_finite() {
        true => Ok(x as f32),
        false => Err(Error::new(ErrorKind::Data, format!("the data holds {x:e}, which is too large for an `f32`"))),
    };
    floats.iter().map(narrow).collect()
}

/// Gives the checksum of the elements.
fn write_npy<T: WritableElement + NoUninit>(path: &Path, shape: &[usize], elements: &[T]) -> io::Result<u32> {
    let mut out = BufWriter::new(fs::File::create(path)?);
    let array = ArrayViewD::from_shape(shape, elements).expect("a tensor fills its shape");
    array.write_npy(&mut out).map_err(io::Error::other)?;
    out.flush().map(|()| crc32fast::hash(bytemuck::cast_slice(elements)))
}

fn refuse_foreign_files(dir: &Path) -> Result<()> {
    let manifest = fs::read(dir.join(MANIFEST)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let is_export = manifest.is_some_and(|it: serde_json::Value| it.get("genjit_export_format").is_some());
    let mut paths = [MANIFEST].into_iter().chain(FOLDERS).map(|name| dir.join(name));
    paths.find(|path| !is_export && path.exists()).map_or(Ok(()), |path| {
        Err(failed("replace", &path)(io::Error::other("it is no part of an export; move it or choose another folder")))
    })
}
