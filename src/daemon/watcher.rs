//! Turns the kernel's notices about the folders that a scan depends on into requests for another scan.
//!
//! A notice never says what changed, only that something may have. So a rename, a replaced folder, a checkout of
//! hundreds of files and an overflow of the kernel's queue all come to the same thing.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};

use super::Notice;
use crate::os::sys::Inotify;
use crate::os::threads::{self, lock};

/// A watch's number, and the one name in its folder that matters, if only one does.
type Interest = (i32, Option<OsString>);

pub struct Watcher {
    inotify: Inotify,
    /// Each with whether it has been asked for since the last sweep.
    interests: Mutex<HashMap<Interest, bool>>,
}

impl Watcher {
    pub fn start(notices: Sender<Notice>) -> io::Result<Arc<Self>> {
        let watcher = Arc::new(Self {
            inotify: Inotify::new()?,
            interests: Mutex::default(),
        });
        let shared = Arc::clone(&watcher);
        threads::spawn(move || {
            loop {
                let mut matters = false;
                match shared
                    .inotify
                    .read(|watch, name| matters = matters || shared.matters(watch, name))
                {
                    // The periodic scan remains.
                    Err(error) if error.kind() != ErrorKind::Interrupted => return,
                    _ if matters => _ = notices.send(Notice::Scan),
                    _ => {}
                }
            }
        })
        .map_err(io::Error::other)?;
        Ok(watcher)
    }

    fn matters(&self, watch: i32, name: &OsStr) -> bool {
        let interests = lock(&self.interests);
        // Vim writes one every few seconds while someone types.
        let is_swap_file = matches!(name.as_encoded_bytes(), [b'.', .., b'.', b's', b'w', _]);
        watch == -1
            || (interests.contains_key(&(watch, None)) && !is_swap_file)
            || interests.contains_key(&(watch, Some(name.into())))
            || (name.is_empty() && interests.keys().any(|&(other, _)| other == watch))
    }

    /// Watches `name` in `folder`, or all of it. Fails only if the kernel has no watch to give.
    pub fn add(&self, folder: &Path, name: Option<&OsStr>) -> io::Result<()> {
        // The lock comes first, so that no notice is judged before its interest is known.
        let mut interests = lock(&self.interests);
        // In `state` only names matter: every message is a write there.
        match self.inotify.add(folder, !folder.ends_with(".tala/state")) {
            Ok(watch) => _ = interests.insert((watch, name.map(Into::into)), true),
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::StorageFull | ErrorKind::OutOfMemory
                ) =>
            {
                return Err(error);
            }
            Err(_) => {}
        }
        Ok(())
    }

    /// Ends the watches that have not been asked for since the last sweep.
    pub fn sweep(&self) {
        let mut interests = lock(&self.interests);
        let mut unwanted: HashSet<i32> = interests.keys().map(|&(watch, _)| watch).collect();
        interests.retain(|_, asked| std::mem::take(asked));
        interests
            .keys()
            .for_each(|(watch, _)| _ = unwanted.remove(watch));
        unwanted
            .into_iter()
            .for_each(|watch| self.inotify.remove(watch));
    }
}
