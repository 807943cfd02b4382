//! A plan before it runs: how its file was read, and what running it involves.

use std::collections::BTreeSet;

use ralph_model::{Deliver, Mark, Node, Plan, Preview, Receipt, Task, text};

use crate::detail::{Facts, code, destination};
use crate::table::id_width;
use crate::{Line, Tone};

/// The page of `plan check`. `waves` has, for each task, the longest chain of tasks before it.
pub fn check_page(plan: &Plan, waves: &[usize]) -> Vec<Line> {
    let marked = |mark| plan.tasks.iter().filter(|task| task.mark == mark).count();
    let mut totals = format!(
        "Read as {}: {} in {}",
        plan.format,
        text::count(plan.tasks.len(), "task"),
        text::count(waves.iter().max().map_or(0, |last| last + 1), "wave"),
    );
    for mark in [Mark::Done, Mark::Skipped].into_iter().filter(|&mark| marked(mark) > 0) {
        totals += &format!(", {} marked {mark}", marked(mark));
    }
    let mut lines = Line::each(Tone::Strong, &plan.title);
    lines.push(Line::plain(totals + "."));

    let id_width = id_width(plan.tasks.iter().map(|task| &task.id));
    let digits = waves.iter().max().map_or(1, |last| last.to_string().len());
    let mut group = None;
    for (task, wave) in plan.tasks.iter().zip(waves) {
        if group != Some(&task.group) {
            group = Some(&task.group);
            lines.push(Line::default());
            let named = task.group.as_ref().filter(|name| **name != plan.title);
            lines.extend(named.map(|name| Line::of(Tone::Strong, name)));
        }
        let wave = Line::of(Tone::Faint, format!("  wave {wave:<digits$}  "));
        let indent = wave.width() + 2;
        let id = Line::of(Tone::Busy, &*task.id).padded(id_width).with(Tone::Plain, "  ");
        let mark = match task.mark {
            Mark::Open => String::new(),
            mark => format!(" ({mark})"),
        };
        lines.push(wave.then(id).hanging().with(Tone::Plain, &task.title).with(Tone::Good, mark));
        lines.extend(terms(task).into_iter().map(|line| line.indented(indent)));
    }
    let whole: Vec<&String> = untrusted_of_plan(plan).collect();
    if !whole.is_empty() {
        lines.extend([Line::default(), Line::of(Tone::Strong, "The whole plan")]);
        lines.extend(whole.into_iter().map(|it| term("suggested", it).verbatim().indented(2)));
    }

    let open = || plan.tasks.iter().filter(|task| task.mark == Mark::Open);
    let unproven =
        open().filter(|it| !it.has_checks() && it.criteria.is_empty() && it.run.is_none());
    if let unproven @ 1.. = unproven.count() {
        let have = if unproven == 1 { "has" } else { "have" };
        let words = format!(
            "{unproven} of {} {have} no check or criterion, and can land on an agent's word.",
            text::count(open().count(), "open task"),
        );
        lines.extend([Line::default(), Line::of(Tone::Warn, words)]);
    }
    lines
}

/// What a file holds that will not run: what is `left_out` of its tasks, and its author's commands.
pub fn reading_notes(plan: &Plan, left_out: &[String]) -> Vec<Line> {
    let mut lines = Vec::new();
    if !left_out.is_empty() {
        lines.push(Line::plain(format!("Left out: {}.", left_out.join("; "))));
    }
    let open = || plan.tasks.iter().filter(|task| task.mark == Mark::Open);
    let commands: BTreeSet<_> = open().flat_map(untrusted).chain(untrusted_of_plan(plan)).collect();
    if !commands.is_empty() && open().next().is_some() {
        let (count, them) = (commands.len(), if commands.len() == 1 { "it" } else { "them" });
        lines.push(Line::plain(format!(
            "Its author wrote {} for verifying the work. Ralph runs {them} only with \
             `--trust-commands`.",
            text::count(count, "command"),
        )));
    }
    lines
}

/// The commands that are suggested for a task, and are not among its checks.
fn untrusted(task: &Task) -> impl Iterator<Item = &String> {
    task.suggested.iter().filter(|command| !task.accept.contains(command))
}

fn untrusted_of_plan(plan: &Plan) -> impl Iterator<Item = &String> {
    let is_check = |command| plan.tasks.iter().any(|task| task.accept.contains(command));
    plan.suggested.iter().filter(move |command| !is_check(*command))
}

fn term(label: &str, value: &str) -> Line {
    Line::of(Tone::Faint, format!("{label}: ")).hanging().with(Tone::Plain, value)
}

/// What a task's markers ask for.
fn terms(task: &Task) -> Vec<Line> {
    let after = task.after.iter().filter_map(|edge| match &edge.on {
        Node::Task(id) => Some(id),
        _ => None,
    });
    let lists = [("after", text::list(after)), ("provider", text::list(&task.routing.providers))];
    let mut lines: Vec<Line> = lists
        .iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(it, list)| term(it, list))
        .collect();
    lines.extend(task.run.iter().map(|command| term("run", command).verbatim()));
    lines.extend(task.accept.iter().map(|command| term("accept", command).verbatim()));
    lines.extend(task.accept_files.iter().map(|path| term("accept-file", path)));
    lines.extend(untrusted(task).map(|command| term("suggested", command).verbatim()));
    lines.extend(task.protect.iter().map(|glob| term("protect", glob)));
    lines.extend(task.criteria.iter().map(|criterion| term("criterion", criterion)));
    if task.check_first {
        lines.push(Line::of(Tone::Faint, "calls an agent only if its checks fail"));
    }
    if task.approval {
        lines.push(Line::of(Tone::Warn, "waits for approval"));
    }
    if task.signoff {
        lines.push(Line::of(Tone::Warn, "its work waits for sign-off"));
    }
    lines
}

/// What the user should know before walking away, a line each.
pub fn notices(notices: &[String]) -> impl Iterator<Item = Line> {
    let bullet = |notice| Line::of(Tone::Warn, "! ").hanging().with(Tone::Plain, notice);
    notices.iter().map(bullet)
}

fn unchecked(preview: &Preview) -> Option<Line> {
    preview.unchecked.as_ref().map(|sentence| Line::of(Tone::Warn, sentence))
}

/// The first lines of a run. `verb` says what happened to the plan, such as `Running`.
pub fn run_header(verb: &str, receipt: &Receipt) -> Vec<Line> {
    let preview = &receipt.preview;
    let verb = if receipt.attached { "Attached to" } else { verb };
    let mut how = match preview.rounds {
        Some(rounds) => format!(": up to {}", text::count(rounds as usize, "round")),
        None => format!(": {}", text::count(preview.tasks, "task")),
    };
    if !preview.agents.is_empty() {
        how += &format!(" for {}", preview.agents.join(", then "));
    }
    if !preview.reviewers.is_empty() {
        how += &format!(", reviewed by {}", preview.reviewers.join(" and "));
    }
    how += &match (preview.deliver, preview.target.as_deref()) {
        (None, _) => ", in place.".to_owned(),
        (Some(Deliver::Merge), Some(target)) => format!(", to be merged into {target}."),
        (Some(Deliver::Pr), _) => ", to end in a pull request.".to_owned(),
        _ => ", to be left on the plan's branch.".to_owned(),
    };
    let what = Line::plain(format!("{verb} ")).with(Tone::Strong, &receipt.slug);
    let what = what.with(Tone::Plain, if preview.tasks == 0 { "." } else { &how });
    unchecked(preview).into_iter().chain([what]).chain(notices(&preview.notices)).collect()
}

/// The page of `run --dry-run`.
pub fn dry_run(plan: &Plan, preview: &Preview) -> Vec<Line> {
    const MAX_LISTED: usize = 20;
    let or_none = |commands: Vec<String>| match commands.is_empty() {
        true => vec!["none".to_owned()],
        false => commands,
    };
    let coded = |commands: &[String]| or_none(commands.iter().map(|it| code(it)).collect());
    let mut seen = BTreeSet::new();
    let open = plan.tasks.iter().filter(|task| task.mark == Mark::Open);
    let own = open.flat_map(|task| {
        let files = task.accept_files.iter().map(|path| format!("{} exists", code(path)));
        task.accept.iter().map(|command| code(command)).chain(files)
    });
    let mut own: Vec<String> = own.filter(|check| seen.insert(check.clone())).collect();
    if let more @ 1.. = own.len().saturating_sub(MAX_LISTED) {
        own.truncate(MAX_LISTED);
        own.push(format!("and {more} more"));
    }

    let mut facts = Facts::default();
    if let Some(goal) = &plan.goal {
        facts.add("goal", [plan.title.clone()]);
        facts.add("rounds", [format!("up to {}", goal.rounds)]);
        own.extend(goal.terms.accept.iter().map(|command| code(command)));
    } else {
        facts.add("plan", [plan.title.clone()]);
        facts.add("tasks", [format!("{} of {}", preview.tasks, plan.tasks.len())]);
    }
    facts.add("turns", [format!("at least {}", preview.least_turns)]);
    facts.add("agent", or_none(preview.agents.clone()));
    facts.add("reviewer", preview.reviewers.clone());
    facts.add(if plan.goal.is_some() { "audit checks" } else { "task checks" }, or_none(own));
    facts.add("project checks", coded(&preview.checks));
    facts.add("set-up", coded(&preview.setup));
    facts.add("target branch", preview.target.clone());
    facts.add("delivery", [destination(preview.deliver, preview.target.as_deref())]);
    let mut lines: Vec<Line> = unchecked(preview).into_iter().chain(facts.lines()).collect();
    lines.extend(notices(&preview.notices));
    lines.push(Line::plain("This was a dry run: no task was started."));
    lines
}
