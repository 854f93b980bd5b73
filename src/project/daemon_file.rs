//! `daemon.json`: where a project's daemon listens, and whether it lives.
//!
//! One of our daemons locks the file before it appears and holds the lock until it ends. So the
//! kernel says whether the writer is alive, to any user who can read the file, and neither a pid
//! nor a port is trusted for that.

use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::{Store, parse_object, stamp, whole_number};
use crate::error::{AtPath, Result};
use crate::os::files::{self, Regular};
use crate::os::sys;
use crate::time::Timestamp;

/// Other programs write an `instance` too; this prefix marks ours. The stamp of the file's folder
/// follows, and the revision comes last.
const OURS: &str = "tala-discovery-";
/// It rises when routes or parameters are added. A daemon of an earlier one would misread requests.
pub const API_REVISION: u32 = 8;
const LIMIT: usize = 64 << 10;

/// Who wrote a record.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Writer {
    /// One of our daemons, which still runs.
    Alive,
    /// One of our daemons, which has died or serves the project that this one was copied from.
    Dead,
    /// Another program or a person. Only the port can tell more.
    Foreign,
}

/// A `daemon.json` that names a port.
pub struct DaemonFile {
    /// The host as written, or `127.0.0.1`.
    pub host: String,
    pub port: u16,
    /// The pid as written, for people to read.
    pub pid: Option<u64>,
    /// Who wrote it, as of the time it was read.
    pub writer: Writer,
    /// Whether that is a daemon of an earlier revision, which a client replaces.
    pub is_outdated: bool,
    file: File,
}

impl DaemonFile {
    /// Reads the record at `path`, if there is one.
    pub fn read(path: &Path) -> io::Result<Option<Self>> {
        let mut opened = match Regular::open(path) {
            Err(error) if files::is_absent(&error) => return Ok(None),
            other => other?,
        };
        let object = parse_object(&opened.read(LIMIT)?).map_err(io::Error::other)?;
        let mut record = Self {
            port: port_in(&object).map_err(io::Error::other)?,
            host: host_in(&object).map_err(io::Error::other)?.into(),
            pid: object.get("pid").and_then(Value::as_u64),
            writer: Writer::Foreign,
            is_outdated: false,
            file: opened.file,
        };
        let instance = object.get("instance").and_then(Value::as_str);
        let Some(instance) = instance.and_then(|instance| instance.strip_prefix(OURS)) else {
            return Ok(Some(record));
        };
        let revision = instance.rsplit_once("-r").and_then(|it| it.1.parse().ok());
        record.is_outdated = revision < Some(API_REVISION);
        // `cp -al` links the file into a copy of the checkout, lock and all.
        let is_linked_here = opened.metadata.nlink() > 1 && is_elsewhere(instance, path);
        // If no daemon of ours ran here, someone has copied a live one's file, to share it.
        let has_state = || path.with_file_name("state").symlink_metadata().is_ok();
        let has_run_here = || has_state() || !is_elsewhere(instance, path);
        if !is_linked_here && record.is_held()? {
            record.writer = Writer::Alive;
        } else if has_run_here() || record.pid.is_some_and(sys::is_unused_pid) {
            record.writer = Writer::Dead;
        }
        Ok(Some(record))
    }

    /// The record of `store`'s own daemon, if that is alive. A file that makes no sense means that
    /// it is not.
    pub fn of_live_daemon(store: &Store) -> Result<Option<Self>> {
        let path = store.daemon_file_path();
        // A link could lead to some other project's daemon.
        if path.ancestors().take(2).any(Path::is_symlink) {
            return Ok(None);
        }
        match Self::read(&path) {
            Ok(Some(record)) if record.writer == Writer::Alive => Ok(Some(record)),
            Err(error) if error.raw_os_error().is_some() => Err(error).at(&path),
            _ => Ok(None),
        }
    }

    /// Whether its writer holds the lock at this moment.
    pub fn is_held(&self) -> io::Result<bool> {
        files::is_held(&self.file)
    }

    /// The address, if it is on this machine's loopback interface.
    pub fn loopback(&self) -> Option<SocketAddr> {
        Self::loopback_ip(&self.host).map(|ip| SocketAddr::new(ip, self.port))
    }

    /// The loopback address that `host` spells, found without any look-up.
    pub fn loopback_ip(host: &str) -> Option<IpAddr> {
        if host.eq_ignore_ascii_case("localhost") {
            return Some(Ipv4Addr::LOCALHOST.into());
        }
        let bare = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        let ip = bare.unwrap_or(host).parse::<IpAddr>().ok()?.to_canonical();
        ip.is_loopback().then_some(ip)
    }

    /// A name for one run of the daemon whose file is to be at `path`.
    pub fn new_instance(path: &Path) -> Result<String> {
        let origin = stamp(path.parent().unwrap_or(path))?;
        let random = files::random_hex()?;
        Ok(format!("{OURS}{origin}-{random}-r{API_REVISION}"))
    }

    /// Announces this process at `path`, for as long as the returned file is open.
    pub fn publish(path: &Path, port: u16, instance: &str, started_at: Timestamp) -> Result<File> {
        let record = json!({
            "pid": std::process::id(),
            "host": "127.0.0.1",
            "port": port,
            "started_at": started_at,
            "instance": instance,
        });
        let text = format!("{record:#}\n");
        files::replace(path, text.as_bytes(), 0o644)
    }
}

fn port_in(object: &Map<String, Value>) -> std::result::Result<u16, &'static str> {
    let port = match object.get("port").ok_or(r#"no "port""#)? {
        Value::String(digits) => digits.trim().parse().ok(),
        number => whole_number(number).and_then(|port| u16::try_from(port).ok()),
    };
    port.filter(|&port| port != 0)
        .ok_or("port: must be from 1 to 65535")
}

fn host_in(object: &Map<String, Value>) -> std::result::Result<&str, &'static str> {
    match object.get("host") {
        None | Some(Value::Null) => Ok("127.0.0.1"),
        Some(host) => host.as_str().ok_or("host: must be a string"),
    }
}

/// Whether `instance`, from the record at `path`, lacks the stamp of that record's folder.
fn is_elsewhere(instance: &str, path: &Path) -> bool {
    let own = path.parent().and_then(|folder| stamp(folder).ok());
    own.is_some_and(|own| !instance.contains(&own.to_string()))
}

#[cfg(test)]
mod tests {
    use super::DaemonFile;

    #[test]
    fn only_loopback_hosts_are_loopback() {
        for host in [
            "127.0.0.1",
            "127.8.9.10",
            "localhost",
            "LOCALHOST",
            "::1",
            "[::1]",
            "::ffff:127.0.0.1",
        ] {
            assert!(
                DaemonFile::loopback_ip(host).is_some_and(|ip| ip.is_loopback()),
                "{host}"
            );
        }
        let numbers = [
            "0.0.0.0",
            "::",
            "192.0.2.1",
            "169.254.0.1",
            "::ffff:192.0.2.1",
            "2130706433",
            "0177.0.0.1",
        ];
        let names = [
            "",
            "example.com",
            "localhost.example.com",
            "127.0.0.1.example.com",
            "127.0.0.1@example.com",
        ];
        for host in numbers.into_iter().chain(names) {
            assert_eq!(DaemonFile::loopback_ip(host), None, "{host}");
        }
    }
}
