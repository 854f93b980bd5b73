//! Reads the metadata of a Markdown or TOML file into a tree.

use super::block::{self, Block};
use super::keys::MARKER;
use super::node::{Content, Node};
use super::repair::{BareDescription, Repaired, mend_lines};
use super::text::Text;
use super::{toml, yaml};
use crate::registry::origin::{Origin, has_suffix};
use crate::registry::spec::{Problem, Severity};
use crate::tools::specs::Yaml;

pub struct Document<'a> {
    pub root: Node<'a>,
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
    Valid,
    /// It is valid once the dialect's own repairs are made. The first is on `line`.
    Tolerated {
        line: usize,
    },
    /// Only tala's repairs make it valid. The parser stopped at `line`.
    Invalid {
        line: usize,
    },
}

impl<'a> Document<'a> {
    pub fn new(root: Node<'a>) -> Self {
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
    if origin.dialect.reads_aiad_forms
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
    let found = if origin.dialect.reads_aiad_forms {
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
    let Some(unnested) = block.unnested() else {
        return read_block(&block, text, origin);
    };
    let inner = Block {
        yaml: &unnested,
        ..block
    };
    let document = read_block(&inner, text, origin)?;
    Ok(Document {
        root: document.root.detached(None),
        prose: block.prose,
        syntax: document.syntax,
        warnings: document.warnings,
    })
}

fn without_metadata<'a>(text: &'a str, origin: &Origin) -> Result<Document<'a>, Problem> {
    let message = if origin.dialect.reads_aiad_forms {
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

fn read_block<'a>(
    block: &Block<'a>,
    text: &Text<'_>,
    origin: &Origin,
) -> Result<Document<'a>, Problem> {
    let error = match yaml::load(block.yaml, block.line) {
        Ok((root, mut warnings)) => {
            let description = BareDescription::find(block);
            warnings.extend(description.and_then(|found| found.comment_warning(block)));
            return Ok(Document {
                root,
                prose: block.prose,
                syntax: Syntax::Valid,
                warnings,
            });
        }
        Err(error) if error.code == "invalid_yaml" => error,
        Err(error) => return Err(error),
    };
    let tolerance = origin.dialect.yaml;
    let mut syntax = Syntax::Invalid { line: error.line };
    let mut by_lines = None;
    if let Some(repaired) = mend_lines(block, tolerance) {
        // Such a tool's pattern for a line does not match a carriage return.
        let is_missed = tolerance == Yaml::QuotesLines && text.has_crlf && repaired.has_new_quotes;
        by_lines = read_repaired(block, repaired).ok();
        if by_lines.is_some() && tolerance != Yaml::Refuses && !is_missed {
            syntax = Syntax::Tolerated { line: error.line };
        }
    }
    // The lines of a dialogue may pass for keys, but they are meant as part of the description.
    let description = BareDescription::find(block)
        .filter(|found| by_lines.is_none() || found.has_dialogue(block));
    let mut document = match description.and_then(|found| found.quote(block, error.line)) {
        Some(repaired) => read_quoted_description(block, repaired, tolerance)?,
        None => by_lines.ok_or(error)?,
    };
    document.syntax = syntax;
    Ok(document)
}

/// Reads a block whose description has been quoted, and which may have other slips.
fn read_quoted_description<'a>(
    block: &Block<'a>,
    mut repaired: Repaired,
    tolerance: Yaml,
) -> Result<Document<'a>, Problem> {
    let quoted = Block {
        yaml: &repaired.yaml,
        ..*block
    };
    if let Some(further) = mend_lines(&quoted, tolerance) {
        repaired.yaml = further.yaml;
        repaired.warnings.extend(further.warnings);
    }
    read_repaired(block, repaired)
}

fn read_repaired<'a>(block: &Block<'a>, repaired: Repaired) -> Result<Document<'a>, Problem> {
    let (root, more_warnings) = yaml::load(&repaired.yaml, block.line)?;
    let mut warnings = repaired.warnings;
    warnings.extend(more_warnings);
    Ok(Document {
        root: root.detached(None),
        prose: block.prose,
        syntax: Syntax::Valid,
        warnings,
    })
}
