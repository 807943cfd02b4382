//! Issues as beads exports them: one JSON object to a line.

use std::collections::{HashMap, HashSet};

use ralph_model::{Mark, text};

use super::marks;
use crate::data::{Field, Node, Value};

/// The fields that describe the work. The others change whenever the tracker is used.
const KEPT: &[&str] = &[
    "id",
    "title",
    "description",
    "design",
    "acceptancecriteria",
    "notes",
    "status",
    "priority",
    "accept",
    "acceptfile",
    "acceptfiles",
    "protect",
    "verificationcommand",
];

pub(crate) fn is_issue(node: &Node) -> bool {
    node.fields().iter().any(|it| it.key == "issue_type") && node.get(&["title"]).is_some()
}

struct Issue<'a> {
    node: &'a Node,
    id: &'a str,
    /// The values that name the issues that block it.
    blockers: Vec<&'a Node>,
    parent: Option<&'a str>,
}

impl<'a> Issue<'a> {
    fn new(node: &'a Node) -> Self {
        let id = node.get(&["id"]).and_then(Node::text).unwrap_or_default();
        let mut issue = Self { node, id, blockers: Vec::new(), parent: None };
        for link in node.get(&["dependencies", "dependson"]).map_or(&[][..], Node::one_or_many) {
            let target = link.get(&["dependsonid", "id"]).unwrap_or(link);
            match link.get(&["type", "dependencytype"]).and_then(Node::text) {
                None | Some("blocks") => issue.blockers.push(target),
                Some("parent-child") => issue.parent = target.text(),
                Some(_) => {}
            }
        }
        issue
    }

    fn says(&self, key: &str, words: &[&str]) -> bool {
        self.node.get(&[key]).and_then(Node::text).is_some_and(|it| words.contains(&it))
    }

    fn is_closed(&self) -> bool {
        marks::read_issue(self.node) == Mark::Done
    }
}

/// The issues of `lines` as the entries of a PRD. An epic's children stand in its place.
pub(super) fn entries(lines: &Node, left_out: &mut Vec<String>) -> Node {
    let is_work = |it: &Issue<'_>| {
        !it.says("status", &["tombstone", "pinned"])
            && !it.says("type", &["memory"])
            && !it.says("issuetype", &["message", "molecule", "gate", "agent", "role"])
    };
    let issues: Vec<Issue<'_>> =
        lines.one_or_many().iter().map(Issue::new).filter(is_work).collect();
    let family = Family::of(&issues);
    let (epics, tasks): (Vec<_>, Vec<_>) = issues.iter().partition(|it| family.is_epic(it));
    if !epics.is_empty() {
        let epics = text::count(epics.len(), "epic");
        left_out.push(format!("{epics}, whose children are the tasks"));
    }
    let entries =
        tasks.into_iter().take(crate::MAX_TASKS + 1).map(|issue| entry(issue, &family)).collect();
    Node { at: lines.at.clone(), value: Value::List(entries) }
}

fn entry(issue: &Issue<'_>, family: &Family<'_>) -> Node {
    if !issue.node.is_map() {
        return issue.node.clone();
    }
    let kept = issue.node.fields().iter().filter(|it| it.is(KEPT) || marks::is_mark(it));
    let mut fields: Vec<Field> = kept.cloned().collect();
    for field in &mut fields {
        if field.is(&["acceptancecriteria"]) {
            split_lines(&mut field.node);
        } else if field.is(&["status"]) && issue.is_closed() {
            field.node.value = Value::Text("done".into());
        } else if field.is(&["status"]) && issue.says("status", &["blocked"]) {
            // Set by hand: it waits for something that the file does not hold.
            let is_explained = !issue.blockers.is_empty();
            field.node.value = Value::Text(if is_explained { "open" } else { "deferred" }.into());
        }
    }
    let at = issue.node.at.clone();
    let blockers = if issue.is_closed() { Vec::new() } else { family.blockers_of(issue) };
    let after = Node { at: at.clone(), value: Value::List(blockers) };
    fields.push(Field::new("dependencies".into(), at.clone(), after));
    Node { at, value: Value::Map(fields) }
}

/// Criteria are one string, with a line for each.
fn split_lines(node: &mut Node) {
    let Value::Text(written) = &node.value else { return };
    let lines = written.lines().map(|it| it.trim().trim_start_matches(['-', '*']).trim());
    let item = |it: &str| Node { at: node.at.clone(), value: Value::Text(it.into()) };
    node.value = Value::List(lines.filter(|it| !it.is_empty()).map(item).collect());
}

struct Family<'a> {
    by_id: HashMap<&'a str, &'a Issue<'a>>,
    children: HashMap<&'a str, Vec<&'a Issue<'a>>>,
}

impl<'a> Family<'a> {
    fn of(issues: &'a [Issue<'a>]) -> Self {
        let mut children: HashMap<_, Vec<_>> = HashMap::new();
        for issue in issues {
            issue.parent.into_iter().for_each(|it| children.entry(it).or_default().push(issue));
        }
        Self { by_id: issues.iter().map(|it| (it.id, it)).collect(), children }
    }

    /// An epic holds its children, or is blocked by them.
    fn is_epic(&self, issue: &Issue<'_>) -> bool {
        self.children.contains_key(issue.id)
            || issue.says("issuetype", &["epic"]) && !issue.blockers.is_empty()
    }

    /// The tasks that block `issue` or an epic above it.
    fn blockers_of(&self, issue: &'a Issue<'a>) -> Vec<Node> {
        let ancestors =
            std::iter::successors(Some(issue), |it| self.by_id.get(it.parent?).copied());
        let ancestors: Vec<_> = ancestors.take(crate::MAX_NESTING).collect();
        let mut seen: HashSet<&str> = ancestors.iter().map(|it| it.id).collect();
        let names = |issue: &Issue<'a>| -> Vec<(&'a str, &'a Node)> {
            issue.blockers.iter().filter_map(|it| Some((it.text()?, *it))).collect()
        };
        // An epic that its own child blocks does not hold up that child's siblings.
        let is_outside = |epic: &Issue<'_>, id: &str| {
            self.by_id.get(id).is_none_or(|it| it.parent != Some(epic.id))
        };
        let inherited = ancestors
            .iter()
            .flat_map(|it| names(it).into_iter().filter(|(id, _)| is_outside(it, id)));
        let mut pending: Vec<_> = inherited.collect();
        let mut found = Vec::new();
        while let Some((id, named)) = pending.pop() {
            match self.by_id.get(id) {
                Some(other) if !seen.insert(other.id) => {}
                Some(epic) if self.is_epic(epic) && epic.is_closed() => {}
                Some(epic) if self.is_epic(epic) => {
                    let children = self.children.get(id).into_iter().flatten();
                    pending.extend(children.map(|it| (it.id, named)).chain(names(epic)));
                }
                Some(_) => found.push(Node { at: named.at.clone(), value: Value::Text(id.into()) }),
                // It was deleted, or is another repository's.
                None => {}
            }
        }
        found
    }
}
