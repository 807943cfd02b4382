//! Bad settings are refused with their place and their mend.

use insta::assert_snapshot;
use serde_json::json;

use super::{Scene, table};
use crate::{add_checks, read_file};

#[test]
fn unknown_keys_name_their_line_and_the_nearest_known() {
    let scene = Scene::with_file(
        "max_paralel = 2\r\nsetup = 'npm ci'\r\nzzz = 1\r\n\r\n[workspace]\r\nkepe = true\r\n\
         checks = ['x']\r\n[bindings.a]\r\nprice = { inptu = 1 }\r\nrun = 'x'\r\n\
         [projects.elsewhere]\r\nbudget = 3\r\n[notfy]\r\ndesktop = false",
    );
    assert_snapshot!(scene.error(), @"");
}

#[test]
fn wrong_values_are_all_reported() {
    let scene = Scene::with_file(
        r#"max_parallel = 0
        max_attempts = 2.5
        budget_usd = nan
        turn_timeout = 600
        review = "some\u001b[31m"
        review_for = []
        precheck = "maybe"
        protect = ["a[", "b"]
        checks = ["ok", " "]
        model = "a\u0000"
        effort = ["high"]
        provider = "../x"
        commit.template = "{titel}"
        sandbox = false
        notify.webhook = "hooks.example/secret"
        workspace.copy = "a/../../b"
        env.remove = ["A=1"]
        check_retries = 1
        Check_Retries = 2
        [bindings.a]
        type = "gemini"
        daily_budget_usd = -1
        "#,
    );
    assert_snapshot!(scene.error(), @"");
}

#[test]
fn paths_stay_within_the_project() {
    for path in ["/etc/passwd", "~/.ssh", "..", "a/../..", ".", "./", ".git/config", "a/.GIT"] {
        let error = Scene::with_file(format!("workspace.copy = [{path:?}]")).error();
        assert!(error.starts_with(&format!("~/c.toml:1: `workspace.copy`: `{path}` ")), "{error}");
    }
    let settings = Scene::with_file("workspace.copy = ['./a//..b/']").resolve().settings;
    assert_eq!(settings.workspace.copy, ["a/..b"]);
}

#[test]
fn files_that_are_no_settings() {
    let named = |path: &str| {
        let mut scene = Scene::new();
        scene.sources.user_config_file = Some(scene.home.path().join(path));
        scene.error()
    };
    let errors = [
        named("missing.toml"),
        named("app"),
        Scene::with_file("\nprovider: claude").error(),
        Scene::with_file("model = 'a'\nmodel = 'b'").error(),
        Scene::with_file(b"model = '\xff'").error(),
        Scene::with_file(vec![b'#'; 1024 * 1024 + 1]).error(),
        Scene::with_file(format!("checks = {}", "[".repeat(100_000))).error(),
        Scene::with_file("projects = 1").error(),
        Scene::with_file("[bindings.a]\nprice.input = 1").error(),
    ];
    assert_snapshot!(errors.join("\n"), @"");
}

#[test]
fn a_project_file_holds_no_other_projects() {
    let scene = Scene::new();
    let good = read_file(&scene.write("p.toml", "Checks = 'make'")).unwrap();
    assert_eq!(json!(good), json!({"checks": ["make"]}));
    let error = read_file(&scene.write("p.toml", "\n[projects.a]\nmodel = 'x'")).unwrap_err();
    assert_snapshot!(scene.mask(&error.to_string()), @"");
}

#[test]
fn a_plan_sets_only_how_it_is_checked_and_prepared() {
    let mut scene = Scene::new();
    let plan = "---\ntitle: x\nralph:\n  checks: make\n  workspace: {copy: .env, mode: in-place}\n\
                \x20 Sandbox.enabled: false\n---\n";
    let path = scene.write("plan.md", plan);
    let allowed = json!({"checks": "make", "workspace": {"copy": ".env"}, "workspace.setup": []});
    scene.front_matter = Some((path.clone(), table(allowed)));
    let settings = scene.resolve().settings;
    assert_eq!(settings.checks, ["make"]);
    assert_eq!(settings.workspace.copy, [".env"]);
    assert_eq!(settings.workspace.setup, Some(Vec::new()));

    for (refused, start) in [
        (json!({"workspace": {"mode": "in-place"}}), "5: `workspace.mode`: a plan may not"),
        (json!({"Sandbox.enabled": false}), "6: `sandbox`: a plan may not"),
        (json!({"bindings": {"x": {"binary": "sh"}}}), "3: `bindings`: a plan may not"),
        (json!({"notify": {"command": "sh"}}), "3: `notify`: a plan may not"),
        (json!({"env": {"remove": []}}), "3: `env`: a plan may not"),
        (json!({"provider": "pi"}), "3: `provider`: a plan may not"),
        (json!({"deliver": "pr"}), "3: `deliver`: a plan may not"),
        (json!({"checks": null}), "4: `checks`: has no value"),
    ] {
        scene.front_matter = Some((path.clone(), table(refused)));
        assert!(scene.error().starts_with(&format!("~/plan.md:{start}")), "{}", scene.error());
    }
}

#[test]
fn other_sources_are_named() {
    let (mut variable, mut stored, mut flag) = (Scene::new(), Scene::new(), Scene::new());
    variable.sources.env.set("RALPH_MAX_PARALLEL", "lots");
    stored.stored.project = table(json!({"max_turn": 1}));
    add_checks(&mut flag.sources.flags, &[String::new()]);
    assert_snapshot!([variable.error(), stored.error(), flag.error()].join("\n"), @"");
}
