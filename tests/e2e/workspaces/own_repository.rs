//! An agent's git has refs, a stash and objects of its own, and can still read the user's.

use super::{making, step, tracked};
use crate::support::World;

#[test]
fn the_users_stash_is_out_of_reach_and_the_agents_own_works() {
    for sandbox in [true, false] {
        let world = making(
            "a",
            r#"touch draft; git stash -u || true; git stash pop || true; git stash pop || true
            git stash list >"$SCRATCH/stashes""#,
        );
        world.write("README.md", "private\n").git("stash -q");
        world.git("pack-refs --all");
        world.set("sandbox.enabled", sandbox).ralph("run plan.md").success();

        assert_eq!(world.read("README.md"), "# Sample\n");
        assert_eq!(tracked(&world), "README.md a draft plan.md");
        assert_eq!(world.notes("stashes"), [""; 0]);
        assert_eq!(world.git("show stash:README.md"), "private");
    }
}

#[test]
fn agents_that_work_at_once_do_not_share_a_stash() {
    let world = making(
        "a b",
        r#"id=$RALPH_TASK_ID; [ $id = a ] || await a-stashed
        touch $id.draft; git stash -qu || true; signal $id-stashed; await b-stashed
        [ $id = a ] || await a-popped
        git stash pop -q || true; echo $id *.draft >>"$SCRATCH/seen"; signal $id-popped"#,
    );
    world.plan(&[step("a"), step("b")].concat().replace("1. ", "- "));
    world.set("sandbox.enabled", false).ralph("run plan.md").success();
    assert_eq!(world.notes("seen"), ["a a.draft", "b b.draft"]);
}

#[test]
fn nothing_that_an_agents_git_writes_reaches_the_users_repository_or_the_next_task() {
    let world = making(
        "a b",
        r#"test -z "$(git tag; git stash list; git config own.key)"
        git config own.key value; git switch -qc own; echo $$ >scrap; git add scrap
        git commit -qm Scrap; git tag own; git rev-parse HEAD:scrap >"$SCRATCH/blob"
        git branch -qD old; git rm -q scrap; git commit -qm Gone; git gc -q --prune=now
        touch left; git stash -qu"#,
    );
    world.git("branch old");
    let config = world.read(".git/config");
    world.set("sandbox.enabled", false).ralph("run plan.md").success();

    assert_eq!(world.git("for-each-ref --format=%(refname:short)"), "main\nold");
    assert_eq!(world.read(".git/config"), config);
    world.sh(r#"git fsck; ! git cat-file -e "$(cat "$SCRATCH/blob")""#);
}

#[test]
fn the_users_refs_settings_rules_and_hooks_are_there() {
    let world = making(
        "a b",
        r#"touch excluded; git commit -q --allow-empty -m Own
        echo $(git describe --abbrev=0; git config own.local; git config own.conditional
            git status --porcelain; git log -1 --format=%s origin; git tag) >>"$SCRATCH/seen"
        signal "$RALPH_TASK_ID"; await tagged"#,
    );
    world.executable(".git/hooks/pre-commit", "signal hooked");
    world.sh(r#"git tag -am One v1; git pack-refs --all; echo excluded >>.git/info/exclude
        git update-ref refs/remotes/origin/main HEAD~
        git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
        git config own.local here; git config -f ~/work own.conditional there
        git config --global "includeIf.gitdir:$PWD/.path" ~/work"#);
    let run = world.spawn("run plan.md");
    world.await_signal("a").git("tag later");
    world.signal("tagged");
    run.finish().success();

    assert_eq!(world.notes("seen"), ["v1 here there Start v1", "v1 here there Start later v1"]);
    assert!(world.signalled("hooked"));
}

#[test]
fn every_format_of_repository_works() {
    for make in [
        "git init -q --object-format=sha256; start",
        // Git before 2.45 has no reftable.
        "git init -q --ref-format=reftable || git init -q; start",
        "git init -q ../full; (cd ../full; start; git config uploadpack.allowFilter true)
        git clone -q --filter=blob:none file://$PWD/../full .",
    ] {
        let world = World::without_git();
        world.sh(&format!(
            "start() {{ echo old >f; git add f; git commit -qm Old; git tag v1
            echo new >f; git commit -qam New; }}\n{make}"
        ));
        world.plan(&step("a")).set("max_attempts", 1).agent(
            "set -e; git show v1:f | grep old; git log main; touch a; git stash -u
            git switch --detach v1; git stash pop; git add a; git commit -m Own",
        );
        world.ralph("run plan.md").success();
        assert_eq!((tracked(&world), world.read("f")), ("a f plan.md".into(), "new\n".into()));
    }
}

#[test]
fn a_worker_still_finds_its_project() {
    let ralph = env!("CARGO_BIN_EXE_radioactive_ralph");
    let world = making("a", &format!(r#"'{ralph}' status | grep 'Make a'"#));
    world.ralph("run plan.md").success();
}
