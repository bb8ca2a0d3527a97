//! Tells whether a checkpoint belongs to the run that would resume it.
//!
//! The model's name, its addresses and the settings are compared as text. The data and the body of the model are compared
//! by what they compute at the saved position, which does not depend on how a version of genjit traces them.

use crate::infer::fisher::Reach;
use crate::infer::scheme::Scheme;
use crate::infer::tuner::Tuner;
use crate::ir::Tensor;
use crate::posterior::{Averaging, Engine, Form, Run};

/// Allows for the rounding of another processor.
const TOLERANCE: f64 = 1e-10;
/// The name of a line that a run has only if it leaves addresses out.
const KEEP: &str = "keep";

/// Lines of `name = value`.
pub(super) fn describe(scheme: &dyn Scheme, run: &Run, chain: usize) -> String {
    let variables: Vec<String> =
        scheme.variables().iter().map(|it| format!("{}{:?}", it.address.escape_debug(), it.shape)).collect();
    let common = [
        ("model", run.model.escape_debug().to_string()),
        ("addresses", variables.join(", ")),
        ("chain", (chain + 1).to_string()),
        ("seed", run.seed.to_string()),
        ("warmup", run.warmup.to_string()),
        ("thin", run.thin.to_string()),
        ("keep_warmup", run.keeps_warmup.to_string()),
    ];
    let mut text: String = common.map(|(name, value)| format!("{name} = {value}\n")).concat();
    if !run.structure.dropped.is_empty() {
        text += &format!("{KEEP} = all but {:?}\n", run.structure.dropped);
    }
    if let Some(composition) = &run.composition {
        text += &format!("sampler = {}\nmoves = {:?}\n", composition.recipe, composition.moves);
    }
    for (k, tuner) in scheme.tuners().into_iter().enumerate() {
        let owner = if run.composition.is_some() { format!(" of gradient kernel {}", k + 1) } else { String::new() };
        text.extend(settings_of(tuner).map(|(name, value)| format!("{name}{owner} = {value}\n")));
    }
    text
}

fn settings_of(
    tuner @ Tuner { plan, factor, low_rank, fisher, .. }: &Tuner,
) -> impl Iterator<Item = (&'static str, String)> {
    let sampler = match plan.engine {
        Engine::Nuts { max_depth } => format!("NUTS with max_depth {max_depth}"),
        Engine::Steps { steps } => format!("HMC with steps {steps}"),
        Engine::Length { length, max_steps } => {
            format!("HMC with trajectory_length {length} and max_steps {max_steps}")
        }
    };
    let form = match plan.form {
        Form::Identity => "identity",
        Form::Diagonal => "diagonal",
        Form::Dense => "dense",
    };
    let mut entries = crc32fast::Hasher::new();
    let parts = [factor].into_iter().chain(low_rank.iter().flatten());
    parts.flat_map(Tensor::words).for_each(|word| entries.update(&word.to_le_bytes()));
    let adaptation = match fisher.map(|it| it.reach) {
        None => "from the draws".to_owned(),
        Some(Reach::Diagonal | Reach::Dense) => "from the draws and their gradients".to_owned(),
        Some(Reach::LowRank(rank)) => format!("from the draws and their gradients, with rank {rank}"),
    };
    let Averaging { target_accept, gamma, kappa, t0 } = plan.averaging;
    let lines = [
        ("sampler", sampler),
        ("dimension", tuner.dimension().to_string()),
        ("metric", format!("{form} with checksum {:08x}", entries.finalize())),
        ("adaptation", adaptation),
        ("windows", format!("{:?}", plan.windows)),
        ("step_size", plan.step_size.map_or("adapted".into(), |step_size| step_size.to_string())),
        ("target_accept", target_accept.to_string()),
        ("gamma", gamma.to_string()),
        ("kappa", kappa.to_string()),
        ("t0", t0.to_string()),
        ("max_energy_error", plan.max_energy_error.to_string()),
    ];
    lines.into_iter()
}

fn pairs(identity: &str) -> impl Iterator<Item = (&str, &str)> {
    identity.lines().filter_map(|line| line.split_once(" = "))
}

pub(super) fn value<'a>(identity: &'a str, name: &str) -> Option<&'a str> {
    pairs(identity).find(|pair| pair.0 == name).map(|pair| pair.1)
}

/// The first difference, as the end of a sentence about the file.
pub(super) fn difference(saved: &str, own: &str) -> Option<String> {
    let mut names = pairs(own).map(|(name, _)| name).chain([KEEP]);
    let name = names.find(|name| value(saved, name) != value(own, name))?;
    let [was, now] = [saved, own].map(|identity| value(identity, name).unwrap_or("absent"));
    let origin = match name {
        "model" | "addresses" | "dimension" => "another model",
        "chain" => "another chain",
        _ => "other settings",
    };
    Some(format!("is from {origin}: `{name}` was {was}, and is now {now}"))
}

/// Likewise, for the log density, its gradient and the outputs at the saved position.
pub(super) fn evidence_difference(saved: &[f64], own: &[f64]) -> Option<String> {
    let agree = |(a, b): (&f64, &f64)| {
        a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= TOLERANCE * a.abs().min(b.abs()).max(1.0)
    };
    let at = saved.iter().zip(own).position(|pair| !agree(pair))?;
    let what = if at == 0 { "the log density" } else { "a derivative or a recorded value" };
    Some(format!(
        "is from other data, or the model has been changed: at the saved position {what} was {:?}, and is now {:?}",
        saved[at], own[at]
    ))
}
