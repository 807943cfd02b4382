//! Two tasks that change the same lines.

use crate::support::World;

/// `a` and `b` both rewrite `file`, and `a` lands first. `resolve` is each later turn of `b`.
fn clashing(file: &str, resolve: &str) -> World {
    let world = World::new();
    world.write(file, "old\n").commit("Add the file");
    world.plan("# P\n- A `id: a`\n- B `id: b`").set("checks", ["signal checked"]);
    world.agent(&format!(
        r#"
        case $RALPH_TASK_ID$RALPH_ATTEMPT in
            a1) await b; echo from-a >'{file}' ;;
            b1) signal b; await checked; echo from-b >'{file}'; touch extra ;;
            *) cat '{file}' >"$SCRATCH/given"; {resolve} ;;
        esac
        "#
    ));
    world
}

#[track_caller]
fn assert_never_resolved(world: &World) {
    world.ralph("run plan.md").code(1);
    assert_eq!(world.task("b")["failure"]["category"], "conflict");
    assert_eq!(world.trailers("ralph/p", "Ralph-Task"), ["a"]);
}

#[test]
fn a_conflict_goes_back_with_its_markers_and_spends_no_attempt() {
    let world = clashing("the file", "echo both >'the file'");
    world.set("max_attempts", 1).ralph("run plan.md").success();

    let given = world.notes("given").join("\n");
    for part in ["<<<<<<<", "from-a", "=======", "from-b", ">>>>>>>"] {
        assert!(given.contains(part), "no {part} in {given}");
    }
    assert!(world.prompt("b", 2).contains("the file"));
    assert_eq!(world.read("the file"), "both\n");
    assert!(world.exists("extra"));
    assert_eq!(world.landed(), ["a", "b"]);
}

#[test]
fn markers_that_stay_never_land_and_go_back_three_times() {
    let world = clashing("file", "git add -A; git commit -qm Resolved");
    assert_never_resolved(world.set("max_attempts", 9));
    assert_eq!(world.task("b")["attempts"], 4);
    assert_never_resolved(&world);
}

#[test]
fn half_of_the_markers_do_not_land() {
    assert_never_resolved(&clashing("file", "grep -v '^[<>]' file >new; mv new file"));
}

#[test]
fn markers_do_not_land_in_another_file() {
    assert_never_resolved(&clashing(
        "file",
        "test -f file.orig || cp file file.orig; echo both >file",
    ));
}

#[test]
fn markers_of_the_size_that_the_repository_asks_for_do_not_land() {
    let world = clashing("guide.md", "true");
    world.write(".gitattributes", "*.md conflict-marker-size=32\n").commit("Lengthen the markers");
    assert_never_resolved(&world);
}

#[test]
fn markers_do_not_land_by_way_of_take() {
    let world = clashing("file", "true");
    assert_never_resolved(&world);
    let before = world.branches();
    world.ralph("take b").success();
    let taken = world.branches().into_iter().find(|it| !before.contains(it)).unwrap();
    assert!(world.git(["show", &format!("{taken}:file")]).contains("<<<<<<<"));
    world.ralph(["retry", "b", "--from", &taken]);
    world.ralph("plan wait").code(1);
    assert_eq!(world.git("show ralph/p:file"), "from-a");
}

#[test]
fn an_underlined_heading_is_no_marker() {
    let world = clashing("guide.md", r"printf 'Heading\n=======\n' >guide.md");
    world.ralph("run plan.md").success();
}

#[test]
fn a_resolution_is_checked_and_guarded_again() {
    let resolve = "echo $RALPH_ATTEMPT >file; [ $RALPH_ATTEMPT != 2 ] || echo lax >README.md";
    let world = clashing("file", resolve);
    world.set("protect", ["README.md"]);
    world
        .ralph("run plan.md --check '! grep 3 file'")
        .success()
        .says("tampered")
        .says("check_failed");
    assert_eq!([world.read("file"), world.read("README.md")], ["4\n", "# Sample\n"]);
}

#[test]
fn a_conflict_with_a_candidate_that_is_rejected_costs_nothing() {
    let world = clashing("file", "exit 1");
    world.set("checks", ["! grep from-a file || { signal checked; await judge; false; }"]);
    let run = world.set("max_attempts", 1).spawn("run plan.md");
    world.await_event("task.verifying b");
    world.signal("judge");
    run.finish().code(1);
    assert_eq!(world.states(), "a=failed b=done");
    assert_eq!(world.task("b")["attempts"], 1);
    assert_eq!(world.git("show ralph/p:file"), "from-b");
}

#[test]
fn different_lines_of_one_file_merge_with_no_agent() {
    let world = World::new();
    world.write("file", "a\n1\n2\n3\nb\n").commit("Add the file");
    world.plan("- A `id: a`\n- B `id: b`").agent(
        r#"signal $RALPH_TASK_ID; await a b; sed "s/$RALPH_TASK_ID/&&/" file >new; mv new file"#,
    );
    world.ralph("run plan.md").success();
    assert_eq!(world.read("file"), "aa\n1\n2\n3\nbb\n");
    assert_eq!(world.worked().len(), 2);
}

/// Such a conflict has no markers, so nothing else tells the agent what became of the file.
#[test]
fn an_edit_of_a_file_that_was_deleted_goes_back_and_says_so() {
    let world = clashing("file", "");
    world.agent(
        r#"
        case $RALPH_TASK_ID$RALPH_ATTEMPT in
            a1) await b; rm file ;;
            b1) signal b; await checked; echo from-b >file ;;
            *) mv file moved ;;
        esac
        "#,
    );
    world.ralph("run plan.md").success();
    assert_eq!(world.read("moved"), "from-b\n");
    assert!(!world.exists("file"));
    assert!(world.prompt("b", 2).contains("deleted"), "{}", world.prompt("b", 2));
}

/// Git marks this one by moving the file aside, to a name such as `x~side`.
#[test]
fn a_file_that_clashes_with_a_folder_does_not_land_under_gits_name_for_it() {
    let world = clashing("file", "");
    world.agent(
        r#"
        case $RALPH_TASK_ID$RALPH_ATTEMPT in
            a1) await b; mkdir x; touch x/y ;;
            b1) signal b; await checked; touch x ;;
        esac
        "#,
    );
    assert_never_resolved(&world);
    world.agent("mv x~* z").ralph("run plan.md").success();
    assert_eq!(world.git("ls-files x* z"), "x/y\nz");
}

#[test]
fn a_command_that_conflicts_runs_again_on_what_has_landed() {
    let world = World::new();
    world.write("file", "old\n").commit("Add the file").set("checks", ["signal checked"]);
    world.plan(
        "
        - A `id: a` `run: await b; echo a >>file`
        - B `id: b` `run: signal b; await checked; echo b >>file`
        ",
    );
    world.ralph("run plan.md").success().says("conflict");
    assert_eq!(world.read("file"), "old\na\nb\n");
}

#[test]
fn a_marker_in_a_protected_file_does_not_open_it() {
    let resolve = "[ $RALPH_ATTEMPT != 2 ] || cat file >README.md
        [ $RALPH_ATTEMPT != 3 ] || echo lax >README.md; echo both >file";
    let world = clashing("file", resolve);
    world.set("protect", ["README.md"]).ralph("run plan.md").success();
    assert_eq!([world.read("file"), world.read("README.md")], ["both\n", "# Sample\n"]);
}
