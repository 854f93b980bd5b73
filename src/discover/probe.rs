//! Asks daemons for their agents: `TcpStream::connect_timeout`, then a GET over that connection.
//!
//! A few threads are fastest while daemons answer, and hung ones need a thread each if they are to cost one timeout
//! in all. So the pool starts small, and grows only while probes are stuck.

use std::io::{self, ErrorKind};
use std::net::{Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Probe;
use crate::client::http::{self, Failure, Request};
use crate::error::{Error, Result, cause};
use crate::os::{files, sys, threads};
use crate::project::DaemonFile;
use crate::time::{self, Timestamp};

const REPLY_LIMIT: usize = 4 << 20;
const FIRST_THREADS: usize = 8;
const MOST_THREADS: u16 = 2048;
/// A probe that has lasted this long is stuck.
const TICK: Duration = Duration::from_millis(10);

/// An element of `/api/agents`, from our daemon or another program's.
#[derive(Debug, Deserialize, Serialize)]
pub struct Agent {
    /// Its name.
    pub sender: String,
    /// As the daemon wrote it, if that was in UTC.
    pub last_seen: String,
    /// Its messages in open sessions.
    pub message_count: u64,
    /// `last_seen`, read.
    #[serde(skip)]
    pub at: Timestamp,
}

/// Where a daemon should be.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Target {
    Loopback(SocketAddr),
    /// `localhost`, which is either of two addresses.
    Localhost(SocketAddr),
    Remote(String, u16),
}

impl Target {
    /// `None` for a host that is not loopback, unless `remote` allows it.
    pub fn new(host: &str, port: u16, remote: bool) -> Option<Self> {
        match DaemonFile::loopback_ip(host) {
            Some(ip) if host.eq_ignore_ascii_case("localhost") => {
                Some(Self::Localhost((ip, port).into()))
            }
            Some(ip) => Some(Self::Loopback((ip, port).into())),
            None => remote.then(|| Self::Remote(host.trim_matches(['[', ']']).to_owned(), port)),
        }
    }

    fn addresses(&self, timeout: Duration) -> io::Result<Vec<SocketAddr>> {
        match *self {
            Self::Loopback(address) => Ok(vec![address]),
            Self::Localhost(address) => {
                Ok(vec![address, (Ipv6Addr::LOCALHOST, address.port()).into()])
            }
            Self::Remote(ref host, port) => {
                // A look-up takes no timeout, so it gets a thread that can be left behind.
                let (name, (found, answer)) = ((host.clone(), port), mpsc::channel());
                threads::spawn(move || {
                    drop(found.send(name.to_socket_addrs().map(Vec::from_iter)))
                })
                .map_err(io::Error::other)?;
                answer
                    .recv_timeout(timeout)
                    .unwrap_or_else(|_| Err(io::Error::other("the look-up timed out")))
            }
        }
    }
}

#[derive(Clone)]
pub struct Answer {
    pub probe: Probe,
    pub agents: Arc<[Agent]>,
    pub silence: Option<String>,
}

/// An answer for each target.
pub fn probe_all(targets: &[Target], timeout: Duration) -> Result<Vec<Answer>> {
    let answers: Vec<OnceLock<Answer>> = targets.iter().map(|_| OnceLock::new()).collect();
    let (next, coordinator) = (AtomicUsize::new(0), thread::current());
    let work = || {
        loop {
            let place = next.fetch_add(1, Relaxed);
            let Some(target) = targets.get(place) else {
                return coordinator.unpark();
            };
            // Without a descriptor there is no answer yet. This thread ends, so the pool shrinks to what is to be had.
            let Ok(answer) = probe(target, timeout) else {
                return;
            };
            let _ = answers[place].set(answer);
        }
    };
    if targets.len() > 1 {
        let most = sys::raise_file_limit(MOST_THREADS)
            .saturating_sub(16)
            .max(1)
            .min(targets.len());
        thread::scope(|scope| {
            let (mut pool, mut stuck) = (Vec::new(), 0);
            while next.load(Relaxed) < targets.len() {
                let more = (FIRST_THREADS + 3 * stuck)
                    .min(most)
                    .saturating_sub(pool.len());
                pool.extend(
                    (0..more).map_while(|_| thread::Builder::new().spawn_scoped(scope, work).ok()),
                );
                let begun = next.load(Relaxed).min(targets.len());
                thread::park_timeout(TICK);
                stuck = answers[..begun]
                    .iter()
                    .filter(|answer| answer.get().is_none())
                    .count();
                if pool.iter().all(thread::ScopedJoinHandle::is_finished) {
                    break;
                }
            }
        });
    }
    // What the pool left unanswered is tried here, with every descriptor free again.
    let finish = |(target, answer): (&Target, OnceLock<Answer>)| {
        answer
            .into_inner()
            .map_or_else(|| probe(target, timeout), Ok)
    };
    targets
        .iter()
        .zip(answers)
        .map(finish)
        .collect::<io::Result<_>>()
        .map_err(|error| Error::io("probing daemons", &error))
}

/// Fails only if this process has run out of something.
fn probe(target: &Target, timeout: Duration) -> io::Result<Answer> {
    let deadline = Instant::now() + timeout;
    let silent = |probe, silence| {
        Ok(Answer {
            probe,
            agents: Arc::default(),
            silence,
        })
    };
    let unresponsive = || {
        silent(
            Probe::Unresponsive,
            Some(format!(
                "no answer within {}",
                humantime::format_duration(timeout)
            )),
        )
    };
    let addresses = match target.addresses(timeout) {
        Err(error) if files::is_exhausted(&error) => return Err(error),
        Err(error) => return silent(Probe::Refused, Some(cause(&error))),
        Ok(addresses) => addresses,
    };
    for address in addresses {
        // However late it is, only a refusal may say that a daemon is stopped.
        let stream = match TcpStream::connect_timeout(
            &address,
            time::left(deadline).unwrap_or_default().max(TICK),
        ) {
            Err(error) if files::is_exhausted(&error) => return Err(error),
            // Loopback drops no packets: something listens there, and its queue is full.
            Err(error) if error.kind() == ErrorKind::TimedOut && address.ip().is_loopback() => {
                return unresponsive();
            }
            Err(error) if error.kind() == ErrorKind::ConnectionReset => {
                return silent(Probe::Error, Some(cause(&error)));
            }
            Err(_) => continue,
            Ok(stream) => stream,
        };
        let request = Request {
            method: "GET",
            path: "/api/agents",
            token: None,
            body: &[],
            limit: REPLY_LIMIT,
        };
        return match http::exchange(stream, address, &request, deadline) {
            Ok(reply) if reply.status != 200 => {
                silent(Probe::Error, Some(format!("status {}", reply.status)))
            }
            Ok(reply) => match parse_agents(&reply.body) {
                Some(agents) => Ok(Answer {
                    probe: Probe::Ok,
                    agents: agents.into(),
                    silence: None,
                }),
                None => silent(
                    Probe::Error,
                    Some("the reply is not a list of agents".into()),
                ),
            },
            Err(Failure::Broken(why)) => silent(Probe::Error, Some(why)),
            Err(Failure::Timeout) => unresponsive(),
        };
    }
    silent(Probe::Refused, None)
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
            Some(Target::Loopback(([127, 0, 0, 1], 80).into()))
        );
    }
}
