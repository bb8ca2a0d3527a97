//! What each check says, in a form that a runner without Rust can fill in.
//!
//! A check words its error in a closure. That is called with numbers that no message holds by itself, and the places
//! where they turn up become the holes of a template.

use serde::Serialize;

use crate::ir::{Check, Dtype, Evidence, Scalar, Type};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct CheckEntry {
    /// The name of an [`ErrorKind`](crate::ErrorKind).
    pub kind: String,
    /// The shape of the condition.
    pub shape: Vec<usize>,
    /// The error, with its address and the user's line.
    pub message: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Piece {
    Text(String),
    /// The value at this position among the check's.
    Int(usize),
    Float(usize),
    Bool(usize),
    /// The index of the failing element along this axis of the condition.
    Index(usize),
}

/// Evidence that is made up, so that its numbers can be told apart.
#[derive(Clone, Copy, PartialEq)]
enum Probe {
    /// Positive values, above the diagonal.
    Plain,
    /// Negative values, on the diagonal.
    Negative,
    /// The first value is NaN.
    Undefined,
}

impl Probe {
    fn evidence(self, values: &[Type], rank: usize) -> Evidence {
        let value = |(k, ty): (usize, &Type)| match (ty.dtype, self) {
            (Dtype::F64, Probe::Undefined) if k == 0 => f64::NAN.into(),
            (Dtype::F64, Probe::Negative) => (-5_817_290_000.5 - k as f64).into(),
            (Dtype::F64, _) => (5_817_290_000.5 + k as f64).into(),
            // The word `true` may be part of an address, so a number stands for it.
            (Dtype::I64 | Dtype::Bool, _) => Scalar::from(6_204_930_000 + k as i64),
        };
        let index = |axis: usize| 3_948_170_000 + if self == Probe::Negative { 0 } else { axis };
        Evidence { values: values.iter().enumerate().map(value).collect(), element: (0..rank).map(index).collect() }
    }
}

/// Each hole, and what `evidence` puts there. It names the last axes of the condition, which is the first of `args`.
fn holes(evidence: &Evidence, args: &[Type]) -> Vec<(Piece, String)> {
    let rank = args[0].shape.len();
    let values = evidence.values.iter().enumerate().map(|(k, value)| match args[1 + k].dtype {
        Dtype::F64 => (Piece::Float(k), value.to_string()),
        Dtype::I64 => (Piece::Int(k), value.to_string()),
        Dtype::Bool => (Piece::Bool(k), value.to_string()),
    });
    let axes = rank - evidence.element.len()..rank;
    values.chain(axes.zip(&evidence.element).map(|(axis, index)| (Piece::Index(axis), index.to_string()))).collect()
}

fn template(mut text: &str, holes: &[(Piece, String)]) -> Vec<Piece> {
    let mut pieces = vec![];
    while let Some((at, (hole, filling))) =
        holes.iter().filter_map(|hole| Some((text.find(&hole.1)?, hole))).min_by_key(|found| found.0)
    {
        pieces.extend([Piece::Text(text[..at].to_owned()), hole.clone()]);
        text = &text[at + filling.len()..];
    }
    pieces.push(Piece::Text(text.to_owned()));
    pieces
}

fn filled(template: &[Piece], holes: &[(Piece, String)]) -> String {
    let words = |piece: &Piece| match piece {
        Piece::Text(text) => text.clone(),
        _ => holes.iter().filter(|hole| hole.0 == *piece).map(|hole| hole.1.as_str()).collect(),
    };
    template.iter().map(words).collect()
}

impl CheckEntry {
    /// `args` are the types of the condition and the values. Where the wording depends on the evidence, the message
    /// offers each wording that was met.
    pub(super) fn new(check: &Check, args: &[Type]) -> CheckEntry {
        let shape = args[0].shape.clone();
        let probes =
            [Probe::Plain, Probe::Negative, Probe::Undefined].map(|probe| probe.evidence(&args[1..], check.rank));
        let errors = probes.each_ref().map(|evidence| (check.describe)(evidence));
        let line = errors[0].location().map_or(String::new(), |location| format!(" (at {location})"));
        let mut wordings: Vec<Vec<Piece>> = vec![];
        for (evidence, error) in probes.iter().zip(&errors) {
            let (text, holes) = (error.to_string(), holes(evidence, args));
            let text = text.strip_suffix(&line).unwrap_or(&text);
            if wordings.iter().all(|wording| filled(wording, &holes) != text) {
                wordings.push(template(text, &holes));
            }
        }
        let mut message = wordings.join(&Piece::Text("; or ".to_owned()));
        message.push(Piece::Text(line));
        CheckEntry { kind: format!("{:?}", errors[0].kind()), shape, message }
    }
}

#[cfg(test)]
impl super::Module {
    /// The message for the last two results of a run, if a check failed. A runner does the same.
    pub(crate) fn failure(&self, status: &crate::ir::Tensor, floats: &crate::ir::Tensor) -> Option<String> {
        let check = &self.checks[(status.words()[0] as usize).checked_sub(1)?];
        let element = crate::ir::unravel(status.words()[1] as usize, &check.shape);
        let words = |piece: &Piece| match *piece {
            Piece::Text(ref text) => text.clone(),
            Piece::Int(k) => status.get(2 + k).to_string(),
            Piece::Float(k) => floats.get(k).to_string(),
            Piece::Bool(k) => status.get(2 + k).convert(Dtype::Bool).to_string(),
            Piece::Index(axis) => element[axis].to_string(),
        };
        Some(check.message.iter().map(words).collect())
    }
}
