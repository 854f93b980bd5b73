//! What there is to tell an agent: its messages, what has become of its questions, and what it owes.

use super::frame::{HookOutput, ROOM};
use crate::agent::{Connection, Dependency, Reminder};
use crate::error::Result;
use crate::mail::{Counts, Handover, Inbox, Mark, Messenger, QuestionState};
use crate::session::{Kind, Message};
use crate::time::Timestamp;

/// A briefing names so many questions of each sort.
const MOST_BRIEFED: usize = 8;

pub struct News<'a> {
    messenger: &'a Messenger<'a>,
    inbox: Inbox<'a>,
    pub counts: Counts,
    /// Its turn, once it has been offered something.
    handover: Option<Handover<'a>>,
    /// Its own questions that it does not know to be closed.
    asked: Vec<QuestionState>,
    /// The open questions that it has got.
    owed: Vec<Message>,
    /// If nothing would wake it, what else than its own store has to change for something to.
    pub dependencies: Option<Vec<Dependency>>,
}

/// As much news as fits.
#[derive(Default)]
pub struct Offer {
    pub output: HookOutput,
    pub marks: Vec<Mark>,
    messages: Vec<Message>,
}

impl<'a> News<'a> {
    pub fn fetch(mut inbox: Inbox<'a>) -> Result<Self> {
        let messenger = inbox.messenger;
        if let Err(error) = inbox.mark_overtaken() {
            messenger.warn(error);
        }
        // Other projects hold up none of the messages that are here.
        let contacts = inbox
            .is_quiet()?
            .then(|| messenger.fetch_from_contacts())
            .flatten();
        let (asked, owed) = inbox.questions()?;
        let counts = inbox.counts_soon()?;
        let is_quiet = counts.waking == 0 && !asked.iter().any(QuestionState::is_news);
        let mut dependencies = contacts.filter(|_| is_quiet);
        if let Some(all) = &mut dependencies {
            for dependency in asked.iter().flat_map(|it| &it.dependencies) {
                if !all.contains(dependency) {
                    all.push(dependency.clone());
                }
            }
        }
        Ok(Self {
            messenger,
            inbox,
            counts,
            handover: None,
            asked,
            owed,
            dependencies,
        })
    }

    /// Whether there is a message that it does not accept.
    pub fn has_refused(&self) -> bool {
        self.inbox.has_refused()
    }

    /// Takes its turn, and finds as much as fits of what is this reader's to hand over. For a wake,
    /// notes alone are nothing. A failure is only logged, so that the hook still says what else it has to.
    pub fn gather(&mut self, is_for_wake: bool) -> Offer {
        let offer = self.try_to_gather(is_for_wake);
        offer
            .inspect_err(|error| self.messenger.warn(error))
            .unwrap_or_default()
    }

    fn try_to_gather(&mut self, is_for_wake: bool) -> Result<Offer> {
        let has_outcome = self.asked.iter().any(QuestionState::is_news);
        let count = if is_for_wake {
            self.counts.waking
        } else {
            self.counts.unread
        };
        let mut offer = Offer::default();
        if count == 0 && !has_outcome {
            return Ok(offer);
        }
        self.dependencies = None;
        let handover = self
            .handover
            .insert(Handover::begin(self.messenger, None, None)?);
        let messages = self.inbox.next_batch(handover)?;
        // A command may have told of these before this turn came.
        if has_outcome {
            (self.asked, self.owed) = self.inbox.questions()?;
        }
        let outcomes = self.asked.iter().filter(|it| it.is_news());
        let mut outcomes = Vec::from_iter(outcomes.filter_map(|it| Some((it, it.mark()?))));
        outcomes.retain(|(_, mark)| handover.admits(mark));
        if is_for_wake
            && outcomes.is_empty()
            && messages.iter().all(|it| it.message.kind == Kind::Note)
        {
            return Ok(offer);
        }
        for received in messages {
            if offer.is_full() {
                break;
            }
            let about = received.message.reply_to_ref.as_ref();
            let is_about_owed = self.owed.iter().any(|it| Some(&it.reference) == about);
            offer.output.add(match received.is_for_earlier {
                true => HookOutput::of_earlier(&received.message, self.messenger),
                false => HookOutput::of(&received, is_about_owed, self.messenger),
            });
            offer.marks.push(received.mark);
            offer.messages.push(received.message);
        }
        for (state, mark) in outcomes {
            if !offer.is_full() {
                offer
                    .output
                    .add(HookOutput::of_outcome(state, self.messenger));
                offer.marks.push(mark);
            }
        }
        Ok(offer)
    }

    /// Notes that `offer` is about to be written for the agent of `connection`.
    pub fn offer(&mut self, offer: &Offer, connection: &mut Connection) {
        if let Some(handover) = &mut self.handover {
            handover.offer(&offer.marks);
        }
        connection.reminders.retain(|it| !offer.renews(it));
        if let Some(words) = &mut connection.last_words {
            let questions = offer
                .messages
                .iter()
                .filter(|it| it.question)
                .chain(&self.owed);
            let questions = questions.filter(|it| offer.is_all_from(&it.from));
            words.note_source(&Vec::from_iter(questions.map(|it| it.reference.clone())));
        }
    }

    pub fn note_shown(&mut self, marks: &[Mark]) {
        if let Some(handover) = &mut self.handover {
            handover.note_shown(marks.iter().map(|it| &it.key));
        }
    }

    /// Ends the turn, in which what has these `marks` was written.
    pub fn finish(&mut self, marks: Vec<Mark>) -> Result<()> {
        self.handover.take().map_or(Ok(()), |it| it.finish(marks))
    }

    /// The questions that it is due a reminder of, having been `given` those. It is due none of a
    /// question while it waits to hear what it has asked back.
    fn forgotten(&self, given: &[Reminder]) -> impl Iterator<Item = &Message> {
        self.owed.iter().filter(move |owed| {
            let asks_back = |it: &QuestionState| {
                it.status().is_pending()
                    && it.question.message.reply_to_ref.as_ref() == Some(&owed.reference)
            };
            given.iter().all(|it| it.question != owed.reference)
                && !self.asked.iter().any(asks_back)
        })
    }

    pub fn is_due_reminder(&self, given: &[Reminder]) -> bool {
        self.forgotten(given).next().is_some()
    }

    /// The reminders that it is due, as far as they fit. They are added to those `given`, from which
    /// those of closed questions go.
    pub fn remind(&self, given: &mut Vec<Reminder>) -> HookOutput {
        given.retain(|it| self.owed.iter().any(|owed| owed.reference == it.question));
        let mut output = HookOutput::default();
        for owed in Vec::from_iter(self.forgotten(&given.clone())) {
            if output.for_model.len() < ROOM {
                output.add(HookOutput::reminder_of(owed, self.messenger));
                given.push(Reminder {
                    question: owed.reference.clone(),
                    asker: owed.from.clone(),
                    at: Timestamp::now(),
                });
            }
        }
        output
    }

    /// What an agent needs to know that has just started, or has lost its memory.
    pub fn briefing(&self) -> HookOutput {
        let mut output = HookOutput::default();
        let awaited = Vec::from_iter(self.asked.iter().filter(|it| it.status().is_open()));
        for owed in self.owed.iter().take(MOST_BRIEFED) {
            output.add(HookOutput::briefing_on_owed(owed, self.messenger));
        }
        for state in awaited.iter().take(MOST_BRIEFED) {
            output.add(HookOutput::briefing_on_awaited(state, self.messenger));
        }
        if self.owed.len().max(awaited.len()) > MOST_BRIEFED {
            output.add(HookOutput::of_more_questions());
        }
        if self.counts.stale > 0 {
            output.add(HookOutput::of_stale(self.counts.stale));
        }
        output
    }
}

impl Offer {
    fn is_full(&self) -> bool {
        self.output.for_model.len() >= ROOM
    }

    /// Whether it has only messages, and only from this `sender`.
    fn is_all_from(&self, sender: &str) -> bool {
        self.marks.len() == self.messages.len() && self.messages.iter().all(|it| it.from == sender)
    }

    /// Whether it makes `reminder` worth giving again: the asker has written, or an answer has come that
    /// the agent may have been waiting for.
    fn renews(&self, reminder: &Reminder) -> bool {
        self.messages.iter().any(|message| match message.kind {
            Kind::Message => message.from == reminder.asker,
            Kind::Answer | Kind::Failure => true,
            Kind::Question | Kind::Note | Kind::Cancel => false,
        })
    }
}
