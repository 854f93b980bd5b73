//! The daemon's routes, as methods.

use std::time::Instant;

use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Call, Client, peek};
use crate::api::{self, Feed, NewSession, Receipt, Stored, query};
use crate::error::Result;
use crate::os::files;
use crate::session::{
    BATCH, Draft, Identity, Message, Page, Prune, Pruned, Question, Reference, Session, SessionId,
    SessionStore, StatusUpdate, UnreadQuery,
};
use crate::time::Timestamp;

impl Client {
    /// Makes sure that the daemon runs and answers, and says whether it had to be started.
    pub fn start(&self) -> Result<bool> {
        if self.status()?.is_some() {
            return Ok(false);
        }
        self.call::<IgnoredAny>(&Call::get("/api/status"))?;
        Ok(true)
    }

    /// Every session, with the unread counts of `inbox`.
    pub fn sessions(&self, inbox: Option<&UnreadQuery>) -> Result<Vec<Session>> {
        let query = inbox.map(api::inbox_query).unwrap_or_default();
        self.call(&Call::get(format!("/api/sessions{query}")))
    }

    /// The session with this name, or else this id.
    pub fn session(&self, name: &str) -> Result<Option<Session>> {
        let path = format!("/api/sessions{}", query(&[("name", Some(name.into()))]));
        Ok(self.call::<Vec<Session>>(&Call::get(path))?.pop())
    }

    /// The session of this name, made if it is new.
    pub fn create(&self, name: &str) -> Result<Session> {
        let session = NewSession { name: name.into() };
        self.call(&Call::post("/api/sessions", &session)?)
    }

    pub fn set_closed(&self, id: SessionId, closed: bool) -> Result<Session> {
        if !closed {
            return self.call(&Call::post(format!("/api/sessions/{id}/reopen"), &())?);
        }
        let mut call = Call::get(format!("/api/sessions/{id}"));
        call.method = "DELETE";
        self.call(&call)
    }

    /// Stores a message. The draft must have a key, or a retry could store it twice.
    pub fn send(&self, id: SessionId, draft: &Draft) -> Result<Stored> {
        self.call(&Call::post(format!("/api/sessions/{id}/messages"), draft)?)
    }

    pub fn message(&self, id: u64) -> Result<Message> {
        self.call(&Call::get(format!("/api/messages/{id}")))
    }

    /// Messages of a session, oldest first.
    pub fn history(&self, id: SessionId, page: &Page) -> Result<Vec<Message>> {
        let query = query(&[
            ("since", Some(page.since.to_string())),
            ("from", page.from.clone()),
            ("limit", page.limit.map(|limit| limit.to_string())),
        ]);
        self.call(&Call::get(format!("/api/sessions/{id}/messages{query}")))
    }

    /// A batch of the messages in `inbox`. With `until` it waits for one, though not always so
    /// long.
    pub fn inbox(&self, inbox: &UnreadQuery, until: Option<Instant>) -> Result<Vec<Message>> {
        let mut call = Call::get(format!("/api/unread{}", api::inbox_query(inbox)));
        call.until = until;
        self.call(&call)
    }

    /// What the route at `path` gives. A short journal is `read` in its place, and a long one has
    /// its daemon started.
    pub(super) fn look<T: DeserializeOwned>(
        &self,
        path: &str,
        read: impl FnOnce(&SessionStore) -> Result<T>,
    ) -> Result<T> {
        match peek::is_long(&self.store) {
            true => self.call(&Call::get(path)),
            false => read(&SessionStore::read(&self.store)?),
        }
    }

    /// The questions that the reader of `query` has a stake in.
    pub fn questions(&self, query: &UnreadQuery) -> Result<Vec<Question>> {
        let path = format!("/api/questions/stored{}", api::inbox_query(query));
        self.look(&path, |sessions| sessions.questions(query))
    }

    /// Every part of the messages with these refs, as far as it has them or their copies.
    pub fn questions_by_ref(&self, refs: &[&str]) -> Result<Vec<Question>> {
        // So many fit in the head of a request.
        const MOST_REFS: usize = 400;
        let mut questions = Vec::new();
        for refs in refs.chunks(MOST_REFS) {
            let parsed: Vec<Reference> = refs.iter().flat_map(|it| it.parse()).collect();
            let path = format!("/api/questions/stored?refs={}", refs.join(","));
            questions.extend(self.look(&path, |sessions| sessions.questions_by_ref(&parsed))?);
        }
        Ok(questions)
    }

    pub fn update_statuses(&self, updates: &[StatusUpdate]) -> Result<()> {
        // Last words may be long, and so many fit in a request.
        const MOST_UPDATES: usize = 200;
        for batch in updates.chunks(MOST_UPDATES) {
            self.call::<IgnoredAny>(&Call::post("/api/questions/status", &batch)?)?;
        }
        Ok(())
    }

    /// The refs of the messages that `agent` may mean by this id.
    pub fn refs_with_id(&self, id: u64, agent: &Identity) -> Result<Vec<Reference>> {
        let query = api::inbox_query(&UnreadQuery::of(agent.clone()));
        let path = format!("/api/refs{query}&id={id}");
        self.look(&path, |sessions| Ok(sessions.refs_with_id(id, agent)))
    }

    /// Notes that `reader` has seen the messages with these ids and times.
    pub fn mark_read(&self, reader: &Identity, messages: &[(u64, Timestamp)]) -> Result<()> {
        for batch in messages.chunks(BATCH) {
            let receipt = Receipt {
                reader: reader.name.clone(),
                checkout: reader.checkout,
                unnamed: reader.unnamed,
                conversation: reader.conversation,
                ids: batch.iter().map(|&(id, _)| id).collect(),
                until: batch.iter().map(|&(_, at)| at).max(),
            };
            self.call::<IgnoredAny>(&Call::post("/api/read", &receipt)?)?;
        }
        Ok(())
    }

    pub fn prune(&self, prune: &Prune) -> Result<Pruned> {
        // With a key, a retry after a crash gets the counts of the try that did the work.
        let mut prune = prune.clone();
        prune.key = Some(files::random_hex()?);
        self.call(&Call::post("/api/prune", &prune)?)
    }

    /// Has the daemon scan the specs now.
    pub fn scan(&self) -> Result<()> {
        self.call::<IgnoredAny>(&Call::post("/api/registry/scan", &())?)
            .map(drop)
    }

    /// The number of the registry's latest event.
    pub fn last_event(&self) -> Result<u64> {
        let feed: Feed = self.call(&Call::get("/api/registry/events"))?;
        Ok(feed.seq)
    }

    /// The registry's events after `since`. It waits for one, though not always as long as `until`.
    pub fn events(&self, since: u64, until: Instant) -> Result<Feed> {
        let mut call = Call::get(format!("/api/registry/events?since={since}"));
        call.until = Some(until);
        self.call(&call)
    }
}
