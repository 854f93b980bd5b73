//! Sending to other machines.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::courier::{HOLD, await_ledgers};
use super::hosts::{Host, Hosts};
use super::ledger::{Asked, Entry, HostMessage, Ledger, Peer, Stage};
use super::link::Link;
use super::ssh::Call;
use crate::agent::Guest;
use crate::error::{Code, Error, Result};
use crate::hash::Id;
use crate::mail::{Messenger, REPLY_TO_SEVERAL, SendOptions, Sent, Target, partly_sent};
use crate::os::{files, sys};
use crate::project::Store;
use crate::session::{Draft, Identity, Kind, Reference};
use crate::shell::quote;
use crate::text;

/// What a guest's `send` prints for each recipient.
#[derive(Deserialize, Serialize)]
pub struct Receipt {
    /// The address, as it was given.
    to: String,
    /// The same, as the host words it.
    address: String,
    #[serde(rename = "ref")]
    reference: String,
    #[serde(default)]
    kind: Kind,
    #[serde(flatten)]
    asked: Asked,
}

impl Receipt {
    pub fn new(sent: &Sent, messenger: &Messenger<'_>) -> Self {
        let meant = || messenger.address(&sent.target.store, sent.target.agent.as_deref());
        Self {
            to: sent.to.clone(),
            address: sent.message.to.clone().unwrap_or_else(meant),
            reference: sent.message.reference.clone(),
            kind: sent.message.kind,
            asked: Asked {
                id: sent.message.id,
                at: sent.message.timestamp,
                named: sent.named(),
            },
        }
    }
}

/// The part of a `send` that is for one host.
pub struct HostPart {
    host: Host,
    /// The addresses there.
    to: Vec<OsString>,
    /// The copy that it answers, and the store with that.
    answered: Option<(Entry, Store)>,
}

/// Takes out of `options` what is for other machines.
pub fn take_host_parts(
    options: &mut SendOptions,
    messenger: &Messenger<'_>,
) -> Result<Vec<HostPart>> {
    let mut host_parts: Vec<HostPart> = Vec::new();
    if messenger.guest().is_some() {
        return Ok(host_parts);
    }
    let count = options.to.len();
    for address in std::mem::take(&mut options.to) {
        match Hosts::split(&address)? {
            None => options.to.push(address),
            Some((host, there)) => match host_parts.iter_mut().find(|it| it.host == host) {
                Some(part) => part.to.push(there),
                None => host_parts.push(HostPart {
                    host,
                    to: vec![there],
                    answered: None,
                }),
            },
        }
    }
    match &options.reply_to {
        Some(_) if count > 1 && !host_parts.is_empty() => Err(Error::usage(REPLY_TO_SEVERAL)),
        Some(question) if question.is_bare() && count > 0 => {
            for part in &host_parts {
                on_host(question, &part.host, messenger)?;
            }
            Ok(host_parts)
        }
        Some(question) => {
            let Some((host, entry, store)) =
                find_copy(&messenger.resolve(question, None)?, messenger)?
            else {
                return Ok(host_parts);
            };
            Ok(vec![HostPart {
                host: Hosts::read()?.named(&host)?.clone(),
                to: Vec::new(),
                answered: Some((entry, store)),
            }])
        }
        None => Ok(host_parts),
    }
}

/// The host, the entry and the store of the copy that `wanted` names, or whose original it names.
fn find_copy(
    wanted: &Reference,
    messenger: &Messenger<'_>,
) -> Result<Option<(String, Entry, Store)>> {
    await_ledgers(messenger.me()?);
    let mut stores = messenger.me()?.stores();
    if wanted.is_bare() {
        stores.truncate(1);
    } else if Hosts::read().is_ok_and(|hosts| !hosts.all.is_empty()) {
        stores.extend(messenger.holder(wanted, None));
    }
    let is_it = |entry: &Entry| match wanted.is_bare() {
        true => entry.id == wanted.id,
        false => [&entry.reference, &entry.original.reference].contains(&&wanted.to_string()),
    };
    for store in stores {
        for ledger in Ledger::all(&store) {
            if let Some(entry) = ledger.entries.into_iter().rfind(is_it) {
                return Ok(Some((ledger.host, entry, store)));
            }
        }
    }
    Ok(None)
}

/// What `wanted` is called on `host`. A bare id that could mean two messages is refused.
pub fn on_host(wanted: &Reference, host: &Host, messenger: &Messenger<'_>) -> Result<String> {
    match find_copy(wanted, messenger)?.filter(|(name, ..)| *name == host.name) {
        Some((_, entry, _)) if !wanted.is_bare() => Ok(entry.original.reference),
        Some((name, entry, _)) if entry.original.asked.id != wanted.id => {
            let why = format!(
                "message {wanted}: ambiguous, since {name} counts its own; give a ref, such as {}",
                entry.reference
            );
            Err(Error::new(Code::Ambiguous, why))
        }
        _ => Ok(wanted.to_string()),
    }
}

/// Sends `content` to the addresses of `host_parts`, and then to those of this machine in `options`.
/// These are resolved before the text is read.
pub fn send(
    host_parts: &[HostPart],
    mut options: SendOptions,
    content: impl FnOnce() -> Result<String>,
    timeout: Duration,
    messenger: &Messenger<'_>,
) -> Result<Vec<Sent>> {
    let key = options.key.take().map_or_else(files::random_hex, Ok)?;
    options.key = Some(key.clone());
    let mut plan = None;
    if !options.to.is_empty() && options.reply_to.is_none() {
        plan = Some(messenger.plan(options.clone())?);
    }
    let content = content()?;
    let mut sent: Vec<Sent> = Vec::new();
    let mut add = |result: Result<Vec<Sent>>| {
        let reached = sent.iter().map(|it| it.to.clone()).collect();
        sent.extend(result.map_err(|error| partly_sent(error, reached, &key))?);
        Ok(())
    };
    for part in host_parts {
        add(part.run(&options, &content, timeout, messenger))?;
    }
    if let Some(plan) = plan {
        add(messenger.send(&plan, content))?;
    }
    Ok(sent)
}

/// The speaker, as `host` knows it.
pub fn guest(host: &Host, messenger: &Messenger<'_>) -> Result<Guest> {
    let sender = messenger.sender()?;
    let home = &messenger.me()?.home;
    let id = home.as_ref().map(Store::id).transpose()?;
    let place = home.as_ref().map(Store::usual_address);
    // A machine that is listed under two names must not give an answer to both.
    let there = |own: String| Id::of(&format!("{own} {}", host.name));
    let as_guest = |agent: Identity| Guest {
        host: sys::host_name(),
        checkout: there(id.map_or_else(sys::host_name, |id| id.to_string())),
        place: place.clone().unwrap_or_else(|| sender.name.clone()),
        unnamed: agent.unnamed,
        name: agent.name,
        conversation: agent.conversation.map(|id| there(id.to_string())),
        caller: None,
    };
    Ok(Guest {
        unnamed: sender.unnamed || home.is_none(),
        caller: messenger.caller()?.map(as_guest).map(Box::new),
        ..as_guest(sender.clone())
    })
}

impl HostPart {
    /// Stores `content` on its host, and returns the copies. `options` must have a key.
    fn run(
        &self,
        options: &SendOptions,
        content: &str,
        timeout: Duration,
        messenger: &Messenger<'_>,
    ) -> Result<Vec<Sent>> {
        if let Err(error) = messenger.me()?.keep_name() {
            messenger.warn(error);
        }
        let link = Link::new(&messenger.prepare_own_store()?, &self.host.name)?;
        let _answers = link.hold_back()?;
        let guest = guest(&self.host, messenger)?;
        let key = quote(options.key.as_deref().unwrap_or_default());
        let retry = format!("retry with --key {key}");
        let unsure =
            |error: Error| error.and(format!("; the message may not have been sent, so {retry}"));
        let (words, input) = (self.words(options), content.into());
        let output = Call::run(&self.host, &guest, &words, input, timeout).map_err(unsure)?;
        for warning in &output.warnings {
            messenger.warn(warning);
        }
        output.status.clone()?;
        let receipts: Vec<Receipt> = output.json().map_err(unsure)?;
        let kept: Result<Vec<Sent>> = link.change(|ledger| {
            ledger.is_refused = false;
            let keep = |receipt| self.keep(receipt, options, content, &link, ledger, messenger);
            receipts.into_iter().map(keep).collect()
        });
        let why = format!("; the message was sent, but its answer is fetched only after a {retry}");
        let sent = kept.map_err(|error| error.and(why))?;
        files::touch(&link.file(HOLD))?;
        if options.kind == Some(Kind::Question) {
            link.start_courier()?;
        }
        Ok(sent)
    }

    fn words(&self, options: &SendOptions) -> Vec<OsString> {
        let mut words: Vec<OsString> = vec!["send".into(), "--json".into()];
        let reply_to = match &self.answered {
            Some((entry, _)) => Some(entry.original.reference.clone()),
            None => options.reply_to.as_ref().map(Reference::to_string),
        };
        for (flag, value) in [
            ("--key", &options.key),
            ("--session", &options.session),
            ("--reply-to", &reply_to),
        ] {
            words.extend(value.iter().map(|value| format!("{flag}={value}").into()));
        }
        words.extend(options.kind.and_then(flag_of).map(Into::into));
        // The text may be empty, and is not read by itself for a cancel.
        words.push("-".into());
        for address in &self.to {
            words.extend(["--to".into(), address.clone()]);
        }
        words
    }

    /// Stores the copy of the message that has `receipt`, and enters it in `ledger`.
    fn keep(
        &self,
        receipt: Receipt,
        options: &SendOptions,
        content: &str,
        link: &Link,
        ledger: &mut Ledger,
        messenger: &Messenger<'_>,
    ) -> Result<Sent> {
        let (host, store) = (&self.host.name, &link.store);
        let other = Peer::at(&receipt.address);
        let (to_agent, to_visitor) = other.on(host);
        let own = Identity {
            conversation: messenger.sender()?.conversation,
            ..messenger.query(store)?.reader
        };
        let (reply_to, session) = match (&self.answered, &options.session) {
            (Some((entry, holder)), _) if holder == store => {
                (Some(entry.id), entry.session.clone())
            }
            (_, Some(session)) => (None, session.clone()),
            (_, None) => (None, text::excerpt(&format!("{host}::{}", other.place), 60)),
        };
        let key = Id::of(&receipt.reference).to_string();
        let draft = Draft {
            to_agent: Some(to_agent),
            to_visitor: Some(to_visitor),
            reply_to,
            kind: options.kind.or(Some(receipt.kind)),
            via: messenger.via(store)?,
            ..Draft::new(own.clone(), content.into(), key)
        };
        let copy = link.store_copy(&session, draft)?;
        let original = HostMessage {
            reference: receipt.reference,
            asked: receipt.asked,
            guest: (&guest(&self.host, messenger)?).into(),
            known: None,
            stage: match copy.question {
                true => Stage::Unread,
                false => Stage::Done,
            },
        };
        ledger.add(Entry::new(original, &copy, own, other));
        let target = Target {
            store: store.clone(),
            agent: None,
        };
        let mut sent = Sent::new(
            target,
            format!("{host}::{}", receipt.to),
            messenger.localize(copy, store),
        );
        if sent.message.question {
            let state = messenger.question_state(store, &sent.message.reference, None)?;
            sent.outcome.status = Some(state.status());
        }
        Ok(sent)
    }
}

/// The flag of `tala send` that makes a message of this `kind`.
fn flag_of(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Message | Kind::Answer => None,
        Kind::Question => Some("--ask"),
        Kind::Note => Some("--note"),
        Kind::Failure => Some("--fail"),
        Kind::Cancel => Some("--cancel"),
    }
}
