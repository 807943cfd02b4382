//! Resolving a plan's settings again, in a call that lacks some of the first one's sources.

use ralph_model::SignoffMode;
use serde_json::json;

use super::{Fixture, table};
use crate::{Context, Resolved, changed_keys, resolve_again};

fn again(fixture: &Fixture, earlier: &Resolved) -> Resolved {
    let context =
        Context { project: Some(&fixture.project), stored: &fixture.stored, front_matter: None };
    resolve_again(&fixture.sources, &context, &earlier.call_layers).unwrap()
}

#[test]
fn a_file_that_is_given_again_does_not_override_stronger_layers() {
    let mut fixture = Fixture::with_file("checks = ['weak']\nmax_attempts = 5");
    fixture.stored.project = table(json!({"max_attempts": 6}));
    fixture.front_matter = Some(("plan.md".into(), table(json!({"checks": ["strong"]}))));
    let first = fixture.resolve();
    assert_eq!(again(&fixture, &first).settings, first.settings);
}

#[test]
fn only_a_key_that_the_call_did_not_have_in_force_follows_the_database() {
    let mut fixture = Fixture::with_file("provider = 'pi'\nmax_attempts = 5");
    fixture.stored.project = table(json!({"max_attempts": 6}));
    let first = fixture.resolve();
    fixture.sources.config_file = None;

    fixture.stored.project = table(json!({"providers": ["codex"], "max_attempts": 7}));
    let second = again(&fixture, &first);
    assert_eq!(changed_keys(&first.settings, &second.settings), ["max_attempts"]);
    assert_eq!(second.settings.max_attempts, 7);

    fixture.stored.project.clear();
    assert_eq!(again(&fixture, &second).settings.max_attempts, 5);
}

#[test]
fn a_file_that_only_the_later_call_names_drops_nothing_and_stays() {
    let mut fixture = Fixture::new();
    fixture.write(".config/radioactive-ralph/config.toml", "checks = ['usual']");
    let first = fixture.resolve();
    fixture.sources.config_file = Some(fixture.write("c.toml", "budget_usd = 5"));
    let second = again(&fixture, &first);
    assert_eq!(changed_keys(&first.settings, &second.settings), ["budget_usd"]);

    fixture.sources.config_file = None;
    assert_eq!(again(&fixture, &second).settings, second.settings);
}

#[test]
fn a_plans_signoff_stays_only_as_the_least_that_is_asked() {
    let mut fixture = Fixture::new();
    fixture.front_matter = Some(("plan.md".into(), table(json!({"signoff": "unproven"}))));
    let first = fixture.resolve();
    fixture.stored.user = table(json!({"signoff": "all"}));
    let second = again(&fixture, &first);
    assert_eq!(second.settings.signoff, SignoffMode::All);

    fixture.stored.user.clear();
    assert_eq!(again(&fixture, &second).settings.signoff, SignoffMode::Unproven);
}
