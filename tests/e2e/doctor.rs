//! `doctor`, with stand-ins that answer as the real agents do in `contract`.

use std::fs;

use crate::support::*;

/// Each notes its call, and is logged in once `$SCRATCH/login` exists.
const AGENTS: [(&str, &str); 4] = [
    (
        "claude",
        r#"[ "$1" = --version ] && exec echo '2.1.358 (Claude Code)'
        printf '{\n  "loggedIn": %s\n}\n' $IN; $IN"#,
    ),
    (
        "codex",
        r#"[ "$1" = --version ] && exec echo 'codex-cli 0.177.3'
        $IN && exec echo 'Logged in using ChatGPT' >&2; echo 'Not logged in' >&2; exit 1"#,
    ),
    (
        "opencode",
        r#"[ "$1" = --version ] && exec echo 1.19.5
        echo opencode/big-pickle; if $IN; then echo anthropic/claude-haiku; fi"#,
    ),
    (
        "pi",
        r#"exec >&2; [ "$1" = --version ] && exec echo 0.73.1
        $IN && exec printf 'provider   model  context\nanthropic  haiku  200K\n'
        echo 'No models available. Use /login'"#,
    ),
];

fn world_with(names: &[&str]) -> World {
    let world = World::new();
    for (name, script) in AGENTS.iter().filter(|(name, _)| names.contains(name)) {
        let prelude = r#"echo "${0##*/} $*" >>"$SCRATCH/calls"
            IN=false; [ -e "$SCRATCH/login" ] && IN=true"#;
        world.program(name, &format!("{prelude}\n{script}"));
    }
    world
}

fn log_in(world: &World) -> &World {
    world.write(world.scratch().join("login"), "")
}

/// The findings, which must fit their schema and agree with the exit code.
struct Findings(Vec<Value>);

#[track_caller]
fn doctor(world: &World) -> Findings {
    read(world.ralph("doctor --json"))
}

#[track_caller]
fn read(output: Output) -> Findings {
    let diagnosis = output.json();
    assert_fits("doctor", &diagnosis);
    let findings = diagnosis["findings"].as_array().unwrap().clone();
    let is_ok = findings.iter().all(|it| it["level"] != "problem");
    assert_eq!(diagnosis["ok"], is_ok);
    output.code(i32::from(!is_ok));
    Findings(findings)
}

impl Findings {
    /// The finding about the agent or the subject `label` that is at `level` and says `text`.
    #[track_caller]
    fn has(&self, label: &str, level: &str, text: &str) -> &Value {
        let is_it = |it: &&Value| {
            let said = format!("{} {}", it["message"], it["mend"]);
            let own = if it["name"].is_null() { &it["subject"] } else { &it["name"] };
            own == label && it["level"] == level && said.contains(text)
        };
        let found = self.0.iter().find(is_it);
        found.unwrap_or_else(|| panic!("no {level} of {label} says {text:?}: {:#}", json!(self.0)))
    }
}

#[test]
fn a_sound_machine_has_no_problem_and_is_left_as_it_was() {
    let world = world_with(&["claude", "codex", "opencode", "pi"]);
    let found = doctor(log_in(&world));
    for (name, version) in
        [("claude", "2.1.358"), ("codex", "0.177.3"), ("opencode", "1.19.5"), ("pi", "0.73.1")]
    {
        let agent = found.has(name, "ok", "logged in");
        assert_eq!(
            [&agent["version"], &agent["path"]],
            [&json!(version), &json!(world.bin().join(name))]
        );
        assert_eq!(agent["logged_in"], true);
    }
    found.has("agent", "note", "a run would use claude");
    found.has("git", "ok", "bin/git");
    found.has("settings", "ok", "config.toml");
    found.has("state", "ok", "the first run makes");
    found.has("database", "ok", "none yet");
    found.has("supervisor", "ok", "not running");
    assert!(
        ["disk", "containment"]
            .iter()
            .all(|subject| found.0.iter().any(|it| it["subject"] == *subject))
    );

    let mut calls = world.notes("calls");
    calls.sort();
    assert_eq!(
        calls.join(", "),
        "claude --version, claude auth status --json, codex --version, codex login status, \
         opencode --version, opencode models, pi --list-models, pi --version"
    );
    world.ralph("doctor").success().says("✓ claude 2.1.358").says("No problems");
    assert!(!world.state().path().exists());
    assert_eq!(fs::read_dir(world.root().join("tmp")).unwrap().count(), 0);
    world.await_no_leftovers();
}

#[test]
fn opencode_2_is_asked_without_its_service_and_a_later_major_is_a_warning() {
    let world = World::new();
    let release = |version: &str| {
        let script = format!(
            r#"[ "$1" = --version ] && exec echo 'opencode v{version}'
            [ "$*" = 'models --standalone' ] && echo anthropic/claude-haiku"#
        );
        world.program("opencode", &script);
    };
    release("2.2.5");
    assert_eq!(doctor(&world).has("opencode", "ok", "logged in")["version"], "2.2.5");
    release("3.0.0");
    doctor(&world).has("opencode", "warning", "Ralph does not know");
    doctor(&world).has("opencode", "warning", "npm install -g @opencode/cli@2.");
}

#[test]
fn a_missing_login_matters_as_much_as_its_agent_does() {
    let world = world_with(&["claude", "codex", "opencode", "pi"]);
    let found = doctor(&world);
    assert_eq!(found.has("claude", "problem", "claude auth login")["logged_in"], false);
    found.has("codex", "note", "not logged in");
    found.has("pi", "note", "not logged in");
    // Its free models need no login.
    assert_eq!(found.has("opencode", "note", "did not tell")["logged_in"], Value::Null);
    world.ralph("doctor").code(1).says("✗ claude").says("→ log in with").says("1 problem");

    world.set("providers", ["claude", "codex"]).env("CODEX_API_KEY", "hunter2-hunter2");
    let found = doctor(&world);
    found.has("claude", "warning", "not logged in");
    found.has("codex", "ok", "the key in CODEX_API_KEY");
    world.ralph("doctor").success().says("claude, then codex").never_says("hunter2");

    world.set("reviewer", "pi");
    doctor(&world).has("pi", "problem", "/login");
}

#[test]
fn a_login_is_judged_for_the_vendor_in_use() {
    let world = world_with(&["codex", "opencode"]);
    world.write(world.home().join(".codex/config.toml"), "model_provider = 'mine'\n");
    doctor(&world).has("codex", "warning", "did not tell");

    log_in(&world).set("provider", "opencode").set("model", "openai/gpt");
    doctor(&world).has("opencode", "problem", "not logged in");
    world.set("model", "anthropic/claude-haiku");
    doctor(&world).has("opencode", "ok", "logged in");
}

#[test]
fn agents_that_are_not_driven_are_named_and_never_run() {
    let world = World::new();
    for name in ["gemini", "cursor-agent", "mine"] {
        world.program(name, "signal ran");
    }
    let found = doctor(&world);
    found.has("agent", "problem", "none of claude, codex, opencode, pi is on PATH");
    found.has("claude", "note", "npm install -g @anthropic-ai/claude-code");
    found.has("gemini", "note", "config set bindings.gemini");
    found.has("cursor", "note", "config set bindings.cursor");

    world.set("bindings.mine.type", "plain-stdout").set("bindings.mine.binary", "mine");
    doctor(&world).has("agent", "problem", "config set provider mine");
    doctor(world.set("provider", "mine")).has("mine", "ok", "was not run");
    doctor(world.set("bindings.mine.binary", "gone")).has(
        "mine",
        "problem",
        "`gone` is not on PATH",
    );
    doctor(world.set("provider", "clod")).has("clod", "problem", "no provider called");
    assert!(!world.signalled("ran"));
}

#[test]
fn an_agent_that_fails_or_hangs_is_a_problem_and_leaves_nothing_running() {
    let world = World::new();
    world.env("API_TOKEN", "hunter2-hunter2");
    world.program("claude", r#"printf '\033[31mnode: not found %s\n' "$API_TOKEN" >&2; exit 127"#);
    doctor(&world).has("claude", "problem", "--version` failed: node: not found");
    world.ralph("doctor").never_says("hunter2").never_says("\x1b");

    world.set("check_timeout", "1s").program("claude", "setsid hang & hang");
    doctor(&world).has("claude", "problem", "did not answer within 1s");
    world.await_no_leftovers();
}

#[test]
fn git_must_be_there_and_new_enough_where_there_is_a_repository() {
    let world = World::new();
    world.program("git", "echo git version 2.37.1");
    doctor(&world).has("git", "problem", "install git 2.38");
    fs::remove_file(world.bin().join("git")).unwrap();
    doctor(&world).has("git", "problem", "not on PATH");

    // A world may lie within this project's own repository.
    let outside = tempfile::tempdir().unwrap();
    let found = read(world.command("doctor --json").dir(outside.path()).run());
    found.has("git", "warning", "not on PATH");
    found.has("git", "note", "in place");
}

#[test]
fn each_mistake_in_the_settings_is_a_problem_and_the_rest_is_still_looked_at() {
    let world = world_with(&["claude"]);
    log_in(&world).set("max_paralel", 2).set("turn_timeout", "soon");
    let found = doctor(&world);
    found.has("settings", "problem", "did you mean `max_parallel`?");
    found.has("settings", "problem", "config.toml:3: `turn_timeout`");
    found.has("settings", "note", "assume the defaults");
    found.has("claude", "ok", "logged in");

    world.set("max_paralel", Value::Null).set("turn_timeout", Value::Null);
    let found =
        doctor(world.set("notify.webhook", "http://127.0.0.1/hook").set("sandbox.enabled", false));
    found.has("settings", "warning", "install curl");
    found.has("containment", "warning", "`sandbox.enabled` is off");
}

#[test]
fn a_checkout_that_agents_may_write_is_a_warning() {
    let world = World::new();
    let level = if ralph_agent_pty::containment().is_ok() { "ok" } else { "warning" };
    doctor(&world).has("containment", level, "agents");
    doctor(world.set("sandbox.write", "..")).has("containment", "warning", "agents");
}

#[test]
fn stored_settings_count_with_or_without_a_supervisor() {
    let world = world_with(&["claude", "codex", "pi"]);
    log_in(&world).ralph("config set provider codex").success();
    let found = doctor(&world);
    found.has("agent", "note", "would use codex");
    found.has("supervisor", "ok", &format!("pid {}", world.supervisor_pid()));

    world.ralph("config set --project provider pi").success();
    world.ralph("service stop").success();
    let before = fs::read(world.state().path().join("ralph.db")).unwrap();
    let found = doctor(&world);
    found.has("agent", "note", "would use pi");
    found.has("database", "ok", "0 plans of 1 project");
    assert_eq!(world.try_supervisor_pid(), None);
    assert!(before == fs::read(world.state().path().join("ralph.db")).unwrap());
}

#[test]
fn it_tells_of_a_plan_that_a_crash_left_and_of_an_agent_that_was_refused() {
    let world = World::new();
    world.plan("- Greet").agent("signal started; hang").set("providers", ["locked", "sh"]);
    world.named_agent("locked", "echo 'Error: 401 Unauthorized: invalid API key'; exit 1");
    world.ralph("run plan.md --background").success();
    world.await_signal("started").await_event("provider.disabled");
    let found = doctor(world.kill_supervisor());
    found.has("supervisor", "warning", "holds up 1 active plan");
    found.has("locked", "warning", "401");
}

#[test]
fn a_state_directory_or_a_database_that_cannot_be_used_is_a_problem() {
    let world = World::new();
    let (database, junk) = (world.state().path().join("ralph.db"), "not a database".repeat(99));
    doctor(world.write(&database, &junk)).has("database", "problem", "backups");
    assert_eq!(world.read(&database), junk);

    fs::remove_file(&database).unwrap();
    let newer = "CREATE TABLE refinery_schema_history (version); \
                 INSERT INTO refinery_schema_history VALUES (999)";
    rusqlite::Connection::open(&database).unwrap().execute_batch(newer).unwrap();
    doctor(&world).has("database", "problem", "upgrade Ralph");

    world.env("RALPH_STATE_DIR", world.path("README.md/state"));
    doctor(&world).has("state", "problem", "README.md is a file");
    world.sh("mkdir -m 1777 ../shared");
    world.env("RALPH_STATE_DIR", world.root().join("shared"));
    doctor(&world).has("state", "problem", "shared with other users");
}
