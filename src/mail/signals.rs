//! How to notice, without asking anyone, that an agent may have a new message.
//!
//! The journal of its own store changes, or that of a store which it has had before.

use std::ffi::OsStr;
use std::sync::Arc;

use crate::agent::Me;
use crate::hash;
use crate::os::inotify::Inotify;
use crate::os::sys::Share;
use crate::os::threads;
use crate::project::StateFile;
use crate::time::Timestamp;

/// The signals change this often anyway, so that it also looks at its earlier contacts.
const SWEEP_MILLIS: u64 = 60_000;

/// What changes whenever `me` may have a new message.
pub fn signals(me: &Me) -> String {
    let mut seen = (Timestamp::now().millis() / SWEEP_MILLIS).to_string();
    for store in me.stores() {
        seen += &format!(" {} {}", store.root.display(), store.journal_fingerprint());
    }
    hash::hex(seen.as_bytes())
}

/// Reports changes of the [`signals`]. Without inotify it never does, so its owner has to look now
/// and then too.
pub struct Listener(Option<Arc<Inotify>>);

impl Listener {
    /// From now on, another thread calls `on_change`.
    pub fn start(on_change: impl Fn() + Send + 'static) -> Self {
        let Ok(inotify) = Inotify::new(Share::Waiters).map(Arc::new) else {
            return Self(None);
        };
        let shared = Arc::clone(&inotify);
        let is_signal = |name: &OsStr| name == StateFile::Journal.name();
        let _ = threads::spawn(move || {
            let mut matters = false;
            while shared.read(|_, name| matters |= is_signal(name)).is_ok() {
                if std::mem::take(&mut matters) {
                    on_change();
                }
            }
        });
        Self(Some(inotify))
    }

    /// Adds the stores that `me` has now.
    pub fn watch(&self, me: &Me) {
        let Some(inotify) = &self.0 else { return };
        for store in me.stores() {
            let _ = inotify.add(&store.folder(), true);
        }
    }
}
