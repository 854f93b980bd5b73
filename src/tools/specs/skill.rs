//! Agent Skills. The folder that all tools share is here, and each tool lists its own.

use super::{FileId, Kind, Layout, Rules, Source, Tools, UserSources, Yaml};
use crate::tools::UserFolder;

pub static SPECS: Rules = Rules {
    name: "skill",
    kind: Kind::Skill,
    sources: &[Source::new(".agents/skills", Layout::Skills)],
    user: Some(UserSources {
        folder: &UserFolder {
            variables: &[],
            default: ".agents",
        },
        sources: &[Source::new("skills", Layout::Skills)],
        wins: false,
    }),
    file_id: FileId::FolderName,
    metadata_is_optional: true,
    yaml: Yaml::QuotesLines,
    tools: Tools::Spaced,
    ..Rules::DEFAULT
};
