//! Shows how far long work has come.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use softwarp_explain::numbers::{counted, whole};
use softwarp_explain::short_name;

use super::bottom_row::BottomRow;

/// Work that is over sooner shows no bar.
const DELAY: Duration = Duration::from_millis(500);
/// After this long with no progress record, the bar is removed.
const PATIENCE: Duration = Duration::from_secs(1);
const FRAMES_PER_SECOND: u8 = 10;
const NAME_COLUMNS: usize = 24;

#[derive(Default)]
pub struct Progress {
    launches: u64,
    /// When the present stretch of work began, and when it was last heard of.
    busy: Option<(Instant, Instant)>,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn within_launch(&mut self, kernel: &str, finished_blocks: u64, blocks: u64, cycles: u64) {
        let Some(bar) = self.bar() else { return };
        let template = "{prefix} [{bar:20}] {percent:>3}% {wide_msg}";
        bar.set_style(ProgressStyle::with_template(template).expect("the template is valid").progress_chars("#."));
        bar.update(|state| {
            state.set_len(blocks);
            state.set_pos(finished_blocks);
        });
        bar.set_prefix(format!("profiling {}", short_name(kernel, NAME_COLUMNS)));
        bar.set_message(format!("of {}, {} cycles", counted(blocks, "block"), whole(cycles as f64)));
    }

    pub fn after_launch(&mut self) {
        self.launches += 1;
        let launches = self.launches;
        let Some(bar) = self.bar() else { return };
        bar.set_style(ProgressStyle::with_template("profiling: {wide_msg}").expect("the template is valid"));
        bar.set_message(format!("{} timed", counted(launches, "launch")));
    }

    /// Takes the bar away once the work has stopped. Gives the time after which to call again.
    pub fn expire(&mut self) -> Option<Duration> {
        let left = PATIENCE.checked_sub(self.busy?.1.elapsed());
        if left.is_none() {
            (self.busy, self.bar) = (None, None);
        }
        left
    }

    fn bar(&mut self) -> Option<&ProgressBar> {
        let now = Instant::now();
        let began = self.busy.map_or(now, |(began, _)| began);
        self.busy = Some((began, now));
        if self.bar.is_none() && now - began >= DELAY {
            let target = BottomRow::new().map_or_else(ProgressDrawTarget::hidden, |row| {
                ProgressDrawTarget::term_like_with_hz(Box::new(row), FRAMES_PER_SECOND)
            });
            self.bar = Some(ProgressBar::with_draw_target(None, target));
        }
        self.bar.as_ref().filter(|bar| !bar.is_hidden())
    }
}
