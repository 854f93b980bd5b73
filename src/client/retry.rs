//! Every request is safe to repeat, so one that meets a crash or a restart is simply made again.

use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::{Call, Client};
use crate::error::{Code, Result};
use crate::project::DaemonFile;
use crate::time;

/// How long a waiter leaves the restart of its daemon to whoever stopped it.
const GRACE: Duration = Duration::from_secs(1);

impl Client {
    /// Makes `call`, starting the daemon if need be, until it is answered or patience runs out.
    pub(super) fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T> {
        let mut first_failure = None;
        let mut has_timed_out = false;
        loop {
            let daemon = self.daemon_for(call);
            let error = match daemon.and_then(|daemon| self.attempt(&daemon, call)) {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let is_polling = call.until.and_then(time::left).is_some();
            // A client that was suspended wakes past its deadline, through no fault of the daemon.
            if error.code == Code::Unresponsive && (is_polling || !has_timed_out) && self.answers()
            {
                has_timed_out = true;
                continue;
            }
            let waited = first_failure.map_or(Duration::ZERO, |at: Instant| at.elapsed());
            if error.code != Code::Unavailable || (waited > self.patience && !is_polling) {
                return Err(error);
            }
            first_failure.get_or_insert_with(Instant::now);
            // Each pause about doubles the time that has been waited.
            thread::sleep(waited.clamp(Duration::from_millis(2), Duration::from_millis(250)));
        }
    }

    /// A running daemon that can answer `call`.
    fn daemon_for(&self, call: &Call) -> Result<DaemonFile> {
        let grace = call.until.map_or(Duration::ZERO, |_| GRACE);
        match time::poll(grace, || self.running())? {
            Some(daemon) => self.up_to_date(daemon),
            None => self.launch(),
        }
    }

    /// Whether its daemon answers at once.
    fn answers(&self) -> bool {
        let impatient = Self::new(self.store.clone(), self.patience.min(GRACE));
        impatient.status().is_ok_and(|status| status.is_some())
    }
}
