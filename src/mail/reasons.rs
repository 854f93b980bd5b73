//! How a wait for answers ends: each answer is marked read, and each missing one has its reason.

use std::time::Duration;

use super::ask::Gathered;
use super::delay::is_recipient;
use super::messenger::Messenger;
use super::send::Sent;
use super::status::{Connected, Standing, Status};
use crate::address::AddressBook;
use crate::error::{Code, Error, Result};
use crate::keyword::Keyword;
use crate::session::Party;
use crate::text;

/// The most characters of a question that an error quotes.
const QUOTE_LIMIT: usize = 1000;

impl Messenger<'_> {
    /// Marks read what has been `gathered` for `sent`, and fails unless all is answered. `command`
    /// is for the error.
    pub fn conclude(&self, command: &str, sent: &[Sent], gathered: Gathered) -> Result<()> {
        for standing in gathered.found.iter().flatten().filter(|it| !it.is_open()) {
            self.settle(standing);
        }
        if let Some(owed) = gathered.ring {
            return Err(self.deadlock(command, owed));
        }
        let mut missing = Vec::from_iter(sent.iter().zip(&gathered.found));
        missing.retain(|(sent, _)| sent.reply.is_none());
        let (recipients, later) = match (sent, &missing[..]) {
            (_, []) => return Ok(()),
            ([one], _) => {
                let (id, wait) = (
                    one.message.id,
                    self.command("wait", self.me()?.home.as_ref()),
                );
                let later =
                    format!("the message was stored as #{id}, and `{wait}` gets a later reply");
                match &gathered.found[0] {
                    Err(error) if error.code == Code::Conflict => return Err(error.clone()),
                    Err(error) => return Err(error.clone().and(format!("; {later}"))),
                    Ok(_) => (String::new(), later),
                }
            }
            _ => {
                let mut silent = Vec::from_iter(missing.iter().map(|(sent, _)| sent.to.as_str()));
                silent.dedup();
                let later = "the message was stored, and `tala wait` gets later replies";
                (format!(" from {}", silent.join(", ")), later.into())
            }
        };
        // The states are those of now, and not of when the wait began.
        let book = AddressBook::new(&self.book.here.cwd);
        let now = Messenger::of(self.me()?.clone(), &book, Duration::ZERO);
        let explain = |(one, found): &(&Sent, &Result<Standing>)| {
            let reasons = now.reasons(found).join("; ");
            if sent.len() > 1 {
                format!("#{}: {reasons}", one.message.id)
            } else {
                reasons
            }
        };
        let reasons = Vec::from_iter(missing.iter().map(explain));
        let mut why = format!("{command}: no reply{recipients}");
        let failure = gathered.found.iter().find_map(|it| it.as_ref().err());
        let mut code = failure.map_or(Code::Ended, |error| error.code);
        if gathered.found.iter().flatten().any(Standing::is_open) {
            code = Code::Timeout;
            why += &format!(" within {}", humantime::format_duration(gathered.timeout));
        }
        Err(Error::new(
            code,
            format!("{why}; {}; {later}", reasons.join("; ")),
        ))
    }

    fn reasons(&self, found: &Result<Standing>) -> Vec<String> {
        match found {
            Ok(open) if open.is_open() => self.whereabouts(open),
            Ok(ended) => vec![format!(
                "{} {}",
                self.recipient(ended),
                ended.cause_of_end()
            )],
            Err(error) => vec![error.message.clone()],
        }
    }

    /// For each agent that an open question is for, whether it has got that, and its state.
    fn whereabouts(&self, standing: &Standing) -> Vec<String> {
        let (question, to) = (&standing.question, standing.question.recipient());
        let says = |address: String, has_got: bool, state: &str| {
            let got = if has_got {
                "has got it"
            } else {
                "has not got it"
            };
            format!("{address} {got}, and is {state}")
        };
        if question
            .message
            .to_agent
            .as_ref()
            .is_some_and(Party::is_remote)
        {
            let got = match standing.status {
                Status::Read => "has got it",
                _ => "is not known to have got it",
            };
            return vec![format!("{} {got}", self.recipient(standing))];
        }
        let mut lines = Vec::new();
        if let Some(store) = &standing.checkout {
            let has_got = |name: &str| question.readers.iter().any(|it| it.identity.name == name);
            for record in Connected::default().around(store) {
                let is_holder = standing.holders.iter().any(|it| it.path == record.path);
                if let Some(home) = store.sibling(&record.seat.store)
                    && (is_holder || is_recipient(record, store, to.as_ref()))
                    && !self.is_speaker(&home, &record.seat.name)
                {
                    let address = self.address(&home, Some(&record.seat.name));
                    lines.push(says(address, is_holder, self.state_of(record).word()));
                }
            }
            for agent in self.unconnected(store, to.as_ref()) {
                let has_got = has_got(&agent.mail_name());
                lines.push(says(
                    self.address(store, agent.name()),
                    has_got,
                    agent.state.word(),
                ));
            }
        }
        if lines.is_empty() {
            lines.push(says(
                self.recipient(standing),
                standing.status == Status::Read,
                "not running",
            ));
        }
        lines
    }

    fn deadlock(&self, command: &str, owed: Standing) -> Error {
        let asked = self.localize(owed.question.message, &owed.store);
        let why = format!(
            "{command}: no reply can come while this waits, because {} is waiting for your answer to #{}: \"{}\"; \
             answer with `{}`, and then `{} --replies` gets yours",
            asked.from,
            asked.id,
            text::excerpt(&asked.content, QUOTE_LIMIT),
            self.reply_command(&asked),
            self.command("wait", self.me().ok().and_then(|me| me.home.as_ref())),
        );
        Error::new(Code::Deadlock, why)
    }
}
