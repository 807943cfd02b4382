//! An attempt's first half: from a prepared workspace, through the turn, to work that can be checked.

use ralph_model::text::{list, one_line};
use ralph_model::{
    Candidate, Category, Failure, ReportStatus, Stage, TaskId, TaskState, TurnSite, TurnSummary,
    WorkReport,
};

use super::Driver;
use super::run::Role;
use crate::checks::{Check, Checked};
use crate::decide::reaction::is_provable;
use crate::report;
use crate::setback::Setback;
use crate::steps::collect::{Collected, Harvest, collect};
use crate::steps::prepare::Prepared;
use crate::steps::turn::Served;
use crate::steps::work::{Brief, work};
use crate::workspace::Workspace;

const MOST_HANDOVERS: usize = 12;

impl Driver<'_> {
    pub(super) fn prepared(&mut self, index: usize, result: Result<Prepared, Setback>) {
        match result {
            Ok(Prepared::Passed(checked, tip)) => {
                let work = tip.map(|tip| Candidate {
                    base: tip.clone(),
                    commit: tip,
                    conflicted: Vec::new(),
                });
                self.run.attempt(index, |attempt| attempt.checks = checked.runs);
                let progress = self.run.task(index);
                progress.work = work;
                progress.report = WorkReport::default();
                progress.files = String::new();
                progress.failed_before = Some(false);
                self.run.flight(index).passed = true;
                self.offer(index);
            }
            Ok(Prepared::Ready { workspace, site, before }) => {
                let first = before.and_then(|checked| self.note_checks_before(index, checked));
                let needs_agent = self.run.tasks[index].spec.run.is_none();
                match first.filter(|_| needs_agent && self.candidates(index).is_empty()) {
                    Some(mut failure) => {
                        failure.message += ", and there is no agent to call";
                        self.fail(index, failure);
                    }
                    None => self.start_turn(index, *workspace, site),
                }
            }
            Err(Setback::Failed(failure)) => self.fall_short(index, failure),
            Err(setback) => {
                self.requeue(index);
                self.suffer(setback);
            }
        }
    }

    /// Returns the failure of checks that came first, and were to spare the agent.
    fn note_checks_before(&mut self, index: usize, checked: Checked) -> Option<Failure> {
        let own = Check::of(&self.run.tasks[index].spec).len();
        let progress = self.run.task(index);
        progress.failed_before = Some(checked.failure.is_some() && checked.runs.len() <= own);
        let failure = checked.failure.filter(|_| std::mem::take(&mut progress.check_first));
        progress.failure = failure.clone().or(progress.failure.take());
        failure
    }

    fn start_turn(&mut self, index: usize, workspace: Workspace, site: TurnSite) {
        let agent = self.run.tasks[index].spec.run.is_none().then(|| self.hire_worker(index));
        let may_start = self.run.stop.is_none()
            && self.run.is_free(index)
            && !self.run.record.progress.draining;
        let (Ok(agent), true) = (agent.transpose(), may_start) else { return self.requeue(index) };
        self.run.attempt(index, |attempt| {
            attempt.provider = agent.as_ref().map(|it| it.provider.name().to_owned())
        });
        if self.run.in_place() {
            let plan = self.run.progress();
            plan.owes_recheck |= plan.goal.is_none();
            plan.origin = plan.origin.take().or(site.base.clone());
        }
        let brief = Brief {
            task: self.run.tasks[index].clone(),
            site: site.clone(),
            protect: self.protect(index),
            notes: self.run.record.progress.notes.clone(),
            handovers: self.handovers(index),
            round: self
                .run
                .record
                .progress
                .goal
                .clone()
                .filter(|_| self.run.tasks[index].spec.duty.is_some()),
        };
        let progress = self.run.task(index);
        progress.stage = Some(Stage::InTurn(site.clone()));
        progress.check_first = false;
        let role = if agent.is_some() { Role::Turn } else { Role::Command };
        self.spawn_for(
            index,
            role,
            |job| work(job, workspace, agent, brief),
            |driver, index, (workspace, served)| {
                driver.run.flight(index).workspace = Some(workspace);
                driver.worked(index, site, served);
            },
        );
    }

    fn handovers(&self, index: usize) -> Vec<(TaskId, String)> {
        let before = self.run.graph.ancestors(index, 64).into_iter().map(|it| &self.run.tasks[it]);
        let given = before.filter(|task| {
            task.progress.state == TaskState::Done && !task.progress.report.handover.is_empty()
        });
        given
            .take(MOST_HANDOVERS)
            .map(|task| (task.spec.id.clone(), task.progress.report.handover.clone()))
            .collect()
    }

    /// Records how the turn ended. [`Self::salvage`] goes on from there, as it would after a crash.
    fn worked(&mut self, index: usize, site: TurnSite, served: Result<Served, Setback>) {
        let mut served = match served {
            Ok(served) => served,
            Err(setback) => return self.suffer(setback),
        };
        self.account(Some(index), &mut served);
        if served.over_budget && self.run.settings().budget_usd.is_none() {
            let failure = Failure::new(Category::AgentError, "it stopped at a budget of its own");
            served.summary.interrupted = false;
            served.summary.failure = Some(failure);
        }
        let is_round = self.run.tasks[index].spec.duty.is_some();
        if is_round && served.report.is_some() {
            // A round writes its report last, so whatever befell it afterwards, it is over.
            served.summary.interrupted = false;
            served.summary.failure = None;
        }
        let read = if is_round { report::round } else { report::work };
        let progress = self.run.task(index);
        progress.report = served.report.as_ref().map(read).unwrap_or_default();
        progress.stage = Some(Stage::TurnOver(site, served.summary));
    }

    /// Saves the files of every turn that is over, however it ended, even if the plan is stopping.
    pub(super) fn salvage(&mut self) {
        for index in self.idle_flights() {
            let (site, summary) = match self.run.tasks[index].progress.stage.clone() {
                _ if self.run.flight(index).stuck => continue,
                Some(Stage::InTurn(site)) => {
                    let summary = TurnSummary { interrupted: true, ..TurnSummary::default() };
                    self.run.task(index).stage =
                        Some(Stage::TurnOver(site.clone(), summary.clone()));
                    let provider = self.run.tasks[index]
                        .progress
                        .attempts
                        .last()
                        .and_then(|it| it.provider.clone());
                    if let Some(name) = provider {
                        self.charge(Some(index), &name, site.usage);
                    }
                    (site, summary)
                }
                Some(Stage::TurnOver(site, summary)) => (site, summary),
                Some(_) => continue,
                None => {
                    self.requeue(index);
                    continue;
                }
            };
            let workspace = self.run.flight(index).workspace.take();
            let workspace = workspace.unwrap_or_else(|| self.pool().reclaim(site.slot));
            let harvest = Harvest {
                task: self.run.tasks[index].clone(),
                site,
                protect: self.protect(index),
                protected_by_any: self
                    .run
                    .protected
                    .iter()
                    .chain(&self.run.settings().protect)
                    .cloned()
                    .collect(),
                turn_failed: summary.failure.is_some(),
                interrupted: summary.interrupted,
            };
            self.spawn_for(
                index,
                Role::Collect,
                |job| collect(job, workspace, harvest),
                |driver, index, (workspace, result)| match result {
                    Ok(collected) => driver.collected(index, summary, collected),
                    Err(setback) => {
                        let flight = driver.run.flight(index);
                        flight.workspace = Some(workspace);
                        flight.stuck = true;
                        // Whatever went wrong with the turn may have been this same trouble.
                        if let Some(Stage::TurnOver(_, summary)) = &mut driver.run.task(index).stage
                        {
                            summary.interrupted |= summary.failure.take().is_some();
                        }
                        driver.suffer(setback);
                    }
                },
            );
        }
    }

    /// The indices of the tasks in flight that no job is busy with.
    pub(super) fn idle_flights(&self) -> Vec<usize> {
        let busy: std::collections::HashSet<u32> =
            self.run.jobs.values().filter_map(|job| job.task).collect();
        self.run
            .flights
            .keys()
            .filter(|key| !busy.contains(key))
            .filter_map(|key| self.run.index(*key))
            .collect()
    }

    fn collected(&mut self, index: usize, mut summary: TurnSummary, collected: Collected) {
        self.run.wants_marks |= self.run.in_place();
        let progress = self.run.task(index);
        if let Some(report) = collected.report {
            progress.report = report;
            summary.interrupted = false;
        }
        // Outside git each turn is seen alone, and not all the files so far.
        progress.made_headway =
            collected.made_headway || collected.work.is_none() && progress.made_headway;
        progress.work = collected.work.or(progress.work.take());
        progress.files = collected.files;
        progress.remarks = collected.remarks;
        progress.created = collected.created;
        progress.spoiled = collected.spoiled;
        let report = progress.report.clone();
        let reason = [&report.summary, &report.evidence, &summary.last_message]
            .into_iter()
            .find(|it| !it.is_empty());
        let reason = one_line(reason.map_or("it gave no reason", String::as_str), 1000);

        let aside = self.aside(index, &summary);
        let failure = match (report.status, collected.failure) {
            (Some(ReportStatus::Critical), _) if !summary.interrupted => {
                Failure::new(Category::Critical, reason)
            }
            (_, Some(failure)) if failure.category != Category::Conflict => failure,
            _ if summary.interrupted => return self.requeue(index),
            (Some(ReportStatus::Blocked), _) => Failure::new(Category::NeedsHuman, reason),
            (_, markers) => match summary.failure.clone().or(markers) {
                Some(mut failure) => {
                    failure.message += &denials(&summary);
                    failure
                }
                None if self.has_evidence(index, &summary) => {
                    self.run.flight(index).aside = aside;
                    return self.offer(index);
                }
                None => Failure::new(
                    Category::NoEvidence,
                    format!("there is no sign that it was done{aside}"),
                ),
            },
        };
        self.fall_short(index, failure);
    }

    /// A message alone may be a question, so it counts only where Ralph cannot see changes.
    fn has_evidence(&self, index: usize, summary: &TurnSummary) -> bool {
        let task = &self.run.tasks[index];
        let report = &task.progress.report;
        let says_why = !report.summary.is_empty() || !report.evidence.is_empty();
        let is_blind = task.progress.work.is_none();
        // A conflict's repair may rightly come down on the user's side.
        let is_graft =
            self.run.record.progress.graft.as_ref().is_some_and(|it| it.task == task.spec.id);
        is_provable(task)
            || is_graft
            || task.spec.run.is_some()
            || !report.round.is_empty()
            || !task.progress.files.is_empty()
            || report.status == Some(ReportStatus::Done) && says_why
            || is_blind && !summary.last_message.is_empty()
    }

    /// What may explain a failure that is found only later.
    fn aside(&self, index: usize, summary: &TurnSummary) -> String {
        let task = &self.run.tasks[index];
        let mut aside = String::new();
        if task.spec.run.is_none() && task.progress.work.is_some() && task.progress.files.is_empty()
        {
            aside += "; the agent changed no file";
            if !summary.last_message.is_empty() {
                aside += &format!(
                    ", and said \"{}\"",
                    one_line(&ralph_model::text::tail(&summary.last_message, 400), 410)
                );
            }
        }
        aside + &denials(summary)
    }

    /// The work is in, and goes to its review or straight to the queue.
    fn offer(&mut self, index: usize) {
        let is_reviewed = !self.seats(index).is_empty();
        self.run.task(index).rederived = None;
        self.run.attempt(index, |attempt| attempt.reviews.clear());
        self.run.task(index).stage = Some(if is_reviewed { Stage::Review } else { Stage::Landing });
        let title = self.run.tasks[index].spec.title.clone();
        self.set_state(index, TaskState::Verifying, &title);
    }
}

fn denials(summary: &TurnSummary) -> String {
    if summary.denied.is_empty() {
        String::new()
    } else {
        format!("; it was denied: {}", list(&summary.denied))
    }
}
