//! Reads one folder's `config.json` and `daemon.json`, and decides all that can be decided without a packet.

use std::io::ErrorKind;
use std::path::Path;

use super::Probe;
use super::probe::Target;
use super::walk::{is_private, trouble};
use crate::error::Result;
use crate::files::{self, Regular};
use crate::project::{self, ConfigFile, Project, Record, Writer};

/// What a folder turned out to be.
pub enum Sight {
    Nothing,
    /// Whether it is a project cannot be told.
    Trouble(String),
    Project(Found),
}

pub struct Found {
    pub project: Project,
    /// Or the problem that stands in its way.
    pub name: std::result::Result<String, String>,
    pub lead: Lead,
}

/// What a `daemon.json` says.
#[derive(Clone)]
pub struct Lead {
    /// The verdict, unless there is a `target` to ask.
    pub probe: Probe,
    pub target: Option<Target>,
    pub problem: Option<String>,
}

impl Lead {
    pub fn read(path: &Path, remote: bool) -> Result<Self> {
        let settled = |probe, problem| Ok(Self { probe, target: None, problem });
        let record = match Record::read(path) {
            Ok(Some(record)) if record.writer == Writer::Dead => return settled(Probe::Stale, None),
            Ok(Some(record)) => record,
            Ok(None) => return settled(Probe::Absent, None),
            Err(error) => return settled(Probe::Invalid, Some(trouble(path, &error)?)),
        };
        match Target::new(&record.host, record.port, remote) {
            None => {
                let problem = format!("{}: host {} is not loopback; --remote probes it", path.display(), record.host);
                settled(Probe::Remote, Some(problem))
            }
            target => Ok(Self { probe: Probe::Refused, target, problem: None }),
        }
    }

    pub fn is_absent(&self) -> bool {
        self.probe == Probe::Absent
    }
}

pub fn inspect(folder: &Path, remote: bool, buffer: &mut Vec<u8>) -> Result<Sight> {
    let project = Project { root: folder.to_owned() };
    let path = project.config_path();
    let name = match Regular::open(&path).and_then(|mut opened| opened.read_into(buffer, ConfigFile::LIMIT)) {
        Ok(()) => match ConfigFile::parse(buffer) {
            Ok(config) if !config.has_name() && project::is_home(folder) => return Ok(Sight::Nothing),
            parsed => parsed.and_then(|config| config.name()).map_err(|why| format!("{}: {why}", path.display())),
        },
        Err(error) if files::is_absent(&error) => return Ok(Sight::Nothing),
        Err(error) if error.kind() == ErrorKind::PermissionDenied && project.folder().symlink_metadata().is_err() => {
            return Ok(if is_private(folder, &error) {
                Sight::Nothing
            } else {
                Sight::Trouble(trouble(folder, &error)?)
            });
        }
        Err(error) if path.symlink_metadata().is_err() && error.kind() != ErrorKind::PermissionDenied => {
            return Ok(Sight::Trouble(trouble(&path, &error)?));
        }
        Err(error) => Err(trouble(&path, &error)?),
    };
    let lead = Lead::read(&project.record_path(), remote)?;
    Ok(Sight::Project(Found { project, name, lead }))
}
