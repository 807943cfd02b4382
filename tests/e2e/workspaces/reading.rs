//! Uncommitted files that the plan names, or has beside it.

use super::{making, step, tracked};

#[test]
fn workers_get_what_the_plan_names_or_has_in_its_folder_and_none_of_it_lands() {
    let world = making(
        "a",
        r#"cat specs/x/spec.md specs/x/api/shape.json 'notes/my idea.txt' >>"$SCRATCH/read"
        test ! -e notes/private.txt; echo scribble >>specs/x/spec.md; git add -A"#,
    );
    let plan = format!("Follow `notes/my idea.txt`.\n\n{}{}", step("a"), step("b"));
    world.write("specs/x/tasks.md", plan).write("specs/x/spec.md", "spec\n");
    world.write("specs/x/api/shape.json", "shape\n");
    world.write("notes/my idea.txt", "idea\n").write("notes/private.txt", "");
    world.ralph("run specs/x/tasks.md").success().says("specs/x/spec.md");

    assert_eq!(world.notes("read"), ["spec", "shape", "idea"].repeat(2));
    assert!(world.prompt("a", 1).contains("specs/x/spec.md"));
    assert_eq!(tracked(&world), "README.md a b plan.md");
    assert_eq!(world.read("specs/x/spec.md"), "spec\n");
}

#[test]
fn an_ignored_folder_gives_its_documents_but_not_its_secrets() {
    let world = making("a", "grep -q spec .plans/spec.md; test ! -e .plans/token");
    world.write(".gitignore", ".plans\n").commit("Ignore the plans");
    world.write(".plans/tasks.md", step("a")).write(".plans/spec.md", "spec\n");
    world.write(".plans/token", "secret\n").ralph("run .plans/tasks.md").success();
    assert_eq!(world.landed(), ["a"]);
}

#[test]
fn the_uncommitted_edit_of_a_named_file_can_be_read_where_the_prompt_says() {
    let world = making(
        "a",
        r#"for file in $(grep -o '[^ `]*docs/spec.md' "$PROMPT"); do cat "$file"; done >"$SCRATCH/read""#,
    );
    world.write("docs/spec.md", "old\n").commit("Specify");
    world.plan(&format!("Follow docs/spec.md.\n\n{}", step("a"))).write("docs/spec.md", "new\n");
    world.ralph("run plan.md").success();

    assert!(world.notes("read").contains(&"new".into()));
    assert_eq!(world.git("status --porcelain"), " M docs/spec.md");
    assert_eq!(world.git("show HEAD:docs/spec.md"), "old");
}

#[test]
fn a_check_cannot_pass_on_a_file_that_was_only_given_to_read() {
    let world = making("a", "test -f data.txt");
    world.plan("- Use the data `id: a` `accept: test -f data.txt`").write("data.txt", "");
    world.ralph("run plan.md").code(1);
    assert_eq!(world.task("a")["failure"]["category"], "check_failed");
}

#[test]
fn a_given_file_alone_is_no_evidence_of_work() {
    let world = making("a", "grep -q spec spec.md; exit");
    world.plan("- Follow the spec `id: a`").write("spec.md", "spec\n");
    world.ralph("run plan.md").code(1);
    assert_eq!(world.task("a")["failure"]["category"], "no_evidence");
}
