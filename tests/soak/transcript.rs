//! What tala has given to a conversation: a file for each life that it has had.
//!
//! Hooks and `send --wait` print straight into that file. So what they have handed over counts as
//! given even if the agent is killed before it has read it, which tala can neither see nor help.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::ledger::Life;

#[derive(Debug)]
pub enum Entry {
    /// The agent was told that this is its name.
    Name(String),
    /// A message, and whether it said that it may be a repeat.
    Message { text: String, is_marked: bool },
    /// The message with this text and this ref expects an answer.
    Question { text: String, reference: String },
    /// Its question with this ref has this status, which is `stalled` or `ended`.
    Outcome { reference: String, status: String },
    /// The agent's own note that it has done what the question with this text asks.
    Done(String),
}

pub fn folder(home: &Path, conversation: &str) -> PathBuf {
    home.join("transcripts").join(conversation)
}

/// The lives of `conversation`, each with its file.
pub fn files(home: &Path, conversation: &str) -> Vec<(Life, PathBuf)> {
    let entries = fs::read_dir(folder(home, conversation)).unwrap().flatten();
    let life = |entry: &fs::DirEntry| entry.file_name().to_str().unwrap().parse().unwrap();
    entries.map(|entry| (life(&entry), entry.path())).collect()
}

/// What one line of such a file says.
pub fn entries(line: &Value) -> Vec<Entry> {
    let at = |pointer| line.pointer(pointer).and_then(Value::as_str);
    if let Some(text) = at("/hookSpecificOutput/additionalContext").or(at("/wake")) {
        return entries_for_model(text);
    }
    let reply = at("/content").map(|text| Entry::Message {
        text: without_filler(text).into(),
        is_marked: line["repeat"] == true,
    });
    let done = at("/done").map(|text| Entry::Done(text.into()));
    // A wait that is asked something prints that.
    let question = at("/content")
        .zip(at("/ref"))
        .filter(|_| line["question"] == true);
    let question = question.map(|(text, reference)| Entry::Question {
        text: without_filler(text).into(),
        reference: reference.into(),
    });
    reply.into_iter().chain(question).chain(done).collect()
}

pub fn without_filler(content: &str) -> &str {
    content.split_once(' ').map_or(content, |(text, _)| text)
}

fn entries_for_model(context: &str) -> Vec<Entry> {
    let mut entries = Vec::new();
    let (mut text, mut is_message) = ("", false);
    for line in context.lines() {
        let Some(own) = line.strip_prefix("[tala] ") else {
            if let Some(quoted) = line.strip_prefix("| ").filter(|_| is_message) {
                text = without_filler(quoted);
                entries.push(Entry::Message {
                    text: text.into(),
                    is_marked: false,
                });
            }
            continue;
        };
        // Other lines than a message's heading come before quoted text too.
        is_message = own.contains("Its text is in the lines");
        if let Some(rest) = own.strip_prefix("You are ") {
            entries.push(Entry::Name(rest.split_once('@').unwrap().0.into()));
        } else if let Some((reference, rest)) = own
            .strip_prefix("Your question ")
            .and_then(|it| it.split_once(" has "))
        {
            let (reference, status) = (reference.into(), rest.split_once(':').unwrap().0.into());
            entries.push(Entry::Outcome { reference, status });
        } else if own.starts_with("It may be a repeat.")
            && let Some(Entry::Message { is_marked, .. }) = entries.last_mut()
        {
            *is_marked = true;
        } else if let Some(command) =
            own.strip_prefix("Your reply closes it, so reply when you have finished: ")
        {
            let (text, reference) = (text.into(), command.rsplit(' ').nth(1).unwrap().into());
            entries.push(Entry::Question { text, reference });
        }
    }
    entries
}
