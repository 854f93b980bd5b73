//! Decides whether a spec's own tool loads it, by the rules in `tools`.

use super::document::{Document, Syntax};
use super::node::Node;
use super::text::Text;
use crate::registry::origin::Origin;
use crate::registry::spec::{Problem, Spec};
use crate::tools::specs::loader::{Key, Loader, Need, OtherKeys, Schema};
use crate::tools::specs::{Dialect, Layout, Yaml};

const MOST_KEYS_NAMED: usize = 8;

/// The reasons for which a tool does not load one spec.
pub struct Verdict {
    dialect: &'static Dialect,
    loader: &'static Loader,
    refusals: Vec<Problem>,
    /// Whether the spec has something for which no rule is known.
    is_uncertain: bool,
}

impl Verdict {
    /// `None` if no rules are known. The rules for a tool's own folders do not hold for plugins.
    pub fn new(origin: &Origin) -> Option<Self> {
        let loader = origin.dialect.loader.as_ref()?;
        if origin.plugin.is_some() {
            return None;
        }
        Some(Self {
            dialect: origin.dialect,
            loader,
            refusals: Vec::new(),
            is_uncertain: false,
        })
    }

    pub fn is_refused(&self) -> bool {
        !self.refusals.is_empty()
    }

    /// Sets `loads`, and adds the warnings.
    pub fn apply(self, spec: &mut Spec) {
        spec.loads = match self.is_refused() {
            true => Some(false),
            false if self.is_uncertain => None,
            false => Some(true),
        };
        spec.problems.extend(self.refusals);
    }

    /// `why` has the cause and the mend.
    pub fn refuse(&mut self, line: usize, why: &str) {
        self.warn(line, format!("{} does not load this: {why}", self.dialect));
    }

    fn warn(&mut self, line: usize, message: String) {
        let warning = Problem::warning("host_rejects", line, message);
        self.refusals.push(warning);
    }

    /// Checks whether the tool opens the file at all.
    pub fn check_path(&mut self, origin: &Origin) {
        let name = origin.file_name();
        let extension = self.loader.extension;
        if !name.ends_with(extension) {
            let why = format!("it reads only files that end in `{extension}`; make it one");
            self.refuse(1, &why);
        }
        if let Some(prefix) = self.loader.skipped_prefix
            && name.starts_with(prefix)
        {
            let why = format!("it skips files that begin with `{prefix}`; rename it");
            self.refuse(1, &why);
        }
        if origin.layout == Layout::Flat && origin.subfolder().is_some() {
            self.refuse(1, "it does not look in subfolders; move the file up");
        }
        if origin.is_link && !self.loader.follows_links {
            self.refuse(1, "it does not follow symbolic links; copy the file here");
        }
    }

    /// Checks the encoding and the syntax.
    pub fn check_text(&mut self, text: &Text<'_>, document: &Document<'_>) {
        if self.loader.needs_valid_utf8
            && let Some(line) = text.bad_line
        {
            self.refuse(line, "a byte is not UTF-8; save the file as UTF-8");
        }
        let Some((line, why)) = self.syntax_fault(text, document) else {
            return;
        };
        if self.dialect.yaml == Yaml::QuotesColons {
            // Such a tool may go on without the frontmatter, and then has the agent by another id.
            self.is_uncertain = true;
        } else {
            self.refuse(line, why);
        }
    }

    fn syntax_fault(
        &self,
        text: &Text<'_>,
        document: &Document<'_>,
    ) -> Option<(usize, &'static str)> {
        if text.is_utf16 {
            return Some((1, "the file is UTF-16; save it as UTF-8"));
        }
        if text.has_only_cr {
            return Some((1, "its lines end in CR alone; save it with LF"));
        }
        if document.syntax == Syntax::NoYaml {
            return None;
        }
        if !text.content.starts_with("---") {
            return Some((1, "a blank line comes before `---`; remove it"));
        }
        if self.loader.needs_exact_start && text.has_bom {
            return Some((1, "the file has a byte order mark; save it without one"));
        }
        if self.loader.needs_exact_start && !text.content.starts_with("---\n") {
            return Some((1, "a space follows the first `---`; remove it"));
        }
        if let Syntax::Invalid { line } = document.syntax {
            let why = "the frontmatter is invalid YAML; quote the value, or write it after `|`";
            return Some((line, why));
        }
        if self.dialect.yaml == Yaml::QuotesLines {
            return None;
        }
        let mut warnings = document.warnings.iter();
        let duplicate = warnings.find(|warning| warning.code == "duplicate_key")?;
        Some((duplicate.line, "a key is given twice; remove one"))
    }

    /// The form of spec that `metadata` has.
    pub fn schema(&self, metadata: &Node) -> Option<&'static Schema> {
        let has = |key: &&str| metadata.get_exact(key).is_some();
        let mut schemas = self.loader.schemas.iter();
        schemas.find(|schema| schema.marks.is_empty() || schema.marks.iter().any(has))
    }

    /// Checks the keys and their values. `is_declared` says that the tool's settings name the spec.
    pub fn check_keys(&mut self, metadata: &Node, is_declared: bool) {
        if let Some(key) = self.loader.off_switch
            && let Some(switch) = metadata.get_exact(key)
            && switch.to_json() == true
        {
            let why = format!("`{key}` is true; remove that to turn the agent on");
            self.refuse(switch.line, &why);
        }
        let Some(schema) = self.schema(metadata) else {
            return;
        };
        for key in schema.keys {
            self.check_key(metadata, key, is_declared);
        }
        if schema.other_keys != OtherKeys::Ignored {
            self.check_other_keys(metadata, schema);
        }
    }

    fn check_key(&mut self, metadata: &Node, key: &Key, is_declared: bool) {
        let name = key.name;
        let Some(value) = metadata.get_exact(name) else {
            if key.need == Need::Optional || (key.need == Need::RequiredAlone && is_declared) {
                return;
            }
            match metadata.get(name) {
                Some(value) => {
                    let why = format!("the key `{name}` has capitals; write it in lower case");
                    self.refuse(value.line, &why);
                }
                None => self.refuse(metadata.line, &format!("there is no `{name}`; add one")),
            }
            return;
        };
        if (key.shape.fits)(&value.to_typed_json()) {
            return;
        }
        let why = format!("`{name}` must be {}; change it", key.shape.expected);
        if self.loader.bad_value_is_fatal {
            let message = format!("{} does not start at all with this: {why}", self.dialect);
            self.warn(value.line, message);
        } else {
            self.refuse(value.line, &why);
        }
    }

    fn check_other_keys(&mut self, metadata: &Node, schema: &Schema) {
        let mut refused = Vec::new();
        let mut first_line = usize::MAX;
        for (name, value) in metadata.pairs() {
            if schema.keys.iter().any(|key| key.name == *name) {
                continue;
            }
            if let OtherKeys::RefusedAmong(known) = schema.other_keys
                && !known.contains(&name.as_str())
            {
                self.is_uncertain = true;
                continue;
            }
            refused.push(format!("`{name:.64}`"));
            first_line = first_line.min(value.line);
        }
        if !refused.is_empty() {
            refused.truncate(MOST_KEYS_NAMED);
            let keys = refused.join(", ");
            let why = format!("it refuses keys that it does not know; remove {keys}");
            self.refuse(first_line, &why);
        }
    }
}
