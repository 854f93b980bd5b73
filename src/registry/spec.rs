//! What one spec says, whatever its dialect.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::origin::{Origin, Scope};
use crate::keyword::keyword_enum;
use crate::tools::specs::{AIAD, Dialect, Kind};
use crate::tools::{TOOLS, Tool};

keyword_enum! {
    Status {
        Registered = "registered",
        Deprecated = "deprecated",
        Unknown = "unknown",
        Blocked = "blocked",
        Orphaned = "orphaned",
    }
}

impl Status {
    /// Whether entries like this can be found by what they offer, as by a capability or a word.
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
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Problem {
    pub severity: Severity,
    /// Its kind, for programs.
    pub code: String,
    /// What is wrong, and what to change.
    pub message: String,
    /// Where, counted from 1.
    pub line: usize,
}

impl Problem {
    pub fn error(code: &str, line: usize, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            code: code.into(),
            message: message.into(),
            line,
        }
    }

    pub fn warning(code: &str, line: usize, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::error(code, line, message)
        }
    }
}

/// A name in a spec. In JSON it is the name alone.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Mention {
    pub name: String,
    /// Where, for problems that only show among other files.
    #[serde(skip)]
    pub line: usize,
}

impl Mention {
    pub(super) fn new(name: &str, line: usize) -> Self {
        let name = name.into();
        Self { name, line }
    }
}

/// The fields that every dialect is mapped to.
#[derive(Clone, Default, Serialize)]
pub struct Fields {
    pub name: String,
    pub description: Option<String>,
    pub domains: Vec<String>,
    /// `L0` to `L5`, or a word.
    pub authority: Option<String>,
    pub capabilities: Vec<String>,
    /// The tools that it may use; `None` where it has no list of them.
    pub tools: Option<Vec<String>>,
    pub denied_tools: Vec<String>,
    /// The agents that it needs.
    pub dependencies: Vec<Mention>,
    /// What else it needs, with the prefix as written.
    pub external_dependencies: Vec<String>,
    /// The agents that it may pass work to.
    pub handoffs: Vec<Mention>,
    /// AIAD's doctrine and compliance.
    pub enforcement: Option<Value>,
    /// Every key as written.
    pub metadata: Map<String, Value>,
}

/// An agent or a skill, as its own file describes it.
pub struct Spec {
    /// Unique within the dialect, unless it is blocked, unknown or overridden.
    pub id: String,
    /// Registered, deprecated or unknown: what the file alone can tell.
    pub status: Status,
    /// Whether its own tool loads it, if that is known.
    pub loads: Option<bool>,
    /// Empty but for the name, where it is unknown.
    pub fields: Fields,
    /// What is wrong within the file.
    pub problems: Vec<Problem>,
    pub(super) origin: Origin,
    /// Further names that resolve to it.
    pub(super) aliases: Vec<String>,
    /// Whether it may use every tool but those that it denies.
    pub(super) overrides_default_tools: bool,
    /// The hash of the prose.
    pub(super) body: String,
    /// The prose itself, if the scan was asked to keep it.
    pub(super) prose: String,
    /// The line of the key that gives the id, if one does.
    pub(super) id_line: Option<usize>,
}

impl Spec {
    /// A spec that has only a name so far. In a plugin, its id is `plugin:name`.
    pub(super) fn new(name: String, origin: &Origin) -> Self {
        Self {
            id: match &origin.plugin {
                Some(plugin) => format!("{plugin}:{name}"),
                None => name.clone(),
            },
            status: Status::Registered,
            loads: None,
            aliases: origin.aliases(&name),
            fields: Fields {
                name,
                ..Fields::default()
            },
            problems: Vec::new(),
            origin: origin.clone(),
            overrides_default_tools: false,
            body: String::new(),
            prose: String::new(),
            id_line: None,
        }
    }

    /// A file that could not be read as a spec.
    pub(super) fn unknown(name: String, origin: &Origin, problem: Problem) -> Self {
        Self {
            status: Status::Unknown,
            problems: vec![problem],
            ..Self::new(name, origin)
        }
    }

    pub fn dialect(&self) -> &'static Dialect {
        self.origin.dialect
    }

    pub fn kind(&self) -> Kind {
        self.origin.dialect.kind
    }

    pub fn scope(&self) -> Scope {
        self.origin.scope
    }

    /// The arguments that start its tool as this agent, if it has such a flag.
    pub fn start(&self) -> Option<Vec<String>> {
        let is_own = |tool: &&&Tool| tool.dialect == Some(self.dialect());
        let tool = TOOLS.iter().find(is_own)?;
        let mode = self.fields.metadata.get("mode");
        if mode.is_some_and(|mode| mode == "subagent") || self.id.starts_with('-') {
            return None;
        }
        let arguments = [tool.name, tool.processes.agent_flag?, &self.id];
        Some(arguments.map(String::from).into())
    }

    /// The problem that keeps tala from reading it, or its tool from loading it.
    pub fn fault(&self) -> Option<&Problem> {
        fault(self.status, &self.problems)
    }

    /// What `check --strict` asks for beyond the usual.
    pub fn strict_problem(&self) -> Option<Problem> {
        if self.dialect() != &AIAD
            || self.status == Status::Unknown
            || self.fields.enforcement.is_some()
        {
            return None;
        }
        let message = "no `enforcement`, which --strict requires of AIAD specs; add it, or \
                       `doctrine` and `compliance`";
        let line = self.id_line.unwrap_or(1);
        Some(Problem::error("missing_enforcement", line, message))
    }
}

/// The one of a file's own `problems` that makes it useless, if any does.
pub(super) fn fault(status: Status, problems: &[Problem]) -> Option<&Problem> {
    if status == Status::Unknown {
        return problems.first();
    }
    let mut problems = problems.iter();
    problems.find(|problem| problem.code == "host_rejects")
}
