//! Having work reviewed: one task's, or at the end the whole plan's.

use std::collections::VecDeque;

use ralph_model::text::one_line;
use ralph_model::{Category, Failure, GoalKind, Oid, ReviewKind, Stage, TaskState, Verdict};

use super::Driver;
use super::agents::Hold;
use super::run::Role;
use crate::decide::reaction::needs_review;
use crate::decide::rounds::wants_rederiving;
use crate::prompt::bullets;
use crate::setback::Setback;
use crate::steps::review::{Case, Reviewed, review};
use crate::steps::turn::Assignee;

/// A turn that work still waits for, and that is not its worker's own.
#[derive(Clone, Copy)]
pub(super) enum Seat {
    Review(ReviewKind),
    /// A round's blind design.
    Blind,
    /// This place on an audit's panel.
    Audit(usize),
}

/// The turns that some work has still to go through.
#[derive(Default)]
pub(super) struct Hearing {
    seats: VecDeque<Seat>,
    /// What the checks printed.
    pub(super) evidence: String,
    /// What was wrong with the last answer.
    complaint: Option<String>,
}

impl Hearing {
    pub(super) fn new(seats: VecDeque<Seat>, evidence: String) -> Self {
        Self { seats, evidence, complaint: None }
    }

    /// The answer that counts; `None` while it may be asked for once more.
    fn conclude<T>(&mut self, answer: Result<T, String>) -> Option<Result<T, String>> {
        match answer {
            Err(why) if self.complaint.is_none() => self.complaint = Some(why),
            answer => {
                self.complaint = None;
                return Some(answer);
            }
        }
        None
    }
}

impl Driver<'_> {
    /// The turns that a task's work must go through before it lands.
    pub(super) fn seats(&self, index: usize) -> VecDeque<Seat> {
        let (task, settings) = (&self.run.tasks[index], self.run.settings());
        let is_reviewed = needs_review(task, settings.review);
        let quality = settings.review_for.contains(&ReviewKind::Quality);
        let requirements = settings.review_for.contains(&ReviewKind::Requirements)
            || !quality
            || !task.spec.criteria.is_empty();
        let is_design = self.run.cx.as_ref().is_some_and(|cx| cx.goal_kind() == GoalKind::Design);
        let seats = [
            (is_reviewed && requirements, Seat::Review(ReviewKind::Requirements)),
            (is_reviewed && quality, Seat::Review(ReviewKind::Quality)),
            (is_design && wants_rederiving(&task.progress.report.round), Seat::Blind),
        ];
        seats.into_iter().filter_map(|(is_due, seat)| is_due.then_some(seat)).collect()
    }

    fn hearing(&self, index: usize) -> Option<&Hearing> {
        self.run.flights.get(&self.run.tasks[index].key)?.hearing.as_ref()
    }

    /// The tasks whose checks have passed, and that wait for a reviewer.
    pub(super) fn awaiting_review(&self) -> Vec<usize> {
        let waits = |index: &usize| self.hearing(*index).is_some() && self.run.is_free(*index);
        self.idle_flights().into_iter().filter(waits).collect()
    }

    /// An agent for the task's next seat.
    pub(super) fn hire_reviewer_of(&mut self, index: usize) -> Result<Assignee, Hold> {
        let worker =
            self.run.tasks[index].progress.attempts.last().and_then(|it| it.provider.clone());
        match self.hearing(index).and_then(|hearing| hearing.seats.front().copied()) {
            Some(Seat::Blind) => self.hire_worker(index),
            Some(Seat::Audit(place)) => self.hire_auditor(place),
            _ => self.hire_reviewer(worker.as_ref(), false),
        }
    }

    pub(super) fn start_review(&mut self) -> bool {
        let mut waiting = self.awaiting_review().into_iter();
        let Some((index, agent)) =
            waiting.find_map(|it| Some((it, self.hire_reviewer_of(it).ok()?)))
        else {
            return false;
        };
        let Some(hearing) = self.hearing(index) else { return false };
        match hearing.seats.front().copied() {
            Some(Seat::Review(kind)) => self.ask_reviewer(index, agent, kind, self.case(hearing)),
            Some(Seat::Blind) => self.start_blind_turn(index, agent),
            Some(Seat::Audit(_)) => {
                self.start_audit(index, agent, hearing.evidence.clone(), hearing.complaint.clone())
            }
            None => self.next_seat(index),
        }
        self.commons.stirred = true;
        true
    }

    fn ask_reviewer(&mut self, index: usize, agent: Assignee, kind: ReviewKind, mut case: Case) {
        let task = &self.run.tasks[index];
        let work = task.progress.work.as_ref();
        case.kind = Some(kind);
        case.task = task.spec.text.clone();
        case.criteria =
            if kind == ReviewKind::Requirements { task.spec.criteria.clone() } else { Vec::new() };
        case.base = work.map(|work| work.base.clone());
        case.commit = work.map(|work| work.commit.clone()).filter(|_| !self.run.in_place());
        case.notes.extend(task.progress.note.clone());
        let workspace = self.pool().fresh();
        self.spawn_for(
            index,
            Role::Turn,
            |job| review(job, workspace, agent, case),
            |driver, index, result| {
                let Some(verdict) =
                    driver.heard(Some(index), result).and_then(|it| driver.conclude(index, it))
                else {
                    return;
                };
                driver.run.attempt(index, |attempt| attempt.reviews.extend(verdict.clone()));
                match rejection(&verdict) {
                    Some(failure) => driver.fall_short(index, failure),
                    None => driver.next_seat(index),
                }
            },
        );
    }

    pub(super) fn conclude<T>(
        &mut self,
        index: usize,
        answer: Result<T, String>,
    ) -> Option<Result<T, String>> {
        self.run.flight(index).hearing.as_mut()?.conclude(answer)
    }

    /// The seat that was asked has given its answer.
    pub(super) fn next_seat(&mut self, index: usize) {
        let is_over = |hearing: &mut Hearing| {
            hearing.seats.pop_front();
            hearing.seats.is_empty()
        };
        if self.run.flight(index).hearing.take_if(is_over).is_some() {
            self.run.task(index).stage = Some(Stage::Landing);
        }
    }

    /// The case for the whole plan, which a task's review then narrows.
    fn case(&self, hearing: &Hearing) -> Case {
        let progress = &self.run.record.progress;
        Case {
            kind: None,
            task: String::new(),
            criteria: Vec::new(),
            base: None,
            commit: progress.tip.clone(),
            trusted: progress.base.clone(),
            checks: hearing.evidence.clone(),
            notes: progress.notes.clone(),
            complaint: hearing.complaint.clone(),
        }
    }

    /// Accounts for a review's turn. `None` if it must be taken again, through no fault of anyone's.
    pub(super) fn heard(
        &mut self,
        index: Option<usize>,
        result: Result<Reviewed, Setback>,
    ) -> Option<Result<Verdict, String>> {
        let mut reviewed = result.map_err(|setback| self.suffer(setback)).ok()?;
        (self.account(index, &mut reviewed.served) && !reviewed.served.summary.interrupted)
            .then_some(reviewed.verdict)
    }

    pub(super) fn start_final_review(
        &mut self,
        base: Option<Oid>,
        reasoning: bool,
    ) -> Result<(), Hold> {
        let mut workers = self
            .run
            .tasks
            .iter()
            .rev()
            .filter_map(|task| task.progress.attempts.last()?.provider.clone());
        let worker = workers.next();
        let agent = self.hire_reviewer(worker.as_ref(), reasoning)?;
        let done = self.run.tasks.iter().filter(|task| task.progress.state == TaskState::Done);
        let tasks = bullets(done.take(200).map(|task| {
            format!(
                "{}: {}",
                task.spec.id,
                one_line(&format!("{} {}", task.spec.text, task.spec.criteria.join("; ")), 600)
            )
        }));
        let case = Case { task: tasks, base, ..self.case(&self.run.finish.hearing) };
        let workspace = self.pool().fresh();
        self.spawn(
            Role::Turn,
            |job| review(job, workspace, agent, case),
            |driver, result| {
                let verdict = driver
                    .heard(None, result)
                    .and_then(|it| driver.run.finish.hearing.conclude(it));
                let Some(verdict) = verdict else { return };
                driver.run.progress().final_verdict = verdict.clone().ok();
                match (rejection(&verdict), verdict) {
                    (None, _) => {
                        let progress = driver.run.progress();
                        progress.owes_review = false;
                        progress.origin = None;
                        driver.announce("plan.notice", None, "the final review passed");
                    }
                    (Some(failure), Ok(_)) => driver.repair_review(&failure),
                    // No repair of the work would mend its reviewer.
                    (Some(failure), Err(_)) => {
                        driver.give_up(format!("in the final review, {}", failure.message))
                    }
                }
            },
        );
        Ok(())
    }
}

fn rejection(verdict: &Result<Verdict, String>) -> Option<Failure> {
    let (message, output) = match verdict {
        Ok(verdict) if verdict.pass => return None,
        Ok(Verdict { reviewer, findings, .. }) => {
            let found = Some(one_line(&findings.join("; "), 600)).filter(|it| !it.is_empty());
            (
                format!(
                    "{reviewer} rejected it: {}",
                    found.as_deref().unwrap_or("it gave no reason")
                ),
                bullets(findings),
            )
        }
        Err(why) => (
            format!("the reviewer was asked twice, and gave no usable verdict: {why}"),
            String::new(),
        ),
    };
    Some(
        Failure::new(Category::ReviewRejected, message)
            .with_output(ralph_model::text::head(&output, 16 << 10)),
    )
}
