//! Sending a message to one address or several.

use std::collections::BTreeSet;
use std::ffi::OsString;

use super::messenger::Messenger;
use super::sent::{Sent, Target};
use super::sessions::Reader;
use super::status::Assessor;
use crate::agent::{ConversationId, Guest};
use crate::api::Stored;
use crate::client::{COPY_PATIENCE, Client};
use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::project::Store;
use crate::session::{
    Draft, Identity, Kind, Location, Message, Question, Reference, Session, Status, Visitor,
};
use crate::shell::quote;

pub const REPLY_TO_SEVERAL: &str =
    "--reply-to: a message is in one project, so give --to once at most";

#[derive(Clone)]
pub struct SendOptions {
    /// With none, it goes to everyone in the current project.
    pub to: Vec<OsString>,
    pub session: Option<String>,
    pub key: Option<String>,
    pub reply_to: Option<Reference>,
    /// What the sender means it as. Without one, a reply is meant as the answer.
    pub kind: Option<Kind>,
    /// Whether the `from` of what was sent will be shown. Finding that address takes a look at
    /// every neighbour.
    pub shows_sender: bool,
}

/// Where a message is to go. Every address is resolved before any text is read or sent.
pub struct Plan {
    options: SendOptions,
    /// Each address and what it means, in the order given. A pattern has one for each checkout.
    targets: Vec<(String, Target)>,
    is_for_several: bool,
}

impl Plan {
    /// Whether the result is a list, as it is for a pattern that fits only one checkout.
    pub fn is_for_several(&self) -> bool {
        self.is_for_several
    }

    /// The agents that are named beside `target`, if that is everyone in their project.
    fn named_beside(&self, target: &Target) -> Vec<String> {
        let mut names = BTreeSet::new();
        for (_, other) in &self.targets {
            if other != target && self.stored_for(other) == target {
                names.extend(other.agent.clone());
            }
        }
        Vec::from_iter(names)
    }

    /// The recipient of the stored message that reaches `target`. One for everyone in a project
    /// also reaches each agent there.
    fn stored_for<'a>(&'a self, target: &'a Target) -> &'a Target {
        let mut all = self.targets.iter().map(|(_, other)| other);
        let everyone = all.find(|it| it.store == target.store && it.agent.is_none());
        everyone.unwrap_or(target)
    }
}

impl Messenger<'_> {
    pub fn plan(&self, mut options: SendOptions) -> Result<Plan> {
        let mut targets: Vec<(String, Target)> = Vec::new();
        let mut is_for_several = options.to.len() > 1;
        for address in &options.to {
            let is_sender = |agent: &_| self.is_own_process(agent);
            let Some(all) = self.book.every_checkout(address, is_sender)? else {
                targets.push((
                    address.display().to_string(),
                    self.book.resolve(address)?.into(),
                ));
                continue;
            };
            if all.is_empty() {
                let why = "no such agent runs in any checkout, apart from the sender";
                let why = format!("{}: {why}", address.display());
                return Err(self
                    .book
                    .here
                    .hidden_agents()
                    .unwrap_or(Error::new(Code::NoProject, why)));
            }
            is_for_several = true;
            self.book.here.hidden_agents().inspect(|it| self.warn(it));
            for one in all {
                targets.push((
                    self.book.address(&one.project, one.agent.as_deref()),
                    one.into(),
                ));
            }
        }
        let store = match options.reply_to.take() {
            Some(_) if targets.len() > 1 => return Err(Error::usage(REPLY_TO_SEVERAL)),
            Some(wanted) => {
                let given = targets.first().map(|(_, it)| &it.store);
                let reference = options.reply_to.insert(self.resolve(&wanted, given)?);
                Some(self.holder(reference, given)?)
            }
            None => None,
        };
        if targets.is_empty() {
            let store = store.map_or_else(|| self.store(None), Ok)?;
            targets.push((String::new(), Target { store, agent: None }));
        }
        self.identity()?;
        Ok(Plan {
            options,
            targets,
            is_for_several,
        })
    }

    /// Stores `content` once for each recipient, and returns it for each address of the plan.
    pub fn send(&self, plan: &Plan, content: String) -> Result<Vec<Sent>> {
        let options = &plan.options;
        let mut sessions: Vec<(&Target, Session)> = Vec::new();
        for target in plan.targets.iter().map(|(_, it)| plan.stored_for(it)) {
            if !sessions.iter().any(|(known, _)| *known == target) {
                let opened = self.open_session(&target.store, options);
                let session = opened.map_err(|error| error.and("; the message was not sent"))?;
                sessions.push((target, session));
            }
        }
        if let Err(error) = self.me()?.keep_name() {
            self.warn(error);
        }
        let key = options.key.clone().map_or_else(files::random_hex, Ok)?;
        let mut draft = Draft {
            reply_to: options.reply_to.as_ref().map(|question| question.id),
            kind: options.kind,
            ..Draft::new(self.sender()?, content, key.clone())
        };
        let mut stored: Vec<(&Target, Message)> = Vec::new();
        for (target, session) in sessions {
            let earlier = self.replied_to(options, &target.store)?;
            draft.named = plan.named_beside(target);
            let message = self
                .deliver(target, &session, &mut draft, earlier.first())
                .map_err(|error| {
                    let address =
                        |(to, _): &(&Target, _)| self.address(&to.store, to.agent.as_deref());
                    let error = self.with_next_step(error, &target.store, &session, &key);
                    partly_sent(error, stored.iter().map(address).collect(), &key)
                })?;
            self.warn_of_reply(&message, &earlier, options);
            stored.push((target, message));
        }
        let mut sent = Vec::new();
        for (address, target) in &plan.targets {
            let stored_for = plan.stored_for(target);
            let Some((_, message)) = stored.iter().find(|(known, _)| *known == stored_for) else {
                continue;
            };
            self.warn_of_delay(target, message);
            let mut message = message.clone();
            if !options.shows_sender {
                (message.from_agent, message.via_agent) = (None, None);
            }
            let message = self.localize(message, &target.store);
            sent.push(Sent::new(target.clone(), address.clone(), message));
        }
        // With a key it may be a retry, of a message that is older than this command.
        if options.kind == Some(Kind::Question) && options.key.is_some() {
            let (states, mut assessor) = (self.look_at(&sent), Assessor::new(self));
            for (sent, state) in sent.iter_mut().zip(states) {
                sent.outcome = assessor.outcome(&state?);
                sent.outcome.reply = None;
            }
        }
        Ok(sent)
    }

    /// The parts of the question in `store` that the message replies to, if it does to one.
    fn replied_to(&self, options: &SendOptions, store: &Store) -> Result<Vec<Question>> {
        match &options.reply_to {
            Some(reference) => self
                .client(store)
                .questions_by_ref(&[&reference.to_string()]),
            None => Ok(Vec::new()),
        }
    }

    /// Warns if `reply` does less than its sender may think to the question that had these `parts`.
    fn warn_of_reply(&self, reply: &Message, parts: &[Question], options: &SendOptions) {
        let Some(Question {
            message: question,
            reply: closer,
            ..
        }) = parts.first()
        else {
            return;
        };
        let reference = &question.reference;
        let is_from_asker = reply.to == question.to;
        if reply.kind == Kind::Message && options.kind.is_none() && !is_from_asker {
            let to = question.asked();
            self.warn(format_args!("question {reference}: it was put to {to}, so this is a message and does not close it"));
        } else if let Some(closer) = closer.as_ref().filter(|it| it.id != reply.id)
            && parts.iter().all(|it| it.reply.is_some())
            && closer.kind != Kind::Answer
        {
            self.warn(format_args!(
                "question {reference}: already {}, and it stays so",
                Status::closed_by(closer.kind)
            ));
        }
    }

    /// The speaker, as the sender of a message and so the recipient of its answer.
    pub fn sender(&self) -> Result<Identity> {
        let mut sender = self.identity()?;
        // Under `tala run` the name is the agent, so the answer is for whoever has that.
        if self.me()?.record.as_ref().is_some_and(|it| it.is_run) {
            sender.conversation = None;
        }
        Ok(sender)
    }

    /// The session that the message goes to in `store`, made if it is new.
    fn open_session(&self, store: &Store, options: &SendOptions) -> Result<Session> {
        let client = self.client(store);
        let reader = Reader::Daemon(client.clone());
        let question = options.reply_to.as_ref().map(|it| self.stored(store, it));
        let session = match (question.transpose()?, &options.session) {
            (Some(question), _) if question.is_on_host() => {
                let why =
                    "on a machine that is no longer listed, or too old to be answered from here";
                let why = format!("message {}: {why}", question.reference);
                return Err(Error::new(Code::Conflict, why));
            }
            (Some(_), Some(name)) => reader.session(name)?,
            (Some(question), None) => reader.session(&question.session_name)?,
            (None, Some(name)) => client.create(name)?,
            (None, None) => client.create(&self.default_session(store)?)?,
        };
        // With a key it may be a retry, which a closed session still acknowledges.
        if options.key.is_none()
            && let Err(error) = session.require_open()
        {
            return Err(error.and(self.reopen_hint(store, &session)));
        }
        Ok(session)
    }

    fn deliver(
        &self,
        target: &Target,
        session: &Session,
        draft: &mut Draft,
        question: Option<&Question>,
    ) -> Result<Message> {
        let store = &target.store;
        let home = self.me()?.home.as_ref();
        // The contact comes first, so that no crash leaves a reply where nobody looks for it.
        if home != Some(store) && self.guest().is_none() {
            self.warn_unless_copied(self.remember(store), store);
        }
        draft.to.clone_from(&target.agent);
        draft.via = self.via(store)?;
        draft.checkout = self.query(store)?.reader.checkout;
        draft.visitor = home.filter(|&home| home != store).map(Visitor::of);
        if let Some((seat, name)) = question.and_then(|it| self.seat_that_was_asked(it, store)) {
            let sender = Identity::of(&seat, Some(name))?.known_in(&seat, store)?;
            (draft.sender, draft.checkout) = (sender.name, sender.checkout);
            draft.visitor = (seat != *store).then(|| Visitor::of(&seat));
        }
        if let Some(earlier) = question.and_then(|it| self.earlier_party_to(it, draft.kind)) {
            draft.conversation = Some(earlier);
        }
        if let Some(Guest { host, place, .. }) = self.guest().cloned() {
            let path = Location::Remote {
                host,
                is_guest: true,
            };
            draft.visitor = Some(Visitor { place, path });
        }
        let Stored { message, uncopied } = self.client(store).send(session.session_id, draft)?;
        // This command may see a store that the daemon does not.
        for (id, visitor) in uncopied {
            let last_seen = visitor.path.local();
            let other = match message.to {
                Some(_) => self.stores.any(id, last_seen.as_deref()),
                None => self.stores.present(id, last_seen.as_deref()),
            };
            let Some(other) = other else { continue };
            let copied =
                Client::new(other.clone(), COPY_PATIENCE).fetch_copies(&self.client(store));
            if self.own_store().is_ok_and(|own| own == other) {
                self.warn_unless_copied(copied, store);
            } else if let Err(error) = copied {
                self.warn(format_args!(
                    "{error}; {} gets the message when it next looks here",
                    visitor.place
                ));
            }
        }
        Ok(message)
    }

    /// Under `tala run` an agent keeps its name in a checkout that it has left, and replies from there
    /// to a `question` of `store` that was put to it there.
    fn seat_that_was_asked(&self, question: &Question, store: &Store) -> Option<(Store, &str)> {
        let (asked, to) = (self.asked_store(question, store)?, question.recipient());
        let mut seats = self.me().ok()?.former_seats().into_iter();
        let (seat, name, _) = seats.find(|(seat, name, is_held)| {
            *is_held && *seat == asked && to.as_ref().is_none_or(|to| to.name == *name)
        })?;
        Some((seat, name))
    }

    /// After a clear, an agent may still close a `question` from or to its earlier conversation.
    fn earlier_party_to(&self, question: &Question, kind: Option<Kind>) -> Option<ConversationId> {
        let party = match kind {
            Some(Kind::Cancel) => &question.message.from_agent,
            None | Some(Kind::Failure) => &question.message.to_agent,
            Some(_) => return None,
        };
        let earlier = &self.me().ok()?.connection()?.earlier;
        party
            .as_ref()?
            .identity
            .conversation
            .filter(|it| earlier.contains(it))
    }

    /// Warns unless the speaker's own store has `noted` a message in `store`.
    fn warn_unless_copied(&self, noted: Result<()>, store: &Store) {
        if let Err(error) = noted {
            let wait = self.command("wait", Some(store));
            self.warn(format_args!("{error}; only `{wait}` may get a reply"));
        }
    }

    /// `error` from sending to `session`, with what to do about it.
    fn with_next_step(&self, error: Error, store: &Store, session: &Session, key: &str) -> Error {
        match error.code {
            Code::Closed => error.and(self.reopen_hint(store, session)),
            Code::Unresponsive | Code::Unavailable => error.and(format!(
                "; it may yet store the message, so retry with --key {}",
                quote(key)
            )),
            _ => error,
        }
    }

    fn reopen_hint(&self, store: &Store, session: &Session) -> String {
        let command = self.command("reopen", Some(store));
        format!(": {command} {}", quote(&session.name))
    }
}

/// `error`, with the addresses that the message with this `key` has `reached` before it.
pub fn partly_sent(error: Error, reached: Vec<String>, key: &str) -> Error {
    if reached.is_empty() {
        return error;
    }
    let (reached, key) = (reached.join(", "), quote(key));
    error.and(format!(
        "; it was sent to {reached}, and a retry with --key {key} does not send it there again"
    ))
}
