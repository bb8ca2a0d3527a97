//! A progress bar for each chain, on standard error. `indicatif` draws nothing unless that is a terminal.

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

pub(super) struct Progress(MultiProgress);

impl Progress {
    pub(super) fn new(is_wanted: bool) -> Progress {
        Progress(MultiProgress::with_draw_target(if is_wanted {
            ProgressDrawTarget::stderr()
        } else {
            ProgressDrawTarget::hidden()
        }))
    }

    /// A bar that goes away when it is dropped.
    pub(super) fn bar(&self, chain: usize, iterations: usize) -> ProgressBar {
        let style = ProgressStyle::with_template("{prefix} {msg:8} [{wide_bar}] {pos}/{len}, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(iterations as u64), ProgressDrawTarget::hidden())
            .with_style(style.expect("the template is valid").progress_chars("=> "))
            .with_prefix(format!("chain {}", chain + 1))
            .with_finish(ProgressFinish::AndClear);
        self.0.add(bar)
    }
}
