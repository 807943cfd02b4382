//! The issues that one waits for. A blocker is out of the way once it is merged, not just closed.

use std::collections::{BTreeMap, BTreeSet};

use ralph_forge::{Blocker, ForgeError, Issue};
use ralph_model::text::list;

use super::error::Result;
use super::step::Step;

/// Each one that the text names costs a request.
const MAX_NAMED: usize = 20;

/// The blockers that are not merged, each with a few words on it.
pub(super) async fn find(step: &Step<'_>, issue: &Issue) -> Result<Vec<(u64, String)>> {
    let forge = step.forge();
    let mut all = forge.blockers(issue.number).await?;
    for number in ralph_plan::read_issue(&issue.body).blockers.into_iter().take(MAX_NAMED) {
        if all.iter().all(|it| it.issue.number != number || it.elsewhere.is_some()) {
            match forge.issue(number).await {
                Err(ForgeError::NotFound { .. }) => {}
                found => all.push(Blocker { issue: found?, elsewhere: None }),
            }
        }
    }
    let mut waits = Vec::new();
    for Blocker { issue, elsewhere } in all {
        let (number, own) = (issue.number, step.shared.issues.get(&issue.number));
        let name = format!("{}#{number}", elsewhere.as_deref().unwrap_or_default());
        let is_merged = match elsewhere {
            None if own == Some(&None) => true,
            _ if issue.is_open || issue.is_cancelled => false,
            Some(_) => true,
            None => forge.has_merged_work(number).await?,
        };
        let why =
            if issue.is_open { "" } else { " (closed with nothing merged; remove the dependency)" };
        waits.extend((!is_merged).then(|| (number, format!("{name}{why}"))));
    }
    Ok(waits)
}

pub(super) fn describe(
    number: u64,
    waits: &[(u64, String)],
    others: &BTreeMap<u64, Option<Vec<u64>>>,
) -> String {
    let (mut next, mut reached): (Vec<u64>, _) =
        (waits.iter().map(|it| it.0).collect(), BTreeSet::new());
    while let Some(blocker) = next.pop() {
        if reached.insert(blocker) {
            next.extend(others.get(&blocker).into_iter().flatten().flatten());
        }
    }
    let cycle = if reached.contains(&number) { ", in a cycle; remove one dependency" } else { "" };
    format!("it waits for {}{cycle}", list(waits.iter().map(|it| &it.1)))
}
