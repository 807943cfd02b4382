//! Huge lines and endless output cost bounded memory, and lose as little as they can.

use serde_json::json;

use super::TestDecoder;
use crate::{AgentEvent, Exit};

/// A hundred decoders at this size leave room in a supervisor of 80 MB.
const MAX_BUFFERED: usize = 600 * 1024;

/// Feeds about `megabytes` of `unit`, and drops the events as the engine does.
fn flood(mut run: TestDecoder, unit: &str, megabytes: usize) -> TestDecoder {
    let chunk = unit.repeat(64 * 1024 / unit.len());
    for _ in 0..megabytes * 16 {
        run = run.stdout(&chunk);
        assert!(
            run.decoder.buffered_bytes() <= MAX_BUFFERED,
            "{} bytes",
            run.decoder.buffered_bytes()
        );
        run.events.clear();
    }
    run
}

#[test]
fn a_line_of_100_mb_still_ends_its_tool_call() {
    let item = r#"{"id":"1","type":"command_execution","command":"cat big","aggregated_output":"#;
    let start = format!(
        "{{\"type\":\"item.started\",\"item\":{item}\"\"}}}}\n{{\"type\":\"item.completed\",\"item\":{item}\""
    );
    let run = flood(TestDecoder::of("codex").stdout(start), "x", 100);
    assert!(run.decoder.tool_is_open());
    let run = run.stdout("the end\",\"status\":\"failed\"}}\n");
    assert!(!run.decoder.tool_is_open());
    assert!(run.decoder.buffered_bytes() < 1024);
    let [AgentEvent::ToolEnded { ok: false, output }] = &run.events[..] else { panic!() };
    assert!(output.ends_with("xxthe end") && output.len() < 4096);
}

#[test]
fn an_overlong_message_keeps_both_its_ends_whatever_it_is_made_of() {
    for unit in ["\\\\", "\\\"", "\\ud83d\\ude00", "é\\n", "😀x"] {
        let run = TestDecoder::of("claude").stdout(r#"{"type":"result","result":"start"#);
        let outcome = flood(run, unit, 1).stdout("end\"}\n").end(Exit::Code(0)).outcome;
        assert_eq!(outcome.failure, None, "{unit}");
        assert!(outcome.last_message.starts_with("start") && outcome.last_message.ends_with("end"));
        assert_eq!(outcome.last_message.matches("cut by Ralph").count(), 1, "{unit}");
    }
}

#[test]
fn a_long_answer_is_whole_or_is_no_answer() {
    let structured = |kilobytes: usize| {
        let answer = json!({ "plan": "- step\n".repeat(kilobytes * 1024 / 8) });
        let result =
            json!({ "type": "result", "result": answer.to_string(), "structured_output": answer });
        let outcome = TestDecoder::of("claude").event(result).end(Exit::Code(0)).outcome;
        assert!(outcome.finished);
        outcome.structured.map(|it| it == answer)
    };
    assert_eq!((structured(100), structured(400)), (Some(true), None));
}

#[test]
fn the_stream_goes_on_after_a_line_that_cannot_be_kept() {
    for (start, unit) in
        [("{\"a\":[", "1,"), ("{\"a\":[", "\"some words\","), ("{", "["), ("", "\0")]
    {
        let run = flood(TestDecoder::of("claude").stdout(start), unit, 20).stdout("\n");
        let decoded = run.event(json!({ "type": "result", "result": "Done." })).end(Exit::Code(0));
        assert_eq!((decoded.category(), decoded.outcome.last_message.as_str()), (None, "Done."));
    }
}

#[test]
fn a_plain_agent_keeps_the_end_of_what_it_printed() {
    for (unit, megabytes) in [("x", 100), ("a line of the build's output\r\n", 2)] {
        let run = flood(TestDecoder::of("plain-stdout"), unit, megabytes);
        let decoded = run.stdout("\nThe report\n").end(Exit::Code(0));
        assert!(decoded.outcome.last_message.ends_with("\nThe report"));
        assert!(decoded.outcome.last_message.len() <= 128 * 1024);
        assert!(decoded.transcript().concat().len() < 10 * 1024);
    }
}

#[test]
fn tool_calls_that_never_end_are_forgotten() {
    let call = |id: usize| json!({ "type": "tool_execution_start", "toolCallId": format!("{id:0>500}").chars().rev().collect::<String>() });
    let run = (0..2000).fold(TestDecoder::of("pi"), |it, id| it.event(call(id)));
    assert!(run.decoder.tool_is_open() && run.decoder.buffered_bytes() < 16 * 1024);
    assert!(!run.event(json!({ "type": "turn_start" })).decoder.tool_is_open());
}
