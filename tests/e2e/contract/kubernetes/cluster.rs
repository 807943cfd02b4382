//! A world with a namespace of its own in the real cluster, where Ralph has only the example Role.

use std::fs::{self, Permissions};
use std::ops::Deref;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::support::{BINARY, Value, World, eventually, json};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/examples/kubernetes");

/// As the `signal` and `await` of other tests, in the folder that all of a test's Pods mount.
const PRELUDE: &str = r#"signal() { : >/share/$1; }
await() { for name; do until [ -e /share/$name ]; do echo waiting; sleep 0.2; done; done; }
echo "$RALPH_TASK_ID $(uname -n)" >>/share/turns
"#;

/// A directory of the node's that the tests may write.
static SHARED: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = std::env::var_os("RALPH_CONTRACT_CLUSTER");
    let dir = PathBuf::from(dir.expect("the cluster: run these tests with `cargo xtask contract`"));
    fs::create_dir(dir.join("bin")).unwrap();
    fs::copy(BINARY, dir.join("bin/radioactive_ralph")).unwrap();
    dir
});

pub struct Namespace {
    world: World,
    name: &'static str,
}

impl Deref for Namespace {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Namespace {
    pub fn new(name: &'static str) -> Self {
        let this = Self { world: World::new(), name };
        symlink(SHARED.join("kubectl"), this.bin().join("kubectl")).unwrap();
        fs::create_dir(this.share()).unwrap();
        fs::set_permissions(this.share(), Permissions::from_mode(0o777)).unwrap();
        this.admin(&format!("create namespace {name}"));
        this.admin(&format!("apply -f {EXAMPLES}/role.yaml -f {EXAMPLES}/network-policy.yaml"));
        this.admin("create serviceaccount operator");
        this.admin(&format!(
            "create rolebinding operator --role=radioactive-ralph --serviceaccount={name}:operator"
        ));
        this.admin("wait --for=create serviceaccount/default");

        let mut config: Value = this.admin("config view --raw -o json").parse().unwrap();
        config["users"][0]["user"] = json!({ "token": this.admin("create token operator") });
        this.write(this.home().join(".kube/config"), config.to_string());
        this.set("executor.namespace", name).set("executor.context", "test");
        this.set("executor.image", "localhost/busybox:1").set("max_attempts", 1);
        this.pod(|_| {}).set("sandbox.write", "/share");
        this
    }

    /// Writes `executor.pod`. The image has only busybox, so git and Ralph come from the node.
    pub fn pod(&self, edit: impl FnOnce(&mut Value)) -> &Self {
        let system = ["/usr", "/lib", "/lib64"].map(|it| (it, PathBuf::from(it)));
        let own = [("/opt/bin", SHARED.join("bin")), ("/share", self.share())];
        let (mut mounts, mut volumes) = (Vec::new(), Vec::new());
        for (path, source) in system.into_iter().chain(own).filter(|it| it.1.exists()) {
            let name = format!("node{}", path.replace('/', "-"));
            mounts.push(json!({ "name": name, "mountPath": path, "readOnly": path != "/share" }));
            volumes.push(json!({ "name": name, "hostPath": { "path": source } }));
        }
        let env = json!([{ "name": "PATH", "value": "/opt/bin:/usr/bin:/bin" }]);
        let container = json!({ "imagePullPolicy": "Never", "env": env, "volumeMounts": mounts });
        let mut spec = json!({ "containers": [container], "volumes": volumes });
        edit(&mut spec);
        let file = self.root().join("pod.yaml");
        self.write(&file, spec.to_string()).set("executor.pod", file.to_str().unwrap());
        self
    }

    /// Makes `script` the agent, and a plan of one independent task for each of `ids`.
    pub fn making(&self, ids: &str, script: &str) -> &Self {
        let step = |id| format!("- Make {id} `id: {id}` `accept: test -f {id}`\n");
        self.plan(&ids.split(' ').map(step).collect::<String>()).set("provider", "sh");
        let script = format!("umask 0; {PRELUDE}{script}\nuname -n >$RALPH_TASK_ID");
        self.set("bindings.sh.type", "plain-stdout").set("bindings.sh.binary", "sh");
        self.set("bindings.sh.args", ["-ec", &script]);
        self
    }

    /// `/share`, as the test sees it.
    pub fn share(&self) -> PathBuf {
        SHARED.join(self.name)
    }

    /// The lines that scripts have written to `/share/name`.
    pub fn shared(&self, name: impl AsRef<Path>) -> Vec<String> {
        fs::read_to_string(self.share().join(name))
            .unwrap_or_default()
            .lines()
            .map(String::from)
            .collect()
    }

    pub fn await_shared(&self, name: &str) -> &Self {
        eventually(&format!("the signal `{name}`"), || self.share().join(name).exists());
        self
    }

    /// Runs kubectl in the namespace as the cluster's administrator.
    #[track_caller]
    pub fn admin(&self, args: &str) -> String {
        let call = self
            .command(&format!("--namespace={} {args}", self.name))
            .program(SHARED.join("kubectl"));
        call.env("KUBECONFIG", SHARED.join("admin.conf")).run().success().stdout.trim().to_owned()
    }

    /// Returns once the namespace has no Job and no Pod.
    pub fn await_empty(&self) {
        for kind in ["jobs", "pods"] {
            self.admin(&format!("wait --for=delete {kind} --all --timeout=100s"));
        }
        assert_eq!(self.admin("get jobs,pods -o name"), "");
    }
}
