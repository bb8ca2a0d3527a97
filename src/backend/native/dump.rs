//! Files that show what was compiled, which environment variables ask for.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Error, ErrorKind, Result};

/// Names the folder for the listings.
const DUMP: &str = "GENJIT_DUMP";
/// `perf` sets this for the programs that it runs, and Cranelift then lists each function in a map.
const PERF: &str = "PERF_BUILDID_DIR";

/// The listings of one function, which differ only in their extensions.
pub(super) struct Dump {
    stem: PathBuf,
}

impl Dump {
    /// `None` unless listings are asked for.
    pub(super) fn of(name: &str) -> Result<Option<Dump>> {
        static DUMPED: AtomicUsize = AtomicUsize::new(0);
        let Some(folder) = std::env::var_os(DUMP).filter(|folder| !folder.is_empty()).map(PathBuf::from) else {
            return Ok(None);
        };
        fs::create_dir_all(&folder).map_err(|error| unwritable(&folder, DUMP, error))?;
        let number = DUMPED.fetch_add(1, Ordering::Relaxed) + 1;
        Ok(Some(Dump { stem: folder.join(format!("{}-{number:03}-{}", std::process::id(), plain(name))) }))
    }

    pub(super) fn write(&self, extension: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        let path = self.stem.with_extension(extension);
        fs::write(&path, contents).map_err(|error| unwritable(&path, DUMP, error))
    }
}

/// What a profile calls a function.
pub(super) fn symbol(name: &str) -> Result<String> {
    if cfg!(unix) && std::env::var_os(PERF).is_some() {
        // Cranelift would panic if it could not open the map.
        let map = PathBuf::from(format!("/tmp/perf-{}.map", std::process::id()));
        fs::File::options().create(true).append(true).open(&map).map_err(|error| unwritable(&map, PERF, error))?;
    }
    Ok(format!("genjit::{}", plain(name)))
}

fn plain(name: &str) -> String {
    name.chars().take(48).map(|letter| if letter.is_alphanumeric() { letter } else { '_' }).collect()
}

fn unwritable(path: &Path, variable: &str, error: std::io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot write `{}`, which {variable} asks for: {error}", path.display()))
}
