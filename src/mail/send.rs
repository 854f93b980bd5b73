//! Sending a message to one address or several.

use std::collections::BTreeSet;
use std::ffi::OsString;

use serde::Serialize;

use super::messenger::Messenger;
use super::sessions::Reader;
use super::shell::quote;
use super::status::{Connected, Status};
use crate::agent::{self, Guest};
use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::project::{ExactPath, Store};
use crate::session::{Draft, Identity, Location, Message, Reference, Session, Visitor};

pub const REPLY_TO_SEVERAL: &str =
    "--reply-to: a message is in one project, so give --to once at most";

#[derive(Clone)]
pub struct SendOptions {
    /// With none, it goes to everyone in the current project.
    pub to: Vec<OsString>,
    pub session: Option<String>,
    pub key: Option<String>,
    pub reply_to: Option<Reference>,
    pub is_question: bool,
    /// Whether the `from` of what was sent will be shown. Wording it takes a look at every
    /// neighbour.
    pub shows_sender: bool,
}

/// Everyone in a store's checkout, or one agent there.
#[derive(Clone, PartialEq)]
pub struct Target {
    pub store: Store,
    pub agent: Option<String>,
}

/// A message, as one address got it. It is an element of the JSON for several addresses.
#[derive(Serialize)]
pub struct Sent {
    #[serde(skip)]
    pub target: Target,
    /// The address, as it was given.
    pub to: String,
    pub message: Message,
    pub reply: Option<Message>,
    /// `None` unless it is a question.
    pub status: Option<Status>,
}

/// Where a message is to go. Every address is resolved before any text is read or sent.
pub struct Plan {
    options: SendOptions,
    /// One for each address, in the order given.
    targets: Vec<Target>,
    is_for_several: bool,
}

impl Plan {
    /// Whether the result is a list, as it is for a pattern that fits only one checkout.
    pub fn is_for_several(&self) -> bool {
        self.is_for_several
    }

    /// The agents that are named beside `target`, if that is everyone in their project.
    fn named_beside(&self, target: &Target) -> Vec<String> {
        let sharing = self
            .targets
            .iter()
            .filter(|it| *it != target && self.stored_for(it) == *target);
        Vec::from_iter(BTreeSet::from_iter(
            sharing.filter_map(|it| it.agent.clone()),
        ))
    }

    /// Whom the message is stored for that reaches `target`. One for everyone in a project also
    /// reaches each agent there.
    fn stored_for(&self, target: &Target) -> Target {
        let everyone = Target {
            agent: None,
            ..target.clone()
        };
        if self.targets.contains(&everyone) {
            everyone
        } else {
            target.clone()
        }
    }
}

impl Messenger<'_> {
    pub fn plan(&self, mut options: SendOptions) -> Result<Plan> {
        let mut targets = Vec::new();
        let mut is_for_several = options.to.len() > 1;
        for address in std::mem::take(&mut options.to) {
            let recipients = match self
                .book
                .every_checkout(&address, |it| self.is_own_process(it))?
            {
                Some(all) if all.is_empty() => {
                    let why = "no such agent runs in any checkout, apart from the sender";
                    let why = format!("{}: {why}", address.display());
                    return Err(agent::take_blindness().unwrap_or(Error::new(Code::NoProject, why)));
                }
                Some(all) => {
                    is_for_several = true;
                    options.to.extend(
                        all.iter()
                            .map(|it| self.book.address(&it.project, it.agent.as_deref()).into()),
                    );
                    all
                }
                None => {
                    let recipient = self.resolve(&address)?;
                    options.to.push(address);
                    vec![recipient]
                }
            };
            targets.extend(recipients.into_iter().map(|recipient| Target {
                store: recipient.project.store(),
                agent: recipient.agent,
            }));
        }
        let store = match &options.reply_to {
            Some(_) if targets.len() > 1 => return Err(Error::usage(REPLY_TO_SEVERAL)),
            Some(question) if !question.is_bare() => {
                Some(self.holder(question, targets.first().map(|target| &target.store))?)
            }
            Some(_) => self.me()?.home.clone(),
            None => None,
        };
        if targets.is_empty() {
            let store = store.map_or_else(|| self.store(None), Ok)?;
            targets.push(Target { store, agent: None });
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
        let mut stops: Vec<(Target, Session)> = Vec::new();
        for target in plan.targets.iter().map(|target| plan.stored_for(target)) {
            if !stops.iter().any(|(known, _)| *known == target) {
                let opened = self.open_session(&target.store, &plan.options);
                let session = opened.map_err(|error| error.and("; the message was not sent"))?;
                stops.push((target, session));
            }
        }
        if let Err(error) = self.me()?.keep_name() {
            self.warn(error);
        }
        let sender = self.sender()?;
        let mut draft = Draft {
            sender: sender.name,
            content,
            idempotency_key: Some(
                plan.options
                    .key
                    .clone()
                    .map_or_else(files::random_hex, Ok)?,
            ),
            unnamed: sender.unnamed,
            conversation: sender.conversation,
            reply_to: plan.options.reply_to.as_ref().map(|question| question.id),
            question: plan.options.is_question,
            connected: self.me()?.connection().is_some(),
            ..Draft::default()
        };
        let mut stored: Vec<(Target, Message)> = Vec::new();
        for (target, session) in stops {
            draft.named = plan.named_beside(&target);
            match self.deliver(&target, &session, &mut draft) {
                Ok(message) => stored.push((target, message)),
                Err(error) => {
                    return Err(self.explain(error, &target.store, &session, &draft, &stored));
                }
            }
        }
        let mut sent = Vec::new();
        for (index, target) in plan.targets.iter().enumerate() {
            let stored_for = plan.stored_for(target);
            let Some((_, message)) = stored.iter().find(|(known, _)| *known == stored_for) else {
                continue;
            };
            self.warn_of_delay(target, message);
            let mut message = message.clone();
            if !plan.options.shows_sender {
                message.from_agent = None;
            }
            let address = plan.options.to.get(index).map(|to| to.to_string_lossy());
            sent.push(Sent {
                to: address.unwrap_or_default().into(),
                message: self.localize(message, &target.store),
                target: target.clone(),
                reply: None,
                status: plan.options.is_question.then_some(Status::Unread),
            });
        }
        // With a key it may be a retry, of a message that is older than this command.
        if plan.options.is_question && plan.options.key.is_some() {
            for sent in &mut sent {
                sent.status = Some(self.look_at(sent, &mut Connected::default())?.status);
                if !sent.message.question {
                    self.warn(format_args!("message {}: first sent as no question, so `tala wait --replies` leaves it out", sent.message.id));
                }
            }
        }
        Ok(sent)
    }

    /// The speaker, as whom an answer is to reach it.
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
        let question = options
            .reply_to
            .as_ref()
            .map(|it| reader.message(it))
            .transpose()?;
        let session = match (question, &options.session) {
            (Some(question), _) if question.is_copy() => {
                let why =
                    "on a machine that is no longer listed, or too old to be answered from here";
                return Err(Error::new(
                    Code::Conflict,
                    format!("message {}: {why}", question.id),
                ));
            }
            (Some(_), Some(name)) => reader.session(name)?,
            (Some(question), None) => reader.session(&question.session_name)?,
            (None, Some(name)) => client.create(name)?,
            (None, None) => client.create(&self.default_session(store)?)?,
        };
        // With a key it may be a retry, which a closed session still acknowledges.
        if session.closed && options.key.is_none() {
            let why = format!("session {}: closed; reopen it first", session.name);
            return Err(Error::new(Code::Closed, why).and(self.reopen_hint(store, &session)));
        }
        Ok(session)
    }

    fn reopen_hint(&self, store: &Store, session: &Session) -> String {
        let command = self.command("reopen", Some(store));
        format!(": {command} {}", quote(&session.name))
    }

    fn deliver(&self, target: &Target, session: &Session, draft: &mut Draft) -> Result<Message> {
        let store = &target.store;
        let home = self.me()?.home.as_ref();
        let remember = |last_sent| {
            let remembered = self.remember(store, last_sent).inspect_err(|error| {
                let wait = self.command("wait", Some(store));
                self.warn(format_args!("{error}; only `{wait}` will get a reply"));
            });
            remembered.is_ok()
        };
        // The contact comes first, so that no crash leaves a reply where `wait` does not look.
        let is_remembered = home != Some(store) && Guest::current().is_none() && remember(None);
        draft.to.clone_from(&target.agent);
        draft.checkout = self.query(store)?.reader.checkout;
        draft.visitor = home.filter(|&home| home != store).map(|home| Visitor {
            place: home.usual_address(),
            path: Location::Local(ExactPath::new(&home.root)),
        });
        if let Some(Guest { host, place, .. }) = Guest::current().cloned() {
            let path = Location::Remote {
                host,
                is_guest: true,
            };
            draft.visitor = Some(Visitor { place, path });
        }
        let message = self.client(store).send(session.session_id, draft)?;
        if is_remembered {
            remember(Some(message.timestamp));
        }
        Ok(message)
    }

    /// `error`, with the next step and with who already has the message.
    fn explain(
        &self,
        mut error: Error,
        store: &Store,
        session: &Session,
        draft: &Draft,
        stored: &[(Target, Message)],
    ) -> Error {
        let key = quote(draft.idempotency_key.as_deref().unwrap_or_default());
        if error.code == Code::Closed {
            error = error.and(self.reopen_hint(store, session));
        } else if matches!(error.code, Code::Unresponsive | Code::Unavailable) {
            error = error.and(format!(
                "; it may yet store the message, so retry with --key {key}"
            ));
        }
        if stored.is_empty() {
            return error;
        }
        let address = |(to, _): &(Target, _)| self.address(&to.store, to.agent.as_deref());
        let reached: Vec<String> = stored.iter().map(address).collect();
        error.and(format!(
            "; it was sent to {}, and a retry with --key {key} does not send it there again",
            reached.join(", ")
        ))
    }
}
