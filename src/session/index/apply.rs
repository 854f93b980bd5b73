//! What each record of the journal does to the index.

use std::fs::File;
use std::path::Path;

use super::people::Member;
use super::questions::QuestionEntry;
use super::{EVERYONE, Index, NO_SESSION, SessionEntry, Slot, digest};
use crate::error::Result;
use crate::session::lines::{self, Ending, Span};
use crate::session::record::{Change, JournalRecord, NAME_SEPARATOR, StoredMessage};
use crate::session::{Checkout, Identity, Kind, SessionId, Visitor};
use crate::time::Timestamp;

impl Index {
    /// Applies every record of the journal in `file`, and fails at the first that is damaged.
    pub fn replay(&mut self, file: &File, path: &Path) -> Result<Ending> {
        lines::read(file, path, |line| match &line.record {
            Some(record) if line.number > 1 && self.can_apply(record) => {
                self.apply(record, line.span);
                Ok(())
            }
            _ => Err(line.damaged(path)),
        })
    }

    /// Whether `record` can follow those before it.
    pub fn can_apply(&self, record: &JournalRecord<'_>) -> bool {
        !matches!(record.change, Change::Message(message) if message.id <= self.last_message)
    }

    /// Applies a record that is in the journal at `span`.
    pub fn apply(&mut self, record: &JournalRecord<'_>, span: Span) {
        self.last_session = self.last_session.max(record.session.0);
        match &record.change {
            Change::Message(message) => match message.original() {
                Some(original) => self.add_copy(record.at, message, original, span),
                None => self.add_to_session(record, message, span),
            },
            Change::Status { json, .. } => {
                if let Ok(update) = serde_json::from_slice(json) {
                    self.update_status(update, record.at);
                }
            }
            Change::Deliver { reader, ids } => self.deliver_copies(*reader, ids),
            Change::Read { reader, ids } if record.session == SessionId::NONE => {
                let member = self.people.enrol_member(*reader);
                let positions = self.sort_marks(NO_SESSION, *reader, ids);
                self.note_reads(member, &positions);
            }
            &Change::Copied { checkout, last } => {
                for id in self.people.with_inbox(checkout).to_vec() {
                    let until = &mut self.people[id].copied_until;
                    *until = last.max(*until);
                }
            }
            &Change::Forward { agent, checkout } => {
                let id = self.people.enrol(agent);
                self.people.set_inbox(id, checkout);
            }
            Change::Create { .. } => _ = self.entry_of(record),
            Change::Close | Change::Reopen => {
                let entry = self.entry_of(record);
                self.set_closed(entry, matches!(record.change, Change::Close));
            }
            Change::Read { reader, ids } => {
                let entry = self.entry_of(record);
                self.mark_read(entry, *reader, ids);
            }
            Change::Member { agent, .. } if record.session == SessionId::NONE => {
                _ = self.people.enrol(*agent)
            }
            Change::Member { agent, wrote } => {
                let entry = self.entry_of(record);
                self.join(entry, *agent, *wrote);
            }
            Change::Visitor { id, place, path } => {
                if let Ok(path) = serde_json::from_slice(path) {
                    let place = (*place).into();
                    self.visitors.insert(*id, Visitor { place, path });
                }
            }
            Change::Used {
                last_message,
                prune,
            } => {
                self.last_message = self.last_message.max(*last_message);
                self.last_prune = prune.map(|(key, pruned)| (key.into(), pruned));
            }
            Change::Unknown => {}
        }
    }

    /// The session that `record` is about, which is added if it is new.
    fn entry_of(&mut self, record: &JournalRecord<'_>) -> u32 {
        let id = record.session;
        // Unless a session has been pruned, `sess_N` is the Nth entry. That saves a replay a search
        // for each record.
        let guess = id.0.saturating_sub(1) as usize;
        if self.entries.get(guess).is_some_and(|it| it.id == id) {
            return guess as u32;
        }
        if let Some(&known) = self.by_id.get(&id) {
            return known;
        }
        // Only a lost line leaves a session without its name. Its messages are still worth having.
        let name: Box<str> = match record.change {
            Change::Create { name } => name.into(),
            _ => id.to_string().into(),
        };
        let index = self.entries.len() as u32;
        self.by_id.insert(id, index);
        self.by_name.insert(name.clone(), index);
        self.entries.push(SessionEntry {
            id,
            name,
            created_at: record.at,
            ..SessionEntry::default()
        });
        index
    }

    /// Gives `agent` a part in a session.
    fn join(&mut self, entry: u32, agent: Identity<&str>, wrote: bool) -> Member {
        let (named, conversation) = self.people.enrol_member(agent);
        if wrote {
            // What is said there from now on may be for this conversation, but not for a successor.
            let writer = &mut self.people[conversation.unwrap_or(named)];
            let position = self.slots.len() as u32;
            writer.wrote_in.entry(entry).or_insert(position);
            if agent.checkout != Some(Checkout::Here) {
                writer.has_visited = true;
                let visitors = &mut self.entries[entry as usize].visitors;
                visitors.entry((named, conversation)).or_insert(position);
            }
        }
        if !wrote || conversation.is_some() {
            self.people[named].read_in.insert(entry);
        }
        (named, conversation)
    }

    fn add_to_session(
        &mut self,
        record: &JournalRecord<'_>,
        message: &StoredMessage<'_>,
        span: Span,
    ) {
        let entry = self.entry_of(record);
        let sender = self.join(entry, message.sender, true);
        let position = self.add_message(record.at, message, span, entry, sender);
        self.add_as_reply(position, message, sender);
        if message.kind.is_none() {
            self.add_kindless(position, sender, message.reply_to);
        }
        let is_on_host =
            self.is_on_host(message.sender) || message.to.is_some_and(|it| self.is_on_host(it));
        let session = &mut self.entries[entry as usize];
        session.messages.push((position, digest(message.key)));
        if is_on_host {
            self.copied_in.insert(position);
        }
        if session.closed || is_on_host {
            self.uncounted.insert(position);
        } else {
            self.people[sender.0].open_count += 1;
        }
        let Some(to) = message.to else {
            return self.for_everyone.insert(position);
        };
        let recipient = self.slot(position).to;
        self.people[recipient].received.insert(position);
        if to.conversation.is_some() && to.checkout != Some(Checkout::Here) {
            let named = self.people.enrol(to);
            self.to_visitors.insert(position, named);
        }
    }

    /// Whether `agent` is one that ours have written to on another machine.
    pub(super) fn is_on_host(&self, agent: Identity<&str>) -> bool {
        let visitor = agent.visitor().and_then(|id| self.visitors.get(&id));
        visitor.is_some_and(|it| it.path.is_on_host())
    }

    /// Does what is the same for a copy and any other message, and returns its position.
    pub(super) fn add_message(
        &mut self,
        at: Timestamp,
        message: &StoredMessage<'_>,
        Span { offset, length }: Span,
        entry: u32,
        (sender, conversation): Member,
    ) -> u32 {
        let position = self.slots.len() as u32;
        self.people[sender].sent.insert(position);
        if let Some(conversation) = conversation {
            self.people[conversation].sent.insert(position);
            self.from_conversations.insert(position);
        }
        let to = message.to.map_or(EVERYONE, |to| {
            let conversation = self.people.enrol_conversation(to);
            conversation.unwrap_or_else(|| self.people.enrol(to))
        });
        self.slots.push(Slot {
            id: message.id,
            at,
            offset,
            length,
            entry,
            sender,
            to,
        });
        self.last_message = message.id;
        if let Some(id) = message.reply_to {
            let adds_to = |it: u32| self.slot(it).to == to && !self.responses.contains(it);
            let is_response = !self.position(id).is_some_and(adds_to);
            self.responses.set(position, is_response);
            self.replies.push((position, id));
            let via = self.position(id).and_then(|it| self.sent_via.get(&it));
            self.replies_via
                .extend(via.filter(|_| is_response).map(|via| (position, *via)));
        }
        if let Some(via) = message.via {
            self.sent_via
                .insert(position, via.conversation.unwrap_or_default());
        }
        if let Some(kind) = message.kind.filter(|it| it.is_reply()) {
            self.reply_kinds.insert(position, kind);
        } else if message.kind == Some(Kind::Question) || message.is_question {
            let entry = QuestionEntry {
                conversation,
                addressee: message.to.map(|to| self.people.enrol_member(to)),
                is_connected: message.is_connected,
                ..QuestionEntry::default()
            };
            self.questions.insert(position, entry);
        }
        if !message.named.is_empty() {
            let names = message.named.split(NAME_SEPARATOR).map(Into::into);
            self.named.insert(position, names.collect());
        }
        if !self.is_own_mark(message.mark) {
            self.foreign.insert(position);
        }
        position
    }

    fn set_closed(&mut self, entry: u32, closed: bool) {
        let session = &mut self.entries[entry as usize];
        if session.closed == closed {
            return;
        }
        session.closed = closed;
        let step = if closed { -1 } else { 1 };
        for position in session
            .positions(0)
            .filter(|&it| !self.copied_in.contains(it))
        {
            self.uncounted.set(position, closed);
            let sender = &mut self.people[self.slots[position as usize].sender];
            sender.open_count = sender.open_count.saturating_add_signed(step);
        }
        self.update_finished(entry, 0);
    }

    /// A closed session still delivers, so that a message followed by a close arrives. But a
    /// newcomer does not get what is older than the last message that anyone has read there.
    fn update_finished(&mut self, entry: u32, first: u32) {
        let session = &self.entries[entry as usize];
        for position in session.positions(first) {
            let Slot { id, to, .. } = self.slot(position);
            let is_finished = session.closed && id <= session.last_read && to == EVERYONE;
            self.finished.set(position, is_finished);
        }
    }

    /// The positions of those of `ids` that are in the session `entry`. An asker that marks its
    /// own question knows that that has ended, so those are noted here and left out.
    fn sort_marks(&mut self, entry: u32, reader: Identity<&str>, ids: &[u64]) -> Vec<u32> {
        let mut marked = Vec::new();
        for &id in ids {
            let Some(position) = self.position(id).filter(|&it| self.slot(it).entry == entry)
            else {
                continue;
            };
            if self.questions.contains_key(&position) && self.asked_by(reader)(position) {
                self.note_end_is_known(position);
            } else {
                marked.push(position);
            }
        }
        marked
    }

    fn note_reads(&mut self, (named, conversation): Member, positions: &[u32]) {
        for &position in positions {
            self.people[named].read.insert(position);
            match conversation {
                Some(conversation) => self.people[conversation].read.insert(position),
                None => self.people[named].read_by_name.insert(position),
            }
            if let Some(question) = self.questions.get_mut(&position) {
                // After a clear, the next conversation is only told that it has come.
                let asked = question.addressee.and_then(|it| it.1);
                if asked
                    .zip(conversation)
                    .is_none_or(|(asked, reader)| asked == reader)
                {
                    question.read_by.insert((named, conversation));
                    // A cancel that has overtaken it was sent to a name, which this reader may have left.
                    if let Some(conversation) = conversation
                        && !question.closers.is_empty()
                        && let Some(&(_, cancel)) = self.cancels.iter().find(|it| it.0 == position)
                    {
                        self.people[conversation].received.insert(cancel);
                    }
                }
            }
        }
    }

    fn mark_read(&mut self, entry: u32, reader: Identity<&str>, ids: &[u64]) {
        let marked = self.sort_marks(entry, reader, ids);
        let session = &self.entries[entry as usize];
        let first_unread = self.position_after(session.last_read);
        let mut passed_over = Vec::new();
        if session.closed && !self.has_taken_part(reader, entry) {
            // Mark these read, or joining the closed session would deliver its old broadcasts.
            let older = session.positions(0).take_while(|&it| it < first_unread);
            passed_over.extend(older.filter(|&it| self.for_everyone.contains(it)));
        }
        let member = self.join(entry, reader, false);
        self.note_reads(member, &passed_over);
        self.note_reads(member, &marked);
        let session = &mut self.entries[entry as usize];
        for position in marked {
            self.read_by_anyone.insert(position);
            session.last_read = session.last_read.max(self.slots[position as usize].id);
        }
        if session.closed {
            self.update_finished(entry, first_unread);
        }
    }

    fn has_taken_part(&self, agent: Identity<&str>, entry: u32) -> bool {
        self.people.aliases_of(agent).into_iter().any(|id| {
            self.people[id].wrote_in.contains_key(&entry) || self.people[id].read_in.contains(entry)
        })
    }
}
