//! How a tool's specs are described: where it keeps the files, and how it reads them.

mod aiad;
pub mod loader;
mod skill;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use serde::{Serialize, Serializer};

use super::{UserFolder, claude, codex, copilot, cursor, gemini, opencode};
use crate::keyword::{Keyword, keyword_enum};
use loader::Loader;

/// Whose conventions a spec follows. It dereferences to their [`Rules`].
#[derive(Clone, Copy)]
pub struct Dialect(&'static Rules);

impl Keyword for Dialect {
    const ALL: &[Self] = &[
        Self::AIAD,
        Self(&claude::SPECS),
        Self(&copilot::SPECS),
        Self(&opencode::SPECS),
        Self(&gemini::SPECS),
        Self(&cursor::SPECS),
        Self(&codex::SPECS),
        Self::SKILL,
    ];

    fn word(self) -> &'static str {
        self.0.name
    }
}

impl Dialect {
    /// The dialect of a folder that belongs to no tool.
    pub const AIAD: Self = Self(&aiad::SPECS);
    /// The dialect of every skill, whichever tool's folder it is in.
    pub const SKILL: Self = Self(&skill::SPECS);

    pub(super) const fn new(rules: &'static Rules) -> Self {
        Self(rules)
    }

    /// Unlike a dereference, this outlives the handle.
    pub fn rules(self) -> &'static Rules {
        self.0
    }
}

keyword_enum! {
    /// What a spec defines.
    Kind {
        Agent = "agent",
        Skill = "skill",
    }
}

#[allow(clippy::derivable_impls, reason = "the macro derives no default")]
impl Default for Kind {
    fn default() -> Self {
        Self::Agent
    }
}

/// All that is particular to one dialect.
pub struct Rules {
    pub name: &'static str,
    pub kind: Kind,
    /// Where the specs are in a project, and in its subfolders.
    pub sources: &'static [Source],
    pub user: Option<UserSources>,
    pub plugins: Option<Plugins>,
    /// The agents that the tool provides without a file.
    pub built_in: &'static [&'static str],
    /// The keys that give the id. The first that is present counts.
    pub id_keys: &'static [&'static str],
    /// The id of a spec that has none of those keys.
    pub file_id: FileId,
    pub unnamed: Unnamed,
    /// Whether a Markdown file with no frontmatter is a spec all the same.
    pub metadata_is_optional: bool,
    pub yaml: Yaml,
    pub tools: Tools,
    /// The key that holds the prose in TOML or JSON.
    pub prose_key: Option<&'static str>,
    /// Whether AIAD's forms are read: a fenced block, a `[meta]` table, and a list of capabilities
    /// in the prose.
    pub reads_aiad_forms: bool,
    /// Which files the tool loads, where that is known.
    pub loader: Option<Loader>,
}

impl Rules {
    /// What a dialect's rules start from.
    pub const DEFAULT: Self = Self {
        name: "",
        kind: Kind::Agent,
        sources: &[],
        user: None,
        plugins: None,
        built_in: &[],
        id_keys: &["name"],
        file_id: FileId::FileName,
        unnamed: Unnamed::TakesFileId,
        metadata_is_optional: false,
        yaml: Yaml::Unknown,
        tools: Tools::Listed,
        prose_key: None,
        reads_aiad_forms: false,
        loader: None,
    };
}

/// A folder or a file that holds specs.
#[derive(Clone, Copy)]
pub struct Source {
    pub path: &'static str,
    pub layout: Layout,
}

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub enum Layout {
    /// A file for each spec, in the folder or below it.
    Tree,
    /// The same, but the tool does not look in subfolders.
    Flat,
    /// `NAME/SKILL.md` for each skill.
    Skills,
    /// A settings file, in which `key` maps ids to specs.
    Settings {
        key: &'static str,
        /// The key by which such a spec names a file with the rest of it. Without one, the rest is
        /// in the file that has the same id.
        file_key: Option<&'static str>,
    },
}

impl Source {
    pub const fn new(path: &'static str, layout: Layout) -> Self {
        Self { path, layout }
    }
}

/// The specs that a user has in every project.
pub struct UserSources {
    pub folder: &'static UserFolder,
    /// Relative to `folder`.
    pub sources: &'static [Source],
    /// Whether they win over a project's specs with the same id.
    pub wins: bool,
}

/// The files that describe plugins.
pub struct Plugins {
    /// In a plugin's folder.
    pub manifest: &'static str,
    /// In a repository of several plugins.
    pub marketplace: &'static str,
    /// The list of installed plugins, in the user's folder.
    pub installed: &'static str,
    /// The settings that turn plugins on, in the user's folder.
    pub user_settings: &'static str,
    /// The same in a project. A later file overrides an earlier one.
    pub project_settings: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq)]
pub enum FileId {
    /// The file's name, less its extension.
    FileName,
    /// The same, but `sub--name` where another file has that name.
    DistinctFileName,
    /// The path below the spec folder, less its extension.
    Path,
    /// The name of the folder that the file is in.
    FolderName,
}

/// What becomes of a file that declares no id.
#[derive(Clone, Copy, PartialEq)]
pub enum Unnamed {
    TakesFileId,
    IsAnError,
    /// The tool takes it for notes, and passes over it.
    IsNotes,
}

/// What the tool makes of invalid YAML.
#[derive(Clone, Copy, PartialEq)]
pub enum Yaml {
    Unknown,
    Refuses,
    /// It quotes the values that hold a colon. If that does not help, it ignores the frontmatter.
    QuotesColons,
    /// It quotes one-line values that hold YAML's punctuation, and allows tabs for indentation.
    QuotesLines,
}

/// How a spec says which tools its agent may use.
#[derive(Clone, Copy, PartialEq)]
pub enum Tools {
    /// By a list, or by names between commas.
    Listed,
    /// The same, and spaces also separate names.
    Spaced,
    /// By a map of switches. A tool that it does not name stays on.
    Switched,
    /// It cannot; `tools` means something else.
    Never,
}

impl Deref for Dialect {
    type Target = Rules;

    fn deref(&self) -> &Rules {
        self.0
    }
}

impl PartialEq for Dialect {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Dialect {}

impl Hash for Dialect {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl Serialize for Dialect {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}
