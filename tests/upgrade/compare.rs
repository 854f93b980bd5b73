//! Compares new output with old. New JSON may have keys that the old lacks, at any depth.

use std::mem::discriminant;

use serde_json::Value;

/// The keys whose values differ between any two runs of a daemon, and the one that is meant to rise.
const VOLATILE: [&str; 5] = ["api_revision", "instance", "pid", "port", "uptime_seconds"];

/// The last id that the release has given in a workspace. Copies take some of those that follow.
const LAST_STORED_ID: u64 = 4;

/// `value` without what differs between two runs of one build, in a workspace at `root`.
pub fn steady_json(value: &Value, root: &str) -> Value {
    match value {
        Value::String(text) if is_time(text) => "TIME".into(),
        Value::String(text) => text.replace(root, "ROOT").into(),
        Value::Array(items) => items.iter().map(|item| steady_json(item, root)).collect(),
        Value::Object(object) => {
            let steady = object
                .iter()
                .filter(|(key, _)| !VOLATILE.contains(&key.as_str()));
            steady
                .map(|(key, value)| match value.as_u64() {
                    Some(id) if key == "id" && id > LAST_STORED_ID => (key, "NEW".into()),
                    _ => (key, steady_json(value, root)),
                })
                .collect()
        }
        other => other.clone(),
    }
}

/// The same for lines of text, with one space between their words.
pub fn steady_lines(text: &str, root: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for line in text.replace(root, "ROOT").lines() {
        let line = line.split_once(" (pid ").map_or(line, |(start, _)| start);
        let mut words: Vec<String> = Vec::new();
        for word in line.split_whitespace() {
            if word.trim_end_matches([',', ')']) == "ago" {
                words.pop();
            }
            words.push(match id_in(word) {
                _ if is_time(word.trim_end_matches(',')) => "TIME".into(),
                Some(id) if id > LAST_STORED_ID => "#NEW".into(),
                Some(id) => format!("#{id}"),
                None => word.into(),
            });
        }
        lines.push(words.join(" "));
    }
    lines
}

/// The id that `word` names, as `#3` or as a ref.
fn id_in(word: &str) -> Option<u64> {
    let in_ref = || Some(word.split_once('-').filter(|it| it.1.len() == 10)?.0);
    word.strip_prefix('#').or_else(in_ref)?.parse().ok()
}

fn is_time(text: &str) -> bool {
    humantime::parse_rfc3339(text).is_ok()
}

/// Asserts that `new` has every key of `old`, with a value of the same type.
pub fn assert_same_keys(old: &Value, new: &Value, what: &str) {
    compare(old, new, what, |old, new| {
        discriminant(old) == discriminant(new)
    });
}

/// Asserts that `new` has every key of `old`, with the same value.
pub fn assert_same_values(old: &Value, new: &Value, what: &str) {
    compare(old, new, what, |old, new| old == new);
}

fn compare(old: &Value, new: &Value, path: &str, agree: fn(&Value, &Value) -> bool) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, old_value) in old {
                let Some(new_value) = new.get(key) else {
                    panic!("{path}: the key {key} is gone");
                };
                compare(old_value, new_value, &format!("{path}/{key}"), agree);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            assert_eq!(new.len(), old.len(), "{path}: was {old:?}, is {new:?}");
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(old, new, &format!("{path}/{index}"), agree);
            }
        }
        _ => assert!(agree(old, new), "{path}: was {old}, is {new}"),
    }
}
