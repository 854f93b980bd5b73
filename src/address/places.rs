//! The projects that an address can mean, by their names and their folders.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::discover::survey::Survey;
use crate::discover::{REACH, Surroundings};
use crate::error::Result;
use crate::project::{Project, Repository, git, is_addressable};

/// How far a name is looked for. Each includes the one before, and is tried only if nothing in that
/// fits. So a project nearby keeps its address when something starts in a namesake far away.
#[derive(Clone, Copy)]
pub enum Range {
    /// The checkouts that plain `discover` walks past, those in the working directory, and their
    /// worktrees.
    Nearby,
    /// The projects inside the current one.
    Below,
    /// Wherever tala or an agent has been seen.
    Machine,
}

impl Range {
    pub const ALL: [Self; 3] = [Self::Nearby, Self::Below, Self::Machine];
}

/// What a project has in common with itself in the other worktrees: its repository, and its folder
/// there.
pub type Family = (Repository, PathBuf);

pub fn family_of(project: &Project) -> Family {
    let below = git::Checkout::around(&project.root).map(|it| it.below(&project.root).into());
    (project.store().repository, below.unwrap_or_default())
}

pub struct Place {
    pub project: Project,
    /// Or the problem that stands in its way.
    pub name: std::result::Result<String, String>,
    family: OnceCell<Family>,
    labels: OnceCell<Vec<OsString>>,
}

impl Place {
    pub fn family(&self) -> &Family {
        self.family.get_or_init(|| family_of(&self.project))
    }

    pub fn is_named(&self, word: &OsStr) -> bool {
        self.name
            .as_deref()
            .is_ok_and(|name| name == word && is_addressable(name))
    }

    /// Whether `NAME:label` fits it.
    pub fn has_label(&self, label: &OsStr) -> bool {
        let labels = self.labels.get_or_init(|| self.project.labels());
        labels.iter().any(|own| own == label)
    }

    fn is_in_folder(&self, word: &OsStr) -> bool {
        self.project.root.file_name() == Some(word)
    }
}

pub struct Places {
    survey: Survey,
    places: Vec<Place>,
    /// The places that have each word as their name or their folder.
    by_word: HashMap<OsString, Vec<usize>>,
}

impl Places {
    pub fn nearby(here: &Surroundings) -> Result<Self> {
        let main = here.home.as_ref().and_then(Project::in_main_checkout);
        let own = Vec::from_iter(here.home.iter().cloned().chain(main));
        let mut survey = Survey::default();
        let mut tops = vec![&here.cwd];
        tops.extend(own.iter().map(|project| &project.root));
        tops.dedup_by_key(|top| top.parent());
        for top in tops {
            survey.add_around(top, REACH)?;
        }
        // ssh begins in the home directory, and the projects are below that.
        let depth = if here.guest.is_some() { REACH } else { 1 };
        if here.cwd.read_dir().is_ok() {
            survey.add_below(&here.cwd, depth)?;
        }
        survey.add_projects(survey.checkouts());
        survey.add_projects(own);
        Ok(Self::with_worktrees(survey))
    }

    /// These, and the projects inside the current one.
    pub fn with_nested(&self, here: &Surroundings) -> Result<Self> {
        let mut survey = self.survey.clone();
        if let Some(home) = &here.home {
            survey.add_below(&home.root, REACH)?;
        }
        Ok(Self::with_worktrees(survey))
    }

    /// These, and every other project that can be found.
    pub fn with_all(&self, here: &Surroundings) -> Result<Self> {
        let mut survey = self.survey.clone();
        survey.widen(here, REACH)?;
        survey.add_listed();
        Ok(Self::with_worktrees(survey))
    }

    /// `project` in each of its worktrees.
    pub fn of_project(project: &Project) -> Self {
        let mut survey = Survey::default();
        survey.add_projects([project.clone()]);
        Self::with_worktrees(survey)
    }

    fn with_worktrees(mut survey: Survey) -> Self {
        survey.add_worktrees();
        let mut places = Vec::new();
        let mut by_word: HashMap<OsString, Vec<usize>> = HashMap::new();
        for found in &survey.projects {
            let name = found.name.as_deref().ok().map(OsStr::new);
            let folder = found
                .project
                .root
                .file_name()
                .filter(|it| Some(*it) != name);
            for word in name.into_iter().chain(folder) {
                by_word.entry(word.into()).or_default().push(places.len());
            }
            places.push(Place {
                project: found.project.clone(),
                name: found.name.clone(),
                family: OnceCell::new(),
                labels: OnceCell::new(),
            });
        }
        Self {
            survey,
            places,
            by_word,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Place> {
        self.places.iter()
    }

    pub fn projects(&self) -> impl Iterator<Item = &Project> {
        self.iter().map(|place| &place.project)
    }

    pub fn has(&self, project: &Project) -> bool {
        self.survey.has(project)
    }

    /// The names that are addresses.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.iter().filter_map(|place| place.name.as_deref().ok());
        names.filter(|name| is_addressable(name))
    }

    fn with_word(&self, word: &OsStr) -> impl Iterator<Item = &Place> + use<'_> {
        let indexes = self.by_word.get(word).into_iter().flatten();
        indexes.map(|&index| &self.places[index])
    }

    /// Those that have `word` as their name or as their folder's.
    pub fn fitting(&self, word: &OsStr) -> Vec<&Place> {
        let fits = |place: &&Place| place.is_named(word) || place.is_in_folder(word);
        self.with_word(word).filter(fits).collect()
    }

    /// The project of `place` in each worktree where it has the same name.
    pub fn checkouts_of<'a>(&'a self, place: &'a Place) -> impl Iterator<Item = &'a Place> {
        let namesakes = self.with_word(place.name.as_deref().unwrap_or_default().as_ref());
        namesakes.filter(|other| other.name == place.name && other.family() == place.family())
    }
}
