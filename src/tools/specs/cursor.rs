//! Cursor's specs. Which of them it loads is not known.

use super::{Layout, Rules, Source, UserSources};
use crate::tools::cursor;

pub static SPECS: Rules = Rules {
    name: "cursor",
    sources: &[
        Source::new(".cursor/agents", Layout::Tree),
        Source::new(".cursor/skills", Layout::Skills),
    ],
    user: Some(UserSources {
        folder: &cursor::TOOL.folder,
        sources: &[
            Source::new("agents", Layout::Tree),
            Source::new("skills", Layout::Skills),
        ],
        wins: false,
    }),
    ..Rules::DEFAULT
};
