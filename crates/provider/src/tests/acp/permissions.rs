//! Requests for permission are answered by the kind of each option, and of the tool.

use serde_json::{Value, json};

use super::{TestDecoder, prompted, sent, start};

const ALL: [&str; 5] = ["novel", "reject_always", "allow_always", "reject_once", "allow_once"];

fn reader() -> TestDecoder {
    start(|it| it.read_only = true).open(json!({}))
}

/// Each option's id is its kind, and its name misleads.
fn request(run: TestDecoder, kind: Value, options: &[&str]) -> TestDecoder {
    let option = |kind: &&str| json!({ "optionId": kind, "kind": kind, "name": "Allow" });
    let options: Vec<_> = options.iter().map(option).collect();
    let call = json!({ "toolCallId": "t", "kind": kind, "title": "it" });
    let params = json!({ "sessionId": "s", "toolCall": call, "options": options });
    run.ask("session/request_permission", params)
}

fn answer(run: TestDecoder, kind: Value, options: &[&str]) -> String {
    let outcome = &request(run, kind, options).last_sent()["result"]["outcome"];
    outcome["optionId"].as_str().or(outcome["outcome"].as_str()).unwrap().to_owned()
}

#[test]
fn a_worker_is_allowed_once_if_that_is_on_offer() {
    assert_eq!(answer(prompted(), json!("delete"), &ALL), "allow_once");
    assert_eq!(answer(prompted(), json!(null), &ALL[..4]), "allow_always");
    assert_eq!(answer(prompted(), json!("edit"), &["reject_once"]), "reject_once");
    assert_eq!(answer(prompted(), json!("edit"), &[]), "cancelled");
    assert_eq!(answer(start(|_| {}), json!("other"), &ALL), "allow_once");
}

#[test]
fn a_reader_is_refused_whatever_may_write() {
    for kind in ["read", "search", "think", "fetch"] {
        assert_eq!(answer(reader(), json!(kind), &ALL), "allow_once", "{kind}");
    }
    for kind in ["edit", "delete", "move", "execute", "switch_mode", "other", "novel"] {
        assert_eq!(answer(reader(), json!(kind), &ALL), "reject_once", "{kind}");
    }
    assert_eq!(answer(reader(), json!(null), &ALL), "reject_once");
    assert_eq!(answer(reader(), json!("edit"), &ALL[..3]), "cancelled");
}

#[test]
fn the_kind_of_the_call_counts_beside_that_of_the_request() {
    let call = |kind| json!({ "sessionUpdate": "tool_call", "toolCallId": "t", "kind": kind });
    assert_eq!(answer(reader().update(call("read")), json!("other"), &ALL), "allow_once");
    assert_eq!(answer(reader().update(call("read")), json!("edit"), &ALL), "reject_once");
    assert_eq!(answer(reader().update(call("edit")), json!("read"), &ALL), "reject_once");
}

#[test]
fn nothing_is_allowed_after_a_cancel_or_the_answer() {
    assert_eq!(answer(prompted().cancel(), json!("read"), &ALL), "cancelled");
    assert_eq!(answer(prompted().stop("end_turn"), json!("read"), &ALL), "cancelled");
}

#[test]
fn a_reader_that_only_tries_to_write_is_not_prompted_for_ever() {
    let refused = |run, _| request(run, json!("edit"), &ALL).stop("end_turn");
    let decoded = (0..20).fold(reader(), refused).exit();
    let prompts = sent(&decoded.events).into_iter().filter(|it| it["method"] == "session/prompt");
    assert_eq!(prompts.count(), 6);
    assert!(decoded.outcome.finished);
}
