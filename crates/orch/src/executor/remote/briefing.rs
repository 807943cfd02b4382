//! What a worker is told of its plan: what running turns and checks takes, and no other secret.

use std::sync::Arc;

use ralph_model::{Environment, PlanRecord, PlanSetup, Settings};

use super::protocol::{Call, PlanFacts};
use super::untrusted;
use super::worker::Worker;
use crate::context::JobContext;
use crate::error::Result;
use crate::state::Progress;

/// The variables that `executor.env` names.
pub(crate) fn passed(settings: &Settings, env: &Environment) -> Environment {
    env.iter().filter(|(name, _)| settings.executor.env.iter().any(|it| it == name)).collect()
}

/// Gives the worker the job's settings and variables, unless it has them. `found` is the agent of a
/// plan that names none.
pub(super) async fn brief(
    worker: &mut Worker,
    job: &JobContext,
    found: Option<String>,
) -> Result<()> {
    let cx = &job.cx;
    if worker.told.0.ptr_eq(&Arc::downgrade(cx)) && worker.told.1 == found {
        return Ok(());
    }
    let PlanRecord { id, project, slug, setup, .. } = &cx.plan;
    let facts = PlanFacts {
        id: id.clone(),
        project: project.clone(),
        slug: slug.clone(),
        setup: for_worker(setup, found.as_ref()),
        env: passed(cx.settings(), &cx.env),
    };
    let remarks: Vec<String> = worker.call(job, Call::Connect(facts.into())).await?;
    untrusted::remarks(&remarks)
        .into_iter()
        .for_each(|it| job.control.report(Progress::Remark(it)));
    worker.told = (Arc::downgrade(cx), found);
    Ok(())
}

fn for_worker(setup: &PlanSetup, found: Option<&String>) -> PlanSetup {
    let (mut settings, default) = (setup.settings.clone(), Settings::default());
    let reviewers = setup.settings.reviewers();
    let used: Vec<&String> =
        setup.pool.iter().chain(&setup.routed).chain(reviewers).chain(found).collect();
    settings.bindings.retain(|name, _| used.iter().any(|it| it.eq_ignore_ascii_case(name)));
    (settings.executor, settings.notify, settings.forge) =
        (default.executor, default.notify, default.forge);
    // What was built here may be for another system.
    settings.workspace.seed = Some(Vec::new());
    PlanSetup {
        settings,
        withheld: setup.withheld.clone(),
        install: setup.install.clone(),
        generated: setup.generated.clone(),
        lockfiles: setup.lockfiles.clone(),
        ..PlanSetup::default()
    }
}
