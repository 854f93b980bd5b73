//! Turns the bytes of one file into specs. It never fails: a file that it cannot read is `unknown`.
//!
//! `document` reads the metadata into a tree, `fields` maps that to an entry's fields, and
//! `verdict` decides whether the file's own tool loads it.

mod block;
mod document;
mod fields;
mod json;
pub mod keys;
mod limits;
mod lists;
mod node;
mod repair;
#[cfg(test)]
mod tests;
mod text;
mod toml;
mod tools;
mod verdict;
mod yaml;

pub use node::Node;

use super::origin::{Origin, has_suffix};
use super::spec::{Problem, Severity, Spec};
use crate::hash;
use crate::project::{NAME_LIMIT, check_name};
use crate::time::Timestamp;
use crate::tools::specs::{Unnamed, Yaml};
use document::Document;
use text::Text;

/// Each spec that shares a file has its own copy of the file's content.
const MOST_DECLARATIONS: usize = 32;

/// A spec, or a part of one, in a tool's settings file.
pub struct Declaration {
    pub id: String,
    pub metadata: Node,
    pub origin: Origin,
    /// The settings files that it is in. The first one wins.
    pub paths: Vec<String>,
    pub modified: Timestamp,
    /// The path of the file with the rest of the spec. Without one, it is the file with its id.
    pub named_file: Option<String>,
}

/// One spec of a file.
pub struct Parsed<'d> {
    pub spec: Spec,
    /// The declaration that is part of it.
    pub declaration: Option<&'d Declaration>,
    /// The hash of its own metadata, if the file is a list of specs.
    pub own_hash: Option<String>,
}

impl From<Spec> for Parsed<'_> {
    fn from(spec: Spec) -> Self {
        Self {
            spec,
            declaration: None,
            own_hash: None,
        }
    }
}

/// Reads a settings file or a manifest, which is TOML or JSON by its name.
pub fn settings(bytes: &[u8], name: &str) -> Result<Node, Problem> {
    let text = Text::decode(bytes);
    if let Some(problem) = text.encoding_error() {
        return Err(problem);
    }
    if has_suffix(name, ".toml") {
        return toml::load(&text.content);
    }
    let root = json::load(&text.content)?;
    if !root.is_map() {
        return Err(Problem::error("invalid_json", 1, "not a JSON object"));
    }
    Ok(root)
}

/// The specs in a file. Only a README can have none.
pub fn file<'d>(
    bytes: &[u8],
    origin: &Origin,
    declarations: &[&'d Declaration],
    keep_prose: bool,
) -> Vec<Parsed<'d>> {
    let text = Text::decode(bytes);
    if origin.is_readme() && written_id(&text, &["name"]).is_none() {
        return Vec::new();
    }
    let read = Document::read(&text, origin).and_then(|document| {
        let file = Reader {
            text: Some(&text),
            document: &document,
            origin,
            keep_prose,
        };
        file.specs(declarations)
    });
    read.unwrap_or_else(|problem| vec![unreadable(&text, origin, problem).into()])
}

/// The spec of a declaration for which no file was found.
pub fn declared(declaration: &Declaration, keep_prose: bool) -> Spec {
    let origin = &declaration.origin;
    let reader = Reader {
        text: None,
        document: &Document::new(Node::empty_map()),
        origin,
        keep_prose,
    };
    let id = Some(declaration.id.as_str());
    let mut spec = match reader.spec(&declaration.metadata, id) {
        Ok(spec) => spec,
        Err(problem) => return Spec::unknown(origin.file_id(), origin, problem),
    };
    if let Some(path) = &declaration.named_file {
        let why = format!("there is no file {path}; add it, or correct the path");
        verdict::refuse(&mut spec, declaration.metadata.line, &why);
    }
    spec
}

/// Makes specs of a document that could be read.
struct Reader<'a> {
    /// `None` for a spec that is all in a settings file.
    text: Option<&'a Text<'a>>,
    document: &'a Document<'a>,
    origin: &'a Origin,
    keep_prose: bool,
}

impl Reader<'_> {
    fn specs<'d>(&self, declarations: &[&'d Declaration]) -> Result<Vec<Parsed<'d>>, Problem> {
        let root = &self.document.root;
        let reads_lists = self.origin.loader().is_some_and(|it| it.remote.is_some());
        if reads_lists && !root.items().is_empty() {
            return root.items().iter().map(|item| self.listed(item)).collect();
        }
        let mut parsed = Vec::new();
        for &declaration in declarations {
            if declaration.named_file.is_none() && self.id(root, None)?.0 != declaration.id {
                continue;
            }
            if parsed.len() == MOST_DECLARATIONS {
                let message = format!("more than {MOST_DECLARATIONS} specs share this file");
                return Err(Problem::error("limit", 1, message));
            }
            let mut merged = if root.is_null() {
                Node::empty_map()
            } else {
                root.clone()
            };
            merged.fill_from(&declaration.metadata);
            parsed.push(Parsed {
                spec: self.spec(&merged, Some(&declaration.id))?,
                declaration: Some(declaration),
                own_hash: None,
            });
        }
        if parsed.is_empty() {
            parsed.push(self.spec(root, None)?.into());
        }
        Ok(parsed)
    }

    fn listed(&self, item: &Node) -> Result<Parsed<'static>, Problem> {
        let mut spec = self.spec(item, None)?;
        if verdict::remote_keys(self.origin, item).is_none() {
            let why = "a list may hold only remote agents; give this one a file of its own";
            verdict::refuse(&mut spec, item.line, why);
        }
        Ok(Parsed {
            spec,
            declaration: None,
            own_hash: Some(hash::hex(item.to_json().to_string().as_bytes())),
        })
    }

    /// `declared_id` is the id under which the tool's settings have the spec.
    fn spec(&self, metadata: &Node, declared_id: Option<&str>) -> Result<Spec, Problem> {
        let may_be_empty = declared_id.is_some() || self.origin.metadata_is_optional();
        let is_map_or_null = metadata.is_map() || metadata.is_null();
        if !is_map_or_null || (metadata.pairs().is_empty() && !may_be_empty) {
            let message = "no metadata; the file must have keys such as `name`";
            return Err(Problem::error("no_metadata", metadata.line, message));
        }
        let (id, id_line) = self.id(metadata, declared_id)?;
        let mut spec = Spec::new(id, self.origin);
        spec.id_line = id_line;
        spec.problems.clone_from(&self.document.warnings);
        let whole_text = self.text.map_or("", |text| &text.content);
        fields::fill(&mut spec, metadata, whole_text);
        self.take_prose(&mut spec, metadata);

        let is_described = spec.fields.description.is_some()
            || verdict::remote_keys(self.origin, metadata).is_some()
            || self.origin.dialect.built_in.contains(&spec.id.as_str()) && self.text.is_none();
        if !is_described {
            spec.problems.push(fields::missing_description(metadata));
        }
        if let Some(loader) = self.origin.loader() {
            spec.loads = Some(true);
            if let Some(text) = self.text {
                verdict::check_file(&mut spec, loader, text, self.document);
            }
            verdict::check_keys(&mut spec, loader, metadata, declared_id.is_some());
        } else if self.origin.is_plugin_agent() {
            spec.loads = Some(true);
        }
        Ok(spec)
    }

    /// The id, and the line of the key that gives it.
    fn id(
        &self,
        metadata: &Node,
        declared_id: Option<&str>,
    ) -> Result<(String, Option<usize>), Problem> {
        let dialect = self.origin.dialect;
        let mut written = lists::first_text(metadata, dialect.id_keys);
        // A tool that does not need the key ignores `Name`, and takes the id from the file.
        let is_unseen = |key: &&str| metadata.get_exact(key).is_none();
        let has_fallback = dialect.loader.is_some() && dialect.unnamed == Unnamed::TakesFileId;
        if self.text.is_none() || (has_fallback && dialect.id_keys.iter().all(is_unseen)) {
            written = None;
        }
        let (id, line) = match (written, declared_id) {
            (Some(written), _) => (written.name, written.line),
            (None, Some(declared)) => (declared.to_owned(), metadata.line),
            (None, None) if self.origin.unnamed() == Unnamed::TakesFileId => {
                return Ok((self.origin.file_id(), None));
            }
            (None, None) => {
                let message = format!(
                    "no `name`, which {dialect} specs require; add `name: {}`",
                    self.origin.file_id()
                );
                let line = metadata.get("name").unwrap_or(metadata).line;
                return Err(Problem::error("missing_name", line, message));
            }
        };
        if id.len() > NAME_LIMIT {
            let message = format!("the id is longer than the limit of {NAME_LIMIT} bytes");
            return Err(Problem::error("limit", line, message));
        }
        Ok((id, Some(line)))
    }

    /// Hashes the prose: the text around the metadata, else the value of the dialect's key for it.
    fn take_prose(&self, spec: &mut Spec, metadata: &Node) {
        let [before, mut after] = self.document.prose.map(str::trim);
        if after.is_empty()
            && let Some(key) = self.origin.dialect.prose_key
            && let Some(prose) = metadata.get_exact(key).and_then(Node::text)
        {
            after = prose;
            spec.fields.metadata.remove(key);
        }
        let hash = hash::hash(before.as_bytes()).rotate_left(1) ^ hash::hash(after.as_bytes());
        spec.body = format!("{hash:016x}");
        if self.keep_prose {
            spec.prose = [before, after].join("\n");
        }
    }
}

/// What follows the first of `id_keys` in the frontmatter, whether or not that is valid YAML.
fn written_id<'a>(text: &'a Text<'_>, id_keys: &[&str]) -> Option<&'a str> {
    let yaml = match block::aiad_metadata(&text.content) {
        Ok(found) => found?.yaml,
        Err(_) => &text.content,
    };
    let value = id_keys
        .iter()
        .find_map(|key| block::written_value(yaml, key))?;
    Some(value.trim_matches(['"', '\'']))
}

/// The entry of a file that cannot be read as a spec.
fn unreadable(text: &Text<'_>, origin: &Origin, mut problem: Problem) -> Spec {
    let dialect = origin.dialect;
    let code = problem.code.as_str();
    let is_invalid_yaml = code == "invalid_yaml";
    let lacks_metadata = matches!(code, "no_metadata" | "missing_name");
    let mut id = None;
    if !lacks_metadata {
        id = written_id(text, dialect.id_keys);
    }
    let loader = origin.loader();
    let is_skipped = loader.is_some_and(|loader| !verdict::path_faults(origin, loader).is_empty());
    let mut loads = None;
    if loader.is_some() && (is_skipped || lacks_metadata || code.starts_with("invalid_")) {
        loads = Some(false);
    }
    let drops_metadata = origin.is_plugin_agent() || dialect.yaml == Yaml::QuotesColons;
    let is_unnamed = lacks_metadata || (is_invalid_yaml && id.is_none());
    if drops_metadata && !is_skipped && (is_invalid_yaml || lacks_metadata) {
        problem.severity = Severity::Warning;
        problem.message += &format!(" ({dialect} loads the file without its metadata)");
        loads = Some(true);
        id = None;
    } else if is_unnamed && (is_skipped || origin.unnamed() == Unnamed::IsNotes) {
        problem.severity = Severity::Warning;
        problem.message += &format!(" ({dialect} takes the file for notes)");
    }
    // A slip elsewhere in the file should not orphan its agent, so a plain id is kept.
    let id = id.filter(|id| is_plain_id(id));
    let id = id.map_or_else(|| origin.file_id(), str::to_owned);
    Spec {
        loads,
        ..Spec::unknown(id, origin, problem)
    }
}

fn is_plain_id(id: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || " -_./".contains(c);
    id.chars().all(is_plain) && check_name("id", id).is_ok()
}
