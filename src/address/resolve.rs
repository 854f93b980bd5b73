//! What an address means, or why it means nothing.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{AddressBook, Recipient, worktree_folder};
use crate::error::{Code, Error, Result};
use crate::project::{Project, check_name};
use crate::text;

impl AddressBook {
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

    pub(super) fn find(&mut self, address: &OsStr) -> Found<Recipient> {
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
            // A path may lead far away, so what is nearby is no likelier to be meant.
            if by_path.is_none() {
                fits = self.prefer_near(fits)?;
            }
            if !fits.is_empty() {
                return only(fits);
            }
        }
        Ok(None)
    }

    /// Those of `projects` that are nearby or are worktrees of one that is, or if none is, all.
    ///
    /// So an address keeps its meaning when something starts in a namesake far away.
    fn prefer_near(&mut self, mut projects: Vec<Project>) -> Result<Vec<Project>> {
        if projects.len() < 2 {
            return Ok(projects);
        }
        let near = self.near()?;
        let is_listed =
            |project: &Project| near.projects.iter().any(|found| found.project == *project);
        let is_near = |project: &Project| {
            is_listed(project)
                || project
                    .in_main_checkout()
                    .is_some_and(|main| is_listed(&main))
        };
        if projects.iter().any(is_near) {
            projects.retain(is_near);
        }
        Ok(projects)
    }

    /// Which of the projects that share a name it means. Worktrees give way to their main checkout,
    /// and the current project to another.
    fn main_checkout(&self, namesakes: &[Project]) -> Found<Project> {
        let main_of = |project: &Project| {
            let main = project.in_main_checkout();
            let main = main.filter(|main| main.name().ok() == project.name().ok());
            main.unwrap_or_else(|| project.clone())
        };
        let mut mains = BTreeSet::new();
        mains.extend(namesakes.iter().map(main_of));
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
        let namesakes = self.prefer_near(namesakes.flatten().collect())?;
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

/// The one thing that fits, or nothing.
type Found<T> = std::result::Result<Option<T>, Failure>;

pub(super) enum Failure {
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
