//! What a contained child can and cannot write.

use std::fs;

use crate::tests::Site;
use crate::{Ending, Spawn, SpawnError, containment};

/// A site where `a`, `b` and `file` are to be writable, and `home` is not. Where the kernel cannot
/// contain, there is none, and all that can be tested is that no child starts uncontained instead.
async fn site() -> Option<Site> {
    let site = Site::new().await;
    site.run(site.sh("mkdir a b home; echo mine >home/notes; : >file")).await;
    if containment().is_ok() {
        return Some(site);
    }
    let refusal = site.launcher.spawn(contained(&site, "true"));
    assert!(matches!(refusal, Err(SpawnError::Containment(_))));
    None
}

fn contained(site: &Site, script: &str) -> Spawn {
    let writable = ["a", "b", "file", "missing"].map(|name| site.path(name));
    Spawn { writable: Some(writable.into()), ..site.sh(script) }
}

#[tokio::test]
async fn ordinary_work_goes_on() {
    let Some(site) = site().await else { return };
    let script = "set -e; cat home/notes >a/x; echo more >>file; : >file
        ln a/x b/linked; ln -s x a/pointer; mkfifo a/fifo
        mkdir a/d; echo x >a/d/f; stat -c %i a/d/f; mv a/d b/; stat -c %i b/d/f; rm -r b/d
        : >/dev/null; : >/dev/tty; : >/dev/stderr; : >>/dev/stdout; : <>/dev/ptmx
        stty size </dev/tty >&2; [ ! -w /dev/shm ] || rm \"$(mktemp -p /dev/shm)\"
        sleep 600 & kill $!";
    let (ending, run) = site.run(contained(&site, script)).await;
    assert_eq!(ending, Ending::Exited(0), "{}", run.terminal());
    let inodes = run.stdout();
    let (before, after) = inodes.split_once('\n').unwrap();
    assert_eq!(before, after.trim(), "`mv` had to copy");
}

#[tokio::test]
async fn nothing_else_can_be_changed() {
    let Some(site) = site().await else { return };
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
        let (ending, _) = site.run(contained(&site, attempt)).await;
        assert!(matches!(ending, Ending::Exited(1..126)), "{attempt}: {ending:?}");
    }
    assert_eq!(fs::read_to_string(site.path("home/notes")).unwrap(), "mine\n");
    assert_eq!(site.run(site.sh("echo x >home/new")).await.0, Ending::Exited(0), "uncontained");
}

#[tokio::test]
async fn a_worker_cannot_signal_its_keeper_or_its_supervisor() {
    use landlock::{CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
    let Some(site) = site().await else { return };
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let refused = if strict.scope(Scope::Signal).is_ok() { 1 } else { 0 };
    for target in ["$PPID".to_owned(), std::process::id().to_string()] {
        let script = format!("kill -0 {target}");
        assert_eq!(site.run(site.sh(&script)).await.0, Ending::Exited(0));
        assert_eq!(site.run(contained(&site, &script)).await.0, Ending::Exited(refused));
    }
}

#[tokio::test]
async fn a_contained_child_is_watched_like_any_other() {
    let Some(site) = site().await else { return };
    let (ending, _) = site.run(contained(&site, "echo 'Sure?'; read _ </dev/tty")).await;
    assert_eq!(ending, Ending::Prompted { prompt: "Sure?".into() });
}
