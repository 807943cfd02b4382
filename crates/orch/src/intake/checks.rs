//! What will check a plan's work.

use ralph_model::{Plan, Refusal, ReviewMode, Settings};

use super::{Findings, source};
use crate::advice;
use crate::embedded::Embedded;
use crate::state::Check;

/// `settings`, with the engine's verifiers among their checks. A check that names another is refused.
pub(super) fn with_verifiers(
    plan: &Plan,
    settings: &Settings,
    embedded: &Embedded,
) -> Result<Settings, Refusal> {
    for command in settings.checks.iter().chain(source::checks(plan)) {
        if let Check::Verifier(name) = Check::parse(command) {
            embedded.verifier(&name)?;
        }
    }
    let mut settings = settings.clone();
    for name in embedded.verifier_names() {
        let check = Check::Verifier(name.to_owned()).to_string();
        if !settings.checks.contains(&check) {
            settings.checks.push(check);
        }
    }
    Ok(settings)
}

/// A warning for the case that no suite runs, if nothing else will check the plan's work. It suggests
/// the project's `likely` test command.
pub(super) fn unchecked(
    plan: &Plan,
    findings: &Findings<'_>,
    likely: Option<String>,
) -> Option<String> {
    let settings = &findings.setup.settings;
    let is_checked = !settings.checks.is_empty()
        || settings.review != ReviewMode::Off
        || settings.test_first && findings.caller.repo.is_some()
        || plan.final_review
        || source::audit_turns(plan) > 0
        || plan.tasks.iter().any(|task| task.has_checks() || !task.criteria.is_empty());
    (!is_checked && !findings.due.is_empty()).then(|| {
        let command = likely.as_deref().unwrap_or("CMD");
        format!(
            "This plan's work is unchecked: it has no check and no review. Add --check '{command}'."
        )
    })
}

/// A user who runs a plan from a folder of the project may expect its checks to run there.
pub(super) fn say_where(findings: &mut Findings<'_>) {
    let caller = findings.caller;
    let folder = caller.dir.strip_prefix(caller.checkout()).ok();
    let Some(folder) = folder.filter(|it| !it.as_os_str().is_empty()) else { return };
    findings.setup.started_in = Some(folder.to_owned());
    let submission = findings.submission;
    let mut checks = submission.settings.checks.iter().chain(source::checks(&submission.plan));
    findings.preview.notices.extend(checks.find_map(|check| advice::runs_at_top(check, folder)));
}
