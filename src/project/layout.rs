//! The names of the files in a store. tala(5) describes each.

use crate::keyword::{Keyword, keyword_enum};

keyword_enum! {
    /// A file or folder in a store.
    StateFile {
        /// The secret that the daemon's routes ask for.
        Token = "token",
        /// The daemon locks it for as long as its process lives.
        Lock = "lock",
        /// Where commands and hooks reach the daemon.
        Socket = "socket",
        /// The way from the daemon's gate to its HTTP server.
        InnerSocket = "socket.inner",
        Journal = "journal",
        /// The lines that `tala prune --damaged` has set aside.
        Damaged = "journal.damaged",
        Log = "log",
        Contacts = "contacts.json",
        ContactsLock = "contacts.lock",
        /// The folder with a ledger for each other machine that has been written to.
        Hosts = "hosts",
        /// What the last `tala registry scan` found.
        Scan = "scan.json",
        ScanLock = "scan.lock",
        /// What the daemon's last scan found.
        Feed = "feed.json",
        /// The folder with the records of agents. It and its lock are the repository's.
        Agents = "agents",
        /// Held while an agent is given its name.
        AgentsLock = "agents.lock",
        /// Which checkout this is.
        Checkout = "checkout.json",
        /// What the journal adds up to, so that it need not be replayed.
        Summary = "summary.json",
        /// The folder with the files by which the readers of each agent take turns.
        Readers = "readers",
    }
}

impl StateFile {
    pub fn name(self) -> &'static str {
        self.word()
    }
}
