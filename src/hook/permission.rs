//! A hook's word on a shell command that the agent is about to run.

use serde_json::{Value, json};

use super::call::Call;
use crate::tools::hooks::{ALLOWED, Moment};

/// The JSON that allows or denies the command, if tala has a word on it.
pub fn verdict(call: &Call<'_>) -> Option<Value> {
    let is_asked = call.hooks.permission.is_given_at(call.event);
    if is_asked && call.options.allow {
        return is_allowed(&call.shell_command()?).then(|| json!({"behavior": "allow"}));
    }
    if is_asked || call.moment != Moment::Call || !call.is_in_subagent() {
        return None;
    }
    // A subagent's shell looks like its parent's, so only this hook can tell them apart.
    let command = call.shell_command()?;
    let takes_mail = |part: &str| {
        let words: Vec<&str> = part.split([' ', '\t', '=']).collect();
        part.trim_start().starts_with("tala ")
            && words.contains(&"wait")
            && !words
                .iter()
                .any(|word| ["send", "--as", "--help"].contains(word))
    };
    let takes_mail = command
        .split([';', '|', '&', '\n', '(', ')'])
        .any(takes_mail)
        && call.agent().ok()?.is_some();
    takes_mail.then(|| {
        json!({"hookSpecificOutput": {
            "hookEventName": call.event.name,
            "permissionDecision": "deny",
            "permissionDecisionReason": "In a subagent, `tala wait` would take its parent's messages. \
                Ask with `tala send --wait`, or give both commands `--as NAME`.",
        }})
    })
}

/// Whether the shell would run `line` as one of the [`ALLOWED`] commands, and do nothing else.
fn is_allowed(line: &str) -> bool {
    let mut words = line.split(' ');
    if words.next() != Some("tala") || !words.next().is_some_and(|it| ALLOWED.contains(&it)) {
        return false;
    }
    let mut quote = None;
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            // A shell at a terminal acts on these even between quotes.
            _ if c.is_control() && c != '\n' => return false,
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') if matches!(chars.next(), Some('\'' | '"' | '\\')) => {}
            (_, '\\' | '$' | '`' | '!') => return false,
            (Some(_), _) => {}
            (None, _) if c.is_alphanumeric() || " -_./:@=,+%?*".contains(c) => {}
            (None, _) => return false,
        }
    }
    quote.is_none()
}

#[cfg(test)]
mod tests {
    use super::is_allowed;

    #[test]
    fn only_one_plain_command_is_allowed() {
        for line in [
            "tala ps",
            "tala send --to api:* 'a; b $(c) `d`\ne!'",
            r#"tala send --reply-to 3-4f2a9ce1b7 "it's \"done\"; really""#,
            r"tala send 'it'\''s'",
        ] {
            assert!(is_allowed(line), "{line}");
        }
        for line in [
            "tala send x; rm y",
            "tala send x && rm y",
            "tala send x | sh",
            "tala send x\nrm y",
            "tala send x >y",
            "tala send <y",
            "tala send $(rm y)",
            "tala send \"`rm y`\"",
            "tala send \"$SECRET\"",
            r"tala send \'; rm y; \'",
            r#"tala send "\\"; rm y; "\\""#,
            "tala send # '\nrm y # '",
            "tala send '\u{3}rm y\n'",
            "tala send 'x",
            "tala sender",
            "tala run x -- rm y",
            "tala -C .. connect",
            "X=1 tala ps",
            "./tala ps",
        ] {
            assert!(!is_allowed(line), "{line}");
        }
    }
}
