//! Finds the markers of one paragraph, and tells them from code and prose that look alike.

use std::collections::HashMap;

use super::{Found, Key, Scene, Slip, What, slips};
use crate::diagnostic::Span;

/// Stands for each byte of a code span that is no marker.
pub(super) const CODE: char = '\u{1}';

/// The code spans of a paragraph by CommonMark's rules: each whole, and its content.
pub(crate) fn code_spans(text: &str) -> Vec<(Span, &str)> {
    let runs: Vec<Span> = pattern!("`+").find_iter(text).map(|run| run.range()).collect();
    let mut by_length: HashMap<usize, Vec<usize>> = HashMap::new();
    for (index, run) in runs.iter().enumerate() {
        by_length.entry(run.len()).or_default().push(index);
    }
    let mut spans = Vec::new();
    let mut next = 0;
    while let Some(run) = runs.get(next) {
        next += 1;
        let escapes = text[..run.start].bytes().rev().take_while(|&byte| byte == b'\\').count();
        let open = run.start + escapes % 2..run.end;
        let closers = by_length.get(&open.len()).map_or(&[][..], Vec::as_slice);
        if let Some(&close) = closers.get(closers.partition_point(|&index| index < next)) {
            spans.push((open.start..runs[close].end, &text[open.end..runs[close].start]));
            next = close + 1;
        }
    }
    spans
}

/// The markers and slips in a paragraph, in order.
pub(crate) fn scan(text: &str, scene: Scene) -> Vec<Found> {
    if !text.contains(['`', ':', '[']) {
        return Vec::new();
    }
    let spans = code_spans(text);
    let mut prose = text.to_owned();
    spans.iter().for_each(|(at, _)| blank(&mut prose, at, CODE));
    let comments = pattern!(r"(?s)<!--.*?-->").find_iter(&prose).map(|it| it.range());
    comments.collect::<Vec<_>>().iter().for_each(|at| blank(&mut prose, at, ' '));

    // A string in JSON may hold a whole fence, which reads as one long span.
    let is_fence =
        |at: &Span, code: &str| text[at.start..].starts_with("```") && code.contains('\n');
    let is_comment = |at: &Span| !prose[at.start..].starts_with(CODE);
    let live = spans.into_iter().filter(|(at, code)| !is_comment(at) && !is_fence(at, code));
    let candidates: Vec<_> = live.filter_map(|(at, code)| Candidate::new(at, code)).collect();
    let flags: Vec<Span> = (pattern!(r"(?:^|[\s`*_\]\x01])(\[ ?[A-Za-z -]{4,20}\])"))
        .find_iter(&prose)
        .filter_map(|it| Some(it.start() + it.as_str().find('[')?..it.end()))
        .flat_map(|at| with_adjoining(&prose, at))
        .filter(|at| !prose[at.end..].starts_with('(') && slips::flag(&prose[at.clone()]).is_some())
        .collect();
    candidates.iter().map(|it| &it.at).chain(&flags).for_each(|at| blank(&mut prose, at, ' '));

    let layout = Layout::of(&prose);
    let mut found = slips::unticked(&prose, scene);
    let has_check = candidates.iter().any(Candidate::is_check);
    for candidate in &candidates {
        // Whoever wrote a check here was writing for Ralph.
        let scene = Scene { native: scene.native || has_check, ..scene };
        let what = candidate.judge(text, layout.stance(&candidate.at), scene);
        found.extend(what.map(|what| Found { at: candidate.at.clone(), what }));
    }
    for at in flags {
        let what = judge_flag(&text[at.clone()], layout.stance(&at), scene);
        found.extend(what.map(|what| Found { at, what }));
    }
    found.sort_by_key(|it| it.at.start);
    found
}

/// A bracketed word, and a second one that touches it: `[check][approval]`.
fn with_adjoining(prose: &str, at: Span) -> impl Iterator<Item = Span> {
    let second = pattern!(r"^\[[A-Za-z]{4,20}\]").find(&prose[at.end..]);
    let second = second.map(|it| at.end..at.end + it.end());
    std::iter::once(at).chain(second)
}

fn blank(text: &mut String, at: &Span, filler: char) {
    text.replace_range(at.clone(), &String::from(filler).repeat(at.len()));
}

/// For each line, where it ends and the stretch from its first word to its last.
struct Layout(Vec<(usize, Option<Span>, bool)>);

/// Where something stands among the words of its line.
#[derive(Clone, Copy)]
struct Stance {
    leading: bool,
    trailing: bool,
    in_list: bool,
}

impl Layout {
    fn of(prose: &str) -> Self {
        let is_word = |c: char| c.is_alphanumeric() || c == CODE;
        let mut end = 0;
        let lines = prose.split_inclusive('\n').map(|line| {
            let start = end;
            end += line.len();
            let words = line.find(is_word).zip(line.rfind(is_word));
            let in_list = line.trim_start().starts_with(['-', '*', '+', '|']);
            (end, words.map(|(first, last)| start + first..start + last), in_list)
        });
        Self(lines.collect())
    }

    fn stance(&self, at: &Span) -> Stance {
        let (_, words, in_list) = &self.0[self.0.partition_point(|line| line.0 <= at.start)];
        Stance {
            leading: words.as_ref().is_none_or(|words| at.start < words.start),
            trailing: words.as_ref().is_none_or(|words| words.end < at.start),
            in_list: *in_list,
        }
    }
}

/// A code span that opens with a marker's key, or nearly so.
struct Candidate {
    at: Span,
    key: Key,
    /// The key as it is written, up to and with its colon.
    written: String,
    value: String,
    exact: bool,
}

impl Candidate {
    fn new(at: Span, code: &str) -> Option<Self> {
        let code = code.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        let keyed = pattern!(r"^\s*([A-Za-z][A-Za-z_ -]{1,14}?)\s*([:：]|\s=\s)");
        let bare = pattern!(r"^\s*((?i)accept-file|accept|protect)([=;\s]\s*)[A-Za-z./]");
        let parts = keyed.captures(&code).filter(|it| slips::key(&it[1]).is_some());
        let parts = parts.or_else(|| bare.captures(&code))?;
        let (written, value) = code.split_at(parts.get(2)?.end());
        // A path such as `Protect::new` has no key.
        if value.starts_with(':') {
            return None;
        }
        Some(Self {
            at,
            key: slips::key(&parts[1])?,
            exact: Key::named(&parts[1]).is_some() && &parts[2] == ":",
            written: written.trim().to_owned(),
            value: value.trim().to_owned(),
        })
    }

    /// `true` is a command, but no path.
    fn has_literal(&self) -> bool {
        let is_boolean = matches!(self.value.as_str(), "true" | "false");
        slips::is_literal(&self.value) || is_boolean && self.key != Key::Accept
    }

    fn is_check(&self) -> bool {
        let is_code = slips::is_media_type(&self.value) || self.has_literal();
        self.exact && self.key.is_check() && !self.value.is_empty() && !is_code
    }

    fn judge(&self, text: &str, stance: Stance, scene: Scene) -> Option<What> {
        let Self { key, written, value, .. } = self;
        let example = key.example();
        let slip = |fatal, message, help| Some(What::Slip(Slip { message, help, fatal }));
        if *key == Key::Accept && slips::is_media_type(value) {
            return None;
        }
        // Other tools' plans quote code such as `id: string` and `run: npm ci`, so there these
        // count only at the end of a line of the first paragraph, or on a line of their own.
        let placed = stance.trailing && (scene.head || stance.leading && !stance.in_list);
        let rest = &text[self.at.end..];
        if !self.exact {
            let is_english = pattern!(r"(?i)^(?:accept|protect)(?:s|ance)?\b").is_match(written);
            let likely = scene.native
                || placed
                || slips::is_command(value)
                || stance.trailing && !is_english;
            let fatal = if key.is_check() { likely } else { placed };
            let bare_word = !written.contains([':', '：']) && !stance.trailing;
            if !fatal && !key.is_check() || value.is_empty() && !stance.trailing {
                return None;
            }
            let message = format!("`{written}` is not a marker");
            return slip(fatal && !bare_word, message, format!("did you mean {example}?"));
        }
        if value.is_empty() {
            let dangles = scene.head && stance.trailing || slips::is_command(rest.trim_start());
            let message = format!("`{written}` has no value");
            let help = format!("put it inside the backticks: {example}");
            return slip(true, message, help)
                .filter(|_| dangles && (scene.native || key.is_check()));
        }
        let is_code = match key {
            Key::Id if scene.native => {
                !stance.leading && !stance.trailing && !slips::is_name(value)
            }
            _ if scene.native => false,
            Key::Id => !placed || !slips::is_name(value),
            Key::After | Key::Run => !placed,
            _ => self.has_literal(),
        };
        if is_code {
            let message = format!("this `{written}` is read as prose, not as a marker");
            let help = format!("if it is one, end its task's first line with {example}");
            return slip(false, message, help).filter(|_| *key != Key::Id);
        }
        if pattern!(r"^[!-_a-~&&[^<|]]*[A-Za-z0-9][^`\n]*`.*`").is_match(head(rest)) {
            let message = "this marker ends at a backtick inside it".to_owned();
            return slip(true, message, format!("double the outer backticks: `{example}`"));
        }
        Some(What::Marker(*key, value.clone()))
    }
}

/// Enough of a text to judge how it opens.
pub(super) fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(300)]
}

fn judge_flag(written: &str, stance: Stance, scene: Scene) -> Option<What> {
    let flag = slips::flag(written)?;
    let exact = written.trim_matches(['[', ']', ' ']).eq_ignore_ascii_case(flag);
    let slip = match (exact, stance.trailing) {
        (true, true) if flag == "check" => return Some(What::CheckFirst),
        (true, true) => return Some(What::Approval),
        (true, false) => Slip {
            message: format!("{written} has no effect here"),
            help: "if it is a marker, move it to the end of the line".to_owned(),
            fatal: scene.native && scene.head && stance.leading,
        },
        (false, true) => Slip {
            message: format!("{written} is not a marker"),
            help: format!("did you mean [{flag}]?"),
            // "Click [Approve]" names a button.
            fatal: scene.head && (scene.native || !written.contains(char::is_uppercase)),
        },
        (false, false) => return None,
    };
    Some(What::Slip(slip))
}
