//! The markdown formats: steps, checklists and sections.

mod body;
mod boxes;
mod checklist;
mod context;
mod document;
mod front_matter;
mod headings;
mod merge_boxes;
mod sections;
mod steps;
mod task_block;

use std::ops::Range;

use ralph_model::{Format, ReadOptions};

use self::boxes::Checkbox;
use self::document::Document;
use crate::diagnostic::Diagnostics;
use crate::outline::Outline;
use crate::source::Lines;

/// One file being read, whatever its format.
struct Reader<'a, 'f> {
    doc: &'a Document<'a>,
    boxes: &'a [Checkbox],
    diagnostics: &'a mut Diagnostics<'f>,
    outline: Outline,
    /// For each line, whether it belongs to a task. The others are the plan's context.
    claimed: Vec<bool>,
}

pub(crate) fn read(
    lines: &Lines<'_>,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics<'_>,
) -> Option<Outline> {
    let mut outline = Outline::default();
    let first_line = front_matter::read(lines, &mut outline, diagnostics);
    let doc = Document::parse(lines, first_line, diagnostics)?;
    let boxes = boxes::find(&doc);
    let claimed = vec![false; lines.count()];
    let mut reader = Reader { doc: &doc, boxes: &boxes, diagnostics, outline, claimed };

    let sections = sections::find(&doc, &boxes, options.format.is_some());
    let format = options.format.unwrap_or_else(|| {
        if !sections.is_empty() {
            Format::Sections
        } else if boxes.is_empty() || steps::has_only_incidental_boxes(&doc, &boxes) {
            Format::Steps
        } else {
            Format::Checklist
        }
    });
    reader.outline.plan.format = format;
    match format {
        Format::Sections => reader.read_sections(&sections),
        Format::Checklist => reader.read_checklist(options.unit),
        _ => reader.read_steps(),
    }
    reader.read_context();
    Some(reader.outline)
}

impl<'a> Reader<'a, '_> {
    fn boxes_in(&self, lines: &Range<usize>) -> &'a [Checkbox] {
        let before = |line| self.boxes.partition_point(|it| it.line < line);
        &self.boxes[before(lines.start)..before(lines.end)]
    }

    fn is_native(&self) -> bool {
        self.outline.plan.format == Format::Steps
    }

    fn group_at(&self, line: usize) -> Option<String> {
        self.doc.heading_over(line).map(|heading| self.doc.headings[heading].title.clone())
    }
}
