//! Reading what the cluster says of a Pod.

use ralph_model::text::one_line;
use serde_json::Value;

/// Why a container waits, where only the user can help.
const HOPELESS: [&str; 5] = [
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "InvalidImageName",
];

#[derive(Debug, PartialEq)]
pub(super) enum PodState {
    /// With its name.
    Running(String),
    /// A quota or a policy keeps it from being made.
    NotAdmitted(String),
    Unschedulable(String),
    Starting(String),
    /// The kubelet goes on trying, and a registry may be only busy.
    CannotPull(String),
    /// It was evicted or deleted, and another may do better.
    Removed(String),
    /// Another would do no better.
    Failed(String),
}

/// `worker` is the name of the container that must run.
pub(super) fn of(pod: &Value, worker: &str) -> PodState {
    if let Some(why) = removal(pod) {
        return PodState::Removed(why);
    }
    let own = containers(pod).find(|it| it["name"] == worker).map(|it| &it["state"]);
    if own.is_some_and(|state| state["running"].is_object()) {
        return PodState::Running(name(pod).into());
    }
    let waiting: Vec<&Value> =
        containers(pod).filter_map(|it| it["state"].get("waiting")).collect();
    if let Some(state) =
        waiting.iter().find(|state| HOPELESS.iter().any(|it| state["reason"] == *it))
    {
        return PodState::Failed(reason(state));
    }
    if let Some(state) = waiting.iter().find(|state| state["reason"] == "ImagePullBackOff") {
        return PodState::CannotPull(reason(state));
    }
    if own.is_some_and(|state| state["terminated"].is_object())
        || pod["status"]["phase"] == "Failed"
    {
        return PodState::Failed(ending(pod).unwrap_or("its container ended at once".into()));
    }
    match condition(pod, "PodScheduled").filter(|it| it["status"] == "False") {
        Some(condition) => PodState::Unschedulable(reason(condition)),
        None => PodState::Starting(waiting.first().map_or("Pending".into(), |state| reason(state))),
    }
}

pub(super) fn name(pod: &Value) -> &str {
    pod["metadata"]["name"].as_str().unwrap_or_default()
}

/// Why a Pod has ended, unless it has not, or only did so because its worker had.
pub(super) fn ending(pod: &Value) -> Option<String> {
    removal(pod).or_else(|| {
        let mut ended = containers(pod).filter_map(|it| it["state"].get("terminated"));
        ended.find(|state| state["exitCode"] != 0).map(reason)
    })
}

/// The message of the newest of `events`.
pub(super) fn last_message(events: &[Value]) -> Option<String> {
    let time = |event: &&Value| {
        ["lastTimestamp", "eventTime"].iter().find_map(|it| event[it].as_str().map(str::to_owned))
    };
    Some(one_line(events.iter().max_by_key(time)?["message"].as_str()?, 600))
}

fn removal(pod: &Value) -> Option<String> {
    let disruption = condition(pod, "DisruptionTarget").filter(|it| it["status"] == "True");
    // The kubelet gives the Pod itself a reason when it evicts it, or turns it away.
    let eviction =
        Some(&pod["status"]).filter(|it| it["phase"] == "Failed" && it["reason"].is_string());
    let deletion = pod["metadata"].get("deletionTimestamp").map(|_| "its Pod was deleted".into());
    eviction.or(disruption).map(reason).or(deletion)
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"]
        .into_iter()
        .filter_map(|it| pod["status"][it].as_array())
        .flatten()
}

fn condition<'a>(pod: &'a Value, kind: &str) -> Option<&'a Value> {
    pod["status"]["conditions"].as_array()?.iter().find(|it| it["type"] == kind)
}

fn reason(state: &Value) -> String {
    let parts = ["reason", "message"].into_iter().filter_map(|it| state[it].as_str());
    one_line(&parts.collect::<Vec<_>>().join(": "), 600)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(state: Value) -> Value {
        json!({ "metadata": { "name": "p" }, "status": { "containerStatuses": [{ "name": "w", "state": state }] } })
    }

    #[test]
    fn a_pull_that_may_yet_work_is_told_from_one_that_cannot() {
        let waiting =
            |reason| of(&pod(json!({ "waiting": { "reason": reason, "message": "no" } })), "w");
        assert_eq!(waiting("ErrImagePull"), PodState::Starting("ErrImagePull: no".into()));
        assert_eq!(
            waiting("ImagePullBackOff"),
            PodState::CannotPull("ImagePullBackOff: no".into())
        );
        assert_eq!(waiting("InvalidImageName"), PodState::Failed("InvalidImageName: no".into()));
    }

    #[test]
    fn only_the_workers_container_counts_as_running() {
        let running = pod(json!({ "running": {} }));
        assert_eq!(of(&running, "w"), PodState::Running("p".into()));
        assert_eq!(of(&running, "other"), PodState::Starting("Pending".into()));
    }

    #[test]
    fn an_ending_names_the_clusters_reason() {
        let ended =
            |code| pod(json!({ "terminated": { "reason": "OOMKilled", "exitCode": code } }));
        assert_eq!((ending(&ended(137)), ending(&ended(0))), (Some("OOMKilled".into()), None));
        let evicted = json!({ "status": { "phase": "Failed", "reason": "Evicted", "message": "low on disk" } });
        assert_eq!(of(&evicted, "w"), PodState::Removed("Evicted: low on disk".into()));
    }
}
