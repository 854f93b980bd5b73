//! Finds the agents and skills of plugins: those that a repository holds, and those installed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::locator::Locator;
use super::paths::resolve;
use super::walk::SKILL_FILE;
use crate::error::Result;
use crate::project::check_name;
use crate::registry::origin::Origin;
use crate::registry::parse::Node;
use crate::registry::spec::Problem;
use crate::tools::specs::{Layout, Plugins};

impl Locator<'_> {
    /// Searches the plugin that `base` is, and those that it lists as a marketplace.
    pub(super) fn search_own_plugins(
        &mut self,
        base: &Path,
        files: Plugins,
        origin: &Origin,
    ) -> Result<()> {
        self.search_plugin(base, files, None, origin)?;
        let file = base.join(files.marketplace);
        let Some(market) = self.read_settings(&file, origin)? else {
            return Ok(());
        };
        let Some(listings) = market.get("plugins").filter(|it| it.is_list()) else {
            let problem =
                Problem::error("no_metadata", 1, "a marketplace has no list of `plugins`");
            self.add_lone_file(&file, origin, Some(problem));
            return Ok(());
        };
        let prefix = market.text_at("metadata.pluginRoot").unwrap_or_default();
        for listing in listings.items() {
            let Some(source) = self.local_source(listing, &file, origin) else {
                continue;
            };
            let parent = if source.starts_with("./") { "" } else { prefix };
            let folder = resolve(&base.join(parent), source);
            if folder.starts_with(base)
                && let Some(name) = self.plugin_name(listing, &file, origin)
            {
                self.search_plugin(&folder, files, Some((name, listing)), origin)?;
                if !folder.is_dir() {
                    let message = format!("the plugin `{name}` has no folder at its `source`");
                    let problem = Problem::error("unreadable", listing.line, message);
                    self.add_lone_file(&file, origin, Some(problem));
                }
            }
        }
        Ok(())
    }

    /// Searches the installed plugins that are turned on for this project.
    pub(super) fn search_installed_plugins(
        &mut self,
        user_folder: &Path,
        files: Plugins,
        origin: &Origin,
    ) -> Result<()> {
        let Some(file) = files.installed.map(|path| user_folder.join(path)) else {
            return Ok(());
        };
        let Some(installed) = self.read_settings(&file, origin)? else {
            return Ok(());
        };
        // A later file overrides an earlier one.
        let layers = [
            user_folder.join("settings.json"),
            self.root.join(".claude/settings.json"),
            self.root.join(".claude/settings.local.json"),
        ];
        let mut enabled = BTreeMap::new();
        for file in layers {
            let Some(settings) = self.read_settings(&file, origin)? else {
                continue;
            };
            for (key, switch) in settings.pairs_at("enabledPlugins") {
                enabled.insert(key.clone(), switch.flag() == Some(true));
            }
        }
        let root = self.root;
        let is_here = |install: &&Node| {
            let project = install.text_at("projectPath");
            project.is_none_or(|path| Path::new(path) == root)
        };
        for (key, installs) in installed.pairs_at("plugins") {
            if enabled.get(key) == Some(&true)
                && let Some(install) = installs.items().iter().find(is_here)
                && let Some(folder) = install.text_at("installPath")
            {
                let name = key.split('@').next().unwrap_or_default();
                self.search_plugin(Path::new(folder), files, Some((name, install)), origin)?;
            }
        }
        Ok(())
    }

    /// `listed` is the name and the rest that some list gives the plugin. A listed plugin needs no
    /// manifest.
    fn search_plugin(
        &mut self,
        folder: &Path,
        files: Plugins,
        listed: Option<(&str, &Node)>,
        owner: &Origin,
    ) -> Result<()> {
        // A plugin may have a manifest for each tool, and is read once.
        if self
            .plugins
            .get(folder)
            .is_some_and(|it| *it != owner.dialect.name)
        {
            return Ok(());
        }
        let file = folder.join(files.manifest);
        let own = self.read_settings(&file, owner)?;
        let own_name = own
            .as_ref()
            .and_then(|own| self.plugin_name(own, &file, owner));
        let Some(name) = own_name.or(listed.map(|(name, _)| name)) else {
            return Ok(());
        };
        self.plugins.insert(folder.into(), owner.dialect.name);
        let agents = Origin {
            plugin: Some(name.into()),
            ..owner.clone()
        };
        let mut manifest = own.unwrap_or_else(Node::empty_map);
        if let Some((_, listing)) = listed {
            manifest.fill_from(listing);
        }
        for path in part_paths(folder, &manifest, "agents") {
            self.watch_way_to(&path);
            if path.is_file() {
                self.add_lone_file(&path, &agents, None);
            } else {
                self.walk(&path, &agents)?;
            }
        }
        let skills = self.origin_in(Layout::Skills, &agents);
        for path in part_paths(folder, &manifest, "skills") {
            let file = path.join(SKILL_FILE);
            self.watch_way_to(&file);
            if file.is_file() {
                self.add_lone_file(&file, &skills, None);
            } else {
                self.walk(&path, &skills)?;
            }
        }
        Ok(())
    }

    /// The folder of the plugin of `listing`, unless that is in another repository. If it names
    /// neither, `file` is added as unknown.
    fn local_source<'a>(
        &mut self,
        listing: &'a Node,
        file: &Path,
        origin: &Origin,
    ) -> Option<&'a str> {
        let kind = listing.text_at("source.source");
        let in_map = listing
            .text_at("source.path")
            .filter(|_| matches!(kind, None | Some("local")));
        let source = listing.text_at("source").or(in_map);
        let mut pairs = listing.pairs_at("source").iter();
        let is_elsewhere =
            kind != Some("local") && pairs.any(|(key, _)| key != "source" && key != "path");
        if source.is_none() && !is_elsewhere {
            let message = "a plugin's `source` names no folder here and no other place; write `local` with a `path`, or a path alone";
            let problem = Problem::error("no_metadata", listing.line, message);
            self.add_lone_file(file, origin, Some(problem));
        }
        source
    }

    /// The name in `plugin`, which is in `file`. Without a good one, the file is added as unknown.
    fn plugin_name<'a>(
        &mut self,
        plugin: &'a Node,
        file: &Path,
        origin: &Origin,
    ) -> Option<&'a str> {
        if let Some(name) = plugin.text_at("name")
            && check_name("name", name).is_ok()
        {
            return Some(name);
        }
        let message = "a plugin has no `name` that is one short line; give it one";
        let problem = Problem::error("missing_name", plugin.line, message);
        self.add_lone_file(file, origin, Some(problem));
        None
    }
}

/// Where a plugin has its `agents` or its `skills`: where the manifest says, else in the folder of
/// that name. Nothing outside the plugin counts.
fn part_paths(folder: &Path, manifest: &Node, part: &str) -> Vec<PathBuf> {
    let Some(written) = manifest.get(part) else {
        return vec![folder.join(part)];
    };
    let names = written
        .items()
        .iter()
        .chain([written])
        .filter_map(Node::text);
    let paths = names.map(|name| resolve(folder, name));
    paths.filter(|path| path.starts_with(folder)).collect()
}
