//! Data in CmdStan's JSON format: one object of numbers and nested lists.

mod tree;

use std::fmt;
use std::path::Path;

use ndarray::{Array2, ArrayD};
use rustc_hash::FxHashMap;

use self::tree::Node;
use super::indices::{lowered, whole};
use super::source::Source;
use super::{listed, shown};
use crate::address::Address;
use crate::{Error, ErrorKind, Result};

/// A file of data in CmdStan's JSON format, whose fields are taken by name with the shape that they must have.
///
/// Matrices are lists of rows. `NaN`, `Inf` and `Infinity` may be bare or quoted, and `true` and `false` are 1 and 0.
///
/// # Errors
/// Every getter fails with [`ErrorKind::Data`] if the field is absent or holds something else, and with
/// [`ErrorKind::Shape`] if it has another shape. The error names the file, the line and the column.
#[derive(Clone)]
pub struct Json {
    source: Source,
    fields: Vec<(String, Node)>,
    places: FxHashMap<String, usize>,
}

impl Json {
    /// Reads a UTF-8 file.
    ///
    /// # Errors
    /// [`ErrorKind::Io`] if the file cannot be read as text, and [`ErrorKind::Data`] if it is not one JSON object or has a
    /// field twice.
    pub fn read(path: impl AsRef<Path>) -> Result<Json> {
        Json::new(Source::read(path.as_ref())?)
    }

    /// As [`read`](Self::read), for text in memory, which errors call `name`.
    ///
    /// # Errors
    /// As for `read`.
    pub fn parse(name: impl Into<String>, text: impl Into<String>) -> Result<Json> {
        Json::new(Source::new(name.into(), text.into())?)
    }

    fn new(source: Source) -> Result<Json> {
        let Node::Object(fields) = tree::parse(&source)? else {
            return Err(tree::error(
                &source,
                &[],
                r#"the data must be one object, such as {"N": 2, "y": [1, 3]}"#.into(),
            ));
        };
        let mut places = FxHashMap::default();
        for (place, (name, _)) in fields.iter().enumerate() {
            if places.insert(name.clone(), place).is_some() {
                return Err(tree::error(&source, &[place], format!("the field {} comes twice", shown(name))));
            }
        }
        Ok(Json { source, fields: fields.into(), places })
    }

    /// The names of the fields, in the file's order.
    pub fn names(&self) -> Vec<&str> {
        self.fields.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// One number.
    pub fn number(&self, name: &str) -> Result<f64> {
        Ok(self.entries(name, &[], number)?[0])
    }

    /// One whole number that is not negative, such as a length.
    pub fn count(&self, name: &str) -> Result<usize> {
        let count =
            |node: &Node| integer(node).and_then(|n| usize::try_from(n).map_err(|_| format!("{n} is negative")));
        Ok(self.entries(name, &[], count)?[0])
    }

    /// A list of `len` numbers.
    pub fn vector(&self, name: &str, len: usize) -> Result<Vec<f64>> {
        self.entries(name, &[len], number)
    }

    /// A list of `len` whole numbers.
    pub fn integers(&self, name: &str, len: usize) -> Result<Vec<i64>> {
        self.entries(name, &[len], integer)
    }

    /// A list of `len` indices from 1 to `groups`, as indices from 0.
    pub fn indices(&self, name: &str, len: usize, groups: usize) -> Result<Vec<usize>> {
        self.entries(name, &[len], |node| lowered(integer(node)?, groups))
    }

    /// A list of rows.
    pub fn matrix(&self, name: &str, rows: usize, columns: usize) -> Result<Array2<f64>> {
        Array2::from_shape_vec((rows, columns), self.entries(name, &[rows, columns], number)?).map_err(too_large(name))
    }

    /// Numbers of any shape. `[]` fits every shape that has no entries, as does no field at all.
    pub fn array(&self, name: &str, shape: &[usize]) -> Result<ArrayD<f64>> {
        ArrayD::from_shape_vec(shape, self.entries(name, shape, number)?).map_err(too_large(name))
    }

    /// As [`array`](Self::array), with NaN for `null` and for R's `"NA"`, as [`Missing`](crate::Missing) takes it.
    pub fn array_with_missing(&self, name: &str, shape: &[usize]) -> Result<ArrayD<f64>> {
        let entries = self.entries(name, shape, |node| if is_missing(node) { Ok(f64::NAN) } else { number(node) })?;
        ArrayD::from_shape_vec(shape, entries).map_err(too_large(name))
    }

    /// The entries of a field, row-major.
    fn entries<T>(&self, name: &str, shape: &[usize], convert: impl Fn(&Node) -> Result<T, String>) -> Result<Vec<T>> {
        let Some(&place) = self.places.get(name) else {
            // As in Stan, a field with no entries may be left out.
            if shape.contains(&0) {
                return Ok(vec![]);
            }
            let (file, known) = (&self.source.name, listed(name, self.names()));
            let why = format!("{file}: there is no field {}; the fields are {known}", shown(name));
            return Err(Error::new(ErrorKind::Data, why));
        };
        let (node, mut indices, mut entries) = (&self.fields[place].1, vec![], vec![]);
        let Err((kind, why)) = gather(node, shape, &mut indices, &mut |node| convert(node).map(|x| entries.push(x)))
        else {
            return Ok(entries);
        };
        let path = [&[place], &indices[..]].concat();
        let why = format!("in `{}`, {why}", Address { path: name.to_owned(), indices });
        Err(tree::error(&self.source, &path, why).reworded(kind, str::to_owned))
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Json").field("file", &self.source.name).field("names", &self.names()).finish()
    }
}

/// Hands each entry to `take`. A failure leaves `indices` at the fault.
fn gather(
    node: &Node,
    shape: &[usize],
    indices: &mut Vec<usize>,
    take: &mut impl FnMut(&Node) -> Result<(), String>,
) -> Result<(), (ErrorKind, String)> {
    match (node, shape) {
        (Node::List(entries), _) if entries.is_empty() && shape.contains(&0) => Ok(()),
        (Node::List(entries), [len, rest @ ..]) if entries.len() == *len && shape_of(node).len() <= shape.len() => {
            for (index, entry) in entries.iter().enumerate() {
                indices.push(index);
                gather(entry, rest, indices, take)?;
                indices.pop();
            }
            Ok(())
        }
        (Node::List(_), _) | (Node::Integer(_) | Node::Float(_), [_, ..]) => {
            Err((ErrorKind::Shape, format!("the shape is {:?}, but it should be {shape:?}", shape_of(node))))
        }
        (_, []) => take(node).map_err(|why| (ErrorKind::Data, why)),
        (_, [_, ..]) => Err((ErrorKind::Data, format!("{} stands for a list of shape {shape:?}", described(node)))),
    }
}

/// As the first entries have it.
fn shape_of(mut node: &Node) -> Vec<usize> {
    let mut shape = vec![];
    while let Node::List(entries) = node {
        shape.push(entries.len());
        node = entries.first().unwrap_or(&Node::Null);
    }
    shape
}

fn is_missing(node: &Node) -> bool {
    matches!(node, Node::Null) || matches!(node, Node::Text(text) if &**text == "NA")
}

fn number(node: &Node) -> Result<f64, String> {
    match *node {
        Node::Integer(n) => Ok(n as f64),
        Node::Float(x) => Ok(x),
        _ if is_missing(node) => {
            Err(format!("{} is not a number; only `array_with_missing` takes it", described(node)))
        }
        Node::Text(ref text) if text.parse::<f64>().is_ok() => {
            Err(format!("{} is not a number; remove its quotes", described(node)))
        }
        _ => Err(format!("{} is not a number", described(node))),
    }
}

fn integer(node: &Node) -> Result<i64, String> {
    match *node {
        Node::Integer(n) => Some(n),
        _ => whole(number(node)?),
    }
    .ok_or_else(|| format!("{} is not a whole number, or is too large", described(node)))
}

fn described(node: &Node) -> String {
    match node {
        Node::Null => "null".to_owned(),
        Node::Integer(n) => n.to_string(),
        Node::Float(x) => format!("{x:?}"),
        Node::Text(text) => format!("the text {}", shown(text)),
        Node::List(_) => "a list".to_owned(),
        Node::Object(_) => "an object".to_owned(),
    }
}

/// An array with no entries may still have lengths whose product overflows.
fn too_large(name: &str) -> impl FnOnce(ndarray::ShapeError) -> Error + '_ {
    move |error| Error::new(ErrorKind::Shape, format!("the shape of {} is too large: {error}", shown(name)))
}
