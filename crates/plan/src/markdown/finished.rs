//! A file that says, as a whole, that its work is over.

use ralph_model::{Format, Mark, text};

use super::front_matter::FrontMatter;
use super::headings::Heading;
use super::roles::status;
use super::series::Finder;
use super::vocabulary::{Role, phrases, standing};
use crate::diagnostic::Diagnostics;
use crate::outline::Outline;

/// Marks the tasks of such a file as done, unless they have marks of their own. Either way it warns,
/// since a status may be the document's and not the work's.
pub(super) fn heed(
    finder: &Finder<'_>,
    front: &FrontMatter,
    outline: &mut Outline,
    diagnostics: &mut Diagnostics<'_>,
) {
    let open = outline.drafts.iter().filter(|it| it.task.mark == Mark::Open).count();
    let Some(evidence) = evidence(finder, front).filter(|_| open > 0) else { return };
    let (open, format) = (text::count(open, "task"), outline.plan.format);
    if outline.drafts.iter().any(|it| !it.tick.is_empty()) {
        let message = format!("{evidence}, but {open} will run, as not marked done");
        diagnostics.file_warning(message, "mark what is done, or correct the rest");
        return;
    }
    outline.drafts.iter_mut().for_each(|it| it.overrule(Mark::Done));
    let help = match format {
        Format::Steps => "to run them, change that in the file".to_owned(),
        format => format!("to run them, change that in the file, or pass `--format {format}`"),
    };
    diagnostics.file_warning(format!("{evidence}, so its {open} will not run"), help);
}

fn evidence(finder: &Finder<'_>, front: &FrontMatter) -> Option<&'static str> {
    let Finder { doc, boxes, roles } = *finder;
    let is_over = |title: &Heading| {
        let tags = phrases(&title.title).into_iter().skip(1).find_map(|it| standing(&it));
        matches!(tags.or_else(|| status(doc, 0)), Some(Role::Done | Role::Excluded))
    };
    let is_closed =
        front.mark().is_some_and(|it| it != Mark::Open) || doc.title().is_some_and(is_over);
    let is_part = |it: usize| {
        doc.headings[it].level > 1
            && doc.headings[it].number.as_ref().is_some_and(|it| it.is_work())
    };
    let is_of_whole = |line| roles.at(line) == Role::Criteria && !doc.ancestors(line).any(is_part);
    if is_closed {
        Some("the plan's status says that it is over")
    } else if !boxes.is_empty() && boxes.iter().all(|it| it.ticked && is_of_whole(it.line)) {
        Some("all the plan's criteria are ticked")
    } else {
        None
    }
}
