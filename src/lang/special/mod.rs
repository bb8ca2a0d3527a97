//! Special functions, written in the traced language.

pub(crate) mod saddle_point;
