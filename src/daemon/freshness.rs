//! `Last-Modified` for one resource. An HTTP date has whole seconds, and a change within one must not get a 304.
//!
//! So the date is when the present body was first served, and it validates only if no other body went out in that
//! second. Such a date is replaced as soon as a later second has begun.

use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::error::Result;
use crate::hash::hash;
use crate::os::threads::lock;

pub struct Freshness(Mutex<Version>);

#[derive(Default)]
struct Version {
    hash: Option<u64>,
    /// In seconds since 1970, like `served`.
    since: u64,
    /// Whether another body was served in the second `since`.
    contested: bool,
    served: u64,
}

/// A body, its `Last-Modified`, and whether the client has it already.
pub struct Dated {
    pub body: Vec<u8>,
    pub last_modified: String,
    pub unchanged: bool,
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}

impl Freshness {
    /// A daemon that has `resumed` after another cannot know what that one served in its last second.
    pub fn new(resumed: bool) -> Self {
        Self(Mutex::new(Version {
            served: if resumed {
                seconds(SystemTime::now())
            } else {
                0
            },
            ..Version::default()
        }))
    }

    /// Dates what `render` gives. It runs under the lock, so bodies are dated in the order that they were made.
    pub fn serve(
        &self,
        if_modified_since: Option<&str>,
        render: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Dated> {
        let mut version = lock(&self.0);
        let body = render()?;
        let known = if_modified_since
            .and_then(|date| httpdate::parse_http_date(date).ok())
            .map(seconds);
        let unchanged = version.serve(hash(&body), seconds(SystemTime::now()), known);
        let last_modified =
            httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(version.since));
        Ok(Dated {
            body,
            last_modified,
            unchanged,
        })
    }
}

impl Version {
    /// Whether a client whose copy is dated `known` has the body with this hash.
    fn serve(&mut self, hash: u64, now: u64, known: Option<u64>) -> bool {
        if self.hash != Some(hash) {
            (self.hash, self.since, self.contested) =
                (Some(hash), now.max(self.served), self.served >= now);
        } else if self.contested && now > self.since {
            (self.since, self.contested) = (now, false);
        }
        self.served = self.served.max(now);
        !self.contested && known.is_some_and(|known| (self.since..=now).contains(&known))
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
