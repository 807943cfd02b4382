//! Having work reviewed: one task's, or at the end the whole plan's.

use ralph_model::text::one_line;
use ralph_model::{Category, Failure, ReviewKind, Settings, Stage, Task, TaskState, Verdict};

use super::Driver;
use super::agents::Hold;
use super::run::Role;
use crate::prompt::bullets;
use crate::setback::Setback;
use crate::steps::review::{Case, Reviewed, review};
use crate::steps::turn::Agent;

/// The reviews that some work still has to pass.
#[derive(Default)]
pub(super) struct Hearing {
    /// The next is last.
    kinds: Vec<ReviewKind>,
    /// What the checks printed.
    pub(super) evidence: String,
    /// What was wrong with the last answer.
    complaint: Option<String>,
}

impl Hearing {
    pub(super) fn new(task: &Task, settings: &Settings, evidence: String) -> Self {
        let quality = settings.review_for.contains(&ReviewKind::Quality);
        let requirements = settings.review_for.contains(&ReviewKind::Requirements)
            || !quality
            || !task.criteria.is_empty();
        let kinds = [
            quality.then_some(ReviewKind::Quality),
            requirements.then_some(ReviewKind::Requirements),
        ];
        Self { kinds: kinds.into_iter().flatten().collect(), evidence, complaint: None }
    }

    /// The verdict that counts; `None` while it may be asked for once more.
    fn conclude(&mut self, verdict: Result<Verdict, String>) -> Option<Result<Verdict, String>> {
        match verdict {
            Err(why) if self.complaint.is_none() => self.complaint = Some(why),
            verdict => {
                self.complaint = None;
                return Some(verdict);
            }
        }
        None
    }
}

impl Driver<'_> {
    /// The tasks whose checks have passed, and that wait for a reviewer.
    pub(super) fn awaiting_review(&self) -> Vec<usize> {
        let waits = |index: &usize| {
            self.run.flights.get(&self.run.tasks[*index].key).is_some_and(|it| it.hearing.is_some())
        };
        self.idle_flights()
            .into_iter()
            .filter(|index| waits(index) && self.run.is_free(*index))
            .collect()
    }

    pub(super) fn hire_reviewer_of(&mut self, index: usize) -> Result<Agent, Hold> {
        let worker =
            self.run.tasks[index].progress.attempts.last().and_then(|it| it.provider.clone());
        self.hire_reviewer(worker.as_ref(), false)
    }

    pub(super) fn start_review(&mut self) -> bool {
        let mut waiting = self.awaiting_review().into_iter();
        let Some((index, agent)) =
            waiting.find_map(|it| Some((it, self.hire_reviewer_of(it).ok()?)))
        else {
            return false;
        };
        let task = &self.run.tasks[index];
        let Some(hearing) = self.run.flights.get(&task.key).and_then(|it| it.hearing.as_ref())
        else {
            return false;
        };
        let (kind, work) = (hearing.kinds.last().copied(), task.progress.work.as_ref());
        let mut case = self.case(hearing, task.spec.text.clone());
        case.kind = kind;
        case.criteria = if kind == Some(ReviewKind::Requirements) {
            task.spec.criteria.clone()
        } else {
            Vec::new()
        };
        case.base = work.map(|work| work.base.clone());
        case.commit = work.map(|work| work.commit.clone()).filter(|_| !self.run.in_place());
        case.notes.extend(task.progress.note.clone());
        let workspace = self.pool().fresh();
        self.spawn_for(
            index,
            Role::Turn,
            |job| review(job, workspace, agent, case),
            |driver, index, result| {
                let Some(verdict) = driver.heard(Some(index), result) else { return };
                let concluded =
                    driver.run.flight(index).hearing.as_mut().and_then(|it| it.conclude(verdict));
                concluded.into_iter().for_each(|verdict| driver.reviewed(index, verdict));
            },
        );
        true
    }

    /// The case for the whole plan, which a task's review then narrows.
    fn case(&self, hearing: &Hearing, task: String) -> Case {
        let progress = &self.run.record.progress;
        Case {
            kind: None,
            task,
            criteria: Vec::new(),
            base: progress.base.clone().or(progress.origin.clone()),
            commit: progress.tip.clone(),
            trusted: progress.base.clone(),
            checks: hearing.evidence.clone(),
            notes: progress.notes.clone(),
            complaint: hearing.complaint.clone(),
        }
    }

    /// Accounts for a review's turn. `None` if it must be taken again, through no fault of anyone's.
    fn heard(
        &mut self,
        index: Option<usize>,
        result: Result<Reviewed, Setback>,
    ) -> Option<Result<Verdict, String>> {
        let mut reviewed = result.map_err(|setback| self.suffer(setback)).ok()?;
        (self.account(index, &mut reviewed.served) && !reviewed.served.summary.interrupted)
            .then_some(reviewed.verdict)
    }

    fn reviewed(&mut self, index: usize, verdict: Result<Verdict, String>) {
        self.run.attempt(index, |attempt| attempt.reviews.extend(verdict.clone()));
        if let Some(failure) = rejection(&verdict) {
            return self.fall_short(index, failure);
        }
        let flight = self.run.flight(index);
        if let Some(hearing) = &mut flight.hearing {
            hearing.kinds.pop();
        }
        if flight.hearing.take_if(|hearing| hearing.kinds.is_empty()).is_some() {
            self.run.task(index).stage = Some(Stage::Landing);
        }
    }

    pub(super) fn start_final_review(&mut self, reasoning: bool) -> Result<(), Hold> {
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
        let case = self.case(&self.run.finish.hearing, tasks);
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
                        driver.run.progress().owes_review = false;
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
