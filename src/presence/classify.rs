//! Tells a coding tool by its command line. It looks at the program or the script, never for a substring.
//!
//! The shapes come from other monitors' source and bug reports, not from running the tools.

use crate::keyword::{Keyword, keyword_enum};

keyword_enum! {
    /// A coding tool that tala can recognize.
    Tool {
        Claude = "claude",
        Codex = "codex",
        Opencode = "opencode",
        Gemini = "gemini",
        Copilot = "copilot",
        Cursor = "cursor",
        Aider = "aider",
    }
}

/// A process that is a coding tool at work.
#[derive(Debug, PartialEq)]
pub struct Sighting {
    pub tool: Tool,
    /// The spec that `--agent` names.
    pub agent: Option<String>,
}

pub fn classify(arguments: &[String]) -> Option<Sighting> {
    let (first, rest) = arguments.split_first()?;
    // A program that sets its title may put several words where its name was.
    let title = first.split(|c| c == ' ' && !first.contains('/'));
    let words: Vec<&str> = title.chain(rest.iter().map(String::as_str)).collect();
    let (program, arguments) = script(&words)?.split_first()?;
    let tool = tool(program, arguments)?;
    let arguments = arguments
        .split(|&word| word == "--")
        .next()
        .unwrap_or_default();
    let takes_agent = matches!(tool, Tool::Claude | Tool::Opencode | Tool::Copilot);
    (!is_helper(tool, arguments)).then(|| Sighting {
        tool,
        agent: agent(arguments).filter(|_| takes_agent),
    })
}

fn base(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `words` from the script on, if they begin with an interpreter. `None` if that runs no script.
fn script<'a>(words: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let (inline, valued): (fn(&str) -> bool, &[&str]) =
        match base(words.first()?).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "node" | "nodejs" | "bun" => (
                |flag| ["-e", "-p", "--eval", "--print"].contains(&flag),
                &["-r", "--require", "--import", "--loader"],
            ),
            "python" | "Python" => (|flag| flag == "-c", &["-W", "-X"]),
            "sh" | "bash" | "dash" | "zsh" => (
                |flag| !flag.starts_with("--") && flag.contains(['c', 's']),
                &["-o"],
            ),
            _ => return Some(words),
        };
    let script = operands(&words[1..], valued);
    let flags = &words[1..words.len() - script.len()];
    (!flags
        .iter()
        .any(|flag| flag.starts_with('-') && inline(flag)))
    .then_some(script)
}

/// `words` from the first that is neither a flag nor the value of one of the `valued` flags.
fn operands<'a>(mut words: &'a [&'a str], valued: &[&str]) -> &'a [&'a str] {
    while let Some(flag) = words.first().filter(|word| word.starts_with('-')) {
        words = words
            .get(1 + usize::from(valued.contains(flag))..)
            .unwrap_or_default();
    }
    words
}

fn tool(program: &str, arguments: &[&str]) -> Option<Tool> {
    let parts: Vec<&str> = program.split('/').collect();
    let is_cursor =
        |path: &str| path.contains("/cursor-agent/versions/") && base(path) == "index.js";
    match parts[..] {
        [.., "claude", "versions", _] | [.., "claude-code", "cli.js"] => Some(Tool::Claude),
        [.., "gemini-cli", "dist", "index.js"] => Some(Tool::Gemini),
        [.., "cursor-agent"] | [.., "cursor-agent", "versions", _, "agent" | "index.js"] => {
            Some(Tool::Cursor)
        }
        [.., "agent"] => operands(arguments, &[])
            .first()
            .is_some_and(|script| is_cursor(script))
            .then_some(Tool::Cursor),
        [.., ".opencode"] => Some(Tool::Opencode),
        [.., name] if name.starts_with("codex-x86_64-") || name.starts_with("codex-aarch64-") => {
            Some(Tool::Codex)
        }
        [.., name] => {
            let name = name.strip_suffix(".js").unwrap_or(name);
            // `cursor` is the editor.
            Tool::ALL
                .iter()
                .copied()
                .find(|&tool| tool != Tool::Cursor && tool.word() == name)
        }
        [] => None,
    }
}

/// Whether this is one of the tool's servers, which outlive conversations and are no agents.
fn is_helper(tool: Tool, arguments: &[&str]) -> bool {
    match (
        tool,
        operands(
            arguments,
            &["-c", "--config", "--port", "--hostname", "--log-level"],
        ),
    ) {
        (Tool::Claude, _) => {
            let first = arguments.first().map(|word| word.trim_start_matches("--"));
            matches!(first, Some("bg-pty-host" | "bg-spare"))
                || arguments.starts_with(&["daemon", "run"])
        }
        (Tool::Codex, ["app-server" | "mcp-server", ..]) | (Tool::Opencode, ["serve", ..]) => true,
        _ => false,
    }
}

fn agent(arguments: &[&str]) -> Option<String> {
    let value = |(at, word): (usize, &&str)| match word.strip_prefix("--agent")? {
        "" => arguments
            .get(at + 1)
            .filter(|next| !next.starts_with('-'))
            .map(|&next| next.to_owned()),
        joined => joined.strip_prefix('=').map(str::to_owned),
    };
    arguments
        .iter()
        .enumerate()
        .find_map(value)
        .filter(|name| crate::project::check_name("agent", name).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(line: &str) -> Option<(&'static str, Option<String>)> {
        let arguments: Vec<String> = line.split(' ').map(|word| word.replace('~', " ")).collect();
        classify(&arguments).map(|sighting| (sighting.tool.word(), sighting.agent))
    }

    #[test]
    fn tools_are_known_by_their_program_or_script() {
        for (line, tool) in [
            ("claude", "claude"),
            ("/My~Tools/claude -p daemon~run", "claude"),
            ("/h/.local/share/claude/versions/2.1.3", "claude"),
            (
                "node --no-warnings /lib/node_modules/@anthropic-ai/claude-code/cli.js",
                "claude",
            ),
            ("/bin/sh /usr/local/bin/claude", "claude"),
            ("node /usr/bin/codex", "codex"),
            ("node /lib/@openai/codex/bin/codex.js exec", "codex"),
            ("/lib/vendor/codex/codex", "codex"),
            ("opencode run serve", "opencode"),
            ("node -r preload /usr/bin/gemini", "gemini"),
            ("copilot", "copilot"),
            ("cursor-agent", "cursor"),
            (
                "/h/bin/agent --use-system-ca /h/share/cursor-agent/versions/1/index.js",
                "cursor",
            ),
            ("/venv/bin/python3.12 /venv/bin/aider --agent x", "aider"),
            ("python -m aider", "aider"),
        ] {
            assert_eq!(seen(line), Some((tool, None)), "{line}");
        }
    }

    #[test]
    fn mentions_and_servers_are_not_agents() {
        for line in [
            "man claude",
            "grep codex",
            "vim /x/claude",
            "claudette",
            "/x/claude/bin/ls",
            "sh -c claude",
            "bash -lc codex",
            "node /x/other/cli.js claude",
            "node -e gemini",
            "python script.py aider",
            "node",
            "agent",
            "cursor .",
            "claude daemon run",
            "claude~bg-spare",
            "claude --bg-pty-host 3",
            "node /usr/bin/codex app-server",
            "codex -c a=b mcp-server",
            "opencode serve",
            "",
        ] {
            assert_eq!(seen(line), None, "{line}");
        }
    }

    #[test]
    fn the_agent_flag_names_the_spec() {
        for line in [
            "claude --agent rev",
            "opencode run --agent=rev",
            "copilot -p hi --agent rev",
        ] {
            assert_eq!(seen(line).unwrap().1.as_deref(), Some("rev"), "{line}");
        }
        for line in [
            "claude --agents {}",
            "claude --agent",
            "claude -- --agent rev",
            "claude -p use~--agent~rev",
        ] {
            assert_eq!(seen(line).unwrap().1, None, "{line}");
        }
    }
}
