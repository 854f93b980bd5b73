//! Reads and hashes every spec file, and parses those whose content is new.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::find::{Found, Watch, find};
use super::parse::{Origin, parse};
use super::spec::{Problem, Spec};
use crate::error::{Error, Result, cause};
use crate::hash;
use crate::os::files::{self, Regular};
use crate::os::threads;
use crate::project::RegistrySettings;
use crate::time::Timestamp;

const SIZE_LIMIT: usize = 1 << 20;

/// Where an entry came from.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Provenance {
    /// The file, relative to the project.
    pub path: String,
    /// Its time of modification, which decides nothing.
    pub modified: Timestamp,
    /// The scan that registered this content.
    pub scan: u64,
    /// The XXH64 of its bytes, or of the reason that they could not be read.
    pub hash: String,
}

/// A spec and its provenance.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Scanned {
    /// Shared between the scans that found the same content.
    pub spec: Arc<Spec>,
    /// Where it came from.
    pub provenance: Provenance,
}

/// The file at `path` among `files`, which are sorted by path.
pub(super) fn by_path<'a>(files: &'a [Scanned], path: &str) -> Option<&'a Scanned> {
    files
        .binary_search_by(|file| file.provenance.path.as_str().cmp(path))
        .ok()
        .map(|at| &files[at])
}

/// One entry for each spec file under `root`, sorted by path, and numbered as a first scan.
///
/// `known` is an earlier result with the same settings. No file can make this fail; running out of descriptors can,
/// because that says nothing about the file.
pub fn scan(
    root: &Path,
    settings: &RegistrySettings,
    known: &[Scanned],
    watch: Watch<'_>,
) -> Result<Vec<Scanned>> {
    let found = find(root, &settings.paths, watch);
    threads::map(&found, |found| scan_file(found, known))
        .into_iter()
        .collect()
}

fn scan_file(found: &Found, known: &[Scanned]) -> Result<Scanned> {
    let (read, metadata) = match found
        .fault
        .is_none()
        .then(|| Regular::open(&found.file))
        .transpose()
    {
        Ok(Some(mut opened)) => (opened.read(SIZE_LIMIT), Some(opened.metadata)),
        unopened => (
            unopened.map(|_| Vec::new()),
            found.file.symlink_metadata().ok(),
        ),
    };
    let problem = match found.fault.as_ref().or(read.as_ref().err()) {
        Some(error) if files::is_exhausted(error) => return Err(Error::io(&found.path, error)),
        Some(error) => {
            let code = if error.kind() == ErrorKind::FileTooLarge {
                "limit"
            } else {
                "unreadable"
            };
            Some(Problem::error(
                code,
                1,
                format!("cannot be read: {}", cause(error)),
            ))
        }
        None => None,
    };
    let (bytes, origin) = (
        read.unwrap_or_default(),
        Origin {
            dialect: found.dialect,
            below: found.below(),
        },
    );
    let hash = hash::hex(
        problem
            .as_ref()
            .map_or(&bytes, |problem| problem.message.as_bytes()),
    );
    let spec = match (by_path(known, &found.path), problem) {
        (Some(known), _) if known.provenance.hash == hash => Arc::clone(&known.spec),
        (_, Some(problem)) => Arc::new(Spec::unknown(origin.file_id(), found.dialect, problem)),
        (_, None) => Arc::new(parse(&bytes, &origin)),
    };
    let modified = metadata
        .and_then(|metadata| metadata.modified().ok())
        .map(Timestamp::from)
        .unwrap_or_default();
    Ok(Scanned {
        spec,
        provenance: Provenance {
            path: found.path.clone(),
            modified,
            scan: 1,
            hash,
        },
    })
}
