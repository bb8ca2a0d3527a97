//! The one error type of the library.

use std::any::Any;
use std::fmt;
use std::panic::{Location, RefUnwindSafe};
use std::sync::Arc;

/// The result of anything in genjit that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, at which address and on which line of the model.
///
/// ```
/// # use genjit::prelude::*;
/// #[gen]
/// fn waits(n: usize) {
///     sample!("y", Exponential::new(sample!("rate", Gamma::new(2.0, 1.0))).iid(n));
/// }
///
/// let error = infer!(waits(3), given = { "y": [0.5, 2.0, -1.0] }).unwrap_err();
/// assert_eq!((error.kind(), error.address()), (genjit::ErrorKind::Data, Some("y[2]")));
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    address: Option<String>,
    location: Option<&'static Location<'static>>,
    salvage: Option<Arc<dyn Salvage>>,
}

/// What was made before the fault. Its type belongs to a later module.
pub(crate) trait Salvage: Any + Send + Sync + RefUnwindSafe {}

/// The kinds of [`Error`] that a program may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An address is malformed, unknown or used twice.
    Address,
    /// Shapes do not fit together.
    Shape,
    /// An index is out of range.
    Index,
    /// Data holds a NaN, or an observation lies outside its support.
    Data,
    /// A distribution has an impossible parameter, or an operation an impossible operand.
    Parameter,
    /// No starting point with a finite density and gradient was found.
    Start,
    /// A setting of the sampler is out of range.
    Setting,
    /// The model or a loop in it passed a stated limit.
    Limit,
    /// The method cannot handle this model.
    Unsupported,
    /// A file could not be read or written.
    Io,
    /// A checkpoint is missing, damaged, of a later version, or from another run, or is in the way of a new one.
    Checkpoint,
    /// A [`CustomOp`](crate::CustomOp) gave an error or panicked, or a [listener](crate::Infer::on_progress) panicked.
    Custom,
    /// A fault in genjit itself.
    Internal,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Error(Box::new(Details { kind, message: message.into(), address: None, location: None, salvage: None }))
    }

    /// Names the line, unless a more specific one is already named.
    pub(crate) fn at(mut self, location: &'static Location<'static>) -> Self {
        self.0.location.get_or_insert(location);
        self
    }

    /// Names the address, unless a more specific one is already named.
    pub(crate) fn for_address(mut self, address: impl Into<String>) -> Self {
        self.0.address.get_or_insert_with(|| address.into());
        self
    }

    /// The same place, with another kind and more words.
    pub(crate) fn reworded(mut self, kind: ErrorKind, reword: impl FnOnce(&str) -> String) -> Self {
        (self.0.kind, self.0.message) = (kind, reword(&self.0.message));
        self
    }

    pub(crate) fn with_salvage(mut self, salvage: impl Salvage) -> Self {
        self.0.salvage = Some(Arc::new(salvage));
        self
    }

    pub(crate) fn salvage<T: Salvage>(&self) -> Option<&T> {
        (self.0.salvage.as_deref()? as &dyn Any).downcast_ref()
    }

    /// The kind of fault.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The address concerned, with the element's indices where one element is at fault: `"y[2]"`.
    pub fn address(&self) -> Option<&str> {
        self.0.address.as_deref()
    }

    /// The place in the user's source.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.0.location
    }
}

/// The draws that an error holds do not count.
impl PartialEq for Error {
    fn eq(&self, other: &Error) -> bool {
        let [own, other] = [self, other].map(|it| (it.kind(), &it.0.message, it.address(), it.location()));
        own == other
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(address) = &self.0.address {
            write!(f, "`{address}`: ")?;
        }
        f.write_str(&self.0.message)?;
        match self.0.location {
            Some(location) => write!(f, " (at {location})"),
            None => Ok(()),
        }
    }
}

/// The same text as `Display`, because `main` and `unwrap` print errors with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
