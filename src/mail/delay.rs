//! Telling a sender of each agent that will not see a message at once.

use super::messenger::Messenger;
use super::send::Target;
use super::warning::{Delay, Warning};
use crate::agent::Record;
use crate::project::Store;
use crate::session::{Identity, Message};
use crate::tools::state::State;

impl Messenger<'_> {
    /// `message` has just been stored, and reaches `target`.
    pub(super) fn warn_of_delay(&self, target: &Target, message: &Message) {
        let delayed = |address, delay| self.warn(Warning::Delayed { address, delay });
        let address = || message.to.clone().unwrap_or_default();
        let (store, to) = match &message.to_agent {
            Some(party) => (
                self.store_of(party, &target.store),
                Some(party.identity.clone()),
            ),
            // A bare name may be anyone, anywhere.
            None if message.to.is_some() => return,
            None => (
                Some(target.store.clone()),
                target.agent.clone().map(Identity::bare),
            ),
        };
        let Some(store) = store else {
            return delayed(address(), Delay::CheckoutGone);
        };
        let conversation = to.as_ref().and_then(|to| to.conversation);
        let is_for = |record: &Record| match (conversation, &to) {
            (Some(_), _) => record.conversation() == conversation,
            (None, Some(to)) => record.names_in(&store).any(|name| name == to.name),
            (None, None) => record.seat.store == store.name(),
        };
        let mut connected = Record::around(&store);
        connected.retain(|record| is_for(record) && record.live_connection().is_some());
        for record in &connected {
            if let Some(home) = store.sibling(&record.seat.store)
                && !self.is_speaker(&home, &record.seat.name)
                && let Some(delay) = delay_of(record, message)
            {
                delayed(self.address(&home, Some(&record.seat.name)), delay);
            }
        }
        match &target.agent {
            Some(name) if self.is_speaker(&store, name) => {
                delayed(self.address(&store, Some(name)), Delay::ToSelf)
            }
            _ if !connected.is_empty() => {}
            _ if conversation.is_some() => delayed(address(), Delay::ConversationEnded),
            _ if store.project.is_none() => delayed(address(), Delay::CheckoutGone),
            Some(name) => self.warn_unless_running(&store, name),
            None => {}
        }
    }

    fn is_speaker(&self, store: &Store, name: &str) -> bool {
        self.me().is_ok_and(|me| me.home.as_ref() == Some(store))
            && self.identity().is_ok_and(|own| own.name == name)
    }

    fn warn_unless_running(&self, store: &Store, name: &str) {
        let Ok(machine) = self.book.here.running() else {
            return;
        };
        let own_name = store.project_name().unwrap_or_default();
        let mut running = Vec::new();
        for agent in machine
            .agents
            .iter()
            .filter(|it| it.project == store.project)
        {
            if agent.name().unwrap_or(&own_name) == name {
                return;
            }
            let address = self.address(store, agent.name());
            if !running.contains(&address) {
                running.push(address);
            }
        }
        let (address, delay) = (self.address(store, Some(name)), Delay::NotRunning(running));
        self.warn(Warning::Delayed { address, delay });
    }
}

/// What keeps the connected agent of `record` from seeing `message` at once.
fn delay_of(record: &Record, message: &Message) -> Option<Delay> {
    // A waiter records that it has woken its agent, and only then ends.
    let has_waiter = record.has_waiter();
    let connection = record.reload().ok()??.connection?;
    let turn = connection.turn;
    if turn.is_notified || turn.since >= message.timestamp {
        None
    } else if turn.is_braked {
        Some(Delay::Braked)
    } else if connection.process.is_suspended() {
        Some(Delay::Suspended)
    } else if turn.state != State::Working && !has_waiter {
        Some(Delay::NotWoken)
    } else {
        None
    }
}
