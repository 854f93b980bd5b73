//! What the ledger and the transcripts come to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::fixture::World;
use crate::ledger::{Ledger, Life, Lines, Message, Recipient};
use crate::transcript::{self, Entry};

/// So many cases of each kind of failure are printed.
const MOST_CASES: usize = 5;

/// An agent in one of its lives.
#[derive(Clone, Debug)]
struct Reader {
    conversation: String,
    life: Life,
    name: Option<String>,
}

/// What the agents have been given, and what tala has kept.
#[derive(Default)]
struct Evidence {
    /// By the text of a message, whom it was given to, once for each time.
    given: BTreeMap<String, Vec<Reader>>,
    /// By the text of a message, how many of those times it did not say that it may be a repeat.
    unmarked: BTreeMap<String, usize>,
    /// By the ref of a question, who was told of its end.
    told: BTreeMap<String, Vec<Reader>>,
    readers: Vec<Reader>,
    /// The conversations that still run.
    survivors: BTreeSet<String>,
    /// By their text, the messages of `tala history --all`.
    history: BTreeMap<String, Vec<Value>>,
}

impl Evidence {
    fn read_transcripts(&mut self, home: &Path) {
        for folder in fs::read_dir(home.join("transcripts")).unwrap().flatten() {
            let conversation = folder.file_name().into_string().unwrap();
            for (life, path) in transcript::files(home, &conversation) {
                let mut reader = Reader {
                    conversation: conversation.clone(),
                    life,
                    name: None,
                };
                let lines: Vec<Value> = Lines::open(&path).news();
                for entry in lines.iter().flat_map(transcript::entries) {
                    let list = match entry {
                        Entry::Name(name) => {
                            reader.name = Some(name);
                            continue;
                        }
                        Entry::Message { text, is_marked } => {
                            *self.unmarked.entry(text.clone()).or_default() +=
                                usize::from(!is_marked);
                            self.given.entry(text)
                        }
                        Entry::Ended(reference) => self.told.entry(reference),
                        Entry::Question { .. } | Entry::Answered(_) => continue,
                    };
                    list.or_default().push(reader.clone());
                }
                self.readers.push(reader);
            }
        }
    }

    fn read_history(&mut self, world: &World) {
        let mut history = world.folder("r0").json("history --all");
        for message in history.as_array_mut().unwrap() {
            let content = message["content"].take();
            let text = transcript::without_filler(content.as_str().unwrap()).into();
            self.history.entry(text).or_default().push(message.clone());
        }
    }

    fn given(&self, text: &str) -> &[Reader] {
        self.given.get(text).map_or(&[], Vec::as_slice)
    }

    fn stored(&self, text: &str) -> &[Value] {
        self.history.get(text).map_or(&[], Vec::as_slice)
    }

    /// Who was told that the question with this text has ended.
    fn told(&self, text: &str) -> &[Reader] {
        let reference = self.stored(text).first().and_then(|it| it["ref"].as_str());
        let told = reference.and_then(|it| self.told.get(it));
        told.map_or(&[], Vec::as_slice)
    }

    /// A question stays with the conversation that it was put to, even if that is resumed under
    /// another address.
    fn is_for(&self, message: &Message, reader: &Reader, ledger: &Ledger) -> bool {
        let is_earlier =
            |it: &&Reader| it.conversation == reader.conversation && it.life < reader.life;
        let mut earlier = self.readers.iter().filter(is_earlier);
        fits(message, reader, ledger)
            || (message.is_question && earlier.any(|it| fits(message, it, ledger)))
    }

    /// Whether an agent of the address of `question` was killed, and that has since ended, or gone to
    /// a later life of that agent.
    fn was_put_to_the_dead(&self, question: &Message, ledger: &Ledger) -> bool {
        let has_ended = self
            .stored(&question.text)
            .iter()
            .any(|it| it["status"] == "ended");
        let has_got_it_later = |dead: &Reader| {
            let mut given = self.given(&question.text).iter();
            given.any(|it| it.conversation == dead.conversation && it.life > dead.life)
        };
        self.readers.iter().any(|it| {
            !ledger.living.contains(&it.life)
                && fits(question, it, ledger)
                && (has_ended || has_got_it_later(it))
        })
    }

    /// All that is known of `message`.
    fn case(&self, message: &Message, why: &str) -> String {
        let text = &message.text;
        let (given, told) = (self.given(text), self.told(text));
        let stored = Value::from(self.stored(text));
        format!(
            "{why}: {message:?}\n  given to {given:?}\n  end told to {told:?}\n  in history {stored}"
        )
    }
}

#[derive(Default)]
pub struct Verdict {
    /// The lines on kills and worktrees.
    upheaval: String,
    acknowledged: usize,
    delivered: usize,
    /// Those whose recipient is gone, and that are in the history.
    kept: usize,
    again_to_same: usize,
    again_to_successor: usize,
    asked: usize,
    answered: usize,
    ended: usize,
    /// The questions whose asker is gone, and saw neither.
    abandoned: usize,
    lost: Vec<String>,
    misdelivered: Vec<String>,
    left_open: Vec<String>,
    unexpected: Vec<String>,
}

impl Verdict {
    pub fn of(world: &World, ledger: &mut Ledger) -> Self {
        // The history is read after the acknowledgements, and the ledger again after the
        // transcripts, so that a message which is under way is known wherever it is looked for.
        let acknowledged = ledger.acknowledged.clone();
        let mut evidence = Evidence::default();
        evidence.read_history(world);
        evidence.read_transcripts(&world.home);
        ledger.catch_up(&world.home);
        let living = evidence
            .readers
            .iter()
            .filter(|it| ledger.living.contains(&it.life));
        evidence.survivors = living.map(|it| it.conversation.clone()).collect();

        let mut verdict = Self {
            upheaval: upheaval(ledger),
            unexpected: ledger.unexpected.clone(),
            ..Self::default()
        };
        let mut answered = BTreeSet::new();
        for message in ledger.messages.values() {
            verdict.check_readers(message, ledger, &evidence);
            if let Recipient::Asker(question) = &message.to
                && has_arrived(message, ledger, &evidence)
            {
                answered.insert(question);
            }
        }
        for message in acknowledged.iter().map(|text| &ledger.messages[text]) {
            verdict.check_arrival(message, ledger, &evidence);
            if message.is_question {
                let is_answered = answered.contains(&message.text);
                verdict.check_question(message, is_answered, ledger, &evidence);
            }
        }
        for (text, readers) in &evidence.given {
            if !ledger.messages.contains_key(text) {
                let case = format!("nobody has sent {text:?}, which was given to {readers:?}");
                verdict.misdelivered.push(case);
            }
        }
        verdict
    }

    /// Whether or not it was acknowledged, a message is stored once at most, and goes to no other.
    fn check_readers(&mut self, message: &Message, ledger: &Ledger, evidence: &Evidence) {
        let readers = evidence.given(&message.text);
        let is_sender = |reader: &Reader| reader.conversation == message.conversation;
        if !readers
            .iter()
            .all(|it| evidence.is_for(message, it, ledger))
        {
            let case = evidence.case(message, "given to another");
            self.misdelivered.push(case);
        } else if !evidence.told(&message.text).iter().all(is_sender) {
            let case = evidence.case(message, "its end was told to another");
            self.misdelivered.push(case);
        }
        if evidence.stored(&message.text).len() > 1 {
            self.unexpected.push(evidence.case(message, "stored twice"));
        }
        if evidence
            .unmarked
            .get(&message.text)
            .is_some_and(|&it| it > 1)
        {
            self.unexpected
                .push(evidence.case(message, "repeated, and not marked"));
        } else if readers.len() > 1 && ledger.kill_count() == 0 {
            self.unexpected
                .push(evidence.case(message, "repeated, with no kill"));
        }
        if let [first, rest @ ..] = readers {
            if rest.iter().any(|it| it.conversation != first.conversation) {
                self.again_to_successor += 1;
            } else if !rest.is_empty() {
                self.again_to_same += 1;
            }
        }
    }

    fn check_arrival(&mut self, message: &Message, ledger: &Ledger, evidence: &Evidence) {
        self.acknowledged += 1;
        // In the calm, every name of a checkout that is still there has an agent.
        let is_awaited = match &message.to {
            Recipient::Name(address) => {
                !ledger.is_removed(address) && !evidence.was_put_to_the_dead(message, ledger)
            }
            Recipient::Asker(question) => {
                let asker = &ledger.messages[question].conversation;
                evidence.survivors.contains(asker)
            }
        };
        if evidence.stored(&message.text).is_empty() {
            self.lost.push(evidence.case(message, "not in the history"));
        } else if has_arrived(message, ledger, evidence) {
            self.delivered += 1;
        } else if is_awaited {
            self.lost.push(evidence.case(message, "never given"));
        } else {
            self.kept += 1;
        }
    }

    fn check_question(
        &mut self,
        question: &Message,
        is_answered: bool,
        ledger: &Ledger,
        evidence: &Evidence,
    ) {
        self.asked += 1;
        let text = &question.text;
        let has_ended = ledger.ended_waits.contains(text) || !evidence.told(text).is_empty();
        if is_answered {
            self.answered += 1;
        } else if has_ended {
            self.ended += 1;
        } else if evidence.survivors.contains(&question.conversation) {
            self.left_open.push(evidence.case(question, "left open"));
        } else {
            self.abandoned += 1;
        }
        let was_killed = |reader: &Reader| !ledger.living.contains(&reader.life);
        let may_end = evidence.given(text).iter().any(was_killed)
            || evidence.was_put_to_the_dead(question, ledger)
            || matches!(&question.to, Recipient::Name(address) if ledger.is_removed(address));
        if has_ended && !may_end {
            let case = evidence.case(question, "said to have ended, for no reason");
            self.unexpected.push(case);
        }
    }

    /// How many failures time may yet mend.
    pub fn outstanding(&self) -> usize {
        self.lost.len() + self.left_open.len()
    }

    pub fn is_good(&self) -> bool {
        self.outstanding() == 0 && self.misdelivered.is_empty() && self.unexpected.is_empty()
    }

    pub fn print(&self) {
        for cases in [
            &self.lost,
            &self.misdelivered,
            &self.left_open,
            &self.unexpected,
        ] {
            for case in cases.iter().take(MOST_CASES) {
                println!("{case}");
            }
        }
        println!("\n{}", self.upheaval);
        println!(
            "messages    {} acknowledged: {} delivered, {} kept for one that is gone, {} lost",
            self.acknowledged,
            self.delivered,
            self.kept,
            self.lost.len()
        );
        println!(
            "came twice  {}: {} to the same conversation, {} to the next with its name",
            self.again_to_same + self.again_to_successor,
            self.again_to_same,
            self.again_to_successor
        );
        println!(
            "questions   {} asked: {} answered, {} ended, {} of an asker that is gone, {} left open",
            self.asked,
            self.answered,
            self.ended,
            self.abandoned,
            self.left_open.len()
        );
        println!(
            "faults      {} misdelivered, {} unexpected",
            self.misdelivered.len(),
            self.unexpected.len()
        );
    }
}

/// Whether `reader`, in that life, is what `message` is addressed to.
fn fits(message: &Message, reader: &Reader, ledger: &Ledger) -> bool {
    match &message.to {
        Recipient::Name(address) => {
            let name = reader.name.as_deref().unwrap_or_default();
            *address == format!("{name}@{}", ledger.checkouts[&reader.life])
        }
        Recipient::Asker(question) => reader.conversation == ledger.messages[question].conversation,
    }
}

fn has_arrived(message: &Message, ledger: &Ledger, evidence: &Evidence) -> bool {
    let mut readers = evidence.given(&message.text).iter();
    readers.any(|reader| evidence.is_for(message, reader, ledger))
}

fn upheaval(ledger: &Ledger) -> String {
    let kinds = ledger.kills.iter();
    let kinds: Vec<String> = kinds
        .map(|(victim, count)| format!("{count} {victim:?}s"))
        .collect();
    format!(
        "kills       {}: {}\nworktrees   {} added, {} cleaned, {} removed",
        ledger.kill_count(),
        kinds.join(", ").to_lowercase(),
        ledger.added,
        ledger.cleaned,
        ledger.removed_count()
    )
}
