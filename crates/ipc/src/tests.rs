//! Both ends of a real socket.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use ralph_model::{Environment, Refusal, Table};
use tempfile::TempDir;

use crate::*;

fn state_dir(name: &str) -> (TempDir, StateDir) {
    let root = tempfile::tempdir().unwrap();
    let state = StateDir::at(root.path().join(name));
    std::fs::create_dir_all(state.path()).unwrap();
    (root, state)
}

async fn greet(listener: &Listener, hello: Hello) -> Caller {
    let mut caller = listener.accept().await.unwrap();
    caller.greet(&hello).await.unwrap();
    caller
}

async fn pair(state: &StateDir) -> (Connection, Caller) {
    let listener = Listener::bind(state).unwrap();
    let (client, caller) = tokio::join!(Connection::open(state), greet(&listener, Hello::new(3)));
    (client.unwrap(), caller)
}

fn request_holding(text: String) -> Request {
    let table = Table::from_iter([("text".to_owned(), text.into())]);
    let ask = ProjectRequest::StoreSettings { project: false, table };
    Request::Project { dir: "/".into(), env: Environment::default(), ask }
}

#[test]
fn the_state_directory_follows_the_environment() {
    let path = |variables: &[(&str, &str)]| {
        StateDir::from_env(&variables.iter().copied().collect()).map(|it| it.path().to_owned()).ok()
    };
    let (home, xdg) = (("HOME", "/home/a"), ("XDG_STATE_HOME", "/xdg"));
    let at_home = Some("/home/a/.local/state/radioactive-ralph".into());
    assert_eq!(path(&[]), None);
    assert_eq!(path(&[home]), at_home);
    assert_eq!(path(&[home, ("XDG_STATE_HOME", "relative"), ("RALPH_STATE_DIR", "")]), at_home);
    assert_eq!(path(&[home, xdg]), Some("/xdg/radioactive-ralph".into()));
    let here = std::env::current_dir().unwrap();
    assert_eq!(path(&[home, xdg, ("RALPH_STATE_DIR", "state")]), Some(here.join("state")));
}

#[test]
fn what_every_version_must_read_is_spelled_as_ever() {
    fn json(message: &impl serde::Serialize) -> String {
        serde_json::to_string(message).unwrap()
    }
    let hello = Hello { protocol: 1, version: "0.1.0".into(), pid: 2, active_plans: 3 };
    assert_eq!(json(&hello), r#"{"protocol":1,"version":"0.1.0","pid":2,"active_plans":3}"#);
    assert_eq!(json(&Request::Shutdown { pause: true }), r#"{"shutdown":{"pause":true}}"#);
    assert_eq!(json(&Response::End), r#""end""#);
    assert_eq!(
        json(&Response::Refused(Refusal::invalid("no").hint("fix"))),
        r#"{"refused":{"kind":"invalid","message":"no","hint":"fix"}}"#
    );
}

#[test]
fn versions_compare_by_number() {
    let is_older = |version: &str| Hello { version: version.into(), ..Hello::new(0) }.is_older();
    assert!(is_older("0.0.10-rc.1"));
    assert!(!is_older(VERSION));
    assert!(!is_older("100.0.0"));
}

#[tokio::test]
async fn a_path_of_any_length_works() {
    for name in ["short".to_owned(), vec!["d".repeat(200); 4].join("/")] {
        let (_root, state) = state_dir(&name);
        let (client, caller) = pair(&state).await;
        assert_eq!(client.peer(), &Hello::new(3));
        assert_eq!(caller.pid(), Some(std::process::id()));
        assert_eq!(state.socket_file().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[tokio::test]
async fn a_stale_socket_is_nobody_and_is_replaced() {
    let (_root, state) = state_dir("state");
    assert!(matches!(Connection::open(&state).await, Err(ConnectError::NotRunning)));
    drop(Listener::bind(&state).unwrap());
    assert!(state.socket_file().exists());
    assert!(matches!(Connection::open(&state).await, Err(ConnectError::NotRunning)));
    assert!(!stop_supervisor(&state, true).await.unwrap());
    pair(&state).await;
}

#[tokio::test]
async fn eight_mebibytes_of_escapes_arrive_whole() {
    let (_root, state) = state_dir("state");
    let (mut client, mut caller) = pair(&state).await;
    let text = "\u{1}".repeat(8 << 20);
    let request = request_holding(text.clone());
    let (sent, received) = tokio::join!(client.send(&request), caller.request());
    sent.unwrap();
    let Ok(Some(Request::Project { ask: ProjectRequest::StoreSettings { table, .. }, .. })) =
        received
    else {
        panic!("another request arrived");
    };
    assert!(table["text"] == text);
}

#[tokio::test]
async fn a_reason_for_hanging_up_reaches_a_client_that_was_still_sending() {
    let (_root, state) = state_dir("state");
    let (mut client, mut caller) = pair(&state).await;
    caller.send(&Response::Refused(Refusal::failed("busy"))).await.unwrap();
    drop(caller);
    client.send(&Request::Projects).await.unwrap();
    assert!(matches!(client.receive().await, Ok(Some(Response::Refused(_)))));
    assert!(matches!(client.receive().await, Ok(None)));
}

#[tokio::test]
async fn another_version_is_explained_and_can_be_stopped() {
    let (_root, state) = state_dir("state");
    let listener = Listener::bind(&state).unwrap();
    let old = Hello { protocol: 0, version: "0.0.1".into(), ..Hello::new(0) };

    let (opened, _) = tokio::join!(Connection::open(&state), greet(&listener, old.clone()));
    let message = opened.err().unwrap().to_string();
    assert!(message.contains("0.0.1") && message.contains("service restart"), "{message}");

    let serve = async { greet(&listener, old).await.request().await };
    let (stopped, request) = tokio::join!(stop_supervisor(&state, false), serve);
    assert!(stopped.unwrap());
    assert!(matches!(request, Ok(Some(Request::Shutdown { pause: false }))));
}

#[tokio::test]
async fn a_program_that_fails_to_start_gives_its_reason() {
    let (_root, state) = state_dir("state");
    let env = Environment::default();
    // A shell knows no `--supervisor`, and says so.
    let Err(StartError::Ended(reason)) = start_supervisor(Path::new("/bin/sh"), &state, &env).await
    else {
        panic!("the shell did not end");
    };
    assert!(reason.contains("option"), "{reason}");
    let missing = start_supervisor(&state.path().join("missing"), &state, &env).await;
    assert!(matches!(missing, Err(StartError::Spawn { .. })));
}
