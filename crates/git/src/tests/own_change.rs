//! Telling an agent's own change from other commits'. The end-to-end tests have the common cases.

use super::Fixture;
use crate::OwnChange;

/// `other` forks from the commit before `main`'s, and both edit `both` and `binary`.
const PROJECT: &str = r"echo 0 >both; printf '\0 0' >binary; save; git switch -qc other
    echo other | tee both theirs; save; git switch -q main
    echo main | tee both mine; printf '\0 main' >binary";

/// The agent's own change, and its conflicts after a `!`.
async fn own_change(script: &str) -> String {
    let fixture = Fixture::new(PROJECT).await;
    let worktree = fixture.worktree().await;
    fixture.agent(&worktree, &format!("dir=$(git rev-parse --git-dir)\n{script}"));
    let mut worktree = fixture.open("w").await;
    let (base, files) = (fixture.oid("HEAD"), worktree.snapshot().await.unwrap().tree);
    match worktree.own_change(&files).await.unwrap() {
        OwnChange::All => "all".into(),
        OwnChange::Unknown(_) => "unknown".into(),
        OwnChange::Part { merged, .. } => {
            format!("{} ! {:?}", fixture.changes(&base, &merged.tree).await, merged.conflicts)
        }
    }
}

#[tokio::test]
async fn a_binary_file_in_conflict_keeps_the_agents_side() {
    let found = own_change(r"git switch -q other; printf '\0 own' >binary").await;
    assert_eq!(found, r#"M binary ! ["binary"]"#);
}

#[tokio::test]
async fn an_edit_to_what_only_the_other_branch_has_is_a_conflict() {
    let found = own_change("git switch -q other; echo own >>theirs").await;
    assert_eq!(found, r#"A theirs ! ["theirs"]"#);
}

#[tokio::test]
async fn a_resolved_merge_does_not_bring_in_the_other_sides_lines() {
    for (side, expected) in [
        ("echo main", "A new ! []"),
        ("echo other", "A new ! []"),
        ("echo main other", r#"M both, A new ! ["both"]"#),
    ] {
        let script = format!("git merge -q other || {side} >both; touch new; save");
        assert_eq!(own_change(&script).await, expected, "{side}");
    }
}

#[tokio::test]
async fn a_rebase_that_drops_the_base_deletes_nothing() {
    let found = own_change("touch new; save; git rebase -q --onto other HEAD~").await;
    assert_eq!(found, "A new ! []");
}

#[tokio::test]
async fn it_needs_no_reflog_and_finds_a_packed_branch() {
    let script = "git switch -q other; touch new; save; git gc -q; rm -r $dir/logs";
    assert_eq!(own_change(script).await, "A new ! []");
}

#[tokio::test]
async fn nonsense_in_the_agents_repository_is_no_obstacle() {
    for script in [
        "echo junk >$dir/HEAD",
        "echo 'ref: ../../../../project/.git/refs/heads/other' >$dir/HEAD",
        "printf %040d 1 | tee $dir/HEAD >$dir/MERGE_HEAD",
        "printf %064d 1 >$dir/HEAD",
        "blob=$(git rev-parse HEAD:both); echo $blob >$dir/HEAD",
        "mkdir $dir/logs; mkfifo $dir/logs/HEAD $dir/MERGE_HEAD",
        "save; rm -r $dir/logs $dir/objects",
    ] {
        let found = own_change(script).await;
        assert!(found == "all" || found == "unknown", "{script}: {found}");
    }
}
