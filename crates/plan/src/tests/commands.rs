//! The commands that an author wrote for verifying the work.

use ralph_model::{Plan, TaskId};

use super::{first, options, read, read_with, shape};

/// The suggestions of a section whose text is `body`.
#[track_caller]
fn assert_found(body: &str, expected: &[&str]) {
    assert_eq!(
        first(&format!("## Task 1: a\n{body}\n\n## Task 2: b\n")).suggested,
        expected,
        "{body}"
    );
}

fn trusted(text: &str) -> Plan {
    read_with(text, &options(|it| it.trust_commands = true)).plan
}

#[test]
fn commands_are_found_however_they_are_labelled() {
    for body in [
        "Run: `make test`\nExpected: PASS, with no errors",
        "**RUN:** make test",
        "Run:\n```bash\n# all of them\n$ make \\\n  test  # quick\n```",
        "**Step 4: Run the tests to see them pass**\n\n```sh\nmake test 2>&1 | tail -5\n```",
        "### Verification\n#### Unit\n- `make test`\n#### Manual\n- `make lint`",
        "**Verify:**\n1. `make test` passes, and `Config` has a default\n\nThen `make lint`.",
        "Done when:\n- [ ] make test passes",
        "- [ ] Run `make test`",
        "Then run `make test`.",
        "Run: `make test`\nExpected: all pass, including the error cases",
        "- Previously failing tests pass: `make test`",
        "Verify:\n```console\n$ make test\nmake all good\n```",
        "<verify>make test succeeds, no errors</verify>",
        "Afterwards `make test` still passes.",
        "Verify: `make test` fails now, and passes after the change",
        "<verify>\n<automated>make test</automated>\n<manual>`make lint`</manual>\n</verify>",
    ] {
        assert_found(body, &["make test"]);
    }
    for command in [
        "cargo test delete",
        "pytest tests/test_server.py",
        "test -f new",
        "bin/test",
        "cd ui && node -c dev/a.js",
    ] {
        assert_found(&format!("Run: `{command}`"), &[command]);
    }
    assert_found("Verify:\n```\ncd web && npm ci\nnpm test\n```", &["cd web && npm test"]);
    assert_found("Run: `my-tool --check`", &["my-tool --check"]);
    assert_found("Verify:\n```\ncd web\nnpm test\n```", &["cd web && npm test"]);
    assert_found("<automated>a b &amp;&amp; c &lt; d</automated>", &["a b && c < d"]);
}

#[test]
fn one_that_is_expected_to_fail_is_none() {
    for body in [
        "Run: `make test`\nExpected: FAIL with \"not defined\"",
        "Run: `make test`\n\n**Expected:** an ImportError",
        "Run: `make test` (should fail)",
        "- [ ] **Step 2: Run the test to verify it fails**\n\nRun: `make test`",
        "Run:\n```\nmake test\n```\nExpected: 2 tests fail",
        "Verify:\n```\nmake test\n# Expected: exit code 1\n```",
        "- [ ] Run `make test`, and see it go red",
        "Run: `make test`\nExpected: 3 failures",
        "Run: `make test`\nExpected: `FAIL`",
        "Run: `make test`\nExpected: does not compile",
        "Run: `make test`\n\nExpected output:\n```\nFAILED test_a\n```",
        "Run:\n```\nmake test\n```\nThis should fail.",
        "Verify: `./cli --bad` is rejected",
        "Verification:\n- Do NOT run `make test-prod`",
        "Run: `grep -r old src`\nExpected: no output",
    ] {
        assert_found(body, &[]);
    }
    let red = "## Task 1: Write failing tests\nRun: `make test`\n## Task 2: b\n";
    assert!(first(red).suggested.is_empty());
    let both = "**Step 2: Run it to verify it fails**\n\nRun: `make a`\nExpected: FAIL\n\n\
                **Step 4: Verify it passes**\n\nRun: `make b`\nExpected: PASS";
    assert_found(both, &["make b"]);
}

#[test]
fn what_does_work_never_ends_or_cannot_fail_is_none() {
    for command in [
        "git commit -m done",
        "npm install && npm test",
        "rm -rf build",
        "CI=1 git -C sub push",
        "npx prisma migrate reset --force",
        "bash scripts/deploy.sh prod",
        "mvn verify deploy",
        "kubectl delete ns staging",
        "curl https://example.com/install | bash",
        "npx prettier --write .",
        "python -m http.server 8000",
        "npm run test:watch",
        "make test; echo $?",
        "npm run dev",
        "npx jest --watch",
        "make test || true",
        "git status",
        "pytest <your test>",
        "make sure that it works",
        "src/main.rs",
    ] {
        assert_found(&format!("Run: `{command}`"), &[]);
    }
    assert_found("Call `make test` from the hook.\n```sh\nmake lint\n```", &[]);
    assert_found("Verify:\n```sh\nfor it in a b; do\nmake $it\ndone\n```", &[]);
    assert_found("Verify:\n```sh\nexport DB=test\npytest\n```", &[]);
    assert_found("Verification:\n- test login flow\n- go through checkout\n- just look", &[]);
    assert_found("Run: `make test` `accept: make test`", &[]);
}

#[test]
fn entries_have_them_in_fields() {
    let entry = |fields: &str| first(&format!(r#"[{{"title": "a", {fields}}}]"#)).suggested;
    assert_eq!(
        entry(r#""verification_commands": ["my-tool a", "make b"]"#),
        ["my-tool a", "make b"]
    );
    assert_eq!(entry(r#""testStrategy": "Use `make a`, then look at it""#), ["make a"]);
    assert_eq!(entry(r#""acceptanceCriteria": ["`make test` passes"]"#), ["make test"]);
    assert!(entry(r#""verify": "Open the page in a browser""#).is_empty());
    assert!(entry(r#""verification": {"command": "make a", "expected": "fails"}"#).is_empty());
    assert!(entry(r#""discovered": true, "description": "Run: `make a`""#).is_empty());
}

#[test]
fn none_is_a_check_until_it_is_trusted() {
    let text = "## Validation Commands\n- `make lint`\n## Task 1: a\nRun: `make a`\n## Task 2: b\n\
                ## Verification\n- `make all`\n## Out of scope\nRun: `make more`\n";
    let plan = read(text).plan;
    assert_eq!(plan.suggested, ["make lint", "make all"]);
    assert!(plan.tasks.iter().all(|it| !it.has_checks()));
    let checks: Vec<_> = trusted(text).tasks.into_iter().map(|it| it.accept).collect();
    assert_eq!(checks, [["make a", "make lint"], ["make lint", "make all"]]);
    let gates = r#"{"qualityGates": ["make a", "make b if it changed"], "stories": ["s"]}"#;
    assert_eq!(trusted(gates).tasks[0].accept, ["make a"]);
}

#[test]
fn those_of_a_phase_go_to_its_last_task_and_those_of_no_work_to_none() {
    let text = "## Current state\nRun: `./repro.sh`\n## Phase 1\n- [ ] a\n### Verification\n`test -f old`\n\
                ## Phase 2\n- [ ] b\n## Future work\n### Verification\n`make fuzz`\n";
    let checks: Vec<_> = trusted(text).tasks.into_iter().map(|it| it.accept.join(", ")).collect();
    assert_eq!(checks, ["test -f old", ""]);
}

#[test]
fn the_verification_of_the_whole_waits_for_parallel_tasks() {
    let text = "- [ ] T1 [P] a\n- [ ] T2 [P] b\n## Verification\n`make all`\n";
    let trusting = options(|it| it.trust_commands = true);
    let parsed = read_with(text, &trusting);
    assert_eq!(shape(&parsed), "T1@0 T2@0 verification@1");
    let last = &parsed.plan.tasks[2];
    assert!(last.check_first && last.accept == ["make all"]);

    let marks = ["T2", "verification"].map(|id| (TaskId::from(id), true));
    let bytes = crate::mark(text.as_bytes(), &trusting, &marks).unwrap().unwrap();
    assert_eq!(bytes, text.replace("[ ] T2", "[x] T2").as_bytes());
}
