//! Looks at the agents again whenever they may have changed, for `ps --follow` and `ps --until`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::filter::agents_at;
use super::{AgentFilter, AgentRow};
use crate::address::AddressBook;
use crate::agent::{self, ChangeDetector, Me, Process, WAKE_PATIENCE};
use crate::discover::changes::{Change, compare};
use crate::error::{Code, Error, Result};
use crate::keyword::keyword_enum;
use crate::mail::{Inbox, Messenger};
use crate::os::sys;
use crate::time::{self, Timestamp};
use crate::tools::state::State;

/// How often it checks for a change.
pub const TICK: Duration = Duration::from_millis(170);

keyword_enum! {
    EventKind {
        Present = "present",
        Started = "started",
        Changed = "changed",
        Exited = "exited",
    }
}

/// A line of `ps --follow`.
#[derive(Deserialize, Serialize)]
pub struct Event {
    pub at: Timestamp,
    pub event: EventKind,
    #[serde(flatten)]
    pub row: AgentRow,
}

/// An agent as one look has shown it. Two are equal if no line is due between them.
struct Sighting {
    row: AgentRow,
    /// Whether its state meets the filter.
    is_wanted: bool,
    is_about_state: bool,
}

impl PartialEq for Sighting {
    fn eq(&self, other: &Self) -> bool {
        self.is_wanted == other.is_wanted
            && !has_changed(&json!(self.row), &json!(other.row), self.is_about_state)
    }
}

/// Whether a line is due between two rows of one agent. Under a filter that `is_about_state`, only
/// a new state counts, so that a notifier hears of each once.
pub fn has_changed(old: &Value, new: &Value, is_about_state: bool) -> bool {
    // A turn between two looks leaves a later `since`.
    const STATE: [&str; 2] = ["state", "since"];
    const SHORT: [&str; 3] = ["address", "branch", "unread"];
    const LONG: [&str; 6] = ["title", "waiting_for", "tty", "pane", "files", "overlaps"];
    let differs = |key: &&str| old[key] != new[key];
    STATE.iter().any(differs) || (!is_about_state && SHORT.iter().chain(&LONG).any(differs))
}

pub struct Follower<'a> {
    filter: &'a AgentFilter,
    book: &'a AddressBook,
    is_long: bool,
    changes: ChangeDetector,
    agents: Vec<Process>,
    /// By pid and birth. `None` before the first look.
    sightings: Option<BTreeMap<(u32, String), Sighting>>,
}

impl<'a> Follower<'a> {
    pub fn new(filter: &'a AgentFilter, book: &'a AddressBook, is_long: bool) -> Self {
        Self {
            filter,
            book,
            is_long,
            changes: ChangeDetector::default(),
            agents: Vec::new(),
            sightings: None,
        }
    }

    /// What has happened since the last call, which should be a [`TICK`] ago.
    pub fn events(&mut self) -> Result<Vec<Event>> {
        if !self.changes.has_changed() && !self.has_one_lasted() {
            return Ok(Vec::new());
        }
        let book = self.book.renewed();
        self.look(&book)?;
        let mut now = BTreeMap::new();
        let rows = AgentRow::listed(&self.agents, &book, self.is_long);
        for (agent, row) in self.agents.iter().zip(rows) {
            let sighting = Sighting {
                row,
                is_wanted: self.filter.admits_state_of(agent),
                is_about_state: self.filter.is_about_state(),
            };
            now.insert((agent.pid, agent.birth.clone()), sighting);
        }
        let (at, mut events) = (Timestamp::now(), Vec::new());
        for (_, change) in compare(self.sightings.as_ref().unwrap_or(&BTreeMap::new()), &now) {
            let (event, sighting) = match change {
                Change::Came(new) if self.sightings.is_none() => (EventKind::Present, new),
                Change::Came(new) => (EventKind::Started, new),
                Change::Differs(new) => (EventKind::Changed, new),
                Change::Gone(old) => (EventKind::Exited, old),
            };
            if sighting.is_wanted {
                let row = sighting.row.clone();
                events.push(Event { at, event, row });
            }
        }
        self.sightings = Some(now);
        Ok(events)
    }

    /// An agent that has been in scope is followed wherever it goes.
    fn look(&mut self, book: &AddressBook) -> Result<()> {
        // A worktree that an address names may be removed.
        let is_first = self.sightings.is_none();
        let on_error = |error| if is_first { Err(error) } else { Ok(Vec::new()) };
        let mut wanted = self.filter.in_scope(book, on_error)?;
        wanted.append(&mut self.agents);
        self.agents.clone_from(&book.here.running()?.agents);
        self.agents
            .retain(|agent| wanted.iter().any(|it| it.is(agent)));
        self.changes.attach(&self.agents, self.is_long);
        Ok(())
    }

    /// Whether the passing of time alone has made one meet `--for`.
    fn has_one_lasted(&self) -> bool {
        let sightings = self.sightings.iter().flat_map(BTreeMap::values);
        let mut pairs = self.agents.iter().zip(sightings);
        pairs.any(|(agent, last)| !last.is_wanted && self.filter.admits_state_of(agent))
    }
}

/// Waits until each agent that `filter` picks now is in one of `states`, and gives `show` those.
pub fn wait_until<T>(
    states: &[State],
    filter: &AgentFilter,
    book: &AddressBook,
    deadline: Instant,
    show: impl FnOnce(&[Process], &AddressBook) -> Result<T>,
) -> Result<T> {
    let mut agents = awaited(filter, book)?;
    let mut changes = ChangeDetector::default();
    // A look reads the state before the mail, and an agent may be woken in between. So two looks
    // in a row have to agree.
    let mut were_none_late = false;
    loop {
        let book = book.renewed();
        for agent in &mut agents {
            let mut running = book.here.running()?.agents.iter();
            let Some(now) = running.find(|it| it.is(agent)) else {
                let why = format!("{}: has exited", name(agent, &book));
                return Err(Error::new(Code::NotFound, why));
            };
            *agent = now.clone();
        }
        let is_late = |it: &&Process| !states.contains(&it.state) || is_about_to_work(it, &book);
        let late: Vec<&Process> = agents.iter().filter(is_late).collect();
        if late.is_empty() && were_none_late {
            return show(&agents, &book);
        }
        were_none_late = late.is_empty();
        changes.attach(&agents, false);
        // The end of a hook or of a waiter changes no file, so the detector would miss it.
        let must_poll = late.iter().any(|agent| states.contains(&agent.state));
        while !late.is_empty() {
            let Some(left) = time::left(deadline) else {
                return Err(timeout(&late, states, &book));
            };
            if !sys::sleep_while_read(left.min(TICK)) {
                return Err(Error::new(Code::Io, "standard output: closed"));
            }
            if changes.has_changed() || must_poll {
                break;
            }
        }
    }
}

/// Those that `filter` picks. It fails if there is none, or none at one of its addresses.
fn awaited(filter: &AgentFilter, book: &AddressBook) -> Result<Vec<Process>> {
    let none = |what: &OsStr| {
        let why = format!("{}: there is no agent to wait for", what.display());
        Err(book
            .here
            .hidden_agents()
            .unwrap_or(Error::new(Code::NotFound, why)))
    };
    for address in &filter.addresses {
        if agents_at(address, book)?.is_empty() {
            return none(address);
        }
    }
    let mut agents = filter.select(book)?;
    // The agent whose command this is cannot finish before it does.
    let above = agent::ancestors()?;
    agents.retain(|agent| !above.contains(&agent.tool_pid));
    if agents.is_empty() {
        return none("ps".as_ref());
    }
    Ok(agents)
}

/// Whether `agent` is idle, with a message that will have it work again.
fn is_about_to_work(agent: &Process, book: &AddressBook) -> bool {
    let (Some(record), Some(connection), Some(project)) =
        (&agent.record, agent.connection(), &agent.project)
    else {
        return false;
    };
    if agent.state != State::Idle {
        return false;
    }
    let turn = connection.turn;
    let has_just_changed = turn.since.age(Timestamp::now()) < WAKE_PATIENCE;
    // A hook may hand over the message before the tool's own file says that it works.
    if has_just_changed && turn.state == State::Working && Some(turn.since) > agent.since {
        return true;
    }
    let messenger = Messenger::of(Me::of(agent), book, Duration::ZERO);
    let (accept, _) = connection.consent(&project.store());
    let counts = || Inbox::of(&messenger)?.for_hooks(accept).counts();
    // The hook at the end of its turn may yet remind it of a question.
    counts().is_ok_and(|it| {
        (it.waking > 0 && record.may_be_woken()) || (it.owes > 0 && record.is_in_use())
    })
}

fn timeout(late: &[&Process], states: &[State], book: &AddressBook) -> Error {
    let describe = |agent: &&Process| match states.contains(&agent.state) {
        true => format!("{} has a message that will wake it", name(agent, book)),
        false => format!("{} is {}", name(agent, book), agent.state),
    };
    let late: Vec<String> = late.iter().map(describe).collect();
    Error::new(Code::Timeout, format!("ps: timed out; {}", late.join(", ")))
}

fn name(agent: &Process, book: &AddressBook) -> String {
    match &agent.project {
        Some(project) => book.address(project, agent.name()),
        None => format!("process {}", agent.pid),
    }
}
