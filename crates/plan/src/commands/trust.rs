//! `--trust-commands`: makes checks of the suggested commands.

use ralph_model::{Edge, Join, Mark, Node, Plan, Task};

use crate::waves;

/// `gates` are the commands that the file says must hold after every task.
pub(crate) fn trust(plan: &mut Plan, gates: &[String]) {
    let (every, last): (Vec<String>, Vec<String>) =
        plan.suggested.iter().cloned().partition(|it| gates.contains(it));
    for task in &mut plan.tasks {
        let own = task.suggested.clone();
        add(task, own.into_iter().chain(every.iter().cloned()));
    }
    if last.is_empty() {
        return;
    }
    // The others verify the finished work, so an earlier task may well fail them.
    match last_of_sequence(plan) {
        Some(index) => add(&mut plan.tasks[index], last),
        None => {
            let task = verification(plan, last);
            plan.tasks.push(task);
        }
    }
}

fn add(task: &mut Task, commands: impl IntoIterator<Item = String>) {
    for command in commands {
        if !task.accept.contains(&command) {
            task.accept.push(command);
        }
    }
}

/// The task that ends the work, if the tasks run one by one.
fn last_of_sequence(plan: &Plan) -> Option<usize> {
    let waves = waves(plan);
    let is_sequence = waves.iter().max() == Some(&(plan.tasks.len() - 1));
    let wanted = (0..plan.tasks.len()).filter(|&it| plan.tasks[it].mark != Mark::Skipped);
    let last = wanted.max_by_key(|&it| waves[it])?;
    let has_open = plan.tasks.iter().any(|it| it.mark == Mark::Open);
    let will_run = plan.tasks[last].mark == Mark::Open || !has_open;
    (is_sequence && will_run).then_some(last)
}

/// A task after all others, which calls an agent only if `commands` fail.
fn verification(plan: &mut Plan, commands: Vec<String>) -> Task {
    let mut id = "verification".to_owned();
    while plan.tasks.iter().any(|it| *it.id == id) {
        id.insert_str(0, "final-");
    }
    let all = plan.tasks.iter().map(|it| Edge::hard(Node::Task(it.id.clone())));
    let mut task = Task::new(id, "Make the plan's verification pass");
    task.after.push(Edge::hard(Node::Join(plan.joins.len())));
    plan.joins.push(Join::new(all.collect()));
    (task.accept, task.check_first) = (commands, true);
    task
}
