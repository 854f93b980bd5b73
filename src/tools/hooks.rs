//! How a tool's hooks are described: what its events mean, what it accepts in answer, how it is
//! woken, and which files set all that up.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::ending::{self, EndFile, TurnEnd};
use super::settings::{Hindrance, Settings};
use super::state::State;
use crate::error::Result;
use crate::time::Timestamp;

pub struct Hooks {
    pub events: &'static [Event],
    /// Given the usual meaning of an event and its JSON, says what this one means.
    pub reinterpret: fn(Moment, &[u8]) -> Moment,
    pub output: Output,
    pub prolong: Option<Prolong>,
    pub wake: Option<Wake>,
    /// Given the JSON of a stop, finds the final text of the turn.
    pub final_text: fn(&[u8]) -> Option<String>,
    /// Given that of a failure, finds what has gone wrong.
    pub error: fn(&[u8]) -> Option<String>,
    pub end_file: Option<EndFile>,
    /// Whether the tool that runs this hook ends after one answer.
    pub is_one_shot: fn(&Launch) -> bool,
    /// Whether its model never sees the output of a command that outlives the turn.
    pub drops_late_output: bool,
    /// The tool call that runs a subagent, if the subagent's own hooks look like its parent's.
    pub subagent_call: Option<&'static str>,
    /// The tool calls that change the files which their arguments name.
    pub edit_calls: &'static [&'static str],
    /// The variable with the directory that the tool was started in.
    pub directory_variable: Option<&'static str>,
    /// Variables that are set when another tool runs this one's hooks.
    pub foreign_variables: &'static [&'static str],
    /// Whether programs that tala does not know run them too. Only the tool's own hooks have
    /// its `session_variable`.
    pub is_borrowed: bool,
    pub settings: Settings,
    pub files: &'static [SetupFile],
    /// More keys for the entry of an event in its settings, or for that of the event's waiter.
    /// `__NAME__` in a value stands for the program's file name.
    pub entry_keys: fn(event: &str, is_waiter: bool) -> &'static [(&'static str, &'static str)],
    /// Whether it trusts a hook by its place in the settings, and so switches off one that moves.
    pub trusts_by_place: bool,
    /// Given its folder and where it starts, finds what keeps every hook from running and is no switch.
    pub hindrance: fn(&Path, Option<&Path>) -> Option<Hindrance>,
    pub permission: Permission,
    /// Where its settings may have rules of tala's. `tala connect` removes any that it does not want.
    pub rule_lists: &'static [RuleList],
    /// What its user should know after `tala connect`.
    pub notes: &'static [&'static str],
}

impl Hooks {
    pub(super) const DEFAULT: Self = Self {
        events: &[],
        reinterpret: |moment, _| moment,
        output: Output::Nested,
        prolong: None,
        wake: None,
        final_text: ending::last_assistant_message,
        error: ending::error,
        end_file: None,
        is_one_shot: |launch| launch.is_headless,
        drops_late_output: false,
        subagent_call: None,
        edit_calls: &[],
        directory_variable: None,
        foreign_variables: &[],
        is_borrowed: false,
        settings: Settings::NONE,
        files: &[],
        entry_keys: |_, _| &[],
        trusts_by_place: false,
        hindrance: |_, _| None,
        permission: Permission::Rules,
        rule_lists: &[],
        notes: &[],
    };

    /// The end of a turn later than `since`, if the end file at `path` shows that last.
    pub fn end_after(&self, path: &Path, since: Timestamp) -> Option<TurnEnd> {
        (self.end_file.as_ref()?.read)(path).filter(|end| end.at > since)
    }
}

/// How a tool was started.
pub struct Launch {
    pub is_headless: bool,
    /// Whether its command line has a word that is no flag.
    pub has_operand: bool,
    /// Whether its standard input is a file, or a pipe that has been closed.
    pub has_read_all_input: bool,
}

pub struct Event {
    /// The tool's own name for it.
    pub name: &'static str,
    pub moment: Moment,
    /// Whether `tala connect` installs a hook for it. The others are only understood.
    pub is_installed: bool,
}

/// What an event means, whatever the tool calls it.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// A conversation begins, or is cleared, compacted or resumed. What is added here may never
    /// reach the model, so no message is.
    Start,
    /// A prompt is about to go to the model.
    Prompt,
    /// A tool call is about to run.
    Call,
    /// The result of a tool call is about to go to the model.
    Step,
    /// The model has ended its turn.
    Stop,
    /// An error has ended the turn.
    Failure,
    /// The user has ended the turn, unless it was over.
    Escape,
    /// The user has ended the turn, and the tool cannot be woken until their next prompt.
    Interrupt,
    /// The tool tells its user something, which may be that it needs permission.
    Notification,
    /// Nothing can be added, and the agent is now in this state.
    Becomes(State),
    End,
}

/// The form in which a hook adds text to the model's context. The user sees `systemMessage`.
pub enum Output {
    /// `{"hookSpecificOutput": {"hookEventName": EVENT, "additionalContext": TEXT}}`.
    Nested,
    /// `{"additionalContext": TEXT}`.
    Flat {
        /// Whether the user sees only a line of `{"type": "progress", "message": TEXT}` before it.
        shows_progress: fn() -> bool,
    },
}

/// How a hook keeps a turn from ending.
pub enum Prolong {
    /// It adds to the context, as at a step.
    Context,
    /// It gives this `decision`, with the messages as the `reason`.
    Decision(&'static str),
    /// The same with only a fixed notice, because the reason becomes the user's own prompt.
    Notice(&'static str),
}

/// How an idle agent is woken. In each case a `tala hook --wake` waits for its messages.
pub enum Wake {
    /// The tool runs the waiter, which writes the messages to standard error and exits 2.
    WithMessages {
        /// Whether the tool would wait for the waiter, and never end.
        would_hang: fn() -> bool,
    },
    /// The same with only a fixed notice, because the text becomes the user's own prompt.
    WithNotice,
    /// A hook starts the waiter, which runs the tool with these arguments to queue that notice.
    /// `{session}` and `{notice}` are filled in.
    ByCommand(&'static [&'static str]),
    /// A hook starts the waiter, which gives the tool the messages. No hook reports the turn that begins.
    ByInbox {
        /// Given its folder, says whether the tool that runs this hook takes messages.
        is_open: fn(&Path) -> bool,
        /// It succeeds only once the tool has taken the text for that conversation.
        deliver: fn(session: &str, text: &str) -> Result<()>,
    },
}

/// A file that `tala connect` writes, by its path in the tool's folder.
pub enum SetupFile {
    /// The user's own JSON, which gets an entry under `hooks` for each event.
    Settings(&'static str),
    /// A file of tala's own, with a `bash` command for each event.
    CommandList(&'static str),
    /// A file of tala's own with this text, in which `__TALA__` stands for the program's path as a
    /// JSON string. The flags of its hooks are added to a list that ends with `...words]`.
    Text(&'static str, &'static str),
}

/// The subcommands that `tala connect --allow` lets an agent run.
pub const ALLOWED: [&str; 6] = ["send", "wait", "history", "questions", "ps", "find"];

/// The keys that lead to a list in a tool's settings, and the form of an entry there. `{}` stands
/// for the program and its subcommand.
pub type RuleList = (&'static [&'static str], &'static str);

/// How those come to run with no prompt, and outside any sandbox. Each way names tala by its full
/// path, because an agent may be able to write in a folder on its `PATH`.
pub enum Permission {
    /// By entries in its `rule_lists`.
    Rules,
    /// By a file of tala's own, with this path and text. `__PATH__` there stands for the program.
    File(&'static str, &'static str),
    /// By the hook for this event, which is given the whole command line.
    Hook(&'static str),
    /// It runs every command with no prompt.
    NeverAsked,
}

impl Permission {
    pub fn is_given_at(&self, event: &Event) -> bool {
        matches!(self, Self::Hook(name) if *name == event.name)
    }
}

impl Event {
    pub const fn installed(name: &'static str, moment: Moment) -> Self {
        Self {
            name,
            moment,
            is_installed: true,
        }
    }

    pub const fn understood(name: &'static str, moment: Moment) -> Self {
        Self {
            name,
            moment,
            is_installed: false,
        }
    }
}

/// For a tool that reports a call which its user has escaped as a failed one. No model sees what
/// is added to that.
pub(super) fn escape_if_interrupted(moment: Moment, input: &[u8]) -> Moment {
    #[derive(Deserialize)]
    struct Failure {
        is_interrupt: bool,
    }
    match serde_json::from_slice(input) {
        Ok(Failure { is_interrupt: true }) => Moment::Escape,
        _ => moment,
    }
}

/// For a tool whose plugin says with the end of a turn how that has ended.
pub(super) fn by_reported_ending(moment: Moment, json: &[u8]) -> Moment {
    if moment != Moment::Stop {
        return moment;
    }
    let input: Value = serde_json::from_slice(json).unwrap_or_default();
    match input["error"].is_string() {
        true => Moment::Failure,
        false => escape_if_interrupted(moment, json),
    }
}
