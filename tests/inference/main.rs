//! The library as a user sees it, in one binary, since each takes long to link.

mod bad_input;
mod checkpoints;
mod common;
mod divergences;
mod entry_points;
mod extremes;
mod generative;
mod generative_errors;
mod kernels;
mod loops;
mod metropolis;
mod missing;
mod moves;
mod output;
mod own_distributions;
mod rejections;
mod rewrites;
mod samplers;
mod settings;
mod starts;
mod supports;
mod thinning;
mod traces;
mod twofold;
mod untraced;
