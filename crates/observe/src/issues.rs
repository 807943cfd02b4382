//! A project's issues, as `issue ls` and `issue run` show them.

use ralph_model::text::one_line;
use ralph_model::{IssueList, IssueState, IssueView};

use crate::{Line, Tone};

/// The list is about what is to come. The JSON has them all.
const MAX_FINISHED: usize = 5;

/// All of `issue ls`.
pub fn list(list: &IssueList) -> Vec<Line> {
    let mut lines = vec![match &list.watching {
        Some(label) => {
            Line::plain("Watching for the label ").with(Tone::Strong, label).with(Tone::Plain, ".")
        }
        None => Line::of(
            Tone::Faint,
            "Not watching. `radioactive_ralph issue watch` takes labelled issues.",
        ),
    }];
    lines.extend(list.problem.iter().map(|it| problem(it)));
    let is_finished =
        |it: &&IssueView| matches!(it.state, IssueState::Merged | IssueState::Stopped);
    let left_out = list.issues.iter().filter(is_finished).count().saturating_sub(MAX_FINISHED);
    let shown = list.issues.iter().filter(is_finished).skip(left_out);
    let shown: Vec<_> = shown.chain(list.issues.iter().filter(|it| !is_finished(it))).collect();
    let width =
        |text: fn(&IssueView) -> String| shown.iter().map(|it| text(it).len()).max().unwrap_or(0);
    let widths = (width(|it| format!("#{}", it.number)), width(state));
    lines.extend((!shown.is_empty()).then(Line::default));
    lines.extend(shown.iter().flat_map(|issue| rows(issue, widths)));
    if left_out > 0 {
        lines.push(Line::of(
            Tone::Faint,
            format!("and {left_out} more that are finished; --json lists them"),
        ));
    }
    lines
}

/// Why the forge could not be asked.
pub fn problem(text: &str) -> Line {
    Line::of(Tone::Warn, "! ").hanging().with(Tone::Warn, text)
}

/// One issue on its own.
pub fn issue(issue: &IssueView) -> Vec<Line> {
    rows(issue, (format!("#{}", issue.number).len(), 0))
}

fn rows(issue: &IssueView, (number_width, state_width): (usize, usize)) -> Vec<Line> {
    let tone = match issue.state {
        IssueState::Running => Tone::Busy,
        IssueState::InReview | IssueState::Merged => Tone::Good,
        IssueState::Held => Tone::Bad,
        IssueState::AwaitingAnswer | IssueState::Paused | IssueState::Unapproved => Tone::Warn,
        _ => Tone::Faint,
    };
    let number = Line::of(Tone::Strong, format!("#{}", issue.number)).padded(number_width);
    let head =
        number.with(Tone::Plain, "  ").then(Line::of(tone, state(issue)).padded(state_width));
    let head = head.with(Tone::Plain, "  ").hanging().with(Tone::Plain, &issue.title).row();
    let url = issue.pull_request.iter().map(|url| Line::of(Tone::Faint, url).verbatim());
    let message =
        (!issue.message.is_empty()).then(|| Line::of(Tone::Faint, one_line(&issue.message, 1000)));
    [head].into_iter().chain(url.chain(message).map(|it| it.indented(number_width + 2))).collect()
}

fn state(issue: &IssueView) -> String {
    issue.state.as_str().replace('_', " ")
}
