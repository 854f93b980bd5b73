//! Finds the agents and skills of plugins: those that a repository holds, and those installed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::walk::SKILL_FILE;
use super::{Locator, SpecFile, as_text, resolve};
use crate::error::Result;
use crate::project::check_name;
use crate::registry::origin::Origin;
use crate::registry::parse::Node;
use crate::tools::specs::{Layout, Plugins};

impl Locator<'_> {
    /// Searches the plugin that `base` is, and those that it lists as a marketplace.
    pub(super) fn search_own_plugins(
        &mut self,
        base: &Path,
        plugins: &Plugins,
        origin: &Origin,
    ) -> Result<()> {
        self.search_plugin(base, None, plugins, origin)?;
        let Some(market) = self.read_settings(&base.join(plugins.marketplace), origin)? else {
            return Ok(());
        };
        let prefix = text(&market, "metadata.pluginRoot").unwrap_or_default();
        for listing in market.get("plugins").map_or(&[][..], Node::items) {
            // A source that is a map is in some other repository.
            let Some(source) = text(listing, "source") else {
                continue;
            };
            let parent = if source.starts_with("./") { "" } else { prefix };
            let folder = resolve(&base.join(parent), source);
            if folder.starts_with(base) {
                let name = text(listing, "name").unwrap_or_default();
                self.search_plugin(&folder, Some((name, listing)), plugins, origin)?;
            }
        }
        Ok(())
    }

    /// Searches the installed plugins that are turned on for this project.
    pub(super) fn search_installed_plugins(
        &mut self,
        user_folder: &Path,
        plugins: &Plugins,
        origin: &Origin,
    ) -> Result<()> {
        let Some(installed) = self.read_settings(&user_folder.join(plugins.installed), origin)?
        else {
            return Ok(());
        };
        let mut files = vec![user_folder.join(plugins.user_settings)];
        for path in plugins.project_settings {
            files.push(self.root.join(path));
        }
        let mut enabled = BTreeMap::new();
        for file in files {
            let Some(settings) = self.read_settings(&file, origin)? else {
                continue;
            };
            for (key, switch) in settings.get("enabledPlugins").map_or(&[][..], Node::pairs) {
                enabled.insert(key.to_string(), switch.flag() == Some(true));
            }
        }
        for (key, installs) in installed.get("plugins").map_or(&[][..], Node::pairs) {
            let is_here = |install: &&Node<'_>| {
                text(install, "projectPath").is_none_or(|path| Path::new(path) == self.root)
            };
            let install = installs.items().iter().find(is_here);
            if enabled.get(key.as_ref()) == Some(&true)
                && let Some(install) = install
                && let Some(folder) = text(install, "installPath")
            {
                let name = key.split('@').next().unwrap_or_default();
                self.search_plugin(Path::new(folder), Some((name, install)), plugins, origin)?;
            }
        }
        Ok(())
    }

    /// `listed` is the name and the rest that some list gives the plugin. A listed plugin needs no
    /// manifest.
    fn search_plugin(
        &mut self,
        folder: &Path,
        listed: Option<(&str, &Node<'static>)>,
        plugins: &Plugins,
        owner: &Origin,
    ) -> Result<()> {
        let manifest = self.read_settings(&folder.join(plugins.manifest), owner)?;
        if manifest.is_none() && listed.is_none() {
            return Ok(());
        }
        let mut manifest = manifest.unwrap_or_else(Node::empty_map);
        if let Some((_, listing)) = listed {
            manifest.fill_from(listing);
        }
        let folder_name = folder.file_name().unwrap_or_default().to_string_lossy();
        let names = [text(&manifest, "name"), listed.map(|(name, _)| name)];
        let mut names = names.into_iter().flatten();
        let name = names.find(|name| check_name("name", name).is_ok());
        let agents = Origin {
            plugin: Some(name.unwrap_or(&folder_name).into()),
            ..owner.clone()
        };
        for path in part_paths(folder, &manifest, "agents") {
            self.watch_way_to(&path);
            if path.is_file() {
                self.add_lone_file(&path, agents.clone(), None);
            } else {
                self.walk(&path, &agents)?;
            }
        }
        let skills = self.origin_in(Layout::Skills, &agents);
        for path in part_paths(folder, &manifest, "skills") {
            let file = path.join(SKILL_FILE);
            self.watch_way_to(&file);
            if file.is_file() {
                self.add_lone_skill(file, &skills);
            } else {
                self.walk(&path, &skills)?;
            }
        }
        Ok(())
    }

    fn add_lone_skill(&mut self, file: PathBuf, origin: &Origin) {
        let above = file.ancestors().nth(2).unwrap_or(&file);
        let below = as_text(file.strip_prefix(above).unwrap_or(&file));
        self.found.files.push(SpecFile {
            path: self.display(&file, origin.scope),
            file,
            origin: Origin {
                below,
                ..origin.clone()
            },
            fault: None,
        });
    }
}

fn text<'a>(map: &'a Node<'_>, key: &str) -> Option<&'a str> {
    map.get(key)?.text()
}

/// Where a plugin has its `agents` or its `skills`: where the manifest says, else in the folder of
/// that name. Nothing outside the plugin counts.
fn part_paths(folder: &Path, manifest: &Node<'_>, part: &str) -> Vec<PathBuf> {
    let Some(written) = manifest.get(part) else {
        return vec![folder.join(part)];
    };
    let mut paths = Vec::new();
    for node in written.items().iter().chain([written]) {
        paths.extend(node.text().map(|name| resolve(folder, name)));
    }
    paths.retain(|path| path.starts_with(folder));
    paths
}
