//! What is allowed in a plan, but unlikely to do what its author wants.

use ralph_model::{Mark, ReadOptions, Task, text};

use crate::ParsedPlan;
use crate::diagnostic::Diagnostics;
use crate::outline::Outline;

/// A criterion made of these words alone would fit any task.
const GENERIC_WORDS: &str = "a all and any are as be been build builds changes clean cleanly code \
    compile compiles complete completed correct correctly done error errors everything expected \
    feature features fine fully functional functionality functions good has implementation \
    implemented intended is issues it looks met no of ok properly ready requirements should story \
    successfully task the this well without work working works";

fn is_generic(criterion: &str) -> bool {
    let lower = criterion.to_lowercase();
    let mut words = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.all(|word| GENERIC_WORDS.split(' ').any(|empty| empty == word))
}

/// Each generic criterion, with its warning.
fn generic_criteria(task: &Task) -> impl Iterator<Item = (&String, String)> {
    let generic = task.criteria.iter().filter(|criterion| is_generic(criterion));
    generic.map(|it| (it, format!("`{}` has a generic criterion: \"{it}\"", task.id)))
}

const BE_SPECIFIC: &str = "say what must be true of this task in particular";

pub(crate) fn warn(outline: &Outline, options: &ReadOptions, diagnostics: &mut Diagnostics<'_>) {
    for (task, draft) in outline.plan.tasks.iter().zip(&outline.drafts) {
        if task.mark == Mark::Open {
            for (criterion, message) in generic_criteria(task) {
                diagnostics.warn(&diagnostics.locate(criterion, &draft.at), message, BE_SPECIFIC);
            }
        }
        if task.check_first && !task.has_checks() {
            let message = format!("`{}` is marked [check], but has no check of its own", task.id);
            diagnostics.warn(&draft.at, message, "add one, such as `accept: cargo test`");
        }
    }
    if !outline.gates.is_empty() && !options.trust_commands {
        let commands = text::list(outline.gates.iter().map(|it| format!("`{it}`")));
        diagnostics.file_warning(
            format!("the plan lists commands that workers see, but Ralph does not run: {commands}"),
            "pass each that must hold for every task as `--check CMD`, or pass `--trust-commands`",
        );
    }
}

/// What an agent's draft must fix besides its errors, one sentence each.
pub fn draft_faults(parsed: &ParsedPlan) -> Vec<String> {
    let mut faults = Vec::new();
    for task in &parsed.plan.tasks {
        faults.extend(generic_criteria(task).map(|(_, fault)| format!("{fault}; {BE_SPECIFIC}")));
        if task.mark != Mark::Open {
            faults
                .push(format!("`{}` is marked so that it would never run; leave it open", task.id));
        }
        if !task.has_checks() && task.criteria.is_empty() && task.run.is_none() {
            faults.push(format!(
                "`{}` has neither a check nor a criterion; add `accept: CMD`, with a command that \
                 fails before the work and passes after it",
                task.id
            ));
        }
    }
    faults
}
