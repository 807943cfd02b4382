//! What a loop asks of agents: a round, a blind design and an audit.

use std::path::{Path, PathBuf};

use ralph_model::text::tail;
use ralph_model::{GoalKind, LoopState, Oid, Terms, TurnKind};

use super::record::{ARCHITECTURE, CONTRACT, rederived_file, statement};
use super::{Shelf, rewrite_dir};
use crate::context::{Context, Job};
use crate::decide::rounds::field;
use crate::files::{blocking, copy_into, read_plain, remove};
use crate::prompt::{Sections, fenced, fill};
use crate::report;
use crate::setback::Setback;
use crate::steps::review::{Reviewed, furnish};
use crate::steps::turn::{Assignee, Question, Served, ask};
use crate::workspace::Workspace;

const DESIGN_LIMIT: u64 = 256 << 10;

/// A round's prompt, around the `sections` that any worker gets.
pub(crate) fn round_prompt(
    cx: &Context,
    state: &LoopState,
    sections: &Sections,
    place: &str,
    report: &Path,
) -> String {
    let record = cx.record().to_string_lossy();
    let mut own = Sections::default();
    if let Some(audit) = state.audit.as_ref().filter(|audit| !audit.satisfied) {
        own.add_list(
            &format!("Gaps that the audit after round {} found", audit.after_round),
            &audit.gaps,
        );
    }
    own.add("What the last round proposed", &state.next);
    if state.comparison_due {
        let file = rederived_file(state.rounds);
        own.add("A blind design to compare", &format!(
            "The last round chose to rederive. `{record}/{file}` was designed from the contract alone. Compare the \
             two designs first, and keep what is better in each."
        ));
    }
    let sections = format!("{}\n{}{}", statement(&state.terms).1, own.as_str(), sections.as_str());
    let rules = fill(
        include_str!("../../../prompts/round-rules.md"),
        &[("place", place), ("report", &report.to_string_lossy())],
    );
    let template = match cx.goal_kind() {
        GoalKind::Design => include_str!("../../../prompts/round-design.md"),
        _ => include_str!("../../../prompts/round-build.md"),
    };
    fill(
        template,
        &[
            ("round", &(state.rounds + 1).to_string()),
            ("record", &record),
            ("sections", &sections),
            ("rules", &rules),
        ],
    )
}

/// Has an agent design from the contract and its paths alone, as they are in `commit` or else in
/// place. Returns the design, or why there is none.
pub(crate) async fn rederive(
    job: Job,
    mut workspace: Workspace,
    agent: Assignee,
    (terms, commit): (Terms, Option<Oid>),
) -> Result<(Served, Result<String, String>), Setback> {
    workspace.is_bare = true;
    let (cx, dir) = (&*job.cx, workspace.dir(&job.cx));
    let turn = async {
        furnish_blind(cx, &dir, &terms, commit.as_ref()).await?;
        let (record, report) = (cx.record().to_string_lossy(), workspace.report_file(cx));
        let values = [
            ("sections", &*statement(&terms).1),
            ("record", &record),
            ("report", &report.to_string_lossy()),
        ];
        let prompt = fill(include_str!("../../../prompts/blind.md"), &values);
        let is_given = dir.join(ARCHITECTURE).exists();
        let served =
            ask(&job, &workspace, &agent, Question { kind: TurnKind::Round, prompt, schema: None })
                .await?;

        let places = [
            Some(dir.join(cx.record()).join(ARCHITECTURE)),
            (!is_given).then(|| dir.join(ARCHITECTURE)),
        ];
        let written = blocking(move || {
            Ok(places.iter().flatten().find_map(|it| read_plain(it, DESIGN_LIMIT)))
        })
        .await?;
        let report = served.report.as_ref().map(report::round).unwrap_or_default().round;
        let mut sections = Sections::default();
        sections.add("The blind designer's decision", field(&report, "decision"));
        sections.add("Its evidence", field(&report, "evidence"));
        let design = format!(
            "{}\n\n{}",
            cx.secrets.redact(&written.unwrap_or_default()).trim(),
            sections.as_str()
        );
        let design = match &served.summary.failure {
            Some(failure) => Err(failure.message.clone()),
            None if design.trim().is_empty() => Err("it wrote no design".into()),
            None => Ok(format!("{}\n", design.trim())),
        };
        Ok((served, design))
    };
    let result = turn.await;
    workspace.discard(&job).await?;
    result
}

async fn furnish_blind(
    cx: &Context,
    dir: &Path,
    terms: &Terms,
    commit: Option<&Oid>,
) -> Result<(), Setback> {
    let shelf = commit.map_or(Shelf::Dir(&cx.checkout), Shelf::Tree);
    let paths: Vec<PathBuf> = terms
        .paths
        .iter()
        .map(|path| Path::new(path).strip_prefix(".").unwrap_or(Path::new(path)).into())
        .collect();
    let (checkout, root, given) = (cx.checkout.clone(), dir.to_owned(), paths.clone());
    let (record, in_place) = (cx.record().to_owned(), commit.is_none());
    blocking(move || {
        remove(&root)?;
        std::fs::create_dir_all(&root)?;
        for path in given.iter().filter(|path| in_place && checkout.join(path).exists()) {
            copy_into(&checkout, &root, path)?;
        }
        remove(&root.join(".git")).and_then(|()| remove(&root.join(record)))
    })
    .await?;
    if let Some(commit) = commit {
        let is_given = |file: &PathBuf| {
            paths.iter().any(|path| file.starts_with(path)) && !file.starts_with(cx.record())
        };
        for file in cx.repo()?.list(commit).await?.into_iter().filter(is_given) {
            let text = shelf.read(cx, &file).await?;
            rewrite_dir(dir, vec![(file, text)]).await?;
        }
    }
    let contract = cx.record().join(CONTRACT);
    let text = shelf.read(cx, &contract).await?.unwrap_or_else(|| statement(terms).1.into_bytes());
    rewrite_dir(dir, vec![(contract, Some(text))]).await
}

/// What an auditor is shown.
pub(crate) struct Audited {
    pub(crate) terms: Terms,
    /// The last commit that no worker wrote, and the work; `None` in place.
    pub(crate) span: Option<(Oid, Oid)>,
    pub(crate) checks: String,
    pub(crate) notes: Vec<String>,
    pub(crate) complaint: Option<String>,
}

pub(crate) async fn audit(
    job: Job,
    mut workspace: Workspace,
    agent: Assignee,
    case: Audited,
) -> Result<Reviewed, Setback> {
    let cx = &*job.cx;
    let is_design = cx.goal_kind() == GoalKind::Design;
    let turn = async {
        job.leash.doing("preparing the audit");
        let mut place = "You are in the user's own directory. Read, and change nothing.";
        if let Some((trusted, commit)) = &case.span {
            furnish(&job, &mut workspace, trusted, commit).await?;
            place = "You are in a throwaway copy of the work: run it, and try things. Nothing that you change is kept.";
        }
        let mut sections = Sections::default();
        sections.add_list("Guidance from the user", &case.notes);
        sections.add("The checks that Ralph ran", &tail(&case.checks, 16 << 10));
        sections.add(
            "Your last answer could not be used",
            &fenced(case.complaint.as_deref().unwrap_or_default()),
        );
        let sections = format!("{}\n{}", statement(&case.terms).1, sections.as_str());
        let question = if is_design {
            include_str!("../../../prompts/audit-design.md")
        } else {
            include_str!("../../../prompts/audit-build.md")
        };
        let (record, report) = (cx.record().to_string_lossy(), workspace.report_file(cx));
        let values = [
            ("record", &*record),
            ("sections", &sections),
            ("question", question),
            ("place", place),
            ("report", &report.to_string_lossy()),
        ];
        let prompt = fill(include_str!("../../../prompts/audit.md"), &values);
        ask(
            &job,
            &workspace,
            &agent,
            Question {
                kind: TurnKind::Audit,
                prompt,
                schema: Some(report::audit_schema(is_design)),
            },
        )
        .await
    };
    let served = turn.await;
    workspace.discard(&job).await?;
    Ok(Reviewed::of(&job, served?, |answer| report::audit(answer, is_design)).await)
}
