//! Finding the task that a user means.

use ralph_model::text::list;
use ralph_model::{Refusal, TaskRecord};

/// The tasks that `name` may mean, with whether it is their whole id.
pub(crate) fn matches(tasks: &[TaskRecord], name: &str) -> (Vec<usize>, bool) {
    let those = |test: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..tasks.len()).filter(|task| test(&tasks[*task].spec.id)).collect()
    };
    let lower = name.to_lowercase();
    let mut whole = those(&|id| id == name);
    if whole.is_empty() {
        whole = those(&|id| id.to_lowercase() == lower);
    }
    if whole.is_empty() && !name.is_empty() {
        return (those(&|id| id.to_lowercase().starts_with(&lower)), false);
    }
    (whole, true)
}

/// The task whose id is `name`, or is alone in starting with it.
pub(crate) fn task(tasks: &[TaskRecord], name: &str) -> Result<usize, Refusal> {
    match matches(tasks, name).0[..] {
        [only] => Ok(only),
        [] => Err(Refusal::invalid(format!("there is no task `{name}`"))
            .hint(format!("the tasks are {}", list(tasks.iter().map(|it| &it.spec.id))))),
        ref many => Err(Refusal::invalid(format!("`{name}` could be more than one task"))
            .hint(format!("name one of {}", list(many.iter().map(|it| &tasks[*it].spec.id))))),
    }
}
