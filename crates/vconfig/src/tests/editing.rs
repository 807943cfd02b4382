//! `set` and `unset`.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ralph_model::Table;
use serde_json::json;

use super::{Fixture, table};
use crate::{set, set_list, unset};

#[test]
fn text_is_typed_by_its_key() {
    for (key, text, expected) in [
        ("max-parallel", "8", json!({"max_parallel": 8})),
        ("model", "4.10", json!({"model": "4.10"})),
        ("budget_usd", "$2.50", json!({"budget_usd": 2.5})),
        ("turn_timeout", "90S", json!({"turn_timeout": "1m 30s"})),
        ("checks", "true", json!({"checks": ["true"]})),
        ("checks", "echo a,b", json!({"checks": ["echo a,b"]})),
        ("checks", "[ \"$A\" = b ]", json!({"checks": ["[ \"$A\" = b ]"]})),
        ("checks", "[ -f x ]", json!({"checks": ["[ -f x ]"]})),
        ("checks", "[[ -f x ]]", json!({"checks": ["[[ -f x ]]"]})),
        ("checks", r#"["a", 'b']"#, json!({"checks": ["a", "b"]})),
        ("checks", "[]", json!({"checks": []})),
        ("protect", "[ab]*.{c,h}", json!({"protect": ["[ab]*.{c,h}"]})),
        ("providers", "[pi,codex]", json!({"providers": ["pi", "codex"]})),
        ("commit.template", "{ID}: {title}", json!({"commit": {"template": "{id}: {title}"}})),
        ("workspace", "{ keep = true }", json!({"workspace": {"keep": true}})),
    ] {
        let mut layer = Table::new();
        set(&mut layer, key, text).unwrap();
        assert_eq!(json!(layer), expected);
    }
}

#[test]
fn a_refused_value_changes_nothing() {
    let before = table(json!({"checks": ["a"]}));
    for (key, text, problem) in [
        ("checks", "[cargo test, make]", "write a list as"),
        ("checks", "[\"a\", \"b\"", "write a list as"),
        ("chekcs", "a", "did you mean `checks`?"),
        ("checks.first", "a", "takes a value"),
        ("budget_usd", "inf", "above zero"),
        ("max_parallel", "99999999999999999999", "from 1 to 1024"),
        ("workspace", "x", "is a table"),
        ("", "x", "no such setting"),
    ] {
        let mut layer = before.clone();
        let error = set(&mut layer, key, text).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
        assert_eq!(layer, before);
    }
}

#[test]
fn a_repeated_flag_keeps_each_item_whole() {
    let mut layer = Table::new();
    set_list(&mut layer, "workspace.setup", &["[a]".into(), "b, c".into()]).unwrap();
    assert_eq!(json!(layer), json!({"workspace": {"setup": ["[a]", "b, c"]}}));
    assert!(set_list(&mut layer, "workspace.copy", &["../x".into()]).is_err());
}

#[test]
fn unset_leaves_no_trace() {
    let mut layer = table(json!({"retired": 1}));
    set(&mut layer, "bindings.a.env.X", "1").unwrap();
    set(&mut layer, "provider", "a,b").unwrap();
    assert_eq!(unset(&mut layer, "model"), Ok(false));
    assert!(unset(&mut layer, "modle").unwrap_err().to_string().contains("`model`"));
    for key in ["Bindings.A.env.X", "provider", "retired"] {
        assert_eq!(unset(&mut layer, key), Ok(true), "{key}");
    }
    assert_eq!(layer, Table::new());
}

fn any_key() -> impl Strategy<Value = String> {
    let mut keys: Vec<_> =
        Fixture::new().resolve().entries().into_iter().map(|it| it.key).collect();
    let of_binding = ["type", "binary", "args", "env.X", "model", "daily_budget_usd"];
    keys.extend(of_binding.map(|key| format!("bindings.a.{key}")));
    prop_oneof![9 => proptest::sample::select(keys), 1 => "[a-z.\"é]{0,12}"]
}

fn any_text() -> impl Strategy<Value = String> {
    prop_oneof!["[0-9]{1,3}[sm]?", "(none|on|all|pr|pi|a,b|)", "[\\[\\]{}\"a,./ \n\0é]{0,8}"]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Or `config set` could store something that stops every later command.
    #[test]
    fn whatever_set_accepts_resolves(edits in prop::collection::vec((any_key(), any_text()), 1..20)) {
        let mut fixture = Fixture::new();
        for (key, text) in edits {
            let _refused = set(&mut fixture.sources.flags, &key, &text);
        }
        let as_flags = fixture.resolve();
        prop_assert_eq!(&as_flags.flags, &fixture.sources.flags);
        fixture.stored.user = std::mem::take(&mut fixture.sources.flags);
        prop_assert_eq!(fixture.resolve().settings, as_flags.settings);
    }
}
