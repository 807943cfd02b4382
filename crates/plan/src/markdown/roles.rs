//! The role of each line, from the headings and labels above it.

use std::ops::Range;

use ralph_model::{Mark, text};

use super::body::title;
use super::boxes::{Checkbox, boxes_in};
use super::document::{Document, Item, Kind, bullet, indent};
use super::headings::Heading;
use super::mood::Mood;
use super::vocabulary::{self, Counts, Role, phrases, standing};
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
        let labels = labels(doc, boxes);
        let has_work =
            own.iter().chain(labels.iter().map(|(role, _)| role)).any(|it| *it == Role::Work);
        let settle = |role| match role {
            Role::Goals if has_work => Role::Background,
            Role::Goals => Role::Plain,
            role => role,
        };
        let own: Vec<Role> = own.into_iter().map(settle).collect();
        // The steps under "Rollback" are no tasks, but a file may nest all its own under "Overview".
        for least in [Counts::Tasks, Counts::Phases] {
            roles.fill_sections(doc, &own, least);
            if doc.headings.iter().any(|it| roles.of(it) == Role::Work) {
                break;
            }
        }
        for (own, lines) in labels {
            let role = within(roles.at(lines.start), settle(own));
            roles.labels.push(lines.start);
            roles.lines[lines].fill(role);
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

    /// A numbered heading is work even under background, if it counts as `least` or more.
    fn fill_sections(&mut self, doc: &Document<'_>, own: &[Role], least: Counts) {
        for (heading, &own) in doc.headings.iter().zip(own) {
            let outer = heading.parent.map_or(Role::Plain, |it| self.of(&doc.headings[it]));
            let is_minor = heading.number.as_ref().is_some_and(|it| it.counts < least);
            let role = if is_minor && !outer.holds_tasks() { outer } else { within(outer, own) };
            self.lines[heading.lines.start..doc.next_heading(heading.lines.start)].fill(role);
        }
    }

    /// In a document that has background and lists its work, a list under any other heading is
    /// background too, unless it gives orders.
    fn demote_asides(&mut self, doc: &Document<'_>, boxes: &[Checkbox]) {
        let has_background = self.lines.contains(&Role::Background);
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
    if index == 0 && doc.title().is_some() {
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

/// Each line such as `**Out of scope:**`, with the role that it gives the list below it.
fn labels(doc: &Document<'_>, boxes: &[Checkbox]) -> Vec<(Role, Range<usize>)> {
    let label = |line: usize| {
        let text = doc.lines.get(line);
        let is_apart = doc.kinds[line] == Kind::Prose && bullet(text) == 0 && indent(text) == 0;
        let is_label = is_apart
            && (1..=80).contains(&text.len())
            && pattern!(r"(?:[:：][*_]*|\*\*|__|^[^.:]*)\s*$").is_match(text);
        let end = if is_label { end_of_list(doc, boxes, line + 1)? } else { return None };
        let role = vocabulary::role(&phrases(text));
        (role != Role::Plain).then_some((role, line..end))
    };
    (0..doc.kinds.len()).filter_map(label).collect()
}

/// The end of the list that starts at `from`, or after blank lines there.
fn end_of_list(doc: &Document<'_>, boxes: &[Checkbox], from: usize) -> Option<usize> {
    let is_gap = |lines: Range<usize>| {
        lines.into_iter().all(|it| doc.is_blank(it) || doc.lines.get(it).starts_with("<!--"))
    };
    let items = doc.items_in(&(from..doc.next_heading(from - 1).max(from)));
    let first = items.first().filter(|it| is_gap(from..it.lines.start))?;
    let has_box = |it: &Item| !boxes_in(boxes, &(it.lines.start..it.lines.start + 1)).is_empty();
    let is_spaced = |it: &Item| doc.is_blank(it.lines.start - 1);
    let is_loose = items.get(1).is_some_and(is_spaced);
    // The next task's box may follow, and markdown would take it for more of the same list.
    let goes_on = |pair: &&[Item]| {
        is_gap(pair[0].lines.end..pair[1].lines.start)
            && (!is_spaced(&pair[1]) || is_loose && has_box(&pair[1]) == has_box(first))
    };
    let last = items.windows(2).take_while(goes_on).last().map_or(first, |pair| &pair[1]);
    Some(last.lines.end)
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
