//! Naming the keys in which two sets of settings differ.

use std::collections::BTreeSet;

use ralph_model::Settings;
use serde_json::{Value, json};

use crate::key::Key;

/// The dotted keys whose values differ, sorted. A table that only one side has counts as one key.
pub fn changed_keys(old: &Settings, new: &Settings) -> Vec<String> {
    let mut keys = Vec::new();
    compare(&Key::default(), &json!(old), &json!(new), &mut keys);
    keys
}

fn compare(key: &Key, old: &Value, new: &Value, keys: &mut Vec<String>) {
    if let (Value::Object(old_table), Value::Object(new_table)) = (old, new) {
        for name in old_table.keys().chain(new_table.keys()).collect::<BTreeSet<_>>() {
            compare(&key.join(name), &old[name], &new[name], keys);
        }
    } else if old != new {
        keys.push(key.to_string());
    }
}
