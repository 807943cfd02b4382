//! Reviews of a task, the PRD loop with its final review, and work that agents discover.

mod discovery;
mod prd;
mod task;

use crate::support::{Turn, World};

/// A reviewer's script that passes the work, with an answer for each criterion that it was given.
pub const PASS: &str = r#"
answers=$(sed -n '/^# Criteria/,/^# /s/^[0-9]*\. .*/{"met": true, "evidence": "I ran it"},/p' "$PROMPT")
report "{\"pass\": true, \"criteria\": [${answers%,}]}""#;

/// A world in which `sh` works by one script, and `judge` reviews by another.
pub fn court(worker: &str, reviewer: &str) -> World {
    let world = World::new();
    world.agent(worker).named_agent("judge", reviewer).set("reviewer", "judge");
    world
}

/// A reviewer's script that rejects with `finding` the first time that `condition` holds.
fn rejects_once(condition: &str, finding: &str) -> String {
    format!(
        r#"if {condition} && ! [ -e "$SCRATCH/signals/rejected" ]; then
            signal rejected; report '{{"pass": false, "findings": ["{finding}"]}}'; exit
        fi{PASS}"#
    )
}

fn reviews(world: &World) -> Vec<Turn> {
    world.turns().into_iter().filter(|turn| turn.kind == "review").collect()
}

/// Every turn at a glance: `work:a review:a`.
fn sequence(world: &World) -> String {
    let turns = world.turns().into_iter().map(|turn| format!("{}:{}", turn.kind, turn.task));
    turns.collect::<Vec<_>>().join(" ")
}
