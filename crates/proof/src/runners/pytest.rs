//! pytest. A name is its node id: `tests/test_calc.py::TestAdd::test_small[1-2]`.

use super::names::Names;
use super::tally::Tally;
use super::text::{Line, count, is_duration, number, portable};
use super::{Kind, Runner};

const NAME: &str = "pytest";
/// pytest pads its titles to at least this width, unlike a script's `=== ERRORS ===`.
const MIN_WIDTH: usize = 39;

#[derive(Default)]
pub(super) struct Pytest(Option<Run>);

#[derive(Default)]
struct Run {
    section: Section,
    /// How many runs of pytest have begun in the quoted output of a test, and not ended.
    nested: usize,
    dots: u64,
    is_complete: bool,
    /// Named by `-v`.
    progress_passing: Names,
    /// Named by `-rp`.
    summary_passing: Names,
    failing: Names,
    /// The headings of the failures. They lack the file.
    headings: Names,
    unbuilt: Names,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Progress,
    Failures,
    Passes,
    Summary,
}

impl Runner for Pytest {
    fn line(&mut self, line: Line, tally: &mut Tally) -> Option<Kind> {
        let text = line.text;
        let title = if text.starts_with('=') { Some(text.trim_matches(['=', ' '])) } else { None };
        if let Some(run) = &mut self.0
            && run.is_quoting()
            && !run.ends_quote(text, title)
        {
            return Some(Kind::Report);
        }
        if let Some(totals) = totals(title.unwrap_or(text)) {
            let run = self.0.take().unwrap_or_default();
            if !totals.contains(" collected") {
                tally.is_empty |= totals == "no tests ran";
                run.end(Some(totals), tally);
            }
            return Some(Kind::Report);
        }
        if let Some(title) = title {
            return if text.len() >= MIN_WIDTH { self.title(title, tally) } else { None };
        }
        if let Some((file, marks)) = progress(text)
            && (self.0.is_some() || file.is_empty() || file.ends_with(".py"))
        {
            if self.0.as_ref().is_some_and(|run| run.section == Section::Summary) {
                self.finish(tally);
            }
            let run = self.0.get_or_insert_default();
            run.dots += marks.matches('.').count() as u64;
            run.is_complete = text.ends_with("[100%]");
            return Some(Kind::Report);
        }
        if text.starts_with("ERROR: file or directory not found: ")
            || text.starts_with("ERROR: not found: ")
        {
            tally.is_missing = true;
            return Some(Kind::Report);
        }
        if let Some(path) = text.strip_prefix("ImportError while loading conftest '") {
            tally.saw(NAME);
            tally.unbuilt.add(portable(path.trim_end_matches(['\'', '.'])));
            return Some(Kind::Report);
        }
        let run = self.0.as_mut()?;
        if run.section == Section::Summary {
            run.summary_line(text)
        } else {
            run.verbose_line(text)
        }
    }

    fn is_quoting(&self) -> bool {
        self.0.as_ref().is_some_and(Run::is_quoting)
    }

    fn finish(&mut self, tally: &mut Tally) {
        if let Some(run) = self.0.take() {
            run.end(None, tally);
        }
    }
}

impl Pytest {
    fn title(&mut self, title: &str, tally: &mut Tally) -> Option<Kind> {
        let section = match title {
            "test session starts" => Section::Progress,
            "FAILURES" | "ERRORS" => Section::Failures,
            "PASSES" | "XFAILURES" | "XPASSES" => Section::Passes,
            "short test summary info" => Section::Summary,
            _ => return None,
        };
        let has_ended = self.0.as_ref().is_some_and(|run| run.section == Section::Summary);
        if section == Section::Progress || has_ended {
            self.finish(tally);
        }
        self.0.get_or_insert_default().section = section;
        Some(Kind::Report)
    }
}

impl Run {
    fn is_quoting(&self) -> bool {
        matches!(self.section, Section::Failures | Section::Passes)
    }

    /// Reads a line among tracebacks and captured output. Returns true if it is pytest's own again.
    fn ends_quote(&mut self, text: &str, title: Option<&str>) -> bool {
        if title == Some("test session starts") {
            self.nested += 1;
        } else if let Some(totals) = totals(title.unwrap_or(text)) {
            if self.nested == 0 {
                return self.section == Section::Passes
                    || totals.contains("failed")
                    || totals.contains("error");
            }
            self.nested -= 1;
        } else if self.nested == 0 {
            if self.section == Section::Failures {
                self.heading(text);
            }
            return matches!(title, Some("FAILURES" | "short test summary info"));
        }
        false
    }

    fn heading(&mut self, text: &str) {
        if !text.starts_with('_') || !text.ends_with('_') {
            return;
        }
        let inner = text.trim_matches('_').strip_prefix(' ').and_then(|it| it.strip_suffix(' '));
        match inner {
            // That divides the frames of a traceback.
            Some(inner) if inner.starts_with("_ ") => {}
            Some(inner) => match inner.strip_prefix("ERROR collecting ") {
                Some(file) => self.unbuilt.add(file),
                None => {
                    let stage =
                        inner.strip_prefix("ERROR at ").and_then(|it| it.split_once(" of "));
                    self.headings.add(stage.map_or(inner, |it| it.1));
                }
            },
            None => {}
        }
    }

    /// Reads `ID PASSED [ 10%]`, or xdist's `[gw0] [ 10%] PASSED ID`.
    fn verbose_line(&mut self, text: &str) -> Option<Kind> {
        let (id, outcome) = if text.starts_with("[gw") {
            let (outcome, id) = text.split_once("%] ")?.1.split_once(' ')?;
            (id, outcome)
        } else {
            self.is_complete |= text.ends_with("[100%]");
            before_percentage(text).unwrap_or(text).rsplit_once(' ')?
        };
        match outcome {
            "PASSED" if id.contains("::") => {
                self.progress_passing.add(without_origin(id));
                return Some(Kind::Listing);
            }
            "FAILED" | "ERROR" if id.contains("::") => self.failing.add(without_origin(id)),
            _ => return None,
        }
        Some(Kind::Report)
    }

    fn summary_line(&mut self, text: &str) -> Option<Kind> {
        let (outcome, rest) = text.split_once(' ')?;
        match outcome {
            "PASSED" if rest.contains("::") => self.summary_passing.add(rest),
            "SKIPPED" | "XFAIL" | "XPASS" => {}
            "FAILED" | "ERROR" => {
                let id = self.without_message(rest);
                if id.contains("::") {
                    self.failing.add(id);
                } else if outcome == "FAILED" || id.contains(' ') {
                    return None;
                } else if !self.unbuilt.contains(id) {
                    self.unbuilt.add(id);
                }
                return Some(Kind::Report);
            }
            _ => return None,
        }
        Some(Kind::Listing)
    }

    /// The id in `ID - message`. A parameter may hold ` - ` too, and brackets that do not pair.
    fn without_message<'a>(&self, text: &'a str) -> &'a str {
        let ids = || text.match_indices(" - ").take(16).map(|(at, _)| &text[..at]).chain([text]);
        let has_heading = |id: &&str| {
            let (path, parameters) = id.split_at(id.find('[').unwrap_or(id.len()));
            let test = path.split_once("::").map_or(path, |it| it.1);
            self.headings.contains(&(test.replace("::", ".") + parameters))
        };
        let is_balanced = |id: &&str| id.matches('[').count() <= id.matches(']').count();
        ids()
            .find(has_heading)
            .or_else(|| ids().find(is_balanced))
            .or_else(|| ids().next())
            .unwrap_or(text)
    }

    fn end(self, totals: Option<&str>, tally: &mut Tally) {
        let passing = if self.summary_passing.count > 0 {
            self.summary_passing
        } else {
            self.progress_passing
        };
        // The user's own `-r` may leave the failures out of the summary.
        tally.failing.append(if self.failing.count > 0 { self.failing } else { self.headings });
        let uncollected = self.unbuilt.count;
        tally.unbuilt.append(self.unbuilt);
        let counted = if passing.count > 0 { passing.count } else { self.dots };
        if let Some(totals) = totals {
            let errors =
                (count(totals, "error") + count(totals, "errors")).saturating_sub(uncollected);
            tally.totals(NAME, count(totals, "passed"), count(totals, "failed") + errors, passing);
        } else if self.section == Section::Summary {
            // Under `-qq` there are no totals, and the summary stands for them.
            tally.totals(NAME, counted, 0, passing);
        } else if self.is_complete {
            tally.add(NAME, counted, 0, passing);
        } else {
            tally.cut_short(NAME, Names { count: counted, ..passing });
        }
    }
}

/// The counts in `1 failed, 2 passed in 0.09s`.
fn totals(text: &str) -> Option<&str> {
    if number(text).is_none() && !text.starts_with("no tests ") {
        return None;
    }
    let (totals, time) = text.rsplit_once(" in ")?;
    let time = time.split(" (").next()?;
    let is_timed = is_duration(time) && time.ends_with('s') && !time.ends_with("ms");
    // Linters print much the same, but pytest never prints a count of 0.
    let is_one_of = |part: &str, outcomes: &[&str]| {
        number(part)
            .is_some_and(|(count, outcome)| count > 0 && outcomes.contains(&outcome.trim_start()))
    };
    let ran = ["passed", "failed", "xfailed", "xpassed", "error", "errors"];
    let idle = ["skipped", "deselected", "warning", "warnings"];
    let is_known = totals == "no tests ran"
        || totals.contains("tests collected")
        || totals.contains("test collected")
        || totals.split(", ").any(|part| is_one_of(part, &ran))
        || totals.split(", ").all(|part| is_one_of(part, &idle));
    (is_timed && is_known).then_some(totals)
}

/// The file, if any, and the marks in `tests/test_a.py ..F.s [ 80%]`.
pub(super) fn progress(text: &str) -> Option<(&str, &str)> {
    let before = before_percentage(text)?;
    let (file, marks) = before.rsplit_once(' ').unwrap_or(("", before));
    (marks.contains(['.', 's', 'x', 'X', 'F', 'E'])
        && marks.bytes().all(|it| b".sxXFEuyR,-".contains(&it)))
    .then_some((file, marks))
}

fn before_percentage(text: &str) -> Option<&str> {
    Some(text.strip_suffix("%]")?.rsplit_once('[')?.0.trim_end())
}

/// `-vv` adds the file that an inherited test comes from.
fn without_origin(id: &str) -> &str {
    id.rsplit_once(" <- ").filter(|it| it.1.ends_with(".py")).map_or(id, |it| it.0)
}
