//! One line of the journal. tala(5) describes the format.
//!
//! A line has fields between tabs: a checksum, a kind, a time, a session, the kind's own fields,
//! and then any number of `name=value` attributes. A message's text comes last, as a JSON string,
//! so a replay never has to parse it. Unknown kinds and attributes are passed over, which leaves
//! room for later ones. A line of format 1 is a line of format 2 with no attributes.

use super::identity::Identity;
use super::kind::Kind;
use super::model::{Original, Pruned, SessionId};
use crate::hash::{Id, hash, hex};
use crate::project::CheckoutId;
use crate::time::Timestamp;

/// It is a control character, so no name has it.
pub const NAME_SEPARATOR: &str = "\x1f";

pub struct JournalRecord<'a> {
    pub at: Timestamp,
    /// Zero for a change that belongs to no session.
    pub session: SessionId,
    pub change: Change<'a>,
}

#[allow(
    clippy::large_enum_variant,
    reason = "a replay must not allocate for each line"
)]
pub enum Change<'a> {
    Create {
        name: &'a str,
    },
    Message(StoredMessage<'a>),
    Close,
    Reopen,
    Read {
        reader: Identity<&'a str>,
        ids: Vec<u64>,
    },
    /// A `StatusUpdate` of the question `id`, as JSON.
    Status {
        id: u64,
        json: &'a [u8],
    },
    /// These copies are for `reader`.
    Deliver {
        reader: Identity<&'a str>,
        ids: Vec<u64>,
    },
    /// `checkout` has the copies that were due to it, up to the message `last`.
    Copied {
        checkout: CheckoutId,
        last: u64,
    },
    /// `checkout` gets the copies for `agent`, which has no checkout of its own.
    Forward {
        agent: Identity<&'a str>,
        checkout: CheckoutId,
    },
    /// An agent took part in the session, by records that have been pruned.
    Member {
        agent: Identity<&'a str>,
        wrote: bool,
    },
    /// What another checkout is called, and its path as a JSON value.
    Visitor {
        id: CheckoutId,
        place: &'a str,
        path: &'a [u8],
    },
    /// The ids up to this message and up to the record's session have been used.
    Used {
        last_message: u64,
        /// The key of the prune that has written this journal, and what that deleted.
        prune: Option<(&'a str, Pruned)>,
    },
    /// A kind from a later release.
    Unknown,
}

#[derive(Clone, Copy, Default)]
pub struct StoredMessage<'a> {
    pub id: u64,
    pub sender: Identity<&'a str>,
    /// Empty when there is none.
    pub key: &'a str,
    /// The coding agent that has sent it under a name that is not its own.
    pub via: Option<Identity<&'a str>>,
    pub to: Option<Identity<&'a str>>,
    pub reply_to: Option<u64>,
    /// The ref of that message. Empty where an earlier release has not stored it.
    pub reply_to_ref: &'a str,
    /// `None` if it was stored before messages had kinds.
    pub kind: Option<Kind>,
    /// For one with no kind, whether it is a question, and whether that is a connected agent's.
    pub is_question: bool,
    pub is_connected: bool,
    /// For a message to everyone, the agents that its sender has also named, between separators.
    pub named: &'a str,
    /// The stamp of the store's folder that it was first stored in.
    pub mark: Option<Id>,
    /// For a copy, its [`Original`] as JSON. Empty for any other.
    pub original: &'a str,
    /// The text, as a JSON string.
    pub json: &'a [u8],
}

impl StoredMessage<'_> {
    pub fn original(&self) -> Option<Original> {
        if self.original.is_empty() {
            return None;
        }
        serde_json::from_str(self.original).ok()
    }
}

impl<'a> Change<'a> {
    /// The record of this change to `session`, dated now.
    pub fn record(self, session: SessionId) -> JournalRecord<'a> {
        JournalRecord {
            at: Timestamp::now(),
            session,
            change: self,
        }
    }
}

impl<'a> JournalRecord<'a> {
    /// The line, with its newline.
    pub fn encode(&self) -> Vec<u8> {
        let mut tail: &[u8] = b"";
        let (kind, fields) = match &self.change {
            Change::Create { name } => ("create", format!("\t{name}")),
            Change::Message(message) => {
                tail = message.json;
                ("message", message_fields(message))
            }
            Change::Close => ("close", String::new()),
            Change::Reopen => ("reopen", String::new()),
            Change::Read { reader, ids } => ("read", reader_fields(reader, ids)),
            Change::Deliver { reader, ids } => ("deliver", reader_fields(reader, ids)),
            Change::Status { id, json } => {
                tail = json;
                ("status", format!("\t{id}\t"))
            }
            Change::Copied { checkout, last } => ("copied", format!("\t{checkout}\t{last}")),
            Change::Forward { agent, checkout } => {
                let fields = format!("\t{}\t{checkout}", agent.name);
                ("forward", fields + &attributes("", agent))
            }
            Change::Member { agent, wrote } => {
                let fields = format!("\t{}\t{}", agent.name, u8::from(*wrote));
                ("member", fields + &attributes("", agent))
            }
            Change::Visitor { id, place, path } => {
                tail = path;
                ("visitor", format!("\t{id}\t{place}\t"))
            }
            Change::Used {
                last_message,
                prune,
            } => {
                let mut fields = format!("\t{last_message}");
                if let Some((key, pruned)) = prune {
                    let (messages, sessions) = (pruned.messages, pruned.sessions);
                    let lines = pruned.damaged_lines;
                    fields += &format!("\tpruned={messages},{sessions},{lines},{key}");
                }
                ("used", fields)
            }
            Change::Unknown => ("unknown", String::new()),
        };
        let head = format!("{kind}\t{}\t{}{fields}", self.at.millis(), self.session.0);
        let body = [head.as_bytes(), tail].concat();
        [hex(&body).as_bytes(), b"\t", &body, b"\n"].concat()
    }

    /// Reads a line without its newline. `None` means damage.
    pub fn decode(line: &'a [u8]) -> Option<Self> {
        let mut fields = Reader(line);
        if u64::from_str_radix(fields.text()?, 16).ok()? != hash(fields.0) {
            return None;
        }
        let kind = fields.bytes();
        let at = Timestamp::from_millis(fields.number()?);
        let session = SessionId(fields.number()?);
        let change = match kind {
            b"message" => Change::Message(fields.message()?),
            b"create" => Change::Create {
                name: fields.text()?,
            },
            b"close" => Change::Close,
            b"reopen" => Change::Reopen,
            b"read" => {
                let (reader, ids) = fields.reader()?;
                Change::Read { reader, ids }
            }
            b"deliver" => {
                let (reader, ids) = fields.reader()?;
                Change::Deliver { reader, ids }
            }
            b"status" => Change::Status {
                id: fields.number()?,
                json: fields.bytes(),
            },
            b"copied" => Change::Copied {
                checkout: fields.text()?.parse().ok()?,
                last: fields.number()?,
            },
            b"forward" => {
                let name = fields.text()?;
                Change::Forward {
                    checkout: fields.text()?.parse().ok()?,
                    agent: fields.agent(name)?,
                }
            }
            b"member" => {
                let name = fields.text()?;
                Change::Member {
                    wrote: fields.number()? != 0,
                    agent: fields.agent(name)?,
                }
            }
            b"visitor" => Change::Visitor {
                id: fields.text()?.parse().ok()?,
                place: fields.text()?,
                path: fields.bytes(),
            },
            b"used" => Change::Used {
                last_message: fields.number()?,
                prune: fields.prune(),
            },
            _ => Change::Unknown,
        };
        Some(Self {
            at,
            session,
            change,
        })
    }
}

/// The checkout of `agent`, with a `*` if the agent is unnamed, and its conversation.
fn attributes(prefix: &str, agent: &Identity<&str>) -> String {
    let mut fields = String::new();
    if let Some(checkout) = agent.checkout {
        let star = if agent.unnamed { "*" } else { "" };
        fields += &format!("\t{prefix}in={checkout}{star}");
    }
    if let Some(conversation) = agent.conversation {
        fields += &format!("\t{prefix}conv={conversation}");
    }
    fields
}

fn reader_fields(reader: &Identity<&str>, ids: &[u64]) -> String {
    let ids = Vec::from_iter(ids.iter().map(u64::to_string)).join(",");
    format!("\t{}\t{ids}{}", reader.name, attributes("", reader))
}

/// All that comes between a message's session and its text.
fn message_fields(message: &StoredMessage<'_>) -> String {
    let mut fields = format!("\t{}\t{}\t{}", message.id, message.sender.name, message.key);
    fields += &attributes("", &message.sender);
    if let Some(via) = &message.via {
        fields += &format!("\tvia={}{}", via.name, attributes("via_", via));
    }
    if let Some(to) = &message.to {
        fields += &format!("\tto={}{}", to.name, attributes("to_", to));
    }
    if let Some(id) = message.reply_to {
        fields += &format!("\tre={id}");
    }
    if !message.reply_to_ref.is_empty() {
        fields += &format!("\tre_ref={}", message.reply_to_ref);
    }
    if let Some(kind) = message.kind {
        fields += &format!("\tkind={kind}");
    }
    if !message.named.is_empty() {
        fields += &format!("\tfor={}", message.named);
    }
    if let Some(mark) = message.mark {
        fields += &format!("\thome={mark}");
    }
    if !message.original.is_empty() {
        fields += &format!("\tof={}", message.original);
    }
    fields + "\t"
}

/// What is left of a line.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self) -> &'a [u8] {
        let end = self.0.iter().position(|&byte| byte == b'\t');
        let (field, rest) = self.0.split_at(end.unwrap_or(self.0.len()));
        self.0 = rest.get(1..).unwrap_or_default();
        field
    }

    fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()).ok()
    }

    /// Eighteen digits at most, so the next id after one that was read cannot overflow.
    fn number(&mut self) -> Option<u64> {
        let digits = self.text().filter(|digits| digits.len() <= 18)?;
        digits.parse().ok()
    }

    /// The next attribute, unless the line has ended or a message's text has begun.
    fn attribute(&mut self) -> Option<(&'a str, &'a str)> {
        if *self.0.first()? == b'"' {
            return None;
        }
        let field = self.text()?;
        Some(field.split_once('=').unwrap_or((field, "")))
    }

    /// The agent `name`, in the checkout that the attributes give.
    fn agent(&mut self, name: &'a str) -> Option<Identity<&'a str>> {
        let mut agent = Identity {
            name,
            ..Identity::default()
        };
        while let Some((attribute, value)) = self.attribute() {
            set_attribute(&mut agent, attribute, value)?;
        }
        Some(agent)
    }

    /// An agent, and the ids of some messages.
    fn reader(&mut self) -> Option<(Identity<&'a str>, Vec<u64>)> {
        let name = self.text()?;
        let ids = self.text()?.split(',').map(|id| id.parse().ok());
        let ids = ids.collect::<Option<_>>()?;
        Some((self.agent(name)?, ids))
    }

    fn prune(&mut self) -> Option<(&'a str, Pruned)> {
        let (_, value) = self.attribute().filter(|(name, _)| *name == "pruned")?;
        let mut parts = value.splitn(4, ',');
        let mut count = || parts.next()?.parse().ok();
        let pruned = Pruned {
            messages: count()?,
            sessions: count()?,
            damaged_lines: count()?,
        };
        Some((parts.next()?, pruned))
    }

    fn message(&mut self) -> Option<StoredMessage<'a>> {
        let mut message = StoredMessage {
            id: self.number()?,
            ..StoredMessage::default()
        };
        message.sender.name = self.text()?;
        message.key = self.text()?;
        while let Some((attribute, value)) = self.attribute() {
            match attribute {
                "to" => message.to.get_or_insert_default().name = value,
                "to_in" | "to_conv" => {
                    set_attribute(message.to.get_or_insert_default(), &attribute[3..], value)?
                }
                "via" => message.via.get_or_insert_default().name = value,
                "via_in" | "via_conv" => {
                    set_attribute(message.via.get_or_insert_default(), &attribute[4..], value)?
                }
                "re" => message.reply_to = Some(value.parse().ok()?),
                "re_ref" => message.reply_to_ref = value,
                // A kind from a later release does nothing here.
                "kind" => message.kind = Some(value.parse().unwrap_or_default()),
                "ask" => (message.is_question, message.is_connected) = (true, value == "connected"),
                "for" => message.named = value,
                "of" => message.original = value,
                "home" => message.mark = value.parse().ok(),
                _ => set_attribute(&mut message.sender, attribute, value)?,
            }
        }
        message.json = self.0;
        Some(message)
    }
}

/// `None` means damage. An attribute that is not about an agent is passed over.
fn set_attribute(agent: &mut Identity<&str>, attribute: &str, value: &str) -> Option<()> {
    match attribute {
        "in" => {
            agent.unnamed = value.ends_with('*');
            agent.checkout = Some(value.trim_end_matches('*').parse().ok()?);
        }
        "conv" => agent.conversation = Some(value.parse().ok()?),
        _ => {}
    }
    Some(())
}
