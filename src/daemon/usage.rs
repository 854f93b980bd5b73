//! Counts the requests in progress, to tell when the daemon is idle and when it has too many
//! waiting clients.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::error::{Code, Error, Result};
use crate::os::threads::lock;

pub struct Usage {
    state: Mutex<State>,
    most_waiters: usize,
}

struct State {
    visits: usize,
    waiters: usize,
    last_visit: Instant,
}

/// A request in progress that has the token. A probe has no token, so it does not keep the daemon
/// alive.
pub struct Visit<'a> {
    usage: &'a Usage,
    waits: bool,
}

impl Usage {
    /// An eighth of the gate's `capacity` is kept from waiting clients, so that others can still
    /// send the messages that they wait for.
    pub fn new(capacity: usize) -> Self {
        let state = Mutex::new(State {
            visits: 0,
            waiters: 0,
            last_visit: Instant::now(),
        });
        Self {
            state,
            most_waiters: capacity - capacity.div_ceil(8),
        }
    }

    pub fn visit(&self) -> Visit<'_> {
        lock(&self.state).visits += 1;
        Visit {
            usage: self,
            waits: false,
        }
    }

    pub fn idle_for(&self) -> Duration {
        let state = lock(&self.state);
        if state.visits > 0 {
            Duration::ZERO
        } else {
            state.last_visit.elapsed()
        }
    }
}

impl Visit<'_> {
    /// Counts this request as a waiting client until it ends. Fails if there are too many.
    pub fn park(&mut self) -> Result<()> {
        let mut state = lock(&self.usage.state);
        if state.waiters >= self.usage.most_waiters {
            return Err(Error::new(
                Code::Unavailable,
                format!(
                    "daemon: at its limit of {} waiters; try again",
                    state.waiters
                ),
            ));
        }
        state.waiters += 1;
        self.waits = true;
        Ok(())
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.usage.state);
        state.visits -= 1;
        if self.waits {
            state.waiters -= 1;
        }
        state.last_visit = Instant::now();
    }
}
