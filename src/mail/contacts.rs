//! The projects that may hold replies for an agent, and how to notice when one does.

use std::ffi::OsStr;
use std::time::Duration;

use super::{Messenger, Speaker, Warning};
use crate::os::sys::Inotify;
use crate::os::threads;
use crate::project::{Contact, Contacts, Project, StateFile};
use crate::time::Timestamp;

/// For so long after a message, it is worth a warning that its project has gone.
const REPLY_EXPECTED: Duration = Duration::from_secs(24 * 3600);

/// The files of a project that change when one of its agents may have a new message.
const SIGNALS: [StateFile; 3] = [StateFile::Journal, StateFile::Bell, StateFile::Contacts];

impl Messenger {
    /// The other projects that the speaker has written to, wherever they are now.
    pub(super) fn contacts(&mut self, speaker: &Speaker) -> Vec<Project> {
        let Some(home) = &speaker.home else {
            return Vec::new();
        };
        let mut projects = Vec::new();
        match speaker.contacts() {
            Ok(contacts) => {
                for contact in &contacts {
                    projects.extend(self.find_contact(contact, home));
                }
            }
            Err(error) => self.warnings.push(error.into()),
        }
        projects.retain(|project| project != home);
        projects.sort();
        projects.dedup();
        projects
    }

    fn find_contact(&mut self, contact: &Contact, home: &Project) -> Option<Project> {
        let path = contact.project.to_path();
        if let Some(id) = contact.checkout
            && let Ok(Some(project)) = self.book.locate(id, &path)
        {
            if project.root != path {
                // If this fails, the next look searches again.
                let _ = Contacts::follow(home, id, &project.root);
            }
            return Some(project);
        }
        let found = path.canonicalize().ok().and_then(|real| Project::at(&real));
        let is_recent = contact
            .last_sent
            .is_some_and(|sent| sent.age(Timestamp::now()) < REPLY_EXPECTED);
        if found.is_none() && is_recent {
            self.warnings.push(Warning::Gone(path));
        }
        found
    }
}

impl Speaker {
    fn contacts(&self) -> crate::error::Result<Vec<Contact>> {
        let Some(home) = &self.home else {
            return Ok(Vec::new());
        };
        let mut contacts = Contacts::of(home)?.contacts;
        contacts.retain(|contact| contact.is_of(&self.identity.name, self.identity.unnamed));
        Ok(contacts)
    }

    /// Whether every project that it has written to knows where to ring its bell.
    pub fn is_rung_by_all(&self) -> bool {
        let root = self.home.as_ref().map(|home| home.root.clone());
        let knows =
            |contact: &Contact| contact.known_at.as_ref().map(|path| path.to_path()) == root;
        self.contacts()
            .is_ok_and(|contacts| contacts.iter().all(knows))
    }
}

/// What changes whenever `project`'s `file` does.
pub fn fingerprint(project: &Project, file: StateFile) -> String {
    crate::os::files::fingerprint_at(&project.store().file(file))
}

/// What changes whenever an agent of `home` may have a new message, here or where the bell is rung.
pub fn signals(home: &Project) -> String {
    SIGNALS.map(|file| fingerprint(home, file)).join(",")
}

/// Calls `on_change` from another thread when [`signals`] may have changed, for as long as that
/// returns true. Without inotify it never does, so the caller has to look now and then too.
pub fn listen(home: &Project, on_change: impl Fn() -> bool + Send + 'static) {
    let Ok(inotify) = Inotify::new() else { return };
    if inotify.add(&home.store().folder(), true).is_err() {
        return;
    }
    let is_signal = |name: &OsStr| SIGNALS.iter().any(|file| name == file.name());
    let _ = threads::spawn(move || {
        loop {
            let mut matters = false;
            let read = inotify.read(|_, name| matters |= is_signal(name));
            if read.is_err() || (matters && !on_change()) {
                return;
            }
        }
    });
}
