//! Dropping a future ends its git, and leaves nothing that disturbs the next call.

use std::fmt::Debug;
use std::fs::File;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::timeout;

use super::Fixture;
use crate::CommitPurpose;

/// Only a failing test waits this long. It is well below the timeouts of git's own calls.
const TEST_TIMEOUT: Duration = Duration::from_secs(30);

/// The program `~/hang`, which ignores SIGTERM and starts a child that never finishes.
struct Hang {
    /// A pipe that the program and its child hold open for as long as they live.
    alive: pipe::Receiver,
    /// Keeps `alive` from reading as closed before the program has started.
    placeholder: File,
    /// What the child reads. It ends when this closes, so a failing test leaves no process.
    _input: File,
}

impl Hang {
    fn install(fixture: &Fixture) -> Self {
        fixture.sh(r#"mkfifo ../alive ../input
            printf '%s\n' '#!/bin/sh' "trap '' TERM" 'exec 9>$BASE/alive 8<$BASE/input' \
                'echo >&9; cat <&8; exit 1' >~/hang
            chmod +x ~/hang"#);
        Self {
            alive: pipe::OpenOptions::new().open_receiver(fixture.base.join("alive")).unwrap(),
            placeholder: File::create(fixture.base.join("alive")).unwrap(),
            _input: File::options()
                .read(true)
                .write(true)
                .open(fixture.base.join("input"))
                .unwrap(),
        }
    }

    /// Drops `call` once it has started the program, and waits for the program to end.
    async fn cancel(mut self, call: impl Future<Output: Debug>) {
        tokio::select! {
            result = call => panic!("the call did not hang: {result:?}"),
            started = self.alive.read_u8() => assert_eq!(started.unwrap(), b'\n'),
        }
        drop(self.placeholder);
        let ended = timeout(TEST_TIMEOUT, self.alive.read(&mut [0])).await;
        assert_eq!(ended.expect("the program outlived the call").unwrap(), 0);
    }
}

async fn promptly<T>(call: impl Future<Output = T>) -> T {
    timeout(TEST_TIMEOUT, call).await.expect("the call waited for the cancelled one")
}

fn assert_no_locks(fixture: &Fixture) {
    assert_eq!(fixture.sh("find .. -name '*.lock'"), "");
}

#[tokio::test]
async fn a_hung_signer_is_ended_and_signing_can_then_be_turned_off() {
    let fixture = Fixture::new("").await;
    let head = fixture.oid("HEAD");
    fixture.sh("git config commit.gpgsign true; git config gpg.program ~/hang");
    let commit = || fixture.repo.commit(&head, None, "A", CommitPurpose::Landing);
    Hang::install(&fixture).cancel(commit()).await;
    assert_no_locks(&fixture);
    fixture.sh("git config commit.gpgsign false");
    let commit = promptly(commit()).await.unwrap();
    assert_eq!(fixture.sh(&format!("git log --format=%s {commit}")), "A");
}

#[tokio::test]
async fn a_hung_ssh_is_ended_with_its_push() {
    let fixture = Fixture::new("git init -q --bare ../remote").await;
    fixture
        .sh("git remote add origin ssh://host.invalid/remote; git config core.sshCommand ~/hang");
    let push = || fixture.repo.push("main", "origin", "refs/ralph/p/pushed");
    Hang::install(&fixture).cancel(push()).await;
    assert_no_locks(&fixture);
    fixture.sh("git remote set-url origin ../remote");
    promptly(push()).await.unwrap();
    assert_eq!(fixture.sh("git -C ../remote rev-parse main"), fixture.oid("main").as_str());
}

#[tokio::test]
async fn a_cancelled_push_that_reached_the_remote_can_be_replaced() {
    let fixture =
        Fixture::new("git init -q --bare ../remote; git remote add origin ../remote").await;
    fixture.sh("mkdir -p ../remote/hooks; ln -s ~/hang ../remote/hooks/post-receive");
    let push = || fixture.repo.push("main", "origin", "refs/ralph/p/pushed");
    Hang::install(&fixture).cancel(push()).await;
    assert_eq!(fixture.sh("git -C ../remote rev-parse main"), fixture.oid("main").as_str());

    fixture.sh("rm ../remote/hooks/post-receive; git commit -q --amend --allow-empty -m replayed");
    promptly(push()).await.unwrap();
    assert_eq!(fixture.sh("git -C ../remote rev-parse main"), fixture.oid("main").as_str());
    assert_eq!(
        fixture.sh("git for-each-ref --format='%(refname)' refs/ralph"),
        "refs/ralph/p/pushed"
    );
}

#[tokio::test]
async fn a_hung_smudge_filter_is_ended_with_its_checkout() {
    let fixture = Fixture::new("echo 1 >a").await;
    let other = fixture.commit_on("HEAD", "echo 2 | tee a slow z >/dev/null");
    let mut worktree = fixture.worktree().await;
    fixture.sh("git config filter.f.smudge ~/hang; echo 'slow filter=f' >.git/info/attributes");
    Hang::install(&fixture).cancel(worktree.checkout(&other, None)).await;
    assert_no_locks(&fixture);
    fixture.sh("rm .git/info/attributes");
    promptly(worktree.checkout(&other, None)).await.unwrap();
    assert_eq!(fixture.agent(&worktree, "git status --porcelain; cat a slow z"), "2\n2\n2");
}

#[tokio::test]
async fn a_hung_clean_filter_is_ended_with_its_snapshot() {
    let fixture = Fixture::new("echo 1 >a; echo 1 >a.o; git add a.o; echo '*.o' >.gitignore").await;
    let mut worktree = fixture.worktree().await;
    fixture.sh("git config filter.f.clean ~/hang; echo 'slow filter=f' >.git/info/attributes");
    // The ignored file is backdated, so its index entry is reset before the filter runs.
    fixture.agent(
        &worktree,
        "echo 2 >a; echo 2 >slow; touch ../../private/w/index
        echo 2 >a.o; touch -t 200101010000 a.o",
    );
    Hang::install(&fixture).cancel(worktree.snapshot()).await;
    assert_no_locks(&fixture);
    fixture.sh("rm .git/info/attributes");
    assert_eq!(promptly(fixture.work(&mut worktree)).await, "M a, M a.o, A slow");
}

#[tokio::test]
async fn a_long_lived_git_that_hangs_on_a_fetch_is_replaced() {
    let fixture = Fixture::new("").await;
    fixture.sh("git remote add origin ssh://host.invalid/remote; git config core.sshCommand ~/hang
        git config remote.origin.promisor true");
    Hang::install(&fixture).cancel(fixture.repo.resolve(&"1".repeat(40))).await;
    assert_eq!(promptly(fixture.repo.resolve("HEAD")).await.unwrap(), Some(fixture.oid("HEAD")));
}

#[tokio::test]
async fn a_cancelled_ref_update_does_not_take_effect_after_the_next_read() {
    let fixture = Fixture::new("save").await;
    let commits = [fixture.oid("HEAD~"), fixture.oid("HEAD")];
    let name = "refs/ralph/a";
    for commit in commits.iter().cycle().take(20) {
        cancel_at_await(1, fixture.repo.set_ref(name, commit)).await;
        let read = fixture.repo.resolve(name).await.unwrap();
        assert!(fixture.repo.swap_ref(name, read.as_ref(), read.as_ref()).await.unwrap());
    }
    assert_no_locks(&fixture);
}

#[tokio::test]
async fn a_checkout_that_is_cancelled_at_any_await_does_not_disturb_the_next() {
    let fixture = Fixture::new("echo 1 >a").await;
    let (head, other) =
        (fixture.oid("HEAD"), fixture.commit_on("HEAD", "echo 2 >a; mkdir d; touch d/b"));
    let mut worktree = fixture.worktree().await;
    for count in 1.. {
        let finished = cancel_at_await(count, worktree.checkout(&other, None)).await;
        promptly(fixture.reset(&mut worktree)).await;
        assert_eq!(fixture.names(&worktree), "a", "await {count}");
        assert_eq!(fixture.sh("cat ../state/private/w/head"), head.as_str(), "await {count}");
        if finished {
            break;
        }
    }
}

#[tokio::test]
async fn a_snapshot_that_is_cancelled_at_any_await_does_not_disturb_the_next() {
    let fixture = Fixture::new("echo 1 | tee a gone").await;
    let mut worktree = fixture.worktree().await;
    for is_cold in [false, true] {
        for count in 1.. {
            fixture.agent(
                &worktree,
                "echo 2 >a; touch -t 200101010000 a; rm gone; mkdir d; touch d/b",
            );
            if is_cold {
                worktree = fixture.open("w").await;
            }
            let finished = cancel_at_await(count, worktree.snapshot()).await;
            assert_eq!(
                promptly(fixture.work(&mut worktree)).await,
                "M a, A d/b, D gone",
                "{count}"
            );
            worktree.checkout(&fixture.oid("HEAD"), None).await.unwrap();
            if finished {
                break;
            }
        }
    }
}

#[tokio::test]
async fn an_edited_ignore_file_still_counts_after_a_cancelled_snapshot() {
    let fixture = Fixture::new("touch .gitignore").await;
    let mut worktree = fixture.worktree().await;
    for count in 1.. {
        fixture.agent(&worktree, "touch built.o");
        assert_eq!(fixture.work(&mut worktree).await, "A built.o");
        fixture.agent(&worktree, "echo '*.o' >.gitignore");
        let finished = cancel_at_await(count, worktree.snapshot()).await;
        assert_eq!(promptly(fixture.work(&mut worktree)).await, "M .gitignore", "await {count}");
        worktree.checkout(&fixture.oid("HEAD"), None).await.unwrap();
        if finished {
            break;
        }
    }
}

/// Drops `call` when it has had to wait `count` times. Returns whether it finished before that.
async fn cancel_at_await(mut count: usize, call: impl Future) -> bool {
    let mut call = std::pin::pin!(call);
    std::future::poll_fn(|context| {
        let finished = call.as_mut().poll(context).is_ready();
        count -= 1;
        if finished || count == 0 { finished.into() } else { std::task::Poll::Pending }
    })
    .await
}
