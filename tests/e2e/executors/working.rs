//! What reaches a worker, and what comes back.

use std::fs;

use super::{CLEAN, await_nothing_left, making};
use crate::support::{World, json};

/// Has each worker's input and output copied to `$SCRATCH/in.PID` and `out.PID`.
fn record_streams(world: &World) {
    world.behind(&format!(r#"tee "$SCRATCH/in.$$" | {CLEAN} | tee "$SCRATCH/out.$$""#));
}

fn streams(world: &World, prefix: &str) -> Vec<Vec<u8>> {
    let files = fs::read_dir(world.scratch()).unwrap().flatten();
    files
        .filter(|it| it.file_name().to_string_lossy().starts_with(prefix))
        .map(|it| fs::read(it.path()).unwrap())
        .collect()
}

#[test]
fn tasks_share_a_warm_worker_and_the_final_recheck_gets_one_where_no_agent_has_run() {
    let world = making(
        "a b",
        r#"mkdir -p built; echo $RALPH_TASK_ID >>built/cache; echo $(cat built/cache) >>"$SCRATCH/caches"
        git commit -q --allow-empty -m Mine; git log -1 --format=%ae >author; touch ignored-globally"#,
    );
    world.write(".gitignore", "built/\n").commit("Ignore the build");
    world.write(world.home().join(".config/git/ignore"), "ignored-globally\n");
    world.set("checks", [r#"echo "${PWD%%/state/*}" >>"$SCRATCH/checked""#]);
    world.ralph("run plan.md").success().says("behind `elsewhere`").never_says("nothing contains");

    assert_eq!(world.notes("caches"), ["a", "a b"]);
    assert_eq!(world.git("show --name-only --format= HEAD~"), "a\nauthor");
    assert_eq!(world.read("author"), "user@example.com\n");
    let mut checked = world.notes("checked");
    let recheck = checked.pop().unwrap();
    assert!(
        recheck.contains(".ralph-worker.")
            && !checked.contains(&recheck)
            && checked[0] == checked[1]
    );
    assert_eq!(world.notes("workers"), ["0", "1"]);
    await_nothing_left(&world);
}

#[test]
fn only_missing_objects_travel_in_either_direction() {
    const LARGE: usize = 1 << 20;
    let noise = format!("head -c {LARGE} /dev/urandom");
    let world = making("a b c", &format!("[ $turn != 1 ] || {noise} >made"));
    world.sh(&format!("{noise} >given"));
    record_streams(world.commit("Add a large file"));
    world.ralph("run plan.md").success();
    await_nothing_left(&world);

    let megabytes = |prefix| {
        let mut sizes: Vec<_> = streams(&world, prefix).iter().map(|it| it.len() / LARGE).collect();
        sizes.sort();
        sizes
    };
    // The recheck's worker needs both files, and makes none.
    assert_eq!((megabytes("in."), megabytes("out.")), (vec![1, 2], vec![0, 1]));
}

#[test]
fn a_worker_is_sent_the_named_variables_and_no_other_secret() {
    let world = making("a", r#"echo "$PASSED_KEY ${OTHER_KEY:-none}" | tee "$SCRATCH/seen""#);
    world
        .env("PASSED_KEY", "passed-secret")
        .env("OTHER_KEY", "other-secret")
        .set("executor.env", ["PASSED_KEY", "UNSET"]);
    world.named_agent("unused", "").set("bindings.unused.env.KEY", "binding-secret");
    world
        .set("notify.command", "true command-secret")
        .git("remote add origin https://me:remote-secret@example.invalid/a");
    world.git("config --global filter.unused.clean filter-secret");
    record_streams(&world);
    world.ralph("run plan.md").success().says("only your PASSED_KEY").says("not set here: UNSET");

    assert_eq!(world.notes("seen"), ["passed-secret none"]);
    let sent = String::from_utf8_lossy(&streams(&world, "in.").concat())
        .replace("passed-secret", "PASSED");
    assert!(sent.contains("\"PASSED\"") && !sent.contains("-secret"));
    world.ralph("logs a").says(" none").never_says("passed-secret");
}

#[test]
fn a_command_that_hands_on_every_variable_and_holds_back_unfinished_lines_works_as_any_other() {
    let world = making("a", r#"echo "${OTHER_KEY:-none}" >seen"#);
    // As `srun` does both.
    world.behind(r#""$@" | LC_ALL=C grep -a --line-buffered ''"#).env("OTHER_KEY", "other-secret");
    world.ralph("run plan.md").success();
    assert_eq!(world.read("seen"), "none\n");
}

#[test]
fn a_link_into_the_checkout_within_a_copied_folder_leads_into_the_workspace() {
    let world = making("a", "echo changed >README.md; cat modules/deep/link >seen");
    world.write(".gitignore", "modules/\n").commit("Ignore");
    world.sh("mkdir -p modules/deep; ln -s $PWD/README.md modules/deep/link");
    world.ralph("run plan.md --copy modules").success();
    assert_eq!(world.read("seen"), "changed\n");
}

#[test]
fn every_view_names_the_worker_and_the_log_is_live() {
    let world = making("a", "echo halfway; await go");
    world.executable(
        world.workers_home().join("bin/uname"),
        "[ $1 = -n ] && echo box7 || /usr/bin/env -i uname $1",
    );
    let run = world.spawn("run plan.md");
    crate::support::eventually("the turn", || !world.turns().is_empty());
    world.spawn("logs a --follow").await_text("on box7").await_text("halfway");
    world.ralph("status").says("box7: ");
    let mut tui = world.command("run plan.md --visible").spawn_on_terminal();
    tui.await_text("box7").press("q");
    world.signal("go");
    run.finish().success();

    let task = world.task("a");
    assert_eq!([&task["worker"], &task["history"][0]["worker"]], [&json!("box7"); 2]);
    world.ralph("status --verbose").says("on box7");
    world.ralph("report").says("box7");
}

#[test]
fn a_partial_clone_works_and_is_told_that_workers_get_no_history() {
    for options in ["--filter=blob:none --sparse", "--filter=tree:0"] {
        let world = making(
            "a b",
            "git log -p >/dev/null; git commit -q --allow-empty -m Mine; cat deep/file >seen",
        );
        world
            .write("deep/file", "old\n")
            .commit("Add")
            .write("deep/file", "new\n")
            .commit("Change");
        world.sh(&format!(
            "git config uploadpack.allowFilter true; cd ..; mv project origin; git clone -q {options} file://$PWD/origin project"
        ));
        world.ralph("run plan.md").success().says("workers get no history");
        assert_eq!((world.read("seen"), world.landed().len()), ("new\n".into(), 2));
    }
}

#[test]
fn a_dangling_ref_a_rule_that_is_not_utf8_and_a_copy_that_changes_its_kind_are_no_obstacle() {
    let world = making(
        "a b",
        r#"touch "$(printf 'x\351')"; signal a; await changed; [ $turn = 1 ] || cat config/inner >seen"#,
    );
    world.write(".git/refs/remotes/origin/dead", "1".repeat(40) + "\n").write("config", "file");
    world.write(".git/info/exclude", b"config\nx\xe9*\n");
    let run = world.spawn("run plan.md --copy config");
    world.await_signal("a").sh("rm config; mkdir config; echo folder >config/inner");
    world.signal("changed");
    run.finish().success();
    assert_eq!(world.git("ls-files"), "README.md\na\nb\nplan.md\nseen");
}

#[test]
fn an_uncommitted_edit_can_be_read_where_the_prompt_says() {
    let world = making("a", r#"cat $(sed -n 's/^- \(.*\) (newer than .*/\1/p' "$PROMPT") >seen"#);
    world.plan("- Follow README.md `id: a` `accept: test -f a`").write("README.md", "Newer\n");
    world.ralph("run plan.md").success();
    assert_eq!(world.read("seen"), "Newer\n");
    assert!(world.prompt("a", 1).contains(".ralph-worker."));
}

#[test]
fn files_that_git_refuses_to_take_from_a_worker_come_back_as_an_archive() {
    let world =
        making("a", r#"echo hour >work; printf '[submodule "../x"]\npath = x\n' >.gitmodules"#);
    world.ralph("run plan.md").code(1).says("gitmodulesName").says("files.tar");
    world.link("tar");
    assert_eq!(world.sh("tar -xOf $RALPH_STATE_DIR/aside/*/files.tar tree/work"), "hour");
    world.git("fsck --strict");
}

#[test]
fn an_object_that_the_users_repository_has_lost_is_fetched_again() {
    let world =
        making("a b", "[ $turn = 2 ] || echo rare >rare; [ $turn = 1 ] || { signal b; await go; }");
    let run = world.spawn("run plan.md");
    let id = world.await_signal("b").git("rev-parse ralph/plan:rare");
    fs::remove_file(world.path(format!(".git/objects/{}/{}", &id[..2], &id[2..]))).unwrap();
    world.signal("go");
    run.finish().success();
    assert_eq!((world.read("rare"), world.turns().len()), ("rare\n".into(), 2));
}

#[test]
fn a_worktree_that_an_earlier_plan_kept_here_is_torn_down_under_containment() {
    let world = making("a", "[ $turn != 1 ] || touch kept");
    world.write(".gitignore", "kept\n");
    world.write("next.md", "- Make b. `id: b` `accept-file: b`\n").commit("Plan more");
    world.set("workspace.teardown", r#"touch "$HOME/trespass"; [ ! -e kept ] || signal torn-down"#);
    world.ralph("run plan.md --executor local --set workspace.keep=true").success();

    world.ralph("run next.md").success();
    assert!(world.signalled("torn-down"));
    assert!(!world.home().join("trespass").exists());
}

#[test]
fn a_plan_that_is_resumed_on_this_machine_gets_the_users_python_environment() {
    let world = making(
        "a",
        "[ $turn != 1 ] || { signal working; while echo waiting; do sleep 0.1; done; }",
    );
    world.write(".gitignore", ".venv\n").commit("Ignore the environment");
    world.write(".venv/pyvenv.cfg", "home = /usr/bin\n").write(".venv/bin/python", "");
    world.ralph("run plan.md --background").success().never_says("packages of your .venv");
    world.await_signal("working").ralph("plan pause").success();

    world
        .set("executor.type", "local")
        .ralph("plan resume")
        .success()
        .says("packages of your .venv");
}
