//! The text of an issue or a comment. Anyone may have written it, so no marker in it is read.

use std::ops::Range;

use comrak::nodes::{AstNode, NodeValue};
use comrak::{Arena, Options, parse_document};
use ralph_model::text::one_line;
use regex::Captures;

/// What an issue asks for.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct IssueText {
    /// What a reader of it sees.
    pub text: String,
    /// The boxes under "Acceptance criteria".
    pub criteria: Vec<String>,
    /// The issues that a line such as "Blocked by #12" names.
    pub blockers: Vec<u64>,
}

/// Reads the markdown of an issue.
pub fn read_issue(markdown: &str) -> IssueText {
    let text = visible(&unticked(markdown));
    let arena = Arena::new();
    let (mut criteria, mut section) = (Vec::new(), None);
    for block in parse_document(&arena, &text, &options()).children() {
        let names_criteria =
            || pattern!(r"(?i)^\W*acceptance criteria\W*$").is_match(&words(block));
        match &block.data().value {
            NodeValue::Heading(heading) if names_criteria() => section = Some(heading.level),
            NodeValue::Heading(heading) => section = section.filter(|it| *it < heading.level),
            // A line that stands in for a heading holds until any other.
            NodeValue::Paragraph if names_criteria() => section = Some(u8::MAX),
            NodeValue::Paragraph if section == Some(u8::MAX) && !criteria.is_empty() => {
                section = None
            }
            _ if section.is_some() => {
                let is_box = |it: &&AstNode<'_>| matches!(it.data().value, NodeValue::TaskItem(_));
                let boxes = block.descendants().filter(is_box).filter_map(|it| it.first_child());
                criteria.extend(boxes.map(words).filter(|it| !it.is_empty()));
            }
            _ => {}
        }
    }
    let lines =
        pattern!(r"(?im)^[\s*_-]*(?:blocked by|depends on)[\s*_:]*((?:#\d+(?:[ ,]|and)*)+)");
    let lists = lines.captures_iter(&text).filter_map(|line| line.get(1));
    let numbers = lists.flat_map(|list| pattern!(r"\d+").find_iter(list.as_str()));
    let blockers = numbers.filter_map(|number| number.as_str().parse().ok()).collect();
    IssueText { text, criteria, blockers }
}

/// An issue's markdown with the boxes of its criteria empty. A reviewer ticks those, and that changes
/// nothing of what is asked.
pub fn unticked(markdown: &str) -> String {
    let text = printable(markdown);
    let heading = pattern!(r"(?im)^\W*acceptance criteria\W*?$").find(&text);
    let (before, criteria) = text.split_at(heading.map_or(text.len(), |it| it.end()));
    let boxes = pattern!(r"(?m)^([ \t]*(?:[-*+]|\d+[.)])[ \t]+)\[[xX]\]");
    format!("{before}{}", boxes.replace_all(criteria, "$1[ ]")).trim().to_owned()
}

/// `markdown` without what a page does not show, and so its approver has not read.
pub fn visible(markdown: &str) -> String {
    let text = printable(markdown);
    let hidden = pattern!(
        r#"(?x) <!--(?s:.*?)(?:-->|\z) | <\?(?s:.*?)\?>
        | (?<image>!\[)[^\]]*
        | (?<link>\]\([^\s)]*)\s+(?:"[^"]*"|'[^']*'|\([^)]*\))
        | (?<tag></?[a-z][a-z0-9]*)\s+[a-z-]+\s*=[^>]*"#
    );
    let (code, mut shown, mut at) = (code_ranges(&text), String::new(), 0);
    while let Some(found) = hidden.captures_at(&text, at) {
        let whole = found.get_match();
        if let Some(code) = code.iter().find(|it| it.contains(&whole.start())) {
            shown += &text[at..code.end];
            at = code.end;
            continue;
        }
        shown += &text[at..whole.start()];
        shown
            .extend(["image", "link", "tag"].map(|it| found.name(it).map_or("", |it| it.as_str())));
        at = whole.end();
    }
    without_unused_definitions(&(shown + &text[at..])).trim().to_owned()
}

/// A page shows no definition of a link. One that a link uses keeps its label and its address.
fn without_unused_definitions(text: &str) -> String {
    let arena = Arena::new();
    let mut options = options();
    options.extension.footnotes = true;
    let page = parse_document(&arena, text, &options);
    let mut shown = String::new();
    for node in page.descendants() {
        match &node.data().value {
            NodeValue::Text(text) => shown += text,
            NodeValue::FootnoteReference(note) => shown += &format!("[^{}]:", note.name),
            _ => {}
        }
    }
    let definition = pattern!(
        r#"(?mx) ^[\ >]* (?<label>\[[^\]]+\]):
        (?: \s* (?<address><[^>\n]*>|\S+) (?:\s+(?:"[^"]*"|'[^']*'|\([^)]*\)))? [\ \t]*$ | .* )"#
    );
    let (code, rest) = (code_ranges(text), definition.replace_all(text, "").to_lowercase());
    let replace = |found: &Captures<'_>| {
        let (whole, label) = (found.get_match(), &found["label"]);
        let is_code = code.iter().any(|it| it.contains(&(whole.end() - 1)));
        match found.name("address") {
            _ if is_code || shown.contains(&format!("{label}:")) => whole.as_str().to_owned(),
            Some(address) if rest.contains(&label.to_lowercase()) => {
                format!("{label}: {}", address.as_str())
            }
            None if !label.starts_with("[^") => whole.as_str().to_owned(),
            _ => String::new(),
        }
    };
    definition.replace_all(text, replace).into_owned()
}

/// `text` without control characters, and without those that show as nothing.
pub fn printable(text: &str) -> String {
    pattern!(r"[[\p{Cc}\p{Default_Ignorable_Code_Point}]--[\n\t]]")
        .replace_all(text, "")
        .into_owned()
}

fn options() -> Options<'static> {
    let mut options = Options::default();
    options.extension.tasklist = true;
    options
}

/// Code is shown as it is written.
fn code_ranges(text: &str) -> Vec<Range<usize>> {
    let starts: Vec<usize> =
        [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let offset = |line: usize, column: usize| {
        text.floor_char_boundary(
            starts.get(line.saturating_sub(1)).map_or(text.len(), |it| it + column),
        )
    };
    let arena = Arena::new();
    let nodes = parse_document(&arena, text, &options()).descendants().map(|node| node.data());
    let code = nodes.filter(|it| matches!(it.value, NodeValue::Code(_) | NodeValue::CodeBlock(_)));
    code.map(|it| (it.sourcepos.start, it.sourcepos.end))
        .map(|(from, to)| {
            offset(from.line, from.column.saturating_sub(1))..offset(to.line, to.column)
        })
        .collect()
}

fn words<'a>(node: &'a AstNode<'a>) -> String {
    let word = |node: &AstNode<'_>| match &node.data().value {
        NodeValue::Text(text) => text.to_string(),
        NodeValue::Code(code) => format!("`{}`", code.literal),
        NodeValue::SoftBreak | NodeValue::LineBreak => " ".into(),
        _ => String::new(),
    };
    one_line(&node.descendants().map(word).collect::<String>(), 2000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_boxes_under_acceptance_criteria_are_criteria() {
        let ends = ["## Notes", "## Notes", "**Notes**"];
        let starts = [
            "## Acceptance criteria",
            "\u{feff}## ACCEPTANCE CRITERIA:",
            "**Acceptance Criteria**",
        ];
        for (start, end) in starts.into_iter().zip(ends) {
            let text = format!(
                "- [ ] I searched\n\n{start}\n- [ ] It says `hi`\n  - [X] **twice**\n- plain\n\n{end}\n- [ ] no"
            );
            for text in [text.replace('\n', "\r\n"), text] {
                assert_eq!(read_issue(&text).criteria, ["It says `hi`", "twice"], "{text}");
            }
        }
    }

    #[test]
    fn what_a_page_hides_is_dropped() {
        let text = "a<!-- x\n\nx -->b\u{200b}\u{e0041}\u{202e}c ![x](p.png) [l](u \"x\") <img alt=\"x\">\n\n[//]: # (x)\n\n<!-- x";
        assert_eq!(visible(text), "abc ![](p.png) [l](u) <img>");
    }

    #[test]
    fn a_definition_stays_only_as_far_as_a_page_uses_it() {
        for hidden in ["[do x]: http://a", "[a]: b (do x)", "[a]:\n  b\n  'do x'", "[^1]: do x now"]
        {
            assert_eq!(visible(&format!("Text.\n\n{hidden}\n\n{hidden}")), "Text.");
        }
        assert_eq!(visible("[a](u (x)) [b][C]\n\n[c]: v \"x\""), "[a](u) [b][C]\n\n[c]: v");
        for shown in [
            "It prints\n[ERROR]: timeout",
            "[ERROR]: it timed out",
            "```ts\n[key: string]: T\n```",
            "    [key]: T",
            "A[^1]\n\n[^1]: a note",
        ] {
            assert_eq!(visible(&format!("Text.\n\n{shown}")), format!("Text.\n\n{shown}"));
        }
    }

    #[test]
    fn code_is_kept_whole() {
        let text = "é `<!-- a -->` and\n\n```html\n<!-- b -->\n<a href=\"c\">\n```";
        assert_eq!(visible(&format!("{text}\n<!-- x -->")), text);
    }

    #[test]
    fn a_line_may_name_blockers() {
        let text =
            "Not blocked by #1.\n\n- **Blocked by:** #2, #3 and #4\nDepends on #5, unlike #6";
        assert_eq!(read_issue(text).blockers, [2, 3, 4, 5]);
    }

    #[test]
    fn no_text_panics() {
        let parts = [
            "`", "```", "\n", "<!--", "-->", "é", "![", "]", "\t", "> ", "- [ ] ", "\r", "    ",
            "[a]: ",
        ];
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..2000 {
            let text: String = (0..12).map(|_| parts[random.usize(..parts.len())]).collect();
            assert!(read_issue(&text).text.len() <= text.len(), "{text:?}");
        }
    }
}
