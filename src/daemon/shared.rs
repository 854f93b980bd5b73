//! What every thread of a daemon shares.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

use super::freshness::Freshness;
use super::live_registry::LiveRegistry;
use super::usage::Usage;
use super::watcher::Watcher;
use crate::project::{Log, Store};
use crate::session::SessionStore;

/// Why the main thread is woken.
pub enum Notice {
    /// Files may have changed.
    Look,
    /// A session has opened or closed, which is a good time to scan the specs, but no urgent one.
    Session,
    /// With the reason, for the log.
    Stop(String),
}

pub struct Daemon {
    pub store: Store,
    pub port: u16,
    pub instance: String,
    pub token: String,
    pub began: Instant,
    pub sessions: Arc<SessionStore>,
    pub live: LiveRegistry,
    pub usage: Usage,
    pub watcher: Arc<Watcher>,
    pub agents_freshness: Freshness,
    pub specs_freshness: Freshness,
    pub notices: Sender<Notice>,
    pub log: Arc<Log>,
}

impl Daemon {
    pub fn notify(&self, notice: Notice) {
        // Nobody listens once the daemon has begun to stop.
        let _ = self.notices.send(notice);
    }
}
