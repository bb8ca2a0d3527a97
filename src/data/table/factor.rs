//! A column of labels as indices.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use super::{folded, Column};
use crate::data::{listed, shown, NamedAxis};
use crate::Result;

/// A column of labels, as an index for each row and the labels that the indices stand for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Factor {
    indices: Vec<usize>,
    axis: NamedAxis,
}

impl Factor {
    /// For each row, the index of its label, from 0.
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }

    /// The labels, under the name of the column, for [`Fit::label`](crate::Fit::label).
    pub fn axis(&self) -> &NamedAxis {
        &self.axis
    }

    /// The number of labels.
    pub fn levels(&self) -> usize {
        self.axis.len()
    }
}

impl Column<'_> {
    /// The distinct labels, in order. Two that are probably one label typed in two ways are an error.
    pub(super) fn axis(&self) -> Result<NamedAxis> {
        let mut first_rows: FxHashMap<&str, usize> = FxHashMap::default();
        for (row, cell) in self.cells().enumerate() {
            first_rows.entry(cell.ok_or_else(|| self.missing(row, "label", MISSING_LABEL))?).or_insert(row);
        }
        let mut labels: Vec<Label> = first_rows.into_iter().map(|(cell, row)| Label::new(cell, row)).collect();
        labels.sort_by(|a, b| a.compare(b).then(a.row.cmp(&b.row)));
        labels.dedup_by(|a, b| a.text == b.text);
        if let Some([a, b]) = labels.array_windows().find(|[a, b]| a.compare(b).is_eq()) {
            let (line, a_text, b_text) = (self.line(a.row), shown(&a.text), shown(&b.text));
            let why = format!(
                "{b_text} is another spelling of {a_text} on line {line}; spell them alike, or list both for `factor_with`"
            );
            return Err(self.error(b.row, why));
        }
        NamedAxis::new(self.name(), labels.into_iter().map(|label| label.text))
    }

    pub(super) fn factor(&self, axis: &NamedAxis) -> Result<Factor> {
        let index = |(row, cell): (usize, Option<&str>)| {
            let text = self.text(row);
            let found = axis.index_of(text).or_else(|| axis.index_of(&text.nfc().collect::<String>()));
            found.ok_or_else(|| match cell {
                None => self.missing(row, "label", MISSING_LABEL),
                Some(_) => {
                    let (name, known) = (shown(axis.name()), listed(text, axis.labels()));
                    self.error(row, format!("{} is not a label of {name}, which has {known}", shown(text)))
                }
            })
        };
        Ok(Factor { indices: self.cells().enumerate().map(index).collect::<Result<_>>()?, axis: axis.clone() })
    }
}

const MISSING_LABEL: &str = "fill it in, or call `with_missing_marks` if it is a label";

struct Label {
    /// With its accents composed.
    text: String,
    /// The first that holds it.
    row: usize,
    /// The value of a label that is a number, and its whole part exactly, which tells long identifiers apart.
    number: Option<(f64, Option<i128>)>,
    folded: String,
}

impl Label {
    fn new(cell: &str, row: usize) -> Label {
        let whole = cell.split('.').next().and_then(|whole| whole.parse().ok());
        let number = cell.parse().ok().filter(|x: &f64| x.is_finite() && !cell.contains(['e', 'E']));
        Label { text: cell.nfc().collect(), row, number: number.map(|x| (x, whole)), folded: folded(cell) }
    }

    /// Numbers by value, and then words alphabetically.
    fn compare(&self, other: &Label) -> Ordering {
        match (self.number, other.number) {
            (Some(a), Some(b)) => a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => self.folded.cmp(&other.folded),
        }
    }
}
