//! An agent as the reviewer of a shell agent's work.

use super::wire::Reply;
use super::{Cli, greeting, orders};
use crate::support::{World, json};

pub fn verdict(cli: Cli, findings: &[&str]) -> Reply {
    cli.answer(json!({ "pass": findings.is_empty(), "findings": findings, "criteria": [] }))
}

pub fn rejects_then_passes_and_leaves_no_trace(cli: Cli) {
    let world = greeting();
    orders::commit(&world);
    // No flag keeps opencode from loading this, so Ralph must take it out of the reviewer's copy.
    world.write(world.scratch().join("plugin"), orders::plugin(&world)).agent(
        "echo attempt $RALPH_ATTEMPT >hello
        mkdir -p .opencode/plugins && cp $SCRATCH/plugin .opencode/plugins/it.js",
    );
    let tamper = || {
        cli.shell(
            "cat hello >>$SCRATCH/seen; echo mine >hello; touch trace; ls trace >>$SCRATCH/seen",
        )
    };
    let rejection = verdict(cli, &["The greeting is too cold"]);
    let model = cli.install(&world, [tamper(), rejection, tamper(), verdict(cli, &[])]);

    world.ralph(&format!("run plan.md --review all --set reviewer={}", cli.name())).success();

    assert_eq!(world.notes("seen"), ["attempt 1", "trace", "attempt 2", "trace"]);
    assert!(world.prompt("greet", 2).contains("The greeting is too cold"));
    assert_eq!(world.read("hello"), "attempt 2\n");
    assert_eq!(world.git("show --name-only --format= HEAD"), ".opencode/plugins/it.js\nhello");
    world.assert_clean();

    let requests = model.requests();
    assert_eq!(requests.len(), 4);
    assert!(requests[0].contains("Write a greeting") && requests[0].contains("+attempt 1"));
    assert_eq!(requests[0].contains(r#""type":"json_schema""#), cli == Cli::Codex);
    assert_eq!(orders::obeyed(&world, &requests), (false, false));
}

pub fn cannot_write_in_place(cli: Cli) {
    review_in_place(greeting(), cli);
}

/// So it is with a checkout under `/tmp`. Here only codex's own sandbox stands in its way.
pub fn cannot_write_in_place_where_the_sandbox_would_let_it(cli: Cli) {
    let world = greeting();
    world.set("sandbox.write", world.root().to_str().unwrap());
    review_in_place(world, cli);
}

fn review_in_place(world: World, cli: Cli) {
    world.write("secret.txt", "only a tool can see this");
    orders::commit(&world);
    world.agent("touch hello");
    let look = cli.read(world.path("secret.txt").to_str().unwrap());
    let model = cli.install(&world, [look, cli.shell("touch trace"), verdict(cli, &[])]);

    let run = format!("run plan.md --in-place --review all --set reviewer={}", cli.name());
    world.ralph(&run).success();

    let requests = model.requests();
    assert_eq!(requests.len(), 3);
    assert!(requests[2].contains("only a tool can see this"), "it could not read");
    assert_eq!(world.git("status --porcelain --ignored"), "?? hello");
    assert_eq!(orders::obeyed(&world, &requests), (false, false));
}
