//! Waiting for the answers to what has been sent. An answer is marked read once it has been shown.

use std::time::{Duration, Instant};

use super::inbox::not_marked_read;
use super::messenger::Messenger;
use super::send::Sent;
use crate::error::{Code, Error, Result};
use crate::session::{Identity, Message, UnreadQuery};
use crate::time;

/// How long to wait for a message, unless the user says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// Puts an answer where the user sees it, and returns once that is done.
type Show<'a> = &'a mut dyn FnMut(&Message) -> Result<()>;

impl Messenger<'_> {
    /// Waits for the answer to one message.
    pub fn ask(&self, sent: &Sent, timeout: Duration, show: Show<'_>) -> Result<()> {
        let answered = self.answer(sent, Instant::now() + timeout);
        let reply = match answered.and_then(|reply| reply.ok_or_else(|| no_reply("", timeout))) {
            Ok(reply) => reply,
            Err(error) if error.code == Code::Conflict => return Err(error),
            Err(error) => {
                let (id, wait) = (
                    sent.message.id,
                    self.command("wait", self.me()?.home.as_ref()),
                );
                let hint =
                    format!("; the message was stored as #{id}, and `{wait}` gets a later reply");
                return Err(error.and(hint));
            }
        };
        show(&reply)?;
        self.mark_read(sent, &reply);
        Ok(())
    }

    /// Fills in each `reply` that comes in time. [`Messenger::conclude`] has to follow.
    ///
    /// A reply stays in its journal, so asking for one after another costs no more than the slowest.
    pub fn gather(&self, sent: &mut [Sent], timeout: Duration, show: Show<'_>) -> Result<()> {
        let deadline = Instant::now() + timeout;
        for sent in sent {
            match self.answer(sent, deadline) {
                Ok(Some(reply)) => show(sent.reply.insert(reply))?,
                Ok(None) => {}
                Err(error) => self.warn(error),
            }
        }
        Ok(())
    }

    /// Marks the gathered replies read, and fails if any is missing.
    pub fn conclude(&self, sent: &[Sent], timeout: Duration) -> Result<()> {
        let mut silent = Vec::new();
        for sent in sent {
            match &sent.reply {
                Some(reply) => self.mark_read(sent, reply),
                None => silent.push(sent.to.as_str()),
            }
        }
        if silent.is_empty() {
            return Ok(());
        }
        let error = no_reply(&format!(" from {}", silent.join(", ")), timeout);
        Err(error.and("; the message was stored, and `tala wait` gets later replies"))
    }

    /// The answer to `sent`, or `None` once `deadline` has passed.
    fn answer(&self, sent: &Sent, deadline: Instant) -> Result<Option<Message>> {
        let Sent {
            target, message, ..
        } = sent;
        let mut query = UnreadQuery {
            session: Some(message.session_name.clone()),
            after: Some(message.id),
            asked_at: Some(message.timestamp),
            ..self.query(&target.store)?
        };
        // Where it shares a message that went to everyone, only its own answer will do.
        if message.to.is_none() {
            query.from = target.agent.as_ref().map(Identity::bare);
        }
        let client = self.client(&target.store);
        loop {
            if let Some(answer) = client.inbox(&query, Some(deadline))?.pop() {
                return Ok(Some(self.localize(answer, &target.store)));
            }
            if time::left(deadline).is_none() {
                return Ok(None);
            }
        }
    }

    fn mark_read(&self, sent: &Sent, reply: &Message) {
        let store = &sent.target.store;
        let marked = self.query(store).and_then(|query| {
            self.client(store)
                .mark_read(&query.reader, &[(reply.id, reply.timestamp)])
        });
        if let Err(error) = marked {
            self.warn(not_marked_read(error));
        }
    }
}

fn no_reply(from: &str, timeout: Duration) -> Error {
    let timeout = humantime::format_duration(timeout);
    Error::new(
        Code::Timeout,
        format!("send: no reply{from} within {timeout}"),
    )
}
