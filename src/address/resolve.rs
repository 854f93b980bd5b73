//! What an address means. Each function gives all that fit, and more than one is an ambiguity.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::AddressBook;
use super::places::{Place, Places, Range, family_of};
use crate::agent::Process;
use crate::error::{Code, Error, Result};
use crate::project::{Project, check_name, git, is_addressable};

/// What an address means.
#[derive(Clone, PartialEq)]
pub struct Recipient {
    pub project: Project,
    /// `None` for everyone there.
    pub agent: Option<String>,
}

impl AddressBook {
    pub fn resolve(&self, address: &OsStr) -> Result<Recipient> {
        if address.is_empty() {
            return Err(Error::usage("address: must not be empty"));
        }
        let mut fits = self.candidates(address)?;
        for agent in self.running_agents_named(address)? {
            // What is for everyone in its project reaches it too.
            let reaches = |it: &Recipient| it.project == agent.project;
            if !fits.iter().any(reaches) {
                fits.push(agent);
            }
        }
        match &fits[..] {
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
        let fits = self.projects_at(place)?;
        let Some(meant) = fits.first() else {
            return Err(self.not_found(place)?);
        };
        let (family, name) = (family_of(meant), meant.name().ok());
        if fits.iter().any(|other| family_of(other) != family) {
            return Err(self.ambiguous(place, &everyone_in(fits)));
        }
        let mut projects = BTreeSet::new();
        for process in &self.here.running()?.agents {
            if let Some(project) = &process.project
                && process.is_own
                && !process.is_one_shot()
                && (agent.is_none() || process.name() == agent.as_deref())
                && family_of(project) == family
                && project.name().ok() == name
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

    /// What `address` can mean, apart from the bare name of an agent.
    pub(super) fn candidates(&self, address: &OsStr) -> Result<Vec<Recipient>> {
        if let Some(project) = self.at_path(address) {
            return Ok(everyone_in([project]));
        }
        // The name of an agent or a folder may hold an `@` too, so each reading is tried.
        for (agent, place) in splits(address, b'@') {
            let is_name =
                |agent: &&str| check_name("agent", agent).is_ok() && !agent.contains("::");
            let Some(agent) = agent.to_str().filter(is_name) else {
                continue;
            };
            let mut fits = everyone_in(self.projects_at(place)?);
            for recipient in &mut fits {
                recipient.agent = Some(agent.into());
            }
            if !fits.is_empty() {
                return Ok(fits);
            }
        }
        Ok(everyone_in(self.projects_at(address)?))
    }

    /// `../api`.
    fn at_path(&self, path: &OsStr) -> Option<Project> {
        if !is_path(path) {
            return None;
        }
        Project::at(&self.here.cwd.join(path).canonicalize().ok()?)
    }

    /// `../api`, `api` or `api:fix`. The project is chosen first, and the worktree only within it.
    fn projects_at(&self, place: &OsStr) -> Result<Vec<Project>> {
        if let Some(project) = self.at_path(place) {
            return Ok(vec![project]);
        }
        for (name, label) in splits(place, b':') {
            if let Some(project) = self.at_path(name) {
                return Ok(labelled(Places::of_project(&project).iter(), label));
            }
            let (places, families) = self.families_named(name)?;
            let checkouts = |family: &[&Place]| labelled(places.checkouts_of(family[0]), label);
            match &families[..] {
                [] => {}
                [family] => return Ok(checkouts(family)),
                several => {
                    let nearest = |family: &Vec<&Place>| match checkouts(family) {
                        none if none.is_empty() => meant_by(name, family),
                        some => some,
                    };
                    return Ok(several.iter().flat_map(nearest).collect());
                }
            }
        }
        let (_, families) = self.families_named(place)?;
        if let [family] = &families[..]
            && let [only] = family[..]
            && let Err(problem) = &only.name
        {
            return Err(Error::new(Code::Config, problem));
        }
        Ok(families.iter().flat_map(|it| meant_by(place, it)).collect())
    }

    /// The places that `word` fits in the first range that has any, with the worktrees of one
    /// project together.
    pub(super) fn families_named(&self, word: &OsStr) -> Result<(&Places, Vec<Vec<&Place>>)> {
        for range in Range::ALL {
            let places = self.places(range)?;
            let mut families: BTreeMap<_, Vec<&Place>> = BTreeMap::new();
            for place in places.fitting(word) {
                families.entry(place.family()).or_default().push(place);
            }
            // A worktree that has been removed since the survey seems to be of no repository.
            if families.len() > 1 {
                families.retain(|_, family| Project::at(&family[0].project.root).is_some());
            }
            if !families.is_empty() {
                return Ok((places, families.into_values().collect()));
            }
        }
        Ok((self.places(Range::Machine)?, Vec::new()))
    }

    /// `dba`: the agents of that name, unless a project of that name is nearer than any of them.
    fn running_agents_named(&self, word: &OsStr) -> Result<Vec<Recipient>> {
        let Some(name) = word
            .to_str()
            .filter(|it| is_addressable(it) && !is_path(word))
        else {
            return Ok(Vec::new());
        };
        let running = self.here.running().map_or(&[][..], |it| &it.agents);
        let named = running
            .iter()
            .filter(|it| it.is_own && it.name() == Some(name));
        let mut projects = BTreeSet::from_iter(named.filter_map(|it| it.project.clone()));
        for range in Range::ALL {
            let places = self.places(range)?;
            if projects.iter().any(|it| places.has(it)) || !places.fitting(word).is_empty() {
                projects.retain(|it| places.has(it));
                break;
            }
        }
        let recipient = |project| Recipient {
            project,
            agent: Some(name.into()),
        };
        Ok(projects.into_iter().map(recipient).collect())
    }
}

/// Which of the worktrees in `family`, all of which `word` fits, it means: the main checkout, if
/// there is one.
fn meant_by(word: &OsStr, family: &[&Place]) -> Vec<Project> {
    let is_main = |project: &Project| {
        git::Checkout::around(&project.root).is_none_or(|it| it.linked_git_dir().is_none())
    };
    // The main checkout may be on a branch that lacks the config, and so have another name.
    let main_of = |place: &&Place| match &place.project {
        project if is_main(project) => Some(project.clone()),
        project if place.is_named(word) => {
            let main = project.in_main_checkout()?;
            (!main.has_own_config() || main.name().ok() == project.name().ok()).then_some(main)
        }
        _ => None,
    };
    match family.iter().find_map(main_of) {
        Some(main) => vec![main],
        None => family.iter().map(|it| it.project.clone()).collect(),
    }
}

fn labelled<'a>(places: impl Iterator<Item = &'a Place>, label: &OsStr) -> Vec<Project> {
    let fits = places.filter(|place| place.has_label(label));
    fits.map(|place| place.project.clone()).collect()
}

fn everyone_in(projects: impl IntoIterator<Item = Project>) -> Vec<Recipient> {
    let everyone = |project| Recipient {
        project,
        agent: None,
    };
    projects.into_iter().map(everyone).collect()
}

pub(super) fn is_path(text: &OsStr) -> bool {
    text.as_bytes().contains(&b'/') || text == "." || text == ".."
}

/// What comes before the last `@`, if there is one, and the rest.
pub(super) fn split_agent(address: &OsStr) -> (Option<&OsStr>, &OsStr) {
    let last = splits(address, b'@').last();
    last.map_or((None, address), |(agent, place)| (Some(agent), place))
}

/// Each way to cut `text` in two at `separator`, from the left.
pub(super) fn splits(text: &OsStr, separator: u8) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    let bytes = text.as_bytes();
    let cuts = (0..bytes.len()).filter(move |&index| bytes[index] == separator);
    let part = OsStr::from_bytes;
    cuts.map(move |cut| (part(&bytes[..cut]), part(&bytes[cut + 1..])))
}
