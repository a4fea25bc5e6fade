//! One test's namespace, identity and operators.

use std::{
    collections::BTreeMap,
    io::Write,
    path::Path,
    process::Stdio,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
};

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, Patch},
};
use pawl_runtime::task::lock;
use pawl_sandbox::{Grant, Identity, Operator, Request, Sandbox, objects};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::rights::note_use;
pub use crate::rights::{rule, shipped};

pub const PAWL: &str = env!("CARGO_BIN_EXE_pawl");
pub const AUTO: &str = "reloader.stakater.com/auto";
pub const RECEIPT: &str = "pawl.dev/receipt";
pub const STAMP: &str = "kubectl.kubernetes.io/restartedAt";

/// Pawl's own kinds that have no namespace.
pub const CLUSTER_SCOPED: [&str; 5] = ["RestartGate", "EventRoute", "MemberCluster", "Tenant", "TenantClass"];

/// Waits until `check` yields a value.
pub async fn until_some<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    pawl_sandbox::eventually(what, async || Ok(check().await)).await.unwrap()
}

/// Waits until `check` holds.
pub async fn until(what: &str, mut check: impl AsyncFnMut() -> bool) {
    until_some(what, async || check().await.then_some(())).await;
}

/// Splits `KIND/NAME`; a bare name is a Deployment's.
fn parse(object: &str) -> (&'static str, &str, &str) {
    let (kind, name) = object.split_once('/').unwrap_or(("Deployment", object));
    let api_version = match kind {
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" => "apps/v1",
        _ if kind == "ReloadPolicy" || CLUSTER_SCOPED.contains(&kind) => "pawl.dev/v1alpha1",
        "Job" | "CronJob" => "batch/v1",
        "Rollout" => "argoproj.io/v1alpha1",
        "StorageClass" => "storage.k8s.io/v1",
        _ => "v1",
    };
    (api_version, kind, name)
}

pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A new one, with Pawl's CRDs.
pub async fn control_plane() -> Arc<Sandbox> {
    let sandbox = Sandbox::start().await.unwrap();
    objects::install(&sandbox.client().await.unwrap(), &pawl_api::crds().unwrap()).await.unwrap();
    sandbox.into()
}

pub struct Scene {
    pub sandbox: Arc<Sandbox>,
    pub client: Client,
    pub namespace: String,
    /// The operator's own namespace.
    pub home: String,
    pub identity: Identity,
    /// The shipped roles that the operator has, by namespace.
    roles: Mutex<BTreeMap<Option<String>, Vec<&'static str>>>,
    may_be_refused: AtomicBool,
}

impl Drop for Scene {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let (forbidden, allowed): (Vec<_>, Vec<_>) =
            self.sandbox.requests(&self.identity).unwrap().into_iter().partition(|it| it.is_forbidden);
        assert!(forbidden.is_empty() || *self.may_be_refused.get_mut(), "the shipped roles forbid {:?}", forbidden[0]);
        for (namespace, roles) in lock(&self.roles).iter() {
            roles.iter().for_each(|role| note_use(role, namespace.as_deref(), &allowed));
        }
    }
}

impl Scene {
    /// A namespace on the control plane that the tests share.
    pub async fn new() -> Self {
        static SHARED: OnceCell<Arc<Sandbox>> = OnceCell::const_new();
        Self::on(SHARED.get_or_init(control_plane).await.clone()).await
    }

    /// A namespace on a control plane of its own, with no CRD, for a test that disturbs it or serves all of it.
    pub async fn alone() -> Self {
        Self::on(Sandbox::start().await.unwrap().into()).await
    }

    pub async fn on(sandbox: Arc<Sandbox>) -> Self {
        let (client, namespace) = (sandbox.client().await.unwrap(), unique("test"));
        let (identity, home) = (sandbox.identity(&namespace).await.unwrap(), format!("{namespace}-pawl"));
        for name in [&namespace, &home] {
            objects::apply(&client, "", &objects::namespace(name)).await.unwrap();
        }
        let scene =
            Self { sandbox, client, namespace, home, identity, roles: Mutex::default(), may_be_refused: false.into() };
        scene.allow(Some(&scene.home), &["common", "key", "saved-jobs"], &[]).await;
        scene.allow(Some(&scene.namespace), &["reload"], &[]).await;
        scene
    }

    /// Gives the operator these shipped roles in one scope, and `more` for the kinds that gates and routes name.
    pub async fn allow(&self, namespace: Option<&str>, roles: &[&'static str], more: &[Value]) {
        let rules = [&shipped(roles, &[]), more].concat().into();
        self.sandbox.grant(&self.identity, Grant { namespace, rules }).await.unwrap();
        lock(&self.roles).insert(namespace.map(String::from), roles.into());
    }

    /// Gives it other rights than the shipped ones in one scope, so that it may be refused.
    pub async fn grant(&self, namespace: Option<&str>, rules: Vec<Value>) {
        self.expect_refusals();
        self.sandbox.grant(&self.identity, Grant { namespace, rules: rules.into() }).await.unwrap();
    }

    /// Makes an installed ServiceAccount the operator's, and its namespace the operator's home.
    pub async fn become_account(&mut self, namespace: &str, name: &str) {
        (self.identity, self.home) = (self.sandbox.identity_of(namespace, name).await.unwrap(), namespace.into());
        lock(&self.roles).clear();
    }

    /// Without this, a request that RBAC forbids fails the test.
    pub fn expect_refusals(&self) {
        self.may_be_refused.store(true, Ordering::Relaxed);
    }

    /// Starts an operator for this namespace, with a short settle time unless `args` has one.
    pub async fn operator(&self, args: &[&str]) -> Operator {
        let mut args = [&["--namespaces", &self.namespace, "--operator-namespace", &self.home], args].concat();
        if !args.contains(&"--settle") {
            args.extend(["--settle", "200ms"]);
        }
        self.unscoped_operator(&args).await
    }

    pub async fn unscoped_operator(&self, args: &[&str]) -> Operator {
        Operator::start(&self.sandbox, Path::new(PAWL), &self.identity.kubeconfig, args).await.unwrap()
    }

    fn api(&self, object: &str) -> Api<DynamicObject> {
        let (api_version, kind, _) = parse(object);
        objects::api(&self.client, self.namespace_of(kind), api_version, kind).unwrap()
    }

    fn namespace_of(&self, kind: &str) -> &str {
        if CLUSTER_SCOPED.contains(&kind) || ["Namespace", "PersistentVolume", "StorageClass"].contains(&kind) {
            ""
        } else {
            &self.namespace
        }
    }

    pub async fn apply(&self, manifest: Value) -> Value {
        objects::apply(&self.client, self.namespace_of(manifest["kind"].as_str().unwrap()), &manifest).await.unwrap()
    }

    /// Puts a Secret into the operator's namespace.
    pub async fn set_own(&self, secret: &str, data: &[(&str, &str)]) {
        objects::apply(&self.client, &self.home, &objects::secret(secret, data)).await.unwrap();
    }

    pub async fn get(&self, object: &str) -> Value {
        json!(self.api(object).get(parse(object).2).await.unwrap())
    }

    pub async fn exists(&self, object: &str) -> bool {
        self.api(object).get_opt(parse(object).2).await.unwrap().is_some()
    }

    pub async fn patch(&self, object: &str, patch: Value) {
        let is_built_in = matches!(parse(object).0, "v1" | "apps/v1");
        let patch = if is_built_in { Patch::Strategic(patch) } else { Patch::Merge(patch) };
        self.api(object).patch(parse(object).2, &Default::default(), &patch).await.unwrap();
    }

    pub async fn delete(&self, object: &str) {
        self.api(object).delete(parse(object).2, &Default::default()).await.unwrap();
    }

    pub async fn annotate(&self, object: &str, key: &str, value: Option<&str>) {
        self.patch(object, json!({"metadata": {"annotations": {key: value}}})).await;
    }

    pub async fn set_image(&self, workload: &str, image: &str) {
        let containers = json!([{"name": "app", "image": image}]);
        self.patch(workload, json!({"spec": {"template": {"spec": {"containers": containers}}}})).await;
    }

    /// Gives a Secret the one key `key`, with this value.
    pub async fn set(&self, secret: &str, value: &str) {
        self.apply(objects::secret(secret, &[("key", value)])).await;
    }

    /// Creates a workload, and waits until its pods are ready.
    pub async fn deploy(&self, manifest: Value) {
        let object =
            format!("{}/{}", manifest["kind"].as_str().unwrap(), manifest["metadata"]["name"].as_str().unwrap());
        self.apply(manifest).await;
        self.at_rest(&object).await;
    }

    /// A Secret with the value `1`, and a Deployment of the same name that follows it.
    pub async fn pair(&self, name: &str) {
        self.set(name, "1").await;
        self.deploy(objects::consumer(name, &[name])).await;
    }

    /// Runs kubectl in this namespace, and fails the test if it fails.
    pub fn kubectl(&self, args: &[&str], input: &Value) -> String {
        self.try_kubectl(args, input).unwrap_or_else(|error| panic!("kubectl {args:?}: {error}"))
    }

    pub fn try_kubectl(&self, args: &[&str], input: &Value) -> Result<String, String> {
        let mut command = self.sandbox.kubectl();
        command.args(["-n", &self.namespace]).args(args).stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command that reads no input may have ended already.
        let _ = child.stdin.take().unwrap().write_all(input.to_string().as_bytes());
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    /// Runs `pawl` as the administrator, and returns its exit code and all that it printed.
    pub async fn run_pawl(&self, args: &[&str]) -> (i32, String) {
        pawl(Some(self.sandbox.kubeconfig()), args, b"").await
    }

    pub async fn receipt(&self, workload: &str) -> Option<Value> {
        serde_json::from_str(self.get(workload).await["metadata"]["annotations"][RECEIPT].as_str()?).ok()
    }

    pub async fn adopted(&self, workload: &str) -> Value {
        until_some(&format!("{workload} has a receipt"), async || self.receipt(workload).await).await
    }

    pub async fn stamp(&self, workload: &str) -> Option<String> {
        self.get(workload).await["spec"]["template"]["metadata"]["annotations"][STAMP].as_str().map(str::to_owned)
    }

    pub async fn pods(&self, workload: &str) -> Vec<Pod> {
        objects::pods(&self.client, &self.namespace, parse(workload).2).await.unwrap()
    }

    /// Keeps a workload's pods from going, as a slow shutdown does, until the returned names are released.
    pub async fn hold_pods(&self, workload: &str) -> Vec<String> {
        let names: Vec<String> =
            self.pods(workload).await.iter().map(|pod| format!("Pod/{}", pod.name_any())).collect();
        for name in &names {
            self.patch(name, json!({"metadata": {"finalizers": ["example.com/hold"]}})).await;
        }
        names
    }

    pub async fn release_pods(&self, names: &[String]) {
        for name in names {
            self.patch(name, json!({"metadata": {"finalizers": null}})).await;
        }
    }

    /// Gives a workload the disruption budget `NAME-budget`, and waits until that is in force.
    pub async fn set_budget(&self, name: &str, max_unavailable: u32) {
        let spec = json!({"maxUnavailable": max_unavailable, "selector": {"matchLabels": {"app": name}}});
        let metadata = json!({"name": format!("{name}-budget")});
        let budget =
            json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec});
        until("the budget is in force", async || {
            let applied = self.apply(budget.clone()).await;
            applied["status"]["observedGeneration"] == applied["metadata"]["generation"]
        })
        .await;
    }

    pub async fn pod_uids(&self, workload: &str) -> Vec<String> {
        self.pods(workload).await.into_iter().filter_map(|pod| pod.metadata.uid).collect()
    }

    /// Waits until a resource's `Ready` condition has this reason for its present spec, and returns its message.
    pub async fn ready_reason(&self, object: &str, reason: &str) -> String {
        self.reason(object, "Ready", reason).await
    }

    /// The same for any condition.
    pub async fn reason(&self, object: &str, condition: &str, reason: &str) -> String {
        let what = format!("{condition} of {object} is {reason}");
        let found = pawl_sandbox::eventually(&what, async || {
            let condition = objects::condition(&self.get(object).await, condition);
            anyhow::ensure!(condition.as_ref().is_some_and(|it| it.1 == reason), "it is {condition:?}");
            Ok(condition.map(|it| it.2))
        });
        found.await.unwrap()
    }

    /// Waits until a workload has only ready pods of its current template.
    pub async fn at_rest(&self, workload: &str) {
        until(&format!("{workload} is at rest"), async || {
            let (object, pods) = (self.get(workload).await, self.pods(workload).await);
            let (status, desired) = (&object["status"], object["spec"]["replicas"].as_u64().unwrap_or(1));
            let count = |names: [&str; 2]| names.iter().find_map(|name| status[name].as_u64()).unwrap_or(0);
            status["observedGeneration"] == object["metadata"]["generation"]
                && count(["updatedReplicas", "updatedNumberScheduled"]) == desired
                && count(["availableReplicas", "numberAvailable"]) == desired
                && pods.len() as u64 == desired
                && pods.iter().all(objects::is_ready)
        })
        .await;
    }

    /// What each pod of a workload read under `key` of a source such as `secret/db`.
    pub async fn values(&self, workload: &str, source: &str, key: &str) -> Vec<Option<String>> {
        self.pods(workload).await.iter().map(|pod| self.sandbox.node().value_in(pod, source, key)).collect()
    }

    /// Waits until a workload is at rest, and all its pods started with this value of a Secret's `key`.
    pub async fn runs_on(&self, workload: &str, secret: &str, value: &str) {
        until(&format!("{workload} runs on {secret}={value}"), async || {
            let values = self.values(workload, &format!("secret/{secret}"), "key").await;
            !values.is_empty() && values.iter().all(|it| it.as_deref() == Some(value))
        })
        .await;
        self.at_rest(workload).await;
    }

    /// The revisions that a workload has had after its first.
    pub async fn rollouts(&self, workload: &str) -> usize {
        let (_, kind, name) = parse(workload);
        until(&format!("the controller has seen {workload}"), async || {
            let object = self.get(workload).await;
            object["status"]["observedGeneration"] == object["metadata"]["generation"]
        })
        .await;
        objects::rollouts(&self.client, &self.namespace, kind, name).await.unwrap()
    }

    pub async fn events(&self, workload: &str) -> Vec<(String, String)> {
        let (_, kind, name) = parse(workload);
        let namespace = Some(self.namespace_of(kind)).filter(|it| !it.is_empty()).unwrap_or("default");
        objects::events(&self.client, namespace, name, "pawl").await.unwrap()
    }

    pub async fn reasons(&self, workload: &str) -> Vec<String> {
        self.events(workload).await.into_iter().map(|(reason, _)| reason).collect()
    }

    /// Waits for an Event of Pawl's with this reason, and returns its message.
    pub async fn event(&self, workload: &str, reason: &str) -> String {
        let find = async || self.events(workload).await.into_iter().find(|(it, _)| it == reason);
        until_some(&format!("{workload} has the Event {reason}"), find).await.1
    }

    /// Returns once the operator has acted on all that was written before the call.
    ///
    /// Watches keep their order, so a restart for a change made now shows that every earlier change has been seen.
    pub async fn quiesce(&self, operator: &Operator) {
        let name = unique("sentinel");
        let write = async |value| {
            self.apply(objects::config_map(&name, &[("key", value)])).await;
            self.set(&name, value).await;
        };
        write("1").await;
        let mut pod = objects::pod_using(&[&name]);
        pod["containers"][0]["envFrom"].as_array_mut().unwrap().push(json!({"configMapRef": {"name": name}}));
        let mut sentinel = objects::workload("Deployment", &name, &json!({AUTO: "true"}), &pod);
        sentinel["spec"]["replicas"] = 0.into();
        self.apply(sentinel).await;
        let before = self.adopted(&name).await["sources"].clone();
        write("2").await;
        until("the sentinel restarts", async || {
            let after = self.adopted(&name).await["sources"].clone();
            before.as_object().unwrap().iter().all(|(source, entry)| after[source] != *entry)
        })
        .await;
        self.event(&name, "Reloaded").await;
        until("nothing is pending", async || operator.metric("pawl_reload_workloads_pending").await.unwrap() == 0.0)
            .await;
    }

    /// The operator's requests so far, less those for sentinels.
    pub fn requests(&self) -> Vec<Request> {
        let requests = self.sandbox.requests(&self.identity).unwrap();
        requests.into_iter().filter(|request| !request.name.starts_with("sentinel-")).collect()
    }

    /// How many of the operator's patches of a workload were applied.
    pub fn patches(&self, workload: &str) -> usize {
        self.requests().iter().filter(|it| it.verb == "patch" && it.name == parse(workload).2 && it.code == 200).count()
    }
}

/// Runs `pawl` with `input`, and returns its exit code, and its standard output followed by its standard error.
pub async fn pawl(kubeconfig: Option<&Path>, args: &[&str], input: &[u8]) -> (i32, String) {
    let mut command = tokio::process::Command::new(PAWL);
    command.env_clear().envs(kubeconfig.map(|it| ("KUBECONFIG", it))).args(args);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // It may end before it has read it all.
    let _ = tokio::io::AsyncWriteExt::write_all(&mut child.stdin.take().unwrap(), input).await;
    let output = child.wait_with_output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Ends the operator with SIGTERM.
pub async fn stop(mut operator: Operator) {
    operator.process.terminate().unwrap();
    assert!(until_some("the operator ends", async || operator.process.exit_status()).await.success());
}

/// Waits until the operator's log has `text`.
pub async fn logged(operator: &Operator, text: &str) {
    until(&format!("the log says {text:?}"), async || operator.process.output().contains(text)).await;
}
