//! Recognises what was meant as a marker: a misspelt one, or one without its backticks.

use strsim::osa_distance;

use super::scan::{CODE, head};
use super::{Found, FoundKind, Key, NearMiss, ScanContext};

/// Real words that are one letter away from a key.
const SIMILAR_WORDS: &[&str] = &["accent", "alter", "project", "rafter"];
/// After these words, "accept:" or "run:" continues a sentence.
const SENTENCE_WORDS: &[&str] = &[
    "also", "always", "and", "can", "a", "an", "the", "i", "may", "must", "never", "not", "now",
    "only", "or", "shall", "should", "that", "then", "they", "to", "we", "which", "will", "you",
];

/// The key that `word` spells, exactly or nearly.
pub(super) fn key(word: &str) -> Option<Key> {
    let word = word.to_ascii_lowercase();
    let is_near = |key: &Key| match key {
        Key::Id => false,
        Key::Run => matches!(word.as_str(), "rnu" | "runn"),
        Key::AcceptFile => osa_distance(&word, key.name()) <= 2,
        Key::Accept => osa_distance(&word, "accept") <= 1 || word == "acceptance",
        Key::After => osa_distance(&word, "after") <= 1 || word == "depends",
        Key::Protect => osa_distance(&word, "protect") <= 1,
    };
    if SIMILAR_WORDS.contains(&&*word) {
        return None;
    }
    Key::named(&word).or_else(|| Key::ALL.into_iter().find(is_near))
}

/// The flag that a bracketed word spells, exactly or nearly.
pub(super) fn flag(written: &str) -> Option<&'static str> {
    let word = written.trim_matches(['[', ']', ' ']).to_ascii_lowercase();
    if osa_distance(&word, "check") <= 1 {
        return Some("check");
    }
    // Two letters away are "sign on" and "sign out".
    if osa_distance(&word, "signoff") <= 1 || pattern!(r"\bsign[ -]?off\b").is_match(&word) {
        return Some("signoff");
    }
    let is_near = osa_distance(&word, "approval") <= 2 && word != "approved";
    (is_near || word.split([' ', '-']).any(|part| part == "approval")).then_some("approval")
}

/// The value of an HTTP `Accept` header, or of a file input's `accept`.
pub(super) fn is_media_type(value: &str) -> bool {
    let media_type = pattern!(
        r#"(?ix) ^["']? (?: \* | application | audio | font | image | message | model | multipart
        | text | video ) / [a-z0-9.+*<>{}…-]+ (?: $ | [;,"'\s)`] )"#
    );
    media_type.is_match(head(value)) && !pattern!(r"^\S+\.(?:sh|py)(?:\s|$)").is_match(head(value))
}

/// A value in some program's options, such as `'.pdf'` or `{ "image/*": [] }`, or its type.
pub(super) fn is_literal(value: &str) -> bool {
    pattern!(
        r#"^(?:[{\[]\s*["'\]}].*[}\]]|["'][^"']*["']|\.\w+(?:, *\.\w+)+|string|boolean)[,;]?$"#
    )
    .is_match(head(value))
        && !value.starts_with("[ \"")
}

/// Whether this could name a task, and is not a field's type or a sample value.
pub(super) fn is_name(value: &str) -> bool {
    let code = pattern!(
        r"(?ix) ^(?:str|string|text|number|int|integer|long|bigint
        |[ui](?:\d+|size)|[ugc]uid|null|any)$"
    );
    pattern!(r"^\w[\w.-]*$").is_match(value) && !code.is_match(value)
}

/// Whether a text opens like a shell command, a path or a glob.
pub(super) fn is_command(text: &str) -> bool {
    pattern!(
        r"(?x) ^ (?: \x01 | ` | [\[!]\x20 | \.{0,2}/\w | [\w.-]+/\S*[*.]\S | \*[*./]
        | [\w-]+\x20--?[a-z]
        | (?: bash | bun | bundle | cargo | cat | cd | cmp | curl | deno | diff | docker | dotnet
            | echo | exit | false | git | go | gradle | grep | jest | just | ls | make | mix | mvn
            | node | npm | npx | php | pnpm | pytest | python3? | rake | ruff | sh | swift | test
            | touch | true | tsc | uv | yarn ) (?: $ | [\s)\]] ) )"
    )
    .is_match(head(text))
}

/// Markers written without their backticks, in a paragraph whose code is blanked.
pub(super) fn without_backticks(prose: &str, context: ScanContext) -> Vec<Found> {
    let keyed = pattern!(
        r#"(?ix) (?:^|[\s(\[*_'"‘“´`\x01])
        (accept[-_]file|accept|protect|after|run|id)[*_]*:[*_]{0,2}"#
    );
    let mut found = Vec::new();
    for parts in keyed.captures_iter(prose) {
        let (Some(whole), Some(word)) = (parts.get(0), parts.get(1)) else { continue };
        let Some(key) = key(word.as_str()) else { continue };
        let line = head(&prose[whole.end()..]).lines().next().unwrap_or_default();
        let value = line.trim();
        if value.is_empty() || value.starts_with(':') || is_media_type(value) {
            continue;
        }
        let before =
            &prose[prose.ceil_char_boundary(word.start().saturating_sub(12))..word.start()];
        let lower_case = word.as_str().starts_with(|c: char| c.is_lowercase());
        let Some(fatal) = is_fatal(key, before, value, lower_case, context) else { continue };
        let miss = NearMiss {
            message: format!("`{}:` is a marker only inside a pair of backticks", word.as_str()),
            help: format!("write {}, or reword it if it is prose", key.example()),
            fatal,
        };
        let end = whole.end() + line.trim_end().len();
        found.push(Found { at: word.start()..end, kind: FoundKind::NearMiss(miss) });
    }
    found
}

/// `None` for prose, and otherwise whether the near miss is an error.
fn is_fatal(
    key: Key,
    before: &str,
    value: &str,
    lower_case: bool,
    context: ScanContext,
) -> Option<bool> {
    let last_word = before.split_whitespace().next_back().unwrap_or_default().to_lowercase();
    let in_sentence = SENTENCE_WORDS.contains(&last_word.as_str());
    if before.ends_with('`') && (context.native || key.is_check()) {
        return Some(true);
    }
    if key.is_check() {
        let plain_command = is_command(value) && !value.starts_with(CODE);
        return match (plain_command, in_sentence) {
            (true, _) if key == Key::Accept => Some(context.native || lower_case || context.head),
            _ if key == Key::AcceptFile => Some(true),
            (_, true) => None,
            _ if lower_case => Some(context.native || is_command(value)),
            _ => {
                (context.native || is_command(value)).then_some(context.native && is_command(value))
            }
        };
    }
    let fits = match key {
        Key::Run => is_command(value) && !value.starts_with(CODE),
        Key::Id => is_name(value.trim_end_matches([')', ']'])),
        _ => pattern!(r"^[\w.-]+(?:, *[\w.-]+)*[)\]]?$").is_match(value),
    };
    (fits && context.native && context.head && lower_case && !in_sentence).then_some(true)
}
