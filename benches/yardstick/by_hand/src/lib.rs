//! Log densities with their gradients, on the unconstrained scale, written by hand for speed.
//!
//! They use the widest vectors that the processor has, with fused multiply-adds, and lay their data out as they like.
//! Unlike compiled code, they check nothing and assume that no parameter is extreme.

mod garch;
mod horseshoe;
mod irt;
mod logistic;
mod mixture;
mod parts;

pub use garch::Garch;
use genjit_kernels::isa::{Isa, Job};
use genjit_kernels::Kernels;
pub use horseshoe::{Horseshoe, Prior};
pub use irt::Irt;
pub use logistic::logistic;
pub use mixture::Mixture;

/// Gives the log density at a position, and writes its gradient.
pub type Gradient = Box<dyn FnMut(&[f64], &mut [f64]) -> f64>;

trait Density: Sized + 'static {
    /// Must be `#[inline(always)]`, to get the features of the instruction set.
    fn evaluate<S: Isa>(&mut self, simd: S, kernels: Kernels, position: &[f64], gradient: &mut [f64]) -> f64;

    fn boxed(mut self) -> Gradient {
        let kernels = Kernels::best();
        Box::new(move |position, gradient| {
            let mut value = 0.0;
            kernels.run(Evaluation { density: &mut self, kernels, position, gradient, value: &mut value });
            value
        })
    }
}

struct Evaluation<'a, D> {
    density: &'a mut D,
    kernels: Kernels,
    position: &'a [f64],
    gradient: &'a mut [f64],
    value: &'a mut f64,
}

impl<D: Density> Job for Evaluation<'_, D> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        *self.value = self.density.evaluate(simd, self.kernels, self.position, self.gradient);
    }
}
