//! Asks daemons for their agents: `TcpStream::connect_timeout`, then a GET over that connection.
//!
//! A few threads are fastest while daemons answer. But hung daemons need a thread each, or their
//! timeouts add up. So the pool starts small, and grows only while probes are stuck.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::client::http::{self, Failure, Request};
use crate::error::{Error, Result, cause};
use crate::keyword::keyword_enum;
use crate::os::{files, socket, sys};
use crate::project::{DaemonFile, StateFile};
use crate::time::{self, Timestamp};

const REPLY_LIMIT: usize = 4 << 20;
const FIRST_THREADS: usize = 8;
const MOST_THREADS: u16 = 2048;
/// Descriptors that the pool leaves for the rest of the process.
const SPARE_FILES: usize = 16;
/// A probe that has lasted this long is stuck.
const TICK: Duration = Duration::from_millis(10);

keyword_enum! {
    /// The result of looking for a project's daemon.
    #[derive(Default)]
    Probe {
        #[default]
        Absent = "absent",
        Refused = "refused",
        Invalid = "invalid",
        Stale = "stale",
        Remote = "remote",
        Ok = "ok",
        Error = "error",
        Unresponsive = "unresponsive",
        Unreachable = "unreachable",
    }
}

impl Probe {
    /// Whether the daemon counts as running: its port accepted, or it holds its lock.
    pub fn is_running(self) -> bool {
        matches!(
            self,
            Self::Ok | Self::Error | Self::Unresponsive | Self::Unreachable
        )
    }
}

/// An element of `/api/agents`, from our daemon or another program's.
#[derive(Deserialize, Serialize)]
pub struct Agent {
    pub sender: String,
    /// When it last sent a message: the daemon's own text if that was in UTC, and else converted.
    pub last_seen: String,
    /// Its messages in open sessions.
    pub message_count: u64,
    /// `last_seen`, parsed.
    #[serde(skip)]
    pub at: Timestamp,
}

/// Where a daemon should be.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Target {
    /// The addresses to try in turn. `localhost` is either of two.
    Loopback(Vec<SocketAddr>),
    Remote(String, u16),
    /// The socket in this store folder, of a daemon whose port is in another network namespace.
    Socket(PathBuf),
}

impl Target {
    /// `None` for a host that is not loopback, unless `remote` allows it.
    pub fn new(host: &str, port: u16, remote: bool) -> Option<Self> {
        let Some(ip) = DaemonFile::loopback_ip(host) else {
            return remote.then(|| Self::Remote(host.trim_matches(['[', ']']).to_owned(), port));
        };
        let mut addresses = vec![(ip, port).into()];
        if host.eq_ignore_ascii_case("localhost") {
            addresses.push((Ipv6Addr::LOCALHOST, port).into());
        }
        Some(Self::Loopback(addresses))
    }

    /// A name look-up has no timeout of its own, so it runs on a thread that can be abandoned.
    fn addresses(&self, timeout: Duration) -> io::Result<Vec<SocketAddr>> {
        let name = match self.clone() {
            Self::Loopback(addresses) => return Ok(addresses),
            Self::Socket(_) => return Ok(vec![(Ipv4Addr::LOCALHOST, 80).into()]),
            Self::Remote(host, port) => (host, port),
        };
        let (sender, receiver) = mpsc::channel();
        let look_up = move || sender.send(name.to_socket_addrs().map(Vec::from_iter));
        thread::Builder::new().spawn(look_up)?;
        let timed_out = |_| io::Error::other("the look-up timed out");
        receiver.recv_timeout(timeout).map_err(timed_out)?
    }
}

/// The result of probing one target.
#[derive(Clone, Default)]
pub struct Answer {
    pub probe: Probe,
    pub agents: Arc<[Agent]>,
    /// Why there is no list of agents, if there is more to say than `probe` does.
    pub silence: Option<String>,
}

/// An answer for each target. One that is given twice is asked once.
pub fn probe_all(mut targets: Vec<Target>, timeout: Duration) -> Result<HashMap<Target, Answer>> {
    let mut seen = HashSet::new();
    targets.retain(|target| seen.insert(target.clone()));
    let slots: Vec<OnceLock<Answer>> = targets.iter().map(|_| OnceLock::new()).collect();
    if targets.len() > 1 {
        probe_in_pool(&targets, &slots, timeout);
    }
    let mut answers = HashMap::new();
    for (target, slot) in targets.into_iter().zip(slots) {
        // What the pool left unanswered is probed here, with every descriptor free again.
        let answer = slot
            .into_inner()
            .map_or_else(|| probe(&target, timeout), Ok);
        let answer = answer.map_err(|error| Error::io("probing daemons", &error))?;
        answers.insert(target, answer);
    }
    Ok(answers)
}

/// Probes on several threads, and puts each target's answer in its slot. A slot stays empty if this
/// process ran out of descriptors or threads.
fn probe_in_pool(targets: &[Target], slots: &[OnceLock<Answer>], timeout: Duration) {
    let next = AtomicUsize::new(0);
    let coordinator = thread::current();
    let work = || {
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(target) = targets.get(index) else {
                coordinator.unpark();
                return;
            };
            // A thread that gets no descriptor ends, so the pool shrinks to fit the limit.
            let Ok(answer) = probe(target, timeout) else {
                return;
            };
            let _ = slots[index].set(answer);
        }
    };
    let files = sys::raise_file_limit(MOST_THREADS).saturating_sub(SPARE_FILES);
    let most_threads = files.clamp(1, targets.len());
    thread::scope(|scope| {
        let mut pool = Vec::new();
        let mut stuck = 0;
        while next.load(Relaxed) < targets.len() {
            let wanted_threads = (FIRST_THREADS + 3 * stuck).min(most_threads);
            while pool.len() < wanted_threads {
                match thread::Builder::new().spawn_scoped(scope, work) {
                    Ok(worker) => pool.push(worker),
                    Err(_) => break,
                }
            }
            let begun = &slots[..next.load(Relaxed).min(targets.len())];
            thread::park_timeout(TICK);
            stuck = begun.iter().filter(|slot| slot.get().is_none()).count();
            if pool.iter().all(thread::ScopedJoinHandle::is_finished) {
                break;
            }
        }
    });
}

/// Probes one target. Fails only if this process has run out of descriptors or memory.
fn probe(target: &Target, timeout: Duration) -> io::Result<Answer> {
    let deadline = Instant::now() + timeout;
    let failed = |probe, silence| Answer {
        probe,
        agents: Arc::default(),
        silence,
    };
    let addresses = match target.addresses(timeout) {
        Ok(addresses) => addresses,
        Err(error) if files::is_exhausted(&error) => return Err(error),
        Err(error) => return Ok(failed(Probe::Refused, Some(cause(&error)))),
    };
    for address in addresses {
        // Try even after the deadline, so that a daemon is never called stopped for lack of time.
        let patience = time::left(deadline).unwrap_or_default().max(TICK);
        let connected = match target {
            Target::Socket(folder) => socket::connect(folder, StateFile::Socket.name()),
            _ => TcpStream::connect_timeout(&address, patience),
        };
        let agents = match connected {
            Ok(stream) => ask_for_agents(stream, address, deadline),
            Err(error) if files::is_exhausted(&error) => return Err(error),
            Err(error) => match error.kind() {
                // Loopback drops no packets, so something listens there and its queue is full.
                ErrorKind::TimedOut if address.ip().is_loopback() => Err(Failure::Timeout),
                ErrorKind::ConnectionReset => Err(Failure::Broken(cause(&error))),
                _ => continue,
            },
        };
        return Ok(match agents {
            Ok(agents) => Answer {
                probe: Probe::Ok,
                agents: agents.into(),
                silence: None,
            },
            Err(Failure::Broken(why)) => failed(Probe::Error, Some(why)),
            Err(Failure::Timeout) => {
                let why = format!("no answer within {}", humantime::format_duration(timeout));
                failed(Probe::Unresponsive, Some(why))
            }
        });
    }
    Ok(failed(Probe::Refused, None))
}

fn ask_for_agents(
    stream: TcpStream,
    address: SocketAddr,
    deadline: Instant,
) -> std::result::Result<Vec<Agent>, Failure> {
    let request = Request {
        method: "GET",
        path: "/api/agents",
        token: None,
        body: &[],
        limit: REPLY_LIMIT,
    };
    let reply = http::exchange(stream, address, &request, deadline)?;
    if reply.status != 200 {
        return Err(Failure::Broken(format!("status {}", reply.status)));
    }
    let why = "the reply is not a list of agents";
    parse_agents(&reply.body).ok_or_else(|| Failure::Broken(why.into()))
}

fn parse_agents(body: &[u8]) -> Option<Vec<Agent>> {
    let mut agents: Vec<Agent> = serde_json::from_slice(body).ok()?;
    for agent in &mut agents {
        agent.at = time::parse_timestamp(&agent.last_seen)?;
        if humantime::parse_rfc3339(&agent.last_seen).is_err() || !agent.last_seen.ends_with('Z') {
            agent.last_seen = agent.at.to_string();
        }
    }
    agents.sort_by(|a, b| a.sender.cmp(&b.sender));
    Some(agents)
}

#[cfg(test)]
mod tests {
    use super::Target;

    #[test]
    fn other_hosts_are_no_target_unless_allowed() {
        for host in [
            "192.0.2.1",
            "example.com",
            "0.0.0.0",
            "localhost.example.com",
        ] {
            assert_eq!(Target::new(host, 80, false), None);
            assert_eq!(
                Target::new(host, 80, true),
                Some(Target::Remote(host.into(), 80))
            );
        }
        assert_eq!(
            Target::new("127.0.0.1", 80, false),
            Some(Target::Loopback(vec![([127, 0, 0, 1], 80).into()]))
        );
    }
}
