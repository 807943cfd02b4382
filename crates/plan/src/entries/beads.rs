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

    /// The tracker also keeps its own records as issues.
    fn is_record(&self) -> bool {
        self.says("status", &["tombstone", "pinned"])
            || self.says("type", &["memory"])
            || self.says("issuetype", &["message", "molecule", "event", "agent", "role"])
            || ["istemplate", "pinned", "ephemeral"].iter().any(|it| self.says(it, &["true"]))
    }

    /// Whether it waits for a person, a date, or something that the file does not hold.
    fn is_held(&self, family: &Family<'_>) -> bool {
        let is_known = |it: &&Node| it.text().is_some_and(|id| family.by_id.contains_key(id));
        marks::read(self.node) == Mark::Skipped
            || self.says("issuetype", &["gate"])
            || self.node.first_text(&["deferuntil"]).is_some()
            || self.says("status", &["blocked"]) && !self.blockers.iter().any(is_known)
    }
}

/// The issues of `lines` as the entries of a PRD. An epic's children stand in its place.
pub(super) fn entries(lines: &Node, left_out: &mut Vec<String>) -> Node {
    let issues = lines.one_or_many().iter().map(Issue::new);
    let issues: Vec<Issue<'_>> = issues.filter(|it| !it.is_record()).collect();
    let family = Family::of(&issues);
    let (epics, mut tasks): (Vec<_>, Vec<_>) = issues.iter().partition(|it| family.is_epic(it));
    if !epics.is_empty() {
        let epics = text::count(epics.len(), "epic");
        left_out.push(format!("{epics}, whose children are the tasks"));
    }
    tasks.truncate(crate::MAX_TASKS + 1);
    let blockers: Vec<_> = tasks.iter().map(|it| family.blockers_of(it)).collect();
    let held = family.held(&tasks, &blockers);
    let entries = tasks.iter().zip(blockers).map(|(it, blockers)| entry(it, blockers, &held));
    Node { at: lines.at.clone(), value: Value::List(entries.collect()) }
}

fn entry(issue: &Issue<'_>, blockers: Vec<Node>, held: &HashSet<&str>) -> Node {
    if !issue.node.is_map() {
        return issue.node.clone();
    }
    let mut fields: Vec<Field> =
        issue.node.fields().iter().filter(|it| it.is(KEPT)).cloned().collect();
    for field in fields.iter_mut().filter(|it| it.is(&["acceptancecriteria"])) {
        split_lines(&mut field.node);
    }
    let status = match (issue.is_closed(), held.contains(issue.id)) {
        (true, _) => "done",
        (false, true) => "deferred",
        (false, false) => "open",
    };
    let at = &issue.node.at;
    for (key, value) in
        [("status", Value::Text(status.into())), ("dependencies", Value::List(blockers))]
    {
        fields.push(Field::new(key.into(), at.clone(), Node { at: at.clone(), value }));
    }
    Node { at: at.clone(), value: Value::Map(fields) }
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

    /// An epic holds its children, or is blocked by them. Any other parent has work of its own.
    fn is_epic(&self, issue: &Issue<'_>) -> bool {
        issue.says("issuetype", &["epic"])
            && (self.children.contains_key(issue.id) || !issue.blockers.is_empty())
    }

    /// `issue` and the parents above it.
    fn lineage(&self, issue: &'a Issue<'a>) -> Vec<&'a Issue<'a>> {
        let all = std::iter::successors(Some(issue), |it| self.by_id.get(it.parent?).copied());
        all.take(crate::MAX_NESTING).collect()
    }

    /// The ids of the open `tasks` that are on hold, under an epic that is, or blocked by one of these.
    fn held(&self, tasks: &[&'a Issue<'a>], blockers: &[Vec<Node>]) -> HashSet<&'a str> {
        let mut waiting: HashMap<&str, Vec<&'a str>> = HashMap::new();
        for (task, blockers) in tasks.iter().zip(blockers) {
            let ids = blockers.iter().filter_map(Node::text);
            ids.for_each(|id| waiting.entry(id).or_default().push(task.id));
        }
        let holds = |it: &&Issue<'_>| it.is_held(self) || self.is_epic(it) && it.is_closed();
        let first = tasks.iter().filter(|it| !it.is_closed() && self.lineage(it).iter().any(holds));
        let (mut pending, mut held) = (first.map(|it| it.id).collect::<Vec<_>>(), HashSet::new());
        while let Some(id) = pending.pop() {
            if held.insert(id) {
                pending.extend(waiting.get(id).into_iter().flatten());
            }
        }
        held
    }

    /// The tasks that block `issue` or a parent above it, and its own children.
    fn blockers_of(&self, issue: &'a Issue<'a>) -> Vec<Node> {
        if issue.is_closed() {
            return Vec::new();
        }
        let ancestors = self.lineage(issue);
        let own = ancestors.iter().filter(|it| it.id == issue.id || self.is_epic(it));
        let mut seen: HashSet<&str> = own.map(|it| it.id).collect();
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
        let children = self.children.get(issue.id).into_iter().flatten();
        // A child that names its parent as a blocker comes after it instead.
        let children = children.filter(|it| names(it).iter().all(|(id, _)| *id != issue.id));
        let mut pending: Vec<_> = inherited.chain(children.map(|it| (it.id, issue.node))).collect();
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
