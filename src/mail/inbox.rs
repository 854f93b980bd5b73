//! An agent's unread messages. `wait`, the hooks and `ps` all use it.
//!
//! They are in its own store. An agent that has moved to another worktree also reads the stores that
//! it has had before. A daemon is asked only if a glance at its journal shows a message.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use super::handover::{Handover, Mark};
use super::messenger::Messenger;
use crate::client::peek;
use crate::error::Result;
use crate::project::{Accept, Store};
use crate::session::{
    Checkout, Glance, Identity, Kind, Message, QUESTION_LIFE, Question, Status, UnreadQuery,
};

/// A message, as it is shown.
pub struct Received {
    pub message: Message,
    /// The path of the project whose session has it.
    pub project: PathBuf,
    pub mark: Mark,
    /// Whether it is for a conversation that the reader's has replaced, so that it is only mentioned.
    pub is_for_earlier: bool,
    pub caveat: Option<Caveat>,
}

/// What has become of a question before its reader has got it.
#[derive(Clone, Copy, PartialEq)]
pub enum Caveat {
    /// It is for everyone, and another has been quicker.
    Closed,
    /// Its asker has been told that no answer will come.
    GivenUp,
}

impl Caveat {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Closed => "Another has closed it already, so it needs no answer.",
            Self::GivenUp => {
                "Its asker was told not to wait, and may have given the work to another. Ask back before you begin."
            }
        }
    }
}

/// A store, and what an agent looks for in it.
pub struct Source {
    pub store: Store,
    pub query: UnreadQuery,
    /// The last glance at it, and the fingerprint that its journal had then.
    glance: Option<(Glance, String)>,
}

impl Source {
    pub fn new(store: Store, mut query: UnreadQuery, messenger: &Messenger<'_>) -> Result<Self> {
        messenger.keep_to_own(&mut query, &store)?;
        let glance = None;
        Ok(Self {
            store,
            query,
            glance,
        })
    }
}

/// The sums of the glances at an agent's stores.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub unread: usize,
    /// Those that are no notes.
    pub waking: usize,
    pub stale: usize,
    pub owes: usize,
    pub awaits: usize,
}

pub struct Inbox<'a> {
    pub messenger: &'a Messenger<'a>,
    accept: Accept,
    pub(super) sources: Vec<Source>,
}

impl<'a> Inbox<'a> {
    /// What reaches the speaker by itself if it is connected, and else what `tala wait` would print.
    pub fn of(messenger: &'a Messenger<'a>) -> Result<Self> {
        let me = messenger.me()?;
        let mut sources: Vec<Source> = Vec::new();
        let mut seats = Vec::from_iter(messenger.own_store().map(|store| (store, None)));
        for (store, name, is_held) in me.former_seats() {
            seats.push((store, is_held.then_some(name)));
        }
        for (store, held_name) in seats {
            let mut query = messenger.query(&store)?;
            // A former name that it does not hold may be another agent's by now.
            if held_name.is_some() {
                query.reader = Identity::of(&store, held_name)?;
            }
            let mut earlier = sources.iter().filter(|it| it.store == store).peekable();
            // Only the first query of a store names the conversation, or its answers would come twice.
            query.reader.conversation = me.conversation().filter(|_| earlier.peek().is_none());
            let name = |it: &UnreadQuery| (it.reader.name.clone(), it.reader.checkout);
            if !earlier.any(|it| name(&it.query) == name(&query)) {
                query.joined = !sources.is_empty() || me.home.is_none();
                query.only_local = me.connection().is_some();
                sources.push(Source::new(store, query, messenger)?);
            }
        }
        let accept = Accept::All;
        Ok(Self {
            messenger,
            accept,
            sources,
        })
    }

    /// The part of it that a hook may hand over, and what has come for the conversations before a clear.
    pub fn for_hooks(mut self, accept: Accept) -> Self {
        let connection = self.messenger.me().ok().and_then(|me| me.connection());
        for Source { query, .. } in &mut self.sources {
            query.only_from = (accept != Accept::All).then(Vec::new);
            query.not_before = query.started_at.map(|it| it.minus(QUESTION_LIFE));
            if query.reader.conversation.is_some() {
                query.earlier = connection.map(|it| it.earlier.clone()).unwrap_or_default();
            }
        }
        Self { accept, ..self }
    }

    /// Its notes and questions, which a wait for answers looks out for. A connected agent gets only what a
    /// hook would hand over.
    pub(super) fn of_interruptions(mut self) -> Self {
        if let Ok(me) = self.messenger.me()
            && let (Some(connection), Some(home)) = (me.connection(), &me.home)
        {
            self = self.for_hooks(connection.consent(home).0);
        }
        for Source { query, .. } in &mut self.sources {
            query.kinds = Some(vec![Kind::Note, Kind::Question]);
            query.earlier.clear();
        }
        self
    }

    /// How much it has. It starts no daemon.
    pub fn counts(&mut self) -> Result<Counts> {
        self.glance(peek::glance)
    }

    /// The same, but for a long journal it would sooner start the daemon than replay that.
    pub fn counts_soon(&mut self) -> Result<Counts> {
        let messenger = self.messenger;
        self.glance(|store, query| messenger.client(store).glance(query))
    }

    pub fn is_empty(&mut self) -> Result<bool> {
        Ok(self.counts_soon()?.unread == 0)
    }

    /// Whether it has nothing that would wake the speaker.
    pub fn is_quiet(&mut self) -> Result<bool> {
        Ok(self.counts_soon()?.waking == 0)
    }

    /// Those of its stores in which the speaker has asked or got a question that is not settled.
    pub(super) fn with_stakes(&mut self) -> Result<impl Iterator<Item = &Source>> {
        self.counts_soon()?;
        let has_stake = |it: &&Source| it.glance.as_ref().is_some_and(|it| it.0.has_stake);
        Ok(self.sources.iter().filter(has_stake))
    }

    /// Whether the last glance has found a message that it does not accept.
    pub fn has_refused(&self) -> bool {
        let mut glances = self.sources.iter().flat_map(|it| &it.glance);
        glances.any(|(glance, _)| !glance.refused.is_empty())
    }

    /// Has `look` glance at each journal that has changed, and returns the sums.
    fn glance(&mut self, look: impl Fn(&Store, &UnreadQuery) -> Result<Glance>) -> Result<Counts> {
        for Source {
            store,
            query,
            glance,
        } in &mut self.sources
        {
            let journal = store.journal_fingerprint();
            if glance.as_ref().is_some_and(|(_, then)| *then == journal) {
                continue;
            }
            let mut now = look(store, query)?;
            // A repository may have had thousands of checkouts, so only the senders' are checked.
            let senders = now.refused.iter().flatten().copied();
            let is_accepted =
                |it: &Checkout| self.accept == Accept::Repository && is_sibling(*it, store);
            let accepted = Vec::from_iter(senders.filter(is_accepted));
            if !accepted.is_empty() {
                query.only_from.get_or_insert_default().extend(accepted);
                now = look(store, query)?;
            }
            *glance = Some((now, journal));
        }
        let mut counts = Counts::default();
        for (glance, _) in self.sources.iter().flat_map(|it| &it.glance) {
            counts.unread += glance.count;
            counts.waking += glance.count.saturating_sub(glance.notes);
            counts.stale += glance.stale;
            counts.owes += glance.owes;
            counts.awaits += glance.awaits;
        }
        Ok(counts)
    }

    /// Marks read each question that was cancelled while it was being handed over. It is in no batch any
    /// more, and only an agent that has read it gets the cancel.
    pub fn mark_overtaken(&self) -> Result<()> {
        if !self.messenger.has_unmarked()? {
            return Ok(());
        }
        let handover = Handover::begin(self.messenger, None, None)?;
        let conversation = self.messenger.me()?.conversation();
        let (refs, mut marks) = (handover.unmarked(), Vec::new());
        for Source { store, query, .. } in self.sources.iter().filter(|_| !refs.is_empty()) {
            let reader = Rc::new((store.clone(), query.reader.clone()));
            for question in self.messenger.client(store).questions_by_ref(&refs)? {
                // The notes under a former name stay, so it may be marked already.
                let mut readers = question.readers.iter();
                if question
                    .reply
                    .as_ref()
                    .is_some_and(|it| it.kind == Kind::Cancel)
                    && readers.all(|it| it.identity.conversation != conversation)
                {
                    marks.push(Mark::new(&reader, &question.message));
                }
            }
        }
        handover.finish(marks)
    }

    /// The next batch of what is this reader's to hand over, oldest first. It is empty at the end.
    pub fn next_batch(&mut self, handover: &mut Handover<'_>) -> Result<Vec<Received>> {
        let mut batches = Vec::new();
        for source in &mut self.sources {
            batches.push(
                next_batch(source, handover, self.messenger)?
                    .into_iter()
                    .peekable(),
            );
        }
        // They are merged and not sorted, so that a clock that was set back reorders no store's.
        let mut merged = Vec::new();
        loop {
            let times = batches
                .iter_mut()
                .map(|it| Some(it.peek()?.message.timestamp));
            let firsts = times
                .enumerate()
                .filter_map(|(index, at)| Some((at?, index)));
            let Some((_, index)) = firsts.min() else {
                return Ok(merged);
            };
            merged.extend(batches[index].next());
        }
    }
}

fn is_sibling(checkout: Checkout, store: &Store) -> bool {
    let Checkout::Visitor(id) = checkout else {
        return true;
    };
    let has_it = |stores: Vec<Store>| stores.iter().any(|it| it.has_id(id));
    has_it(store.repository.present_stores()) || has_it(store.repository.stores())
}

fn next_batch(
    source: &mut Source,
    handover: &mut Handover<'_>,
    messenger: &Messenger<'_>,
) -> Result<Vec<Received>> {
    let Source {
        store,
        query,
        glance,
    } = source;
    let reader = Rc::new((store.clone(), query.reader.clone()));
    let mut batch = Vec::new();
    while batch.is_empty()
        && let Some((glance, _)) = glance.as_mut().filter(|it| it.0.count > 0)
    {
        let messages = messenger.client(store).inbox(query, None)?;
        glance.count = glance.count.saturating_sub(messages.len());
        let Some(last) = messages.last() else { break };
        query.since = last.id;
        for mut message in messages {
            let mark = Mark::new(&reader, &message);
            if handover.admits(&mark) {
                message.repeat = handover.may_repeat(&mark);
                let to = message
                    .to_agent
                    .as_ref()
                    .and_then(|it| it.identity.conversation);
                let is_for_earlier = to.is_some_and(|it| query.earlier.contains(&it));
                let caveat = caveat(&message, store, query, messenger)?;
                let project = messenger.project_of(&message, store);
                let message = messenger.localize(message, store);
                batch.push(Received {
                    message,
                    project,
                    mark,
                    is_for_earlier,
                    caveat,
                });
            }
        }
    }
    Ok(batch)
}

/// The caveat, if any, on a `message` that `query` has found in `store`.
fn caveat(
    message: &Message,
    store: &Store,
    query: &UnreadQuery,
    messenger: &Messenger<'_>,
) -> Result<Option<Caveat>> {
    let refs = [message.reference.as_str()];
    if message.question && message.to.is_none() {
        let parts = messenger.client(store).questions_by_ref(&refs)?;
        if parts.iter().all(|it| it.reply.is_some()) {
            return Ok(Some(Caveat::Closed));
        }
    }
    // Only a question that has found its agent gone can have ended unread. A start may seem up to
    // two seconds early.
    if message.question
        && query.started_at > Some(message.sent_at().minus(Duration::from_secs(2)))
        && let Some(asker) = &message.from_agent
        && let Some(asked_from) = messenger.store_of(asker, store)
        && let Ok(parts) = messenger
            .impatient_client(&asked_from)
            .questions_by_ref(&refs)
    {
        let is_given_up = |it: &Question| {
            it.told
                .as_ref()
                .is_some_and(|it| it.status == Status::Ended)
        };
        return Ok(parts.iter().any(is_given_up).then_some(Caveat::GivenUp));
    }
    Ok(None)
}
