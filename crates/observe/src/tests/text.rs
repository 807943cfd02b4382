//! Making text safe, fitting it, and wording figures.

use jiff::SignedDuration;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::project;
use crate::{Line, advice, figures, safe};

#[test]
fn escape_sequences_are_removed_whole() {
    for (given, left) in [
        ("a\x1b[1;31mb\x1b[0mc", "abc"),
        ("a\x1b]0;title\x07b", "ab"),
        ("a\x1b]52;c;Zm9v\x1b\\b", "ab"),
        ("a\u{9b}2Jb\x1b(Bc\x1bcd", "abcd"),
        ("a\x1b]never ends\nb", "a\nb"),
        ("a\r\nb\r\r\nc\x08\x07\0\u{202e}\td", "a\nb\nc\td"),
        ("10%\r20%\r\x1b[K30%", "10%\n20%\n30%"),
    ] {
        assert_eq!(safe::plain(given), left, "{given:?}");
    }
}

#[test]
fn a_patch_keeps_its_bytes_but_for_controls() {
    assert_eq!(
        safe::patch(b"+caf\xe9\t1\r\n+\x1b[2J\r!\n"),
        b"+caf\xe9\t1\r\n+<U+001B>[2J<U+000D>!\n"
    );
}

#[test]
fn json_keeps_its_value_and_loses_its_controls() {
    let value = "a\u{9b}2J\u{7f}\u{202e}é";
    let text = safe::json(&serde_json::to_string(value).unwrap());
    assert_eq!(text, r#""a\u009b2J\u007f\u202eé""#);
    assert_eq!(serde_json::from_str::<String>(&text).unwrap(), value);
}

#[test]
fn wrapping_keeps_a_command_whole() {
    let line = Line::plain("  Go on with `ralph retry some-task --clean` when you can.");
    let lines: Vec<_> = line.fitted(34).iter().map(Line::to_string).collect();
    assert_eq!(lines, ["  Go on with", "  `ralph retry some-task --clean`", "  when you can."]);
}

#[test]
fn commands_are_safe_to_paste_and_name_the_program_as_called() {
    let mut snapshot = project();
    snapshot.plans[0].tasks[0].id = "-it's; rm".into();
    let mut twin = snapshot.plans[0].clone();
    twin.slug = "twin".into();
    snapshot.plans.push(twin);
    let plan = &snapshot.plans[0];
    let command = advice::for_task("retry", &snapshot, plan, &plan.tasks[0]);
    assert_eq!(
        advice::with_program_name(&command, "ralph"),
        r"`ralph retry --plan rate-limiting -- '-it'\''s; rm'`"
    );
    assert_eq!(
        advice::with_program_name("`radioactive_ralph.rs`", "ralph"),
        "`radioactive_ralph.rs`"
    );
}

#[test]
fn durations_have_two_units_at_most() {
    let words = [-5, 450, 12_000, 187_000, 3_900_000, 183_600_000]
        .map(|millis| figures::duration(SignedDuration::from_millis(millis)));
    assert_eq!(words, ["0.0s", "0.4s", "12s", "3m 07s", "1h 05m", "2d 03h"]);
}

#[test]
fn an_unknown_cost_is_never_zero() {
    let mut plan = project().plans.remove(0);
    let cost = |plan: &_| figures::plan_cost(plan).unwrap();
    assert_eq!(cost(&plan), "$1.15 of $5.00 + unknown for codex");
    (plan.budget_usd, plan.cost_usd) = (None, None);
    assert_eq!(cost(&plan), "cost unknown");
    plan.usage.clear();
    plan.list_price = true;
    plan.tasks[2].activity.as_mut().unwrap().usage.cost_usd = Some(0.001);
    assert_eq!(cost(&plan), "<$0.01 (list price, not a bill)");
}

/// Bytes in which escape sequences and broken characters are common.
fn hostile_bytes() -> impl Strategy<Value = Vec<u8>> {
    let likely = prop::sample::select(&b"\x1b[]\x07\r\n m;1\xc2\x9b\xe6\xa4\x9c`"[..]);
    prop::collection::vec(prop_oneof![3 => likely, 1 => any::<u8>()], 0..200)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_log_reads_the_same_however_it_is_cut(mut bytes in hostile_bytes(), size in 1..9usize) {
        bytes.push(b'\n');
        let mut filter = safe::Filter::default();
        let pieces: String = bytes.chunks(size).map(|chunk| filter.push(chunk)).collect();
        prop_assert_eq!(&pieces, &safe::plain(&String::from_utf8_lossy(&bytes)));
        prop_assert!(!pieces.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    }

    #[test]
    fn fitting_keeps_to_the_width_and_loses_no_text(text in "[a-c検é` ]{0,120}", width in 2..60usize) {
        let line = Line::plain(&text);
        prop_assert!(line.clone().cut(width).width() <= width);
        let rows = line.folded(width);
        prop_assert!(rows.iter().all(|row| row.width() <= width));
        let joined: String = rows.iter().map(Line::to_string).collect();
        prop_assert_eq!(joined.replace(' ', ""), text.replace(' ', ""));
    }
}
