//! Data from files: CSV tables, CmdStan's JSON, and labels for axes.
//!
//! ```
//! use genjit::data::{Json, Table};
//!
//! let table = Table::parse("farms.csv", "farm,crop\nHill,3.5\nDale,4.1\nHill,2.9\n")?; // or Table::read(path)?
//! assert_eq!(table.numbers("crop")?, [3.5, 4.1, 2.9]);
//! let farm = table.factor("farm")?;
//! assert_eq!(farm.axis().labels(), ["Dale", "Hill"]);
//! assert_eq!(farm.indices(), [1, 0, 1]);
//!
//! let json = Json::parse("data.json", r#"{"N": 2, "y": [0.5, 1.5]}"#)?;
//! assert_eq!(json.vector("y", json.count("N")?)?, [0.5, 1.5]);
//! # Ok::<(), genjit::Error>(())
//! ```

mod axis;
mod indices;
mod json;
mod source;
mod table;

pub use axis::NamedAxis;
pub use indices::from_one_based;
pub use json::Json;
pub(crate) use source::unreadable;
pub use table::{DecimalMark, Factor, Table};

use crate::wording::some_of;

/// How many names an error lists.
const MAX_LISTED: usize = 8;
/// How many characters of a user's text an error shows, and compares.
const MAX_SHOWN: usize = 60;

/// A user's text in quotes, with what cannot be seen escaped.
pub(crate) fn shown(text: &str) -> String {
    match text.char_indices().nth(MAX_SHOWN) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// A few of the known names, with those most like the `wanted` one first.
pub(crate) fn listed(wanted: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let fold = |text: &str| text.chars().take(MAX_SHOWN).collect::<String>().to_lowercase();
    let (wanted, mut known) = (fold(wanted), known.into_iter().collect::<Vec<_>>());
    let far = wanted.chars().count() / 3 + 1;
    known.sort_by_cached_key(|name| strsim::osa_distance(&wanted, &fold(name.as_ref())).min(far));
    if known.is_empty() {
        return "none".to_owned();
    }
    some_of(known.iter().map(|name| shown(name.as_ref())), MAX_LISTED)
}
