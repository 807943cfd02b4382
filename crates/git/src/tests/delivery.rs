//! Moving the user's branch, and pushing ours.

use ralph_model::Oid;

use super::{Fixture, paths};
use crate::FastForward;

const PROJECT: &str =
    "mkdir dir; echo 1 | tee edit gone dir/x file other staged; echo '*.env' >.gitignore";
const PLAN: &str = "echo 2 >edit; rm -r gone dir file; mkdir -p new/deep file
    touch dir file/in new/deep/a added a.env; git add -f a.env";
const FILES: &str = "git status --porcelain --ignored; git stash list; git diff HEAD
    find . -name .git -prune -o -type f -exec cksum {} +; git rev-parse HEAD";

async fn fixture() -> (Fixture, Oid, Oid) {
    let fixture = Fixture::new(PROJECT).await;
    let (from, to) = (fixture.oid("HEAD"), fixture.commit_on("HEAD", PLAN));
    fixture.sh("git config merge.autoStash true; git config merge.ff false
        git config merge.verifySignatures true; git config branch.main.mergeOptions '--squash -s ours'");
    (fixture, from, to)
}

async fn deliver(fixture: &Fixture, from: &Oid, to: &Oid) -> FastForward {
    fixture
        .repo
        .fast_forward("main", from, to, &fixture.base.join("state/deliver.lock"))
        .await
        .unwrap()
}

/// After `script`, delivery gives `expected` and changes nothing.
async fn check_refused(script: &str, expected: FastForward) {
    let (fixture, from, to) = fixture().await;
    fixture.sh(script);
    let before = fixture.sh(FILES);
    assert_eq!(deliver(&fixture, &from, &to).await, expected, "{script}");
    assert_eq!(fixture.sh(FILES), before, "{script}");
}

#[tokio::test]
async fn work_beside_the_way_is_kept() {
    let (fixture, from, to) = fixture().await;
    fixture.sh("mkdir new; echo mine | tee other staged new/mine b.env; git add staged");
    for _ in 0..2 {
        let checkout = Some(fixture.repo.root().to_owned());
        assert_eq!(deliver(&fixture, &from, &to).await, FastForward::Done { checkout });
    }
    assert_eq!(fixture.oid("main"), to);
    assert_eq!(
        fixture.sh(
            "git status --porcelain --ignored; git stash list; cat edit other staged new/mine b.env"
        ),
        " M other\nM  staged\n?? new/mine\n!! b.env\n2\nmine\nmine\nmine\nmine"
    );
}

#[tokio::test]
async fn work_in_the_way_is_named_and_untouched() {
    let cases: [(&str, &[&str]); 8] = [
        ("echo mine | tee edit gone other", &["edit", "gone"]),
        ("echo mine >edit; git add edit; echo 1 >edit", &["edit"]),
        ("rm edit", &["edit"]),
        ("echo mine | tee added a.env file", &["a.env", "added", "file"]),
        ("echo mine | tee dir/b.env new", &["dir/b.env", "new"]),
        ("mkdir -p added/x; echo mine >added/x/y", &["added/x/y"]),
        ("ln -s ../home new", &["new"]),
        ("git update-index --assume-unchanged edit; echo mine >edit", &["edit"]),
    ];
    for (script, named) in cases {
        check_refused(script, FastForward::WouldOverwrite(paths(named))).await;
    }
}

#[tokio::test]
async fn an_unfinished_operation_is_waited_for() {
    let side = "git switch -qc side; echo 2 >other; save; git switch -q main";
    let cases = [
        ("git merge -q --no-squash --no-commit --no-verify-signatures side", "a merge"),
        ("git rebase -q -x false --root || :", "a rebase"),
        ("git bisect start", "a bisection"),
        (
            "git switch -q side; echo 3 >other; git stash -q; git switch -q main; git stash pop || :",
            "an unresolved conflict",
        ),
    ];
    for (script, operation) in cases {
        check_refused(&format!("{side}; {script}"), FastForward::Busy(operation.to_owned())).await;
    }
}

#[tokio::test]
async fn the_users_lock_is_named_and_left() {
    let (fixture, from, to) = fixture().await;
    fixture.sh("touch .git/refs/heads/main.lock");
    let lock = fixture.repo.common_dir().join("refs/heads/main.lock");
    assert_eq!(deliver(&fixture, &from, &to).await, FastForward::Locked(lock));
    assert_eq!(fixture.sh("rm .git/refs/heads/main.lock; git status --porcelain"), "");
}

#[tokio::test]
async fn a_branch_that_moved_is_left() {
    check_refused("save mine", FastForward::Moved).await;
    check_refused("git branch -m renamed", FastForward::Moved).await;
}

#[tokio::test]
async fn the_branch_is_found_in_another_checkout() {
    let (fixture, from, to) = fixture().await;
    fixture.sh("git switch -qc other; git worktree add -q ../linked main");
    let linked = Some(fixture.base.join("linked"));
    assert_eq!(fixture.repo.checked_out_at("main").await.unwrap(), linked);
    let from_linked = fixture.discover("linked").await.checked_out_at("other").await.unwrap();
    assert_eq!(from_linked.as_deref(), Some(fixture.repo.root()));
    assert_eq!(deliver(&fixture, &from, &to).await, FastForward::Done { checkout: linked });
    assert_eq!(fixture.sh("cat edit ../linked/edit; git -C ../linked status --porcelain"), "1\n2");
}

#[tokio::test]
async fn a_branch_that_only_an_agent_has_checked_out_moves_alone() {
    let (fixture, from, to) = fixture().await;
    fixture.sh("git switch -q --detach");
    let worktree = fixture.worktree().await;
    fixture.agent(&worktree, "git switch -q main");
    assert_eq!(deliver(&fixture, &from, &to).await, FastForward::Done { checkout: None });
    assert_eq!(
        (fixture.oid("main"), fixture.sh("cat edit ../state/work/w/edit")),
        (to.clone(), "1\n1".into())
    );

    let backwards = fixture.repo.fast_forward("main", &to, &from, &fixture.base.join("lock")).await;
    assert!(backwards.unwrap_err().to_string().contains("does not descend from main"));
}

#[tokio::test]
async fn a_bare_repositorys_head_is_no_checkout() {
    let fixture = Fixture::raw(
        "git init -q ../source; (cd ../source; save); git clone -q --bare ../source ../bare
        git -C ../bare worktree add -q -b other $PWD",
    )
    .await;
    assert_eq!(fixture.repo.main_root(), fixture.base.join("bare"));
    assert_eq!(fixture.repo.checked_out_at("main").await.unwrap(), None);
}

#[tokio::test]
async fn a_push_replaces_our_own_commits_and_nobody_elses() {
    let fixture = Fixture::raw(
        "git init -q ../source; (cd ../source; save); git clone -q --bare ../source ../remote
        git clone -q --single-branch -o up ../remote .; git remote add origin /nowhere",
    )
    .await;
    let remote = |script: &str| fixture.sh(&format!("git -C ../remote {script}"));
    let push = async |file: &str| {
        let commit = fixture.commit_on("main", &format!("touch {file}"));
        fixture.repo.set_ref("refs/heads/ralph/x", &commit).await.unwrap();
        fixture
            .repo
            .push(
                "ralph/x",
                &fixture.repo.push_remote(Some("main")).await.unwrap(),
                "refs/ralph/p/pushed",
            )
            .await
            .map(|()| commit.to_string())
    };
    assert_eq!(push("a").await.unwrap(), remote("rev-parse ralph/x"));
    assert_eq!(push("b").await.unwrap(), remote("rev-parse ralph/x"));
    remote("branch -D ralph/x");
    assert_eq!(push("c").await.unwrap(), remote("rev-parse ralph/x"));

    let theirs = remote("commit-tree -p ralph/x -m theirs main^{tree}");
    remote(&format!("branch -f ralph/x {theirs}"));
    fixture.sh("git fetch -q up +ralph/x:refs/remotes/up/ralph/x");
    assert!(push("d").await.unwrap_err().to_string().contains("rejected"));
    assert_eq!(remote("rev-parse ralph/x"), theirs);
}

#[tokio::test]
async fn a_push_with_no_clear_remote_says_how_to_give_it_one() {
    let fixture = Fixture::new("").await;
    let push = async || fixture.repo.push_remote(Some("main")).await.map_err(|it| it.to_string());
    assert!(push().await.unwrap_err().contains("`git remote add origin URL`"));
    fixture.sh("git init -q --bare ../a; git remote add a ../a");
    assert_eq!(push().await.unwrap(), "a");
    fixture.sh("git remote add b ../b");
    assert!(push().await.unwrap_err().contains("(a, b)"));
    fixture.sh("git remote add upstream ../u; git config branch.main.remote upstream");
    assert_eq!(push().await.unwrap(), "upstream");
    fixture.sh("git remote add origin ../o");
    assert_eq!(push().await.unwrap(), "origin");
    fixture.sh("git config remote.pushDefault b");
    assert_eq!(push().await.unwrap(), "b");
}

// macOS refuses such file names.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_in_the_way_is_named_exactly_though_its_name_is_not_utf8() {
    let fixture = Fixture::new(r#"echo 1 >"$(printf 'caf\351')""#).await;
    let (from, to) =
        (fixture.oid("HEAD"), fixture.commit_on("HEAD", "for f in caf*; do echo 2 >$f; done"));
    fixture.sh("for f in caf*; do git update-index --assume-unchanged $f; echo mine >$f; done");
    let expected = FastForward::WouldOverwrite(vec![crate::command::path_from(b"caf\xe9")]);
    assert_eq!(deliver(&fixture, &from, &to).await, expected);
}
