//! What has become of a question. That follows from its journal and from who runs, and is not stored.

use std::collections::BTreeMap;

use super::inbox::not_marked_read;
use super::messenger::Messenger;
use crate::agent::{ConversationId, Lifeline, Record};
use crate::keyword::keyword_enum;
use crate::project::{Repository, Store};
use crate::session::{Identity, Party, Question};

keyword_enum! {
    /// In the order of how far a question has come.
    Status {
        /// Nobody has got it.
        Unread = "unread",
        /// It was handed over, and is not answered.
        Read = "read",
        /// Nobody is left to answer it. A later answer still arrives.
        Ended = "ended",
        Answered = "answered",
    }
}

/// A question, and how it stands.
pub struct Standing {
    /// The store that holds it.
    pub store: Store,
    pub question: Question,
    pub status: Status,
    /// The store of the checkout that was asked, unless that is gone.
    pub checkout: Option<Store>,
    /// The records of the connected agents that have got it, and still run.
    pub holders: Vec<Record>,
}

/// The connected agents that run. Each repository's records are read once.
#[derive(Default)]
pub struct Connected {
    by_repository: BTreeMap<Repository, Vec<Record>>,
    all: Option<Vec<Record>>,
}

impl Connected {
    /// Those of the repository of `store`.
    pub fn around(&mut self, store: &Store) -> &[Record] {
        let records = self.by_repository.entry(store.repository.clone());
        records.or_insert_with(|| living(Record::around(store)))
    }

    /// The agent that is this `conversation`, and was last known near `store`.
    fn find(&mut self, conversation: ConversationId, store: Option<Store>) -> Option<Record> {
        let is_it = |record: &&Record| record.conversation() == Some(conversation);
        if let Some(near) = store.and_then(|it| self.around(&it).iter().find(is_it).cloned()) {
            return Some(near);
        }
        // It may have gone to another repository, or have been moving while its own was listed.
        let everywhere = || living(Repository::listed().iter().flat_map(Record::all).collect());
        let all = self.all.get_or_insert_with(everywhere);
        all.iter().find(is_it).cloned()
    }
}

fn living(mut records: Vec<Record>) -> Vec<Record> {
    records.retain(|record| record.live_connection().is_some());
    records
}

impl Messenger<'_> {
    /// How `question`, which `store` holds, stands.
    pub(super) fn assess(
        &self,
        question: Question,
        store: &Store,
        connected: &mut Connected,
    ) -> Standing {
        let mut standing = Standing {
            store: store.clone(),
            question,
            status: Status::Answered,
            checkout: None,
            holders: Vec::new(),
        };
        let question = &standing.question;
        if question.reply.is_some() {
            return standing;
        }
        let (to, readers) = (&question.message.to_agent, &question.readers);
        let asked = match to {
            Some(party) => self.store_of(party, store),
            None => Some(store.clone()),
        };
        // A sender outside any project has no checkout to lose, and another machine's is not seen.
        let is_outside = |it: &Party| (it.path.is_none() && asked.is_none()) || it.is_remote();
        let is_outside = to.as_ref().is_some_and(is_outside);
        standing.checkout = asked.and_then(|it| self.find_checkout(&it));
        let mut has_been_held = false;
        // Nothing here shows whether a guest still runs.
        for reader in readers.iter().filter(|reader| !reader.is_guest()) {
            if let Some(conversation) = reader.identity.conversation {
                has_been_held = true;
                let holder = connected.find(conversation, self.store_of(reader, store));
                standing.holders.extend(holder);
            }
        }
        let have_exited = has_been_held && standing.holders.is_empty();
        standing.status = if have_exited || (standing.checkout.is_none() && !is_outside) {
            Status::Ended
        } else if readers.is_empty() {
            Status::Unread
        } else {
            Status::Read
        };
        standing
    }

    /// `store` as it is now, unless its checkout is gone. That may have been moved meanwhile.
    fn find_checkout(&self, store: &Store) -> Option<Store> {
        let current = store.repository.store(store.name()).or_else(|| {
            let id = store.id().ok()?;
            self.find_store(|other| other.has_id(id), None)
        });
        current.filter(|it| it.project.is_some())
    }

    /// Notes that the sender of a question has seen its answer, or with none, knows of its end.
    pub fn settle(&self, standing: &Standing) {
        let Question { message, reply, .. } = &standing.question;
        let sender = message.from_agent.as_ref().map(|it| it.identity.clone());
        let sender = sender.unwrap_or_else(|| Identity::bare(&message.sender));
        let seen = reply.as_ref().unwrap_or(message);
        let (store, read) = (&standing.store, [(seen.id, seen.timestamp)]);
        if store.exists()
            && let Err(error) = self.client(store).mark_read(&sender, &read)
        {
            self.warn(not_marked_read(error));
        }
    }

    /// The address of whoever `standing` is for.
    pub fn recipient(&self, standing: &Standing) -> String {
        let Question { message, named, .. } = &standing.question;
        let to = self.localize(message.clone(), &standing.store).to;
        to.unwrap_or_else(|| self.address(&standing.store, named.as_deref()))
    }
}

impl Standing {
    pub fn is_open(&self) -> bool {
        matches!(self.status, Status::Unread | Status::Read)
    }

    /// Why it has ended, to follow the address of its recipient.
    pub fn cause_of_end(&self) -> &'static str {
        match self.checkout {
            Some(_) => "has exited without answering",
            None if self.question.message.is_copy() => {
                "has exited without answering, or its checkout is gone"
            }
            None => "cannot answer, because its checkout is gone",
        }
    }

    /// The checkout and the agents whose end could end it.
    pub fn lifelines(&self) -> impl Iterator<Item = Lifeline> {
        let checkout = self.checkout.iter().map(|it| Lifeline::checkout(&it.root));
        checkout.chain(self.holders.iter().map(Lifeline::agent))
    }
}
