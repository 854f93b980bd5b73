//! The names of the files in a store. tala(5) describes each.

/// A file or folder in a store.
#[derive(Clone, Copy)]
pub enum StateFile {
    /// The secret that the daemon's routes ask for.
    Token,
    /// The daemon locks it for as long as its process lives.
    Lock,
    /// The way from the daemon's gate to its HTTP server.
    Socket,
    Journal,
    /// The lines that `tala prune --damaged` has set aside.
    Damaged,
    Log,
    Contacts,
    /// The folder with a ledger for each other machine that has been written to.
    Hosts,
    /// What the last `tala registry scan` found.
    Scan,
    ScanLock,
    /// What the daemon's last scan found.
    Feed,
    /// Where earlier releases noted the processes that `tala run` started.
    Run,
    /// The folder with the records of agents. It and its lock are the repository's.
    Agents,
    /// Held while an agent is given its name.
    AgentsLock,
    /// Which checkout this is.
    Checkout,
    /// What the journal adds up to, so that it need not be replayed.
    Summary,
    /// Other projects' daemons write it when they have a message for an agent of this one.
    Bell,
    /// It dates from when the checkout was first seen to be gone.
    Gone,
}

impl StateFile {
    pub fn name(self) -> &'static str {
        match self {
            Self::Token => "token",
            Self::Lock => "lock",
            Self::Socket => "socket",
            Self::Journal => "journal",
            Self::Damaged => "journal.damaged",
            Self::Log => "log",
            Self::Contacts => "contacts.json",
            Self::Hosts => "hosts",
            Self::Scan => "scan.json",
            Self::ScanLock => "scan.lock",
            Self::Feed => "feed.json",
            Self::Run => "run",
            Self::Agents => "agents",
            Self::AgentsLock => "agents.lock",
            Self::Checkout => "checkout.json",
            Self::Summary => "summary.json",
            Self::Bell => "bell",
            Self::Gone => "gone",
        }
    }
}
