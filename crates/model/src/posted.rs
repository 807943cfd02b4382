//! Making text safe to post: a forge acts on mentions, references and commands in what it is sent.

/// It shows as nothing, and keeps a forge from recognising what it interrupts.
const BREAK: char = '\u{200b}';

/// `text` with no mention, no reference that could close an issue, and no GitLab quick action.
pub fn inert(text: &str) -> String {
    interrupted(text, true)
}

/// Markdown that shows `text` as it is, on one line. Only its code spans stay markup.
pub fn prose(text: &str, limit: usize) -> String {
    let line = crate::text::one_line(text, limit);
    let has_spans = line.matches('`').count().is_multiple_of(2) && !line.contains("``");
    let parts = if has_spans { line.split('`').collect() } else { vec![line.as_str()] };
    let mut escaped = String::new();
    for (at, part) in parts.into_iter().enumerate() {
        if at % 2 == 1 {
            escaped += &format!("`{}`", interrupted(part, false));
            continue;
        }
        for c in inert(part).chars() {
            if "\\`*_[]<>|~&$".contains(c) || escaped.is_empty() && "#-+=".contains(c) {
                escaped.push('\\');
            }
            escaped.push(c);
        }
    }
    escaped
}

/// A code span. Nobody is mentioned there, but GitLab still closes what it names.
pub fn code(text: &str, limit: usize) -> String {
    match crate::text::one_line(text, limit).replace('`', "'") {
        line if line.is_empty() => line,
        line => format!("`{}`", interrupted(&line, false)),
    }
}

fn interrupted(text: &str, is_prose: bool) -> String {
    let mut result = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let ends_in = |end: &str| {
            let last = before.get(before.len().saturating_sub(end.len())..);
            last.is_some_and(|it| it.eq_ignore_ascii_case(end))
        };
        if is_prose && c == '/' && (before.is_empty() || before.ends_with('\n')) {
            result.push(BREAK);
        }
        result.push(c);
        let leads_number = matches!(c, '#' | '!')
            || c == '-' && ends_in("gh")
            || c == '/' && ["/issues", "/pull", "/pulls", "/work_items"].into_iter().any(ends_in);
        let is_mention = is_prose && c == '@' && after.starts_with(|c: char| !c.is_whitespace());
        if is_mention || leads_number && after.starts_with(|c: char| c.is_ascii_digit()) {
            result.push(BREAK);
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: String) -> String {
        text.replace(BREAK, "·")
    }

    #[test]
    fn nothing_is_pinged_closed_or_commanded() {
        let text = "/merge\n/close @a fixes #1, o/r#2, GH-3, !4, https://h/o/r/issues/5 é# a @ b";
        assert_eq!(
            shown(inert(text)),
            "·/merge\n·/close @·a fixes #·1, o/r#·2, GH-·3, !·4, https://h/o/r/issues/·5 é# a @ b"
        );
    }

    #[test]
    fn markup_stays_text() {
        assert_eq!(shown(prose("#``1 `@a", 99)), r"\#\`\`1 \`@·a");
        assert_eq!(
            shown(prose("# ![a](b)\n<!-- `x` &#64;", 99)),
            r"\# !\[a\](b) \<!-- `x` \&#·64;"
        );
        assert_eq!(shown(code("/bin/t @a `b`\ncloses #1", 99)), "`/bin/t @a 'b' closes #·1`");
    }
}
