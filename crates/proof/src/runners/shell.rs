//! Just enough of sh and make to see which programs a command runs.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

/// How many variables one line of a recipe may expand. They can refer to each other.
const MAX_EXPANSIONS: usize = 64;

#[derive(Default)]
pub(super) struct Script {
    /// The words of each simple command, without their quotes.
    pub commands: Vec<Vec<String>>,
    /// Whether some output is piped, redirected or substituted.
    pub captures: bool,
}

impl Script {
    pub fn parse(text: &str) -> Self {
        // Joining the two streams captures neither.
        let text = text.replace("2>&1", " ").replace("\\\n", "");
        let mut script = Self::default();
        let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
        let mut chars = text.chars().chain(['\n']).peekable();
        while let Some(it) = chars.next() {
            let substitutes = it == '`' || (it == '$' && chars.peek() == Some(&'('));
            script.captures |= substitutes && quote != Some('\'');
            match (quote, it) {
                (Some(open), _) if it == open => quote = None,
                (None | Some('"'), '\\') => word.extend(chars.next()),
                (None, '\'' | '"') => quote = Some(it),
                (None, '#') if word.is_empty() => {
                    while chars.next_if(|it| *it != '\n').is_some() {}
                }
                (None, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '`' | '>') => {
                    script.captures |= it == '>' || (it == '|' && chars.next_if_eq(&'|').is_none());
                    if !word.is_empty() {
                        words.push(take(&mut word));
                    }
                    if !matches!(it, ' ' | '\t') && !words.is_empty() {
                        script.commands.push(take(&mut words));
                    }
                }
                _ => word.push(it),
            }
        }
        script
    }
}

/// The shell text that make runs for `goals`, or for its first target if there are none.
pub(super) fn recipes(makefile: &str, goals: &[&str]) -> Vec<String> {
    let makefile = makefile.replace("\\\n", " ");
    let mut variables = BTreeMap::from([("MAKE", "make")]);
    let mut rules: Vec<(&str, &str, Vec<&str>)> = Vec::new();
    for line in makefile.lines().filter(|line| !line.starts_with('#')) {
        if let Some(recipe) = line.strip_prefix('\t') {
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
