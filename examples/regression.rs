//! Regresses the column `y` of a CSV file on its other columns: a slope for each column of numbers, and partly pooled
//! group effects for each column of text.
//!
//! ```sh
//! cargo run --example regression -- examples/houses.csv --report houses.html
//! ```

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{ensure, Context, Result};
use clap::Parser;
use genjit::data::{Factor, NamedAxis, Table};
use genjit::ndarray::{Array1, Array2};
use genjit::prelude::*;

/// Regresses the column `y` of a CSV file on its other columns, and prints the posterior's summary.
#[derive(Parser)]
struct Arguments {
    /// A table with a header
    file: PathBuf,
    /// Also write a page of advice and pictures
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

/// A column of numbers, with the location and scale that the priors take from it.
struct Numbers {
    values: Array1<f64>,
    mean: f64,
    sd: f64,
}

impl Numbers {
    fn read(table: &Table, name: &str) -> Result<Numbers> {
        let values = Array1::from(table.numbers(name)?);
        let mean = values.sum() / values.len() as f64;
        let sd = if values.iter().all(|&x| x == values[0]) { 0.0 } else { values.std(0.0) };
        ensure!(sd.is_finite(), "the numbers of the column {name:?} are too large");
        Ok(Numbers { values, mean, sd })
    }
}

/// The columns of numbers, less their means.
struct Design {
    centred: Array2<f64>,
    means: Vec<f64>,
    inverse_sds: Vec<f64>,
}

impl Design {
    fn of(columns: &[Numbers], rows: usize) -> Design {
        let centred = Array2::from_shape_fn((rows, columns.len()), |(row, k)| columns[k].values[row] - columns[k].mean);
        let (means, inverse_sds) = columns.iter().map(|x| (x.mean, x.sd.recip())).unzip();
        Design { centred, means, inverse_sds }
    }
}

/// The effect of its groups on each row. This is no `#[gen]` function, whose loop would stack the sites of all columns.
fn group_effects(groups: &[(String, Factor)], rows: usize, scale: f64) -> Real {
    let mut sum = Real::zeros(rows);
    for (address, factor) in groups {
        // Effects that sum to zero cannot be traded against the intercept.
        let spread = sample!(format!("{address}_sd"), Gamma::new(2.0, 2.0 / scale));
        let effects = sample!(address, ZeroSumNormal::new(spread, factor.levels()).non_centered());
        sum += effects[factor.indices()];
    }
    sum
}

#[gen]
fn regression(y: &Numbers, x: &Design, groups: &[(String, Factor)]) {
    let at_means = sample!("at_means", Normal::new(y.mean, 2.5 * y.sd).non_centered());
    let mut mean = at_means;
    if x.means.is_empty() {
        record!("intercept", at_means);
    } else {
        let beta = sample!("beta", Normal::new(0.0, 2.5 * y.sd * Real::from(&x.inverse_sds)).non_centered());
        record!("intercept", at_means - beta.dot(&x.means));
        mean += Real::from(x.centred.view()).dot(beta);
    }
    mean += group_effects(groups, y.values.len(), y.sd);
    let sigma = sample!("sigma", Exponential::new(1.0 / y.sd));
    sample!("y", Normal::new(mean, sigma));
}

/// An address for a column's effects, which neither it nor its spread shares with another site.
fn address_for(name: &str, taken: &mut Vec<String>) -> String {
    let plain = name.replace(|c: char| c.is_control() || "/.[]".contains(c), "_");
    let mut address = plain.trim_end_matches('_').to_owned();
    while address.is_empty() || taken.contains(&address) || taken.contains(&format!("{address}_sd")) {
        address += "_effect";
    }
    taken.extend([address.clone(), format!("{address}_sd")]);
    address
}

/// Chooses a term for each column, and samples.
pub fn fit(table: &Table) -> Result<Fit> {
    let (response, y) = (table.name("y")?, Numbers::read(table, "y")?);
    ensure!(y.sd > 0.0, "the column {response:?} has the same value in every row, so there is nothing to explain");

    // Neither the order of the columns nor the case and spacing of their names changes the result.
    let mut columns: Vec<(String, &str)> =
        table.names().into_iter().map(|name| (name.to_lowercase().replace(' ', "_"), name)).collect();
    columns.sort();
    let (mut numbers, mut labels, mut groups) = (vec![], vec![], vec![]);
    let mut taken = ["y", "at_means", "intercept", "beta", "sigma"].map(String::from).to_vec();
    for (lower, name) in columns.iter().filter(|(_, name)| *name != response) {
        let has_twin = columns.iter().filter(|(other, _)| other == lower).count() > 1;
        let label = if has_twin { name.to_string() } else { lower.clone() };
        if table.is_numeric(name)? {
            match Numbers::read(table, name)? {
                x if x.sd > 0.0 => {
                    numbers.push(x);
                    labels.push(label);
                }
                _ => eprintln!("The column {name:?} is left out: it has the same value in every row."),
            }
        } else {
            let factor = table.factor(name)?;
            if factor.levels() == 1 {
                eprintln!("The column {name:?} is left out: it has the same value in every row.");
                continue;
            } else if factor.levels() == table.len() {
                eprintln!("The column {name:?} is text that differs in every row, so its effects are hard to tell from noise.");
            }
            groups.push((address_for(&label, &mut taken), factor));
        }
    }

    let (x, sampler) = (Design::of(&numbers, table.len()), Nuts::new().target_accept(0.95));
    let mut fit = infer!(regression(&y, &x, &groups), given = { "y": &y.values }, sampler = sampler, seed = 1)?;
    if !labels.is_empty() {
        fit.label("beta", 0, &NamedAxis::new("column", labels)?)?;
    }
    for (address, factor) in &groups {
        fit.label(address, 0, factor.axis())?;
    }
    Ok(fit)
}

fn run(Arguments { file, report }: Arguments) -> Result<()> {
    let table = Table::read(&file)?;
    if let Some(path) = &report {
        // Before sampling, so that no time is lost to a folder that is absent or cannot be written.
        tempfile::tempfile_in(std::path::absolute(path)?.with_file_name(""))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let fit = fit(&table).with_context(|| format!("cannot fit {}", file.display()))?;
    println!("{}", fit.summary());
    if let Some(path) = report {
        fit.report(path)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run(Arguments::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
