//! Reading data from files.
