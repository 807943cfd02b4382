//! Plans whose tasks are sections, under headings such as `Task 3: …` or `US-003: …`.

use std::collections::HashSet;
use std::ops::Range;

use ralph_model::{Mark, text};

use super::Reader;
use super::body::title;
use super::boxes::Checkbox;
use super::document::{Document, Kind, bullet, indent};
use super::headings::{is_acceptance, normalize_title};
use crate::outline::Name;

/// Id prefixes that number something other than tasks.
const NOT_TASKS: &[&str] = &[
    "AC", "AD", "ADR", "AES", "CVE", "CWE", "DD", "FR", "GPT", "ISO", "NFR", "PEP", "PHASE", "REQ",
    "RFC", "RISK", "SC", "SHA", "TC", "UTF",
];

pub(super) struct Section {
    heading: usize,
    id: String,
    lines: Range<usize>,
}

/// What a heading's opening words say.
struct Label<'t> {
    id: &'t str,
    rest: &'t str,
    /// Punctuation ends the id, as in "Task 1: Setup" and unlike "Task 1 results".
    is_clear: bool,
    /// "Step 1" and "Phase 1" are as often the groups of another format.
    is_group: bool,
}

fn label(title: &str) -> Option<Label<'_>> {
    let parts = pattern!(
        r"(?x) ^(?:\[[\ xX]\]|[^\p{L}\d])*
        (?: (?i: task | (?:user\ )?story | iteration | (step|phase) ) [\ -]*\#?
            ( (?:[A-Z]{1,10}-?)? [0-9]+ (?:[.-][0-9]+)* [a-zA-Z]? | [A-Z] )
          | ( ([A-Z]{2,10}|T)(?:-[A-Z]{1,10})?-[0-9]+(?:\.[0-9]+)*[a-z]? | T[0-9]+(?:\.[0-9]+)* ) )
        \b \]? \s* (?:\[P\]\s*)? ([:：.)–—-]|$)? \s*"
    )
    .captures(title)?;
    if parts.get(4).is_some_and(|prefix| NOT_TASKS.contains(&prefix.as_str())) {
        return None;
    }
    let rest = &title[parts.get(0)?.end()..];
    Some(Label {
        id: parts.get(2).or(parts.get(3))?.as_str(),
        rest,
        is_clear: parts.get(5).is_some() || pattern!(r"^\([^()]*\)\s*:").is_match(rest),
        is_group: parts.get(1).is_some(),
    })
}

/// The sections of a file in this format, and none for any other unless it is `forced`.
pub(super) fn find(doc: &Document<'_>, boxes: &[Checkbox], forced: bool) -> Vec<Section> {
    let labels: Vec<(usize, Label<'_>)> = (doc.headings.iter().enumerate())
        .filter_map(|(index, heading)| Some((index, label(&heading.title)?)))
        .collect();
    let those = |keep: &dyn Fn(&Label<'_>) -> bool| -> Vec<_> {
        labels.iter().filter(|(_, label)| keep(label)).collect()
    };
    let may_be_groups = !forced && (!boxes.is_empty() || !doc.items.is_empty());
    let choices = [
        those(&|it| !it.is_group && it.is_clear),
        those(&|it| !it.is_group),
        those(&|it| !it.is_group || it.is_clear && !may_be_groups),
    ];
    let chosen = choices.iter().find(|it| it.len() >= 2).or(forced.then_some(&choices[2]));
    let chosen = chosen.map_or(&[][..], Vec::as_slice);

    let mut sections = Vec::new();
    for (position, (index, label)) in chosen.iter().enumerate() {
        let heading = &doc.headings[*index];
        let next_task = chosen.get(position + 1).map(|(next, _)| *next);
        let mut later = index + 1..doc.headings.len();
        let end =
            later.find(|&it| Some(it) == next_task || doc.headings[it].level <= heading.level);
        let lines =
            heading.lines.start..end.map_or(doc.kinds.len(), |it| doc.headings[it].lines.start);
        // One that only introduces its subtasks is their group.
        let has_subtasks = end.is_some_and(|end| doc.headings[end].level > heading.level);
        if !has_subtasks || has_box(boxes, &lines) {
            sections.push(Section { heading: *index, id: label.id.to_owned(), lines });
        }
    }
    // spec-kit has "User Story 1" headings that are only commentary, separate from its boxes.
    let has_task_id =
        |it: &Checkbox| pattern!(r"^T[0-9]{3}\b").is_match(&doc.lines.text[it.words..]);
    let is_commentary = !sections.iter().any(|it| has_box(boxes, &it.lines));
    if !forced && is_commentary && boxes.iter().any(has_task_id) {
        sections.clear();
    }
    sections
}

fn has_box(boxes: &[Checkbox], lines: &Range<usize>) -> bool {
    let first = boxes.get(boxes.partition_point(|it| it.line < lines.start));
    first.is_some_and(|it| it.line < lines.end)
}

impl Reader<'_, '_> {
    pub(super) fn read_sections(&mut self, sections: &[Section]) {
        let doc = self.doc;
        let mut ancestors: Vec<usize> = Vec::new();
        let mut passed = 0;
        for (stage, section) in sections.iter().enumerate() {
            let heading = &doc.headings[section.heading];
            for index in passed..=section.heading {
                ancestors.retain(|&above| doc.headings[above].level < doc.headings[index].level);
                ancestors.push(index);
            }
            passed = section.heading + 1;

            let boxes = self.boxes_in(&section.lines);
            let own_box = boxes.first().filter(|it| it.line == section.lines.start);
            let start = own_box.map_or(heading.at.start, |it| it.words);
            let closing_hashes = heading.at.end..doc.span(&heading.lines).end;
            let mut draft = self.draft(section.lines.clone(), start, vec![closing_hashes]);
            let headline = title(draft.task.text.lines().next().unwrap_or_default());
            let words = label(&headline).map(|it| it.rest).filter(|rest| !rest.is_empty());
            draft.task.title = words.unwrap_or(&headline).to_owned();
            draft.task.group =
                ancestors.iter().rev().nth(1).map(|&it| doc.headings[it].title.clone());
            draft.task.criteria = criteria(&draft.task.text);
            draft.foreign_id = Some(Name::new(&section.id, &heading.at));
            draft.aliases = vec![format!("task {}", section.id), format!("task-{}", section.id)];
            draft.stage = stage;

            let has_required = boxes.iter().any(|it| !it.optional);
            let boxes = || boxes.iter().filter(|it| !it.optional || !has_required);
            if boxes().next().is_some() && boxes().all(|it| it.ticked) {
                draft.task.mark = Mark::Done;
            }
            draft.tick.extend(boxes().filter_map(|it| it.set(true)));
            draft.untick.extend(boxes().filter_map(|it| it.set(false)));
            self.outline.drafts.push(draft);
        }
        self.warn_of_hidden_tasks(sections);
    }

    /// A fence inside a fence of the same length closes it early, which can hide later tasks.
    fn warn_of_hidden_tasks(&mut self, sections: &[Section]) {
        let doc = self.doc;
        let ids: HashSet<&str> = sections.iter().map(|section| section.id.as_str()).collect();
        for line in
            (0..doc.kinds.len()).filter(|&line| matches!(doc.kinds[line], Kind::Code | Kind::Prose))
        {
            let Some(words) = doc.lines.get(line).trim_start().strip_prefix("##") else { continue };
            let id = label(words).filter(|it| !it.is_group && !ids.contains(it.id)).map(|it| it.id);
            let before = id.and_then(|id| id.parse::<u32>().ok()?.checked_sub(1));
            if before.is_some_and(|before| ids.contains(before.to_string().as_str())) {
                self.diagnostics.warn(
                    &doc.lines.span(line),
                    "this heading is inside a code fence, a list or HTML, so it is no task",
                    "close what is open above it; a fence around another needs more backticks",
                );
            }
        }
    }
}

/// The items under a label such as "Acceptance criteria:". A section's other boxes are steps.
fn criteria(section: &str) -> Vec<String> {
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
