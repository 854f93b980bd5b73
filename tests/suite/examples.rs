//! The examples of the README and the manual work, and print what they show.
//!
//! Each document's examples run in order, in one shell, on a [`Stage`] of its own. A command that shows
//! output must print each of those lines. It must succeed, unless it shows an error.

use std::fs;
use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};

use crate::fixture::hooks::Hooked;
use crate::fixture::*;

/// What an agent does with a question that has this text: the words after `--reply-to REF`, or with
/// none, it hits a rate limit.
const REPLIES: [(&str, Option<&str>); 6] = [
    (
        "Is the new index safe to add?",
        Some("'Yes, if it is built concurrently.'"),
    ),
    ("Why is the orders query slow?", Some("'It has no index.'")),
    ("Ready?", Some("Yes.")),
    (
        "Fix the login test.",
        Some("'Fixed. The token had expired.'"),
    ),
    ("Add a test.", Some("--note 'On it.'")),
    ("Update the changelog.", None),
];

/// Programs that the examples only hand something to.
const PROPS: [&str; 7] = [
    "aider",
    "dot",
    "make",
    "notify-send",
    "systemctl",
    "tar",
    "tmux",
];

#[derive(Debug)]
struct Example {
    /// From the home.
    folder: String,
    command: String,
    shown: Vec<String>,
}

impl Example {
    /// The one that begins on `line`, if that has a prompt or is a job of cron's or systemd's.
    fn starting_on(line: &str) -> Option<Self> {
        let (folder, command) = match line.split_once("$ ") {
            Some(("", command)) => ("src/api".into(), command.into()),
            Some((name @ ("api" | "web"), command)) => (format!("src/{name}"), command.into()),
            // Cron is to send no mail while nothing matches.
            _ if line.starts_with("*/") => (
                ".".into(),
                format!("{} || [ $? = 1 ]", line.splitn(6, ' ').last()?),
            ),
            _ => {
                let service = line
                    .strip_prefix("ExecStart=")?
                    .replace("%h", "~")
                    .replace("%i", "web");
                (".".into(), service)
            }
        };
        Some(Self {
            folder,
            command,
            shown: Vec::new(),
        })
    }

    fn is_endless(&self) -> bool {
        self.command.contains("--follow") || self.command.ends_with(" daemon")
    }
}

/// The literal blocks of a page, or the fenced ones of the README.
fn blocks(text: &str) -> Vec<String> {
    let prompt = |line| format!("$ {line}\n");
    let mut blocks = Vec::new();
    for fenced in text.split("```").skip(1).step_by(2) {
        blocks.push(match fenced.split_once('\n').unwrap() {
            ("sh", script) => script.lines().map(prompt).collect(),
            (_, block) => block.into(),
        });
    }
    let text = text.replace(r"\&", "").replace(r"\e", r"\");
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if line.starts_with(".Bd -literal") {
            let block = lines.by_ref().take_while(|&it| it != ".Ed");
            blocks.push(Vec::from_iter(block).join("\n"));
        }
        blocks.extend(line.strip_prefix(".Dl ").map(Into::into));
    }
    blocks
}

fn examples(block: &str) -> Vec<Example> {
    let mut examples: Vec<Example> = Vec::new();
    for line in block.lines() {
        match (Example::starting_on(line), examples.last_mut()) {
            (Some(example), _) => examples.push(example),
            (None, Some(last)) if line.starts_with(' ') && last.shown.is_empty() => {
                last.command += &format!("\n{line}");
            }
            (None, Some(last)) if !block.starts_with("[Service]") => last.shown.push(line.into()),
            (None, _) => {}
        }
    }
    examples
}

/// Whether a `printed` line is the one that is `shown`, apart from refs, times and pids. A count of one
/// digit has to be the same.
fn is_same_line(shown: &str, printed: &str) -> bool {
    let is_number = |word: &str| {
        word.trim_start_matches('"')
            .starts_with(|c: char| c.is_ascii_digit())
    };
    let is_same = |(a, b): (&str, &str)| a == b || (a.len() > 1 && is_number(a) && is_number(b));
    let (shown, printed) = (shown.split_whitespace(), printed.split_whitespace());
    shown.clone().count() == printed.clone().count() && shown.zip(printed).all(is_same)
}

/// The projects and the agents that the documents speak of, and a shell among them.
struct Stage {
    shell: Background,
    /// dba@api, codex@api:w1 and claude@api:w2.
    workers: [Hooked; 3],
    _waiting: Hooked,
    api: Folder,
    world: World,
    _builder: World,
}

impl Stage {
    fn new() -> Self {
        let (world, builder) = (World::new(), World::new());
        let [api, web] = ["api", "web"].map(|name| world.home_repository(name));
        let dba = "---\nname: dba\ndescription: Reviews migrations and slow queries.\n---\n";
        let skill =
            "---\nname: safe-migrate\ndescription: Plans a migration that can be undone.\n---\n";
        for project in [&api, &builder.home_repository("api")] {
            project.write(".claude/agents/dba.md", dba);
        }
        api.write(".claude/skills/safe-migrate/SKILL.md", skill);
        api.spec("tester", "capabilities: [review]");
        web.spec("tester", "capabilities: [review]");
        web.spec("releaser", "dependencies: [testr]");
        api.git("add .claude");
        world.add_host(&builder);
        let home = api.home();
        home.remove(".config/tala/hosts");
        home.write(".claude/settings.json", "{}");
        for folder in [&home, &builder.folder(&builder.home)] {
            folder.link(".local/bin/tala", TALA);
        }
        for name in PROPS {
            home.script(
                &format!("path/{name}"),
                &format!("echo {name} \"$@\"; cat >/dev/null"),
            );
        }

        let w1 = world.worktree(&api, "../w1", "login");
        let w2 = world.worktree(&api, "../w2", "notes");
        let mut workers = [
            api.hooked("claude --agent dba"),
            w1.hooked("codex"),
            w2.hooked("claude"),
        ];
        for worker in &mut workers {
            worker.hook("UserPromptSubmit");
        }
        workers[0].hook("Stop");
        let mut waiting = web.hooked("codex");
        waiting.hook("UserPromptSubmit");
        waiting.hook("PermissionRequest");
        api.tala("start").ok();
        Self {
            shell: home.program("bash").args(["-o", "pipefail"]).begin(),
            workers,
            _waiting: waiting,
            api,
            world,
            _builder: builder,
        }
    }

    /// Gives a turn to each worker that has a message.
    fn let_agents_work(&mut self) {
        let rows = self.api.json("ps dba@api api:w1 api:w2");
        for worker in &mut self.workers {
            let has_mail = |row: &Value| row["pid"] == worker.stand_in.pid() && row["unread"] != 0;
            if !rows.as_array().unwrap().iter().any(has_mail) {
                continue;
            }
            let told = worker.hook("UserPromptSubmit");
            let Some((_, reply)) = REPLIES.iter().find(|(text, _)| told.contains(text)) else {
                continue;
            };
            let (_, command) = told.split_once("when you have finished: ").unwrap();
            let command = command.split_once("'RESULT'").unwrap().0;
            match reply {
                Some(words) => drop(worker.stand_in.sh(&format!("{command} {words}")).ok()),
                None => drop(worker.hook_with("StopFailure", json!({"error": "rate_limit"}))),
            }
        }
    }

    /// `command` for this stage. A ref becomes that of the last question, or else of a new message.
    /// `find` is kept from the other agents of the machine, so that nothing is ever sent to one.
    fn adapt(&self, command: &str) -> String {
        let mut command = command.replace("tala find ", "tala find --root ~/src ");
        command = command.replace("--root ~/src --host", "--host");
        if command.contains("7-4f2a9ce1b7") {
            let mut open = each(&self.api.json("questions"), "message/ref");
            let last = open.as_array_mut().unwrap().pop();
            let last = last.unwrap_or_else(|| self.api.json("send secret")["ref"].take());
            command = command.replace("7-4f2a9ce1b7", last.as_str().unwrap());
        }
        command
    }

    /// The exit status of `example`, and all that it has printed. An endless one is ended once it has
    /// printed something.
    fn run(&mut self, example: &Example) -> (String, String) {
        let (home, command) = (self.api.home(), self.adapt(&example.command));
        home.write("printed", "");
        home.write("status", "");
        let (folder, shell) = (&example.folder, self.shell.stdin());
        writeln!(
            shell,
            "cd ~/{folder}; {{ {command}\n}} >~/printed 2>&1 </dev/null; echo $? >~/status"
        )
        .unwrap();
        until(&format!("this has ended: {command}"), || {
            let has_ended = home.read("status").ends_with('\n');
            if example.is_endless() && home.read("printed").ends_with('\n') {
                let words = if command.ends_with(" daemon") {
                    "web daemon"
                } else {
                    "--follow"
                };
                self.end_processes(words);
            }
            if command.contains("tala send") {
                self.let_agents_work();
            }
            has_ended
        });
        let printed = home
            .read("printed")
            .replace(TALA, "/home/me/.local/bin/tala");
        let printed = printed.replace(home.path.to_str().unwrap(), "/home/me");
        (home.read("status"), printed)
    }

    fn check(&mut self, example: &Example) {
        let (status, printed) = self.run(example);
        let case = format!("{}\nexit status {status}{printed}", example.command);
        for line in &example.shown {
            let is_it = |it| is_same_line(line, it);
            assert!(printed.lines().any(is_it), "{case}\nlacks: {line}");
        }
        let is_error =
            |line: &String| line.starts_with("tala: wait: ") || line.contains(": error: ");
        let expected: &[&str] = match example.shown.iter().any(is_error) {
            true => &["1", "3"],
            // That of a process which was ended by SIGTERM.
            false if example.is_endless() => &["0", "143"],
            false => &["0"],
        };
        assert!(expected.contains(&status.trim()), "{case}");
    }

    fn end_processes(&self, words: &str) {
        for pid in self.world.processes(words) {
            self.api.sh(&format!("kill {pid}"));
        }
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.end_processes("");
    }
}

/// The text of the README and of each page.
fn documents() -> Vec<String> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(top.join("man"))
        .unwrap()
        .map(|it| it.unwrap().path());
    let paths = pages.chain([top.join("README.md")]);
    paths
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

#[test]
fn every_example_works_and_prints_what_it_shows() {
    let mut count = 0;
    for document in documents() {
        let all = Vec::from_iter(blocks(&document).iter().flat_map(|it| examples(it)));
        if !all.is_empty() {
            let mut stage = Stage::new();
            all.iter().for_each(|example| stage.check(example));
        }
        count += all.len();
    }
    assert!(count > 70, "only {count} examples were found");
}

#[test]
fn every_sample_of_settings_is_read_without_a_warning() {
    let mut samples = Vec::from_iter(documents().iter().flat_map(|it| blocks(it)));
    samples.retain(|block| block.starts_with('{') && block.contains(r#""accept""#));
    assert!(samples.len() > 2, "{samples:?}");
    for sample in samples {
        let world = World::new();
        let web = world.project("web");
        web.write("agents/dba.md", spec_text("dba", ""));
        web.spec("tester", "");
        match sample.contains(r#""name""#) {
            true => web.write(".tala/config.json", &sample),
            false => web.home().write(".config/tala/config.json", &sample),
        }
        web.tala("registry list").clean();
        let _claude = web.working_claude();
        world
            .project("api")
            .tala("send --to web hello")
            .warns("`accept` is repository");
    }
}
