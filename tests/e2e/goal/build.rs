//! A build round: what it is told, and how it lands.

use super::*;

#[test]
fn each_round_lands_as_one_commit_with_its_record() {
    let round = format!(
        r#"cd {RECORD} && cat GOAL.md PLAN.md NOTES.md LOG.md >"$SCRATCH/read$RALPH_ROUND" || exit
        echo "entry $RALPH_ROUND" >>LOG.md; echo "left after $RALPH_ROUND" >PLAN.md
        mkdir -p work; touch work/scrap; cd ../../..
        echo one >"f$RALPH_ROUND"; git add --all; git commit -qm Mine; echo two >>"f$RALPH_ROUND"
        report "{{\"action\": \"Make f$RALPH_ROUND\", \"evidence\": \"ls\", \"next\": \"Sand it\"}}""#
    );
    let world = world_with(&round, AGREE);
    call(&world, "--rounds 2 --constraints 'No nails' --paths README.md")
        .success()
        .says("up to 2 rounds")
        .says("r002 claimed Make f2")
        .says("audit-r002 satisfied")
        .says("evidence: I ran it")
        .says("The record is in docs/ralph/make-things/.");

    let subjects = "Audit after round 2: satisfied\nRound 2: Make f2\nRound 1: Make f1\nStart";
    assert_eq!(world.git("log --format=%s"), subjects);
    let second = world.git("show --name-only --format= HEAD~");
    assert_has(&second, &["f2", "LOG.md", "PLAN.md", "STATE.json", "rounds/r002.json"]);
    assert_eq!(world.read("f2"), "one\ntwo\n");
    assert_eq!(
        world.git(["-C", RECORD, "ls-files"]).replace('\n', " "),
        "AUDIT.json GOAL.md LOG.md NOTES.md PLAN.md STATE.json rounds.jsonl rounds/r001.json \
         rounds/r002.json runs.jsonl work/scrap"
    );
    assert_eq!(column(&world, "rounds.jsonl", "action"), ["Make f1", "Make f2"]);
    assert_eq!(recorded(&world, "rounds/r002.json")["evidence"], "ls");
    assert_has(&world.notes("read2").join("\n"), &["No nails", "left after 1", "entry 1"]);
    let told = ["Make things", "No nails", "README.md", RECORD, "NOTES.md", "Sand it"];
    assert_has(&prompt(&world, "r002"), &told);
    let kinds: Vec<_> = world.turns().into_iter().map(|turn| turn.kind).collect();
    assert_eq!(kinds, ["round", "round", "audit"]);
    assert_eq!(world.branches(), ["main"]);
    world.assert_clean();
}

#[test]
fn a_round_lands_only_once_the_projects_checks_pass() {
    let round =
        format!("if [ $RALPH_ATTEMPT = 1 ]; then touch broken; else rm broken; fi; {FINISH}");
    let world = world_with(&round, AGREE);
    call(&world, "--check 'test ! -e broken'").success().says("check_failed");
    assert_eq!(course(&world), "r001 r001 audit-r001");
    assert_eq!(world.git("log --oneline -- broken"), "");
    assert_eq!(column(&world, "rounds.jsonl", "round"), [1]);
}

#[test]
fn rounds_are_tasks_to_the_watchdog_and_the_views() {
    let world = world_with("hang", AGREE);
    call(&world, "--set stall_timeout=300ms --set max_attempts=1").code(1).says("stalled");
    world.agent(&script(&format!("echo musing; {FINISH}"), AGREE));
    call(&world, "--set stall_timeout=10m").success();
    world.ralph("logs r001").success().says("musing");
    world.ralph("diff r001").success().says("f1");
    world.ralph("status").success().says("1 round done").says("r001 claimed Finish");
    world.ralph("report").success().says("The audit after round 1 is satisfied");
    assert_eq!(world.plan_status()["goal"]["audit"]["satisfied"], true);
}

#[test]
fn a_project_outside_git_gets_its_record_in_place() {
    let world = World::without_git();
    world.sh("mkdir ../.git");
    world.agent(&script(MAKE, DISSENT));
    call(&world, "--rounds 4 --accept 'test -f f5'").code(1).never_says("stopped early");
    assert_eq!(recorded(&world, "AUDIT.json")["satisfied"], false);

    world.agent(&script(FINISH, AGREE));
    let last = result(&call(&world, "--json").success());
    assert_eq!(last["record"], world.path(RECORD).to_str().unwrap());
    assert_eq!(last["audit"], recorded(&world, "AUDIT.json"));
    assert_eq!(last["audit"]["checks"][0]["command"], "test -f f5");
    assert_eq!(column(&world, "rounds.jsonl", "round"), [1, 2, 3, 4, 5]);
    assert_eq!(world.sh("ls -A").replace('\n', " "), "docs f1 f2 f3 f4 f5");
}
