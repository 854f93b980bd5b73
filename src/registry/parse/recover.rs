//! Repairs the one kind of invalid YAML that host tools are known to load: an unquoted description that holds `: `.

use std::collections::HashSet;

use super::block::{Block, Line, lines};
use super::fields::SOURCES;
use crate::registry::spec::Problem;

/// Keys that the host tools define and tala does not map. With the mapped ones, they end a description.
const HOST_KEYS: &str = "agent-spec allowed-tools argument-hint author background color disable disable-model-invocation \
    disallowedTools effort hidden hooks infer initialPrompt is_background isolation kind maxSteps maxTurns max_turns \
    mcp-servers mcpServers memory mode model permission permissionMode permissions priority readonly skills steps tags \
    target temperature timeout_mins top_p type user-invocable user-invokable version";

/// How the examples that people paste into a description begin their lines, in lower case.
const DIALOGUE: [&str; 3] = ["user:", "assistant:", "<example>"];

fn is_known(key: &str) -> bool {
    let mapped = SOURCES
        .iter()
        .flat_map(|(_, paths)| *paths)
        .filter_map(|path| path.split('.').next());
    mapped
        .chain(HOST_KEYS.split(' '))
        .any(|known| known.eq_ignore_ascii_case(key))
}

/// The description's first line, its key and its value, unless that is quoted or a collection.
fn unquoted<'a>(block: &Block<'a>) -> Option<(Line<'a>, &'a str, &'a str)> {
    let is_it = |(key, _): &(&str, &str)| key.eq_ignore_ascii_case("description");
    let (line, (key, value)) =
        lines(block.yaml).find_map(|line| Some((line, line.entry().filter(is_it)?)))?;
    // `[Beta] Reviews code` is text.
    let is_list = value.starts_with('[') && !value.contains("] ");
    (!is_list && !value.starts_with(['"', '\'', '{', '|', '>', '&'])).then_some((line, key, value))
}

/// The lines after `first` up to the next known key. One in an `<example>`, or that was given before, is prose.
fn continuation<'a>(block: &Block<'a>, first: Line<'a>) -> Vec<Line<'a>> {
    let earlier = lines(block.yaml)
        .take(first.index + 1)
        .filter_map(|line| Some(line.entry()?.0));
    let earlier: HashSet<String> = earlier
        .filter(|key| is_known(key))
        .map(str::to_lowercase)
        .collect();
    let (last_close, mut in_example) = (block.yaml.rfind("</example>").unwrap_or(0), false);
    let is_prose = |line: &Line<'_>| {
        let ends = !in_example
            && line
                .entry()
                .is_some_and(|(key, _)| is_known(key) && !earlier.contains(&key.to_lowercase()));
        match (line.text.rfind("<example>"), line.text.rfind("</example>")) {
            (None, None) => {}
            (opened, closed) => in_example = opened > closed && line.end <= last_close,
        }
        line.index == first.index || !ends
    };
    let mut more: Vec<Line<'a>> = lines(block.yaml)
        .skip(first.index)
        .take_while(is_prose)
        .skip(1)
        .collect();
    while more
        .pop_if(|line| line.text.is_empty() || line.text.starts_with('#'))
        .is_some()
    {}
    more
}

/// The block with its description in quotes and every line where it was, and the warning to give.
///
/// `invalid` is the parser's complaint.
pub fn quote_description(block: &Block<'_>, invalid: &Problem) -> Option<(String, Problem)> {
    let (first, key, value) = unquoted(block).filter(|_| invalid.code == "invalid_yaml")?;
    let (more, line) = (continuation(block, first), block.line + first.index);
    // Without these tests, a mistake in any unmapped key after a sound description would vanish into it.
    let own = more
        .iter()
        .take_while(|line| line.is_indented() || line.text.is_empty())
        .map(|line| line.text);
    let own: Vec<&str> = [value].into_iter().chain(own).collect();
    let has_colon = own
        .iter()
        .any(|text| text.contains(": ") || text.ends_with(':'));
    let has_dialogue = more.iter().any(|line| {
        DIALOGUE.iter().any(|start| {
            line.text
                .trim_start_matches("- ")
                .to_lowercase()
                .starts_with(start)
        })
    });
    if !(has_dialogue || (has_colon && (line..line + own.len()).contains(&invalid.line))) {
        return None;
    }
    let text: Vec<&str> = [value]
        .into_iter()
        .chain(more.iter().map(|line| line.text))
        .collect();
    let quoted = serde_json::Value::from(text.join("\n").trim());
    let (before, after) = (
        &block.yaml[..first.start],
        &block.yaml[more.last().unwrap_or(&first).end..],
    );
    let message = "the description holds `: ` and is not quoted, which is invalid YAML; quote it, or write `description: |`";
    let warning = Problem::warning("unquoted_description", line, message);
    Some((
        format!("{before}{key}: {quoted}{}{after}", "\n".repeat(text.len())),
        warning,
    ))
}

/// The warning for valid YAML in which `issue #12` has ended the description, where no comment was meant.
pub fn cut_by_comment(block: &Block<'_>) -> Option<Problem> {
    let (first, _, value) = unquoted(block)?;
    let message = "YAML takes ` #` for a comment, so the description ends there; quote it";
    let unmeant = value.split_once(" #")?.1.starts_with(char::is_alphanumeric);
    unmeant.then(|| Problem::warning("unquoted_description", block.line + first.index, message))
}
