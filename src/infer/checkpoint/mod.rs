//! Saves chains to a folder, and takes them up again.
//!
//! A chain has two files. `chain-1.draws` holds its rows and only grows, so a save costs no more late in a run than
//! early. `chain-1.state` is replaced atomically once the rows that it counts are on the disk. Whatever follows those
//! rows was left by a save that did not finish.

mod format;
mod identity;

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use self::format::{Saved, CORRUPT, CUT_SHORT};

use super::running::{rows_kept, Record, Running};
use super::scheme::Scheme;
use crate::files::failed;
use crate::ir::{Dtype, Tensor};
use crate::posterior::{require_writable, Run};
use crate::{Error, ErrorKind, Result};

/// A folder, with what it held when the run began.
pub(super) struct Folder {
    dir: PathBuf,
    /// For each chain, unless it had not begun.
    saved: Vec<Option<Saved>>,
}

fn refused(path: &Path, fault: impl AsRef<str>) -> Error {
    Error::new(ErrorKind::Checkpoint, format!("`{}` {}", path.display(), fault.as_ref()))
}

fn chain_file(dir: &Path, chain: usize, extension: &str) -> PathBuf {
    dir.join(format!("chain-{}.{extension}", chain + 1))
}

impl Folder {
    /// A folder for a new run, which must not overwrite an earlier one.
    pub(super) fn create(dir: &Path, chains: usize) -> Result<Folder> {
        require_writable(dir)?;
        if let Some(path) = (0..chains).map(|chain| chain_file(dir, chain, "state")).find(|path| path.exists()) {
            return Err(refused(&path, "is there already; `resume` that run, remove it, or choose another folder"));
        }
        Ok(Folder { dir: dir.into(), saved: (0..chains).map(|_| None).collect() })
    }

    pub(super) fn resume(dir: &Path, chains: usize) -> Result<Folder> {
        let load = |chain| {
            let path = chain_file(dir, chain, "state");
            match fs::read(&path) {
                Ok(bytes) => Saved::decode(&bytes).map(Some).map_err(|fault| refused(&path, fault)),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(error) => Err(failed("read", &path)(error)),
            }
        };
        let saved: Vec<_> = (0..chains).map(load).collect::<Result<_>>()?;
        if saved.iter().all(Option::is_none) {
            return Err(refused(dir, "holds no checkpoint to resume"));
        }
        require_writable(dir)?;
        Ok(Folder { dir: dir.into(), saved })
    }

    pub(super) fn has_saved(&self, chain: usize) -> bool {
        self.saved[chain].is_some()
    }

    /// The seed of the run that is resumed.
    pub(super) fn seed(&self) -> Option<u64> {
        identity::value(&self.saved.iter().flatten().next()?.identity, "seed")?.parse().ok()
    }

    /// Refuses the saved chains of another model, other data or other settings, before any chain runs and saves.
    pub(super) fn check(&self, scheme: &dyn Scheme, run: &Run, scratch: &mut Running) -> Result<()> {
        for (chain, saved) in self.saved.iter().enumerate() {
            let Some(saved) = saved else { continue };
            let refuse = |fault: String| Err(refused(&chain_file(&self.dir, chain, "state"), fault));
            identity::difference(&saved.identity, &identity::describe(scheme, run, chain)).map_or(Ok(()), refuse)?;
            let draws = saved.totals.iterations.saturating_sub(run.warmup);
            if draws > run.draws {
                return refuse(format!(
                    "is from other settings: it has made {draws} draws, and `draws` is {}",
                    run.draws
                ));
            }
            if saved.state.len() != scratch.state.iter().map(|part| part.words().len()).sum::<usize>() {
                return refuse(format!("{CORRUPT}: its state has the wrong length"));
            }
            // Compiled code relies on a bool being all zeros or all ones.
            let dtypes = scratch.state.iter().flat_map(|part| std::iter::repeat_n(part.ty().dtype, part.words().len()));
            if dtypes.zip(&saved.state).any(|(dtype, word)| dtype == Dtype::Bool && ![0, u64::MAX].contains(word)) {
                return refuse(format!("{CORRUPT}: a flag in its state is neither true nor false"));
            }
            scratch.load(&saved.state)?;
            let evidence = scheme.evidence(scratch)?;
            if saved.evidence.len() != evidence.len() {
                return refuse(format!("{CORRUPT}: its record of what the model gave has the wrong length"));
            }
            identity::evidence_difference(&saved.evidence, &evidence).map_or(Ok(()), refuse)?;
        }
        Ok(())
    }

    /// Opens the files of one chain, and keeps other runs from them.
    pub(super) fn journal<'a>(&'a self, scheme: &'a dyn Scheme, run: &Run, chain: usize) -> Result<Journal<'a>> {
        let (saved, rows_path) = (self.saved[chain].as_ref(), chain_file(&self.dir, chain, "draws"));
        let opened = File::options().read(true).write(true).create(saved.is_none()).truncate(false).open(&rows_path);
        let rows = opened.map_err(failed("open", &rows_path))?;
        rows.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => refused(&rows_path, "is in use by another run"),
            fs::TryLockError::Error(error) => failed("lock", &rows_path)(error),
        })?;
        if saved.is_none() && rows.metadata().map_err(failed("read", &rows_path))?.len() > 0 {
            return Err(refused(&rows_path, "has no state file beside it; remove it, or choose another folder"));
        }
        Ok(Journal {
            saved,
            scheme,
            identity: identity::describe(scheme, run, chain),
            state_path: chain_file(&self.dir, chain, "state"),
            rows_path,
            rows,
            written: 0,
            crc: crc32fast::Hasher::new(),
        })
    }
}

/// The files of one chain.
pub(super) struct Journal<'a> {
    saved: Option<&'a Saved>,
    scheme: &'a dyn Scheme,
    identity: String,
    state_path: PathBuf,
    rows_path: PathBuf,
    rows: File,
    /// How many numbers the file of rows holds, and their checksum.
    written: usize,
    crc: crc32fast::Hasher,
}

impl Journal<'_> {
    /// Puts a new chain where the saved one stopped. Gives whether there is one.
    pub(super) fn restore(
        &mut self,
        run: &Run,
        row_len: usize,
        chain: &mut Running,
        record: &mut Record,
    ) -> Result<bool> {
        let Some(saved) = self.saved else { return Ok(false) };
        chain.load(&saved.state)?;
        record.totals = saved.totals.clone();
        self.written = rows_kept(run, saved.totals.iterations) * row_len;
        self.read_rows(&mut record.rows).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => refused(&self.rows_path, CUT_SHORT),
            _ => failed("read", &self.rows_path)(error),
        })?;
        if self.crc.clone().finalize() != saved.rows_crc {
            return Err(refused(&self.rows_path, format!("{CORRUPT}: its checksum does not match")));
        }
        Ok(true)
    }

    /// The chain must have advanced, if only by no iterations.
    pub(super) fn save(&mut self, chain: &Running, record: &Record) -> Result<()> {
        self.append_rows(&record.rows).map_err(failed("write", &self.rows_path))?;
        let saved = Saved {
            identity: self.identity.clone(),
            totals: record.totals.clone(),
            rows_crc: self.crc.clone().finalize(),
            state: chain.state.iter().flat_map(Tensor::words).copied().collect(),
            evidence: self.scheme.evidence(chain)?,
        };
        replace(&self.state_path, &saved.encode()).map_err(failed("write", &self.state_path))
    }

    fn read_rows(&mut self, rows: &mut Vec<f64>) -> io::Result<()> {
        let (mut reader, mut bytes) = (BufReader::new(&self.rows), [0; 8]);
        for _ in 0..self.written {
            reader.read_exact(&mut bytes)?;
            self.crc.update(&bytes);
            rows.push(f64::from_le_bytes(bytes));
        }
        Ok(())
    }

    fn append_rows(&mut self, rows: &[f64]) -> io::Result<()> {
        self.rows.seek(SeekFrom::Start(8 * self.written as u64))?;
        let mut writer = BufWriter::new(&self.rows);
        for bytes in rows[self.written..].iter().map(|number| number.to_le_bytes()) {
            writer.write_all(&bytes)?;
            self.crc.update(&bytes);
        }
        writer.flush()?;
        self.written = rows.len();
        self.rows.set_len(8 * self.written as u64)?;
        self.rows.sync_all()
    }
}

/// Closing the file would leave it locked while a process that another thread is starting shares its descriptor.
impl Drop for Journal<'_> {
    fn drop(&mut self) {
        _ = self.rows.unlock();
    }
}

/// The name of the staged file is fixed, so that killed runs leave at most one behind.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let staged = path.with_added_extension("new");
    let mut file = File::create(&staged)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(staged, path)
}
