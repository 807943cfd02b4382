//! Whole runs over the graph, the queue and the reactions, with every outcome and order by chance.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ralph_model::{Category, Edge, Join, Node, Task, TaskRecord, TaskState};

use super::graph::{Change, Graph};
use super::queue::{Order, Queue, Ticket};
use super::reaction::{Reaction, react};

/// One attempt's work: its task, and which attempt it is.
type Line = (u32, u32);
/// A commit is the lines that it holds, in the order that they landed.
type Commit = Vec<Line>;

enum Job {
    Turn(u32),
    Merge(Ticket, Commit),
    Check(Ticket, Commit),
    Land(Vec<(u32, Commit)>),
}

#[derive(Default)]
struct Run {
    tasks: Vec<TaskRecord>,
    /// For each task, the tasks that must land before it.
    needs: Vec<Vec<u32>>,
    graph: Graph,
    queue: Queue<Commit>,
    tip: Commit,
    jobs: Vec<Job>,
    attempts: Vec<u32>,
    passed: BTreeSet<Commit>,
    failed: BTreeSet<Commit>,
    rejected: BTreeSet<Line>,
}

impl Run {
    fn new(dice: &mut fastrand::Rng) -> Self {
        let mut run = Self::default();
        let mut joins = Vec::new();
        let edge = |task: &u32| Edge::hard(Node::Task(task.to_string().into()));
        for key in 0..dice.u32(1..14) {
            let needs: Vec<u32> = (0..key).filter(|_| dice.u8(..5) == 0).collect();
            let mut spec = Task::new(key.to_string(), "");
            spec.after = needs.iter().map(edge).collect();
            if dice.bool() {
                joins.push(Join::new(spec.after));
                spec.after = vec![Edge::hard(Node::Join(joins.len() - 1))];
            }
            run.tasks.push(TaskRecord { key, spec: spec.into(), ..TaskRecord::default() });
            run.needs.push(needs);
            run.attempts.push(0);
        }
        let (graph, changes) = Graph::new(&run.tasks, &joins, |_| true);
        run.graph = graph;
        run.follow(changes);
        run
    }

    fn follow(&mut self, changes: Vec<Change>) {
        for change in changes {
            match change {
                Change::Ready(task) => self.jobs.push(Job::Turn(self.tasks[task].key)),
                Change::Blocked { task, .. } => {
                    self.tasks[task].progress.state = TaskState::Blocked
                }
            }
        }
    }

    fn end(&mut self, task: u32, state: TaskState) {
        self.tasks[task as usize].progress.state = state;
        let changes = self.graph.end(task as usize, state == TaskState::Done);
        self.follow(changes);
    }

    fn with_work(&self, onto: &Commit, task: u32) -> Commit {
        onto.iter().copied().chain([(task, self.attempts[task as usize])]).collect()
    }

    fn finish(&mut self, job: Job, dice: &mut fastrand::Rng) {
        match job {
            Job::Turn(task) => {
                self.attempts[task as usize] += 1;
                self.queue.push(task);
            }
            Job::Merge(ticket, commit) if dice.u8(..10) == 0 => {
                self.failed.insert(commit);
                self.queue.judged(ticket, false);
            }
            Job::Merge(ticket, commit) => {
                self.queue.stacked(ticket, commit.clone());
                self.jobs.push(Job::Check(ticket, commit));
            }
            Job::Check(ticket, _) if dice.u8(..20) == 0 => self.queue.abandoned(ticket),
            Job::Check(ticket, commit) => {
                let passed = dice.u8(..3) > 0;
                if passed { &mut self.passed } else { &mut self.failed }.insert(commit);
                self.queue.judged(ticket, passed);
            }
            Job::Land(landings) => {
                self.queue.landed(true);
                for (task, commit) in landings {
                    assert!(self.passed.contains(&commit), "it passed on exactly this tree");
                    assert_eq!(
                        commit,
                        self.with_work(&self.tip, task),
                        "it adds only its own work"
                    );
                    let has_landed = |task: &u32| self.tip.iter().any(|line| line.0 == *task);
                    assert!(!has_landed(&task), "it lands once");
                    assert!(self.needs[task as usize].iter().all(has_landed));
                    self.tip = commit;
                    self.end(task, TaskState::Done);
                }
            }
        }
    }

    fn obey(&mut self, order: Order<Commit>) {
        match order {
            Order::Try { task, onto, ticket } => {
                self.jobs.push(Job::Merge(ticket, self.with_work(&onto, task)));
            }
            // A cancelled job may still report, and the queue must not care.
            Order::Cancel(_) => {}
            Order::Land(landings) => self.jobs.push(Job::Land(landings)),
            Order::Reject(task) => {
                let own = self.with_work(&self.tip, task);
                assert!(self.failed.contains(&own), "it is blamed only for a failure on the tip");
                self.rejected.extend(own.last());
                let progress = &mut self.tasks[task as usize].progress;
                match react(progress, Category::CheckFailed, 2, false) {
                    Reaction::GiveUp => self.end(task, TaskState::Failed),
                    _ => self.jobs.push(Job::Turn(task)),
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn only_checked_work_lands_and_every_run_ends(seed: u64, width in 1_usize..5) {
        let dice = &mut fastrand::Rng::with_seed(seed);
        let mut run = Run::new(dice);
        for step in 0.. {
            prop_assert!(step < 10_000, "the run ends");
            if run.jobs.is_empty() {
                break;
            }
            let job = run.jobs.swap_remove(dice.usize(..run.jobs.len()));
            run.finish(job, dice);
            let busy = run.jobs.iter().filter(|it| matches!(it, Job::Merge(..) | Job::Check(..))).count();
            prop_assert!(busy <= width);
            let tip = run.tip.clone();
            run.queue.advance(&tip, width - busy).into_iter().for_each(|order| run.obey(order));
        }
        prop_assert!(run.tip.iter().all(|line| !run.rejected.contains(line)));
        prop_assert!(run.tasks.iter().all(|task| task.progress.state != TaskState::Pending));
    }
}
