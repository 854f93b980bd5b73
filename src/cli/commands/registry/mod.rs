//! `tala registry`. All but `watch` work from the files alone.

pub mod check;
pub mod deps;
pub mod events;
pub mod graph;
pub mod list;
pub mod show;
pub mod summary;

use std::path::{Path, PathBuf};

use crate::agent;
use crate::cli::commands::cwd;
use crate::cli::output::console::Console;
use crate::cli::parse::{CommandLine, Flag};
use crate::error::{AtPath, Code, Error, Result};
use crate::health::Signals;
use crate::project::{Project, RegistrySettings, StateFile};
use crate::registry::{self, Extent, Registry, Selection, Snapshot, bases_above};

static PATH: Flag = Flag::new("path", "Read specs from DIR, not from the usual folders.")
    .takes_folder()
    .more("It may be repeated, and overrides `specification_path`.");

/// Where the specs are read: the nearest project with a config, else the working directory.
struct Workspace {
    root: PathBuf,
    /// The current project, whose store has the activity and the last scan.
    project: Option<Project>,
    settings: RegistrySettings,
    extent: Extent,
}

impl Workspace {
    /// The workspace of the working directory.
    fn new(line: &CommandLine, selection: Selection, console: &Console) -> Result<Self> {
        let cwd = cwd()?;
        let mut workspace = Self::at(&cwd)?;
        workspace.extent.user = selection.needs_user();
        if line.has(&PATH) {
            let paths: Vec<PathBuf> = line.all(&PATH)?;
            let folders = paths.iter().map(|path| spec_folder(&cwd, path));
            workspace.settings.paths = folders.collect::<Result<_>>()?;
        }
        for path in &workspace.settings.paths {
            if workspace.root.join(path).symlink_metadata().is_err() {
                console.warn(format_args!(
                    "registry.specification_path: there is no folder {}",
                    path.display()
                ));
            }
        }
        Ok(workspace)
    }

    /// The workspace that a command would have in `folder`.
    fn at(folder: &Path) -> Result<Self> {
        let set_up = Project::nearest_set_up(folder);
        let (root, settings) = match &set_up {
            Some(project) => (project.root.clone(), project.registry_settings()?),
            None => (folder.into(), RegistrySettings::default()),
        };
        let extent = Extent {
            bases: Some(bases_above(folder, set_up.as_ref())),
            ..Extent::default()
        };
        Ok(Self {
            root,
            project: Project::nearest(folder),
            settings,
            extent,
        })
    }

    fn registry(&self) -> Result<Registry> {
        Registry::read_extent(&self.root, &self.settings, &self.extent)
    }

    /// Like `registry`, with each entry's scan number from the last `tala registry scan`.
    fn numbered_registry(&self, console: &Console) -> Result<Registry> {
        let mut specs = registry::scan(&self.root, &self.settings, &self.extent, &[], None)?;
        if let Some(project) = &self.project
            && project.store().file(StateFile::Scan).exists()
        {
            match Snapshot::open(&project.store().file(StateFile::Scan)) {
                Ok((snapshot, corruption)) => {
                    if let Some(error) = corruption {
                        console.warn(format_args!("{error}; `tala registry scan` rebuilds it"));
                    }
                    snapshot.number(&mut specs);
                }
                Err(error) => console.warn(error),
            }
        }
        Ok(Registry::new(&self.root, specs, &self.settings))
    }

    fn processes(&self, console: &Console) -> Result<Signals> {
        let running = agent::scan_in(&self.root)?;
        if let Some(hidden) = running.hidden_agents() {
            console.warn(hidden);
        }
        Ok(Signals {
            processes: running.agents,
            ..Signals::default()
        })
    }

    /// Processes and activity. If the journal is damaged, this warns and leaves the activity out.
    fn signals(&self, console: &Console) -> Result<Signals> {
        let mut signals = self.processes(console)?;
        if let Some(project) = &self.project
            && let Err(error) = signals.read_activity(project)
        {
            console.warn(error);
        }
        Ok(signals)
    }
}

/// The value of `--path`, made absolute.
fn spec_folder(cwd: &Path, path: &Path) -> Result<PathBuf> {
    let folder = absolute(cwd, path)?;
    if !folder.is_dir() {
        return Err(Error::at(Code::Usage, path, "not a folder"));
    }
    Ok(folder)
}

/// `path`, which must exist, made absolute. Links stay, because a file's dialect goes by its path.
fn absolute(cwd: &Path, path: &Path) -> Result<PathBuf> {
    path.symlink_metadata().at(path)?;
    if path.iter().any(|part| part == "..") {
        return path.canonicalize().at(path);
    }
    Ok(cwd.join(path).components().collect())
}

/// Says that there are no specs at `folder`, and where they would go.
fn warn_of_no_specs(folder: &Path, selection: Selection, console: &Console) {
    let kind = selection.kind.map_or(String::new(), |it| format!("{it} "));
    console.warn(format_args!(
        "{}: no {kind}specs here; `man tala-spec` says where they go",
        folder.display()
    ));
}
