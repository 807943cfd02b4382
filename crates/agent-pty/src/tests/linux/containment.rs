//! What a contained child can and cannot write.

use std::fs;

use crate::tests::Fixture;
use crate::{Ending, Spawn, SpawnError, containment};

/// A fixture where `a`, `b` and `file` are writable, and `home` is not. `None` if the kernel cannot
/// contain, after checking that no child starts uncontained instead.
async fn fixture() -> Option<Fixture> {
    let fixture = Fixture::new().await;
    fixture.run(fixture.sh("mkdir a b home; echo mine >home/notes; : >file")).await;
    if containment().is_ok() {
        return Some(fixture);
    }
    let refusal = fixture.launcher.spawn(contained(&fixture, "true"));
    assert!(matches!(refusal, Err(SpawnError::Containment(_))));
    None
}

fn contained(fixture: &Fixture, script: &str) -> Spawn {
    let writable = ["a", "b", "file", "missing"].map(|name| fixture.path(name));
    Spawn { writable: Some(writable.into()), ..fixture.sh(script) }
}

#[tokio::test]
async fn ordinary_work_goes_on() {
    let Some(fixture) = fixture().await else { return };
    let script = "set -e; cat home/notes >a/x; echo more >>file; : >file
        ln a/x b/linked; ln -s x a/pointer; mkfifo a/fifo
        mkdir a/d; echo x >a/d/f; stat -c %i a/d/f; mv a/d b/; stat -c %i b/d/f; rm -r b/d
        : >/dev/null; : >/dev/tty; : >/dev/stderr; : >>/dev/stdout; : <>/dev/ptmx
        stty size </dev/tty >&2; [ ! -w /dev/shm ] || rm \"$(mktemp -p /dev/shm)\"
        sleep 600 & kill $!";
    let (ending, run) = fixture.run(contained(&fixture, script)).await;
    assert_eq!(ending, Ending::Exited(0), "{}", run.terminal());
    let inodes = run.stdout();
    let (before, after) = inodes.split_once('\n').unwrap();
    assert_eq!(before, after.trim(), "`mv` had to copy");
}

#[tokio::test]
async fn nothing_else_can_be_changed() {
    let Some(fixture) = fixture().await else { return };
    for attempt in [
        "echo x >>home/notes",
        ": >home/notes",
        "rm home/notes",
        "mv home/notes a/",
        "ln home/notes a/hard",
        "ln -s ../home/notes a/soft; echo x >a/soft",
        "mkdir home/new",
        "mkdir missing",
        "setsid -w env -i /bin/sh -c 'echo x >home/new'",
        "mknod a/null c 1 3",
    ] {
        let (ending, _) = fixture.run(contained(&fixture, attempt)).await;
        assert!(matches!(ending, Ending::Exited(1..126)), "{attempt}: {ending:?}");
    }
    assert_eq!(fs::read_to_string(fixture.path("home/notes")).unwrap(), "mine\n");
    assert_eq!(
        fixture.run(fixture.sh("echo x >home/new")).await.0,
        Ending::Exited(0),
        "uncontained"
    );
}

#[tokio::test]
async fn a_worker_cannot_signal_its_keeper_or_its_supervisor() {
    use landlock::{CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
    let Some(fixture) = fixture().await else { return };
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let refused = if strict.scope(Scope::Signal).is_ok() { 1 } else { 0 };
    for target in ["$PPID".to_owned(), std::process::id().to_string()] {
        let script = format!("kill -0 {target}");
        assert_eq!(fixture.run(fixture.sh(&script)).await.0, Ending::Exited(0));
        assert_eq!(fixture.run(contained(&fixture, &script)).await.0, Ending::Exited(refused));
    }
}

#[tokio::test]
async fn a_contained_child_is_watched_like_any_other() {
    let Some(fixture) = fixture().await else { return };
    let (ending, _) = fixture.run(contained(&fixture, "echo 'Sure?'; read _ </dev/tty")).await;
    assert_eq!(ending, Ending::Prompted { prompt: "Sure?".into() });
}

#[tokio::test]
async fn a_hidden_file_cannot_be_read_linked_or_reached_through_a_link() {
    let Some(fixture) = fixture().await else { return };
    fixture.run(fixture.sh("mkdir home/keys; echo secret >home/keys/id; ln -s home pointer")).await;
    let script = "cat home/keys/id pointer/keys/id; ln home/keys/id a/id; cat a/id; echo new >a/x; cat a/x home/notes";
    let hidden = ["home/keys", "home/absent"].map(|name| fixture.path(name)).into();
    let (_, run) = fixture.run(Spawn { hidden, ..contained(&fixture, script) }).await;
    assert_eq!(run.stdout(), "new\nmine\n");
}
