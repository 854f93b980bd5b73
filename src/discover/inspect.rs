//! Reads one folder's `config.json` and `daemon.json`, and decides all that can be decided without a packet.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::Probe;
use super::probe::Target;
use super::walk::{is_private, trouble};
use crate::error::Result;
use crate::os::files;
use crate::project::{self, ConfigFile, DaemonFile, Project, Writer};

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
    /// Judges what was `read` from the file at `path`.
    pub fn new(
        read: io::Result<Option<DaemonFile>>,
        path: impl Fn() -> PathBuf,
        remote: bool,
    ) -> Result<Self> {
        let settled = |probe, problem| {
            Ok(Self {
                probe,
                target: None,
                problem,
            })
        };
        let record = match read {
            Ok(Some(record)) if record.writer == Writer::Dead => {
                return settled(Probe::Stale, None);
            }
            Ok(Some(record)) => record,
            Ok(None) => return settled(Probe::Absent, None),
            Err(error) => return settled(Probe::Invalid, Some(trouble(&path(), &error)?)),
        };
        match Target::new(&record.host, record.port, remote) {
            None => {
                let problem = format!(
                    "{}: host {} is not loopback; --remote probes it",
                    path().display(),
                    record.host
                );
                settled(Probe::Remote, Some(problem))
            }
            target => Ok(Self {
                probe: Probe::Refused,
                target,
                problem: None,
            }),
        }
    }

    pub fn is_absent(&self) -> bool {
        self.probe == Probe::Absent
    }
}

/// `folder` as `../name` if it is in `above`, the parent of this process's working directory.
///
/// Most of a discover's time goes to the kernel's walk along paths, and this one is short however deep the checkout.
fn shortcut(folder: &Path, above: &[u8]) -> PathBuf {
    match folder.as_os_str().as_bytes().strip_prefix(above) {
        Some(rest @ [b'/', ..]) if !above.is_empty() => {
            OsString::from_vec([b"..", rest].concat()).into()
        }
        _ => folder.into(),
    }
}

pub fn inspect(folder: &Path, above: &[u8], remote: bool) -> Result<Sight> {
    let (project, near) = (
        Project {
            root: folder.to_owned(),
        },
        Project {
            root: shortcut(folder, above),
        },
    );
    let name = match files::read(&near.config_path(), ConfigFile::LIMIT)
        .map(|bytes| ConfigFile::parse(&bytes))
    {
        Ok(Ok(config)) if !config.has_name() && project::is_home(folder) => {
            return Ok(Sight::Nothing);
        }
        Ok(parsed) => parsed
            .and_then(|config| config.name())
            .map_err(|why| format!("{}: {why}", project.config_path().display())),
        Err(error) if files::is_absent(&error) => return Ok(Sight::Nothing),
        Err(error) if !project.folder().is_dir() && is_private(folder, &error) => {
            return Ok(Sight::Nothing);
        }
        Err(error) if !project.folder().is_dir() => {
            let shut = if error.kind() == ErrorKind::PermissionDenied {
                folder.into()
            } else {
                project.folder()
            };
            return Ok(Sight::Trouble(trouble(&shut, &error)?));
        }
        Err(error) => Err(trouble(&project.config_path(), &error)?),
    };
    let lead = Lead::new(
        DaemonFile::read(&near.daemon_file_path()),
        || project.daemon_file_path(),
        remote,
    )?;
    Ok(Sight::Project(Found {
        project,
        name,
        lead,
    }))
}
