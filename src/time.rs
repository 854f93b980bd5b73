//! Timestamps and durations, as they are written in JSON and on the command line.

use std::fmt;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::error;

/// The end of the year 9999, past which ISO-8601 has no plain form.
const LATEST: u64 = 253_402_300_799_999;

/// Longer waits are cut to this, so that adding one to a clock cannot overflow.
pub const FOREVER: Duration = Duration::from_secs(100 * 365 * 86_400);

/// An instant in UTC, to the millisecond.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct Timestamp(u64);

impl Timestamp {
    /// The present, by the system's clock.
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// The instant this many milliseconds after 1970 began.
    pub fn from_millis(millis: u64) -> Self {
        Self(millis.min(LATEST))
    }

    /// Milliseconds since 1970 began.
    pub fn millis(self) -> u64 {
        self.0
    }

    /// How long before `now` this was; zero if it lies ahead.
    pub fn age(self, now: Self) -> Duration {
        Duration::from_millis(now.0.saturating_sub(self.0))
    }

    /// So much earlier, but not before 1970.
    pub fn minus(self, duration: Duration) -> Self {
        Self(
            self.0
                .saturating_sub(duration.as_millis().try_into().unwrap_or(u64::MAX)),
        )
    }

    /// The age in its largest whole unit, as in `5m ago`.
    pub fn ago(self) -> String {
        self.elapsed() + " ago"
    }

    /// The age in its largest whole unit, as in `5m`.
    pub fn elapsed(self) -> String {
        match self.age(Self::now()).as_secs() {
            seconds @ ..60 => format!("{seconds}s"),
            seconds @ ..3600 => format!("{}m", seconds / 60),
            seconds @ ..86_400 => format!("{}h", seconds / 3600),
            seconds => format!("{}d", seconds / 86_400),
        }
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        let millis = time
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_millis();
        Self::from_millis(millis.try_into().unwrap_or(LATEST))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(self.0)).fmt(f)
    }
}

impl std::str::FromStr for Timestamp {
    type Err = ();
    fn from_str(text: &str) -> Result<Self, ()> {
        parse_timestamp(text).ok_or(())
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        parse_timestamp(&text).ok_or_else(|| de::Error::custom("not an ISO-8601 timestamp"))
    }
}

/// Reads an ISO-8601 timestamp. Other programs may write a zone offset, which humantime does not
/// read.
pub fn parse_timestamp(text: &str) -> Option<Timestamp> {
    let (local, minutes_east) = split_zone(text)?;
    let local = Timestamp::from(humantime::parse_rfc3339_weak(local).ok()?);
    let millis = local.millis().checked_add_signed(-minutes_east * 60_000)?;
    Some(Timestamp::from_millis(millis))
}

/// Splits an offset such as `+01:30` from the end of `text`, and gives it in minutes. Text without
/// an offset is in UTC.
fn split_zone(text: &str) -> Option<(&str, i64)> {
    let zone_start = text.len().checked_sub("+00:00".len())?;
    let (local, zone) = text.split_at_checked(zone_start).unwrap_or((text, ""));
    let sign = match zone.chars().next() {
        Some('+') => 1,
        Some('-') => -1,
        _ => return Some((text, 0)),
    };
    let (hours, minutes) = zone[1..].split_once(':')?;
    let hours = i64::from(hours.parse::<u8>().ok()?);
    let minutes = i64::from(minutes.parse::<u8>().ok()?);
    Some((local, sign * (hours * 60 + minutes)))
}

/// Reads `500ms`, `30s`, `5m` or bare seconds.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => humantime::parse_duration(text).ok()?,
    };
    Some(duration.min(FOREVER))
}

/// The time until `deadline`, or `None` once it has come.
pub fn left(deadline: Instant) -> Option<Duration> {
    deadline
        .checked_duration_since(Instant::now())
        .filter(|left| !left.is_zero())
}

/// Calls `look` until it finds something or `patience` runs out. This is for things such as file
/// locks, which have no wait with a timeout.
pub fn poll<T>(
    patience: Duration,
    mut look: impl FnMut() -> error::Result<Option<T>>,
) -> error::Result<Option<T>> {
    let began = Instant::now();
    loop {
        let found = look()?;
        if found.is_some() || began.elapsed() >= patience {
            return Ok(found);
        }
        // The pause grows with the wait, so a short wait ends promptly and a long one is cheap.
        let pause = began.elapsed() / 8;
        std::thread::sleep(pause.clamp(Duration::from_micros(500), Duration::from_millis(20)));
    }
}

/// The same for a condition. Says whether it came to hold.
pub fn poll_until(
    patience: Duration,
    mut holds: impl FnMut() -> error::Result<bool>,
) -> error::Result<bool> {
    Ok(poll(patience, || Ok(holds()?.then_some(())))?.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_of_other_programs_become_utc_milliseconds() {
        for text in [
            "2026-12-25T06:02:29.246Z",
            "2026-12-25T06:02:29.246813579Z",
            "2026-12-25T06:02:29.246+00:00",
            "2026-12-25T07:32:29.246+01:30",
            "2026-12-25T01:02:29.246-05:00",
        ] {
            assert_eq!(
                parse_timestamp(text).unwrap().to_string(),
                "2026-12-25T06:02:29.246Z"
            );
        }
        assert_eq!(parse_timestamp("yesterday, é"), None);
        assert_eq!(
            Timestamp::from_millis(u64::MAX).to_string(),
            "9999-12-31T23:59:59.999Z"
        );
    }

    #[test]
    fn durations() {
        for (text, millis) in [
            ("500ms", 500),
            ("30s", 30_000),
            ("5m", 300_000),
            ("2", 2000),
            ("0.25", 250),
            ("0", 0),
        ] {
            assert_eq!(parse_duration(text), Some(Duration::from_millis(millis)));
        }
        for text in ["", "-1", "soon", "nan", "inf"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
        assert_eq!(parse_duration("9000000000000"), Some(FOREVER));
    }
}
