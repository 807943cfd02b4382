//! A loop's record: what Ralph writes in it, and what an agent cannot change.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use ralph_model::encoding::strip_bom;
use ralph_model::{Duty, GoalKind, LoopState, PlanRecord, Table, Terms};
use ralph_observe::rounds::headline;
use serde_json::{Value, json};

use super::FileSource;
use crate::context::PlanContext;
use crate::error::Result;
use crate::files::FileEdit;
use crate::prompt::{Sections, bullets};
use crate::state::LoopEntry;
use crate::state::source::course::field;

pub(crate) const STATE: &str = "STATE.json";
pub(crate) const VERSION: u32 = 1;
pub(super) const CONTRACT: &str = "CONTRACT.md";
pub(super) const ARCHITECTURE: &str = "ARCHITECTURE.md";
pub(crate) const LOG: &str = "LOG.md";
const OWN: [&str; 7] =
    [STATE, "rounds.jsonl", "runs.jsonl", "AUDIT.json", "rounds", "GOAL.md", CONTRACT];

/// The record's directory, relative to the checkout.
pub(super) fn dir(plan: &PlanRecord) -> &Path {
    plan.file.as_deref().unwrap_or(Path::new(""))
}

pub(super) fn terms(plan: &PlanRecord) -> Option<&Terms> {
    plan.setup.outline.goal.as_ref().map(|goal| &goal.terms)
}

pub(super) fn kind(plan: &PlanRecord) -> GoalKind {
    terms(plan).and_then(|terms| terms.kind).unwrap_or_default()
}

/// Whether only Ralph writes `path` of the record in `dir`.
pub(crate) fn is_own(dir: &Path, path: &Path) -> bool {
    path.strip_prefix(dir).is_ok_and(|rest| OWN.iter().any(|own| rest.starts_with(own)))
}

/// Whether a change to `path` is work toward the goal. A design is made in its record, but
/// every round writes to the log and the questions.
pub(crate) fn is_progress(dir: &Path, kind: GoalKind, path: &Path) -> bool {
    let is_design =
        |rest: &Path| ![LOG, "QUESTIONS.md"].map(Path::new).contains(&rest) && !is_own(dir, path);
    path.strip_prefix(dir).map_or(true, |rest| kind == GoalKind::Design && is_design(rest))
}

/// Outside git: a hash of the names, sizes and times of the files that count as progress.
pub(crate) fn fingerprint(root: &Path, dir: &Path, kind: GoalKind) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    for entry in walkdir::WalkDir::new(root).sort_by_file_name().into_iter().flatten() {
        let path = entry.path().strip_prefix(root).map_err(io::Error::other)?;
        if let Some(found) =
            entry.metadata().ok().filter(|it| !it.is_dir() && is_progress(dir, kind, path))
        {
            (path, found.len(), found.modified().ok()).hash(&mut hasher);
        }
    }
    Ok(hasher.finish())
}

pub(crate) fn parse_state(bytes: &[u8]) -> Result<LoopState, String> {
    let text = String::from_utf8_lossy(bytes);
    let state: LoopState = serde_json::from_str(strip_bom(&text)).map_err(|it| it.to_string())?;
    match state.version {
        VERSION if state.rounds.max(state.runs) < 1_000_000 => Ok(state),
        0 | VERSION => Err("it is no loop's state".into()),
        newer => Err(format!("it has version {newer}, from a newer Ralph")),
    }
}

/// The name and the text of the file that states the terms.
pub(super) fn statement(terms: &Terms) -> (&'static str, String) {
    let (name, heading) = if terms.kind == Some(GoalKind::Design) {
        (CONTRACT, "Contract")
    } else {
        ("GOAL.md", "Goal")
    };
    let mut sections = Sections::default();
    sections.add(heading, &terms.goal);
    sections.add("Constraints", &terms.constraints);
    sections.add_list("Paths that matter", &terms.paths);
    let code =
        |it: &String| if it.contains('`') { format!("`` {it} ``") } else { format!("`{it}`") };
    sections.add("Commands that must pass in the end", &bullets(terms.accept.iter().map(code)));
    (name, format!("{}\n", sections.as_str().trim_end()))
}

fn blank(name: &str) -> Vec<u8> {
    format!("# {}{}\n", &name[..1], name[1..].trim_end_matches(".md").to_lowercase()).into_bytes()
}

/// The files that a round needs to find, and that `files` lacks.
pub(crate) async fn scaffold(
    cx: &PlanContext,
    files: FileSource<'_>,
    terms: &Terms,
) -> Result<Vec<FileEdit>> {
    let dir = dir(&cx.plan);
    let recorded =
        files.read(cx, &dir.join(STATE)).await?.and_then(|bytes| parse_state(&bytes).ok());
    let (name, text) = statement(terms);
    let mut edits = Vec::new();
    // The user may have edited it, so it is written again only when they have given new terms.
    if recorded.is_some_and(|it| it.terms != *terms)
        || files.read(cx, &dir.join(name)).await?.is_none()
    {
        edits.push((dir.join(name), Some(text.into_bytes())));
    }
    for name in if name == CONTRACT {
        [ARCHITECTURE, "QUESTIONS.md", LOG]
    } else {
        ["PLAN.md", "NOTES.md", LOG]
    } {
        if files.read(cx, &dir.join(name)).await?.is_none() {
            edits.push((dir.join(name), Some(blank(name))));
        }
    }
    Ok(edits)
}

/// Undoes what a round may not do to the files that it shares with Ralph.
pub(crate) async fn guard(
    cx: &PlanContext,
    before: FileSource<'_>,
    after: FileSource<'_>,
    report: &Table,
) -> Result<Vec<FileEdit>> {
    let lacks_evidence = kind(&cx.plan) == GoalKind::Design && field(report, "evidence").is_empty();
    let mut edits = Vec::new();
    for name in [LOG].into_iter().chain(lacks_evidence.then_some(ARCHITECTURE)) {
        let path = dir(&cx.plan).join(name);
        let (old, new) = (before.read(cx, &path).await?, after.read(cx, &path).await?);
        if old != new {
            let old = old.unwrap_or_else(|| blank(name));
            edits.push((
                path,
                Some(if name == LOG { appended(&old, &new.unwrap_or_default()) } else { old }),
            ));
        }
    }
    Ok(edits)
}

/// `old`, and what `new` adds at its end.
fn appended(old: &[u8], new: &[u8]) -> Vec<u8> {
    if new.starts_with(old) {
        return new.to_vec();
    }
    let lines = |text| <[u8]>::split_inclusive(text, |byte| *byte == b'\n');
    let known: HashSet<&[u8]> =
        lines(old).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).collect();
    let new: Vec<&[u8]> = lines(new).collect();
    // A line in the position of an old one is an edit of it, and not a new entry.
    let last_kept = new.iter().rposition(|line| known.contains(line.trim_ascii()));
    let start = last_kept.map_or(0, |kept| {
        let reworded =
            lines(old).rev().take_while(|line| line.trim_ascii() != new[kept].trim_ascii()).count();
        (kept + 1 + reworded).min(new.len())
    });
    [old, &new[start..].concat()].concat()
}

/// The edits that restore Ralph's own files in `checkout` from the copy under `kept`.
pub(crate) fn restore_own(kept: &Path, checkout: &Path, dir: &Path) -> Vec<FileEdit> {
    let own = |root: &Path| -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(root.join(dir))
            .into_iter()
            .flatten()
            .filter(|it| !it.file_type().is_dir());
        let paths =
            entries.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()));
        paths.filter(|path| is_own(dir, path)).collect()
    };
    let read = |root: &Path, path: &Path| {
        root.join(path).is_file().then(|| std::fs::read(root.join(path)).ok())?
    };
    let paths = own(checkout).into_iter().chain(own(kept));
    paths
        .map(|path| (read(kept, &path), path))
        .filter(|(old, path)| *old != read(checkout, path))
        .map(|(old, path)| (path, old))
        .collect()
}

/// What landing `entry` adds to the record in `files`. Applying it twice changes nothing more.
pub(super) async fn entry_edits(
    cx: &PlanContext,
    entry: &LoopEntry,
    files: FileSource<'_>,
) -> Result<Vec<FileEdit>> {
    let (dir, LoopEntry { task, state, call }) = (dir(&cx.plan), entry);
    let mut edits = scaffold(cx, files, &state.terms).await?;
    let mut put = |name: &str, text: Vec<u8>| edits.push((dir.join(name), Some(text)));
    let pretty = |value: &Value| format!("{value:#}\n").into_bytes();
    let attempt = task.progress.attempts.last().cloned().unwrap_or_default();

    if let Some(Duty::Round(number)) = task.spec.duty {
        let mut round = task.progress.report.round.clone();
        let facts = json!({"round": number, "run": call.run, "provider": attempt.provider, "started": attempt.started});
        round.extend(facts.as_object().cloned().unwrap_or_default());
        if let Some(design) = &task.progress.rederived {
            put(&rederived_file(number), design.clone().into_bytes());
            round.insert("rederived".into(), rederived_file(number).into());
        }
        let round = Value::Object(round);
        put(&format!("rounds/r{number:03}.json"), pretty(&round));
        put(
            "rounds.jsonl",
            with_line(files.read(cx, &dir.join("rounds.jsonl")).await?, "round", &round),
        );
    } else {
        put("AUDIT.json", pretty(&json!(state.audit)));
    }
    let satisfied =
        if call.audited { state.audit.as_ref().map(|audit| audit.satisfied) } else { None };
    let run = json!({"run": call.run, "started": call.started, "rounds": call.rounds, "satisfied": satisfied});
    put("runs.jsonl", with_line(files.read(cx, &dir.join("runs.jsonl")).await?, "run", &run));
    put(STATE, pretty(&json!(state)));
    Ok(edits)
}

/// The subject of its commit.
pub(super) fn title(entry: &LoopEntry) -> String {
    let detail = match (entry.task.spec.duty, &entry.state.audit) {
        (Some(Duty::Audit(_)), Some(audit)) => {
            (if audit.satisfied { "satisfied" } else { "not satisfied" }).into()
        }
        _ => headline(&entry.task.progress.report.round),
    };
    format!("{}: {detail}", entry.task.spec.title).trim_end_matches([':', ' ']).to_owned()
}

/// Where the blind design of a round lies in the record.
pub(super) fn rederived_file(round: u32) -> String {
    format!("experiments/r{round:03}-rederived.md")
}

/// A file of JSON lines, with `line` at its end in place of any that has the same `key`.
fn with_line(old: Option<Vec<u8>>, key: &str, line: &Value) -> Vec<u8> {
    let old = String::from_utf8_lossy(old.as_deref().unwrap_or_default()).into_owned();
    let is_other =
        |text: &&str| !serde_json::from_str::<Value>(text).is_ok_and(|it| it[key] == line[key]);
    let kept: String = old.lines().filter(is_other).map(|text| format!("{text}\n")).collect();
    format!("{kept}{line}\n").into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_only_grows() {
        let after =
            |new: &str| String::from_utf8(appended(b"# Log\none\ntwo\n", new.as_bytes())).unwrap();
        for rewritten in
            ["# Log\none\ntwo\nnew\n", "# Log\n1\ntwo\nnew\n", "# Log\none\n2\nnew\n", "new\n"]
        {
            assert_eq!(after(rewritten), "# Log\none\ntwo\nnew\n", "{rewritten}");
        }
        assert_eq!(after(""), "# Log\none\ntwo\n");
    }
}
