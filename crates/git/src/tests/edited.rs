//! Which tracked files a check has changed.

use super::{Fixture, paths};

#[tokio::test]
async fn only_real_changes_count_and_the_next_checkout_undoes_them() {
    for reopens in [false, true] {
        let fixture = Fixture::new(
            "mkdir d; echo 1 | tee d/f edited gone mode same touched backdated a.bat
            echo '*.bat eol=crlf' >.gitattributes",
        )
        .await;
        let mut worktree = fixture.worktree().await;
        let objects = fixture.sh("git count-objects");
        fixture.agent(
            &worktree,
            "echo 2 | tee edited backdated new; rm gone; chmod +x mode; echo 1 >same
            touch touched a.bat; touch -t 200101010000 backdated; mv d moved; ln -s moved d",
        );
        if reopens {
            worktree = fixture.open("w").await;
        }
        for _ in 0..2 {
            let expected = paths(&["backdated", "d/f", "edited", "gone", "mode"]);
            assert_eq!(worktree.edited().await.unwrap(), expected);
        }
        assert_eq!(fixture.sh("git count-objects"), objects);
        fixture.reset(&mut worktree).await;
        assert_eq!(fixture.agent(&worktree, "cat backdated d/f edited gone | uniq"), "1");
        assert_eq!(worktree.edited().await.unwrap(), paths(&[]));
    }
}

#[tokio::test]
async fn new_files_start_no_process() {
    let mut fixture = Fixture::new("mkdir src; touch src/a").await;
    let trace = fixture.base.join("trace");
    fixture.env.set("GIT_TRACE", trace.display().to_string());
    fixture.repo = fixture.discover("project").await;
    let mut worktree = fixture.worktree().await;
    fixture.agent(&worktree, "mkdir -p out/deep; touch out/deep/a src/b; : >$GIT_TRACE");
    assert_eq!(worktree.edited().await.unwrap(), paths(&[]));
    assert_eq!(std::fs::read_to_string(trace).unwrap(), "");
}
