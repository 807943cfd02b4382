//! Inline markers, such as `accept: cargo test` in backticks: finding them and giving them effect.

mod scan;
mod slips;

pub(crate) use self::scan::{code_spans, scan};
use crate::diagnostic::{Findings, Span};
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

    /// Whether it guards the work. The other keys are also common in snippets of code.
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

/// Where a paragraph stands, which decides how readily something in it is taken for a marker.
#[derive(Clone, Copy)]
pub(crate) struct Scene {
    /// The file was written for Ralph, and not by another tool.
    pub native: bool,
    /// The paragraph is its task's first.
    pub head: bool,
}

pub(crate) struct Found {
    pub at: Span,
    pub what: What,
}

pub(crate) enum What {
    Marker(Key, String),
    CheckFirst,
    Approval,
    /// Something that was probably meant as a marker, and is none.
    Slip(Slip),
}

pub(crate) struct Slip {
    pub message: String,
    pub help: String,
    /// It is too like a marker to let the plan run without it.
    pub fatal: bool,
}

impl Found {
    /// Gives it its effect on `draft`, and says whether it is to be cut from the task's text.
    pub fn apply(&self, draft: &mut Draft, findings: &mut Findings<'_>) -> bool {
        match &self.what {
            What::Marker(key, value) => set(draft, *key, value, &self.at, findings),
            What::CheckFirst => draft.task.check_first = true,
            What::Approval => draft.task.approval = true,
            What::Slip(slip) if slip.fatal => findings.error(&self.at, &slip.message, &slip.help),
            What::Slip(slip) => findings.warn(&self.at, &slip.message, &slip.help),
        }
        !matches!(self.what, What::Slip(_))
    }
}

/// Gives `draft` one marker's value, however that was written.
pub(crate) fn set(
    draft: &mut Draft,
    key: Key,
    value: &str,
    at: &Span,
    findings: &mut Findings<'_>,
) {
    let task = &mut draft.task;
    let mut checked = |path: Result<String, paths::Fault>| {
        path.map_err(|fault| findings.error(at, fault.message, fault.help)).ok()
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
            findings.error(at, "this task has an id already", help);
        }
        Key::Id if value.len() > 200 || value.contains(|c: char| c == ',' || c.is_control()) => {
            findings.error(at, "this cannot be an id", "use a short name with no comma");
        }
        Key::Id => draft.id = Some(Name::new(value, at)),
        Key::Run if task.run.is_some() => {
            findings.error(at, "this task has a `run:` already", "join the commands with `&&`");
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
