//! Which old messages nobody is owed any more. The rule of `prune --older-than` is here.

use super::set::Set;
use super::{EVERYONE, Index};
use crate::session::{Checkout, Kind, SessionId, UnreadQuery};
use crate::time::Timestamp;

/// What decides whether a message has expired.
pub struct Expiry {
    /// It was stored then or earlier.
    pub before: Timestamp,
    /// It is in this session, if one is given.
    pub session: Option<SessionId>,
    /// None of these is waiting for it.
    pub readers: Vec<UnreadQuery>,
    /// Whether the journal's checkout has been removed, so that nobody there will read anything.
    pub is_checkout_gone: bool,
}

impl Index {
    pub fn expired(&self, expiry: &Expiry) -> Vec<u64> {
        let has_expired = |&position: &u32| {
            let slot = self.slot(position);
            slot.at <= expiry.before
                && expiry
                    .session
                    .is_none_or(|id| self.session_of(slot).id == id)
                && (self.is_read(position)
                    || self.is_withdrawn(position)
                    || (expiry.is_checkout_gone
                        && (self.stays_here(position) || self.is_copied(position))))
        };
        let mut doomed: Set = (0..self.slots.len() as u32).filter(has_expired).collect();
        for reader in &expiry.readers {
            doomed.remove_all(&self.unread_set(reader));
        }
        self.spare_what_is_owed(&mut doomed, expiry);
        doomed.iter().map(|it| self.slot(it).id).collect()
    }

    /// Takes out of `doomed` each question that is open, or whose sender has yet to learn that it is
    /// not. What has closed a question that stays, stays too, or that would be open again.
    fn spare_what_is_owed(&self, doomed: &mut Set, expiry: &Expiry) {
        let stakes = expiry
            .readers
            .iter()
            .flat_map(|it| self.stakes(it, &self.unread_set(it)));
        let of_running: Set = stakes.map(|it| it.position).collect();
        for (&position, question) in &self.questions {
            // A conversation that no longer runs is not waiting to hear of an end.
            let is_awaited = self.is_askers_store(position)
                && question.conversation.is_none()
                && !expiry.is_checkout_gone;
            let is_owed = |name| match self.closer(position, name) {
                _ if self.is_settled(position, name) => false,
                Some(closer) => !self.is_copied(closer),
                None => is_awaited || self.is_recent(position) || of_running.contains(position),
            };
            if self.names_at(position).any(is_owed) || !doomed.contains(position) {
                doomed.remove(position);
                for &(closer, _) in &question.closers {
                    doomed.remove(closer);
                }
            }
        }
    }

    /// Whether it is a question that its sender has cancelled or knows to have ended, or such a cancel.
    /// Nobody may ever read that.
    fn is_withdrawn(&self, position: u32) -> bool {
        match self.kind_at(position) {
            Kind::Question => {
                self.names_at(position)
                    .all(|name| match self.closer(position, name) {
                        Some(closer) => self.kind_at(closer) == Kind::Cancel,
                        None => self.is_settled(position, name),
                    })
            }
            kind => kind == Kind::Cancel,
        }
    }

    /// Whether each agent that it names has read it, or if it names none, anyone here has. An agent
    /// that it is addressed to needs only to have its copy.
    fn is_read(&self, position: u32) -> bool {
        if let Some(copy) = self.copies.get(&position) {
            return copy
                .recipients
                .iter()
                .all(|&it| self.has_read(it, position));
        }
        let to = self.slot(position).to;
        let mut named = self.named.get(&position).into_iter().flatten();
        let has_read = |id| self.has_read(id, position);
        let is_read = match to {
            EVERYONE => self.read_by_anyone.contains(position),
            _ => {
                (self.read_by_anyone.contains(position) && has_read(to)) || self.is_copied(position)
            }
        };
        is_read && named.all(|name| self.people.local(name).any(has_read))
    }

    /// Whether it is only for agents of this checkout. An answer follows a conversation that moves.
    fn stays_here(&self, position: u32) -> bool {
        let slot = self.slot(position);
        if slot.to != EVERYONE {
            let checkout = self.people[slot.to].identity.checkout;
            return checkout == Some(Checkout::Here) && !self.responses.contains(position);
        }
        let sender = self.people[slot.sender].identity.visitor();
        let members = self.session_of(slot).visitors.keys();
        let mut visitors = members.filter_map(|it| self.people[it.0].identity.visitor());
        visitors.all(|id| Some(id) == sender)
    }
}
