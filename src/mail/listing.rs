//! `tala questions`: what is owed and awaited. It reads the journals themselves, and marks nothing.

use std::collections::BTreeMap;

use serde::Serialize;

use super::messenger::Messenger;
use super::sent::Sent;
use super::state::QuestionState;
use super::status::Assessor;
use crate::error::Result;
use crate::os::threads;
use crate::project::{CheckoutId, Store};
use crate::session::{Identity, Message, Party, QUESTION_LIFE, Question, SessionStore, Status};
use crate::time::Timestamp;
use crate::tools::Tool;

#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub sent: Sent,
    /// Whether the question itself is on another machine.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub copy: bool,
}

#[derive(Default)]
pub struct Listing {
    /// The oldest first.
    pub rows: Vec<Row>,
    /// Whether a store had to be left out.
    pub has_gap: bool,
}

struct Journal {
    store: Store,
    sessions: SessionStore,
    scope: Scope,
}

type Journals = BTreeMap<CheckoutId, Journal>;

/// Whose questions in a journal are listed.
enum Scope {
    /// It is only read for what its askers have been told.
    Nobody,
    Everyone,
    /// What this agent has asked or owes.
    Agent(Identity),
}

impl Messenger<'_> {
    /// The questions that are open, or whose askers have not been told otherwise: with `all` everyone's,
    /// in an agent's shell its own, and else this project's.
    pub fn list_questions(&self, all: bool) -> Result<Listing> {
        let mut listing = Listing::default();
        let journals = self.journals_to_list(all, &mut listing)?;
        let mut assessor = Assessor::new(self);
        for Journal {
            store, sessions, ..
        } in journals.values()
        {
            assessor.journals.insert(store.key(), sessions);
        }
        let mut rows = BTreeMap::new();
        for journal in journals.values() {
            let mut questions = journal.sessions.unsettled_questions()?;
            questions.retain(|it| self.is_in_scope(it, journal, &journals));
            for state in assessor.assess(questions, &journal.store) {
                if state.status().is_open() || is_yet_to_be_told(&state, journal, &mut assessor) {
                    let message = &state.question.message;
                    let mut sent = Sent::of(&state.question, &state.store, self);
                    sent.outcome = assessor.outcome(&state);
                    let copy = message.is_on_host();
                    let order = (message.sent_at(), message.id, state.question.key());
                    rows.insert(order, Row { sent, copy });
                }
            }
        }
        listing.rows.extend(rows.into_values());
        Ok(listing)
    }

    fn journals_to_list(&self, all: bool, listing: &mut Listing) -> Result<Journals> {
        let is_own_only = !all && Tool::owns_this_shell();
        let stores = match self.store(None) {
            _ if all => self.stores.in_reach()?,
            Ok(here) if !is_own_only => vec![here],
            _ => self.me()?.stores(),
        };
        let mut journals = self.read_journals(stores, listing);
        for Journal { store, scope, .. } in journals.values_mut() {
            let agent = match is_own_only {
                true => self
                    .caller()?
                    .map(|it| self.known_in(it, store))
                    .transpose()?,
                false => self.outsider(store)?,
            };
            *scope = agent.map_or(Scope::Everyone, Scope::Agent);
        }
        // Only an asker's own store knows what that has been told.
        let askers = journals
            .values()
            .flat_map(|it| it.sessions.asking_checkouts());
        let mut askers = BTreeMap::from_iter(askers);
        askers.retain(|id, _| !journals.contains_key(id));
        let stores = askers
            .iter()
            .filter_map(|(&id, it)| self.stores.present(id, it.path.local().as_deref()));
        journals.extend(self.read_journals(stores.collect(), listing));
        Ok(journals)
    }

    fn read_journals(&self, mut stores: Vec<Store>, listing: &mut Listing) -> Journals {
        stores.retain(|it| it.exists() && it.require_own().is_ok());
        let read = threads::map_large(&stores, SessionStore::read);
        let mut journals = Journals::new();
        for (store, sessions) in stores.into_iter().zip(read) {
            match sessions {
                Ok(sessions) => {
                    let (id, scope) = (sessions.checkout(), Scope::Nobody);
                    journals.insert(
                        id,
                        Journal {
                            store,
                            sessions,
                            scope,
                        },
                    );
                }
                Err(error) => {
                    listing.has_gap = true;
                    self.warn(error);
                }
            }
        }
        journals
    }

    /// Whether `question` is to be listed as `journal` has it. Where its asker's has it too, that counts.
    fn is_in_scope(&self, question: &Question, journal: &Journal, all: &Journals) -> bool {
        let message = &question.message;
        let copy_in = |other: &Journal| other.sessions.find(&message.reference.parse().ok()?);
        if !question.is_own {
            let asker = message
                .from_agent
                .as_ref()
                .and_then(|it| it.identity.visitor());
            let has_it =
                |it: &Journal| copy_in(it).is_some_and(|id| it.sessions.is_askers_store(id));
            let is_with_asker = match asker.and_then(|id| all.get(&id)) {
                Some(asker) => copy_in(asker).is_some(),
                None => all.values().any(has_it),
            };
            return !is_with_asker && self.fits(message, question, journal);
        }
        let asked = message
            .to_agent
            .as_ref()
            .and_then(|it| it.identity.visitor());
        let asked = asked.or(message.original.as_ref().map(|it| it.checkout));
        let fits_there = |other: &Journal| {
            let message = copy_in(other).and_then(|id| other.sessions.message(id).ok());
            message.is_some_and(|it| self.fits(&it, question, other))
        };
        self.fits(message, question, journal)
            || asked.and_then(|id| all.get(&id)).is_some_and(fits_there)
    }

    /// Whether `question`, which is `message` in `journal`, is in the scope of that.
    fn fits(&self, message: &Message, question: &Question, journal: &Journal) -> bool {
        let agent = match &journal.scope {
            Scope::Nobody => return false,
            Scope::Everyone => return true,
            Scope::Agent(agent) => agent,
        };
        let me = self.me().ok();
        let earlier = me
            .and_then(|it| it.connection())
            .map_or(&[][..], |it| &it.earlier);
        let has_name = !me.is_some_and(|it| it.is_one_shot());
        let is_it = |party: &Party| match party.identity.conversation {
            Some(id) => agent.conversation == Some(id) || earlier.contains(&id),
            None => has_name && party.identity.borrowed().matches(agent.borrowed()),
        };
        let is_for_it = match &message.to_agent {
            Some(to) => is_it(to),
            None => {
                let is_here =
                    message.to.is_none() && message.original.is_none() && agent.visitor().is_none();
                is_here && has_name && question.named.as_ref().is_none_or(|it| *it == agent.name)
            }
        };
        message
            .via_agent
            .as_ref()
            .or(message.from_agent.as_ref())
            .is_some_and(is_it)
            || (is_for_it && question.reply.is_none())
    }
}

/// Whether the asker of `state`, which is closed, has not been told and still can be. One that has gone
/// is given a day, in which others see what has become of its questions.
fn is_yet_to_be_told(
    state: &QuestionState,
    journal: &Journal,
    assessor: &mut Assessor<'_>,
) -> bool {
    let Question {
        message,
        reply,
        is_own,
        ..
    } = &state.question;
    let last = reply.as_ref().unwrap_or(message).sent_at();
    if !is_own {
        return false;
    }
    let is_recent = last.age(Timestamp::now()) < QUESTION_LIFE;
    if is_recent && state.status() != Status::Cancelled {
        return true;
    }
    match message.sender_conversation() {
        Some(conversation) => assessor
            .connected
            .find(conversation, Some(&journal.store))
            .is_some(),
        None => !journal.store.is_gone(),
    }
}
