//! A chain's CSV file, written as the chain runs.

use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;
use std::sync::Arc;

use crate::files::failed;
use crate::posterior::{Chain, ChainWriter, Heading};
use crate::Result;

pub(super) struct Stream {
    writer: ChainWriter<Arc<File>>,
    file: Guarded,
}

/// A file from which a write that fails is taken back, so that it never ends in half a row.
struct Guarded {
    file: Arc<File>,
    path: PathBuf,
}

impl Guarded {
    fn attempt<T>(&self, write: impl FnOnce() -> io::Result<T>) -> Result<T> {
        let whole = (&*self.file).stream_position();
        // If the file cannot even shrink, the write's own error is still the one to tell.
        let written = whole.and_then(|whole| write().inspect_err(|_| _ = self.file.set_len(whole)));
        written.map_err(failed("write", &self.path))
    }
}

impl Stream {
    pub(super) fn new(path: PathBuf, heading: &Heading, chain: usize) -> Result<Stream> {
        let created = File::create_new(&path).map_err(failed("make", &path))?;
        let file = Guarded { file: Arc::new(created), path };
        let writer = file.attempt(|| ChainWriter::new(file.file.clone(), heading, chain));
        // An empty file would keep the other chains from being read.
        Ok(Stream { writer: writer.inspect_err(|_| _ = std::fs::remove_file(&file.path))?, file })
    }

    pub(super) fn write_rows(&mut self, rows: &[f64]) -> Result<()> {
        self.file.attempt(|| self.writer.write_rows(rows))
    }

    pub(super) fn end_warmup(&mut self, chain: &Chain) -> Result<()> {
        self.file.attempt(|| self.writer.end_warmup(chain))
    }

    /// Some file systems tell of a full disk only when the file is synchronised.
    pub(super) fn finish(self, chain: &Chain, transitions: usize) -> Result<()> {
        let Stream { writer, file } = self;
        file.attempt(|| writer.finish(chain, transitions)?.sync_all())
    }
}
