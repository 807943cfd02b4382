//! Seeded tests with the real captures: shuffled, mutated and cancelled at any point.

use fastrand::Rng;
use serde_json::{Value, json};

use super::captures::{EXPECTED, capture};
use super::{Decoded, sent, start};
use crate::{AgentEvent, Exit};

/// Puts a value of another shape somewhere within `value`.
fn mutate(value: &mut Value, rng: &mut Rng) {
    let inner = match value {
        Value::Object(members) => rng.choice(members.values_mut()),
        Value::Array(items) => rng.choice(items.iter_mut()),
        _ => None,
    };
    match inner {
        Some(inner) if rng.u8(..5) > 0 => mutate(inner, rng),
        _ => {
            let odd = json!([null, -1, 3, u64::MAX, 1e300, "", "\u{1b}[2J\n", [], [[]], {}, true]);
            *value = rng.choice(odd.as_array().unwrap()).unwrap().clone();
        }
    }
}

fn messages(all: &[Vec<Value>], rng: &mut Rng) -> Vec<Value> {
    let mut messages = rng.choice(all).unwrap().clone();
    for _ in 0..rng.u8(..6) {
        let (at, other) = (rng.usize(..messages.len()), rng.usize(..messages.len()));
        match rng.u8(..4) {
            0 => messages.swap(at, other),
            1 => {
                let stranger = rng.choice(all).unwrap();
                messages.insert(at, rng.choice(stranger).unwrap().clone());
            }
            _ => mutate(&mut messages[at], rng),
        }
    }
    messages
}

/// Decodes the halves in chunks of at most `longest` bytes, with a cancel between them if there
/// are two.
fn decode(halves: &[String], read_only: bool, longest: usize) -> Decoded {
    let mut run = start(|it| it.read_only = read_only);
    for (index, half) in halves.iter().enumerate() {
        run = if index == 1 { run.cancel() } else { run };
        run = half.as_bytes().chunks(longest).fold(run, |run, chunk| run.stdout(chunk));
    }
    run.end(if halves.len() == 2 { Exit::EndedByRalph } else { Exit::Code(0) })
}

#[test]
fn whatever_comes_is_answered_once_and_decodes_alike_in_any_chunks() {
    let parse = |name| capture(name).lines().map(|line| line.parse().unwrap()).collect();
    let all: Vec<Vec<Value>> = EXPECTED.iter().map(|(name, _)| parse(name)).collect();
    let text = |messages: &[Value]| messages.iter().map(|it| format!("{it}\n")).collect::<String>();
    let mut successes = 0;
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let (messages, read_only) = (messages(&all, rng), rng.bool());
        let (before, after) = messages.split_at(rng.usize(..=messages.len()));
        let is_cancelled = rng.u8(..3) == 0;
        let halves =
            if is_cancelled { vec![text(before), text(after)] } else { vec![text(&messages)] };

        let whole = decode(&halves, read_only, usize::MAX);
        let chunked = decode(&halves, read_only, rng.usize(1..500));
        assert_eq!(chunked.outcome, whole.outcome, "seed {seed}");
        assert_eq!(chunked.transcript(), whole.transcript(), "seed {seed}");

        let has_id = |it: &&Value| {
            it.get("id").is_some_and(|id| id.is_i64() || id.is_string() || id.is_null())
        };
        let asked = messages.iter().filter(has_id).filter(|it| it["method"].is_string());
        let ours = sent(&whole.events);
        let answered = ours.iter().filter(|it| it["method"].is_null());
        assert!(asked.map(|it| &it["id"]).eq(answered.map(|it| &it["id"])), "seed {seed}");

        if let Some(at) = ours.iter().position(|it| it["method"] == "session/cancel") {
            let goes_on =
                |it: &Value| it["method"].is_string() || it.to_string().contains("selected");
            assert!(!ours[at + 1..].iter().any(goes_on) && !whole.outcome.finished, "seed {seed}");
        }
        if whole.outcome.finished {
            assert!(whole.events.contains(&AgentEvent::CloseInput), "seed {seed}");
        }
        match &whole.outcome.failure {
            Some(it) => assert!(it.message.len() < 600 && !it.message.contains(char::is_control)),
            None if whole.outcome.finished => {
                let is_work = |line: &String| !line.starts_with('#');
                let worked = whole.transcript().iter().any(is_work);
                assert!(worked || text(&messages).contains("tool_call"), "seed {seed}");
                successes += 1;
            }
            None => assert!(is_cancelled, "seed {seed}"),
        }
        assert!(whole.outcome.usage.cost_usd.is_none_or(|cost| cost.is_finite() && cost > 0.0));
    }
    assert!(successes > 50, "only {successes} turns got to their end");
}
