//! The agents and verifiers that the embedding program supplies as Rust values.

mod agent;
mod call;
mod verifier;

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;

use ralph_model::Refusal;
use ralph_model::text::list;

pub use self::agent::{Agent, Reply, Turn};
pub(crate) use self::call::{Call, Outcome};
pub use self::verifier::{Verifier, Work};

/// Any error that an [`Agent`] or a [`Verifier`] returns.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

type Pending<T> = Pin<Box<dyn Future<Output = Result<T, BoxError>> + Send>>;
type Function<Given, Gives> = Arc<dyn Fn(Given) -> Pending<Gives> + Send + Sync>;

/// All that one engine was given.
#[derive(Default)]
pub(crate) struct Embedded {
    /// In order of preference, with their names in lower case, as all providers' are.
    agents: Vec<(String, Function<Turn, Reply>)>,
    verifiers: BTreeMap<String, Function<Work, ()>>,
}

impl Embedded {
    pub(crate) fn add_agent(&mut self, name: &str, agent: impl Agent) {
        let (name, agent) = (name.to_lowercase(), Arc::new(agent));
        let function: Function<Turn, Reply> = Arc::new(move |turn| {
            let agent = agent.clone();
            Box::pin(async move { agent.take(turn).await })
        });
        self.agents.retain(|(known, _)| *known != name);
        self.agents.push((name, function));
    }

    pub(crate) fn add_verifier(&mut self, name: &str, verifier: impl Verifier) {
        let verifier = Arc::new(verifier);
        let function: Function<Work, ()> = Arc::new(move |work| {
            let verifier = verifier.clone();
            Box::pin(async move { verifier.verify(work).await })
        });
        self.verifiers.insert(name.to_owned(), function);
    }

    /// Refuses a name that could not stand in a commit's trailer, or in a check.
    pub(crate) fn validate(&self) -> Result<(), Refusal> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let mut names = self.agent_names().chain(self.verifier_names());
        match names.find(|name| name.is_empty() || !name.chars().all(is_plain)) {
            Some(name) => {
                Err(Refusal::invalid(format!("{name:?} cannot name an agent or a verifier"))
                    .hint("use letters, digits, hyphens and underscores"))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn agent_names(&self) -> impl Iterator<Item = &str> {
        self.agents.iter().map(|(name, _)| name.as_str())
    }

    pub(crate) fn verifier_names(&self) -> impl Iterator<Item = &str> {
        self.verifiers.keys().map(String::as_str)
    }

    pub(crate) fn agent(&self, name: &str) -> Option<&Function<Turn, Reply>> {
        self.agents.iter().find(|(known, _)| known == name).map(|(_, agent)| agent)
    }

    pub(crate) fn verifier(&self, name: &str) -> Result<&Function<Work, ()>, Refusal> {
        self.verifiers.get(name).ok_or_else(|| self.no_verifier(name))
    }

    pub(crate) fn no_verifier(&self, name: &str) -> Refusal {
        let hint = match list(self.verifier_names()) {
            known if known.is_empty() => "only a program that embeds Ralph can supply one".into(),
            known => format!("this engine has {known}"),
        };
        Refusal::invalid(format!("there is no verifier called `{name}`")).hint(hint)
    }
}
