//! What one spec file says, whatever its dialect.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::keyword::keyword_enum;

keyword_enum! {
    /// Whose conventions a spec follows.
    Dialect {
        Aiad = "aiad",
        Claude = "claude",
        Copilot = "copilot",
        Opencode = "opencode",
        Gemini = "gemini",
        Cursor = "cursor",
    }
}

keyword_enum! {
    /// Where an entry stands.
    Status {
        Registered = "registered",
        Deprecated = "deprecated",
        Unknown = "unknown",
        Blocked = "blocked",
        Orphaned = "orphaned",
    }
}

impl Status {
    /// Whether entries like this are in the indexes.
    pub fn is_indexed(self) -> bool {
        matches!(self, Self::Registered | Self::Deprecated)
    }
}

keyword_enum! {
    /// Whether a problem fails `tala registry check`.
    Severity {
        Error = "error",
        Warning = "warning",
    }
}

/// Something for a spec's owner to mend.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Problem {
    /// How bad it is.
    pub severity: Severity,
    /// Its kind, for programs.
    pub code: String,
    /// What is wrong, and what to change.
    pub message: String,
    /// Where, counted from 1.
    pub line: usize,
}

impl Problem {
    /// An error on `line`.
    pub fn error(code: &str, line: usize, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            code: code.into(),
            message: message.into(),
            line,
        }
    }

    /// A warning on `line`.
    pub fn warning(code: &str, line: usize, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::error(code, line, message)
        }
    }
}

/// The fields that every dialect is mapped to.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Fields {
    /// What people call it.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// The areas that it works in.
    pub domains: Vec<String>,
    /// `L0` to `L5`, or a word.
    pub authority: Option<String>,
    /// What it says it can do.
    pub capabilities: Vec<String>,
    /// The tools that it may use; `None` where it sets no limit.
    pub tools: Option<Vec<String>>,
    /// The agents that it needs.
    pub dependencies: Vec<String>,
    /// What else it needs, with the prefix as written.
    pub external_dependencies: Vec<String>,
    /// The agents that it may pass work to.
    pub handoffs: Vec<String>,
    /// AIAD's doctrine and compliance.
    pub enforcement: Option<Value>,
    /// Every key as written.
    pub metadata: Map<String, Value>,
}

/// A parsed file.
#[derive(Debug, Deserialize, Serialize)]
pub struct Spec {
    /// Unique within the dialect, unless it is blocked or unknown.
    pub id: String,
    /// By the folder that it is in.
    pub dialect: Dialect,
    /// Registered, deprecated or unknown: what the file alone can tell.
    pub status: Status,
    /// Empty but for the name, where it is unknown.
    pub fields: Fields,
    /// The hash of the prose.
    pub body: String,
    /// What is wrong within the file.
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub(super) lines: Lines,
}

/// Where things are written, for problems that only show among other files.
#[derive(Debug, Default)]
pub(super) struct Lines {
    /// The key that gives the id, if one does.
    pub id: Option<usize>,
    /// One for each of [`Fields::dependencies`].
    pub dependencies: Vec<usize>,
    /// One for each of [`Fields::handoffs`].
    pub handoffs: Vec<usize>,
}

impl Spec {
    /// A file that could not be read as a spec.
    pub(super) fn unknown(id: String, dialect: Dialect, problem: Problem) -> Self {
        let fields = Fields {
            name: id.clone(),
            ..Fields::default()
        };
        let (body, lines) = Default::default();
        Self {
            id,
            dialect,
            status: Status::Unknown,
            fields,
            body,
            problems: vec![problem],
            lines,
        }
    }

    /// What `check --strict` asks for beyond the usual.
    pub fn strict_problem(&self) -> Option<Problem> {
        let lacks = self.dialect == Dialect::Aiad
            && self.status != Status::Unknown
            && self.fields.enforcement.is_none();
        let message = "no `enforcement`, which --strict requires of AIAD specs; add it, or `doctrine` and `compliance`";
        lacks.then(|| Problem::error("missing_enforcement", self.lines.id.unwrap_or(1), message))
    }
}

/// A spec's file name less `.md`, `.agent.md` or `.toml`, in any letter case.
pub(super) fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    let suffixes = [".agent.md", ".md", ".agent.toml", ".toml"];
    suffixes
        .iter()
        .find_map(|suffix| strip_suffix(name, suffix).filter(|stem| !stem.is_empty()))
        .unwrap_or(name)
}

/// Like `str::strip_suffix`, in any letter case.
pub(super) fn strip_suffix<'a>(text: &'a str, suffix: &str) -> Option<&'a str> {
    let (head, tail) = text.split_at_checked(text.len().checked_sub(suffix.len())?)?;
    tail.eq_ignore_ascii_case(suffix).then_some(head)
}
