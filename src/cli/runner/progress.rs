//! The progress line of a query, which is shown only if standard error is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::common::monitor::Monitor;
use crate::render::text::format_progress;

/// A query that ends within this time shows no progress line.
const DISPLAY_DELAY: Duration = Duration::from_millis(300);

/// Clears the line when it is dropped.
pub struct ProgressLine {
    progress_bar: ProgressBar,
}

impl ProgressLine {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        Self { progress_bar: ProgressBar::no_length().with_style(style) }
    }

    pub fn progress_bar(&self) -> &ProgressBar {
        &self.progress_bar
    }

    pub fn update_display(&self, monitor: &Monitor) {
        if self.progress_bar.elapsed() < DISPLAY_DELAY || self.progress_bar.is_finished() {
            return;
        }
        self.progress_bar.set_message(format_progress(monitor, "Ctrl-C stops"));
        self.progress_bar.tick();
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.progress_bar.finish_and_clear();
    }
}
