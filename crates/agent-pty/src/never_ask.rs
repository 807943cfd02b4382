//! Environment variables that make common tools fail, or use their default, instead of prompting.

use ralph_model::Environment;

/// These override the user's values, which are meant for interactive use.
const OVERRIDES: &[(&str, &str)] = &[
    // Nothing draws on a dumb terminal, or asks it for its colours and waits for the reply.
    ("TERM", "dumb"),
    // With its bar on a dumb terminal, nextest prints no result at all.
    ("NEXTEST_HIDE_PROGRESS_BAR", "1"),
    // A check has the user's `TERM`, and these would draw over its results.
    ("CARGO_TERM_PROGRESS_WHEN", "never"),
    ("npm_config_progress", "false"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
    ("AWS_PAGER", ""),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_MERGE_AUTOEDIT", "no"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("GH_PROMPT_DISABLED", "1"),
    // ssh sends every prompt to this program, which fails. Keys in an ssh-agent still work.
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("APT_LISTCHANGES_FRONTEND", "none"),
    ("PIP_NO_INPUT", "1"),
    ("POETRY_NO_INTERACTION", "1"),
    ("COMPOSER_NO_INTERACTION", "1"),
    ("TF_INPUT", "0"),
    ("COREPACK_ENABLE_DOWNLOAD_PROMPT", "0"),
    ("npm_config_update_notifier", "false"),
];

/// Removed because they describe the user's own terminal, where we could not detect a prompt.
const REMOVED: &[&str] = &["GPG_TTY", "SSH_TTY", "COLUMNS", "LINES"];

/// Sets `env` so that git, ssh, pagers, editors and package managers never wait for a person.
///
/// It consents to nothing on the user's behalf, and leaves `CI` alone, which changes what many
/// builds and tests do.
pub fn never_ask(env: &mut Environment) {
    for &(name, value) in OVERRIDES {
        env.set(name, value);
    }
    for name in REMOVED {
        env.remove(name);
    }
    // Keep a user's own askpass script, which may answer unattended. VS Code's opens a dialog.
    if env.has("VSCODE_GIT_ASKPASS_MAIN") {
        env.remove("GIT_ASKPASS");
    }
}
