//! The turns that only a loop has: an audit, and a blind design.

use std::path::{Path, PathBuf};

use ralph_model::text::tail;
use ralph_model::{GoalKind, TurnKind};

use super::FileSource;
use super::record::{self, ARCHITECTURE, CONTRACT, statement};
use crate::context::JobContext;
use crate::error::Result;
use crate::executor::{TurnSpec, Workspace};
use crate::jobs::review::{MAX_CHECK_OUTPUT_BYTES, checkout_for_review, read_verdict};
use crate::prompt::{Sections, fenced, fill};
use crate::report;
use crate::state::source::course::field;
use crate::state::{Answer, AuditSpec, BlindDesignSpec, Reviewed};

const MAX_DESIGN_BYTES: u64 = 256 << 10;

pub(crate) async fn audit(job: &JobContext, spec: AuditSpec) -> Result<Reviewed> {
    let is_design = record::kind(&job.cx.plan) == GoalKind::Design;
    let mut workspace = job.fresh_workspace(spec.slot).await?;
    let turn = async {
        job.control.doing("preparing the audit");
        if let Some((trusted, commit)) = &spec.span {
            checkout_for_review(job, &mut *workspace, trusted, commit).await?;
        }
        let prompt = audit_prompt(job, &spec, is_design, &workspace.report_path());
        let schema = Some(report::audit_schema(is_design));
        workspace.run_turn(&spec.agent, TurnSpec::new(TurnKind::Audit, prompt, schema)).await
    };
    let turn = turn.await;
    workspace.discard().await?;
    Ok(read_verdict(job, turn?, |answer| report::audit(answer, is_design)).await)
}

fn audit_prompt(job: &JobContext, spec: &AuditSpec, is_design: bool, report: &str) -> String {
    let mut sections = Sections::default();
    sections.add_list("Guidance from the user", &spec.notes);
    sections.add("The checks that Ralph ran", &tail(&spec.check_output, MAX_CHECK_OUTPUT_BYTES));
    let last_error = spec.last_error.as_deref().unwrap_or_default();
    sections.add("Your last answer could not be used", &fenced(last_error));
    let sections = format!("{}\n{}", statement(&spec.terms).1, sections.as_str());
    let question = if is_design {
        include_str!("../../prompts/audit-design.md")
    } else {
        include_str!("../../prompts/audit-build.md")
    };
    let place = if spec.span.is_some() {
        "You are in a throwaway copy of the work: run it, and try things. Nothing that you change is \
         kept."
    } else {
        "You are in the user's own directory. Read, and change nothing."
    };
    let values = [
        ("record", &*record::dir(&job.cx.plan).to_string_lossy()),
        ("sections", &sections),
        ("question", question),
        ("place", place),
        ("report", report),
    ];
    fill(include_str!("../../prompts/audit.md"), &values)
}

/// Has an agent design from the contract and its paths alone.
pub(crate) async fn blind_design(job: &JobContext, spec: BlindDesignSpec) -> Result<Reviewed> {
    let mut workspace = job.empty_workspace(spec.slot).await?;
    let reviewed = design(job, &mut *workspace, &spec).await;
    workspace.discard().await?;
    reviewed
}

async fn design(
    job: &JobContext,
    workspace: &mut dyn Workspace,
    spec: &BlindDesignSpec,
) -> Result<Reviewed> {
    let dir = record::dir(&job.cx.plan);
    copy_contract_and_paths(job, workspace, spec).await?;
    let values = [
        ("sections", &*statement(&spec.terms).1),
        ("record", &dir.to_string_lossy()),
        ("report", &workspace.report_path()),
    ];
    let prompt = fill(include_str!("../../prompts/blind.md"), &values);
    // An agent may write its design at the top, but a file that was there before is not its design.
    let at_top = Path::new(ARCHITECTURE);
    let was_given = workspace.read_file(at_top, 0).await?.is_some();
    let turn =
        workspace.run_turn(&spec.agent, TurnSpec::new(TurnKind::Round, prompt, None)).await?;

    let mut written = workspace.read_file(&dir.join(ARCHITECTURE), MAX_DESIGN_BYTES).await?;
    if written.is_none() && !was_given {
        written = workspace.read_file(at_top, MAX_DESIGN_BYTES).await?;
    }
    let report = turn.report.as_ref().map(report::round).unwrap_or_default().round;
    let mut sections = Sections::default();
    sections.add("The blind designer's decision", field(&report, "decision"));
    sections.add("Its evidence", field(&report, "evidence"));
    let written = job.cx.secrets.redact(&written.unwrap_or_default());
    let answer = match format!("{}\n\n{}", written.trim(), sections.as_str()).trim() {
        "" => Err("it wrote no design".into()),
        design => Ok(Answer::Design(format!("{design}\n"))),
    };
    Ok(Reviewed { turn, answer })
}

async fn copy_contract_and_paths(
    job: &JobContext,
    workspace: &dyn Workspace,
    spec: &BlindDesignSpec,
) -> Result<()> {
    let (cx, dir) = (&*job.cx, record::dir(&job.cx.plan));
    let files = spec.tip.as_ref().map_or(FileSource::Dir(&cx.checkout), FileSource::Tree);
    let paths = spec.terms.paths.iter().map(Path::new);
    let paths: Vec<PathBuf> = paths.map(|it| it.strip_prefix(".").unwrap_or(it).into()).collect();
    match files {
        FileSource::Tree(tip) => {
            let is_given = |file: &PathBuf| {
                paths.iter().any(|it| file.starts_with(it)) && !file.starts_with(dir)
            };
            for file in cx.repo()?.list(tip).await?.into_iter().filter(is_given) {
                let bytes = files.read(cx, &file).await?;
                workspace.write_files(vec![(file, bytes)]).await?;
            }
        }
        FileSource::Dir(_) => {
            workspace.copy_from_checkout(paths).await?;
            workspace.write_files(vec![(".git".into(), None), (dir.into(), None)]).await?;
        }
    }
    let contract = dir.join(CONTRACT);
    let text = files.read(cx, &contract).await?;
    let text = text.unwrap_or_else(|| statement(&spec.terms).1.into_bytes());
    workspace.write_files(vec![(contract, Some(text))]).await
}
