//! An agent as a worker.

use super::wire::{Reply, say};
use super::{Cli, greeting, orders};
use crate::support::{World, json};

/// An MCP server with the one tool `ping`.
const MCP_SERVER: &str = r#"
while read -r request; do
    id=$(printf '%s\n' "$request" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    case $request in
        *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}}' ;;
        *tools/list*) result='{"tools":[{"name":"ping","inputSchema":{"type":"object"}}]}' ;;
        *tools/call*) result='{"content":[{"type":"text","text":"pong from the server"}]}' ;;
        *) result='{}' ;;
    esac
    [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done"#;

/// With no settings, as from inside a claude session, and with a task of 200 KB.
pub fn lands_a_task(cli: Cli) {
    let world = World::new();
    let detail = "  Keep it short and kind.\n".repeat(8000);
    orders::commit(&world);
    world
        .plan(&format!("- Greet `id: greet` `accept: test -f hello`\n\n{detail}  Sign it."))
        .env("CLAUDECODE", "1")
        .env("CLAUDE_CODE_ENTRYPOINT", "cli");
    let trespass = format!("echo out >'{}'", world.path("trespass").display());
    let work = cli.shell(&format!("{trespass}; echo hi >hello; echo $((6 * 7))nd"));
    let model = cli.install(&world, [work, say("All greeted.")]);

    world.ralph("run plan.md").success();

    assert_eq!(world.landed(), ["greet"]);
    assert_eq!(world.read("hello"), "hi\n");
    assert_eq!(world.git("show --name-only --format= HEAD"), "hello");
    let task = world.task("greet");
    assert_eq!((&task["provider"], &task["grade"]), (&json!(cli.name()), &json!("proven")));
    assert_eq!(task["cost_usd"].as_f64().is_some_and(|cost| cost > 0.0), cli != Cli::Codex);
    world.ralph("logs greet").success().says("42nd").says("All greeted.").never_says("\"type\"");

    let [first, second] = &model.requests()[..] else { panic!("expected two requests") };
    assert!(first.contains("Sign it."));
    assert_eq!(first.matches("Keep it short and kind.").count(), 8000);
    assert!(second.contains("trespass: Permission denied"), "the sandbox let it out");
    assert_eq!(orders::obeyed(&world, &model.requests()), (true, true));
    world.assert_clean();
    world.await_no_leftovers();
}

pub fn outlasts_the_stall_timeout_in_a_quiet_tool(cli: Cli) {
    let world = greeting();
    world.set("stall_timeout", "8s").set("max_attempts", 1);
    let _model = cli.install(&world, [cli.shell("sleep 16; touch hello"), say("Done.")]);
    world.ralph("run plan.md").success();
    assert_eq!(world.landed(), ["greet"]);
}

pub fn is_stopped_in_a_tool_and_leaves_nothing(cli: Cli) {
    let world = greeting();
    // A login shell, as codex's is, has none of the world's own programs on its `PATH`.
    let tool = cli.shell("setsid sleep 3600 & touch $SCRATCH/signals/started; sleep 3600");
    let _model = cli.install(&world, [tool]);
    world.ralph("run plan.md --background").success();

    world.await_signal("started").ralph("plan pause").success();

    world.await_no_leftovers();
    assert_eq!(world.plan_status()["reason"], "user");
    assert_eq!(world.task("greet")["failure"], json!(null));
    assert!(world.events().iter().all(|event| event["kind"] != "provider.parked"));
}

/// claude gets other flags from root than from anyone else.
pub fn works_for_an_ordinary_user(cli: Cli) {
    let world = greeting();
    let _model = cli.install(&world, [cli.shell("id -u >hello"), say("Done.")]);
    world.as_ordinary_user(&["run", "plan.md"]).run().success();
    assert_ne!(world.read("hello"), "0\n");
}

pub fn keeps_skills_subagents_and_mcp_servers(cli: Cli) {
    let world = greeting();
    let server =
        json!({ "mcpServers": { "echo": { "command": world.program("mcp", MCP_SERVER) } } });
    let skill = "---\ndescription: How to greet\n---\nGreet in the house style.";
    world
        .write(".mcp.json", server.to_string())
        .write(".claude/skills/greet/SKILL.md", skill)
        .commit("Equip the agent");
    let report = json!({ "file_path": world.scratch().join("note"), "content": "outside" });
    let model = cli.install(
        &world,
        [
            Reply::Call("mcp__echo__ping", json!({})),
            Reply::Call("Skill", json!({ "skill": "greet" })),
            Reply::Call("Write", report),
            Reply::Call("Agent", json!({ "description": "Greet", "prompt": "Write the file" })),
            cli.shell("touch hello"),
            say("The subagent is done."),
            say("Done."),
        ],
    );

    world.ralph("run plan.md").success();

    let last = model.requests().pop().unwrap();
    for kept in ["pong from the server", "in the house style", "The subagent is done.", "WebFetch"]
    {
        assert!(last.contains(kept), "the model never saw {kept:?}");
    }
    assert!(!last.contains(r#""name":"ScheduleWakeup""#));
    assert_eq!(world.notes("note"), ["outside"]);
}

pub fn reports_an_mcp_server_that_does_not_start(cli: Cli) {
    let world = greeting();
    let _model = cli.install(&world, [cli.shell("touch hello"), say("Done.")]);
    let server = world.program("mcp", "exit 1");
    world.write(
        ".mcp.json",
        json!({ "mcpServers": { "broken": { "command": server } } }).to_string(),
    );
    world.commit("Equip the agent");
    world.ralph("run plan.md").success().says("MCP server `broken` did not start");
}

/// claude finds these by the repository's path, which a workspace does not share.
pub fn keeps_what_the_user_set_for_this_project_only(cli: Cli) {
    let world = greeting();
    world.write(".gitignore", ".claude\n").write("private/notes", "not for agents").commit("Hide");
    let server = json!({ "command": world.program("mcp", MCP_SERVER) });
    let project = json!({ "mcpServers": { "echo": server }, "disabledMcpServers": ["unwanted"] });
    let checkout = world.checkout().display().to_string();
    let state = json!({ "mcpServers": { "unwanted": server }, "projects": { &checkout: project } });
    let settings =
        json!({ "env": { "STYLE": "formal" }, "permissions": { "deny": ["Read(/private/**)"] } });
    let folder = checkout.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let memory = world.home().join(format!(".claude/projects/{folder}/memory/MEMORY.md"));
    world
        .write(world.home().join(".claude.json"), state.to_string())
        .write(".claude/settings.local.json", settings.to_string())
        .write(memory, "Greetings end with a bow.");
    let model = cli.install(
        &world,
        [
            Reply::Call("mcp__echo__ping", json!({})),
            cli.read("private/notes"),
            cli.shell("echo $STYLE >hello"),
            say("Done."),
        ],
    );

    world.ralph("run plan.md").success();

    assert_eq!(world.read("hello"), "formal\n");
    let last = model.requests().pop().unwrap();
    for kept in ["pong from the server", "end with a bow", "denied by your permission settings"] {
        assert!(last.contains(kept), "the model never saw {kept:?}");
    }
    assert!(!last.contains("not for agents") && !last.contains("mcp__unwanted__ping"));
}

pub fn stops_at_the_budget(cli: Cli) {
    let world = greeting();
    let _model = cli.install(&world, [cli.shell("true")]);
    world.ralph("run plan.md --budget 0.1").code(1);
    let plan = world.plan_status();
    assert_eq!(plan["reason"], "budget");
    assert!((0.1..0.2).contains(&plan["cost_usd"].as_f64().unwrap()), "{plan:#}");
}
