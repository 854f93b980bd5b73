//! `tala registry`. All but `watch` work from the files alone.

pub mod check;
pub mod deps;
pub mod events;
pub mod graph;
pub mod list;
pub mod show;
pub mod summary;

use std::path::{Path, PathBuf};

use crate::cli::commands::cwd;
use crate::cli::output::console::{Console, Style};
use crate::cli::parse::Flag;
use crate::error::{AtPath, Code, Error, Result};
use crate::health::Signals;
use crate::presence;
use crate::project::{Project, RegistrySettings, StateFile};
use crate::registry::{self, Ledger, Registry, Status};

static PATH: Flag = Flag::new("path", "Read specs from DIR, not from the usual folders.")
    .takes_folder()
    .more("It may be repeated, and overrides `specification_path`.");

/// Where the specs are read: the current project, else the working directory.
struct Place {
    root: PathBuf,
    project: Option<Project>,
    settings: RegistrySettings,
}

impl Place {
    fn new(paths: &[PathBuf], console: &Console) -> Result<Self> {
        let cwd = cwd()?;
        let project = Project::nearest(&cwd);
        let mut settings = project
            .as_ref()
            .map(Project::registry_settings)
            .transpose()?
            .unwrap_or_default();
        let root = project
            .as_ref()
            .map_or_else(|| cwd.clone(), |project| project.root.clone());
        if !paths.is_empty() {
            settings.paths = paths
                .iter()
                .map(|path| spec_folder(&cwd, path))
                .collect::<Result<_>>()?;
        }
        for missing in settings
            .paths
            .iter()
            .filter(|path| root.join(path).symlink_metadata().is_err())
        {
            console.warn(format_args!(
                "registry.specification_path: there is no folder {}",
                missing.display()
            ));
        }
        Ok(Self {
            root,
            project,
            settings,
        })
    }

    fn registry(&self) -> Result<Registry> {
        Registry::read(&self.root, &self.settings)
    }

    /// Like `registry`, with each entry's scan number from the last `tala registry scan`.
    fn numbered_registry(&self, console: &Console) -> Result<Registry> {
        let mut files = registry::scan(&self.root, &self.settings, &[], &mut |_, _| {})?;
        match self
            .project
            .as_ref()
            .map(|project| project.state(StateFile::Scan))
            .filter(|path| path.exists())
            .map(|path| Ledger::open(&path))
        {
            Some(Ok((ledger, corruption))) => {
                corruption.inspect(|error| {
                    console.warn(format_args!("{error}; `tala registry scan` rebuilds it"))
                });
                ledger.number(&mut files);
            }
            Some(Err(error)) => console.warn(error),
            None => {}
        }
        Ok(Registry::new(files, &self.settings))
    }

    fn processes(&self) -> Result<Signals> {
        Ok(Signals {
            processes: presence::processes_in(&self.root)?,
            ..Signals::default()
        })
    }

    /// Processes and activity. A damaged journal costs the activity, not the answer.
    fn signals(&self, console: &Console) -> Result<Signals> {
        let mut signals = self.processes()?;
        if let Some(Err(error)) = self
            .project
            .as_ref()
            .map(|project| signals.read_activity(project))
        {
            console.warn(error);
        }
        Ok(signals)
    }
}

/// The value of `--path`, made absolute. Links stay, because a folder's dialect goes by its name.
fn spec_folder(cwd: &Path, path: &Path) -> Result<PathBuf> {
    let real = path.canonicalize().at(path)?;
    if !real.is_dir() {
        return Err(Error::at(Code::Usage, path, "not a folder"));
    }
    Ok(if path.iter().any(|part| part == "..") {
        real
    } else {
        cwd.join(path)
    })
}

fn status_style(status: Status) -> Style {
    match status {
        Status::Registered => Style::Plain,
        Status::Deprecated | Status::Orphaned => Style::Yellow,
        Status::Unknown | Status::Blocked => Style::Red,
    }
}
