//! Compares new JSON with old. The new may have keys that the old lacks, at any depth.

use std::mem::discriminant;

use serde_json::Value;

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
