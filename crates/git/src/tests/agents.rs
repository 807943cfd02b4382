//! Whatever an agent does, its work is seen and the next task starts clean.

use super::Fixture;

const PROJECT: &str = "mkdir src; echo 1 | tee a src/b; echo out >.gitignore; save; echo 1 >c";

/// Runs `script` as an agent, with the worktree kept open and with it reopened afterwards.
async fn check(script: &str, expected: &str) {
    for reopens in [false, true] {
        let fixture = Fixture::new(PROJECT).await;
        let mut worktree = fixture.worktree().await;
        let script = format!("entry=$(git rev-parse --absolute-git-dir)\n{script}");
        for snapshots in [true, false] {
            fixture.agent(&worktree, &script);
            if reopens {
                worktree = fixture.open("w").await;
            }
            if snapshots {
                assert_eq!(fixture.work(&mut worktree).await, expected);
            }
            fixture.reset(&mut worktree).await;
            assert_eq!(fixture.names(&worktree), ".gitignore a c src src/b");
            let state = fixture.agent(&worktree, "cat a src/b; ls $(git rev-parse --git-dir)");
            assert_eq!(
                state,
                "1\n1\nHEAD\nconfig\nhooks\nindex\ninfo\nobjects\nralph-project\nrefs"
            );
        }
        assert_eq!(fixture.sh("git status --porcelain; git log --format=%s"), "first\nsave");
        fixture.assert_healthy();
    }
}

#[tokio::test]
async fn one_that_commits() {
    check("echo 2 >a; save; touch d", "M a, A d").await;
}

#[tokio::test]
async fn one_that_switches_branch() {
    check("git switch -qC other HEAD~; echo 2 >a; save", "M a, D c").await;
}

#[tokio::test]
async fn one_that_leaves_a_rebase_half_done() {
    let script = "echo 2 >a; save; ours=$(git rev-parse HEAD); git reset -q --hard HEAD~
        echo 3 >a; save; git rebase $ours || test -d $entry/rebase-merge";
    check(script, "M a").await;
}

#[tokio::test]
async fn one_that_deletes_dot_git() {
    check("rm .git; echo 2 >a", "M a").await;
    check("rm -r $entry; echo 2 >a", "M a").await;
}

#[tokio::test]
async fn one_that_deletes_the_whole_worktree_loses_only_its_own_work() {
    let fixture = Fixture::new(PROJECT).await;
    let mut worktree = fixture.worktree().await;
    fixture.agent(&worktree, "rm -r $PWD");
    assert_eq!(fixture.work(&mut worktree).await, "D .gitignore, D a, D c, D src/b");
    fixture.reset(&mut worktree).await;
}

#[tokio::test]
async fn one_that_runs_git_init_at_the_root() {
    check("rm .git; git init -q; echo 2 >a; save", "M a").await;
}

#[tokio::test]
async fn one_that_runs_git_init_further_down() {
    let script =
        "for dir in bare full full/inner src; do git init -q $dir; touch $dir/f $dir/out; done
        git -C full add f; git -C full commit -qm f; rm bare/out full/out full/inner/out src/out";
    check(script, "A bare/f, A full/f, A full/inner/f, A src/f").await;
}

#[tokio::test]
async fn one_that_doctors_its_index() {
    let script = "git update-index --assume-unchanged a; git update-index --skip-worktree src/b
        echo 2 | tee a src/b; git rm -q --cached c";
    check(script, "M a, M src/b").await;
    check("echo 2 >a; echo junk >$entry/index; touch $entry/index.lock", "M a").await;
}

#[tokio::test]
async fn one_that_rewrites_its_git_directory() {
    let script =
        "git config extensions.worktreeConfig true; echo 2 >a; echo '* filter=x' >.gitattributes
        git config --worktree filter.x.clean 'echo 1'; git config --worktree core.worktree /nowhere
        echo /nowhere >$entry/commondir; rm $entry/HEAD $entry/config; mkfifo $entry/config
        mkdir $entry/HEAD";
    check(script, "A .gitattributes, M a").await;
}

#[tokio::test]
async fn one_that_links_parts_of_its_git_directory_to_the_users() {
    let script =
        "for it in objects refs info; do rm -r $entry/$it; ln -s $BASE/project/.git/$it $entry
        done; ln -sf $BASE/project/.git/config $entry; echo 2 >a";
    check(script, "M a").await;
    check("rm -r $entry; ln -s $BASE/project/.git $entry; echo 2 >a", "M a").await;
}

#[tokio::test]
async fn one_that_edits_and_restores_the_time() {
    check("cp -p a ../time; echo 2 >a; touch -r ../time a", "M a").await;
}

#[tokio::test]
async fn an_edit_is_seen_even_where_gits_own_check_of_times_is_blind() {
    let fixture = Fixture::new(PROJECT).await;
    let mut worktree = fixture.worktree().await;
    // Most of these fall in the same second as the one before.
    for digit in 2..8 {
        fixture.agent(&worktree, &format!("echo {digit} >a; touch -t 200101010000 a"));
        if digit % 2 == 0 {
            worktree = fixture.open("w").await;
        }
        let tree = worktree.snapshot().await.unwrap().tree;
        assert_eq!(fixture.sh(&format!("git show {tree}:a")), digit.to_string());

        fixture.agent(&worktree, "echo 9 >a; touch -t 200101010000 a");
        worktree.checkout(&fixture.oid("HEAD"), Some(&tree)).await.unwrap();
        assert_eq!(fixture.agent(&worktree, "cat a; touch -t 200101010000 a"), digit.to_string());
        assert_eq!(worktree.snapshot().await.unwrap().tree, tree);
    }
}

#[tokio::test]
async fn one_that_hides_files_behind_ignore_rules() {
    check("echo hidden >>.gitignore; touch hidden", "M .gitignore").await;
    check("echo hidden >src/.gitignore; touch src/hidden", "A src/.gitignore").await;
    check("mkdir -p d/e; echo '*' | tee d/.gitignore d/e/.gitignore src/.gitignore d/e/f", "")
        .await;
}

#[tokio::test]
async fn one_that_leaves_attributes_that_would_change_the_next_checkout() {
    check("echo 2 >a; echo '* eol=crlf' >.gitattributes", "A .gitattributes, M a").await;
}

#[tokio::test]
async fn one_that_swaps_files_and_directories() {
    check("rm -r a src; mkdir -p a/x; touch a/x/y src", "D a, A a/x/y, A src, D src/b").await;
    check("rm a; mkfifo a", "D a").await;
}

#[tokio::test]
async fn one_that_puts_a_link_in_place_of_a_directory() {
    let script = "test ! -e ../moved || rm ../moved/b ../moved/mine; rm -rf ../moved
        mv src ../moved; touch ../moved/mine; ln -s ../moved src";
    check(script, "A src, D src/b").await;
}

#[tokio::test]
async fn one_that_takes_permissions_away() {
    let script = "echo 2 >src/b; mkdir -p d/e; touch d/e/f; rm c; mkdir -p c/x; touch c/x/y
        chmod 0 src/b d/e/f d/e; chmod 500 src d c/x .";
    check(script, "D c, A c/x/y, A d/e/f, M src/b").await;
}

#[tokio::test]
async fn the_user_may_prune_what_only_our_index_holds() {
    let fixture = Fixture::new(PROJECT).await;
    let mut worktree = fixture.worktree().await;
    fixture.agent(&worktree, "echo 2 >a");
    assert_eq!(fixture.work(&mut worktree).await, "M a");
    fixture.sh("git gc -q --prune=now");
    assert_eq!(fixture.work(&mut worktree).await, "M a");
    fixture.sh("git gc -q --prune=now");
    fixture.agent(&worktree, "touch d");
    assert_eq!(fixture.work(&mut worktree).await, "M a, A d");
}
