//! From a data file to a posterior that can be trusted, as a user goes, in one binary.

mod advice;
mod analysis;
mod calibration;
mod data;
mod export;
mod layers;
mod pictures;
mod running;
