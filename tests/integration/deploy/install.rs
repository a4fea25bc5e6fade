//! Installs `install.yaml`, uses every controller, and uninstalls it.

use pawl_sandbox::Receiver;
use pawl_sandbox::aap::{Aap, TOKEN};
use pawl_sandbox::playbooks::Playbooks;

use super::*;

async fn use_every_controller(env: &TestEnv) -> (Receiver, Aap) {
    let (receiver, aap) =
        (Receiver::start().await.unwrap(), Aap::start(Playbooks::new(env.client.clone())).await.unwrap());
    env.deploy_with_secret("web").await;
    env.rotate_and_wait("web", "2").await;
    env.apply(objects::custom("RestartGate", "gate", &json!({"podSelector": {"matchLabels": {"app": "web"}}}))).await;
    env.apply(objects::route("route", &receiver.server.url("/"), &json!({}))).await;
    env.apply(objects::with_label(objects::config_map("watched", &[]), objects::WATCHED_BY, "route")).await;
    // It warns, and is not ready.
    env.apply(objects::member("absent", HOME)).await;
    objects::apply(&env.client, "pawl-storage", &objects::secret("aap", &[("token", TOKEN)])).await.unwrap();
    env.apply(objects::osac_class(&aap.server.url(""))).await;
    env.apply(objects::custom("Tenant", "acme", &json!({}))).await;
    env.ready_reason("RestartGate/gate", "Done").await;
    env.ready_reason("Tenant/acme", "Ready").await;
    until("the event has come", async || receiver.count() == 1).await;
    assert_eq!(env.rollouts("web").await, 2);
    (receiver, aap)
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_install_yaml_runs_every_controller_and_an_uninstall_keeps_what_is_stored() {
    let mut env = TestEnv::isolated().await;
    env.apply_install_yaml().await;
    env.kubectl_in_pawl_system(&["apply", "-f", &path("deploy/storage.yaml"), "--namespace="]);
    assert!(!env.kubectl_in_pawl_system(&["apply", "-k", &path("deploy"), "--namespace="]).contains("created"));
    let operator = env.run_deployment("pawl").await;
    let (_receiver, aap) = use_every_controller(&env).await;
    assert_eq!(env.requests().iter().find(|it| it.is_forbidden), None);

    env.allow_forbidden();
    let nodes = json!({"resources": [{"apiVersion": "v1", "kind": "Node"}]});
    env.apply(objects::route("forbidden", "http://127.0.0.1:9/", &nodes)).await;
    until("it warns", async || operator.metric("pawl_warnings_total").await.unwrap() > 0.0).await;
    metrics::check(&operator).await;

    for (role, writes) in [("view", false), ("edit", true)] {
        env.kubectl_in_pawl_system(&["create", "clusterrolebinding", role, "--clusterrole", role, "--user", role]);
        until("the roles are aggregated", async || {
            env.may(role, "list tenants") && env.may(role, "create reloadpolicies") == writes
        })
        .await;
        assert!(
            !["create restartgates", "patch tenants", "get eventroutes", "get tenantclasses"]
                .iter()
                .any(|it| env.may(role, it))
        );
    }

    stop(operator).await;
    env.kubectl_in_pawl_system(&["delete", "-f", INSTALL, "-l", "!pawl.dev/keep", "--namespace="]);
    let left = env.kubectl_in_pawl_system(&["get", "deployments,roles,secrets,configmaps,tenants", "-o", "name"]);
    assert!(["secret/pawl-key", "configmap/pawl-ledger-", "/acme"].iter().all(|it| left.contains(it)), "{left}");
    assert!(!left.contains("deployment") && !left.contains("role"), "{left}");

    // Without the selector the CRDs go too, while the operator runs and loses its rights.
    env.apply_install_yaml().await;
    env.patch("TenantClass/default", json!({"spec": {"namespace": {"deletionPolicy": "Delete"}}})).await;
    let _operator = env.run_deployment("pawl").await;
    env.kubectl_in_pawl_system(&["delete", "-f", INSTALL, "--wait=false", "--namespace="]);
    until("the CRDs are gone", async || {
        // The operator may have lost its rights before it could release the Tenant.
        env.run_pawl(&["tenant", "release", "--all"]).await;
        !env.kubectl_in_pawl_system(&["get", "crds", "-o", "name"]).contains("pawl.dev")
    })
    .await;
    for namespace in ["acme", "pawl-storage"] {
        assert_eq!(env.get(&format!("Namespace/{namespace}")).await["status"]["phase"], "Active");
    }
    env.kubectl(&["-n", "pawl-storage", "get", "secret", "tenant-config-acme-vast-1"], &Value::Null);
    assert!(env.exists("StorageClass/acme-fast").await);
    assert_eq!(aap.state().jobs.len(), 2);
}
