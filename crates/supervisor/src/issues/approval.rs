//! Whether someone who may start work has approved an issue's present text.

use ralph_forge::Issue;

use super::error::Result;
use super::record::{Approval, text_hash};
use super::step::Step;

/// The approval, or what the issue waits for.
pub(super) type Verdict = std::result::Result<Approval, String>;

pub(super) async fn judge(step: &mut Step<'_>, issue: &Issue) -> Result<Verdict> {
    let (label, text) = (&step.terms.settings.issues.label, text_hash(issue));
    let claimed = step.case.claim.as_ref().and_then(|it| it.approval.clone());
    let pinned = [claimed, step.case.approval.clone()].into_iter().flatten();
    // Of two for one label, the one that was given for this text.
    let pinned = pinned.max_by_key(|it| (it.at, it.text == text));

    let history = step.forge().history(issue, label).await?;
    let mut labelled = history.labelled.filter(|_| issue.has_label(label));
    labelled.take_if(|act| pinned.as_ref().is_some_and(|it| it.is_by_hand && it.at >= act.at));
    let approval = match (labelled, pinned) {
        (Some(act), Some(pinned)) if pinned.id == act.id => pinned,
        (Some(act), _) if step.is_trusted(&act.by).await? => {
            Approval { id: act.id, is_by_hand: false, at: act.at, text: String::new() }
        }
        (_, Some(pinned)) if pinned.is_by_hand => pinned,
        (Some(act), _) => {
            return Ok(Err(format!(
                "{} labelled it, and is not known to have write access; take `{label}` off, and add it again",
                act.by
            )));
        }
        (None, _) => {
            return Ok(Err(format!("the forge does not say who labelled it; add `{label}` again")));
        }
    };
    if let Some(act) = history.reopened.filter(|it| it.at > approval.at)
        && !step.is_trusted(&act.by).await?
    {
        return Ok(Err(format!("{} has reopened it; label it `{label}` anew", act.by)));
    }
    if approval.text != text {
        for edit in history.edits.iter().filter(|edit| edit.at >= approval.at) {
            if !step.is_trusted(&edit.by).await? {
                return Ok(Err(format!(
                    "{} may have edited it since it was approved; read it, and label it `{label}` anew",
                    edit.by
                )));
            }
        }
        // A change that the history does not show yet could be anyone's.
        let is_unexplained =
            !approval.text.is_empty() && history.edits.iter().all(|it| it.at < approval.at);
        if is_unexplained && !step.is_trusted(&issue.author).await? {
            return Ok(Err(format!(
                "it has changed since it was approved; read it, and label it `{label}` anew"
            )));
        }
    }
    Ok(Ok(Approval { text, ..approval }))
}
