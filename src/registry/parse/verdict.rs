//! Decides whether a spec's own tool loads it, by the rules in `tools`.
//!
//! A spec begins with `loads` true. Each check may make that false, with a warning, or unknown.

use super::document::{Document, Syntax};
use super::node::Node;
use super::text::Text;
use crate::registry::origin::Origin;
use crate::registry::spec::{Problem, Spec};
use crate::tools::specs::loader::{Key, Loader, Need, OtherKeys};
use crate::tools::specs::{Layout, Yaml};

const MOST_KEYS_NAMED: usize = 8;

/// Notes that its tool does not load `spec`. `why` has the cause and the mend.
pub fn refuse(spec: &mut Spec, line: usize, why: &str) {
    reject(spec, line, "does not load this", why);
}

fn reject(spec: &mut Spec, line: usize, effect: &str, why: &str) {
    let message = format!("{} {effect}: {why}", spec.dialect());
    spec.problems
        .push(Problem::warning("host_rejects", line, message));
    spec.loads = Some(false);
}

/// Notes that `spec` has something for which no rule is known.
fn doubt(spec: &mut Spec) {
    if spec.loads == Some(true) {
        spec.loads = None;
    }
}

/// The reasons for which the tool does not open the file at all.
pub fn path_faults(origin: &Origin, loader: &Loader) -> Vec<String> {
    let (name, extension) = (origin.file_name(), loader.extension);
    let mut faults = Vec::new();
    if !name.ends_with(extension) {
        let why = format!("it reads only files that end in `{extension}`; make it one");
        faults.push(why);
    }
    if let Some(prefix) = loader.skipped_prefix
        && name.starts_with(prefix)
    {
        let why = format!("it skips files that begin with `{prefix}`; rename it");
        faults.push(why);
    }
    if origin.layout == Layout::Flat && origin.subfolder().is_some() {
        faults.push("it does not look in subfolders; move the file up".into());
    }
    if origin.is_link && !loader.follows_links {
        faults.push("it does not follow symbolic links; copy the file here".into());
    }
    faults
}

/// Checks the path, the encoding and the syntax.
pub fn check_file(spec: &mut Spec, loader: &Loader, text: &Text<'_>, document: &Document<'_>) {
    for why in path_faults(&spec.origin, loader) {
        refuse(spec, 1, &why);
    }
    if loader.needs_valid_utf8
        && let Some(line) = text.bad_line
    {
        refuse(spec, line, "a byte is not UTF-8; save the file as UTF-8");
    }
    let yaml = spec.dialect().yaml;
    match syntax_fault(loader, yaml, text, document) {
        // Such a tool may go on without the frontmatter, and then has the agent by another id.
        Some(_) if yaml == Yaml::QuotesColons => doubt(spec),
        Some((line, why)) => refuse(spec, line, why),
        None => {}
    }
}

fn syntax_fault(
    loader: &Loader,
    yaml: Yaml,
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
    if loader.needs_exact_start && text.has_bom {
        return Some((1, "the file has a byte order mark; save it without one"));
    }
    if loader.needs_exact_start && !text.content.starts_with("---\n") {
        return Some((1, "a space follows the first `---`; remove it"));
    }
    if let Syntax::Invalid { line } = document.syntax {
        let why = "the frontmatter is invalid YAML; quote the value, or write it after `|`";
        return Some((line, why));
    }
    if yaml == Yaml::QuotesLines {
        return None;
    }
    let mut warnings = document.warnings.iter();
    let duplicate = warnings.find(|warning| warning.code == "duplicate_key")?;
    Some((duplicate.line, "a key is given twice; remove one"))
}

/// The keys that `metadata` may have, if it is that of a remote agent.
pub fn remote_keys(origin: &Origin, metadata: &Node) -> Option<&'static [Key]> {
    let remote = origin.loader()?.remote.as_ref()?;
    let has = |key: &&str| metadata.get_exact(key).is_some();
    remote.marks.iter().any(has).then_some(remote.keys)
}

/// Checks the keys and their values. `is_declared` says that the tool's settings name the spec.
pub fn check_keys(spec: &mut Spec, loader: &Loader, metadata: &Node, is_declared: bool) {
    if let Some(key) = loader.off_switch
        && let Some(switch) = metadata.get_exact(key)
        && switch.to_json() == true
    {
        let why = format!("`{key}` is true; remove that to turn the agent on");
        refuse(spec, switch.line, &why);
    }
    let keys = remote_keys(&spec.origin, metadata).unwrap_or(loader.keys);
    for Key { name, need, shape } in keys {
        if let Some(value) = metadata.get_exact(name) {
            if (shape.fits)(&value.to_typed_json()) {
                continue;
            }
            let why = format!("`{name}` must be {}; change it", shape.expected);
            if loader.bad_value_is_fatal {
                reject(spec, value.line, "does not start at all with this", &why);
            } else {
                refuse(spec, value.line, &why);
            }
        } else if *need == Need::Required || (*need == Need::RequiredAlone && !is_declared) {
            match metadata.get(name) {
                Some(value) => {
                    let why = format!("the key `{name}` has capitals; write it in lower case");
                    refuse(spec, value.line, &why);
                }
                None => refuse(
                    spec,
                    metadata.line,
                    &format!("there is no `{name}`; add one"),
                ),
            }
        }
    }
    check_other_keys(spec, loader.other_keys, metadata, keys);
}

fn check_other_keys(spec: &mut Spec, rule: OtherKeys, metadata: &Node, keys: &[Key]) {
    let mut refused = Vec::new();
    let mut first_line = usize::MAX;
    for (name, value) in metadata.pairs() {
        match rule {
            OtherKeys::Ignored => return,
            _ if keys.iter().any(|key| key.name == *name) => {}
            OtherKeys::RefusedAmong(known) if !known.contains(&name.as_str()) => doubt(spec),
            _ => {
                refused.push(format!("`{name:.64}`"));
                first_line = first_line.min(value.line);
            }
        }
    }
    if !refused.is_empty() {
        refused.truncate(MOST_KEYS_NAMED);
        let keys = refused.join(", ");
        let why = format!("it refuses keys that it does not know; remove {keys}");
        refuse(spec, first_line, &why);
    }
}
