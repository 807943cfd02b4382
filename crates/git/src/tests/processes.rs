//! How many processes there are, and how they share a repository.

use std::path::Path;
use std::time::Duration;

use ralph_model::Oid;
use tokio::task::JoinSet;

use super::Fixture;
use crate::{CommitPurpose, GitError, OwnChange, Repo, Worktree};

/// All that the engine asks for one task, whose agent writes `file`. Returns the new tip.
async fn run_task(
    repo: &Repo,
    worktree: &mut Worktree,
    branch: &str,
    tip: &Oid,
    file: &str,
) -> Oid {
    for _ in 0..2 {
        worktree.checkout(tip, None).await.unwrap();
    }
    std::fs::write(worktree.path().join(file), tip.as_bytes()).unwrap();
    let tree = worktree.snapshot_without_litter(&|_| false).await.unwrap().tree;
    assert!(matches!(worktree.own_change(&tree).await.unwrap(), OwnChange::All));
    assert_eq!(repo.changes(tip, &tree).await.unwrap().len(), 1);
    let work = repo.commit(&tree, Some(tip), "Work", CommitPurpose::Scratch).await.unwrap();
    repo.set_ref(&format!("refs/ralph/{branch}/{file}"), &work).await.unwrap();
    let merged = repo.merge(tip, tip, &work).await.unwrap();
    let landed = repo.commit(&merged.tree, Some(tip), file, CommitPurpose::Landing).await.unwrap();
    worktree.checkout(&landed, None).await.unwrap();
    assert!(worktree.edited().await.unwrap().is_empty());
    assert!(repo.exists(&landed, Path::new(file)).await.unwrap());
    assert_eq!(repo.checked_out_at(branch).await.unwrap(), None);
    assert!(
        repo.swap_ref(&format!("refs/heads/{branch}"), Some(tip), Some(&landed)).await.unwrap()
    );
    landed
}

#[tokio::test]
async fn a_task_starts_one_process() {
    let mut fixture = Fixture::new("mkdir src; touch src/a; save; git branch plan").await;
    let mut tip = fixture.oid("plan");
    let trace = fixture.base.join("trace");
    fixture.env.set("GIT_TRACE", trace.display().to_string());
    fixture.repo = fixture.discover("project").await;
    let mut worktree = fixture.open("w").await;
    tip = run_task(&fixture.repo, &mut worktree, "plan", &tip, "first").await;

    for file in ["src/a", "src/new"] {
        std::fs::write(&trace, "").unwrap();
        tip = run_task(&fixture.repo, &mut worktree, "plan", &tip, file).await;
        let log = std::fs::read_to_string(&trace).unwrap();
        let started =
            log.split("built-in: git ").skip(1).flat_map(|it| it.split_whitespace().next());
        assert_eq!(started.collect::<Vec<_>>(), ["update-index"]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn workers_do_not_trip_over_each_other_or_the_user() {
    let fixture = Fixture::new("").await;
    let mut workers = JoinSet::new();
    for number in 0..8 {
        let (name, mut tip) = (format!("w{number}"), fixture.oid("HEAD"));
        let (repo, (path, private)) = (fixture.repo.clone(), fixture.worktree_paths(&name));
        workers.spawn(async move {
            repo.set_ref(&format!("refs/heads/{name}"), &tip).await.unwrap();
            for file in ["a", "b", "c"] {
                let mut worktree = Worktree::open(&repo, &path, &private).await.unwrap();
                tip = run_task(&repo, &mut worktree, &name, &tip, file).await;
                repo.delete_refs(&format!("refs/ralph/{name}")).await.unwrap();
            }
        });
    }
    fixture.sh("for i in $(seq 20); do git worktree list; git -c core.packedRefsTimeout=-1 pack-refs --all; done");
    workers.join_all().await;
    assert_eq!(fixture.sh("for i in $(seq 0 7); do git rev-list --count w$i; done | uniq"), "4");
    fixture.assert_healthy();
}

#[tokio::test]
async fn a_cancelled_read_does_not_disturb_the_next() {
    let fixture = Fixture::new("save").await;
    let (first, second) = (fixture.oid("HEAD~"), fixture.oid("HEAD"));
    for _ in 0..20 {
        tokio::select! {
            biased;
            _ = fixture.repo.resolve(&first) => {}
            () = std::future::ready(()) => {}
        }
        assert_eq!(fixture.repo.resolve(&second).await.unwrap().as_ref(), Some(&second));
    }
}

#[tokio::test]
async fn long_lived_processes_end_with_the_last_clone() {
    let mut fixture = Fixture::new("").await;
    let head = fixture.oid("HEAD");
    // Every git holds this pipe open, so it ends when they all have.
    fixture.sh(r#"mkfifo ../alive; mkdir ../bin; printf '#!/bin/sh\nexec %s "$@" 9>$BASE/alive' $(command -v git) >../bin/git
        chmod +x ../bin/git"#);
    let alive =
        tokio::net::unix::pipe::OpenOptions::new().open_receiver(fixture.base.join("alive"));
    let mut alive = alive.unwrap();
    let keep_open = std::fs::File::create(fixture.base.join("alive")).unwrap();
    fixture.env.set("PATH", fixture.base.join("bin").display().to_string());
    let repo = fixture.discover("project").await;
    let commit = repo.commit(&head, None, "A", CommitPurpose::Scratch).await.unwrap();
    repo.clone().set_ref("refs/ralph/a", &commit).await.unwrap();
    drop(keep_open);
    assert_eq!(alive.try_read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    drop(repo);
    assert_eq!(tokio::io::AsyncReadExt::read(&mut alive, &mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn a_git_that_hangs_is_given_up() {
    let fixture = Fixture::new("mkfifo ../never").await;
    let git = fixture.repo.git("hash-object ../never").timeout(Duration::from_millis(50));
    assert!(matches!(git.run().await, Err(GitError::TimedOut { command: "hash-object", .. })));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_is_recognised() {
    let fixture = Fixture::new("").await;
    let error = fixture.repo.git("archive --output=/dev/full HEAD").run().await.unwrap_err();
    assert!(error.is_disk_full(), "{error}");
    assert!(!fixture.repo.git("archive nothing").run().await.unwrap_err().is_disk_full());
}
