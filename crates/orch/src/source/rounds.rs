//! A loop's rounds: their prompt, and the record that they share with Ralph.

use std::path::Path;

use async_trait::async_trait;
use ralph_model::{GoalKind, LoopState, Oid, PlanRecord, TurnKind, WorkReport};

use super::record::{self, STATE, VERSION, rederived_file, statement};
use super::{FileSource, Source};
use crate::context::PlanContext;
use crate::error::Result;
use crate::executor::{TurnSpec, Workspace};
use crate::files::{FileEdit, blocking, copy_into, write_files};
use crate::jobs::asking;
use crate::prompt::{Sections, fill};
use crate::report;
use crate::state::WorkSpec;

pub(super) struct Loop;

#[async_trait]
impl Source for Loop {
    fn owns(&self, plan: &PlanRecord, path: &Path) -> bool {
        path == record::dir(plan) || record::is_own(record::dir(plan), path)
    }

    fn is_shared_with_worker(&self, plan: &PlanRecord, path: &Path) -> bool {
        path.starts_with(record::dir(plan))
    }

    fn is_progress(&self, plan: &PlanRecord, path: &Path) -> bool {
        record::is_progress(record::dir(plan), record::kind(plan), path)
    }

    async fn read_state(&self, cx: &PlanContext, tip: &Oid) -> Result<Option<LoopState>> {
        Ok(match cx.repo()?.read(tip, &record::dir(&cx.plan).join(STATE)).await? {
            Some(bytes) => record::parse_state(&bytes).ok(),
            None => Some(LoopState { version: VERSION, ..LoopState::default() }),
        })
    }

    async fn scaffold(
        &self,
        cx: &PlanContext,
        files: FileSource<'_>,
        workspace: &dyn Workspace,
    ) -> Result<bool> {
        let Some(terms) = record::terms(&cx.plan) else { return Ok(false) };
        // After a crash, `recover_report` must not find the last round's report.
        workspace.clear_report().await?;
        let edits = record::scaffold(cx, files, terms).await?;
        let is_any = !edits.is_empty();
        workspace.write_files(edits).await?;
        Ok(is_any)
    }

    fn turn_spec(
        &self,
        cx: &PlanContext,
        spec: &WorkSpec,
        sections: &Sections,
        report: &str,
    ) -> TurnSpec {
        let (state, place) = (spec.round.clone().unwrap_or_default(), cx.target.instructions());
        let prompt = round_prompt(cx, &state, sections, place, asking::rule(spec), report);
        TurnSpec::new(TurnKind::Round, prompt, None)
    }

    fn shows_context(&self) -> bool {
        false
    }

    async fn recover_report(&self, workspace: &dyn Workspace) -> Result<Option<WorkReport>> {
        Ok(workspace.read_report().await?.as_ref().map(report::round))
    }

    async fn guard(
        &self,
        cx: &PlanContext,
        before: FileSource<'_>,
        after: FileSource<'_>,
        report: &WorkReport,
    ) -> Result<Vec<FileEdit>> {
        record::guard(cx, before, after, &report.round).await
    }

    async fn back_up(&self, cx: &PlanContext, copy: &Path) -> Result<Option<u64>> {
        let (checkout, copy) = (cx.checkout.clone(), copy.to_owned());
        let dir = record::dir(&cx.plan).to_owned();
        blocking(move || copy_into(&checkout, &copy, &dir, &Default::default())).await?;
        fingerprint(cx).await
    }

    async fn restore(
        &self,
        cx: &PlanContext,
        copy: &Path,
        report: &WorkReport,
    ) -> Result<Option<u64>> {
        let (before, after) = (FileSource::Dir(copy), FileSource::Dir(&cx.checkout));
        let mut edits = self.guard(cx, before, after, report).await?;
        let (checkout, copy) = (cx.checkout.clone(), copy.to_owned());
        let dir = record::dir(&cx.plan).to_owned();
        edits.extend(blocking(move || Ok(record::restore_own(&copy, &checkout, &dir))).await?);
        write_files(&cx.checkout, edits).await?;
        fingerprint(cx).await
    }
}

/// `None` in git, where a snapshot shows progress.
async fn fingerprint(cx: &PlanContext) -> Result<Option<u64>> {
    if cx.repo.is_some() {
        return Ok(None);
    }
    let (checkout, kind) = (cx.checkout.clone(), record::kind(&cx.plan));
    let dir = record::dir(&cx.plan).to_owned();
    Ok(Some(blocking(move || record::fingerprint(&checkout, &dir, kind)).await?))
}

/// A round's prompt, around the `sections` that any worker gets.
fn round_prompt(
    cx: &PlanContext,
    state: &LoopState,
    sections: &Sections,
    place: &str,
    asking: &str,
    report: &str,
) -> String {
    let record = record::dir(&cx.plan).to_string_lossy();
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
    let rules =
        fill(include_str!("../../prompts/round-rules.md"), &[("place", place), ("report", report)]);
    let template = match record::kind(&cx.plan) {
        GoalKind::Design => include_str!("../../prompts/round-design.md"),
        _ => include_str!("../../prompts/round-build.md"),
    };
    fill(
        template,
        &[
            ("round", &(state.rounds + 1).to_string()),
            ("record", &record),
            ("sections", &sections),
            ("rules", &rules),
            ("asking", asking),
        ],
    )
}
