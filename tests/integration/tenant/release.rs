//! A Tenant that is released, or that goes with its CRD, keeps its storage.

use super::*;

async fn deleting_namespaces() -> TenantEnv {
    let env = TenantEnv::new(Provisioner::Aap).await;
    env.patch(CLASS, json!({"spec": {"namespace": {"deletionPolicy": "Delete"}}})).await;
    env
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_release_lasts_while_the_operator_runs_and_can_be_undone() {
    let env = deleting_namespaces().await;
    let _operator = env.start(&[]).await;
    env.onboard().await;
    let finalizers =
        async |object: &str| env.get(object).await["metadata"]["finalizers"].as_array().map_or(0, Vec::len);
    assert!(env.pawl(&["release", "absent"]).await.1.contains("kubectl get tenants"));
    let (_, said) = env.pawl(&["release", &env.name, "--dry-run"]).await;
    assert!(said.contains("on the backend vast-1") && said.contains(&format!("[{}-fast]", env.name)), "{said}");
    assert_eq!(finalizers(&env.tenant).await, 2);

    assert!(env.pawl(&["release", &env.name]).await.0);
    env.quiesce_tenants().await;
    assert_eq!(finalizers(&env.tenant).await, 0);
    assert!(env.pawl(&["retry", &env.name]).await.1.contains("is released"));
    until("the class is free", async || finalizers(CLASS).await == 0).await;
    env.annotate(&env.tenant, "pawl.dev/released", None).await;
    until("the finalizers are back", async || finalizers(&env.tenant).await == 2).await;

    assert!(env.pawl(&["release", "--all"]).await.1.contains("Tenants released: 1."));
    env.delete(&env.tenant).await;
    env.gone(&env.tenant).await;
    env.quiesce_tenants().await;
    assert!(env.has_storage().await);
    assert_eq!(env.runs(), SET_UP);
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_deleting_the_crds_releases_the_tenants_and_runs_or_cancels_no_job() {
    let mut env = deleting_namespaces().await;
    let clusters = json!({"local": true, "selector": {"matchLabels": {"storage": "yes"}}});
    env.set_storage(json!({"clusters": clusters, "aap": {"sendKubeconfig": true, "sendCredentials": true}})).await;
    let edge = env.add_member(json!({"storage": "yes"}), None).await;
    let _operator = env.start(&[]).await;
    env.onboard().await;
    // Deleting a member that is not chosen would remove its storage.
    env.patch("MemberCluster/edge", json!({"metadata": {"labels": {"storage": "no"}}})).await;
    until("it is not chosen", async || env.resolved().await == ["hub fast fast"]).await;
    env.delete_crds(&["memberclusters", "tenantclasses"]);
    env.crd_gone("memberclusters").await;
    assert!(edge.exists(&format!("StorageClass/{}-fast", env.name)).await);
    env.event(&env.tenant, "StorageAbandoned").await;
    env.settled().await;

    env.script("createClusterStorage", Behavior::Hold);
    env.set_storage(json!({"tiers": [{"name": "fast"}, {"name": "slow"}]})).await;
    until("Stage 2 runs again", async || env.runs().len() == 5).await;
    env.delete_crds(&["tenants"]);
    env.crd_gone("tenants").await;
    env.crd_gone("tenantclasses").await;
    assert!(env.has_storage().await && env.runs().iter().all(|it| it.starts_with("create")));
    assert!(!env.aap.state().requests.iter().any(|(_, path)| path.ends_with("/cancel/")));
    assert!(!env.get(&format!("Namespace/{}", env.name)).await.to_string().contains("ownerRef"));

    // A class with no storage has only the namespace to lose.
    env.restore_crds().await;
    env.apply(custom("TenantClass", "default", &json!({"namespace": {"deletionPolicy": "Delete"}}))).await;
    env.next_tenant();
    env.create(&env.name).await;
    env.ready_reason(&env.tenant, "NamespaceReady").await;
    env.delete_crds(&["tenants"]);
    env.crd_gone("tenants").await;
    assert_eq!(env.get(&format!("Namespace/{}", env.name)).await["status"]["phase"], "Active");
    env.restore_crds().await;
}

#[tokio::test]
async fn nothing_is_removed_while_the_crd_cannot_be_read_or_after_it_was_removed_by_force() {
    let env = deleting_namespaces().await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    proxy.refuse_reads("/customresourcedefinitions", usize::MAX, 403, None);
    let operator = env.spawn_behind(&proxy, &env.arguments(&[])).await;
    env.onboard().await;
    let created: jiff::Timestamp =
        env.get(&env.tenant).await["metadata"]["creationTimestamp"].as_str().unwrap().parse().unwrap();
    env.delete_crds(&["tenants"]);
    env.ready_message("DeprovisionFailed", "tenants.pawl.dev").await;
    drop(operator);

    // The Tenant stays in etcd, and comes back with the next CRD, still marked as deleted.
    let patch = r#"{"metadata": {"finalizers": null}}"#;
    env.kubectl(&["patch", "crd", "tenants.pawl.dev", "--type=merge", "-p", patch], &Value::Null);
    env.crd_gone("tenants").await;
    until("the next CRD will be newer", async || jiff::Timestamp::now().as_second() > created.as_second()).await;
    env.restore_crds().await;
    assert!(env.exists(&env.tenant).await);
    let _operator = env.start(&[]).await;
    env.gone(&env.tenant).await;
    assert!(env.has_storage().await);
    assert_eq!(env.runs(), SET_UP);
}
