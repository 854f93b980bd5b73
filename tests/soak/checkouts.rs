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

/// The repository that is cloned. It has no config, so each clone goes by its folder.
const ORIGIN: &str = "r1";

/// What gives a program a network namespace of its own, and keeps its pid.
pub const UNSHARE: [&str; 3] = ["unshare", "--map-current-user", "--net"];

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

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Main,
    Worktree,
    Clone,
}

pub struct Checkout {
    pub sort: Sort,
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
        Self::new(world, Sort::Main, name.into(), folder.clone(), folder)
    }

    /// A new clone of the repository [`ORIGIN`].
    pub fn add_clone(world: &World, name: &str) -> Self {
        world.folder("").git(&format!("clone -q {ORIGIN} {name}"));
        let folder = world.folder(name);
        Self::new(world, Sort::Clone, name.into(), folder.clone(), folder)
    }

    /// A new worktree of its repository.
    pub fn add_worktree(&self, world: &World, name: &str) -> Self {
        let repository = self.main.path.file_name().unwrap().display();
        let address = format!("{repository}:{name}");
        let folder = world.worktree(&self.main, &format!("../{name}"), name);
        Self::new(world, Sort::Worktree, address, folder, self.main.clone())
    }

    fn new(world: &World, sort: Sort, address: String, folder: Folder, main: Folder) -> Self {
        Note::Added(address.clone()).write(&world.home);
        Self {
            sort,
            address,
            folder,
            main,
            home: world.home.clone(),
            names: match sort {
                Sort::Main => &["claude", "claude-2"],
                Sort::Worktree | Sort::Clone => &["claude"],
            },
            agents: Vec::new(),
            ended: Vec::new(),
        }
    }

    /// Kills its agents, removes it, and adds another with this `number`. A worktree's conversations
    /// may be resumed there.
    pub fn replace(&mut self, world: &World, number: usize) {
        self.kill_agents();
        Note::Removed(self.address.clone()).write(&self.home);
        let path = self.folder.path.display();
        if self.sort == Sort::Clone {
            let (parent, script) = (world.folder(""), format!("rm -rf {path}"));
            until("the clone is gone", || parent.sh(&script).code == 0);
            *self = Self::add_clone(world, &format!("c{number}"));
            return;
        }
        // Git gives up on a folder in which a daemon has just made a file.
        let script = format!("git worktree remove --force {path} || rm -rf {path}");
        until("the worktree is gone", || self.main.sh(&script).code == 0);
        let ended = std::mem::take(&mut self.ended);
        *self = self.add_worktree(world, &format!("w{number}"));
        self.ended = ended;
    }

    pub fn clean(&self) {
        // Git fails if a file goes by itself meanwhile.
        until("it is clean", || self.folder.sh("git clean -xfd").code == 0);
        Note::Cleaned(self.address.clone()).write(&self.home);
    }

    /// Resumes one of its last conversations, or starts a stranger. Some get no network, as in a container.
    pub fn start_agent(&mut self, life: Life, has_kills: bool, dice: &mut Dice) {
        let age = dice.pick(&[Some(1), Some(1), Some(1), Some(2), Some(3), None, None]);
        let resumed = age.and_then(|age| self.ended.len().checked_sub(age));
        let conversation = match resumed {
            Some(index) => self.ended.remove(index),
            None => format!("talk{life}"),
        };
        let part = Part {
            conversation,
            life,
            is_resumed: resumed.is_some(),
            has_kills,
            is_last_call: false,
            seed: dice.below(1 << 30),
        };
        let agent = self.spawn(part, dice.below(8) == 0);
        self.agents.push(agent);
    }

    /// Resumes a conversation that has ended, beside its agents, if there is one left.
    pub fn call_back(&mut self, life: Life) -> Option<Agent> {
        let part = Part {
            conversation: self.ended.pop()?,
            life,
            is_resumed: true,
            has_kills: false,
            is_last_call: true,
            seed: life,
        };
        Some(self.spawn(part, false))
    }

    fn spawn(&self, part: Part, is_isolated: bool) -> Agent {
        let (life, conversation) = (part.life, part.conversation.clone());
        let transcript = transcript::folder(&self.home, &conversation);
        fs::create_dir_all(&transcript).unwrap();
        fs::write(transcript.join(life.to_string()), "").unwrap();
        Note::Started(life, self.address.clone()).write(&self.home);
        let mut claude = self.folder.program("env");
        if is_isolated {
            Note::Isolated(life).write(&self.home);
            claude.args(UNSHARE);
        }
        claude.arg(self.home.join("bin/claude"));
        claude.env(stand_in::PART, json!(part).to_string());
        claude.env("CLAUDE_CODE_SESSION_ID", &conversation);
        let process = claude.stdin(Stdio::piped()).spawn().unwrap();
        Agent {
            life,
            conversation,
            process,
        }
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
