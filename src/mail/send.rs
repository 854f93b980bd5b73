//! Sending a message to one address or several, and waiting for the answers.

use std::ffi::OsString;
use std::time::Instant;

use super::{Messenger, Speaker, Warning, quote};
use crate::address::Recipient;
use crate::agent::Registration;
use crate::error::{Code, Error, Result};
use crate::os::files;
use crate::project::{Contact, Contacts, ExactPath, Project};
use crate::session::{Draft, Identity, Message, Session, UnreadQuery, Visitor};
use crate::time::{self, Timestamp};
use crate::tools::state::State;

pub struct SendOptions {
    /// With none, it goes to everyone in the current project.
    pub to: Vec<OsString>,
    pub session: Option<String>,
    pub key: Option<String>,
    pub reply_to: Option<u64>,
    /// Whether the `from` of what was sent will be shown. Wording it takes a look at every
    /// neighbour.
    pub shows_sender: bool,
}

/// A message, as one address got it.
pub struct Sent {
    pub recipient: Recipient,
    pub message: Message,
}

/// Where a message is to go. Every address is resolved before any text is read or sent.
pub struct Plan {
    options: SendOptions,
    /// One for each address, in the order given.
    recipients: Vec<Recipient>,
}

impl Plan {
    /// Whom the message is stored for that reaches `recipient`. One for everyone in a project also
    /// reaches each agent there.
    fn carrier(&self, recipient: &Recipient) -> Recipient {
        let everyone = Recipient {
            project: recipient.project.clone(),
            agent: None,
        };
        if self.recipients.contains(&everyone) {
            everyone
        } else {
            recipient.clone()
        }
    }
}

impl Messenger {
    pub fn plan(&mut self, options: SendOptions) -> Result<Plan> {
        if options.reply_to.is_some() && options.to.len() > 1 {
            return Err(Error::usage(
                "--reply-to: a message is in one project, so give --to once at most",
            ));
        }
        let mut recipients = Vec::new();
        for address in &options.to {
            recipients.push(self.resolve(address)?);
        }
        if recipients.is_empty() {
            let project = if options.reply_to.is_some() {
                self.project_or_home(None)?
            } else {
                self.project(None)?
            };
            recipients.push(Recipient {
                project,
                agent: None,
            });
        }
        self.speaker()?;
        Ok(Plan {
            options,
            recipients,
        })
    }

    /// Stores `content` once for each recipient, and returns it for each address of the plan.
    pub fn send(&mut self, plan: &Plan, content: String) -> Result<Vec<Sent>> {
        let speaker = self.speaker()?;
        let mut stops: Vec<(Recipient, Session)> = Vec::new();
        for carrier in plan
            .recipients
            .iter()
            .map(|recipient| plan.carrier(recipient))
        {
            if !stops.iter().any(|(known, _)| *known == carrier) {
                let session = self
                    .open_session(&carrier.project, plan)
                    .map_err(|error| error.and("; the message was not sent"))?;
                stops.push((carrier, session));
            }
        }
        let mut draft = Draft {
            sender: speaker.identity.name.clone(),
            content,
            idempotency_key: Some(
                plan.options
                    .key
                    .clone()
                    .map_or_else(files::random_hex, Ok)?,
            ),
            checkout: None,
            unnamed: speaker.identity.unnamed,
            visitor: None,
            to: None,
            reply_to: plan.options.reply_to,
        };
        let mut stored: Vec<(Recipient, Message)> = Vec::new();
        for (carrier, session) in stops {
            match self.store(&speaker, &carrier, &session, &mut draft) {
                Ok(message) => stored.push((carrier, message)),
                Err(error) => {
                    return Err(self.explain(error, &carrier.project, &session, &draft, &stored));
                }
            }
        }
        let mut sent = Vec::new();
        for recipient in &plan.recipients {
            let carrier = plan.carrier(recipient);
            if let Some((_, message)) = stored.iter().find(|(known, _)| *known == carrier) {
                self.warn_of_delay(&speaker, recipient, message);
                let mut message = message.clone();
                if !plan.options.shows_sender {
                    message.from_agent = None;
                }
                let message = self.localize(message, &recipient.project);
                sent.push(Sent {
                    recipient: recipient.clone(),
                    message,
                });
            }
        }
        Ok(sent)
    }

    /// The session that the message goes to in `project`, made if it is new.
    fn open_session(&mut self, project: &Project, plan: &Plan) -> Result<Session> {
        let client = self.client(project);
        let options = &plan.options;
        let session = match (options.reply_to, &options.session) {
            (Some(_), Some(name)) => client.session(name)?,
            (Some(id), None) => client.session(&client.message(id)?.session_name)?,
            (None, Some(name)) => client.create(name)?,
            (None, None) => client.create(&self.default_session(project)?)?,
        };
        // With a key it may be a retry, which a closed session still acknowledges.
        if session.closed && options.key.is_none() {
            let why = format!("session {}: closed; reopen it first", session.name);
            return Err(Error::new(Code::Closed, why).and(self.reopen_hint(project, &session)));
        }
        Ok(session)
    }

    fn reopen_hint(&self, project: &Project, session: &Session) -> String {
        format!(
            ": {} {}",
            self.command("reopen", project),
            quote(&session.name)
        )
    }

    fn store(
        &mut self,
        speaker: &Speaker,
        recipient: &Recipient,
        session: &Session,
        draft: &mut Draft,
    ) -> Result<Message> {
        let project = &recipient.project;
        let home = speaker.home.as_ref().filter(|&home| home != project);
        // The contact comes first, so that no crash leaves a reply where `wait` does not look.
        let is_remembered = home.is_some_and(|home| self.remember(speaker, home, project, None));
        draft.to.clone_from(&recipient.agent);
        draft.checkout = speaker.inbox(project)?.reader.checkout;
        draft.visitor = home.map(|home| Visitor {
            place: home.usual_address(),
            path: ExactPath::new(&home.root),
        });
        let message = self.client(project).send(session.session_id, draft)?;
        if let Some(home) = home.filter(|_| is_remembered) {
            self.remember(speaker, home, project, Some(message.timestamp));
        }
        Ok(message)
    }

    /// Notes `project` as a contact of the speaker, and says whether that worked.
    fn remember(
        &mut self,
        speaker: &Speaker,
        home: &Project,
        project: &Project,
        last_sent: Option<Timestamp>,
    ) -> bool {
        let contact = Contact {
            agent: speaker.identity.name.clone(),
            unnamed: speaker.identity.unnamed,
            project: ExactPath::new(&project.root),
            checkout: project.store().id().ok(),
            known_at: Some(ExactPath::new(&home.root)),
            last_sent,
        };
        let Err(error) = Contacts::remember(home, contact) else {
            return true;
        };
        let command = self.command("wait", project);
        self.warnings.push(Warning::NotRemembered {
            cause: error.message,
            command,
        });
        false
    }

    /// `error`, with the next step and with who already has the message.
    fn explain(
        &mut self,
        mut error: Error,
        project: &Project,
        session: &Session,
        draft: &Draft,
        stored: &[(Recipient, Message)],
    ) -> Error {
        let key = quote(draft.idempotency_key.as_deref().unwrap_or_default());
        if error.code == Code::Closed {
            error = error.and(self.reopen_hint(project, session));
        } else if matches!(error.code, Code::Unresponsive | Code::Unavailable) {
            error = error.and(format!(
                "; it may yet store the message, so retry with --key {key}"
            ));
        }
        if stored.is_empty() {
            return error;
        }
        let reached: Vec<String> = stored
            .iter()
            .map(|(to, _)| self.book.address(&to.project, to.agent.as_deref()))
            .collect();
        error.and(format!(
            "; it was sent to {}, and a retry with --key {key} does not send it there again",
            reached.join(", ")
        ))
    }

    /// Tells the sender of each agent that `message` is for and that will not see it at once.
    fn warn_of_delay(&mut self, speaker: &Speaker, recipient: &Recipient, message: &Message) {
        let (project, name) = match &message.to_agent {
            Some(party) if party.identity.checkout.is_some() => (
                self.checkout_of(party, &recipient.project),
                Some(party.identity.name.as_str()),
            ),
            _ if message.to.is_some() => return,
            _ => (Some(recipient.project.clone()), recipient.agent.as_deref()),
        };
        let Some(project) = project else {
            let address = message.to.clone().unwrap_or_default();
            return self.warnings.push(Warning::CheckoutGone { address });
        };
        let is_speaker =
            |name: &str| speaker.home.as_ref() == Some(&project) && speaker.identity.name == name;
        let mut connected = Registration::all(&project);
        connected.retain(|agent| {
            name.is_none_or(|name| name == agent.name)
                && !is_speaker(&agent.name)
                && agent.owner.has_ended().is_ok_and(|ended| !ended)
        });
        let mut warnings = Vec::new();
        for agent in &connected {
            // A waiter records that it has woken its agent, and only then ends.
            let has_waiter = agent.has_waiter();
            let Ok(Some(agent)) = agent.reload() else {
                continue;
            };
            if agent.is_notified || agent.since >= message.timestamp {
                continue;
            }
            let address = self.book.address(&project, Some(&agent.name));
            if agent.is_braked {
                warnings.push(Warning::Braked { address });
            } else if agent.owner.is_suspended() {
                warnings.push(Warning::Suspended { address });
            } else if agent.state != State::Working && !has_waiter {
                warnings.push(Warning::NotWoken { address });
            }
        }
        if let Some(name) = recipient.agent.as_deref().filter(|_| connected.is_empty()) {
            if is_speaker(name) {
                warnings.push(Warning::ToSelf {
                    address: self.book.address(&project, Some(name)),
                });
            } else {
                warnings.extend(self.not_running(&project, name));
            }
        }
        warnings.retain(|warning| !self.warnings.contains(warning));
        self.warnings.extend(warnings);
    }

    fn not_running(&mut self, project: &Project, name: &str) -> Option<Warning> {
        let machine = self.book.here.running().ok()?;
        let own_name = project.name().unwrap_or_default();
        let mut running = Vec::new();
        for agent in machine
            .agents
            .iter()
            .filter(|agent| agent.project.as_ref() == Some(project))
        {
            if agent.name().unwrap_or(&own_name) == name {
                return None;
            }
            let address = self.book.address(project, agent.name());
            running.extend((!running.contains(&address)).then_some(address));
        }
        Some(Warning::NotRunning {
            address: self.book.address(project, Some(name)),
            running,
        })
    }

    /// The answer to `sent`, or `None` once `deadline` has passed. It is not marked read.
    pub fn answer(&mut self, sent: &Sent, deadline: Instant) -> Result<Option<Message>> {
        let Sent { recipient, message } = sent;
        let project = &recipient.project;
        // Where it shares a message that went to everyone, only its own answer will do.
        let from = recipient.agent.as_ref().filter(|_| message.to.is_none());
        let inbox = UnreadQuery {
            session: Some(message.session_name.clone()),
            after: Some(message.id),
            asked_at: Some(message.timestamp),
            from: from.map(Identity::bare),
            ..self.speaker()?.inbox(project)?
        };
        loop {
            if let Some(answer) = self.client(project).inbox(&inbox, Some(deadline))?.pop() {
                return Ok(Some(self.localize(answer, project)));
            }
            if time::left(deadline).is_none() {
                return Ok(None);
            }
        }
    }

    /// Marks `answer` read, once it has been shown.
    pub fn acknowledge(&mut self, answer: &Message, project: &Project) {
        let marked = self.speaker().and_then(|speaker| {
            let reader = speaker.inbox(project)?.reader;
            self.client(project)
                .mark_read(&reader, &[(answer.id, answer.timestamp)])
        });
        self.warnings
            .extend(marked.err().map(|error| Warning::NotMarkedRead {
                cause: error.message,
            }));
    }

    /// What to say of `sent` when no answer has come.
    pub fn later_reply_hint(&self, sent: &Sent) -> String {
        let home = self
            .speaker
            .as_ref()
            .and_then(|speaker| speaker.home.as_ref());
        let wait = self.command("wait", home.unwrap_or(&sent.recipient.project));
        format!(
            "; the message was stored as #{}, and `{wait}` gets a later reply",
            sent.message.id
        )
    }
}
