//! `cargo xtask picture`: the README's picture, from a run of the demo on an emulated terminal.

use std::io::Read;
use std::num::NonZeroU16;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use pty_process::Size;
use pty_process::blocking::{self, Command};
use vt100::{Cell, Color, Screen};

use crate::workspace::{debug_binary, root};

const FILE: &str = "docs/images/run.svg";
/// The picture runs from the first of these lines up to the second.
const CROP: [&str; 2] = ["The agent is scripted", "The false"];
/// This notice is left out, as it names a directory of the machine that makes the picture.
const NOTICE: &str = "! your checkout lies under";

const ROWS: NonZeroU16 = NonZeroU16::new(100).unwrap();
const COLUMNS: NonZeroU16 = NonZeroU16::new(98).unwrap();
const CELL_WIDTH: f32 = 8.4;
const CELL_HEIGHT: f32 = 19.0;
const MARGIN: f32 = 22.0;
const TITLE_BAR: f32 = 36.0;

const FONTS: &str = "ui-monospace,SFMono-Regular,Menlo,Consolas,'DejaVu Sans Mono',monospace";
const PALETTE: [&str; 8] =
    ["#6e7681", "#ff7b72", "#62d37a", "#e8b94a", "#79a8ff", "#d2a8ff", "#5cc3f0", "#d3dae3"];

pub(crate) fn run() -> Result<()> {
    let temp = root().join("target/tmp/picture");
    fs::create_dir_all(&temp)?;
    let printed = demo(&debug_binary()?, &temp);
    fs::remove_dir_all(&temp)?;
    let mut terminal = vt100::Parser::new(ROWS, COLUMNS, 0);
    terminal.process(&printed?);

    fs::write(root().join(FILE), svg(terminal.screen(), &cropped(terminal.screen())?))?;
    println!("picture: wrote {FILE}");
    Ok(())
}

/// All that the demo prints to a terminal.
fn demo(binary: &Path, temp: &Path) -> Result<Vec<u8>> {
    let (mut pty, pts) = blocking::open()?;
    pty.resize(Size::new(ROWS.get(), COLUMNS.get()))?;
    let command = Command::new(binary).arg0("ralph").arg("demo").env_clear();
    let command = command.env("PATH", env::var_os("PATH").unwrap_or_default());
    let command = command.env("TERM", "xterm-256color").env("HOME", temp).env("TMPDIR", temp);
    let mut child = command.spawn(pts)?;
    let mut printed = Vec::new();
    // A pty ends with an error, once the other side has closed.
    pty.read_to_end(&mut printed).ok();
    ensure!(child.wait()?.success(), "the demo failed:\n{}", String::from_utf8_lossy(&printed));
    Ok(printed)
}

/// The rows that the picture shows.
fn cropped(screen: &Screen) -> Result<Vec<u16>> {
    let lines: Vec<String> = screen.rows(0, COLUMNS.get()).collect();
    let find = |start: &str| {
        let found = (0..).zip(&lines).find(|(_, line)| line.starts_with(start));
        found.map(|(row, _)| row).with_context(|| format!("the demo no longer says `{start}`"))
    };
    let mut in_notice = false;
    let is_shown = |&row: &u16| {
        let line = &lines[usize::from(row)];
        in_notice = line.starts_with(NOTICE) || in_notice && line.starts_with(' ');
        !in_notice
    };
    Ok((find(CROP[0])?..find(CROP[1])? - 1).filter(is_shown).collect())
}

fn svg(screen: &Screen, rows: &[u16]) -> String {
    let width = 2.0 * MARGIN + CELL_WIDTH * f32::from(COLUMNS.get());
    let height = TITLE_BAR + 2.0 * MARGIN + CELL_HEIGHT * rows.len() as f32 - 8.0;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height}" viewBox="0 0 {width:.0} {height}" font-family="{FONTS}" font-size="14" fill="{plain}">
<title>A run of `ralph demo`: one agent falsely says that it is done, one weakens a test, and both must try again</title>
<rect width="100%" height="100%" rx="10" fill="#262e39"/>
<rect x="1" y="{TITLE_BAR}" width="{inner:.0}" height="{body}" rx="9" fill="#12161c"/>
<text x="50%" y="23" text-anchor="middle" fill="#93a0b0">ralph demo</text>
"##,
        plain = PALETTE[7],
        inner = width - 2.0,
        body = height - TITLE_BAR - 1.0,
    );
    for (place, &row) in (0u16..).zip(rows) {
        let y = TITLE_BAR + MARGIN + 10.0 + CELL_HEIGHT * f32::from(place);
        let cells = (0..COLUMNS.get()).filter_map(|it| Some((it, screen.cell(row, it)?)));
        svg.extend(words(&cells.collect::<Vec<_>>()).map(|word| text(word, y)));
    }
    svg + "</svg>\n"
}

/// Runs of one style. Each is placed by itself, so that columns line up in any font.
fn words<'a>(cells: &'a [(u16, &'a Cell)]) -> impl Iterator<Item = &'a [(u16, &'a Cell)]> {
    let is_blank = |(_, cell): &(u16, &Cell)| cell.contents().trim().is_empty();
    let runs = |word: &'a [(u16, &Cell)]| word.chunk_by(|a, b| style(a.1) == style(b.1));
    cells.split(is_blank).flat_map(runs)
}

fn text(word: &[(u16, &Cell)], y: f32) -> String {
    let (column, first) = word[0];
    let x = MARGIN + CELL_WIDTH * f32::from(column);
    let content: String = word.iter().map(|(_, cell)| cell.contents()).collect();
    let content = content.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let length = CELL_WIDTH * word.len() as f32;
    let style = style(first);
    format!("<text x=\"{x:.1}\" y=\"{y}\" textLength=\"{length:.1}\"{style}>{content}</text>\n")
}

fn style(cell: &Cell) -> String {
    let fill = match cell.fgcolor() {
        Color::Idx(index) => Some(PALETTE[usize::from(index % 8)]),
        _ if cell.dim() => Some("#8894a3"),
        _ => cell.bold().then_some("#fff"),
    };
    let weight = if cell.bold() { " font-weight=\"bold\"" } else { "" };
    fill.map(|fill| format!(" fill=\"{fill}\"")).unwrap_or_default() + weight
}
