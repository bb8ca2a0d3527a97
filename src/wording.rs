//! Phrases that many messages share.

use std::fmt::Display;

/// The first `most` items, and a count of the rest: "a, b and 3 more".
pub(crate) fn some_of(items: impl IntoIterator<Item: Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let first: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

pub(crate) fn quoted(name: impl Display) -> String {
    format!("`{name}`")
}
