//! What has become of a question. That is not stored: it follows from the asker's store, which has
//! the answer, from the recipient's, which knows who has got it, and from who runs.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::handover::Mark;
use super::messenger::Messenger;
use crate::agent::{ConversationId, Dependency, Record};
use crate::error::{Code, Error, Result};
use crate::keyword::keyword_enum;
use crate::project::{CheckoutId, Repository, StateFile, Store};
use crate::session::{Identity, Location, Message, Question, Reference};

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

#[derive(Clone)]
pub struct QuestionState {
    /// The store that it was read from.
    pub store: Store,
    pub question: Question,
    pub status: Status,
    /// The store of the checkout that was asked, unless that is gone or out of sight.
    pub checkout: Option<Store>,
    /// The records of the connected agents that have got it, and still run.
    pub holders: Vec<Record>,
    /// The other store that says who has got it, as it was then.
    journal: Option<Dependency>,
    /// Whether that store has an answer which this one lacks.
    has_uncopied_answer: bool,
    /// Whether it has been deleted from the store of its session.
    pub is_deleted: bool,
}

/// What another store knows of some questions, by their refs and the agents that they name.
struct Lookup {
    store: Store,
    id: CheckoutId,
    journal: Dependency,
    /// `None` if it cannot be read.
    parts: Option<HashMap<(String, Option<String>), Question>>,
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
    /// How the questions stand that `read` gets from `store`, for an asker who will act on their end.
    ///
    /// An agent may have answered and gone since they were read, or from where no copy comes. So an
    /// end counts only if there is no answer after that has been fetched.
    pub(super) fn question_states(
        &self,
        store: &Store,
        read: impl Fn() -> Result<Vec<Question>>,
    ) -> Result<Vec<QuestionState>> {
        let mut states = self.assess(read()?, store, &mut Connected::default());
        let is_in_doubt = |it: &QuestionState| it.has_uncopied_answer || it.is_untold_end();
        if !states.iter().any(is_in_doubt) {
            return Ok(states);
        }
        let mut fetched = HashMap::new();
        for state in states.iter_mut().filter(|it| is_in_doubt(it)) {
            let Some(original) = &state.question.message.original else {
                continue;
            };
            let fetch = || {
                let origin = self.origin_of(original);
                origin.is_none_or(|it| {
                    self.fetch(store, &it)
                        .inspect_err(|error| self.warn(error))
                        .is_ok()
                })
            };
            if !*fetched.entry(original.checkout).or_insert_with(fetch) {
                state.status = Status::Read;
            }
        }
        let mut again: HashMap<_, _> = read()?.into_iter().map(|it| (it.key(), it)).collect();
        states.retain_mut(|state| {
            let Some(question) = again.remove(&state.question.key()) else {
                return false;
            };
            if question.reply.is_some() {
                (state.status, state.question) = (Status::Answered, question);
            }
            true
        });
        Ok(states)
    }

    /// How the part for `named` of the question with this ref in `store` stands.
    pub fn question_state(
        &self,
        store: &Store,
        reference: &str,
        named: Option<&str>,
    ) -> Result<QuestionState> {
        let read = || self.client(store).questions_by_ref(&[reference]);
        let mut states = self.question_states(store, read)?.into_iter();
        let state = states.find(|it| it.question.named.as_deref() == named);
        state.ok_or_else(|| deleted(reference))
    }

    /// How `questions`, which `store` holds, stand.
    pub(super) fn assess(
        &self,
        questions: Vec<Question>,
        store: &Store,
        connected: &mut Connected,
    ) -> Vec<QuestionState> {
        let elsewhere = |question: &Question| {
            let is_open = question.reply.is_none() && question.is_own;
            is_open
                .then(|| self.store_of_readers(question, store))?
                .filter(|it| it != store)
        };
        let others = Vec::from_iter(questions.iter().map(elsewhere));
        let mut lookups: Vec<Lookup> = Vec::new();
        for other in others.iter().flatten() {
            if !lookups.iter().any(|it| it.store == *other) {
                let there = questions
                    .iter()
                    .zip(&others)
                    .filter(|it| it.1.as_ref() == Some(other));
                let refs = Vec::from_iter(there.map(|it| it.0.message.reference.as_str()));
                lookups.push(self.look_up(other, &refs));
            }
        }
        let assess = |(question, other): (Question, Option<Store>)| {
            let lookup = lookups.iter().find(|it| Some(&it.store) == other.as_ref());
            self.assess_one(question, store, lookup, connected)
        };
        questions.into_iter().zip(others).map(assess).collect()
    }

    /// The store of the checkout that `question` of `store` is for.
    fn asked_store(&self, question: &Question, store: &Store) -> Option<Store> {
        match (&question.message.to_agent, &question.message.original) {
            (Some(party), _) => self.store_of(party, store),
            (None, Some(original)) => self.origin_of(original),
            (None, None) => Some(store.clone()),
        }
    }

    /// The store in which it is marked read. For an agent outside any project, that is not the same.
    fn store_of_readers(&self, question: &Question, store: &Store) -> Option<Store> {
        match question.copied_to {
            Some(id) if question.message.to_agent.is_none() => self.stores.any(id, None),
            _ => self.asked_store(question, store),
        }
    }

    fn look_up(&self, store: &Store, refs: &[&str]) -> Lookup {
        let journal =
            Dependency::journal(&store.file(StateFile::Journal), store.journal_fingerprint());
        let parts = self.impatient_client(store).questions_by_ref(refs);
        let parts = parts.inspect_err(|error| self.warn(error)).ok();
        Lookup {
            store: store.clone(),
            id: store.id().unwrap_or_default(),
            journal,
            parts: parts.map(|it| it.into_iter().map(|part| (part.key(), part)).collect()),
        }
    }

    fn assess_one(
        &self,
        question: Question,
        store: &Store,
        lookup: Option<&Lookup>,
        connected: &mut Connected,
    ) -> QuestionState {
        let mut state = QuestionState {
            store: store.clone(),
            question,
            status: Status::Answered,
            checkout: None,
            holders: Vec::new(),
            journal: lookup.map(|it| it.journal.clone()),
            has_uncopied_answer: false,
            is_deleted: false,
        };
        let question = &mut state.question;
        if question.reply.is_some() {
            return state;
        }
        let mut readers_store = store;
        if let Some(lookup) = lookup
            && let Some(parts) = &lookup.parts
        {
            let reference = question.message.reference.parse::<Reference>();
            let is_origin = reference.is_ok_and(|it| it.is_of(lookup.id));
            match parts.get(&question.key()) {
                Some(part) if is_origin || !part.readers.is_empty() => {
                    state.has_uncopied_answer = is_origin && part.reply.is_some();
                    (question.readers, readers_store) = (part.readers.clone(), &lookup.store);
                }
                part => state.is_deleted = is_origin && part.is_none(),
            }
        }
        let asked = self.asked_store(question, store);
        let is_out_of_sight = asked.is_none() && is_out_of_sight(&question.message);
        state.checkout = asked.filter(|it| it.project.is_some());
        let mut has_been_held = false;
        // Nothing here shows whether a guest still runs.
        for reader in question.readers.iter().filter(|reader| !reader.is_guest()) {
            if let Some(conversation) = reader.identity.conversation {
                has_been_held = true;
                let holder = connected.find(conversation, self.store_of(reader, readers_store));
                state.holders.extend(holder);
            }
        }
        let have_exited = has_been_held && state.holders.is_empty();
        let is_gone = state.checkout.is_none() && !is_out_of_sight;
        state.status = if have_exited || is_gone || state.is_deleted {
            Status::Ended
        } else if question.readers.is_empty() {
            Status::Unread
        } else {
            Status::Read
        };
        state
    }

    /// The address of whoever `state` is for.
    pub fn recipient(&self, state: &QuestionState) -> String {
        let Question { message, named, .. } = &state.question;
        let to = self.localize(message.clone(), &state.store).to;
        to.unwrap_or_else(|| self.project_address(message, &state.store, named.as_deref()))
    }
}

/// Whether `question` is for a checkout that has never been seen from here: one on another machine,
/// or one outside this container whose agent has written here.
fn is_out_of_sight(question: &Message) -> bool {
    match question.to_agent.as_ref().and_then(|it| it.path.as_ref()) {
        Some(Location::Local(root)) => {
            question.original.is_none() && !Repository::has_listed(&root.to_path())
        }
        elsewhere => elsewhere.is_some(),
    }
}

/// The error for a question that is waited on and is no longer stored.
pub(super) fn deleted(reference: &str) -> Error {
    let why = "deleted, by `tala prune` or with its project's journal, so no reply can come";
    Error::new(Code::Conflict, format!("message {reference}: {why}"))
}

impl QuestionState {
    pub fn is_open(&self) -> bool {
        matches!(self.status, Status::Unread | Status::Read)
    }

    /// Whether it is the reader's own, and has ended without the reader knowing.
    pub fn is_untold_end(&self) -> bool {
        self.status == Status::Ended && self.question.is_own && !self.question.is_settled
    }

    /// What notes that its sender has seen its answer, or with none, knows of its end.
    pub fn mark(&self) -> Mark {
        let Question { message, reply, .. } = &self.question;
        let sender = message.from_agent.as_ref().map(|it| it.identity.clone());
        let sender = sender.unwrap_or_else(|| Identity::bare(&message.sender));
        Mark::new(
            &Rc::new((self.store.clone(), sender)),
            reply.as_ref().unwrap_or(message),
        )
    }

    /// Why it has ended, to follow the address of its recipient.
    pub fn cause_of_end(&self) -> &'static str {
        match self.checkout {
            _ if self.is_deleted => "cannot answer, because the question has been deleted there",
            Some(_) => "has exited without answering",
            None if self.question.message.is_on_host() => {
                "has exited without answering, or its checkout is gone"
            }
            None => "cannot answer, because its checkout is gone",
        }
    }

    /// What has to change before it can end, apart from its own store.
    pub fn dependencies(&self) -> impl Iterator<Item = Dependency> {
        let checkout = self
            .checkout
            .iter()
            .map(|it| Dependency::checkout(&it.root));
        let holders = self.holders.iter().map(Record::dependency);
        checkout.chain(holders).chain(self.journal.clone())
    }
}
