//! Each kind of owner gets the restart that is right for it, or none.

use kube::ResourceExt;

use super::fake_controllers::{ARGO, POSTGRES, owned_by};
use super::*;

impl GateEnv {
    pub async fn ready_pods(&self, app: &str, count: usize) -> Vec<String> {
        let ready = async || {
            Some(self.pods(app).await).filter(|pods| pods.len() == count && pods.iter().all(objects::is_ready))
        };
        until_some(&format!("{app} has {count} ready pods"), ready).await.iter().map(ResourceExt::name_any).collect()
    }
}

#[tokio::test]
async fn what_cannot_be_restarted_safely_is_skipped_with_its_reason() {
    let env = GateEnv::new().await;
    let mut job = env.labelled("Job", "job", 1);
    job["spec"] = json!({"template": job["spec"]["template"]});
    (job["apiVersion"], job["spec"]["template"]["spec"]["restartPolicy"]) = ("batch/v1".into(), "Never".into());
    env.apply(job).await;
    env.apply(env.pod("bare", "loose")).await;
    let node: Value = serde_json::from_str(&env.kubectl(&["get", "node/sandbox", "-o", "json"], &Value::Null)).unwrap();
    let strimzi = env.custom_resource("core.strimzi.io/v1beta2", "StrimziPodSet", "kafka", json!({})).await;
    let not_postgres = env.custom_resource("cluster.example.com/v1", "Cluster", "other", json!({})).await;
    for (name, owner) in [("static", &node), ("kafka-0", &strimzi), ("other-0", &not_postgres)] {
        env.apply(owned_by(env.pod(name, "loose"), owner)).await;
    }
    let mut on_delete = env.labelled("DaemonSet", "on-delete", 1);
    on_delete["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    env.deploy(on_delete).await;
    env.ready_pods("job", 1).await;

    let _operator = env.start().await;
    env.set_gate(json!({})).await;
    assert_eq!(env.ends("Done").await, [6, 0, 6, 0]);
    for (name, reason) in [
        ("job", "repeat its work"),
        ("bare", "bare pod"),
        ("sandbox", "static pod"),
        ("kafka", "strimzi.io/manual-rolling-update"),
        ("other", "does not know"),
        ("on-delete", "pawl.dev/restart-strategy=evict"),
    ] {
        assert!(env.listed(name, "Skipped").await.contains(reason), "{name}");
    }
    assert!(!env.requests().iter().any(|it| it.is_write() && it.namespace == env.namespace));
}

#[tokio::test]
async fn a_paused_deployment_and_a_partition_block_until_lifted_and_hold_up_no_other() {
    let env = GateEnv::new().await;
    for (kind, name, replicas) in
        [("Deployment", "paused", 1), ("StatefulSet", "partition", 2), ("StatefulSet", "z-last", 1)]
    {
        env.deploy(env.labelled(kind, name, replicas)).await;
    }
    let partition = |kept: u32| json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": kept}}}});
    env.patch("paused", json!({"spec": {"paused": true}})).await;
    env.patch("StatefulSet/partition", partition(1)).await;
    let _operator = env.start().await;
    env.set_gate(json!({"maxConcurrent": 1})).await;
    assert!(env.listed("paused", "Blocked").await.contains("paused"));
    assert!(env.listed("partition", "Blocked").await.contains("partition 1"));
    until("the last is done", async || env.status().await["restarted"] == 1).await;

    env.patch("paused", json!({"spec": {"paused": false}})).await;
    env.patch("StatefulSet/partition", partition(0)).await;
    assert_eq!(env.ends("Done").await, [3, 3, 0, 0]);
    assert_eq!((env.patches("paused"), env.patches("partition"), env.evicted()), (1, 1, vec![]));
}

#[tokio::test]
async fn a_bare_replica_set_and_owners_that_revert_have_each_old_pod_evicted_once() {
    let env = GateEnv::new().await;
    // The name looks like that of a ReplicaSet of the Deployment below, to catch code that relies on names.
    let mut bare = env.labelled("ReplicaSet", "bare", 2);
    bare["metadata"]["name"] = "reverted-5d8f7c9b6".into();
    env.apply(bare).await;
    let listener = env.custom_resource("triggers.tekton.dev/v1beta1", "EventListener", "hooks", json!({})).await;
    let tekton = env.apply(owned_by(env.labelled("Deployment", "el-hooks", 2), &listener)).await;
    // New pods count as available only after a while, so that the owner is faster than the rollout.
    let mut reverted = env.labelled("Deployment", "reverted", 2);
    reverted["spec"]["minReadySeconds"] = 3.into();
    env.deploy(reverted.clone()).await;
    let _owners = [env.reverter(&tekton), env.reverter(&reverted)];
    let mut old =
        [env.ready_pods("bare", 2).await, env.ready_pods("el-hooks", 2).await, env.ready_pods("reverted", 2).await]
            .concat();

    let _operator = env.start().await;
    env.set_gate(json!({})).await;
    assert_eq!(env.ends("Done").await, [3, 3, 0, 0]);
    let mut evicted = env.evicted();
    evicted.sort();
    old.sort();
    assert_eq!(evicted, old);
    assert_eq!((env.patches("reverted"), env.patches("el-hooks")), (1, 0));
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_rollout_and_a_postgres_cluster_are_restarted_by_their_own_controllers() {
    let env = GateEnv::new().await;
    let rollout = env
        .custom_resource(ARGO, "Rollout", "canary", json!({"replicas": 2, "workloadRef": {"name": "elsewhere"}}))
        .await;
    env.apply(owned_by(env.labelled("ReplicaSet", "canary", 2), &rollout)).await;
    let cluster = env.custom_resource(POSTGRES, "Cluster", "pg", json!({"supervised": true})).await;
    let _controllers = [env.argo(&rollout), env.postgres(&cluster)];
    let old = env.ready_pods("canary", 2).await;
    env.ready_pods("pg", 2).await;
    let instances = env.pod_uids("pg").await;

    let _operator = env.start().await;
    env.set_gate(json!({})).await;
    assert!(env.listed("pg", "Blocked").await.contains("supervised"));
    env.kubectl(
        &["patch", "clusters.postgresql.cnpg.io/pg", "--type=merge", "-p", r#"{"spec": {"supervised": false}}"#],
        &Value::Null,
    );
    assert_eq!(env.ends("Done").await, [2, 2, 0, 0]);

    assert!(env.pods("canary").await.iter().all(|pod| objects::is_ready(pod) && !old.contains(&pod.name_any())));
    let (pods, opened) = (env.pods("pg").await, env.status().await["openedAt"].take());
    assert!(pods.iter().all(|pod| opened == pod.annotations()[STAMP]));
    assert_eq!(
        [0, 1].map(|index| pods[index].uid().unwrap() == instances[index]),
        [true, false],
        "the primary restarts in place"
    );
    assert_eq!((env.patches("canary"), env.patches("pg"), env.evicted()), (1, 1, vec![]));
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_declared_kind_is_restarted_in_place_of_what_it_manages() {
    use crate::reload::kinds::{self, controllers::control, object};
    let env = GateEnv::new().await;
    env.allow(None, &["gate"], &[dependencies(), kinds::rules()].concat()).await;
    let flag = kinds::declare(&env).await;
    let template =
        |app: &str| json!({"metadata": {"labels": {"app": app, LABEL: env.namespace}}, "spec": pod_using(&[])});
    let manifests = [
        object("Service", "knative", json!({"template": template("knative")})),
        object("Widget", "widget", json!({"web": template("widget"), "worker": template("widget")})),
    ];
    let _controllers =
        [control(&env, &env.apply(manifests[0].clone()).await), control(&env, &env.apply(manifests[1].clone()).await)];
    let old = [env.ready_pods("knative", 1).await, env.ready_pods("widget", 2).await].concat();
    // The reload controller publishes the declared kinds for the command line.
    let flags = ["--namespaces", &env.namespace, "--operator-namespace", &env.operator_namespace, &flag];
    let publisher = Operator::start(&env.sandbox, PAWL.as_ref(), env.sandbox.kubeconfig(), &flags).await.unwrap();
    let expected = ["knative Restart", "widget Restart"].map(String::from);
    until("the preview has them", async || env.plan(&env.gate("gate", json!({}))).await.1.ends_with(&expected)).await;
    drop(publisher);
    let _operator = env.unscoped_operator(&[&env.arguments()[..], &[&flag]].concat()).await;
    env.set_gate(json!({})).await;
    assert_eq!(env.ends("Done").await, [2, 2, 0, 0]);
    let new = [env.ready_pods("knative", 1).await, env.ready_pods("widget", 2).await].concat();
    assert!(new.iter().all(|pod| !old.contains(pod)));
    let patched = env.requests().into_iter().filter(|it| it.verb == "patch" && it.namespace == env.namespace);
    let mut patched: Vec<String> = patched.map(|it| it.resource).collect();
    patched.sort();
    patched.dedup();
    assert_eq!(patched, ["services", "widgets"]);
}
