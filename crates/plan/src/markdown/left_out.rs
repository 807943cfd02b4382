//! Names the lists that were not taken as tasks, so that the user can see what will not run.

use ralph_model::{Format, text};

use super::layout::Layout;
use super::series::Finder;
use super::vocabulary::Role;

/// More headings than this are only counted.
const MAX_NAMED: usize = 4;

pub(super) fn describe(finder: &Finder<'_>, layout: &Layout, claimed: &[bool]) -> Vec<String> {
    let Finder { doc, roles, .. } = *finder;
    let mut phrases = Vec::new();
    let kinds: &[(&[Role], _)] = match layout.format {
        Format::Steps | Format::Checklist => &[
            (&[Role::Excluded], "excluded"),
            (&[Role::Background], "background"),
            (&[Role::Criteria, Role::Verification], "checks of the whole"),
        ],
        Format::Sections if !layout.has_task_headings => {
            &[(&[Role::Excluded], "excluded"), (&[Role::Plain, Role::Work], "outside the sections")]
        }
        _ => &[(&[Role::Excluded], "excluded")],
    };
    for (wanted, why) in kinds {
        let items = doc.items.iter().map(|it| it.lines.start);
        let tasks = doc.headings.iter().filter(|it| it.is_numbered_work());
        let mut lines: Vec<usize> = items.collect();
        lines.extend(tasks.map(|it| it.lines.start).filter(|&it| roles.at(it) == Role::Excluded));
        lines.retain(|&it| !claimed[it] && wanted.contains(&roles.at(it)));
        lines.sort_unstable();
        let mut places: Vec<String> = lines.iter().map(|&it| roles.place(doc, it)).collect();
        places.dedup();
        if let more @ 1.. = places.len().saturating_sub(MAX_NAMED) {
            places.truncate(MAX_NAMED);
            places.push(format!("{more} more"));
        }
        if !places.is_empty() {
            phrases.push(format!("{} ({why})", text::list(places)));
        }
    }
    if layout.format == Format::Checklist && !layout.index.is_empty() {
        phrases.push("the boxes that only repeat a heading".to_owned());
    }
    phrases
}
