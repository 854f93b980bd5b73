//! Who am I? Which agent this process works for: the one in whose shell, or as whose hook, it runs.

use super::classify::Role;
use super::process::Process;
use super::record::{self, Connection, ConversationId, Record};
use super::register::Register;
use super::scan::scan;
use super::system;
use super::table::Table;
use super::window::{name_from_environment, session_of, window_of_this_shell};
use crate::error::Result;
use crate::project::{Project, Repository, Store};
use crate::tools::{TOOLS, Tool};

/// The agent that a command or a hook acts as.
#[derive(Clone, Default)]
pub struct Me {
    /// The store of its checkout. Outside a project it has none, and is a bare name.
    pub home: Option<Store>,
    /// `None` if it goes by its project's name, or outside one by the user's.
    pub name: Option<String>,
    pub record: Option<Record>,
    /// `None` outside a coding tool's shell.
    pub caller: Option<Caller>,
    /// Its process, if that has a name and no record to keep it.
    unrecorded: Option<Process>,
}

/// The coding agent that runs this command.
#[derive(Clone)]
pub struct Caller {
    /// It has one even if it is not connected.
    pub conversation: ConversationId,
    /// Who it really is, if the command acts under another name.
    pub real: Option<Box<Me>>,
}

impl Me {
    /// The agent that has `record`, whose seat is in `home`.
    pub fn recorded(home: Store, record: Record) -> Self {
        Self {
            home: Some(home),
            name: record.name().map(Into::into),
            record: Some(record),
            ..Self::default()
        }
    }

    /// The agent that `process` is.
    pub fn of(process: &Process) -> Self {
        let is_unrecorded = process.record.is_none() && process.name.is_some();
        Self {
            home: process.project.as_ref().map(Project::store),
            name: process.name.clone(),
            record: process.record.clone(),
            caller: None,
            unrecorded: is_unrecorded.then(|| process.clone()),
        }
    }

    pub(super) fn named(home: Option<Store>, name: Option<String>) -> Self {
        Self {
            home,
            name,
            ..Self::default()
        }
    }

    pub(super) fn among_ancestors(home: Option<Store>) -> Result<Self> {
        let own = std::process::id();
        let table = Table::of(&[own], system::read_row)?;
        let mut known = Known::default();
        known.add(home.clone());
        // The nearest tool, and whether its `--agent` names it in this project.
        let mut nearest: Option<(u32, bool)> = None;
        for pid in [own].into_iter().chain(table.ancestors(own)) {
            let Some(row) = table.rows.get(&pid) else {
                break;
            };
            if let Some(process) = &row.tool {
                let workplace = row.cwd.as_deref().and_then(Project::nearest);
                let workplace = workplace.map(|project| project.store());
                known.add(workplace.clone());
                if process.role == Role::SharedServer {
                    let below = nearest.map(|(pid, _)| pid);
                    return Self::behind_server(process.tool, below, home, &known);
                }
                nearest.get_or_insert((pid, process.agent.is_some() && workplace == home));
            }
            if let Some(me) = known.connected(|it| !it.is_shared && it.process.is(pid, &table)) {
                return Ok(me);
            }
            let mut records = known.records.iter();
            if let Some(found) = records.find(|(_, it)| it.owner.is(pid, &table) && !it.is_shared())
            {
                return known.under(found, home);
            }
        }
        // A sandbox may hide the ancestors, but not the variable that names the conversation.
        if let Some(me) = TOOLS.iter().find_map(|tool| known.by_variable(tool)) {
            return Ok(me);
        }
        let name = name_from_environment()?;
        if let (None, Some((pid, true))) = (&name, nearest)
            && let Some(agent) = scan(home.as_ref())?.agent_of(pid)
        {
            return Ok(Self {
                home,
                ..Self::of(agent)
            });
        }
        Ok(Self::named(home, name))
    }

    /// The agent for which a server of `tool` runs this. The server may have another's
    /// `TALA_AGENT`. `below` is the process of the tool between the two, if there is one.
    fn behind_server(
        tool: &Tool,
        below: Option<u32>,
        home: Option<Store>,
        known: &Known,
    ) -> Result<Self> {
        if let Some(me) = known.by_variable(tool) {
            return Ok(me);
        }
        let running = scan(home.as_ref())?;
        let agent = match below {
            Some(pid) => running.agent_of(pid),
            None => window_of_this_shell(tool, &running),
        };
        match agent {
            Some(agent) if agent.connection().is_some() => Ok(Self::of(agent)),
            Some(agent) => Ok(Self::named(home, agent.name.clone())),
            None => Ok(Self::named(home, name_from_environment()?)),
        }
    }

    /// Records a name that only its tool's `--agent` gave it. Its number would otherwise change
    /// when a namesake ends, and an answer would go astray.
    pub fn keep_name(&self) -> Result<()> {
        match (&self.home, &self.unrecorded) {
            (Some(home), Some(process)) => Register::open(home, &[])?.pin(process),
            _ => Ok(()),
        }
    }

    /// It, now that its checkout has been moved and has the store `home`.
    pub fn moved_to(&self, home: Store) -> Self {
        let mut moved = self.clone();
        if let Some(record) = &mut moved.record
            && let Some(name) = record.path.file_name()
        {
            record.path = record::folder(&home.repository).join(name);
        }
        if let Some(real) = moved.caller.as_mut().and_then(|it| it.real.as_mut())
            && real.home.is_some()
        {
            **real = real.moved_to(home.clone());
        }
        moved.home = Some(home);
        moved
    }

    /// Whether a coding agent speaks under a name that is not its own.
    pub fn borrows_name(&self) -> bool {
        self.caller.as_ref().is_some_and(|it| it.real.is_some())
    }

    /// Whether it is a connected run that has taken no name.
    pub fn is_one_shot(&self) -> bool {
        self.record.as_ref().is_some_and(|it| it.name().is_none())
    }

    pub fn connection(&self) -> Option<&Connection> {
        self.record.as_ref()?.connection.as_ref()
    }

    pub fn conversation(&self) -> Option<ConversationId> {
        self.record.as_ref()?.conversation()
    }

    /// The stores that may have its messages, the present one first.
    pub fn stores(&self) -> Vec<Store> {
        let outside = || Some(Project::outside().ok()?.store());
        let former = self.former_seats().into_iter().map(|(store, ..)| store);
        let home = self.home.clone().or_else(outside);
        home.into_iter().chain(former).collect()
    }

    /// The other stores and names under which it has written, and may be owed answers. With each,
    /// whether the name is still its own.
    pub fn former_seats(&self) -> Vec<(Store, &str, bool)> {
        let (Some(home), Some(record)) = (&self.home, &self.record) else {
            return Vec::new();
        };
        let mut seats = Vec::new();
        for seat in record.former_seats.iter().chain([&record.seat]) {
            let is_present =
                seat.store == home.name() && seat.name == self.name.as_deref().unwrap_or_default();
            if !is_present && let Some(store) = home.sibling(&seat.store) {
                let is_held = record.held_seats().any(|held| held == seat);
                seats.push((store, seat.name.as_str(), is_held));
            }
        }
        seats
    }
}

/// The records around the stores that an agent of this process may have a seat in.
#[derive(Default)]
struct Known {
    stores: Vec<Store>,
    records: Vec<(Store, Record)>,
}

impl Known {
    fn add(&mut self, store: Option<Store>) {
        if let Some(store) = store.filter(|store| !self.stores.contains(store)) {
            let records = Record::around(&store).into_iter().filter(|it| !it.is_copy);
            self.records
                .extend(records.map(|record| (store.clone(), record)));
            self.stores.push(store);
        }
    }

    /// The latest agent whose connection fits.
    fn connected(&self, fits: impl Fn(&Connection) -> bool) -> Option<Me> {
        let since = |record: &Record| Some(record.connection.as_ref()?.turn.since);
        let all = self.records.iter();
        let fitting = all.filter(|(_, record)| record.connection.as_ref().is_some_and(&fits));
        let (store, record) = fitting.max_by_key(|(_, record)| since(record))?;
        Some(Me::recorded(
            store.sibling(&record.seat.store)?,
            record.clone(),
        ))
    }

    /// The agent that runs this in `home`, under the process of `record`, which has a name and no
    /// connection. It takes that name to another worktree, unless an agent there has it.
    fn under(&self, (near, record): &(Store, Record), home: Option<Store>) -> Result<Me> {
        let own = &record.seat.name;
        let chosen = name_from_environment()?;
        let is_renamed = chosen.as_ref().is_some_and(|name| name != own);
        let here = match &home {
            Some(here) if here.repository == near.repository && !is_renamed => here,
            _ => return Ok(Me::named(home, chosen)),
        };
        let has_the_name = |(_, other): &(Store, Record)| {
            other.names_in(here).any(|name| name == own) && other.has_ended().is_ok_and(|it| !it)
        };
        let mut home = here.clone();
        if self.records.iter().any(has_the_name) {
            home = here.sibling(&record.seat.store).unwrap_or(home);
        }
        let mut record = record.clone();
        record.connection = None;
        Ok(Me::recorded(home, record))
    }

    fn by_variable(&self, tool: &Tool) -> Option<Me> {
        let session = session_of(tool)?;
        // The command may run in another repository than its agent's.
        let elsewhere = |repository: Repository| {
            let records = Record::of_session(&repository, tool.name, &session);
            let record = records
                .into_iter()
                .find(|it| it.live_connection().is_some())?;
            Some(Me::recorded(repository.store(&record.seat.store)?, record))
        };
        let near = self.connected(|it| it.tool == tool.name && it.session == session);
        near.or_else(|| Repository::listed().into_iter().find_map(elsewhere))
    }
}
