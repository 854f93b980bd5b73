//! One agent's health, from whether it has a spec, a process and recent activity.

use std::time::Duration;

use serde::Serialize;

use crate::keyword::keyword_enum;
use crate::time::Timestamp;

const RECENT: Duration = Duration::from_secs(5 * 60);

keyword_enum! {
    State {
        Active = "active",
        Idle = "idle",
        Recent = "recent",
        Offline = "offline",
        Orphaned = "orphaned",
    }
}

/// The signals for one agent.
#[derive(Clone, Copy, Serialize)]
pub struct Health {
    pub state: State,
    /// Whether it has a spec file.
    pub spec: bool,
    /// Whether a process runs under its id.
    pub process: bool,
    /// When it last sent a message.
    pub last_activity: Option<Timestamp>,
}

impl Health {
    pub(super) fn new(
        spec: bool,
        process: bool,
        last_activity: Option<Timestamp>,
        now: Timestamp,
    ) -> Self {
        let is_recent = last_activity.is_some_and(|at| at.age(now) <= RECENT);
        let state = match (process, is_recent) {
            _ if !spec => State::Orphaned,
            (true, true) => State::Active,
            (true, false) => State::Idle,
            (false, true) => State::Recent,
            (false, false) => State::Offline,
        };
        Self {
            state,
            spec,
            process,
            last_activity,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(process: bool, age_in_millis: u64) -> State {
        let last_activity = Timestamp::from_millis(1000);
        let now = Timestamp::from_millis(1000 + age_in_millis);
        Health::new(true, process, Some(last_activity), now).state
    }

    #[test]
    fn activity_is_recent_for_five_minutes() {
        assert_eq!(state(true, 300_000), State::Active);
        assert_eq!(state(true, 300_001), State::Idle);
        assert_eq!(state(false, 300_000), State::Recent);
        assert_eq!(state(false, 300_001), State::Offline);
    }
}
