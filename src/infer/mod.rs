//! MCMC. The sampler is written in the traced language and compiled with the model; the host only finds starting
//! points, runs the compiled chain in chunks, and keeps the draws.

mod adaptation;
mod annealing;
mod builder;
mod chain;
mod checkpoint;
mod control;
mod driver;
mod explainer;
mod fisher;
mod gradient;
mod hamiltonian;
mod hmc;
mod kept;
mod log_density;
mod metric;
mod moves;
mod nuts;
mod portable;
mod progress;
mod running;
mod sampler;
mod scheme;
mod settings;
mod start;
mod stopping;
mod stream;
#[cfg(test)]
mod tests;
mod transition;
mod tuner;
mod whole;
mod windows;

pub use builder::Infer;
pub(crate) use driver::on_threads;
pub use gradient::{Hmc, Nuts};
pub use log_density::LogDensity;
pub use metric::Metric;
pub use moves::{Current, Gibbs, Kernel, MoveOutcome, Propose, RandomWalk, Resimulate};
pub(crate) use portable::Portable;
pub use progress::{Phase, Progress};
pub use sampler::Sampler;
pub(crate) use settings::check_count;
pub(crate) use start::{first_start, unusable, Candidates, Source, SOURCES};
pub use stopping::Cancel;

/// Samples a model's posterior, giving a `Result` of a [`Fit`](crate::Fit).
///
/// This is sugar for [`Infer`]: each `key = value` calls the method of that name, and `given = { .. }` is short for
/// `given = choices! { .. }`. So is `start = { .. }`.
///
/// ```
/// use genjit::prelude::*;
///
/// #[gen]
/// fn coin(flips: usize) {
///     let p = sample!("p", Beta::new(1.0, 1.0));
///     sample!("heads", Binomial::new(flips, p));
/// }
///
/// let fit = infer!(coin(20), given = { "heads": 14 }, sampler = Nuts::new().target_accept(0.9), seed = 1)?;
/// let summary = fit.summary();
/// let p = summary.get("p")?;
/// assert!((p.mean() - 15.0 / 22.0).abs() < 4.0 * p.mcse_mean());
/// # Ok::<(), genjit::Error>(())
/// ```
#[macro_export]
macro_rules! infer {
    ($model:expr $(, $($settings:tt)*)?) => {
        $crate::__infer_settings!($crate::Infer::new(&$model), $($($settings)*)?)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __infer_settings {
    ($builder:expr,) => {
        $builder.run()
    };
    ($builder:expr, given = { $($choices:tt)* } $(, $($rest:tt)*)?) => {
        $crate::__infer_settings!($builder.given($crate::choices! { $($choices)* }), $($($rest)*)?)
    };
    ($builder:expr, start = { $($choices:tt)* } $(, $($rest:tt)*)?) => {
        $crate::__infer_settings!($builder.start($crate::choices! { $($choices)* }), $($($rest)*)?)
    };
    ($builder:expr, $key:ident = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__infer_settings!($builder.$key($value), $($($rest)*)?)
    };
}
