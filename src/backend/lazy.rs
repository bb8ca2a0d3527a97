//! Functions that are compiled only if they are needed.

use std::sync::OnceLock;

use super::Compiled;
use crate::ir::Function;
use crate::model::Rewrites;
use crate::optimize::journal::without;
use crate::optimize::optimize;
use crate::Result;

#[derive(Default)]
pub(crate) struct Lazy(OnceLock<Result<Compiled>>);

impl Lazy {
    /// The first call traces, optimises and compiles. Later ones give what that gave, be it an error.
    pub(crate) fn get(&self, switched_off: Rewrites, trace: impl FnOnce() -> Result<Function>) -> Result<&Compiled> {
        let compile = || without(switched_off, || Compiled::new(&optimize(&trace()?)?));
        self.0.get_or_init(compile).as_ref().map_err(Clone::clone)
    }
}
