//! Addresses, `[AGENT@]PROJECT[:WORKTREE]`: what one means, and the shortest one for an agent.
//!
//! An address is relative to the place where it is typed. Names are looked for first among the
//! projects that plain `discover` shows, and only then among all that `discover --all` finds. An
//! address is printed only after it has been resolved back to what it stands for.

mod resolve;
mod word;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::agent::{self, Running};
use crate::discover::REACH;
use crate::discover::survey::{Survey, Surveyed};
use crate::error::Result;
use crate::project::{CheckoutId, Project, git};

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

    /// What runs on this machine, as of the first call. `roots` are as for [`agent::scan`].
    pub fn running(&mut self, roots: &[&Path]) -> Result<Rc<Running>> {
        if let Some(running) = &self.running {
            return Ok(Rc::clone(running));
        }
        let mut roots = roots.to_vec();
        roots.extend(self.home.as_ref().map(|home| home.root.as_path()));
        let running = Rc::new(agent::scan(&roots)?);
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

    /// The checkout with this id, which was last seen at `path` and may have been moved.
    pub fn locate(&mut self, id: CheckoutId, path: &Path) -> Result<Option<Project>> {
        let has_id = |project: &Project| project.store().id().is_ok_and(|own| own == id);
        if let Some(project) = self.at_path(path.as_os_str()).filter(has_id) {
            return Ok(Some(project));
        }
        Ok(self.projects()?.into_iter().find(has_id))
    }

    /// The branch that `project` has checked out.
    pub fn branch(&mut self, project: &Project) -> Option<String> {
        let read = || git::Checkout::around(&project.root)?.branch();
        self.branches
            .entry(project.root.clone())
            .or_insert_with(read)
            .clone()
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
