//! Turns the kernel's notices about files into requests for the daemon to look again.
//!
//! A notice never says what changed, only that something may have. So a rename, a replaced folder,
//! a checkout of hundreds of files and an overflow of the kernel's queue are all handled alike.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::error::cause;
use crate::os::inotify::Inotify;
use crate::os::sys::Share;
use crate::os::threads::{self, lock};
use crate::project::Log;

/// The longest time between looks without inotify.
const POLL_PERIOD: Duration = Duration::from_secs(1);

/// The watch number that inotify gives when it has dropped notices.
const OVERFLOW: i32 = -1;

/// A watch's number, and the one name in its folder that matters, if only one does.
type Interest = (i32, Option<OsString>);

/// How long an interest lasts.
#[derive(Clone, Copy, PartialEq)]
enum Term {
    Permanent,
    /// It was asked for since the last sweep.
    Renewed,
    /// The next sweep ends it.
    Lapsing,
}

pub struct Watcher {
    inotify: io::Result<Inotify>,
    interests: Mutex<HashMap<Interest, Term>>,
    /// Whether notices cannot be relied on.
    polls: AtomicBool,
    log: Arc<Log>,
}

impl Watcher {
    /// Starts the thread that reads notices and calls `look`. Without inotify, the log says so and
    /// the daemon polls.
    pub fn start(look: impl Fn() + Send + 'static, log: Arc<Log>) -> Arc<Self> {
        let watcher = Arc::new(Self {
            inotify: Inotify::new(Share::Daemons),
            interests: Mutex::default(),
            polls: AtomicBool::new(false),
            log,
        });
        let shared = Arc::clone(&watcher);
        if let Err(error) = &watcher.inotify {
            watcher.fall_back_on_polling(error);
        } else if let Err(error) = threads::spawn(move || shared.forward(look)) {
            watcher.fall_back_on_polling(&io::Error::other(error));
        }
        watcher
    }

    /// The time between looks, for a daemon that would like it to be `wanted`.
    pub fn period(&self, wanted: Duration) -> Duration {
        if self.polls.load(Ordering::Relaxed) {
            wanted.min(POLL_PERIOD)
        } else {
            wanted
        }
    }

    /// Watches `name` in `folder`, or all of it, until a sweep finds it no longer asked for.
    pub fn watch(&self, folder: &Path, name: Option<&OsStr>) {
        self.add(folder, name, true, Term::Renewed);
    }

    /// Watches for good whether `path` comes or goes, and `with_content` also whether it is
    /// written.
    pub fn keep_watching(&self, path: &Path, with_content: bool) {
        if let Some(folder) = path.parent() {
            self.add(folder, path.file_name(), with_content, Term::Permanent);
        }
    }

    /// Ends the watches that have not been asked for since the last sweep.
    pub fn sweep(&self) {
        let Ok(inotify) = &self.inotify else { return };
        let mut interests = lock(&self.interests);
        let mut unwanted: HashSet<i32> = interests.keys().map(|&(watch, _)| watch).collect();
        interests.retain(|_, term| *term != Term::Lapsing);
        for ((watch, _), term) in interests.iter_mut() {
            unwanted.remove(watch);
            if *term == Term::Renewed {
                *term = Term::Lapsing;
            }
        }
        for watch in unwanted {
            inotify.remove(watch);
        }
    }

    fn add(&self, folder: &Path, name: Option<&OsStr>, with_content: bool, term: Term) {
        let Ok(inotify) = &self.inotify else { return };
        // The lock comes first, so that no notice is judged before its interest is known.
        let mut interests = lock(&self.interests);
        match inotify.add(folder, with_content) {
            Ok(watch) => {
                let known = interests
                    .entry((watch, name.map(Into::into)))
                    .or_insert(term);
                if *known != Term::Permanent {
                    *known = term;
                }
            }
            Err(error) => match error.kind() {
                ErrorKind::StorageFull | ErrorKind::OutOfMemory => {
                    self.fall_back_on_polling(&error)
                }
                // The folder has gone, and the watch on its parent will say when it is back.
                _ => {}
            },
        }
    }

    fn fall_back_on_polling(&self, error: &io::Error) {
        if !self.polls.swap(true, Ordering::Relaxed) {
            let why = cause(error);
            let line =
                format_args!("no inotify ({why}); polling for changes every {POLL_PERIOD:?}");
            self.log.line(line);
        }
    }

    fn forward(&self, look: impl Fn()) {
        let Ok(inotify) = &self.inotify else { return };
        loop {
            let mut matters = false;
            let read = inotify.read(|watch, name| matters = matters || self.matters(watch, name));
            if let Err(error) = read {
                return self.fall_back_on_polling(&error);
            }
            if matters {
                look();
            }
        }
    }

    fn matters(&self, watch: i32, name: &OsStr) -> bool {
        let interests = lock(&self.interests);
        // Vim writes one every few seconds while someone types.
        let is_swap_file = matches!(name.as_encoded_bytes(), [b'.', .., b'.', b's', b'w', _]);
        watch == OVERFLOW
            || (interests.contains_key(&(watch, None)) && !is_swap_file)
            || interests.contains_key(&(watch, Some(name.into())))
            || (name.is_empty() && interests.keys().any(|&(other, _)| other == watch))
    }
}
