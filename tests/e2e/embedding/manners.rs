//! What the library must leave alone in the process that holds it.

use std::{env, fs};

use ralph_orch::{Engine, Environment};

use super::{block_on, maker, submission, task};
use crate::support::World;

const NAME: &str = "embedding::manners::it_prints_nothing_catches_no_signal_and_reads_no_settings";

/// It runs itself again in a world, so that the process which it looks at does nothing else.
#[test]
fn it_prints_nothing_catches_no_signal_and_reads_no_settings() {
    if let Some(state) = env::var_os("EMBEDDED_STATE") {
        return block_on(async {
            let before = caught_signals();
            println!("<");
            eprintln!("<");
            let engine = Engine::builder(state).agent("maker", maker).open().await.unwrap();
            let env = Environment::from_os(env::vars_os());
            let project = engine.project(".", env).await.unwrap();
            project.run(submission([task("a").accept("echo out; echo err >&2")])).await.unwrap();
            engine.shutdown().await;
            println!(">");
            eprintln!(">");
            assert_eq!(caught_signals(), before);
        });
    }
    let world = World::new();
    world.set("checks", ["false"]).env("RALPH_PROVIDER", "nobody");
    world.env("EMBEDDED_STATE", world.root().join("engine"));
    let itself = env::current_exe().unwrap();
    let command = world.command(["--exact", NAME, "--nocapture"]).program(itself.to_str().unwrap());
    let output = command.spawn().finish().success();
    assert!(output.stdout.contains("<\n>\n"), "{}", output.stdout);
    assert_eq!(output.stderr, "<\n>\n");
    assert_eq!(world.landed(), ["a"]);
    assert!(!world.root().join("state").exists());
}

fn caught_signals() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find(|line| line.starts_with("SigCgt")).unwrap().to_owned()
}
