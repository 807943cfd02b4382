//! Finds the entries of a file: in one list, in several phases, or under a tag.

use ralph_model::{Mark, text};

use super::{marks, story};
use crate::data::{Field, Node, Value};
use crate::diagnostic::Diagnostics;

/// In order of preference, for a file that has several.
const TASK_LISTS: &[&str] = &["userstories", "stories", "tasks", "features", "items", "todos"];
const GROUP_LISTS: &[&str] = &["phases", "epics", "milestones", "sprints"];

pub(super) struct Entry<'a> {
    pub node: &'a Node,
    /// Which list it is in, from 0.
    pub phase: usize,
    pub group: Option<&'a str>,
}

#[derive(Default)]
pub(super) struct Lists<'a> {
    pub entries: Vec<Entry<'a>>,
    /// The phases, whose other fields are context.
    pub groups: Vec<&'a Node>,
    /// Where the keys of the lists that were read start, in order.
    keys: Vec<usize>,
}

impl<'a> Lists<'a> {
    pub fn of(body: &'a Node) -> Self {
        let mut lists = Self::default();
        match list_of(body) {
            Some(field) => lists.gather(field, None),
            None => lists.gather_items(body, None),
        }
        lists.keys.sort_unstable();
        lists
    }

    fn gather(&mut self, field: &'a Field, group: Option<&'a str>) {
        self.keys.push(field.key_at.start);
        self.gather_items(&field.node, group);
    }

    fn gather_items(&mut self, list: &'a Node, group: Option<&'a str>) {
        let has_groups = list.items().iter().any(is_group);
        for node in list.items() {
            if is_group(node) {
                self.groups.push(node);
                let title = node.first_text(&["title", "name", "phase", "id"]);
                if let Some(field) = list_of(node) {
                    self.gather(field, title.map(|(_, title)| title));
                }
            } else if !has_groups || node.field(TASK_LISTS).is_none_or(|it| !is_empty_list(it)) {
                self.entries.push(Entry { node, phase: self.groups.len(), group });
            }
        }
    }

    pub fn holds_tasks(&self, field: &Field) -> bool {
        self.keys.binary_search(&field.key_at.start).is_ok()
    }

    /// Warns of lists that look like work to do, and were not read as such.
    pub fn warn_of_others(&self, body: &Node, diagnostics: &mut Diagnostics<'_>) {
        for field in body.fields().iter().filter(|field| !self.holds_tasks(field)) {
            let is_open = |it: &Node| marks::is_tracked(it) && marks::read(it) == Mark::Open;
            if field.node.items().iter().any(is_open) {
                let message = format!("the entries of `{}` are context, not tasks", field.key);
                diagnostics.warn(
                    &field.key_at,
                    message,
                    "to run them, move them to the list of tasks",
                );
            }
        }
    }
}

fn is_empty_list(field: &Field) -> bool {
    matches!(&field.node.value, Value::List(items) if items.is_empty())
}

/// Prefers a list of objects to one of plain strings. Empty lists are ignored.
fn list_of(holder: &Node) -> Option<&Field> {
    let named = |names: &'static [&str]| names.iter().filter_map(|name| holder.field(&[name]));
    let has_maps = |field: &&Field| field.node.items().iter().any(Node::is_map);
    let has_groups = |field: &&Field| field.node.items().iter().any(is_group);
    (named(TASK_LISTS).find(has_maps))
        .or_else(|| named(GROUP_LISTS).find(has_groups))
        .or_else(|| named(TASK_LISTS).find(|field| !field.node.items().is_empty()))
}

/// Whether `node` is a phase or an epic. A story with its own steps is not: it has a flag or
/// criteria.
fn is_group(node: &Node) -> bool {
    let Some(list) = node.get(&TASK_LISTS[..4]) else { return false };
    let is_story = marks::has_flag(node) || node.field(story::CRITERIA).is_some();
    let has_stories = list.items().iter().any(marks::has_flag);
    let is_untracked = !is_story && !marks::is_tracked(node) && !list.items().is_empty();
    has_stories || is_untracked || !is_story && list.items().iter().any(Node::is_map)
}

/// Looks through a lone wrapper such as `{"prd": {…}}`.
pub(super) fn unwrapped(root: &Node) -> &Node {
    let mut inner = root.fields().iter().filter(|field| list_of(&field.node).is_some());
    match (list_of(root), inner.next(), inner.next()) {
        (None, Some(only), None) => &only.node,
        _ => root,
    }
}

/// Whether some entry has a title, which shows that the tree is a plan.
pub(crate) fn has_titled_entry(root: &Node) -> bool {
    let has_title = |entry: &Entry<'_>| entry.node.first_text(story::TITLE).is_some();
    let is_plan = |body| Lists::of(body).entries.iter().any(has_title);
    is_plan(unwrapped(root)) || tags(root).iter().any(|tag| is_plan(&tag.node))
}

pub(super) fn tags(root: &Node) -> Vec<&Field> {
    if list_of(root).is_some() {
        return Vec::new();
    }
    let has_tasks = |field: &&Field| {
        matches!(field.node.get(&["tasks"]), Some(Node { value: Value::List(_), .. }))
    };
    root.fields().iter().filter(has_tasks).collect()
}

/// The tag asked for, else the only one with open work, else the last that has any tasks.
pub(super) fn choose_tag<'a>(
    tags: &[&'a Field],
    wanted: Option<&str>,
    left_out: &mut Vec<String>,
    diagnostics: &mut Diagnostics<'_>,
) -> Option<&'a Field> {
    let tasks = |tag: &'a Field| tag.node.get(&["tasks"]).map_or(&[][..], Node::items);
    let open = |tag| tasks(tag).iter().filter(|task| marks::read(task) == Mark::Open).count();
    let names = |tags: &[&Field]| text::list(tags.iter().map(|tag| format!("`{}`", tag.key)));
    let busy: Vec<&Field> = tags.iter().copied().filter(|tag| open(tag) > 0).collect();
    let chosen = match (wanted, busy.as_slice()) {
        (Some(wanted), _) => {
            let found = tags.iter().find(|tag| tag.key == wanted);
            if found.is_none() {
                let help = format!("pass one of these as `--tag`: {}", names(tags));
                diagnostics.file_error(format!("there is no tag `{wanted}`"), help);
            }
            found?
        }
        (None, [only]) => only,
        (None, []) => tags.iter().rfind(|tag| !tasks(tag).is_empty()).or(tags.first())?,
        (None, several) => {
            let message = format!("several tags have open work: {}", names(several));
            diagnostics.file_error(message, "choose one with `--tag TAG`");
            return None;
        }
    };
    for tag in tags.iter().filter(|tag| tag.key != chosen.key) {
        left_out.push(format!(
            "the tag `{}`, with {}",
            tag.key,
            text::count(open(tag), "open task")
        ));
    }
    Some(chosen)
}
