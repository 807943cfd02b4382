//! A report as one HTML page. All text in it is escaped, and the page allows no script.

use super::timeline::{Bar, Timeline};
use super::{Block, COLUMNS, Report, depth, pieces};
use crate::{Line, Tone, advice, marks};

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1f2328; --paper: #fff; --well: #f6f8fa; --rule: #d8dee4;
  --faint: #59636e; --good: #1a7f37; --bad: #cf222e; --warn: #9a6700; --busy: #0969da }
@media (prefers-color-scheme: dark) { :root { --ink: #e6edf3; --paper: #0d1117; --well: #161b22;
  --rule: #30363d; --faint: #9198a1; --good: #3fb950; --bad: #f85149; --warn: #d29922; --busy: #58a6ff } }
body { max-width: 64rem; margin: 2.5rem auto; padding: 0 1.25rem; color: var(--ink);
  background: var(--paper); font: 15px/1.55 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 1.7rem; line-height: 1.25 }
h2 { margin: 2.2rem 0 .8rem; font-size: 1.15rem }
h3 { margin: 1.4rem 0 .6rem; font-size: 1rem }
p, ul, dl, pre { margin: .6rem 0 }
ul { padding: 0; list-style: none }
code, pre { font: .86em/1.5 ui-monospace, monospace; background: var(--well); border-radius: 5px }
code { padding: .12em .35em }
pre { padding: .7rem .9rem; max-height: 32rem; overflow: auto; border: 1px solid var(--rule) }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .15rem 1.2rem }
dt { color: var(--faint) } dd { margin: 0; white-space: pre-wrap }
.strong { font-weight: 600 } .faint { color: var(--faint) } .good { color: var(--good) }
.bad { color: var(--bad) } .warn { color: var(--warn) } .busy { color: var(--busy) }
.lane { position: relative; height: 1.6rem; margin: 3px 0; background: var(--well); border-radius: 4px }
.lane a { position: absolute; height: 100%; min-width: 3px; box-sizing: border-box; overflow: hidden;
  border: 1px solid; border-radius: 4px; font-size: .8rem; line-height: 1.45rem; text-indent: .4rem;
  white-space: nowrap; text-decoration: none; background: color-mix(in srgb, currentColor 14%, transparent) }
.row { display: grid; grid-template-columns: minmax(7rem, 2fr) 5rem 4fr 4.5rem 4.5rem 4.5rem; gap: .8rem;
  padding: .45rem .5rem; font-variant-numeric: tabular-nums }
.row > :nth-child(n+4) { text-align: right }
summary { cursor: pointer; position: relative }
summary::before { content: "›"; position: absolute; left: -.6rem; top: .45rem; color: var(--faint) }
[open] > summary::before { rotate: 90deg } summary:hover, [open] > summary { background: var(--well) }
details { border-top: 1px solid var(--rule) } details > div { padding: .3rem .5rem .8rem 1.7rem }
@media (max-width: 44rem) { .row { grid-template-columns: 2fr 5rem 3fr } .row > :nth-child(n+4) { display: none } }
</style>
"#;

pub(super) fn render(report: &Report) -> String {
    let writer = Writer { name: &report.name, part: None };
    let (title, heading) = (escaped(&report.title.to_string()), writer.line(&report.title));
    format!(
        "{HEAD}<title>{title}</title>\n<h1>{heading}</h1>\n{}</html>\n",
        writer.blocks(&report.blocks)
    )
}

struct Writer<'a> {
    name: &'a str,
    /// The number of the part that it writes, which keeps that part's anchors apart.
    part: Option<usize>,
}

impl Writer<'_> {
    fn blocks(&self, blocks: &[Block]) -> String {
        each(blocks.iter().enumerate(), |(number, block)| self.block(number, block) + "\n")
    }

    fn anchor(&self, task: usize) -> String {
        format!("task-{}{task}", self.part.map(|part| format!("{part}-")).unwrap_or_default())
    }

    fn block(&self, number: usize, block: &Block) -> String {
        match block {
            Block::Part(Report { title, blocks, name }) => {
                let inner = Writer { name, part: Some(number) };
                format!("<h2>{}</h2>\n{}", inner.line(title), inner.blocks(blocks))
            }
            Block::Heading(heading) if self.part.is_some() => format!("<h3>{heading}</h3>"),
            Block::Heading(heading) => format!("<h2>{heading}</h2>"),
            Block::Paragraph(line) => format!("<p>{}</p>", self.line(line)),
            Block::List(items) => {
                let item = |it| {
                    format!("<li style=\"margin-left:{}em\">{}</li>", depth(it), self.line(it))
                };
                format!("<ul>{}</ul>", each(items, item))
            }
            Block::Facts(facts) => {
                let fact = |(label, value): &(_, String)| {
                    let value =
                        each(Line::each(Tone::Plain, value), |line| self.line(&line) + "\n");
                    format!("<dt>{label}</dt><dd>{}</dd>", value.trim_end())
                };
                format!("<dl>{}</dl>", each(&facts.0, fact))
            }
            Block::Output(text) => format!("<pre>{}</pre>", escaped(text.trim_end())),
            Block::Diff(patch) => {
                let line =
                    |line: Line| each(line.spans(), |it| toned(it.tone, escaped(&it.text))) + "\n";
                format!("<pre>{}</pre>", each(marks::diff(patch), line))
            }
            Block::Timeline(Timeline { caption, lanes }) => {
                let bar = |it: &Bar| bar(it, &self.anchor(it.task));
                let lanes =
                    each(lanes, |bars| format!("<div class=\"lane\">{}</div>", each(bars, bar)));
                format!("{lanes}<p>{}</p>", self.line(caption))
            }
            Block::Tasks(tasks) => {
                let head = each(COLUMNS, |name| format!("<span>{name}</span>"));
                let tasks = each(tasks.iter().enumerate(), |(index, (cells, blocks))| {
                    let has_failed = cells[1].spans().iter().any(|span| span.tone == Tone::Bad);
                    format!(
                        "\n<details{}><summary class=\"row\">{}</summary><div id=\"{}\">{}</div></details>",
                        if has_failed { " open" } else { "" },
                        each(cells, |cell| format!("<span>{}</span>", self.line(cell))),
                        self.anchor(index),
                        self.blocks(blocks),
                    )
                });
                format!("<div class=\"row faint\">{head}</div>{tasks}")
            }
        }
    }

    fn line(&self, line: &Line) -> String {
        each(line.spans(), |span| {
            let text = advice::with_program_name(&span.text, self.name);
            let piece = |(text, is_code)| match is_code {
                true => format!("<code>{}</code>", escaped(text)),
                false => escaped(text),
            };
            toned(span.tone, each(pieces(&text), piece))
        })
    }
}

fn each<T>(items: impl IntoIterator<Item = T>, markup: impl FnMut(T) -> String) -> String {
    items.into_iter().map(markup).collect()
}

fn bar(Bar { label, tone, from, to, .. }: &Bar, anchor: &str) -> String {
    let (class, label) = (class(*tone), escaped(&label.to_string()));
    let place = format!("left:{:.2}%;width:{:.2}%", from * 100.0, (to - from) * 100.0);
    format!(
        "<a href=\"#{anchor}\" class=\"{class}\" style=\"{place}\" title=\"{label}\">{label}</a>"
    )
}

fn toned(tone: Tone, markup: String) -> String {
    if tone == Tone::Plain {
        markup
    } else {
        format!("<span class=\"{}\">{markup}</span>", class(tone))
    }
}

fn class(tone: Tone) -> String {
    format!("{tone:?}").to_lowercase()
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
