//! A project: its config, its store, and git's files.

mod checkout_file;
mod config;
mod consent;
mod contacts;
mod daemon_file;
mod erase;
mod finder;
pub mod git;
mod git_config;
mod identity;
mod import;
mod layout;
mod log;
mod path;
mod prepare;
mod repository;
mod search_path;
mod store;

use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value};

pub use checkout_file::{CheckoutId, has_stamp, stamp};
pub use config::{ConfigFile, RegistrySettings, SHORT_IDLE_TIMEOUT};
pub use consent::{Accept, Consent};
pub use contacts::{Contact, Contacts};
pub use daemon_file::{API_REVISION, DaemonFile, Writer};
pub use erase::erase_user_state;
pub use finder::{StoreFinder, stores_by_id};
pub use layout::StateFile;
pub use log::Log;
pub use path::ExactPath;
pub use repository::{Repository, prepare_user_folder, user_config_folder, user_folder};
pub use search_path::{is_worked_in, trusted_command};
pub use store::Store;

use crate::error::{AtPath, Code, Error, Result};
use crate::os::files::{self, is_home};
use crate::os::sys;
use crate::text;

/// The most bytes in the name of a project, a spec, a sender or a session.
pub const NAME_LIMIT: usize = 256;

/// How long a record is kept after its agent has gone, and a repository stays on the user's list.
pub const GRACE: Duration = Duration::from_secs(30 * 86_400);

/// The name of [`Project::outside`], and of its folder.
const OUTSIDE: &str = "outside";

/// A folder with `.tala/config.json`, a linked worktree, or a git checkout in no other project.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Project {
    /// Its real path.
    pub root: PathBuf,
}

impl Project {
    /// The project in the folder with this real path, if it is one.
    pub fn at(root: &Path) -> Option<Self> {
        Self::nearest(root).filter(|project| project.root == root)
    }

    /// The project at `root`, if that has a config of its own.
    fn configured(root: &Path) -> Option<Self> {
        let project = Self { root: root.into() };
        let path = project.config_path();
        path.symlink_metadata().ok()?;
        // Another tool keeps a config there that has no name.
        let foreign =
            is_home(root) && ConfigFile::read(&path)?.is_ok_and(|config| !config.has("name"));
        (!foreign).then_some(project)
    }

    /// The nearest project at or above the folder with this real path.
    pub fn nearest(folder: &Path) -> Option<Self> {
        let mut innermost = None;
        for above in folder.ancestors() {
            if let Some(project) = Self::configured(above) {
                return Some(project);
            }
            if let Some(checkout) = git::Checkout::at(above) {
                let is_worktree = checkout.linked_git_dir().is_some();
                innermost.get_or_insert(checkout);
                // A worktree is no part of a project that it lies in.
                if is_worktree {
                    break;
                }
            }
        }
        Self::without_config(folder, &innermost?)
    }

    /// The project around `folder`, where `checkout` has no config for it.
    fn without_config(folder: &Path, checkout: &git::Checkout) -> Option<Self> {
        if let Some(main) = checkout.main_folder() {
            for below in checkout.below(folder).ancestors() {
                if Self::configured(&main.join(below)).is_some() {
                    let root = checkout.top.join(below).components().collect();
                    return Some(Self { root });
                }
            }
        }
        let root = checkout.top.clone();
        let is_own = files::owner(&root) == Some(sys::user());
        let project = Self { root };
        (is_own && !checkout.is_bare() && project.checkout().is_some()).then_some(project)
    }

    /// The nearest project that has been set up with `tala init`. That is how far `ps` and
    /// `registry` look, also from a worktree inside it, and where hooks need no permission.
    pub fn nearest_set_up(folder: &Path) -> Option<Self> {
        let own = folder.ancestors().find_map(Self::configured);
        own.or_else(|| Self::nearest(folder).filter(Self::has_config))
    }

    /// For a project in a linked worktree, the same project in the main checkout. One that has no
    /// config only counts if it goes by the same name, or has had a config on another branch.
    pub fn in_main_checkout(&self) -> Option<Self> {
        let checkout = git::Checkout::around(&self.root)?;
        let root = checkout.main_folder()?.join(checkout.below(&self.root));
        Self::at(&PathBuf::from_iter(&root)).filter(|main| {
            main.has_own_config()
                || !self.has_own_config()
                || main.name().ok() == self.name().ok()
                || main.store().was_set_up()
        })
    }

    /// `.tala`.
    pub fn folder(&self) -> PathBuf {
        self.root.join(".tala")
    }

    /// `.tala/config.json`.
    pub fn config_path(&self) -> PathBuf {
        self.root.join(".tala/config.json")
    }

    /// `.tala/daemon.json`.
    pub fn daemon_file_path(&self) -> PathBuf {
        self.root.join(".tala/daemon.json")
    }

    /// `.tala/state`: the store outside git, and else a link to it.
    pub fn state_path(&self) -> PathBuf {
        self.root.join(".tala/state")
    }

    /// `.tala/state`, if that is a folder of its own.
    fn state_folder(&self) -> Option<PathBuf> {
        let path = self.state_path();
        (files::is_folder(&path) && files::is_folder(&self.folder())).then_some(path)
    }

    pub fn has_own_config(&self) -> bool {
        self.config_path().symlink_metadata().is_ok()
    }

    /// Its checkout and that one's common git directory, if its store belongs there. A project
    /// below a home directory that is kept in git, or in another user's checkout, keeps its own.
    fn checkout(&self) -> Option<(git::Checkout, PathBuf)> {
        let checkout = git::Checkout::around(&self.root)?;
        let common_dir = checkout.repository()?.to_owned();
        let keeps_it = git::is_git_dir(&common_dir)
            && files::owner(&common_dir) == files::owner(&self.root)
            && !is_home(&checkout.top);
        keeps_it.then_some((checkout, common_dir))
    }

    /// A project in the user's folder. Its store has the copies for a sender outside any project.
    pub fn outside() -> Result<Self> {
        let folder = user_folder()?;
        let root = folder.canonicalize().unwrap_or(folder).join(OUTSIDE);
        Ok(Self { root })
    }

    /// The same, made if need be.
    pub fn prepare_outside() -> Result<Self> {
        prepare_user_folder()?;
        let outside = Self::outside()?;
        files::private_folder(&outside.root)?;
        files::private_folder(&outside.folder())?;
        let config =
            serde_json::json!({"name": OUTSIDE, "idle_timeout": SHORT_IDLE_TIMEOUT.as_secs()});
        files::create(&outside.config_path(), &format!("{config:#}\n"))?;
        Ok(outside)
    }

    /// Gives this folder a config with `name`, and says whether it did: one that is there stays.
    pub fn init(&self, name: &str) -> Result<bool> {
        check_name("name", name)?;
        let folder = self.folder();
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => made.at(&folder)?,
        }
        files::require_folder(&folder)?;
        let config = format!("{:#}\n", serde_json::json!({ "name": name }));
        let created = files::create(&self.config_path(), &config)?;
        if Self::configured(&self.root).is_some() {
            files::create(&folder.join(".gitignore"), "*\n!.gitignore\n!config.json\n")?;
        }
        Ok(created)
    }

    /// What tells it from the other checkouts of its name, in an address: the name of the folder
    /// that holds its checkout, and its branch.
    pub fn labels(&self) -> Vec<OsString> {
        let checkout = git::Checkout::around(&self.root);
        let top = checkout.as_ref().map(|checkout| &checkout.top);
        // Below a project at the top, it goes by its own folder.
        let top = top.filter(|top| Self::configured(top).is_none());
        let folder = top.unwrap_or(&self.root).file_name().map(OsString::from);
        let branch = checkout.and_then(|checkout| checkout.branch());
        folder.into_iter().chain(branch.map(Into::into)).collect()
    }

    /// What it is most often called, for where no place of use is known.
    pub fn usual_address(&self) -> String {
        let Some(mut address) = self.name().ok().filter(|name| is_addressable(name)) else {
            return text::escape(&self.root.to_string_lossy()).into();
        };
        if self.in_main_checkout().is_some() {
            let labels = self.labels();
            // `api:main` says more than `api:api`.
            let telling = labels.iter().find(|label| **label != *address);
            if let Some(label) = telling.or(labels.first()) {
                address += &format!(":{}", label.display());
            }
        }
        text::escape(&address).into()
    }

    /// Whether it has a config, or else its main checkout has.
    pub fn has_config(&self) -> bool {
        self.has_own_config()
            || self
                .in_main_checkout()
                .is_some_and(|it| it.has_own_config())
    }

    /// Like [`Project::nearest`], for commands that cannot do without one.
    pub fn require(folder: &Path) -> Result<Self> {
        let why =
            "not in a tala project, nor in a git checkout of yours; run `tala init` to make one";
        Self::nearest(folder).ok_or_else(|| Error::at(Code::NoProject, folder, why))
    }
}

/// Whether a project's `name` can stand in an address. One such as `dba@api` would pass for
/// something else.
pub fn is_addressable(name: &str) -> bool {
    !name.contains(['@', ':', '/', '*'])
}

/// Refuses a name that is blank, too long, or not one plain line.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    if name.len() > NAME_LIMIT {
        let why = format!("{what}: longer than the limit of {NAME_LIMIT} bytes");
        Err(Error::new(Code::TooLarge, why))
    } else if name.trim().is_empty() {
        Err(Error::usage(format!("{what}: must not be empty")))
    } else if name.contains(text::is_control) {
        let why = format!("{what}: must not contain control characters");
        Err(Error::usage(why))
    } else {
        Ok(())
    }
}

/// `8080`, or `8080.0` as some programs write it.
fn whole_number(value: &Value) -> Option<u64> {
    let number = value.as_f64()?;
    (number.fract() == 0.0 && number >= 0.0).then_some(number as u64)
}

/// The JSON object in a file that a person may have edited. The error is the cause alone.
fn parse_object(bytes: &[u8]) -> std::result::Result<Map<String, Value>, String> {
    let text = text::decode(bytes).map_err(|lossy| {
        let line = text::line_of(&lossy, char::REPLACEMENT_CHARACTER).unwrap_or(1);
        format!("line {line} is not UTF-8 or UTF-16 text")
    })?;
    match serde_json::from_slice(text.as_bytes()) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err("not a JSON object".into()),
        Err(_) if text.trim().is_empty() => Err("the file is empty".into()),
        Err(error) => Err(format!("invalid JSON: {error}")),
    }
}
