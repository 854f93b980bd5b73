//! Every flag, with the words that describe it in `--help` and in the manual.

use crate::health::State;
use crate::keyword::Keyword;
use crate::registry::{Dialect, Status};

/// In `help` and `more`, text between backticks is literal.
pub struct Flag {
    pub long: &'static str,
    pub short: Option<char>,
    /// What its value is called, if it takes one. Shells complete a `DIR` with folders.
    pub value: Option<&'static str>,
    pub choices: Option<fn() -> Vec<&'static str>>,
    /// One short sentence.
    pub help: &'static str,
    /// Further sentences, for the manual alone.
    pub more: &'static str,
}

const fn flag(long: &'static str, help: &'static str) -> Flag {
    Flag {
        long,
        short: None,
        value: None,
        choices: None,
        help,
        more: "",
    }
}

impl Flag {
    const fn short(self, short: char) -> Self {
        Self {
            short: Some(short),
            ..self
        }
    }

    const fn takes(self, value: &'static str) -> Self {
        Self {
            value: Some(value),
            ..self
        }
    }

    const fn one_of(self, choices: fn() -> Vec<&'static str>) -> Self {
        Self {
            choices: Some(choices),
            ..self.takes("WORD")
        }
    }

    const fn more(self, more: &'static str) -> Self {
        Self { more, ..self }
    }

    /// `-s` if it has that form, then `--session`.
    pub fn spellings(&self) -> impl Iterator<Item = String> {
        self.short
            .map(|short| format!("-{short}"))
            .into_iter()
            .chain([format!("--{}", self.long)])
    }

    /// `help`, and the choices if there are any.
    pub fn described(&self) -> String {
        match self.choices {
            Some(choices) => format!("{} One of `{}`.", self.help, choices().join("`, `")),
            None => self.help.into(),
        }
    }
}

pub const DIRECTORY: Flag = flag("directory", "Run as if started in DIR.")
    .short('C')
    .takes("DIR")
    .more("It comes before the command.");
pub const VERSION: Flag = flag("version", "Print the version.").short('V');
pub const HELP: Flag = flag("help", "Print a summary of usage.").short('h');
pub const QUIET: Flag = flag("quiet", "Print no warnings.")
    .short('q')
    .more("Errors are still printed.");
pub const JSON: Flag = flag("json", "Print JSON.");

pub const LONG: Flag = flag("long", "Add relation, probe, problems and processes.")
    .short('l')
    .more("The table also shows each agent and how long ago it spoke.");
pub const SELF: Flag = flag("self", "Include the project in the working directory.");
pub const LEVELS: Flag = flag("levels", "Look N levels up (default 3).").takes("N");
pub const ROOT: Flag = flag("root", "Look at DIR and below it, not upward.")
    .takes("DIR")
    .more(
        "It may be repeated. Hidden folders, `node_modules` and `target` are skipped. \
     The working directory is not left out, so the result is the same from anywhere.",
    );
pub const DEPTH: Flag = flag("depth", "Look N levels below each root (default 3).").takes("N");
pub const PROBE_TIMEOUT: Flag = flag("timeout", "Limit each probe (default 1s).")
    .takes("DURATION")
    .more("Probes overlap, so many hung daemons cost about one timeout in all.");
pub const RUNNING: Flag = flag("running", "Only projects whose daemon runs.");
pub const PATHS: Flag = flag("paths", "Print only the paths, one to a line.")
    .more("In a pipe they are exact bytes, but for a path with a newline, which is escaped and warned of.");
pub const NULL: Flag = flag("null", "Print only the paths, each ended by a NUL byte.").short('0');
pub const SHARED: Flag = flag("shared", "Fall back on the daemon that tala-cli shares.").more(
    "A project with no `daemon.json` then uses `${TALA_HOME:-~/.tala}/daemon.json`. \
     That daemon lists the agents of all its projects, so each of their rows shows them all.",
);
pub const REMOTE: Flag = flag("remote", "Also probe hosts that are not loopback.")
    .more("A `daemon.json` can come with a cloned repository, so this lets its author choose where a request goes.");
pub const SEARCH: Flag = flag("search", "Only specs that have all these words.").takes("WORDS");

pub const DETACHED: Flag = flag(
    "detached",
    "Close standard error once ready, and log only to the file.",
)
.more("This is how other commands start the daemon.");

pub const PROJECT: Flag = flag("project", "Aim at another project, by name or by path.")
    .takes("PROJECT")
    .more(
        "A name is one that `tala discover` shows, from here or from the top of this project. \
     An ambiguous one is refused, with the candidates.",
    );
pub const TO: Flag = flag("to", "The same as `--project`.").takes("PROJECT");
pub const AS: Flag = flag("as", "Act as this agent.")
    .takes("NAME")
    .more("The default is `$TALA_AGENT`, else the name of the current project.");
pub const SESSION: Flag = flag("session", "Use this session.")
    .short('s')
    .takes("NAME")
    .more("The default is `general`, or in another project, the name of the agent.");
pub const KEY: Flag = flag("key", "Make a retry with the same KEY harmless.")
    .takes("KEY")
    .more("A key belongs to one sender in one session, and never expires. Using it again for other text is an error.");
pub const WAIT: Flag = flag("wait", "Wait for the reply, and print that.")
    .short('w')
    .more("The reply is the next message in the session from someone else.");
pub const REPLY_TIMEOUT: Flag = flag("timeout", "Limit the wait for the reply (default 60s).")
    .takes("DURATION")
    .more("Without `--wait`, it limits the wait for the daemon (default 10s).");
pub const WAIT_SESSION: Flag = flag("session", "Only messages in sessions of this name.")
    .short('s')
    .takes("NAME");
pub const WAIT_TIMEOUT: Flag = flag(
    "timeout",
    "Give up after so long (default 60s); 0 only checks.",
)
.takes("DURATION")
.more("With `--follow` there is no limit unless this is given.");
pub const FOLLOW: Flag = flag("follow", "Go on printing messages as they come.")
    .short('f')
    .more("With `--json`, each is one line.");
pub const SINCE: Flag = flag("since", "Only messages after the one with this id.").takes("ID");
pub const FROM: Flag = flag("from", "Only messages from this sender.").takes("NAME");
pub const LIMIT: Flag = flag("limit", "Only the last N messages.")
    .short('n')
    .takes("N");

pub const PATH: Flag = flag("path", "Read specs from DIR, not from the usual folders.")
    .takes("DIR")
    .more("It may be repeated, and overrides `specification_path`.");
pub const CAPABILITY: Flag = flag("capability", "Only specs with this capability.").takes("NAME");
pub const DOMAIN: Flag = flag("domain", "Only specs in this domain.").takes("NAME");
pub const AUTHORITY: Flag = flag("authority", "Only specs with this authority.").takes("LEVEL");
pub const TOOL: Flag = flag("tool", "Only specs that list this tool.").takes("NAME");
pub const DIALECT: Flag = flag("dialect", "Only specs in this dialect.").one_of(Dialect::words);
pub const STATUS: Flag = flag("status", "Only entries with this status.").one_of(Status::words);
pub const HEALTH: Flag = flag("health", "Only entries with this health.").one_of(State::words);
pub const REVERSE: Flag = flag("reverse", "Show all that a change to it affects.").short('r');
pub const MERMAID: Flag = flag("mermaid", "Print Mermaid, not DOT.");
pub const RANKED: Flag = flag("authority", "Rank the specs by level, `L0` to `L5`.");
pub const STRICT: Flag =
    flag("strict", "Fail on warnings too.").more("It also requires `enforcement` of AIAD specs.");
pub const SINCE_EVENT: Flag =
    flag("since", "Begin after the event with this number, not now.").takes("SEQ");

/// Flags that come before the command.
pub const GLOBAL: [&Flag; 4] = [&DIRECTORY, &HELP, &QUIET, &VERSION];
/// Flags that every command takes.
pub const COMMON: [&Flag; 2] = [&HELP, &QUIET];
/// Flags that are conditions of a `health::Query`, under their own names.
pub const FILTERS: [&Flag; 8] = [
    &AUTHORITY,
    &CAPABILITY,
    &DIALECT,
    &DOMAIN,
    &HEALTH,
    &SEARCH,
    &STATUS,
    &TOOL,
];
