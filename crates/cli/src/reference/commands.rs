//! `docs/commands.md`, from the grammar that `--help` shows.

use std::collections::HashMap;

use clap::{Arg, Command};

use crate::args::{Args, NAME};

const PREAMBLE: &str = "\
# Commands

Every command and flag, as `--help` gives them. This page is generated from the program.

`PLAN` is a plan's slug or file, and may be left out when there is one candidate. `TASK` is a task's
id, or a unique prefix of one.
";

pub fn page() -> String {
    let mut cli = Args::clap_command(NAME);
    cli.build();
    let mut commands = Vec::new();
    gather(&cli, &mut commands);

    let mut page = Page { text: PREAMBLE.to_owned(), groups: HashMap::new() };
    let rows = commands.iter().map(|command| {
        let (name, about) = (name(command), command.get_about().unwrap().to_string());
        format!("| [`{name}`](#{}) | {} |\n", anchor(name), cell(&about))
    });
    page.paragraph(&format!("| command | does |\n|---|---|\n{}", rows.collect::<String>()));
    page.section(&cli);
    commands.iter().for_each(|command| page.section(command));
    page.text
}

/// The commands that can be run, in the order of the help.
fn gather<'a>(parent: &'a Command, found: &mut Vec<&'a Command>) {
    let is_shown = |it: &&Command| !it.is_hide_set() && it.get_name() != "help";
    let mut children: Vec<_> = parent.get_subcommands().filter(is_shown).collect();
    children.sort_by_key(|it| (it.get_display_order(), it.get_name()));
    for command in children {
        if !command.is_subcommand_required_set() {
            found.push(command);
        }
        gather(command, found);
    }
}

struct Page {
    text: String,
    /// Each named group of flags so far, and the command under which it stands.
    groups: HashMap<String, String>,
}

impl Page {
    fn paragraph(&mut self, text: &str) {
        self.text += &format!("\n{}\n", text.trim_end());
    }

    fn section(&mut self, command: &Command) {
        let name = name(command);
        self.paragraph(&format!("## {name}"));
        let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
        about
            .split("\n\n")
            .for_each(|it| self.paragraph(&format!("{}.", it.trim_end_matches('.'))));
        let usage = command.clone().render_usage().to_string();
        self.paragraph(&format!("```text\n{}\n```", usage.trim_start_matches("Usage: ")));

        let is_root = name == NAME;
        // A settings file goes with any command, and so stands only at the top.
        let is_everywhere =
            |arg: &Arg| arg.is_global_set() && arg.get_id().as_str().ends_with("config_file");
        let is_shown = |arg: &&Arg| {
            !arg.is_hide_set() && (is_root || arg.get_id() != "help" && !is_everywhere(arg))
        };
        let mut groups: Vec<(Option<&str>, String)> = Vec::new();
        for arg in command.get_arguments().filter(is_shown) {
            match groups.iter_mut().find(|(heading, _)| *heading == arg.get_help_heading()) {
                Some((_, rows)) => *rows += &row(arg),
                None => groups.push((arg.get_help_heading(), row(arg))),
            }
        }
        groups.sort_by_key(|(heading, _)| heading.is_some());
        for (heading, rows) in groups {
            let table = format!("| {} | |\n|---|---|\n{rows}", heading.unwrap_or("Argument"));
            match (heading, self.groups.get(&table)) {
                (Some(heading), Some(first)) => {
                    self.paragraph(&format!(
                        "**{heading}**: as for [`{first}`](#{}).",
                        anchor(first)
                    ));
                }
                _ => {
                    self.paragraph(&table);
                    self.groups.insert(table, name.to_owned());
                }
            }
        }
        if let Some(after) = command.get_after_long_help().or(command.get_after_help()) {
            self.paragraph(&format!("```text\n{after}\n```"));
        }
    }
}

fn row(arg: &Arg) -> String {
    let short = if arg.get_long().is_some() { arg.get_short() } else { None };
    let short = short.map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let mut help =
        arg.get_long_help().or(arg.get_help()).map(ToString::to_string).unwrap_or_default();
    assert!(!help.is_empty(), "{arg} has no help");
    if arg.get_action().takes_values() {
        let values = arg.get_possible_values();
        let values: Vec<_> = values.iter().map(|it| format!("`{}`", it.get_name())).collect();
        if !values.is_empty() && !arg.is_hide_possible_values_set() {
            help += &format!(" [{}]", values.join(", "));
        }
        for default in arg.get_default_values() {
            help += &format!(" [default: {}]", default.display());
        }
    }
    format!("| `{short}{}` | {} |\n", cell(&arg.to_string()), cell(&help))
}

/// What is typed after the program's own name.
fn name(command: &Command) -> &str {
    let whole = command.get_bin_name().unwrap_or(NAME);
    whole.split_once(' ').map_or(whole, |(_, words)| words)
}

fn anchor(name: &str) -> String {
    name.replace(' ', "-")
}

fn cell(text: &str) -> String {
    text.replace("\n\n", ". ").replace('\n', " ").replace(".. ", ". ").replace('|', r"\|")
}
