//! `Last-Modified` for one resource.
//!
//! An HTTP date has whole seconds, but a change within one second must not get a 304. So the date
//! is when the current body was first served, and it earns a 304 only if no other body was served
//! in that second. A date that two bodies share is replaced as soon as a later second has begun.

use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::reply::Reply;
use crate::error::Result;
use crate::hash::hash;
use crate::os::threads::lock;

pub struct Freshness(Mutex<Version>);

#[derive(Default)]
struct Version {
    /// The hash of the current body.
    hash: Option<u64>,
    /// The date of the current body, in seconds since 1970.
    since: u64,
    /// Whether another body was served in the second `since`.
    shares_date: bool,
    /// When any body was last served, in seconds since 1970.
    last_served: u64,
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}

impl Freshness {
    /// `resumed` says that another daemon ran before this one. That daemon may have served a
    /// different body in the current second.
    pub fn new(resumed: bool) -> Self {
        let mut version = Version::default();
        if resumed {
            version.last_served = seconds(SystemTime::now());
        }
        Self(Mutex::new(version))
    }

    /// Calls `render` and dates the body, which gets a 304 if the client has it. It does both under
    /// the lock, so that bodies are dated in the order in which they were made.
    pub fn serve(
        &self,
        if_modified_since: Option<&str>,
        render: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Reply> {
        let mut version = lock(&self.0);
        let body = render()?;
        let known = if_modified_since
            .and_then(|date| httpdate::parse_http_date(date).ok())
            .map(seconds);
        let unchanged = version.serve(hash(&body), seconds(SystemTime::now()), known);
        let date = UNIX_EPOCH + Duration::from_secs(version.since);
        Ok(Reply {
            status: if unchanged { 304 } else { 200 },
            last_modified: Some(httpdate::fmt_http_date(date)),
            body,
        })
    }
}

impl Version {
    /// Records that the body with this hash is being served. Returns whether a client whose copy is
    /// dated `known` already has that body.
    fn serve(&mut self, hash: u64, now: u64, known: Option<u64>) -> bool {
        if self.hash != Some(hash) {
            self.hash = Some(hash);
            self.since = now.max(self.last_served);
            self.shares_date = self.last_served >= now;
        } else if self.shares_date && now > self.since {
            self.since = now;
            self.shares_date = false;
        }
        self.last_served = self.last_served.max(now);
        !self.shares_date && known.is_some_and(|known| (self.since..=now).contains(&known))
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn a_date_that_two_bodies_shared_never_validates() {
        let mut version = Version::default();
        assert!(!version.serve(1, 100, None));
        assert!(version.serve(1, 100, Some(100)));
        assert!(!version.serve(2, 100, Some(100)));
        assert!(!version.serve(2, 100, Some(100)));
        assert!(!version.serve(2, 105, Some(100)));
        assert_eq!(version.since, 105);
        assert!(version.serve(2, 106, Some(105)));
        assert!(!version.serve(3, 107, Some(106)));
        assert!(
            !version.serve(3, 108, Some(9999)),
            "a date in the future is no date"
        );
    }
}
