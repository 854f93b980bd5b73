//! Telling a sender of each agent that will not see a message at once.

use super::holders::is_recipient;
use super::messenger::Messenger;
use super::sent::Target;
use crate::agent::{self, Obstacle, Process, Record};
use crate::project::Store;
use crate::session::{Identity, Kind, Message, UnreadQuery};
use crate::tools::state::State;

const TO_SELF: &str = "that is the sender, who never gets its own messages";
const CHECKOUT_GONE: &str =
    "its checkout is gone or out of sight, so it gets the message only if it looks here";
const ELSEWHERE: &str =
    "on another machine, with no open question for this, so it gets it only when it next looks";
const CONVERSATION_ENDED: &str =
    "its conversation has ended, so it gets the message only if that is resumed";

impl Messenger<'_> {
    /// `message` has just been stored, and reaches `target`.
    pub(super) fn warn_of_delay(&self, target: &Target, message: &Message) {
        // Nobody is to be woken for a note, nor for the cancel of what they have not got.
        if matches!(message.kind, Kind::Note | Kind::Cancel) {
            return;
        }
        let delayed = |address: String, why: &str| self.warn(format_args!("{address}: {why}"));
        let address = || message.to.clone().unwrap_or_default();
        let (store, to) = match &message.to_agent {
            Some(party) if party.is_remote() => {
                if !self.is_awaited(message, &target.store) {
                    delayed(address(), ELSEWHERE);
                }
                return;
            }
            Some(party) => match self.store_of(party, &target.store) {
                Some(store) => (store, Some(party.identity.clone())),
                None => return delayed(address(), CHECKOUT_GONE),
            },
            // A bare name may be anyone, anywhere.
            None if message.to.is_some() => return,
            None => (
                target.store.clone(),
                target.agent.clone().map(Identity::bare),
            ),
        };
        if let Some(project) = store.project.as_ref().filter(|_| !self.is_here(&store)) {
            for warning in project.config_warnings() {
                self.warn(warning);
            }
        }
        let conversation = to.as_ref().and_then(|to| to.conversation);
        let mut connected = Record::around(&store);
        connected.retain(|record| {
            is_recipient(record, &store, to.as_ref()) && record.live_connection().is_some()
        });
        // No other process can matter then, so the process table is not read.
        let is_for_one_connected = to.is_some() && !connected.is_empty();
        for record in &connected {
            let home = store.sibling(&record.seat.store);
            let Some(home) = home.filter(|it| !self.is_speaker(it, &record.seat.name)) else {
                continue;
            };
            let state = match is_for_one_connected.then(|| agent::scan_one(record, &home)) {
                Some(Ok(Some(process))) => process.turn_state(),
                _ => self.turn_state_of(record),
            };
            if let Some(obstacle) = self.obstacle(record, &home, state, message, &target.store) {
                let address = self.address(&home, record.name());
                delayed(address, &consequence(obstacle));
            }
        }
        // Whoever has asked knows to look for the answer.
        if message.reply_to.is_none() && !is_for_one_connected {
            for agent in self.unconnected(&store, to.as_ref()) {
                let address = self.address(&store, agent.name());
                delayed(address, &consequence(Obstacle::NotConnected));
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

    /// Whether `message`, which `store` holds, is the reply to an open question, from whoever was
    /// asked.
    fn is_awaited(&self, message: &Message, store: &Store) -> bool {
        let query = UnreadQuery {
            after: message.reply_to,
            ..UnreadQuery::default()
        };
        let questions = || self.client(store).questions(&query).unwrap_or_default();
        message.reply_to.is_some()
            && questions()
                .iter()
                .any(|it| it.awaited.contains(&message.id))
    }

    /// What keeps the connected agent of `record`, whose turn is in `state`, from seeing `message` at
    /// once. `holder` holds that.
    fn obstacle(
        &self,
        record: &Record,
        home: &Store,
        state: State,
        message: &Message,
        holder: &Store,
    ) -> Option<Obstacle> {
        let sender = self.home().map(|own| &own.repository);
        if let Some(refusal) = record.refusal(home, sender)
            && !self.is_awaited(message, holder)
        {
            return Some(refusal);
        }
        let obstacle = record.obstacle(state)?;
        let connection = record.reload().ok()??.connection?;
        let turn = connection.turn;
        // A turn is prolonged once, so a tool that is never woken may miss what comes after that.
        let is_woken = !record.is_never_woken();
        let has_next_step = state == State::Working && (is_woken || turn.wakes == 0);
        let has_it = turn.wakes > 0 && turn.since >= message.timestamp;
        match obstacle {
            Obstacle::NoWaiter if has_next_step || has_it => None,
            Obstacle::Braked if turn.is_notified || has_it => None,
            _ => Some(obstacle),
        }
    }

    /// The state that `ps` shows for the agent of `record`, or if it is not listed, that of its
    /// hooks.
    pub(super) fn state_of(&self, record: &Record) -> State {
        match (self.listed(record), &record.connection) {
            (Some(listed), _) => listed.state,
            (None, Some(connection)) if connection.process.is_suspended() => State::Suspended,
            (None, Some(connection)) => connection.turn.state,
            (None, None) => State::Unknown,
        }
    }

    /// The same, but idle whenever its turn is over.
    pub(super) fn turn_state_of(&self, record: &Record) -> State {
        self.listed(record)
            .map_or_else(|| self.state_of(record), Process::turn_state)
    }

    fn listed(&self, record: &Record) -> Option<&Process> {
        let is_it = |it: &&Process| it.record.as_ref().is_some_and(|it| it.path == record.path);
        self.running_agents().iter().find(is_it)
    }

    fn running_agents(&self) -> &[Process] {
        self.book.here.running().map_or(&[], |it| &it.agents)
    }

    /// The agents of `store` that have no hooks and are not the speaker: those that are `to`, or all.
    pub(super) fn unconnected(&self, store: &Store, to: Option<&Identity>) -> Vec<&Process> {
        let is_it = |agent: &&Process| {
            agent.project.is_some()
                && agent.project == store.project
                && agent.connection().is_none()
                && to.is_none_or(|to| to.name == agent.mail_name())
                && !self.is_own_process(agent)
        };
        self.running_agents().iter().filter(is_it).collect()
    }

    pub(super) fn is_speaker(&self, store: &Store, name: &str) -> bool {
        self.home() == Some(store) && self.identity().is_ok_and(|own| own.name == name)
    }

    pub(super) fn is_own_process(&self, agent: &Process) -> bool {
        let project = agent.project.as_ref();
        project.is_some_and(|it| self.is_speaker(&it.store(), &agent.mail_name()))
    }

    fn warn_unless_running(&self, store: &Store, name: &str) {
        let Ok(machine) = self.book.here.running() else {
            return;
        };
        if machine.hides_agents {
            return;
        }
        let mut running = Vec::new();
        let is_there = |it: &&Process| it.project == store.project;
        for agent in machine.agents.iter().filter(is_there) {
            if agent.mail_name() == name {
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

pub(super) fn cause(obstacle: &Obstacle) -> &str {
    cause_and_time(obstacle).0
}

fn consequence(obstacle: Obstacle) -> String {
    let (cause, when) = cause_and_time(&obstacle);
    format!("{cause}, so it gets the message {when}")
}

fn cause_and_time(obstacle: &Obstacle) -> (&str, &'static str) {
    match obstacle {
        Obstacle::NotConnected => ("not connected", "when it runs `tala wait`"),
        Obstacle::Refused(setting) => (setting.as_str(), "only if it runs `tala wait`"),
        Obstacle::Braked => ("has reached its wake_limit", "after its user's next prompt"),
        Obstacle::Suspended => ("suspended", "when it goes on"),
        Obstacle::Waiting => ("waits for its user", "once they have answered"),
        Obstacle::Interrupted => ("interrupted by its user", "with their next prompt"),
        Obstacle::NoWaiter => ("cannot be woken", "at its next turn"),
    }
}
