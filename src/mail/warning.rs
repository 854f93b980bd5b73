//! What a sender or a waiter should know, and that does not make its command fail.

use std::fmt;
use std::path::PathBuf;

use crate::error::Error;

#[derive(Clone, PartialEq)]
pub enum Warning {
    /// The agent at this address will not see the message at once.
    Delayed { address: String, delay: Delay },
    /// A bare name has been resolved to a worktree.
    MeansWorktree {
        address: String,
        worktree: String,
        main: String,
    },
    /// The store could not be noted as a contact, so only `command` gets a reply.
    NotRemembered { cause: String, command: String },
    /// A project that was written to is no longer there.
    Gone(PathBuf),
    /// An `old` state folder has a journal, and the `store` was there first.
    Rival { old: PathBuf, store: PathBuf },
    /// With the cause.
    NotMarkedRead(String),
    /// Another store could not be asked.
    Trouble(String),
}

#[derive(Clone, PartialEq)]
pub enum Delay {
    /// With the addresses of those who do run in its checkout.
    NotRunning(Vec<String>),
    /// It is idle, and its tool has no way to be woken.
    NotWoken,
    /// It has been woken too often in a row.
    Braked,
    /// Its tool has been stopped, as by Ctrl-Z.
    Suspended,
    ConversationEnded,
    CheckoutGone,
    ToSelf,
}

impl From<Error> for Warning {
    fn from(error: Error) -> Self {
        Self::Trouble(error.message)
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delayed { address, delay } => write!(f, "{address}: {delay}"),
            Self::MeansWorktree {
                address,
                worktree,
                main,
            } => write!(
                f,
                "{address}: here that means the worktree {worktree}; the main checkout is {main}"
            ),
            Self::NotRemembered { cause, command } => {
                write!(f, "{cause}; only `{command}` will get a reply")
            }
            Self::Gone(root) => write!(
                f,
                "{}: no longer a tala project; if it has moved out of sight, `tala wait --to PATH` gets its replies",
                root.display()
            ),
            Self::Rival { old, store } => write!(
                f,
                "{}: its messages are not read, because {} was there first; move it away",
                old.display(),
                store.display()
            ),
            Self::NotMarkedRead(cause) => {
                write!(f, "not marked read, so it will come again: {cause}")
            }
            Self::Trouble(message) => f.write_str(message),
        }
    }
}

impl fmt::Display for Delay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NOT_RUNNING: &str = "not running, so it gets the message when it next runs";
        f.write_str(match self {
            Self::NotRunning(others) if others.is_empty() => {
                return write!(f, "{NOT_RUNNING}; no agent runs there now");
            }
            Self::NotRunning(others) => {
                return write!(f, "{NOT_RUNNING}; running there now: {}", others.join(", "));
            }
            Self::NotWoken => "cannot be woken, so it gets the message at its next turn",
            Self::Braked => {
                "has reached its wake_limit, so it gets the message after its user's next prompt"
            }
            Self::Suspended => "suspended, so it gets the message when it goes on",
            Self::ConversationEnded => {
                "the conversation that asked has ended, so it gets the answer if it is resumed"
            }
            Self::CheckoutGone => {
                "its checkout is gone or out of sight, so it may never get the message"
            }
            Self::ToSelf => "that is the sender, who never gets its own messages",
        })
    }
}
