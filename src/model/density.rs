//! A model made of nothing but a log density.

use super::{Model, Named};
use crate::dist::{Density, Flat};
use crate::ir::trace;
use crate::lang::hooks::Leaves;
use crate::{Error, ErrorKind, Real};

/// A model with one site, `"x"`, a vector of `dimension` real numbers whose log density is `log_density(x)` up to a
/// constant. The function may call any `#[traced]` one, and must give a scalar.
///
/// ```
/// let banana = genjit::density(2, |x| -0.5 * (x[0].powi(2) + (x[1] - x[0].powi(2)).powi(2)));
/// let fit = genjit::infer!(banana, seed = 1)?;
/// assert_eq!(fit.draws("x")?.shape(), [4, 1000, 2]);
/// # Ok::<(), genjit::Error>(())
/// ```
#[track_caller]
pub fn density(dimension: usize, log_density: impl Fn(Real) -> Real) -> Model<impl Fn() -> Real> {
    let location = std::panic::Location::caller();
    let body = move || {
        let x = trace::pinned(location, || Named::at("x", location).sample(&Flat::new().iid(dimension)));
        let (named, value) = (Named::at("density", location), log_density(x));
        if value.0.rank() > 0 {
            let message = format!("a log density is a scalar, but this has shape {:?}; sum its terms", value.0.shape());
            trace::fail(Error::new(ErrorKind::Shape, message).at(location));
        }
        named.factor(value);
        x
    };
    Model { name: "density", location, body, run: |body| Leaves::of(&body()), switched_off: Default::default() }
}
