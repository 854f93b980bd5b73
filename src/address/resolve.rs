//! What an address means, or why it means nothing.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::AddressBook;
use super::places::{Place, Rank, likeliest};
use super::word::with_agent;
use crate::agent::Process;
use crate::error::{Code, Error, Result};
use crate::project::{Project, check_name};
use crate::text;

/// What an address means.
#[derive(Clone, PartialEq)]
pub struct Recipient {
    pub project: Project,
    /// `None` for everyone there.
    pub agent: Option<String>,
}

/// A way to read an address. It gives all that fit, and more than one is an ambiguity.
type Rule = fn(&Lookup<'_>, &OsStr) -> Result<Vec<Recipient>>;

/// The first rule by which anything fits decides.
const RULES: [Rule; 5] = [
    |lookup, address| Ok(everyone_in(lookup.at_path(address))),
    |lookup, address| Ok(everyone_in(lookup.only_other(address)?)),
    |lookup, address| lookup.agent_at_place(address),
    |lookup, address| Ok(everyone_in(lookup.named(address)?)),
    |lookup, address| lookup.folder_or_agent(address),
];

/// One try at an address.
struct Lookup<'a> {
    book: &'a AddressBook,
    /// It sees no project of a later rank.
    last: Rank,
}

impl Lookup<'_> {
    /// `../api`.
    fn at_path(&self, path: &OsStr) -> Option<Project> {
        if !is_path(path) {
            return None;
        }
        Project::at(&self.book.here.cwd.join(path).canonicalize().ok()?)
    }

    /// `api`, as a folder in the working directory.
    fn in_subfolder(&self, name: &OsStr) -> Option<Project> {
        if name.is_empty() {
            return None;
        }
        let project = Project::at(&self.book.here.cwd.join(name).canonicalize().ok()?)?;
        (self.last == Rank::Far || project.has_config()).then_some(project)
    }

    /// The projects of this name that plain `discover` lists.
    fn listed(&self, name: &OsStr) -> Result<Vec<Project>> {
        Ok(likeliest(self.book.near()?.named(name), Rank::Listed))
    }

    /// `api`, where plain `discover` lists one other project of that name, even a worktree.
    fn only_other(&self, name: &OsStr) -> Result<Option<Project>> {
        let mut fits = self.listed(name)?;
        if fits.is_empty() {
            return Ok(self.in_subfolder(name));
        }
        fits.retain(|project| Some(project) != self.book.here.home.as_ref());
        Ok(if fits.len() == 1 { fits.pop() } else { None })
    }

    /// `dba@api`. Names and paths may hold an `@` too, so each reading is tried.
    fn agent_at_place(&self, address: &OsStr) -> Result<Vec<Recipient>> {
        for (agent, place) in splits(address, b'@') {
            let is_name = |agent: &&str| check_name("agent", agent).is_ok();
            let Some(agent) = agent.to_str().filter(is_name) else {
                continue;
            };
            let mut fits = everyone_in(self.place(place)?);
            for recipient in &mut fits {
                recipient.agent = Some(agent.into());
            }
            if !fits.is_empty() {
                return Ok(fits);
            }
        }
        Ok(Vec::new())
    }

    /// What follows the `@`.
    fn place(&self, place: &OsStr) -> Result<Vec<Project>> {
        if let Some(project) = self.at_path(place) {
            return Ok(vec![project]);
        }
        let listed = self.listed(place)?;
        if listed.len() == 1 && listed.first() != self.book.here.home.as_ref() {
            // A main checkout may be on a branch that lacks the config.
            let main = main_of(&listed[0]).filter(|main| !main.has_own_config());
            return Ok(main.map_or(listed, |main| vec![main]));
        }
        let named = self.named(place)?;
        if !named.is_empty() {
            return Ok(named);
        }
        match self.in_subfolder(place) {
            Some(project) => Ok(vec![project]),
            None => self.in_folder(place),
        }
    }

    /// `api` or `api:fix`.
    fn named(&self, place: &OsStr) -> Result<Vec<Project>> {
        let mut namesakes = self.book.near()?.named(place);
        if namesakes.is_empty() {
            namesakes = self.book.all()?.named(place);
            namesakes.retain(|place| place.rank <= self.last);
        }
        if !namesakes.is_empty() {
            return Ok(self.main_checkouts(&likeliest(namesakes, Rank::Listed)));
        }
        for (name, label) in splits(place, b':') {
            let by_path = self.at_path(name).and_then(|project| project.name().ok());
            let name = by_path.as_ref().map_or(name, OsStr::new);
            let mut fits = self.book.all()?.named(name);
            fits.retain(|place| place.rank <= self.last && place.has_label(label));
            if !fits.is_empty() {
                // A path may lead far away, so what is nearby is no likelier to be meant.
                let tied = by_path.map_or(Rank::Worktree, |_| Rank::Found);
                return Ok(likeliest(fits, tied));
            }
        }
        Ok(Vec::new())
    }

    /// Which of the projects that share a name it means. Worktrees give way to their main checkout,
    /// and the current project to another.
    fn main_checkouts(&self, namesakes: &[Project]) -> Vec<Project> {
        let main_or_self = |project: &Project| main_of(project).unwrap_or_else(|| project.clone());
        let mut mains = BTreeSet::from_iter(namesakes.iter().map(main_or_self));
        if mains.len() > 1 {
            // A worktree that has been removed since the survey leads to no main checkout.
            mains.retain(|project| Project::at(&project.root).is_some());
        }
        if mains.len() > 1
            && let Some(home) = &self.book.here.home
        {
            mains.remove(&main_or_self(home));
        }
        Vec::from_iter(mains)
    }

    /// `api-fix`, as the name of a project's folder.
    fn in_folder(&self, name: &OsStr) -> Result<Vec<Project>> {
        let is_it = |place: &&Place| place.project.root.file_name() == Some(name);
        let mut fits: Vec<&Place> = self.book.all()?.iter().filter(is_it).collect();
        fits.retain(|place| place.rank <= self.last);
        if let Some(problem) = fits.iter().find_map(|place| place.name.as_ref().err()) {
            return Err(Error::new(Code::Config, problem));
        }
        Ok(likeliest(fits, Rank::Found))
    }

    /// `api-fix` as a folder, or `dba` as the name of a running agent.
    fn folder_or_agent(&self, name: &OsStr) -> Result<Vec<Recipient>> {
        let mut fits = everyone_in(self.in_folder(name)?);
        for agent in &self.book.here.running()?.agents {
            if let Some(project) = &agent.project
                && agent.is_own
                && agent.name().is_some_and(|own| own == name)
                && (self.last == Rank::Far || project.has_config())
            {
                let recipient = Recipient {
                    project: project.clone(),
                    agent: agent.name().map(Into::into),
                };
                if !fits.contains(&recipient) {
                    fits.push(recipient);
                }
            }
        }
        Ok(fits)
    }
}

/// For a worktree, the main checkout that its name stands for.
fn main_of(project: &Project) -> Option<Project> {
    let main = project.in_main_checkout()?;
    (!main.has_own_config() || main.name().ok() == project.name().ok()).then_some(main)
}

impl AddressBook {
    pub fn resolve(&self, address: &OsStr) -> Result<Recipient> {
        if address.is_empty() {
            return Err(Error::usage("address: must not be empty"));
        }
        match &self.candidates(address)?[..] {
            [] => Err(self.not_found(address)?),
            [only] => Ok(only.clone()),
            several => Err(self.ambiguous(address, several)),
        }
    }

    /// For `api:*`, each checkout of `api` in which an agent runs that is not the sender. For
    /// `dba@api:*`, the agent `dba` in each. There may be none. `None` for any other address.
    pub fn every_checkout(
        &self,
        address: &OsStr,
        is_sender: impl Fn(&Process) -> bool,
    ) -> Result<Option<Vec<Recipient>>> {
        let Some(base) = address.as_bytes().strip_suffix(b":*") else {
            return Ok(None);
        };
        let (agent, place) = split_agent(OsStr::from_bytes(base));
        let agent = agent.map(|agent| agent.to_string_lossy().into_owned());
        let mut meant = likeliest(self.all()?.named(place), Rank::Worktree);
        if meant.is_empty() {
            meant.push(self.resolve(place)?.project);
        }
        let is_checkout = |project: &Project| {
            meant.iter().any(|it| {
                it.store().repository == project.store().repository
                    && it.name().ok() == project.name().ok()
            })
        };
        let mut projects = BTreeSet::new();
        for process in &self.here.running()?.agents {
            if let Some(project) = &process.project
                && process.is_own
                && (agent.is_none() || process.name() == agent.as_deref())
                && is_checkout(project)
                && !is_sender(process)
            {
                projects.insert(project.clone());
            }
        }
        let recipient = |project| Recipient {
            project,
            agent: agent.clone(),
        };
        Ok(Some(projects.into_iter().map(recipient).collect()))
    }

    /// The project that the user may have had in mind instead, if `address` is a bare name: the
    /// main checkout of a worktree, or a checkout nearby that has lost to a config far away.
    pub fn passed_over(&self, address: &OsStr, meant: &Project) -> Option<Project> {
        let (_, name) = split_agent(address);
        if *meant.name().ok()? != *name {
            return None;
        }
        if let Some(main) = main_of(meant) {
            return Some(main);
        }
        let namesakes = self.all.get()?.as_ref().ok()?.named(name);
        let is_far = |it: &&Place| it.project == *meant && it.rank == Rank::Found;
        let is_beside = |it: &&&Place| it.rank == Rank::Beside && main_of(&it.project).is_none();
        let beside = namesakes.iter().find(is_beside)?;
        namesakes.iter().any(is_far).then(|| beside.project.clone())
    }

    pub(super) fn candidates(&self, address: &OsStr) -> Result<Vec<Recipient>> {
        // Projects with a config, and their agents, come before checkouts that have none.
        for last in [Rank::Found, Rank::Far] {
            for rule in RULES {
                let fits = rule(&Lookup { book: self, last }, address)?;
                if !fits.is_empty() {
                    return Ok(fits);
                }
            }
        }
        Ok(Vec::new())
    }

    fn ambiguous(&self, address: &OsStr, candidates: &[Recipient]) -> Error {
        let mut paths = Vec::new();
        let mut addresses = Vec::new();
        for Recipient { project, agent } in candidates {
            let agent = agent.as_deref();
            paths.push(with_agent(agent, project.root.display()));
            addresses.push(self.address(project, agent));
        }
        let (address, all) = (address.display(), paths.join(", "));
        let mut why = format!("{address}: ambiguous; give one of these paths: {all}");
        if addresses != paths {
            why += &format!("; or in short: {}", addresses.join(", "));
        }
        Error::new(Code::Ambiguous, why)
    }

    fn not_found(&self, address: &OsStr) -> Result<Error> {
        let all = self.all()?;
        let (_, place) = split_agent(address);
        let namesakes = splits(place, b':').map(|(name, _)| all.named(name));
        let namesakes = likeliest(namesakes.flatten().collect(), Rank::Worktree);
        let near = text::nearest(&place.to_string_lossy(), all.names());
        let why = if place.as_bytes().ends_with(b":*") {
            "stands for several checkouts, and only `tala send` and `tala ps` take that".into()
        } else if address.to_string_lossy().contains("::") {
            "no such project, and no such machine in the hosts file; see tala(5)".into()
        } else if !namesakes.is_empty() {
            let known =
                Vec::from_iter(namesakes.iter().map(|it| self.address(it, None))).join(", ");
            format!("no worktree with that folder or branch; there is {known}")
        } else if is_path(place) {
            "no tala project at this path".into()
        } else if near.is_empty() {
            "no project of that name nearby; `tala discover --all` lists them".into()
        } else {
            "no project of that name nearby".to_owned() + &text::did_you_mean(&near)
        };
        let why = format!("{}: {why}", address.display());
        Ok(Error::new(Code::NoProject, why))
    }
}

fn everyone_in(projects: impl IntoIterator<Item = Project>) -> Vec<Recipient> {
    let everyone = |project| Recipient {
        project,
        agent: None,
    };
    projects.into_iter().map(everyone).collect()
}

fn is_path(text: &OsStr) -> bool {
    text.as_bytes().contains(&b'/') || text == "." || text == ".."
}

/// What comes before the last `@`, if there is one, and the rest.
fn split_agent(address: &OsStr) -> (Option<&OsStr>, &OsStr) {
    let last = splits(address, b'@').last();
    last.map_or((None, address), |(agent, place)| (Some(agent), place))
}

/// Each way to cut `text` in two at `separator`, from the left.
fn splits(text: &OsStr, separator: u8) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    let bytes = text.as_bytes();
    let cuts = (0..bytes.len()).filter(move |&index| bytes[index] == separator);
    let part = OsStr::from_bytes;
    cuts.map(move |cut| (part(&bytes[..cut]), part(&bytes[cut + 1..])))
}
