//! Giving agents their names, and writing their records. One lock for each repository keeps two
//! from taking the same name.
//!
//! The record of a conversation that has ended stays until its name is given again. It then moves
//! to `agents/ended/`, where a resume finds what it is owed.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use super::owner::Owner;
use super::process::{Process, free_name};
use super::record::{self, Connection, ENDED, Record, Seat, conversation_id, ended_path};
use super::system;
use super::table::Table;
use super::turn::Turn;
use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::project::{self, GRACE, Repository, StateFile, Store};
use crate::time::{self, Timestamp};
use crate::versioned::VersionedFile;

const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// An ended record is put away after so long, even if nobody wants its name.
const SHELF_LIFE: Duration = Duration::from_secs(86_400);

/// An agent hears of the answers for so many of the conversations that it has cleared.
const MOST_EARLIER: usize = 10;

/// What a hook says of the conversation that it runs for.
pub struct Conversation<'a> {
    pub tool: &'a str,
    pub session: &'a str,
    /// Whether a user has just begun or prompted it. Any other that is new is a subagent's.
    pub is_prompted: bool,
    /// Whether it has just been cleared, compacted or resumed.
    pub is_restarted: bool,
    pub is_compacted: bool,
}

impl Conversation<'_> {
    /// Whether it is the one that its process showed `before`.
    fn continues(&self, before: &Connection) -> bool {
        before.session == self.session || self.is_compacted
    }

    /// Its connection through `process`, whose tool is `tool` and had the connection `before`.
    fn connection(
        &self,
        process: &Process,
        tool: Owner,
        before: Option<&Connection>,
    ) -> Connection {
        let continued = before.filter(|before| self.continues(before));
        let new_id = conversation_id(self.tool, self.session);
        let mut earlier = before.map_or(Vec::new(), |it| it.earlier.clone());
        let replaced = before.filter(|it| continued.is_none() && !it.session.is_empty());
        earlier.extend(replaced.map(|it| it.conversation));
        earlier.drain(..earlier.len().saturating_sub(MOST_EARLIER));
        Connection {
            tool: self.tool.into(),
            process: tool,
            is_shared: process.is_shared,
            session: self.session.into(),
            conversation: continued.map_or(new_id, |before| before.conversation),
            started_at: match before {
                Some(before) if continued.is_some() => before.started_at,
                // The conversation before it was given all that had come by then.
                Some(before) => before.turn.since,
                None if process.is_shared => Timestamp::now(),
                None => system::exact_start(process.started_at),
            },
            turn: continued.map_or(Turn::new(Timestamp::now()), |before| before.turn),
            dialog: continued.and_then(|it| it.dialog.clone()),
            paths: before.map(|it| it.paths.clone()).unwrap_or_default(),
            // The flag's path is from where it started, and it may have moved since.
            refusal_by_flag: before.map_or_else(
                || process.refusal_by_flag(),
                |it| it.refusal_by_flag.clone(),
            ),
            labels: continued.map(|it| it.labels.clone()).unwrap_or_default(),
            last_overlap: String::new(),
            woken_with: continued.map_or(Vec::new(), |it| it.woken_with.clone()),
            unheard: continued.map_or(Vec::new(), |it| it.unheard.clone()),
            reminders: continued.map_or(Vec::new(), |it| it.reminders.clone()),
            error: continued.and_then(|it| it.error.clone()),
            last_words: continued.and_then(|it| it.last_words.clone()),
            earlier,
            wake_summary: continued.map_or(String::new(), |it| it.wake_summary.clone()),
            empty_inbox: None,
        }
    }
}

/// The right to give names in one checkout.
pub struct Register<'a> {
    store: &'a Store,
    /// That of the repository's records.
    folder: PathBuf,
    /// Everything that runs, since some agents have a name and no record.
    agents: &'a [Process],
    living: Vec<Record>,
    ended: Vec<Record>,
    _lock: File,
}

impl<'a> Register<'a> {
    pub fn open(store: &'a Store, agents: &'a [Process]) -> Result<Self> {
        store.prepare()?;
        let folder = record::folder(&store.repository);
        files::private_folder(&folder)?;
        let lock = folder.with_file_name(StateFile::AgentsLock.name());
        let mut register = Self {
            store,
            folder,
            agents,
            living: Vec::new(),
            ended: Vec::new(),
            _lock: files::lock(&lock, LOCK_PATIENCE)?,
        };
        for record in Record::around(store) {
            if !record.has_ended()? {
                register.living.push(record);
            } else if record.connection.is_none() || files::age(&record.path) > SHELF_LIFE {
                record.retire(&register.folder);
            } else {
                register.ended.push(record);
            }
        }
        Ok(register)
    }

    /// Makes this process the agent `spec`, for `tala run`. Returns the name that it gets.
    pub fn run(mut self, spec: &str) -> Result<String> {
        let pid = std::process::id();
        let table = Table::of(&[pid], system::read_row)?;
        let is_above = |owner: &Owner| table.ancestors(pid).any(|it| owner.is(it, &table));
        let is_same = |it: &&Record| {
            it.is_run && it.spec.as_deref() == Some(spec) && it.seat.store == self.store.name()
        };
        if let Some(outer) = self
            .living
            .iter()
            .filter(is_same)
            .find(|it| is_above(&it.owner))
        {
            return Ok(outer.seat.name.clone());
        }
        let owner = Owner::new(pid)?;
        let owner = owner
            .ok_or_else(|| Error::new(Code::Io, "process table: this process is not in it"))?;
        let replaced = self.take_living(|record| record.owner.is(pid, &table));
        let name = free_name(spec, &self.taken(pid));
        let record = Record {
            spec: Some(spec.into()),
            is_run: true,
            ..self.new_record(owner, name)?
        };
        Ok(self.add(record, replaced)?.seat.name)
    }

    /// Records the name that `process` has by its tool's `--agent`.
    pub fn pin(self, process: &Process) -> Result<()> {
        let (Some(owner), Some(name)) = (Owner::new(process.tool_pid)?, &process.name) else {
            return Ok(());
        };
        if self.living.iter().any(|record| record.owner == owner) {
            return Ok(());
        }
        let record = Record {
            spec: process.agent.clone(),
            ..self.new_record(owner, free_name(name, &self.taken(process.pid)))?
        };
        self.add(record, Vec::new()).map(drop)
    }

    /// The record of `process` in this checkout and this conversation, which is written if either
    /// is new. `None` if it is to get no messages.
    pub fn connect(mut self, process: &Process, now: &Conversation<'_>) -> Result<Option<Record>> {
        let Some(tool) = Owner::new(process.tool_pid)? else {
            return Ok(None);
        };
        let mut replaced = self.take_records_of(process, &tool, now);
        let _lock = replaced.first_mut().map(Record::lock).transpose()?;
        let own = replaced.first();
        let before = own.and_then(|own| own.connection.as_ref());
        let before = before.filter(|before| before.process == tool);
        let goes_on = before.is_some_and(|before| now.continues(before));
        let is_subagent = before.is_some() && !goes_on && !now.is_prompted;
        if is_subagent {
            return Ok(None);
        }

        let resumed = self.ended_record(now);
        let name = match own.and_then(|own| own.names_in(self.store).last()) {
            Some(held) => held.into(),
            None if process.agent.is_none() && process.ends_after_answer() => String::new(),
            None => self.choose_name(process, now.tool, resumed.as_ref()),
        };
        let run = replaced.iter().find(|record| record.is_run);
        let mut record = self.new_record(run.map_or(&tool, |run| &run.owner).clone(), name)?;
        record.spec.clone_from(&process.agent);
        record.is_run = run.is_some() || process.record.as_ref().is_some_and(|it| it.is_run);

        let mut connection = now.connection(process, tool, before);
        if let Some(own) = own {
            if goes_on || record.is_run {
                record.carry_on_from(own);
            }
            let has_moved = own.seat != record.seat;
            if has_moved {
                connection.started_at = Timestamp::now();
                connection.turn.is_introduced = false;
            }
        }
        if let Some(resumed) = resumed {
            record.inherit_seats(&resumed);
            if !goes_on && let Some(last) = resumed.connection {
                connection.conversation = last.conversation;
            }
        }
        connection
            .earlier
            .retain(|it| *it != connection.conversation);
        record.connection = Some(connection);
        self.add(record, replaced).map(Some)
    }

    /// Ends the conversation that has `record`, although its process goes on.
    pub fn disconnect(self, record: &Record) {
        record.retire(&self.folder);
    }

    /// Deletes what conversations that ended long ago have left.
    pub fn tidy(repository: &Repository) {
        for path in files::children(&record::folder(repository).join(ENDED)) {
            if files::age(&path) > GRACE {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// Removes the record of every agent of `repositories`, and waits until their waiters have seen
    /// that and ended.
    pub fn forget_all(repositories: &[Repository]) -> Result<()> {
        let mut waiters = Vec::new();
        for record in repositories.iter().flat_map(Record::all) {
            waiters.extend(File::open(record.waiter_path()));
            // A hook that is under way would put the record back.
            let _lock = record.clone().lock();
            let _ = fs::remove_file(&record.path);
        }
        let has_ended = |waiter: &File| !files::is_held(waiter).unwrap_or(false);
        time::poll_until(LOCK_PATIENCE, || Ok(waiters.iter().all(has_ended))).map(drop)
    }

    fn take_living(&mut self, is_it: impl Fn(&Record) -> bool) -> Vec<Record> {
        self.living.extract_if(.., |record| is_it(record)).collect()
    }

    /// The records that `process` has, the connected one first. `tool` is its tool's process.
    fn take_records_of(
        &mut self,
        process: &Process,
        tool: &Owner,
        now: &Conversation<'_>,
    ) -> Vec<Record> {
        let mut own = self.take_living(|record| match &record.connection {
            // A server has a record for each of its conversations.
            Some(it) if process.is_shared => {
                it.process == *tool
                    && it.tool == now.tool
                    && (it.session == now.session || now.is_restarted)
            }
            _ => process.pids.contains(&record.owner.pid) && record.owner.is_in_this_namespace(),
        });
        own.sort_by_key(|it| {
            (
                !it.is_of_session(now.tool, now.session),
                it.connection.is_none(),
            )
        });
        if process.is_shared && own.len() > 1 {
            self.living.extend(own.drain(1..));
        }
        // It may have come from another repository, and may go back there.
        if own.is_empty()
            && let Some(elsewhere) = process.record.as_ref().filter(|it| it.path.exists())
        {
            elsewhere.retire(elsewhere.folder());
        }
        own
    }

    /// What is left of the earlier runs of the conversation, as the last one's record with the seats of
    /// all. A crash may have left several.
    fn ended_record(&self, now: &Conversation<'_>) -> Option<Record> {
        let put_away = Record::load(&ended_path(&self.folder, now.tool, now.session));
        let put_away = put_away.ok().flatten();
        let is_it = |record: &&Record| record.is_of_session(now.tool, now.session);
        let all = self.ended.iter().filter(is_it).chain(&put_away);
        let last = all
            .clone()
            .max_by_key(|it| it.connection.as_ref().map(|own| own.turn.since));
        let mut last = last?.clone();
        all.for_each(|earlier| last.inherit_seats(earlier));
        Some(last)
    }

    /// The name that a `resumed` conversation had, if that is free, and else a new one.
    fn choose_name(&self, process: &Process, tool: &str, resumed: Option<&Record>) -> String {
        let taken = self.taken(process.pid);
        if let Some(Record { seat, spec, .. }) = resumed
            && seat.store == self.store.name()
            && *spec == process.agent
            && !seat.name.is_empty()
            && !taken.contains(&seat.name)
        {
            return seat.name.clone();
        }
        free_name(process.agent.as_deref().unwrap_or(tool), &taken)
    }

    /// The names that agents other than the process `pid` have in this checkout.
    fn taken(&self, pid: u32) -> Vec<String> {
        let recorded = self.living.iter().flat_map(|it| it.names_in(self.store));
        // An agent with no connection works under its name in whichever checkout it has gone to.
        let is_beside = |agent: &&Process| {
            agent.pid != pid && agent.connection().is_none() && agent.project == self.store.project
        };
        let beside = self.agents.iter().filter(is_beside);
        let names = recorded.chain(beside.filter_map(Process::name));
        names.map(Into::into).collect()
    }

    fn new_record(&self, owner: Owner, name: String) -> Result<Record> {
        Ok(Record {
            path: PathBuf::new(),
            is_copy: false,
            stamp: project::stamp(self.store.repository.path())?,
            owner,
            seat: Seat {
                store: self.store.name().into(),
                name,
            },
            former_seats: Vec::new(),
            kept_seats: Vec::new(),
            spec: None,
            is_run: false,
            connection: None,
        })
    }

    /// Stores `record`, in place of the `replaced` ones and of any ended one that had its seat.
    fn add(&self, mut record: Record, replaced: Vec<Record>) -> Result<Record> {
        let prefix = match &record.connection {
            Some(it) => conversation_id(&it.tool, &it.session).to_string(),
            None => "named".into(),
        };
        record.path = self
            .folder
            .join(format!("{prefix}-{}.json", record.owner.key()));
        record.owner.hold_lock(&self.folder)?;
        record.store()?;
        let is_superseded = |ended: &&Record| {
            let connection = record.connection.as_ref();
            ended.seat == record.seat
                || connection.is_some_and(|it| ended.is_of_session(&it.tool, &it.session))
        };
        for old in replaced
            .iter()
            .chain(self.ended.iter().filter(is_superseded))
        {
            if old.path != record.path {
                old.retire(&self.folder);
            }
        }
        Ok(record)
    }
}
