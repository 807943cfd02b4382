//! comrak's parse of a file, flattened to lines, headings, top-level items and fences.

use std::ops::Range;

use comrak::nodes::{ListType, NodeValue};
use comrak::{Arena, Node, Options, parse_document};

use super::headings::Heading;
use super::task_block;
use crate::diagnostic::{Diagnostics, Span};
use crate::source::Lines;
use crate::{MAX_BLOCKS, MAX_NESTING, MAX_TASKS, markers};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Prose,
    Heading,
    /// In a fence, or one of its delimiters.
    Code,
    /// In an HTML comment.
    Comment,
    FrontMatter,
}

/// An item of a list that nothing encloses.
pub(super) struct Item {
    pub lines: Range<usize>,
    pub numbered: bool,
}

pub(super) struct Fence {
    /// With its delimiters.
    pub lines: Range<usize>,
    pub info: String,
    pub closed: bool,
}

pub(super) struct Document<'a> {
    pub lines: &'a Lines<'a>,
    pub kinds: Vec<Kind>,
    pub headings: Vec<Heading>,
    pub items: Vec<Item>,
    pub fences: Vec<Fence>,
}

impl<'a> Document<'a> {
    /// Parses from `first_line` on, which is where the front matter ends.
    pub fn parse(
        lines: &'a Lines<'a>,
        first_line: usize,
        diagnostics: &mut Diagnostics<'_>,
    ) -> Option<Self> {
        let mut kinds = vec![Kind::Prose; lines.count()];
        kinds[..first_line].fill(Kind::FrontMatter);
        let (headings, items, fences) = Default::default();
        let mut doc = Self { lines, kinds, headings, items, fences };

        let arena = Arena::new();
        let body = plain_indentation(&lines.text[lines.start(first_line)..]);
        if let Some(line) = excess_line(&body) {
            let message =
                format!("the plan has more than the limit of {MAX_BLOCKS} lines and items");
            let help =
                format!("split it into several plans, each within the limit of {MAX_TASKS} tasks");
            diagnostics.error(&lines.span(first_line + line), message, help);
            return None;
        }
        let root = parse_document(&arena, &body, &Options::default());
        let mut stack: Vec<(Node<'_>, usize)> = vec![(root, 0)];
        while let Some((node, depth)) = stack.pop() {
            let data = node.data();
            let line = |number: usize| (first_line + number.max(1) - 1).min(lines.count() - 1);
            let start = line(data.sourcepos.start.line);
            let range = start..line(data.sourcepos.end.line).max(start) + 1;
            if depth > MAX_NESTING {
                let message =
                    format!("this is nested deeper than the limit of {MAX_NESTING} levels");
                diagnostics.error(&lines.span(start), message, "flatten it");
                return None;
            }
            doc.record(&data.value, range, depth);
            let inner = match data.value {
                NodeValue::Document | NodeValue::List(_) => depth,
                NodeValue::Item(_) | NodeValue::BlockQuote => depth + 1,
                _ => continue,
            };
            stack.extend(node.reverse_children().map(|child| (child, inner)));
        }
        Heading::arrange(&mut doc.headings);
        Some(doc)
    }

    fn record(&mut self, value: &NodeValue, lines: Range<usize>, depth: usize) {
        if depth == 0
            && let Some(item) = self.items.last_mut()
        {
            item.lines.end = item.lines.end.min(lines.start).max(item.lines.start + 1);
        }
        match value {
            NodeValue::Heading(heading) if depth == 0 => {
                let text_lines = if heading.setext { lines.len().max(2) - 1 } else { 1 };
                let lines = lines.start
                    ..lines.end.min(lines.start + text_lines + usize::from(heading.setext));
                let text = self.span(&(lines.start..lines.start + text_lines));
                self.kinds[lines.clone()].fill(Kind::Heading);
                self.headings.push(Heading::new(self.lines.text, text, lines, heading.level));
            }
            NodeValue::Item(list) if depth == 0 => {
                self.add_item(Item { lines, numbered: list.list_type == ListType::Ordered });
            }
            NodeValue::CodeBlock(block) if block.fenced => {
                let length = 1 + block.literal.lines().count() + usize::from(block.closed);
                let lines = lines.start..self.kinds.len().min(lines.start + length);
                self.kinds[lines.clone()].fill(Kind::Code);
                self.fences.push(Fence { lines, info: block.info.clone(), closed: block.closed });
            }
            NodeValue::HtmlBlock(block) if block.literal.trim_start().starts_with("<!--") => {
                // A comment on one line may have text beside it, and a scan skips it anyway.
                let length = block.literal.lines().count();
                if length > 1 {
                    let end = self.kinds.len().min(lines.start + length);
                    self.kinds[lines.start..end].fill(Kind::Comment);
                }
            }
            _ => {}
        }
    }

    /// Two spaces under `1.` are too few for markdown, but plainly meant to nest.
    fn add_item(&mut self, item: Item) {
        let indent = |item: &Item| indent(self.lines.get(item.lines.start));
        let encloses = |last: &Item| {
            indent(&item) >= indent(last) + 2
                && (last.lines.end..item.lines.start).all(|line| self.is_blank(line))
        };
        let is_nested = self.items.last().is_some_and(encloses);
        match self.items.last_mut() {
            Some(last) if is_nested => last.lines.end = item.lines.end,
            _ => self.items.push(item),
        }
    }

    /// The bytes of some lines, less the last newline.
    pub fn span(&self, lines: &Range<usize>) -> Span {
        self.lines.start(lines.start)..self.lines.span(lines.end.max(lines.start + 1) - 1).end
    }

    pub fn is_blank(&self, line: usize) -> bool {
        self.lines.get(line).trim().is_empty()
    }

    /// The last heading at or before a line.
    pub fn heading_over(&self, line: usize) -> Option<usize> {
        self.headings.partition_point(|heading| heading.lines.start <= line).checked_sub(1)
    }

    /// The line of the first heading after `line`, or the end.
    pub fn next_heading(&self, line: usize) -> usize {
        let next = self.headings.get(self.heading_over(line).map_or(0, |over| over + 1));
        next.map_or(self.kinds.len(), |heading| heading.lines.start)
    }

    /// A heading's lines, with those of its subheadings.
    pub fn section(&self, heading: usize) -> Range<usize> {
        let next = self.headings[heading].next.map(|it| self.headings[it].lines.start);
        self.headings[heading].lines.start..next.unwrap_or(self.kinds.len())
    }

    /// The lines between a heading and the next of any level.
    pub fn own_lines(&self, heading: usize) -> Range<usize> {
        let Range { start, end } = self.headings[heading].lines;
        end..self.next_heading(start).max(end)
    }

    /// The heading of the whole file: the first, if it is the only one of level 1.
    pub fn title(&self) -> Option<&Heading> {
        let (first, rest) = self.headings.split_first()?;
        (first.level == 1 && rest.iter().all(|it| it.level > 1)).then_some(first)
    }

    /// The headings that a line stands under, the nearest first.
    pub fn ancestors(&self, line: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.heading_over(line), |&it| self.headings[it].parent)
    }

    pub fn children(&self, heading: usize) -> impl Iterator<Item = usize> {
        let end = self.headings[heading].next.unwrap_or(self.headings.len());
        (heading + 1..end).filter(move |&it| self.headings[it].parent == Some(heading))
    }

    /// The bytes on some lines, less the headings.
    pub fn size(&self, lines: Range<usize>) -> usize {
        let text = lines.filter(|&it| self.kinds[it] != Kind::Heading);
        text.map(|it| self.lines.get(it).len()).sum()
    }

    pub fn items_in(&self, lines: &Range<usize>) -> &[Item] {
        let before = |line| self.items.partition_point(|item| item.lines.start < line);
        &self.items[before(lines.start)..before(lines.end)]
    }

    /// An item's first line, less its bullet.
    pub fn words(&self, item: &Item) -> &'a str {
        let line = self.lines.get(item.lines.start);
        &line[bullet(line)..]
    }

    /// Whether it holds something that only Ralph reads.
    pub fn has_markers(&self) -> bool {
        let is_marked = |paragraph: Range<usize>| {
            let text = &self.lines.text[self.span(&paragraph)];
            let opens = self.kinds[paragraph.start] == Kind::Heading
                || self.items_in(&(paragraph.start..paragraph.start + 1)).len() == 1;
            markers::is_marked(&text[bullet(text)..], opens)
        };
        self.fences.iter().any(task_block::is_task_block)
            || self.paragraphs(0..self.kinds.len()).into_iter().any(is_marked)
    }

    pub fn is_under_criteria(&self, line: usize) -> bool {
        self.heading_over(line).is_some_and(|heading| self.headings[heading].holds_criteria)
    }

    pub fn fences_in(&self, lines: &Range<usize>) -> &[Fence] {
        let before = |line| self.fences.partition_point(|fence| fence.lines.start < line);
        &self.fences[before(lines.start)..before(lines.end)]
    }

    /// The runs of lines over which a code span may stretch.
    pub fn paragraphs(&self, lines: Range<usize>) -> Vec<Range<usize>> {
        let mut paragraphs: Vec<Range<usize>> = Vec::new();
        for line in lines {
            let (kind, text) = (self.kinds[line], self.lines.get(line));
            if !matches!(kind, Kind::Prose | Kind::Heading) || self.is_blank(line) {
                continue;
            }
            let opens = bullet(text) > 0 || text.trim_start().starts_with(['|', '#']);
            match paragraphs.last_mut() {
                Some(last) if last.end == line && !opens && self.kinds[last.start] == kind => {
                    last.end += 1;
                }
                _ => paragraphs.push(line..line + 1),
            }
        }
        paragraphs
    }
}

/// The line at which `text` passes [`MAX_BLOCKS`]. The parser takes most of a kilobyte for each.
fn excess_line(text: &str) -> Option<usize> {
    let mut blocks = 0;
    text.lines().position(|line| {
        let opening = line.bytes().take_while(|it| b" \t>-*+.)0123456789".contains(it));
        let nested = opening.filter(|it| b">-*+.)".contains(it)).count().min(MAX_NESTING);
        let is_rule = line.trim().bytes().all(|it| b"-*".contains(&it));
        blocks += if is_rule { usize::from(nested > 0) } else { nested.max(1) };
        blocks > MAX_BLOCKS
    })
}

/// Word processors and web pages leave bullets and spaces that markdown does not know.
fn plain_indentation(text: &str) -> String {
    let opening = pattern!(r"(?m)^[ \t\u{a0}\d.)\#*+-]*[\u{a0}•][ \t\u{a0}]*");
    let plain = |it: &regex::Captures<'_>| it[0].replace('\u{a0}', " ").replace('•', "-");
    opening.replace_all(text, plain).into_owned()
}

/// The length of the bullet or number that a line opens with, and of the space around it.
pub(super) fn bullet(line: &str) -> usize {
    pattern!(r"^\s*(?:[-*+•]|[0-9]{1,9}[.)])(?:\s+|$)").find(line).map_or(0, |it| it.end())
}

/// The columns that some text takes, with a tab stop at every fourth.
pub(super) fn width(text: &str) -> usize {
    text.chars().fold(0, |width, c| if c == '\t' { width / 4 * 4 + 4 } else { width + 1 })
}

pub(super) fn indent(line: &str) -> usize {
    width(&line[..line.len() - line.trim_start().len()])
}
