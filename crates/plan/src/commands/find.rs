//! Finds the commands in markdown: after "Run:", under "Verification", and in `<verify>`.

use super::shell::{Trust, check};
use crate::markers::code_spans;

/// A task's text may also just say that a command passes.
pub(crate) fn in_task(text: &str) -> Vec<String> {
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
            } else if !line.is_empty() {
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
        if let Some(trust) = self.trust().filter(|_| !self.expects_failure(words)) {
            self.inline(if own == Label::None || opens_block { words } else { rest }, trust);
        }
        if own != Label::None && !opens_block {
            self.label = if is_item { before } else { Label::None };
        } else if opens_block && self.expects_failure(words) {
            self.label = Label::NoChecks;
        }
    }

    fn inline(&mut self, words: &str, trust: Trust) {
        let spans = code_spans(words);
        let is_said_to_pass = || {
            pattern!(r"(?i)` +(?:still |all )?(?:pass|succeed|exits? (?:with )?0|is (?:green|clean))|^\W*(?:run|verify|ensure|confirm)\b")
                .is_match(words)
        };
        if spans.is_empty() && trust > Trust::Mentioned {
            let bare = pattern!(r" (?:passes|succeeds)\.?$").replace(words, "");
            self.found.extend(check(&bare, Trust::Listed));
        } else if trust > Trust::Mentioned || is_said_to_pass() {
            for (at, code) in spans {
                let trust = if at.start == 0 { trust } else { trust.min(Trust::Listed) };
                let expects_no_match = is_search(code) && self.expects_nothing(&words[at.end..]);
                self.found.extend(check(code, trust).filter(|_| !expects_no_match));
            }
        }
    }

    fn fence(&mut self, opening: &str) {
        let language = opening.trim_start_matches(['`', '~']);
        let closing = &opening[..opening.len() - language.len()];
        let start = self.next;
        while self.take().is_some_and(|line| !line.trim_start().starts_with(closing)) {}
        let body = self.lines[start..self.next].iter().map(|it| it.trim());
        let body = body.filter(|it| !it.starts_with(closing)).collect::<Vec<_>>().join("\n");
        let is_shell = matches!(language.trim(), "" | "sh" | "bash" | "shell" | "zsh" | "console");
        if is_shell && self.trust() > Some(Trust::Mentioned) && !self.expects_failure("") {
            self.script(&body, Trust::Listed);
        }
    }

    /// Each line of a script, unless its lines only make sense together.
    fn script(&mut self, body: &str, trust: Trust) {
        if pattern!(r"(?m)<<|\b(?:do|then)$|[{(|]$|&&$|^[^'\n]*'$|^[^\x22\n]*\x22$").is_match(body)
        {
            return;
        }
        let body = pattern!(r"\s*\\\n\s*").replace_all(body, " ");
        let lines: Vec<&str> = body.lines().map(str::trim).collect();
        let mut folder = None;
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
            let finds_nothing = is_search(command) && self.expects_nothing(&remarks);
            if pattern!(r"^cd \S+$").is_match(command) {
                folder = Some(folder.map_or(command.to_owned(), |it| format!("{it} && {command}")));
            } else if let Some(command) = check(command, trust)
                && !says_failure(&remarks)
                && !finds_nothing
            {
                self.found.push(folder.iter().fold(command, |it, cd| format!("{cd} && {it}")));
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

    /// What an "Expected:" on the next line says.
    fn expectation(&self) -> &'t str {
        let ahead = self.lines[self.next..].iter().take(3).map(|it| it.trim());
        ahead
            .into_iter()
            .find(|it| !it.is_empty())
            .filter(|it| is_expectation(it))
            .unwrap_or_default()
    }

    fn expects_failure(&self, words: &str) -> bool {
        says_failure(words) || says_failure(self.expectation())
    }

    fn expects_nothing(&self, remark: &str) -> bool {
        let nothing = pattern!(
            r"(?i)\b(?:no|zero|0) (?:[a-z]+ )?(?:output|match|result|hit|reference|occurrence|line)|\bnothing\b|\bempty\b|(?:returns|prints|->|→|:) `?0\b"
        );
        nothing.is_match(remark) || nothing.is_match(self.expectation())
    }
}

/// A search exits 1 when it finds nothing, which is often just what the author hopes for.
fn is_search(command: &str) -> bool {
    pattern!(r"(?:^|[|&;] *)(?:git )?(?:grep|rg) ").is_match(command)
}

fn is_expectation(line: &str) -> bool {
    pattern!(r"(?i)^[-*_#\s]*(?:expect(?:ed|s)?\b|should |→|->|esperado|ожида|预期|期望)")
        .is_match(line)
}

/// Whether `words` expect a command to fail.
pub(crate) fn says_failure(words: &str) -> bool {
    if !pattern!(r"(?i)fail|err|red|zero|exit|found|panic|falha|falla|失败").is_match(words) {
        return false;
    }
    let prose = pattern!(r"`[^`]*`").replace_all(words, "").to_lowercase();
    let denied = pattern!(
        r"\b(?:no|not|zero|0|without|never|n't)(?: [a-z/-]+){0,3} (?:fail|error)[a-z]*(?: (?:or|and) [a-z]+)?"
    );
    let prose = denied.replace_all(&prose, "");
    let failure = pattern!(
        r"(?x) \bfail(?:s|ed|ing|ure)?\b | \bred\b | \bnon-?zero\b | \bexits?\ (?:with\ )?(?:code\ |status\ )?[1-9]
        | (?:expect|should|with\ an?)[^.;]{0,30} (?:error|panic|not\ found) | falha | falla | 失败"
    );
    // "It fails now, and passes afterwards" is the best kind of check.
    let recovers = pattern!(
        r"\b(?:then|now) (?:[a-z]+ )?pass|\bpass[a-z]* (?:after|once|now)|^\W*expected\W+pass"
    );
    failure.is_match(&prose) && !recovers.is_match(&prose)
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
