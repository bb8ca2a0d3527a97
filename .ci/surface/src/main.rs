//! Lists the public items in a file of rustdoc's JSON, a line each. Whether a type is `Send` or `Sync` is among them.

use std::collections::{BTreeSet, HashSet};

/// Automatic traits that no program can name, or has reason to.
const UNSEEN: [&str; 3] = ["marker::Freeze ", "marker::Unpin ", "marker::UnsafeUnpin "];
/// The prelude has macros with these names, and rustdoc takes them for the private modules too.
const PRIVATE: [&str; 4] =
    ["prelude::infer::", "prelude::generative::", "mod genjit::prelude::infer", "mod genjit::prelude::generative"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args().nth(1).ok_or("usage: surface FILE.json")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let is_trait_impl = |line: &str| line.starts_with("impl") && line.contains(" for ");
    let trait_impls: HashSet<_> = api.items().filter(|it| is_trait_impl(&it.to_string())).map(|it| it.id()).collect();
    // A trait fixes the signatures in its implementations, and a type has the same items under each of its paths.
    let lines: BTreeSet<String> = api
        .items()
        .filter(|it| {
            it.parent_id().is_none_or(|id| !trait_impls.contains(&id)) || it.to_string().starts_with("pub type")
        })
        .map(ToString::to_string)
        .filter(|line| !UNSEEN.iter().chain(&PRIVATE).any(|name| line.contains(name)))
        .collect();
    lines.iter().for_each(|line| println!("{line}"));
    Ok(())
}
