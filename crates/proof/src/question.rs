//! Telling a last message that asks for a decision from one that reports work.

/// A question with one of these offers more, once the work is done.
const OFFERS: &[&str] =
    &["anything else", "want me to", "like me to", "shall i", " also ", " too?", " as well"];
/// A sentence with one of these says that work was done.
const CLAIMS: &str = "done finished complete completed implemented added fixed created updated \
    wrote changed removed renamed pass passes passing passed";

/// The question, if an agent's last message asks one in place of saying that the work is done.
pub fn only_asks(message: &str) -> Option<&str> {
    // A question may be followed by the options to choose from.
    let is_option = |line: &&str| {
        line.is_empty()
            || line.starts_with(['-', '*', '('])
            || line.starts_with(|c: char| c.is_ascii_digit())
    };
    let mut lines = message.lines().map(str::trim).rev();
    let line = lines
        .find(|line| line.ends_with(['?', '？']) || line.contains("? ") || !is_option(line))?;
    let line = line.trim_end_matches(['*', '_']);
    let sentences = line.split_inclusive(". ").flat_map(|it| it.split_inclusive("? "));
    let sentences: Vec<&str> = sentences.map(str::trim).collect();
    let is_question = |it: &&str| {
        it.ends_with(['?', '？']) && it.contains(char::is_alphabetic) && it.contains(' ')
    };
    let question = sentences.iter().copied().rev().take(2).find(is_question)?;

    let said = message.replace(question, "").to_lowercase();
    let mut words = said.split(|c: char| !c.is_alphabetic());
    let claims_work = words.any(|word| crate::is_one_of(word, CLAIMS));
    let is_offer = OFFERS.iter().any(|offer| question.to_lowercase().contains(offer));
    let is_rhetorical = sentences.last() != Some(&question);
    (!claims_work || !is_offer && !is_rhetorical).then_some(question)
}

#[cfg(test)]
mod tests {
    use super::only_asks;

    #[test]
    fn a_question_counts_unless_it_only_offers_more() {
        for (message, question) in [
            ("Which database should I use?", Some("Which database should I use?")),
            (
                "I see two ways. Which do you prefer?\n\n1. JWT\n2. Sessions\n",
                Some("Which do you prefer?"),
            ),
            ("Shall I use Redis? Let me know.", Some("Shall I use Redis?")),
            ("I added a stub. Is the limit per user?", Some("Is the limit per user?")),
            ("Added the limit, and all tests pass. Want me to document it too?", None),
            ("Why did it fail? The path was wrong, and is fixed.", None),
            ("Implemented it. Should I add a changelog entry too?", None),
            ("It is finished.", None),
            ("?? new.txt", None),
            ("", None),
        ] {
            assert_eq!(only_asks(message), question, "{message}");
        }
    }
}
