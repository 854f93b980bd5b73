//! The tools that are only listed. Their shapes come from documents, not from running them.

use super::folder::UserFolder;
use super::tool::{Processes, Tool};

/// Flags with a value that most of them have.
const USUAL_FLAGS: &[&str] = &[
    "--agent",
    "--cwd",
    "-m",
    "--model",
    "--mode",
    "-p",
    "--print",
    "--prompt",
    "-r",
    "--resume",
    "--session",
];

/// Antigravity's command line. The launcher of its editor has the same name.
pub static AGY: Tool = Tool::listed(
    "agy",
    UserFolder::at(".gemini/antigravity-cli"),
    Processes {
        shared_name: Some("agy"),
        valued_flags: USUAL_FLAGS,
        helpers: &["changelog", "help", "install", "plugin", "update"],
        headless: &["-p", "--print"],
        ..Processes::named(&["antigravity-cli"])
    },
);

pub static AIDER: Tool = Tool::listed(
    "aider",
    UserFolder::at(".aider"),
    Processes {
        is_python: true,
        ..Processes::named(&["aider", "aider-chat"])
    },
);

/// A text editor has the same name, and `~/.config/amp` too.
pub static AMP: Tool = Tool::listed(
    "amp",
    UserFolder {
        variables: &[("XDG_DATA_HOME", "amp")],
        default: ".local/share/amp",
    },
    Processes {
        shared_name: Some("amp"),
        valued_flags: &[
            "-m",
            "--mode",
            "-x",
            "--execute",
            "--log-file",
            "--log-level",
            "--mcp-config",
            "--settings-file",
            "--visibility",
        ],
        subcommands: Some(&["threads", "t", "last"]),
        headless: &["-x", "--execute"],
        ..Processes::named(&[".amp/bin/amp", "amp/dist/main.js"])
    },
);

pub static CLINE: Tool = Tool::listed(
    "cline",
    UserFolder::at(".cline"),
    Processes {
        helpers: &[
            "auth", "config", "doctor", "history", "hub", "mcp", "update",
        ],
        shared_servers: &["--cline-hub-daemon"],
        directory_flags: &["--cwd"],
        ..Processes::named(&["cline"])
    },
);

/// A shell has the same name.
pub static CRUSH: Tool = Tool::listed(
    "crush",
    UserFolder {
        variables: &[("XDG_DATA_HOME", "crush")],
        default: ".local/share/crush",
    },
    Processes {
        shared_name: Some("crush"),
        valued_flags: &[
            "-c",
            "--cwd",
            "-D",
            "--data-dir",
            "-H",
            "--host",
            "-s",
            "--session",
        ],
        subcommands: Some(&["run"]),
        headless: &["run"],
        directory_flags: &["-c", "--cwd"],
        ..Processes::named(&["@charmland/crush/*", "@charmland/crush/bin/crush"])
    },
);

/// Factory's. A program that identifies file formats has the same name.
pub static DROID: Tool = Tool::listed(
    "droid",
    UserFolder::at(".factory"),
    Processes {
        shared_name: Some("droid"),
        valued_flags: USUAL_FLAGS,
        helpers: &["daemon", "mcp", "plugin", "update"],
        headless: &["exec"],
        ..Processes::named(&["factory-droid"])
    },
);

/// A program that migrates databases has the same name. `goosed` is the server of its desktop app.
pub static GOOSE: Tool = Tool::listed(
    "goose",
    UserFolder {
        variables: &[("XDG_CONFIG_HOME", "goose")],
        default: ".config/goose",
    },
    Processes {
        shared_name: Some("goose"),
        subcommands: Some(&["session", "s", "run", "acp"]),
        headless: &["run"],
        ..Processes::named(&["block-goose", "goose-cli"])
    },
);

/// A parser of logs has the same name.
pub static GROK: Tool = Tool::listed(
    "grok",
    UserFolder::at(".grok"),
    Processes {
        shared_name: Some("grok"),
        valued_flags: USUAL_FLAGS,
        helpers: &["login", "logout", "mcp", "models", "update"],
        headless: &["-p", "--prompt"],
        ..Processes::named(&[".grok/bin/grok", "grok-cli"])
    },
);

/// A text editor has the same name.
pub static KILO: Tool = Tool::listed(
    "kilo",
    UserFolder {
        variables: &[("XDG_DATA_HOME", "kilo")],
        default: ".local/share/kilo",
    },
    Processes {
        shared_name: Some("kilo"),
        valued_flags: USUAL_FLAGS,
        helpers: &["auth", "debug", "mcp", "models", "serve", "upgrade", "web"],
        headless: &["run"],
        ..Processes::named(&[".kilo", "kilocode"])
    },
);

/// It renames itself `kimi-code`.
pub static KIMI: Tool = Tool::listed(
    "kimi",
    UserFolder::at(".kimi"),
    Processes {
        is_python: true,
        helpers: &["info", "login", "logout", "mcp", "web"],
        headless: &["-p", "--print", "--prompt"],
        ..Processes::named(&["kimi", "kimi-cli", "kimi-code"])
    },
);

/// `kiro` itself is the editor.
pub static KIRO: Tool = Tool::listed(
    "kiro-cli",
    UserFolder::at(".kiro"),
    Processes {
        valued_flags: &["--agent"],
        subcommands: Some(&["chat", "acp"]),
        headless: &["--no-interactive"],
        ..Processes::named(&["kiro-cli", "kiro-cli-chat"])
    },
);

/// Oh My Pi. The client of a network scanner has the same name.
pub static OMP: Tool = Tool::listed(
    "omp",
    UserFolder::at(".omp"),
    Processes {
        shared_name: Some("omp"),
        valued_flags: USUAL_FLAGS,
        helpers: &["config", "plugin", "setup", "stats", "update"],
        headless: &["-p", "--print"],
        ..Processes::named(&["@oh-my-pi/pi-coding-agent/*/*"])
    },
);
