//! Replacing a file all at once.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::posterior::failed;
use crate::Result;

/// Writes beside the file and then renames, so that a failure leaves an earlier file whole.
pub(super) fn replace(path: &Path, text: &str) -> Result<()> {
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
    let staging = tempfile::Builder::new().prefix(".genjit-").tempdir_in(folder).map_err(|error| error.kind())?;
    let staged = staging.path().join("new");
    let mut file = File::create(&staged)?;
    file.write_all(text.as_bytes())?;
    permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
    file.sync_all()?;
    drop(file);
    fs::rename(staged, path)
}
