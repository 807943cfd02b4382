//! Finds the commands in markdown: after "Run:", under "Verification", and in `<verify>`.

use super::expectation::{
    ends_red, finds_nothing, forbids, is_expectation, says_failure, says_success,
};
use super::shell::{MAX_BYTES, Trust, check};
use crate::markers::code_spans;

/// A task's text may also just say that a command passes.
pub(crate) fn in_task(title: &str, text: &str) -> Vec<String> {
    if ends_red(title) && !text.lines().any(says_success) {
        return Vec::new();
    }
    Search::run(text, Some(Trust::Mentioned))
}

/// Outside a task, only what is labelled counts.
pub(crate) fn in_context(text: &str) -> Vec<String> {
    Search::run(text, None)
}

/// The value of a field that is meant for verification: a command, or words around some.
pub(crate) fn in_field(value: &str, is_command: bool) -> Vec<String> {
    match check(value, if is_command { Trust::Named } else { Trust::Listed }) {
        Some(command) if !value.starts_with('`') => vec![command],
        _ => Search::run(value, Some(Trust::Listed)),
    }
}

/// The text of an element.
pub(crate) fn unescaped(text: &str) -> String {
    let entities =
        [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    entities.iter().fold(text.to_owned(), |text, (entity, plain)| text.replace(entity, plain))
}

struct Search<'t> {
    lines: Vec<&'t str>,
    next: usize,
    /// The trust outside any label or heading.
    usual: Option<Trust>,
    /// The level of the heading that put the search under verification.
    heading: Option<usize>,
    /// What the last label said, until a paragraph that is no list or fence.
    label: Label,
    found: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Label {
    None,
    Checks(Trust),
    /// What follows is for a person, or is meant to fail.
    NoChecks,
}

impl<'t> Search<'t> {
    fn run(text: &'t str, usual: Option<Trust>) -> Vec<String> {
        if usual < Some(Trust::Listed) && !text.contains(['`', '<', ':', '~']) {
            return Vec::new();
        }
        let (lines, found) = (text.lines().collect(), Vec::new());
        let mut search = Self { lines, next: 0, usual, heading: None, label: Label::None, found };
        while let Some(line) = search.take() {
            let line = line.trim();
            if line.starts_with("```") || line.starts_with("~~~") {
                search.fence(line);
            } else if let Some(tag) =
                pattern!(r"(?i)<(verify|verification|automated)>").captures(line)
            {
                search.element(line, &tag[1]);
            } else if let Some(hashes) = pattern!(r"^#{1,6} ").find(line) {
                search.enter_heading(hashes.len(), &line[hashes.len()..]);
            } else if (1..=MAX_BYTES).contains(&line.len()) {
                search.prose(line);
            }
        }
        search.found
    }

    fn take(&mut self) -> Option<&'t str> {
        let line = self.lines.get(self.next)?;
        self.next += 1;
        Some(line)
    }

    fn trust(&self) -> Option<Trust> {
        match self.label {
            Label::Checks(trust) => Some(trust),
            Label::NoChecks => None,
            Label::None if self.heading.is_some() => Some(Trust::Listed),
            Label::None => self.usual,
        }
    }

    fn enter_heading(&mut self, level: usize, title: &str) {
        self.heading = self.heading.filter(|&above| above < level);
        self.label = Label::None;
        match label_of(title) {
            Label::Checks(_) => self.heading = self.heading.or(Some(level)),
            label => self.label = label,
        }
    }

    fn prose(&mut self, line: &str) {
        let bullet =
            pattern!(r"^(?:(?:[-*+•]|[0-9]+[.)])\s+)?(?:\[.?\]\s+)?(?:#[0-9]+ )?").find(line);
        let words = &line[bullet.map_or(0, |it| it.end())..];
        let is_item = words.len() < line.len();
        if is_expectation(words) {
            return;
        }
        let (name, rest) = match pattern!(r"^([^`:：]{1,60})[:：][*_]*\s*").captures(words) {
            Some(parts) if !pattern!(r"(?i)^\W*step\b").is_match(words) => {
                (parts.get(1).map_or("", |it| it.as_str()), &words[parts[0].len()..])
            }
            _ if words.starts_with("**") || words.ends_with(':') => (words, ""),
            _ => ("", words),
        };
        let (before, own) = (self.label, label_of(name));
        let opens_block = !name.is_empty() && rest.is_empty();
        // "Run:" under "Run the test, and see it fail" is no check either.
        if own != Label::None && (before != Label::NoChecks || own != Label::Checks(Trust::Named)) {
            self.label = own;
        } else if own == Label::None && (opens_block || !is_item) && !words.starts_with('`') {
            self.label = Label::None;
        }
        if let Some(trust) = self.trust() {
            let text = if own == Label::None || opens_block { words } else { rest };
            let found = self.inline(text, trust);
            if !found.is_empty() && !self.expects_failure(words) {
                self.found.extend(found);
            }
        }
        if own != Label::None && !opens_block {
            self.label = if is_item { before } else { Label::None };
        } else if opens_block && self.label != Label::None && self.expects_failure(words) {
            self.label = Label::NoChecks;
        }
    }

    fn inline(&self, words: &str, trust: Trust) -> Vec<String> {
        let spans = code_spans(words);
        if spans.is_empty() && trust > Trust::Mentioned {
            // Without backticks, a list under "Verification" is mostly English.
            let trust = if trust == Trust::Named { Trust::Listed } else { Trust::Mentioned };
            let bare = pattern!(r" (?:passes|succeeds)(?:[.,].*)?$").replace(words, "");
            let is_test = || bare.starts_with("test -") || bare.starts_with("grep -");
            return check(&bare, if is_test() { Trust::Listed } else { trust })
                .into_iter()
                .collect();
        }
        let is_said_to_pass = pattern!(
            r"(?ix) `\ +(?:still\ |all\ )? (?:pass|succeed|exits?\ (?:with\ )?0|is\ (?:green|clean))
            | ^[*_]*(?:then\ )?(?:run|verify|ensure|confirm)[*_\ ] | pass(?:es)?:\ `"
        );
        if spans.is_empty() || trust == Trust::Mentioned && !is_said_to_pass.is_match(words) {
            return Vec::new();
        }
        let expected = self.expectation();
        let checks = spans.into_iter().filter_map(|(at, code)| {
            let trust = if at.start == 0 { trust } else { trust.min(Trust::Listed) };
            let remarks = format!("{} {expected}", &words[at.end..]);
            check(code, trust)
                .filter(|it| !forbids(&words[..at.start]) && !finds_nothing(it, &remarks))
        });
        checks.collect()
    }

    fn fence(&mut self, opening: &str) {
        let language = opening.trim_start_matches(['`', '~']);
        let closing = &opening[..opening.len() - language.len()];
        let start = self.next;
        while self.take().is_some_and(|line| !line.trim_start().starts_with(closing)) {}
        let body = self.lines[start..self.next].iter().map(|it| it.trim());
        let body = body.filter(|it| !it.starts_with(closing)).collect::<Vec<_>>().join("\n");
        let is_shell = matches!(
            language.trim(),
            "" | "sh" | "bash" | "shell" | "zsh" | "console" | "powershell"
        );
        if is_shell && self.trust() > Some(Trust::Mentioned) && !self.expects_failure("") {
            self.script(&body, Trust::Listed);
        }
    }

    /// Each line of a script, unless its lines only make sense together.
    fn script(&mut self, body: &str, trust: Trust) {
        let is_entangled = pattern!(
            r#"(?mx) << | \ (?:do|then)$ | [{(|&]$ | ^[^'\n]*'$ | ^[^"\n]*"$ | ^(?:export|source|\.)\ "#
        );
        if is_entangled.is_match(body) {
            return;
        }
        let body = pattern!(r"\s*\\\n\s*").replace_all(body, " ");
        // In a transcript, the other lines are output.
        let has_prompts = body.lines().any(|it| it.starts_with("$ "));
        let lines: Vec<&str> = body.lines().map(str::trim).collect();
        let (mut folder, expected) = (String::new(), self.expectation());
        for (index, line) in lines.iter().enumerate() {
            let (command, remark) = match pattern!(r#"\s+#\s[^'"]*$"#).find(line) {
                Some(remark) => line.split_at(remark.start()),
                None => (*line, ""),
            };
            let comment =
                |at: Option<usize>| lines.get(at?).copied().filter(|it| it.starts_with('#'));
            let after = comment(Some(index + 1)).filter(|it| is_expectation(it));
            let before = comment(index.checked_sub(1)).filter(|it| !is_expectation(it));
            let remarks = [remark, after.unwrap_or_default(), before.unwrap_or_default()].join(" ");
            if has_prompts && !line.starts_with("$ ") || folder.len() > MAX_BYTES {
                continue;
            }
            let command = command.trim_start_matches("$ ");
            let found = check(command, trust).filter(|it| {
                !says_failure(&remarks) && !finds_nothing(it, &format!("{remarks} {expected}"))
            });
            self.found.extend(found.map(|it| format!("{folder}{it}")));
            if let Some(cd) = pattern!(r"^(cd \S+)(?: &&|$)").captures(command) {
                folder.extend([&cd[1], " && "]);
            }
        }
    }

    /// `<automated>` holds a command, and the others words around commands, or an `<automated>`.
    fn element(&mut self, line: &str, tag: &str) {
        let closing = format!("</{tag}>");
        let mut text = line.to_owned();
        let mut last = line;
        while !last.contains(&closing)
            && let Some(line) = self.take()
        {
            text.extend(["\n", line.trim()]);
            last = line;
        }
        let automated = pattern!(r"(?is)<automated>(.*?)</automated>");
        for command in automated.captures_iter(&text) {
            let command = unescaped(command[1].trim());
            match command.contains('\n') {
                true => self.script(&command, Trust::Named),
                false => self.found.extend(in_field(&command, true)),
            }
        }
        let rest = automated.replace_all(&text, "");
        let rest = pattern!(r"(?is)<manual>.*?</manual>|</?(?:verify|verification|automated)>")
            .replace_all(&rest, "");
        // Taking a tag out could have formed another.
        if !pattern!(r"(?i)<(?:verify|verification|automated)>").is_match(&unescaped(&rest)) {
            self.found.extend(Search::run(&unescaped(&rest), Some(Trust::Listed)));
        }
    }

    /// What an "Expected:" on the next line says, with the start of any output that it shows.
    fn expectation(&self) -> String {
        let ahead = self.lines[self.next..].iter().take(8).map(|it| it.trim());
        let mut ahead = ahead.filter(|it| !it.is_empty() && it.len() <= MAX_BYTES);
        let Some(first) = ahead.next().filter(|it| is_expectation(it)) else {
            return String::new();
        };
        let has_output = first.trim_end_matches('*').ends_with(':')
            && ahead.next().is_some_and(|it| it.starts_with("```"));
        let output = ahead.take_while(|it| has_output && !it.starts_with("```"));
        std::iter::once(first).chain(output).collect::<Vec<_>>().join(" ")
    }

    fn expects_failure(&self, words: &str) -> bool {
        says_failure(words) || says_failure(&self.expectation())
    }
}

fn label_of(name: &str) -> Label {
    if name.is_empty() || name.len() > 200 {
        return Label::None;
    }
    let lower = name.to_lowercase();
    let name = pattern!(r"^[^\p{L}]*(?:step [0-9.]+[a-z]?[^\p{L}]*)?|\s*\(.*$|[^\p{L}]+$")
        .replace_all(&lower, "");
    let checks = pattern!(
        r"(?x) ^(?:(?:automated|final|how\ to|independent|end-to-end)\ )?
          (?: verif(?:y|ication) | validat(?:e|ion) | test(?:s|ing)? | checks? | checkpoint )
          (?:\ (?:(?:and|&)\ [a-z]+|steps|plan|strategy|contract|gates?|loop|checklist|by|with))?$
        | ^(?:verify|run|re-?run)\ .*(?:tests?|suite|lint|build|pass|checks?) | ^verify\ | ^running\ tests
        | ^(?:acceptance|(?:success|acceptance|exit|completion)[\ _]criteria|definition\ of\ done|done\ when)$
        | ^(?:verificación|verificação|vérification|проверка|验证|検証|검증)"
    );
    if name.starts_with("manual") || name.starts_with("human") {
        Label::NoChecks
    } else if pattern!(
        r"^(?:run|(?:(?:verification|validation|verify|test|check) ?)commands?|运行|запуск)$"
    )
    .is_match(&name)
    {
        Label::Checks(Trust::Named)
    } else if !checks.is_match(&name) {
        Label::None
    } else if says_failure(&lower) {
        Label::NoChecks
    } else {
        Label::Checks(Trust::Listed)
    }
}
