//! This program as a claude: it runs hooks and a waiter as that does, and does what each question asks.
//!
//! It kills its own hooks, waiters and senders. Only their parent can be sure of their pids, and
//! learns from their status whether the kill came in time.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{self, Child, Command, Output, Stdio};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::fixture::tools::now_millis;
use crate::fixture::{Dice, TALA};
use crate::ledger::{Kind, Life, Lines, Message, Note, Recipient, Task, Victim};
use crate::transcript::{self, Entry};

/// The variable that makes this program a stand-in, and holds its [`Part`].
pub const PART: &str = "SOAK_PART";

/// Its user looks in after so many wakes, so that the brake never holds a message back.
const MOST_WAKES: usize = 5;

#[derive(Deserialize, Serialize)]
pub struct Part {
    pub conversation: String,
    pub life: Life,
    pub is_resumed: bool,
    pub has_kills: bool,
    /// Whether it only takes what has come for it. It then has no waiter.
    pub is_last_call: bool,
    pub seed: usize,
}

/// What it acts on between turns. All but a wake are lines of its standard input.
#[derive(Deserialize, Serialize)]
pub enum Event {
    /// Its user has it write to this address.
    Prompt(String),
    Wake(String),
    KillWaiter,
    /// It is to kill no more. Its user prompts it once, which gives it a new waiter.
    Calm,
}

struct StandIn {
    part: Part,
    home: PathBuf,
    dice: Dice,
    events: Sender<Event>,
    waiter: Option<Arc<Mutex<Child>>>,
    is_calm: bool,
    /// How long the last hook and the last sender took.
    durations: BTreeMap<Victim, Duration>,
    sent_count: usize,
    /// The files of its conversation. A hook of an earlier life may still add to one.
    transcript: BTreeMap<Life, Lines>,
    has_name: bool,
    /// The text of each question that it has yet to act on, with its ref.
    owed: BTreeMap<String, String>,
    done: BTreeSet<String>,
    /// By their refs, the texts of the questions that it has asked in this life.
    asked: BTreeMap<String, String>,
    /// The refs of those that it is going to cancel.
    regretted: Vec<String>,
}

pub fn run(part: Part) {
    let (events, queue) = mpsc::channel();
    let input = events.clone();
    thread::spawn(move || {
        for line in io::stdin().lines() {
            let event = serde_json::from_str(&line.unwrap()).unwrap();
            input.send(event).unwrap();
        }
        process::exit(0);
    });
    let mut agent = StandIn::new(part, events);
    agent.start();
    let mut wakes = 0;
    for event in queue {
        match event {
            Event::Prompt(address) => agent.turn("Write to a colleague.", Some(address)),
            Event::Wake(text) => {
                Lines::add(&agent.own_file(), &json!({"wake": text}));
                agent.turn(&text, None);
                wakes += 1;
                if wakes % MOST_WAKES == 0 {
                    agent.turn("Go on.", None);
                }
            }
            Event::KillWaiter => agent.kill_waiter(),
            Event::Calm => {
                // The one that it has may be doomed.
                if !std::mem::replace(&mut agent.is_calm, true) {
                    agent.kill_waiter();
                }
                agent.turn("Go on.", None);
            }
        }
    }
}

impl StandIn {
    fn new(part: Part, events: Sender<Event>) -> Self {
        let home = env::home_dir().unwrap();
        let files = transcript::files(&home, &part.conversation).into_iter();
        Self {
            transcript: files.map(|(life, it)| (life, Lines::open(&it))).collect(),
            dice: Dice(part.seed as u64),
            is_calm: !part.has_kills,
            part,
            home,
            events,
            waiter: None,
            durations: BTreeMap::new(),
            sent_count: 0,
            has_name: false,
            owed: BTreeMap::new(),
            done: BTreeSet::new(),
            asked: BTreeMap::new(),
            regretted: Vec::new(),
        }
    }

    /// Until it knows its name it may not be connected, and would write under its project's.
    fn start(&mut self) {
        let source = match self.part.is_resumed {
            true => "resume",
            false => "startup",
        };
        self.hook("SessionStart", json!({"source": source}));
        while !self.has_name {
            self.hook("UserPromptSubmit", json!({"prompt": "Who are you?"}));
        }
        while self.part.is_last_call && self.hook("PostToolUse", json!({"tool_name": "Bash"})) {}
        self.end_turn();
    }

    fn turn(&mut self, prompt: &str, write_to: Option<String>) {
        Note::Busy(self.part.life).write(&self.home);
        self.write_state("busy");
        self.start_waiter("UserPromptSubmit", json!({"prompt": prompt}));
        self.hook("UserPromptSubmit", json!({"prompt": prompt}));
        if let Some(address) = write_to {
            self.write_to(address);
            self.hook("PostToolUse", json!({"tool_name": "Bash"}));
        }
        self.end_turn();
    }

    fn end_turn(&mut self) {
        let mut is_prolonged = false;
        let last_event = loop {
            if !self.work() {
                self.hook("StopFailure", json!({"error": "rate_limit"}));
                break "StopFailure";
            }
            if !self.hook("Stop", json!({"stop_hook_active": is_prolonged})) {
                break "Stop";
            }
            is_prolonged = true;
        };
        self.write_state("idle");
        self.start_waiter(last_event, json!({}));
        Note::Idle(self.part.life).write(&self.home);
    }

    /// Does all that it has to. Says whether its turn may end without an error.
    fn work(&mut self) -> bool {
        let mut is_well = true;
        loop {
            if let Some(reference) = self.regretted.pop() {
                let to = Recipient::Asked(self.asked[&reference].clone());
                self.send(&["--reply-to", &reference, "--cancel"], to, Kind::Cancel);
            } else if let Some((question, reference)) = self.owed.pop_first() {
                is_well &= Task::of(&question) != Task::Break;
                // If its sender is killed, the question is still owed, and gets another reply.
                while self.act_on(&question, &reference).is_none() {}
                Lines::add(&self.own_file(), &json!({"done": question}));
            } else {
                return is_well;
            }
            self.hook("PostToolUse", json!({"tool_name": "Bash"}));
        }
    }

    /// Claude's own file, from which a waiter learns of a turn whose last hook was killed.
    fn write_state(&self, status: &str) {
        let stat = fs::read_to_string("/proc/self/stat").unwrap();
        let state = json!({
            "pid": process::id(), "procStart": stat.rsplit_once(") ").unwrap().1.split(' ').nth(19),
            "sessionId": self.part.conversation, "kind": "interactive",
            "status": status, "statusUpdatedAt": now_millis(),
        });
        let name = format!(".claude/sessions/{}.json", process::id());
        fs::write(self.home.join(name), state.to_string()).unwrap();
    }

    fn write_to(&mut self, address: String) {
        let to = Recipient::Name(address.clone());
        let (flags, kind) = match self.dice.below(10) {
            0..3 => (&[][..], Kind::Message),
            3..9 => (&["--ask"][..], Kind::Question),
            _ => (&["--wait", "--timeout=1s"][..], Kind::Question),
        };
        let receipt = self.send(&[&["--to", &address], flags].concat(), to, kind);
        if let Some(receipt) = receipt.filter(|it| it["question"] == true) {
            let [reference, content] = ["ref", "content"].map(|it| receipt[it].as_str().unwrap());
            let text = transcript::without_filler(content);
            self.asked.insert(reference.into(), text.into());
            if self.dice.below(10) == 0 {
                self.regretted.push(reference.into());
            }
        }
    }

    /// `None` if the sender of its last reply was killed.
    fn act_on(&mut self, question: &str, reference: &str) -> Option<Value> {
        let mut reply = |flags: &[&str], kind| {
            let words = [&["--reply-to", reference], flags].concat();
            self.send(&words, Recipient::Asker(question.into()), kind)
        };
        match Task::of(question) {
            Task::Answer => reply(&[], Kind::Answer),
            Task::NoteAndAnswer => reply(&["--note"], Kind::Note).and(reply(&[], Kind::Answer)),
            Task::Fail => reply(&["--fail"], Kind::Failure),
            Task::Ignore => reply(&["--as=bystander"], Kind::Message),
            Task::Break => Some(Value::Null),
        }
    }

    /// A text that no other message has. A wait prints its notes for people, so it asks for none.
    fn new_text(&mut self, kind: Kind, waits: bool) -> String {
        use Task::{Answer, Break, Fail, Ignore, NoteAndAnswer};
        self.sent_count += 1;
        let mut text = format!("m{}.{}", self.part.life, self.sent_count);
        if kind == Kind::Question {
            let noted = if waits { Answer } else { NoteAndAnswer };
            let tasks = [
                Answer, Answer, Answer, Answer, noted, noted, Fail, Ignore, Break,
            ];
            text.push(self.dice.pick(&tasks).letter());
        }
        text
    }

    /// Sends a new text with these `words`, and notes what comes of it. Returns any receipt, or `None`
    /// if the sender was killed.
    fn send(&mut self, words: &[&str], to: Recipient, kind: Kind) -> Option<Value> {
        let waits = words.contains(&"--wait");
        let text = self.new_text(kind, waits);
        let message = Message {
            text: text.clone(),
            conversation: self.part.conversation.clone(),
            life: self.part.life,
            to,
            kind,
        };
        Note::Sending(message).write(&self.home);
        // tala cuts a long message short, and reads a long journal in other ways than a short one.
        let length = if self.dice.below(25) == 0 { 100_000 } else { 1 };
        let mut send = Command::new(TALA);
        send.args(["send", "--json", "--quiet"]).args(words);
        send.arg(format!("{text} {}", "x".repeat(length)));
        send.stdout(if waits { self.output() } else { Stdio::piped() });
        let child = send.stdin(Stdio::null()).stderr(Stdio::piped()).spawn();
        let (output, is_killed) = self.finish_or_kill(child.unwrap(), Victim::Sender);
        let error: Value = serde_json::from_slice(&output.stderr).unwrap_or_default();
        let report = |status: &str| Note::Reported(text.clone(), status.into()).write(&self.home);
        match error["code"].as_str() {
            None if is_killed => return None,
            None if !output.status.success() => {
                Note::Unexpected(format!("sending {text}: {output:?}")).write(&self.home);
            }
            None if waits => report("answered"),
            None | Some("timeout" | "asked") => {}
            Some(status @ ("failed" | "stalled" | "ended")) => report(status),
            Some(code) => {
                Note::Refused(text, code.into(), error["error"].to_string()).write(&self.home);
                return Some(Value::Null);
            }
        }
        Note::Acknowledged(text).write(&self.home);
        Some(serde_json::from_slice(&output.stdout).unwrap_or_default())
    }

    fn spawn_hook(&self, words: &[&str], mut input: Value, stdout: Stdio) -> Child {
        input["session_id"] = self.part.conversation.clone().into();
        input["cwd"] = env::current_dir().unwrap().to_str().into();
        let mut hook = Command::new(TALA);
        hook.args(["hook", "claude", "--everywhere"]).args(words);
        hook.stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut child = hook.stdout(stdout).spawn().unwrap();
        // On a busy machine, the hook may be out of time before it has read this.
        let _ = (child.stdin.take().unwrap()).write_all(input.to_string().as_bytes());
        child
    }

    /// Runs a hook, and says whether the transcript has grown. What a killed hook has printed
    /// counts, because the entries of `tala connect` hide its status from the tool.
    fn hook(&mut self, event: &str, input: Value) -> bool {
        let child = self.spawn_hook(&[event], input, self.output());
        if let (output, false) = self.finish_or_kill(child, Victim::Hook) {
            let error = String::from_utf8_lossy(&output.stderr);
            // A hook has less than a second, which a busy machine may not give it.
            if !output.status.success() || !error.lines().all(|it| it.contains("timed out")) {
                let what = format!("hook {event} in life {}: {output:?}", self.part.life);
                Note::Unexpected(what).write(&self.home);
            }
        }
        if !self.is_calm && self.dice.below(40) == 0 {
            self.kill_waiter();
        }
        self.read_transcript()
    }

    /// Waits for `child`, or now and then kills it at some point of the time that its like take.
    /// Says whether that has ended it.
    fn finish_or_kill(&mut self, mut child: Child, victim: Victim) -> (Output, bool) {
        let began = Instant::now();
        let is_doomed = !self.is_calm && self.dice.below(5) == 0;
        if is_doomed {
            let usual = self.durations.get(&victim).copied().unwrap_or_default();
            thread::sleep(usual * self.dice.below(100) as u32 / 100);
            child.kill().unwrap();
        }
        let output = child.wait_with_output().unwrap();
        if is_doomed && output.status.signal() == Some(libc::SIGKILL) {
            Note::Killed(victim).write(&self.home);
            return (output, true);
        }
        self.durations.insert(victim, began.elapsed());
        (output, false)
    }

    /// Claude starts one at each such event, but one that finds another ends at once.
    fn start_waiter(&mut self, event: &str, input: Value) {
        let runs = |it: &Arc<Mutex<Child>>| it.lock().unwrap().try_wait().unwrap().is_none();
        if self.part.is_last_call || self.waiter.as_ref().is_some_and(runs) {
            return;
        }
        let mut child = self.spawn_hook(&[event, "--wake"], input, Stdio::null());
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        // A waiter mostly sleeps, so a kill at a random time would hardly ever meet it as it wakes.
        let is_doomed = !self.is_calm && self.dice.below(4) == 0;
        let waiter = Arc::clone(self.waiter.insert(Arc::new(Mutex::new(child))));
        let (home, file, events) = (self.home.clone(), self.own_file(), self.events.clone());
        thread::spawn(move || {
            if is_doomed && !stderr.fill_buf().unwrap().is_empty() {
                waiter.lock().unwrap().kill().unwrap();
            }
            let mut text = String::new();
            stderr.read_to_string(&mut text).unwrap();
            let status = waiter.lock().unwrap().wait().unwrap();
            // Only with this status does the model get to see the text.
            if status.code() == Some(2) {
                events.send(Event::Wake(text)).unwrap();
            } else if status.signal() == Some(libc::SIGKILL) {
                Note::Killed(Victim::Waiter).write(&home);
            } else {
                Note::Unexpected(format!("waiter of {file:?}: {status}: {text}")).write(&home);
            }
        });
    }

    fn kill_waiter(&mut self) {
        if let Some(waiter) = self.waiter.take() {
            let mut child = waiter.lock().unwrap();
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    fn own_file(&self) -> PathBuf {
        transcript::folder(&self.home, &self.part.conversation).join(self.part.life.to_string())
    }

    /// Where a child is to print. The last one may have been killed in the middle of a line.
    fn output(&self) -> Stdio {
        let mut file = File::options().append(true).open(self.own_file()).unwrap();
        file.write_all(b"\n").unwrap();
        file.into()
    }

    /// Takes in what is new there, and says whether there was anything.
    fn read_transcript(&mut self) -> bool {
        let mut has_grown = false;
        for (&life, lines) in &mut self.transcript {
            let news: Vec<Value> = lines.news();
            has_grown |= !news.is_empty();
            for entry in news.iter().flat_map(transcript::entries) {
                match entry {
                    Entry::Name(_) => self.has_name |= life == self.part.life,
                    Entry::Question { text, reference } => _ = self.owed.insert(text, reference),
                    Entry::Done(text) => _ = self.done.insert(text),
                    Entry::Outcome { reference, status } => {
                        let is_own_stall =
                            status == "stalled" && self.asked.contains_key(&reference);
                        if is_own_stall && self.dice.below(2) == 0 {
                            self.regretted.push(reference);
                        }
                    }
                    Entry::Message { .. } => {}
                }
            }
        }
        self.owed.retain(|text, _| !self.done.contains(text));
        has_grown
    }
}
