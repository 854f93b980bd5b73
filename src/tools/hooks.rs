//! How a tool's hooks are described: what its events mean, what it accepts in answer, how it is
//! woken, and which files set all that up.

use super::state::State;

pub struct Hooks {
    pub events: &'static [Event],
    pub output: Output,
    /// The `decision` that makes it go on at the end of a turn, with the `reason` as its input.
    pub continue_word: Option<&'static str>,
    pub wake: Option<Wake>,
    /// Whether what a hook adds lasts for one turn only, so that an agent is introduced at each.
    pub forgets_each_turn: bool,
    /// The tool call that runs a subagent, if the subagent's own hooks look like its parent's.
    pub subagent_call: Option<&'static str>,
    /// The variable with the directory that the tool was started in.
    pub directory_variable: Option<&'static str>,
    /// Variables that are set when another tool runs this one's hooks.
    pub foreign_variables: &'static [&'static str],
    pub files: &'static [SetupFile],
    /// The key in its settings that keeps every hook from running.
    pub off_switch: Option<&'static str>,
    /// What its user should know after `tala connect`.
    pub notes: &'static [&'static str],
}

impl Hooks {
    pub(super) const DEFAULT: Self = Self {
        events: &[],
        output: Output::Nested,
        continue_word: None,
        wake: None,
        forgets_each_turn: false,
        subagent_call: None,
        directory_variable: None,
        foreign_variables: &[],
        files: &[],
        off_switch: None,
        notes: &[],
    };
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
    /// The tool tells its user something, which may be that it needs permission.
    Notification,
    /// Nothing can be added, and the agent is now in this state.
    Becomes(State),
    End,
}

/// The form in which a hook adds text to the model's context.
pub enum Output {
    /// `{"hookSpecificOutput": {"hookEventName": EVENT, "additionalContext": TEXT}}`.
    Nested,
    /// `{"additionalContext": TEXT}`.
    Flat,
}

/// How an idle agent is woken. In each case a `tala hook --wake` waits for its messages.
pub enum Wake {
    /// The tool runs the waiter, which writes the messages to standard error and exits 2.
    WithMessages {
        /// Whether the tool ends after one answer, and would hang on a waiter instead.
        is_one_shot: fn() -> bool,
    },
    /// The same with only a fixed notice, because the text becomes the user's own prompt.
    WithNotice,
    /// A hook starts the waiter, which runs the tool with these arguments to queue that notice.
    /// `{session}` and `{notice}` are filled in.
    ByCommand(&'static [&'static str]),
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
