//! Which calls of the executable try for a window.
#![cfg(target_os = "linux")]

use std::process::{Command, Stdio};

use crate::fixture::Fixture;

/// Names no server at all, so that trying for a window fails at once and reaches nothing.
const NO_SERVER: &str = "none";

/// The stderr of `call`, which must be refused. As from a desktop, it has no terminal.
fn refusal(call: &Command, display: Option<&str>, stdout: Stdio) -> String {
    let mut apart = Command::new("setsid");
    apart.arg("--wait").arg(call.get_program()).args(call.get_args()).env_clear();
    apart.envs(call.get_envs().filter_map(|(name, value)| Some((name, value?))));
    apart.envs(display.map(|display| ("DISPLAY", display)));
    let output =
        apart.current_dir(call.get_current_dir().unwrap()).stdout(stdout).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn only_a_desktop_or_the_command_asks_for_a_window() {
    let fixture = Fixture::new("");
    let root = fixture.project("shop", "");
    for (args, display, stdout, expected) in [
        ("gui", None, Stdio::null(), "DISPLAY is not set"),
        ("gui", Some(NO_SERVER), Stdio::piped(), "the window cannot be opened"),
        ("", Some(NO_SERVER), Stdio::null(), "the window cannot be opened"),
        ("", Some(NO_SERVER), Stdio::piped(), "no supervisor is running"),
        ("", None, Stdio::null(), "no supervisor is running"),
    ] {
        let text = refusal(&fixture.ralph(&root, args), display, stdout);
        assert!(text.contains(expected), "`{args}` with {display:?}: {text}");
    }
}
