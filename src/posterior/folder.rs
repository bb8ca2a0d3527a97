//! A folder of chain files, replaced without losing a good file or mixing two fits.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::cmdstan::SIGNATURE;
use crate::files::{failed, staging_in};
use crate::Result;

/// Makes the folder hold `chains` files, each filled by `write(index, file)`, and none from an earlier fit.
pub(super) fn replace_chains(
    dir: &Path,
    chains: usize,
    write: impl Fn(usize, &mut File) -> io::Result<()>,
) -> Result<()> {
    fs::create_dir_all(dir).map_err(failed("make the folder", dir))?;
    let surplus = surplus_chains(dir, chains)?;

    let staging = staging_in(dir).map_err(failed("write in", dir))?;
    let names: Vec<String> = (1..=chains).map(file_name).collect();
    for (index, name) in names.iter().enumerate() {
        let staged = File::create(staging.path().join(name)).and_then(|mut file| {
            write(index, &mut file)?;
            file.sync_all()
        });
        staged.map_err(failed("write", &dir.join(name)))?;
    }

    for path in surplus {
        fs::remove_file(&path).map_err(failed("remove the earlier fit's", &path))?;
    }
    for name in names {
        let path = dir.join(&name);
        fs::rename(staging.path().join(name), &path).map_err(failed("write", &path))?;
    }
    Ok(())
}

/// Makes the folder if need be, and fails unless a file can be written there.
pub(crate) fn require_writable(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).map_err(failed("make the folder", dir))?;
    staging_in(dir).and_then(|probe| fs::write(probe.path().join("probe"), SIGNATURE)).map_err(failed("write in", dir))
}

/// A folder whose chain files are written as the chains run. They cannot be staged, so they replace nothing.
pub(crate) struct ChainFiles(PathBuf);

impl ChainFiles {
    pub(crate) fn new(dir: &Path) -> Result<ChainFiles> {
        require_writable(dir)?;
        for entry in fs::read_dir(dir).map_err(failed("list", dir))? {
            let path = entry.map_err(failed("list", dir))?.path();
            if chain_number(&path).is_some() {
                let why = io::Error::other("a run that streams its draws needs a folder with no earlier chains");
                return Err(failed("replace", &path)(why));
            }
        }
        Ok(ChainFiles(dir.into()))
    }

    /// Chains are counted from 0.
    pub(crate) fn path(&self, chain: usize) -> PathBuf {
        self.0.join(file_name(chain + 1))
    }
}

/// The files of an earlier fit that no new file will replace. Fails if a new file would replace someone else's.
fn surplus_chains(dir: &Path, chains: usize) -> Result<Vec<PathBuf>> {
    let mut surplus = Vec::new();
    for entry in fs::read_dir(dir).map_err(failed("list", dir))? {
        let path = entry.map_err(failed("list", dir))?.path();
        let Some(number) = chain_number(&path) else { continue };
        match (is_ours(&path).map_err(failed("read", &path))?, number > chains) {
            (true, true) => surplus.push(path),
            (false, false) => {
                let why = io::Error::other("genjit did not write it; move it or choose another folder");
                return Err(failed("replace", &path)(why));
            }
            (true, false) | (false, true) => {}
        }
    }
    Ok(surplus)
}

fn file_name(number: usize) -> String {
    format!("chain-{number}.csv")
}

/// The number in a name that [`file_name`] gives to a chain.
pub(super) fn chain_number(path: &Path) -> Option<usize> {
    let name = path.file_name()?.to_str()?;
    let number = name.strip_prefix("chain-")?.strip_suffix(".csv")?.parse().ok()?;
    (number > 0 && name == file_name(number)).then_some(number)
}

fn is_ours(path: &Path) -> io::Result<bool> {
    if !fs::symlink_metadata(path)?.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    File::open(path)?.take(SIGNATURE.len() as u64).read_to_end(&mut start)?;
    Ok(start == SIGNATURE.as_bytes())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::io::Write;

    use super::*;
    use crate::posterior::testing::{fit_of, variable};
    use crate::ErrorKind;

    fn write_fit(dir: &Path, chains: usize, value: f64) -> Result<()> {
        fit_of(vec![variable("x", &[])], chains, 1, |chain, _, _| value + chain as f64).write_csv(dir)
    }

    fn contents(dir: &Path) -> BTreeMap<String, String> {
        let read = |entry: fs::DirEntry| {
            (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap_or_default())
        };
        fs::read_dir(dir).unwrap().map(|entry| read(entry.unwrap())).collect()
    }

    #[track_caller]
    fn assert_names(result: Result<()>, path: &Path) {
        let error = result.unwrap_err();
        assert!(error.kind() == ErrorKind::Io && error.to_string().contains(path.to_str().unwrap()), "{error}");
    }

    #[test]
    fn a_smaller_fit_replaces_a_larger_one_and_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("new/out");
        write_fit(&dir, 4, 100.0).unwrap();
        fs::copy(dir.join("chain-3.csv"), dir.join("chain-03.csv")).unwrap();
        fs::write(dir.join("chain-9.csv"), "someone else's").unwrap();
        write_fit(&dir, 2, 200.0).unwrap();
        let files = contents(&dir);
        assert_eq!(files.keys().collect::<Vec<_>>(), ["chain-03.csv", "chain-1.csv", "chain-2.csv", "chain-9.csv"]);
        assert!(files["chain-1.csv"].contains(",200\n"));
        assert!(files["chain-2.csv"].contains(",201\n") && files["chain-2.csv"].contains("# id = 2\n"));
    }

    #[test]
    fn a_failure_leaves_the_earlier_fit_whole() {
        let dir = tempfile::tempdir().unwrap();
        write_fit(dir.path(), 4, 100.0).unwrap();
        let before = contents(dir.path());
        let result = replace_chains(dir.path(), 2, |index, file| {
            file.write_all(b"half a row")?;
            if index == 0 {
                Ok(())
            } else {
                Err(io::ErrorKind::StorageFull.into())
            }
        });
        assert_names(result, &dir.path().join("chain-2.csv"));
        assert_eq!(contents(dir.path()), before);
    }

    #[test]
    fn what_genjit_did_not_write_is_not_replaced() {
        let dir = tempfile::tempdir().unwrap();
        let theirs = dir.path().join("chain-2.csv");
        fs::write(&theirs, "# stan_version_major = 2\n").unwrap();
        let before = contents(dir.path());
        assert_names(write_fit(dir.path(), 2, 0.0), &theirs);
        assert_names(write_fit(&theirs, 2, 0.0), &theirs);
        assert_eq!(contents(dir.path()), before);

        let folder = dir.path().join("chain-1.csv");
        fs::create_dir(&folder).unwrap();
        assert_names(write_fit(dir.path(), 1, 0.0), &folder);
    }
}
