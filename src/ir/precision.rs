//! Whether what this thread traces will run in `f32`. Tolerances depend on that, and so do the points at which a formula
//! gives way to another.

use std::cell::Cell;

thread_local! {
    static IS_SINGLE: Cell<bool> = const { Cell::new(false) };
}

/// The constant for the precision that is being traced.
pub(crate) fn by_precision<T>(double: T, single: T) -> T {
    if IS_SINGLE.get() {
        single
    } else {
        double
    }
}

/// The spacing of floats just above 1.
pub(crate) fn epsilon() -> f64 {
    by_precision(f64::EPSILON, f32::EPSILON.into())
}

/// Sets the precision until it is dropped.
#[must_use]
pub(crate) struct PrecisionScope {
    was_single: bool,
}

impl PrecisionScope {
    pub(crate) fn new(is_single: bool) -> PrecisionScope {
        PrecisionScope { was_single: IS_SINGLE.replace(is_single) }
    }
}

impl Drop for PrecisionScope {
    fn drop(&mut self) {
        IS_SINGLE.set(self.was_single);
    }
}
