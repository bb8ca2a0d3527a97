//! Writing files so that a failure loses nothing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::TempDir;

use crate::{Error, ErrorKind, Result};

pub(crate) fn failed<'a>(action: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Error + 'a {
    move |error| Error::new(ErrorKind::Io, format!("cannot {action} `{}`: {error}", path.display()))
}

/// A hidden folder inside `dir`, and so on its file system, from which finished files are renamed into place. Dropping it
/// removes whatever a failure leaves.
pub(crate) fn staging_in(dir: &Path) -> io::Result<TempDir> {
    // The error would name the hidden folder, which the user never asked for.
    tempfile::Builder::new().prefix(".genjit-").tempdir_in(dir).map_err(|error| error.kind().into())
}

/// Writes beside the file and then renames, so that a failure leaves an earlier file whole.
pub(crate) fn replace(path: &Path, text: &str) -> Result<()> {
    stage_and_rename(path, text).map_err(failed("write", path))
}

fn stage_and_rename(path: &Path, text: &str) -> io::Result<()> {
    // Renaming would replace a link, a device or a read-only file, none of which a plain write does.
    let (path, permissions) = match fs::metadata(path) {
        Ok(earlier) if !earlier.is_file() => return Err(io::Error::other("it is not a file")),
        Ok(earlier) if earlier.permissions().readonly() => return Err(io::Error::other("it is read-only")),
        Ok(earlier) => (fs::canonicalize(path)?, Some(earlier.permissions())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => (std::path::absolute(path)?, None),
        Err(error) => return Err(error),
    };
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let staging = staging_in(folder)?;
    let staged = staging.path().join("new");
    let mut file = File::create(&staged)?;
    file.write_all(text.as_bytes())?;
    permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
    file.sync_all()?;
    drop(file);
    fs::rename(staged, path)
}
