//! Reads the specs that a tool's settings file declares.

use std::path::Path;

use super::locator::{Locator, SIZE_LIMIT, read_problem};
use super::paths::resolve;
use crate::error::Result;
use crate::os::files;
use crate::registry::origin::Origin;
use crate::registry::parse::{self, Declaration, Node};
use crate::tools::specs::Layout;
use crate::tools::state;

impl Locator<'_> {
    /// The settings in `file`, if it exists. One that cannot be read is added as an unknown entry,
    /// because specs may be missing on its account.
    pub(super) fn read_settings(&mut self, file: &Path, origin: &Origin) -> Result<Option<Node>> {
        self.watch_way_to(file);
        let problem = match files::read(file, SIZE_LIMIT) {
            Ok(bytes) => match parse::settings(&bytes, &file.to_string_lossy()) {
                Ok(settings) => return Ok(Some(settings)),
                Err(problem) => problem,
            },
            Err(error) if files::is_absent(&error) => return Ok(None),
            Err(error) => read_problem(file, &error)?,
        };
        self.add_lone_file(file, origin, Some(problem));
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
        let modified = state::modified(file).unwrap_or_default();
        let earlier = self.declarations.len();
        for (id, metadata) in settings.get_exact(key).map_or(&[][..], Node::pairs) {
            // A number or a word there is a setting for all the agents.
            if !metadata.is_map() {
                continue;
            }
            let named_file = file_key.and_then(|key| metadata.get_exact(key)?.text());
            let declared = Declaration {
                id: id.clone(),
                metadata: metadata.clone(),
                named_file: named_file.map(|name| self.add_named_file(file, name, &origin)),
                origin: origin.clone(),
                paths: vec![path.clone()],
                modified,
            };
            let mut others = self.declarations[..earlier].iter_mut();
            match others.find(|other| other.id == *id && other.origin == origin) {
                Some(other) => other.override_with(declared),
                None => self.declarations.push(declared),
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
            let mut origin = origin.clone();
            origin.layout = Layout::Tree;
            self.add_lone_file(&file, &origin, None);
        }
        self.display(&file, origin.scope)
    }
}

impl Declaration {
    fn override_with(&mut self, mut later: Self) {
        later.metadata.fill_from(&self.metadata);
        later.paths.append(&mut self.paths);
        later.modified = later.modified.max(self.modified);
        *self = later;
    }
}
