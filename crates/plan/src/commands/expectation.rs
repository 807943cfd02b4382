//! What the words around a command expect of it.

/// Whether a line says what the command above it should do.
pub(super) fn is_expectation(line: &str) -> bool {
    pattern!(
        r"(?ix) ^[-*_\#\s]* (?: expect | should\  | (?:this|it|they|the\ tests?)\ (?:should|must|will)
        | → | -> | esperado | attendu | erwartet | ожида | 预期 | 期望 )"
    )
    .is_match(line)
}

/// Whether `words` expect a command to fail.
pub(crate) fn says_failure(words: &str) -> bool {
    let prose = pattern!(r"`(FAIL[A-Z]*)`|`[^`]*`").replace_all(words, "$1").to_lowercase();
    let denied = pattern!(
        r"(?x-u) \b(?: no | not | zero | 0 | without | never | previously | formerly ) (?:\ [a-z/-]+){0,3}
        \ (?:fail|error)[a-z]* (?:\ (?:or|and)\ [a-z]+)?"
    );
    let failure = pattern!(
        r"(?x) (?-u:\b) (?: fail(?:s|ed|ing|ures?)? | red | non-?zero | errors\ out | is\ rejected
            | no\ longer\ exists | (?:does\ not|doesn't|won't)\ (?:compile|build) ) (?-u:\b)
        | (?:exits?|returns)\ (?:with\ )?(?:code\ |status\ )?[1-9](?-u:\b)
        | (?:expect|should|with\ an?)[^.;]{0,30} (?:error|panic|not\ found|undefined)
        | falha | falla | échou | fehl | пада | 失败"
    );
    // "It fails now, and passes afterwards" is the best kind of check.
    let recovers = pattern!(r"(?:then|now) (?:[a-z]+ )?pass|pass[a-z]* (?:after|once|now)");
    failure.is_match(&denied.replace_all(&prose, ""))
        && !recovers.is_match(&prose)
        && !says_success(words)
}

/// Whether a line is "Expected: PASS" or the like.
pub(super) fn says_success(line: &str) -> bool {
    pattern!(r"^[^a-z]*expected[^a-z]+(?:all )?(?:[0-9]+ )?(?:tests? )?pass")
        .is_match(&line.to_lowercase())
}

/// Whether `command` is a search that `words` expect to find nothing. It then exits 1.
pub(super) fn finds_nothing(command: &str, words: &str) -> bool {
    let nothing = pattern!(
        r"(?x) (?:no|zero|\ 0)\ (?:[a-z]+\ )? (?:output|match|result|hit|reference|occurrence|line)
        | nothing | none | empty | not\ (?:match|find) | (?:returns|prints|->|→|:)\ `?0(?:[^0-9]|$)"
    );
    pattern!(r"(?:^|[|&;] *)(?:git )?(?:grep|rg) ").is_match(command)
        && nothing.is_match(&words.to_lowercase())
}

/// Whether the words before a command say not to run it.
pub(super) fn forbids(before: &str) -> bool {
    pattern!(r"(?:not|never|n't|avoid|instead of)[*_]*(?: (?:run|use|call|running))? *$")
        .is_match(&before.to_lowercase())
}

/// Whether a task's title says that it ends with tests that fail.
pub(super) fn ends_red(title: &str) -> bool {
    pattern!(r"(?:write|add|create) [^.]{0,30}failing").is_match(&title.to_lowercase())
        && !pattern!(r"implement|pass|fix").is_match(&title.to_lowercase())
}
