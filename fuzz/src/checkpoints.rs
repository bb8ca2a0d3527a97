//! Resumes the stored checkpoints with changes, and with a checksum that matches them. The first byte picks the run.

use std::fs;

use genjit::prelude::*;

use crate::{fixture, read_fixture, shown};

const FOLDERS: [&str; 4] = ["checkpoint-1", "checkpoint-1/dense", "checkpoint-1/low-rank", "checkpoint-1/composed"];
/// The line that opens a file. The length of the body follows it, and four bytes of checksum follow the body.
const HEADING: &[u8] = b"genjit checkpoint 1\n";

#[gen]
fn measured(unit: f64) {
    let scale = sample!("scale", LogNormal::new(0.0, 1.0));
    let x = sample!("x", Normal::new(0.0, scale).iid(2));
    record!("total", unit * x.sum());
    sample!("y", Normal::new(x, 1.0));
}

#[gen]
fn ridge(n: usize) {
    let x = sample!("x", Normal::new(0.0, 1.0).iid(n));
    sample!("y", Normal::new(x.sum(), 0.1));
}

#[gen]
fn signal() {
    let present = sample!("present", Bernoulli::new(0.3));
    let mean = if present { sample!("level", Normal::new(2.0, 1.0)) } else { 0.0 };
    sample!("y", Normal::new(mean, 1.0));
}

fn resume(run: usize, state: &[u8]) -> Option<Fit> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("chain-1.state"), state).unwrap();
    fs::copy(fixture(FOLDERS[run]).join("chain-1.draws"), dir.path().join("chain-1.draws")).unwrap();
    let (measured, ridge, signal) = (measured(1.0), ridge(if run == 1 { 2 } else { 65 }), signal());
    fn finish<F: Fn()>(infer: Infer<'_, F>, dir: &tempfile::TempDir) -> Option<Fit> {
        shown(infer.chains(1).draws(10).progress(false).resume(dir.path()).run())
    }
    let fit = match run {
        0 => {
            let infer = Infer::new(&measured).given(choices! { "y": [0.5, -1.0] }).warmup(200).keep_warmup(true);
            finish(infer.sampler(Nuts::new().metric(Metric::diagonal())), &dir)
        }
        1 | 2 => finish(Infer::new(&ridge).given(choices! { "y": 0.0 }).warmup(200).thin(60).keep_warmup(true), &dir),
        _ => {
            let sampler = Resimulate::new(select!["present"]).then(RandomWalk::new(select!["level"]));
            finish(Infer::new(&signal).given(choices! { "y": 1.5 }).sampler(sampler).warmup(50), &dir)
        }
    }?;
    assert!(!fit.summary().to_string().is_empty());
    shown(Metric::from_fit(&fit, 0));
    Some(fit)
}

fn stored(run: usize) -> Vec<u8> {
    read_fixture(&format!("{}/chain-1.state", FOLDERS[run]))
}

fn body_of(file: &[u8]) -> Option<&[u8]> {
    file.strip_prefix(HEADING)?.get(8..)?.split_last_chunk::<4>().map(|(body, _)| body)
}

fn sealed(body: &[u8]) -> Vec<u8> {
    [HEADING, &(body.len() as u64).to_le_bytes(), body, &crc32fast::hash(body).to_le_bytes()].concat()
}

pub fn file_seeds() -> Vec<Vec<u8>> {
    let seed = |run: usize| {
        assert!(resume(run, &stored(run)).is_some(), "{} must resume as it is", FOLDERS[run]);
        [vec![run as u8], stored(run)].concat()
    };
    (0..FOLDERS.len()).map(seed).collect()
}

/// The rest of the input is the file, which keeps its own length and checksum if the first byte is 128 or more.
pub fn run_file(input: &[u8]) {
    let Some((&first, file)) = input.split_first() else { return };
    let file = body_of(file).filter(|_| first < 128).map_or(file.to_vec(), sealed);
    resume(usize::from(first) % FOLDERS.len(), &file);
}

pub fn state_seeds() -> Vec<Vec<u8>> {
    file_seeds().into_iter().map(|seed| [&[seed[0], 12, 0][..], &0.5f64.to_le_bytes()].concat()).collect()
}

/// Each ten bytes of the rest are a place and a word to put there, among the counters and the state. Few changes to a whole
/// file leave it fit to resume, and most of these do.
pub fn run_state(input: &[u8]) {
    let Some((&first, changes)) = input.split_first() else { return };
    let run = usize::from(first) % FOLDERS.len();
    let mut body = body_of(&stored(run)).unwrap().to_vec();
    let identity = u64::from_le_bytes(*body.first_chunk().unwrap()) as usize;
    let words = body[8 + identity..].as_chunks_mut::<8>().0;
    for [low, high, word @ ..] in changes.as_chunks::<10>().0 {
        words[usize::from(u16::from_le_bytes([*low, *high])) % words.len()] = *word;
    }
    resume(run, &sealed(&body));
}
