//! `tala start`, `stop`, `status` and `daemon`.

use std::time::Duration;

use serde::Serialize;

use super::cwd;
use crate::api::Status;
use crate::cli::output::columns::{Table, cell};
use crate::cli::output::console::{Console, complain};
use crate::cli::parse::{Answer, Command, Flag, Handler};
use crate::client::{Client, PATIENCE};
use crate::daemon;
use crate::error::{Error, Result};
use crate::os::sys;
use crate::project::Project;
use crate::session::Agent;

pub static START: Command = Command {
    name: "start",
    summary: "Start the daemon in the background",
    page: "tala-daemon",
    json: true,
    handler: &Handler::new(start),
};

pub static STOP: Command = Command {
    name: "stop",
    summary: "Stop the daemon",
    page: "tala-daemon",
    json: true,
    handler: &Handler::new(stop),
};

pub static STATUS: Command = Command {
    name: "status",
    summary: "Report on the daemon and its agents",
    page: "tala-daemon",
    json: true,
    handler: &Handler::new(status),
};

static DETACHED: Flag = Flag::new(
    "detached",
    "Close standard error once ready, and log only to the file.",
)
.more("This is how other commands start the daemon.");

pub static DAEMON: Command = Command {
    name: "daemon",
    summary: "Run the daemon in the foreground",
    page: "tala-daemon",
    json: true,
    handler: &Handler::<bool> {
        flags: &[(&DETACHED, |detached| detached)],
        ..Handler::new(serve)
    },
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
}

fn client() -> Result<Client> {
    Ok(Client::new(Project::require(&cwd()?)?, PATIENCE))
}

impl Report {
    fn new(
        Client { project, .. }: &Client,
        found: Option<(Status, Vec<Agent>)>,
        console: &Console,
    ) -> Self {
        let agent_name = project
            .name()
            .inspect_err(|error| console.warn(error))
            .unwrap_or_else(|_| "unknown".into());
        let (status, agents) = found.unzip();
        let project = project.root.to_string_lossy().into();
        Self {
            project,
            agent_name,
            daemon_running: status.is_some(),
            status,
            agents: agents.unwrap_or_default(),
        }
    }

    fn print(&self, state: &str, console: &mut Console) -> Result<()> {
        let details = self.status.as_ref().map_or_else(String::new, |status| {
            let uptime = humantime::format_duration(Duration::from_secs(status.uptime_seconds));
            format!(" (pid {}, port {}, up {uptime})", status.pid, status.port)
        });
        console.report(
            self,
            format_args!("{}: daemon {state}{details}", self.agent_name),
        )
    }
}

fn start((): (), console: &mut Console) -> Result<Answer> {
    let client = client()?;
    let state = if client.start()? {
        "started"
    } else {
        "already running"
    };
    Report::new(&client, client.status()?, console).print(state, console)?;
    Ok(Answer::Yes)
}

fn stop((): (), console: &mut Console) -> Result<Answer> {
    let client = client()?;
    let state = if client.stop()? {
        "stopped"
    } else {
        "already stopped"
    };
    Report::new(&client, None, console).print(state, console)?;
    Ok(Answer::Yes)
}

fn status((): (), console: &mut Console) -> Result<Answer> {
    let client = client()?;
    let report = Report::new(&client, client.status()?, console);
    report.print(
        if report.daemon_running {
            "running"
        } else {
            "stopped"
        },
        console,
    )?;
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
    Ok(report.daemon_running.into())
}

fn serve(detached: bool, console: &mut Console) -> Result<Answer> {
    let echo = if detached || console.quiet || console.json {
        |_: &str| {}
    } else {
        complain
    };
    let ready = || {
        if detached {
            sys::release_stderr().map_err(|error| Error::io("/dev/null", &error))
        } else {
            Ok(())
        }
    };
    daemon::run(Project::require(&cwd()?)?, echo, ready)?;
    Ok(Answer::Yes)
}
