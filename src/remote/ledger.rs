//! Which messages of a store are copies, of which on one host.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::hash::{self, Id};
use crate::keyword::keyword_enum;
use crate::project::{GRACE, StateFile, Store};
use crate::session::{
    Checkout, Identity, Location, Message, Progress, QUESTION_LIFE, Reference, Visitor,
};
use crate::text;
use crate::time::Timestamp;
use crate::versioned::VersionedFile;

/// Beyond so many entries, the oldest that need nothing more are forgotten.
const MOST_ENTRIES: usize = 2000;

/// After so long, a host reports on an open question even if nothing has changed.
pub const REPORT_PERIOD: Duration = Duration::from_secs(4 * 3600);

/// The most characters that are kept of a name or a place that a host has given.
const NAME_LIMIT: usize = 60;

keyword_enum! {
    /// What is left to do about a message.
    Stage {
        /// A question that nobody there has got.
        Unread = "unread",
        /// Any other question that is open.
        Read = "read",
        /// One from there, which has yet to be marked read there.
        Fetched = "fetched",
        Done = "done",
    }
}

/// What names a message in its store, or one agent's part in a question.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Asked {
    pub id: u64,
    pub at: Timestamp,
    pub named: Option<String>,
}

/// A message on a host. A list of these is what a lookout is given.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct HostMessage {
    #[serde(rename = "ref")]
    pub reference: String,
    #[serde(flatten)]
    pub asked: Asked,
    /// The agent of this machine that it is from or for, as the host knows that.
    pub guest: Identity,
    pub stage: Stage,
    /// For a question, the digest of the last report on it.
    pub known: Option<Id>,
}

/// What tells one report from another.
pub fn digest(report: &Progress) -> Id {
    Id::of(&serde_json::to_string(report).unwrap_or_default())
}

impl HostMessage {
    pub fn is_question(&self) -> bool {
        matches!(self.stage, Stage::Unread | Stage::Read)
    }

    /// Whether the two are of one guest, in one store.
    pub fn is_beside(&self, other: &Self) -> bool {
        let store = |it: &Self| it.reference.parse().ok().and_then(Reference::store_tag);
        self.guest == other.guest && store(self) == store(other)
    }
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Entry {
    pub original: HostMessage,
    /// The id, the ref, the time and the session of its copy.
    pub id: u64,
    #[serde(rename = "ref")]
    pub reference: String,
    pub at: Timestamp,
    pub session: String,
    /// The agent of this machine, as this store knows it.
    pub own: Identity,
    /// The agent on the host.
    pub other: Peer,
    /// When the host last reported on it.
    pub heard_at: Option<Timestamp>,
}

impl Entry {
    /// How long nothing has been heard of it.
    pub fn silence(&self) -> Duration {
        self.heard_at.unwrap_or(self.at).age(Timestamp::now())
    }

    pub fn new(original: HostMessage, copy: &Message, own: Identity, other: Peer) -> Self {
        Self {
            original,
            id: copy.id,
            reference: copy.reference.clone(),
            at: copy.timestamp,
            session: copy.session_name.clone(),
            own,
            other,
            heard_at: None,
        }
    }
}

/// An agent on a host, or everyone in a project there.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Peer {
    pub name: Option<String>,
    /// The address of its checkout on the host.
    pub place: String,
}

impl Peer {
    /// The one whose address on its host is `address`.
    pub fn at(address: &str) -> Self {
        let (name, place) = match address.split_once('@') {
            Some((name, place)) if !name.trim().is_empty() && !name.contains(['/', ':']) => {
                (Some(name), place)
            }
            _ => (None, address),
        };
        Self {
            name: name.map(|name| text::excerpt(name, NAME_LIMIT)),
            place: text::excerpt(place, 1000),
        }
    }

    /// How this machine's stores know it. No name that `host` gives can pass for a local one.
    pub fn on(&self, host: &str) -> (Identity, Visitor) {
        let (name, place) = (self.name.clone(), self.place.clone());
        let identity = Identity {
            unnamed: name.is_none(),
            name: name.unwrap_or_else(|| text::excerpt(&place, NAME_LIMIT)),
            checkout: Some(Checkout::Visitor(Id::of(&format!("{host}::{place}")))),
            conversation: None,
        };
        let path = Location::Remote {
            host: host.into(),
            is_guest: false,
        };
        (identity, Visitor { place, path })
    }
}

/// `hosts/HASH.json` in a store.
#[derive(Default, Deserialize, Serialize)]
pub struct Ledger {
    pub host: String,
    /// The oldest first.
    pub entries: Vec<Entry>,
    /// Whether a key was refused at the last try. Then only a command tries again.
    #[serde(default)]
    pub is_refused: bool,
}

impl VersionedFile for Ledger {
    const VERSION: u64 = 1;
    const LIMIT: usize = 64 << 20;
}

impl Ledger {
    /// Its file, or with another `extension`, one that belongs to it.
    pub fn path(store: &Store, host: &str, extension: &str) -> PathBuf {
        let name = format!("{}.{extension}", hash::hex(host.as_bytes()));
        store.file(StateFile::Hosts).join(name)
    }

    pub fn all(store: &Store) -> Vec<Self> {
        let all = Self::load_all(&store.file(StateFile::Hosts), "");
        all.into_iter().map(|(_, ledger)| ledger).collect()
    }

    /// Adds `entry`, unless its copy has one.
    pub fn add(&mut self, entry: Entry) {
        let is_known = |it: &Entry| it.reference == entry.reference;
        if !self.entries.iter().any(is_known) {
            self.entries.push(entry);
        }
    }

    pub fn forget_the_old(&mut self) {
        let mut later = self.entries.len();
        self.entries.retain(|entry| {
            later -= 1;
            entry.silence() < GRACE && (later < MOST_ENTRIES || entry.original.stage != Stage::Done)
        });
    }

    /// For how long a lookout may wait, if the host may be called and a question is open. A question
    /// is not, after a day with no report.
    pub fn patience(&self) -> Option<Duration> {
        let is_open = |it: &Entry| it.original.is_question() && it.silence() < QUESTION_LIFE;
        (!self.is_refused && self.entries.iter().any(is_open)).then_some(REPORT_PERIOD)
    }

    /// The entries that a lookout is given: all that are not done, and the first of each guest in
    /// each store there, which stands for that guest's unread messages.
    pub fn pending(&self) -> Vec<Entry> {
        let mut pending: Vec<Entry> = Vec::new();
        for entry in &self.entries {
            let is_beside = |known: &Entry| known.original.is_beside(&entry.original);
            if entry.original.stage != Stage::Done || !pending.iter().any(is_beside) {
                pending.push(entry.clone());
            }
        }
        pending
    }
}
