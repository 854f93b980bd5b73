//! Reads the specs that a tool's settings file declares.

use std::path::Path;

use super::{Locator, SIZE_LIMIT, read_problem, resolve};
use crate::error::Result;
use crate::os::files::{self, Regular};
use crate::registry::origin::Origin;
use crate::registry::parse::{self, Declaration, Node};
use crate::time::Timestamp;
use crate::tools::specs::Layout;

/// A declaration, and where it is.
pub struct Declared {
    pub declaration: Declaration,
    pub origin: Origin,
    /// The settings files that it is in. The first one wins.
    pub paths: Vec<String>,
    pub modified: Timestamp,
    /// The path of the file that it names.
    pub named_file: Option<String>,
}

impl Locator<'_> {
    /// The settings in `file`, if it exists. One that cannot be read is added as an unknown entry,
    /// because specs may be missing on its account.
    pub(super) fn read_settings(
        &mut self,
        file: &Path,
        origin: &Origin,
    ) -> Result<Option<Node<'static>>> {
        self.watch_way_to(file);
        let read = Regular::open(file).and_then(|mut opened| opened.read(SIZE_LIMIT));
        let problem = match read {
            Ok(bytes) => match parse::settings(&bytes, &file.to_string_lossy()) {
                Ok(settings) => return Ok(Some(settings)),
                Err(problem) => problem,
            },
            Err(error) if files::is_absent(&error) => return Ok(None),
            Err(error) => read_problem(file, &error)?,
        };
        self.add_lone_file(file, origin.clone(), Some(problem));
        Ok(None)
    }

    /// Adds the specs under `key` in the settings `file`.
    pub(super) fn declare(
        &mut self,
        file: &Path,
        key: &str,
        file_key: Option<&str>,
        origin: Origin,
    ) -> Result<()> {
        let Some(settings) = self.read_settings(file, &origin)? else {
            return Ok(());
        };
        let path = self.display(file, origin.scope);
        let modified = file.metadata().and_then(|metadata| metadata.modified());
        let modified = modified.map(Timestamp::from).unwrap_or_default();
        let earlier = self.found.declared.len();
        for (id, metadata) in settings.get_exact(key).map_or(&[][..], Node::pairs) {
            // A number or a word there is a setting for all the agents.
            if !metadata.is_map() {
                continue;
            }
            let named_file = file_key.and_then(|key| metadata.get_exact(key)?.text());
            let declared = Declared {
                declaration: Declaration {
                    id: id.to_string(),
                    metadata: metadata.clone(),
                    names_the_file: named_file.is_some(),
                },
                named_file: named_file.map(|name| self.add_named_file(file, name, &origin)),
                origin: origin.clone(),
                paths: vec![path.clone()],
                modified,
            };
            let mut others = self.found.declared[..earlier].iter_mut();
            match others.find(|other| other.declaration.id == *id && other.origin == origin) {
                Some(other) => other.override_with(declared),
                None => self.found.declared.push(declared),
            }
        }
        Ok(())
    }

    /// Adds the file that the settings call `name`, which may be outside the spec folders, and
    /// returns its path.
    fn add_named_file(&mut self, settings: &Path, name: &str, origin: &Origin) -> String {
        let file = resolve(settings.parent().unwrap_or(settings), name);
        self.watch_way_to(&file);
        if file.symlink_metadata().is_ok() {
            let origin = Origin {
                layout: Layout::Tree,
                ..origin.clone()
            };
            self.add_lone_file(&file, origin, None);
        }
        self.display(&file, origin.scope)
    }
}

impl Declared {
    fn override_with(&mut self, mut later: Self) {
        let metadata = &mut later.declaration.metadata;
        metadata.fill_from(&self.declaration.metadata);
        later.paths.append(&mut self.paths);
        later.modified = later.modified.max(self.modified);
        *self = later;
    }
}
