//! What the macros expand to. None of it is for direct use, and all of it may change in any release.
//!
//! A macro cannot see types, so each construct that may be either on the host or traced expands to a call that picks
//! by type: see [`Probe`] and [`Condition`]. The variables that a region assigns pass through it as a [`State`]. The
//! body of a traced region is `Fn + Sync`, so rustc itself refuses any other change to what it captures.

mod branch;
mod convert;
mod host;
mod loops;
mod packing;
mod place;
mod probe;
mod state;

pub use super::traced::Leaves;
pub use branch::Condition;
pub use convert::{Assign, Either, Join, Promote};
pub use host::{unroll, HostLoop, MayBorrow, MayExit, MayGrow, MayInitialise, MayMatch, MayPanic};
pub use loops::{repeat, Steps};
pub use place::{Accumulate, At, Set, Slot};
pub use probe::Probe;
pub use state::{Place, Ref, State, Var};

/// Gives generated code the user's span, which an operator around it then inherits and reports.
pub fn spanned<T>(value: T) -> T {
    value
}
