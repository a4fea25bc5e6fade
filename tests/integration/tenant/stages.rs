//! Which jobs run, and when.

use super::*;

with_each_provisioner!(
    a_new_tenant_goes_through_both_stages_once,
    a_failed_job_waits_for_a_retry_new_inputs_or_retries
);

async fn a_new_tenant_goes_through_both_stages_once(provisioner: Provisioner) {
    let env = TenantEnv::new(provisioner).await;
    env.script("createBackend", Behavior::Hold);
    let operator = env.start(&[]).await;
    env.create(&env.name).await;
    env.ready_message("Provisioning", "is running").await;
    assert_eq!(env.status().await["phase"], "Ready");
    until("it has started", async || !env.runs().is_empty()).await;
    assert_eq!(env.runs(), SET_UP[..1]);
    env.script("", Behavior::Work);
    env.settled().await;
    assert_eq!((env.runs(), env.resolved().await), (SET_UP.map(String::from).into(), vec!["hub fast fast".to_owned()]));
    for reason in ["StorageBackendProvisioned", "ClusterStorageProvisioned"] {
        env.event(&env.tenant, reason).await;
    }
    let table = env.kubectl(&["get", "tenant", &env.name, "-o", "wide"], &Value::Null);
    assert!(table.contains("CLUSTER STORAGE") && table.matches("Found").count() == 2, "{table}");
    let jobs = env.status().await["jobs"].take();
    assert_eq!(
        [&jobs[0]["state"], &jobs[1]["state"], &jobs[1]["action"]],
        ["Succeeded", "Succeeded", "createClusterStorage"]
    );
    assert_eq!(env.kubectl(&["get", "secrets", "-l", "pawl.dev/job-of", "-o", "name"], &Value::Null), "");

    // A new operator finds nothing to do, even after the history is purged.
    stop(operator).await;
    env.aap.state().jobs.clear();
    env.kubectl(&["delete", "jobs", "--all"], &Value::Null);
    let (version, _operator) = (env.get(&env.tenant).await["metadata"]["resourceVersion"].take(), env.start(&[]).await);
    env.quiesce_tenants().await;
    assert_eq!(env.get(&env.tenant).await["metadata"]["resourceVersion"], version);
    assert_eq!(env.runs(), SET_UP);
    assert_eq!(env.requests().iter().find(|it| it.code == 403 || it.name.starts_with("tenant-config")), None);
}

async fn a_failed_job_waits_for_a_retry_new_inputs_or_retries(provisioner: Provisioner) {
    let env = TenantEnv::new(provisioner).await;
    env.script("createBackend", Behavior::Fail);
    let operator = env.start(&[]).await;
    env.create(&env.name).await;
    let has_failed = async |count: usize| {
        until("it has run", async || {
            let attempt = env.status().await["storageBackends"][0]["attempt"].clone();
            attempt["number"] == count && attempt["state"] == "Failed"
        })
        .await;
        env.ready_message("ProvisionFailed", "pawl tenant retry").await;
        assert_eq!(env.runs(), vec![SET_UP[0]; count]);
    };
    has_failed(1).await;
    let cause = if provisioner == Provisioner::Aap { "/#/jobs/playbook/5/output)" } else { "(BackoffLimitExceeded" };
    let event = env.event(&env.tenant, "StorageProvisionFailed").await;
    assert!(event.contains("Backend vast-1") && event.contains(cause), "{event}");
    drop(operator);
    let _operator = env.start(&[]).await;
    env.annotate(&env.tenant, "touched", Some("yes")).await;
    env.quiesce_tenants().await;
    has_failed(1).await;

    assert_eq!(
        env.pawl(&["retry", &env.name]).await,
        (true, format!("{}: the job for vast-1 will run again\n", env.name))
    );
    has_failed(2).await;
    env.set_storage(json!({"tiers": [{"name": "fast", "parameters": {"protocol": "block"}}]})).await;
    has_failed(3).await;
    env.set_storage(json!({"retries": 1})).await;
    has_failed(4).await;
    env.script("", Behavior::Work);
    env.annotate(&env.tenant, "pawl.dev/retry", Some("again")).await;
    env.settled().await;
    assert!(!env.pawl(&["retry", &env.name]).await.0);
}

#[tokio::test]
async fn the_phase_does_not_wait_for_storage_and_evidence_that_is_there_needs_no_job() {
    let env = TenantEnv::new(Provisioner::Aap).await;
    let _tenants = env.start(&["--enable-tenant-controller"]).await;
    env.create(&env.name).await;
    env.ready_message("StoragePending", "storage controller").await;
    assert_eq!(env.status().await["phase"], "Ready");
    assert_eq!(env.get(&env.tenant).await["metadata"]["finalizers"], json!(["pawl.dev/tenant"]));

    env.apply(env.hub_secret()).await;
    env.apply(env.storage_class("mine", &env.name, "Fast")).await;
    let _storage = env.start(&["--enable-storage-controller"]).await;
    env.settled().await;
    assert_eq!(env.resolved().await, ["hub fast mine"]);
    assert_eq!(env.aap.state().requests, []);

    // Evidence that disappears is made again, and a job that leaves none is not repeated.
    env.script("createClusterStorage", Behavior::Pretend);
    env.delete("Secret/by-hand").await;
    until("Stage 1 runs", async || env.runs() == SET_UP[..1]).await;
    env.settled().await;
    env.delete(&format!("StorageClass/{}-mine", env.name)).await;
    env.ready_message("StorageClassNotFound", "succeeded, but").await;
    env.quiesce_tenants().await;
    assert_eq!(env.runs(), SET_UP);
}

#[tokio::test]
async fn a_tier_resolves_to_its_own_class_else_after_the_job_to_the_default_and_never_to_one_of_two() {
    let env = TenantEnv::new(Provisioner::Aap).await;
    env.apply(env.storage_class("all", "Default", "fast")).await;
    env.script("createClusterStorage", Behavior::Hold);
    let _operator = env.start(&[]).await;
    env.create(&env.name).await;
    env.ready_message("Provisioning", "Cluster hub: Job").await;
    assert!(env.resolved().await.is_empty());
    env.script("createClusterStorage", Behavior::Pretend);
    env.settled().await;
    assert_eq!(env.resolved().await, ["hub fast all (shared)"]);

    env.apply(env.storage_class("one", &env.name, "fast")).await;
    until("it has its own", async || env.resolved().await == ["hub fast one"]).await;
    env.apply(env.storage_class("two", &env.name, "fast")).await;
    env.ready_message("DuplicateStorageClass", "keep one").await;
    env.event(&env.tenant, "DuplicateStorageClass").await;
    assert_eq!((env.resolved().await.len(), env.runs().len()), (0, 2));
}

#[tokio::test]
async fn with_no_provisioner_it_only_discovers() {
    let env = TenantEnv::new(Provisioner::Aap).await;
    env.set_storage(json!({"aap": null})).await;
    let _operator = env.start(&[]).await;
    env.create(&env.name).await;
    env.ready_message("SecretNotFound", &format!("{}/tenant={}", env.prefix, env.name)).await;
    env.apply(env.hub_secret()).await;
    env.ready_message("StorageClassNotFound", "storage-tier=fast").await;
    env.apply(env.storage_class("all", "Default", "fast")).await;
    env.settled().await;
    assert_eq!(env.resolved().await, ["hub fast all (shared)"]);
    env.delete(&env.tenant).await;
    env.gone(&env.tenant).await;
    assert!(env.exists("Secret/by-hand").await);
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_what_is_added_later_runs_only_the_missing_work_and_a_tenants_member_serves_no_other() {
    let (env, other) = (TenantEnv::new(Provisioner::Aap).await, unique("other"));
    env.set_storage(json!({"clusters": {"local": true, "selector": {}}})).await;
    let _operator = env.start(&[]).await;
    env.onboard().await;
    let (mut seen, mut tiers) = (2, vec![json!({"name": "fast"}), json!({"name": "slow"})]);
    let mut adds = async |runs: &[&str], classes: usize| {
        until("all are resolved", async || env.resolved().await.len() == classes).await;
        env.settled().await;
        assert_eq!(env.runs()[seen..], *runs);
        seen += runs.len();
    };
    env.set_storage(json!({"tiers": tiers})).await;
    adds(&SET_UP, 2).await;
    tiers.push(json!({"name": "cold", "backend": "tape"}));
    env.set_storage(json!({"tiers": tiers, "backends": [{"name": "vast-1", "provider": "vast"}, {"name": "tape", "provider": "lto"}]})).await;
    adds(&["createBackend tape", "createClusterStorage hub"], 3).await;
    let definitions = &env.playbooks.runs()[4].variables["osac_job_vars"]["storage_tier_definitions"];
    assert_eq!(*definitions, json!([{"name": "cold", "provider": "lto", "backend_id": "tape"}]));

    let edge = env.add_member(json!({}), Some(&env.name)).await;
    env.ready_message("ProvisionFailed", "sendKubeconfig").await;
    env.set_storage(json!({"aap": {"sendKubeconfig": true, "sendCredentials": true}})).await;
    adds(&["createClusterStorage edge"], 6).await;
    env.create(&other).await;
    env.ready_reason(&format!("Tenant/{other}"), "Ready").await;
    assert!(
        edge.exists(&format!("StorageClass/{}-cold", env.name)).await
            && !edge.exists(&format!("StorageClass/{other}-cold")).await
    );

    // Teardown follows the status, not the class.
    env.set_storage(json!({"tiers": [{"name": "fast"}], "backends": [{"name": "vast-1", "provider": "vast"}]})).await;
    env.delete("MemberCluster/edge").await;
    until("it resolves one tier", async || env.resolved().await.len() == 2).await;
    assert!(env.exists("MemberCluster/edge").await);
    env.delete(&env.tenant).await;
    env.gone(&env.tenant).await;
    let mut removals = env.runs().split_off(seen);
    removals.chunks_mut(2).for_each(<[_]>::sort);
    assert_eq!(
        removals,
        ["deleteClusterStorage edge", "deleteClusterStorage hub", "deleteBackend tape", "deleteBackend vast-1"]
    );
    assert!(!edge.exists(&format!("StorageClass/{}-cold", env.name)).await);
    env.gone("MemberCluster/edge").await;
}

#[tokio::test]
async fn unmanaged_suspends_both_controllers_until_it_is_removed() {
    let env = TenantEnv::new(Provisioner::Aap).await;
    let (key, _operator) = (format!("{}/management-state", env.prefix), env.start(&[]).await);
    let mut tenant = custom("Tenant", &env.name, &json!({}));
    tenant["metadata"]["annotations"] = json!({&key: "unMANAGED"});
    env.apply(tenant).await;
    env.ready_message("Unmanaged", "").await;
    env.quiesce_tenants().await;
    assert!(!env.exists(&format!("Namespace/{}", env.name)).await);
    env.annotate(&env.tenant, &key, None).await;
    env.settled().await;

    env.annotate(&env.tenant, &key, Some("Unmanaged")).await;
    env.delete(&format!("StorageClass/{}-fast", env.name)).await;
    env.ready_message("Unmanaged", "").await;
    env.quiesce_tenants().await;
    assert_eq!(env.runs(), SET_UP);
    let why = env.command(&["why", &format!("tenant/{}", env.name)], "").await.1;
    assert!(why.contains(": Unmanaged") && !why.contains("Found"), "{why}");
    env.annotate(&env.tenant, &key, None).await;
    until("it resumes", async || env.runs().len() == 3).await;
}
