//! Derivatives of traced functions, and a way to call any traced function from Rust.
//!
//! [`gradient`], [`jvp`] and the others are traced code: each takes a closure and a point, and they nest freely, inside
//! helpers and models. [`compile`] turns traced code into a [`Compiled`] function of host numbers and arrays.
//!
//! ```
//! use genjit::ad;
//! use genjit::prelude::*;
//!
//! #[traced]
//! fn banana(x: Real) -> Real {
//!     (1.0 - x[0]).powi(2) + 100.0 * (x[1] - x[0] * x[0]).powi(2)
//! }
//!
//! let mut slope = ad::compile(|x: Real| ad::value_and_gradient(banana, x), &[&[2]])?;
//! let results = slope.call(&[0.0, 1.0])?;
//! assert_eq!((results.scalar(0)?, results.slice(1)?), (101.0, &[-2.0, 200.0][..]));
//! # Ok::<(), genjit::Error>(())
//! ```

mod arguments;
mod compiled;
mod derivatives;

pub(crate) use arguments::TracedFunction;
pub(crate) use compiled::traced_at;
pub use compiled::{compile, Compiled, Results};
pub use derivatives::{
    gradient, hessian, hessian_vector_product, jacobian, jvp, stop_gradient, value_and_gradient, vjp,
};
