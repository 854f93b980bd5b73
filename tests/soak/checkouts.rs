//! A checkout, the agents that run in it, and what befalls it.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::json;

use crate::fixture::{Dice, Folder, World, daemon_pid, until};
use crate::ledger::{Life, Note, Victim};
use crate::stand_in::{self, Event, Part};
use crate::transcript;

/// The process of a stand-in, which is killed when this is dropped.
pub struct Agent {
    pub life: Life,
    conversation: String,
    process: Child,
}

impl Agent {
    pub fn tell(&mut self, event: Event) {
        let line = format!("{}\n", json!(event));
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(line.as_bytes()).expect("a stand-in runs");
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Checkout {
    pub address: String,
    folder: Folder,
    main: Folder,
    home: PathBuf,
    /// Those that its agents get. It has an agent for each, except just after a kill.
    pub names: &'static [&'static str],
    pub agents: Vec<Agent>,
    /// The conversations that can be resumed, the latest last.
    ended: Vec<String>,
}

impl Checkout {
    /// The main checkout of a new repository.
    pub fn main(world: &World, name: &str, has_config: bool) -> Self {
        let folder = match has_config {
            true => world.repository(name, true),
            false => world.checkout(name),
        };
        Self {
            address: name.into(),
            main: folder.clone(),
            folder,
            home: world.home.clone(),
            names: &["claude", "claude-2"],
            agents: Vec::new(),
            ended: Vec::new(),
        }
    }

    /// A new worktree of its repository.
    pub fn add_worktree(&self, world: &World, name: &str) -> Self {
        let repository = self.main.path.file_name().unwrap().display();
        let address = format!("{repository}:{name}");
        let folder = world.worktree(&self.main, &format!("../{name}"), name);
        Note::Added(address.clone()).write(&self.home);
        Self {
            address,
            folder,
            main: self.main.clone(),
            home: self.home.clone(),
            names: &["claude"],
            agents: Vec::new(),
            ended: Vec::new(),
        }
    }

    /// Kills its agents, removes it, and adds another, in which its conversations may be resumed.
    pub fn replace_worktree(&mut self, world: &World, name: &str) {
        self.kill_agents();
        Note::Removed(self.address.clone()).write(&self.home);
        // Git gives up on a folder in which a daemon has just made a file.
        let path = self.folder.path.display();
        let script = format!("git worktree remove --force {path} || rm -rf {path}");
        until("the worktree is gone", || self.main.sh(&script).code == 0);
        let ended = std::mem::take(&mut self.ended);
        *self = self.add_worktree(world, name);
        self.ended = ended;
    }

    pub fn clean(&self) {
        // Git fails if a file goes by itself meanwhile.
        until("it is clean", || self.folder.sh("git clean -xfd").code == 0);
        Note::Cleaned(self.address.clone()).write(&self.home);
    }

    /// Resumes one of its last conversations, or starts a stranger.
    pub fn start_agent(&mut self, life: Life, has_kills: bool, dice: &mut Dice) {
        let age = dice.pick(&[Some(1), Some(1), Some(1), Some(2), Some(3), None, None]);
        let resumed = age.and_then(|age| self.ended.len().checked_sub(age));
        let conversation = match resumed {
            Some(index) => self.ended.remove(index),
            None => format!("c{life}"),
        };
        let transcript = transcript::folder(&self.home, &conversation);
        fs::create_dir_all(&transcript).unwrap();
        fs::write(transcript.join(life.to_string()), "").unwrap();
        let part = Part {
            conversation: conversation.clone(),
            life,
            is_resumed: resumed.is_some(),
            has_kills,
            seed: dice.below(1 << 30),
        };
        Note::Started(life, self.address.clone()).write(&self.home);
        let mut claude = self.folder.program(self.home.join("bin/claude"));
        claude.env(stand_in::PART, json!(part).to_string());
        claude.env("CLAUDE_CODE_SESSION_ID", &conversation);
        let process = claude.stdin(Stdio::piped()).spawn().unwrap();
        self.agents.push(Agent {
            life,
            conversation,
            process,
        });
    }

    /// Its hooks, its sender and its waiter are left running.
    pub fn kill_agent(&mut self, index: usize) {
        let mut agent = self.agents.remove(index);
        let life = agent.life;
        assert_eq!(agent.process.try_wait().unwrap(), None, "life {life}");
        self.ended.push(agent.conversation.clone());
        drop(agent);
        Note::Ended(life).write(&self.home);
        Note::Killed(Victim::Agent).write(&self.home);
    }

    pub fn kill_agents(&mut self) {
        while !self.agents.is_empty() {
            self.kill_agent(0);
        }
    }

    /// Kills its daemon, if one runs, or one whose file is in a store of its repository. That is
    /// where it is if the checkout has no config, or is gone.
    pub fn kill_daemon(&self, dice: &mut Dice) {
        let stores = fs::read_dir(self.main.path.join(".git/tala/stores"));
        let mut folders: Vec<PathBuf> = vec![self.folder.path.join(".tala")];
        folders.extend(stores.into_iter().flatten().flatten().map(|it| it.path()));
        let records = folders.iter().map(|it| File::open(it.join("daemon.json")));
        let pids: Vec<u64> = records.flatten().filter_map(|it| daemon_pid(&it)).collect();
        if pids.is_empty() {
            return;
        }
        let kill = format!("kill -s KILL {}", dice.pick(&pids));
        if self.main.sh(&kill).code == 0 {
            Note::Killed(Victim::Daemon).write(&self.home);
        }
    }
}
