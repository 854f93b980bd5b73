//! What all of one command's dealings with the daemons share.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::stores::Stores;
use crate::address::{AddressBook, with_agent};
use crate::agent::{Guest, Me};
use crate::client::Client;
use crate::error::{Code, Error, Result};
use crate::os::sys;
use crate::project::{CheckoutId, Project, Store, check_name};
use crate::session::{
    Checkout, Identity, Location, Message, Original, Party, Question, UnreadQuery,
};
use crate::time::Timestamp;

/// The address of each agent, by the key of the store that names it.
type Addresses = HashMap<(OsString, Identity), Option<String>>;

pub struct Messenger<'a> {
    pub book: &'a AddressBook,
    /// From `--as`.
    pub(super) chosen_name: Option<String>,
    pub(super) is_for_hook: bool,
    me: OnceCell<Result<Me>>,
    /// How long a daemon may take to answer.
    pub(super) patience: Duration,
    warnings: RefCell<Vec<String>>,
    /// How many of those the caller has taken.
    reported: Cell<usize>,
    addresses: RefCell<Addresses>,
    /// When the command began.
    pub(super) began: Timestamp,
    /// The id of the speaker's checkout, from the first look of a wait on.
    home_id: OnceCell<Option<CheckoutId>>,
    pub(super) stores: Stores<'a>,
}

impl<'a> Messenger<'a> {
    pub fn new(book: &'a AddressBook, chosen_name: Option<String>, patience: Duration) -> Self {
        Self {
            book,
            chosen_name,
            is_for_hook: false,
            me: OnceCell::new(),
            patience,
            warnings: RefCell::default(),
            reported: Cell::new(0),
            addresses: RefCell::default(),
            began: Timestamp::now(),
            home_id: OnceCell::new(),
            stores: Stores::new(book),
        }
    }

    /// A messenger for an agent that is already known.
    pub fn of(me: Me, book: &'a AddressBook, patience: Duration) -> Self {
        Self {
            me: Ok(me).into(),
            ..Self::new(book, None, patience)
        }
    }

    /// This one, for a hook, whose words go to a model.
    pub fn for_hook(mut self) -> Self {
        self.is_for_hook = true;
        self
    }

    /// Runs one `look` of a long wait, with a messenger that knows nothing of the earlier ones.
    /// Agents and checkouts come, go and move meanwhile, the speaker's own too.
    pub fn afresh<T>(&self, mut look: impl FnMut(&Messenger<'_>) -> Result<T>) -> Result<T> {
        let me = self.me()?;
        let id = *self.home_id.get_or_init(|| me.home.as_ref()?.id().ok());
        loop {
            let book = self.book.renewed();
            let fresh = Messenger {
                began: self.began,
                ..Messenger::new(&book, self.chosen_name.clone(), self.patience)
            };
            let home = me.home.as_ref().zip(id);
            let home = home.map(|(home, id)| fresh.stores.again(home, id));
            let is_in_place = || home.as_ref().is_some_and(|it| it.root.exists());
            let was_in_place = is_in_place();
            let _ = fresh.me.set(Ok(home
                .clone()
                .map_or_else(|| me.clone(), |it| me.moved_to(it))));
            let result = look(&fresh);
            // It has been moved during this very look.
            if result.is_err() && was_in_place && !is_in_place() {
                continue;
            }
            self.adopt_warnings(&fresh);
            return result;
        }
    }

    /// Who is speaking. Commands that need nobody never ask.
    pub fn me(&self) -> Result<&Me> {
        let find = || match self.guest() {
            Some(_) => Ok(Me::default()),
            None => Me::find(self.book.here.home.as_ref(), self.chosen_name.as_deref()),
        };
        self.me.get_or_init(find).as_ref().map_err(Error::clone)
    }

    /// The speaker, if that is an agent of another machine.
    pub fn guest(&self) -> Option<&Guest> {
        self.book.here.guest.as_ref()
    }

    /// The speaker's own store, if there is a speaker and it is in a project.
    pub(super) fn home(&self) -> Option<&Store> {
        self.me().ok()?.home.as_ref()
    }

    /// The store that gets the speaker's copies. It need not exist yet.
    pub fn own_store(&self) -> Result<Store> {
        match &self.me()?.home {
            Some(home) => Ok(home.clone()),
            None => Ok(Project::outside()?.store()),
        }
    }

    /// The same, made if need be.
    pub fn prepare_own_store(&self) -> Result<Store> {
        if self.me()?.home.is_none() {
            Project::prepare_outside()?;
        }
        let store = self.own_store()?;
        store.prepare()?;
        Ok(store)
    }

    /// The speaker, as its own store knows it.
    pub fn identity(&self) -> Result<Identity> {
        match self.guest() {
            Some(guest) => Ok(guest.into()),
            None => identity_of(self.me()?),
        }
    }

    /// `agent`, which is of the speaker's checkout, as `store` knows it.
    pub(super) fn known_in(&self, agent: Identity, store: &Store) -> Result<Identity> {
        match &self.me()?.home {
            Some(home) => agent.known_in(home, store),
            None => Ok(agent),
        }
    }

    /// All the speaker's unread messages in `store`, whether or not it has a part in their sessions.
    pub fn query(&self, store: &Store) -> Result<UnreadQuery> {
        let me = self.me()?;
        Ok(UnreadQuery {
            reader: self.known_in(self.identity()?, store)?,
            started_at: me.connection().map(|connection| connection.started_at),
            only_replies: me.is_one_shot(),
            skips_due: true,
            ..UnreadQuery::default()
        })
    }

    /// Notes `warning`, unless it has been given before.
    pub fn warn(&self, warning: impl ToString) {
        let (warning, mut warnings) = (warning.to_string(), self.warnings.borrow_mut());
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Takes over the warnings of the messenger of one `look`.
    pub fn adopt_warnings(&self, look: &Messenger<'_>) {
        for warning in look.take_warnings() {
            self.warn(warning);
        }
    }

    /// What has come up since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        let warnings = self.warnings.borrow();
        warnings[self.reported.replace(warnings.len())..].to_vec()
    }

    /// The store of the project that `address` means, or with none, of the current one.
    pub fn store(&self, address: Option<&OsStr>) -> Result<Store> {
        let project = match address {
            Some(address) => self.book.resolve(address)?.project,
            None => Project::require(&self.book.here.cwd)?,
        };
        Ok(project.store())
    }

    /// Whether `store` is that of the current project.
    pub fn is_here(&self, store: &Store) -> bool {
        store.project.is_some() && store.project == self.book.here.home
    }

    pub fn client(&self, store: &Store) -> Client {
        if let Some(old) = store.rival() {
            self.warn(format_args!(
                "{}: its messages are not read, because {} was there first; move it away",
                old.display(),
                store.folder().display()
            ));
        }
        Client::new(store.clone(), self.patience)
    }

    /// A client for another project's `store`, whose daemon must not hold up the speaker's own messages.
    pub(super) fn impatient_client(&self, store: &Store) -> Client {
        Client::new(store.clone(), self.patience.min(Duration::from_secs(1)))
    }

    /// The address of `agent` in the checkout of `store`, or the one that it had if that is gone.
    pub fn address(&self, store: &Store, agent: Option<&str>) -> String {
        match &store.project {
            Some(project) if project.root.exists() => self.book.address(project, agent),
            _ => with_agent(agent, store.usual_address()),
        }
    }

    /// Whether `address` is the speaker's.
    pub fn has_address(&self, address: &str) -> bool {
        let own = |me: &Me| Some(self.address(me.home.as_ref()?, me.name.as_deref()));
        self.me().ok().and_then(own).as_deref() == Some(address)
    }

    /// The session that the speaker uses in `store` unless told otherwise.
    pub(super) fn default_session(&self, store: &Store) -> Result<String> {
        if self.is_here(store) {
            return Ok("general".into());
        }
        Ok(self.identity()?.name)
    }

    /// Rewrites the addresses of `message`, which `holder` holds, so that they work from here. A
    /// copy is made to look like its original.
    pub fn localize(&self, mut message: Message, holder: &Store) -> Message {
        let address_of = |party: Option<Party>| self.address_of(&party?, holder);
        message.from = address_of(message.from_agent.take()).unwrap_or(message.from);
        message.via = address_of(message.via_agent.take()).or(message.via);
        message.to = address_of(message.to_agent.take()).or(message.to);
        if let Some(original) = message.original.take() {
            (message.id, message.session_id) = (original.id, original.session_id);
            (message.timestamp, message.reply_to) = (original.timestamp, original.reply_to);
        }
        message
    }

    /// The path of the project whose session has `message`, which `holder` holds.
    pub fn project_of(&self, message: &Message, holder: &Store) -> PathBuf {
        let Some(original) = &message.original else {
            return holder.root.clone();
        };
        let last_seen = original.last_seen();
        let found = self.stores.present(original.checkout, last_seen.as_deref());
        found.map(|it| it.root).or(last_seen).unwrap_or_default()
    }

    /// The address of `agent` in that project.
    pub fn project_address(
        &self,
        message: &Message,
        holder: &Store,
        agent: Option<&str>,
    ) -> String {
        let original = message.original.as_ref();
        let origin = original.and_then(|it| it.origin.clone());
        let (place, path) = origin.map(|it| (it.place, it.path)).unzip();
        let identity = Identity {
            checkout: Some(original.map_or(Checkout::Here, |it| Checkout::Visitor(it.checkout))),
            unnamed: agent.is_none(),
            ..Identity::bare(agent.unwrap_or_default())
        };
        let present = self.address_of(&Party { identity, path }, holder);
        present.unwrap_or_else(|| with_agent(agent, place.unwrap_or_default()))
    }

    /// The address of whoever `question` is for, which `holder` holds.
    pub fn recipient(&self, question: &Question, holder: &Store) -> String {
        let Question { message, named, .. } = question;
        let present = message
            .to_agent
            .as_ref()
            .and_then(|it| self.address_of(it, holder));
        let to = present.or_else(|| message.to.clone());
        to.unwrap_or_else(|| self.project_address(message, holder, named.as_deref()))
    }

    /// `None` if its checkout is gone. It then goes by the address that it had.
    fn address_of(&self, party: &Party, holder: &Store) -> Option<String> {
        let word = || {
            let Identity { name, unnamed, .. } = &party.identity;
            let store = store_of(party, holder, |id, path| self.stores.present(id, path))?;
            Some(self.address(&store, (!unnamed).then_some(name)))
        };
        let key = (holder.key().into(), party.identity.clone());
        let mut known = self.addresses.borrow_mut();
        known.entry(key).or_insert_with(word).clone()
    }

    /// The store of the checkout of `party`, who is named in `holder`.
    pub(super) fn store_of(&self, party: &Party, holder: &Store) -> Option<Store> {
        store_of(party, holder, |id, path| self.stores.any(id, path))
    }

    /// The store that holds `original`.
    pub(super) fn origin_of(&self, original: &Original) -> Option<Store> {
        let last_seen = original.last_seen();
        self.stores.any(original.checkout, last_seen.as_deref())
    }
}

fn store_of(
    party: &Party,
    holder: &Store,
    find: impl Fn(CheckoutId, Option<&Path>) -> Option<Store>,
) -> Option<Store> {
    match party.identity.checkout? {
        Checkout::Here => Some(holder.clone()),
        Checkout::Visitor(_) if party.is_remote() => None,
        Checkout::Visitor(id) => find(id, party.path.as_ref().and_then(Location::local).as_deref()),
    }
}

/// `me`, as its own store knows it.
pub(super) fn identity_of(me: &Me) -> Result<Identity> {
    let mut identity = match (&me.home, &me.name) {
        (Some(home), name) => Identity::of(home, name.as_deref())?,
        (None, Some(name)) => Identity::bare(name),
        // As a bare name, the user `app` would be taken for the project `app`.
        (None, None) => Identity::bare(login_name()?).visiting(CheckoutId::default()),
    };
    check_name("the name in .tala/config.json", &identity.name)?;
    identity.conversation = me.conversation();
    Ok(identity)
}

fn login_name() -> Result<String> {
    let variables = ["LOGNAME", "USER"].into_iter().flat_map(env::var);
    let mut names = variables.chain(std::iter::once_with(sys::user_name).flatten());
    let why = "sender: unknown outside a project, since this user has no name; give --as NAME";
    let name = names.find(|name| check_name("user", name).is_ok());
    name.ok_or_else(|| Error::new(Code::NoProject, why))
}
