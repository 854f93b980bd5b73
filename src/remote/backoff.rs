//! The pauses between calls to a host.

use std::thread;
use std::time::{Duration, Instant};

const STEP: Duration = Duration::from_millis(500);
const MOST_STEPS: u32 = 60;

/// A pause that doubles each time, up to half a minute.
#[derive(Default)]
pub struct Backoff {
    steps: u32,
}

impl Backoff {
    /// Sleeps after a call that `began` then, or until there `is_news`. The pauses start short
    /// again after news, and after a call that has outlasted the longest of them.
    pub fn pause(&mut self, began: Instant, is_news: impl Fn() -> bool) {
        if began.elapsed() > MOST_STEPS * STEP {
            self.steps = 0;
        }
        self.steps = (2 * self.steps).clamp(1, MOST_STEPS);
        for _ in 0..self.steps {
            if is_news() {
                break;
            }
            thread::sleep(STEP);
        }
        if is_news() {
            self.steps = 0;
        }
    }
}
