//! What a trial of a workspace finds out about the remote worker that holds it.

use std::sync::{Arc, Mutex, PoisonError};

use crate::context::{JobContext, find_provider};
use crate::error::Result;
use crate::state::Progress;

/// The worker that held the workspace.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct TriedWorker {
    /// Its Pod's or its host's.
    pub name: String,
    /// A sentence on where its Job was made.
    pub cluster: Option<String>,
    /// What a run would say of it, such as that nothing contains the agents there.
    pub remarks: Vec<String>,
    /// The agents that a run would use.
    pub agents: Vec<(String, TriedAgent)>,
}

/// What became of looking for an agent on a worker.
#[derive(Debug)]
pub enum TriedAgent {
    /// It is there, and does not say that it lacks a login.
    Found,
    /// It has no login there.
    LoggedOut,
    /// Why it cannot run there.
    Missing(String),
}

pub(super) fn listener(
    worker: Arc<Mutex<TriedWorker>>,
    on_wait: impl Fn(&str),
) -> impl Fn(Progress) {
    move |progress| {
        let mut worker = worker.lock().unwrap_or_else(PoisonError::into_inner);
        match progress {
            Progress::Worker(name) => worker.name = name,
            Progress::Cluster(sentence) => worker.cluster = Some(sentence),
            Progress::Remark(remark) => worker.remarks.push(remark),
            Progress::Waiting(why) => on_wait(&why),
            Progress::Activity(_) | Progress::Committed(_) => {}
        }
    }
}

/// Looks for the agents that the plan names, or else for the first that is there.
pub(super) async fn try_agents(job: &JobContext) -> Result<Vec<(String, TriedAgent)>> {
    let setup = &job.cx.plan.setup;
    let mut names: Vec<_> =
        setup.pool.iter().chain(&setup.routed).map(|it| it.to_lowercase()).collect();
    let mut survey = job.cx.services.remote.survey(job, &names, true).await?;
    if setup.pool.is_empty() {
        names.extend(survey.first_shipped.take());
    }
    names.sort();
    names.dedup();
    let tried = |name: String| {
        let unknown = find_provider(&name, job.cx.settings(), &job.cx.env, &job.cx.checkout).err();
        let agent = match survey.missing.get(&name).cloned().or(unknown.map(|it| it.to_string())) {
            Some(why) => TriedAgent::Missing(why),
            None if survey.logged_out.contains(&name) => TriedAgent::LoggedOut,
            None => TriedAgent::Found,
        };
        (name, agent)
    };
    Ok(names.into_iter().map(tried).collect())
}
