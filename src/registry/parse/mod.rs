//! The first stage: the bytes of one file become a [`Spec`]. It never fails; a file that it cannot read is `unknown`.

mod block;
mod fields;
mod node;
mod recover;
mod yaml;

use std::borrow::Cow;

pub(super) use fields::SOURCES;

use super::spec::{Dialect, Problem, Severity, Spec, stem, strip_suffix};
use crate::{hash, text};
use block::Block;

/// What a file's place says about it.
pub struct Origin<'a> {
    pub dialect: Dialect,
    /// The path below the spec folder.
    pub below: &'a str,
}

impl Origin<'_> {
    /// The id of a spec that does not declare one.
    pub fn file_id(&self) -> String {
        match self.dialect {
            Dialect::Opencode => strip_suffix(self.below, ".md").unwrap_or(self.below).into(),
            _ => stem(self.below).into(),
        }
    }
}

pub fn parse(bytes: &[u8], origin: &Origin<'_>) -> Spec {
    let unknown = |id: Option<String>, problem| {
        Spec::unknown(
            id.unwrap_or_else(|| origin.file_id()),
            origin.dialect,
            problem,
        )
    };
    if strip_suffix(origin.below, ".toml").is_some() {
        return unknown(
            None,
            Problem::error(
                "toml",
                1,
                "a TOML spec, which tala does not read; write it as Markdown with YAML",
            ),
        );
    }
    let (text, bad_line) = plain_text(bytes);
    let not_text = bad_line.map(|line| {
        Problem::error(
            "encoding",
            line,
            "not UTF-8 or UTF-16 text; save it as UTF-8",
        )
    });
    let found = block::find(&text, origin.dialect);
    let unnested = found.as_ref().ok().and_then(Block::unnested);
    match (
        found.map(|block| Block {
            yaml: unnested.as_deref().unwrap_or(block.yaml),
            ..block
        }),
        not_text,
    ) {
        (Ok(block), Some(problem)) if block.yaml.contains(char::REPLACEMENT_CHARACTER) => {
            unknown(None, problem)
        }
        // A stray byte in the prose harms nothing that tala reads.
        (Ok(block), not_text) => match read(&block, &text, origin) {
            Ok(mut spec) => {
                spec.problems.extend(not_text.map(|problem| Problem {
                    severity: Severity::Warning,
                    ..problem
                }));
                spec
            }
            Err(problem) => unknown(fields::guess_id(&block, origin.dialect), problem),
        },
        (Err(problem), not_text) => unknown(None, not_text.unwrap_or(problem)),
    }
}

fn read(block: &Block<'_>, text: &str, origin: &Origin<'_>) -> Result<Spec, Problem> {
    let mut problems = Vec::from_iter(recover::cut_by_comment(block));
    let repaired;
    let document = match yaml::load(block.yaml, block.line, &mut problems) {
        Ok(document) => document,
        Err(invalid) => {
            let warning;
            (repaired, warning) = recover::quote_description(block, &invalid).ok_or(invalid)?;
            problems = vec![warning];
            yaml::load(&repaired, block.line, &mut problems)?
        }
    };
    let mut spec = fields::map(&document, text, origin, problems)?;
    let [before, after] = block.prose.map(|prose| hash::hash(prose.trim().as_bytes()));
    spec.body = format!("{:016x}", before.rotate_left(1) ^ after);
    Ok(spec)
}

/// The text of the file with every kind of line end made a newline, and the first line that is no text, if any.
fn plain_text(bytes: &[u8]) -> (Cow<'_, str>, Option<usize>) {
    let (mut text, is_lossy) =
        text::decode(bytes).map_or_else(|lossy| (lossy.into(), true), |text| (text, false));
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    let bad_line = is_lossy
        .then(|| text::line_of(&text, char::REPLACEMENT_CHARACTER))
        .flatten();
    (text, bad_line)
}

#[cfg(test)]
mod tests;
