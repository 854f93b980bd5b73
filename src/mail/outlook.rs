//! Whether an agent that has stopped will go on by itself.

use super::holders::Watched;
use super::inbox::Inbox;
use super::messenger::Messenger;
use super::state::QuestionState;
use crate::agent::{Dependency, Me};
use crate::error::Result;
use crate::project::{StateFile, Store};
use crate::session::{Message, Question};
use crate::time::Timestamp;

/// Says how the questions stand that an agent has in a store.
type Assess = fn(&Messenger<'_>, Vec<Question>, &Store) -> Vec<QuestionState>;

#[derive(Default)]
pub struct Outlook {
    is_about_to_wake: bool,
    /// Its own questions that are pending, or have stalled without its knowing.
    awaited: Vec<QuestionState>,
    pub dependencies: Vec<Dependency>,
}

impl Outlook {
    pub fn of(agent: &Watched, asker: &Messenger<'_>, assess: Assess) -> Self {
        let mut outlook = Self::default();
        if let Err(error) = outlook.look_into(agent, asker, assess) {
            asker.warn(error);
        }
        // One of its hooks may be about to keep it going, or may have done so during this look.
        if agent.record.is_in_use() || !agent.dependencies.iter().all(Dependency::is_unchanged) {
            outlook.is_about_to_wake = true;
            outlook.dependencies = vec![Dependency::Before(Timestamp::now())];
        }
        outlook
    }

    /// Whether it may yet answer `question`. Waiting for what that asks back about is no reason.
    ///
    /// Agents that have all stopped may wait for each other in other ways too. Of their questions only
    /// a later one counts, so that the latest of such a ring stalls.
    pub fn is_hopeful_for(&self, question: &Message) -> bool {
        let counts = |state: &QuestionState| {
            let own = &state.question.message;
            question.reply_to_ref.as_ref() != Some(&own.reference)
                && (state.status().is_pending() || own.sent_at() > question.sent_at())
        };
        self.is_about_to_wake || self.awaited.iter().any(counts)
    }

    fn look_into(&mut self, agent: &Watched, asker: &Messenger<'_>, assess: Assess) -> Result<()> {
        let record = &agent.record;
        let home = agent.repository.store(&record.seat.store);
        let (Some(home), Some(connection)) = (home, &record.connection) else {
            return Ok(());
        };
        let (accept, _) = connection.consent(&home);
        let me = Me::recorded(home, record.clone());
        for store in me.stores() {
            self.dependencies
                .push(Dependency::file(&store.file(StateFile::Journal)));
        }
        let messenger = Messenger::of(me, asker.book, asker.patience);
        let mut inbox = Inbox::of(&messenger)?.for_hooks(accept);
        if record.may_be_woken() && !inbox.is_quiet()? {
            self.is_about_to_wake = true;
            return Ok(());
        }
        for source in inbox.with_stakes()? {
            let mut own = messenger.client(&source.store).questions(&source.query)?;
            own.retain(|it| it.is_own);
            for mut state in assess(&messenger, own, &source.store) {
                self.dependencies.append(&mut state.dependencies);
                if !state.status().is_open() {
                    self.is_about_to_wake |= state.is_news() && record.may_be_woken();
                } else if state.status().is_pending() || state.is_news() {
                    self.awaited.push(state);
                }
            }
        }
        Ok(())
    }
}
