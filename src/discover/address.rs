//! Addresses, `[AGENT@]PROJECT[:WORKTREE]`: what one means, and the shortest one for an agent.
//!
//! An address is relative to the place where it is typed. Names are looked for first among the
//! projects that plain `discover` shows, and only then among all that `discover --all` finds. An
//! address is printed only after it has been resolved back to what it stands for.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::REACH;
use super::survey::{Survey, Surveyed};
use crate::error::{Code, Error, Result};
use crate::presence::{self, Running};
use crate::project::{CheckoutId, Project, check_name, git};
use crate::sort;
use crate::text;

/// What an address means.
#[derive(Clone, PartialEq)]
pub struct Recipient {
    pub project: Project,
    /// `None` for everyone there.
    pub agent: Option<String>,
}

/// The projects and agents that can be named from one directory. Each is looked for when needed.
pub struct AddressBook {
    cwd: PathBuf,
    home: Option<Project>,
    running: Option<Rc<Running>>,
    near: Option<Rc<Names>>,
    all: Option<Rc<Names>>,
    branches: HashMap<PathBuf, Option<String>>,
}

/// The projects of a survey, by name.
struct Names {
    projects: Vec<Surveyed>,
    by_name: HashMap<String, Vec<Project>>,
}

impl Names {
    fn new(projects: Vec<Surveyed>) -> Rc<Self> {
        let mut by_name: HashMap<String, Vec<Project>> = HashMap::new();
        for Surveyed { project, name, .. } in &projects {
            if let Ok(name) = name {
                by_name
                    .entry(name.clone())
                    .or_default()
                    .push(project.clone());
            }
        }
        Rc::new(Self { projects, by_name })
    }

    fn named(&self, name: &OsStr) -> Vec<Project> {
        let found = name.to_str().and_then(|name| self.by_name.get(name));
        found.cloned().unwrap_or_default()
    }

    fn in_folder(&self, name: &OsStr) -> impl Iterator<Item = &Surveyed> {
        let projects = self.projects.iter();
        projects.filter(move |found| found.project.root.file_name() == Some(name))
    }
}

impl AddressBook {
    /// The book for the real path `cwd`.
    pub fn new(cwd: &Path) -> Self {
        Self {
            cwd: cwd.into(),
            home: Project::nearest(cwd),
            running: None,
            near: None,
            all: None,
            branches: HashMap::new(),
        }
    }

    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// The current project.
    pub fn home(&self) -> Option<&Project> {
        self.home.as_ref()
    }

    /// What runs on this machine, as of the first call. `roots` are as for [`presence::scan`].
    pub fn running(&mut self, roots: &[&Path]) -> Result<Rc<Running>> {
        if let Some(running) = &self.running {
            return Ok(Rc::clone(running));
        }
        let mut roots = roots.to_vec();
        roots.extend(self.home.as_ref().map(|home| home.root.as_path()));
        let running = Rc::new(presence::scan(&roots)?);
        Ok(Rc::clone(self.running.insert(running)))
    }

    /// Every project that can be named.
    pub fn projects(&mut self) -> Result<Vec<Project>> {
        let all = self.all()?;
        Ok(all
            .projects
            .iter()
            .map(|found| found.project.clone())
            .collect())
    }

    /// The address of every project that can be named, and of every agent that runs in one.
    pub fn addresses(&mut self) -> Result<Vec<String>> {
        let mut addresses = BTreeSet::new();
        for project in self.projects()? {
            addresses.insert(self.address(&project, None));
        }
        for agent in self
            .running(&[])?
            .agents
            .iter()
            .filter(|agent| agent.is_own)
        {
            addresses.extend(
                agent
                    .project
                    .as_ref()
                    .map(|project| self.address(project, agent.name())),
            );
        }
        Ok(Vec::from_iter(addresses))
    }

    /// The checkout with this id, which was last seen at `path` and may have been moved.
    pub fn locate(&mut self, id: CheckoutId, path: &Path) -> Result<Option<Project>> {
        let has_id = |project: &Project| project.checkout_id().is_ok_and(|own| own == id);
        if let Some(project) = self.at_path(path.as_os_str()).filter(has_id) {
            return Ok(Some(project));
        }
        Ok(self.projects()?.into_iter().find(has_id))
    }

    /// The shortest address that means `agent` of `project` here, or with no agent, the project.
    pub fn address(&mut self, project: &Project, agent: Option<&str>) -> String {
        let prefix = agent.map_or_else(String::new, |agent| format!("{agent}@"));
        let meant = Recipient {
            project: project.clone(),
            agent: agent.map(Into::into),
        };
        let mut places = Vec::new();
        if let Ok(name) = project.name() {
            // The bare name would mean something else in most other places.
            let is_worktree = project.in_main_checkout().is_some();
            if !is_worktree && self.means(&format!("{prefix}{name}"), &meant) {
                return prefix + &name;
            }
            let folder = worktree_folder(project).and_then(|folder| folder.into_string().ok());
            let mut labels = Vec::from_iter(folder.into_iter().chain(self.branch(project)));
            // `api:main` says more than `api:api`.
            sort::by_key(&mut labels, |label| *label == name);
            places.extend(labels.iter().map(|label| format!("{prefix}{name}:{label}")));
        }
        let fitting = places
            .into_iter()
            .find(|address| self.means(address, &meant));
        fitting.unwrap_or_else(|| format!("{prefix}{}", project.root.display()))
    }

    /// Whether `address` can be shown as it is, and then resolves to `meant`.
    fn means(&mut self, address: &str, meant: &Recipient) -> bool {
        !address.contains(text::is_escaped)
            && self
                .find(address.as_ref())
                .is_ok_and(|found| found.as_ref() == Some(meant))
    }

    /// The branch that `project` has checked out.
    pub fn branch(&mut self, project: &Project) -> Option<String> {
        let read = || git::Checkout::around(&project.root)?.branch();
        self.branches
            .entry(project.root.clone())
            .or_insert_with(read)
            .clone()
    }

    pub fn resolve(&mut self, address: &OsStr) -> Result<Recipient> {
        if address.is_empty() {
            return Err(Error::usage("address: must not be empty"));
        }
        match self.find(address) {
            Ok(Some(recipient)) => Ok(recipient),
            Ok(None) => Err(self.not_found(address)?),
            Err(Failure::Ambiguous(candidates)) => Err(self.ambiguous(address, &candidates)),
            Err(Failure::Other(error)) => Err(error),
        }
    }

    fn find(&mut self, address: &OsStr) -> Found<Recipient> {
        let everyone = |project| {
            Some(Recipient {
                project,
                agent: None,
            })
        };
        if let Some(project) = self.as_first_release(address)? {
            return Ok(everyone(project));
        }
        // Names and paths may hold the separators too, so each reading is tried.
        for (agent, place) in splits(address, b'@') {
            if let Some(agent) = agent
                .to_str()
                .filter(|agent| check_name("agent", agent).is_ok())
                && let Some(project) = self.place(place)?
            {
                return Ok(Some(Recipient {
                    project,
                    agent: Some(agent.into()),
                }));
            }
        }
        if let Some(project) = self.named(address)? {
            return Ok(everyone(project));
        }
        let mut fits: Vec<Recipient> = self
            .in_folder(address)?
            .into_iter()
            .filter_map(everyone)
            .collect();
        for agent in self
            .running(&[])?
            .agents
            .iter()
            .filter(|agent| agent.is_own)
        {
            if let (Some(name), Some(project)) = (agent.name(), &agent.project) {
                let recipient = Recipient {
                    project: project.clone(),
                    agent: Some(name.into()),
                };
                if address == name && !fits.contains(&recipient) {
                    fits.push(recipient);
                }
            }
        }
        match fits.len() {
            0 | 1 => Ok(fits.pop()),
            _ => Err(Failure::Ambiguous(fits)),
        }
    }

    /// What the first release took `address` for: a path, or the name of one other project nearby.
    fn as_first_release(&mut self, address: &OsStr) -> Found<Project> {
        if is_path(address)
            && let Some(project) = self.at_path(address)
        {
            return Ok(Some(project));
        }
        let mut fits = self.near()?.named(address);
        if fits.is_empty() {
            return Ok(self.at_path(address));
        }
        fits.retain(|project| Some(project) != self.home.as_ref());
        Ok(fits.pop().filter(|_| fits.is_empty()))
    }

    /// The project that `place`, an address less its agent, means.
    fn place(&mut self, place: &OsStr) -> Found<Project> {
        if is_path(place)
            && let Some(project) = self.at_path(place)
        {
            return Ok(Some(project));
        }
        if let [only] = &self.near()?.named(place)[..]
            && Some(only) != self.home.as_ref()
        {
            return Ok(Some(only.clone()));
        }
        if let Some(project) = self.named(place)?.or_else(|| self.at_path(place)) {
            return Ok(Some(project));
        }
        only(self.in_folder(place)?)
    }

    /// The project that `NAME` or `NAME:WORKTREE` means.
    fn named(&mut self, place: &OsStr) -> Found<Project> {
        let mut namesakes = self.near()?.named(place);
        if namesakes.is_empty() {
            namesakes = self.all()?.named(place);
        }
        if !namesakes.is_empty() {
            return self.main_checkout(&namesakes);
        }
        for (name, label) in splits(place, b':') {
            let by_path = is_path(name)
                .then(|| self.at_path(name)?.name().ok())
                .flatten();
            let mut fits = self.all()?.named(by_path.as_ref().map_or(name, OsStr::new));
            fits.retain(|project| {
                worktree_folder(project).is_some_and(|folder| folder == label)
                    || self.branch(project).is_some_and(|branch| *branch == *label)
            });
            if !fits.is_empty() {
                return only(fits);
            }
        }
        Ok(None)
    }

    /// Which of the projects that share a name it means. Worktrees give way to their main checkout,
    /// and the current project to another.
    fn main_checkout(&self, namesakes: &[Project]) -> Found<Project> {
        let main_of = |project: &Project| {
            let main = project.in_main_checkout();
            let main = main.filter(|main| main.name().ok() == project.name().ok());
            main.unwrap_or_else(|| project.clone())
        };
        let mut mains: BTreeSet<Project> = namesakes.iter().map(main_of).collect();
        if mains.len() > 1
            && let Some(home) = &self.home
        {
            mains.remove(&main_of(home));
        }
        only(Vec::from_iter(mains))
    }

    fn in_folder(&mut self, name: &OsStr) -> Result<Vec<Project>> {
        let mut fits = Vec::new();
        for found in self.all()?.in_folder(name) {
            if let Err(problem) = &found.name {
                return Err(Error::new(Code::Config, problem));
            }
            fits.push(found.project.clone());
        }
        Ok(fits)
    }

    fn at_path(&self, path: &OsStr) -> Option<Project> {
        let real = self.cwd.join(path).canonicalize().ok();
        Project::at(&real.filter(|_| !path.is_empty())?)
    }

    fn near(&mut self) -> Result<Rc<Names>> {
        if let Some(near) = &self.near {
            return Ok(Rc::clone(near));
        }
        let mut survey = Survey::default();
        survey.add_around(&self.cwd, REACH)?;
        if let Some(home) = self.home.as_ref().filter(|home| home.root != self.cwd) {
            survey.add_around(&home.root, REACH)?;
        }
        Ok(Rc::clone(self.near.insert(Names::new(survey.projects))))
    }

    fn all(&mut self) -> Result<Rc<Names>> {
        if let Some(all) = &self.all {
            return Ok(Rc::clone(all));
        }
        let mut survey = Survey {
            projects: self.near()?.projects.clone(),
            ..Survey::default()
        };
        let running = self.running(&[])?;
        survey.widen(&self.cwd, REACH, &running)?;
        Ok(Rc::clone(self.all.insert(Names::new(survey.projects))))
    }

    fn ambiguous(&mut self, address: &OsStr, candidates: &[Recipient]) -> Error {
        let mut paths = Vec::new();
        let mut addresses = Vec::new();
        let asked = splits(address, b'@')
            .next()
            .and_then(|(agent, _)| agent.to_str());
        for Recipient { project, agent } in candidates {
            let agent = agent.as_deref().or(asked);
            let prefix = agent.map_or_else(String::new, |agent| format!("{agent}@"));
            paths.push(format!("{prefix}{}", project.root.display()));
            addresses.push(self.address(project, agent));
        }
        let mut why = format!(
            "{}: ambiguous; give one of these paths: {}",
            address.display(),
            paths.join(", ")
        );
        if addresses != paths {
            why += &format!("; or in short: {}", addresses.join(", "));
        }
        Error::new(Code::Ambiguous, why)
    }

    fn not_found(&mut self, address: &OsStr) -> Result<Error> {
        let all = self.all()?;
        let place = splits(address, b'@')
            .last()
            .map_or(address, |(_, place)| place);
        let namesakes = splits(place, b':').map(|(name, _)| all.named(name));
        let namesakes: Vec<Project> = namesakes.flatten().collect();
        let near = text::nearest(
            &place.to_string_lossy(),
            all.by_name.keys().map(String::as_str),
        );
        let why = if !namesakes.is_empty() {
            let known: Vec<String> = namesakes
                .iter()
                .map(|project| self.address(project, None))
                .collect();
            format!(
                "no worktree with that folder or branch; there is {}",
                known.join(", ")
            )
        } else if is_path(place) {
            "no tala project at this path".into()
        } else if near.is_empty() {
            "no project of that name nearby; `tala discover --all` lists them".into()
        } else {
            format!(
                "no project of that name nearby{}",
                text::did_you_mean(&near)
            )
        };
        Ok(Error::new(
            Code::NoProject,
            format!("{}: {why}", address.display()),
        ))
    }
}

/// What `project` is most often called, for where no place of use is known.
pub fn usual_address(project: &Project) -> String {
    let Ok(name) = project.name() else {
        return text::escape(&project.root.to_string_lossy()).into();
    };
    let address = match project.in_main_checkout().and(worktree_folder(project)) {
        None => name,
        Some(folder) if *folder != *name => format!("{name}:{}", folder.display()),
        Some(folder) => {
            let branch =
                git::Checkout::around(&project.root).and_then(|checkout| checkout.branch());
            format!(
                "{name}:{}",
                branch.unwrap_or_else(|| folder.display().to_string())
            )
        }
    };
    text::escape(&address).into()
}

/// The one thing that fits, or nothing.
type Found<T> = std::result::Result<Option<T>, Failure>;

enum Failure {
    Ambiguous(Vec<Recipient>),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

fn only(mut projects: Vec<Project>) -> Found<Project> {
    if projects.len() < 2 {
        return Ok(projects.pop());
    }
    let everyone = |project| Recipient {
        project,
        agent: None,
    };
    Err(Failure::Ambiguous(
        projects.into_iter().map(everyone).collect(),
    ))
}

fn is_path(text: &OsStr) -> bool {
    text.as_bytes().contains(&b'/') || text == "." || text == ".."
}

/// The name of the folder that holds `project`'s checkout.
fn worktree_folder(project: &Project) -> Option<std::ffi::OsString> {
    let top = git::Checkout::around(&project.root).map(|checkout| checkout.top);
    let top = top.filter(|top| Project::at(top).is_none());
    top.as_ref()
        .unwrap_or(&project.root)
        .file_name()
        .map(Into::into)
}

/// Each way to cut `text` in two at `separator`, from the left.
fn splits(text: &OsStr, separator: u8) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    let bytes = text.as_bytes();
    let cuts = (0..bytes.len()).filter(move |&index| bytes[index] == separator);
    cuts.map(|index| {
        (
            OsStr::from_bytes(&bytes[..index]),
            OsStr::from_bytes(&bytes[index + 1..]),
        )
    })
}
