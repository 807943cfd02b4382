//! An agent in every part of a proof: the test's author, the worker, and the judge of a doubt.

use super::Cli;
use super::review::verdict;
use super::wire::say;
use crate::support::World;

pub fn writes_a_test_passes_it_and_reviews_a_doubt(cli: Cli) {
    let world = World::new();
    world.write("greet.sh", "echo Hi\n").write("tests/old.sh", "sh greet.sh | grep Hi\n");
    world.commit("Greet").plan("- Greet with Hello `id: greet`").set("suite", "sh tests/old.sh");
    let done = || say("Done.");
    let model = cli.install(
        &world,
        [
            cli.shell(
                r#"echo 'sh greet.sh | grep Hello' >tests/new.sh
                echo '{"accept": "sh tests/new.sh"}' >$RALPH_REPORT"#,
            ),
            done(),
            cli.shell("echo 'echo Hello' >greet.sh; sed -i s/Hi/H/ tests/old.sh"),
            done(),
            verdict(cli, &[]),
        ],
    );

    world.ralph(&format!("run plan.md --test-first --provider {}", cli.name())).success();

    let (task, requests) = (world.task("greet"), model.requests());
    assert_eq!(task["grade"], "reviewed");
    assert_eq!(task["doubts"][0]["signal"], "original_tests");
    assert_eq!(task["doubts"][0]["cleared"], true);
    assert_eq!(world.trailers("HEAD", "Ralph-Test-By"), [cli.name()]);
    assert_eq!(requests.len(), 5);
    assert!(requests[0].contains("You are writing the test"));
    assert!(
        requests[2].contains("are frozen") && !requests[2].contains("You are writing the test")
    );
    assert!(requests[4].contains("(tests/new.sh, tests/old.sh), `sh tests/old.sh` fails"));
}
