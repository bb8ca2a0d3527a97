//! The saved form of a trace.
//!
//! Every element is written as the `i64` with its bits, so NaN and the infinities survive any serde format.

use std::fmt::Display;
use std::path::Path;

use serde::{de, Deserialize, Deserializer, Serialize, Serializer};

use super::adopt::name_of;
use super::{CompiledModel, Trace};
use crate::ir::{Dtype, Scalar, Tensor, Type};
use crate::{files, Error, ErrorKind, Result};

const FORMAT: u64 = 1;

/// A [`Trace`] as serde reads it back, which [`CompiledModel::restore`] turns into a trace again.
///
/// ```
/// use genjit::prelude::*;
///
/// #[gen]
/// fn coin() {
///     sample!("bias", Beta::new(2.0, 2.0));
/// }
///
/// let model = coin().compile()?;
/// let trace = model.simulate(&mut genjit::rand::rng())?;
/// let saved: genjit::SavedTrace = serde_json::from_str(&serde_json::to_string(&trace)?)?;
/// assert_eq!(model.restore(&saved)?.score(), trace.score());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedTrace {
    /// It comes first, so that a later format is refused before its other fields are read.
    #[serde(deserialize_with = "known_format")]
    format: u64,
    model: String,
    parts: Vec<Part>,
    checksum: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Part {
    name: String,
    element: String,
    shape: Vec<usize>,
    bits: Vec<i64>,
}

/// The field that every format has.
#[derive(Deserialize)]
struct Header {
    format: u64,
}

fn later(format: u64) -> String {
    format!("the trace has format {format}, from a later version of genjit; this version reads format {FORMAT}")
}

fn known_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    match u64::deserialize(deserializer)? {
        format if format > FORMAT => Err(de::Error::custom(later(format))),
        format => Ok(format),
    }
}

fn corrupt(why: impl Display) -> Error {
    Error::new(ErrorKind::Data, format!("the trace is corrupt: {why}"))
}

impl SavedTrace {
    fn of(trace: &Trace) -> SavedTrace {
        let parts = trace.layout.slots().zip(trace.arrays_from(0)).map(|(slot, array)| Part {
            name: name_of(&trace.layout, slot),
            element: array.ty().dtype.to_string(),
            shape: array.shape().to_vec(),
            bits: array.words().iter().map(|&word| word as i64).collect(),
        });
        let model = trace.layout.program.function.name.clone();
        let saved = SavedTrace { format: FORMAT, model, parts: parts.collect(), checksum: 0 };
        SavedTrace { checksum: saved.crc(), ..saved }
    }

    /// The CRC-32 of the other fields in order: texts as UTF-8, and numbers as 8 bytes, the lowest first.
    fn crc(&self) -> u32 {
        let mut crc = crc32fast::Hasher::new();
        crc.update(&self.format.to_le_bytes());
        crc.update(self.model.as_bytes());
        for Part { name, element, shape, bits } in &self.parts {
            crc.update(name.as_bytes());
            crc.update(element.as_bytes());
            shape.iter().for_each(|&len| crc.update(&(len as u64).to_le_bytes()));
            bits.iter().for_each(|word| crc.update(&word.to_le_bytes()));
        }
        crc.finalize()
    }
}

impl Part {
    /// Compiled code relies on the length of an array, and on a bool being all zeros or all ones.
    fn array(&self) -> Result<Tensor> {
        let words: Vec<u64> = self.bits.iter().map(|&word| word as u64).collect();
        let is_flag = |&word: &u64| word == 0 || word == Scalar::from(true).bits;
        let dtype = [Dtype::F64, Dtype::I64, Dtype::Bool].into_iter().find(|it| it.to_string() == self.element);
        match dtype.map(|dtype| Type::new(dtype, &self.shape)) {
            Some(ty) if ty.len() == words.len() && (ty.dtype != Dtype::Bool || words.iter().all(is_flag)) => {
                Ok(Tensor::new(ty, words))
            }
            _ => Err(corrupt(format!("the array for the {} is not of its stated type and shape", self.name))),
        }
    }
}

/// Writes what a [`SavedTrace`] reads.
impl Serialize for Trace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SavedTrace::of(self).serialize(serializer)
    }
}

impl Trace {
    /// Writes the trace as JSON, for [`CompiledModel::load`]. The file is replaced in one step.
    ///
    /// # Errors
    ///
    /// If the file cannot be written. An earlier file is then left whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::replace(path.as_ref(), &serde_json::to_string(self).expect("its keys are strings"))
    }
}

impl CompiledModel {
    /// Checks a saved trace against this model, and gives it back bit for bit.
    ///
    /// # Errors
    ///
    /// If it is corrupt, or from another model or other data.
    pub fn restore(&self, saved: &SavedTrace) -> Result<Trace> {
        let arrays = saved.parts.iter().map(|part| Ok((part.name.clone(), part.array()?))).collect::<Result<_>>()?;
        if saved.checksum != saved.crc() {
            return Err(corrupt("its checksum does not match, so a text or a number changed after it was saved"));
        }
        self.adopt(&saved.model, arrays)
    }

    /// Reads and [restores](Self::restore) a file that [`Trace::save`] wrote.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or is cut short, corrupt, of a later version, or from another model or other data.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Trace> {
        let path = path.as_ref();
        let bytes = std::fs::read(path)
            .map_err(|error| Error::new(ErrorKind::Io, format!("cannot read {}: {error}", path.display())))?;
        let saved = serde_json::from_slice(&bytes).map_err(|error| match serde_json::from_slice(&bytes) {
            Ok(Header { format }) if format > FORMAT => Error::new(ErrorKind::Unsupported, later(format)),
            _ if error.is_eof() => Error::new(ErrorKind::Data, "the trace is cut short"),
            _ if error.is_syntax() => {
                corrupt(format!("it is not plain JSON, in UTF-8 with no byte-order mark: {error}"))
            }
            _ => corrupt(error),
        });
        saved.and_then(|saved| self.restore(&saved)).map_err(|error| {
            let kind = error.kind();
            error.reworded(kind, |message| format!("{}: {message}", path.display()))
        })
    }
}
