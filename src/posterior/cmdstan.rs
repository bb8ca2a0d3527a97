//! One chain as a CSV file in CmdStan's format.
//!
//! CmdStan's readers go by position as well as by key: the settings, the header, any rows of warm-up, the adaptation, the
//! draws and the timing must come in this order and with this spacing.

use std::fmt::{self, Write as _};
use std::io::{self, BufWriter, Write};

use super::{Chain, Engine, Fit, Form, Plan, STATISTICS};
use crate::ir::unravel;

/// How every file that genjit writes begins, whatever the version that follows.
pub(super) const SIGNATURE: &str = "# genjit_csv_format = ";

/// Raise this when a reader of the old files would misread the new ones.
const FORMAT_VERSION: u32 = 1;

pub(super) fn write_chain(fit: &Fit, index: usize, out: impl Write) -> io::Result<()> {
    let chain = &fit.chains[index];
    let (names, columns) = columns(fit);
    let mut out = BufWriter::new(out);
    write_settings(fit, index, &mut out)?;

    // Naming the comment character makes the writer quote the names that hold it.
    let mut header = csv::WriterBuilder::new().comment(Some(b'#')).from_writer(Vec::new());
    header.write_record(&names)?;
    out.write_all(&header.into_inner().map_err(|error| error.into_error())?)?;
    write_rows(&chain.warmup_rows, &columns, &mut out)?;
    write_adaptation(chain, fit.run.plans.first(), &mut out)?;
    write_rows(&chain.rows, &columns, &mut out)?;
    write_timing(chain, &mut out)?;
    out.flush()
}

fn write_rows(rows: &[f64], columns: &[usize], out: &mut impl Write) -> io::Result<()> {
    let mut draws = csv::Writer::from_writer(out);
    let mut field = String::new();
    for row in rows.chunks_exact(columns.len()) {
        for &column in columns {
            field.clear();
            write!(field, "{}", Number(row[column])).map_err(io::Error::other)?;
            draws.write_field(&field)?;
        }
        draws.write_record(None::<&[u8]>)?;
    }
    draws.flush()
}

/// The names of the file's columns, and where each lies in a stored draw. Indices start at 1 and the first runs fastest.
fn columns(fit: &Fit) -> (Vec<String>, Vec<usize>) {
    let mut columns: Vec<(String, usize)> = STATISTICS.into_iter().map(String::from).zip(0..).collect();
    for (variable, first) in fit.layout.variables() {
        let reversed: Vec<usize> = variable.shape.iter().rev().copied().collect();
        for position in 0..variable.size() {
            let mut name = as_text(&variable.address);
            let mut flat = 0;
            for (index, length) in unravel(position, &reversed).into_iter().rev().zip(&variable.shape) {
                name += &format!(".{}", index + 1);
                flat = flat * length + index;
            }
            columns.push((name, first + flat));
        }
    }
    columns.into_iter().unzip()
}

/// Puts an apostrophe before what a spreadsheet would run as a formula, and before an apostrophe, so it can be undone.
fn as_text(address: &str) -> String {
    if address.trim_start().starts_with(['=', '+', '-', '@', '\'']) {
        format!("'{address}")
    } else {
        address.to_owned()
    }
}

/// A comment cannot be quoted, so it keeps only what cannot start a new line, cell or key.
fn as_comment(text: &str, harmless: &str) -> String {
    text.replace(|c: char| !c.is_alphanumeric() && !harmless.contains(c), "_")
}

fn write_settings(fit: &Fit, index: usize, out: &mut impl Write) -> io::Result<()> {
    let run = &fit.run;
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
    writeln!(out, "#     num_chains = {}", fit.chains())?;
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
    let metric = match plan.form {
        Form::Identity => "unit_e",
        Form::Diagonal => "diag_e",
        Form::Dense => "dense_e",
    };
    writeln!(out, "#         metric = {metric}")?;
    if let Some(step_size) = plan.step_size {
        writeln!(out, "#         stepsize = {}", Number(step_size))?;
    }
    writeln!(out, "#         max_energy_error = {}", Number(plan.max_energy_error))
}

/// It also marks the end of kept warm-up, so a sampler with no `plan` for gradients has one too.
fn write_adaptation(chain: &Chain, plan: Option<&Plan>, out: &mut impl Write) -> io::Result<()> {
    let (step_size, form) = plan.map_or((0.0, Form::Identity), |plan| (chain.step_size, plan.form));
    writeln!(out, "# Adaptation terminated")?;
    writeln!(out, "# Step size = {}", Number(step_size))?;
    let (heading, row_len) = match form {
        Form::Identity => return writeln!(out, "# No free parameters for unit metric"),
        Form::Diagonal => ("Diagonal elements", chain.inverse_metric.len()),
        Form::Dense => ("Elements", chain.inverse_metric.len().isqrt()),
    };
    writeln!(out, "# {heading} of inverse mass matrix:")?;
    chain.inverse_metric.chunks(row_len).try_for_each(|row| {
        let entries: Vec<String> = row.iter().map(|&x| Number(x).to_string()).collect();
        writeln!(out, "# {}", entries.join(", "))
    })
}

fn write_timing(chain: &Chain, out: &mut impl Write) -> io::Result<()> {
    let (warmup, sampling) = (chain.warmup_time, chain.sampling_time);
    writeln!(out, "# ")?;
    writeln!(out, "#  Elapsed Time: {:.6} seconds (Warm-up)", warmup.as_secs_f64())?;
    writeln!(out, "#                {:.6} seconds (Sampling)", sampling.as_secs_f64())?;
    writeln!(out, "#                {:.6} seconds (Total)", (warmup + sampling).as_secs_f64())?;
    writeln!(out, "# ")
}

/// The fewest digits that read back as the same number. Whole numbers below 10¹⁶ print as integers.
struct Number(f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let x = self.0;
        if x.is_nan() {
            f.write_str("nan")
        } else if x == 0.0 || (1e-4..1e16).contains(&x.abs()) {
            write!(f, "{x}")
        } else {
            write!(f, "{x:e}")
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::model::Variable;
    use crate::posterior::testing::{fit_of, variable};

    fn text(fit: &Fit) -> String {
        let mut bytes = Vec::new();
        write_chain(fit, 0, &mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    /// The header and the draws, without the sampler's columns.
    fn read_back(fit: &Fit) -> Vec<Vec<String>> {
        let text = text(fit);
        let reader = csv::ReaderBuilder::new().has_headers(false).comment(Some(b'#')).from_reader(text.as_bytes());
        let fields = |record: csv::StringRecord| record.iter().skip(STATISTICS.len()).map(String::from).collect();
        reader.into_records().map(|record| fields(record.unwrap())).collect()
    }

    #[test]
    fn the_format_is_stable() {
        let x = Variable { present: Some(vec![true, false]), ..variable("x", &[2]) };
        let variables = vec![variable("prior/mu", &[]), variable("m", &[2, 3]), variable("empty", &[0]), x];
        let values = [
            [1.0 / 3.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, -0.0, 0.0],
            [1e-300, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e16, -2.5e-5, 5e-324, f64::MAX, 0.0],
        ];
        let fit = fit_of(variables, 2, 2, |_, draw, position| values[draw][position]);
        let this_version = concat!("genjit_version = ", env!("CARGO_PKG_VERSION"));
        assert_eq!(text(&fit).replace(this_version, "genjit_version = 0.1.0"), include_str!("fixtures/format-1.csv"));
    }

    #[test]
    fn columns_are_one_based_and_column_major() {
        let matrix = read_back(&fit_of(vec![variable("m", &[2, 3])], 1, 1, |_, _, at| at as f64 + 1.0));
        assert_eq!(matrix[0].join(","), "m.1.1,m.2.1,m.1.2,m.2.2,m.1.3,m.2.3");
        assert_eq!(matrix[1].join(","), "1,4,2,5,3,6");
        let cube = read_back(&fit_of(vec![variable("c", &[2, 3, 4])], 1, 1, |_, _, at| at as f64));
        assert_eq!((&*cube[0][9], &*cube[1][9]), ("c.2.2.2", "17"));
    }

    #[test]
    fn values_read_back_bit_for_bit_and_stay_short() {
        let mut rng = StdRng::seed_from_u64(1);
        let random = (0..4000).map(|_| f64::from_bits(rng.next_u64())).filter(|x| !x.is_nan());
        let values: Vec<f64> = random.chain((-30..30).map(|power| 10f64.powi(power) / 3.0)).collect();
        let records = read_back(&fit_of(vec![variable("x", &[values.len()])], 1, 1, |_, _, at| values[at]));
        assert_eq!(records[1].len(), values.len());
        for (field, value) in records[1].iter().zip(&values) {
            assert!(field.parse::<f64>().unwrap().to_bits() == value.to_bits() && field.len() <= 24, "{field}");
        }
    }

    #[test]
    fn users_text_stays_text() {
        let names = ["a,b", "say \"x\"", "#n", "=1+1", "-x", " +x", "@x", "'x", "a-b"];
        let mut fit = fit_of(names.map(|name| variable(name, &[])).to_vec(), 1, 1, |_, _, _| 0.0);
        fit.run.model = "a::f\n,=1".to_owned();
        assert_eq!(read_back(&fit)[0], ["a,b", "say \"x\"", "#n", "'=1+1", "'-x", "' +x", "'@x", "''x", "a-b"]);
        assert!(text(&fit).contains(",\"#n\",") && text(&fit).contains("# model = a::f___1\n"), "{}", text(&fit));
    }

    #[test]
    fn running_out_of_room_anywhere_is_an_error() {
        let fit = fit_of(vec![variable("x", &[])], 1, 2, |_, _, _| 0.0);
        for room in 0..text(&fit).len() {
            assert!(write_chain(&fit, 0, &mut vec![0; room][..]).is_err(), "{room}");
        }
    }
}
