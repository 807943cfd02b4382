//! Whether the settings can be read, and whether the programs that they call for are there.

use ralph_client::Session;
use ralph_model::Settings;
use ralph_vconfig::{Context, Resolved};

use super::finding::Finding;
use super::state::Stored;

const SETTINGS: &str = "settings";

/// Falls back to the defaults if the settings cannot be read, so that the other checks still run.
pub(super) fn check(session: &Session, stored: &Stored) -> (Vec<Finding>, Settings) {
    let context =
        Context { project: Some(&stored.project), stored: &stored.settings, front_matter: None };
    match ralph_vconfig::resolve(&session.sources(Default::default()), &context) {
        Ok(resolved) => {
            let mut findings = vec![origins(&resolved)];
            findings.extend(missing_program(session, &resolved.settings));
            (findings, resolved.settings)
        }
        Err(error) => {
            let to_finding =
                |line| Finding::of_error(SETTINGS, line, "correct it, or leave it out");
            let text = error.to_string();
            let caveat = Finding::note(SETTINGS, "the other findings assume the defaults");
            (text.lines().map(to_finding).chain([caveat]).collect(), Settings::default())
        }
    }
}

fn origins(resolved: &Resolved) -> Finding {
    let mut origins: Vec<_> = resolved.entries().into_iter().map(|entry| entry.origin).collect();
    origins.retain(|origin| origin != "default");
    origins.sort();
    origins.dedup();
    match origins.as_slice() {
        [] => Finding::ok(SETTINGS, "all at their defaults"),
        origins => Finding::ok(SETTINGS, format!("from {}", origins.join(", "))),
    }
}

fn missing_program(session: &Session, settings: &Settings) -> Option<Finding> {
    let lacks_curl = settings.notify.webhook.is_some()
        && ralph_provider::on_path("curl", &session.env).is_none();
    let message = "`notify.webhook` needs curl, which is not on PATH";
    lacks_curl.then(|| Finding::warning(SETTINGS, message, "install curl"))
}
