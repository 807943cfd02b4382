//! Taking over after a crash.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use super::Lab;
use crate::{Worktree, wait_for_fast_forward};

/// A filter that says when it has been reached, and waits there to be let through.
const GATE: &str = "mkfifo ../reached ../go
    git config filter.gate.smudge 'echo >$LAB/reached; cat $LAB/go >/dev/null; cat'
    echo 'slow filter=gate' >.git/info/attributes";

async fn reached(lab: &Lab) {
    tokio::fs::read(lab.base.join("reached")).await.unwrap();
}

fn is_locked(path: PathBuf) -> bool {
    matches!(File::open(path).unwrap().try_lock(), Err(TryLockError::WouldBlock))
}

#[tokio::test]
async fn an_interrupted_turn_keeps_its_files_and_its_commits() {
    let lab = Lab::new("echo 1 >a").await;
    let worktree = lab.worktree().await;
    lab.agent(
        &worktree,
        "echo 2 >a; save mine; touch b ../../private/w/index.lock
        cd $(git rev-parse --git-dir); touch index.lock HEAD.lock",
    );
    let mut worktree = lab.open("w").await;
    assert!(!worktree.is_new());
    assert_eq!(lab.agent(&worktree, "save more; git log --format=%s"), "more\nmine\nfirst");
    assert_eq!(lab.work(&mut worktree).await, "M a, A b");
    lab.assert_healthy();
}

#[tokio::test]
async fn what_is_lost_of_a_worktree_is_made_again() {
    let lab = Lab::new("echo 1 >a.o; git add a.o; echo '*.o' >.gitignore").await;
    for damage in [
        "echo junk >../state/private/w/index",
        "rm ../state/private/w/index",
        "rm -r .git/worktrees",
    ] {
        lab.agent(&lab.worktree().await, "echo 2 >a.o");
        lab.sh(damage);
        let mut worktree = lab.open("w").await;
        assert_eq!(lab.agent(&worktree, "git status --porcelain"), " M a.o", "{damage}");
        assert_eq!(lab.work(&mut worktree).await, "M a.o", "{damage}");
    }
    for damage in ["rm -r ../state/work", "rm -r ../state/private"] {
        lab.sh(damage);
        let mut worktree = lab.open("w").await;
        assert!(worktree.is_new(), "{damage}");
        lab.reset(&mut worktree).await;
    }
}

#[tokio::test]
async fn a_worktree_follows_a_repository_that_moved() {
    let mut lab = Lab::new("echo 1 >a").await;
    lab.agent(&lab.worktree().await, "echo 2 >a");
    lab.sh("mv $PWD '../moved \"here\"'");
    lab.repo = lab.discover("moved \"here\"").await;
    let mut worktree = lab.open("w").await;
    assert_eq!(lab.agent(&worktree, "git status --porcelain"), " M a");
    let landed = lab.land(&mut worktree, &lab.oid("HEAD")).await;
    assert_eq!(lab.changes(&lab.oid("HEAD"), &landed).await, "M a");
}

#[tokio::test]
async fn a_checkout_that_was_cut_short_is_put_right() {
    let lab = Lab::new("echo 1 >a").await;
    let other = lab.commit_on("HEAD", "echo 2 >a; touch b slow z");
    let mut worktree = lab.worktree().await;
    lab.sh(GATE);
    tokio::select! {
        _ = worktree.checkout(&other, None) => panic!("the filter did not hold git up"),
        () = reached(&lab) => {}
    }
    lab.reset(&mut worktree).await;
    assert_eq!(lab.agent(&worktree, "ls; cat a"), "a\n1");
}

#[tokio::test]
async fn the_next_owner_waits_for_a_git_that_is_still_writing() {
    let lab = Lab::new("").await;
    let other = lab.commit_on("HEAD", "touch slow z");
    let mut worktree = lab.worktree().await;
    lab.sh(GATE);
    let (path, private) = lab.places("w");
    let checkout = worktree.checkout(&other, None);
    let next_owner = async {
        reached(&lab).await;
        assert!(is_locked(private.join("index.guard")));
        let release = tokio::fs::write(lab.base.join("go"), "");
        let (opened, released) = tokio::join!(Worktree::open(&lab.repo, &path, &private), release);
        released.unwrap();
        assert_eq!(lab.names(&opened.unwrap()), "slow z");
    };
    tokio::join!(checkout, next_owner).0.unwrap();
}

#[tokio::test]
async fn a_fast_forward_finishes_without_us() {
    let lab = Lab::new("").await;
    let (from, to) = (lab.oid("HEAD"), lab.commit_on("HEAD", "touch slow z"));
    let lock = lab.base.join("lock");
    lab.sh(GATE);
    tokio::select! {
        _ = lab.repo.fast_forward("main", &from, &to, &lock) => panic!("the filter did not hold git up"),
        () = reached(&lab) => {}
    }
    assert!(is_locked(lock.clone()));
    lab.sh(": >../go");
    wait_for_fast_forward(&lock).await.unwrap();
    assert_eq!((lab.oid("main"), lab.sh("git status --porcelain; ls")), (to, "slow\nz".into()));
}

#[tokio::test]
async fn only_the_locks_of_the_named_refs_are_cleared() {
    let lab = Lab::new("").await;
    lab.sh("cd .git/refs; mkdir -p heads/ralph ralph/p/t
        touch heads/main.lock heads/ralph/v1.2.lock heads/ralph/y.lock ralph/p/t/1.lock");
    let ours = ["refs/heads/ralph/v1.2".to_owned(), "refs/ralph/p/".to_owned()];
    lab.repo.clear_stale_locks(&ours).await.unwrap();
    let left = lab.sh("cd .git/refs; find . -name '*.lock' | sort");
    assert_eq!(left, "./heads/main.lock\n./heads/ralph/y.lock");
}
