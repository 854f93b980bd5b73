//! What changed between two readings of one spec.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::parse::keys;
use super::stored::StoredSpec;

/// A field before and after.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Change {
    old: Value,
    new: Value,
}

impl Change {
    fn between(old: Option<&Value>, new: Option<&Value>) -> Option<Self> {
        let old = old.unwrap_or(&Value::Null);
        let new = new.unwrap_or(&Value::Null);
        (old != new).then(|| Self {
            old: old.clone(),
            new: new.clone(),
        })
    }
}

/// The changed fields. An unmapped key is under its own name, and the prose, as a hash, is `body`.
pub fn changes(old: &StoredSpec, new: &StoredSpec) -> BTreeMap<String, Change> {
    let (old_fields, old_metadata) = fields_and_metadata(old);
    let (new_fields, new_metadata) = fields_and_metadata(new);
    let mut changes = BTreeMap::new();
    // A field that an earlier release did not store has not changed.
    for (field, old_value) in &old_fields {
        if let Some(change) = Change::between(Some(old_value), new_fields.get(field)) {
            changes.insert(field.clone(), change);
        }
    }
    let changed_fields = Vec::from_iter(changes.keys().cloned());
    for key in old_metadata.keys().chain(new_metadata.keys()) {
        if let Some(change) = Change::between(old_metadata.get(key), new_metadata.get(key))
            && says_more(key, &change, &changed_fields)
        {
            changes.entry(key.clone()).or_insert(change);
        }
    }
    changes
}

fn fields_and_metadata(spec: &StoredSpec) -> (Map<String, Value>, Map<String, Value>) {
    let mut fields = spec.fields();
    fields.insert("status".into(), spec.status.to_string().into());
    fields.insert("body".into(), spec.body.as_str().into());
    match fields.remove("metadata") {
        Some(Value::Object(metadata)) => (fields, metadata),
        _ => (fields, Map::new()),
    }
}

/// Whether the change of `key` holds something that the `changed_fields` do not already report.
fn says_more(key: &str, change: &Change, changed_fields: &[String]) -> bool {
    let mut is_field = false;
    let mut reported = Vec::new();
    for (field, paths) in keys::FIELDS {
        let is_changed = changed_fields.iter().any(|changed| changed == field);
        if is_changed && keys::contains(paths, key) {
            return false;
        }
        is_field |= field == key && keys::contains(paths, key);
        for (top, part) in paths.iter().filter_map(|path| path.split_once('.')) {
            if is_changed && top.eq_ignore_ascii_case(key) {
                reported.push(part);
            }
        }
    }
    // `tools: a, b` rewritten as a list is the same field. A map has more to it, such as the prompt
    // of a handoff.
    let is_mapped_whole = is_field && !["id", "name", "status"].contains(&key);
    if is_mapped_whole && is_flat(&change.old) && is_flat(&change.new) {
        return false;
    }
    reported.is_empty() || without(&change.old, &reported) != without(&change.new, &reported)
}

fn is_flat(value: &Value) -> bool {
    match value {
        Value::Array(items) => !items.iter().any(Value::is_object),
        other => !other.is_object(),
    }
}

/// `value` less these keys of it. No value at all is the same as an empty map.
fn without(value: &Value, parts: &[&str]) -> Value {
    let mut map = match value {
        Value::Object(map) => map.clone(),
        Value::Null => Map::new(),
        other => return other.clone(),
    };
    map.retain(|key, _| !keys::contains(parts, key));
    map.into()
}
