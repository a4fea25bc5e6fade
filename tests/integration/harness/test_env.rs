//! One test's namespaces, and the ServiceAccount that its operators run as.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use kube::Client;
use pawl_runtime::task::lock;
use pawl_sandbox::{Grant, Identity, Sandbox, objects};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::rbac::{record_used_verbs, shipped};

pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// Starts a new control plane, and installs Pawl's CRDs.
pub async fn control_plane() -> Arc<Sandbox> {
    let sandbox = Sandbox::start().await.unwrap();
    objects::install(&sandbox.client().await.unwrap(), &pawl_api::crds().unwrap()).await.unwrap();
    sandbox.into()
}

/// A test's environment. When it is dropped, the test fails if RBAC has forbidden any request of the operator.
pub struct TestEnv {
    pub sandbox: Arc<Sandbox>,
    pub client: Client,
    pub namespace: String,
    /// The operator's own namespace.
    pub operator_namespace: String,
    pub identity: Identity,
    /// The roles of `permissions.yaml` that the operator has, by namespace.
    roles: Mutex<BTreeMap<Option<String>, Vec<&'static str>>>,
    /// All the rules that it was last granted, by namespace.
    rules: Mutex<BTreeMap<Option<String>, Vec<Value>>>,
    /// Two grants at once would overwrite each other.
    granting: tokio::sync::Mutex<()>,
    allows_forbidden: AtomicBool,
}

impl Drop for TestEnv {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let (forbidden, allowed): (Vec<_>, Vec<_>) =
            self.sandbox.requests(&self.identity).unwrap().into_iter().partition(|it| it.is_forbidden);
        assert!(
            forbidden.is_empty() || *self.allows_forbidden.get_mut(),
            "the shipped roles forbid {:?}",
            forbidden[0]
        );
        for (namespace, roles) in lock(&self.roles).iter() {
            roles.iter().for_each(|role| record_used_verbs(role, namespace.as_deref(), &allowed));
        }
    }
}

impl TestEnv {
    /// A namespace on the control plane that the tests share.
    pub async fn new() -> Self {
        static SHARED: OnceCell<Arc<Sandbox>> = OnceCell::const_new();
        Self::on(SHARED.get_or_init(control_plane).await.clone()).await
    }

    /// A namespace on a new control plane without CRDs, for a test that breaks the cluster or watches all of it.
    pub async fn isolated() -> Self {
        Self::on(Sandbox::start().await.unwrap().into()).await
    }

    pub async fn on(sandbox: Arc<Sandbox>) -> Self {
        let (client, namespace) = (sandbox.client().await.unwrap(), unique("test"));
        let (identity, own) = (sandbox.identity(&namespace).await.unwrap(), format!("{namespace}-pawl"));
        for name in [&namespace, &own] {
            objects::apply(&client, "", &objects::namespace(name)).await.unwrap();
        }
        let env = Self {
            sandbox,
            client,
            namespace,
            operator_namespace: own,
            identity,
            roles: Mutex::default(),
            rules: Mutex::default(),
            granting: Default::default(),
            allows_forbidden: false.into(),
        };
        env.allow(Some(&env.operator_namespace), &["common", "key", "saved-jobs"], &[]).await;
        env.allow(Some(&env.namespace), &["reload"], &[]).await;
        env
    }

    /// Grants the operator these roles of `permissions.yaml`, and `more` rules, in a namespace or in the whole cluster.
    pub async fn allow(&self, namespace: Option<&str>, roles: &[&'static str], more: &[Value]) {
        self.set_rules(namespace, [&shipped(roles, &[]), more].concat()).await;
        lock(&self.roles).insert(namespace.map(String::from), roles.into());
    }

    /// Adds the roles that the chart's `pinning` adds. An installed ServiceAccount keeps the rights that it has.
    pub async fn allow_pinning(&self) {
        let _turn = self.granting.lock().await;
        let roles = lock(&self.roles).clone();
        let served = roles.iter().filter(|it| it.1.contains(&"reload")).map(|it| (it.0.clone(), "pinning"));
        for (namespace, role) in served.chain((!roles.is_empty()).then_some((None, "pinning-policy"))) {
            if !roles.get(&namespace).is_some_and(|it| it.contains(&role)) {
                let earlier = lock(&self.rules).get(&namespace).cloned().unwrap_or_default();
                self.set_rules(namespace.as_deref(), [earlier, shipped(&[role], &[])].concat()).await;
                lock(&self.roles).entry(namespace).or_default().push(role);
            }
        }
    }

    async fn set_rules(&self, namespace: Option<&str>, rules: Vec<Value>) {
        self.sandbox.grant(&self.identity, Grant { namespace, rules: rules.clone().into() }).await.unwrap();
        lock(&self.rules).insert(namespace.map(String::from), rules);
    }

    /// Grants the operator custom rules instead of the shipped roles. Forbidden requests are then allowed.
    pub async fn grant(&self, namespace: Option<&str>, rules: Vec<Value>) {
        self.allow_forbidden();
        self.set_rules(namespace, rules).await;
    }

    /// Runs later operators as an installed ServiceAccount, in its namespace.
    pub async fn use_service_account(&mut self, namespace: &str, name: &str) {
        (self.identity, self.operator_namespace) =
            (self.sandbox.identity_of(namespace, name).await.unwrap(), namespace.into());
        lock(&self.roles).clear();
    }

    /// Without this, a request that RBAC forbids fails the test.
    pub fn allow_forbidden(&self) {
        self.allows_forbidden.store(true, Ordering::Relaxed);
    }
}
