//! What changed between two readings of one spec.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::parse::SOURCES;
use super::spec::Spec;

/// A field before and after.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Change {
    old: Value,
    new: Value,
}

/// The changed fields; an unmapped key under its own name, and the prose, by its hash, as `body`.
pub fn changes(old: &Spec, new: &Spec) -> BTreeMap<String, Change> {
    let view = |spec: &Spec| {
        let mut view = json!(spec.fields);
        (view["status"], view["body"]) = (json!(spec.status), json!(spec.body));
        view
    };
    let (before, after) = (view(old), view(new));
    let mut changes = BTreeMap::new();
    for field in SOURCES
        .iter()
        .map(|&(field, _)| field)
        .chain(["body"])
        .filter(|&field| before[field] != after[field])
    {
        changes.insert(
            field.to_owned(),
            Change {
                old: before[field].clone(),
                new: after[field].clone(),
            },
        );
    }
    let mapped: Vec<String> = changes.keys().cloned().collect();
    for key in old
        .fields
        .metadata
        .keys()
        .chain(new.fields.metadata.keys())
        .collect::<BTreeSet<_>>()
    {
        let (old, new) = (&before["metadata"][key], &after["metadata"][key]);
        if old != new && says_more(key, old, new, &mapped) {
            changes.entry(key.clone()).or_insert_with(|| Change {
                old: old.clone(),
                new: new.clone(),
            });
        }
    }
    changes
}

/// Whether the change of `key` holds something that the `changed` fields do not already tell.
fn says_more(key: &str, old: &Value, new: &Value, changed: &[String]) -> bool {
    let (mut whole, mut parts) = (Vec::new(), Vec::new());
    for (field, path) in SOURCES
        .iter()
        .flat_map(|&(field, paths)| paths.iter().map(move |&path| (field, path)))
    {
        let told = changed.iter().any(|changed| changed == field);
        match path.split_once('.') {
            None if path.eq_ignore_ascii_case(key) => whole.push((field, told)),
            Some((top, part)) if told && top.eq_ignore_ascii_case(key) => parts.push(part),
            _ => {}
        }
    }
    if whole.iter().any(|&(_, told)| told) {
        return false;
    }
    // `tools: a, b` rewritten as a list is the same field. Maps have more to them, such as a handoff's prompt.
    let is_flat = |value: &Value| {
        !value.is_object()
            && !value
                .as_array()
                .is_some_and(|list| list.iter().any(Value::is_object))
    };
    if whole
        .iter()
        .any(|&(field, _)| field == key && !["id", "name", "status"].contains(&key))
        && is_flat(old)
        && is_flat(new)
    {
        return false;
    }
    let rest = |value: &Value| match value {
        Value::Object(map) if !parts.is_empty() => {
            let others = map
                .iter()
                .filter(|(key, _)| !parts.iter().any(|part| part.eq_ignore_ascii_case(key)));
            others
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()
        }
        Value::Null if !parts.is_empty() => json!({}),
        other => other.clone(),
    };
    rest(old) != rest(new)
}
