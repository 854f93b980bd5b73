//! Gathering the facts of a question. Its status is not stored: it follows from the asker's store,
//! which has the replies, from the recipient's, which knows who has got it, and from who runs.

use std::collections::HashMap;
use std::ffi::OsStr;

use super::holders::{Connected, Watched};
use super::inbox::{Inbox, Source};
use super::messenger::Messenger;
use super::outlook::Outlook;
use super::progress::{Facts, Holder, progress};
use super::state::QuestionState;
use crate::agent::{ConversationId, Dependency, Record};
use crate::error::{Code, Error, Result};
use crate::project::{CheckoutId, Repository, StateFile, Store};
use crate::session::{Location, Message, QUESTION_LIFE, Question, Reference, SessionStore, Status};
use crate::time::Timestamp;

/// What another store knows of some questions, by their refs and the agents that they name.
struct Lookup {
    store: Store,
    id: CheckoutId,
    journal: Dependency,
    /// `None` if it cannot be read.
    parts: Option<HashMap<(String, Option<String>), Question>>,
}

/// One look at the machine, for any number of questions.
pub struct Assessor<'a> {
    pub(super) messenger: &'a Messenger<'a>,
    pub(super) connected: Connected,
    /// The journals that the caller has read already, by the keys of their stores.
    pub(super) journals: HashMap<&'a OsStr, &'a SessionStore>,
    /// For each agent that has stopped and has been looked into, whether it will go on. `None` where
    /// that is not asked, as of the agents that those wait for.
    outlooks: Option<HashMap<ConversationId, Outlook>>,
}

impl Messenger<'_> {
    /// How the questions stand that `read` gets from `store`, for an asker who will act on that.
    pub fn question_states(
        &self,
        store: &Store,
        read: impl Fn() -> Result<Vec<Question>>,
    ) -> Result<Vec<QuestionState>> {
        self.confirm_states(read()?, store, read)
    }

    /// The same for `questions` that it has just got.
    ///
    /// An agent may have replied and stopped since they were read, or from where no copy comes. So a
    /// stall or an end counts only if there is no new reply after that has been fetched.
    fn confirm_states(
        &self,
        mut questions: Vec<Question>,
        store: &Store,
        read: impl Fn() -> Result<Vec<Question>>,
    ) -> Result<Vec<QuestionState>> {
        loop {
            let mut states = Assessor::new(self).assess(questions, store);
            let is_in_doubt = |it: &QuestionState| it.has_uncopied_reply || it.is_news();
            if !states.iter().any(is_in_doubt) {
                return Ok(states);
            }
            let (mut fetched, mut known) = (HashMap::new(), HashMap::new());
            let replies = |it: &Question| (it.reply.is_some(), it.awaited.len(), it.notes.len());
            for state in states.iter_mut().filter(|it| is_in_doubt(it)) {
                known.insert(state.question.key(), replies(&state.question));
                let Some(original) = &state.question.message.original else {
                    continue;
                };
                let fetch = || {
                    let fetched = self.origin_of(original).map(|it| self.fetch(store, &it));
                    fetched
                        .transpose()
                        .inspect_err(|error| self.warn(error))
                        .is_ok()
                };
                if !*fetched.entry(original.checkout).or_insert_with(fetch) {
                    state.progress = Status::Read.into();
                    state
                        .dependencies
                        .push(Dependency::Before(Timestamp::now()));
                }
            }
            questions = read()?;
            let is_same = |it: &&Question| known.get(&it.key()) == Some(&replies(it));
            if questions.iter().filter(is_same).count() == known.len() {
                return Ok(states);
            }
        }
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

    /// The store of the checkout that `question` of `store` is for.
    pub(super) fn asked_store(&self, question: &Question, store: &Store) -> Option<Store> {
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
}

impl Inbox<'_> {
    /// The speaker's own questions that it does not know to be closed, and those that it has got and
    /// that are not closed.
    pub fn questions(&mut self) -> Result<(Vec<QuestionState>, Vec<Message>)> {
        let (messenger, mut asked, mut owed) = (self.messenger, Vec::new(), Vec::new());
        for Source { store, query, .. } in self.with_stakes()? {
            let read = || messenger.client(store).questions(query);
            let (own, mut got): (Vec<_>, Vec<_>) = read()?.into_iter().partition(|it| it.is_own);
            got.dedup_by_key(|it| it.message.id);
            owed.extend(
                got.into_iter()
                    .map(|it| messenger.localize(it.message, store)),
            );
            let read_own = || Ok(read()?.into_iter().filter(|it| it.is_own).collect());
            asked.extend(messenger.confirm_states(own, store, read_own)?);
        }
        Ok((asked, owed))
    }
}

impl<'a> Assessor<'a> {
    pub fn new(messenger: &'a Messenger<'a>) -> Self {
        Self {
            messenger,
            connected: Connected::default(),
            journals: HashMap::new(),
            outlooks: Some(HashMap::new()),
        }
    }

    /// How `questions`, which `store` holds, stand.
    pub(super) fn assess(&mut self, questions: Vec<Question>, store: &Store) -> Vec<QuestionState> {
        let elsewhere = |question: &Question| {
            let is_open = question.reply.is_none() && question.is_own;
            let other = is_open.then(|| self.messenger.store_of_readers(question, store))?;
            other.filter(|it| it != store)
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
            self.assess_one(question, store, lookup)
        };
        questions.into_iter().zip(others).map(assess).collect()
    }

    fn look_up(&self, store: &Store, refs: &[&str]) -> Lookup {
        let journal = Dependency::file(&store.file(StateFile::Journal));
        let parts = match self.journals.get(store.key()) {
            Some(sessions) => {
                sessions.questions_by_ref(&Vec::from_iter(refs.iter().flat_map(|it| it.parse())))
            }
            None => self
                .messenger
                .impatient_client(store)
                .questions_by_ref(refs),
        };
        let parts = parts.inspect_err(|error| self.messenger.warn(error)).ok();
        Lookup {
            store: store.clone(),
            id: store.id().unwrap_or_default(),
            journal,
            parts: parts.map(|it| it.into_iter().map(|part| (part.key(), part)).collect()),
        }
    }

    fn assess_one(
        &mut self,
        question: Question,
        store: &Store,
        lookup: Option<&Lookup>,
    ) -> QuestionState {
        let mut facts = Facts {
            closed_by: question.reply.as_ref().map(|it| it.kind),
            told: question.told.clone(),
            report: question.report.clone().map(|it| it.0),
            ..Facts::default()
        };
        let mut state = QuestionState {
            store: store.clone(),
            question,
            progress: Status::Unread.into(),
            checkout: None,
            holders: Vec::new(),
            dependencies: Vec::from_iter(lookup.map(|it| it.journal.clone())),
            has_uncopied_reply: false,
            is_deleted: false,
        };
        if facts.closed_by.is_none() {
            let readers_store = lookup
                .filter(|it| it.add_to(&mut state))
                .map_or(store, |it| &it.store);
            let question = &state.question;
            let asked = self.messenger.asked_store(question, store);
            let is_out_of_sight = asked.is_none() && is_out_of_sight(&question.message);
            state.checkout = asked.filter(|it| it.project.is_some());
            let last_heard = question
                .report
                .as_ref()
                .map_or(question.message.sent_at(), |it| it.1);
            facts.is_old = last_heard.age(Timestamp::now()) >= QUESTION_LIFE;
            facts.is_read = !question.readers.is_empty();
            state.is_deleted |= question.message.is_stub();
            facts.is_deleted = state.is_deleted;
            facts.is_checkout_gone = state.checkout.is_none() && !is_out_of_sight;
            self.add_agents(&mut facts, &mut state, readers_store);
        }
        state.progress = progress(&facts);
        state
    }

    /// Enters who has the question of `state`, whose readers are as `readers_store` names them.
    fn add_agents(&mut self, facts: &mut Facts, state: &mut QuestionState, readers_store: &Store) {
        let question = &state.question;
        let mut conversations = Vec::new();
        if let Some(checkout) = &state.checkout {
            state
                .dependencies
                .push(Dependency::checkout(&checkout.root));
            let addressee = question.recipient().and_then(|it| it.conversation);
            conversations.extend(addressee.map(|it| (it, Some(checkout.clone()))));
        }
        // Nothing here shows whether a guest still runs.
        for reader in question.readers.iter().filter(|reader| !reader.is_guest()) {
            if let Some(conversation) = reader.identity.conversation
                && conversations.iter().all(|it| it.0 != conversation)
            {
                conversations.push((conversation, self.messenger.store_of(reader, readers_store)));
            }
        }
        for (conversation, near) in conversations {
            facts
                .holders
                .push(match self.connected.find(conversation, near.as_ref()) {
                    Some(agent) => {
                        state.holders.push(agent.record.clone());
                        self.holder(&agent, question, &mut state.dependencies)
                    }
                    None => self.connected.fate(conversation),
                });
        }
        let Some(checkout) = state.checkout.as_ref().filter(|_| facts.holders.is_empty()) else {
            return;
        };
        if !facts.is_read {
            let recipients = self.connected.recipients(checkout, question);
            for conversation in recipients.iter().filter_map(Record::conversation) {
                if let Some(agent) = self.connected.find(conversation, Some(checkout)) {
                    let prospect = self.holder(&agent, question, &mut state.dependencies);
                    facts.prospects.push(prospect);
                }
            }
        } else if facts.is_old {
            // Only the process table shows an agent that has no hooks.
            let agents = self
                .messenger
                .unconnected(checkout, question.recipient().as_ref());
            if agents.iter().any(|it| question.is_read_by(&it.mail_name())) {
                facts.holders.push(Holder::Busy);
            }
        }
    }

    /// What `agent` is doing about `question`. Adds what that depends on to `dependencies`.
    fn holder(
        &mut self,
        agent: &Watched,
        question: &Question,
        dependencies: &mut Vec<Dependency>,
    ) -> Holder {
        dependencies.extend(agent.dependencies.iter().cloned());
        let Some(stop) = agent.stop(question) else {
            return Holder::Busy;
        };
        let hooks = agent.record.connection.as_ref().and_then(|it| it.hooks());
        // Where no hook can keep a turn from ending, the reminder is yet to begin one.
        let is_due_reminder =
            stop.is_due_reminder() && hooks.is_some_and(|it| it.prolong.is_none());
        if is_due_reminder && agent.record.may_be_woken() {
            return Holder::Busy;
        }
        if stop.stall().is_some()
            && let Some(outlooks) = &mut self.outlooks
            && let Some(id) = agent.record.conversation()
        {
            let outlook = outlooks
                .entry(id)
                .or_insert_with(|| Outlook::of(agent, self.messenger, assess_without_outlooks));
            dependencies.extend(outlook.dependencies.iter().cloned());
            if outlook.is_hopeful_for(&question.message) {
                return Holder::Busy;
            }
        }
        Holder::Stopped(stop)
    }
}

/// How `questions` stand if each agent that has stopped is taken for stalled, whatever that awaits.
fn assess_without_outlooks(
    messenger: &Messenger<'_>,
    questions: Vec<Question>,
    store: &Store,
) -> Vec<QuestionState> {
    let mut assessor = Assessor::new(messenger);
    assessor.outlooks = None;
    assessor.assess(questions, store)
}

impl Lookup {
    /// Adds what it knows to `state`, and says whether that now has its readers.
    fn add_to(&self, state: &mut QuestionState) -> bool {
        let (Some(parts), question) = (&self.parts, &mut state.question) else {
            return false;
        };
        let reference = question.message.reference.parse::<Reference>();
        let is_origin = reference.is_ok_and(|it| it.is_of(self.id));
        let part = parts.get(&question.key());
        state.is_deleted = is_origin && part.is_none();
        let Some(part) = part.filter(|it| is_origin || !it.readers.is_empty()) else {
            return false;
        };
        let has_more = part.reply.is_some() || part.awaited.len() > question.awaited.len();
        state.has_uncopied_reply = is_origin && has_more;
        question.readers.clone_from(&part.readers);
        true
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
