//! Workers in real Pods, in the cluster of `tests/servers/k8s.sh`.

mod cluster;

use std::collections::BTreeSet;
use std::fs;

use self::cluster::Namespace;
use super::Cli;
use super::cli::set_up_claude;
use super::model::Model;
use super::wire::say;
use crate::support::{Value, eventually, json};

const RUN: &str = "run plan.md --executor kubernetes";

#[test]
#[ignore = "needs a cluster: cargo xtask contract"]
fn a_parallel_plan_lands_from_unprivileged_pods_that_get_only_the_named_variables() {
    let world = Namespace::new("parallel");
    world
        .env("PASSED_TOKEN", "s3cret-passed")
        .env("OTHER", "kept")
        .set("executor.env", ["PASSED_TOKEN"]);
    world.set("checks", ["uname -n >>/share/checked"]).write(world.share().join("checked"), "");
    world.sh(&format!("chmod 666 {}/checked", world.share().display()));
    world.making(
        "a b c",
        r#"signal $RALPH_TASK_ID; await go
        test ! -e /var/run/secrets; test $(id -u) = 1000; grep -q 'CapBnd:.0*$' /proc/self/status
        test "$PASSED_TOKEN" = s3cret-passed; test -z "$OTHER"; echo "key $PASSED_TOKEN"
        if touch /ralph/ended; then exit 1; fi"#,
    );
    let run = world.spawn(RUN);
    world.await_shared("a").await_shared("b").await_shared("c");
    let manifests = world.admin("get jobs,pods,secrets,configmaps -o json");
    assert!(
        manifests.contains("ralph-2-")
            && !manifests.contains("s3cret")
            && !manifests.contains("PASSED")
    );
    let pod = world.task("b")["worker"].as_str().unwrap().to_owned();
    assert!(world.admin("get pods -o name").contains(&pod));
    world.ralph("status").says(&pod);
    world.write(world.share().join("go"), "");

    run.finish().success().never_says("nothing contains");
    let pods: BTreeSet<String> = ["a", "b", "c"].map(|id| world.read(id).trim().into()).into();
    assert_eq!((pods.len(), world.landed().len()), (3, 3));
    let rechecked = world.shared("checked").pop().unwrap();
    assert!(rechecked.starts_with("ralph-") && !pods.contains(&rechecked), "{rechecked}");
    world.ralph("logs a").says("key ").never_says("s3cret");
    world.await_empty();
}

#[test]
#[ignore = "needs a cluster: cargo xtask contract"]
fn a_deleted_job_and_an_evicted_pod_each_cost_only_a_turn() {
    let world = Namespace::new("deleted");
    world.making("a", "turn=$(grep -c . /share/turns); touch turn$turn; signal $turn; [ $turn = 3 ] || await never");
    let run = world.set("executor.context", Value::Null).spawn(RUN);
    // The user turns to another cluster, and the plan must not follow.
    world
        .await_shared("1")
        .sh("kubectl config set-context other --cluster=none; kubectl config use-context other");
    world.admin("delete jobs --all --wait=false");
    let pod = world.await_shared("2").task("a")["worker"].as_str().unwrap().to_owned();
    let eviction =
        json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": pod } });
    let file = world.root().join("eviction.json");
    world.write(&file, eviction.to_string());
    world.admin(&format!(
        "create --raw /api/v1/namespaces/deleted/pods/{pod}/eviction -f {}",
        file.display()
    ));

    run.finish().success().says("was lost");
    assert_eq!((world.landed(), &world.task("a")["attempts"]), (vec!["a".into()], &json!(1)));
    assert_eq!(world.git("show --name-only --format= HEAD"), "a\nturn3");
    world.await_empty();
}

#[test]
#[ignore = "needs a cluster: cargo xtask contract"]
fn a_killed_supervisor_leaves_no_job_and_its_successor_doubles_nothing() {
    let world = Namespace::new("killed");
    world.making("a b", "[ $RALPH_TASK_ID = a ] || { signal b; await go; }");
    world.ralph(&format!("{RUN} --background")).success();
    world.await_shared("b").await_event("task.done a");
    assert_ne!(world.admin("get jobs -o name"), "");
    world.kill_supervisor();
    world.await_empty();
    world.await_no_leftovers();

    world.write(world.share().join("go"), "").ralph(RUN).success();
    assert_eq!((world.landed(), world.shared("turns").len()), (vec!["a".into(), "b".into()], 3));
    assert_eq!(world.task("b")["attempts"], 1);
    world.await_empty();
}

#[test]
#[ignore = "needs a cluster: cargo xtask contract"]
fn a_pending_pod_shows_its_reason_and_ends_with_its_lease_and_not_before() {
    let world = Namespace::new("pending");
    world.making("a", "").pod(|pod| pod["nodeSelector"] = json!({ "disk": "none" }));
    // The shortest lease, of 30 s.
    world.set("stall_timeout", "15s").ralph(&format!("{RUN} --background")).success();
    let activity = || world.plan_status()["activity"].as_str().unwrap_or_default().to_owned();
    eventually("the cluster's reason", || activity().contains("didn't match Pod's node affinity"));
    let deadline =
        || world.admin("get jobs -o jsonpath={..activeDeadlineSeconds}").parse::<u64>().unwrap();
    let first = deadline();
    eventually("a renewal", || deadline() > first);

    world.kill_supervisor();
    world.await_empty();
    assert!(world.admin("get events").contains("DeadlineExceeded"));
}

#[test]
#[ignore = "needs a cluster: cargo xtask contract"]
fn a_pending_pod_keeps_its_place_while_the_cluster_does_not_answer() {
    let world = Namespace::new("outage");
    let real = fs::read_link(world.bin().join("kubectl")).unwrap();
    let outage = r#"case $* in *'get pods'*) [ -e "$SCRATCH/signals/up" ] ||
        { echo 'connection refused' >&2; exit 1; } ;; esac"#;
    world.program("kubectl", &format!("{outage}\nexec {} \"$@\"", real.display()));
    let mut run = world.making("a", "").spawn(RUN);
    run.await_text("connection refused");
    let job = world.admin("get jobs -o jsonpath={.items[*].metadata.name}");
    world.signal("up");

    run.finish().success();
    assert!(job.starts_with("ralph-0-") && world.read("a").starts_with(&job), "{job}");
    world.await_empty();
}

#[test]
#[ignore = "needs a cluster: cargo xtask contract"]
fn a_pod_that_can_never_start_pauses_the_plan_with_the_reason() {
    let world = Namespace::new("never");
    let pauses = |flags: &str, reason: &str| {
        world.ralph(&format!("{RUN} {flags}")).code(1).says(reason);
        assert_eq!(
            (&world.plan_status()["state"], &world.task("a")["attempts"]),
            (&json!("paused"), &json!(0))
        );
        world.await_empty();
    };
    world.making("a", "");
    pauses("--set executor.image=localhost/none:1", "ErrImageNeverPull");

    world.admin("create quota none --hard=pods=0");
    world.admin("wait --for=jsonpath={.status.hard.pods}=0 quota/none");
    pauses("--set executor.image=localhost/busybox:1", "exceeded quota");
    world.admin("delete quota none");

    // Ralph's own Pod is admitted there, but with no mount this image lacks a C library.
    world.admin("label namespace never pod-security.kubernetes.io/enforce=restricted");
    pauses("", "violates PodSecurity");
    world.pod(|pod| *pod = json!({ "containers": [{ "imagePullPolicy": "Never" }] }));
    pauses("", "a copy of this one does not run there");

    world.admin("delete rolebinding operator");
    pauses("", "cannot create resource");
}

#[test]
#[ignore = "needs a cluster: cargo xtask contract"]
fn a_quota_of_one_pod_slows_a_parallel_plan_and_does_not_stop_it() {
    let world = Namespace::new("quota");
    world.admin("create quota one --hard=pods=1");
    world.admin("wait --for=jsonpath={.status.hard.pods}=1 quota/one");
    world.making("a b", "").ralph(RUN).success();
    assert_eq!(world.landed().len(), 2);
    assert!(world.admin("get events").contains("exceeded quota"));
    world.await_empty();
}

#[test]
#[ignore = "needs a cluster: cargo xtask contract"]
fn claude_is_found_in_a_pod_and_lands_a_task_through_a_copy_of_ralph() {
    let world = Namespace::new("claude");
    fs::create_dir(world.share().join("bin")).unwrap();
    fs::copy(Cli::Claude.program(), world.share().join("bin/claude")).unwrap();
    let env = |name, value| json!({ "name": name, "value": value });
    let variables = json!([env("PATH", "/share/bin:/usr/bin:/bin"), env("SHELL", "/usr/bin/bash")]);
    world.pod(|pod| pod["containers"][0]["env"] = variables).set("sandbox.write", Value::Null);
    let work = Cli::Claude.shell("rm -f /ralph/.ralph-worker.*/radioactive_ralph; uname -n >hello");
    let (model, before) = (Model::start([work, say("All greeted.")]), world.variables());
    set_up_claude(&world, &model.url());
    let names: Vec<_> =
        world.variables().into_keys().filter(|name| !before.contains_key(name)).collect();
    world.set("executor.type", "kubernetes").set("executor.env", names);
    world.plan("- Greet `id: greet` `accept: test -f hello`");

    world.ralph("doctor --workspace").success().says("found on the worker").says("Jobs go to");
    world.ralph("run plan.md").success();
    let task = world.task("greet");
    assert_eq!((&task["provider"], &task["grade"]), (&json!("claude"), &json!("proven")));
    assert!(
        task["cost_usd"].as_f64().unwrap() > 0.0 && world.read("hello").starts_with("ralph-0-")
    );
    assert!(model.requests()[1].contains("radioactive_ralph': Permission denied"));
    world.await_empty();
}
