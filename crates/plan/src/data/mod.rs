//! JSON and YAML as one kind of tree, in which every value knows where it is written.

mod json;
mod yaml;

pub(crate) use self::json::{parse as json, parse_lines as json_lines};
pub(crate) use self::yaml::parse as yaml;
use crate::diagnostic::{Diagnostics, Span};
use crate::{MAX_NESTING, MAX_VALUES};

#[derive(Clone)]
pub(crate) struct Node {
    pub at: Span,
    pub value: Value,
}

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    /// As it is written, since an id such as `1.10` compares as text.
    Number(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<Field>),
}

#[derive(Clone)]
pub(crate) struct Field {
    pub key: String,
    /// The key in lower case with no separators, so that `dependsOn` is `depends_on`.
    pub name: String,
    pub key_at: Span,
    pub node: Node,
    /// It came by YAML's `<<`, so it is written elsewhere.
    pub merged: bool,
}

impl Field {
    pub fn new(key: String, key_at: Span, node: Node) -> Self {
        let name = key.to_lowercase().replace(['_', '-', ' '], "");
        Self { key, name, key_at, node, merged: false }
    }

    pub fn is(&self, names: &[&str]) -> bool {
        names.contains(&self.name.as_str())
    }
}

impl Node {
    pub fn fields(&self) -> &[Field] {
        if let Value::Map(fields) = &self.value { fields } else { &[] }
    }

    pub fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    /// A list's items, or a lone value as the only one.
    pub fn one_or_many(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            Value::Null => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    /// The field with the first of these names that is present. Of a repeated key, the last.
    pub fn field(&self, names: &[&str]) -> Option<&Field> {
        names.iter().find_map(|name| self.fields().iter().rfind(|field| field.name == *name))
    }

    pub fn get(&self, names: &[&str]) -> Option<&Node> {
        self.field(names).map(|field| &field.node)
    }

    /// A scalar as trimmed text, unless that is empty.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) | Value::Number(text) => Some(text.trim()).filter(|t| !t.is_empty()),
            Value::Bool(true) => Some("true"),
            Value::Bool(false) => Some("false"),
            _ => None,
        }
    }

    /// The first of these fields that holds any text, and that text.
    pub fn first_text(&self, names: &[&str]) -> Option<(&Field, &str)> {
        let mut fields = names.iter().filter_map(|name| self.field(&[name]));
        fields.find_map(|field| Some((field, field.node.text()?)))
    }

    /// The fields whose key an earlier field has too.
    pub fn repeated_fields(&self) -> impl Iterator<Item = &Field> {
        let mut seen = std::collections::HashSet::new();
        self.fields().iter().filter(move |field| !field.merged && !seen.insert(&field.key))
    }
}

#[derive(Clone)]
pub(crate) struct SyntaxError {
    at: Span,
    message: String,
    help: &'static str,
}

impl SyntaxError {
    fn too_deep(at: Span) -> Self {
        let message = format!("this is nested deeper than the limit of {MAX_NESTING} levels");
        Self { at, message, help: "flatten it" }
    }

    fn too_many(at: Span) -> Self {
        let message = format!("the plan has more than the limit of {MAX_VALUES} keys and values");
        Self { at, message, help: "split it into several plans, each with fewer tasks" }
    }

    pub fn report(self, diagnostics: &mut Diagnostics<'_>) {
        diagnostics.error(&self.at, self.message, self.help);
    }
}
