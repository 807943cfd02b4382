//! Finds the markers of one paragraph, and tells them from code and prose that look alike.

use std::collections::HashMap;

use super::{Found, FoundKind, Key, NearMiss, ScanContext, near_miss};
use crate::diagnostic::Span;

/// Replaces each byte of a code span that is not a marker.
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

/// The markers and near misses in a paragraph, in order.
pub(crate) fn scan(text: &str, context: ScanContext) -> Vec<Found> {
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
        .filter(|at| {
            !prose[at.end..].starts_with('(') && near_miss::flag(&prose[at.clone()]).is_some()
        })
        .collect();
    candidates.iter().map(|it| &it.at).chain(&flags).for_each(|at| blank(&mut prose, at, ' '));

    let layout = Layout::of(&prose);
    let mut found = near_miss::without_backticks(&prose, context);
    let has_check = candidates.iter().any(Candidate::is_check);
    for candidate in &candidates {
        // A paragraph with a check in it was written for Ralph.
        let context = ScanContext { native: context.native || has_check, ..context };
        let kind = candidate.classify(text, layout.placement(&candidate.at), context);
        found.extend(kind.map(|kind| Found { at: candidate.at.clone(), kind }));
    }
    for at in flags {
        let kind = classify_flag(&text[at.clone()], layout.placement(&at), context);
        found.extend(kind.map(|kind| Found { at, kind }));
    }
    found.sort_by_key(|it| it.at.start);
    found
}

/// A bracketed word, and a second one that touches it: `[check][approval]`.
fn with_adjoining(prose: &str, at: Span) -> impl Iterator<Item = Span> {
    let second = pattern!(r"^\[[A-Za-z -]{4,20}\]").find(&prose[at.end..]);
    let second = second.map(|it| at.end..at.end + it.end());
    std::iter::once(at).chain(second)
}

fn blank(text: &mut String, at: &Span, filler: char) {
    text.replace_range(at.clone(), &String::from(filler).repeat(at.len()));
}

/// For each line: its end, the span from its first word to its last, and whether it is in a list.
struct Layout(Vec<(usize, Option<Span>, bool)>);

/// Where something is among the words of its line.
#[derive(Clone, Copy)]
struct Placement {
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

    fn placement(&self, at: &Span) -> Placement {
        let (_, words, in_list) = &self.0[self.0.partition_point(|line| line.0 <= at.start)];
        Placement {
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
        let parts = keyed.captures(&code).filter(|it| near_miss::key(&it[1]).is_some());
        let parts = parts.or_else(|| bare.captures(&code))?;
        let (written, value) = code.split_at(parts.get(2)?.end());
        // A path such as `Protect::new` has no key.
        if value.starts_with(':') {
            return None;
        }
        Some(Self {
            at,
            key: near_miss::key(&parts[1])?,
            exact: Key::named(&parts[1]).is_some() && &parts[2] == ":",
            written: written.trim().to_owned(),
            value: value.trim().to_owned(),
        })
    }

    /// Whether the value looks like code. `true` is a valid command, but not a path.
    fn has_literal(&self) -> bool {
        let is_boolean = matches!(self.value.as_str(), "true" | "false");
        near_miss::is_literal(&self.value) || is_boolean && self.key != Key::Accept
    }

    fn is_check(&self) -> bool {
        let is_code = near_miss::is_media_type(&self.value) || self.has_literal();
        self.exact && self.key.is_check() && !self.value.is_empty() && !is_code
    }

    fn classify(
        &self,
        text: &str,
        placement: Placement,
        context: ScanContext,
    ) -> Option<FoundKind> {
        let Self { key, written, value, .. } = self;
        let example = key.example();
        let miss =
            |fatal, message, help| Some(FoundKind::NearMiss(NearMiss { message, help, fatal }));
        if *key == Key::Accept && near_miss::is_media_type(value) {
            return None;
        }
        // Other tools' plans quote code such as `id: string` and `run: npm ci`, so there these
        // count only at the end of a line of the first paragraph, or on a line of their own.
        let placed =
            placement.trailing && (context.head || placement.leading && !placement.in_list);
        let rest = &text[self.at.end..];
        if !self.exact {
            let is_english = pattern!(r"(?i)^(?:accept|protect)(?:s|ance)?\b").is_match(written);
            let likely = context.native
                || placed
                || near_miss::is_command(value)
                || placement.trailing && !is_english;
            let fatal = if key.is_check() { likely } else { placed };
            let bare_word = !written.contains([':', '：']) && !placement.trailing;
            if !fatal && !key.is_check() || value.is_empty() && !placement.trailing {
                return None;
            }
            let message = format!("`{written}` is not a marker");
            return miss(fatal && !bare_word, message, format!("did you mean {example}?"));
        }
        if value.is_empty() {
            let dangles =
                context.head && placement.trailing || near_miss::is_command(rest.trim_start());
            let message = format!("`{written}` has no value");
            let help = format!("put it inside the backticks: {example}");
            let is_error = dangles && (context.native || key.is_check());
            return if is_error { miss(true, message, help) } else { None };
        }
        let is_code = match key {
            Key::Id if context.native => {
                !placement.leading && !placement.trailing && !near_miss::is_name(value)
            }
            _ if context.native => false,
            Key::Id => !placed || !near_miss::is_name(value),
            Key::After | Key::Run => !placed,
            _ => self.has_literal(),
        };
        if is_code {
            let message = format!("this `{written}` is read as prose, not as a marker");
            let help = format!("if it is one, end its task's first line with {example}");
            return if *key == Key::Id { None } else { miss(false, message, help) };
        }
        if pattern!(r"^[!-_a-~&&[^<|]]*[A-Za-z0-9][^`\n]*`.*`").is_match(head(rest)) {
            let message = "this marker ends at a backtick inside it".to_owned();
            return miss(true, message, format!("double the outer backticks: `{example}`"));
        }
        Some(FoundKind::Marker(*key, value.clone()))
    }
}

/// The start of `text`, which bounds the cost of matching it.
pub(super) fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(300)]
}

fn classify_flag(written: &str, placement: Placement, context: ScanContext) -> Option<FoundKind> {
    let flag = near_miss::flag(written)?;
    let exact = written.trim_matches(['[', ']', ' ']).eq_ignore_ascii_case(flag);
    let miss = match (exact, placement.trailing) {
        (true, true) if flag == "check" => return Some(FoundKind::CheckFirst),
        (true, true) if flag == "signoff" => return Some(FoundKind::Signoff),
        (true, true) => return Some(FoundKind::Approval),
        (true, false) => NearMiss {
            message: format!("{written} has no effect here"),
            help: "if it is a marker, move it to the end of the line".to_owned(),
            fatal: context.native && context.head && placement.leading,
        },
        (false, true) => NearMiss {
            message: format!("{written} is not a marker"),
            help: format!("did you mean [{flag}]?"),
            // "Click [Approve]" names a button.
            fatal: context.head && (context.native || !written.contains(char::is_uppercase)),
        },
        (false, false) => return None,
    };
    Some(FoundKind::NearMiss(miss))
}
