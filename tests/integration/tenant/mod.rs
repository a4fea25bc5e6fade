//! The tenant and storage controllers, and the helpers that their tests share.

mod aap;
mod classes;
mod crashes;
mod credentials;
mod day_two;
mod namespaces;
mod release;
mod stages;
mod teardown;
mod upgrade;

use std::ops::Deref;

use pawl_sandbox::Operator;
use pawl_sandbox::aap::{Aap, OSAC_TEMPLATES, TOKEN};
use pawl_sandbox::objects::{self, custom, with_label};
use pawl_sandbox::playbooks::{Behavior, Playbooks, Run};
use serde_json::{Value, json};

use crate::harness::*;

const CLASS: &str = "TenantClass/default";
const READ: &[&str] = &["list", "watch"];
pub const SET_UP: [&str; 2] = ["createBackend vast-1", "createClusterStorage hub"];
pub const TORN_DOWN: [&str; 2] = ["deleteClusterStorage hub", "deleteBackend vast-1"];

#[derive(Clone, Copy, PartialEq)]
pub enum Provisioner {
    Aap,
    Job,
}

/// Makes one test for each provisioner of an `async fn(Provisioner)`.
macro_rules! with_each_provisioner {
    ($($(#[$attribute:meta])* $test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test]
            $(#[$attribute])*
            async fn on_aap() {
                super::$test(super::Provisioner::Aap).await;
            }

            #[tokio::test]
            $(#[$attribute])*
            async fn with_jobs() {
                super::$test(super::Provisioner::Job).await;
            }
        }
    )+};
}
use with_each_provisioner;

/// A test environment with a TenantClass and a name for one Tenant. The test's namespace is the storage namespace.
pub struct TenantEnv {
    hub: ExclusiveEnv,
    playbooks: Playbooks,
    pub aap: Aap,
    pub name: String,
    pub tenant: String,
    /// Each test has its own, because StorageClasses outlive it.
    prefix: String,
}

impl Deref for TenantEnv {
    type Target = TestEnv;

    fn deref(&self) -> &TestEnv {
        &self.hub
    }
}

impl TenantEnv {
    pub async fn new(provisioner: Provisioner) -> Self {
        let hub = ExclusiveEnv::new().await;
        hub.allow(None, &["tenants", "tenant", "storage", "members"], &[]).await;
        hub.allow(Some(&hub.namespace), &["storage-namespace"], &[]).await;
        hub.allow(Some(&hub.operator_namespace), &["common"], &[]).await;
        hub.apply(objects::secret("aap", &[("token", &format!("{TOKEN}\n"))])).await;

        let (playbooks, name) = (Playbooks::new(hub.client.clone()), unique("acme"));
        let (aap, prefix) = (Aap::start(playbooks.clone()).await.unwrap(), format!("{name}.example.com"));
        let mut class = objects::osac_class(&aap.server.url(""));
        class["spec"]["labelPrefix"] = prefix.clone().into();
        class["spec"]["storage"]["aap"]["templates"] = OSAC_TEMPLATES.into_iter().collect();
        if provisioner == Provisioner::Job {
            playbooks.install(hub.sandbox.node(), &name);
            class["spec"]["storage"].as_object_mut().unwrap().remove("aap");
            class["spec"]["storage"]["job"] =
                json!({"template": {"spec": {"containers": [{"name": "run", "image": name}]}}});
        }
        hub.apply(class).await;
        Self { hub, playbooks, aap, tenant: format!("Tenant/{name}"), name, prefix }
    }

    pub fn arguments<'a>(&'a self, controllers: &[&'a str]) -> Vec<&'a str> {
        let both = ["--enable-tenant-controller", "--enable-storage-controller"];
        let controllers = if controllers.is_empty() { &both } else { controllers };
        [
            &[
                "--operator-namespace",
                &self.operator_namespace,
                "--storage-namespace",
                &self.namespace,
                "--log-level",
                "trace",
            ],
            controllers,
        ]
        .concat()
    }

    /// Runs both controllers, unless `controllers` names some.
    pub async fn start(&self, controllers: &[&str]) -> Operator {
        self.unscoped_operator(&self.arguments(controllers)).await
    }

    pub async fn set_storage(&self, storage: Value) {
        self.patch(CLASS, json!({"spec": {"storage": storage}})).await;
    }

    pub async fn create(&self, name: &str) {
        self.apply(json!({"apiVersion": "pawl.dev/v1alpha1", "kind": "Tenant", "metadata": {"name": name}})).await;
    }

    /// Creates the Tenant, and waits until it is settled.
    pub async fn onboard(&self) {
        self.create(&self.name).await;
        self.settled().await;
    }

    pub async fn status(&self) -> Value {
        self.get(&self.tenant).await["status"].take()
    }

    /// Waits until the Tenant is Ready, and no job of it is running.
    pub async fn settled(&self) {
        self.ready_reason(&self.tenant, "Ready").await;
        until("no job runs", async || {
            let status = self.status().await;
            let stages =
                ["storageBackends", "clusterStorage"].map(|it| status[it].as_array()).into_iter().flatten().flatten();
            stages.map(|it| &it["attempt"]).all(|attempt| match attempt["state"].as_str() {
                Some("Launching" | "Running") => false,
                // It keeps this field until its stage has taken that over.
                Some("Succeeded") => attempt["applies"].is_null(),
                _ => true,
            })
        })
        .await;
    }

    /// Waits until every Tenant has applied the class as it is now.
    pub async fn up_to_date(&self) {
        self.reason(CLASS, "UpToDate", "UpToDate").await;
    }

    /// Lets a class retire one tier, which it refuses with OSAC's template.
    pub async fn use_own_delete_template(&self) {
        self.aap.state().add_template("deleteClusterStorage", "own");
        self.set_storage(json!({"aap": {"templates": {"deleteClusterStorage": "own"}}})).await;
    }

    /// Waits until the Tenant's status lists these as retired.
    pub async fn retired(&self, names: &[&str]) {
        until(&format!("{names:?} are retired"), async || {
            let status = self.status().await;
            status["retired"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|it| &it["name"])
                .eq(json!(names).as_array().unwrap())
        })
        .await;
    }

    /// Waits until the Tenant's `Ready` has this reason, and `text` in its message.
    pub async fn ready_message(&self, reason: &str, text: &str) {
        let said = pawl_sandbox::eventually(text, async || {
            let ready = objects::condition(&self.get(&self.tenant).await, "Ready");
            anyhow::ensure!(ready.as_ref().is_some_and(|it| it.1 == reason && it.2.contains(text)), "it is {ready:?}");
            Ok(Some(()))
        });
        said.await.unwrap();
    }

    pub async fn gone(&self, object: &str) {
        if pawl_sandbox::eventually("", async || Ok((!self.exists(object).await).then_some(()))).await.is_err() {
            panic!("{object} stays, with {}", self.get(object).await["status"]);
        }
    }

    /// The playbooks that have started for the Tenant, such as `createBackend vast-1`.
    pub fn runs(&self) -> Vec<String> {
        let runs = self.playbooks.runs().into_iter().filter(|run| self.is_for_it(run));
        runs.map(|run| format!("{} {}", run.action, run.target())).collect()
    }

    pub fn is_for_it(&self, run: &Run) -> bool {
        run.text("/osac_job_vars/resource/metadata/name").is_ok_and(|it| it == self.name)
    }

    /// Sets how the playbook for one action behaves for this Tenant. All other playbooks succeed.
    pub fn script(&self, action: &'static str, behavior: Behavior) {
        let name = self.name.clone();
        self.playbooks.script(move |run| {
            let is_meant =
                run.action == action && run.text("/osac_job_vars/resource/metadata/name").is_ok_and(|it| it == name);
            if is_meant { behavior } else { Behavior::Work }
        });
    }

    /// Returns once the operator has had all the time that it needs to onboard a Tenant, and to tear one down.
    pub async fn quiesce_tenants(&self) {
        let name = unique("sentinel");
        self.create(&name).await;
        self.ready_reason(&format!("Tenant/{name}"), "Ready").await;
        self.delete(&format!("Tenant/{name}")).await;
        self.gone(&format!("Tenant/{name}")).await;
    }

    pub fn storage_class(&self, name: &str, tenant: &str, tier: &str) -> Value {
        let labels = json!({format!("{}/tenant", self.prefix): tenant, format!("{}/storage-tier", self.prefix): tier});
        let metadata = json!({"name": format!("{}-{name}", self.name), "labels": labels});
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata, "provisioner": "example.com/csi"})
    }

    /// The Secret that shows that Stage 1 is done. It names no backend.
    pub fn hub_secret(&self) -> Value {
        with_label(objects::secret("by-hand", &[]), &format!("{}/tenant", self.prefix), &self.name)
    }

    /// Each resolved class, as `CLUSTER TIER NAME`, with the Tenant's name cut from the front of that.
    pub async fn resolved(&self) -> Vec<String> {
        let show = |it: &Value| {
            let [cluster, tier, name] = ["cluster", "tier", "name"].map(|field| it[field].as_str().unwrap());
            let shared = if it["shared"] == true { " (shared)" } else { "" };
            format!("{cluster} {tier} {}{shared}", name.replace(&format!("{}-", self.name), ""))
        };
        self.status().await["storageClasses"].as_array().into_iter().flatten().map(show).collect()
    }

    /// Makes a second API server the member `edge`.
    pub async fn add_member(&self, labels: Value, tenant: Option<&str>) -> TestEnv {
        let edge = TestEnv::new().await;
        edge.grant(
            None,
            vec![rule("storage.k8s.io", &["storageclasses"], &["*"]), rule("", &["persistentvolumes"], READ)],
        )
        .await;
        // Either role must be enough to read the kubeconfig.
        let role = if tenant.is_some() { "storage-kubeconfigs" } else { "referenced-secrets" };
        self.allow(Some(&self.operator_namespace), &[role, "common"], &[]).await;
        self.set_operator_secret("edge", &[("value", &std::fs::read_to_string(&edge.identity.kubeconfig).unwrap())])
            .await;
        let mut member = objects::member("edge", &self.operator_namespace);
        (member["metadata"]["labels"], member["spec"]["tenant"]) = (labels, json!(tenant));
        self.apply(member).await;
        edge
    }

    /// Starts to delete the CRDs of these resources.
    pub fn delete_crds(&self, plurals: &[&str]) {
        for plural in plurals {
            self.kubectl(&["delete", "crd", &format!("{plural}.pawl.dev"), "--wait=false"], &Value::Null);
        }
    }

    pub async fn crd_gone(&self, plural: &str) {
        let crds = objects::api(&self.client, "", "apiextensions.k8s.io/v1", "CustomResourceDefinition").unwrap();
        let name = format!("{plural}.pawl.dev");
        until("the CRD is gone", async || crds.get_metadata_opt(&name).await.unwrap().is_none()).await;
    }

    /// A test that deletes a CRD ends with this, because the next one gets the same control plane.
    pub async fn restore_crds(&self) {
        objects::install(&self.client, &pawl_api::crds().unwrap()).await.unwrap();
    }

    /// Whether the Tenant's namespace, Secret and StorageClass exist, and none is being deleted.
    pub async fn has_storage(&self) -> bool {
        let name = &self.name;
        self.exists(&format!("Secret/tenant-config-{name}-vast-1")).await
            && self.exists(&format!("StorageClass/{name}-fast")).await
            && self.exists(&format!("Namespace/{name}")).await
            && self.get(&format!("Namespace/{name}")).await["status"]["phase"] == "Active"
    }

    /// Makes the other methods refer to a new Tenant.
    fn next_tenant(&mut self) {
        self.name = unique("acme");
        self.tenant = format!("Tenant/{}", self.name);
    }

    /// Runs `pawl tenant`, and returns whether it succeeded, and all that it printed.
    pub async fn pawl(&self, arguments: &[&str]) -> (bool, String) {
        let (code, output) = self.run_pawl(&[&["tenant"], arguments].concat()).await;
        (code == 0, output)
    }
}
