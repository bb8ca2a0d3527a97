//! The two comments that hold the rest of a fit, as JSON.
//!
//! A comment cannot be quoted, and other readers search it for their own keys. So punctuation inside a string is written as
//! an escape, and a user's text can start no new line, cell, formula or key.

mod restore;

use std::io::{self, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::ser::{CharEscape, CompactFormatter, Formatter};

use super::{Heading, Number};
use crate::posterior::{Averaging, Chain, Composition, Engine, Form, Plan, Rejection, Run, Shortfall, Structure};

pub(super) use restore::value_of;

pub(super) const OPENING: &str = "genjit_run";
pub(super) const CLOSING: &str = "genjit_chain";

/// What is known before a chain starts. It is the same in all files of a fit.
#[derive(Serialize, Deserialize)]
pub(super) struct Opening {
    model: String,
    compile_time: Duration,
    plans: Vec<StoredPlan>,
    composition: Option<StoredComposition>,
    variables: Vec<StoredVariable>,
    axes: Vec<StoredAxis>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    structure: Option<Structure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shortfall: Option<Shortfall>,
}

#[derive(Serialize, Deserialize)]
struct StoredPlan {
    engine: StoredEngine,
    metric: String,
    windows: Vec<usize>,
    step_size: Option<Float>,
    /// δ, γ, κ and t₀.
    averaging: [Float; 4],
    max_energy_error: Float,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredEngine {
    Nuts { max_depth: usize },
    Steps { steps: usize },
    Length { length: Float, max_steps: usize },
}

#[derive(Serialize, Deserialize)]
struct StoredComposition {
    recipe: String,
    moves: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredVariable {
    address: String,
    shape: Vec<usize>,
    /// The row-major offsets that have no draws.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    absent: Option<Vec<usize>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    varies: bool,
    /// For each leading axis, its place in [`Opening::axes`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    axes: Vec<Option<usize>>,
}

#[derive(Serialize, Deserialize)]
struct StoredAxis {
    name: String,
    labels: Vec<String>,
}

/// What is known once a chain has ended.
#[derive(Serialize, Deserialize)]
pub(super) struct Closing {
    /// The iterations after warm-up that the totals are taken over.
    pub transitions: usize,
    step_size: Float,
    /// Unless the comments on adaptation hold it.
    inverse_metric: Option<Vec<Float>>,
    /// The shape and the elements of each part.
    low_rank: Option<[(Vec<usize>, Vec<Float>); 3]>,
    leapfrogs: u64,
    divergences: usize,
    depth_hits: usize,
    steps_hits: usize,
    rejections: Vec<StoredRejection>,
    /// The runs of each move, and the sum of its probabilities of accepting.
    moves: Vec<[Float; 2]>,
    warmup_time: Duration,
    sampling_time: Duration,
}

#[derive(Serialize, Deserialize)]
struct StoredRejection {
    cause: String,
    address: String,
    example: String,
    count: usize,
}

impl Opening {
    pub(super) fn of(Heading { run, variables, labels, .. }: &Heading) -> Opening {
        let mut axes = vec![];
        let variables = variables.iter().map(|variable| {
            let mut place = |axis| {
                axes.iter().position(|known| *known == axis).unwrap_or_else(|| {
                    axes.push(axis);
                    axes.len() - 1
                })
            };
            let absent = (0..variable.size()).filter(|&flat| !variable.is_present(flat));
            let own = labels.get(&variable.address).into_iter().flatten();
            StoredVariable {
                address: variable.address.clone(),
                shape: variable.shape.clone(),
                absent: variable.present.is_some().then(|| absent.collect()),
                varies: variable.varies,
                axes: own.map(|axis| axis.as_ref().map(&mut place)).collect(),
            }
        });
        let Run { model, plans, composition, compile_time, structure, shortfall, .. } = (*run).clone();
        Opening {
            model,
            compile_time,
            plans: plans.into_iter().map(StoredPlan::from).collect(),
            composition: composition.map(|Composition { recipe, moves }| StoredComposition { recipe, moves }),
            variables: variables.collect(),
            axes: axes.iter().map(|it| StoredAxis { name: it.name().into(), labels: it.labels().into() }).collect(),
            structure: (structure != Structure::default()).then_some(structure),
            shortfall,
        }
    }
}

impl From<Plan> for StoredPlan {
    fn from(Plan { engine, form, windows, step_size, averaging, max_energy_error }: Plan) -> StoredPlan {
        let Averaging { target_accept, gamma, kappa, t0 } = averaging;
        StoredPlan {
            engine: match engine {
                Engine::Nuts { max_depth } => StoredEngine::Nuts { max_depth },
                Engine::Steps { steps } => StoredEngine::Steps { steps },
                Engine::Length { length, max_steps } => StoredEngine::Length { length: Float(length), max_steps },
            },
            metric: super::settings::metric_name(form).to_owned(),
            windows,
            step_size: step_size.map(Float),
            averaging: [target_accept, gamma, kappa, t0].map(Float),
            max_energy_error: Float(max_energy_error),
        }
    }
}

impl Closing {
    /// `form` is that of the metric in the comments on adaptation.
    pub(super) fn of(chain: &Chain, transitions: usize, form: Form) -> Closing {
        let floats = |numbers: &[f64]| numbers.iter().copied().map(Float).collect();
        let rejection =
            |Rejection { cause, address, example, count }| StoredRejection { cause, address, example, count };
        let low_rank = chain.low_rank.as_ref();
        Closing {
            transitions,
            step_size: Float(chain.step_size),
            inverse_metric: (form == Form::Identity).then(|| floats(&chain.inverse_metric)),
            low_rank: low_rank.map(|parts| parts.each_ref().map(|it| (it.shape().to_vec(), floats(&it.to_f64s())))),
            leapfrogs: chain.leapfrogs,
            divergences: chain.divergences,
            depth_hits: chain.depth_hits,
            steps_hits: chain.steps_hits,
            rejections: chain.rejections.iter().cloned().map(rejection).collect(),
            moves: chain.moves.iter().map(|tally| [Float(tally.runs), Float(tally.acceptance)]).collect(),
            warmup_time: chain.warmup_time,
            sampling_time: chain.sampling_time,
        }
    }
}

/// A number, or a string for those that JSON lacks.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "StoredFloat", try_from = "StoredFloat")]
struct Float(f64);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredFloat {
    Finite(f64),
    Other(String),
}

impl From<Float> for StoredFloat {
    fn from(Float(x): Float) -> StoredFloat {
        match x.is_finite() {
            true => StoredFloat::Finite(x),
            false => StoredFloat::Other(Number(x).to_string()),
        }
    }
}

impl TryFrom<StoredFloat> for Float {
    type Error = std::num::ParseFloatError;

    fn try_from(stored: StoredFloat) -> Result<Float, Self::Error> {
        match stored {
            StoredFloat::Finite(x) => Ok(Float(x)),
            StoredFloat::Other(text) => text.parse().map(Float),
        }
    }
}

pub(super) fn write_comment(key: &str, value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    write!(out, "# {key} = ")?;
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, Inert))?;
    writeln!(out)
}

/// Compact JSON, with punctuation in strings escaped.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        for (at, c) in fragment.char_indices() {
            // CmdStanPy takes that word, in any comment, to mean that nothing was sampled.
            if (c.is_ascii_punctuation() && !"_/.".contains(c)) || fragment[at..].starts_with("fixed_param") {
                write!(out, "\\u{:04x}", c as u32)?;
            } else {
                write!(out, "{c}")?;
            }
        }
        Ok(())
    }

    fn write_char_escape<W: ?Sized + Write>(&mut self, out: &mut W, escape: CharEscape) -> io::Result<()> {
        match escape {
            CharEscape::Quote => out.write_all(b"\\u0022"),
            other => CompactFormatter.write_char_escape(out, other),
        }
    }
}
