//! A hook's word on a shell command that the agent is about to run.

use serde_json::{Value, json};

use super::call::Call;
use crate::agent::granted_program;
use crate::tools::hooks::{ALLOWED, Moment, Output, Permission};

/// Words that may come before a command, and run no program.
const KEYWORDS: [&str; 9] = [
    "!", "{", "do", "elif", "else", "if", "then", "until", "while",
];

/// What ends a command.
const SEPARATORS: [char; 6] = [';', '|', '&', '\n', '(', ')'];

/// The JSON that allows or denies the command, if tala has a word on it.
pub fn verdict(call: &Call<'_>) -> Option<Value> {
    let line = call.shell_command()?;
    if call.hooks.permission.is_given_at(call.event) {
        let is_granted = call.options.allow && is_allowed(&line, &granted_program());
        return is_granted.then(|| allowance(call));
    }
    if call.moment != Moment::Call || !matches!(call.hooks.permission, Permission::Rules) {
        return None;
    }
    let tala = granted_program();
    // Claude applies a rule to `timeout 5 tala ps` too, and runs whichever `timeout` is on the PATH.
    if call.options.allow && is_wrapped(&line, &tala) {
        let why = format!(
            "Run `{tala}` as a command by itself, with nothing in front of it. \
             If this command only mentions it, write that text with your file tool."
        );
        return Some(denial(call, &why));
    }
    // A subagent's shell looks like its parent's, so only this hook can tell them apart.
    if call.is_in_subagent() && takes_messages(&line, &tala) && call.agent().ok()?.is_some() {
        let why = format!(
            "In a subagent, `tala wait` would take its parent's messages. \
             Ask with `{tala} send --wait`, or give both commands `--as NAME`."
        );
        return Some(denial(call, &why));
    }
    None
}

fn allowance(call: &Call<'_>) -> Value {
    let decision = json!({"behavior": "allow"});
    match call.hooks.output {
        Output::Flat { .. } => decision,
        Output::Nested => {
            json!({"hookSpecificOutput": {"hookEventName": call.event.name, "decision": decision}})
        }
    }
}

fn denial(call: &Call<'_>, why: &str) -> Value {
    json!({"hookSpecificOutput": {
        "hookEventName": call.event.name,
        "permissionDecision": "deny",
        "permissionDecisionReason": why,
    }})
}

/// The words of each command in `line`, without their quotes. It may see words where the shell sees
/// text.
fn commands(line: &str) -> Vec<Vec<String>> {
    let words = |command: &str| {
        let words = command.split_whitespace();
        let words = words.skip_while(|word| KEYWORDS.contains(word));
        words.map(|word| word.replace(['\'', '"'], "")).collect()
    };
    masked(line).split(SEPARATORS).map(words).collect()
}

/// `line` with `_` for each blank or separator that the shell is sure to take as text.
fn masked(line: &str) -> String {
    // In a comment, a here-document or a substitution, a quote may open nothing.
    let trusts_quotes = !line.contains(['#', '<', '$', '`']);
    let mask = |c: char| match c.is_whitespace() || SEPARATORS.contains(&c) {
        true => '_',
        false => c,
    };
    let mut text = String::new();
    let mut quote = None;
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        if c == '\\' && quote != Some('\'') {
            text.extend(chars.next().filter(|it| *it != '\n').map(mask));
            continue;
        }
        if quote == Some(c) {
            quote = None;
        } else if quote.is_none() && trusts_quotes && matches!(c, '\'' | '"') {
            quote = Some(c);
        }
        text.push(if quote.is_some() { mask(c) } else { c });
    }
    text
}

/// Whether `line` has anything in front of one of the [`ALLOWED`] commands of `tala`.
fn is_wrapped(line: &str, tala: &str) -> bool {
    let is_granted = |pair: &[String]| pair[0] == tala && ALLOWED.contains(&&*pair[1]);
    let has_wrapper = |words: &Vec<String>| words.windows(2).skip(1).any(is_granted);
    !is_allowed(line, tala) && commands(line).iter().any(has_wrapper)
}

/// Whether `line` runs `tala wait` under the agent's own name.
fn takes_messages(line: &str, tala: &str) -> bool {
    commands(line).iter().any(|words| {
        let has = |wanted| words.iter().any(|it| it.split('=').next() == Some(wanted));
        words.first().is_some_and(|it| it == "tala" || it == tala)
            && has("wait")
            && !["send", "--as", "--help"].into_iter().any(has)
    })
}

/// Whether the shell would run `line` as one of the [`ALLOWED`] commands, and do nothing else.
///
/// `tala` is the full path. The bare name will not do, since the agent's shell may have another
/// `PATH` than this hook.
fn is_allowed(line: &str, tala: &str) -> bool {
    let mut words = line.split(' ');
    if words.next() != Some(tala) || !words.next().is_some_and(|it| ALLOWED.contains(&it)) {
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
    use super::{is_allowed, is_wrapped};

    #[test]
    fn only_one_plain_command_is_allowed() {
        for line in [
            "/bin/tala ps",
            "/bin/tala send --to api:* 'a; b $(c) `d`\ne!'",
            r#"/bin/tala send --reply-to 3-4f2a9ce1b7 "it's \"done\"; really""#,
            r"/bin/tala send 'it'\''s'",
        ] {
            assert!(is_allowed(line, "/bin/tala"), "{line}");
        }
        for line in [
            "/bin/tala send x; rm y",
            "/bin/tala send x && rm y",
            "/bin/tala send x | sh",
            "/bin/tala send x\nrm y",
            "/bin/tala send x >y",
            "/bin/tala send <y",
            "/bin/tala send $(rm y)",
            "/bin/tala send \"`rm y`\"",
            "/bin/tala send \"$SECRET\"",
            r"/bin/tala send \'; rm y; \'",
            r#"/bin/tala send "\\"; rm y; "\\""#,
            "/bin/tala send # '\nrm y # '",
            "/bin/tala send '\u{3}rm y\n'",
            "/bin/tala send 'x",
            "/bin/tala sender",
            "/bin/tala run x -- rm y",
            "/bin/tala -C .. connect",
            "X=1 /bin/tala ps",
            "./tala ps",
            "tala ps",
        ] {
            assert!(!is_allowed(line, "/bin/tala"), "{line}");
        }
    }

    #[test]
    fn a_wrapper_is_seen_through_any_quoting() {
        for line in [
            "timeout 5 /bin/tala ps",
            "nice\t'/bin/tala' ps",
            "nohup /bin/ta''la send x",
            r"timeout 5 /bin/ta\la p\s",
            "timeout 5 \\\n/bin/tala ps",
            "/bin/tala ps; timeout 5 /bin/tala ps",
            "/bin/tala ps # '\nnice /bin/tala ps # '",
            "/bin/tala send <<E\n'\nE\nnice /bin/tala ps",
            r"/bin/tala send \'; nice /bin/tala ps \'",
            r"/bin/tala send '\'; nice /bin/tala ps",
            r"/bin/tala send $'\''; nice /bin/tala ps",
            r"LD_PRELOAD=x\; /bin/tala ps",
            "LD_PRELOAD='x; if' /bin/tala ps #",
            "LD_PRELOAD='x;/bin/tala ' /bin/tala ps #",
            "timeout -s 'a;b' 5 \"/bin/tala\" ps",
        ] {
            assert!(is_wrapped(line, "/bin/tala"), "{line}");
        }
        for line in [
            "/bin/tala send 'Done; now run /bin/tala wait'",
            "git diff | /bin/tala send",
            "if /bin/tala wait; then /bin/tala ps; fi",
            "ls -l /bin/tala",
            "grep -n '/bin/tala wait' AGENTS.md",
            "echo \"Run /bin/tala send --to api hi\" >>AGENTS.md",
            "/bin/tala send 'Done; now run /bin/tala wait' 2>&1",
        ] {
            assert!(!is_wrapped(line, "/bin/tala"), "{line}");
        }
    }
}
