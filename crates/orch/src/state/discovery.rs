//! Tasks that agents propose in their reports, and that join the plan when their work lands.

use std::collections::HashSet;

use ralph_model::{NewTask, Task, TaskRecord, slugify};

/// How many discovered tasks a plan takes in all.
pub(super) const MAX_DISCOVERED: usize = 20;

/// Those of `proposed` that are neither in the plan nor `accepted` from another attempt, up to the cap; and
/// the titles of those beyond it.
pub(super) fn discoveries(
    tasks: &[TaskRecord],
    accepted: &[&Task],
    finder: &Task,
    proposed: &[NewTask],
) -> (Vec<Task>, Vec<String>) {
    if proposed.is_empty() {
        return Default::default();
    }
    let known = || tasks.iter().map(|it| &*it.spec).chain(accepted.iter().copied());
    let mut titles: HashSet<String> = known().map(|task| normalize(&task.title)).collect();
    let mut ids: HashSet<String> = known().map(|task| task.id.to_string()).collect();
    let room = MAX_DISCOVERED.saturating_sub(known().filter(|task| task.discovered).count());
    let mut fresh = proposed.iter().filter(|it| titles.insert(normalize(&it.title)));
    let taken = fresh
        .by_ref()
        .take(room)
        .map(|new| {
            let stem = Some(slugify(&new.title, 4)).filter(|slug| !slug.is_empty());
            let id = unique(stem.as_deref().unwrap_or("discovered"), |id| ids.contains(id));
            ids.insert(id.clone());
            let mut task = Task::new(id, &new.title).after(finder.id.clone());
            task.accept.clone_from(&new.accept);
            task.discovered = true;
            task
        })
        .collect();
    (taken, fresh.map(|new| new.title.clone()).collect())
}

/// `stem`, or else the first of `stem-2`, `stem-3` and so on that is free.
pub(crate) fn unique(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    numbered(stem).find(|name| !is_taken(name)).unwrap_or_default()
}

/// `stem`, `stem-2`, `stem-3` and so on.
pub(crate) fn numbered(stem: &str) -> impl Iterator<Item = String> + Send {
    std::iter::once(stem.to_owned()).chain((2..).map(move |number| format!("{stem}-{number}")))
}

fn normalize(title: &str) -> String {
    title.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
