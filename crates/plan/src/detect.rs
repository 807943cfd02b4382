//! Detects JSON, YAML or markdown by content, and calls its reader.

use ralph_model::{Format, ReadOptions, Reading, Unit};

use crate::data::{self, Node, SyntaxError};
use crate::diagnostic::Diagnostics;
use crate::outline::Outline;
use crate::source::Lines;
use crate::{entries, markdown};

/// `None` if the file is too broken to give an outline; `diagnostics` then says why.
pub(crate) fn read(
    lines: &Lines<'_>,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics<'_>,
) -> Option<Outline> {
    let text = lines.text;
    let data = match options.format {
        None | Some(Format::Beads) if is_json_lines(lines) => Some(data::json_lines(lines)),
        None if is_json(text) => Some(data::json(text, 0..text.len())),
        None => as_yaml(text),
        Some(Format::Prd | Format::Taskmaster | Format::Beads) => {
            Some(data::json(text, 0..text.len()))
        }
        Some(Format::Yaml) => Some(data::yaml(text, 0..text.len())),
        Some(_) => None,
    };
    let outline = match data.transpose().map_err(|error| error.report(diagnostics)).ok()? {
        Some(root) if is_beads(&root, lines, options) => {
            entries::read_beads(text, &root, diagnostics)
        }
        Some(root) => {
            let format = options.format.or_else(|| (!is_json(text)).then_some(Format::Yaml));
            entries::read(text, &root, format, options.tag.as_deref(), diagnostics)?
        }
        None => markdown::read(lines, options, diagnostics)?,
    };
    let format = outline.plan.format;
    if options.tag.is_some() && outline.tag.is_none() {
        let message = format!("`--tag` has no effect on this plan, whose format is `{format}`");
        diagnostics.file_warning(message, "it chooses among the tags of a Task Master file");
    }
    if options.unit == Unit::Section && !matches!(format, Format::Checklist | Format::Sections) {
        let message = format!("`--unit` has no effect on this plan, whose format is `{format}`");
        diagnostics.file_warning(message, "it gathers the boxes of a checklist");
    }
    Some(outline)
}

/// Markdown may open with a bracket too: a link, a box or a template's placeholder.
fn is_json(text: &str) -> bool {
    pattern!(
        r#"(?x) \A (?: \s | //.*\n | /\*(?s:.*?)\*/ )*
        (?: \{ \s* (?: ["'“}/] | [A-Za-z_]+\s*: | \z ) | \[ \s* (?: [{\["/] | \]?\s*\z ) )"#
    )
    .is_match(text)
}

/// Whether the first line is a whole object, with another below it.
fn is_json_lines(lines: &Lines<'_>) -> bool {
    let mut filled = (0..lines.count()).filter(|&it| !lines.get(it).trim().is_empty());
    let mut object = || filled.next().filter(|&it| lines.get(it).trim_start().starts_with('{'));
    object()
        .zip(object())
        .is_some_and(|(first, _)| data::json(lines.text, lines.span(first)).is_ok())
}

/// The tracker also prints its issues as one array, which a literal reading takes for a PRD.
fn is_beads(root: &Node, lines: &Lines<'_>, options: &ReadOptions) -> bool {
    let has_issues = options.reading != Some(Reading::Literal)
        && root.one_or_many().first().is_some_and(entries::is_issue);
    options.format.map_or_else(|| has_issues || is_json_lines(lines), |it| it == Format::Beads)
}

/// `None` for markdown, which can also be valid YAML, as "Tasks:" above some bullets is.
fn as_yaml(text: &str) -> Option<Result<Node, SyntaxError>> {
    let list_key = pattern!(
        r#"(?im)^ *["']?(?:tasks|stories|user_?stories|features)["']? *:[ \t]*(?:$|[\[\#&])"#
    );
    if !list_key.is_match(text) {
        return None;
    }
    let has_markdown = || pattern!(r"(?m)^(?:[-*+] \[[ xX]\] |```|~~~)").is_match(text);
    let has_front_matter = || pattern!(r"(?s)\A\s*---\n.*?\n---\n.*\S").is_match(text);
    let has_entries = || {
        pattern!(r#"(?m)^\s*-\s+[{"']?(?:title|name|id|description|completed)["']?:"#)
            .is_match(text)
    };
    let opens_as_yaml =
        || pattern!(r"\A(?:[ \t]*(?:#.*|---)?\n)*[a-z_][A-Za-z0-9_-]*:\s").is_match(text);
    match data::yaml(text, 0..text.len()) {
        Ok(root) if entries::has_titled_entry(&root) => Some(Ok(root)),
        Ok(root) if root.get(&["tasks"]).is_some() && opens_as_yaml() && !has_markdown() => {
            (!text.contains('`')).then_some(Ok(root))
        }
        Err(error) if opens_as_yaml() && has_entries() && !has_markdown() => {
            (!has_front_matter()).then_some(Err(error))
        }
        _ => None,
    }
}

pub(crate) fn expected_content(format: Option<Format>) -> &'static str {
    match format {
        Some(Format::Steps) => "looked for list items under a heading that has no subheadings",
        Some(Format::Checklist) => "looked for checkboxes, such as `- [ ] Add a test`",
        Some(Format::Sections) => "looked for headings such as `Task 1: …`, `Step 1: …` or `1. …`",
        Some(Format::Ticket) => "looked for any text below the front matter",
        Some(Format::Todos) => "looked for a `todos:` list in the front matter",
        Some(Format::Xml) => "looked for `<task>` elements, each at the start of a line",
        Some(_) => entries::LOOKED_FOR,
        None => {
            "looked for markdown list items, checkboxes, headings such as `Task 1: …`, and a JSON \
             or YAML list of `tasks` or `stories`\n`--format ticket` makes one task of the file"
        }
    }
}
