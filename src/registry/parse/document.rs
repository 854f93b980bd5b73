//! Reads the metadata of a Markdown or TOML file into a tree.

use super::block::{self, Block};
use super::keys::MARKER;
use super::node::{Content, Node};
use super::repair::{BareDescription, mend_lines};
use super::text::Text;
use super::{toml, yaml};
use crate::registry::origin::{Origin, has_suffix};
use crate::registry::spec::{Problem, Severity};
use crate::tools::specs::{AIAD, Yaml};

pub struct Document<'a> {
    pub root: Node,
    /// The text before and after the metadata.
    pub prose: [&'a str; 2],
    pub syntax: Syntax,
    pub warnings: Vec<Problem>,
}

/// How the metadata was written.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// There is no frontmatter, or it is not YAML.
    NoYaml,
    /// It is valid, at least once the dialect's own repairs are made.
    Valid,
    /// Only tala's repairs make it valid. The parser stopped at `line`.
    Invalid { line: usize },
}

impl<'a> Document<'a> {
    pub fn new(root: Node) -> Self {
        Self {
            root,
            prose: ["", ""],
            syntax: Syntax::NoYaml,
            warnings: Vec::new(),
        }
    }

    pub fn read(text: &'a Text<'_>, origin: &Origin) -> Result<Self, Problem> {
        let mut document = if has_suffix(&origin.below, ".toml") {
            read_toml(text, origin)?
        } else {
            read_markdown(text, origin)?
        };
        // A stray byte that got this far is in the prose, or is one that the tool reads past.
        if let Some(mut problem) = text.encoding_error() {
            problem.severity = Severity::Warning;
            document.warnings.push(problem);
        }
        if let Some(nested) = document.root.get(MARKER)
            && !nested.pairs().is_empty()
        {
            document.root = nested.clone();
        }
        Ok(document)
    }
}

fn read_toml<'a>(text: &'a Text<'_>, origin: &Origin) -> Result<Document<'a>, Problem> {
    if let Some(problem) = text.encoding_error() {
        return Err(problem);
    }
    let mut root = toml::load(&text.content)?;
    if origin.dialect == &AIAD
        && let Content::Map(pairs) = &mut root.content
        && let Some(index) = pairs.iter().position(|(key, _)| key == "meta")
        && pairs[index].1.is_map()
    {
        let (_, meta) = pairs.remove(index);
        pairs.extend_from_slice(meta.pairs());
    }
    Ok(Document::new(root))
}

fn read_markdown<'a>(text: &'a Text<'_>, origin: &Origin) -> Result<Document<'a>, Problem> {
    let found = if origin.dialect == &AIAD {
        block::aiad_metadata(&text.content)
    } else {
        block::frontmatter(&text.content)
    };
    if let Some(problem) = text.encoding_error() {
        let loader = origin.dialect.loader.as_ref();
        let tool_reads_on = loader.is_some_and(|loader| !loader.needs_valid_utf8);
        let is_in_prose = |block: &Block<'_>| !block.yaml.contains(char::REPLACEMENT_CHARACTER);
        if !matches!(&found, Ok(Some(block)) if tool_reads_on || is_in_prose(block)) {
            return Err(problem);
        }
    }
    let Some(block) = found? else {
        return without_metadata(&text.content, origin);
    };
    let unnested = block.unnested();
    let inner = Block {
        yaml: unnested.as_deref().unwrap_or(block.yaml),
        ..block
    };
    let mut document = read_block(&inner, text, origin)?;
    // In a list of specs, the prose is part of none of them.
    if !document.root.is_list() {
        document.prose = block.prose;
    }
    Ok(document)
}

fn without_metadata<'a>(text: &'a str, origin: &Origin) -> Result<Document<'a>, Problem> {
    let message = if origin.dialect == &AIAD {
        "no metadata; add frontmatter, or a fenced YAML block with `agent-spec:`"
    } else if text.trim_start().starts_with("```") {
        "no metadata, because the file begins with a code fence; remove the fence"
    } else if origin.metadata_is_optional() && !text.trim().is_empty() {
        return Ok(Document {
            prose: ["", text],
            ..Document::new(Node::empty_map())
        });
    } else {
        "no metadata; begin the file with YAML between `---` lines, or move it out of this folder"
    };
    Err(Problem::error("no_metadata", 1, message))
}

/// Reads the YAML of `block`, with repairs if it needs them. The result has no prose.
fn read_block(
    block: &Block<'_>,
    text: &Text<'_>,
    origin: &Origin,
) -> Result<Document<'static>, Problem> {
    let description = BareDescription::find(block);
    let error = match read_yaml(block.yaml, block.line, Vec::new()) {
        Ok(mut document) => {
            let warning = description.and_then(|found| found.comment_warning());
            document.warnings.extend(warning);
            return Ok(document);
        }
        Err(error) if error.code == "invalid_yaml" => error,
        Err(error) => return Err(error),
    };
    let tolerance = origin.dialect.yaml;
    let mut syntax = Syntax::Invalid { line: error.line };
    let mut by_lines = None;
    if let Some(repaired) = mend_lines(block, tolerance) {
        // A tool that quotes lines does not do so where they end in a carriage return.
        let is_missed = tolerance == Yaml::QuotesLines && text.has_crlf && repaired.has_new_quotes;
        by_lines = read_yaml(&repaired.yaml, block.line, repaired.warnings).ok();
        if by_lines.is_some() && tolerance != Yaml::Refuses && !is_missed {
            syntax = Syntax::Valid;
        }
    }
    // The lines of a dialogue may pass for keys, but they are meant as part of the description.
    let description = description.filter(|found| by_lines.is_none() || found.has_dialogue());
    let document = match description.and_then(|found| found.quote(error.line)) {
        Some(mut repaired) => {
            // The other lines may have slips of their own.
            let quoted = Block {
                yaml: &repaired.yaml,
                ..*block
            };
            if let Some(further) = mend_lines(&quoted, tolerance) {
                repaired.yaml = further.yaml;
                repaired.warnings.extend(further.warnings);
            }
            read_yaml(&repaired.yaml, block.line, repaired.warnings)?
        }
        None => by_lines.ok_or(error)?,
    };
    Ok(Document { syntax, ..document })
}

/// Reads `text`, which begins on `line`. `warnings` are those of the repairs that were made to it.
fn read_yaml(
    text: &str,
    line: usize,
    mut warnings: Vec<Problem>,
) -> Result<Document<'static>, Problem> {
    let (root, more_warnings) = yaml::load(text, line)?;
    warnings.extend(more_warnings);
    Ok(Document {
        syntax: Syntax::Valid,
        warnings,
        ..Document::new(root)
    })
}
