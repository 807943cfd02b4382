//! What a worker is told about questions: whether it may ask one, and the answer to its last.

use ralph_model::text::count;

use crate::executor::Resume;
use crate::prompt::{Sections, fill};
use crate::state::{WorkSpec, question};

/// The sentence at the top of its prompt.
pub(crate) fn rule(work: &WorkSpec) -> &'static str {
    if work.questions_left > 0 {
        "Nobody is watching, but the user can be asked, as described below."
    } else {
        "Nobody is watching, so nobody can answer a question: decide for yourself."
    }
}

/// How to ask; nothing if it may not.
pub(super) fn offer(work: &WorkSpec) -> String {
    match work.questions_left {
        0 => String::new(),
        left => {
            fill(include_str!("../../prompts/asking.md"), &[("left", &count(left, "question"))])
        }
    }
}

/// The session that waits for this turn's answer, if it is one of `provider`'s.
pub(super) fn resume(work: &WorkSpec, provider: &str, report: &str) -> Option<Resume> {
    let progress = &work.task.progress;
    let (session, question) = question::to_resume(progress)?;
    // A conflict needs the whole prompt, which says how to resolve it.
    if session.provider != provider || !work.baseline.conflicted.is_empty() {
        return None;
    }
    let mut sections = Sections::default();
    super::work::add_guidance(&mut sections, work);
    let left = match work.questions_left {
        0 => "You cannot ask again: decide the rest yourself.".into(),
        left => format!("You may ask {} more.", count(left, "question")),
    };
    let values = [
        ("answer", question.answer.as_deref()?),
        ("sections", sections.as_str()),
        ("left", &left),
        ("report", report),
    ];
    let prompt = fill(include_str!("../../prompts/answer.md"), &values);
    Some(Resume { session: session.clone(), prompt })
}
