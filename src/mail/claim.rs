//! The answers that a waiting command is going to print, and other readers therefore leave alone.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::Result;
use crate::os::files;
use crate::time::Timestamp;

const LIMIT: usize = 16 << 20;

/// A new file is unlocked for a moment. After so long, an unlocked one is that of a killed command.
const NEW: Duration = Duration::from_secs(60);

/// `AGENT.TIME.RANDOM.claim`, with the refs of the questions. It counts only while it is locked.
pub struct Claim {
    path: PathBuf,
    file: File,
}

/// What the other commands of one agent have claimed.
#[derive(Default)]
pub struct Claimed {
    questions: HashSet<String>,
    /// Whether one of them is still sending its questions, which may have been answered already.
    is_sending: bool,
}

impl Claim {
    /// `base` is the path that the agent's files begin with.
    pub(super) fn new(base: &Path) -> Result<Self> {
        let (now, random) = (Timestamp::now().millis(), files::random_hex()?);
        let path = files::with_suffix(base, &format!(".{now}.{random}.claim"));
        let file = files::lock(&path, NEW)?;
        Ok(Self { path, file })
    }

    pub(super) fn name_questions<'a>(&self, refs: impl Iterator<Item = &'a str>) {
        // If this fails, the claim goes on covering every answer.
        let _ = (&self.file).write_all(Vec::from_iter(refs).join(" ").as_bytes());
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Claimed {
    /// For a reader with a claim of its `own`, only the earlier ones count.
    pub fn read(base: &Path, own: Option<&Claim>) -> Self {
        let mut claimed = Self::default();
        let prefix = files::with_suffix(base, ".");
        for path in files::children(base.parent().unwrap_or(base)) {
            let name = path.as_os_str().as_encoded_bytes();
            if !name.starts_with(prefix.as_os_str().as_encoded_bytes())
                || !name.ends_with(b".claim")
                || own.is_some_and(|it| path >= it.path)
            {
                continue;
            }
            if files::is_locked(&path) {
                let refs = files::read(&path, LIMIT).unwrap_or_default();
                claimed.is_sending |= refs.is_empty() && own.is_none();
                let refs = String::from_utf8_lossy(&refs);
                claimed
                    .questions
                    .extend(refs.split_whitespace().map(Into::into));
            } else if files::age(&path) > NEW {
                let _ = fs::remove_file(path);
            }
        }
        claimed
    }

    /// Whether the outcome of the question with this ref is another command's to tell.
    pub fn has(&self, question: &str) -> bool {
        self.is_sending || self.questions.contains(question)
    }
}
