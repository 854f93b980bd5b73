//! Long histories, written straight to a journal in the format of tala(5). Through the routes, a
//! million messages would wait for a million syncs.

use std::fs::OpenOptions;
use std::io::{BufWriter, Write};

use crate::fixture::tools::now_millis;
use crate::fixture::{Dice, Folder};
use crate::hash;

const JOURNAL: &str = ".tala/state/journal";

/// Messages for everyone, of 100 bytes each. The sessions take turns, and a message's sender is
/// picked at random, so that no agent's messages lie together.
pub struct History {
    pub messages: usize,
    /// They are called `s1`, `s2` and so on.
    pub sessions: usize,
    /// They are called `agent-0`, `agent-1` and so on.
    pub senders: usize,
    /// Whether the agent `claude` has read it all, and every tenth session is closed.
    pub is_read: bool,
}

impl History {
    /// Makes this the history of `project`, and leaves its daemon running.
    pub fn write(&self, project: &Folder) {
        let home = home_attribute(project);
        let mut options = OpenOptions::new();
        let file = options.write(true).truncate(true);
        let mut file = BufWriter::new(file.open(project.path.join(JOURNAL)).unwrap());
        writeln!(file, "tala-journal 2").unwrap();
        let at = now_millis() - 60_000;
        let mut record = |kind: &str, session: usize, fields: &str| {
            let body = format!("{kind}\t{at}\t{session}{fields}");
            writeln!(file, "{}\t{body}", hash::hex(body.as_bytes())).unwrap();
        };
        for session in 1..=self.sessions {
            record("create", session, &format!("\ts{session}"));
        }
        let mut dice = Dice(1);
        for id in 1..=self.messages {
            let sender = dice.below(self.senders);
            let fields = format!(
                "\t{id}\tagent-{sender}\t{id:032}\tin=.\tkind=message\t{home}\t\"{id:0100}\""
            );
            record("message", 1 + (id - 1) % self.sessions, &fields);
        }
        if self.is_read {
            for session in 1..=self.sessions {
                let ids = (session..=self.messages).step_by(self.sessions);
                let ids: Vec<String> = ids.map(|id| id.to_string()).collect();
                let fields = format!("\tclaude\t{}\tin=.", ids.join(","));
                record("read", session, &fields);
                if session % 10 == 0 {
                    record("close", session, "");
                }
            }
        }
        file.flush().unwrap();
        project.tala("start").ok();
        let last = project.get(&format!("/api/messages/{}", self.messages));
        assert_eq!(last["session_name"], format!("s{}", self.sessions));
    }
}

/// The attribute that marks a message as first stored in `project`, from a real one.
fn home_attribute(project: &Folder) -> String {
    project.json("send hello");
    project.tala("stop").ok();
    let journal = project.read(JOURNAL);
    let mut fields = journal.split('\t');
    fields
        .find(|field| field.starts_with("home="))
        .unwrap()
        .to_owned()
}
