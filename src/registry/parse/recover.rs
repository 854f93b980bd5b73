//! Repairs the one kind of invalid YAML that host tools are known to load: an unquoted description that holds `: `.

use super::block::{Block, Line, lines};
use super::fields::SOURCES;
use crate::registry::spec::Problem;

/// Keys that the host tools define and tala does not map. With the mapped ones, they end a description.
const HOST_KEYS: &str = "agent-spec allowed-tools argument-hint author background color disable disable-model-invocation \
    disallowedTools effort hidden hooks infer initialPrompt is_background isolation kind maxSteps maxTurns max_turns \
    mcp-servers mcpServers memory mode model permission permissionMode permissions priority readonly skills steps tags \
    target temperature timeout_mins top_p type user-invocable user-invokable version";

/// How the example dialogues that people paste into a description begin their lines.
const DIALOGUE: [&str; 4] = ["user:", "assistant:", "Context:", "<example>"];

fn is_known_key(line: &Line<'_>) -> bool {
    let mapped = SOURCES.iter().flat_map(|(_, paths)| *paths).filter_map(|path| path.split('.').next());
    line.entry().is_some_and(|(key, _)| mapped.chain(HOST_KEYS.split(' ')).any(|known| known.eq_ignore_ascii_case(key)))
}

/// The block with its description in quotes and every line where it was, and the warning to give.
pub fn quote_description(block: &Block<'_>) -> Option<(String, Problem)> {
    let mut rest = lines(block.yaml);
    let (first, (key, value)) =
        rest.find_map(|line| Some((line, line.entry().filter(|(key, _)| key.eq_ignore_ascii_case("description"))?)))?;
    if value.starts_with(['"', '\'', '[', '{', '|', '>', '&']) {
        return None;
    }
    let more: Vec<Line<'_>> = rest.take_while(|line| !is_known_key(line)).collect();
    // Without this test, a mistake in any unmapped key after a sound description would vanish into it.
    let mut own = more.iter().take_while(|line| line.is_indented() || line.text.is_empty()).map(|line| line.text);
    let has_colon = |text: &str| text.contains(": ") || text.ends_with(':');
    let has_dialogue = more.iter().any(|line| DIALOGUE.iter().any(|start| line.text.starts_with(start)));
    if !(has_colon(value) || (!value.is_empty() && own.any(has_colon)) || has_dialogue) {
        return None;
    }
    let text: Vec<&str> = [value].into_iter().chain(more.iter().map(|line| line.text)).collect();
    let quoted = serde_json::Value::from(text.join("\n").trim());
    let (before, after) = (&block.yaml[..first.start], &block.yaml[more.last().unwrap_or(&first).end..]);
    let message =
        "the description holds `: ` and is not quoted, which is invalid YAML; quote it, or write `description: |`";
    let warning = Problem::warning("unquoted_description", block.line + first.index, message);
    Some((format!("{before}{key}: {quoted}{}{after}", "\n".repeat(text.len())), warning))
}
