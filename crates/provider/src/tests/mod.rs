//! Tests of the crate through its public interface, and what they share.

mod acp;
mod bindings;
mod bounds;
mod captures;
mod commands;
mod notices;
mod properties;
mod sessions;
mod streams;
mod versions;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use jiff::ZonedDateTime;
use jiff::tz::TimeZone;
use ralph_model::{Category, Environment, Settings, TurnKind};
use serde_json::{Value, json};

use crate::{
    AgentEvent, Decoder, Exit, Provider, Stream, TurnEnd, TurnOutcome, TurnRequest, Version,
};

/// Settings with these bindings, as the settings file would give them.
fn settings(bindings: Value) -> Settings {
    serde_json::from_value(json!({ "bindings": bindings })).unwrap()
}

/// The provider `it`, from a binding whose program is never run.
fn bound(mut binding: Value) -> Provider {
    binding["binary"] = "/bin/sh".into();
    let settings = settings(json!({ "it": binding }));
    Provider::resolve("it", &settings, &Environment::default(), Path::new("/repo")).unwrap()
}

/// An agent of that type. `opencode` is at version 1, and `pi` at 0.73, unless they name a later one.
fn provider(kind: &str) -> Provider {
    match kind {
        "opencode" => release(kind, "1.19.5"),
        "opencode2" => release("opencode", "2.2.5"),
        "pi" => release(kind, "0.73.1"),
        "pi1" => release("pi", "1.11.0"),
        _ => bound(json!({ "type": kind })),
    }
}

fn release(kind: &str, version: &str) -> Provider {
    bound(json!({ "type": kind })).with_version(Version::find(version).unwrap())
}

fn executable(path: PathBuf) -> PathBuf {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, "").unwrap();
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

/// A contained turn of work, by an ordinary user.
fn request(env: &Environment) -> TurnRequest<'_> {
    TurnRequest {
        kind: TurnKind::Work,
        prompt: "Do it",
        prompt_file: Path::new("/turn/prompt.md"),
        working_dir: Path::new("/work/1"),
        copy_of: None,
        model: None,
        effort: None,
        schema: None,
        schema_file: Path::new("/turn/schema.json"),
        result_file: Path::new("/turn/result"),
        budget_usd: None,
        read_only: false,
        contained: true,
        sandbox: Some(&[]),
        is_root: false,
        session_dir: None,
        resume: None,
        env,
    }
}

fn utc(time: &str) -> ZonedDateTime {
    time.parse::<jiff::Timestamp>().unwrap().to_zoned_datetime(TimeZone::UTC)
}

fn captures_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("captures")
}

/// Every capture's name, such as `claude-success`, in order.
fn capture_names() -> Vec<String> {
    let name = |path: PathBuf| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let files = captures_dir().read_dir().unwrap();
    let mut names: Vec<_> = files.map(|file| name(file.unwrap().path())).collect();
    names.sort();
    names
}

fn capture(name: &str) -> Vec<u8> {
    std::fs::read(captures_dir().join(format!("{name}.jsonl"))).unwrap()
}

fn agent_of(capture: &str) -> &str {
    capture.split('-').next().unwrap()
}

/// A decoder, and the events that it has given.
struct TestDecoder {
    decoder: Decoder,
    events: Vec<AgentEvent>,
}

struct Decoded {
    events: Vec<AgentEvent>,
    outcome: TurnOutcome,
}

impl TestDecoder {
    fn new(provider: &Provider) -> Self {
        Self { decoder: provider.decoder(&request(&Environment::default())), events: Vec::new() }
    }

    fn of(kind: &str) -> Self {
        Self::new(&provider(kind))
    }

    fn capture(name: &str) -> Self {
        Self::of(agent_of(name)).stdout(capture(name))
    }

    fn stdout(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.decoder.feed(Stream::Stdout, bytes.as_ref(), &mut self.events);
        self
    }

    fn event(self, event: Value) -> Self {
        self.stdout(format!("{event}\n"))
    }

    fn terminal(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.decoder.feed(Stream::Terminal, bytes.as_ref(), &mut self.events);
        self
    }

    /// Ends it on the morning on which the captures were made.
    fn end(self, exit: Exit) -> Decoded {
        self.finish(TurnEnd { exit, result_file: None, now: utc("2026-12-25T10:00:00Z") })
    }

    fn finish(mut self, end: TurnEnd<'_>) -> Decoded {
        let outcome = self.decoder.finish(end, &mut self.events);
        Decoded { events: self.events, outcome }
    }
}

impl Decoded {
    fn category(&self) -> Option<Category> {
        self.outcome.failure.as_ref().map(|failure| failure.category)
    }

    fn message(&self) -> &str {
        &self.outcome.failure.as_ref().expect("a failure").message
    }

    fn count(&self, event: &AgentEvent) -> usize {
        self.events.iter().filter(|it| *it == event).count()
    }

    /// The events that a person would see, a line each.
    fn transcript(&self) -> Vec<String> {
        let line = |event: &AgentEvent| match event {
            AgentEvent::Text(text) | AgentEvent::Output(text) => Some(text.clone()),
            AgentEvent::ToolStarted { name, summary } => Some(format!("> {name} {summary}")),
            AgentEvent::ToolEnded { ok: true, output } => Some(format!("< {output}")),
            AgentEvent::ToolEnded { ok: false, output } => Some(format!("! {output}")),
            AgentEvent::Notice(text) => Some(format!("# {text}")),
            _ => None,
        };
        self.events.iter().filter_map(line).collect()
    }
}
