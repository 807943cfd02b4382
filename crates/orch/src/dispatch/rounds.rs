//! A loop, as a plan that is given its tasks one at a time.

use jiff::Timestamp;
use ralph_model::text::{count, one_line};
use ralph_model::{
    Candidate, Duty, LoopCall, LoopState, Origin, PauseReason, PlanState, Stage, Task, TaskState,
    Verdict,
};
use ralph_observe::rounds::headline;

use super::Driver;
use super::reviews::{Hearing, Seat};
use super::run::Role;
use super::stop::Stop;
use crate::checks::Check;
use crate::context::Job;
use crate::decide::discovery::unique;
use crate::decide::rounds::{Next, advance, blocker, next};
use crate::setback::Setback;
use crate::steps::goal::record::Entry;
use crate::steps::goal::turns::{Audited, audit, rederive};
use crate::steps::goal::{Shelf, rewrite_dir};
use crate::steps::recheck::recheck;
use crate::steps::turn::Assignee;

impl Driver<'_> {
    /// With no task open: adds the next round or audit, or ends the call.
    pub(super) fn go_round(&mut self) {
        let (progress, slug) = (&self.run.record.progress, &self.run.record.slug);
        let (Some(goal), Some(state)) = (&self.run.record.setup.outline.goal, &progress.goal)
        else {
            return;
        };
        let rounds = count(state.rounds as usize, "round");
        let duty = match next(state, &progress.call, goal.rounds) {
            Next::Take(duty) => duty,
            Next::Satisfied => {
                return self.stop(Stop::delivered(
                    PlanState::Done,
                    None,
                    format!("the audit is satisfied after {rounds}"),
                ));
            }
            Next::Stop(why) => {
                let gap = state.audit.iter().flat_map(|audit| &audit.gaps).next();
                let gap = gap.map(|gap| format!(" ({})", one_line(gap, 100))).unwrap_or_default();
                let message = format!(
                    "{why}, and the audit is not satisfied{gap}; `radioactive_ralph plan resume {slug}` takes more rounds"
                );
                return self.stop(Stop::new(PlanState::Paused, Some(PauseReason::Audit), message));
            }
        };
        let (id, title) = match duty {
            Duty::Round(number) => (
                format!("r{number:03}"),
                format!("Round {number}\n\nTake one useful step toward the goal."),
            ),
            _ => (
                format!("audit-r{:03}", state.rounds),
                format!("Audit after round {}", state.rounds),
            ),
        };
        let mut task = Task::new(unique(&id, |id| self.run.index_of(id).is_some()), title);
        task.duty = Some(duty);
        self.add(task, Origin::Loop);
        self.commons.stirred = true;
    }

    /// Starts a new call, with all its rounds before it.
    pub(super) fn renew_call(&mut self) {
        self.run.progress().call = LoopCall { started: Timestamp::now(), ..LoopCall::default() };
    }

    /// Goes on from `found`, what the record says, where that differs from what was remembered.
    pub(super) fn adopt(&mut self, found: LoopState) {
        let rounds = found.rounds;
        let Some(own) = self.run.progress().goal.as_mut().filter(|own| own.rounds != rounds) else {
            return;
        };
        *own = LoopState { terms: own.terms.clone(), ..found };
        for index in 0..self.run.tasks.len() {
            let task = &self.run.tasks[index];
            let fits = [None, Some(Duty::Round(rounds + 1)), Some(Duty::Audit(rounds))]
                .contains(&task.spec.duty);
            if !fits && !task.progress.state.is_cleared() {
                self.hold(task.key);
                self.skip(index, "the record has moved on without it");
            }
        }
    }

    /// The task as the record will have it, if it is a round or an audit.
    pub(super) fn entry(&self, index: usize) -> Option<Entry> {
        let (progress, task) = (&self.run.record.progress, &self.run.tasks[index]);
        let state = progress.goal.clone().filter(|_| task.spec.duty.is_some())?;
        let mut entry = Entry { task: task.clone(), state, call: progress.call.clone() };
        advance(&mut entry.state, &mut entry.call, task);
        Some(entry)
    }

    /// A round or an audit has landed.
    pub(super) fn note_in_record(&mut self, index: usize) {
        let Some(Entry { task, state, call }) = self.entry(index) else { return };
        if let Some(audit) = state.audit.as_ref().filter(|_| call.audited) {
            let gaps = one_line(&audit.gaps.join("; "), 1000);
            let message = if audit.satisfied {
                "the audit is satisfied".into()
            } else {
                format!("the audit found gaps: {gaps}")
            };
            self.announce("loop.audit", Some(task.spec.id.clone()), &message);
        } else {
            let report = &task.progress.report.round;
            let blocked = blocker(report).map(|need| format!("blocked: {}", one_line(need, 400)));
            let said = [Some(headline(report)), blocked.clone()].into_iter().flatten();
            let said = said.filter(|it| !it.is_empty()).collect::<Vec<_>>().join("; ");
            let message = format!("round {}: {said}", state.rounds);
            self.announce(
                "loop.round",
                Some(task.spec.id.clone()),
                message.trim_end_matches([':', ' ']),
            );
            self.run.task(index).remarks.extend(blocked);
        }
        let progress = self.run.progress();
        progress.goal = Some(state);
        progress.call = call;
    }

    /// In place, writing the record is what lands a round or an audit.
    pub(super) fn record_in_place(&mut self, index: usize, entry: Entry) {
        let step = |job: Job| async move {
            let rewrites = entry.rewrites(&job.cx, Shelf::Dir(&job.cx.checkout)).await?;
            rewrite_dir(&job.cx.checkout, rewrites).await
        };
        self.spawn_for(index, Role::Collect, step, |driver, index, result: Result<(), Setback>| {
            match result {
                Ok(()) => driver.complete(index, None),
                Err(setback) => driver.suffer(setback),
            }
        });
    }

    pub(super) fn is_audit(&self, index: usize) -> bool {
        matches!(self.run.tasks[index].spec.duty, Some(Duty::Audit(_)))
    }

    /// An audit changes nothing, so it begins where other work is judged.
    pub(super) fn begin_audit(&mut self, index: usize) {
        self.open_attempt(index);
        let work = self.run.tip().map(|tip| Candidate {
            base: tip.clone(),
            commit: tip,
            conflicted: Vec::new(),
        });
        let title = self.run.tasks[index].spec.title.clone();
        self.set_state(index, TaskState::Verifying, &title);
        self.run.flight(index);
        let progress = self.run.task(index);
        progress.work = work;
        progress.stage = Some(Stage::Review);
        self.commons.stirred = true;
    }

    /// Runs the goal's commands and the project's, in a worktree that no round has used.
    pub(super) fn check_goal(&mut self, index: usize) {
        let accept = self
            .run
            .record
            .progress
            .goal
            .iter()
            .flat_map(|state| Check::commands(&state.terms.accept));
        let checks: Vec<Check> =
            Check::commands(&self.run.settings().checks).into_iter().chain(accept).collect();
        let warm = self.pool().warm(None);
        let (workspaces, tip) =
            ((self.pool().fresh(), warm), self.run.tip().filter(|_| !checks.is_empty()));
        self.spawn_for(
            index,
            Role::Check(None),
            |job| recheck(job, workspaces, tip, vec![checks]),
            |driver, index, result| match result {
                Ok(rechecked) => {
                    let gap = |(_, failure): &(Check, _)| crate::steps::with_last_words(failure);
                    driver.run.task(index).remarks = rechecked.failures.iter().map(gap).collect();
                    driver.run.attempt(index, |attempt| {
                        (attempt.checks, attempt.reviews) = (rechecked.runs, Vec::new())
                    });
                    let auditors = driver
                        .run
                        .record
                        .setup
                        .outline
                        .goal
                        .as_ref()
                        .map_or(1, |goal| goal.auditors);
                    let seats = (0..auditors as usize).map(Seat::Audit).collect();
                    let flight = driver.run.flight(index);
                    flight.passed = true;
                    flight.hearing = Some(Hearing::new(seats, rechecked.evidence));
                }
                Err(setback) => driver.suffer(setback),
            },
        );
    }

    pub(super) fn start_audit(
        &mut self,
        index: usize,
        agent: Assignee,
        checks: String,
        complaint: Option<String>,
    ) {
        let progress = &self.run.record.progress;
        let terms = progress.goal.as_ref().map(|state| state.terms.clone()).unwrap_or_default();
        let case = Audited {
            terms,
            span: self.run.span(),
            checks,
            notes: progress.notes.clone(),
            complaint,
        };
        let (workspace, name) = (self.pool().fresh(), agent.provider.name().to_owned());
        self.run.attempt(index, |attempt| attempt.provider = Some(name.clone()));
        self.spawn_for(
            index,
            Role::Turn,
            |job| audit(job, workspace, agent, case),
            |driver, index, result| {
                let Some(answer) =
                    driver.heard(Some(index), result).and_then(|it| driver.conclude(index, it))
                else {
                    return;
                };
                let verdict = answer.unwrap_or_else(|why| {
                    let mut dissent = Verdict::default();
                    dissent
                        .findings
                        .push(format!("{name} was asked twice, and gave no usable audit: {why}"));
                    dissent.reviewer = name;
                    dissent
                });
                driver.run.attempt(index, |attempt| attempt.reviews.push(verdict));
                driver.next_seat(index);
            },
        );
    }

    pub(super) fn start_blind_turn(&mut self, index: usize, agent: Assignee) {
        let terms = self
            .run
            .record
            .progress
            .goal
            .as_ref()
            .map(|state| state.terms.clone())
            .unwrap_or_default();
        let (workspace, case) = (self.pool().fresh(), (terms, self.run.tip()));
        self.spawn_for(
            index,
            Role::Turn,
            |job| rederive(job, workspace, agent, case),
            |driver, index, result| {
                let Ok((mut served, design)) = result.map_err(|setback| driver.suffer(setback))
                else {
                    return;
                };
                if !driver.account(Some(index), &mut served) || served.summary.interrupted {
                    return;
                }
                match driver.conclude(index, design) {
                    None => return,
                    Some(Ok(design)) => driver.run.task(index).rederived = Some(design),
                    Some(Err(why)) => driver
                        .run
                        .task(index)
                        .remarks
                        .push(format!("its blind turn came to nothing: {why}")),
                }
                driver.next_seat(index);
            },
        );
    }
}
