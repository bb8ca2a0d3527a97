//! Each module uses only those above it in the table of `docs/architecture.md`, so there is no cycle among them.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// All but tests.
fn sources(path: PathBuf) -> Vec<PathBuf> {
    match path.file_stem().unwrap().to_str().unwrap() {
        "tests" | "testing" | "conformance" | "fixtures" | "lib" => vec![],
        _ if path.is_dir() => fs::read_dir(path).unwrap().flat_map(|entry| sources(entry.unwrap().path())).collect(),
        _ => vec![path],
    }
}

#[test]
fn modules_use_only_those_before_them() {
    let rows = include_str!("../../docs/architecture.md").lines().skip_while(|line| !line.starts_with("| `"));
    let order = rows.take_while(|line| line.starts_with('|')).flat_map(|row| words(row.split('|').nth(1).unwrap()));
    let mut ranks: HashMap<&str, usize> = order.zip(0..).collect();
    for export in include_str!("../../src/lib.rs").split("\npub use ").skip(1) {
        let mut names = words(export.split(';').next().unwrap());
        let Some(&rank) = ranks.get(names.next().unwrap()) else { continue };
        names.for_each(|name| _ = ranks.entry(name).or_insert(rank));
    }

    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in sources(root.clone()) {
        let module = words(file.strip_prefix(&root).unwrap().to_str().unwrap()).next().unwrap();
        let own = *ranks.get(module).unwrap_or_else(|| panic!("the table lacks `{module}`"));
        let text = fs::read_to_string(&file).unwrap();
        let lines = text.lines().take_while(|line| *line != "mod tests {");
        let code: String = lines.map(|line| line.split("//").next().unwrap()).collect();
        for path in code.split("crate::").skip(1) {
            let group = path.strip_prefix('{').map(|rest| rest.split(';').next().unwrap());
            for name in group.map_or_else(|| words(path).take(1).collect(), |it| words(it).collect::<Vec<_>>()) {
                assert!(ranks.get(name).is_none_or(|&rank| rank <= own), "{} uses `{name}`", file.display());
            }
        }
    }
}
