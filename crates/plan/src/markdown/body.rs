//! A task's lines: its markers take effect, and the rest becomes its text.

use std::ops::Range;

use ralph_model::text;

use super::document::{Kind, bullet, width};
use super::{Reader, task_block};
use crate::diagnostic::Span;
use crate::markers::{self, ScanContext};
use crate::outline::Draft;

impl Reader<'_, '_> {
    /// Reads the task on `lines`, whose words begin at `start`, less the spans in `cuts`.
    pub(super) fn draft(
        &mut self,
        lines: Range<usize>,
        start: usize,
        mut cuts: Vec<Span>,
    ) -> Draft {
        let doc = self.doc;
        let mut draft = Draft { at: start..doc.lines.span(lines.start).end, ..Draft::default() };
        self.claimed[lines.clone()].fill(true);
        for (index, paragraph) in doc.paragraphs(lines.clone()).into_iter().enumerate() {
            let span = doc.span(&paragraph);
            let base = span.start.max(start).min(span.end);
            let context = ScanContext { native: self.is_native(), head: index == 0 };
            for mut found in markers::scan(&doc.lines.text[base..span.end], context) {
                found.at = base + found.at.start..base + found.at.end;
                if found.apply(&mut draft, self.diagnostics) {
                    cuts.push(found.at);
                }
            }
        }
        for fence in doc.fences_in(&lines) {
            if task_block::read(doc, fence, &mut draft, self.diagnostics) {
                cuts.push(doc.span(&fence.lines));
            }
        }
        draft.task.text = self.text(lines.clone(), start, joined(doc.lines.text, cuts));
        if draft.task.text.is_empty() {
            let command =
                draft.task.run.iter().chain(&draft.task.accept).chain(&draft.task.accept_files);
            draft.task.text.extend(command.take(1).map(String::as_str));
        }
        draft.task.title = title(&opening(&draft.task.text));
        draft.task.group = self.group_at(lines.start);
        draft
    }

    /// The text is the same however its boxes are ticked and its item is numbered.
    fn text(&self, lines: Range<usize>, start: usize, cuts: Vec<Span>) -> String {
        let doc = self.doc;
        let margin = match doc.kinds[lines.start] {
            Kind::Heading => 0,
            _ => width(&doc.lines.get(lines.start)[..bullet(doc.lines.get(lines.start))]),
        };
        let mut cuts = cuts.into_iter().peekable();
        let mut boxes =
            self.boxes_in(&lines).iter().filter(|it| it.symbol.start >= start).peekable();
        let mut text = String::new();
        for line in lines {
            let span = doc.lines.span(line);
            let (mut kept, mut from, mut was_cut) = (String::new(), span.start.max(start), false);
            if let Some(checkbox) = boxes.next_if(|it| it.line == line) {
                kept.extend([&doc.lines.text[from..checkbox.symbol.start], " "]);
                from = checkbox.symbol.end;
            }
            while let Some(cut) = cuts.peek().filter(|cut| cut.start <= span.end).cloned() {
                kept.push_str(&doc.lines.text[from..cut.start.max(from)]);
                kept.truncate(kept.trim_end().len());
                (from, was_cut) = (cut.end.clamp(from, span.end), true);
                if cuts.next_if(|cut| cut.end <= span.end).is_none() {
                    break;
                }
            }
            kept.push_str(&doc.lines.text[from..span.end]);
            if was_cut && !kept[bullet(&kept)..].contains(char::is_alphanumeric) {
                continue;
            }
            let kept = outdented(&kept, margin).trim_end();
            let is_separator = kept.is_empty() && text.ends_with("\n\n") || is_rule(kept);
            if doc.kinds[line] == Kind::Code || !is_separator {
                text.extend([kept, "\n"]);
            }
        }
        text.trim().to_owned()
    }
}

fn is_rule(line: &str) -> bool {
    pattern!(r"^(?:-{3,}|\*{3,}|_{3,}|={3,})\s*$").is_match(line)
}

fn outdented(line: &str, margin: usize) -> &str {
    let mut rest = line;
    while rest.starts_with([' ', '\t', '\u{a0}'])
        && width(&line[..line.len() - rest.len()]) < margin
    {
        rest = &rest[rest.ceil_char_boundary(1)..];
    }
    rest
}

/// Sorts the cuts, and widens them over the commas and brackets that only served the markers.
fn joined(text: &str, mut cuts: Vec<Span>) -> Vec<Span> {
    cuts.sort_by_key(|cut| cut.start);
    let mut joined: Vec<Span> = Vec::new();
    for cut in cuts {
        let is_separator = |gap: &str| matches!(gap.trim_matches([' ', ',', ';']), "" | "and");
        match joined.last_mut() {
            Some(last) if text.get(last.end..cut.start).is_none_or(is_separator) => {
                last.end = last.end.max(cut.end);
            }
            _ => joined.push(cut),
        }
    }
    for cut in &mut joined {
        if text[..cut.start].ends_with('(') && text[cut.end..].starts_with(')') {
            *cut = cut.start - 1..cut.end + 1;
        }
    }
    joined
}

/// A text's first line, with those that it wraps onto.
fn opening(text: &str) -> String {
    let wraps = |line: &&str| {
        let is_label = pattern!(r"^\s*(?:[*_>|<#]|```|~~~|[A-Z][\w ]{0,30}:)").is_match(line);
        !line.trim().is_empty() && bullet(line) == 0 && !is_label
    };
    let mut lines = text.lines();
    let first = lines.next();
    first.into_iter().chain(lines.take(4).take_while(wraps)).collect::<Vec<_>>().join(" ")
}

/// One short line, less emphasis and the addresses of links.
pub(super) fn title(markdown: &str) -> String {
    let line = text::one_line(markdown, 1000);
    let line = pattern!(r"(^|[\s*])\[([^\[\]]+)\]\([^()]*\)").replace_all(&line, "$1$2");
    let line = pattern!(r"(^|\s)\*\*([^*\s/][^*]*)\*\*").replace_all(&line, "$1$2");
    let line = pattern!(r"<!--.*?-->").replace_all(&line, "");
    text::one_line(line.trim_end().trim_end_matches(':'), 120)
}
