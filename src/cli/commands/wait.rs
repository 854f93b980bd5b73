//! `tala wait`.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::target::{self, TargetOptions, print_warnings, with_messenger};
use super::transcript;
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::{Answer, Command, Flag, Handler, Name};
use crate::client::patience_within;
use crate::error::{Code, Error, Result};
use crate::mail::{Backlog, DEFAULT_TIMEOUT, Mailbox, Messenger, Received, WaitOptions, Warning};
use crate::session::Message;
use crate::time;

static SESSION: Flag = Flag::new("session", "Only messages in sessions of this name.")
    .short('s')
    .takes("NAME")
    .completes(target::SESSIONS);
static TIMEOUT: Flag = Flag::new(
    "timeout",
    "Give up after so long (default 60s); 0 only checks.",
)
.takes("DURATION")
.more("With `--follow` there is no limit unless this is given.");
static FOLLOW: Flag = Flag::new("follow", "Go on printing messages as they come.")
    .short('f')
    .more("With `--json`, each is one line.");

pub static WAIT: Command = Command {
    name: "wait",
    summary: "Print unread messages, or wait for one",
    page: "tala-wait",
    json: true,
    handler: &Handler::<Options> {
        flags: &[
            (&target::AS, |o| &mut o.target.name),
            (&target::PROJECT, |o| &mut o.target.to),
            (&target::TO, |o| &mut o.target.to),
            (&FOLLOW, |o| &mut o.follow),
            (&SESSION, |o| &mut o.session),
            (&TIMEOUT, |o| &mut o.timeout),
        ],
        conflicts: &[[&target::PROJECT, &target::TO]],
        ..Handler::new(run)
    },
};

#[derive(Default)]
struct Options {
    target: TargetOptions,
    session: Option<Name>,
    follow: bool,
    timeout: Option<Duration>,
}

/// An element of the JSON: a message, and the project to answer it in.
#[derive(Serialize)]
struct Element<'a> {
    #[serde(flatten)]
    message: &'a Message,
    project: Cow<'a, str>,
}

fn run(options: Options, console: &mut Console) -> Result<Answer> {
    let follows = options.follow;
    let timeout = options.timeout.unwrap_or(if follows {
        time::FOREVER
    } else {
        DEFAULT_TIMEOUT
    });
    let wait = WaitOptions {
        only: options.target.to,
        session: options.session.map(|name| name.0),
        follows,
        deadline: Instant::now() + timeout,
    };
    with_messenger(
        options.target.name,
        patience_within(timeout),
        console,
        |messenger, console| {
            let mut mailbox = Mailbox::open(messenger, wait)?;
            let mut has_printed = false;
            loop {
                let mut backlog = mailbox.next(messenger, &mut |warning| console.warn(warning))?;
                let is_over = backlog.is_empty();
                print(&mut backlog, follows, messenger, console)?;
                if is_over {
                    break;
                }
                has_printed = true;
                for error in backlog.acknowledge() {
                    let warning = Warning::NotMarkedRead {
                        cause: error.message,
                    };
                    // A follower cannot go on, because the same messages would come again at once.
                    if follows {
                        return Err(Error::new(error.code, warning.to_string()));
                    }
                    console.warn(warning);
                }
                if !follows {
                    break;
                }
            }
            if has_printed {
                return Ok(Answer::Yes);
            }
            let reader = messenger.speaker()?.identity.name;
            let timeout = humantime::format_duration(timeout);
            Err(Error::new(
                Code::Timeout,
                format!("wait: no message for {reader} from anyone else within {timeout}"),
            ))
        },
    )
}

/// Prints `backlog` as it is fetched, and returns only once all of it has left the process.
fn print(
    backlog: &mut Backlog,
    follows: bool,
    messenger: &mut Messenger,
    console: &mut Console,
) -> Result<()> {
    let is_array = console.json && !follows;
    let mut separator = "";
    console.text(if is_array { "[" } else { "" })?;
    while let Some(Received { message, project }) = backlog.take(messenger) {
        let element = Element {
            message: &message,
            project: project.root.to_string_lossy(),
        };
        if is_array {
            console.text(separator)?;
            console.value(&element)?;
            separator = ",";
        } else if console.json {
            console.document(&element)?;
        } else {
            transcript::print(&message, console)?;
            let hint = format!("Reply: {}", messenger.reply_command(&message, &project));
            let hint = console.paint(&hint, Style::Dim);
            console.line(format_args!("{hint}"))?;
        }
    }
    console.text(if is_array { "]\n" } else { "" })?;
    print_warnings(messenger, console);
    console.flush()
}
