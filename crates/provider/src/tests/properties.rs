//! Seeded tests with arbitrary and mutated bytes, in arbitrary chunks.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Decoded, TestDecoder, agent_of, capture, capture_names};
use crate::{AgentEvent, Exit};

const KINDS: [&str; 6] = ["claude", "codex", "opencode", "pi", "stream-json", "plain-stdout"];
const EXITS: [Exit; 4] = [Exit::Code(0), Exit::Code(1), Exit::Signal(9), Exit::EndedByRalph];

/// Decodes `bytes` whole and in random chunks, which must come to the same.
fn check(kind: &str, bytes: &[u8], rng: &mut Rng) -> Decoded {
    let (exit, on_terminal) = (rng.choice(EXITS).unwrap(), rng.u8(..5) == 0);
    let feed = |it: TestDecoder, bytes: &[u8]| {
        if on_terminal { it.terminal(bytes) } else { it.stdout(bytes) }
    };
    let whole = feed(TestDecoder::of(kind), bytes).end(exit);

    let longest = rng.choice([3, 100, 5000]).unwrap();
    let (mut run, mut rest) = (TestDecoder::of(kind), bytes);
    while !rest.is_empty() {
        let (chunk, after) = rest.split_at(rng.usize(..=longest).min(rest.len()));
        (run, rest) = (feed(run, chunk), after);
    }
    let chunked = run.end(exit);

    let seed = rng.get_seed();
    assert_eq!(chunked.outcome, whole.outcome, "{kind}, seed {seed}");
    assert_eq!(chunked.transcript().concat(), whole.transcript().concat(), "{kind}, seed {seed}");
    for event in &whole.events {
        if let AgentEvent::Output(text) | AgentEvent::Notice(text) = event {
            assert!(!text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{text:?}");
        }
    }
    if let Some(failure) = &whole.outcome.failure {
        assert!(failure.message.len() < 600 && !failure.message.contains(char::is_control));
    }
    assert!(whole.outcome.usage.cost_usd.is_none_or(|cost| cost.is_finite() && cost >= 0.0));
    whole
}

#[test]
fn arbitrary_bytes_decode_alike_in_any_chunks() {
    let pieces = [
        "{",
        "}",
        "[",
        "\"",
        "\\",
        "\\u",
        "d83d",
        ":",
        ",",
        "\n",
        "\r",
        "\x1b",
        "\x1b[",
        "\x1b]",
        "é",
        "{\"type\":\"result\"",
        "timestamp= level=ERROR message=\"",
        "usage limit reached",
        " resets ",
        "9",
        "pm",
        " in ",
        "Jul ",
        " (",
        ")",
        "|",
        "h",
    ];
    let mut rng = Rng::with_seed(1);
    for kind in KINDS.repeat(150) {
        let mut bytes = Vec::new();
        for _ in 0..rng.usize(..120) {
            match rng.u8(..4) {
                0 => bytes.push(rng.u8(..)),
                _ => bytes.extend(rng.choice(pieces).unwrap().bytes()),
            }
        }
        check(kind, &bytes, &mut rng);
    }
}

#[test]
fn mutated_captures_decode_alike_in_any_chunks() {
    let mut rng = Rng::with_seed(2);
    for name in capture_names() {
        for mutations in [0, 1, 4, 30] {
            let mut bytes = capture(&name);
            for _ in 0..mutations {
                let at = rng.usize(..bytes.len());
                let span = at..(at + rng.usize(..40)).min(bytes.len() - 1);
                match rng.u8(..3) {
                    0 => bytes[at] = rng.u8(..),
                    1 => drop(bytes.drain(span)),
                    _ => drop(bytes.splice(at..at, bytes[span].to_vec())),
                }
            }
            check(agent_of(&name), &bytes, &mut rng);
        }
    }
}

/// Replaces some of the values in `value` by ones of another type or an absurd size.
fn garble(value: &mut Value, rng: &mut Rng) {
    match value {
        _ if rng.u8(..8) == 0 => {
            let odd = [
                json!(null),
                json!(u64::MAX),
                json!(i64::MAX),
                json!(-1),
                json!(1e308),
                json!("\x1b"),
                json!([[]]),
                json!({}),
            ];
            *value = rng.choice(odd).unwrap();
        }
        Value::Object(fields) => fields.values_mut().for_each(|it| garble(it, rng)),
        Value::Array(items) => items.iter_mut().for_each(|it| garble(it, rng)),
        _ => {}
    }
}

#[test]
fn events_with_wrong_fields_in_any_order_are_survived() {
    let mut rng = Rng::with_seed(3);
    let mut finished = 0;
    for name in capture_names() {
        let bytes = capture(&name);
        let events: Vec<Value> =
            bytes.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice).collect();
        for _ in 0..4 {
            let mut stream = String::new();
            for _ in 0..12 {
                let mut event = rng.choice(&events).unwrap().clone();
                garble(&mut event, &mut rng);
                stream += &format!("{event}\n");
            }
            finished +=
                usize::from(check(agent_of(&name), stream.as_bytes(), &mut rng).outcome.finished);
        }
    }
    assert!(finished > 50, "only {finished} streams were sound enough to reach a result");
}

#[test]
fn an_overlong_line_is_cut_alike_in_any_chunks() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..4 {
        let units = ["\\", "\"", "\u{1}", "😀", "some plain words "];
        let text: String =
            (0..rng.usize(20_000..60_000)).map(|_| rng.choice(units).unwrap()).collect();
        let line = format!("{}\n", json!({ "type": "result", "result": text }));
        check("claude", line.as_bytes(), &mut rng);
    }
}
