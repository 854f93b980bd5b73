//! What a sender or a waiter should know, and that does not make its command fail.

use std::fmt;
use std::path::PathBuf;

use crate::error::Error;

#[derive(Clone, PartialEq)]
pub enum Warning {
    /// With the addresses of those who do run in its checkout.
    NotRunning {
        address: String,
        running: Vec<String>,
    },
    /// It is idle, and its tool has no way to be woken.
    NotWoken {
        address: String,
    },
    /// It has been woken too often in a row.
    Braked {
        address: String,
    },
    /// Its tool has been stopped, as by Ctrl-Z.
    Suspended {
        address: String,
    },
    /// The checkout that it wrote from is nowhere to be found.
    CheckoutGone {
        address: String,
    },
    /// The message is addressed to its own sender.
    ToSelf {
        address: String,
    },
    /// The project could not be noted as a contact, so only `command` gets a reply.
    NotRemembered {
        cause: String,
        command: String,
    },
    /// A bare name has been resolved to a worktree.
    MeansWorktree {
        address: String,
        worktree: String,
        main: String,
    },
    /// A project that was written to is no longer there.
    Gone(PathBuf),
    NotMarkedRead {
        cause: String,
    },
    /// Another project could not be asked.
    Trouble(String),
}

impl From<Error> for Warning {
    fn from(error: Error) -> Self {
        Self::Trouble(error.message)
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRunning { address, running } => {
                write!(
                    f,
                    "{address}: not running, so it gets the message when it next runs; "
                )?;
                match &running[..] {
                    [] => f.write_str("no agent runs there now"),
                    _ => write!(f, "running there now: {}", running.join(", ")),
                }
            }
            Self::NotWoken { address } => write!(
                f,
                "{address}: cannot be woken, so it gets the message at its next turn"
            ),
            Self::Braked { address } => write!(
                f,
                "{address}: has reached its wake_limit, so it gets the message after its user's next prompt"
            ),
            Self::Suspended { address } => write!(
                f,
                "{address}: suspended, so it gets the message when it goes on"
            ),
            Self::CheckoutGone { address } => write!(
                f,
                "{address}: its checkout is gone or out of sight, so it may never get the message"
            ),
            Self::ToSelf { address } => write!(
                f,
                "{address}: that is the sender, who never gets its own messages"
            ),
            Self::NotRemembered { cause, command } => {
                write!(f, "{cause}; only `{command}` will get a reply")
            }
            Self::MeansWorktree {
                address,
                worktree,
                main,
            } => write!(
                f,
                "{address}: here that means the worktree {worktree}; the main checkout is {main}"
            ),
            Self::Gone(root) => write!(
                f,
                "{}: no longer a tala project; if it has moved out of sight, `tala wait --to PATH` gets its replies",
                root.display()
            ),
            Self::NotMarkedRead { cause } => {
                write!(f, "not marked read, so it will come again: {cause}")
            }
            Self::Trouble(message) => f.write_str(message),
        }
    }
}
