//! What the location of a file says about the specs in it.

use std::sync::Arc;

use crate::keyword::keyword_enum;
use crate::tools::specs::loader::Loader;
use crate::tools::specs::{Dialect, FileId, Kind, Layout, Unnamed};

keyword_enum! {
    /// Whose spec it is.
    Scope {
        Project = "project",
        User = "user",
        Plugin = "plugin",
    }
}

/// A set of folders in which each id may be used once. Of two specs with one id in different
/// layers, that of the lesser layer wins.
#[derive(Clone, Copy, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Layer {
    /// 0 for the nearest folder of the project, and one more for each after it.
    pub distance: i32,
    /// Each folder of skills is a layer of its own, because each is for another tool.
    pub skill_folder: usize,
}

#[derive(Clone, PartialEq)]
pub struct Origin {
    pub dialect: &'static Dialect,
    pub scope: Scope,
    pub layer: Layer,
    pub layout: Layout,
    /// The path below the spec folder.
    pub below: String,
    /// The name of the plugin that the file is part of.
    pub plugin: Option<Arc<str>>,
    pub is_link: bool,
    /// Whether another file in the spec folder has the same name.
    pub name_clashes: bool,
}

impl Origin {
    /// The origin of a project's own folder of specs.
    pub fn new(dialect: &'static Dialect) -> Self {
        Self {
            dialect,
            scope: Scope::Project,
            layer: Layer::default(),
            layout: Layout::Tree,
            below: String::new(),
            plugin: None,
            is_link: false,
            name_clashes: false,
        }
    }

    pub fn file_name(&self) -> &str {
        self.below.rsplit('/').next().unwrap_or_default()
    }

    /// The first folder below the spec folder. That of a skill is only the skill's name.
    pub fn subfolder(&self) -> Option<&str> {
        let (folder, _) = self.below.split_once('/')?;
        (self.layout != Layout::Skills).then_some(folder)
    }

    pub fn is_readme(&self) -> bool {
        self.file_name().eq_ignore_ascii_case("README.md")
    }

    /// A tool loads every file of a plugin's agents, whatever is in it.
    pub fn is_plugin_agent(&self) -> bool {
        self.plugin.is_some() && self.dialect.kind == Kind::Agent
    }

    /// The rules by which its tool loads the file. Those for a tool's own folders do not hold for
    /// plugins.
    pub fn loader(&self) -> Option<&'static Loader> {
        match self.plugin {
            Some(_) => None,
            None => self.dialect.loader.as_ref(),
        }
    }

    pub fn metadata_is_optional(&self) -> bool {
        self.dialect.metadata_is_optional || self.is_plugin_agent()
    }

    pub fn unnamed(&self) -> Unnamed {
        if self.is_plugin_agent() {
            return Unnamed::TakesFileId;
        }
        self.dialect.unnamed
    }

    /// The id of a spec that does not declare one.
    pub fn file_id(&self) -> String {
        let name = stem(self.file_name());
        match self.dialect.file_id {
            FileId::DistinctFileName if self.name_clashes => self.with_folders("--", name),
            FileId::FileName | FileId::DistinctFileName => name.into(),
            FileId::Path => strip_suffix(&self.below, ".md")
                .unwrap_or(&self.below)
                .into(),
            FileId::FolderName => self.below.rsplit('/').nth(1).unwrap_or(name).into(),
        }
    }

    /// The names, besides its id and its file name, by which a tool knows the spec `name`.
    pub fn aliases(&self, name: &str) -> Vec<String> {
        let mut aliases = Vec::new();
        if let Some(plugin) = &self.plugin {
            aliases.push(format!("{plugin}:{}", self.with_folders(":", name)));
        }
        match self.dialect.file_id {
            FileId::FileName => {}
            FileId::DistinctFileName => {
                aliases.push(self.with_folders("--", stem(self.file_name())));
            }
            FileId::Path | FileId::FolderName => aliases.push(self.file_id()),
        }
        aliases
    }

    /// The folders below the spec folder, and then `name`.
    fn with_folders(&self, separator: &str, name: &str) -> String {
        let folders = &self.below[..self.below.len() - self.file_name().len()];
        folders.replace('/', separator) + name
    }
}

/// A file's name less `.md`, `.agent.md` and the like, in any letter case.
pub fn stem(name: &str) -> &str {
    let suffixes = [".agent.md", ".md", ".agent.toml", ".toml"];
    let mut stems = suffixes.iter().filter_map(|it| strip_suffix(name, it));
    stems.find(|stem| !stem.is_empty()).unwrap_or(name)
}

/// Like `str::ends_with`, in any letter case.
pub fn has_suffix(text: &str, suffix: &str) -> bool {
    strip_suffix(text, suffix).is_some()
}

fn strip_suffix<'a>(text: &'a str, suffix: &str) -> Option<&'a str> {
    let (head, tail) = text.split_at_checked(text.len().checked_sub(suffix.len())?)?;
    tail.eq_ignore_ascii_case(suffix).then_some(head)
}
