//! What tala puts in a tool's files.

use serde_json::{Map, Value, json};

use super::program::Program;
use crate::tools::Tool;
use crate::tools::hooks::{ALLOWED, Event, Hooks, Moment, Permission, Wake};

/// With it, a command succeeds in silence where tala has been moved or removed.
const COMMAND_END: &str = " 2>/dev/null || true";

/// It also marks the tools that have a grant, whatever form that takes.
const ALLOW: &str = "--allow";
const EVERYWHERE: &str = "--everywhere";

/// A waiter is ended at its timeout, and then nothing wakes. This is 23 days, which is about the
/// most that a JavaScript timer holds.
const WAITER_SECONDS: u64 = 2_000_000;

/// The keys that lead to a list in the settings, and an entry for that.
pub type Rule = (&'static [&'static str], String);

pub struct Entries {
    pub tool: &'static Tool,
    pub hooks: &'static Hooks,
    pub program: Program,
    /// Whether hooks act also in a checkout that has no config.
    pub everywhere: bool,
    pub allow: bool,
}

impl Entries {
    fn flags(&self) -> impl Iterator<Item = &'static str> {
        let flags = [(self.allow, ALLOW), (self.everywhere, EVERYWHERE)].into_iter();
        flags.filter_map(|(is_set, flag)| is_set.then_some(flag))
    }

    fn events(&self) -> impl Iterator<Item = &'static Event> {
        let events = self.hooks.events.iter();
        events.filter(move |event| {
            event.is_installed || (self.allow && self.hooks.permission.is_given_at(event))
        })
    }

    /// The words that run the hook for `event`.
    fn hook(&self, event: &str) -> String {
        let words = format!("{} hook {} {event}", self.program.for_shell(), self.tool);
        self.flags().fold(words, |words, flag| words + " " + flag)
    }

    /// Whether `command` is one that a tala has written, wherever that was installed.
    pub fn is_own_command(&self, command: &str) -> bool {
        let Some((program, rest)) = command.rsplit_once(&format!(" hook {} ", self.tool)) else {
            return false;
        };
        let program = match program.split_once(" || exec ") {
            Some((guard, program)) if guard.starts_with("test ! -x ") => program,
            _ => program,
        };
        let without = |end| rest.strip_suffix(end);
        let rest = without(COMMAND_END).or(without(" --wake"));
        let mut words: Vec<&str> = rest.unwrap_or_default().split(' ').collect();
        words.retain(|it| ![ALLOW, EVERYWHERE].contains(it));
        self.program.is_named_by(program) && self.hooks.events.iter().any(|it| words == [it.name])
    }

    /// Whether a tala has written all of the file with this `text`.
    pub fn is_own_file(text: &str) -> bool {
        text.contains("Written by `tala connect`") || text.contains(COMMAND_END)
    }

    /// Whether the `hooks` that a tala has written were written with `--allow`.
    pub fn was_allowed(&self, hooks: &str) -> bool {
        let is_marked =
            |it: &Event| hooks.contains(&format!(" hook {} {} {ALLOW}", self.tool, it.name));
        self.hooks.events.iter().any(is_marked) || hooks.contains(&format!("...words, \"{ALLOW}\""))
    }

    /// Whether there are such `hooks`, and they act only in folders with a config.
    pub fn was_projects_only(hooks: &str) -> bool {
        !hooks.is_empty() && !hooks.contains(EVERYWHERE)
    }

    /// The handlers for a settings file, each with its event.
    pub fn handlers(&self) -> Vec<(String, Value)> {
        let mut handlers = Vec::new();
        let tool_runs_waiter = matches!(self.hooks.wake, Some(Wake::WithMessages { .. }));
        for &Event { name, moment, .. } in self.events() {
            let mut add = |mut handler: Value, is_waiter| {
                for &(key, value) in (self.hooks.entry_keys)(name, is_waiter) {
                    handler[key] = value.replace("__NAME__", &self.program.file_name()).into();
                }
                handlers.push((name.into(), handler));
            };
            let command = self.hook(name) + COMMAND_END;
            add(json!({"type": "command", "command": command}), false);
            // No event follows an Escape, so a turn needs a waiter from its prompt on.
            if tool_runs_waiter && matches!(moment, Moment::Start | Moment::Prompt | Moment::Stop) {
                let program = self.program.for_shell();
                let command = format!("test ! -x {program} || exec {} --wake", self.hook(name));
                let waiter = json!({"type": "command", "command": command, "asyncRewake": true, "timeout": WAITER_SECONDS});
                add(waiter, true);
            }
        }
        handlers
    }

    /// Its entries for the lists of a settings file.
    pub fn rules(&self) -> Vec<Rule> {
        let mut rules = Vec::new();
        if self.allow && matches!(self.hooks.permission, Permission::Rules) {
            let program = self.program.for_grant();
            for (keys, form) in self.hooks.rule_lists {
                let rule = |command| (*keys, form.replace("{}", &format!("{program} {command}")));
                rules.extend(ALLOWED.map(rule));
            }
        }
        rules
    }

    /// Whether a tala, wherever it was installed, could have written `entry` in this `form`.
    pub fn is_rule_for_tala(&self, entry: &str, form: &str) -> bool {
        let (before, after) = form.split_once("{}").unwrap_or_default();
        let command = entry
            .strip_prefix(before)
            .and_then(|it| it.strip_suffix(after));
        command
            .and_then(|it| it.split_once(' '))
            .is_some_and(|(program, subcommand)| {
                ALLOWED.contains(&subcommand)
                    && (program == self.program.for_grant() || self.program.is_named_by(program))
            })
    }

    pub fn fill_in(&self, template: &str) -> String {
        let flags: String = self.flags().map(|flag| format!(", \"{flag}\"")).collect();
        template
            .replace("...words]", &format!("...words{flags}]"))
            .replace("\"__TALA__\"", &self.program.for_javascript())
            .replace("__PATH__", &self.program.for_grant())
    }

    pub fn command_list(&self) -> String {
        let mut hooks = Map::new();
        for event in self.events() {
            let handler = json!({"type": "command", "bash": self.hook(event.name) + COMMAND_END});
            hooks.insert(event.name.into(), json!([handler]));
        }
        format!("{:#}\n", json!({"version": 1, "hooks": hooks}))
    }
}
