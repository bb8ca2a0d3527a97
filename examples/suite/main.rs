//! Fits a posteriordb model to its data, and writes CmdStan CSV files and `timing.json`.
//!
//! ```text
//! suite NAME --data FILE --out DIR [--chains N] [--threads N] [--warmup N] [--draws N] [--seed N]
//!       [--metric fisher|fisher_diagonal|diagonal|dense] [--random-starts]
//! suite NAME --data FILE --points FILE [--gradients FILE]
//! suite NAME --data FILE --export DIR [--shards N]
//! ```
//!
//! The second form compares the model's log joint density with the `points` of a reference file, and can write
//! native gradients for `xla/compare.py`. The third writes the sampler for `xla/run.py`.

mod data;
mod job;
mod points;

mod diamonds;
mod eight_schools;
mod garch;
mod gp;
mod hmm;
mod horseshoe;
mod irt;
mod kidiq;
mod lotka_volterra;
mod mixture;
mod radon;
mod wells;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::data::Data;
use crate::job::Job;

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Name {
    Diamonds,
    EightSchools,
    Garch,
    Gp,
    Hmm,
    Horseshoe,
    Irt,
    Kidiq,
    LotkaVolterra,
    Mixture,
    Radon,
    Wells,
}

/// The constructors of [`genjit::Metric`] that warm-up adapts.
#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Adapted {
    Fisher,
    FisherDiagonal,
    Diagonal,
    Dense,
}

/// Fits a posteriordb model.
#[derive(Parser)]
struct Options {
    name: Name,
    /// The model's data, as CmdStan JSON
    #[arg(long)]
    data: PathBuf,
    /// The folder for the draws and timing.json
    #[arg(long, required_unless_present_any = ["points", "export"])]
    out: Option<PathBuf>,
    /// Instead of sampling, check the log density against the points of this reference file
    #[arg(long, conflicts_with = "out")]
    points: Option<PathBuf>,
    /// Also write the log density and its gradient to this file, at those points and at random ones
    #[arg(long, requires = "points")]
    gradients: Option<PathBuf>,
    /// Instead of sampling, write the sampler and the log density to this folder, as StableHLO
    #[arg(long, conflicts_with_all = ["out", "points"])]
    export: Option<PathBuf>,
    /// Split the rows of the export across this many devices
    #[arg(long, conflicts_with_all = ["out", "points"])]
    shards: Option<usize>,
    #[arg(long, default_value_t = 4)]
    chains: usize,
    #[arg(long, default_value_t = 1)]
    threads: usize,
    #[arg(long, default_value_t = 1000)]
    warmup: usize,
    #[arg(long, default_value_t = 1000)]
    draws: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Start lotka_volterra at random, as the others start, and not near the median of its prior
    #[arg(long)]
    random_starts: bool,
    #[arg(long, default_value = "fisher")]
    metric: Adapted,
}

fn run(options: &Options) -> Result<()> {
    let data = Data::read(&options.data)?;
    let run = match options.name {
        Name::Diamonds => diamonds::run,
        Name::EightSchools => eight_schools::run,
        Name::Garch => garch::run,
        Name::Gp => gp::run,
        Name::Hmm => hmm::run,
        Name::Horseshoe => horseshoe::run,
        Name::Irt => irt::run,
        Name::Kidiq => kidiq::run,
        Name::LotkaVolterra => lotka_volterra::run,
        Name::Mixture => mixture::run,
        Name::Radon => radon::run,
        Name::Wells => wells::run,
    };
    run(&data, Job::new(options))
}

fn main() -> ExitCode {
    run(&Options::parse()).map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
