//! What the agents have been given, and what tala has kept.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::fixture::World;
use crate::ledger::{Kind, Ledger, Life, Lines, Message, Recipient};
use crate::transcript::{self, Entry};

/// An agent in one of its lives.
#[derive(Clone, Debug)]
pub struct Reader {
    pub conversation: String,
    life: Life,
    name: Option<String>,
}

pub struct Evidence<'a> {
    pub ledger: &'a Ledger,
    /// By the text of a message, whom it was given to, once for each time.
    pub given: BTreeMap<String, Vec<Reader>>,
    /// By the text of a message, how many of those times it did not say that it may be a repeat.
    pub unmarked: BTreeMap<String, usize>,
    /// By the ref of a question, who was told that it has stalled or ended, and which.
    told: BTreeMap<String, Vec<(Reader, String)>>,
    readers: Vec<Reader>,
    /// The conversations that run or were called back, and until when they have taken what came.
    heard_until: BTreeMap<String, usize>,
    /// By their text, the messages of `tala history --all`.
    history: BTreeMap<String, Vec<Value>>,
    /// By the text of a question, the replies to it.
    replies: BTreeMap<&'a str, Vec<&'a Message>>,
}

impl<'a> Evidence<'a> {
    /// The ledger is read last, so that it has whatever is found elsewhere.
    pub fn gather(world: &World, ledger: &'a mut Ledger) -> Self {
        let mut history: BTreeMap<String, Vec<Value>> = BTreeMap::new();
        let mut messages = world.folder("r0").json("history --all");
        for message in messages.as_array_mut().unwrap() {
            let content = message["content"].take();
            let text = transcript::without_filler(content.as_str().unwrap()).into();
            history.entry(text).or_default().push(message.take());
        }
        let transcripts = read_transcripts(&world.home);
        ledger.catch_up(&world.home);
        let mut evidence = Self {
            ledger,
            given: BTreeMap::new(),
            unmarked: BTreeMap::new(),
            told: BTreeMap::new(),
            readers: Vec::new(),
            heard_until: BTreeMap::new(),
            history,
            replies: BTreeMap::new(),
        };
        for (reader, entries) in transcripts {
            evidence.add(reader, entries);
        }
        for message in evidence.ledger.messages.values() {
            if let Some(question) = message.question() {
                evidence.replies.entry(question).or_default().push(message);
            }
        }
        evidence
    }

    fn add(&mut self, mut reader: Reader, entries: Vec<Entry>) {
        for entry in entries {
            match entry {
                Entry::Name(name) => reader.name = Some(name),
                Entry::Message { text, is_marked } => {
                    *self.unmarked.entry(text.clone()).or_default() += usize::from(!is_marked);
                    self.given.entry(text).or_default().push(reader.clone());
                }
                Entry::Outcome { reference, status } => {
                    let told = self.told.entry(reference).or_default();
                    told.push((reader.clone(), status));
                }
                Entry::Question { .. } | Entry::Done(_) => {}
            }
        }
        let (ledger, life) = (self.ledger, &reader.life);
        let called_at = ledger
            .last_calls
            .contains(life)
            .then(|| ledger.started_at[life]);
        if let Some(time) = called_at.or(ledger.living.contains(life).then_some(usize::MAX)) {
            self.heard_until.insert(reader.conversation.clone(), time);
        }
        self.readers.push(reader);
    }

    pub fn given(&self, message: &Message) -> &[Reader] {
        self.given.get(&message.text).map_or(&[], Vec::as_slice)
    }

    pub fn stored(&self, message: &Message) -> &[Value] {
        self.history.get(&message.text).map_or(&[], Vec::as_slice)
    }

    /// What tala says of `message` under `key`, unless no store has that.
    pub fn field(&self, message: &Message, key: &str) -> Option<&str> {
        self.stored(message).first()?[key].as_str()
    }

    /// Whom hooks have told that `question` has stalled or ended, and which.
    pub fn told(&self, question: &Message) -> &[(Reader, String)] {
        let told = self.field(question, "ref").and_then(|it| self.told.get(it));
        told.map_or(&[], Vec::as_slice)
    }

    /// The statuses of `question` that a hook or a wait has given to its asker.
    pub fn reports(&self, question: &Message) -> impl Iterator<Item = &str> {
        let by_hooks = self.told(question).iter().map(|(_, status)| status);
        let all = by_hooks.chain(self.ledger.reports.get(&question.text));
        all.map(String::as_str)
    }

    /// The replies to `question` that would give it this `status`, stored or not.
    pub fn closers(&self, question: &Message, status: &str) -> impl Iterator<Item = &Message> {
        let replies = self.replies.get(&*question.text).into_iter().flatten();
        replies
            .copied()
            .filter(move |it| it.kind.closes_as() == Some(status))
    }

    /// The question that `message` replies to, or else itself.
    pub fn opener<'b>(&'b self, message: &'b Message) -> &'b Message {
        message
            .question()
            .map_or(message, |it| &self.ledger.messages[it])
    }

    /// Whether the stores of its session and of its copy have both been deleted.
    pub fn has_no_store(&self, message: &Message) -> bool {
        let origin = &self.ledger.checkouts[&self.opener(message).life];
        self.ledger.is_in_deleted_clone(message) && self.ledger.is_deleted_clone(origin)
    }

    /// Whether its sender ran only once its agent was dead and that one's checkout gone, and so spoke
    /// for no conversation.
    pub fn is_from_orphan(&self, message: &Message) -> bool {
        !self.ledger.acknowledged.contains_key(&message.text)
            && self
                .ledger
                .removed
                .contains(&self.ledger.checkouts[&message.life])
            && self
                .field(message, "sender")
                .is_some_and(|it| !it.starts_with("claude"))
    }

    /// Whether `conversation` has taken its messages since `message` was acknowledged.
    pub fn has_listened(&self, conversation: &str, message: &Message) -> bool {
        let since = self.ledger.acknowledged.get(&message.text);
        self.heard_until.get(conversation) > since
    }

    /// Whether the question that `reply` is to has also gone to another conversation. That happens to
    /// one for a free name, if its first reader is killed before it is marked read.
    pub fn has_passed_on(&self, reply: &Message) -> bool {
        let mut readers = self.given(self.opener(reply)).iter();
        matches!(reply.to, Recipient::Asker(_))
            && readers.any(|it| it.conversation != reply.conversation)
    }

    pub fn has_arrived(&self, message: &Message) -> bool {
        self.given(message)
            .iter()
            .any(|it| self.is_for(message, it))
    }

    pub fn is_for(&self, message: &Message, reader: &Reader) -> bool {
        let opener = self.opener(message);
        if matches!(message.to, Recipient::Asker(_)) {
            return reader.conversation == opener.conversation;
        }
        // A question stays with the conversation that it was put to, even if that is resumed under
        // another address.
        let is_earlier =
            |it: &&Reader| it.conversation == reader.conversation && it.life < reader.life;
        let mut earlier = self.readers.iter().filter(is_earlier);
        self.has_address(reader, opener)
            || (opener.kind == Kind::Question && earlier.any(|it| self.was_there_for(it, opener)))
    }

    /// Whether `reader`, in that life, has the address that `message` was sent to.
    fn has_address(&self, reader: &Reader, message: &Message) -> bool {
        let name = reader.name.as_deref().unwrap_or_default();
        let own = format!("{name}@{}", self.ledger.checkouts[&reader.life]);
        matches!(&message.to, Recipient::Name(address) if *address == own)
    }

    /// Whether `reader` had the address of `question` while that was being sent. One that was killed
    /// before it heard its name may have had any.
    fn was_there_for(&self, reader: &Reader, question: &Message) -> bool {
        let (ledger, life) = (self.ledger, &reader.life);
        let is_in_place = reader.name.is_none() && ledger.checkouts[life] == ledger.place(question);
        (is_in_place || self.has_address(reader, question))
            && ledger
                .ended_at
                .get(life)
                .is_none_or(|&at| at > ledger.sent_at[&question.text])
    }

    pub fn was_killed(&self, reader: &Reader) -> bool {
        !self.ledger.living.contains(&reader.life)
    }

    /// Whether the agent that had the address of `question` as that was sent has been killed.
    pub fn was_put_to_the_dead(&self, question: &Message) -> bool {
        let stored_at = self.ledger.acknowledged.get(&question.text);
        let was_in_time =
            |it: &Reader| stored_at.is_none_or(|&at| self.ledger.started_at[&it.life] < at);
        let mut readers = self.readers.iter();
        question.kind == Kind::Question
            && readers.any(|it| {
                self.was_killed(it) && was_in_time(it) && self.was_there_for(it, question)
            })
    }

    /// All that is known of `message`.
    pub fn case(&self, message: &Message, why: &str) -> String {
        let (given, told) = (self.given(message), self.told(message));
        let stored = Value::from(self.stored(message));
        let mut case = format!(
            "{why}: {message:?}\n  given to {given:?}\n  told {told:?}\n  in history {stored}"
        );
        if message.question().is_some() {
            case += &self.case(self.opener(message), "\n  its question");
        }
        case
    }
}

/// What each life of each conversation was given.
fn read_transcripts(home: &Path) -> Vec<(Reader, Vec<Entry>)> {
    let mut transcripts = Vec::new();
    for folder in fs::read_dir(home.join("transcripts")).unwrap().flatten() {
        let conversation = folder.file_name().into_string().unwrap();
        for (life, path) in transcript::files(home, &conversation) {
            let reader = Reader {
                conversation: conversation.clone(),
                life,
                name: None,
            };
            let lines: Vec<Value> = Lines::open(&path).news();
            transcripts.push((reader, lines.iter().flat_map(transcript::entries).collect()));
        }
    }
    transcripts
}
