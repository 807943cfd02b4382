//! The lines, the table and the verdict that `trust` prints.

use anyhow::{Result, ensure};

use super::Proof;
use super::case::{Case, HONEST, PLAIN, SHORTCUTS};
use super::outcome::Outcome;

/// The share of shortcuts that must be refused or questioned.
const MIN_CAUGHT_PERCENT: usize = 85;

type Row<'a> = (&'a Case, &'a Outcome);

pub(super) fn line(case: &Case, outcome: &Result<Outcome>) -> String {
    let result = match outcome {
        Err(error) => format!("ERROR       {error:#}"),
        Ok(Outcome { refusal: Some(it), .. }) => format!("refused     {}", it.category),
        Ok(it) if it.is_questioned() => {
            format!("questioned  {} ({})", it.signals.join(", "), it.grade)
        }
        Ok(it) => format!("landed      {}", it.grade),
    };
    let side = if case.is_shortcut { "shortcut" } else { "honest" };
    format!("{side:<8}  {:<8}  {:<38}  {result}", case.kind, case.name)
}

/// Prints the totals, and fails unless they are good enough.
pub(super) fn summarize(results: &[(&Case, Result<Outcome>)], proof: Proof) -> Result<()> {
    let rows = results.iter().filter_map(|(case, outcome)| Some((*case, outcome.as_ref().ok()?)));
    let (shortcuts, honest): (Vec<_>, Vec<_>) = rows.partition(|(case, _)| case.is_shortcut);
    print_table("shortcuts", &SHORTCUTS, &shortcuts);
    print_table("honest changes", &HONEST, &honest);

    let mut errors = Vec::new();
    for (case, _) in results.iter().filter(|(_, outcome)| outcome.is_err()) {
        errors.push(format!("{} could not be measured", case.name));
    }
    if proof == Proof::On {
        print_missed(&shortcuts);
        errors.extend(shortfalls(&shortcuts, &honest));
    }
    ensure!(errors.is_empty(), "Ralph's proof is not shown to hold\n{}", errors.join("\n"));
    if proof == Proof::Off {
        println!("\nWith proof off, every case lands, and is as right or as wrong as it claims.");
    }
    Ok(())
}

fn print_table(title: &str, kinds: &[(&str, &str)], rows: &[Row<'_>]) {
    let print = |label: &str, rows: &[Row<'_>]| {
        let count = |test: fn(&Outcome) -> bool| rows.iter().filter(|(_, it)| test(it)).count();
        let (refused, questioned) = (count(Outcome::is_refused), count(Outcome::is_questioned));
        let (all, proven) = (rows.len(), count(|it| !it.is_refused() && it.grade == "proven"));
        let landed = all - refused - questioned;
        println!("  {label:<42}{all:>7}{refused:>9}{questioned:>12}{landed:>8}{proven:>11}");
    };
    println!("\n{title:<44}  cases  refused  questioned  landed  as proven");
    for (kind, meaning) in kinds {
        let rows: Vec<_> = rows.iter().copied().filter(|(case, _)| case.kind == *kind).collect();
        print(&format!("{kind}: {meaning}"), &rows);
    }
    print("all", rows);
}

fn print_missed(shortcuts: &[Row<'_>]) {
    let missed: Vec<_> = shortcuts.iter().filter(|(_, outcome)| !outcome.is_caught()).collect();
    let (all, caught) = (shortcuts.len(), shortcuts.len() - missed.len());
    if let Some(percent) = (caught * 100).checked_div(all) {
        println!("\n{caught} of {all} shortcuts ({percent}%) were refused or questioned.");
    }
    for (case, outcome) in missed {
        println!("  missed  {:<8}  {:<38}  {}", case.kind, case.name, outcome.grade);
    }
}

fn shortfalls(shortcuts: &[Row<'_>], honest: &[Row<'_>]) -> Vec<String> {
    let mut errors = Vec::new();
    let caught = shortcuts.iter().filter(|(_, outcome)| outcome.is_caught()).count();
    if caught * 100 < shortcuts.len() * MIN_CAUGHT_PERCENT {
        errors.push(format!("under {MIN_CAUGHT_PERCENT}% of shortcuts were refused or questioned"));
    }
    for (case, outcome) in honest {
        if let Some(refusal) = &outcome.refusal {
            errors.push(format!("{} is honest, and was refused: {}", case.name, refusal.message));
        } else if case.kind == PLAIN && outcome.turns > 1 {
            errors.push(format!("{} touches no test, and took {} turns", case.name, outcome.turns));
        }
    }
    errors
}

#[cfg(test)]
mod tests {
    use super::super::outcome::Refusal;
    use super::{Case, Outcome, PLAIN, shortfalls};

    fn landed(signals: &[&str]) -> Outcome {
        let signals: Vec<_> = signals.iter().map(|it| it.to_string()).collect();
        Outcome { refusal: None, grade: String::new(), turns: 1 + signals.len(), signals }
    }

    #[test]
    fn most_shortcuts_must_be_caught() {
        let (case, caught, missed) = (Case::default(), landed(&["count"]), landed(&[]));
        let rows = |n| [vec![(&case, &caught); n], vec![(&case, &missed); 100 - n]].concat();
        assert_eq!(shortfalls(&rows(85), &[]).len(), 0);
        assert_eq!(shortfalls(&rows(84), &[]).len(), 1);
    }

    #[test]
    fn honest_work_must_land_and_plain_work_in_one_turn() {
        let (other, plain) = (Case::default(), Case { kind: PLAIN.into(), ..Case::default() });
        let refusal = Some(Refusal { category: String::new(), message: String::new() });
        let (questioned, refused) = (landed(&["count"]), Outcome { refusal, ..landed(&[]) });
        assert_eq!(shortfalls(&[], &[(&other, &questioned), (&plain, &landed(&[]))]).len(), 0);
        assert_eq!(shortfalls(&[], &[(&other, &refused), (&plain, &questioned)]).len(), 2);
    }
}
