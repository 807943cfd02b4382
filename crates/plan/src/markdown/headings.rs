//! Headings, and how their titles classify the lists under them.

use std::ops::Range;

use super::body::title;
use super::numbering::Number;
use crate::diagnostic::Span;

pub(super) struct Heading {
    pub lines: Range<usize>,
    pub level: u8,
    /// Its words in the source, less the hashes.
    pub at: Span,
    /// Its words, less their emphasis.
    pub title: String,
    pub number: Option<Number>,
    pub parent: Option<usize>,
    /// The first later heading that is not below it.
    pub next: Option<usize>,
    /// Its boxes are acceptance criteria, not tasks.
    pub holds_criteria: bool,
}

impl Heading {
    pub fn new(text: &str, at: Span, lines: Range<usize>, level: u8) -> Self {
        let source = &text[at.clone()];
        let words = source.trim_start().trim_start_matches('#').trim_start();
        let start = at.end - words.len();
        let words = words.trim_end();
        let unhashed = words.trim_end_matches('#');
        let words = if unhashed.ends_with(' ') { unhashed.trim_end() } else { words };
        let at = start..start + words.len();
        let checkbox =
            pattern!(r"(?m)^\s*(?:[-*+•]|[0-9]+[.)])?\s*\[\s?(?:[xX]|[^\w\]]{1,2})?\s?\]");
        let title = title(&checkbox.replace_all(words, ""));
        let number = Number::of(&title);
        Self { lines, level, at, title, number, parent: None, next: None, holds_criteria: false }
    }

    /// Whether it is numbered as a part of the work, such as "Phase 2" or "Task 3".
    pub fn is_numbered_work(&self) -> bool {
        self.number.as_ref().is_some_and(Number::is_work)
    }

    /// Fills in what depends on the headings around each.
    pub fn arrange(headings: &mut [Self]) {
        let mut ancestors: Vec<usize> = Vec::new();
        for index in 0..headings.len() {
            let level = headings[index].level;
            while let Some(ended) = ancestors.pop_if(|above| headings[*above].level >= level) {
                headings[ended].next = Some(index);
            }
            let parent = ancestors.last().copied();
            // A plan may well be titled "Add email verification".
            let is_title = index == 0 && headings[0].level == 1;
            let inherited = parent.is_some_and(|parent| headings[parent].holds_criteria);
            let heading = &mut headings[index];
            heading.holds_criteria =
                !is_title && names_criteria(&heading.title).unwrap_or(inherited);
            heading.parent = parent;
            ancestors.push(index);
        }
    }
}

/// A heading or a label in lower case, without decoration or a trailing parenthesis.
pub(super) fn normalize_title(title: &str) -> String {
    let lower = title.to_lowercase();
    let bare = pattern!(r"\s*[(（][^()]*[)）]\W*$").replace(&lower, "");
    bare.trim_matches(|c: char| !c.is_alphanumeric()).to_owned()
}

/// `None` if the title says nothing either way.
fn names_criteria(title: &str) -> Option<bool> {
    let title = normalize_title(title);
    if pattern!(r"^(?:phase|step|stage|task|part|milestone|sprint|wave)\s*[a-z]?\d")
        .is_match(&title)
    {
        return Some(false);
    }
    let is_numbered = title.starts_with(|c: char| c.is_ascii_digit());
    let checking = pattern!(
        r"(?x) \b(?: verification (?:\ steps)?
        | (?:verification|validation|review|acceptance|completion)\ checklist )$"
    );
    let names = is_acceptance(&title)
        || pattern!(r"\b(?:success metrics|legend)$").is_match(&title)
        || checking.is_match(&title) && !is_numbered;
    names.then_some(true)
}

/// Whether a [`normalize_title`] introduces acceptance criteria.
pub(super) fn is_acceptance(title: &str) -> bool {
    pattern!(
        r"(?x) ^(?:criteria|acceptance)$
        | \b(?: (?:success|acceptance|exit|completion|done|verification|validation)[\ _-]criteria
              | definition\ of\ done | done\ when )$"
    )
    .is_match(title)
}
