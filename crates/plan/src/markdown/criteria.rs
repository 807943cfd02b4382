//! The acceptance criteria of a section or a ticket.

use std::ops::Range;

use ralph_model::text;

use super::boxes::{Checkbox, box_on};
use super::document::{Document, Item, Kind, bullet, indent};
use super::headings::{is_acceptance, normalize_title};
use super::roles::Roles;
use super::vocabulary::Role;

/// The items under a label such as "Acceptance criteria:". A section's other boxes are steps.
pub(super) fn in_text(section: &str) -> Vec<String> {
    let mut criteria: Vec<String> = Vec::new();
    let (mut in_fence, mut wraps) = (false, false);
    // The indentation of the label in force, if that is itself an item, and of its first item.
    let mut list: Option<(Option<usize>, Option<usize>)> = None;
    for line in section.lines().skip(1) {
        in_fence ^= pattern!(r"^\s*(?:```+[^`]*|~~~.*)$").is_match(line);
        let is_item = bullet(line) > 0;
        let words = line[bullet(line)..].trim();
        if in_fence || words.is_empty() {
            wraps = false;
            continue;
        }
        let (name, remark) = words.split_once(':').unwrap_or((words, ""));
        let is_label =
            name.len() < 60 && !words.starts_with("[ ]") && is_acceptance(&normalize_title(name));
        if is_label {
            let remark = remark.trim_start_matches(['*', '_']).trim();
            criteria.extend((!remark.is_empty()).then(|| remark.to_owned()));
            (list, wraps) = (Some((is_item.then(|| indent(line)), None)), !remark.is_empty());
            continue;
        }
        let Some((label_indent, margin)) = &mut list else { continue };
        let is_deeper = margin.is_some_and(|margin| indent(line) > margin + 1);
        let is_outside = label_indent.is_some_and(|it| indent(line) <= it)
            || pattern!(r"^(?:\[ \] )?\**Step [0-9]").is_match(words);
        if is_item && !is_deeper && !is_outside {
            margin.get_or_insert(indent(line));
            criteria.push(words.trim_start_matches("[ ]").trim_start().to_owned());
            wraps = true;
        } else if let Some(last) = criteria.last_mut()
            && (is_deeper || wraps && !is_item && words.starts_with(char::is_lowercase))
        {
            last.extend([" ", line.trim()]);
        } else if is_outside || margin.is_some() || words.starts_with(['#', '*']) {
            list = None;
        }
    }
    criteria.iter().map(|criterion| text::one_line(criterion, usize::MAX)).collect()
}

/// The items on `lines` that stand under criteria, and the boxes that stand under verification.
pub(super) fn by_role(
    doc: &Document<'_>,
    roles: &Roles,
    boxes: &[Checkbox],
    lines: &Range<usize>,
) -> Vec<String> {
    let is_criterion = |item: &&Item| match roles.at(item.lines.start) {
        Role::Criteria => !roles.is_own(item),
        Role::Verification => box_on(boxes, item.lines.start).is_some(),
        _ => false,
    };
    let items = doc.items_in(lines).iter().filter(is_criterion);
    items.map(|item| words_of(doc, boxes, item)).filter(|it| !it.is_empty()).collect()
}

/// An item as one line, less its box and the `#1` that some trackers count with.
fn words_of(doc: &Document<'_>, boxes: &[Checkbox], item: &Item) -> String {
    let line = |line: usize| match box_on(boxes, line) {
        Some(checkbox) => checkbox.text(doc),
        _ if line == item.lines.start => doc.words(item),
        _ => doc.lines.get(line),
    };
    let prose = item.lines.clone().filter(|&it| doc.kinds[it] == Kind::Prose).map(line);
    let words = prose.filter(|it| !it.starts_with("<!--")).collect::<Vec<_>>().join(" ");
    text::one_line(&pattern!(r"^#[0-9]+\s").replace(&words, ""), usize::MAX)
}

/// What an item such as "Acceptance: the tests pass" asks for.
pub(super) fn of_item(
    doc: &Document<'_>,
    roles: &Roles,
    boxes: &[Checkbox],
    item: &Item,
) -> Vec<String> {
    let labelled = in_text(&format!("\n{}", &doc.lines.text[doc.span(&item.lines)]));
    if roles.is_own(item) && !labelled.is_empty() {
        labelled
    } else {
        vec![words_of(doc, boxes, item)]
    }
}
