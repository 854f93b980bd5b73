//! A scratch home in which the real tools trust the projects, and talk to the scripted model.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::fixture::{Folder, Run, Runs, World};
use crate::model::Model;

const PATIENCE: Duration = Duration::from_secs(60);

/// The path that the grants name.
pub const TALA: &str = "/usr/local/bin/tala";

pub struct Rig {
    pub world: World,
    pub model: Model,
    /// The repository that the agents work in.
    pub api: Folder,
    /// The project from which the test sends.
    pub web: Folder,
}

/// A terminal with a tool in it.
pub struct Window<'a> {
    rig: &'a Rig,
    name: &'a str,
}

impl Rig {
    /// Every tool is connected in it with its grant, and claude may run any command.
    pub fn new() -> Self {
        Self::with(
            "connect --allow",
            json!({"permissions": {"allow": ["Bash"]}}),
        )
    }

    /// `connect` are the words that connect the tools, once claude has these `settings`.
    pub fn with(connect: &str, settings: Value) -> Self {
        assert!(env::var_os("ISOLATED").is_some(), "run `make tools-check`");
        let world = World::new();
        let rig = Self {
            model: Model::start(),
            api: world.repository("api", true),
            web: world.project("web"),
            world,
        };
        rig.write_settings();
        rig.api
            .home()
            .write(".claude/settings.json", settings.to_string());
        rig.tala(connect).ok();
        rig
    }

    fn write_settings(&self) {
        let home = self.api.home();
        let url = &self.model.url;
        let root = self.world.root.to_str().unwrap();
        let api = self.api.path.to_str().unwrap();
        let write = |path, value: Value| home.write(path, format!("{value:#}\n"));
        write(
            ".claude.json",
            json!({
                "hasCompletedOnboarding": true,
                "customApiKeyResponses": {"approved": ["key"]},
                "projects": {api: {"hasTrustDialogAccepted": true}},
            }),
        );
        home.write(
            ".codex/config.toml",
            format!(
                "model = 'mock'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\n\
             [model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\nwire_api = 'responses'\n\
             [notice.model_migrations]\n'gpt-5.5' = 'gpt-6-sol'\n\
             [projects.'{api}']\ntrust_level = 'trusted'\n"
            ),
        );
        write(
            ".codex/app-server-daemon/settings.json",
            json!({"updater": {"autoUpdateEnabled": false}}),
        );
        write(
            ".gemini/settings.json",
            json!({
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "model": {"name": "gemini-2.5-flash"},
                "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
            }),
        );
        write(
            ".qwen/settings.json",
            json!({
                "security": {"auth": {"selectedType": "openai"}},
                "general": {"enableAutoUpdate": false},
            }),
        );
        write(
            ".pi/agent/models.json",
            json!({"providers": {"mock": {
                "baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": "key",
                "models": [{"id": "pi-model"}],
            }}}),
        );
        write(
            ".pi/agent/settings.json",
            json!({"defaultProvider": "mock", "defaultModel": "pi-model"}),
        );
        write(".gemini/trustedFolders.json", json!({root: "TRUST_FOLDER"}));
        write(
            ".copilot/config.json",
            json!({"trusted_folders": [root], "banner": "never"}),
        );
        write(
            ".config/opencode/opencode.json",
            json!({
                "model": "mock/m",
                "enabled_providers": ["mock"],
                "provider": {"mock": {
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": format!("{url}/v1"), "apiKey": "key"},
                    "models": {"m": {}},
                }},
            }),
        );
    }

    /// A command in `folder`, with the variables that keep the tools offline. Its `PATH` begins with
    /// a folder in which agents can write.
    pub fn program(&self, folder: &Folder, program: &str) -> Command {
        let url = &self.model.url;
        let mut command = folder.program(program);
        let venv = self.api.path.join(".venv/bin");
        command.env(
            "PATH",
            format!("{}:{}", venv.display(), env::var("PATH").unwrap()),
        );
        command.env("COPILOT_PROVIDER_BASE_URL", format!("{url}/v1"));
        command.env("OPENAI_BASE_URL", format!("{url}/v1"));
        command.envs([
            ("OPENAI_API_KEY", "key"),
            ("OPENAI_MODEL", "m"),
            ("LANG", "C.UTF-8"),
            ("SHELL", "/bin/bash"),
            ("ANTHROPIC_BASE_URL", url),
            ("ANTHROPIC_API_KEY", "key"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("GOOGLE_GEMINI_BASE_URL", url),
            ("GEMINI_API_KEY", "key"),
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_MODEL", "gpt-4.1"),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("PI_OFFLINE", "1"),
            ("npm_config_offline", "true"),
        ]);
        command
    }

    /// Runs tala in `web`. The arguments are split at spaces.
    pub fn tala(&self, arguments: &str) -> Run {
        let mut tala = self.program(&self.web, TALA);
        tala.args(arguments.split(' ')).run()
    }

    pub fn send(&self, address: &str, text: &str) -> Run {
        let mut tala = self.program(&self.web, TALA);
        tala.args(["send", "--to", address, text]).run().ok()
    }

    fn tmux(&self, arguments: &[&str]) -> Run {
        let mut tmux = self.program(&self.api, "tmux");
        let socket = self.world.home.join("tmux");
        tmux.arg("-S").arg(socket).args(arguments).run()
    }

    /// Starts `command` in `folder`, and waits until the tool takes a prompt.
    pub fn open<'a>(&'a self, name: &'a str, folder: &Folder, command: &str) -> Window<'a> {
        let folder = folder.path.to_str().unwrap();
        // Its default mode needs its maker's server.
        let command = &command.replacen("claude", "claude --permission-mode manual", 1);
        let size = ["-x", "200", "-y", "50"];
        self.tmux(
            &[
                &["new", "-d", "-s", name, "-c", folder],
                &size[..],
                &[command],
            ]
            .concat(),
        )
        .ok();
        let window = Window { rig: self, name };
        let config = self.world.home.join(".codex/config.toml");
        if command.contains("codex")
            && !fs::read_to_string(&config)
                .unwrap()
                .contains("trusted_hash")
        {
            window.wait_for("Trust all and continue");
            self.until("the choice is made", || {
                window.press("2");
                window.screen().contains("› 2.")
            });
            window.press("Enter");
        }
        let signs = ["❯", "Ask Codex", "Type your", "Ask anything", "pi-model"];
        self.until("the tool is ready", || {
            let screen = window.screen();
            signs.iter().any(|sign| screen.contains(sign)) && !screen.contains("Trust all")
        });
        window
    }

    /// The row of `tala ps --all --long` with this address, or null.
    pub fn row(&self, address: &str) -> Value {
        let mut ps = self.program(&self.web, TALA);
        ps.env("TMUX", self.world.home.join("tmux"));
        let rows = ps.args(["ps", "--all", "--long", "--json"]).run().json();
        let mut rows = rows.as_array().unwrap().iter();
        let row = rows.find(|row| row["address"] == address);
        row.cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for_state(&self, address: &str, state: &str, reach: &str) {
        self.until(&format!("{address} is {state}, with reach {reach}"), || {
            let row = self.row(address);
            row["state"] == state && row["reach"] == reach
        });
    }

    /// Waits until `text` reaches the model, and returns all that was new in that request.
    #[track_caller]
    pub fn hear(&self, text: &str) -> String {
        self.until(&format!("the model hears `{text}`"), || {
            self.model.request_with(text).is_some()
        });
        self.model.request_with(text).unwrap()
    }

    /// The command lines of the processes that have this rig's home.
    pub fn processes(&self) -> Vec<(u32, String)> {
        let home = format!("HOME={}\0", self.world.home.display());
        let mut processes = Vec::new();
        for entry in fs::read_dir("/proc").unwrap().flatten() {
            let read = |name| fs::read_to_string(entry.path().join(name)).unwrap_or_default();
            if let Ok(pid) = entry.file_name().to_string_lossy().parse()
                && read("environ").contains(&home)
            {
                processes.push((pid, read("cmdline").replace('\0', " ")));
            }
        }
        processes
    }

    /// Waits for `condition`. If it gives up, it shows the agents and their screens.
    #[track_caller]
    pub fn until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        let began = Instant::now();
        while !condition() {
            if began.elapsed() > PATIENCE {
                for name in self.tmux(&["ls", "-F", "#S"]).out.lines() {
                    let screen = Window { rig: self, name }.screen();
                    eprintln!("{name}:\n{}", screen.trim());
                }
                panic!(
                    "gave up waiting until {what}\n{}",
                    self.tala("ps --all --json").out
                );
            }
            thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Rig {
    /// Some tools leave a server behind.
    fn drop(&mut self) {
        for (pid, _) in self.processes() {
            Command::new("kill").args(["-KILL", &pid.to_string()]).run();
        }
    }
}

impl Window<'_> {
    fn tmux(&self, command: &str, arguments: &[&str]) -> Run {
        let target = format!("{}:", self.name);
        self.rig
            .tmux(&[&[command, "-t", &target], arguments].concat())
    }

    /// What tmux has for `format` in its pane.
    pub fn describe(&self, format: &str) -> String {
        self.tmux("display-message", &["-p", format])
            .out
            .trim()
            .into()
    }

    pub fn screen(&self) -> String {
        self.tmux("capture-pane", &["-p"]).out
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.rig
            .until(&format!("{} shows `{text}`", self.name), || {
                self.screen().contains(text)
            });
    }

    pub fn press(&self, key: &str) {
        self.tmux("send-keys", &[key]).ok();
    }

    /// Presses `key` until `text` is gone. A tool ignores a key that comes just after its question.
    pub fn answer(&self, text: &str, key: &str) {
        self.wait_for(text);
        self.rig.until("it has its answer", || {
            thread::sleep(Duration::from_millis(700));
            let is_asking = self.screen().contains(text);
            if is_asking {
                self.press(key);
            }
            !is_asking
        });
    }

    /// Types `prompt` and submits it.
    pub fn say(&self, prompt: &str) {
        self.tmux("send-keys", &["-l", "--", prompt]).ok();
        self.wait_for(prompt.rsplit(' ').next().unwrap());
        // The tools take an Enter that follows at once for part of a paste.
        thread::sleep(Duration::from_millis(500));
        self.press("Enter");
    }

    pub fn close(self) {
        self.tmux("kill-session", &[]).ok();
    }
}
