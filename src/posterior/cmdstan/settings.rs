//! The comments that open a file: the settings that took effect, under CmdStan's names.

use std::io::{self, Write};

use super::{Heading, Number, FORMAT_VERSION, SIGNATURE};
use crate::data::shown;
use crate::posterior::{Engine, Form, Plan};

/// A comment cannot be quoted, so it keeps only what cannot start a new line, cell or key. CmdStanPy takes
/// `fixed_param`, in any comment, to mean that nothing was sampled.
fn as_comment(text: &str, harmless: &str) -> String {
    text.replace(|c: char| !c.is_alphanumeric() && !harmless.contains(c), "_").replace("fixed_param", "fixed-param")
}

pub(super) fn write_settings(heading: &Heading, index: usize, out: &mut impl Write) -> io::Result<()> {
    let run = heading.run;
    let model = as_comment(&run.model, ":");
    writeln!(out, "{SIGNATURE}{FORMAT_VERSION}")?;
    writeln!(out, "# genjit_version = {}", env!("CARGO_PKG_VERSION"))?;
    writeln!(out, "# model = {model}")?;
    writeln!(out, "# method = sample")?;
    writeln!(out, "#   sample")?;
    writeln!(out, "#     num_samples = {}", run.draws)?;
    writeln!(out, "#     num_warmup = {}", run.warmup)?;
    writeln!(out, "#     save_warmup = {}", u8::from(run.keeps_warmup))?;
    writeln!(out, "#     thin = {}", run.thin)?;
    match run.plans.first() {
        Some(plan) => write_plan(plan, run.warmup, out)?,
        // Under `fixed_param`, CmdStan's readers would take kept warm-up for draws.
        None => writeln!(out, "#     algorithm = composition\n#       engine = genjit\n#       metric = unit_e")?,
    }
    if !run.plans.first().is_some_and(|plan| matches!(plan.engine, Engine::Nuts { .. })) {
        // CmdStanPy refuses a file without this key, so it gets CmdStan's default.
        writeln!(out, "#     max_depth = 10")?;
    }
    if let Some(composition) = &run.composition {
        writeln!(out, "#     genjit_sampler = {}", as_comment(&composition.recipe, "()[]|!./ "))?;
    }
    writeln!(out, "#     num_chains = {}", heading.chains)?;
    writeln!(out, "# id = {}", index + 1)?;
    writeln!(out, "# random")?;
    writeln!(out, "#   seed = {}", run.seed)
}

fn write_plan(plan: &Plan, warmup: usize, out: &mut impl Write) -> io::Result<()> {
    let adapts_step_size = plan.step_size.is_none() && warmup > 0;
    writeln!(out, "#     adapt")?;
    writeln!(out, "#       engaged = {}", u8::from(adapts_step_size || !plan.windows.is_empty()))?;
    if adapts_step_size {
        writeln!(out, "#       gamma = {}", Number(plan.averaging.gamma))?;
        writeln!(out, "#       delta = {}", Number(plan.averaging.target_accept))?;
        writeln!(out, "#       kappa = {}", Number(plan.averaging.kappa))?;
        writeln!(out, "#       t0 = {}", Number(plan.averaging.t0))?;
    }
    if let ([start, first_end, ..], Some(end)) = (&plan.windows[..], plan.windows.last()) {
        writeln!(out, "#       init_buffer = {start}")?;
        writeln!(out, "#       term_buffer = {}", warmup - end)?;
        writeln!(out, "#       window = {}", first_end - start)?;
    }
    writeln!(out, "#     algorithm = hmc")?;
    writeln!(out, "#       hmc")?;
    let (engine, limits) = match plan.engine {
        Engine::Nuts { max_depth } => ("nuts", vec![("max_depth", max_depth as f64)]),
        Engine::Steps { steps } => ("static", vec![("num_steps", steps as f64)]),
        Engine::Length { length, max_steps } => ("static", vec![("int_time", length), ("max_steps", max_steps as f64)]),
    };
    writeln!(out, "#         engine = {engine}")?;
    writeln!(out, "#           {engine}")?;
    limits.into_iter().try_for_each(|(name, value)| writeln!(out, "#             {name} = {}", Number(value)))?;
    writeln!(out, "#         metric = {}", metric_name(plan.form))?;
    if let Some(step_size) = plan.step_size {
        writeln!(out, "#         stepsize = {}", Number(step_size))?;
    }
    writeln!(out, "#         max_energy_error = {}", Number(plan.max_energy_error))
}

pub(super) fn metric_name(form: Form) -> &'static str {
    match form {
        Form::Identity => "unit_e",
        Form::Diagonal => "diag_e",
        Form::Dense => "dense_e",
    }
}

pub(super) fn metric_form(name: &str) -> Result<Form, String> {
    let form = [Form::Identity, Form::Diagonal, Form::Dense].into_iter().find(|&form| metric_name(form) == name);
    form.ok_or_else(|| format!("the setting `metric` cannot be {}", shown(name)))
}
