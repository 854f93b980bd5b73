//! Repairs the invalid YAML that people write by hand. Every line stays where it was.

use std::collections::HashSet;

use serde_json::Value;

use super::block::{Block, Line, lines};
use super::{keys, yaml};
use crate::registry::spec::Problem;
use crate::tools::specs::Yaml;

/// Keys that the coding tools define and tala does not map. Like the mapped ones, they end a
/// description that runs on.
const TOOL_KEYS: &str = "agent-spec argument-hint author background color disable \
    disable-model-invocation effort hidden hooks infer initialPrompt is_background isolation kind \
    maxSteps maxTurns max_turns mcp-servers mcpServers memory mode model permission \
    permissionMode permissions priority readonly skills steps tags target temperature \
    timeout_mins top_p type user-invocable user-invokable version when_to_use";

/// How the examples that people paste into a description begin their lines, in lower case.
const DIALOGUE: [&str; 3] = ["user:", "assistant:", "<example>"];

const MOST_WARNINGS: usize = 10;

pub struct Repaired {
    pub yaml: String,
    pub warnings: Vec<Problem>,
    pub has_new_quotes: bool,
}

/// Quotes each invalid one-line value that the dialect's tool would, and indents with spaces.
pub fn mend_lines(block: &Block<'_>, tolerance: Yaml) -> Option<Repaired> {
    let mut repaired = Repaired {
        yaml: String::with_capacity(block.yaml.len()),
        warnings: Vec::new(),
        has_new_quotes: false,
    };
    let mut has_tabs = false;
    let all: Vec<Line<'_>> = lines(block.yaml).collect();
    for line in &all {
        let number = block.line + line.index;
        let mut later = all[line.index + 1..].iter().filter(|it| !it.is_blank());
        if let Some((key, value)) = line.pair()
            && may_quote(key, value, tolerance)
            && !later.next().is_some_and(Line::is_indented)
            && yaml::load(line.text, number).is_err_and(|error| error.code == "invalid_yaml")
        {
            repaired.yaml += &format!("{key}: {}\n", Value::from(value));
            repaired.warnings.push(unquoted_warning(key, number));
            repaired.has_new_quotes = true;
            continue;
        }
        let whole = &block.yaml[line.start..line.end];
        let rest = whole.trim_start_matches('\t');
        let tabs = whole.len() - rest.len();
        if tabs == 0 || !matches!(tolerance, Yaml::QuotesLines | Yaml::Refuses) {
            repaired.yaml += whole;
            continue;
        }
        repaired.yaml += &"  ".repeat(tabs);
        repaired.yaml += rest;
        if !has_tabs {
            let message = "a tab indents this line, which is invalid YAML; use spaces";
            let warning = Problem::warning("tab_indent", number, message);
            repaired.warnings.push(warning);
        }
        has_tabs = true;
    }
    repaired.warnings.truncate(MOST_WARNINGS);
    (!repaired.warnings.is_empty()).then_some(repaired)
}

fn may_quote(key: &str, value: &str, tolerance: Yaml) -> bool {
    let is_word = key
        .chars()
        .all(|c| c.is_ascii_alphabetic() || matches!(c, '-' | '_'));
    let is_quoted = |quote| value.starts_with(quote) && value.ends_with(quote);
    if !is_word || is_quoted('"') || is_quoted('\'') {
        return false;
    }
    let has_colon = value.contains(": ") && !value.starts_with(['"', '\'']);
    let is_clearly_text = value.starts_with(['*', '@', '`'])
        || (value.starts_with('[') && value.contains("] "))
        || (has_colon && !value.starts_with(['[', '{']));
    match tolerance {
        Yaml::Unknown => false,
        Yaml::QuotesColons => has_colon,
        Yaml::Refuses => is_clearly_text,
        // A name such as `[` is far more likely a slip than a name.
        Yaml::QuotesLines if key == "name" => is_clearly_text,
        Yaml::QuotesLines => {
            value.contains(": ") || value.contains(|c| "{}[]*&#!|>%@`".contains(c))
        }
    }
}

fn unquoted_warning(key: &str, line: usize) -> Problem {
    if key.eq_ignore_ascii_case("description") {
        let message = "the description is not quoted, and is invalid YAML without quotes; quote \
                       it, or write `description: |`";
        return Problem::warning("unquoted_description", line, message);
    }
    let message = format!("the value of `{key}` is invalid YAML without quotes; quote it");
    Problem::warning("unquoted_value", line, message)
}

/// A description that is neither quoted nor a collection.
pub struct BareDescription<'a> {
    block: &'a Block<'a>,
    first: Line<'a>,
    key: &'a str,
    /// What is on the first line.
    value: &'a str,
}

impl<'a> BareDescription<'a> {
    pub fn find(block: &'a Block<'a>) -> Option<Self> {
        let first = lines(block.yaml).find(|line| line.has_key("description"))?;
        let (key, value) = first.pair()?;
        // `[Beta] Reviews code` is text.
        let is_list = value.starts_with('[') && !value.contains("] ");
        let is_bare = !is_list && !value.starts_with(['"', '\'', '{', '|', '>', '&']);
        is_bare.then_some(Self {
            block,
            first,
            key,
            value,
        })
    }

    /// The warning for valid YAML in which `issue #12` has ended the description.
    pub fn comment_warning(&self) -> Option<Problem> {
        let (_, comment) = self.value.split_once(" #")?;
        let message = "YAML takes ` #` for a comment, so the description ends there; quote it";
        let line = self.block.line + self.first.index;
        let warning = Problem::warning("unquoted_description", line, message);
        comment
            .starts_with(char::is_alphanumeric)
            .then_some(warning)
    }

    /// Whether the lines after it are an example of a dialogue.
    pub fn has_dialogue(&self) -> bool {
        self.continuation().iter().any(|line| {
            let text = line.text.trim_start_matches("- ").to_lowercase();
            DIALOGUE.iter().any(|start| text.starts_with(start))
        })
    }

    /// Quotes the description up to the next known key. `error_line` is where the parser stopped.
    pub fn quote(&self, error_line: usize) -> Option<Repaired> {
        let line = self.block.line + self.first.index;
        let more = self.continuation();
        let mut texts = vec![self.value];
        texts.extend(more.iter().map(|line| line.text));
        let is_own = |line: &&Line<'_>| line.is_indented() || line.text.is_empty();
        let own_lines = 1 + more.iter().take_while(is_own).count();
        let has_colon = |text: &&str| text.contains(": ") || text.ends_with(':');
        // Without this test, a mistake in an unknown key after a sound description would vanish
        // into the description.
        let is_the_cause = texts[..own_lines].iter().any(has_colon)
            && (line..line + own_lines).contains(&error_line);
        if !is_the_cause && !self.has_dialogue() {
            return None;
        }
        let before = &self.block.yaml[..self.first.start];
        let quoted = Value::from(texts.join("\n").trim());
        let padding = "\n".repeat(texts.len());
        let after = &self.block.yaml[more.last().unwrap_or(&self.first).end..];
        Some(Repaired {
            yaml: format!("{before}{}: {quoted}{padding}{after}", self.key),
            warnings: vec![unquoted_warning(self.key, line)],
            has_new_quotes: true,
        })
    }

    /// The lines after the first, up to the next known key. A key that is inside an `<example>`, or
    /// that was given before, is taken for prose.
    fn continuation(&self) -> Vec<Line<'a>> {
        let last_close = self.block.yaml.rfind("</example>").unwrap_or(0);
        let mut given = HashSet::new();
        let mut is_in_example = false;
        let mut more = Vec::new();
        for line in lines(self.block.yaml) {
            let key = line.pair().map(|(key, _)| key).filter(|key| is_known(key));
            let key = key.map(str::to_lowercase);
            if line.index <= self.first.index {
                given.extend(key);
            } else if !is_in_example && key.is_some_and(|key| !given.contains(&key)) {
                break;
            } else {
                more.push(line);
            }
            let opened = line.text.rfind("<example>");
            let closed = line.text.rfind("</example>");
            if line.index >= self.first.index && opened != closed {
                is_in_example = opened > closed && line.end <= last_close;
            }
        }
        let is_padding = |line: &Line<'_>| line.text.is_empty() || line.text.starts_with('#');
        while more.last().is_some_and(is_padding) {
            more.pop();
        }
        more
    }
}

fn is_known(key: &str) -> bool {
    let paths = keys::FIELDS.iter().flat_map(|(_, paths)| *paths);
    let mapped = paths.filter_map(|path| path.split('.').next());
    let mut known = mapped.chain(TOOL_KEYS.split(' '));
    known.any(|known| known.eq_ignore_ascii_case(key))
}
