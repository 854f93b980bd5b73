//! Telling a sender of each agent that will not see a message at once.

use super::messenger::Messenger;
use super::send::Target;
use crate::agent::Record;
use crate::project::Store;
use crate::session::{Identity, Message};
use crate::tools::state::State;

const TO_SELF: &str = "that is the sender, who never gets its own messages";
const CHECKOUT_GONE: &str = "its checkout is gone or out of sight, so it may never get the message";
const CONVERSATION_ENDED: &str =
    "the conversation that asked has ended, so it gets the answer if it is resumed";

impl Messenger<'_> {
    /// `message` has just been stored, and reaches `target`.
    pub(super) fn warn_of_delay(&self, target: &Target, message: &Message) {
        let delayed = |address: String, why| self.warn(format_args!("{address}: {why}"));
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
            return delayed(address(), CHECKOUT_GONE);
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
                delayed(self.address(&store, Some(name)), TO_SELF)
            }
            _ if !connected.is_empty() => {}
            _ if conversation.is_some() => delayed(address(), CONVERSATION_ENDED),
            _ if store.project.is_none() => delayed(address(), CHECKOUT_GONE),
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
        let others = if running.is_empty() {
            "no agent runs there now".into()
        } else {
            format!("running there now: {}", running.join(", "))
        };
        self.warn(format_args!(
            "{}: not running, so it gets the message when it next runs; {others}",
            self.address(store, Some(name))
        ));
    }
}

/// What keeps the connected agent of `record` from seeing `message` at once.
fn delay_of(record: &Record, message: &Message) -> Option<&'static str> {
    // A waiter records that it has woken its agent, and only then ends.
    let has_waiter = record.has_waiter();
    let connection = record.reload().ok()??.connection?;
    let turn = connection.turn;
    if turn.is_notified || turn.since >= message.timestamp {
        None
    } else if turn.is_braked {
        Some("has reached its wake_limit, so it gets the message after its user's next prompt")
    } else if connection.process.is_suspended() {
        Some("suspended, so it gets the message when it goes on")
    } else if turn.state != State::Working && !has_waiter {
        Some("cannot be woken, so it gets the message at its next turn")
    } else {
        None
    }
}
