//! What a worker that is broken or hostile may send.

use std::io::{Read, Seek, Write};
use std::time::Duration;

use ralph_model::{Category, CheckRun, Failure};

use super::channel::{ChannelError, Limits, Received, Receiver, Sender};
use super::protocol::Report;
use super::untrusted;
use crate::state::{Check, Checked, TurnResult};

fn limits(spool: &tempfile::TempDir) -> Limits {
    Limits {
        silence: Duration::from_secs(60),
        frame_bytes: 1 << 20,
        attachment_bytes: 2 << 20,
        spool: spool.path().into(),
    }
}

/// What ends a stream of `bytes`.
async fn ending(bytes: Vec<u8>) -> ChannelError {
    let spool = tempfile::tempdir().unwrap();
    let mut receiver = Receiver::<Report>::start(std::io::Cursor::new(bytes), limits(&spool));
    loop {
        if let Err(error) = receiver.next().await {
            assert_eq!(spool.path().read_dir().unwrap().count(), 0);
            return error;
        }
    }
}

fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
    [&[kind][..], &(payload.len() as u32).to_be_bytes(), payload, b"\n"].concat()
}

#[tokio::test]
async fn a_file_arrives_whole_with_its_own_message_and_no_other() {
    let (spool, (near, far)) = (tempfile::tempdir().unwrap(), tokio::io::duplex(7));
    let (sender, mut receiver) = (
        Sender::start(near, Duration::from_secs(60)),
        Receiver::<usize>::start(far, limits(&spool)),
    );
    for bytes in [Some(vec![7; 70_000]), None, Some(Vec::new())] {
        let file = bytes.as_ref().map(|bytes| {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(bytes).and_then(|()| file.rewind()).unwrap();
            file
        });
        let (sent, received) = tokio::join!(sender.send(&1, file), receiver.next());
        let (Ok(()), Ok(Received::Message(1, Ok(file)))) = (sent, received) else {
            panic!("no message")
        };
        let read = |mut file: std::fs::File| {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map(|_| bytes).unwrap()
        };
        assert_eq!(file.map(read), bytes);
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_kept_leaves_the_stream_in_order() {
    let limits = limits(&tempfile::tempdir().unwrap());
    let frames = [frame(2, b"a"), frame(2, b"b"), frame(1, b"1"), frame(1, b"2")].concat();
    let mut receiver = Receiver::<u8>::start(std::io::Cursor::new(frames), limits);
    assert!(matches!(receiver.next().await, Ok(Received::Message(1, Err(_)))));
    assert!(matches!(receiver.next().await, Ok(Received::Message(2, Ok(None)))));
}

#[tokio::test]
async fn a_stream_past_a_limit_or_outside_the_protocol_is_refused() {
    for (bytes, said) in [
        (vec![1, 255, 255, 255, 255], "a message of more than 1 MiB"),
        (frame(2, &[0; 1 << 20]).repeat(3), "a file of more than 2 MiB"),
        (b"Last login: never\n".to_vec(), "no frame of Ralph's"),
        (frame(1, br#"{"Committed":"abc"}"#), "cannot be read"),
        (frame(1, b"{}")[..6].to_vec(), "closed"),
    ] {
        let error = ending(bytes).await.to_string();
        assert!(error.contains(said), "{error}");
    }
}

#[tokio::test]
async fn random_frames_end_in_an_error_and_never_in_a_panic() {
    let mut rng = fastrand::Rng::with_seed(18);
    for _ in 0..200 {
        let mut bytes: Vec<u8> =
            (0..4).flat_map(|_| frame(rng.u8(..5), &vec![rng.u8(..); rng.usize(..9)])).collect();
        let place = rng.usize(..bytes.len());
        bytes[place] = rng.u8(..);
        assert!(matches!(ending(bytes).await, ChannelError::Closed | ChannelError::Invalid(_)));
    }
}

#[test]
fn a_result_must_account_for_just_the_checks_that_were_asked_for() {
    let accepts = |runs: &[(&str, bool)], has_failure: bool| {
        let run = |(command, passed): &(&str, bool)| {
            let mut run = CheckRun::default();
            (run.command, run.passed) = (command.to_string(), *passed);
            run
        };
        let ran = Checked {
            runs: runs.iter().map(run).collect(),
            outcomes: vec![Default::default(); runs.len()],
            failure: has_failure.then(|| Failure::new(Category::CheckFailed, "no")),
            ..Checked::default()
        };
        untrusted::add_checks(&mut Checked::default(), &[Check::parse("a"), Check::parse("b")], ran)
            .is_ok()
    };
    assert!(accepts(&[("a", true), ("b", true)], false) && accepts(&[("a", false)], true));
    assert!(!accepts(&[("a", true)], false) && !accepts(&[], true));
    assert!(
        !accepts(&[("a", true), ("b", false)], false)
            && !accepts(&[("a", true), ("c", true)], false)
    );
}

#[test]
fn a_turn_cannot_be_charged_to_another_agent_or_earn_money() {
    let mut turn = TurnResult {
        provider: Some("other".into()),
        last_message: "x".repeat(1 << 20),
        ..TurnResult::default()
    };
    turn.usage.cost_usd = Some(-5.0);
    let turn = untrusted::turn(turn, Some(&"asked".into()));
    assert_eq!((turn.provider.as_deref(), turn.usage.cost_usd), (Some("asked"), None));
    assert!(turn.last_message.len() < 5000);
}
