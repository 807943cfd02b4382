//! The layers of settings, and `config`.

use crate::support::{Value, World, json};

/// The value and the origin of `key`, as `config show` with these arguments gives them.
#[track_caller]
fn shown(world: &World, args: &str, key: &str) -> (Value, String) {
    let shown = world.ralph(&format!("config show --json {args}")).success().json();
    let entry = shown["settings"].as_array().unwrap().iter().find(|it| it["key"] == key).unwrap();
    (entry["value"].clone(), entry["origin"].as_str().unwrap().into())
}

#[test]
fn each_layer_overrides_the_last() {
    let world = World::new();
    // `-C` is read instead of the usual file, which has this key.
    world.env("RALPH_SANDBOX__WRITE", world.scratch());
    let file = |name: &str, text: &str| _ = world.write(world.home().join(name), text);
    let check = |layer: &str| format!("echo {layer} >>$SCRATCH/ran");
    let line = |layer: &str| format!("checks = '{}'", check(layer));
    // What a run's project check prints tells which layer was in force.
    let mut runs = 0;
    let mut expect = |layer: &str, front_matter: &str, args: &str| {
        runs += 1;
        let plan = format!("{front_matter}- Step `id: s{runs}` `run: touch {runs}`");
        world.plan(&plan).write(world.scratch().join("ran"), "");
        world.ralph(&format!("run plan.md {args}")).success();
        let mut ran = world.notes("ran");
        ran.dedup();
        assert_eq!(ran.join(" "), layer);
    };

    expect("", "", "");
    world.ralph(["config", "set", "checks", &check("user-database")]).success();
    expect("user-database", "", "");
    world.set("checks", check("usual-file"));
    expect("usual-file", "", "");

    file("c.toml", &line("config-file"));
    let mut args = String::from("-C ../home/c.toml");
    expect("config-file", "", &args);
    file("u.toml", &line("user-file"));
    args += " --user-config-file ../home/u.toml";
    expect("user-file", "", &args);

    world.ralph(["config", "set", "--project", "checks", &check("project-database")]).success();
    expect("project-database", "", &args);
    file("c.toml", &format!("projects.{:?}.{}", world.checkout(), line("section")));
    expect("section", "", &args);
    file("p.toml", &line("project-file"));
    args += " --project-config-file ../home/p.toml";
    expect("project-file", "", &args);

    let front_matter = format!("---\nralph:\n  checks: {}\n---\n", check("plan"));
    expect("plan", &front_matter, &args);
    world.env("RALPH_CHECKS", check("variable"));
    expect("variable", &front_matter, &args);
    expect("flag", &front_matter, &format!("{args} --set 'checks={}'", check("flag")));
    // A flag stays with its plan.
    expect("flag", &front_matter, &args);
}

#[test]
fn the_check_flag_adds_to_the_checks() {
    let world = World::new();
    world.plan("- Step `id: a`").agent("touch a").set("checks", "signal from-file");
    world.ralph("run plan.md --check 'signal from-flag'").success();
    assert!(world.signalled("from-file") && world.signalled("from-flag"));
}

#[test]
fn a_pool_on_the_command_line_beats_the_files_provider() {
    let world = World::new();
    world.plan("- Step `id: a`").agent("touch a");
    world.named_agent("first", "touch a").named_agent("second", "touch a");
    world.ralph("run plan.md --provider First,second").success();
    assert_eq!(world.task("a")["provider"], "first");
}

#[test]
fn set_and_unset_outlive_the_supervisor() {
    let world = World::new();
    assert_eq!(shown(&world, "", "max_parallel"), (json!(4), "default".into()));
    world.ralph("config set max_parallel 2").success();
    world.ralph("config set --project max-parallel 3").success();
    world.ralph("service stop").success();
    assert_eq!(shown(&world, "", "max_parallel"), (json!(3), "project database".into()));

    world.ralph("config set max_parallel 0").code(2).says("from 1 to 1024");
    world.ralph("config unset max_paralel").code(2).says("did you mean `max_parallel`?");
    world.ralph("config unset --project max_parallel").success();
    assert_eq!(shown(&world, "", "max_parallel"), (json!(2), "user database".into()));
}

#[test]
fn a_projects_settings_reach_no_other_project() {
    let world = World::new();
    world.ralph("config set --project model mine").success();
    world.sh("git init --quiet ../other && git -C ../other commit --quiet --allow-empty -m Other");
    world.ralph("config show").success().says("\"mine\"");
    world.command("config show").dir("../other").run().success().never_says("\"mine\"");
}

#[test]
fn only_init_stores_a_project_file() {
    let world = World::new();
    let flag = "--project-config-file ralph.toml";
    world.write("ralph.toml", "max_attempts = 5");
    assert_eq!(shown(&world, flag, "max_attempts"), (json!(5), "ralph.toml".into()));
    assert_eq!(shown(&world, "", "max_attempts").0, 3);

    world.ralph(&format!("--init {flag}")).success().never_says("overwrites");
    world.write("ralph.toml", "max_attempts = 6");
    world.ralph(&format!("--init {flag}")).success().says("overwrites").says("max_attempts: 5 → 6");
    assert_eq!(shown(&world, "", "max_attempts"), (json!(6), "project database".into()));
}

#[test]
fn show_hides_a_secret_that_the_agent_gets() {
    let world = World::new();
    world.plan("- Step `id: a`").agent("echo $API_KEY >$SCRATCH/key; touch a");
    world.set("bindings.sh.env.API_KEY", "hunter2-hunter2");
    for args in ["config show", "config show --json"] {
        world.ralph(args).success().says("bindings.sh.env.API_KEY").never_says("hunter2");
    }
    world.ralph("run plan.md").success();
    assert_eq!(world.notes("key"), ["hunter2-hunter2"]);
}

#[test]
fn wrong_settings_stop_a_run_before_anything_starts() {
    let world = World::new();
    world.plan("- Step").agent("touch a");
    world.write("c.toml", "\u{feff}# Mine\r\nmax_paralel = 2\r\n");
    let wrong_file = world.ralph("run plan.md -C c.toml").code(2);
    wrong_file.says("c.toml:2: `max_paralel`").says("did you mean `max_parallel`?");
    world.ralph("run plan.md -C gone.toml").code(2).says("gone.toml: no such settings file");
    world.ralph("run plan.md --budget nan").code(2).says("budget");
    world.ralph("run plan.md --copy ../secret").code(2).says("leaves the project");
    let wrong_variable = world.command("run plan.md").env("RALPH_TURN_TIMEOUT", "soon").run();
    wrong_variable.code(2).says("RALPH_TURN_TIMEOUT").says("no duration");
    assert_eq!(world.try_supervisor_pid(), None);

    world.command("run plan.md").env("RALPH_SOMETHING_ELSE", "x").run().success();
}

#[test]
fn a_plan_cannot_turn_the_sandbox_off() {
    let world = World::new();
    world.plan("---\nralph:\n  sandbox:\n    enabled: false\n---\n- Step").agent("touch a");
    for command in ["plan check plan.md", "run plan.md"] {
        world.ralph(command).code(2).says("plan.md:3: `sandbox`: a plan may not set this");
    }
    assert!(world.turns().is_empty());
}

/// The settings' schema lists the agents by itself, as it may not use the providers' table.
#[test]
fn every_shipped_agent_is_a_binding_type() {
    let world = World::new();
    let agents: Vec<_> = ralph_provider::shipped().collect();
    let types = format!("last-message-file, acp, {}", agents.join(", "));
    world.ralph("config set bindings.mine.type gemini").code(2).says(&types);
}
