//! Every list of checks once more, on the final tree, in a workspace that nothing has used.
//!
//! Each list starts on a clean tree, as it did when its task landed. Many tasks share a check, such
//! as a test suite, so one that has run is skipped in later lists, unless a later check of the list
//! may need it: it changed the tree, an ignored file that it left is gone or has changed, or that
//! later check fails without it.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use ralph_model::Oid;

use crate::context::JobContext;
use crate::error::{Result, StepError};
use crate::executor::{CheckRequest, Workspace};
use crate::state::{Check, Checked, FailedCheck, RecheckSpec, Rechecked};

pub(super) async fn run(job: &JobContext, spec: RecheckSpec) -> Result<Rechecked> {
    let mut workspace = job.fresh_workspace(spec.slot).await?;
    let rechecked = recheck(job, &mut *workspace, &spec).await;
    workspace.discard().await?;
    rechecked
}

async fn recheck(
    job: &JobContext,
    workspace: &mut dyn Workspace,
    spec: &RecheckSpec,
) -> Result<Rechecked> {
    let mut runner = Runner::new(job, workspace, spec);
    runner.clean().await?;
    let from_setup = runner.workspace.ignored().await?;
    for list in &spec.lists {
        runner.run_list(list).await?;
    }
    let mut rechecked = runner.result;
    if !rechecked.failures.is_empty() {
        job.cx.require_free_space()?;
        if spec.tip.is_some() {
            let mut ignored = job.workspace(spec.warm_slot).await?.ignored().await?;
            ignored.retain(|path| !from_setup.contains(path));
            rechecked.only_warm = Some(ignored);
        }
    }
    Ok(rechecked)
}

/// What a check was seen to leave.
#[derive(Default)]
struct Effects {
    changed_tree: bool,
    /// The ignored paths that there were after it, with the hashes of those that are files.
    ignored: HashSet<(PathBuf, Option<String>)>,
}

struct Runner<'a> {
    job: &'a JobContext,
    workspace: &'a mut dyn Workspace,
    tip: Option<&'a Oid>,
    /// The checks that come before another in more than one list. Only for those is it worth a
    /// snapshot to see whether they write.
    shared_prefixes: HashSet<&'a Check>,
    /// The checks that have run.
    ran: HashMap<&'a Check, Effects>,
    is_clean: bool,
    result: Rechecked,
}

impl<'a> Runner<'a> {
    fn new(job: &'a JobContext, workspace: &'a mut dyn Workspace, spec: &'a RecheckSpec) -> Self {
        let mut seen = HashSet::new();
        let mut shared_prefixes = HashSet::new();
        for list in &spec.lists {
            for (check, has_next) in list.iter().zip((1..).map(|next| next < list.len())) {
                if !seen.insert(check) && has_next {
                    shared_prefixes.insert(check);
                }
            }
        }
        let (tip, ran, result) = (spec.tip.as_ref(), HashMap::new(), Rechecked::default());
        Self { job, workspace, tip, shared_prefixes, ran, is_clean: false, result }
    }

    async fn run_list(&mut self, list: &'a [Check]) -> Result<()> {
        let Some(last_new) = list.iter().rposition(|check| !self.ran.contains_key(check)) else {
            return Ok(());
        };
        self.clean().await?;
        // Whether a check before the present one was skipped.
        let mut has_gap = false;
        for (place, check) in list[..=last_new].iter().enumerate() {
            match self.ran.get(check) {
                Some(left)
                    if !left.changed_tree
                        && left.ignored.is_subset(&ignored_files(self.workspace).await?) =>
                {
                    has_gap = true
                }
                Some(_) => drop(self.run_checks(std::slice::from_ref(check)).await?),
                None => {
                    let mut checked = self.run_checks(std::slice::from_ref(check)).await?;
                    if checked.failure.is_some() && std::mem::take(&mut has_gap) {
                        self.clean().await?;
                        for earlier in list[..place].chunks(1) {
                            self.run_checks(earlier).await?;
                        }
                        checked = self.run_checks(std::slice::from_ref(check)).await?;
                    }
                    self.record(check, &list[..place], checked).await?;
                }
            }
        }
        Ok(())
    }

    async fn record(&mut self, check: &'a Check, after: &[Check], checked: Checked) -> Result<()> {
        self.result.runs.extend(checked.runs);
        self.result.output += &checked.output;
        if let Some(failure) = checked.failure {
            let (check, after) = (check.clone(), after.to_vec());
            self.result.failures.push(FailedCheck { check, after, failure });
        }
        let mut effects = Effects::default();
        if let Some(tip) = self.tip
            && self.shared_prefixes.contains(check)
            && let Some(snapshot) = self.workspace.snapshot().await?
        {
            effects.changed_tree = snapshot.tree != self.job.cx.repo()?.tree_of(tip).await?;
            effects.ignored = ignored_files(self.workspace).await?;
        }
        self.ran.insert(check, effects);
        Ok(())
    }

    async fn clean(&mut self) -> Result<()> {
        if let (Some(tip), false) = (self.tip, self.is_clean) {
            self.workspace.reset(tip, None).await.map_err(StepError::blame_setup)?;
        }
        self.is_clean = true;
        Ok(())
    }

    async fn run_checks(&mut self, checks: &[Check]) -> Result<Checked> {
        self.is_clean &= !checks.iter().any(Check::runs_code);
        let request =
            CheckRequest { checks, commit: self.tip, label: "final recheck", retry: true };
        let mut checked = Checked::default();
        self.workspace.run_checks(request, &mut checked).await?;
        Ok(checked)
    }
}

async fn ignored_files(
    workspace: &mut dyn Workspace,
) -> Result<HashSet<(PathBuf, Option<String>)>> {
    let mut files = HashSet::new();
    for path in workspace.ignored().await? {
        let hash = workspace.sha256(&path).await?;
        files.insert((path, hash));
    }
    Ok(files)
}
