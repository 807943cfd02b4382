//! Submodules, with their upstream out of reach.

use super::Fixture;

/// `libs/sub` has two commits and a submodule of its own.
async fn fixture() -> Fixture {
    Fixture::new(
        "git init -q ../inner; (cd ../inner; echo deep >d; save)
        git init -q ../sub; (cd ../sub; git submodule -q add $BASE/inner in; echo out >.gitignore
            echo 1 >s; save; echo 2 >s; save)
        git submodule -q add --name lib $BASE/sub libs/sub; git submodule -q update --init --recursive
        rm -rf ../sub ../inner; git config submodule.recurse true",
    )
    .await
}

#[tokio::test]
async fn they_are_filled_from_the_users_copy_which_stays_as_it_was() {
    let fixture = fixture().await;
    fixture.sh("echo mine >libs/sub/s");
    let users = "find libs .git/config .git/modules -type f ! -path '*/objects/*' -exec cksum {} +";
    let before = fixture.sh(users);
    let mut worktree = fixture.worktree().await;
    assert_eq!(
        fixture.agent(&worktree, "cat libs/sub/s libs/sub/in/d; git status --porcelain"),
        "2\ndeep"
    );
    fixture.agent(&worktree, "git submodule -q update --init --recursive; touch a libs/sub/out");
    assert_eq!(fixture.work(&mut worktree).await, "A a");
    assert_eq!(fixture.work(&mut fixture.open("w").await).await, "A a");
    fixture.reset(&mut worktree).await;
    fixture.agent(&worktree, "test -e libs/sub/out");
    assert_eq!(fixture.sh(users), before);
    fixture.assert_healthy();
}

#[tokio::test]
async fn work_inside_one_is_reported_and_does_not_reach_the_next_task() {
    let fixture = fixture().await;
    let mut worktree = fixture.worktree().await;
    for script in ["echo 3 >s", "touch new; save", "rm -rf .git s"] {
        fixture.agent(&worktree, &format!("cd libs/sub; {script}"));
        let snapshot = worktree.snapshot().await.unwrap();
        assert_eq!(snapshot.tree, fixture.oid("HEAD^{tree}"));
        let [sentence] = &snapshot.warnings[..] else { panic!("{snapshot:?}") };
        assert!(sentence.starts_with("Changes inside the submodule \"libs/sub\" do not land"));
        fixture.reset(&mut worktree).await;
    }
    fixture.agent(&worktree, "touch libs/sub/in/new");
    assert!(worktree.snapshot().await.unwrap().warnings[0].contains("submodule \"in\""));
}

#[tokio::test]
async fn one_moves_to_a_commit_that_the_user_has() {
    let fixture = fixture().await;
    let mut worktree = fixture.worktree().await;
    fixture.agent(&worktree, "git -C libs/sub checkout -q HEAD~");
    let landed = fixture.land(&mut worktree, &fixture.oid("HEAD")).await;
    assert_eq!(
        fixture.oid(&format!("{landed}:libs/sub")).as_str(),
        fixture.sh("git -C libs/sub rev-parse HEAD~")
    );

    fixture.reset(&mut worktree).await;
    assert_eq!(fixture.agent(&worktree, "cat libs/sub/s"), "2");
    worktree.checkout(&landed, None).await.unwrap();
    assert_eq!(fixture.agent(&worktree, "cat libs/sub/s; git status --porcelain"), "1");
}

#[tokio::test]
async fn one_can_be_removed_and_comes_back() {
    let fixture = fixture().await;
    let mut worktree = fixture.worktree().await;
    let without = fixture.commit_on("HEAD", "git rm -q libs/sub");
    fixture.agent(&worktree, "rm -rf libs");
    assert_eq!(fixture.work(&mut worktree).await, "D libs/sub");
    for _ in 0..2 {
        fixture.reset(&mut worktree).await;
        assert_eq!(fixture.agent(&worktree, "cat libs/sub/in/d"), "deep");
        worktree.checkout(&without, None).await.unwrap();
        assert_eq!(fixture.names(&worktree), ".gitmodules");
    }
}

#[tokio::test]
async fn one_that_is_not_checked_out_is_filled_if_its_objects_are_there() {
    let fixture = fixture().await;
    fixture.sh("git submodule -q deinit -f --all");
    assert_eq!(fixture.agent(&fixture.worktree().await, "cat libs/sub/s libs/sub/in/d"), "2\ndeep");

    fixture.sh("rm -rf .git/modules");
    let mut worktree = fixture.worktree().await;
    assert_eq!(fixture.names(&worktree), ".gitmodules libs libs/sub");
    assert_eq!(fixture.work(&mut worktree).await, "");
    fixture.agent(&worktree, "touch libs/sub/new");
    assert_eq!(
        worktree.snapshot().await.unwrap().warnings,
        ["Changes inside the submodule \"libs/sub\" do not land: your checkout has no copy of it."]
    );
}

#[tokio::test]
async fn an_edit_inside_one_counts_as_an_edit_of_it() {
    let fixture = fixture().await;
    let mut worktree = fixture.worktree().await;
    fixture.agent(&worktree, "touch libs/sub/s libs/sub/new");
    assert_eq!(worktree.edited().await.unwrap(), super::paths(&[]));
    fixture.agent(&worktree, "echo 2 >libs/sub/in/d");
    assert_eq!(worktree.edited().await.unwrap(), super::paths(&["libs/sub"]));
}
