//! The procedural macros of genjit.
