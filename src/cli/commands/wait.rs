//! `tala wait`.

use std::io;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use super::target::{self, with_messenger};
use super::transcript::{self, Element};
use crate::agent::Me;
use crate::cli::output::console::Console;
use crate::cli::parse::{Answer, Command, CommandLine, Flag, JSON, Name};
use crate::client::patience_within;
use crate::error::{Code, Error, Result};
use crate::mail::{
    DEFAULT_TIMEOUT, GatherOptions, Inbox, Messenger, Printer, Received, WaitOptions,
};
use crate::remote::{Hosts, courier, lookout};
use crate::session::Message;
use crate::time;

static SESSION: Flag = Flag::new(
    "session",
    "Print only the messages of sessions called NAME.",
)
.short('s')
.takes::<Name>("NAME")
.completes(target::SESSIONS);
static TIMEOUT: Flag = Flag::new(
    "timeout",
    "Give up after this long (default 60s), or with 0, look once.",
)
.takes::<Duration>("DURATION")
.more("With `--follow`, the default is to go on for ever.");
static FOLLOW: Flag = Flag::new(
    "follow",
    "Keep running, and print each message as it comes.",
)
.short('f');

static REPLIES: Flag = Flag::new(
    "replies",
    "Wait for the answers to all the questions that you have asked.",
);

static COURIER: Flag = Flag::new("courier", "Fetch the answers from the machine HOST.")
    .takes::<String>("HOST")
    .more("tala starts this by itself, and you need not.");

pub static WAIT: Command = Command {
    name: "wait",
    summary: "Print unread messages, or wait for one",
    page: "tala-wait",
    flags: &[
        &target::AS,
        &COURIER,
        &FOLLOW,
        &JSON,
        &REPLIES,
        &SESSION,
        &TIMEOUT,
        &target::TO,
    ],
    conflicts: &[[&FOLLOW, &REPLIES]],
    ..Command::new(run)
};

fn run(line: &CommandLine, console: &mut Console) -> Result<Answer> {
    if let Some(host) = line.last::<String>(&COURIER)? {
        return courier::run(&host).map(|()| Answer::Yes);
    }
    let (follows, wants_replies) = (line.has(&FOLLOW), line.has(&REPLIES));
    let timeout = line.last(&TIMEOUT)?.unwrap_or(if follows {
        time::FOREVER
    } else {
        DEFAULT_TIMEOUT
    });
    let mut wait = WaitOptions {
        only: target::address(line)?,
        session: line.last(&SESSION)?,
        follows,
    };
    let deadline = Instant::now() + timeout;
    let patience = patience_within(timeout);
    with_messenger(line, patience, console, |messenger, console| {
        if messenger.guest().is_some() {
            let input =
                io::read_to_string(io::stdin()).map_err(|it| Error::io("standard input", &it))?;
            let findings =
                lookout::look(messenger, &input, deadline, |period| console.pause(period))?;
            return console.document(&findings).map(|()| Answer::Yes);
        }
        let limit = target::host_timeout(timeout, patience);
        let fetches = fetch_from_hosts(&mut wait, limit, messenger, console)?;
        let await_fetches = || fetches.iter().flat_map(|it| &it.tried).for_each(drop);
        // With a timeout of 0 there is no later chance, so wait for the hosts now, unless there are
        // local messages to print.
        let has_some = || {
            Inbox::of(messenger)
                .and_then(|mut it| it.counts())
                .is_ok_and(|it| it.waking > 0)
        };
        let is_due = |it: &Fetches| timeout.is_zero() || (wants_replies && it.was_refused);
        if fetches.as_ref().is_some_and(is_due) && (wants_replies || !has_some()) {
            await_fetches();
        }
        if wants_replies {
            let options = GatherOptions {
                command: "wait",
                timeout,
                deadline,
                claim: messenger.claim_answers(),
                is_streamed: !console.json,
                shows_again: false,
            };
            let mut asked = messenger.outstanding(&wait)?;
            let gathered = transcript::gather(&mut asked, &options, messenger, console);
            if !matches!(gathered, Ok(Answer::Yes)) {
                await_fetches();
            }
            return gathered;
        }
        let is_array = console.json && !follows;
        let mut printer = MessagePrinter {
            console,
            is_array,
            has_begun: false,
        };
        if messenger.wait(&wait, deadline, &mut printer)? {
            return Ok(Answer::Yes);
        }
        printer.finish()?;
        await_fetches();
        let reader = messenger.identity()?.name;
        let timeout = humantime::format_duration(timeout);
        let mut why = format!("wait: no message for {reader} from anyone else within {timeout}");
        if messenger.me()?.borrows_name() {
            why += "; in a coding tool's shell, that name gets only the replies to what this conversation has sent under it";
        }
        Err(Error::new(Code::Timeout, why))
    })
}

/// The threads that fetch from other machines.
struct Fetches {
    me: Me,
    /// Whether questions have stalled for a refused key, so that this try may revive them.
    was_refused: bool,
    /// It closes once each machine has been tried.
    tried: Receiver<()>,
}

impl Drop for Fetches {
    /// They end with the process, which must not be between a message and its entry in a ledger.
    fn drop(&mut self) {
        courier::await_ledgers(&self.me);
    }
}

/// Starts fetching the speaker's messages from other machines, if it expects any. If `wait` is for a
/// project on one, it is changed to the local session that holds the copies.
fn fetch_from_hosts(
    wait: &mut WaitOptions,
    timeout: Duration,
    messenger: &Messenger<'_>,
    console: &Console,
) -> Result<Option<Fetches>> {
    let me = messenger.me()?;
    let links = match wait.only.as_deref().map(Hosts::split).transpose()? {
        None => courier::expected(me, &messenger.identity()?.name),
        Some(None) => Vec::new(),
        Some(Some((host, address))) => {
            let (link, session) = courier::towards(me, &host, &address.to_string_lossy())?;
            wait.only = None;
            wait.session.get_or_insert(session);
            vec![Ok(link)]
        }
    };
    if links.is_empty() {
        return Ok(None);
    }
    let was_refused = links.iter().flatten().any(|link| link.is_refused());
    let (untried, tried) = mpsc::channel();
    for link in links {
        let (mut errors, untried) = (Console::new(false), untried.clone());
        errors.quiet = console.quiet;
        match link {
            Err(error) => console.warn(courier::not_fetched(error)),
            Ok(link) => courier::keep_fetching(link, timeout, move |warnings| {
                warnings.iter().for_each(|warning| errors.warn(warning));
                drop(untried);
            })?,
        }
    }
    courier::keep_running(me)?;
    let me = me.clone();
    Ok(Some(Fetches {
        me,
        was_refused,
        tried,
    }))
}

struct MessagePrinter<'a> {
    console: &'a mut Console,
    is_array: bool,
    /// Whether the array has an element.
    has_begun: bool,
}

impl Printer for MessagePrinter<'_> {
    fn print(&mut self, batch: &[Received], messenger: &Messenger<'_>) -> Result<()> {
        let console = &mut *self.console;
        for Received {
            message,
            project,
            caveat,
            ..
        } in batch
        {
            let element = Element::new(message, project, None);
            if self.is_array {
                console.text(if self.has_begun { "," } else { "[" })?;
                console.value(&element)?;
                self.has_begun = true;
            } else if console.json {
                console.document(&element)?;
            } else {
                transcript::print_received(message, *caveat, messenger, console)?;
            }
        }
        Ok(())
    }

    fn note(&self, note: &Message) {
        transcript::print_note(note, self.console);
    }

    fn warn(&self, warnings: Vec<String>) {
        warnings.iter().for_each(|it| self.console.warn(it));
    }

    fn finish(&mut self) -> Result<()> {
        if self.is_array {
            self.console
                .text(if self.has_begun { "]\n" } else { "[]\n" })?;
        }
        self.console.flush()
    }
}
