//! Just enough of make to see what a goal runs.

use std::collections::{BTreeMap, BTreeSet};

/// How many variables one line of a recipe may expand. They can refer to each other.
const MAX_EXPANSIONS: usize = 64;

/// The shell text that make runs for `goals`, or for its first target if there are none.
pub(crate) fn recipes(makefile: &str, goals: &[&str]) -> Vec<String> {
    let makefile = makefile.replace("\\\n", " ");
    let mut variables = BTreeMap::from([("MAKE", "make")]);
    let mut rules: Vec<(&str, &str, Vec<&str>)> = Vec::new();
    for line in makefile.lines().filter(|line| !line.starts_with('#')) {
        if let Some(recipe) = line.strip_prefix('\t').or(line.strip_prefix("  ")) {
            if let Some(rule) = rules.last_mut() {
                rule.2.push(recipe.trim_start_matches(['@', '-', '+', ' ']));
            }
        } else if let Some((name, value)) = line.split_once('=')
            && let name = name.trim_end_matches([':', '?', '+']).trim()
            && !name.contains(':')
        {
            variables.entry(name.trim_start_matches("export ")).or_insert(value.trim());
        } else if let Some((targets, rest)) = line.split_once(':') {
            let (needs, recipe) = rest.split_once(';').unwrap_or((rest, ""));
            rules.push((targets, needs.split('#').next().unwrap_or_default(), vec![recipe]));
        }
    }
    let mut wanted = goals.to_vec();
    if wanted.is_empty() {
        wanted.extend(rules.iter().map(|rule| rule.0.trim()).find(|it| !it.starts_with('.')));
    }
    let (mut seen, mut lines) = (BTreeSet::new(), Vec::new());
    while let Some(goal) = wanted.pop() {
        if !seen.insert(goal) {
            continue;
        }
        for (targets, needs, recipe) in &rules {
            if targets.split_whitespace().any(|target| target == goal) {
                wanted.extend(needs.split_whitespace());
                lines.extend(recipe.iter().map(|line| expanded(line, &variables)));
            }
        }
    }
    lines
}

/// `line` with make's variables filled in. Functions and unknown variables come to nothing.
fn expanded(line: &str, variables: &BTreeMap<&str, &str>) -> String {
    let mut line = line.replace("$$", "\0");
    for _ in 0..MAX_EXPANSIONS {
        let Some(start) = line.rfind("$(").max(line.rfind("${")) else { break };
        let Some(length) = line[start..].find([')', '}']) else { break };
        let value = variables.get(&line[start + 2..start + length]).unwrap_or(&"");
        line.replace_range(start..=start + length, &value.replace("$$", "\0"));
    }
    line.replace('\0', "$")
}
