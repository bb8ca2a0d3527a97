//! Names for the rewrites, and for the paths through the back end. The random programs must reach every one, and find the
//! names by reading the source. Outside this crate's tests, naming a rule compiles to nothing.

use super::Node;

#[cfg(test)]
thread_local! {
    /// The rules that have fired on this thread.
    pub(crate) static FIRED: std::cell::RefCell<rustc_hash::FxHashSet<&'static str>> = Default::default();
}

/// `_rule` is a literal, which no other call has.
#[inline(always)]
pub(crate) fn fired(_rule: &'static str) {
    #[cfg(test)]
    FIRED.with_borrow_mut(|rules| rules.insert(_rule));
}

/// What a rule gives.
pub(crate) trait Rewritten: Sized {
    /// Itself, after noting that `rule` has [`fired`], unless it is `None`.
    #[inline(always)]
    fn by(self, rule: &'static str) -> Self {
        fired(rule);
        self
    }
}

impl Rewritten for Node {}

impl Rewritten for Vec<Node> {}

impl<T> Rewritten for Option<T> {
    #[inline(always)]
    fn by(self, rule: &'static str) -> Self {
        self.inspect(|_| fired(rule))
    }
}
