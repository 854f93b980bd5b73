//! How a tool's specs are described: where it keeps the files, and how it reads them.

pub mod loader;

use std::fmt;

use serde::{Serialize, Serializer};

use super::folder::UserFolder;
use crate::keyword::keyword_enum;
use loader::Loader;

/// The dialect of AIAD's specs, and of any folder that belongs to no tool. It alone may have a
/// fenced block, a `[meta]` table, and a list of capabilities in the prose.
pub static AIAD: Dialect = Dialect {
    name: "aiad",
    order: 0,
    sources: &[Source::new(".aiad/agents", Layout::Tree)],
    id_keys: &["id", "agent-id", "name"],
    ..Dialect::DEFAULT
};

/// The dialect of every skill, whichever tool's folder it is in. The folder that all tools share
/// is here, and each tool lists its own.
pub static SKILL: Dialect = Dialect {
    name: "skill",
    order: u8::MAX,
    kind: Kind::Skill,
    sources: &[Source::new(".agents/skills", Layout::Skills)],
    user_folder: Some(&UserFolder {
        variables: &[],
        default: ".agents",
    }),
    file_id: FileId::FolderName,
    metadata_is_optional: true,
    yaml: Yaml::QuotesLines,
    tools: Tools::Spaced,
    ..Dialect::DEFAULT
};

keyword_enum! {
    /// What a spec defines.
    #[derive(Default)]
    Kind {
        #[default]
        Agent = "agent",
        Skill = "skill",
    }
}

/// The conventions that a spec follows.
pub struct Dialect {
    pub name: &'static str,
    /// Dialects are listed and searched from the lowest. Of two skills with one id, the one that is
    /// found first counts.
    pub order: u8,
    pub kind: Kind,
    /// Where the specs are in a project, and in its subfolders.
    pub sources: &'static [Source],
    /// The folder with the specs that a user has in every project.
    pub user_folder: Option<&'static UserFolder>,
    /// Whether the user's agents win over a project's with the same id.
    pub user_wins: bool,
    /// How it marks plugins, whose format Claude Code has defined.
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
    /// Which files the tool loads, where that is known.
    pub loader: Option<Loader>,
}

impl Dialect {
    /// What a dialect starts from.
    pub const DEFAULT: Self = Self {
        name: "",
        order: 100,
        kind: Kind::Agent,
        sources: &[],
        user_folder: None,
        user_wins: false,
        plugins: None,
        built_in: &[],
        id_keys: &["name"],
        file_id: FileId::FileName,
        unnamed: Unnamed::TakesFileId,
        metadata_is_optional: false,
        yaml: Yaml::Unknown,
        tools: Tools::Listed,
        prose_key: None,
        loader: None,
    };

    /// Where the specs are in the user's folder. It is laid out as the tool's folder in a project
    /// is, so `.claude/agents` there is `agents` here.
    pub fn user_sources(&self) -> Vec<Source> {
        let mut sources = Vec::new();
        for source in self.sources {
            let (_, path) = source.path.split_once('/').unwrap_or(("", source.path));
            let source = Source::new(path, source.layout);
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
        sources
    }
}

/// A folder or a file that holds specs.
#[derive(PartialEq)]
pub struct Source {
    pub path: &'static str,
    pub layout: Layout,
}

#[derive(Clone, Copy, PartialEq)]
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

impl PartialEq for Dialect {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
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

/// The files that make a folder a tool's plugin, or a list of them.
#[derive(Clone, Copy)]
pub struct Plugins {
    pub manifest: &'static str,
    pub marketplace: &'static str,
    /// The list of those that its user has installed, by its path in the tool's folder.
    pub installed: Option<&'static str>,
}
