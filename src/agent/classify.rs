//! What a process of a coding tool is, by its command line and the rules in its file under `tools`.

use std::path::PathBuf;

use super::program::{identify, operands};
use crate::project::check_name;
use crate::tools::Tool;

/// A process that belongs to a coding tool.
#[derive(Clone)]
pub struct ToolProcess {
    pub tool: &'static Tool,
    pub role: Role,
    /// The spec that it was told to run as.
    pub agent: Option<String>,
    /// The value of its `settings_flag`.
    pub settings: Option<String>,
    pub is_headless: bool,
    pub has_operand: bool,
    pub takes_stream: bool,
    /// Where it was told to work, from its working directory.
    pub directory: Option<PathBuf>,
    pub in_new_worktree: bool,
    /// The words after the program, which a launcher hands on unchanged.
    pub arguments: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Agent,
    /// An agent only once it has been given work.
    Spare,
    Helper,
    /// A helper that runs the shells and hooks of several agents.
    SharedServer,
}

/// `real_program` finds the file that the process runs.
pub fn classify(
    arguments: &[impl AsRef<str>],
    real_program: impl Fn() -> Option<PathBuf>,
) -> Option<ToolProcess> {
    let words = words(arguments);
    let (tool, arguments) = identify(&words, real_program)?;
    let own = arguments.split(|&word| word == "--").next()?;
    let rules = &tool.processes;
    let subcommand = operands(own, rules.valued_flags).first();
    let has = |word: &&str| {
        if word.starts_with('-') {
            own.contains(word)
        } else {
            subcommand == Some(word)
        }
    };
    let is_other = |own: &[&str]| subcommand.is_some_and(|it| !own.contains(it));
    let role = if rules.shared_servers.iter().any(has) {
        Role::SharedServer
    } else if rules.helpers.iter().any(has)
        || rules.subcommands.is_some_and(is_other)
        || has(&"--help")
        || has(&"--version")
    {
        Role::Helper
    } else if rules.spare.iter().any(has) {
        Role::Spare
    } else {
        Role::Agent
    };
    let agent = rules.agent_flag.and_then(|flag| value(own, flag));
    let directory = rules
        .directory_flags
        .iter()
        .find_map(|flag| value(own, flag));
    Some(ToolProcess {
        tool,
        role,
        agent: agent
            .filter(|name| check_name("agent", name).is_ok())
            .map(Into::into),
        settings: rules
            .settings_flag
            .and_then(|flag| value(own, flag))
            .map(Into::into),
        is_headless: rules.headless.iter().any(has),
        has_operand: subcommand.is_some(),
        takes_stream: value(own, "--input-format") == Some("stream-json"),
        directory: directory.map(Into::into),
        in_new_worktree: rules.worktree_flag.iter().any(has),
        arguments: arguments.iter().map(|&word| word.into()).collect(),
    })
}

/// A program that sets its title may put several words where its name was.
fn words(arguments: &[impl AsRef<str>]) -> Vec<&str> {
    let mut words: Vec<&str> = arguments.iter().map(AsRef::as_ref).collect();
    if let Some(&title) = words.first()
        && !title.contains('/')
    {
        words.splice(..1, title.split(' '));
    }
    words
}

/// The value of `flag`, given as `FLAG VALUE`, `FLAG=VALUE` or for a letter, `-XVALUE`.
fn value<'a>(arguments: &[&'a str], flag: &str) -> Option<&'a str> {
    for (index, word) in arguments.iter().enumerate() {
        if *word == flag {
            let next = arguments.get(index + 1).copied();
            return next.filter(|next| !next.starts_with('-'));
        }
        if let Some(rest) = word.strip_prefix(flag)
            && (rest.starts_with('=') || !flag.starts_with("--"))
        {
            return Some(rest.strip_prefix('=').unwrap_or(rest));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(line: &str) -> Option<(&'static str, Option<String>)> {
        let arguments: Vec<String> = line.split(' ').map(|word| word.replace('~', " ")).collect();
        let process =
            classify(&arguments, || None).filter(|process| process.role == Role::Agent)?;
        Some((process.tool.name, process.agent))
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
            ("copilot-linux-x64", "copilot"),
            ("/lib/claude-code/bin/claude.exe --session-id 1", "claude"),
            ("/h/.claude/remote/ccd-cli/2.1.3", "claude"),
            ("/nix/store/x/bin/.claude-unwrapped -p agents", "claude"),
            ("/nix/store/x/bin/codex-unwrapped -C sandbox", "codex"),
            ("/lib/opencode-ai/bin/opencode.exe run x", "opencode"),
            ("/nix/store/x/bin/.opencode-wrapped", "opencode"),
            ("cursor-agent", "cursor"),
            (
                "/h/bin/agent --use-system-ca /h/share/cursor-agent/versions/1/index.js",
                "cursor",
            ),
            ("/venv/bin/python3.12 /venv/bin/aider --agent x", "aider"),
            ("python -m aider", "aider"),
            ("/nix/store/x/bin/.claude-wrapped_", "claude"),
            ("node /nix/store/x/bin/.gemini-wrapped", "gemini"),
            ("/nix/store/x/bin/.codex-wrapped", "codex"),
            ("codex-x86_64-unknown-linux-musl", "codex"),
            (
                "/nix/store/x/bin/python3.13 /nix/store/x/bin/.aider-wrapped",
                "aider",
            ),
            ("node /usr/bin/qwen-code", "qwen"),
            ("node /usr/bin/amp -x hello", "amp"),
            ("node /usr/bin/crush", "crush"),
            ("/lib/@kilocode/cli/bin/.kilo", "kilo"),
            ("/lib/cline/bin/.cline", "cline"),
            ("kimi-code", "kimi"),
            ("kiro-cli-chat chat", "kiro-cli"),
            ("bun /h/.bun/bin/omp", "omp"),
            ("goose-cli session", "goose"),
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
            "opencode web --hostname 127.0.0.1",
            "claude mcp serve",
            "claude agents",
            "claude --model opus mcp serve",
            "claude --settings x.json agents",
            "gemini -m x mcp list",
            "opencode -m a/b serve",
            "claude attach 8cfafd7a",
            "claude --chrome-native-host",
            "claude --version",
            "codex exec-server",
            "codex agents",
            "codex sandbox -- sleep 9",
            "codex-linux-sandbox --sandbox-policy-cwd /x",
            "claude ultrareview",
            "claude respawn 8cfafd7a",
            "gemini models",
            "copilot workflow list",
            "codex archive 01a2",
            "agent claude",
            "python /usr/bin/gemini query x.db",
            "copilot svc deploy",
            "cline --cline-hub-daemon",
            "goosed agent",
            "node pi.js",
            "kiro-cli-term",
            "kiro-cli login",
            "",
        ] {
            assert_eq!(seen(line), None, "{line}");
        }
    }

    #[test]
    fn a_title_is_known_by_the_program_behind_it() {
        let process = classify(&["pi", ""], || Some("/usr/bin/node".into()));
        assert_eq!(process.unwrap().tool.name, "pi");
    }

    #[test]
    fn a_value_may_be_attached_to_its_flag() {
        for flag in ["-C ../api", "-C../api", "--cd=../api"] {
            let line: Vec<String> = format!("codex {flag}").split(' ').map(Into::into).collect();
            assert_eq!(
                classify(&line, || None).unwrap().directory,
                Some("../api".into())
            );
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
