//! Finding and applying inline markers, such as `accept: cargo test` in backticks.

mod near_miss;
mod scan;

pub(crate) use self::scan::{code_spans, scan};
use crate::diagnostic::{Diagnostics, Span};
use crate::outline::{Draft, Name};
use crate::paths;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Key {
    Accept,
    AcceptFile,
    Protect,
    Id,
    After,
    Run,
}

impl Key {
    const ALL: [Self; 6] =
        [Self::Accept, Self::AcceptFile, Self::Protect, Self::Id, Self::After, Self::Run];

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|key| key.name().eq_ignore_ascii_case(name))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Accept => "accept",
            Self::AcceptFile => "accept-file",
            Self::Protect => "protect",
            Self::Id => "id",
            Self::After => "after",
            Self::Run => "run",
        }
    }

    /// Whether it is a check. The other keys are also common in snippets of code.
    pub fn is_check(self) -> bool {
        matches!(self, Self::Accept | Self::AcceptFile | Self::Protect)
    }

    fn example(self) -> String {
        let value = match self {
            Self::Accept | Self::Run => "CMD",
            Self::AcceptFile => "PATH",
            Self::Protect => "GLOB",
            Self::Id => "NAME",
            Self::After => "A, B",
        };
        format!("`{}: {value}`", self.name())
    }
}

/// Where a paragraph is, which decides how readily its text is taken for a marker.
#[derive(Clone, Copy)]
pub(crate) struct ScanContext {
    /// The file was written for Ralph, and not by another tool.
    pub native: bool,
    /// The paragraph is its task's first.
    pub head: bool,
}

pub(crate) struct Found {
    pub at: Span,
    pub kind: FoundKind,
}

pub(crate) enum FoundKind {
    Marker(Key, String),
    CheckFirst,
    Approval,
    Signoff,
    /// Probably meant as a marker, but not a valid one.
    NearMiss(NearMiss),
}

pub(crate) struct NearMiss {
    pub message: String,
    pub help: String,
    /// Whether it is an error: too like a marker to run the plan without it.
    pub fatal: bool,
}

/// Whether a paragraph holds a marker, or a slip for one, however little else says that its file
/// was written for Ralph. It is the `head` of a list item or a heading.
pub(crate) fn is_marked(text: &str, head: bool) -> bool {
    let is_type =
        pattern!(r"(?i)^(?:str(?:ing)?|number|int(?:eger)?|uuid|[ui](?:32|64)|bigint|text)$");
    scan(text, ScanContext { native: false, head }).iter().any(|found| match &found.kind {
        FoundKind::Marker(Key::Id, value) => {
            !is_type.is_match(value) && found.at.len() < text.trim().len()
        }
        FoundKind::NearMiss(miss) => miss.fatal,
        _ => true,
    })
}

impl Found {
    /// Applies it to `draft`, and returns whether to cut it from the task's text.
    pub fn apply(&self, draft: &mut Draft, diagnostics: &mut Diagnostics<'_>) -> bool {
        match &self.kind {
            FoundKind::Marker(key, value) => set(draft, *key, value, &self.at, diagnostics),
            FoundKind::CheckFirst => draft.task.check_first = true,
            FoundKind::Approval => draft.task.approval = true,
            FoundKind::Signoff => draft.task.signoff = true,
            FoundKind::NearMiss(miss) if miss.fatal => {
                diagnostics.error(&self.at, &miss.message, &miss.help)
            }
            FoundKind::NearMiss(miss) => diagnostics.warn(&self.at, &miss.message, &miss.help),
        }
        !matches!(self.kind, FoundKind::NearMiss(_))
    }
}

/// Gives `draft` one marker's value, however that was written.
pub(crate) fn set(
    draft: &mut Draft,
    key: Key,
    value: &str,
    at: &Span,
    diagnostics: &mut Diagnostics<'_>,
) {
    let task = &mut draft.task;
    let mut checked = |path: Result<String, paths::PathError>| {
        path.map_err(|error| diagnostics.error(at, error.message, error.help)).ok()
    };
    match key {
        Key::Accept => task.accept.push(value.to_owned()),
        Key::AcceptFile => task.accept_files.extend(checked(paths::check(value))),
        Key::Protect => {
            task.protect.extend(globs(value).filter_map(|glob| checked(paths::check_glob(glob))));
        }
        Key::After => {
            let names = value.split(',').map(str::trim).filter(|name| !name.is_empty());
            draft.after.get_or_insert_default().extend(names.map(|name| Name::new(name, at)));
        }
        Key::Id if draft.id.is_some() => {
            let help = "keep one; if this is code and no marker, put it in a fenced block";
            diagnostics.error(at, "this task has an id already", help);
        }
        Key::Id if value.len() > 200 || value.contains(|c: char| c == ',' || c.is_control()) => {
            diagnostics.error(at, "this cannot be an id", "use a short name with no comma");
        }
        Key::Id => draft.id = Some(Name::new(value, at)),
        Key::Run if task.run.is_some() => {
            diagnostics.error(at, "this task has a `run:` already", "join the commands with `&&`");
        }
        Key::Run => task.run = Some(value.to_owned()),
    }
}

/// Splits at commas outside braces: as one glob, `a/**, b/**` would protect nothing.
fn globs(value: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let parts = value.split(move |c| {
        match c {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    });
    parts.map(str::trim)
}
