//! A fit from the files of its chains.

use std::fs;
use std::path::{Path, PathBuf};

use super::file::{self, ChainFile};
use super::Description;
use crate::data::unreadable;
use crate::posterior::folder::chain_number;
use crate::posterior::{Chain, Fit, Stop, Unfinished};
use crate::{Error, ErrorKind, Result};

impl Fit {
    /// Reads the fit in a folder: the files `chain-1.csv`, `chain-2.csv`, ... or, if there are none, every `.csv` file.
    ///
    /// What [`write_csv`](Self::write_csv) wrote comes back bit for bit, with its labels, settings and totals. The files of
    /// CmdStan's `sample` are read too. If a writer was stopped, or a file of genjit's is gone, the fit is
    /// [incomplete](Self::is_complete).
    ///
    /// # Errors
    /// [`ErrorKind::Io`] if there are no such files or one cannot be read. [`ErrorKind::Data`], with the file and the line,
    /// if one is damaged, or if they are not the chains of one fit.
    pub fn read_csv(dir: impl AsRef<Path>) -> Result<Fit> {
        let dir = dir.as_ref();
        let entries = fs::read_dir(dir).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.map_err(|error| unreadable(dir, error))?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")));
        if paths.iter().any(|path| chain_number(path).is_some()) {
            paths.retain(|path| chain_number(path).is_some());
        }
        // Of names that differ in a number, the shorter has the lesser.
        paths.sort_by_cached_key(|path| (path.as_os_str().len(), path.clone()));
        if paths.is_empty() {
            return Err(Error::new(ErrorKind::Io, format!("there are no CSV files in `{}`", dir.display())));
        }
        assemble(&paths, true)
    }

    /// As [`read_csv`](Self::read_csv), for these files in this order. They may be some of a fit's chains.
    ///
    /// # Errors
    /// As for `read_csv`.
    pub fn read_csv_files(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Fit> {
        assemble(&paths.into_iter().map(|path| path.as_ref().to_owned()).collect::<Vec<_>>(), false)
    }
}

fn assemble(paths: &[PathBuf], wants_all: bool) -> Result<Fit> {
    let mut files: Vec<ChainFile> = vec![];
    for path in paths {
        let file = file::read(path)?;
        let clash = |other: usize, why: String| {
            Err(Error::new(ErrorKind::Data, format!("{} and {} {why}", paths[other].display(), path.display())))
        };
        let first = files.first().map_or(&[][..], |first| &first.identity[..]);
        if let Some(((key, _), _)) = first.iter().zip(&file.identity).find(|(a, b)| a != b) {
            return clash(0, format!("are not from one fit: they differ in `{key}`"));
        }
        // Copies of a chain would agree perfectly, and pass for convergence.
        if let Some(other) = files.iter().position(|other| is_same_chain(other, &file)) {
            return clash(other, "hold the same chain".to_owned());
        }
        files.push(file);
    }

    let lengths = |file: &ChainFile| (file.chain.warmup_rows.len(), file.chain.rows.len());
    let are_whole = files.iter().all(|file| file.is_whole && lengths(file) == lengths(&files[0]));
    let mut shared = None;
    let split = |ChainFile { description, chain, transitions, .. }| {
        shared.get_or_insert(description);
        Unfinished { chain, transitions, failure: None }
    };
    let made: Vec<Unfinished> = files.into_iter().map(split).collect();
    let Description { run, variables, axes, chains, .. } =
        shared.ok_or_else(|| Error::new(ErrorKind::Io, "no files of draws were given"))?;
    let asked = if wants_all { chains.max(made.len()) } else { made.len() };
    let mut fit = if made.len() == asked && are_whole {
        Fit::new(run, variables, made.into_iter().map(|it| it.chain).collect())
    } else {
        let mut fit = Fit::of_unfinished(run, variables, made, Some(Stop::Files));
        fit.run.shortfall.iter_mut().for_each(|shortfall| shortfall.chains = asked);
        fit
    };
    axes.iter().try_for_each(|(address, axis, labels)| fit.label(address, *axis, labels))?;
    Ok(fit)
}

/// Separate runs of CmdStan all have the id 1 unless they are told otherwise, so there the draws decide.
fn is_same_chain(a: &ChainFile, b: &ChainFile) -> bool {
    fn bits(chain: &Chain) -> impl Iterator<Item = u64> + '_ {
        chain.rows.iter().map(|x| x.to_bits())
    }
    a.id == b.id && (a.description.is_exact || (!a.chain.rows.is_empty() && bits(&a.chain).eq(bits(&b.chain))))
}
