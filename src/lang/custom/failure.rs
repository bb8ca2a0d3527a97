//! How a custom operation fails, and how that reaches the user through compiled code.

use std::fmt;
use std::hash::BuildHasher;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Outcome;
use crate::ir::user_code::panic_text;
use crate::ir::Severity;
use crate::{Error, ErrorKind};

/// Why a [`CustomOp`](super::CustomOp) gives no result. The `?` operator makes one from any standard error.
#[derive(Clone, Debug)]
pub struct CustomError {
    kind: ErrorKind,
    /// What follows the name of the operation in the error.
    predicate: String,
}

impl CustomError {
    /// A fault, which ends the run.
    pub fn new(message: impl fmt::Display) -> CustomError {
        CustomError { kind: ErrorKind::Custom, predicate: format!("failed: {message}") }
    }

    /// The inputs are impossible, as a negative scale is. The density is zero there, so a sampler rejects the proposal and
    /// goes on. Anywhere else it is an error. From a derivative, it makes that derivative NaN.
    pub fn reject(reason: impl fmt::Display) -> CustomError {
        CustomError { kind: ErrorKind::Parameter, predicate: format!("rejected its inputs: {reason}") }
    }

    pub(super) fn misshapen(predicate: String) -> CustomError {
        CustomError { kind: ErrorKind::Shape, predicate }
    }

    pub(super) fn is_rejection(&self) -> bool {
        self.kind == ErrorKind::Parameter
    }

    pub(super) fn of(&self, subject: &str) -> Error {
        Error::new(self.kind, format!("{subject} {}", self.predicate))
    }
}

impl<E: std::error::Error> From<E> for CustomError {
    fn from(error: E) -> CustomError {
        CustomError::new(error)
    }
}

impl fmt::Display for CustomError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the operation {}", self.predicate)
    }
}

/// Runs the user's code, and turns its panic into an error.
pub(super) fn guarded<T>(body: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let predicate = panic_text(&*payload).map_or("panicked".to_owned(), |text| format!("panicked: {text}"));
        Err(CustomError { kind: ErrorKind::Custom, predicate })
    })
}

/// Compiled code carries only numbers, so a failure travels as a status, under which its words wait here. A status is
/// positive for a fault and negative for a rejection. It depends on the words alone, which keeps the operation pure.
#[derive(Default)]
pub(super) struct Failures(Mutex<FxHashMap<u64, CustomError>>);

/// A sampler may meet any number of rejections, and reads hardly any.
const MAX_KEPT: usize = 1 << 14;

impl Failures {
    pub(super) fn status(&self, failure: CustomError) -> f64 {
        let size = (FxBuildHasher.hash_one(&failure.predicate) >> 12) as f64 + 1.0;
        let status = if failure.is_rejection() { -size } else { size };
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if kept.len() == MAX_KEPT {
            kept.clear();
        }
        kept.insert(status.to_bits(), failure);
        status
    }

    /// The words may be missing: later ones displace them, and an export has none.
    pub(super) fn get(&self, status: f64, severity: Severity) -> CustomError {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner).get(&status.to_bits()).cloned();
        let lost = "no reason was kept";
        kept.unwrap_or_else(|| {
            if severity == Severity::Fatal {
                CustomError::new(lost)
            } else {
                CustomError::reject(lost)
            }
        })
    }
}
