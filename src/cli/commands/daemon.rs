//! `tala start`, `stop`, `status` and `daemon`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde_json::json;

use super::{current_store, cwd};
use crate::address::AddressBook;
use crate::agent::{self, Register};
use crate::api::Status;
use crate::cli::output::columns::{Table, cell};
use crate::cli::output::console::{Console, complain};
use crate::cli::parse::{Answer, Command, CommandLine, Flag, JSON};
use crate::client::{Client, PATIENCE};
use crate::daemon;
use crate::error::{Code, Error, Result};
use crate::mail::{Inbox, Messenger};
use crate::os::{sys, threads};
use crate::project::{self, Repository, Store};
use crate::remote::courier;
use crate::session::Agent;

pub static START: Command = Command {
    name: "start",
    summary: "Start the daemon in the background",
    page: "tala-daemon",
    flags: &[&JSON],
    ..Command::new(start)
};

static ALL: Flag = Flag::new("all", "Stop every daemon of this user.")
    .short('a')
    .more(
        "Those are the daemons of the repositories that tala has listed, and any other with \
         this `HOME`. The JSON is an array.",
    );

static ERASE: Flag = Flag::new(
    "erase",
    "With `--all`, also delete every message, for good.",
)
.more(
    "It deletes the stores of those repositories and the user's state, and prints each folder. \
     Configs and other programs' files stay. The JSON is then an array of objects with a `path`.",
);

pub static STOP: Command = Command {
    name: "stop",
    summary: "Stop the daemon",
    page: "tala-daemon",
    flags: &[&ALL, &ERASE, &JSON],
    ..Command::new(stop)
};

pub static STATUS: Command = Command {
    name: "status",
    summary: "Report on the daemon and its agents",
    page: "tala-daemon",
    flags: &[&JSON],
    ..Command::new(status)
};

static DETACHED: Flag = Flag::new("detached", "Close standard error once the daemon is ready.")
    .more("tala passes this when it starts a daemon, and you need not.");

pub static DAEMON: Command = Command {
    name: "daemon",
    summary: "Run the daemon in the foreground",
    page: "tala-daemon",
    flags: &[&DETACHED, &JSON],
    ..Command::new(serve)
};

/// The JSON of all three reports. Its keys are those of `discover` and of `/api/status`.
#[derive(Serialize)]
struct Report {
    project: String,
    agent_name: String,
    daemon_running: bool,
    #[serde(flatten)]
    status: Option<Status>,
    agents: Vec<Agent>,
    /// Null where the journal cannot be read.
    unread: Option<usize>,
}

impl Report {
    fn new(store: &Store, found: Option<(Status, Vec<Agent>)>, console: &Console) -> Self {
        let name = store
            .project_name()
            .inspect_err(|error| console.warn(error));
        let (status, agents) = found.unzip();
        Self {
            project: store.root.to_string_lossy().into(),
            agent_name: name.unwrap_or_else(|_| "unknown".into()),
            daemon_running: status.is_some(),
            status,
            agents: agents.unwrap_or_default(),
            unread: console.json.then(|| unread(store).ok()).flatten(),
        }
    }

    fn print(&self, state: &str, console: &mut Console) -> Result<()> {
        let mut line = format!("{}: daemon {state}", self.agent_name);
        if let Some(status) = &self.status {
            let uptime = humantime::format_duration(Duration::from_secs(status.uptime_seconds));
            line += &format!(" (pid {}, port {}, up {uptime})", status.pid, status.port);
        }
        console.report(self, line)
    }
}

/// How many messages the speaker has here.
fn unread(store: &Store) -> Result<usize> {
    let book = AddressBook::new(&store.root);
    Inbox::of(&Messenger::new(&book, None, PATIENCE))?
        .counts()
        .map(|it| it.unread)
}

fn start(_: &CommandLine, console: &mut Console) -> Result<Answer> {
    let client = Client::new(current_store()?, PATIENCE);
    let state = if client.start()? {
        "started"
    } else {
        "already running"
    };
    Report::new(&client.store, client.status()?, console).print(state, console)?;
    Ok(Answer::Yes)
}

/// For each of `stores`, whether its daemon was running. One that hangs does not keep the others.
fn stop_each(stores: &[Store]) -> Vec<Result<bool>> {
    stores.iter().for_each(courier::stop);
    threads::map(stores, |store| Client::new(store.clone(), PATIENCE).stop())
}

fn stop_all(console: &mut Console) -> Result<Answer> {
    let stores = agent::own_daemons()?;
    let mut reports = Vec::new();
    let mut failure = None;
    for (store, stopped) in stores.iter().zip(stop_each(&stores)) {
        match stopped {
            Ok(false) => {}
            Ok(true) if console.json => reports.push(Report::new(store, None, console)),
            Ok(true) => console.say(format_args!("{}: daemon stopped", store.root.display()))?,
            Err(error) => {
                if let Some(earlier) = failure.replace(error) {
                    console.fail(&earlier);
                }
            }
        }
    }
    if console.json {
        console.document(&reports)?;
    }
    failure.map_or(Ok(Answer::Yes), Err)
}

fn erase_all(console: &mut Console) -> Result<Answer> {
    let stores = agent::own_daemons()?;
    let stop = || {
        stop_each(&stores)
            .into_iter()
            .try_for_each(|stopped| stopped.map(drop))
    };
    stop().map_err(|error| error.and("; nothing was erased"))?;
    let mut repositories = BTreeSet::from_iter(Repository::known());
    repositories.extend(stores.iter().map(|store| store.repository.clone()));
    let repositories = Vec::from_iter(repositories.into_iter().filter(Repository::has_own_state));
    Register::forget_all(&repositories)?;
    // A waiter may have started a daemon again before it ended.
    stop()?;
    for old in stores.iter().filter_map(Store::rival) {
        console.warn(format_args!(
            "{}: may have come with a clone, so it is left",
            old.display()
        ));
    }
    let mut erased = Vec::new();
    let mut note = |folder: PathBuf| {
        erased.push(json!({"path": folder.to_string_lossy()}));
        if console.json {
            return Ok(());
        }
        console.say(format_args!("erased {}", folder.display()))
    };
    let user_folder = project::user_folder()?;
    for repository in &repositories {
        repository.erase()?;
        if !repository.folder().starts_with(&user_folder) {
            note(repository.folder())?;
        }
    }
    // It has the list of repositories, which a second try would need.
    project::erase_user_state()?
        .into_iter()
        .try_for_each(note)?;
    if console.json {
        console.document(&erased)?;
    }
    Ok(Answer::Yes)
}

fn stop(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    match (line.has(&ALL), line.has(&ERASE)) {
        (true, true) => return erase_all(console),
        (true, false) => return stop_all(console),
        (false, true) => {
            return Err(Error::usage(
                "stop: --erase needs --all; `tala prune` deletes the messages of one project",
            ));
        }
        (false, false) => {}
    }
    let client = Client::new(current_store()?, PATIENCE);
    courier::stop(&client.store);
    let state = if client.stop()? {
        "stopped"
    } else {
        "already stopped"
    };
    Report::new(&client.store, None, console).print(state, console)?;
    Ok(Answer::Yes)
}

fn status(_: &CommandLine, console: &mut Console) -> Result<Answer> {
    let client = Client::new(current_store()?, PATIENCE);
    let report = match client.status() {
        Err(error) if error.code == Code::Unreachable => {
            console.warn(error);
            Report {
                daemon_running: true,
                ..Report::new(&client.store, None, console)
            }
        }
        found => Report::new(&client.store, found?, console),
    };
    let is_running = report.daemon_running;
    report.print(if is_running { "running" } else { "stopped" }, console)?;
    if !console.json && !report.agents.is_empty() {
        let mut table = Table::new(&["AGENT", ">MESSAGES", "LAST SEEN"]);
        for agent in &report.agents {
            table.row(vec![
                cell(&agent.sender),
                cell(agent.message_count),
                cell(agent.last_seen.ago()),
            ]);
        }
        table.print(console)?;
    }
    Ok(is_running.into())
}

fn serve(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    let detached = line.has(&DETACHED);
    let echo = if detached || console.quiet || console.json {
        |_: &str| {}
    } else {
        complain
    };
    let ready = || {
        if detached {
            sys::release_stderr().map_err(|error| Error::io("/dev/null", &error))?;
        }
        Ok(())
    };
    // The daemon of a checkout that is gone is started in its store.
    let store = match Store::at(&cwd()?) {
        Some(store) => store,
        None => current_store()?,
    };
    daemon::run(store, echo, ready)?;
    Ok(Answer::Yes)
}
