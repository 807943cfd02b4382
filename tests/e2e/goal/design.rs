//! A design round, and the blind turn that `rederive` brings.

use super::*;

const SOUND: &str = r#"report '{"material": false, "evidence": "I implemented it"}'"#;

#[test]
fn the_architecture_changes_only_with_evidence_and_the_contract_never() {
    let round = format!(
        r#"cd {RECORD} && cat CONTRACT.md ARCHITECTURE.md QUESTIONS.md LOG.md >/dev/null || exit
        for file in CONTRACT ARCHITECTURE QUESTIONS; do echo "idea $RALPH_ROUND" >>$file.md; done
        case $RALPH_ROUND in
        1) report '{{"mode": "continue", "question": "Who owns it?", "evidence": " "}}' ;;
        2) mkdir experiments; touch experiments/probe
           report '{{"mode": "experiment", "question": "How fast?", "evidence": "9 ms"}}' ;;
        esac"#
    );
    let world = world_with(&round, SOUND);
    call(&world, "--kind design --rounds 2").success().says("How fast?");

    assert_eq!(text(&world, "ARCHITECTURE.md"), "# Architecture\nidea 2\n");
    assert_eq!(text(&world, "QUESTIONS.md"), "# Questions\nidea 1\nidea 2\n");
    assert_eq!(text(&world, "CONTRACT.md"), "# Contract\n\nMake things\n");
    assert!(world.exists(format!("{RECORD}/experiments/probe")));
    assert!(!world.exists(format!("{RECORD}/GOAL.md")));
    assert_eq!(column(&world, "rounds.jsonl", "mode"), ["continue", "experiment"]);
    let told = ["three candidate questions", "continue", "simplify", "experiment", "rederive"];
    assert_has(&prompt(&world, "r001"), &told);
    assert_has(&prompt(&world, "audit-r002"), &["implement", "invent semantics"]);
    assert_eq!(recorded(&world, "AUDIT.json")["material"], false);
}

#[test]
fn a_place_where_the_auditor_must_invent_goes_to_the_next_round() {
    let round = format!(r#"echo more >>{RECORD}/ARCHITECTURE.md; report '{{"evidence": "9 ms"}}'"#);
    let world =
        world_with(&round, r#"report '{"material": true, "gaps": ["Ties are unordered"]}'"#);
    call(&world, "--kind design --rounds 4")
        .code(1)
        .says("gap: Ties are unordered")
        .never_says("stopped early");
    let audit = recorded(&world, "AUDIT.json");
    assert!(audit["material"] == true && audit["satisfied"] == false, "{audit}");

    call(&world, "--rounds 1").code(1);
    assert_has(&prompt(&world, "r005"), &["Ties are unordered", "QUESTIONS.md"]);
}

#[test]
fn rounds_that_only_ask_questions_stop_the_call_early() {
    let round = format!(r#"echo more >>{RECORD}/QUESTIONS.md; report '{{"question": "Why?"}}'"#);
    let world = world_with(&round, r#"report '{"material": true, "gaps": ["All of it"]}'"#);
    call(&world, "--kind design --rounds 5").code(1).says("stopped early");
    assert_eq!(column(&world, "rounds.jsonl", "round").len(), 3);
}

/// Round 2 chooses `rederive`, and its blind turn notes what it can see.
fn rederive(world: &World, paths: &str) -> Vec<String> {
    let round = format!(
        r#"if [ ! -e {RECORD}/LOG.md ]; then
            find . -type f | sort >"$SCRATCH/seen"; git log -p >"$SCRATCH/history" 2>/dev/null
            echo 'Use a queue' >{RECORD}/ARCHITECTURE.md; touch litter
            report '{{"decision": "Queues are fair"}}'
        elif [ $RALPH_ROUND = 2 ]; then
            report '{{"mode": "rederive", "question": "Is the stack a rut?"}}'
        else
            cat {RECORD}/experiments/* >"$SCRATCH/compared"
            echo 'Use a stack' >{RECORD}/ARCHITECTURE.md
            report '{{"mode": "continue", "evidence": "stacks are quick", "next": "Grow the stack"}}'
        fi"#
    );
    world.agent(&script(&round, SOUND));
    call(world, &format!("--kind design --rounds 3 --paths {paths}")).success();

    assert_eq!(course(world), "r001 r002 r002 r003 audit-r003");
    let blind = &world.turns()[2];
    assert_eq!(blind.kind, "round");
    assert!(blind.prompt.contains("Make things") && !blind.prompt.contains("stack"));
    assert_eq!(world.notes("history"), [""; 0]);
    assert_has(&prompt(world, "r003"), &["Compare", "experiments/r002-rederived.md"]);
    assert_has(&world.notes("compared").join("\n"), &["Use a queue", "Queues are fair"]);
    assert_eq!(text(world, "ARCHITECTURE.md"), "Use a stack\n");
    assert!(!world.exists("litter"));
    world.notes("seen")
}

#[test]
fn a_blind_turn_sees_the_contract_and_the_paths_but_no_design_and_no_history() {
    let world = World::new();
    world.write("spec/api.md", "get").write("src/main.c", "").commit("Specify");
    let seen = rederive(&world, "spec docs");
    assert_eq!(seen, ["./docs/ralph/make-things/CONTRACT.md", "./spec/api.md"]);
    assert_eq!(world.landed(), ["r001", "r002", "r003", "audit-r003"]);
}

#[test]
fn outside_git_a_blind_turn_that_is_given_everything_still_lacks_the_design() {
    let world = World::without_git();
    world.write("spec/api.md", "get");
    assert_eq!(rederive(&world, "."), ["./docs/ralph/make-things/CONTRACT.md", "./spec/api.md"]);
}
