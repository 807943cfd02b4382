//! The role of each line, from the headings and labels above it.

use std::ops::Range;

use ralph_model::{Mark, text};

use super::body::title;
use super::boxes::{Checkbox, boxes_in};
use super::document::{Document, Item, Kind, bullet, indent};
use super::headings::Heading;
use super::mood::Mood;
use super::vocabulary::{self, Role, phrases, standing};
use crate::outline::Draft;

pub(super) struct Roles {
    lines: Vec<Role>,
    /// The lines such as `**Out of scope:**` that act as a heading for the list below, in order.
    labels: Vec<usize>,
    /// The first lines of the items that say their own role, in order.
    own: Vec<usize>,
}

impl Roles {
    /// For a literal reading, in which no heading means anything.
    pub fn none(doc: &Document<'_>) -> Self {
        Self { lines: vec![Role::Plain; doc.kinds.len()], labels: Vec::new(), own: Vec::new() }
    }

    pub fn infer(doc: &Document<'_>, boxes: &[Checkbox]) -> Self {
        let mut roles = Self::none(doc);
        let own: Vec<Role> = (0..doc.headings.len()).map(|it| of_heading(doc, boxes, it)).collect();
        let has_work = own.contains(&Role::Work);
        let settle = |role| match role {
            Role::Goals if has_work => Role::Background,
            Role::Goals => Role::Plain,
            role => role,
        };
        for (heading, own) in doc.headings.iter().zip(own) {
            let parent = heading.parent.map(|it| roles.of(&doc.headings[it]));
            let lines = heading.lines.start..doc.next_heading(heading.lines.start);
            roles.lines[lines].fill(within(parent.unwrap_or(Role::Plain), settle(own)));
        }
        let mut line = 0;
        while line < doc.kinds.len() {
            let Some((own, end)) = label(doc, line) else {
                line += 1;
                continue;
            };
            let role = within(roles.lines[line], settle(own));
            roles.lines[line..end].fill(role);
            roles.labels.push(line);
            line = end;
        }
        for item in &doc.items {
            let role = within(roles.at(item.lines.start), of_item(doc, boxes, item));
            if role != roles.at(item.lines.start) {
                roles.lines[item.lines.clone()].fill(role);
                roles.own.push(item.lines.start);
            }
        }
        roles.demote_asides(doc, boxes);
        roles
    }

    /// In a document that has background and lists its work, a list under any other heading is
    /// background too, unless it gives orders.
    fn demote_asides(&mut self, doc: &Document<'_>, boxes: &[Checkbox]) {
        let has_background = doc.headings.iter().any(|it| self.of(it) == Role::Background);
        if !has_background || !doc.items.iter().any(|it| self.at(it.lines.start) == Role::Work) {
            return;
        }
        let heading = |it: &Item| doc.heading_over(it.lines.start);
        for list in doc.items.chunk_by(|a, b| heading(a) == heading(b)) {
            if Mood::Order.prevails(list.iter().map(|it| doc.words(it))) {
                continue;
            }
            for item in list.iter().filter(|it| boxes_in(boxes, &it.lines).is_empty()) {
                if self.at(item.lines.start) == Role::Plain {
                    self.lines[item.lines.clone()].fill(Role::Background);
                }
            }
        }
    }

    /// Whether `item` has its role by its own words.
    pub fn is_own(&self, item: &Item) -> bool {
        self.own.binary_search(&item.lines.start).is_ok()
    }

    /// The words that gave `line` its role, in quotes.
    pub fn place(&self, doc: &Document<'_>, line: usize) -> String {
        let own = self.own.binary_search(&line).ok().map(|_| line);
        let words = match (own.or(self.label_over(doc, line)), doc.heading_over(line)) {
            (None, Some(heading)) => doc.headings[heading].title.clone(),
            (label, _) => {
                let text = doc.lines.get(label.unwrap_or(line));
                title(&text[bullet(text)..])
            }
        };
        format!("\"{}\"", text::one_line(&words, 40))
    }

    pub fn at(&self, line: usize) -> Role {
        self.lines[line]
    }

    pub fn of(&self, heading: &Heading) -> Role {
        self.lines[heading.lines.start]
    }

    /// Marks the task on `line` as done or skipped, if its role says so.
    pub fn apply(&self, line: usize, draft: &mut Draft) {
        match self.at(line) {
            Role::Done => draft.overrule(Mark::Done),
            Role::Optional => draft.overrule(Mark::Skipped),
            _ => {}
        }
    }

    /// The last label at or before `line`, under the same heading.
    pub fn label_over(&self, doc: &Document<'_>, line: usize) -> Option<usize> {
        let label = self.labels[..self.labels.partition_point(|&it| it <= line)].last().copied();
        label.filter(|&it| doc.heading_over(it) == doc.heading_over(line))
    }

    /// Where `lines` stop being about the task that they open with.
    pub fn end_of_task(&self, lines: Range<usize>) -> usize {
        let own = self.at(lines.start);
        let end = lines.end;
        lines
            .into_iter()
            .find(|&it| self.at(it) != own && self.at(it).is_set_apart())
            .unwrap_or(end)
    }
}

/// The role of a part that says `own` of itself, inside one whose role is `outer`.
fn within(outer: Role, own: Role) -> Role {
    use Role::*;
    match (outer, own) {
        (Excluded, _) | (_, Plain) | (Done | Optional, Work) | (Done, Optional) => outer,
        (Background | Criteria | Verification, Done | Optional) => outer,
        _ => own,
    }
}

fn of_heading(doc: &Document<'_>, boxes: &[Checkbox], index: usize) -> Role {
    let heading = &doc.headings[index];
    let number = heading.number.as_ref();
    let mut phrases = phrases(number.map_or(&heading.title, |it| &it.rest));
    let is_part = number.is_some_and(|it| it.is_work());
    // A plan may well be titled "Context" or "Optional features".
    let is_only_top = || doc.headings[1..].iter().all(|it| it.level > 1);
    if index == 0 && heading.level == 1 && !is_part && is_only_top() {
        return Role::Plain;
    }
    let source = &doc.lines.text[heading.at.clone()];
    if pattern!(r"^[^\p{L}\d]*~~.*~~").is_match(source) {
        let is_done = phrases.iter().any(|it| standing(it) == Some(Role::Done));
        return if is_done || source.contains('✅') { Role::Done } else { Role::Excluded };
    }
    // A tick is also an ornament, so boxes below it know better.
    let has_tick = |at_end: bool| {
        let is_tick = |c| matches!(c, '✅' | '✔' | '✓' | '☑');
        let tail = source.trim_end_matches(['*', '`', ' ', '\u{fe0f}']);
        let section = doc.section(index);
        tail.ends_with("[x]") || tail.ends_with("[X]") || {
            (if at_end { tail.ends_with(is_tick) } else { source.contains(is_tick) })
                && boxes_in(boxes, &section).is_empty()
        }
    };
    if !is_part {
        let has_boxes = !boxes_in(boxes, &doc.own_lines(index)).is_empty();
        return match vocabulary::role(&phrases) {
            // "5. Verification" is the last of the numbered groups of a checklist.
            Role::Verification if number.is_some() && has_boxes => Role::Plain,
            Role::Plain if heading.holds_criteria && has_boxes => Role::Verification,
            Role::Plain | Role::Work if has_tick(number.is_none()) => Role::Done,
            Role::Plain if number.is_some() => status(doc, index).unwrap_or(Role::Plain),
            role => role,
        };
    }
    // In "Task 4: Backlog" the one word is a name, and in "Task 4 (deferred): …" it is not.
    let is_name = |rest: &str| rest.starts_with(char::is_alphabetic) && rest != rest.to_uppercase();
    if phrases.first().is_some_and(|it| !it.contains(' '))
        && number.is_some_and(|it| is_name(&it.rest))
    {
        phrases.remove(0);
    }
    let said = phrases.iter().find_map(|it| standing(it)).or_else(|| status(doc, index));
    said.unwrap_or(if has_tick(false) { Role::Done } else { Role::Work })
}

/// What a line such as `**Status:** Complete` under a heading says.
pub(super) fn status(doc: &Document<'_>, heading: usize) -> Option<Role> {
    let prose = doc.own_lines(heading).filter(|&it| doc.kinds[it] == Kind::Prose);
    let value = prose.map(|it| doc.lines.get(it)).find_map(|line| {
        let label =
            pattern!(r"(?i)^[>*_ -]*(?:status|estado|статус|状态)[*_ ]*[:：]").find(line)?;
        Some(&line[label.end()..])
    })?;
    // "Complete | Pending" is a template's list of choices.
    standing(phrases(value).first().filter(|_| !value.contains('|'))?)
}

/// The role that a line such as `**Out of scope:**` gives the list below it, and that list's end.
fn label(doc: &Document<'_>, line: usize) -> Option<(Role, usize)> {
    let text = doc.lines.get(line);
    let is_text = |line| doc.kinds[line] == Kind::Prose && !doc.is_blank(line);
    if text.len() > 80 || !is_text(line) || bullet(text) > 0 || indent(text) > 0 {
        return None;
    }
    let role = vocabulary::role(&phrases(text));
    let is_label = pattern!(r"(?:[:：][*_]*|\*\*|__|^[^.:]*)\s*$").is_match(text);
    if role == Role::Plain || !is_label {
        return None;
    }
    let is_listed = |&it: &usize| {
        let text = doc.lines.get(it);
        doc.kinds[it] != Kind::Heading
            && (!is_text(it) || bullet(text) > 0 || indent(text) > 0 || text.starts_with("<!--"))
    };
    let last = (line + 1..doc.kinds.len()).take_while(is_listed).last()?;
    Some((role, last + 1))
}

/// What an item says of itself, as in "Optional: …", "Acceptance: …" or by being struck out.
fn of_item(doc: &Document<'_>, boxes: &[Checkbox], item: &Item) -> Role {
    let line = item.lines.start;
    let checkbox = boxes_in(boxes, &(line..line + 1)).first();
    let words = match checkbox {
        Some(checkbox) => &doc.lines.text[checkbox.words..doc.lines.span(line).end],
        None => doc.words(item),
    };
    if checkbox.is_none() && pattern!(r"^\**[✅✔✓☑]|[✅✔✓☑]\u{fe0f}?[\s*]*$").is_match(words)
    {
        return Role::Done;
    }
    if pattern!(r"^\**~~[^~]+~~").is_match(words) {
        return Role::Optional;
    }
    let opening = pattern!(r"^[*_]*(?:[(\[]([^()\[\]]{2,30})[)\]][*_:]*\s|([^:：`]{2,30})[:：])");
    let Some(opening) = opening.captures(words) else { return Role::Plain };
    let name = opening.get(1).or(opening.get(2)).map_or("", |it| it.as_str());
    match (vocabulary::role(&phrases(name)), checkbox) {
        (role @ (Role::Excluded | Role::Optional), _) => role,
        (role @ (Role::Criteria | Role::Done), None) => role,
        _ => Role::Plain,
    }
}
