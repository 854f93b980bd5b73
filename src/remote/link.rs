//! Fetches from a host what it has for the agents of a store, and copies that into the store.
//!
//! Several may fetch at once, since the ledger's lock lets each message in only once.

use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::hosts::{Host, Hosts};
use super::ledger::{Asked, Entry, HostMessage, Ledger, Peer, REPORT_PERIOD, Stage, digest};
use super::lookout::Finding;
use super::ssh::Call;
use crate::agent::Guest;
use crate::client::{Client, PATIENCE};
use crate::error::{AtPath, Code, Error, Result};
use crate::hash::Id;
use crate::os::files;
use crate::project::{StateFile, Store};
use crate::session::{
    Draft, Identity, Kind, LAST_WORDS_LIMIT, Message, Progress, QUESTION_LIFE, Status, StatusUpdate,
};
use crate::text;
use crate::time::{self, Timestamp};
use crate::tools::state::LABEL_LIMIT;
use crate::versioned::VersionedFile;

const LOCK_PATIENCE: Duration = Duration::from_secs(30);

/// A store, and a host that its agents have written to.
#[derive(Clone)]
pub struct Link {
    pub(super) store: Store,
    pub host: Host,
}

impl Link {
    pub(super) fn new(store: &Store, host: &str) -> Result<Self> {
        let (store, host) = (store.clone(), Hosts::read()?.named(host)?.clone());
        Ok(Self { store, host })
    }

    /// While the returned file lasts, nothing that is fetched is copied. An answer may be quicker
    /// than the copy of its question.
    pub(super) fn hold_back(&self) -> Result<File> {
        files::private_folder(&self.store.file(StateFile::Hosts))?;
        let path = self.file("sending");
        let file = files::open_private(&path)?;
        file.lock_shared().at(&path)?;
        Ok(file)
    }

    pub(super) fn file(&self, extension: &str) -> PathBuf {
        Ledger::path(&self.store, &self.host.name, extension)
    }

    pub(super) fn ledger(&self) -> Result<Ledger> {
        let mut ledger = Ledger::load(&self.file("json"))?.unwrap_or_default();
        ledger.host.clone_from(&self.host.name);
        Ok(ledger)
    }

    /// Whether a key was refused at the last try.
    pub fn is_refused(&self) -> bool {
        self.ledger().is_ok_and(|it| it.is_refused)
    }

    /// Runs `edit` under the ledger's lock, and keeps its changes even if it then fails.
    pub(super) fn change<T>(&self, edit: impl FnOnce(&mut Ledger) -> Result<T>) -> Result<T> {
        files::private_folder(&self.store.file(StateFile::Hosts))?;
        let _lock = files::lock(&self.file("lock"), LOCK_PATIENCE)?;
        let mut ledger = self.ledger()?;
        let before = (ledger.entries.clone(), ledger.is_refused);
        let result = edit(&mut ledger);
        if ledger.entries != before.0 || ledger.is_refused != before.1 {
            ledger.forget_the_old();
            ledger.save(&self.file("json"))?;
        }
        result
    }

    /// Copies all that is there now, and returns the host's warnings.
    pub(super) fn fetch(&self, timeout: Duration) -> Result<Vec<String>> {
        let deadline = Instant::now() + timeout;
        let mut asked = self.ledger()?.pending();
        let warnings = self.round(Duration::ZERO, timeout, &|| false)?;
        // Another round marks read what has come, and brings the next batch.
        while let now = self.ledger()?.pending()
            && now
                .iter()
                .any(|it| it.original.stage != Stage::Done && !asked.contains(it))
            && let Some(left) = time::left(deadline)
            && self.round(Duration::ZERO, left, &|| false).is_ok()
        {
            asked = now;
        }
        Ok(warnings)
    }

    /// Has the host look out for up to `patience`, and copies what it finds. It gives up once what it
    /// has asked for `is_stale`.
    pub(super) fn round(
        &self,
        patience: Duration,
        timeout: Duration,
        is_stale: &dyn Fn() -> bool,
    ) -> Result<Vec<String>> {
        let began = Instant::now();
        let pending = self.ledger()?.pending();
        let original = |entry: &Entry| HostMessage {
            known: entry
                .original
                .known
                .filter(|_| entry.silence() < REPORT_PERIOD),
            ..entry.original.clone()
        };
        let originals = Vec::from_iter(pending.iter().map(original));
        let input =
            serde_json::to_vec(&originals).map_err(|error| Error::usage(error.to_string()))?;
        let limit = format!("--timeout={}ms", patience.as_millis());
        let words = ["wait", "--json", &limit].map(Into::into);
        let call = Call::start(Some(&self.host), &Guest::default(), &words, input, timeout);
        self.note_refusal(call.as_ref().err())?;
        let call = call?;
        let output = match patience.is_zero() {
            true => call.finish(began + timeout)?,
            false => match call.finish_unless(is_stale)? {
                Some(output) => output,
                None => return Ok(Vec::new()),
            },
        };
        let findings: Vec<Finding> = output.json()?;
        // This waits for each send that is in `hold_back`.
        drop(files::lock(&self.file("sending"), timeout));
        self.change(|ledger| {
            // What it has found may answer a question that it was not told of.
            let is_new = |it: &Entry| {
                it.original.is_question() && pending.iter().all(|known| known.id != it.id)
            };
            if ledger.entries.iter().any(is_new) {
                return Ok(());
            }
            self.take_in(&pending, &findings, ledger)
        })?;
        Ok(output.warnings)
    }

    /// Notes whether a call, which may have failed with `error`, has found a key refused. The open
    /// questions then stall, until the host next reports on them.
    fn note_refusal(&self, error: Option<&Error>) -> Result<()> {
        if error.is_some_and(|it| it.code != Code::Forbidden) {
            return Ok(());
        }
        self.change(|ledger| {
            if let Some(error) = error.filter(|_| !ledger.is_refused) {
                let stall = Progress {
                    reason: Some(format!(
                        "tala has stopped fetching, until the next `tala wait`: {error}"
                    )),
                    stalled_at: Some(Timestamp::now()),
                    ..Status::Stalled.into()
                };
                let mut updates = Vec::new();
                for entry in ledger
                    .entries
                    .iter_mut()
                    .filter(|it| it.original.is_question())
                {
                    entry.original.known = None;
                    updates.push(update(entry, &stall));
                }
                Client::new(self.store.clone(), PATIENCE).update_statuses(&updates)?;
            }
            ledger.is_refused = error.is_some();
            Ok(())
        })
    }

    fn take_in(&self, pending: &[Entry], findings: &[Finding], ledger: &mut Ledger) -> Result<()> {
        // The lookout has marked these read.
        for entry in &mut ledger.entries {
            if entry.original.stage == Stage::Fetched
                && pending.iter().any(|it| it.reference == entry.reference)
            {
                entry.original.stage = Stage::Done;
            }
        }
        let mut reports = Vec::new();
        for finding in findings {
            let sent = pending.get(finding.index).map(|it| &it.reference);
            let is_it = |entry: &Entry| Some(&entry.reference) == sent;
            let Some(index) = ledger.entries.iter().position(is_it) else {
                continue;
            };
            if let Some(message) = &finding.message {
                // An answer is copied in its turn among the unread, as the reply to its question.
                let answered = findings.iter().filter(|it| it.is_answered_by(message));
                let questions = Vec::from_iter(answered.filter_map(|it| pending.get(it.index)));
                self.copy_in(message, &ledger.entries[index].clone(), &questions, ledger)?;
            }
            if let Some(progress) = &finding.progress
                && ledger.entries[index].original.is_question()
            {
                reports.push((index, progress));
            }
        }
        // An answer is told by its copy alone, so that no wait ends in success without one.
        let is_status =
            |it: &&(usize, &Progress)| !matches!(it.1.status, Status::Answered | Status::Failed);
        let updates = reports
            .iter()
            .filter(is_status)
            .map(|&(index, it)| update(&ledger.entries[index], it));
        Client::new(self.store.clone(), PATIENCE).update_statuses(&Vec::from_iter(updates))?;
        for (index, progress) in reports {
            let entry = &mut ledger.entries[index];
            entry.heard_at = Some(Timestamp::now());
            entry.original.known = Some(digest(progress));
            entry.original.stage = match progress.status {
                Status::Unread => Stage::Unread,
                Status::Read | Status::Stalled => Stage::Read,
                _ => Stage::Done,
            };
        }
        for entry in &mut ledger.entries {
            if entry.original.is_question() && entry.silence() >= QUESTION_LIFE {
                entry.original.stage = Stage::Done;
            }
        }
        Ok(())
    }

    /// Stores `message`, which is for the same agent as `beside` and answers `questions`, unless it
    /// is there already. Where a crash has kept that from the ledger, its key tells.
    fn copy_in(
        &self,
        message: &Message,
        beside: &Entry,
        questions: &[&Entry],
        ledger: &mut Ledger,
    ) -> Result<()> {
        let is_beside = |it: &&Entry| it.original.is_beside(&beside.original);
        let known = Vec::from_iter(ledger.entries.iter().filter(is_beside));
        let is_it = |it: &&Entry| it.original.reference == message.reference;
        if questions.is_empty() && known.iter().any(is_it) {
            return Ok(());
        }
        let session = known.last().unwrap_or(&beside).session.clone();
        let is_replied_to = |it: &&Entry| Some(it.original.asked.id) == message.reply_to;
        let replied_to = known.into_iter().find(is_replied_to).cloned();
        let mut targets: Vec<Option<&Entry>> = questions.iter().copied().map(Some).collect();
        if targets.is_empty() {
            targets.push(replied_to.as_ref());
        }
        for target in targets {
            let other = Peer::at(&message.from);
            let (sender, visitor) = other.on(&self.host.name);
            let reply_to = target.map(|it| it.id);
            let key = format!("{} {}", Id::of(&message.reference), reply_to.unwrap_or(0));
            let named = target.and_then(|it| it.original.asked.named.as_ref());
            let is_anothers = named.is_some_and(|name| *name != message.sender);
            let draft = Draft {
                visitor: Some(visitor),
                to_agent: Some(beside.own.clone()),
                reply_to,
                kind: Some(match message.kind {
                    // It is from before messages had kinds.
                    Kind::Message | Kind::Question if !questions.is_empty() => Kind::Answer,
                    Kind::Answer | Kind::Failure if questions.is_empty() && is_anothers => {
                        Kind::Message
                    }
                    kind => kind,
                }),
                via: message.via.as_deref().map(|via| Identity {
                    checkout: sender.checkout,
                    ..Peer::at(via).on(&self.host.name).0
                }),
                ..Draft::new(sender, message.content.clone(), key)
            };
            let copy = self.store_copy(target.map_or(&session, |it| &it.session), draft)?;
            let original = HostMessage {
                reference: message.reference.clone(),
                asked: Asked {
                    id: message.id,
                    at: message.timestamp,
                    named: None,
                },
                guest: beside.original.guest.clone(),
                stage: Stage::Fetched,
                known: None,
            };
            ledger.add(Entry::new(original, &copy, beside.own.clone(), other));
        }
        Ok(())
    }

    /// Stores a copy, also where its session has been closed, or what it replies to deleted.
    pub(super) fn store_copy(&self, session: &str, mut draft: Draft) -> Result<Message> {
        let client = Client::new(self.store.clone(), PATIENCE);
        let session = client.create(session)?;
        if session.closed {
            client.set_closed(session.session_id, false)?;
        }
        let stored = client.send(session.session_id, &draft);
        let is_refused = |error: &Error| matches!(error.code, Code::NotFound | Code::Conflict);
        if draft.reply_to.is_some() && stored.as_ref().is_err_and(is_refused) {
            draft.reply_to = None;
            return Ok(client.send(session.session_id, &draft)?.message);
        }
        Ok(stored?.message)
    }
}

/// What gives the copy of `question` the `progress` of its original, within the limits of this machine.
fn update(question: &Entry, progress: &Progress) -> StatusUpdate {
    let Progress {
        reason, last_words, ..
    } = progress;
    StatusUpdate {
        id: question.id,
        timestamp: question.at,
        named: None,
        is_from_host: true,
        progress: Progress {
            reason: reason.as_deref().map(|it| text::excerpt(it, LABEL_LIMIT)),
            last_words: last_words
                .as_deref()
                .map(|it| text::cut(it, LAST_WORDS_LIMIT)),
            ..progress.clone()
        },
    }
}
