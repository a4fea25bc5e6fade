//! Each job is launched once, despite crashes, second operators and lagging watches.

use kube::api::{Patch, PatchParams};
use pawl_sandbox::Fault;

use super::*;

const INTENT: &str = r#""state":"Launching""#;
const ID: &str = r#""state":"Running""#;

with_each_provisioner!(
    #[ignore = "tests/long runs it"]
    slow_a_fault_at_any_point_of_a_launch_makes_one_job,
    two_operators_and_a_third_writer_make_one_job_and_keep_every_field
);

async fn slow_a_fault_at_any_point_of_a_launch_makes_one_job(provisioner: Provisioner) {
    let mut env = TenantEnv::new(provisioner).await;
    if provisioner == Provisioner::Aap {
        env.set_storage(json!({"aap": {"requestTimeout": "2s"}})).await;
    }
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    for (write, fault, also_in_teardown) in [
        (INTENT, Fault::KillAfter, false),
        (INTENT, Fault::DropReply, false),
        (ID, Fault::KillBefore, true),
        (ID, Fault::KillAfter, false),
        // The Job is made, and its reply is lost.
        (if provisioner == Provisioner::Job { "backoffLimit" } else { ID }, Fault::DropReply, false),
    ] {
        env.name = unique("acme");
        env.tenant = format!("Tenant/{}", env.name);
        let disturbed = async || {
            proxy.plan_for(write, 1, fault);
            let mut operator = env.spawn_behind(&proxy, &env.arguments(&[])).await;
            proxy.kill_on_fault(&mut operator.process).await;
            if fault == Fault::DropReply { operator } else { env.start(&[]).await }
        };
        env.create(&env.name).await;
        let operator = disturbed().await;
        env.settled().await;
        assert_eq!(env.runs(), SET_UP, "{write} {fault:?}");
        drop(operator);
        if also_in_teardown {
            env.delete(&env.tenant).await;
            let _operator = disturbed().await;
            env.gone(&env.tenant).await;
            assert_eq!(env.runs(), [SET_UP, TORN_DOWN].concat());
        }
    }
    assert_eq!(env.kubectl(&["get", "secrets", "-l", "pawl.dev/job-of", "-o", "name"], &Value::Null), "");
}

async fn two_operators_and_a_third_writer_make_one_job_and_keep_every_field(provisioner: Provisioner) {
    let env = TenantEnv::new(provisioner).await;
    // This makes each launch slow enough for edits to happen during it.
    env.aap.state().delay = std::time::Duration::from_millis(100);
    let _operators = tokio::join!(env.start(&[]), env.start(&[]));
    env.create(&env.name).await;
    let tenants = objects::api(&env.client, "", "pawl.dev/v1alpha1", "Tenant").unwrap();
    let meddle = until("for ever", async || {
        let billed = json!({"type": "Billed", "status": "True", "reason": "Paid", "message": unique("note"), "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let status = json!({"apiVersion": "pawl.dev/v1alpha1", "kind": "Tenant", "status": {"conditions": [billed]}});
        tenants.patch_status(&env.name, &PatchParams::apply("billing"), &Patch::Apply(status)).await.unwrap();
        env.annotate(&env.tenant, "edit", Some(&unique("edit"))).await;
        false
    });
    tokio::select! {
        () = env.settled() => {}
        () = meddle => {}
    }
    let tenant = env.get(&env.tenant).await;
    for kind in ["Ready", "NamespaceReady", "StorageBackendReady", "ClusterStorageReady", "Billed"] {
        assert!(objects::condition(&tenant, kind).unwrap().0, "{kind} in {}", tenant["status"]);
    }
    assert!(tenant["status"]["phase"] == "Ready" && tenant["status"]["jobs"].as_array().unwrap().len() == 2);
    let owned = |manager: &str| {
        let mut entries = tenant["metadata"]["managedFields"].as_array().unwrap().iter();
        entries.find(|it| it["manager"] == manager && it["operation"] == "Apply").unwrap()["fieldsV1"].to_string()
    };
    assert!(owned("pawl-tenant").contains("f:phase") && !owned("pawl-tenant").contains("torage"));
    assert!(owned("pawl-storage").contains("f:jobs") && !owned("pawl-storage").contains("f:phase"));
    env.delete(&env.tenant).await;
    env.gone(&env.tenant).await;
    assert_eq!(env.runs(), [SET_UP, TORN_DOWN].concat());
}

/// Waits until an operator with a lagging watch has listed the StorageClasses, and has acted on the result.
async fn wait_for_relist(env: &TenantEnv) {
    let lists = || env.requests().iter().filter(|it| it.verb == "list" && it.resource == "storageclasses").count();
    let before = lists();
    env.annotate(&env.tenant, "edit", Some("1")).await;
    until("it has looked twice", async || lists() >= before + 2).await;
}

#[tokio::test]
async fn an_operator_whose_watch_lags_removes_from_the_status_only_what_is_gone() {
    let env = TenantEnv::new(Provisioner::Job).await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    proxy.stall(Some("/storageclasses"));
    let _lagging = env.spawn_behind(&proxy, &env.arguments(&[])).await;
    env.create(&env.name).await;
    until("both jobs have started", async || env.runs() == SET_UP).await;
    let current = env.start(&[]).await;
    env.settled().await;
    stop(current).await;

    wait_for_relist(&env).await;
    let tenant = env.get(&env.tenant).await;
    assert!(objects::condition(&tenant, "Ready").unwrap().0, "{}", tenant["status"]);

    // The watch shows neither the creation nor the deletion of this class.
    env.delete(&format!("StorageClass/{}-fast", env.name)).await;
    until("the job has run again", async || env.runs().len() > SET_UP.len()).await;
    proxy.stall(None);
    env.settled().await;
    assert_eq!(env.runs(), [SET_UP[0], SET_UP[1], SET_UP[1]]);
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_an_operator_whose_watch_lags_brings_back_no_evidence_and_no_failed_job() {
    let env = TenantEnv::new(Provisioner::Job).await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    let _lagging = env.spawn_behind(&proxy, &env.arguments(&[])).await;
    env.onboard().await;
    proxy.stall(Some("/storageclasses"));
    env.script("createClusterStorage", Behavior::Fail);
    let current = env.start(&[]).await;
    env.delete(&format!("StorageClass/{}-fast", env.name)).await;
    env.ready_message("ProvisionFailed", "pawl tenant retry").await;
    stop(current).await;

    wait_for_relist(&env).await;
    assert_eq!(objects::condition(&env.get(&env.tenant).await, "Ready").unwrap().1, "ProvisionFailed");
    proxy.stall(None);
    env.quiesce_tenants().await;
    assert_eq!(env.runs(), [SET_UP[0], SET_UP[1], SET_UP[1]]);
}

#[tokio::test]
async fn an_operator_whose_watch_lacks_the_namespace_leaves_the_tenant_ready() {
    let env = TenantEnv::new(Provisioner::Aap).await;
    env.set_storage(Value::Null).await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    proxy.stall(Some("/api/v1/namespaces"));
    let _lagging = env.spawn_behind(&proxy, &env.arguments(&["--enable-tenant-controller"])).await;
    env.create(&env.name).await;
    until("it has made the namespace", async || env.exists(&format!("Namespace/{}", env.name)).await).await;
    let current = env.start(&["--enable-tenant-controller"]).await;
    env.ready_reason(&env.tenant, "NamespaceReady").await;
    stop(current).await;

    let tries = || proxy.writes().iter().filter(|it| it.ends_with("/namespaces")).count();
    let before = tries();
    until("it has tried again", async || tries() > before).await;
    assert_eq!(env.status().await["phase"], "Ready");
}

#[tokio::test]
async fn an_operator_whose_watch_lacks_a_tenant_does_not_let_its_class_be_deleted() {
    let env = TenantEnv::new(Provisioner::Aap).await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    proxy.stall(Some("/tenants"));
    let lagging = env.spawn_behind(&proxy, &env.arguments(&[])).await;
    lagging.ready().await.unwrap();
    let current = env.start(&[]).await;
    env.onboard().await;
    stop(current).await;

    let lists = || env.requests().iter().filter(|it| it.verb == "list" && it.resource == "tenants").count();
    let before = lists();
    env.delete(CLASS).await;
    until("it has looked twice", async || lists() >= before + 2 || !env.exists(CLASS).await).await;
    assert!(env.exists(CLASS).await);
    proxy.stall(None);
    env.delete(&env.tenant).await;
    env.gone(CLASS).await;
    assert_eq!(env.runs(), [SET_UP, TORN_DOWN].concat());
}
