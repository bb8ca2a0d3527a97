//! The draws that an error carries.

use crate::error::Salvage;
use crate::{Error, Fit};

impl Salvage for Fit {}

impl Error {
    /// The draws that a run had made, if a chain of it failed or a file could not be written. The fit's summary tells of
    /// the failure.
    pub fn partial_fit(&self) -> Option<&Fit> {
        self.salvage()
    }
}
