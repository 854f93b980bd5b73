//! Reads and hashes every spec file, and parses those whose content is new.

use std::collections::HashSet;
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::locate::{Extent, SIZE_LIMIT, SpecFile, Watch, locate, read_problem};
use super::parse::{self, Declaration};
use super::spec::{Problem, Spec};
use crate::error::Result;
use crate::hash;
use crate::os::files::Regular;
use crate::os::threads;
use crate::project::RegistrySettings;
use crate::time::Timestamp;

/// Where an entry came from. Snapshots store it, so a field that is added must have a default.
#[derive(Clone, Deserialize, Serialize)]
pub struct Provenance {
    /// The file, relative to the project if it is inside.
    pub path: String,
    /// The settings files that add to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<String>,
    /// It is only shown. Changes are found by the hash.
    pub modified: Timestamp,
    /// The scan that registered this content.
    pub scan: u64,
    /// The XXH64 of the file's bytes. Where an entry is not one whole file, it is that of its
    /// parts.
    pub hash: String,
}

#[derive(Clone)]
pub struct Scanned {
    /// Shared between the scans that found the same content.
    pub spec: Arc<Spec>,
    pub provenance: Provenance,
}

/// Every spec of the project at `root`, sorted by path, and numbered as a first scan.
///
/// What has not changed since the earlier result `known` is not parsed again. No file can make this
/// fail. Running out of descriptors can, because that says nothing about the file.
pub fn scan(
    root: &Path,
    settings: &RegistrySettings,
    extent: &Extent,
    known: &[Scanned],
    watch: Option<Watch<'_>>,
) -> Result<Vec<Scanned>> {
    let (files, declarations) = locate(root, &settings.paths, extent, watch)?;
    let scan_file = |file: &SpecFile| scan_file(file, &declarations, known, extent.prose);
    let mut specs = Vec::new();
    let mut merged = HashSet::new();
    for result in threads::map(&files, scan_file) {
        let (found, declared) = result?;
        specs.extend(found);
        merged.extend(declared.into_iter().map(ptr::from_ref));
    }
    let has_no_file = |declared: &&Declaration| !merged.contains(&ptr::from_ref(*declared));
    for declared in declarations.iter().filter(has_no_file) {
        let mut provenance = Provenance::new(&declared.paths[0], declared.modified, String::new());
        provenance.add(declared);
        provenance.also.remove(0);
        let spec = Arc::new(parse::declared(declared, extent.prose));
        specs.push(Scanned { spec, provenance });
    }
    specs.sort_by(|a, b| a.provenance.path.cmp(&b.provenance.path));
    Ok(specs)
}

/// The specs in `file`, and those of the `declarations` that belong to it.
fn scan_file<'d>(
    file: &SpecFile,
    declarations: &'d [Declaration],
    known: &[Scanned],
    keep_prose: bool,
) -> Result<(Vec<Scanned>, Vec<&'d Declaration>)> {
    let origin = &file.origin;
    let (content, modified) = read(file)?;
    let hash = match &content {
        Ok(bytes) => hash::hex(bytes),
        Err(problem) => hash::hex(problem.message.as_bytes()),
    };
    let provenance = Provenance::new(&file.path, modified, hash);
    let mut candidates = Vec::from_iter(declarations.iter().filter(|it| may_belong(it, file)));
    if candidates.is_empty()
        && let Ok(index) = known.binary_search_by(|it| it.provenance.path.cmp(&file.path))
        && known[index].provenance.hash == provenance.hash
        && known[index].spec.origin == *origin
    {
        let spec = Arc::clone(&known[index].spec);
        return Ok((vec![Scanned { spec, provenance }], Vec::new()));
    }
    let parsed = match content {
        Ok(bytes) => parse::file(&bytes, origin, &candidates, keep_prose),
        Err(_) if origin.is_readme() => Vec::new(),
        Err(problem) => vec![Spec::unknown(origin.file_id(), origin, problem).into()],
    };
    // A declaration that names the file belongs to it, even if that cannot be read.
    candidates.retain(|declared| declared.named_file.is_some());
    let mut specs = Vec::new();
    for parsed in parsed {
        let mut provenance = provenance.clone();
        if let Some(hash) = parsed.own_hash {
            provenance.hash = hash;
        }
        if let Some(declared) = parsed.declaration {
            provenance.add(declared);
            candidates.push(declared);
        }
        let spec = Arc::new(parsed.spec);
        specs.push(Scanned { spec, provenance });
    }
    Ok((specs, candidates))
}

impl Provenance {
    fn new(path: &str, modified: Timestamp, hash: String) -> Self {
        Self {
            path: path.into(),
            also: Vec::new(),
            modified,
            scan: 1,
            hash,
        }
    }

    /// Only the declaration's own part of the settings is hashed, so that a change to another part
    /// is no event.
    fn add(&mut self, declared: &Declaration) {
        let parts = format!("{}{}", self.hash, declared.metadata.to_json());
        self.hash = hash::hex(parts.as_bytes());
        self.also.clone_from(&declared.paths);
        self.modified = self.modified.max(declared.modified);
    }
}

/// Whether `declared` names `file`, or would be part of the spec in it if their ids are the same.
fn may_belong(declared: &Declaration, file: &SpecFile) -> bool {
    let (own, other) = (&declared.origin, &file.origin);
    match &declared.named_file {
        Some(path) => *path == file.path,
        None => own.dialect == other.dialect && own.layer == other.layer,
    }
}

/// A file's bytes, or why they cannot be read.
type Content = std::result::Result<Vec<u8>, Problem>;

fn read(file: &SpecFile) -> Result<(Content, Timestamp)> {
    let mut metadata = None;
    let read_whole = |mut opened: Regular| {
        metadata = Some(opened.metadata.clone());
        opened.read(SIZE_LIMIT)
    };
    let content = match &file.fault {
        Some(problem) => Err(problem.clone()),
        None => match Regular::open(&file.file).and_then(read_whole) {
            Ok(bytes) => Ok(bytes),
            Err(error) => Err(read_problem(&file.file, &error)?),
        },
    };
    let metadata = metadata.or_else(|| file.file.symlink_metadata().ok());
    let modified = metadata.and_then(|metadata| metadata.modified().ok());
    Ok((content, modified.map(Timestamp::from).unwrap_or_default()))
}
