//! What CmdStan's own comments and columns say of a run. They are all that its files have, and all that a chain of
//! genjit's has until it ends.

use std::str::FromStr;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::columns::{self, Column};
use super::{exact, settings, Description};
use crate::data::shown;
use crate::posterior::{Averaging, Chain, Engine, MoveTally, Plan, Run, Structure, STATISTICS};

/// The settings that tell the files of one fit from those of another. The first `file` is that of the data.
const SHARED: [&str; 10] =
    ["model", "file", "num_samples", "num_warmup", "save_warmup", "thin", "algorithm", "engine", "metric", "max_depth"];

#[derive(Default)]
pub(super) struct Comments {
    /// The first value of each key above the header.
    settings: FxHashMap<String, String>,
    step_size: Option<f64>,
    inverse_metric: Vec<f64>,
    warmup_time: Option<Duration>,
    sampling_time: Option<Duration>,
}

impl Comments {
    /// Takes in a comment above the header, and gives its key and value.
    pub(super) fn take_setting<'a>(&mut self, comment: &'a str) -> Option<(&'a str, &'a str)> {
        let (key, value) = comment.split_once('=')?;
        let (key, value) = (key.trim(), value.trim_end_matches("(Default)").trim());
        self.settings.entry(key.to_owned()).or_insert_with(|| value.to_owned());
        Some((key, value))
    }

    /// Takes in a comment below the header.
    pub(super) fn take_result(&mut self, comment: &str) {
        let seconds = |suffix: &str| {
            let number = comment.strip_suffix(suffix)?.split_whitespace().next_back()?;
            Duration::try_from_secs_f64(number.parse().ok()?).ok()
        };
        self.warmup_time = self.warmup_time.or(seconds("seconds (Warm-up)"));
        self.sampling_time = self.sampling_time.or(seconds("seconds (Sampling)"));
        self.step_size = self.step_size.or_else(|| comment.strip_prefix("Step size =")?.trim().parse().ok());
        let numbers: Result<Vec<f64>, _> = comment.split(',').map(|cell| cell.trim().parse()).collect();
        self.inverse_metric.extend(numbers.unwrap_or_default());
    }

    pub(super) fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    /// Whether the times that end a file were there.
    pub(super) fn has_ended(&self) -> bool {
        self.sampling_time.is_some()
    }

    pub(super) fn identity(&self, columns: &[String]) -> Vec<(&'static str, String)> {
        let value = |key| (key, self.setting(key).unwrap_or_default().to_owned());
        let mut identity = Vec::from(SHARED.map(value));
        identity.push(("columns", columns.join(",")));
        if self.setting(exact::OPENING).is_some() {
            identity.extend([value("seed"), value(exact::OPENING)]);
        }
        identity
    }

    fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>, String> {
        let parse = |value: &str| value.parse().map_err(|_| format!("the setting `{key}` cannot be {}", shown(value)));
        self.setting(key).map(parse).transpose()
    }

    pub(super) fn required<T: FromStr>(&self, key: &str) -> Result<T, String> {
        self.number(key)?.ok_or_else(|| format!("the comments above the header lack `{key}`"))
    }

    /// CmdStan's counts have 32 bits.
    pub(super) fn count(&self, key: &str) -> Result<usize, String> {
        Ok(self.required::<u32>(key)? as usize)
    }

    pub(super) fn is_on(&self, key: &str) -> bool {
        matches!(self.setting(key), Some("1" | "true"))
    }
}

pub(super) fn describe(comments: &Comments, names: &[String]) -> Result<(Description, Vec<Column>), String> {
    match comments.setting("method") {
        Some("sample") => {}
        Some(other) => return Err(format!("the method is {}, and only those of `sample` are chains", shown(other))),
        None => return Err("no comment says `method = sample`, so warm-up cannot be told from draws".to_owned()),
    }
    if is_diagnostic(names) {
        let why =
            "this is a `diagnostic_file`, of unconstrained values, momenta and gradients; read the files of draws";
        return Err(why.to_owned());
    }
    let (variables, columns) = columns::of_names(names)?;
    let plans: Vec<Plan> = plan(comments)?.into_iter().collect();
    // The files have no totals, so the iterations that thinning dropped cannot be counted at all.
    let thin = comments.count("thin")?.max(1);
    let is_fixed = comments.setting("algorithm") == Some("fixed_param");
    let run = Run {
        model: comments.setting("model").unwrap_or_default().to_owned(),
        seed: comments.number::<i128>("seed")?.unwrap_or(0) as u64,
        warmup: comments.count("num_warmup")?.div_ceil(thin),
        draws: comments.count("num_samples")?.div_ceil(thin),
        thin: 1,
        keeps_warmup: !is_fixed && comments.is_on("save_warmup"),
        plans,
        composition: None,
        compile_time: Duration::ZERO,
        structure: Structure { is_foreign: true, ..Structure::default() },
        shortfall: None,
    };
    Ok((Description { run, variables, axes: vec![], chains: 0, is_exact: false }, columns))
}

/// Whether the columns after the statistics are x…, p_x… and g_x….
fn is_diagnostic(names: &[String]) -> bool {
    let names: Vec<&str> = names.iter().map(String::as_str).filter(|name| !name.ends_with("__")).collect();
    let (values, rest) = names.split_at(names.len() / 3);
    let expected = ["p_", "g_"].into_iter().flat_map(|prefix| values.iter().map(move |name| format!("{prefix}{name}")));
    !values.is_empty() && expected.eq(rest.iter().copied())
}

fn plan(comments: &Comments) -> Result<Option<Plan>, String> {
    let or = |key: &str, default: f64| comments.number(key).map(|value| value.unwrap_or(default));
    let engine = match comments.setting("engine") {
        Some("nuts") => Engine::Nuts { max_depth: comments.count("max_depth")? },
        Some("static") => Engine::Length { length: or("int_time", f64::NAN)?, max_steps: u32::MAX as usize },
        _ => return Ok(None),
    };
    let Averaging { target_accept, gamma, kappa, t0 } = Averaging::default();
    Ok(Some(Plan {
        engine,
        form: settings::metric_form(comments.setting("metric").unwrap_or_default())?,
        windows: vec![],
        step_size: comments.number("stepsize")?.filter(|_| !comments.is_on("engaged")),
        averaging: Averaging {
            target_accept: or("delta", target_accept)?,
            gamma: or("gamma", gamma)?,
            kappa: or("kappa", kappa)?,
            t0: or("t0", t0)?,
        },
        max_energy_error: or("max_energy_error", 1000.0)?,
    }))
}

/// A chain whose totals are those of its rows.
pub(super) fn chain(comments: &Comments, run: &Run, width: usize, warmup_rows: Vec<f64>, rows: Vec<f64>) -> Chain {
    let statistic = |rows: &[f64], name: &str| -> Vec<f64> {
        let column = STATISTICS.iter().position(|&known| known == name).unwrap_or(width);
        rows.chunks_exact(width).filter_map(|row| row.get(column).copied()).collect()
    };
    let at_least = |name: &str, limit: f64| statistic(&rows, name).into_iter().filter(|&x| x >= limit).count();
    let leapfrogs = [&warmup_rows, &rows].into_iter().flat_map(|rows| statistic(rows, "n_leapfrog__"));
    let step_size = comments.step_size.or_else(|| statistic(&rows, "stepsize__").first().copied());
    let moves = run.composition.as_ref().map_or(0, |composition| composition.moves.len());
    Chain {
        step_size: step_size.filter(|_| !run.plans.is_empty()).unwrap_or(f64::NAN),
        inverse_metric: comments.inverse_metric.clone(),
        low_rank: None,
        leapfrogs: leapfrogs.filter(|x| x.is_finite()).sum::<f64>() as u64,
        divergences: at_least("divergent__", 1.0),
        depth_hits: match run.lone_engine() {
            Some(Engine::Nuts { max_depth }) => at_least("treedepth__", max_depth as f64),
            _ => 0,
        },
        steps_hits: 0,
        rejections: vec![],
        moves: vec![MoveTally { runs: 0.0, acceptance: 0.0 }; moves],
        warmup_time: comments.warmup_time.unwrap_or_default(),
        sampling_time: comments.sampling_time.unwrap_or_default(),
        warmup_rows,
        rows,
    }
}
