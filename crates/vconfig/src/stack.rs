//! Collecting layers, and recording those that a later call may lack.

use ralph_model::{CallLayers, SignoffMode, Table};
use serde_json::Value;

use crate::edit::overlay;
use crate::layer::Layer;

/// The key that a plan or a repository may tighten, and never loosen.
pub(crate) const SIGNOFF: &str = "signoff";

pub(crate) fn signoff(value: Option<&Value>) -> Option<SignoffMode> {
    value?.as_str()?.parse().ok()
}

/// Layers from the weakest to the strongest.
pub(crate) struct Stack<'a> {
    earlier: &'a CallLayers,
    pub(crate) layers: Vec<Layer>,
    /// The earlier calls' layers, overlaid by this call's.
    pub(crate) call_layers: CallLayers,
    /// The lists that a plan's front matter replaces, each with what it held.
    pub(crate) replaced: Vec<(&'static str, Value)>,
}

impl<'a> Stack<'a> {
    pub(crate) fn new(defaults: Layer, earlier: &'a CallLayers) -> Self {
        Self { earlier, layers: vec![defaults], call_layers: earlier.clone(), replaced: Vec::new() }
    }

    /// A top-level key's value, as the layers so far give it.
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.layers.iter().rev().find_map(|layer| layer.table.get(key))
    }

    /// Adds layers that every call reads. They cannot override what an earlier call had in force.
    pub(crate) fn push_ambient(&mut self, layers: impl IntoIterator<Item = Layer>) {
        for mut layer in layers {
            remove_keys(&mut layer.table, &self.earlier.overrides);
            remove_keys(&mut self.call_layers.overrides, &layer.table);
            self.layers.push(layer);
        }
    }

    /// Adds this call's `layers`, over what earlier calls gave under the same `name`. The name is
    /// stored with plans, so it must never change.
    pub(crate) fn push_call(&mut self, name: &str, layers: impl IntoIterator<Item = Layer>) {
        if let Some(table) = self.earlier.tables.get(name) {
            self.layers.push(Layer::new(format!("{name} of an earlier call"), table.clone()));
        }
        for layer in layers {
            let CallLayers { tables, overrides, .. } = &mut self.call_layers;
            overlay(tables.entry(name.to_owned()).or_default(), layer.table.clone());
            overlay(overrides, layer.table.clone());
            self.layers.push(layer);
        }
    }

    /// Adds a plan's front matter. Its `signoff` is only the least that is asked, in this call and
    /// in later ones, since a plan may come from anyone.
    pub(crate) fn push_plan(&mut self, layer: Option<Layer>) {
        let (first, least) = (self.layers.len(), signoff(self.get(SIGNOFF)));
        let users_own = self.call_layers.overrides.remove_entry(SIGNOFF);
        self.push_call("front matter", layer);
        self.call_layers.overrides.remove(SIGNOFF);
        self.call_layers.overrides.extend(users_own);
        for layer in &mut self.layers[first..] {
            layer.table.retain(|key, value| key != SIGNOFF || signoff(Some(value)) >= least);
        }
    }
}

/// Removes from the layer `table` every setting that the layer `other` sets.
fn remove_keys(table: &mut Table, other: &Table) {
    if other.contains_key("provider") || other.contains_key("providers") {
        table.remove("provider");
        table.remove("providers");
    }
    remove_leaves(table, other);
}

fn remove_leaves(table: &mut Table, other: &Table) {
    for (key, value) in other {
        match (table.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(other)) => remove_leaves(inner, other),
            _ => drop(table.remove(key)),
        }
    }
}
