//! A reviewer that is a Rust value.

use ralph_orch::settings::ReviewMode;
use ralph_orch::{Reply, Turn};

use super::{builder, embed, maker, submission, task};
use crate::support::{World, json};

#[test]
fn its_name_may_have_capitals() {
    let world = World::new();
    let judge = |_: Turn| async { Ok(Reply::new("Fine.").report(json!({"pass": true}))) };
    let builder = builder(&world).agent("maker", maker).agent("Judge", judge);
    let plan = embed(&world, builder, async |project| {
        let mut unchecked = task("a");
        unchecked.accept.clear();
        let mut submission = submission([unchecked]);
        submission.settings.review = ReviewMode::All;
        submission.settings.reviewer = Some("Judge".into());
        project.run(submission).await.unwrap()
    });
    assert!(plan.delivered, "{}", plan.message);
    assert_eq!(world.trailers("HEAD", "Ralph-Grade"), ["reviewed"]);
}
