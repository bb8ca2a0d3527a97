//! The text of a data file, and errors that point into it.

use std::fmt::Display;
use std::path::Path;
use std::{fs, io};

use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(super) struct Source {
    /// The path, or the name that the user gave to text.
    pub name: String,
    pub text: String,
}

impl Source {
    pub(super) fn read(path: &Path) -> Result<Source> {
        let text = fs::read_to_string(path).map_err(|error| unreadable(path, error))?;
        Source::new(path.display().to_string(), text)
    }

    pub(super) fn new(name: String, mut text: String) -> Result<Source> {
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        let source = Source { name, text };
        match source.text.find('\0') {
            Some(offset) => Err(source.error_on(offset, "there is a NUL byte; save the file as UTF-8 text")),
            None if source.text.trim().is_empty() => Err(source.error_on(0, "the file is empty")),
            None => Ok(source),
        }
    }

    /// The line that holds a byte, counted from 1 as editors do. It takes time in proportion to the offset.
    pub(super) fn line(&self, offset: usize) -> usize {
        let bytes = self.text.as_bytes();
        let ends_line = |&at: &usize| bytes[at] == b'\n' || (bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'));
        1 + (0..offset.min(bytes.len())).filter(ends_line).count()
    }

    /// An error on the line that holds a byte.
    pub(super) fn error_on(&self, offset: usize, why: impl Display) -> Error {
        Error::new(ErrorKind::Data, format!("{}, line {}: {why}", self.name, self.line(offset)))
    }

    pub(super) fn error_at(&self, offset: usize, column: impl Display, why: impl Display) -> Error {
        Error::new(ErrorKind::Data, format!("{}, line {}, column {column}: {why}", self.name, self.line(offset)))
    }
}

pub(crate) fn unreadable(path: &Path, error: io::Error) -> Error {
    let advice = if error.kind() == io::ErrorKind::InvalidData { "; save the file as UTF-8 text" } else { "" };
    Error::new(ErrorKind::Io, format!("cannot read `{}`: {error}{advice}", path.display()))
}
