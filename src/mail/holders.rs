//! The connected agents that have questions, as their records show them.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::progress::{Holder, PROMPT_PATIENCE, Stop};
use crate::agent::{ConversationId, Dependency, Record};
use crate::project::{Repository, Store};
use crate::session::{Identity, Message, Question};
use crate::time::Timestamp;
use crate::tools::ending::TurnEnd;

/// The connected agents that run. Each record is read once.
#[derive(Default)]
pub struct Connected {
    by_repository: BTreeMap<Repository, Vec<Record>>,
    all: Option<Vec<(Repository, Record)>>,
    watched: HashMap<ConversationId, Option<Rc<Watched>>>,
}

/// One of them, as it was after its `dependencies` were noted.
pub struct Watched {
    pub repository: Repository,
    pub record: Record,
    /// `None` while it is in a turn, or a wake is on its way.
    pub end: Option<TurnEnd>,
    pub dependencies: Vec<Dependency>,
}

impl Connected {
    /// Those of the repository of `store`.
    pub fn around(&mut self, store: &Store) -> &[Record] {
        let records = self.by_repository.entry(store.repository.clone());
        records.or_insert_with(|| living(Record::around(store)))
    }

    /// Those that `question` is for in the checkout of `store`, apart from its asker.
    pub fn recipients(&mut self, store: &Store, question: &Question) -> Vec<Record> {
        let (to, asker) = (question.recipient(), question.message.sender_conversation());
        let is_it =
            |it: &&Record| is_recipient(it, store, to.as_ref()) && it.conversation() != asker;
        self.around(store).iter().filter(is_it).cloned().collect()
    }

    fn everywhere(&mut self) -> &[(Repository, Record)] {
        self.all.get_or_insert_with(|| {
            let records = |it: Repository| {
                living(Record::all(&it))
                    .into_iter()
                    .map(move |own| (it.clone(), own))
            };
            Repository::listed().into_iter().flat_map(records).collect()
        })
    }

    /// The agent that is this `conversation`, and was last known near `store`.
    pub fn find(
        &mut self,
        conversation: ConversationId,
        store: Option<&Store>,
    ) -> Option<Rc<Watched>> {
        if let Some(known) = self.watched.get(&conversation) {
            return known.clone();
        }
        let is_it = |record: &Record| record.conversation() == Some(conversation);
        let near = store.and_then(|store| {
            let record = self.around(store).iter().find(|it| is_it(it))?;
            Watched::new(&store.repository, record)
        });
        // It may have gone to another repository, or have been moving while its own was listed.
        let found = near.or_else(|| {
            let (repository, record) = self.everywhere().iter().find(|it| is_it(&it.1))?;
            Watched::new(repository, record)
        });
        let found = found.map(Rc::new);
        self.watched.insert(conversation, found.clone());
        found
    }

    /// What has become of a `conversation` that does not run.
    pub fn fate(&mut self, conversation: ConversationId) -> Holder {
        let mut connections = self.everywhere().iter().flat_map(|it| &it.1.connection);
        match connections.any(|it| it.earlier.contains(&conversation)) {
            true => Holder::Cleared,
            false => Holder::Exited,
        }
    }
}

fn living(mut records: Vec<Record>) -> Vec<Record> {
    records.retain(|record| record.live_connection().is_some());
    records
}

impl Watched {
    fn new(repository: &Repository, record: &Record) -> Option<Self> {
        let (record, mut dependencies) = record.watch()?;
        let connection = record.connection.as_ref()?;
        let mut end = connection.turn_end();
        // Both an Escape and a wake that never arrives make a stall only after a while.
        let since = end.as_ref().map_or(connection.turn.since, |it| it.at);
        let later = Timestamp::from_millis(since.millis() + PROMPT_PATIENCE.as_millis() as u64);
        if end.is_some() && Timestamp::now() < later {
            dependencies.push(Dependency::Before(later));
            end.take_if(|_| connection.turn.is_notified);
        }
        Some(Self {
            repository: repository.clone(),
            record,
            end,
            dependencies,
        })
    }

    /// How it has stopped with `question`, if it has.
    pub fn stop(&self, question: &Question) -> Option<Stop> {
        let (end, connection) = (self.end.clone()?, self.record.connection.as_ref()?);
        let is_it = |agent: &Identity| match agent.conversation {
            Some(_) => agent.conversation == self.record.conversation(),
            None => self.record.is_run && self.record.held_seats().any(|it| it.name == agent.name),
        };
        let is_own = |note: &&Message| {
            note.from_agent
                .as_ref()
                .is_some_and(|it| is_it(&it.identity))
        };
        let mut reminders = connection.reminders.iter();
        let reminder = reminders.find(|it| it.question == question.message.reference);
        let has_got = question.readers.iter().any(|it| is_it(&it.identity));
        let last_words = connection.last_words.as_ref();
        Some(Stop {
            idle_for: end.at.age(Timestamp::now()),
            is_braked: connection.turn.is_braked,
            had_it: has_got && end.at >= question.message.sent_at(),
            reminded_at: reminder.map(|it| it.at),
            noted_at: question.notes.iter().rfind(is_own).map(Message::sent_at),
            last_words: last_words.and_then(|it| it.for_asker_of(&question.message.reference)),
            end,
        })
    }
}

/// Whether a message in the checkout of `store`, for `to` or else for everyone, is for this agent.
pub fn is_recipient(record: &Record, store: &Store, to: Option<&Identity>) -> bool {
    match to {
        Some(to) if to.conversation.is_some() => record.conversation() == to.conversation,
        Some(to) => record.names_in(store).any(|name| name == to.name),
        None => record.seat.store == store.name() && record.name().is_some(),
    }
}
