//! Runs a test in a process of its own, which has its own environment and has compiled nothing.

use std::path::{Path, PathBuf};
use std::process::Command;

const SCRATCH: &str = "GENJIT_TEST_SCRATCH";

/// Runs the test called `name` again in a child, and there gives `test` a new folder. Each of `variables` is set to the
/// path `out` in that folder.
pub fn in_child(name: &str, variables: &[&str], test: impl FnOnce(&Path)) {
    run(Command::new(std::env::current_exe().unwrap()), name, variables, test);
}

/// Likewise, in a child that can map no more than 2 GiB.
#[cfg(target_os = "linux")]
pub fn in_small_child(name: &str, test: impl FnOnce()) {
    let mut shell = Command::new("sh");
    shell.args(["-c", "ulimit -v 2097152; exec \"$0\" \"$@\""]).arg(std::env::current_exe().unwrap());
    run(shell, name, &[], |_| test());
}

fn run(mut child: Command, name: &str, variables: &[&str], test: impl FnOnce(&Path)) {
    if let Some(scratch) = std::env::var_os(SCRATCH) {
        return test(&PathBuf::from(scratch).join("out"));
    }
    let scratch = tempfile::tempdir().unwrap();
    child.args(["--exact", name]).env(SCRATCH, scratch.path());
    let output = child.envs(variables.iter().map(|name| (name, scratch.path().join("out")))).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}{}", String::from_utf8_lossy(&output.stderr));
}

/// The files of a folder that have this extension, in order.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut paths: Vec<PathBuf> = paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
    paths.sort();
    paths
}
