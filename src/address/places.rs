//! The projects that an address can mean, and how likely each is to be meant.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};

use crate::discover::survey::{Survey, Surveyed};
use crate::discover::{REACH, Surroundings};
use crate::error::Result;
use crate::project::Project;

/// Of two projects that fit an address, the one of the earlier rank is meant. So a project nearby
/// keeps its address when something starts in a namesake, and one with a config comes first.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Rank {
    /// Plain `discover` lists it.
    Listed,
    /// It is a worktree of one of those.
    Worktree,
    /// It has a config, and is nested here or has something running in it.
    Found,
    /// It is as near as those that are listed, and has no config.
    Beside,
    /// It is far away, and known only by its store or by an agent.
    Far,
}

pub struct Place {
    pub project: Project,
    /// Or the problem that stands in its way.
    pub name: std::result::Result<String, String>,
    pub rank: Rank,
    labels: OnceCell<Vec<OsString>>,
}

impl Place {
    /// Whether `NAME:label` fits it.
    pub fn has_label(&self, label: &OsStr) -> bool {
        let labels = self.labels.get_or_init(|| self.project.labels());
        labels.iter().any(|own| own == label)
    }
}

pub struct Places {
    pub survey: Survey,
    places: Vec<Place>,
    by_name: HashMap<String, Vec<usize>>,
}

impl Places {
    /// Those around the working directory, and around the top of the current project.
    pub fn near(here: &Surroundings) -> Result<Self> {
        let mut survey = Survey::default();
        survey.add_around(&here.cwd, REACH)?;
        if let Some(home) = here.home.as_ref().filter(|home| home.root != here.cwd) {
            survey.add_around(&home.root, REACH)?;
        }
        Ok(Self::new(survey, |_| Rank::Listed))
    }

    /// These, and every other project that can be found.
    pub fn widened(&self, here: &Surroundings) -> Result<Self> {
        let mut beside = BTreeSet::from_iter(self.survey.checkouts());
        beside.extend(here.home.clone());
        let mut widened = self.survey.clone();
        widened.widen(&here.cwd, REACH, here.running()?)?;
        let mut survey = widened.clone();
        survey.add_projects(beside.iter().cloned());
        survey.add_listed();
        Ok(Self::new(survey, |found| {
            let project = &found.project;
            let main = || project.in_main_checkout();
            if self.survey.has(project) {
                Rank::Listed
            } else if main().is_some_and(|main| self.survey.has(&main)) {
                Rank::Worktree
            } else if found.has_config && widened.has(project) {
                Rank::Found
            } else if beside.contains(project) {
                Rank::Beside
            } else {
                Rank::Far
            }
        }))
    }

    fn new(survey: Survey, rank: impl Fn(&Surveyed) -> Rank) -> Self {
        let mut places = Vec::new();
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
        for found in &survey.projects {
            if let Ok(name) = &found.name {
                by_name.entry(name.clone()).or_default().push(places.len());
            }
            places.push(Place {
                project: found.project.clone(),
                name: found.name.clone(),
                rank: rank(found),
                labels: OnceCell::new(),
            });
        }
        Self {
            survey,
            places,
            by_name,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Place> {
        self.places.iter()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    pub fn named(&self, name: &OsStr) -> Vec<&Place> {
        let indexes = name.to_str().and_then(|name| self.by_name.get(name));
        let indexes = indexes.into_iter().flatten();
        indexes.map(|&index| &self.places[index]).collect()
    }
}

/// Those of `places` that have the earliest rank, where all up to `tied` count as one.
pub fn likeliest(places: Vec<&Place>, tied: Rank) -> Vec<Project> {
    let best = places.iter().map(|place| place.rank.max(tied)).min();
    let likeliest = places.iter().filter(|place| Some(place.rank) <= best);
    likeliest.map(|place| place.project.clone()).collect()
}
