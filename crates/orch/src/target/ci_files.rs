//! CI's definitions and CODEOWNERS. A push would run the first with the repository's secrets, and
//! the second says who must review it, so work that a forge has asked for may not touch them.

use std::path::Path;

use ralph_git::Change;
use ralph_model::{Origin, PlanRecord, TaskRecord};

use super::guard::paths_of;

/// From the repository's top, in lower case. Each covers what lies under it.
const PATHS: &str = "\
    .appveyor.yml .azure-pipelines .buildkite .circleci .cirrus.star .cirrus.yml .drone.jsonnet \
    .drone.star .drone.yml .forgejo/actions .forgejo/workflows .gitea/actions .gitea/workflows \
    .github/actions .github/workflows .gitlab-ci .gitlab/ci .semaphore .teamcity .tekton .travis.yml \
    .woodpecker .woodpecker.yaml .woodpecker.yml appveyor.yml azure-pipelines.yaml azure-pipelines.yml \
    bitbucket-pipelines.yml buildspec.yml cloudbuild.yaml";

/// In any folder.
const NAMES: &[&str] = &["action.yaml", "action.yml", "codeowners", "jenkinsfile"];

/// Whether the task is such work.
pub(crate) fn are_guarded(plan: &PlanRecord, task: &TaskRecord) -> bool {
    let is_repair = plan.setup.is_followed() && task.progress.origin == Origin::Repair;
    (is_repair || plan.setup.issue().is_some()) && !task.progress.by_hand
}

pub(super) fn is_one(path: &Path) -> bool {
    let path = path.to_string_lossy().to_lowercase();
    let (path, name) = (Path::new(&path), path.rsplit('/').next().unwrap_or_default());
    // A link in place of `.github` would bring in whatever it leads to.
    PATHS.split(' ').any(|it| path.starts_with(it) || Path::new(it).starts_with(path))
        || NAMES.contains(&name)
        || name.ends_with(".gitlab-ci.yml")
}

/// Those of `changes` that the task may not make.
pub(super) fn violations(plan: &PlanRecord, task: &TaskRecord, changes: &[Change]) -> Vec<String> {
    paths_of(changes.iter().filter(|it| are_guarded(plan, task) && is_one(&it.path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_are_known_in_any_letter_case_and_nothing_else_is() {
        let guarded = ".github/workflows/a.yml .GitHub/Workflows/a.yml .github .gitlab-ci.yml \
            ci/b.gitlab-ci.yml docs/CODEOWNERS tools/x/action.yml Jenkinsfile";
        assert!(guarded.split(' ').all(|path| is_one(Path::new(path))));
        let free = ".github/ISSUE_TEMPLATE/a.md .github/workflows.md src/ci.rs .gitignore";
        assert!(!free.split(' ').any(|path| is_one(Path::new(path))));
    }
}
