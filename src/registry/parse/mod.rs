//! The first stage: the bytes of one file become a [`Spec`]. It never fails; a file that it cannot read is `unknown`.

mod block;
mod fields;
mod node;
mod recover;
mod yaml;

use std::borrow::Cow;

pub(super) use fields::SOURCES;

use super::spec::{Dialect, Problem, Spec, stem, strip_suffix};
use crate::{hash, text};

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
    read(bytes, origin).unwrap_or_else(|problem| Spec::unknown(origin.file_id(), origin.dialect, problem))
}

fn read(bytes: &[u8], origin: &Origin<'_>) -> Result<Spec, Problem> {
    if strip_suffix(origin.below, ".toml").is_some() {
        return Err(Problem::error("toml", 1, "a TOML spec, which tala does not read; write it as Markdown with YAML"));
    }
    let text = plain_text(bytes)?;
    let block = block::find(&text, origin.dialect)?;
    let mut problems = Vec::new();
    let repaired;
    let document = match yaml::load(block.yaml, block.line, &mut problems) {
        Ok(document) => document,
        Err(invalid) => {
            let warning;
            (repaired, warning) =
                recover::quote_description(&block).filter(|_| invalid.code != "limit").ok_or(invalid)?;
            problems = vec![warning];
            yaml::load(&repaired, block.line, &mut problems)?
        }
    };
    let mut spec = fields::map(&document, &text, origin, problems)?;
    let [before, after] = block.prose.map(|prose| hash::hash(prose.trim().as_bytes()));
    spec.body = format!("{:016x}", before.rotate_left(1) ^ after);
    Ok(spec)
}

/// The text of the file, with every kind of line end made a newline.
fn plain_text(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    let not_text = |line| Problem::error("encoding", line, "not UTF-8 or UTF-16 text; save it as UTF-8");
    let text = text::decode(bytes).map_err(not_text)?;
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text })
}

#[cfg(test)]
mod tests;
