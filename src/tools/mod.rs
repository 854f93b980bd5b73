//! The coding tools that tala knows, a file for each, and one for those that are only listed.
//!
//! A file describes its tool as data: which processes are its agents, where it keeps its state and
//! specs, and how its hooks work. The rules that read this data are written once, elsewhere. To add
//! a tool, add a file, a line to [`TOOLS`], and its manual.

mod claude;
mod codex;
mod copilot;
mod cursor;
pub mod ending;
mod folder;
mod gemini;
pub mod hooks;
mod listed;
mod opencode;
mod pi;
mod qwen;
pub mod settings;
pub mod specs;
pub mod state;
mod tool;

use std::env;
use std::sync::LazyLock;

use specs::Dialect;
pub use tool::{Processes, Sandbox, Tool};

pub static TOOLS: &[&Tool] = &[
    &claude::TOOL,
    &codex::TOOL,
    &gemini::TOOL,
    &copilot::TOOL,
    &opencode::TOOL,
    &qwen::TOOL,
    &pi::TOOL,
    &cursor::TOOL,
    &listed::AGY,
    &listed::AIDER,
    &listed::AMP,
    &listed::CLINE,
    &listed::CRUSH,
    &listed::DROID,
    &listed::GOOSE,
    &listed::GROK,
    &listed::KILO,
    &listed::KIMI,
    &listed::KIRO,
    &listed::OMP,
];

/// Every dialect: the tools' own, and those that belong to no tool.
static DIALECTS: LazyLock<Vec<&Dialect>> = LazyLock::new(|| {
    let mut dialects = vec![&specs::AIAD, &specs::SKILL];
    dialects.extend(TOOLS.iter().filter_map(|tool| tool.dialect));
    dialects.sort_by_key(|dialect| dialect.order);
    dialects
});

impl Tool {
    pub fn named(name: &str) -> Option<&'static Self> {
        TOOLS.iter().copied().find(|tool| tool.name == name)
    }

    /// The tools in whose shells this process runs. One tool may have started another.
    pub fn of_this_shell() -> impl Iterator<Item = &'static Self> {
        TOOLS
            .iter()
            .copied()
            .filter(|it| it.set_variable().is_some())
    }

    /// Whether this process runs in the shell of any tool.
    pub fn owns_this_shell() -> bool {
        Self::of_this_shell().next().is_some()
    }

    /// The one of its `shell_variables` that this process has.
    pub fn set_variable(&self) -> Option<&'static str> {
        let mut variables = self.shell_variables.iter().copied();
        variables.find(|name| env::var_os(name).is_some())
    }
}

impl Dialect {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        DIALECTS.iter().copied()
    }

    /// The dialect called `name`, in any letter case.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|dialect| dialect.name.eq_ignore_ascii_case(name))
    }

    pub fn names() -> Vec<&'static str> {
        Self::all().map(|dialect| dialect.name).collect()
    }
}
