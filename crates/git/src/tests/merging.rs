//! Merging a task's work, and replaying a plan.

use super::{FAKE_SIGNER, Fixture, paths};
use crate::{CommitPurpose, Replayed};

#[tokio::test]
async fn only_the_change_since_the_base_is_merged() {
    let fixture = Fixture::new("seq 9 >a").await;
    let base = fixture.commit_on("HEAD", "touch rejected");
    let theirs = fixture.commit_on(&base, "seq 10 >a");
    let ours = fixture.commit_on("HEAD", "rm a; seq 0 9 >b");
    let merged = fixture.repo.merge(&base, &ours, &theirs).await.unwrap();
    assert_eq!(merged.conflicts, paths(&[]));
    assert_eq!(fixture.repo.list(&merged.tree).await.unwrap(), paths(&["b"]));
    assert_eq!(fixture.sh(&format!("git show {}:b", merged.tree)), fixture.sh("seq 0 10"));
}

#[tokio::test]
async fn conflicts_stand_between_labelled_markers() {
    let fixture =
        Fixture::new("echo 0 | tee a gone; chmod +x a; git config merge.conflictStyle diff3").await;
    let ours = fixture.commit_on("HEAD", "echo 1 | tee a place >/dev/null; rm gone");
    let theirs = fixture.commit_on("HEAD", "mkdir place; echo 2 | tee a gone place/in >/dev/null");
    let merged = fixture.repo.merge(&fixture.oid("HEAD"), &ours, &theirs).await.unwrap();
    assert_eq!(merged.conflicts, paths(&["a", "gone", "place~landed"]));
    let tree = merged.tree;
    assert_eq!(
        fixture.repo.list(&tree).await.unwrap(),
        paths(&["a", "gone", "place/in", "place~landed"])
    );
    assert_eq!(
        fixture.sh(&format!("git ls-tree {tree} a | cut -c-6; git show {tree}:a")),
        "100755\n<<<<<<< landed\n1\n=======\n2\n>>>>>>> this task"
    );
    fixture.assert_healthy();
}

#[tokio::test]
async fn a_replay_keeps_messages_and_authors_and_skips_what_is_there() {
    let fixture = Fixture::new("").await;
    let base = fixture.oid("HEAD");
    fixture.sh("git switch -qc plan; touch a; save 'A\n\nRalph-Attempt: 1'; touch b; git add b
        git commit -qm 'B\n\nRalph-Attempt: 2' --author 'Bo <bo@example.com>' --date '2001-02-03 04:05 +0530'
        git switch -q main; touch mine; save mine; git cherry-pick plan~; echo edited >a; save edit");
    let (tip, onto) = (fixture.oid("plan"), fixture.oid("main"));
    let Replayed { head, conflicts } = fixture.repo.replay(&base, &tip, &onto).await.unwrap();
    assert_eq!(conflicts, paths(&[]));
    assert_eq!(fixture.oid(&format!("{head}~")), onto);
    assert_eq!(fixture.changes(&onto, &head).await, "A b");
    let show = |commit| fixture.sh(&format!("git log -1 --format='%an %ae %ai %B' {commit}"));
    assert_eq!(show(&head), show(&tip));

    assert_eq!(fixture.repo.replay(&base, &tip, &base).await.unwrap().head, tip);
    assert_eq!(fixture.repo.replay(&base, &tip, &head).await.unwrap().head, head);
    fixture.assert_healthy();
}

#[tokio::test]
async fn in_a_replay_a_conflicting_path_keeps_the_users_side_from_there_on() {
    let fixture = Fixture::new("seq 9 >a").await;
    let base = fixture.oid("HEAD");
    fixture.sh("git switch -qc plan; (echo plan; seq 2 9) >a; mkdir d; touch b d/in; save
        echo later >>a; touch c; save
        git switch -q main; (echo mine; seq 2 9) >a; touch d; save");
    let onto = fixture.oid("main");
    let Replayed { head, conflicts } =
        fixture.repo.replay(&base, &fixture.oid("plan"), &onto).await.unwrap();
    assert_eq!(conflicts, paths(&["a", "d"]));
    assert_eq!(fixture.oid(&format!("{head}~2")), onto);
    assert_eq!(fixture.changes(&onto, &head).await, "A b, A c");
}

#[tokio::test]
async fn a_task_lands_in_every_kind_of_repository() {
    let source = "git init -q ../source; (cd ../source; echo 1 >a; save; save)";
    let mut kinds = vec![
        "git init -q --object-format=sha256; echo 1 >a; save".to_owned(),
        "git init -q --separate-git-dir ../apart; echo 1 >a; save".to_owned(),
        format!("{source}; git clone -q --depth 1 file://$BASE/source ."),
        format!(
            "{source}; git clone -q --bare ../source ../b; git -C ../b worktree add -q $PWD main"
        ),
        format!(
            "{source}; git -C ../source switch -qc x; git -C ../source worktree add -q $PWD main"
        ),
    ];
    if Fixture::new("").await.sh("git init -h 2>&1 || :").contains("--ref-format") {
        kinds.push("git init -q --ref-format=reftable; echo 1 >a; save".to_owned());
    }
    for kind in kinds {
        let fixture = Fixture::raw(&kind).await;
        let (base, mut worktree) = (fixture.oid("HEAD"), fixture.worktree().await);
        fixture.agent(&worktree, "rm a; echo 2 >b; save");
        let work = fixture.land(&mut worktree, &base).await;
        let landed = fixture.commit_on("HEAD", "touch c");
        let merged = fixture.repo.merge(&base, &landed, &work).await.unwrap();
        let tip = fixture
            .repo
            .commit(&merged.tree, Some(&landed), "B", CommitPurpose::Landing)
            .await
            .unwrap();
        assert!(fixture.repo.swap_ref("refs/heads/ralph/x", None, Some(&tip)).await.unwrap());
        fixture.repo.fast_forward("main", &base, &tip, &fixture.base.join("lock")).await.unwrap();
        assert_eq!(fixture.sh("git status --porcelain; ls"), "b\nc", "{kind}");
        fixture.reset(&mut worktree).await;
        assert_eq!(fixture.names(&worktree), "b c", "{kind}");
        fixture.assert_healthy();
    }
}

#[tokio::test]
async fn a_replay_keeps_text_that_is_not_utf8_byte_for_byte() {
    let latin1 = r"author Ren\351 <ren\351@example.com> 981153300 +0530\n$by\nencoding ISO-8859-1";
    let undeclared = r"author Ren\351 <rene@example.com> 981153300 -0000\n$by";
    for (headers, signs) in [(latin1, false), (undeclared, false), (latin1, true)] {
        let fixture = Fixture::new("").await;
        let (base, onto) = (fixture.oid("HEAD"), fixture.commit_on("HEAD", "touch b"));
        let tip = fixture.sh(&format!(
            r#"by='committer Bo <bo@example.com> 1 +0000'
            printf "tree $(git write-tree)\nparent {base}\n{headers}\n\nCaf\351\n" |
                git hash-object -w -t commit --stdin"#
        ));
        if signs {
            fixture.sh(FAKE_SIGNER);
        }
        let head = fixture.repo.replay(&base, &tip.as_str().into(), &onto).await.unwrap().head;
        assert_eq!(fixture.oid(&format!("{head}~")), onto);
        let text = |commit: &str| {
            let lines = "grep -aE '^(author|encoding|Caf)'";
            fixture.sh(&format!("git cat-file commit {commit} | {lines} | od -c"))
        };
        assert_eq!(text(&head), text(&tip), "{headers}, signed: {signs}");
        let signatures = fixture.sh(&format!("git cat-file commit {head} | grep -ac ^gpgsig || :"));
        assert_eq!(signatures == "1", signs);
    }
}

#[tokio::test]
async fn the_users_name_is_written_in_the_encoding_that_git_has_it_in() {
    let fixture = Fixture::new("").await;
    fixture
        .sh(r#"git config user.name "$(printf 'Ren\351')"; git config i18n.commitEncoding latin1"#);
    let (base, onto) = (fixture.oid("HEAD"), fixture.commit_on("HEAD", "touch b"));
    let ours =
        fixture.repo.commit(&base, Some(&base), "Café", CommitPurpose::Landing).await.unwrap();
    let replayed = fixture.repo.replay(&base, &ours, &onto).await.unwrap().head;
    for commit in [ours, replayed] {
        let shown =
            fixture.sh(&format!("git log -1 --encoding=UTF-8 --format='%an %cn %s' {commit}"));
        assert_eq!(shown, "René René Café");
    }
}
