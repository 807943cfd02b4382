//! Notifications: who is told, what they get, and that nobody waits for them.

use crate::support::*;

fn world_with_one_task() -> World {
    let world = World::new();
    world.plan("# Hello\n- Greet `id: greet` `accept: test -f hello`").agent("touch hello");
    world
}

#[test]
fn the_command_gets_each_event_that_needs_the_user() {
    let world = world_with_one_task();
    world
        .plan("# Hello\n- Greet $(signal injected) `id: greet` `accept: test -f hello` [approval]");
    world.set("notify.command", r#"test -f plan.md && cat >>"$SCRATCH/told""#);
    world.ralph("run plan.md --background").success();
    eventually("the first notice", || !world.notes("told").is_empty());
    world.ralph("approve greet").success();
    world.ralph("plan wait").success();
    eventually("the second notice", || world.notes("told").len() == 2);

    let told: Vec<Value> = world.notes("told").iter().map(|it| it.parse().unwrap()).collect();
    assert_eq!(told[0]["kind"], "task.ready_pending_approval");
    assert_eq!(told[0]["task"], "greet");
    assert_eq!(told[1]["kind"], "plan.done");
    let last = world.events().pop().unwrap();
    assert_eq!((&told[1]["seq"], &told[1]["message"]), (&last["seq"], &last["message"]));
    assert!(!world.signalled("injected"));
}

#[test]
fn a_target_that_hangs_delays_no_plan_no_other_target_and_no_stop() {
    let world = world_with_one_task();
    world.plan("- Greet `id: greet` `accept: test -f hello` [approval]");
    world.set("notify.command", "signal hanging; hang & hang");
    world.set("notify.desktop", true).env_remove("RALPH_NOTIFY__DESKTOP").env("DISPLAY", "none");
    world.program("notify-send", r#"echo "$*" >>"$SCRATCH/shown""#);
    world.ralph("run plan.md --background").success();
    world.await_signal("hanging").ralph("approve greet").success();
    world.ralph("plan wait").success();
    eventually("both desktop notices", || world.notes("shown").len() == 2);
    assert!(world.notes("shown")[0].contains("-- Ralph: project / plan / greet"));

    world.ralph("service stop").success();
    world.await_no_leftovers();
}

#[test]
fn a_target_that_fails_is_logged_without_its_secret() {
    let world = world_with_one_task();
    world.set("notify.command", "echo hunter2 >&2; exit 3");
    world.set("notify.webhook", "http://127.0.0.1/hunter2");
    world.ralph("run plan.md").success();
    let log = || world.read(world.state().log_file());
    eventually("both warnings", || {
        log().contains("notify.command: /bin/sh ended with exit status: 3")
            && log().contains("notify.webhook: cannot run curl")
    });
    assert!(!log().contains("hunter2"));
}

mod contract {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::TcpListener;

    use super::*;

    #[test]
    #[ignore = "needs curl: cargo xtask contract"]
    fn the_webhook_gets_json_that_pings_nobody() {
        let world = world_with_one_task();
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        world.link("curl");
        world.set("notify.webhook", format!("http://{}/hook/[1]", server.local_addr().unwrap()));
        world.agent(
            r#"report '{"status": "blocked", "summary": "<!channel> @everyone \"a\\b\" é"}'"#,
        );
        world.ralph("run plan.md --no-wait").code(1);

        server.set_nonblocking(true).unwrap();
        let mut accepted = None;
        eventually("a post", || {
            accepted = server.accept().ok();
            accepted.is_some()
        });
        let (mut stream, _) = accepted.unwrap();
        let mut reader = BufReader::new(&stream);
        let head: Vec<String> = reader
            .by_ref()
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty())
            .collect();
        assert_eq!(head[0], "POST /hook/[1] HTTP/1.1");
        assert!(head.contains(&"Content-Type: application/json".into()), "{head:?}");
        let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap();
        let post: Value = serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
        let (slack, discord) = (post["text"].as_str().unwrap(), post["content"].as_str().unwrap());
        assert!(slack.contains("&lt;!channel&gt; @\u{200b}everyone \"a\\b\" é"), "{slack}");
        assert!(discord.contains("<!channel> @\u{200b}everyone"), "{discord}");
        assert!(world.processes().iter().any(|process| process.command == "curl -q --config -"));
        stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
    }
}
