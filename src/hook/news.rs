//! What there is to tell an agent: its messages, the ends of its questions, and the answers it owes.

use super::frame::{HookOutput, ROOM};
use crate::agent::Dependency;
use crate::error::Result;
use crate::mail::{Handover, Inbox, Mark, Messenger, QuestionState, Received, Status};

pub struct News<'a> {
    messenger: &'a Messenger<'a>,
    /// Its turn, if there is anything to hand over.
    handover: Option<Handover<'a>>,
    messages: Vec<Received>,
    /// Its own questions that have ended, of which it has not been told.
    ended: Vec<QuestionState>,
    /// The open questions that it has got.
    owed: Vec<QuestionState>,
    /// If there is nothing to hand over, what else than its own store has to change for there to be.
    pub dependencies: Option<Vec<Dependency>>,
    /// Whether there is a message that it does not accept.
    pub has_refused: bool,
}

impl<'a> News<'a> {
    pub fn fetch(mut inbox: Inbox<'a>) -> Result<Self> {
        let messenger = inbox.messenger;
        // Other projects hold up none of the messages that are here.
        let mut dependencies = inbox
            .is_empty()?
            .then(|| messenger.fetch_from_contacts())
            .flatten();
        let (mut ended, mut owed, mut watched) = (Vec::new(), Vec::new(), Vec::new());
        for state in inbox.questions()? {
            match state.status {
                Status::Answered => {}
                _ if !state.question.is_own => owed.push(state),
                Status::Ended => ended.extend(state.is_untold_end().then_some(state)),
                Status::Unread | Status::Read => watched.extend(state.dependencies()),
            }
        }
        let (mut handover, mut messages) = (None, Vec::new());
        if !inbox.is_empty()? || !ended.is_empty() {
            let turn = handover.insert(inbox.take_turn(None, None)?);
            messages = inbox.next_batch(turn)?;
            // A command may have told of these before this turn came.
            if !ended.is_empty() {
                ended = inbox.questions()?;
                ended.retain(|it| it.is_untold_end() && turn.admits(&it.mark()));
            }
            dependencies = None;
        }
        if let Some(all) = &mut dependencies {
            for dependency in watched {
                if !all.contains(&dependency) {
                    all.push(dependency);
                }
            }
        }
        Ok(Self {
            messenger,
            handover,
            messages,
            ended,
            owed,
            dependencies,
            has_refused: inbox.has_refused(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty() && self.ended.is_empty()
    }

    /// As many messages and ends as fit, which are noted as about to be written.
    pub fn offer(&mut self) -> (HookOutput, Vec<Mark>) {
        let (mut output, mut marks) = (HookOutput::default(), Vec::new());
        let messages = self
            .messages
            .iter()
            .map(|it| (HookOutput::of(&it.message, self.messenger), it.mark.clone()));
        let ends = self
            .ended
            .iter()
            .map(|it| (HookOutput::of_end(it, self.messenger), it.mark()));
        let mut all = messages.chain(ends);
        while output.for_model.len() < ROOM
            && let Some((more, mark)) = all.next()
        {
            output.add(more);
            marks.push(mark);
        }
        if let Some(handover) = &mut self.handover {
            handover.offer(&marks);
        }
        (output, marks)
    }

    pub fn note_shown(&mut self, marks: &[Mark]) {
        if let Some(handover) = &mut self.handover {
            handover.note_shown(marks.iter().map(|it| &it.reference));
        }
    }

    /// Ends the turn, in which what has these `marks` was written.
    pub fn finish(&mut self, marks: Vec<Mark>) -> Result<()> {
        self.handover.take().map_or(Ok(()), |it| it.finish(marks))
    }

    /// A reminder of each owed question that is not among those `given`, as far as they fit.
    pub fn reminders(&self, given: &[String]) -> HookOutput {
        let mut output = HookOutput::default();
        for owed in &self.owed {
            let reference = &owed.question.message.reference;
            if !given.contains(reference)
                && !output.refs.contains(reference)
                && output.for_model.len() < ROOM
            {
                output.add(HookOutput::of_debt(owed, self.messenger));
            }
        }
        output
    }
}
