//! Reads and hashes every spec file, and parses those whose content is new.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::locate::{Extent, SIZE_LIMIT, SpecFile, Watch, locate, read_problem};
use super::parse::{self, Declaration};
use super::spec::{Problem, Spec};
use crate::error::Result;
use crate::hash;
use crate::os::files::Regular;
use crate::os::threads;
use crate::project::RegistrySettings;
use crate::time::Timestamp;

/// Where an entry came from.
#[derive(Clone, Debug, Serialize)]
pub struct Provenance {
    /// The file, relative to the project if it is inside.
    pub path: String,
    /// The settings files that add to it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<String>,
    /// The time of modification, which decides nothing.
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
    let scanner = Scanner {
        declarations: &declarations,
        known,
        keep_prose: extent.prose,
    };
    let mut specs = Vec::new();
    let mut has_file = vec![false; declarations.len()];
    for result in threads::map(&files, |file| scanner.scan_file(file)) {
        let (found, used) = result?;
        specs.extend(found);
        for index in used {
            has_file[index] = true;
        }
    }
    for (declared, has_file) in declarations.iter().zip(has_file) {
        if !has_file {
            specs.push(scanner.scan_declared(declared));
        }
    }
    specs.sort_by(|a, b| a.provenance.path.cmp(&b.provenance.path));
    Ok(specs)
}

struct Scanner<'a> {
    declarations: &'a [Declaration],
    known: &'a [Scanned],
    keep_prose: bool,
}

impl Scanner<'_> {
    /// The specs in `file`, and the indexes of the declarations that belong to it.
    fn scan_file(&self, file: &SpecFile) -> Result<(Vec<Scanned>, Vec<usize>)> {
        let (content, modified) = read(file)?;
        let provenance = Provenance {
            path: file.path.clone(),
            also: Vec::new(),
            modified,
            scan: 1,
            hash: match &content {
                Ok(bytes) => hash::hex(bytes),
                Err(problem) => hash::hex(problem.message.as_bytes()),
            },
        };
        let mut used = Vec::new();
        // The declarations that name this file, and those that may turn out to have its id.
        let mut candidates = Vec::new();
        for (index, declared) in self.declarations.iter().enumerate() {
            match &declared.named_file {
                Some(path) if *path == file.path => used.push(index),
                None if is_beside(declared, file) => {}
                _ => continue,
            }
            candidates.push(index);
        }
        if candidates.is_empty()
            && let Some(spec) = self.unchanged(file, &provenance.hash)
        {
            return Ok((vec![Scanned { spec, provenance }], used));
        }
        let origin = &file.origin;
        let parsed = match content {
            Ok(bytes) => {
                let declaration = |&index: &usize| &self.declarations[index];
                let declarations: Vec<_> = candidates.iter().map(declaration).collect();
                parse::file(&bytes, origin, &declarations, self.keep_prose)
            }
            Err(_) if origin.is_readme() => Vec::new(),
            Err(problem) => vec![Spec::unknown(origin.file_id(), origin, problem).into()],
        };
        let mut specs = Vec::new();
        for parsed in parsed {
            let mut provenance = provenance.clone();
            if let Some(hash) = parsed.own_hash {
                provenance.hash = hash;
            }
            if let Some(index) = parsed.declaration.map(|among| candidates[among]) {
                provenance.add(&self.declarations[index]);
                used.push(index);
            }
            specs.push(Scanned {
                spec: Arc::new(parsed.spec),
                provenance,
            });
        }
        Ok((specs, used))
    }

    /// The spec of an earlier scan, if neither the content nor the origin of the file has changed.
    fn unchanged(&self, file: &SpecFile, hash: &str) -> Option<Arc<Spec>> {
        let by_path = |known: &Scanned| known.provenance.path.cmp(&file.path);
        let known = &self.known[self.known.binary_search_by(by_path).ok()?];
        let is_same = known.provenance.hash == hash && known.spec.origin == file.origin;
        is_same.then(|| Arc::clone(&known.spec))
    }

    fn scan_declared(&self, declared: &Declaration) -> Scanned {
        let spec = parse::declared(declared, self.keep_prose);
        let mut provenance = Provenance {
            path: declared.paths[0].clone(),
            also: Vec::new(),
            modified: declared.modified,
            scan: 1,
            hash: String::new(),
        };
        provenance.add(declared);
        provenance.also.remove(0);
        Scanned {
            spec: Arc::new(spec),
            provenance,
        }
    }
}

impl Provenance {
    /// Only the declaration's own part of the settings is hashed, so that a change to another part
    /// is no event.
    fn add(&mut self, declared: &Declaration) {
        let parts = format!("{}{}", self.hash, declared.metadata.to_json());
        self.hash = hash::hex(parts.as_bytes());
        self.also.clone_from(&declared.paths);
        self.modified = self.modified.max(declared.modified);
    }
}

/// Whether `declared` would be part of the spec in `file`, if their ids are the same.
fn is_beside(declared: &Declaration, file: &SpecFile) -> bool {
    declared.origin.dialect == file.origin.dialect && declared.origin.layer == file.origin.layer
}

/// A file's bytes, or why they cannot be read.
type Content = std::result::Result<Vec<u8>, Problem>;

fn read(file: &SpecFile) -> Result<(Content, Timestamp)> {
    let mut metadata = None;
    let content = match &file.fault {
        Some(problem) => Err(problem.clone()),
        None => {
            let bytes = Regular::open(&file.file).and_then(|mut opened| {
                let bytes = opened.read(SIZE_LIMIT);
                metadata = Some(opened.metadata);
                bytes
            });
            match bytes {
                Ok(bytes) => Ok(bytes),
                Err(error) => Err(read_problem(&file.file, &error)?),
            }
        }
    };
    let metadata = metadata.or_else(|| file.file.symlink_metadata().ok());
    let modified = metadata.and_then(|metadata| metadata.modified().ok());
    Ok((content, modified.map(Timestamp::from).unwrap_or_default()))
}
