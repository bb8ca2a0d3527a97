//! The modules of a chain, and what the runner needs to know to write its file.

use super::density::Density;
use super::folder::{Entry, Folder};
use super::manifest::{Sampler, Start};
use crate::infer::{unusable, Portable, Source, SOURCES};
use crate::posterior::{row_len, ChainWriter, Heading, Labels};
use crate::Result;

/// A chunk has at most this many iterations, and at most about this many numbers in its rows.
const CHUNK_ITERATIONS: usize = 100;
const CHUNK_NUMBERS: usize = 1 << 22;

pub(super) fn add(folder: &mut Folder, portable: &Portable, density: &Density) -> Result<()> {
    let (target, begin) = (&portable.target, portable.begin(&density.function)?);
    let state: Vec<String> = (0..begin.body.results.len() - 2).map(Portable::state_name).collect();
    let state_and = |more: &[&str]| state.iter().cloned().chain(more.iter().map(|&it| it.into())).collect::<Vec<_>>();
    folder.add("begin", Entry::new(begin).named(["seed", "chain", "warmup"], state_and(&["windows", "key"])))?;

    let row_len = row_len(&target.variables);
    let limit = (CHUNK_NUMBERS / row_len).clamp(1, CHUNK_ITERATIONS);
    let chunk = density.on_all_devices(portable.chunk(&density.function, &density.outputs, limit)?);
    let results = state_and(&["rows", "log_density", "gradient", "rejected", "ends"]);
    folder.add("chunk", chunk.named(state_and(&["windows", "warmup", "count"]), results))?;

    if let Some(starting) = portable.starting()? {
        let starting = density.on_one_device(starting).map_err(unusable)?;
        folder.add("starting", starting.named(["position"], ["position"]))?;
    }
    // A chain runs without these two, which may need draws or rows that cannot be exported.
    let has_prior = density.prior().and_then(|prior| folder.add("prior", prior)).is_ok();
    _ = density.explanation().and_then(|explanation| folder.add("explain", explanation));

    let starts = SOURCES.into_iter().filter_map(|(source, tries)| match source {
        Source::Box(radius) => Some(Start { radius: Some(radius), tries }),
        Source::Prior => has_prior.then_some(Start { radius: None, tries }),
    });
    let (run, chains, warmups) = (portable.run(&density.function)?, portable.chains(), &portable.schedules.warmups);
    let (heading, columns) =
        layout(&Heading { run: &run, variables: &target.variables, labels: &Labels::default(), chains }, row_len);
    folder.manifest.sampler = Some(Sampler {
        chains,
        warmup: run.warmup,
        draws: run.draws,
        seed: run.seed,
        thin: run.thin,
        keeps_warmup: run.keeps_warmup,
        warmups: [*warmups.start(), *warmups.end()],
        chunk: limit,
        starts: starts.collect(),
        heading,
        columns,
    });
    Ok(())
}

/// How a chain's file begins, and each column's place in a row: that is what the writer makes of the row 0, 1, 2, ….
fn layout(heading: &Heading, row_len: usize) -> (String, Vec<Option<usize>>) {
    let (mut file, places) = (vec![], (0..row_len).map(|place| place as f64).collect::<Vec<_>>());
    ChainWriter::new(&mut file, heading, 0).and_then(|mut it| it.write_rows(&places)).expect("memory takes any bytes");
    let file = String::from_utf8(file).expect("it writes text");
    let (heading, row) = file.trim_end().rsplit_once('\n').expect("a row follows the heading");
    (format!("{heading}\n"), row.split(',').map(|place| place.parse().ok()).collect())
}
