//! Labels on the axes of a fit's values, and the names of elements that hold them: `alpha[Hennepin]`.
//!
//! Bare digits are always an index. A label that could be taken for one, or for the punctuation around it, is written as
//! a JSON string: `rate["2019"]`. So every name leads back to its own element.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::fit::{Fit, Layout, STATISTICS};
use crate::address::Address;
use crate::data::{listed, NamedAxis};
use crate::ir::unravel;
use crate::model::Variable;
use crate::{Error, ErrorKind, Result};

/// The labelled axes of each address, up to the last that has labels.
pub(crate) type Labels = FxHashMap<String, Vec<Option<NamedAxis>>>;

impl Fit {
    /// Names the entries of one axis of a value, so that the summary says `alpha[Hennepin]` and that address finds them.
    ///
    /// Axes are those of one draw, counted from 0. Earlier labels of that axis are replaced.
    ///
    /// # Errors
    /// [`ErrorKind::Address`] for an unknown address, and [`ErrorKind::Shape`] if the value has no such axis or its length
    /// is not the number of labels.
    pub fn label(&mut self, address: &str, axis: usize, labels: &NamedAxis) -> Result<()> {
        self.layout.label(address, axis, labels)
    }

    /// The labels of one axis of a value, if it has any.
    pub fn labels(&self, address: &str, axis: usize) -> Option<&NamedAxis> {
        self.layout.axis(address, axis)
    }

    /// The name that people see for a column of the stored draws: `lp__`, `mu`, `m[1,2]` or `alpha[Hennepin]`.
    pub(crate) fn column_name(&self, column: usize) -> String {
        match self.layout.variables().find(|(own, first)| (*first..first + own.size()).contains(&column)) {
            Some((variable, first)) => self.element_name(variable, column - first),
            None => STATISTICS[column].to_owned(),
        }
    }

    /// Likewise for the element of a variable at a row-major offset, in constant time.
    pub(crate) fn element_name(&self, variable: &Variable, flat: usize) -> String {
        if variable.shape.is_empty() {
            return variable.address.clone();
        }
        let part = |(axis, index): (usize, usize)| match self.labels(&variable.address, axis) {
            Some(labels) => written(&labels.labels()[index]),
            None => index.to_string().into(),
        };
        let parts: Vec<Cow<str>> = unravel(flat, &variable.shape).into_iter().enumerate().map(part).collect();
        format!("{}[{}]", variable.address, parts.join(","))
    }
}

impl Layout {
    pub(super) fn label(&mut self, address: &str, axis: usize, labels: &NamedAxis) -> Result<()> {
        let (_, shape) = self.locate(&Address { path: address.to_owned(), indices: vec![] })?;
        if shape.get(axis) != Some(&labels.len()) {
            let (count, name) = (labels.len(), labels.name());
            let message =
                format!("the {count} labels of {name:?} do not fit axis {axis} of shape {shape:?}; axes start at 0");
            return Err(Error::new(ErrorKind::Shape, message).for_address(address));
        }
        let axes = self.labels.entry(address.to_owned()).or_default();
        axes.resize(axes.len().max(axis + 1), None);
        axes[axis] = Some(labels.clone());
        Ok(())
    }

    pub(super) fn axis(&self, address: &str, axis: usize) -> Option<&NamedAxis> {
        self.labels.get(address)?.get(axis)?.as_ref()
    }

    /// As [`Address::parse`], with labels allowed in place of indices.
    pub(super) fn parse(&self, text: &str) -> Result<Address> {
        let Some((path, list)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) else {
            return Address::parse(text);
        };
        let Some(parts) = parts(list).filter(|_| self.labels.contains_key(path)) else {
            // A misspelt name is the fault to report, and not the label after it.
            return Address::parse(text).or_else(|error| self.locate(&Address::parse(path)?).and(Err(error)));
        };
        let index = |(axis, part): (usize, Part)| match (part, self.axis(path, axis)) {
            (Part::Index(index), _) => Ok(index),
            (Part::Label(label), Some(labels)) => labels
                .index_of(&label)
                .ok_or_else(|| format!("{label:?} is not a label; the labels are {}", listed(&label, labels.labels()))),
            (Part::Label(label), None) => Err(format!("{label:?} is not an index, and axis {axis} has no labels")),
        };
        let indices: Result<_, String> = parts.into_iter().enumerate().map(index).collect();
        let indices = indices.map_err(|why| Error::new(ErrorKind::Address, why).for_address(text))?;
        Ok(Address { path: path.to_owned(), indices })
    }
}

fn written(label: &str) -> Cow<'_, str> {
    let is_special = |c: char| c.is_control() || [',', '[', ']', '"'].contains(&c);
    if label.bytes().all(|byte| byte.is_ascii_digit()) || label.trim() != label || label.contains(is_special) {
        serde_json::Value::from(label).to_string().into()
    } else {
        label.into()
    }
}

enum Part {
    Index(usize),
    Label(String),
}

/// What lies between the brackets of an address, or `None` if it is malformed.
fn parts(mut list: &str) -> Option<Vec<Part>> {
    let mut parts = vec![];
    loop {
        list = list.trim_start();
        let end = if list.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(list).into_iter();
            parts.push(Part::Label(strings.next()?.ok()?));
            strings.byte_offset()
        } else {
            let word = list.split(',').next()?.trim_end();
            let is_index = word.bytes().all(|byte| byte.is_ascii_digit());
            parts.push(if is_index { Part::Index(word.parse().ok()?) } else { Part::Label(word.to_owned()) });
            word.len()
        };
        match list[end..].trim_start() {
            "" => return Some(parts),
            rest => list = rest.strip_prefix(',')?,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::posterior::testing::{fit_of, variable};

    fn labelled(labels: &[&str]) -> Fit {
        let variables = vec![variable("mu", &[]), variable("m", &[2, labels.len()])];
        let mut fit = fit_of(variables, 1, 1, |_, _, position| position as f64);
        fit.label("m", 1, &NamedAxis::new("county", labels).unwrap()).unwrap();
        fit
    }

    #[test]
    fn every_name_leads_back_to_its_element() {
        let fit = labelled(&["Lac qui Parle", "0", "a,b", "x]", "say \"x\"", "", " a", "=1+1", "<b>", "a\nb", "-1"]);
        let summary = fit.summary();
        let names: Vec<&str> = summary.rows().iter().map(|row| row.name()).collect();
        assert_eq!(names[..5], ["mu", "m[0,Lac qui Parle]", "m[0,\"0\"]", "m[0,\"a,b\"]", "m[0,\"x]\"]"]);
        for (position, name) in names.into_iter().enumerate() {
            assert_eq!(summary.get(name).unwrap().mean(), position as f64, "{name}");
            assert_eq!(fit.draws(name).unwrap()[[0, 0]], position as f64, "{name}");
            assert_eq!(fit.column_name(STATISTICS.len() + position), name);
        }
        assert_eq!(summary.get("m[0, 0]").unwrap().name(), "m[0,Lac qui Parle]");
    }

    #[test]
    fn labels_that_do_not_fit_are_errors() {
        let mut fit = labelled(&["Anoka", "Hennepin", "Ramsey"]);
        let pair = NamedAxis::new("pair", ["a", "b"]).unwrap();
        for (error, kind, why) in [
            (
                fit.label("m", 1, &pair).err(),
                ErrorKind::Shape,
                "2 labels of \"pair\" do not fit axis 1 of shape [2, 3]",
            ),
            (fit.label("mu", 0, &pair).err(), ErrorKind::Shape, "axis 0 of shape []"),
            (fit.label("n", 0, &pair).err(), ErrorKind::Address, "no such address"),
            (fit.draws("m[0,Henepin]").err(), ErrorKind::Address, "the labels are \"Hennepin\", \"Anoka\""),
            (fit.draws("m[Anoka]").err(), ErrorKind::Address, "axis 0 has no labels"),
            (fit.draws("M[0,Anoka]").err(), ErrorKind::Address, "did you mean `m`?"),
            (fit.draws("m[0,]").err(), ErrorKind::Address, "an index is missing"),
            (fit.draws("m[0,3]").err(), ErrorKind::Index, "out of range"),
            (NamedAxis::new("pair", ["a", "a"]).err(), ErrorKind::Data, "\"a\" twice"),
        ] {
            let error = error.expect(why);
            assert!(error.kind() == kind && error.to_string().contains(why), "{error}");
        }
    }
}
