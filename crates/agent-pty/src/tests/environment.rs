//! Tools that never ask, the usual writable places, and staying awake.

use std::fs::{self, File};
use std::io::Read;

use ralph_model::Environment;

use super::Fixture;
use crate::{AwakeGuard, Ending, Spawn, Stdout, never_ask, usual_writable};

#[tokio::test]
async fn git_neither_pages_nor_edits_nor_asks() {
    let fixture = Fixture::new().await;
    let script = "git init -q; git config user.name A; git config user.email a@example.com
        git config core.editor 'cat /dev/tty'; git config core.pager 'cat /dev/tty'
        git commit -q --allow-empty -e -m subject && git log --format=%s
        printf 'protocol=https\\nhost=example.invalid\\n' | git credential fill";
    let mut spawn = Spawn { stdout: Stdout::Pty, ..fixture.sh(script) };
    spawn.env.set("GIT_CONFIG_NOSYSTEM", "1");
    spawn.env.set("SSH_ASKPASS", "cat");
    never_ask(&mut spawn.env);
    let (ending, run) = fixture.run(spawn).await;
    assert_eq!(ending, Ending::Exited(128));
    assert!(run.terminal().contains("subject\r\n"), "{}", run.terminal());
    assert!(run.terminal().contains("terminal prompts disabled"), "{}", run.terminal());
}

#[test]
fn caches_are_writable_but_not_programs_or_settings() {
    let home = tempfile::tempdir().unwrap();
    let at = |path: &str| home.path().join(path);
    for directory in [".cargo/bin", "scratch", "tools/bin"] {
        fs::create_dir_all(at(directory)).unwrap();
    }
    let text = |path| at(path).display().to_string();
    let env: Environment = [
        ("HOME", text("")),
        ("PATH", format!("{}:{}", text(".cargo/bin"), text("tools/bin"))),
        ("TMPDIR", text("scratch")),
        ("GOCACHE", text("tools")),
        ("CCACHE_DIR", text("")),
        ("UV_CACHE_DIR", "relative".into()),
    ]
    .into_iter()
    .collect();

    let (ours, others): (Vec<_>, Vec<_>) =
        usual_writable(&env).into_iter().partition(|path| path.starts_with(home.path()));
    let expected = [
        ".cache",
        ".cargo/.package-cache",
        ".cargo/.package-cache-mutate",
        ".cargo/git",
        ".cargo/registry",
        "scratch",
    ];
    assert_eq!(ours, expected.map(at));
    assert!(others.iter().all(|path| path.ends_with("tmp")) && !others.is_empty());
    assert!(!at(".m2").exists() && !at(".npm").exists(), "an absent tool gets nothing");
}

#[tokio::test]
async fn the_inhibitor_runs_until_the_guard_is_dropped() {
    let fixture = Fixture::new().await;
    let fifo = fixture.gate().await.0;
    let script = r#"exec >"$0"; echo held; "$1"; echo released"#;
    let guard = AwakeGuard::with_inhibitor(
        &["sh", "-c", script, fifo.to_str().unwrap()],
        &fixture.sh("").env,
    );
    let mut said = File::open(&fifo).unwrap();
    said.read_exact(&mut [0; "held\n".len()]).unwrap();
    drop(guard);
    assert_eq!(std::io::read_to_string(said).unwrap(), "released\n");
}
