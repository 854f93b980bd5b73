//! The one way to rewrite a journal: for a migration, a prune, damage, or a file that is shared.
//!
//! The new journal is written beside the old one, synced, and renamed over it. So a crash or a full
//! disk at any point leaves one of the two, whole.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::index::Index;
use super::journal::Journal;
use super::lines::{self, Line, Span};
use super::record::{Change, JournalRecord, StoredMessage};
use super::{Identity, Kind, Original, Pruned, SessionId};
use crate::error::{AtPath, Error, Result};
use crate::os::files;
use crate::project::{CheckoutId, StateFile, Store};

/// No record is shorter, so damage of some length can have swallowed only so many ids.
const SHORTEST_RECORD: usize = 32;

/// What a rewrite changes.
#[derive(Default)]
pub struct Edit {
    pub drop_messages: HashSet<u64>,
    /// A session to drop, with all that is in it.
    pub drop_session: Option<SessionId>,
    /// The questions among all those that leave a stub with no text, by which their askers learn of
    /// their end.
    pub stubs: HashSet<u64>,
    /// Whether damaged lines go to a file of their own. Otherwise they fail the rewrite.
    pub set_damage_aside: bool,
    /// The key of the prune. It is noted with the counts, for a retry.
    pub key: Option<String>,
    /// An agent to make known, so that what a bare name did stays its own after a rename.
    pub introduce: Option<Identity>,
}

/// The new journal, and its index so far.
struct NewJournal<'a> {
    out: BufWriter<&'a File>,
    path: &'a Path,
    checkout: CheckoutId,
    end: u64,
    index: Index,
    /// Those whose part in a session has been noted, because a record of it was dropped.
    members: HashSet<(SessionId, Identity, bool)>,
    /// Of these records only the last for each checkout is kept.
    copied: BTreeMap<CheckoutId, u64>,
    last_message: u64,
    last_session: u64,
    aside: Aside,
    pruned: Pruned,
}

/// The file that damaged lines are added to, as they are met. Unless it is kept, it is put back as
/// it was.
struct Aside {
    path: PathBuf,
    /// With the length that it had.
    open: Option<(BufWriter<File>, u64)>,
}

impl Aside {
    fn add(&mut self, line: &[u8]) -> Result<()> {
        let (out, _) = match &mut self.open {
            Some(open) => open,
            None => {
                let file = files::open_private(&self.path)?;
                let length = file.metadata().at(&self.path)?.len();
                self.open.insert((BufWriter::new(file), length))
            }
        };
        write_line(out, line).at(&self.path)
    }

    fn keep(&mut self) -> Result<()> {
        if let Some((out, _)) = &mut self.open {
            out.flush().at(&self.path)?;
            files::sync(out.get_ref()).at(&self.path)?;
        }
        self.open = None;
        Ok(())
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        if let Some((out, length)) = self.open.take() {
            let _ = out.into_parts().0.set_len(length);
        }
    }
}

/// Replaces `store`'s `journal`, and returns the index of the new one. The caller must be its only
/// writer.
pub fn rewrite(store: &Store, journal: &mut Journal, edit: &Edit) -> Result<(Index, Pruned)> {
    let path = store.file(StateFile::Journal);
    let draft_path = files::draft_path(&path);
    let _ = fs::remove_file(&draft_path);
    let file = files::open_private(&draft_path)?;
    let written = write_draft(store, &journal.file, &file, edit).and_then(|written| {
        fs::rename(&draft_path, &path).at(&path)?;
        files::sync_parent(&path).at(&path)?;
        Ok(written)
    });
    let written = written.inspect_err(|_| drop(fs::remove_file(&draft_path)))?;
    *journal = Journal::adopt(file, &path)?;
    Ok(written)
}

fn write_draft(store: &Store, old: &File, file: &File, edit: &Edit) -> Result<(Index, Pruned)> {
    let path = store.file(StateFile::Journal);
    let mut draft = NewJournal {
        out: BufWriter::with_capacity(64 << 10, file),
        path: &path,
        checkout: store.id().unwrap_or_default(),
        end: 0,
        index: Index::new(store),
        members: HashSet::new(),
        copied: BTreeMap::new(),
        last_message: 0,
        last_session: 0,
        aside: Aside {
            path: store.file(StateFile::Damaged),
            open: None,
        },
        pruned: Pruned::default(),
    };
    draft.write_line(lines::header(lines::VERSION).trim_end().as_bytes())?;
    lines::read(old, &path, |line| draft.take(&line, edit))?;
    if let Some(agent) = &edit.introduce {
        draft.note_member(SessionId::NONE, agent.borrowed(), false)?;
    }
    for (checkout, last) in std::mem::take(&mut draft.copied) {
        draft.add(SessionId::NONE, Change::Copied { checkout, last })?;
    }

    let prune = edit.key.as_deref().map(|key| (key, draft.pruned));
    let used = Change::Used {
        last_message: draft.last_message,
        prune,
    };
    draft.add(SessionId(draft.last_session), used)?;
    let synced = draft.out.flush().and_then(|()| files::sync(file));
    synced.map_err(|error| unwritten(&path, &error))?;
    draft.aside.keep()?;
    Ok((draft.index, draft.pruned))
}

fn write_line(out: &mut impl Write, line: &[u8]) -> io::Result<()> {
    out.write_all(line)?;
    out.write_all(b"\n")
}

fn unwritten(path: &Path, error: &io::Error) -> Error {
    Error::io(path.display(), error).and("; it could not be rewritten, and is as it was")
}

impl NewJournal<'_> {
    fn take(&mut self, line: &Line<'_>, edit: &Edit) -> Result<()> {
        let record = match &line.record {
            Some(record) if self.index.can_apply(record) => record,
            _ => return self.set_aside(line, edit),
        };
        let session = record.session;
        self.last_session = self.last_session.max(session.0);
        if let Change::Message(message) = record.change {
            self.last_message = self.last_message.max(message.id);
        }
        let is_dropped = edit.drop_session == Some(session);
        let is_pruned = |id: &u64| edit.drop_messages.contains(id);
        match &record.change {
            Change::Used { last_message, .. } => {
                self.last_message = self.last_message.max(*last_message)
            }
            Change::Message(message) if edit.stubs.contains(&message.id) => {
                self.pruned.messages += 1;
                if !is_dropped {
                    self.note_member(session, message.sender, true)?;
                }
                self.add_stub(record, message)?;
            }
            Change::Message(_) if is_dropped => self.pruned.messages += 1,
            Change::Create { .. } if is_dropped => self.pruned.sessions += 1,
            _ if is_dropped => {}
            Change::Message(message) if is_pruned(&message.id) => {
                self.pruned.messages += 1;
                self.note_member(session, message.sender, true)?;
            }
            Change::Status { id, .. } if is_pruned(id) => {}
            &Change::Read { reader, ref ids } if ids.iter().any(is_pruned) => {
                let mut ids = ids.clone();
                ids.retain(|id| !is_pruned(id));
                if ids.is_empty() {
                    self.note_member(session, reader, false)?;
                } else {
                    self.add(session, Change::Read { reader, ids })?;
                }
            }
            &Change::Deliver { reader, ref ids } if ids.iter().any(is_pruned) => {
                let ids = Vec::from_iter(ids.iter().copied().filter(|id| !is_pruned(id)));
                if !ids.is_empty() {
                    self.add(session, Change::Deliver { reader, ids })?;
                }
            }
            &Change::Copied { checkout, last } => {
                let latest = self.copied.entry(checkout).or_default();
                *latest = last.max(*latest);
            }
            // The line is copied as it is, with whatever a later release has put in it.
            _ => {
                let span = self.write_line(line.bytes)?;
                self.index.apply(record, span);
            }
        }
        Ok(())
    }

    /// A stub is stored as a copy, since its session may go.
    fn add_stub(&mut self, record: &JournalRecord<'_>, question: &StoredMessage<'_>) -> Result<()> {
        let mut original = question.original().unwrap_or_else(|| Original {
            checkout: self.checkout,
            id: question.id,
            session_id: record.session,
            timestamp: record.at,
            ..Original::default()
        });
        original.session_name = original.session_id.to_string();
        let stub = StoredMessage {
            key: "",
            kind: Some(Kind::Question),
            original: &serde_json::to_string(&original).unwrap_or_default(),
            json: br#""""#,
            ..*question
        };
        self.write(&JournalRecord {
            at: record.at,
            ..Change::Message(stub).record(SessionId::NONE)
        })
    }

    fn set_aside(&mut self, line: &Line<'_>, edit: &Edit) -> Result<()> {
        if !edit.set_damage_aside {
            return Err(line.damaged(self.path));
        }
        self.aside.add(line.bytes)?;
        self.pruned.damaged_lines += 1;
        if line.number > 1 {
            let swallowed = line.bytes.len().div_ceil(SHORTEST_RECORD) as u64;
            self.last_message += swallowed;
            self.last_session += swallowed;
        }
        Ok(())
    }

    fn note_member(
        &mut self,
        session: SessionId,
        agent: Identity<&str>,
        wrote: bool,
    ) -> Result<()> {
        if self.members.insert((session, agent.owned(), wrote)) {
            self.add(session, Change::Member { agent, wrote })?;
        }
        Ok(())
    }

    fn add(&mut self, session: SessionId, change: Change<'_>) -> Result<()> {
        self.write(&change.record(session))
    }

    fn write(&mut self, record: &JournalRecord<'_>) -> Result<()> {
        let line = record.encode();
        let span = self.write_line(&line[..line.len() - 1])?;
        self.index.apply(record, span);
        Ok(())
    }

    fn write_line(&mut self, bytes: &[u8]) -> Result<Span> {
        let span = Span {
            offset: self.end,
            length: bytes.len() as u32,
        };
        let written = write_line(&mut self.out, bytes);
        written.map_err(|error| unwritten(self.path, &error))?;
        self.end += bytes.len() as u64 + 1;
        Ok(span)
    }
}

/// How many lines a rewrite that sets damage aside would leave out.
pub fn count_damage(store: &Store, file: &File) -> Result<usize> {
    let mut index = Index::new(store);
    let mut count = 0;
    lines::read(file, &store.file(StateFile::Journal), |line| {
        match line.record.filter(|record| index.can_apply(record)) {
            Some(record) => index.apply(&record, line.span),
            None => count += 1,
        }
        Ok(())
    })?;
    Ok(count)
}
