//! How many processes there are, and how they share a repository.

use std::path::Path;
use std::time::Duration;

use ralph_model::Oid;
use tokio::task::JoinSet;

use super::Lab;
use crate::{GitError, Purpose, Repo, Worktree};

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
    let tree = worktree.snapshot().await.unwrap().tree;
    assert_eq!(repo.changes(tip, &tree).await.unwrap().len(), 1);
    let work = repo.commit(&tree, Some(tip), "Work", Purpose::Scratch).await.unwrap();
    repo.set_ref(&format!("refs/ralph/{branch}/{file}"), &work).await.unwrap();
    let merged = repo.merge(tip, tip, &work).await.unwrap();
    let landed = repo.commit(&merged.tree, Some(tip), file, Purpose::Landing).await.unwrap();
    worktree.checkout(&landed, None).await.unwrap();
    assert!(repo.exists(&landed, Path::new(file)).await.unwrap());
    assert_eq!(repo.checked_out_at(branch).await.unwrap(), None);
    assert!(
        repo.swap_ref(&format!("refs/heads/{branch}"), Some(tip), Some(&landed)).await.unwrap()
    );
    landed
}

#[tokio::test]
async fn a_task_starts_one_process() {
    let mut lab = Lab::new("mkdir src; touch src/a; save; git branch plan").await;
    let mut tip = lab.oid("plan");
    let trace = lab.base.join("trace");
    lab.env.set("GIT_TRACE", trace.display().to_string());
    lab.repo = lab.discover("project").await;
    let mut worktree = lab.open("w").await;
    tip = run_task(&lab.repo, &mut worktree, "plan", &tip, "first").await;

    for file in ["src/a", "src/new"] {
        std::fs::write(&trace, "").unwrap();
        tip = run_task(&lab.repo, &mut worktree, "plan", &tip, file).await;
        let log = std::fs::read_to_string(&trace).unwrap();
        let started =
            log.split("built-in: git ").skip(1).flat_map(|it| it.split_whitespace().next());
        assert_eq!(started.collect::<Vec<_>>(), ["update-index"]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn workers_do_not_trip_over_each_other_or_the_user() {
    let lab = Lab::new("").await;
    let mut workers = JoinSet::new();
    for number in 0..8 {
        let (name, mut tip) = (format!("w{number}"), lab.oid("HEAD"));
        let (repo, (path, private)) = (lab.repo.clone(), lab.places(&name));
        workers.spawn(async move {
            repo.set_ref(&format!("refs/heads/{name}"), &tip).await.unwrap();
            for file in ["a", "b", "c"] {
                let mut worktree = Worktree::open(&repo, &path, &private).await.unwrap();
                tip = run_task(&repo, &mut worktree, &name, &tip, file).await;
                repo.delete_refs(&format!("refs/ralph/{name}")).await.unwrap();
            }
        });
    }
    lab.sh("for i in $(seq 20); do git worktree list; git -c core.packedRefsTimeout=-1 pack-refs --all; done");
    workers.join_all().await;
    assert_eq!(lab.sh("for i in $(seq 0 7); do git rev-list --count w$i; done | uniq"), "4");
    lab.assert_healthy();
}

#[tokio::test]
async fn a_cancelled_question_does_not_disturb_the_next() {
    let lab = Lab::new("save").await;
    let (first, second) = (lab.oid("HEAD~"), lab.oid("HEAD"));
    for _ in 0..20 {
        tokio::select! {
            biased;
            _ = lab.repo.resolve(&first) => {}
            () = std::future::ready(()) => {}
        }
        assert_eq!(lab.repo.resolve(&second).await.unwrap().as_ref(), Some(&second));
    }
}

#[tokio::test]
async fn long_lived_processes_end_with_the_last_clone() {
    let mut lab = Lab::new("").await;
    let head = lab.oid("HEAD");
    // Every git holds this pipe open, so it ends when they all have.
    lab.sh(r#"mkfifo ../alive; mkdir ../bin; printf '#!/bin/sh\nexec %s "$@" 9>$LAB/alive' $(command -v git) >../bin/git
        chmod +x ../bin/git"#);
    let alive = tokio::net::unix::pipe::OpenOptions::new().open_receiver(lab.base.join("alive"));
    let mut alive = alive.unwrap();
    let keep_open = std::fs::File::create(lab.base.join("alive")).unwrap();
    lab.env.set("PATH", lab.base.join("bin").display().to_string());
    let repo = lab.discover("project").await;
    let commit = repo.commit(&head, None, "A", Purpose::Scratch).await.unwrap();
    repo.clone().set_ref("refs/ralph/a", &commit).await.unwrap();
    drop(keep_open);
    assert_eq!(alive.try_read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    drop(repo);
    assert_eq!(tokio::io::AsyncReadExt::read(&mut alive, &mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn a_git_that_hangs_is_given_up() {
    let lab = Lab::new("mkfifo ../never").await;
    let git = lab.repo.git("hash-object ../never").timeout(Duration::from_millis(50));
    assert!(matches!(git.run().await, Err(GitError::TimedOut { command: "hash-object", .. })));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_is_recognised() {
    let lab = Lab::new("").await;
    let error = lab.repo.git("archive --output=/dev/full HEAD").run().await.unwrap_err();
    assert!(error.is_disk_full(), "{error}");
    assert!(!lab.repo.git("archive nothing").run().await.unwrap_err().is_disk_full());
}
