//! JSON with the bare `NaN` and `Infinity` that Stan's writers add to it, and the way from a value back to its place in the text.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use crate::data::shown;
use crate::data::source::Source;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) enum Node {
    Null,
    Integer(i64),
    Float(f64),
    Text(Box<str>),
    List(Box<[Node]>),
    /// In order, with any key that comes twice.
    Object(Box<[(String, Node)]>),
}

/// The number that a word such as `NaN`, `Inf` or `-Infinity` stands for, in any letter case.
pub(super) fn non_finite(word: &str) -> Option<f64> {
    word.parse().ok().filter(|_| !word.contains(char::is_numeric))
}

pub(super) fn parse(source: &Source) -> Result<Node> {
    run(source, None).map_err(|(offset, why)| {
        let rest = source.text[source.text.floor_char_boundary(offset)..].lines().next().unwrap_or_default();
        error_at(source, offset, format!("this is not JSON: {why}, at {}", shown(rest)))
    })
}

/// An error at the value that `path` leads to, where each step counts the entries of a list or object from 0.
///
/// Keeping each value's place would double the tree's size, so the text is parsed again as far as that value.
pub(super) fn error(source: &Source, path: &[usize], why: String) -> Error {
    error_at(source, run(source, Some(path)).err().map_or(0, |(offset, _)| offset), why)
}

fn error_at(source: &Source, offset: usize, why: String) -> Error {
    let before = &source.text[..source.text.floor_char_boundary(offset)];
    source.error_at(offset, 1 + before.chars().rev().take_while(|c| !['\r', '\n'].contains(c)).count(), why)
}

/// A failure has the offset of the last byte that was read, and its cause.
fn run(source: &Source, stop: Option<&[usize]>) -> Result<Node, (usize, String)> {
    let (text, added) = quote_bare_words(&source.text);
    let mut reader = serde_json::Deserializer::from_str(&text);
    Builder { stop }.deserialize(&mut reader).and_then(|node| reader.end().map(|()| node)).map_err(|error| {
        let lines: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let offset = (lines + error.column()).saturating_sub(1);
        let why = error.to_string();
        let why = why.rsplit_once(" at line ").map_or(&*why, |(why, _)| why);
        (offset.saturating_sub(added.partition_point(|&at| at <= offset)), why.to_owned())
    })
}

/// The text with quotes around its [`non_finite`] words, and the offsets of those quotes in it.
fn quote_bare_words(text: &str) -> (String, Vec<usize>) {
    let (mut quoted, mut added) = (String::with_capacity(text.len()), vec![]);
    let (mut in_string, mut escaped) = (false, false);
    let is_end = |c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c);
    for piece in text.split_inclusive(is_end) {
        let word = piece.strip_suffix(is_end).unwrap_or(piece);
        let end = &piece[word.len()..];
        if !in_string && word.ends_with(char::is_alphabetic) && non_finite(word).is_some() {
            added.extend([quoted.len(), quoted.len() + word.len() + 1]);
            quoted.extend(["\"", word, "\"", end]);
        } else {
            quoted.push_str(piece);
        }
        let is_literal = escaped && word.is_empty();
        in_string ^= end == "\"" && !is_literal;
        escaped = in_string && end == "\\" && !is_literal;
    }
    (quoted, added)
}

/// Builds a node, or fails at the end of the path `stop`.
#[derive(Clone, Copy)]
struct Builder<'a> {
    stop: Option<&'a [usize]>,
}

impl<'a> Builder<'a> {
    fn entry(self, index: usize) -> Builder<'a> {
        Builder { stop: self.stop.and_then(|path| path.strip_prefix(&[index])) }
    }

    fn arrive<E: de::Error>(self) -> Result<(), E> {
        match self.stop {
            Some([]) => Err(E::custom("found")),
            _ => Ok(()),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<Node, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        self.arrive().map(|()| Node::Null)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Node, E> {
        self.visit_i64(value.into())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Node, E> {
        self.arrive().map(|()| Node::Integer(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Node, E> {
        self.arrive().map(|()| value.try_into().map_or(Node::Float(value as f64), Node::Integer))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node, E> {
        self.arrive().map(|()| Node::Float(value))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.arrive().map(|()| non_finite(text).map_or_else(|| Node::Text(text.into()), Node::Float))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        self.arrive::<A::Error>()?;
        let mut entries = vec![];
        while let Some(entry) = list.next_element_seed(self.entry(entries.len()))? {
            entries.push(entry);
        }
        Ok(Node::List(entries.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Node, A::Error> {
        self.arrive::<A::Error>()?;
        let mut fields = vec![];
        while let Some(key) = object.next_key()? {
            let value = object.next_value_seed(self.entry(fields.len()))?;
            fields.push((key, value));
        }
        Ok(Node::Object(fields.into()))
    }
}
